//! Field and method descriptors (JVMS 4.3).
//!
//! [`Signature::parse`] checks its input. The free functions expect a well-formed descriptor; given another they
//! return something meaningless, but never panic.

use smallvec::SmallVec;

use crate::{FormatError, Kind, Result};

/// The kinds that a method takes and returns. A receiver is not among the parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub parameters: SmallVec<Kind, 14>,
    pub result: Kind,
}

impl Signature {
    /// Parses a method descriptor such as `(I[JLjava/lang/String;)V`.
    pub fn parse(descriptor: &str) -> Result<Signature> {
        let parse = || {
            let mut rest = descriptor.as_bytes().strip_prefix(b"(")?;
            let mut parameters = SmallVec::new();
            while *rest.first()? != b')' {
                parameters.push(Kind::from_descriptor_byte(rest[0])?);
                rest = &rest[field_length(rest)?..];
            }
            let result = &rest[1..];
            let kind = Kind::from_descriptor_byte(*result.first()?)?;
            (result == b"V" || field_length(result)? == result.len()).then_some(Signature { parameters, result: kind })
        };
        parse().ok_or_else(|| FormatError::Descriptor(descriptor.into()))
    }

    /// How many slots the parameters take, without a receiver.
    pub fn parameter_slots(&self) -> usize {
        self.parameters.iter().map(|kind| kind.slots()).sum()
    }
}

/// The length of the field descriptor that `bytes` starts with.
#[inline]
pub(crate) fn field_length(bytes: &[u8]) -> Option<usize> {
    let dimensions = bytes.iter().position(|&byte| byte != b'[')?;
    match bytes[dimensions] {
        b'L' => Some(bytes.iter().position(|&byte| byte == b';')? + 1),
        b'Z' | b'B' | b'C' | b'S' | b'I' | b'J' | b'F' | b'D' => Some(dimensions + 1),
        _ => None,
    }
}

/// The field descriptors of a method descriptor's parameters.
pub fn parameters(descriptor: &str) -> impl Iterator<Item = &str> + Clone {
    let mut rest = descriptor.get(1..).unwrap_or_default();
    std::iter::from_fn(move || {
        let parameter;
        (parameter, rest) = rest.split_at(field_length(rest.as_bytes())?);
        Some(parameter)
    })
}

/// How many slots a method descriptor's parameters take, without a receiver.
pub fn parameter_slots(descriptor: &str) -> usize {
    parameters(descriptor).map(|parameter| kind(parameter).slots()).sum()
}

/// The descriptor of a method descriptor's result, which may be `V`.
pub fn result(descriptor: &str) -> &str {
    // A class name may hold a parenthesis, so searching for one would be wrong.
    let length: usize = parameters(descriptor).map(str::len).sum();
    descriptor.get(length + 2..).unwrap_or_default()
}

/// The kind of a field descriptor, or of `V`.
#[inline]
pub fn kind(descriptor: &str) -> Kind {
    descriptor.bytes().next().and_then(Kind::from_descriptor_byte).unwrap_or(Kind::Void)
}

/// The name that a class constant has for this reference type: `java/lang/String`, or an array's own descriptor.
pub fn class_name(descriptor: &str) -> &str {
    descriptor.strip_prefix('L').and_then(|name| name.strip_suffix(';')).unwrap_or(descriptor)
}

/// A field descriptor, or `V`, as Java source has it: `int[]`, `java.lang.String`.
pub fn java_name(descriptor: &str) -> String {
    let element = descriptor.trim_start_matches('[');
    let name = match kind(element) {
        Kind::Reference => class_name(element).replace('/', "."),
        primitive => primitive.java_name().to_owned(),
    };
    name + &"[]".repeat(descriptor.len() - element.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_descriptor_is_split_into_its_types() {
        let descriptor = "(Z[[JLa)b;D)[Ljava/lang/String;";
        let signature = Signature::parse(descriptor).unwrap();
        assert_eq!(signature.parameters[..], [Kind::Boolean, Kind::Reference, Kind::Reference, Kind::Double]);
        assert_eq!((signature.parameter_slots(), signature.result), (5, Kind::Reference));
        assert_eq!(parameters(descriptor).map(java_name).collect::<Vec<_>>(), ["boolean", "long[][]", "a)b", "double"]);
        assert_eq!(java_name(result(descriptor)), "java.lang.String[]");
    }

    #[test]
    fn malformed_method_descriptors_are_refused() {
        for descriptor in ["", "I", "(", "()", "(V)V", "([V)V", "(La)V", "()VV", "()[", "()II", "(é)V"] {
            assert_eq!(Signature::parse(descriptor), Err(FormatError::Descriptor(descriptor.into())));
        }
    }
}
