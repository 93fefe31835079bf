//! Rules for comparisons and selections.

use sunda_meta::{Constant, Kind};

use super::Rewrite;
use crate::BinaryOp::{Add, And, Max, Min, Sub, Xor};
use crate::Relation::{self, Below, Equal, Less};
use crate::Rule::{Identity, SimplifyComparison, SimplifySelect};
use crate::{IntegerStamp, NodeId, Op, StructuredGraph, TypeTest, UnaryOp};

impl StructuredGraph<'_> {
    pub(super) fn simplify_comparison(&mut self, relation: Relation, x: NodeId, y: NodeId) -> Rewrite {
        let node = match self.kind(x) {
            Kind::Reference => self.compare_references(x, y),
            Kind::Float | Kind::Double => None,
            _ if x == y => Some(self.int((relation == Equal).into())),
            _ => self.compare_integers(relation, x, y),
        };
        node.or_else(|| self.compare_selection(relation, x, y)).map(|node| (SimplifyComparison, node))
    }

    fn compare_references(&mut self, x: NodeId, y: NodeId) -> Option<NodeId> {
        let (a, b) = (self.original(x), self.original(y));
        let is_fresh = |node| self.op(node).allocates();
        let is_older =
            |node| is_fresh(node) || matches!(self.op(node), Op::Parameter(_) | Op::Constant(_) | Op::Captured { .. });
        match (self.op(a), self.op(b)) {
            _ if a == b => Some(self.int(1)),
            _ if (is_fresh(a) && is_older(b)) || (is_fresh(b) && is_older(a)) => Some(self.int(0)),
            (Op::Constant(Constant::Mirror(_)), Op::Constant(Constant::Mirror(_))) => Some(self.int(0)),
            (Op::Constant(Constant::Object(a)), Op::Constant(Constant::Object(b))) => {
                Some(self.int(self.host.are_same(a, b).into()))
            }
            (Op::Captured { template: x, .. }, Op::Captured { template: y, .. })
                if self.captor(a) == self.captor(b) =>
            {
                Some(self.int(self.host.are_same(x, y).into()))
            }
            (Op::MirrorOf, Op::Constant(Constant::Mirror(class))) => {
                Some(self.add(Op::InstanceOf(TypeTest { class, exact: true, null_passes: false }), &[self.input(a, 0)]))
            }
            _ => (a != x || b != y).then(|| self.compare(Equal, a, b)),
        }
    }

    /// The instance of a specialization from which a captured object is reached.
    fn captor(&self, mut node: NodeId) -> NodeId {
        while matches!(self.op(node), Op::Captured { .. }) {
            node = self.original(self.input(node, 0));
        }
        node
    }

    fn compare_integers(&mut self, relation: Relation, x: NodeId, y: NodeId) -> Option<NodeId> {
        let stamp = self.range(x);
        let narrowed = |node| match self.op(node) {
            Op::Convert(Kind::Long) => self.kind(self.input(node, 0)) == Kind::Int,
            Op::Constant(Constant::Long(value)) => IntegerStamp::of(Kind::Int).contains(value),
            _ => false,
        };
        if narrowed(x) && narrowed(y) {
            let [a, b] = [x, y].map(|node| self.convert(node, Kind::Int));
            return Some(self.compare(relation, a, b));
        }
        let sign = IntegerStamp::of(stamp.kind).min;
        let flipped =
            |node| self.with_constant(node, Add).or(self.with_constant(node, Xor)).filter(|&(_, c)| c == sign);
        let unsigned = |node| flipped(node).is_some() || self.as_integer(node).is_some();
        if relation == Less && unsigned(x) && unsigned(y) {
            let [a, b] = [x, y].map(|node| match self.as_integer(node) {
                Some(value) => self.integer(stamp.kind, value ^ sign),
                None => self.input(node, 0),
            });
            return Some(self.compare(Below, a, b));
        }
        let exact_offset = |node| {
            let (a, offset) = self.with_constant(node, Add)?;
            let ends = [self.range(a).min, self.range(a).max].map(|end| end.checked_add(offset));
            ends.iter()
                .all(|end| end.is_some_and(|end| IntegerStamp::of(stamp.kind).contains(end)))
                .then_some((a, offset))
        };
        match (relation, self.as_integer(x), self.as_integer(y)) {
            // The stamps have decided this if the constant is the largest.
            (Less, Some(c), _) => {
                let at_most = self.compare_with(Less, y, c + 1);
                Some(self.not(at_most))
            }
            (Less, _, Some(c)) if c - 1 == stamp.min && stamp.is_condition() => Some(self.not(x)),
            (Less, _, Some(c)) if exact_offset(x).is_some() => {
                let (a, offset) = exact_offset(x)?;
                let bound = c.checked_sub(offset).filter(|&bound| IntegerStamp::of(stamp.kind).contains(bound))?;
                // An `int` sum is often a loop's next counter, which is better kept than the old one.
                (stamp.kind == Kind::Long && self.op(a) == Op::Convert(Kind::Long))
                    .then(|| self.compare_with(Less, a, bound))
            }
            (Less, ..) if exact_offset(x).is_some_and(|(a, _)| a == y) => {
                Some(self.int((self.split_offset(x).1 < 0).into()))
            }
            (Less, ..) if exact_offset(x).is_some_and(|(_, offset)| offset == -1 && stamp.kind == Kind::Long) => {
                let exceeds = self.compare(Less, y, self.input(x, 0));
                Some(self.not(exceeds))
            }
            // A hash that was reduced to a table's size is an index, unless the table is empty.
            (Below, _, None) if self.range(y).min >= 0 && self.is_reduced(x, y) => {
                let is_empty = self.compare_with(Less, y, 1);
                Some(self.not(is_empty))
            }
            (Below, _, Some(1)) => Some(self.compare_with(Equal, x, 0)),
            (Equal, _, Some(c)) => self.compare_to_constant(x, c),
            _ => None,
        }
    }

    fn is_reduced(&self, index: NodeId, size: NodeId) -> bool {
        match self.op(index) {
            Op::Binary(And) => self.inputs(index).iter().any(|&mask| self.split_offset(mask) == (size, -1)),
            Op::Divide { remainder: true } => self.input(index, 1) == size && self.range(index).min >= 0,
            _ => false,
        }
    }

    fn compare_to_constant(&mut self, x: NodeId, c: i64) -> Option<NodeId> {
        if self.range(x).is_condition() {
            return Some(if c == 0 { self.not(x) } else { x });
        }
        let [a, b] = self.operands(x);
        match (self.op(x), b.some().and_then(|b| self.as_integer(b))) {
            (Op::Binary(Sub | Xor), _) if c == 0 => Some(self.compare(Equal, a, b)),
            (Op::Binary(Xor), Some(other)) => Some(self.compare_with(Equal, a, c ^ other)),
            (Op::Binary(And), Some(mask)) if c == mask && mask.count_ones() == 1 => {
                let is_clear = self.compare_with(Equal, x, 0);
                Some(self.not(is_clear))
            }
            (Op::Divide { remainder: true }, Some(divisor)) if c == 0 && divisor > 0 && divisor.count_ones() == 1 => {
                let low_bits = self.binary_with(And, a, divisor - 1);
                Some(self.compare_with(Equal, low_bits, 0))
            }
            _ => None,
        }
    }

    /// Comparing a choice between a constant and a value with a constant takes one comparison or none.
    fn compare_selection(&mut self, relation: Relation, x: NodeId, y: NodeId) -> Option<NodeId> {
        if self.op(x) != Op::Select || self.as_constant(y).is_none() {
            return None;
        }
        let [condition, a, b] = self.operands(x);
        let is_constant = |node| self.as_constant(node).is_some();
        let is_simple = |node| {
            is_constant(node)
                || (self.op(node) == Op::Select && self.inputs(node)[1..].iter().all(|&arm| is_constant(arm)))
                || (self.kind(node) == Kind::Int && self.range(node).is_condition())
        };
        (is_simple(a) && is_simple(b)).then(|| {
            let [a, b] = [a, b].map(|arm| self.compare(relation, arm, y));
            self.select(condition, a, b)
        })
    }

    pub(super) fn simplify_select(&mut self, condition: NodeId, x: NodeId, y: NodeId) -> Rewrite {
        match self.as_integer(condition) {
            Some(0) => return Some((Identity, y)),
            Some(_) => return Some((Identity, x)),
            None if x == y => return Some((Identity, x)),
            None => {}
        }
        if let Some(opposite) = self.negated(condition) {
            return Some((SimplifySelect, self.select(opposite, y, x)));
        }
        let kind = self.kind(x);
        if !matches!(kind, Kind::Int | Kind::Long) {
            return None;
        }
        if let Some(joined) = self.join_comparisons(condition, x, y) {
            return Some((SimplifySelect, joined));
        }
        let [a, b] = self.operands(condition);
        let node = match (self.op(condition), self.as_integer(x), self.as_integer(y)) {
            (_, Some(1), Some(0)) => self.convert(condition, kind),
            (_, Some(0), Some(1)) => {
                let opposite = self.not(condition);
                self.convert(opposite, kind)
            }
            (Op::Compare(Equal), ..) if [a, b] == [x, y] || [a, b] == [y, x] => y,
            (Op::Compare(Less), ..) if [a, b] == [x, y] => self.binary(Min, a, b),
            (Op::Compare(Less), ..) if [a, b] == [y, x] => self.binary(Max, a, b),
            // `a > c` has become `!(a < c + 1)`.
            (Op::Compare(Less), _, Some(c)) if a == x && self.is_successor(b, c) => self.binary(Min, x, y),
            (Op::Compare(Less), Some(c), _) if a == y && self.is_successor(b, c) => self.binary(Max, y, x),
            (Op::Compare(Less), ..)
                if a == y && self.as_integer(b) == Some(0) && self.as_unary(x, UnaryOp::Negate) == Some(y) =>
            {
                self.unary(UnaryOp::Abs, y)
            }
            // `count + 1` or `count`: no selection is needed to count.
            _ if self.with_constant(x, Add) == Some((y, 1)) => {
                let one = self.convert(condition, kind);
                self.binary(Add, y, one)
            }
            _ if self.with_constant(y, Add) == Some((x, 1)) => {
                let opposite = self.not(condition);
                let one = self.convert(opposite, kind);
                self.binary(Add, x, one)
            }
            _ => return None,
        };
        Some((SimplifySelect, node))
    }

    /// `a < b ? constant : a == b` and its kin, which are what a branch leaves of a three-way comparison.
    fn join_comparisons(&mut self, less: NodeId, if_less: NodeId, otherwise: NodeId) -> Option<NodeId> {
        let (Op::Compare(relation @ (Less | Below)), Some(Constant::Int(if_less @ (0 | 1)))) =
            (self.op(less), self.as_constant(if_less))
        else {
            return None;
        };
        let [a, b] = self.operands(less);
        let is_integer = !self.kind(a).is_floating();
        if is_integer && self.op(otherwise) == self.op(less) && self.operands(otherwise) == [b, a] {
            let equal = self.compare(Equal, a, b);
            return Some(if if_less == 1 { self.not(equal) } else { otherwise });
        }
        if is_integer
            && self
                .negated(otherwise)
                .is_some_and(|other| self.op(other) == self.op(less) && self.operands(other) == [b, a])
        {
            return Some(if if_less == 1 { otherwise } else { self.compare(Equal, a, b) });
        }
        let equal = self.range(otherwise).is_condition().then(|| self.compare(Equal, a, b))?;
        let if_equal = if otherwise == equal { 1 } else { (otherwise == self.not(equal)).then_some(0)? };
        if if_less != if_equal {
            return Some(otherwise);
        }
        let at_most = if self.kind(a).is_floating() {
            self.compare(Relation::LessOrEqual, a, b)
        } else {
            let greater = self.compare(relation, b, a);
            self.not(greater)
        };
        Some(if if_less == 1 { at_most } else { self.not(at_most) })
    }

    fn is_successor(&self, node: NodeId, value: i64) -> bool {
        self.as_integer(node).is_some_and(|next| value.checked_add(1) == Some(next))
    }
}
