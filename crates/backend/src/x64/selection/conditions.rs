//! Tests, which are made again at each use so that they fuse with it.

use smallvec::SmallVec;
use sunda_ir::{BinaryOp, IntegerStamp, NodeId, Op, Relation};
use sunda_meta::{Constant, Kind};
use sunda_x64::{Condition, Width};

use super::Selector;
use crate::lir::{Need, Opcode, Operand, Test};

pub type Operands = SmallVec<Operand, 6>;

impl Selector<'_, '_> {
    /// The test of a condition, and its operands.
    pub(super) fn test(&mut self, condition: NodeId) -> (Test, Operands) {
        let graph = self.graph;
        let [x, y] = graph.operands(condition);
        // The only use of a load may be a condition that is itself tested twice.
        let is_only_test = condition == self.node || graph.has_one_use(condition);
        let is_here = condition == self.node || self.schedule.block_of(condition) == self.schedule.block_of(self.node);
        match graph.op(condition) {
            Op::Compare(relation) if graph.kind(x).is_floating() => {
                // `x < y` is tested as `y > x`, which NaN fails.
                let (x, y) = if relation == Relation::Equal { (x, y) } else { (y, x) };
                let operands = SmallVec::from([
                    self.register(x),
                    if is_only_test { self.source(y) } else { self.operand(y, Need::Preferred) },
                ]);
                (Test::Float(relation, Width::of(graph.kind(x))), operands)
            }
            Op::Compare(relation) => self.compare_integers(relation, x, y, is_only_test),
            Op::InstanceOf(test) if is_here || test.exact => (
                Test::Type(test, !graph.object_stamp(x).is_non_null()),
                SmallVec::from([self.register(x), Operand::Absent]),
            ),
            Op::Storable if is_here => (
                Test::Storable,
                SmallVec::from([self.register(x), self.register(y), Operand::Temporary, Operand::Temporary]),
            ),
            Op::Load(_) if matches!(self.foldable(condition), Some(Kind::Byte | Kind::Boolean)) => (
                Test::Compare(Condition::NotEqual, 1),
                SmallVec::from([self.read_by(condition), Operand::Constant(Constant::Int(0))]),
            ),
            _ => (
                Test::Compare(Condition::NotEqual, 4),
                SmallVec::from([self.variable(condition, Need::Preferred), Operand::Constant(Constant::Int(0))]),
            ),
        }
    }

    fn compare_integers(&mut self, relation: Relation, x: NodeId, y: NodeId, may_fold: bool) -> (Test, Operands) {
        let (graph, kind) = (self.graph, self.graph.kind(x));
        let condition = match relation {
            Relation::Equal => Condition::Equal,
            Relation::Below => Condition::Below,
            _ => Condition::Less,
        };
        if let (Relation::Equal, Some(0), Some([a, b])) =
            (relation, graph.as_integer(y), graph.as_binary(x, BinaryOp::And))
            && self.is_absorbed(x)
        {
            return (
                Test::Disjoint(Width::of(kind)),
                SmallVec::from([self.variable(a, Need::Preferred), self.register_or_immediate(b)]),
            );
        }
        let is_reversed = graph.as_constant(x).is_some() || (may_fold && self.is_foldable(x) && !self.is_immediate(y));
        let (x, y, condition) = if is_reversed { (y, x, condition.swapped()) } else { (x, y, condition) };
        let bytes = kind.bytes() as u8;
        if !self.is_immediate(y) {
            let operands = SmallVec::from([
                self.register(x),
                if may_fold { self.source(y) } else { self.operand(y, Need::Preferred) },
            ]);
            return (Test::Compare(condition, bytes), operands);
        }
        let fits_byte = graph.as_integer(y).is_some_and(|value| IntegerStamp::of(Kind::Byte).contains(value));
        let (left, bytes) = match self.foldable(x).filter(|_| may_fold) {
            Some(Kind::Byte | Kind::Boolean) if fits_byte => (self.read_by(x), 1),
            Some(loaded) if loaded.bytes() >= 4 => (self.read_by(x), bytes),
            _ => (self.variable(x, Need::Preferred), bytes),
        };
        (Test::Compare(condition, bytes), SmallVec::from([left, self.operand(y, Need::Preferred)]))
    }

    pub(super) fn select_set(&mut self, condition: NodeId, expected: bool) {
        let (test, mut operands) = self.test(condition);
        // The result can then be cleared before the test.
        operands[..2].iter_mut().for_each(|operand| *operand = operand.late());
        self.define(Opcode::Set(test, expected), &operands);
    }

    pub(super) fn select_choice(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) {
        let (test, mut operands) = self.test(condition);
        if let Test::Float(relation, width) = test
            && self.has_avx2()
            && self.graph.kind(if_true).is_floating()
            && Width::of(self.graph.kind(if_true)) == width
        {
            operands.extend([if_true, if_false].map(|arm| self.register(arm)));
            self.define(Opcode::Blend(relation), &operands);
            return;
        }
        let arms = [if_true, if_false].map(|arm| self.operand(arm, Need::Preferred));
        operands.insert_from_slice_copy(2, &arms);
        self.define(Opcode::Select(test), &operands);
    }
}
