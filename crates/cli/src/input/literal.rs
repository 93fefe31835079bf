//! Arguments as people type them: Java's literals, plain text, and JSON for arrays. The parameter's type decides.

use serde_json::value::RawValue;
use sunda::{Method, Type, Value};

use crate::process::failure::{Failure, Result};

/// The arguments for a static method.
pub fn arguments(method: &Method, texts: &[String]) -> Result<Vec<Value>> {
    let parameters = method.parameters();
    if !method.is_static() {
        return Err(Failure::input(format!("{method} is not static")));
    }
    if texts.len() != parameters.len() {
        let (wanted, given) = (parameters.len(), texts.len());
        return Err(Failure::input(format!(
            "{method} takes {wanted} argument{}, not {given}",
            if wanted == 1 { "" } else { "s" }
        )));
    }
    let values = parameters.iter().zip(texts).enumerate().map(|(index, (parameter, text))| {
        parse(text, parameter).map_err(|cause| Failure::input(format!("argument {} of {method}: {cause}", index + 1)))
    });
    values.collect()
}

pub fn parse(text: &str, wanted: &Type) -> Result<Value, String> {
    let whole =
        |bits| integer(text, bits).ok_or_else(|| format!("{text:?} is not a whole number in the range of {wanted}"));
    let no_number = || format!("{text:?} is not a number in the range of {wanted}");
    Ok(match wanted {
        Type::Class(_) | Type::Array(_) if text == "null" => Value::Null,
        Type::Boolean => Value::Boolean(text.parse().map_err(|_| format!("{text:?} is neither true nor false"))?),
        Type::Byte => Value::Byte(whole(8)? as i8),
        Type::Short => Value::Short(whole(16)? as i16),
        Type::Int => Value::Int(whole(32)? as i32),
        Type::Long => Value::Long(whole(64)?),
        Type::Char => Value::Char(character(text).ok_or_else(|| format!("{text:?} is not one char"))?),
        Type::Float => Value::Float(real(text, f32::is_finite, |whole| whole as f32).ok_or_else(no_number)?),
        Type::Double => Value::Double(real(text, f64::is_finite, |whole| whole as f64).ok_or_else(no_number)?),
        Type::Array(element) => array(text, element)
            .map_err(|cause| cause.unwrap_or_else(|| format!("{text:?} is not a JSON array, which {wanted} needs")))?,
        Type::Class(name) => match boxed_type(name) {
            Some(primitive) => parse(text, &primitive)?,
            None if is_text(wanted) => text.into(),
            None => by_its_look(text),
        },
        Type::Void => return Err("nothing is of type void".into()),
    })
}

/// The value that Java would see in a literal. The call checks that its box, or the string, fits the parameter.
fn by_its_look(text: &str) -> Value {
    let is_real = !text.contains('x') && text.contains(['.', 'e', 'E']);
    let guesses: &[Type] = match text {
        "true" | "false" => &[Type::Boolean],
        _ if is_real => &[Type::Double],
        _ if text.ends_with(['l', 'L']) => &[Type::Long],
        _ => &[Type::Int, Type::Long, Type::Double],
    };
    guesses.iter().find_map(|guess| parse(text, guess).ok()).unwrap_or_else(|| text.into())
}

fn is_text(wanted: &Type) -> bool {
    matches!(wanted, Type::Class(name) if name == "java.lang.String" || name == "java.lang.CharSequence")
}

fn boxed_type(class: &str) -> Option<Type> {
    Some(match class.strip_prefix("java.lang.")? {
        "Boolean" => Type::Boolean,
        "Byte" => Type::Byte,
        "Character" => Type::Char,
        "Short" => Type::Short,
        "Integer" => Type::Int,
        "Long" => Type::Long,
        "Float" => Type::Float,
        "Double" => Type::Double,
        _ => return None,
    })
}

/// Numbers keep their text, so that they round once. What JSON has no word for, such as `NaN`, may stand in quotes.
/// The error has no cause if the text is no array at all.
fn array(text: &str, element: &Type) -> Result<Value, Option<String>> {
    let items: Vec<&RawValue> = serde_json::from_str(text).map_err(|_| None)?;
    let values = items.iter().enumerate().map(|(index, item)| {
        let value = match (serde_json::from_str::<String>(item.get()), element) {
            (Ok(text), Type::Class(name)) if boxed_type(name).is_none() => Ok(text.into()),
            (Ok(text), _) => parse(&text, element),
            (Err(_), Type::Char) => item.get().parse().map(Value::Char).map_err(|_| format!("{item} is not one char")),
            (Err(_), _) => parse(item.get(), element),
        };
        value.map_err(|cause| Some(format!("element {index}: {cause}")))
    });
    values.collect::<Result<_, _>>().map(Value::Array)
}

/// As in Java, hexadecimal and binary literals may set the sign bit. An exponent is allowed if the value is whole.
fn integer(text: &str, bits: u32) -> Option<i64> {
    let text = text.strip_suffix(['l', 'L']).unwrap_or(text).replace('_', "").to_ascii_lowercase();
    let (sign, digits) =
        text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(&text)), |digits| (-1, digits));
    if digits.contains('-') || !digits.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    for (prefix, radix) in [("0x", 16), ("0b", 2)] {
        if let Some(digits) = digits.strip_prefix(prefix) {
            let pattern =
                u64::from_str_radix(digits, radix).ok().filter(|pattern| pattern.leading_zeros() >= 64 - bits)?;
            return Some(pattern.cast_signed().wrapping_mul(sign));
        }
    }
    let (mantissa, exponent) = digits.split_once('e').unwrap_or((digits, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let fraction = fraction.trim_end_matches('0');
    let scale = 10_i128.checked_pow(exponent.parse::<u32>().ok()?.checked_sub(fraction.len() as u32)?)?;
    let value = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(scale)? * i128::from(sign);
    (-(1 << (bits - 1))..1 << (bits - 1)).contains(&value).then_some(value as i64)
}

fn real<T: std::str::FromStr + Copy>(text: &str, is_finite: fn(T) -> bool, from_whole: fn(i64) -> T) -> Option<T> {
    if ["NaN", "Infinity"].contains(&text.strip_prefix(['-', '+']).unwrap_or(text)) {
        return text.parse().ok();
    }
    let decimal = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text).replace('_', "");
    decimal.parse().ok().filter(|&value| is_finite(value)).or_else(|| integer(text, 64).map(from_whole))
}

/// One character, bare or in single quotes; `\u0041`; or its number, if that has more than one digit.
fn character(text: &str) -> Option<u16> {
    let bare = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(text);
    match (&bare.encode_utf16().collect::<Vec<_>>()[..], bare.strip_prefix("\\u")) {
        (&[unit], _) => Some(unit),
        (_, Some(digits)) => u16::from_str_radix(digits, 16).ok(),
        _ => integer(text, 32)?.try_into().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn class(name: &str) -> Type {
        Type::Class(format!("java.lang.{name}"))
    }

    fn array_of(element: Type) -> Type {
        Type::Array(Box::new(element))
    }

    #[test]
    fn literals_are_read_by_the_type_that_is_wanted() {
        for (text, wanted, value) in [
            ("-2147483648", Type::Int, Value::Int(i32::MIN)),
            ("0xffff_ffff", Type::Int, Value::Int(-1)),
            ("-0x10", Type::Short, Value::Short(-16)),
            ("0xff", Type::Byte, Value::Byte(-1)),
            ("2.5e3", Type::Int, Value::Int(2500)),
            ("9223372036854775807L", Type::Long, Value::Long(i64::MAX)),
            ("1e9", Type::Double, Value::Double(1e9)),
            ("0xff", Type::Double, Value::Double(255.0)),
            ("-Infinity", Type::Float, Value::Float(f32::NEG_INFINITY)),
            ("0.1f", Type::Float, Value::Float(0.1)),
            ("7", Type::Char, Value::Char(55)),
            ("65", Type::Char, Value::Char(65)),
            ("\\ud800", Type::Char, Value::Char(0xd800)),
            ("null", class("String"), Value::Null),
            ("12", class("String"), "12".into()),
            ("12", class("Long"), Value::Long(12)),
            ("[[1],null,[]]", array_of(array_of(Type::Int)), vec![Some(vec![1]), None, Some(vec![])].into()),
            (r#"["a", 7]"#, array_of(Type::Char), vec![97_u16, 7].into()),
            (
                r#"[1, 3000000000, 1e3, true, "null"]"#,
                array_of(class("Object")),
                Value::Array(vec![1.into(), 3_000_000_000_i64.into(), 1e3.into(), true.into(), "null".into()]),
            ),
        ] {
            assert_eq!(parse(text, &wanted), Ok(value), "{text}");
        }
    }

    #[test]
    fn what_does_not_fit_is_refused() {
        for text in ["", "-", "2147483648", "0x1ffffffff", "1.5", "1e-1", "1e99", "--1", "0x-1", "null", "é"] {
            assert!(parse(text, &Type::Int).is_err(), "{text}");
        }
        assert!(["1e39", "inf", "x"].iter().all(|text| parse(text, &Type::Float).is_err()));
        assert!(["ab", "65536", "😀", ""].iter().all(|text| parse(text, &Type::Char).is_err()));
        assert!(parse("[1, 2.5]", &array_of(Type::Int)).unwrap_err().starts_with("element 1: \"2.5\""));
    }
}
