//! What a class is and how it relates to others, and arrays whose type is known only at run time.

use sunda_classfile::{AccessFlags, Kind};
use sunda_meta::ClassId;
use sunda_runtime::{Env, Object, RawReference, Result, Throw, Value};

use crate::support::boxes::{box_value, unbox, widen};
use crate::support::mirrors::modifiers;
use crate::support::objects::{Objects, illegal_argument, internal};

const MAX_DIMENSIONS: usize = 255;

natives! {
    "java/lang/Class" {
        Free "isArray" [env, this: RawReference] -> bool =>
            env.get_mirrored_class(this).is_some_and(|class| class.is_array());
        Free "isPrimitive" [env, this: RawReference] -> bool =>
            env.get_mirrored_class(this).is_some_and(|class| class.primitive.is_some());
        Free "isInterface" [env, this: RawReference] -> bool =>
            env.get_mirrored_class(this).is_some_and(|class| class.is_interface());
        Free "isHidden" (env, this: ClassId) => env.runtime().class(this).is_hidden;
        Free "getModifiers" (env, this: ClassId) => modifiers(env, this);
        Free "isInstance" [env, this: RawReference, object: RawReference] -> bool => env.is_instance(this, object);
        Free "isAssignableFrom" [env, this: RawReference, other: RawReference] -> Option<bool> =>
            env.is_assignable(this, other);
        Free "getSuperclass" (env, this: ClassId) => {
            let class = env.runtime().class(this);
            class.superclass.filter(|_| !class.is_interface()).map(|parent| env.mirror(parent))
        };
        Free "getInterfaces0" (env, this: ClassId) =>
            env.mirrors(env.runtime().class(this).interfaces.iter().copied())?;
        Free "getPrimitiveClass" => primitive;
        Free "initClassName" (env, this: ClassId) => {
            let name = env.interned(&env.runtime().class(this).java_name())?;
            env.set_named(env.mirror(this), "name", name);
            name
        };
        Free "desiredAssertionStatus0" (env, class: ClassId) => crate::lang::assertions::configured(env, class);
    }
    "sunda/internal/Enums" { Free "values" => enum_values; }
    "java/lang/reflect/Array" {
        Free "getLength" [env, array: RawReference] -> Option<i32> =>
            env.array_length(array).map(|length| length as i32),
            else |env, arguments| {
                let array = arguments[0].object()?;
                element_kind(env, array).map(|_| Value::Int(env.array_length(array) as i32))
            };
        Free "newArray" [env, element: RawReference, length: i32] -> Option<RawReference> =>
            env.new_array(element, length),
            else |env, arguments| Ok(new_array(env, env.mirrored_class(arguments[0].object()?),
                &[arguments[1].int()])?.into());
        Free "multiNewArray" (env, element: ClassId, lengths: Object) =>
            new_array(env, element, &env.array_to_vec(lengths))?;
        Free "get" (env, array: Object, index: i32) => {
            let kind = element_kind(env, array)?;
            box_value(env, env.element(array, checked(env, array, index)?), kind)?
        };
        Free "set" => set;
        Free "getBoolean" (env, array: Object, index: i32) => get_as(env, array, index, Kind::Boolean)?.boolean();
        Free "getByte" (env, array: Object, index: i32) => get_as(env, array, index, Kind::Byte)?.int() as i8;
        Free "getChar" (env, array: Object, index: i32) => get_as(env, array, index, Kind::Char)?.int() as u16;
        Free "getShort" (env, array: Object, index: i32) => get_as(env, array, index, Kind::Short)?.int() as i16;
        Free "getInt" (env, array: Object, index: i32) => get_as(env, array, index, Kind::Int)?.int();
        Free "getLong" (env, array: Object, index: i32) => get_as(env, array, index, Kind::Long)?.long();
        Free "getFloat" (env, array: Object, index: i32) => get_as(env, array, index, Kind::Float)?.float();
        Free "getDouble" (env, array: Object, index: i32) => get_as(env, array, index, Kind::Double)?.double();
        Free "setBoolean" => set_as::<{ Kind::Boolean as u8 }>;
        Free "setByte" => set_as::<{ Kind::Byte as u8 }>;
        Free "setChar" => set_as::<{ Kind::Char as u8 }>;
        Free "setShort" => set_as::<{ Kind::Short as u8 }>;
        Free "setInt" => set_as::<{ Kind::Int as u8 }>;
        Free "setLong" => set_as::<{ Kind::Long as u8 }>;
        Free "setFloat" => set_as::<{ Kind::Float as u8 }>;
        Free "setDouble" => set_as::<{ Kind::Double as u8 }>;
    }
}

/// By discriminant, since a const parameter cannot be a `Kind`.
const KINDS: [Kind; 10] = {
    use Kind::*;
    [Boolean, Byte, Char, Short, Int, Long, Float, Double, Reference, Void]
};

fn primitive(env: &Env, name: String) -> Result<Object> {
    let kind = KINDS.into_iter().find(|kind| kind.java_name() == name).ok_or_else(|| internal(name))?;
    Ok(env.mirror(env.primitive_class(kind)))
}

/// Null if the class is no enum, or only looks like one: its `values` is missing, throws, or gives no array.
fn enum_values(env: &Env, class: ClassId) -> Result<Option<Object>> {
    let runtime = env.runtime();
    let is_enum = modifiers(env, class) & i32::from(AccessFlags::ENUM.bits()) != 0
        && runtime.class(class).superclass.is_some_and(|parent| runtime.class(parent).is_boot_class("java/lang/Enum"));
    let Some(file) = env.file(class).filter(|_| is_enum) else { return Ok(None) };
    let is_it = |method: &sunda_classfile::Method| {
        method.flags.contains(AccessFlags::PUBLIC | AccessFlags::STATIC)
            && method.name(&file.pool) == "values"
            && ["()[", "()L"].iter().any(|start| method.descriptor(&file.pool).starts_with(start))
    };
    let Some(index) = file.methods.iter().position(is_it) else { return Ok(None) };
    env.initialize(class)?;
    let objects = env.boot_class("[Ljava/lang/Object;")?;
    match env.call(runtime.classes().declared_method(class, index), &[]) {
        Ok(values) => Ok(values.reference().filter(|&values| env.is_instance(values, objects))),
        Err(thrown)
            if matches!(thrown, Throw::Terminated) || env.is_thrown(&thrown, "java/lang/VirtualMachineError") =>
        {
            Err(thrown)
        }
        Err(_) => Ok(None),
    }
}

fn element_kind(env: &Env, array: Object) -> Result<Kind> {
    let element = env.runtime().class(env.class_of(array)).element;
    element.map(|(kind, _)| kind).ok_or_else(|| illegal_argument("Argument is not an array"))
}

fn checked(env: &Env, array: Object, index: i32) -> Result<usize> {
    let index = usize::try_from(index).ok().filter(|&index| index < env.array_length(array));
    index.ok_or_else(|| Throw::bare("java/lang/ArrayIndexOutOfBoundsException"))
}

fn mismatch() -> Throw {
    illegal_argument("argument type mismatch")
}

fn get_primitive_kind(env: &Env, array: Object) -> Result<Kind> {
    match element_kind(env, array)? {
        Kind::Reference => Err(illegal_argument("Argument is not an array of primitive type")),
        kind => Ok(kind),
    }
}

fn get_as(env: &Env, array: Object, index: i32, result: Kind) -> Result<Value> {
    let kind = get_primitive_kind(env, array)?;
    widen(env.element(array, checked(env, array, index)?), kind, result).ok_or_else(mismatch)
}

fn set_as<const KIND: u8>(env: &Env, array: Object, index: i32, value: Value) -> Result<()> {
    store(env, array, index, Some((value, KINDS[KIND as usize])))
}

/// `value` is `None` for an object that is no box, which is an error only once `index` has passed its check.
fn store(env: &Env, array: Object, index: i32, value: Option<(Value, Kind)>) -> Result<()> {
    let (element, index) = (get_primitive_kind(env, array)?, checked(env, array, index)?);
    env.set_element(array, index, value.and_then(|(value, kind)| widen(value, kind, element)).ok_or_else(mismatch)?);
    Ok(())
}

fn set(env: &Env, array: Object, index: i32, value: Option<Object>) -> Result<()> {
    if element_kind(env, array)? != Kind::Reference {
        let value = value.ok_or_else(|| Throw::bare("java/lang/IllegalArgumentException"))?;
        return store(env, array, index, unbox(env, value));
    }
    let index = checked(env, array, index)?;
    let component = env.runtime().class(env.class_of(array)).component;
    if value.zip(component).is_some_and(|(value, class)| !env.is_instance(value, class)) {
        return Err(illegal_argument("array element type mismatch"));
    }
    env.set_element(array, index, value);
    Ok(())
}

fn new_array(env: &Env, element: ClassId, lengths: &[i32]) -> Result<Object> {
    if let Some(negative) = lengths.iter().find(|&&length| length < 0).filter(|_| lengths.len() <= MAX_DIMENSIONS) {
        return Err(Throw::new("java/lang/NegativeArraySizeException", negative.to_string()));
    }
    let dimensions = usize::from(env.runtime().class(element).dimensions());
    if lengths.is_empty() || dimensions + lengths.len() > MAX_DIMENSIONS || env.kind(element) == Kind::Void {
        return Err(Throw::bare("java/lang/IllegalArgumentException"));
    }
    env.new_multi_array(lengths.iter().try_fold(element, |class, _| env.array_class(class))?, lengths)
}
