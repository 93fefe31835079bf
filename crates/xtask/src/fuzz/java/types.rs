//! The types of generated programs, and the static fields that hold a value of each.

use std::fmt;

use Type::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    /// The root of [`CLASSES`]; it has a field of each primitive type.
    Node,
    Object,
    Array(&'static Type),
}

pub const PRIMITIVES: [Type; 8] = [Boolean, Byte, Char, Short, Int, Long, Float, Double];
static ELEMENTS: [Type; 9] = [Boolean, Byte, Char, Short, Int, Long, Float, Double, Node];

pub const CLASSES: [(&str, &str); 4] =
    [("Node", "implements Shape"), ("Left", "extends Node"), ("Right", "extends Node"), ("Late", "extends Left")];

impl Type {
    pub fn array(self) -> Type {
        Array(ELEMENTS.iter().find(|&&element| element == self).expect("an element type"))
    }

    pub fn element(self) -> Option<Type> {
        if let Array(&element) = self { Some(element) } else { None }
    }

    pub fn is_primitive(self) -> bool {
        PRIMITIVES.contains(&self)
    }

    pub fn is_real(self) -> bool {
        matches!(self, Float | Double)
    }

    /// The static field of this type. `Node`'s own fields add `Of` to these names.
    pub fn field(self) -> &'static str {
        const NAMES: [&str; 8] = ["flag", "octet", "letter", "half", "integer", "wide", "single", "real"];
        PRIMITIVES.iter().position(|&kind| kind == self).map_or("node", |index| NAMES[index])
    }

    /// All static fields of this type.
    pub fn statics(self) -> Vec<String> {
        match self {
            Array(Node) => vec!["nodes".into()],
            Array(element) => vec![format!("{element}s"), format!("{element}s2")],
            _ => vec![self.field().into()],
        }
    }

    /// Expressions of one sort can stand for each other.
    pub fn sort(self) -> char {
        match self {
            Array(element) => element.sort().to_ascii_uppercase(),
            _ => char::from(b'a' + ELEMENTS.iter().position(|&kind| kind == self).unwrap_or(ELEMENTS.len()) as u8),
        }
    }

    pub fn simplest(self) -> String {
        match self {
            Boolean => "true".into(),
            Int => "1".into(),
            Long => "1L".into(),
            Node | Object => "new Node()".into(),
            Array(element) => format!("(new {element}[{}])", super::LONGEST),
            _ => format!("(({self}) 1)"),
        }
    }

    /// A statement that adds a value of this type to the hash. All NaNs count as one.
    pub fn mix(self, value: &str) -> String {
        match self {
            Boolean => format!("mix({value} ? 1 : 0);\n"),
            Float | Double => format!("mix(Double.doubleToLongBits({value}));\n"),
            Node => format!("mix({value}.integerOf);\n"),
            Object => format!("mix({value} instanceof Left ? 1 : 0);\n"),
            Array(element) => element.mix(&format!("{value}[1]")),
            _ => format!("mix({value});\n"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Array(element) => write!(formatter, "{element}[]"),
            Node | Object => write!(formatter, "{self:?}"),
            _ => formatter.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}
