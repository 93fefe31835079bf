//! A class's constant pool, which the annotation parser reads, and libraries that look for the target of a lambda.

use sunda_classfile::{ClassFile, Constant};
use sunda_meta::ClassId;
use sunda_runtime::{Env, Object, Result, Throw};

use super::members::{reflect_field, reflect_method};
use crate::support::objects::{Objects, STRING, illegal_argument};

/// Evaluates `$result` for the entry at `$index`, which must match `$pattern`.
macro_rules! match_entry {
    ($env:ident, $class:ident, $index:ident, $pattern:pat => $result:expr) => {
        match get_entry($env, $class, $index)? {
            Some($pattern) => $result,
            _ => return Err(create_type_error()),
        }
    };
}

natives! {
    "jdk/internal/reflect/ConstantPool" {
        Free "getSize0" (env, _: (), class: ClassId) => env.file(class).map_or(0, |file| file.pool.count() as i32);
        Free "getIntAt0" (env, _: (), class: ClassId, index: i32) =>
            match_entry!(env, class, index, Constant::Integer(value) => value);
        Free "getLongAt0" (env, _: (), class: ClassId, index: i32) =>
            match_entry!(env, class, index, Constant::Long(value) => value);
        Free "getFloatAt0" (env, _: (), class: ClassId, index: i32) =>
            match_entry!(env, class, index, Constant::Float(value) => value);
        Free "getDoubleAt0" (env, _: (), class: ClassId, index: i32) =>
            match_entry!(env, class, index, Constant::Double(value) => value);
        Free "getUTF8At0" (env, _: (), class: ClassId, index: i32) => match_entry!(env, class, index,
            Constant::Utf8(_) => read_text(env, class, index)?);
        Free "getStringAt0" (env, _: (), class: ClassId, index: i32) =>
            match_entry!(env, class, index, Constant::String(_) => env.resolve_constant(class, index as u16)?);
        Free "getClassAt0" (env, _: (), class: ClassId, index: i32) =>
            match_entry!(env, class, index, Constant::Class(_) => env.mirror(env.resolve_class(class, index as u16)?));
        Free "getFieldAt0" (env, _: (), class: ClassId, index: i32) => match_entry!(env, class, index,
            Constant::Field(_) => reflect_field(env, env.resolve_field(class, index as u16)?)?);
        Free "getMethodAt0" (env, _: (), class: ClassId, index: i32) => match_entry!(env, class, index,
            Constant::Method(_) | Constant::InterfaceMethod(_) =>
                reflect_method(env, env.resolve_method(class, index as u16)?)?);
        Free "getMemberRefInfoAt0" (env, _: (), class: ClassId, index: i32) => match_entry!(env, class, index,
            Constant::Field(it) | Constant::Method(it) | Constant::InterfaceMethod(it) =>
                create_strings(env, &[it.class, it.name, it.descriptor])?);
        Free "getNameAndTypeRefInfoAt0" (env, _: (), class: ClassId, index: i32) => match_entry!(env, class, index,
            Constant::NameAndType { name, descriptor } => create_strings(env, &[name, descriptor])?);
        Free "getTagAt0" (env, _: (), class: ClassId, index: i32) => get_entry(env, class, index)?.map_or(0, get_tag);
    }
}

/// `None` for the unused index after a `long` or a `double`.
fn get_entry(env: &Env, class: ClassId, index: i32) -> Result<Option<Constant<'_>>> {
    locate_entry(env, class, index).map(|(file, index)| file.pool.get(index).ok())
}

/// Returns the class file that has the entry, and its index there. A redefinition appends those of its annotations.
fn locate_entry(env: &Env, class: ClassId, index: i32) -> Result<(&ClassFile, u16)> {
    let index = u16::try_from(index).ok().filter(|&index| index != 0);
    let found = index.and_then(|index| env.classes().find_merged_constant(class, index));
    found.ok_or_else(|| illegal_argument("Constant pool index out of bounds"))
}

fn read_text(env: &Env, class: ClassId, index: i32) -> Result<Object> {
    let (file, index) = locate_entry(env, class, index)?;
    Ok(env.intern(env.new_string_utf16(&file.pool.string(index)?)?))
}

fn create_type_error() -> Throw {
    illegal_argument("Wrong type at constant pool index")
}

fn create_strings(env: &Env, texts: &[&str]) -> Result<Object> {
    env.array(STRING, texts, |text| env.new_string(text))
}

/// The tags of JVMS §4.4.
fn get_tag(entry: Constant<'_>) -> i8 {
    match entry {
        Constant::Utf8(_) => 1,
        Constant::Integer(_) => 3,
        Constant::Float(_) => 4,
        Constant::Long(_) => 5,
        Constant::Double(_) => 6,
        Constant::Class(_) => 7,
        Constant::String(_) => 8,
        Constant::Field(_) => 9,
        Constant::Method(_) => 10,
        Constant::InterfaceMethod(_) => 11,
        Constant::NameAndType { .. } => 12,
        Constant::MethodHandle(_) => 15,
        Constant::MethodType(_) => 16,
        Constant::Dynamic(_) => 17,
        Constant::InvokeDynamic(_) => 18,
        Constant::Module(_) => 19,
        Constant::Package(_) => 20,
    }
}
