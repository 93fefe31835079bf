//! Core reflection: what class files say about classes and members, and calls by `Method` and `Constructor`.

mod annotations;
pub mod calls;
pub mod classes;
pub mod constant_pool;
pub mod members;

use sunda_classfile::{AccessFlags, Attributes, ClassFile};
use sunda_meta::ClassId;
use sunda_runtime::{Env, Object, Result, Throw, Value};

use crate::support::objects::Objects;

fn generic_signature(env: &Env, file: &ClassFile, attributes: &Attributes) -> Result<Value> {
    Ok(env.optional_string(attributes.generic_signature(&file.pool)?)?.into())
}

/// An instance on which no constructor has run.
pub fn allocate(env: &Env, class: ClassId) -> Result<Object> {
    let info = env.runtime().class(class);
    if env.file(class).is_none() || info.flags.intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE) {
        return Err(Throw::new("java/lang/InstantiationException", info.java_name()));
    }
    if &*info.name == crate::support::objects::CLASS {
        return Err(Throw::new("java/lang/IllegalAccessException", info.java_name()));
    }
    env.initialize(class)?;
    env.new_instance(class)
}
