//! Values as Java prints them. Primitives, strings and arrays of them need no Java code, and so no boot.

use std::fmt::LowerExp;

use sunda_classfile::Kind;
use sunda_runtime::{Env, Object, Result, Value};

use crate::support::objects::{Objects, STRING};

/// What `String.valueOf` gives, or for an array `Arrays.deepToString`.
pub fn display(env: &Env, value: Value, kind: Kind) -> Result<String> {
    let mut text = String::new();
    // The arrays that are open, each with the index of its next element. Nesting is the program's to choose.
    let mut open: Vec<(Object, Kind, usize)> = Vec::new();
    let mut next = Some((value, kind));
    while let Some((value, kind)) = next.take() {
        match value {
            Value::Void => {}
            Value::Int(value) if kind == Kind::Boolean => text += if value != 0 { "true" } else { "false" },
            Value::Int(value) if kind == Kind::Char => text += &String::from_utf16_lossy(&[value as u16]),
            Value::Int(value) => text += &value.to_string(),
            Value::Long(value) => text += &value.to_string(),
            Value::Float(value) => text += &decimal(value),
            Value::Double(value) => text += &decimal(value),
            Value::Reference(None) => text += "null",
            Value::Reference(Some(object)) => match env.runtime().class(env.class_of(object)).element {
                Some(_) if open.iter().any(|outer| env.same(outer.0, object)) => text += "[...]",
                Some((element, _)) => {
                    text.push('[');
                    open.push((object, element, 0));
                }
                None if env.boot_name(object) == STRING => text += &env.string(object),
                None => text += &env.to_java_string(object)?,
            },
        }
        while let (None, Some((array, element, index))) = (next, open.last_mut()) {
            if *index < env.array_length(*array) {
                text += if *index > 0 { ", " } else { "" };
                next = Some((env.element(*array, *index), *element));
                *index += 1;
            } else {
                text.push(']');
                open.pop();
            }
        }
    }
    Ok(text)
}

/// `Double.toString` and `Float.toString`: the shortest decimal that identifies the value, but at least two digits.
pub fn decimal<T: LowerExp + Copy + Into<f64>>(value: T) -> String {
    let wide: f64 = value.into();
    let sign = if wide.is_sign_negative() { "-" } else { "" };
    if !wide.is_finite() {
        return if wide.is_nan() { "NaN".into() } else { format!("{sign}Infinity") };
    }
    let shortest = Some(format!("{value:e}")).filter(|text| text.contains('.')).unwrap_or(format!("{value:.1e}"));
    let (significand, exponent) = shortest.trim_start_matches('-').split_once('e').unwrap_or_default();
    let digits = significand.replace('.', "");
    let digits = digits.trim_end_matches('0');
    match exponent.parse::<i32>().unwrap_or(0) {
        exponent @ -3..0 => format!("{sign}0.{}{digits}", "0".repeat((-exponent - 1) as usize)),
        exponent @ 0..7 => {
            let point = exponent as usize + 1;
            let digits = format!("{digits:0<width$}", width = point + 1);
            format!("{sign}{}.{}", &digits[..point], &digits[point..])
        }
        exponent => format!("{sign}{significand}E{exponent}"),
    }
}

#[cfg(test)]
mod tests {
    use super::decimal;

    #[test]
    fn numbers_print_as_in_java() {
        let doubles = [0.0, -0.0, 100.0, 0.001, 9.999e-4, 1e7, 9999999.5, 5e-324, -f64::INFINITY, f64::NAN];
        let expected = "0.0 -0.0 100.0 0.001 9.999E-4 1.0E7 9999999.5 4.9E-324 -Infinity NaN";
        assert_eq!(doubles.map(decimal).join(" "), expected);
        assert_eq!([0.1f32, 1e-45, f32::MAX].map(decimal).join(" "), "0.1 1.4E-45 3.4028235E38");
    }
}
