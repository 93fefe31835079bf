//! Java types, as far as a descriptor tells them.

use std::fmt;

use sunda_classfile::{Kind, descriptor};

/// The type of a parameter, result or field. It prints as in Java source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the primitive types need no words")]
pub enum Type {
    Void,
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    /// A class or interface, by its binary name.
    Class(String),
    /// An array of this type.
    Array(Box<Type>),
}

impl Type {
    pub(crate) fn of(text: &str) -> Self {
        match descriptor::kind(text) {
            Kind::Void => Self::Void,
            Kind::Boolean => Self::Boolean,
            Kind::Byte => Self::Byte,
            Kind::Char => Self::Char,
            Kind::Short => Self::Short,
            Kind::Int => Self::Int,
            Kind::Long => Self::Long,
            Kind::Float => Self::Float,
            Kind::Double => Self::Double,
            Kind::Reference => match text.strip_prefix('[') {
                Some(element) => Self::Array(Box::new(Self::of(element))),
                None => Self::Class(descriptor::java_name(text)),
            },
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self {
            Self::Class(name) => return formatter.write_str(name),
            Self::Array(element) => return write!(formatter, "{element}[]"),
            Self::Void => Kind::Void,
            Self::Boolean => Kind::Boolean,
            Self::Byte => Kind::Byte,
            Self::Char => Kind::Char,
            Self::Short => Kind::Short,
            Self::Int => Kind::Int,
            Self::Long => Kind::Long,
            Self::Float => Kind::Float,
            Self::Double => Kind::Double,
        };
        kind.fmt(formatter)
    }
}
