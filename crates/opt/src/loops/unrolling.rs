//! Unrolls counted loops: wholly if they run a few times that are known, and else in part.
//!
//! A partly unrolled loop runs ahead of the original while a whole group of iterations is left, without their tests.
//! The original then finishes.

use sunda_ir::BinaryOp::{Add, Max, Min};
use sunda_ir::{BlockId, ControlFlow, LoopId, NodeId, Op, Relation, Rule, Stamp, StructuredGraph};
use sunda_meta::Kind;

use super::copying::{Header, append_copy, attach, close_all, detach};
use super::counted::CountedLoop;
use super::{HOT, LoopEditor};
use crate::analysis::PhaseContext;
use crate::control::duplication::{Duplicate, Region};
use crate::control::simplify::simplify;

/// The most iterations and instructions that a loop may be wholly unrolled to, and the growth of one graph.
const MAX_TRIPS: i64 = 32;
const MAX_WHOLE_SIZE: usize = 400;
const MAX_GROWTH: usize = 1500;
/// The body that partial unrolling aims at, and how many times it should run for each entry.
const GROUP_SIZE: usize = 64;
const FEWEST_GROUPS: f64 = 4.0;

/// A new loop before a counted one, that runs while a whole group of iterations is left.
pub struct Ahead {
    pub header: Header,
    /// The open block where a group starts.
    pub group: BlockId,
    /// The counted loop's phis.
    pub originals: Vec<NodeId>,
}

impl Ahead {
    pub fn open(
        graph: &mut StructuredGraph<'_>,
        flow: &ControlFlow,
        id: LoopId,
        region: &Region,
        counted: &CountedLoop,
        count: usize,
        limit: NodeId,
    ) -> Self {
        let found = &flow.loops[id];
        let (entry, values) = detach(graph, found.header);
        let (header, originals): (_, Vec<_>) =
            (Header::open(graph, region, entry, &values), graph.phis(found.header).collect());
        let counter =
            header.phis[originals.iter().position(|&phi| phi == counted.counter).expect("the counter is a phi")];
        let (low, high) = if counted.is_upward { (counter, limit) } else { (limit, counter) };
        let has_room = graph.compare(Relation::Less, low, high);
        let [group, rest] =
            graph.branch(header.block, has_room, 1.0 - (count as f64 / found.iterations).min(0.5) as f32);
        attach(graph, found.header, rest, &header.phis);
        Self { header, group, originals }
    }

    pub fn value_of(&self, original: NodeId) -> NodeId {
        self.header.phis[self.originals.iter().position(|&phi| phi == original).expect("it is a phi of the loop")]
    }

    /// Ends the group in this block. The counted loop is left with the few iterations that remain.
    pub fn close(
        self,
        graph: &mut StructuredGraph<'_>,
        end: BlockId,
        values: &[NodeId],
        counted: &CountedLoop,
        count: usize,
    ) {
        self.header.close(graph, end, values);
        let goes_on = 1.0 - 2.0 / (count + 1) as f32;
        for side in graph.block(graph.block(counted.body).predecessors[0]).successors.clone() {
            graph.set_probability(side, if side == counted.body { goes_on } else { 1.0 - goes_on });
        }
    }
}

/// Decides the counted test of one copy.
fn decide_test(graph: &mut StructuredGraph<'_>, copy: &Duplicate, test: BlockId, body: BlockId, goes_on: bool) {
    let (test, body) = (copy.blocks[&test], copy.blocks[&body]);
    let outcome = graph.int(((graph.block(test).successors[0] == body) == goes_on).into());
    graph.set_input(graph.block(test).terminator, 0, outcome);
}

pub fn unroll_wholly(context: &mut PhaseContext<'_>) {
    let mut growth = 0;
    loop {
        let flow = context.flow();
        let (graph, mut chosen) = (&mut context.graph, Vec::new());
        for id in
            flow.loops.ids().filter(|&id| flow.loops[id].is_innermost && flow.frequency(flow.loops[id].header) >= 0.5)
        {
            let Some((counted, trips)) =
                LoopEditor::new(graph, &flow, id).and_then(|mut editor| editor.constant_trips())
            else {
                continue;
            };
            let size = Region::size(graph, flow.blocks_of(id), MAX_WHOLE_SIZE) * trips as usize;
            // A loop that mostly leaves by another exit would only grow.
            let is_run_through = !context.request.speculate || flow.loops[id].iterations >= 0.5 * trips as f64;
            if size <= MAX_WHOLE_SIZE && growth + size <= MAX_GROWTH && is_run_through {
                growth += size + 1;
                chosen.push((id, counted, trips));
            }
        }
        if chosen.is_empty() {
            return;
        }
        let regions = close_all(graph, &flow, chosen.iter().map(|&(id, ..)| id));
        for ((id, counted, trips), mut region) in chosen.into_iter().zip(regions) {
            graph.report(Rule::UnrollWholly);
            let entry = graph.body(flow.loops[id].entry).next_back();
            entry.into_iter().for_each(|entry| graph.delete(entry));
            region.prepare(graph);
            let (mut end, mut values) = detach(graph, flow.loops[id].header);
            for trip in 0..=trips {
                let copy = append_copy(graph, &region, flow.loops[id].latch, &mut end, &mut values);
                decide_test(graph, &copy, flow.dominator(counted.body), counted.body, trip < trips);
            }
            attach(graph, flow.loops[id].header, end, &values);
        }
        simplify(graph);
    }
}

pub fn unroll_partly(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    let (graph, mut chosen) = (&mut context.graph, Vec::new());
    for id in flow.loops.ids().filter(|&id| {
        context.request.speculate && flow.loops[id].is_innermost && flow.frequency(flow.loops[id].header) >= HOT
    }) {
        let (found, blocks) = (&flow.loops[id], flow.blocks_of(id));
        let size = Region::size(graph, blocks, 2 * GROUP_SIZE).max(1);
        // Values that only pass from phi to phi cost a move each, until the copies take turns instead.
        let rotations = graph
            .phis(found.header)
            .filter(|&phi| {
                graph.block_of(graph.input(phi, 1)) == found.header && graph.op(graph.input(phi, 1)) == Op::Phi
            })
            .count();
        let most = (GROUP_SIZE * if rotations > 1 { 4 } else { 1 } / size)
            .min((found.iterations / FEWEST_GROUPS) as usize)
            .min(8);
        let is_plain = !blocks
            .iter()
            .any(|&block| graph.body(block).any(|node| graph.op(node).is_safepoint() && graph.op(node) != Op::Poll));
        if most >= 2
            && is_plain
            && let Some(mut editor) = LoopEditor::new(graph, &flow, id)
        {
            let count = 1 << most.ilog2();
            chosen.extend(
                editor.counted().and_then(|counted| Some((id, counted, count, editor.group_limit(&counted, count)?))),
            );
        }
    }
    if chosen.is_empty() {
        return;
    }
    // Closing one loop may replace a value that another's limit uses; a node that it rewrites keeps the limit current.
    let holders: Vec<_> = chosen
        .iter()
        .map(|&(id, .., limit)| graph.append(flow.loops[id].entry, Op::Begin, &[limit], Stamp::Void))
        .collect();
    let regions = close_all(graph, &flow, chosen.iter().map(|&(id, ..)| id));
    for (((id, counted, count, _), mut region), holder) in chosen.into_iter().zip(regions).zip(holders) {
        graph.report(Rule::UnrollPartly);
        let limit = graph.input(holder, 0);
        graph.delete(holder);
        region.prepare(graph);
        let ahead = Ahead::open(graph, &flow, id, &region, &counted, count, limit);
        let (mut end, mut values) = (ahead.group, ahead.header.phis.clone());
        for _ in 0..count {
            let copy = append_copy(graph, &region, flow.loops[id].latch, &mut end, &mut values);
            decide_test(graph, &copy, flow.dominator(counted.body), counted.body, true);
        }
        ahead.close(graph, end, &values, &counted, count);
    }
    simplify(graph);
}

impl LoopEditor<'_, '_> {
    /// How often the counted test passes, if that is known and small.
    fn constant_trips(&mut self) -> Option<(CountedLoop, i64)> {
        let counted = self.counted()?;
        let bound = self.bound(&counted);
        let [start, stride, bound] = [counted.start, counted.stride, bound].map(|node| self.graph.as_integer(node));
        let (start, stride, bound) = (start?, stride?, bound?);
        let trips = (bound - start + stride) / stride;
        let wraps = [start, start + trips * stride]
            .into_iter()
            .any(|value| i32::try_from(value).and(i32::try_from(value + counted.offset)).is_err());
        ((1..=MAX_TRIPS).contains(&trips) && !wraps).then_some((counted, trips))
    }

    /// The `int` that the counter must be short of for this many more iterations to pass the test without wrapping.
    pub fn group_limit(&mut self, counted: &CountedLoop, count: usize) -> Option<NodeId> {
        let (bound, stride) = (self.bound(counted), self.widened(counted.stride));
        // With an offset against the direction, the tested value could wrap at the start.
        let is_against = counted.offset != 0 && (counted.offset > 0) != counted.is_upward;
        if is_against || !self.may_speculate(sunda_meta::Reason::LoopLimit) {
            return None;
        }
        self.guard_direction(counted);
        let graph = &mut *self.graph;
        let span = graph.binary_with(sunda_ir::BinaryOp::Mul, stride, 1 - count as i64);
        let last = graph.binary(Add, bound, span);
        let limit = graph.binary_with(Add, last, if counted.is_upward { 1 } else { -1 });
        let limit = graph.binary_with(Max, limit, i32::MIN.into());
        let limit = graph.binary_with(Min, limit, i32::MAX.into());
        Some(graph.convert(limit, Kind::Int))
    }
}
