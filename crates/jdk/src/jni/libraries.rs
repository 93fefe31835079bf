//! Loading and unloading native libraries. The class library keeps each loader's list of them.

use std::ffi::{CString, OsStr, c_char, c_void};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use sunda_jni::{JavaVm, LibraryAccess, LoadError, SharedLibrary, is_supported_version};
use sunda_runtime::{Env, NativeEnv, Object, Result, Throw, Value};

use super::access::Access;
use super::crashes::handle_crashes;
use crate::io::encoding::encode_string;
use crate::process::signals::handles_process_signals;
use crate::support::objects::Objects;

pub(super) const LINK_ERROR: &str = "java/lang/UnsatisfiedLinkError";
const JNI_VERSION_1_1: i32 = 0x0001_0001;

/// The JDK's libraries whose natives are in the table, or are HotSpot's own.
const BUILT_IN_LIBRARIES: [&str; 11] = [
    "extnet",
    "instrument",
    "java",
    "jimage",
    "management",
    "management_agent",
    "management_ext",
    "net",
    "nio",
    "rmi",
    "zip",
];

/// The handle of a library that has no symbols. The class library takes zero for one that is not open.
const BUILT_IN_HANDLE: i64 = -1;

#[derive(Default)]
struct Libraries {
    /// The JDK's `libjava.so` is loaded, for the helper functions that its other libraries call.
    has_helpers: AtomicBool,
}

natives! {
    "jdk/internal/loader/NativeLibraries" {
        Free "findBuiltinLib" => find_built_in;
        Free "load(Ljdk/internal/loader/NativeLibraries$NativeLibraryImpl;Ljava/lang/String;ZZZ" => load;
        Free "load" (env, library: Object, path: Object, is_built_in: bool, must_exist: bool) =>
            load(env, library, path, is_built_in, true, must_exist)?;
        Free "unload(Ljava/lang/String;ZZ" (env, _: (), _: (), is_jni: bool, handle: i64) => unload(env, handle, is_jni)?;
        Free "unload" (env, _: (), _: (), handle: i64) => unload(env, handle, true)?;
        Free "findEntry0" (env, library: Object, name: String) => find_symbol(env.get_named(library, "handle").long(), &name);
    }
    "jdk/internal/loader/NativeLibrary" {
        Free "findEntry0" (_, handle: i64, name: String) => find_symbol(handle, &name);
    }
    "jdk/internal/loader/RawNativeLibraries" {
        Free "load0" (env, library: Object, path: Object) => load(env, library, path, false, false, false)?;
        Free "unload0" (env, _: (), handle: i64) => unload(env, handle, false)?;
    }
}

/// Why this engine runs no native code, if it does not.
pub fn explain_denial(env: &Env) -> Option<&'static str> {
    match env.library() {
        library if !library.config.confinement.allows_native_code => Some("the host has not granted native code"),
        library if library.jdk().is_none() => Some("native libraries need a JDK"),
        _ => None,
    }
}

/// Without the permission every library counts as built in, so that [`load`] is reached before any file is.
fn find_built_in(env: &Env, file_name: String) -> Result<Option<Object>> {
    let name = file_name.strip_prefix("lib").and_then(|name| name.strip_suffix(".so"));
    match explain_denial(env) {
        Some(_) => env.optional_string(name.or(Some(&file_name))),
        None => env.optional_string(name.filter(|name| BUILT_IN_LIBRARIES.contains(name))),
    }
}

fn load(env: &Env, library: Object, path: Object, is_built_in: bool, is_jni: bool, must_exist: bool) -> Result<bool> {
    env.boot_library()?;
    let requester = is_jni.then(|| env.get_named(library, "fromClass").reference()).flatten();
    let is_for_jdk = is_jni && requester.is_none_or(|class| env.runtime().class(env.mirrored_class(class)).is_trusted);
    let fail = |reason: &dyn std::fmt::Display| Throw::new(LINK_ERROR, format!("{}: {reason}", env.string(path)));
    // Without the permission the JDK's classes still initialize, and fail only where they call native code.
    if let Some(denial) = explain_denial(env).filter(|_| !(is_built_in && is_for_jdk)) {
        return Err(fail(&denial));
    }
    if is_built_in {
        env.set_named(library, "handle", BUILT_IN_HANDLE);
        return Ok(true);
    }
    if is_for_jdk {
        load_helpers(env).map_err(|error| fail(&error))?;
    }
    let opened = match open(env, &encode_string(env, path)?, is_jni) {
        Ok(opened) => opened,
        Err(LoadError::System(_)) if !must_exist => return Ok(false),
        Err(error) => return Err(fail(&error)),
    };
    if is_jni {
        // SAFETY: the library has failed to initialize, so nothing may use it.
        let version = initialize(env, opened, path).inspect_err(|_| unsafe { opened.close(true) })?;
        env.set_named(library, "jniVersion", version);
    }
    env.set_named(library, "handle", opened.get_handle());
    Ok(true)
}

fn get_jdk_home(env: &Env) -> &Path {
    env.library().jdk().expect("there is no native code without a JDK").home()
}

fn open(env: &Env, path: &OsStr, is_jni: bool) -> std::result::Result<SharedLibrary, LoadError> {
    if handles_process_signals(env) {
        handle_crashes();
    }
    let (vm, home) = (Access.get_vm(env), get_jdk_home(env));
    // SAFETY: the embedder has granted native code.
    let opened = env.blocking(|| unsafe { SharedLibrary::open(path, home) })?;
    if is_jni { opened.claim(vm) } else { Ok(opened) }
}

/// Calls `JNI_OnLoad`, and returns the version of JNI that the library requires.
fn initialize(env: &Env, library: SharedLibrary, path: Object) -> Result<i32> {
    let version = call_hook::<i32>(env, library, "JNI_OnLoad")?.unwrap_or(JNI_VERSION_1_1);
    if is_supported_version(version, env.release()) {
        return Ok(version);
    }
    Err(Throw::new(LINK_ERROR, format!("unsupported JNI version 0x{version:08X} required by {}", env.string(path))))
}

/// `None` if the library has no such hook. `R` is its result type.
fn call_hook<R>(env: &Env, library: SharedLibrary, name: &str) -> Result<Option<R>> {
    let Some(address) = library.find_symbol(name) else { return Ok(None) };
    let vm = Access.get_vm(env);
    // SAFETY: JNI gives the hooks this type.
    unsafe {
        let hook = std::mem::transmute::<usize, extern "C" fn(&JavaVm, *mut c_void) -> R>(address);
        env.call_native_code(|| Some(hook(vm, std::ptr::null_mut())))
    }
}

/// Loads `libjava.so`, and tells it the encoding of file names.
fn load_helpers(env: &Env) -> std::result::Result<(), LoadError> {
    // Two threads may both do it, which is harmless.
    let has_helpers = &env.library().get_state::<Libraries>().has_helpers;
    if has_helpers.load(Acquire) {
        return Ok(());
    }
    let library = open(env, get_jdk_home(env).join("lib/libjava.so").as_os_str(), true)?;
    let initialize = |address| -> Result<()> {
        let key = env.new_string("sun.jnu.encoding")?.into();
        let name =
            env.call_static("java/lang/System", "getProperty", "(Ljava/lang/String;)Ljava/lang/String;", &[key])?;
        let (name, jni) = (CString::new(env.string(Value::object(name)?)).unwrap_or_default(), env.get_native_env());
        // SAFETY: it has this type in each supported JDK.
        unsafe {
            let function = std::mem::transmute::<usize, extern "C" fn(NativeEnv, *const c_char)>(address);
            env.call_native_code(|| function(jni, name.as_ptr()))
        }
    };
    let outcome = library.find_symbol("InitializeEncoding").map(initialize);
    outcome.and_then(Result::ok).ok_or_else(|| LoadError::System("cannot initialize the JDK's libjava.so".into()))?;
    has_helpers.store(true, Release);
    Ok(())
}

fn to_library(handle: i64) -> Option<SharedLibrary> {
    // SAFETY: the class library passes only the handles that `load` has stored, until it unloads them.
    (![0, BUILT_IN_HANDLE].contains(&handle)).then_some(unsafe { SharedLibrary::from_handle(handle) })
}

fn find_symbol(handle: i64, name: &str) -> i64 {
    to_library(handle).and_then(|library| library.find_symbol(name)).unwrap_or(0) as i64
}

fn unload(env: &Env, handle: i64, is_jni: bool) -> Result<()> {
    let Some(library) = to_library(handle) else { return Ok(()) };
    let outcome = if is_jni { call_hook::<()>(env, library, "JNI_OnUnload").map(drop) } else { Ok(()) };
    // SAFETY: the loader that could call into the library is dead, or the arena of its symbols is closed.
    env.blocking(|| unsafe { library.close(is_jni) });
    outcome
}
