//! The values of a bytecode frame while it is parsed, and how frames meet.

use smallvec::SmallVec;
use sunda_bytecode::LocalSet;
use sunda_ir::{BlockId, NodeId, Op, Stamp, StructuredGraph};
use sunda_meta::{Position, Resume};

use crate::staging::Contents;

/// One node for each slot. A dead slot and the second half of a `long` or `double` have none.
#[derive(Default)]
pub struct FrameStateBuilder {
    /// The locals, then the operands.
    pub slots: Vec<NodeId>,
    pub locals: usize,
    pub contents: Contents,
}

/// Room for the operands of most methods.
const SPARE_SLOTS: usize = 8;

impl Clone for FrameStateBuilder {
    fn clone(&self) -> Self {
        let mut slots = Vec::with_capacity(self.slots.len() + SPARE_SLOTS);
        slots.extend_from_slice(&self.slots);
        Self { slots, locals: self.locals, contents: self.contents.clone() }
    }
}

impl FrameStateBuilder {
    pub fn new(locals: usize) -> Self {
        let mut slots = Vec::with_capacity(locals + SPARE_SLOTS);
        slots.resize(locals, NodeId::NONE);
        Self { slots, locals, ..Self::default() }
    }

    /// A frame of one value, if it has one, that is on its way out of a method.
    pub fn of(value: NodeId) -> Self {
        Self { slots: vec![value], ..Self::default() }
    }

    pub fn clear_dead(&mut self, live: LocalSet<'_>) {
        for (slot, value) in self.slots[..self.locals].iter_mut().enumerate() {
            *value = if live.contains(slot as u16) { *value } else { NodeId::NONE };
        }
    }

    /// Lets every slot that holds an object know more of it.
    pub fn refine(&mut self, old: NodeId, new: NodeId) {
        self.slots.iter_mut().filter(|slot| **slot == old).for_each(|slot| *slot = new);
    }

    /// A state of the live locals and of `operands`.
    pub fn state(
        &self,
        graph: &mut StructuredGraph<'_>,
        (position, resume): (Position, Resume),
        live: LocalSet<'_>,
        operands: impl Iterator<Item = NodeId>,
        (outer, lock): (NodeId, NodeId),
    ) -> NodeId {
        let mut inputs = std::iter::repeat_n(NodeId::NONE, 1 + self.locals).collect::<SmallVec<NodeId, 32>>();
        inputs[0] = outer;
        live.iter()
            .map(usize::from)
            .filter(|&slot| slot < self.locals)
            .for_each(|slot| inputs[1 + slot] = graph.original(self.slots[slot]));
        operands.chain(lock.some()).for_each(|value| inputs.push(graph.original(value)));
        graph.create(Op::State { position, resume }, &inputs, Stamp::Void)
    }
}

/// A path that has been parsed up to a block with no terminator yet.
#[derive(Clone)]
pub struct Path {
    pub block: BlockId,
    pub frame: FrameStateBuilder,
    /// A state from which execution can be repeated up to here, since nothing has had an effect; or none.
    pub restart: NodeId,
}

/// Most blocks are reached by one or two.
pub type Paths = SmallVec<Path, 2>;

impl Path {
    /// Leaves an empty frame behind.
    pub fn take(&mut self) -> Self {
        Self { frame: std::mem::take(&mut self.frame), ..*self }
    }

    /// Joins paths in a new block, with a phi for each slot on which they differ.
    pub fn merge(graph: &mut StructuredGraph<'_>, mut paths: Paths) -> Option<Path> {
        if paths.len() < 2 {
            return paths.pop();
        }
        let block = graph.add_block();
        paths.iter().for_each(|path| graph.jump(path.block, block));
        let mut values = SmallVec::<_, 8>::new();
        for slot in 0..paths[0].frame.slots.len() {
            values.clear();
            values.extend(paths.iter().map(|path| path.frame.slots[slot]));
            paths[0].frame.slots[slot] = merge_values(graph, block, &values);
        }
        let Path { mut frame, .. } = paths.swap_remove(0);
        paths.iter().for_each(|path| frame.contents.meet(&path.frame.contents));
        Some(Path { block, frame, restart: NodeId::NONE })
    }
}

fn merge_values(graph: &mut StructuredGraph<'_>, block: BlockId, values: &[NodeId]) -> NodeId {
    let first = values[0];
    if values.iter().all(|&value| value == first) {
        return first;
    }
    if values.iter().any(|&value| value.is_none() || graph.kind(value) != graph.kind(first)) {
        return NodeId::NONE;
    }
    let refinements =
        |value| std::iter::successors(Some(value), |&pi| matches!(graph.op(pi), Op::Pi(_)).then(|| graph.input(pi, 0)));
    let is_shared = |&shared: &NodeId| values.iter().all(|&value| refinements(value).any(|each| each == shared));
    let stamp = values.iter().fold(graph.stamp(first), |stamp, &value| stamp.union(graph.stamp(value), graph.host));
    match (refinements(first).find(is_shared), stamp) {
        // What each path has learned of the one object still holds.
        (Some(shared), Stamp::Object(known)) => graph.add(Op::Pi(known), &[shared, graph.block(block).begin]),
        _ => graph.add_phi(block, values, stamp),
    }
}
