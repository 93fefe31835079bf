//! In counted loops, replaces bounds checks by checks of the first and last index before the loop, and drops the poll
//! of a loop that is guarded to be short. The checks are made in `long`, where nothing wraps.

use sunda_ir::BinaryOp::{Add, Max, Min, Mul, Or, Sub};
use sunda_ir::{BlockId, NodeId, Op, Relation, Rule};
use sunda_meta::{Fault, Kind, Reason};

use super::LoopEditor;
use super::counted::{CountedLoop, Linear};
use crate::analysis::PhaseContext;

/// A loop without a poll executes about this many fixed nodes at most, which takes some milliseconds.
const MAX_UNPOLLED_WORK: i64 = 1 << 24;
const FEW_ITERATIONS: i64 = 64;
/// Below this many iterations for each entry, a guard before the loop costs as much as the checks in it.
const FEWEST_ITERATIONS: f64 = 2.5;

pub fn run(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    for id in flow.loops.ids() {
        LoopEditor::new(&mut context.graph, &flow, id)
            .into_iter()
            .for_each(|mut editor| editor.remove_poll_of_short_walk());
        let Some(mut editor) =
            LoopEditor::new(&mut context.graph, &flow, id).filter(|editor| editor.may_speculate(Reason::LoopLimit))
        else {
            continue;
        };
        let Some(counted) = editor.counted().filter(|_| flow.loops[id].iterations >= FEWEST_ITERATIONS) else {
            continue;
        };
        let mut checks = Vec::new();
        for block in editor.own_blocks() {
            let Some(reason) = editor.predicate_for(block) else { continue };
            for guard in editor.graph.body(block).collect::<Vec<_>>() {
                checks.extend(editor.as_range_check(&counted, guard).map(|check| (guard, check, block, reason)));
            }
        }
        let poll = editor.removable_poll(&counted);
        if !checks.is_empty() || poll.is_some() {
            editor.guard_against_overflow(&counted);
        }
        for (guard, (index, length), block, reason) in checks {
            editor.graph.report(Rule::PredicateRange);
            editor.graph.remark(editor.graph.position_of(guard), || {
                "range check hoisted: the first and last index are checked before the loop".into()
            });
            editor.predicate(&counted, index, length, block, reason);
            let anchor = editor.anchor();
            editor.graph.replace(guard, anchor);
        }
        if let Some(poll) = poll {
            editor.guard_short(&counted);
            editor.remove_poll(poll);
        }
    }
}

impl LoopEditor<'_, '_> {
    /// The index and the length, if the node checks an index that moves with the counter.
    fn as_range_check(&mut self, counted: &CountedLoop, node: NodeId) -> Option<(Linear, NodeId)> {
        let Op::Guard { expected: true, speculation } = self.graph.op(node) else { return None };
        let condition = self.graph.input(node, 0);
        // A check that has left an inner loop counts too.
        let is_check = matches!(speculation.reason, Reason::Fault(Fault::IndexOutOfBounds) | Reason::LoopPredicate);
        if !is_check || self.graph.op(condition) != Op::Compare(Relation::Below) {
            return None;
        }
        let [index, length] = self.graph.operands(condition);
        // An access whose index is invariant could leave the loop, although the check holds only if it is entered.
        (self.graph.kind(index) == Kind::Int && self.is_invariant(length) && !self.is_invariant(index))
            .then(|| self.linear(counted, index))?
            .map(|index| (index, length))
    }

    /// Why a bounds check on this condition is still in one of the loop's own blocks.
    pub fn why_checked(&mut self, block: BlockId, condition: NodeId) -> &'static str {
        let [index, length] = self.graph.operands(condition);
        let Some(counted) = self.counted() else { return "the loop has no counter that steps to a fixed limit" };
        if !self.may_speculate(Reason::LoopLimit) || !self.may_speculate(Reason::LoopPredicate) {
            "a check before this loop has failed"
        } else if self.flow.loops[self.id].iterations < FEWEST_ITERATIONS {
            "the loop is too short to repay a check before it"
        } else if self.predicate_for(block).is_none() {
            "only some iterations reach it"
        } else if !self.is_invariant(length) {
            "the array may differ between iterations"
        } else if self.linear(&counted, index).is_none() {
            "the index is not a linear function of the loop's counter"
        } else {
            "its index and length were not known in time to check them before the loop"
        }
    }

    fn predicate(&mut self, counted: &CountedLoop, index: Linear, length: NodeId, block: BlockId, reason: Reason) {
        let [first, scale, offset, length, stride] =
            [counted.start, index.scale, index.offset, length, counted.stride].map(|node| self.widened(node));
        let mut last = self.last(counted);
        let graph = &mut *self.graph;
        if !self.flow.dominates(counted.body, block) {
            // The check comes before the test, and so also sees the value that fails it.
            let beyond = graph.binary(Add, last, stride);
            last = graph.binary(if counted.is_upward { Max } else { Min }, beyond, first);
        }
        let [at_first, at_last] = [first, last].map(|counter| {
            let scaled = graph.binary(Mul, counter, scale);
            graph.binary(Add, scaled, offset)
        });
        let checks = match graph.range(scale) {
            range if range.min >= 0 || range.max <= 0 => {
                let (low, high) =
                    if (range.min >= 0) == counted.is_upward { (at_first, at_last) } else { (at_last, at_first) };
                [
                    (graph.compare_with(Relation::Less, low, 0), false),
                    (graph.compare(Relation::Less, high, length), true),
                ]
            }
            _ => {
                let (low, high) = if counted.is_upward { (first, last) } else { (last, first) };
                let is_skipped = graph.compare(Relation::Less, high, low);
                [at_first, at_last].map(|end| {
                    let is_inside = graph.compare(Relation::Below, end, length);
                    (graph.binary(Or, is_inside, is_skipped), true)
                })
            }
        };
        for (condition, expected) in checks {
            self.guard(condition, expected, reason);
        }
    }

    fn removable_poll(&mut self, counted: &CountedLoop) -> Option<NodeId> {
        let distance = self.distance(counted);
        let (graph, found) = (&*self.graph, &self.flow.loops[self.id]);
        // These take a time that the number of nodes does not bound.
        let is_open_ended = |node| matches!(graph.op(node), Op::Call { .. } | Op::ArrayCopy(_) | Op::Lock);
        let is_bounded = found.is_innermost && !self.own_blocks().any(|block| graph.body(block).any(is_open_ended));
        let is_worthwhile =
            (2.0 * FEWEST_ITERATIONS..1e6).contains(&found.iterations) && self.may_speculate(Reason::ShortLoop);
        // A callee that can take long has polls of its own.
        let is_brief = found.is_innermost && graph.range(distance).max <= FEW_ITERATIONS;
        graph
            .body(found.header)
            .find(|&node| graph.op(node) == Op::Poll)
            .filter(|_| is_brief || (is_bounded && is_worthwhile))
    }

    /// A loop that steps through a short array with a bounds check ends soon, whatever its test is.
    fn remove_poll_of_short_walk(&mut self) {
        let (flow, found) = (self.flow, &self.flow.loops[self.id]);
        let blocks = self.own_blocks().filter(|&block| found.is_innermost && flow.dominates(block, found.latch));
        let guards = blocks
            .flat_map(|block| self.graph.body(block))
            .filter(|&node| matches!(self.graph.op(node), Op::Guard { expected: true, .. }));
        let conditions: Vec<_> = guards
            .map(|guard| self.graph.input(guard, 0))
            .filter(|&condition| self.graph.op(condition) == Op::Compare(Relation::Below))
            .collect();
        let is_short = conditions.into_iter().any(|condition| {
            let [index, length] = self.graph.operands(condition);
            let step =
                self.stride_of(self.graph.split_offset(index).0).and_then(|stride| self.graph.as_integer(stride));
            step.is_some() && self.graph.range(length).min >= 0 && self.graph.range(length).max <= FEW_ITERATIONS
        });
        let poll = self.graph.body(found.header).find(|&node| is_short && self.graph.op(node) == Op::Poll);
        if let Some(poll) = poll {
            self.remove_poll(poll);
        }
    }

    /// Its state stays if a guard on one side of a branch might still be moved before that branch.
    fn remove_poll(&mut self, poll: NodeId) {
        self.graph.report(Rule::RemovePoll);
        let mut sides = self.own_blocks().filter(|&block| !self.flow.dominates(block, self.flow.loops[self.id].latch));
        if sides.any(|block| self.graph.body(block).any(|node| matches!(self.graph.op(node), Op::Guard { .. }))) {
            self.graph.set_op(poll, Op::Checkpoint);
        } else {
            self.graph.delete(poll);
        }
    }

    fn distance(&mut self, counted: &CountedLoop) -> NodeId {
        let (start, bound) = (self.widened(counted.start), self.bound(counted));
        if counted.is_upward { self.graph.binary(Sub, bound, start) } else { self.graph.binary(Sub, start, bound) }
    }

    fn guard_short(&mut self, counted: &CountedLoop) {
        let work: usize = self.own_blocks().map(|block| 1 + self.graph.block(block).body.len()).sum();
        let step = self.graph.as_integer(counted.stride).map_or(1, i64::abs);
        let distance = self.distance(counted);

        let most = self.graph.integer(Kind::Long, step * MAX_UNPOLLED_WORK / work as i64);
        let is_short = self.graph.compare(Relation::Less, distance, most);
        self.guard(is_short, true, Reason::ShortLoop);
    }
}
