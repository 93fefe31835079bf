//! Boxing, unboxing and the widening of primitives (JLS 5.1).

use sunda_classfile::Kind;
use sunda_runtime::{Env, Object, Result, Value};

use crate::support::objects::{NULL, Objects};

const BOXES: [(Kind, &str); 8] = [
    (Kind::Boolean, "java/lang/Boolean"),
    (Kind::Byte, "java/lang/Byte"),
    (Kind::Char, "java/lang/Character"),
    (Kind::Short, "java/lang/Short"),
    (Kind::Int, "java/lang/Integer"),
    (Kind::Long, "java/lang/Long"),
    (Kind::Float, "java/lang/Float"),
    (Kind::Double, "java/lang/Double"),
];

pub fn box_class(kind: Kind) -> Option<&'static str> {
    BOXES.iter().find(|entry| entry.0 == kind).map(|entry| entry.1)
}

pub fn boxed_kind(class: &str) -> Option<Kind> {
    BOXES.iter().find(|entry| entry.1 == class).map(|entry| entry.0)
}

/// The descriptor of a box's `valueOf`.
pub fn value_of(kind: Kind, class: &str) -> String {
    format!("({})L{class};", kind.descriptor_char())
}

/// A value of any kind as a reference; `void` gives null.
pub fn box_value(env: &Env, value: Value, kind: Kind) -> Result<Value> {
    match box_class(kind) {
        Some(class) => env.call_static(class, "valueOf", &value_of(kind, class), &[value]),
        None => Ok(if kind == Kind::Void { NULL } else { value }),
    }
}

/// What a box holds. `None` for any other object.
pub fn unbox(env: &Env, object: Object) -> Option<(Value, Kind)> {
    boxed_kind(env.boot_name(object)).map(|kind| (env.get_named(object, "value"), kind))
}

/// Whether one primitive kind is the other or widens to it.
pub fn widens(from: Kind, to: Kind) -> bool {
    let numeric = Kind::Byte..=Kind::Double;
    let narrow = to == Kind::Char || from == Kind::Char && to == Kind::Short;
    from == to || numeric.contains(&from) && numeric.contains(&to) && from < to && !narrow
}

pub fn widen(value: Value, from: Kind, to: Kind) -> Option<Value> {
    widens(from, to).then_some(match (value, to) {
        (Value::Int(value), Kind::Long) => Value::Long(value.into()),
        (Value::Int(value), Kind::Float) => Value::Float(value as f32),
        (Value::Int(value), Kind::Double) => Value::Double(value.into()),
        (Value::Long(value), Kind::Float) => Value::Float(value as f32),
        (Value::Long(value), Kind::Double) => Value::Double(value as f64),
        (Value::Float(value), Kind::Double) => Value::Double(value.into()),
        _ => value,
    })
}
