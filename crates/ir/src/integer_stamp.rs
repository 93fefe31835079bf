//! What is known of an integer: a signed range, and known bits. An `int` is held sign-extended, and so are its masks.

use sunda_meta::Kind;

use crate::{BinaryOp, Relation, UnaryOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntegerStamp {
    /// `Int` or `Long`.
    pub kind: Kind,
    pub min: i64,
    pub max: i64,
    /// The bits that are set in every value.
    pub must: i64,
    /// The bits that are set in some value.
    pub may: i64,
}

impl IntegerStamp {
    /// All values of a kind, which may be narrower than `int`.
    pub fn of(kind: Kind) -> Self {
        let (min, max) = match kind {
            Kind::Boolean => (0, 1),
            Kind::Byte => (i8::MIN.into(), i8::MAX.into()),
            Kind::Char => (0, u16::MAX.into()),
            Kind::Short => (i16::MIN.into(), i16::MAX.into()),
            Kind::Int => return Self { kind, min: i32::MIN.into(), max: i32::MAX.into(), must: 0, may: -1 },
            _ => return Self { kind, min: i64::MIN, max: i64::MAX, must: 0, may: -1 },
        };
        Self::range(Kind::Int, min, max)
    }

    pub const fn constant(kind: Kind, value: i64) -> Self {
        Self { kind, min: value, max: value, must: value, may: value }
    }

    pub fn range(kind: Kind, min: i64, max: i64) -> Self {
        Self { kind, min, max, must: 0, may: -1 }.tightened()
    }

    /// The range, or everything if it overflows.
    fn wrapping(kind: Kind, min: i128, max: i128) -> Self {
        let all = Self::of(kind);
        if min < all.min.into() || max > all.max.into() { all } else { Self::range(kind, min as i64, max as i64) }
    }

    /// Takes the range of all the corners.
    fn hull(kind: Kind, corners: [i128; 4]) -> Self {
        let (min, max) = corners.into_iter().fold((i128::MAX, i128::MIN), |(min, max), x| (min.min(x), max.max(x)));
        Self::wrapping(kind, min, max)
    }

    fn with_bits(self, must: i64, may: i64) -> Self {
        Self { must: self.must | self.wrap(must), may: self.may & self.wrap(may), ..self }.tightened()
    }

    /// Lets the range and the bits narrow each other.
    fn tightened(mut self) -> Self {
        let sign = -1 << (self.bits() - 1);
        self.min = self.min.max(self.must | (self.may & sign));
        self.max = self.max.min(self.may & (self.must | !sign));
        if self.min <= self.max {
            let shared = !u64::MAX.checked_shr((self.min ^ self.max).leading_zeros()).unwrap_or(0) as i64;
            self.must |= self.min & shared;
            self.may &= self.min | !shared;
        }
        self
    }

    pub const fn bits(self) -> u32 {
        8 * self.kind.bytes()
    }

    /// Truncates to this kind.
    pub const fn wrap(self, value: i64) -> i64 {
        if matches!(self.kind, Kind::Int) { value as i32 as i64 } else { value }
    }

    /// Only unreachable code has a value with an empty stamp.
    pub const fn is_empty(self) -> bool {
        self.min > self.max || self.must & !self.may != 0
    }

    pub const fn as_constant(self) -> Option<i64> {
        if self.min == self.max { Some(self.min) } else { None }
    }

    pub const fn contains(self, value: i64) -> bool {
        self.min <= value && value <= self.max && value & self.must == self.must && value & !self.may == 0
    }

    pub const fn is_within(self, other: Self) -> bool {
        other.min <= self.min && self.max <= other.max
    }

    pub const fn is_condition(self) -> bool {
        matches!(self.kind, Kind::Int) && self.min >= 0 && self.max <= 1
    }

    pub fn union(self, other: Self) -> Self {
        let (min, max) = (self.min.min(other.min), self.max.max(other.max));
        Self { kind: self.kind, min, max, must: self.must & other.must, may: self.may | other.may }
    }

    pub fn intersection(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max), ..self }.with_bits(other.must, other.may)
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        let (min, max) = (i128::from(self.min), i128::from(self.max));
        match op {
            UnaryOp::Negate => Self::wrapping(self.kind, -max, -min),
            UnaryOp::Abs => Self::wrapping(self.kind, min.max(-max).max(0), max.max(-min)),
            UnaryOp::ReverseBytes => Self::of(self.kind),
            _ => Self::range(Kind::Int, 0, self.bits().into()),
        }
    }

    pub fn binary(self, op: BinaryOp, y: Self) -> Self {
        let (x, kind, all) = (self, self.kind, Self::of(self.kind));
        let [x_min, x_max, y_min, y_max] = [x.min, x.max, y.min, y.max].map(i128::from);
        let low_zeros = |count: u32| (-1i64).checked_shl(count).unwrap_or(0);
        let count = y.as_constant().map(|count| count as u32 & (x.bits() - 1));
        match (op, count) {
            (BinaryOp::Add, _) => Self::wrapping(kind, x_min + y_min, x_max + y_max)
                .with_bits(0, low_zeros((x.may | y.may).trailing_zeros())),
            (BinaryOp::Sub, _) => Self::wrapping(kind, x_min - y_max, x_max - y_min)
                .with_bits(0, low_zeros((x.may | y.may).trailing_zeros())),
            (BinaryOp::Mul, _) => Self::hull(kind, [x_min * y_min, x_min * y_max, x_max * y_min, x_max * y_max])
                .with_bits(0, low_zeros(x.may.trailing_zeros() + y.may.trailing_zeros())),
            (BinaryOp::And, _) => {
                let bound = |stamp: Self| if stamp.min >= 0 { stamp.max } else { all.max };
                Self { max: bound(x).min(bound(y)), ..all }.with_bits(x.must & y.must, x.may & y.may)
            }
            (BinaryOp::Or, _) => all.with_bits(x.must | y.must, x.may | y.may),
            (BinaryOp::Xor, _) => {
                all.with_bits((x.must & !y.may) | (y.must & !x.may), (x.may & !y.must) | (y.may & !x.must))
            }
            (BinaryOp::Shl, Some(count)) => {
                Self::wrapping(kind, x_min << count, x_max << count).with_bits(x.must << count, x.may << count)
            }
            (BinaryOp::Shr | BinaryOp::Ushr, Some(count)) if op == BinaryOp::Shr || x.min >= 0 || count == 0 => {
                Self::range(kind, x.min >> count, x.max >> count).with_bits(x.must >> count, x.may >> count)
            }
            (BinaryOp::Ushr, Some(count)) => {
                let kept = (u64::MAX >> (64 - x.bits() + count)) as i64;
                all.with_bits((x.must >> count) & kept, (x.may >> count) & kept)
            }
            (BinaryOp::Shr | BinaryOp::Ushr, None) if op == BinaryOp::Shr || x.min >= 0 => {
                Self::range(kind, x.min.min(0), x.max.max(-1))
            }
            (BinaryOp::Min, _) => Self::range(kind, x.min.min(y.min), x.max.min(y.max)),
            (BinaryOp::Max, _) => Self::range(kind, x.min.max(y.min), x.max.max(y.max)),
            _ => all,
        }
    }

    pub fn divide(self, y: Self, remainder: bool) -> Self {
        let [x_min, x_max, y_min, y_max] = [self.min, self.max, y.min, y.max].map(i128::from);
        if remainder {
            let bound = (y_max.max(-y_min) - 1).max(0);
            Self::wrapping(self.kind, x_min.max(-bound).min(0), x_max.min(bound).max(0))
        } else if y_min >= 0 && y_max > 0 {
            let y_min = y_min.max(1);
            Self::hull(self.kind, [x_min / y_min, x_min / y_max, x_max / y_min, x_max / y_max])
        } else {
            Self::of(self.kind)
        }
    }

    /// To an integer kind.
    pub fn convert(self, to: Kind) -> Self {
        let target = Self::of(to);
        if self.is_within(target) {
            return Self { kind: target.kind, ..self };
        }
        let kept = if to == Kind::Int { -1 } else { target.max };
        target.with_bits(self.must & kept, self.may | !kept)
    }

    /// Whether the relation holds, if it is the same for all values.
    pub fn decide(self, relation: Relation, y: Self) -> Option<bool> {
        let x = self;
        let less = || if x.max < y.min { Some(true) } else { (x.min >= y.max).then_some(false) };
        match relation {
            Relation::Equal if x.intersection(y).is_empty() => Some(false),
            Relation::Equal => x.as_constant().and(y.as_constant()).map(|_| true),
            Relation::Less => less(),
            Relation::Below if y.as_constant() == Some(0) || (x.max < 0 && y.min >= 0) => Some(false),
            Relation::Below if (x.min >= 0 && y.min >= 0) || (x.max < 0 && y.max < 0) => less(),
            Relation::Below | Relation::LessOrEqual => None,
        }
    }

    /// Both operands, given whether the relation holds.
    pub fn assume(self, relation: Relation, y: Self, holds: bool) -> (Self, Self) {
        let x = self;
        let clamp = |stamp: Self, min: i64, max: i64| {
            Self { min: stamp.min.max(min), max: stamp.max.min(max), ..stamp }.tightened()
        };
        let without = |stamp: Self, other: Self| match other.as_constant() {
            Some(value) if value == stamp.min => clamp(stamp, value.saturating_add(1), i64::MAX),
            Some(value) if value == stamp.max => clamp(stamp, i64::MIN, value.saturating_sub(1)),
            _ => stamp,
        };
        match (relation, holds) {
            (Relation::Equal, true) => (x.intersection(y), x.intersection(y)),
            (Relation::Equal, false) => (without(x, y), without(y, x)),
            (Relation::Less, true) => {
                (clamp(x, i64::MIN, y.max.saturating_sub(1)), clamp(y, x.min.saturating_add(1), i64::MAX))
            }
            (Relation::Less, false) => (clamp(x, y.min, i64::MAX), clamp(y, i64::MIN, x.max)),
            (Relation::Below, _) if y.min >= 0 && (holds || x.min >= 0) => {
                clamp(x, 0, i64::MAX).assume(Relation::Less, y, holds)
            }
            _ => (x, y),
        }
    }
}
