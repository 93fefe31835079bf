//! What a host withholds from the code that it embeds.
//!
//! Each row of the table of natives states a [`Permission`], which is checked where the native is bound. So the
//! natives themselves know nothing of it, and a row without one does not compile.

pub mod abandoning;
mod files;
mod network;
mod processes;
mod writing;

use sunda_meta::{AccessFlags, ClassId, MethodId};
use sunda_runtime::{Binding, Class, Env, Method, Result, Throw};

use crate::Confinement;
use crate::support::objects::Objects;
use crate::support::table::Permission;

/// The classes that reach arbitrary memory, or make objects that could, by the start of their names.
const RAW_MEMORY: [&str; 6] = [
    "sun/misc/Unsafe",
    "sun/reflect/ReflectionFactory",
    "jdk/internal/foreign/NativeMemorySegmentImpl",
    "jdk/internal/foreign/MappedMemorySegmentImpl",
    "jdk/internal/foreign/abi/",
    // Its initializer creates a native segment.
    "java/lang/foreign/MemorySegment",
];

fn refusal(what: impl std::fmt::Display) -> Throw {
    Throw::new("java/lang/SecurityException", format!("the host has not granted {what}"))
}

/// Puts a native behind a check of its permission.
pub fn guard(env: &Env, method: &Method, permission: Permission, binding: Binding) -> Binding {
    match permission {
        Permission::Environment if env.library().config.confinement.hides_environment => {
            let missing_grant = format!("the environment, which {} needs", method.name.trim_end_matches('0'));
            Binding::Closure(std::sync::Arc::new(move |_, _| Err(refusal(&missing_grant))))
        }
        Permission::Free | Permission::Environment => binding,
        Permission::ChildProcesses => processes::guard_native(env, binding),
        Permission::Network(access) => network::guard(env, method, access, binding),
        _ => files::guard_native(env, method, permission, binding),
    }
}

/// Refuses to initialize a class that the host withholds, so that none of its code ever runs.
///
/// The class stays uninitialized, so each use throws `SecurityException` and never an `Error`, as under a security
/// manager. That is what libraries catch before they fall back to safe code.
pub fn check_initialization(confinement: &Confinement, class: &Class) -> Result<()> {
    let is_withheld =
        confinement.denies_raw_memory && class.is_trusted && RAW_MEMORY.iter().any(|it| class.name.starts_with(it));
    if is_withheld { Err(refusal(format_args!("raw memory, which {} needs", class.java_name()))) } else { Ok(()) }
}

/// Whether a host may use a member of a class. The JDK's internals trust their callers with raw memory, so without
/// that grant the host gets of the JDK only what the class path does.
pub fn may_host_use(env: &Env, class: ClassId, member: AccessFlags) -> Result<bool> {
    let (library, class) = (env.library(), env.runtime().class(class));
    if !library.config.confinement.denies_raw_memory || library.module_name(class).is_none() {
        return Ok(true);
    }
    let is_public = (class.flags & member).contains(AccessFlags::PUBLIC);
    if !is_public || class.name.starts_with("java/") || library.jdk().is_none() {
        return Ok(is_public);
    }
    env.boot_library()?;
    let (module, package) = (env.get_named(env.mirror(class.id), "module"), class.package().replace('/', "."));
    Ok(env.call_method("isExported", "(Ljava/lang/String;)Z", &[module, env.new_string(&package)?.into()])?.boolean())
}

/// Like [`may_host_use`]. An instance method may also be called for one that it overrides.
pub fn may_host_call(env: &Env, method: MethodId) -> Result<bool> {
    let (runtime, method) = (env.runtime(), env.runtime().method(method));
    let overrides = !method.is_static() && !method.name.starts_with('<') && method.flags.contains(AccessFlags::PUBLIC);
    let supertypes =
        runtime.classes().superclasses(method.holder).skip(1).chain(runtime.classes().all_interfaces(method.holder));
    let overridden = (supertypes.take_while(|_| overrides))
        .filter_map(|class| {
            Some(runtime.method(runtime.classes().own_method(class.id, &method.name, &method.descriptor)?))
        })
        .filter(|other| !other.is_static());
    let mut candidates = overridden.chain([method]);
    candidates.try_fold(false, |is_allowed, it| Ok(is_allowed || may_host_use(env, it.holder, it.flags)?))
}
