//! A loop without its rare paths. The vector code takes such a path as an exit: the scalar loop runs the iteration that
//! takes it, and comes back. A variable that only those paths change, such as a running maximum and its place, is then
//! *held*: invariant from one of them to the next.

use sunda_ir::{BlockId, ControlFlow, LoopId, NodeId, Op, StructuredGraph};

use super::body::{Body, MAX_BLOCKS};

/// The share of the iterations that may leave the vector code. Each costs about as much as 50 scalar ones.
const RARE: f64 = 1.0 / 128.0;

/// The blocks that nearly all iterations stay in, if the loop has others.
pub fn common_blocks(graph: &StructuredGraph<'_>, flow: &ControlFlow, id: LoopId) -> Option<Vec<BlockId>> {
    let (all, found) = (flow.blocks_of(id), &flow.loops[id]);
    let (mut common, mut allowed) = (vec![found.header], RARE * flow.frequency(found.header));
    for &block in &all[1..] {
        let edges = &graph.block(block).predecessors;
        if edges.iter().any(|from| common.contains(from)) {
            let is_side =
                graph.op(graph.block(edges[0]).terminator) == Op::Branch && graph.block(block).probability < 0.5;
            if is_side && flow.frequency(block) <= allowed {
                allowed -= flow.frequency(block);
            } else {
                common.push(block);
                (common.len() <= MAX_BLOCKS).then_some(())?;
            }
        }
    }
    let goes_on = |&block: &BlockId| graph.block(block).successors.iter().any(|side| common.contains(side));
    (common.len() < all.len() && common.iter().all(goes_on)).then_some(common)
}

impl Body {
    /// What a value is on the common paths, if that does not depend on which of them is taken.
    pub fn commonly(&self, node: NodeId) -> NodeId {
        self.settled.get(&node).copied().unwrap_or(node)
    }

    pub fn settle_merges(&mut self, graph: &StructuredGraph<'_>) {
        for &block in &self.blocks[1..] {
            for phi in graph.phis(block) {
                let edges = graph.block(block).predecessors.iter().zip(graph.inputs(phi));
                let mut values =
                    edges.filter(|(from, _)| self.blocks.contains(from)).map(|(_, &value)| self.commonly(value));
                let value = values.next().filter(|&first| values.all(|other| other == first));
                self.settled.extend(value.map(|value| (phi, value)));
            }
        }
    }
}
