//! A Java value of any type.

use sunda_meta::Kind;

use super::NULL_POINTER;
use crate::{Env, Object, Result, Throw};

/// Types narrower than `int` are widened. An accessor panics on a value of another kind.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Reference(Option<Object>),
}

macro_rules! accessors {
    ($($name:ident: $variant:ident($type:ty) from $($source:ty),*;)*) => {$(
        impl Value {
            #[inline]
            #[track_caller]
            pub fn $name(self) -> $type {
                match self {
                    Self::$variant(value) => value,
                    other => panic!("expected a value of kind {}, not {other:?}", stringify!($variant)),
                }
            }
        }

        $(impl From<$source> for Value {
            #[inline]
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        })*
    )*};
}

accessors! {
    int: Int(i32) from bool, i8, u16, i16, i32;
    long: Long(i64) from i64;
    float: Float(f32) from f32;
    double: Double(f64) from f64;
    reference: Reference(Option<Object>) from Object, Option<Object>;
}

impl From<()> for Value {
    fn from((): ()) -> Self {
        Self::Void
    }
}

impl Value {
    pub const NULL: Self = Self::Reference(None);

    pub fn boolean(self) -> bool {
        self.int() != 0
    }

    /// The object, or `NullPointerException`.
    pub fn object(self) -> Result<Object> {
        self.reference().ok_or_else(|| Throw::bare(NULL_POINTER))
    }

    /// Its stack kind.
    #[inline]
    pub fn kind(self) -> Kind {
        match self {
            Self::Void => Kind::Void,
            Self::Int(_) => Kind::Int,
            Self::Long(_) => Kind::Long,
            Self::Float(_) => Kind::Float,
            Self::Double(_) => Kind::Double,
            Self::Reference(_) => Kind::Reference,
        }
    }
}

impl Env {
    /// What a register holds for a value that is of this kind, narrowed to it. Valid until the next safepoint.
    #[inline(always)]
    pub(crate) fn encode(&self, kind: Kind, value: Value) -> u64 {
        match kind {
            Kind::Void => 0,
            Kind::Boolean => (value.int() & 1) as u64,
            Kind::Byte => u64::from(value.int() as i8 as u32),
            Kind::Char => u64::from(value.int() as u16),
            Kind::Short => u64::from(value.int() as i16 as u32),
            Kind::Int => u64::from(value.int() as u32),
            Kind::Long => value.long() as u64,
            Kind::Float => value.float().to_bits().into(),
            Kind::Double => value.double().to_bits(),
            Kind::Reference => self.reference(value.reference()).into(),
        }
    }

    /// The value in the low bits. A reference must be current.
    #[inline(always)]
    pub(crate) fn decode(&self, kind: Kind, bits: u64) -> Value {
        match kind {
            Kind::Void => Value::Void,
            Kind::Boolean => Value::Int((bits as u8).into()),
            Kind::Byte => (bits as i8).into(),
            Kind::Char => (bits as u16).into(),
            Kind::Short => (bits as i16).into(),
            Kind::Int => (bits as i32).into(),
            Kind::Long => (bits as i64).into(),
            Kind::Float => f32::from_bits(bits as u32).into(),
            Kind::Double => f64::from_bits(bits).into(),
            Kind::Reference => self.hold_nullable(bits as u32).into(),
        }
    }
}
