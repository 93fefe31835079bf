//! Java's arithmetic, defined once for folding and for tests.

use sunda_meta::{Constant, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
pub enum UnaryOp {
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Rint,
    BitCount,
    LeadingZeros,
    TrailingZeros,
    ReverseBytes,
    /// Between `int` and `float`, or `long` and `double`.
    Reinterpret,
}

/// Both operands have the result's kind, except that the count of a shift or rotation is an `int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// Floating-point only, like `Rem`: integers have [`Op::Divide`](crate::Op::Divide).
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Ushr,
    RotateLeft,
    Min,
    Max,
    /// Of `long`s only, like its unsigned form.
    MulHigh,
    UnsignedMulHigh,
}

/// No relation holds with NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
pub enum Relation {
    Equal,
    Less,
    /// Floating-point only: for integers it is the negation of `Less`.
    LessOrEqual,
    /// Unsigned `Less`.
    Below,
}

pub const fn kind_of(constant: Constant) -> Kind {
    match constant {
        Constant::Int(_) => Kind::Int,
        Constant::Long(_) => Kind::Long,
        Constant::Float(_) => Kind::Float,
        Constant::Double(_) => Kind::Double,
        Constant::Null | Constant::Object(_) | Constant::Mirror(_) => Kind::Reference,
    }
}

/// The `int` or `long` with the low bits of `value`.
pub const fn integer(kind: Kind, value: i64) -> Constant {
    if matches!(kind, Kind::Long) { Constant::Long(value) } else { Constant::Int(value as i32) }
}

pub const fn as_integer(constant: Constant) -> Option<i64> {
    match constant {
        Constant::Int(value) => Some(value as i64),
        Constant::Long(value) => Some(value),
        _ => None,
    }
}

/// The default value of a field.
pub const fn zero(kind: Kind) -> Constant {
    match kind {
        Kind::Float => Constant::Float(0),
        Kind::Double => Constant::Double(0),
        Kind::Reference => Constant::Null,
        _ => integer(kind, 0),
    }
}

/// Evaluates `$integer` or `$float` with the names bound to values of the constants' own type.
macro_rules! by_kind {
    (($($name:ident),*), $integer:expr, $float:expr) => {
        match ($($name,)*) {
            ($(Constant::Int($name),)*) => Constant::Int($integer),
            ($(Constant::Long($name),)*) => Constant::Long($integer),
            ($(Constant::Float($name),)*) => {
                $(let $name = f32::from_bits($name);)*
                Constant::Float(f32::to_bits($float))
            }
            ($(Constant::Double($name),)*) => {
                $(let $name = f64::from_bits($name);)*
                Constant::Double(f64::to_bits($float))
            }
            operands => unreachable!("arithmetic on {operands:?}"),
        }
    };
}

impl UnaryOp {
    pub const fn result(self, operand: Kind) -> Kind {
        match (self, operand) {
            (Self::BitCount | Self::LeadingZeros | Self::TrailingZeros, _) => Kind::Int,
            (Self::Reinterpret, Kind::Int) => Kind::Float,
            (Self::Reinterpret, Kind::Float) => Kind::Int,
            (Self::Reinterpret, Kind::Long) => Kind::Double,
            (Self::Reinterpret, _) => Kind::Long,
            _ => operand,
        }
    }

    pub fn apply(self, x: Constant) -> Constant {
        let result = match (self, x) {
            (Self::Reinterpret, Constant::Int(bits)) => Constant::Float(bits as u32),
            (Self::Reinterpret, Constant::Float(bits)) => Constant::Int(bits as i32),
            (Self::Reinterpret, Constant::Long(bits)) => Constant::Double(bits as u64),
            (Self::Reinterpret, Constant::Double(bits)) => Constant::Long(bits as i64),
            _ => by_kind!(
                (x),
                match self {
                    Self::Negate => x.wrapping_neg(),
                    Self::Abs => x.wrapping_abs(),
                    Self::BitCount => x.count_ones() as _,
                    Self::LeadingZeros => x.leading_zeros() as _,
                    Self::TrailingZeros => x.trailing_zeros() as _,
                    Self::ReverseBytes => x.swap_bytes(),
                    _ => unreachable!("{self:?} of an integer"),
                },
                match self {
                    Self::Negate => -x,
                    Self::Abs => x.abs(),
                    Self::Sqrt => x.sqrt(),
                    Self::Floor => x.floor(),
                    Self::Ceil => x.ceil(),
                    Self::Rint => x.round_ties_even(),
                    _ => unreachable!("{self:?} of a floating-point value"),
                }
            ),
        };
        convert(result, self.result(kind_of(x)))
    }
}

impl BinaryOp {
    pub const fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr | Self::Ushr | Self::RotateLeft)
    }

    /// For integers.
    pub const fn is_associative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::Min | Self::Max)
    }

    pub const fn is_commutative(self) -> bool {
        self.is_associative() || matches!(self, Self::MulHigh | Self::UnsignedMulHigh)
    }

    pub fn apply(self, x: Constant, y: Constant) -> Constant {
        let y = convert(y, kind_of(x));
        by_kind!(
            (x, y),
            match self {
                Self::Add => x.wrapping_add(y),
                Self::Sub => x.wrapping_sub(y),
                Self::Mul => x.wrapping_mul(y),
                Self::And => x & y,
                Self::Or => x | y,
                Self::Xor => x ^ y,
                Self::Shl => x.wrapping_shl(y as u32),
                Self::Shr => x.wrapping_shr(y as u32),
                Self::Ushr => x.cast_unsigned().wrapping_shr(y as u32).cast_signed(),
                Self::RotateLeft => x.rotate_left(y as u32),
                Self::Min => x.min(y),
                Self::Max => x.max(y),
                Self::MulHigh => ((x as i128 * y as i128) >> 64) as _,
                Self::UnsignedMulHigh => ((x.cast_unsigned() as u128 * y.cast_unsigned() as u128) >> 64) as _,
                Self::Div | Self::Rem => unreachable!("integer division has its own node"),
            },
            match self {
                Self::Add => x + y,
                Self::Sub => x - y,
                Self::Mul => x * y,
                Self::Div => x / y,
                Self::Rem => x % y,
                Self::Min | Self::Max if x.is_nan() => x,
                Self::Min | Self::Max if y.is_nan() => y,
                Self::Min | Self::Max if x.total_cmp(&y).is_le() == (self == Self::Min) => x,
                Self::Min | Self::Max => y,
                _ => unreachable!("{self:?} of floating-point values"),
            }
        )
    }
}

impl Relation {
    /// Of two numbers of one kind.
    pub fn holds(self, x: Constant, y: Constant) -> bool {
        let order = match (as_integer(x).zip(as_integer(y)), x, y) {
            (Some((x, y)), ..) if self == Self::Below => Some((x as u64).cmp(&(y as u64))),
            (Some((x, y)), ..) => Some(x.cmp(&y)),
            (_, Constant::Float(x), Constant::Float(y)) => f32::from_bits(x).partial_cmp(&f32::from_bits(y)),
            (_, Constant::Double(x), Constant::Double(y)) => f64::from_bits(x).partial_cmp(&f64::from_bits(y)),
            _ => unreachable!("a comparison of {x:?} and {y:?}"),
        };
        order.is_some_and(|order| match self {
            Self::Equal => order.is_eq(),
            Self::Less | Self::Below => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
        })
    }
}

/// The divisor is not zero.
pub fn divide(kind: Kind, x: i64, y: i64, remainder: bool) -> Constant {
    integer(kind, if remainder { x.wrapping_rem(y) } else { x.wrapping_div(y) })
}

pub fn multiply_add(x: Constant, y: Constant, z: Constant) -> Constant {
    by_kind!((x, y, z), x.wrapping_mul(y).wrapping_add(z), x.mul_add(y, z))
}

/// Rust's numeric casts round and saturate as Java's do.
pub fn convert(x: Constant, to: Kind) -> Constant {
    macro_rules! cast {
        ($value:expr) => {
            match to {
                Kind::Boolean => Constant::Int($value as i32 & 1),
                Kind::Byte => Constant::Int($value as i32 as i8 as i32),
                Kind::Char => Constant::Int($value as i32 as u16 as i32),
                Kind::Short => Constant::Int($value as i32 as i16 as i32),
                Kind::Int => Constant::Int($value as i32),
                Kind::Long => Constant::Long($value as i64),
                Kind::Float => Constant::Float(($value as f32).to_bits()),
                Kind::Double => Constant::Double(($value as f64).to_bits()),
                Kind::Reference | Kind::Void => unreachable!("a conversion to {to}"),
            }
        };
    }
    match x {
        _ if kind_of(x) == to => x,
        Constant::Int(value) => cast!(value),
        Constant::Long(value) => cast!(value),
        Constant::Float(bits) => cast!(f32::from_bits(bits)),
        Constant::Double(bits) => cast!(f64::from_bits(bits)),
        _ => unreachable!("a conversion of {x:?}"),
    }
}
