//! The edits that the phases which copy whole loops have in common.

use sunda_ir::{BlockId, ControlFlow, LoopId, NodeId, Op, PhiPlacement, StructuredGraph};

use crate::control::duplication::{Duplicate, Region, leading_poll};

/// Closes loops that share no block. Each is to be prepared just before it is copied.
pub fn close_all(
    graph: &mut StructuredGraph<'_>,
    flow: &ControlFlow,
    loops: impl IntoIterator<Item = LoopId>,
) -> Vec<Region> {
    let mut placement = PhiPlacement::new(graph, flow);
    loops.into_iter().map(|id| Region::close(graph, flow, &mut placement, flow.blocks_of(id))).collect()
}

/// The `LoopEntry` of a loop that has one.
pub fn entry_node(graph: &StructuredGraph<'_>, flow: &ControlFlow, id: LoopId) -> Option<NodeId> {
    graph.body(flow.loops[id].entry).next_back().filter(|&node| graph.op(node) == Op::LoopEntry)
}

/// Copies a loop's body after an open block, given its phis' values. Both then describe the end of the copy.
pub fn append_copy(
    graph: &mut StructuredGraph<'_>,
    region: &Region,
    latch: BlockId,
    end: &mut BlockId,
    values: &mut Vec<NodeId>,
) -> Duplicate {
    let phis: Vec<_> = graph.phis(region.blocks[0]).collect();
    let mut copy = region.copy(graph, phis.iter().copied().zip(values.iter().copied()));
    graph.jump(*end, copy.blocks[&region.blocks[0]]);
    *end = copy.blocks[&latch];
    *values = phis.iter().map(|&phi| region.value_in(graph, &mut copy, graph.input(phi, 1))).collect();
    copy
}

/// Cuts a loop off from its entry. Gives that block, now open, and the values that the phis took from it.
pub fn detach(graph: &mut StructuredGraph<'_>, header: BlockId) -> (BlockId, Vec<NodeId>) {
    let entry = graph.block(header).predecessors[0];
    graph.split_edge(entry, header);
    graph.unterminate(entry);
    (entry, graph.phis(header).map(|phi| graph.input(phi, 0)).collect())
}

/// Enters a loop that was cut off.
pub fn attach(graph: &mut StructuredGraph<'_>, header: BlockId, from: BlockId, values: &[NodeId]) {
    graph.jump(from, graph.block(header).predecessors[0]);
    for (phi, &value) in graph.phis(header).collect::<Vec<_>>().into_iter().zip(values) {
        graph.set_input(phi, 0, value);
    }
}

/// The state of a loop's poll, if it has one, where the phis have these values.
pub fn state_with(graph: &mut StructuredGraph<'_>, region: &Region, values: &[NodeId]) -> Option<NodeId> {
    let poll = leading_poll(graph, region.blocks[0])?;
    let values = graph.phis(region.blocks[0]).zip(values.iter().copied()).collect();
    Some(region.inputs_in(graph, &mut Duplicate { values, ..Duplicate::default() }, poll)[0])
}

/// The start of a new loop with the phis and the poll of another.
pub struct Header {
    /// Open.
    pub block: BlockId,
    pub phis: Vec<NodeId>,
    pub poll: Option<NodeId>,
}

impl Header {
    /// After an open block, from which the phis take these values.
    pub fn open(graph: &mut StructuredGraph<'_>, region: &Region, entry: BlockId, values: &[NodeId]) -> Self {
        let (block, stamps): (_, Vec<_>) =
            (graph.add_block(), graph.phis(region.blocks[0]).map(|phi| graph.stamp(phi)).collect());
        graph.jump(entry, block);
        let phis: Vec<_> =
            values.iter().zip(stamps).map(|(&value, stamp)| graph.add_phi(block, &[value], stamp)).collect();
        let state = state_with(graph, region, &phis);
        Self { block, phis, poll: state.map(|state| graph.append(block, Op::Poll, &[state], sunda_ir::Stamp::Void)) }
    }

    /// Adds the back edge.
    pub fn close(&self, graph: &mut StructuredGraph<'_>, latch: BlockId, values: &[NodeId]) {
        graph.jump(latch, self.block);
        self.phis.iter().zip(values).for_each(|(&phi, &value)| graph.push_input(phi, value));
    }
}
