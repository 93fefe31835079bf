//! Specializations. Each is a hidden class whose fields hold the captured values, and whose methods pass them on
//! to the general code. Those methods are [staged](sunda_meta::SpecializationProvider::staging), so the optimizer evaluates them
//! partially; in all else they are ordinary, so callers inline them, and their code goes when their class is unloaded.

mod binding;
mod interface;
mod leaks;
mod likeness;

use sunda_bytecode::writer::ClassWriter;
use sunda_classfile::{AccessFlags, Kind};
use sunda_meta::ClassId;
use sunda_runtime::{Class, Definition, Env, Field, Object, Result, Trust};

pub use binding::{Refusal, bind_parameters, capture};
pub use interface::Specializations;
use interface::{specialize, specialize_now};
pub use likeness::likeness;

natives! {
    "sunda/Jit" {
        Free "!specialize" (env, interface: Option<Object>, function: Option<Object>) =>
            specialize(env, interface, function)?;
    }
    "sunda/internal/Deferred" {
        Free "specialize" (env, interface: ClassId, function: Object) =>
            specialize_now(env, interface, function)?;
    }
}

const CAPTURED: AccessFlags = AccessFlags::PRIVATE.union(AccessFlags::STATIC).union(AccessFlags::FINAL);
/// How the names of the fields that hold bound values start.
const BOUND: &str = "bound$";

/// Defines a class in the package and nest of `host`. A weak one lives only as long as it is used.
fn define_beside(env: &Env, host: &Class, class: ClassWriter, weak: bool) -> Result<ClassId> {
    let nest_host = Some(env.nest_host(host.id)?);
    // SAFETY: the class only passes on its parameters and values that were checked against the types of `host`.
    let trust = unsafe { Trust::new(host.is_trusted) };
    let definition = Definition { name: None, trust, hidden: true, weak, nest_host, ..Definition::default() };
    let class = env.define_class(host.loader, &class.finish(), definition)?;
    env.initialize(class).map(|()| class)
}

/// Whether nothing ever writes the elements of the array in this final field, and if so whether that holds of the
/// arrays in it too.
pub fn frozen_array(env: &Env, field: Field) -> Option<bool> {
    let class = env.runtime().class(field.holder);
    let (name, _) = class.field_name_and_type(field.index);
    let is_frozen = match (&*class.name, name) {
        _ if field.kind != Kind::Reference => false,
        _ if class.staging().is_some() => return name.starts_with(BOUND).then_some(true),
        // The table that `javac` makes for a switch on an enum.
        _ if name.starts_with("$SwitchMap$") => field.flags.contains(AccessFlags::SYNTHETIC),
        _ if !class.is_trusted => false,
        ("java/lang/String", "value") => true,
        ("java/util/ImmutableCollections$ListN" | "java/util/ImmutableCollections$SetN", "elements") => true,
        ("java/util/ImmutableCollections$MapN", "table") => true,
        (class, _) => class.starts_with("sunda/Const"),
    };
    is_frozen.then_some(false)
}
