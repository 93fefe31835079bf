//! The one table of natives, gathered from the modules that implement them, and binding a method to its entry.

use sunda_meta::{Kind, MethodId};
use sunda_runtime::{Binding, Class, Env, LoaderId, Method, Result, Value};

use super::{substitutes, unbound};
use crate::support::mirrors;
use crate::support::objects::Objects;
use crate::support::table::{Group, Row};
use crate::{instrument, invoke, io, jni, lang, management, math, net, process, reflect, security, specialization};

/// The natives that work without a booted library, or boot it themselves where they must.
const UNBOOTED: &[&[Group]] = &[
    lang::language::NATIVES,
    math::functions::NATIVES,
    specialization::NATIVES,
    lang::class::NATIVES,
    lang::backtrace::NATIVES,
    lang::memory::NATIVES,
    lang::searching::NATIVES,
    math::big_integers::NATIVES,
];

const BOOTED: &[&[Group]] = &[
    lang::platform::NATIVES,
    lang::time_zone::NATIVES,
    security::cryptography::NATIVES,
    lang::properties::NATIVES,
    mirrors::NATIVES,
    lang::loaders::NATIVES,
    lang::threads::NATIVES,
    lang::threads::idling::NATIVES,
    lang::threads::scoped_values::NATIVES,
    lang::threads::stack_traces::NATIVES,
    lang::references::NATIVES,
    lang::shared_arenas::NATIVES,
    lang::shutdown::NATIVES,
    jni::libraries::NATIVES,
    jni::foreign::NATIVES,
    process::signals::NATIVES,
    process::launching::NATIVES,
    process::children::NATIVES,
    process::handles::NATIVES,
    lang::stack_walker::NATIVES,
    reflect::classes::NATIVES,
    reflect::constant_pool::NATIVES,
    reflect::members::NATIVES,
    reflect::calls::NATIVES,
    invoke::member_name::NATIVES,
    instrument::NATIVES,
    io::streams::NATIVES,
    io::files::NATIVES,
    io::channels::NATIVES,
    io::pipes::NATIVES,
    io::unix::NATIVES,
    io::attributes::NATIVES,
    io::directories::NATIVES,
    io::mounts::NATIVES,
    io::users::NATIVES,
    io::watching::NATIVES,
    io::mappings::NATIVES,
    io::console::NATIVES,
    io::checksums::NATIVES,
    io::zip::NATIVES,
    io::kernel_copy::NATIVES,
    net::addresses::NATIVES,
    net::configuration::NATIVES,
    net::sockets::NATIVES,
    net::transport::NATIVES,
    net::options::NATIVES,
    net::multicast::NATIVES,
    net::unix_domain::NATIVES,
    net::inherited::NATIVES,
    net::resolver::NATIVES,
    net::reachability::NATIVES,
    net::interfaces::NATIVES,
    management::collectors::NATIVES,
    management::commands::NATIVES,
    management::heap_dump::NATIVES,
    management::notifications::NATIVES,
    management::operating_system::NATIVES,
    management::options::NATIVES,
    management::pools::NATIVES,
    management::runtime::NATIVES,
    management::thread_info::NATIVES,
    management::threads::NATIVES,
];

/// The modules none of whose natives come from the JDK's libraries.
const RUST_MODULES: [&str; 5] = ["java.base", "java.instrument", "java.management", "jdk.management", "jdk.net"];

/// The row of the natives that only set up JNI, in any class.
static JNI_SETUP: Row = Row {
    keys: "registerNatives initIDs initNative",
    permission: crate::support::table::Permission::Free,
    result: Some(Kind::Void),
    binding: Binding::Native(|_, _| Ok(Value::Void)),
};

fn find(table: &[&[Group]], class: &str, name: &str, descriptor: &str, replaced: bool) -> Option<&'static Row> {
    let mut groups = table.iter().copied().flatten().filter(|group| group.classes.contains(&class));
    groups.find_map(|group| group.find(name, descriptor, replaced))
}

/// The row of a method, and whether it needs the library booted.
pub(super) fn find_native(class: &str, name: &str, descriptor: &str) -> Option<(&'static Row, bool)> {
    let search = |table| [false, true].into_iter().find_map(|replaced| find(table, class, name, descriptor, replaced));
    let find_setup = || JNI_SETUP.keys.split(' ').any(|key| key == name).then_some((&JNI_SETUP, false));
    search(UNBOOTED).map(|row| (row, false)).or_else(|| search(BOOTED).map(|row| (row, true))).or_else(find_setup)
}

/// Only the first three modules replace methods, since this is asked about every method of the library.
pub fn replaces(class: &str, name: &str, descriptor: &str) -> bool {
    find(&UNBOOTED[..3], class, name, descriptor, true).is_some()
        || substitutes::twins(class, name, descriptor).is_some()
}

/// Whether a native of the JDK comes from one of its own libraries. Without native code, those that only set up JNI
/// still succeed, so that their classes initialize.
fn uses_jdk_library(env: &Env, class: &Class, method: &Method) -> bool {
    let is_setup = |row: &Row| std::ptr::eq(row, &JNI_SETUP);
    env.library().module_name(class).is_some_and(|module| !RUST_MODULES.contains(&module))
        && unbound::find_reason(&class.name, &method.name).is_none()
        && find_native(&class.name, &method.name, &method.descriptor)
            .is_none_or(|(row, _)| is_setup(row) && jni::libraries::explain_denial(env).is_none())
}

pub fn bind(env: &Env, id: MethodId) -> Result<Binding> {
    let method = env.runtime().method(id);
    let class = env.runtime().class(method.holder);
    if !class.is_trusted || uses_jdk_library(env, class, method) {
        return jni::lookup::bind(env, method, instrument::strip_native_prefixes(env, id));
    }
    if class.is_hidden && class.loader == LoaderId::BOOT {
        return invoke::linkers::binding(env, method);
    }
    if let Some(twins) = substitutes::twins(&class.name, &method.name, &method.descriptor) {
        return substitutes::bind(env, method, twins);
    }
    let row = find_native(&class.name, instrument::strip_native_prefixes(env, id), &method.descriptor);
    // In another release, a method of the same name may have another result type.
    match row.filter(|(row, _)| row.result.is_none_or(|kind| kind == method.signature.result)) {
        Some((row, needs_boot)) => {
            if needs_boot {
                crate::boot::boot_core(env)?;
            }
            Ok(crate::sandbox::guard(env, method, row.permission, row.binding.clone()))
        }
        None => Err(unbound::report_unbound(env, method)),
    }
}
