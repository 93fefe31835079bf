//! `redefineClasses` and `retransformClasses`, with the exceptions that `java` throws.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use sunda_meta::ClassId;
use sunda_runtime::{Env, Object, Redefinition, RedefinitionError, Result, SchemaChange, Throw};

use super::transformation::{Cause, transform};
use crate::support::objects::{CLASS, Objects, internal};

const DEFINITION: &str = "java/lang/instrument/ClassDefinition";
const UNMODIFIABLE: &str = "java/lang/instrument/UnmodifiableClassException";

pub fn redefine(env: &Env, definitions: Object) -> Result<()> {
    let mut class_files = Vec::new();
    for definition in env.elements(Some(definitions)) {
        let read = |name| env.read(definition.object()?, DEFINITION, name)?.object();
        let (class, bytes) = (env.mirrored_class(read("mClass")?), read("mClassFile")?);
        check_modifiable(env, class)?;
        class_files.push((class, env.bytes(bytes, 0, env.array_length(bytes) as i32)?.into()));
    }
    replace_class_files(env, class_files, Cause::Redefinition)
}

pub fn retransform(env: &Env, classes: Object) -> Result<()> {
    let mut class_files = Vec::new();
    for mirror in env.elements(Some(classes)) {
        let class = env.mirrored_class(mirror.object()?);
        check_modifiable(env, class)?;
        class_files.push((class, read_base_bytes(env, class)?));
    }
    replace_class_files(env, class_files, Cause::Retransformation)
}

fn check_modifiable(env: &Env, class: ClassId) -> Result<()> {
    if env.runtime().class(class).is_modifiable() { Ok(()) } else { Err(Throw::bare(UNMODIFIABLE)) }
}

/// A class that is older than the first agent is read again.
fn read_base_bytes(env: &Env, class: ClassId) -> Result<Arc<[u8]>> {
    let class = env.runtime().class(class);
    let search = || {
        let source = class.loader.is_built_in().then(|| env.library().search_class(class.loader, &class.name))?;
        Some(Arc::from(&*source.ok()??.bytes))
    };
    let missing = || internal(format!("class {} was defined before the first agent started", class.java_name()));
    class.get_base_bytes().or_else(search).ok_or_else(missing)
}

fn replace_class_files(env: &Env, class_files: Vec<(ClassId, Arc<[u8]>)>, cause: fn(ClassId) -> Cause) -> Result<()> {
    let check = |(id, bytes): (ClassId, Arc<[u8]>)| {
        let class = env.runtime().class(id);
        let transformed = transform(env, class.loader, Some(&class.name), &bytes, cause(id))?;
        env.check_redefinition(id, transformed.bytes.as_deref().unwrap_or(&bytes), transformed.base_bytes)
            .map_err(|error| convert_error(env, error))
    };
    let classes: Vec<_> = class_files.iter().map(|&(class, _)| class).collect();
    let redefinitions: Vec<Redefinition> = class_files.into_iter().map(check).collect::<Result<_>>()?;
    // SAFETY: an agent starts only with the grant of raw memory, so the host trusts it as it does `unsafe` code.
    unsafe { env.redefine_classes(redefinitions) }?;
    invalidate_reflection_data(env, &classes)
}

/// Makes `Class` drop the members and annotations that it has cached for `classes` and their subclasses.
fn invalidate_reflection_data(env: &Env, classes: &[ClassId]) -> Result<()> {
    let count = env.field(CLASS, "classRedefinedCount")?;
    let redefined: FxHashSet<_> = classes.iter().collect();
    for class in env.list_classes() {
        if env.classes().superclasses(class).any(|superclass| redefined.contains(&superclass.id)) {
            let mirror = env.mirror(class);
            env.set(mirror, count, env.get(mirror, count).int().wrapping_add(1));
        }
    }
    Ok(())
}

fn convert_error(env: &Env, error: RedefinitionError) -> Throw {
    let change = match error {
        RedefinitionError::WrongName => return Throw::new("java/lang/NoClassDefFoundError", "class names don't match"),
        RedefinitionError::Thrown(throw) if env.is_thrown(&throw, "java/lang/NoClassDefFoundError") => {
            return Throw::bare("java/lang/VerifyError");
        }
        RedefinitionError::Thrown(throw) => return throw,
        RedefinitionError::Schema(change) => change,
    };
    let attempt = match change {
        SchemaChange::Supertypes => "change superclass or interfaces",
        SchemaChange::ClassAttribute => {
            "change the class NestHost, NestMembers, Record, or PermittedSubclasses attribute"
        }
        SchemaChange::ClassModifiers => "change the class modifiers",
        SchemaChange::Fields => "change the schema (add/remove fields)",
        SchemaChange::MethodModifiers => "change method modifiers",
        SchemaChange::MethodAdded => "add a method",
        SchemaChange::MethodDeleted => "delete a method",
    };
    Throw::new("java/lang/UnsupportedOperationException", format!("class redefinition failed: attempted to {attempt}"))
}
