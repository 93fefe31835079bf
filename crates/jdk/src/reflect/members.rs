//! `Field`, `Method` and `Constructor` objects. Their `slot` is the member's position in its class file.

use sunda_classfile::{ClassFile, Method};
use sunda_meta::{ClassId, MethodId};
use sunda_runtime::{Env, Field, Object, Result};

use super::annotations::{ANNOTATIONS, DEFAULT_VALUE, Declaration, PARAMETER_ANNOTATIONS, TYPE_ANNOTATIONS};
use super::generic_signature;
use crate::support::objects::{Objects, illegal_argument, internal};

pub const FIELD: &str = "java/lang/reflect/Field";
const METHOD: &str = "java/lang/reflect/Method";
const CONSTRUCTOR: &str = "java/lang/reflect/Constructor";

/// The flags that reflection shows of a field and of a method.
pub const FIELD_MODIFIERS: u16 = 0x50df;
pub const METHOD_MODIFIERS: u16 = 0x1dff;

natives! {
    "java/lang/Class" {
        Free "getDeclaredFields0" => declared_fields;
        Free "getDeclaredMethods0" (env, this: ClassId, only_public: bool) =>
            declared_methods(env, this, only_public, METHOD)?;
        Free "getDeclaredConstructors0" (env, this: ClassId, only_public: bool) =>
            declared_methods(env, this, only_public, CONSTRUCTOR)?;
    }
    "java/lang/reflect/Executable" {
        Free "getParameters0" => parameters;
        Free "getTypeAnnotationBytes0" (env, this: Object) => {
            let (holder, method) = declaration(env, method_of(env, this))?;
            holder.read_annotations(env, &method.attributes, TYPE_ANNOTATIONS)?
        };
    }
    "java/lang/reflect/Field" {
        Free "getTypeAnnotationBytes0" (env, this: Object) => {
            let field = field_of(env, this)?;
            let holder = Declaration::find(env, field.holder).expect("a class with fields has a file");
            holder.read_annotations(env, &holder.file.fields[usize::from(field.index)].attributes, TYPE_ANNOTATIONS)?
        };
    }
}

pub fn file_of(env: &Env, class: ClassId) -> Result<&ClassFile> {
    env.file(class).ok_or_else(|| internal("an array or primitive class has no members"))
}

fn slot_of(env: &Env, member: Object) -> (ClassId, usize) {
    let class = env.get_named(member, "clazz").reference().map_or(env.class_of(member), |it| env.mirrored_class(it));
    (class, env.get_named(member, "slot").int() as usize)
}

pub fn field_of(env: &Env, field: Object) -> Result<Field> {
    let (class, slot) = slot_of(env, field);
    env.runtime().class(class).fields.get(slot).copied().ok_or_else(|| internal("no such field"))
}

pub fn method_of(env: &Env, executable: Object) -> MethodId {
    let (class, slot) = slot_of(env, executable);
    env.classes().declared_method(class, slot)
}

fn declaration(env: &Env, method: MethodId) -> Result<(Declaration<'_>, &Method)> {
    let method = env.runtime().method(method);
    let holder = Declaration::find(env, method.holder).expect("a class with methods has a file");
    Ok((holder, &holder.file.methods[usize::from(method.index.ok_or_else(|| internal("the method is the VM's own"))?)]))
}

/// Whether a final field is one that not even reflection may write.
pub fn is_trusted_final(env: &Env, field: Field) -> bool {
    let is_closed = || env.runtime().class(field.holder).is_hidden || super::classes::is_record(env, field.holder);
    field.flags.is_final() && (field.flags.is_static() || is_closed())
}

/// Whether Sunda added the member called `name` to a class that it generated in the library's place.
fn is_injected(env: &Env, class: ClassId, name: &str) -> bool {
    env.runtime().class(class).is_hidden && name.starts_with("sunda$")
}

fn declared_fields(env: &Env, class: ClassId, only_public: bool) -> Result<Object> {
    let Some(file) = env.file(class) else {
        return env.array(FIELD, None::<Object>, Ok);
    };
    env.link(class)?;
    let info = env.runtime().class(class);
    let wanted = file.fields.iter().zip(&info.fields).filter(|(field, _)| {
        (!only_public || field.flags.is_public()) && !is_injected(env, class, field.name(&file.pool))
    });
    env.array(FIELD, wanted, |(_, &field)| reflect_field(env, field))
}

/// A new `Field`.
pub fn reflect_field(env: &Env, field: Field) -> Result<Object> {
    let holder = Declaration::find(env, field.holder).expect("a class with fields has a file");
    let (file, loader) = (holder.file, env.runtime().class(field.holder).loader);
    let declared = &file.fields[usize::from(field.index)];
    let fields = [
        ("clazz", env.mirror(field.holder).into()),
        ("slot", i32::from(field.index).into()),
        ("name", env.interned(declared.name(&file.pool))?.into()),
        ("type", env.mirror(env.descriptor_class(loader, declared.descriptor(&file.pool))?).into()),
        ("modifiers", i32::from(field.flags.bits() & FIELD_MODIFIERS).into()),
        ("trustedFinal", is_trusted_final(env, field).into()),
        ("signature", generic_signature(env, file, &declared.attributes)?),
        ("annotations", holder.read_annotations(env, &declared.attributes, ANNOTATIONS)?),
    ];
    env.build(FIELD, &fields)
}

fn declared_methods(env: &Env, class: ClassId, only_public: bool, sort: &str) -> Result<Object> {
    let Some(file) = env.file(class) else { return env.array(sort, None::<Object>, Ok) };
    env.link(class)?;
    let wanted = file.methods.iter().enumerate().filter(|(_, method)| {
        let name = method.name(&file.pool);
        (!only_public || method.flags.is_public())
            && !is_injected(env, class, name)
            && if sort == METHOD { !name.starts_with('<') } else { name == "<init>" }
    });
    env.array(sort, wanted, |(index, _)| reflect_method(env, env.classes().declared_method(class, index)))
}

/// A new `Method` or `Constructor`.
pub fn reflect_method(env: &Env, id: MethodId) -> Result<Object> {
    let method = env.runtime().method(id);
    let (holder @ Declaration { file, .. }, declared) = declaration(env, id)?;
    let loader = env.runtime().class(method.holder).loader;
    let (parameters, result) = env.signature(loader, &method.descriptor)?;
    let thrown = declared.exceptions(&file.pool)?.into_iter().map(|name| env.load_class(loader, name));
    let attribute = |name| holder.read_annotations(env, &declared.attributes, name);
    let mut fields = vec![
        ("clazz", env.mirror(method.holder).into()),
        ("slot", method.index.map_or(-1, i32::from).into()),
        ("parameterTypes", env.mirrors(parameters)?.into()),
        ("exceptionTypes", env.mirrors(thrown.collect::<Result<Vec<_>>>()?)?.into()),
        ("modifiers", i32::from(declared.flags.bits() & METHOD_MODIFIERS).into()),
        ("signature", generic_signature(env, file, &declared.attributes)?),
        ("annotations", attribute(ANNOTATIONS)?),
        ("parameterAnnotations", attribute(PARAMETER_ANNOTATIONS)?),
    ];
    if &*method.name == "<init>" {
        return env.build(CONSTRUCTOR, &fields);
    }
    fields.extend([
        ("name", env.interned(&method.name)?.into()),
        ("returnType", env.mirror(result).into()),
        ("annotationDefault", attribute(DEFAULT_VALUE)?),
    ]);
    env.build(METHOD, &fields)
}

fn parameters(env: &Env, executable: Object) -> Result<Option<Object>> {
    const PARAMETER: &str = "java/lang/reflect/Parameter";
    let (Declaration { file, .. }, method) = declaration(env, method_of(env, executable))?;
    let declared = method.parameters(&file.pool).map_err(|error| illegal_argument(error.to_string()))?;
    let Some(declared) = declared else { return Ok(None) };
    let array = env.array(PARAMETER, declared.into_iter().zip(0..), |(parameter, index): (_, i32)| {
        let fields = [
            ("name", env.optional_string(parameter.name)?.into()),
            ("modifiers", i32::from(parameter.flags.bits()).into()),
            ("executable", executable.into()),
            ("index", index.into()),
        ];
        env.build(PARAMETER, &fields)
    });
    array.map(Some)
}
