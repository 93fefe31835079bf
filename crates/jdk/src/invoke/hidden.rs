//! Defines the small hidden classes that call sites link to.

use sunda_bytecode::writer::ClassWriter;
use sunda_classfile::{AccessFlags, Kind};
use sunda_meta::{ClassId, MethodId};
use sunda_runtime::{Definition, Env, LoaderId, Result, Trust};

use crate::support::objects::OBJECT;

/// The flags of the method that a site calls, which is the first of its class.
pub const ENTRY: AccessFlags = AccessFlags::PRIVATE.union(AccessFlags::STATIC).union(AccessFlags::SYNTHETIC);

/// Who uses a hidden class, which decides its loader and its lifetime.
#[derive(Clone, Copy)]
pub enum Owner {
    /// All call sites. It is a permanent class of the boot loader.
    Library,
    /// One call site of this class. It is a class of the boot loader.
    Site(ClassId),
    /// One call site of this class, whose loader and nest it shares.
    Nestmate(ClassId),
}

/// Defines `class`, and gives its first method. If its call site can be unloaded, only that keeps it alive.
pub fn define_hidden(env: &Env, class: ClassWriter, owner: Owner, trusted: bool) -> Result<MethodId> {
    let (loader, nest_host) = match owner {
        Owner::Nestmate(host) => (env.runtime().class(host).loader, Some(env.nest_host(host)?)),
        Owner::Library | Owner::Site(_) => (LoaderId::BOOT, None),
    };
    let weak = matches!(owner, Owner::Site(caller) | Owner::Nestmate(caller) if env.runtime().class(caller).is_mortal);
    // SAFETY: Sunda has written the class, and trusts it only where it has checked the types that it names.
    let trust = unsafe { Trust::new(trusted) };
    let definition = Definition { name: None, trust, hidden: true, weak, nest_host, ..Definition::default() };
    let class = env.define_class(loader, &class.finish(), definition)?;
    env.initialize(class)?;
    Ok(env.classes().declared_method(class, 0))
}

/// A method descriptor in which every reference is an `Object`.
pub fn erased(parameters: impl IntoIterator<Item = Kind>, result: Kind) -> String {
    let name = |kind: Kind| if kind == Kind::Reference { format!("L{OBJECT};") } else { kind.descriptor_char().into() };
    format!("({}){}", parameters.into_iter().map(name).collect::<String>(), name(result))
}
