//! Algebraic rules for arithmetic, shifts and conversions.

use sunda_meta::{Constant, Kind};

use super::Rewrite;
use crate::BinaryOp::{self, *};
use crate::Rule::{Identity, Reassociate, ReduceStrength, Rotation};
use crate::{IntegerStamp, NodeId, Op, StructuredGraph, UnaryOp, arithmetic};

impl StructuredGraph<'_> {
    pub(super) fn as_unary(&self, node: NodeId, op: UnaryOp) -> Option<NodeId> {
        (self.op(node) == Op::Unary(op)).then(|| self.input(node, 0))
    }

    pub(super) fn simplify_unary(&mut self, op: UnaryOp, x: NodeId) -> Rewrite {
        let is_integer = !self.kind(x).is_floating();
        match op {
            UnaryOp::Negate | UnaryOp::ReverseBytes | UnaryOp::Reinterpret if self.as_unary(x, op).is_some() => {
                Some((Identity, self.input(x, 0)))
            }
            UnaryOp::Negate if is_integer => self.as_binary(x, Sub).map(|[a, b]| (Identity, self.binary(Sub, b, a))),
            UnaryOp::Abs if self.as_unary(x, op).is_some() || (is_integer && self.range(x).min >= 0) => {
                Some((Identity, x))
            }
            _ => None,
        }
    }

    /// Only what gives the same bits for every operand but NaN.
    pub(super) fn simplify_floating(&mut self, op: BinaryOp, x: NodeId, y: NodeId) -> Rewrite {
        let kind = self.kind(x);
        let Constant::Double(bits) = arithmetic::convert(self.as_constant(y)?, Kind::Double) else { return None };
        let value = f64::from_bits(bits);
        match op {
            Mul | Div if value == 1.0 => Some((Identity, x)),
            Sub if bits == 0 => Some((Identity, x)),
            Mul if value == 2.0 => Some((ReduceStrength, self.binary(Add, x, x))),
            // A power of two whose reciprocal is exact in both formats.
            Div if bits << 12 == 0 && (1e-30..1e30).contains(&value.abs()) => {
                let reciprocal = self.constant(arithmetic::convert(Constant::Double(value.recip().to_bits()), kind));
                Some((ReduceStrength, self.binary(Mul, x, reciprocal)))
            }
            _ => None,
        }
    }

    pub(super) fn simplify_integer(&mut self, op: BinaryOp, x: NodeId, y: NodeId) -> Rewrite {
        if op.is_shift() {
            return self.simplify_shift(op, x, y);
        }
        let (left, right, constant) = (self.range(x), self.range(y), self.as_integer(y));
        let keeps = |kept: IntegerStamp, other: IntegerStamp| match op {
            And => kept.may & !other.must == 0,
            Or => other.may & !kept.must == 0,
            Min => kept.max <= other.min,
            Max => kept.min >= other.max,
            _ => false,
        };
        match (op, constant) {
            (Add | Sub | Xor, Some(0)) | (Mul, Some(1)) => return Some((Identity, x)),
            (Sub | Xor, _) if x == y => return Some((Identity, self.integer(left.kind, 0))),
            (And | Or | Min | Max, _) if x == y || keeps(left, right) => return Some((Identity, x)),
            _ if keeps(right, left) => return Some((Identity, y)),
            _ => {}
        }
        if let (true, Some(outer), Some((a, inner))) =
            (op.is_associative(), self.as_constant(y), self.with_constant(x, op))
        {
            let combined = self.constant(op.apply(arithmetic::integer(left.kind, inner), outer));
            return Some((Reassociate, self.binary(op, a, combined)));
        }
        match (op, constant) {
            (Sub, Some(c)) => Some((Reassociate, self.binary_with(Add, x, c.wrapping_neg()))),
            (Mul, Some(-1)) => Some((ReduceStrength, self.unary(UnaryOp::Negate, x))),
            (Mul, Some(c)) if c > 0 && c.count_ones() == 1 => {
                Some((ReduceStrength, self.binary_with(Shl, x, c.trailing_zeros().into())))
            }
            (And, Some(mask)) => self.simplify_mask(x, mask),
            (Add, _) => self.find_rotation(x, y).or_else(|| self.simplify_sum(x, y)),
            (Sub, _) => self.simplify_difference(x, y),
            (Or | Xor, _) => self.find_rotation(x, y),
            _ => None,
        }
    }

    /// A mask that drops all the bits which a narrowing conversion changed makes the conversion needless.
    fn simplify_mask(&mut self, x: NodeId, mask: i64) -> Rewrite {
        let Op::Convert(narrow @ (Kind::Byte | Kind::Short | Kind::Char)) = self.op(x) else { return None };
        let a = self.input(x, 0);
        (self.kind(a) == Kind::Int && mask >> (8 * narrow.bytes()) == 0)
            .then(|| (Identity, self.binary_with(And, a, mask)))
    }

    fn simplify_sum(&mut self, x: NodeId, y: NodeId) -> Rewrite {
        for (x, y) in [(x, y), (y, x)] {
            if let Some(negated) = self.as_unary(y, UnaryOp::Negate) {
                return Some((Identity, self.binary(Sub, x, negated)));
            }
            if let Some([a, b]) = self.as_binary(x, Sub) {
                if b == y {
                    return Some((Identity, a));
                }
                if self.as_integer(a).and(self.as_integer(y)).is_some() {
                    let sum = self.binary(Add, a, y);
                    return Some((Reassociate, self.binary(Sub, sum, b)));
                }
            }
            if let (Some((a, c)), None) = (self.with_constant(x, Add), self.as_integer(y)) {
                let sum = self.binary(Add, a, y);
                return Some((Reassociate, self.binary_with(Add, sum, c)));
            }
        }
        None
    }

    fn simplify_difference(&mut self, x: NodeId, y: NodeId) -> Rewrite {
        if self.as_integer(x) == Some(0) {
            return Some((Identity, self.unary(UnaryOp::Negate, y)));
        }
        if let Some(negated) = self.as_unary(y, UnaryOp::Negate) {
            return Some((Identity, self.binary(Add, x, negated)));
        }
        match (self.as_binary(x, Add), self.as_binary(y, Sub)) {
            (Some([a, b] | [b, a]), _) if b == y => return Some((Identity, a)),
            (_, Some([a, b])) if a == x => return Some((Identity, b)),
            _ => {}
        }
        let ((a, added), (b, taken)) = (self.split_offset(x), self.split_offset(y));
        (a != x || b != y).then(|| {
            let difference = self.binary(Sub, a, b);
            (Reassociate, self.binary_with(Add, difference, added.wrapping_sub(taken)))
        })
    }

    /// Two shifts of one value by constants that add up to its width share no bit, so `|`, `^` and `+` all join them.
    fn find_rotation(&mut self, x: NodeId, y: NodeId) -> Rewrite {
        let shifts = |x, y| self.with_constant(x, Shl).zip(self.with_constant(y, Ushr));
        let ((a, left), (b, right)) = shifts(x, y).or_else(|| shifts(y, x))?;
        (a == b && left + right == i64::from(self.range(a).bits()))
            .then(|| (Rotation, self.binary_with(RotateLeft, a, left)))
    }

    fn simplify_shift(&mut self, op: BinaryOp, x: NodeId, count: NodeId) -> Rewrite {
        let stamp = self.range(x);
        let last = i64::from(stamp.bits() - 1);
        if let Some((unmasked, _)) = self.with_constant(count, And).filter(|&(_, mask)| mask & last == last) {
            return Some((Identity, self.binary(op, x, unmasked)));
        }
        let count = self.as_integer(count)?;
        if count == 0 {
            return Some((Identity, x));
        }
        if count & last != count {
            return Some((Identity, self.binary_with(op, x, count & last)));
        }
        if let Some((a, inner)) = self.with_constant(x, op).filter(|&(_, inner)| inner > 0 && inner + count <= last) {
            return Some((Reassociate, self.binary_with(op, a, inner + count)));
        }
        let undone = |other| self.with_constant(x, other).filter(|&(_, inner)| inner == count).map(|(a, _)| a);
        let node = match (op, undone(Shl), undone(Ushr).or(undone(Shr))) {
            (Shl, _, Some(a)) => self.binary_with(And, a, -1 << count),
            (Ushr, Some(a), _) => self.binary_with(And, a, (u64::MAX >> (63 - last + count)) as i64),
            (Shr, Some(a), _) if stamp.kind == Kind::Int && count == 24 => self.convert(a, Kind::Byte),
            (Shr, Some(a), _) if stamp.kind == Kind::Int && count == 16 => self.convert(a, Kind::Short),
            _ => return None,
        };
        Some((ReduceStrength, node))
    }

    pub(super) fn simplify_division(&mut self, remainder: bool, x: NodeId, y: NodeId, anchor: NodeId) -> Rewrite {
        let (dividend, divisor) = (self.range(x), self.range(y));
        match divisor.as_constant() {
            _ if remainder && dividend.min >= 0 && dividend.max < divisor.min => Some((Identity, x)),
            Some(1) if !remainder => Some((Identity, x)),
            Some(-1) if !remainder => Some((ReduceStrength, self.unary(UnaryOp::Negate, x))),
            Some(c) if c > 0 && c.count_ones() == 1 && dividend.min >= 0 => {
                let (op, operand) = if remainder { (And, c - 1) } else { (Ushr, c.trailing_zeros().into()) };
                Some((ReduceStrength, self.binary_with(op, x, operand)))
            }
            _ if anchor.is_some() && !divisor.contains(0) => {
                Some((Identity, self.add(Op::Divide { remainder }, &[x, y, NodeId::NONE])))
            }
            _ => None,
        }
    }

    pub(super) fn simplify_conversion(&mut self, x: NodeId, to: Kind) -> Rewrite {
        let from = self.kind(x);
        if from == to || (from == Kind::Int && to < Kind::Int && self.range(x).is_within(IntegerStamp::of(to))) {
            return Some((Identity, x));
        }
        if to == Kind::Boolean {
            return Some((ReduceStrength, self.binary_with(And, x, 1)));
        }
        // The square root of a float, rounded twice, is still correctly rounded.
        if let (Kind::Float, Some(operand)) = (to, self.as_unary(x, UnaryOp::Sqrt))
            && self.op(operand) == Op::Convert(Kind::Double)
            && self.kind(self.input(operand, 0)) == Kind::Float
        {
            return Some((ReduceStrength, self.unary(UnaryOp::Sqrt, self.input(operand, 0))));
        }
        // The low half of a sum needs only the low halves of its terms.
        if let (Kind::Long, Kind::Int, Op::Binary(op @ (Add | Sub))) = (from, to, self.op(x))
            && self
                .inputs(x)
                .iter()
                .any(|&term| self.op(term) == Op::Convert(Kind::Long) && self.kind(self.input(term, 0)) == Kind::Int)
        {
            let [a, b] = self.operands(x).map(|term| self.convert(term, to));
            return Some((ReduceStrength, self.binary(op, a, b)));
        }
        let Op::Convert(between) = self.op(x) else { return None };
        let a = self.input(x, 0);
        let is_needless = match (self.kind(a), between) {
            (Kind::Int, Kind::Long) => true,
            (Kind::Int, Kind::Double) => to == Kind::Int,
            (Kind::Float, Kind::Double) => true,
            (Kind::Long, Kind::Int) => to == Kind::Long && self.range(a).is_within(IntegerStamp::of(Kind::Int)),
            (Kind::Int, Kind::Byte | Kind::Char | Kind::Short) => to < Kind::Int && to.bytes() <= between.bytes(),
            _ => false,
        };
        is_needless.then(|| (Identity, self.convert(a, to)))
    }
}
