//! Recognizes loops that count an `int` towards a limit, and expressions that are linear in the counter.

use sunda_ir::BinaryOp::{Add, Mul, Shl, Sub};
use sunda_ir::{BlockId, NodeId, Op, Relation, UnaryOp};
use sunda_meta::{Kind, Reason};

use super::LoopEditor;

/// How deep an index expression is taken apart.
const MAX_DEPTH: u32 = 6;

/// A loop that goes on while `counter + offset` has not passed `limit`.
#[derive(Clone, Copy)]
pub struct CountedLoop {
    pub counter: NodeId,
    pub start: NodeId,
    /// Invariant. If it is no constant, the loop counts upwards and a guard has to see that it is positive.
    pub stride: NodeId,
    pub is_upward: bool,
    pub offset: i64,
    pub limit: NodeId,
    /// 1 if the limit itself ends the loop.
    exclusion: i64,
    /// The test is `!=`, so the counter must not start beyond the limit.
    pub is_inequality: bool,
    /// The block that starts once the test has passed.
    pub body: BlockId,
}

/// `scale * counter + offset`, modulo 2^32. Both are invariant.
#[derive(Clone, Copy)]
pub struct Linear {
    pub scale: NodeId,
    pub offset: NodeId,
}

impl LoopEditor<'_, '_> {
    /// What each iteration adds to an `int` phi of the header.
    pub fn stride_of(&mut self, phi: NodeId) -> Option<NodeId> {
        self.stride_in(Kind::Int, phi)
    }

    fn stride_in(&mut self, kind: Kind, phi: NodeId) -> Option<NodeId> {
        let graph = &*self.graph;
        if graph.op(phi) != Op::Phi || graph.block_of(phi) != self.flow.loops[self.id].header || graph.kind(phi) != kind
        {
            return None;
        }
        let [x, y] = graph.as_binary(graph.input(phi, 1), Add)?;
        let stride = if x == phi { y } else { (y == phi).then_some(x)? };
        self.is_invariant(stride).then_some(stride)
    }

    /// By the test that ends the loop most often, among those that every iteration makes.
    pub fn counted(&mut self) -> Option<CountedLoop> {
        self.counted_in(Kind::Int)
    }

    /// The other methods are for counters of the kind `int` only.
    pub fn counted_in(&mut self, kind: Kind) -> Option<CountedLoop> {
        let (flow, latch) = (self.flow, self.flow.loops[self.id].latch);
        let tests = self.own_blocks().filter(|&block| flow.dominates(block, latch));
        let exit_frequency =
            |counted: &CountedLoop| flow.frequency(flow.dominator(counted.body)) - flow.frequency(counted.body);
        tests
            .filter_map(|block| self.counted_by(kind, block))
            .max_by(|x, y| exit_frequency(x).total_cmp(&exit_frequency(y)))
    }

    fn counted_by(&mut self, kind: Kind, block: BlockId) -> Option<CountedLoop> {
        let (terminator, sides) = (self.graph.block(block).terminator, &self.graph.block(block).successors);
        let (body, goes_on_if) = match (self.graph.op(terminator), sides.as_slice()) {
            (Op::Branch, &[body, exit]) if !self.flow.contains(self.id, exit) => (body, true),
            (Op::Branch, &[exit, body]) if !self.flow.contains(self.id, exit) => (body, false),
            _ => return None,
        };
        let condition = self.graph.input(terminator, 0);
        let Op::Compare(relation @ (Relation::Less | Relation::Equal)) = self.graph.op(condition) else { return None };
        let [x, y] = self.graph.operands(condition);
        let (tested, limit, is_left) =
            if self.is_invariant(y) { (x, y, true) } else { self.is_invariant(x).then_some((y, x, false))? };
        let (counter, offset) = self.graph.split_offset(tested);
        let stride = self.stride_in(kind, counter)?;
        let step = self.graph.as_integer(stride);
        let (is_upward, is_inequality) = (step.is_none_or(|step| step > 0), relation == Relation::Equal);
        let fits = if is_inequality {
            !goes_on_if && matches!(step, Some(1 | -1))
        } else {
            is_upward == (is_left == goes_on_if)
        };
        let (start, exclusion) = (self.graph.input(counter, 0), i64::from(goes_on_if || is_inequality));
        fits.then_some(CountedLoop { counter, start, stride, is_upward, offset, limit, exclusion, is_inequality, body })
    }

    pub fn widened(&mut self, node: NodeId) -> NodeId {
        self.graph.convert(node, Kind::Long)
    }

    /// As a `long`, the furthest value of the counter that passes the test.
    pub fn bound(&mut self, counted: &CountedLoop) -> NodeId {
        let (limit, exclusion) =
            (self.widened(counted.limit), if counted.is_upward { -counted.exclusion } else { counted.exclusion });
        self.graph.binary_with(Add, limit, exclusion - counted.offset)
    }

    /// As a `long`, the last value that does pass the test, or where the stride is no constant, a bound on it.
    pub fn last(&mut self, counted: &CountedLoop) -> NodeId {
        let (bound, start) = (self.bound(counted), self.widened(counted.start));
        let Some(step) = self.graph.as_integer(counted.stride).filter(|step| step.abs() > 1) else { return bound };
        let graph = &mut *self.graph;
        let distance = graph.binary(Sub, bound, start);
        let distance = graph.binary_with(Add, distance, step);
        let covered = if step > 0 && step.count_ones() == 1 {
            graph.binary_with(sunda_ir::BinaryOp::And, distance, -step)
        } else {
            let stride = graph.integer(Kind::Long, step);
            let trips = graph.add(Op::Divide { remainder: false }, &[distance, stride, NodeId::NONE]);
            graph.binary(Mul, trips, stride)
        };
        let end = graph.binary(Add, start, covered);
        graph.binary_with(Add, end, -step)
    }

    /// Guards that the counter moves from its start to its bound without wrapping around.
    pub fn guard_against_overflow(&mut self, counted: &CountedLoop) {
        let (bound, start, stride) = (self.bound(counted), self.widened(counted.start), self.widened(counted.stride));
        let graph = &mut *self.graph;
        let beyond = graph.binary(Add, bound, stride);
        let [first_tested, last_tested] = [start, beyond].map(|value| graph.binary_with(Add, value, counted.offset));
        let mut checks = Vec::new();
        for (value, upward) in
            [(beyond, counted.is_upward), (last_tested, counted.is_upward), (first_tested, counted.offset > 0)]
        {
            let end = if upward { i64::from(i32::MAX) + 1 } else { i32::MIN.into() };
            checks.push((graph.compare_with(Relation::Less, value, end), upward));
        }
        if counted.is_inequality {
            let (low, high) = if counted.is_upward { (start, beyond) } else { (beyond, start) };
            checks.push((graph.compare(Relation::Less, high, low), false));
        }
        for (condition, expected) in checks {
            self.guard(condition, expected, Reason::LoopLimit);
        }
        self.guard_direction(counted);
    }

    /// Guards that a stride which is no constant is positive.
    pub fn guard_direction(&mut self, counted: &CountedLoop) {
        if counted.is_upward {
            let stalls = self.graph.compare_with(Relation::Less, counted.stride, 1);
            self.guard(stalls, false, Reason::LoopLimit);
        }
    }

    pub fn linear(&mut self, counted: &CountedLoop, node: NodeId) -> Option<Linear> {
        self.linear_within(counted, node, MAX_DEPTH)
    }

    fn linear_within(&mut self, counted: &CountedLoop, node: NodeId, depth: u32) -> Option<Linear> {
        let zero = self.graph.int(0);
        if node == counted.counter {
            return Some(Linear { scale: self.graph.int(1), offset: zero });
        }
        if self.is_invariant(node) {
            return Some(Linear { scale: zero, offset: node });
        }
        let ([x, y], depth) = (self.graph.operands(node), depth.checked_sub(1)?);
        let (op, left, right) = match self.graph.op(node) {
            Op::Binary(op @ (Add | Sub)) => {
                (op, self.linear_within(counted, x, depth)?, self.linear_within(counted, y, depth)?)
            }
            Op::Unary(UnaryOp::Negate) => {
                (Sub, Linear { scale: zero, offset: zero }, self.linear_within(counted, x, depth)?)
            }
            Op::Binary(op @ (Mul | Shl)) if self.is_invariant(y) => {
                (op, self.linear_within(counted, x, depth)?, Linear { scale: y, offset: y })
            }
            Op::Binary(Mul) if self.is_invariant(x) => {
                (Mul, self.linear_within(counted, y, depth)?, Linear { scale: x, offset: x })
            }
            // A second counter, which has taken as many steps as the first.
            Op::Phi if matches!(self.graph.as_integer(counted.stride), Some(1 | -1)) => {
                let stride = self.stride_of(node)?;
                let scale = self.graph.binary(Mul, stride, counted.stride);
                let skipped = self.graph.binary(Mul, scale, counted.start);
                return Some(Linear { scale, offset: self.graph.binary(Sub, x, skipped) });
            }
            _ => return None,
        };
        Some(Linear {
            scale: self.graph.binary(op, left.scale, right.scale),
            offset: self.graph.binary(op, left.offset, right.offset),
        })
    }
}
