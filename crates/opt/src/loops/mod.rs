//! The phases that work on loops, and what they share.

mod aliases;
pub mod carrying;
mod copying;
pub mod counted;
pub mod hoisting;
pub mod narrowing;
pub mod peeling;
pub mod predication;
pub mod stamps;
pub mod unrolling;
pub mod unswitching;

use rustc_hash::FxHashMap;
use sunda_ir::{BlockId, ControlFlow, LoopId, NodeId, Op, Stamp, StructuredGraph};
use sunda_meta::{Position, Reason, Speculation};

/// A loop that runs less often than this for each call is not worth more code.
const HOT: f64 = 4.0;
/// An expression nested deeper than this counts as varying.
const MAX_DEPTH: u32 = 48;

/// One loop, and the place before it.
pub struct LoopEditor<'a, 'h> {
    pub graph: &'a mut StructuredGraph<'h>,
    pub flow: &'a ControlFlow,
    pub id: LoopId,
    /// The `LoopEntry`, which is out of its block until the editor is dropped.
    entry: NodeId,
    position: Position,
    failures: Vec<Reason>,
    invariants: FxHashMap<NodeId, bool>,
}

impl<'a, 'h> LoopEditor<'a, 'h> {
    /// A loop without a state at its entry cannot be edited.
    pub fn new(graph: &'a mut StructuredGraph<'h>, flow: &'a ControlFlow, id: LoopId) -> Option<Self> {
        let (block, entry) = (flow.loops[id].entry, copying::entry_node(graph, flow, id)?);
        graph.take_body(block).into_iter().filter(|&node| node != entry).for_each(|node| graph.push_fixed(block, node));
        let position = graph.position_of(entry);
        let failures = graph
            .host
            .failures(position.method)
            .into_iter()
            .filter(|failure| failure.0 == position.bci)
            .map(|failure| failure.1)
            .collect();
        graph.position = position;
        Some(Self { graph, flow, id, entry, position, failures, invariants: FxHashMap::default() })
    }

    /// The blocks that are in no inner loop.
    pub fn own_blocks(&self) -> impl Iterator<Item = BlockId> + use<'a> {
        let (flow, id) = (self.flow, self.id);
        flow.blocks_of(id).iter().copied().filter(move |&block| flow.loop_of(block) == id)
    }

    pub fn is_invariant(&mut self, node: NodeId) -> bool {
        self.is_invariant_within(node, MAX_DEPTH)
    }

    fn is_invariant_within(&mut self, node: NodeId, depth: u32) -> bool {
        if node.is_none() || self.graph.as_constant(node).is_some() {
            return true;
        }
        if let Some(block) = self.graph.block_of(node).some() {
            return !self.flow.contains(self.id, block);
        }
        if let Some(&known) = self.invariants.get(&node) {
            return known;
        }
        let is_invariant = depth > 0
            && self.graph.operands::<3>(node).into_iter().all(|input| self.is_invariant_within(input, depth - 1));
        self.invariants.insert(node, is_invariant);
        is_invariant
    }

    pub fn may_speculate(&self, reason: Reason) -> bool {
        !self.failures.contains(&reason)
    }

    /// The guess under which a check in this block can be made before the loop, if that is allowed and worthwhile.
    pub fn predicate_for(&self, block: BlockId) -> Option<Reason> {
        let found = &self.flow.loops[self.id];
        let reason =
            if self.flow.dominates(block, found.latch) { Reason::LoopPredicate } else { Reason::PathPredicate };
        (self.may_speculate(reason) && (reason == Reason::LoopPredicate || self.runs_often(block))).then_some(reason)
    }

    /// Whether the block runs at least as often as the loop is entered.
    pub fn runs_often(&self, block: BlockId) -> bool {
        self.flow.frequency(block) >= self.flow.frequency(self.flow.loops[self.id].entry)
    }

    /// Moves a node that no block lists to the end of the loop's entry.
    pub fn place_before(&mut self, node: NodeId) {
        self.graph.push_fixed(self.flow.loops[self.id].entry, node);
    }

    /// A new guard before the loop.
    pub fn guard(&mut self, condition: NodeId, expected: bool, reason: Reason) -> NodeId {
        let op = Op::Guard { expected, speculation: Speculation { position: self.position, reason } };
        let guard = self.graph.create(op, &[NodeId::NONE, self.graph.state(self.entry)], Stamp::Void);
        // This also has the guard canonicalized.
        self.graph.set_input(guard, 0, condition);
        self.place_before(guard);
        guard
    }

    /// A plain anchor before the loop, after all that has been put there.
    pub fn anchor(&mut self) -> NodeId {
        self.graph.append(self.flow.loops[self.id].entry, Op::Begin, &[], Stamp::Void)
    }
}

impl Drop for LoopEditor<'_, '_> {
    fn drop(&mut self) {
        self.place_before(self.entry);
    }
}
