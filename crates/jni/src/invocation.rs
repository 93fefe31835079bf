//! The invocation interface: an engine's `JavaVM`, and the attachment of threads that native code has started.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use sunda_runtime::{Env, NativeEnv, NativeReference, Runtime};

use crate::LibraryAccess;
use crate::functions::types::{Buffer, Text};
use crate::functions::{ERROR, OK};

const DETACHED: i32 = -2;
const WRONG_VERSION: i32 = -3;

/// Each version of JNI, with the first JDK release that has it, or 17.
const VERSIONS: [(i32, u16); 11] = [
    (0x0001_0001, 17),
    (0x0001_0002, 17),
    (0x0001_0004, 17),
    (0x0001_0006, 17),
    (0x0001_0008, 17),
    (0x0009_0000, 17),
    (0x000a_0000, 17),
    (0x0013_0000, 19),
    (0x0014_0000, 20),
    (0x0015_0000, 21),
    (0x0018_0000, 24),
];

pub fn is_supported_version(version: i32, release: u16) -> bool {
    VERSIONS.iter().any(|&(known, since)| known == version && since <= release)
}

pub(crate) fn get_latest_version(release: u16) -> i32 {
    VERSIONS.iter().rfind(|&&(_, since)| since <= release).unwrap_or(&VERSIONS[0]).0
}

/// `JNIInvokeInterface`.
#[repr(C)]
struct InvokeInterface {
    reserved: [usize; 3],
    destroy: extern "C" fn(&JavaVm) -> i32,
    attach: Attach,
    detach: extern "C" fn(&JavaVm) -> i32,
    get_env: extern "C" fn(&JavaVm, Buffer<Option<NativeEnv>>, i32) -> i32,
    attach_daemon: Attach,
}

type Attach = extern "C" fn(&JavaVm, Buffer<Option<NativeEnv>>, Option<&AttachArguments<'_>>) -> i32;

static INVOKE_INTERFACE: InvokeInterface = InvokeInterface {
    reserved: [0; 3],
    destroy,
    attach: attach_thread::<false>,
    detach: detach_thread,
    get_env,
    attach_daemon: attach_thread::<true>,
};

/// `JavaVMAttachArgs`.
#[repr(C)]
struct AttachArguments<'a> {
    version: i32,
    name: Text<'a>,
    group: NativeReference,
}

/// What a `JavaVM*` points to. Libraries keep that pointer for good, so it outlives its engine.
#[repr(C)]
pub struct JavaVm {
    functions: &'static InvokeInterface,
    runtime: Weak<Runtime>,
    library: &'static dyn LibraryAccess,
    release: u16,
}

static CREATED_VMS: Mutex<Vec<&'static JavaVm>> = Mutex::new(Vec::new());

impl JavaVm {
    pub fn create(env: &Env, library: &'static dyn LibraryAccess) -> &'static Self {
        let (runtime, release) = (env.runtime().downgrade(), library.get_release(env));
        let vm = Box::leak(Box::new(Self { functions: &INVOKE_INTERFACE, runtime, library, release }));
        CREATED_VMS.lock().push(vm);
        vm
    }

    /// `None` once the engine has ended.
    fn get_runtime(&self) -> Option<Arc<Runtime>> {
        self.runtime.upgrade().filter(|runtime| runtime.termination().is_none())
    }
}

/// Whether the thread may use its `JNIEnv`.
fn is_attached(env: &Env) -> bool {
    !env.is_at_top_level() || env.thread_object().is_some()
}

fn store_env(result: &Buffer<Option<NativeEnv>>, env: Option<&Env>) {
    // SAFETY: JNI requires space for one pointer.
    unsafe { result.write(&[env.map(Env::get_native_env)]) }
}

/// The engine belongs to its embedder.
extern "C" fn destroy(_: &JavaVm) -> i32 {
    ERROR
}

extern "C" fn get_env(vm: &JavaVm, result: Buffer<Option<NativeEnv>>, version: i32) -> i32 {
    store_env(&result, None);
    let Some(runtime) = vm.runtime.upgrade().filter(|runtime| runtime.is_attached()) else { return DETACHED };
    runtime.enter(|env| match is_attached(env) {
        false => DETACHED,
        // That includes the versions of JVMTI.
        true if !is_supported_version(version, vm.release) => WRONG_VERSION,
        true => {
            store_env(&result, Some(env));
            OK
        }
    })
}

extern "C" fn attach_thread<const IS_DAEMON: bool>(
    vm: &JavaVm,
    result: Buffer<Option<NativeEnv>>,
    arguments: Option<&AttachArguments<'_>>,
) -> i32 {
    store_env(&result, None);
    let Some(runtime) = vm.get_runtime() else { return ERROR };
    runtime.enter(|env| {
        if !is_attached(env) {
            let arguments = arguments.filter(|it| is_supported_version(it.version, vm.release));
            let (name, group) =
                (arguments.and_then(|it| it.name.decode()), arguments.and_then(|it| env.resolve(it.group)));
            if vm.library.attach_thread(env, name.as_deref(), group, IS_DAEMON).is_err() {
                return ERROR;
            }
            env.attach_native_thread();
        }
        store_env(&result, Some(env));
        OK
    })
}

extern "C" fn detach_thread(vm: &JavaVm) -> i32 {
    let Some(runtime) = vm.get_runtime().filter(|runtime| runtime.is_attached()) else { return OK };
    runtime.enter(|env| {
        if !env.is_at_top_level() {
            return ERROR;
        }
        _ = vm.library.detach_thread(env, env.detach_native_thread().err());
        OK
    })
}

/// `JNI_GetCreatedJavaVMs`: the live engines that have used JNI.
pub(crate) extern "C" fn list_created_vms(result: Buffer<&'static JavaVm>, capacity: i32, count: Buffer<i32>) -> i32 {
    let vms: Vec<_> = CREATED_VMS.lock().iter().copied().filter(|vm| vm.runtime.strong_count() > 0).collect();
    // SAFETY: JNI requires space for `capacity` pointers, and for one count.
    unsafe {
        result.write(&vms[..vms.len().min(capacity.max(0) as usize)]);
        count.write(&[vms.len() as i32]);
    }
    OK
}
