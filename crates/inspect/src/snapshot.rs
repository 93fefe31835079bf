//! A graph as plain data, which outlives its compilation. The pictures and BGV are drawn from this.

use std::collections::BTreeMap;

use sunda_ir::{BlockId, Category, ControlFlow, Id, NodeId, Op, Schedule, StructuredGraph, Table};
use sunda_meta::Position;

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub label: String,
    pub family: Family,
    pub stamp: String,
    pub inputs: Vec<NodeId>,
    /// Which input is an anchor.
    pub anchor: Option<usize>,
    pub has_state: bool,
    pub position: Position,
    /// That of a fixed node.
    pub block: BlockId,
}

/// What a node's colour says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Constant,
    Value,
    Phi,
    State,
    Guard,
    Memory,
    Call,
    Control,
}

impl Family {
    fn of(op: Op) -> Self {
        match (op, op.category()) {
            (Op::Constant(_), _) => Self::Constant,
            (Op::Phi | Op::Parameter(_) | Op::FrameSlot { .. } | Op::Exception, _) => Self::Phi,
            (Op::Guard { .. } | Op::Deoptimize(_), _) => Self::Guard,
            (Op::Begin | Op::LoopEntry | Op::Checkpoint | Op::Poll, _) | (_, Category::Terminator) => Self::Control,
            (_, Category::Floating) => Self::Value,
            (_, Category::State) => Self::State,
            _ if op.is_safepoint() => Self::Call,
            _ => Self::Memory,
        }
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Node {
    pub fn of(graph: &StructuredGraph<'_>, node: NodeId) -> Self {
        let op = graph.op(node);
        Self {
            label: graph.label(node),
            family: Family::of(op),
            stamp: graph.describe_stamp(node),
            inputs: graph.inputs(node).to_vec(),
            anchor: op.anchor_input(),
            has_state: op.has_state(),
            position: graph.position_of(node),
            block: graph.block_of(node),
        }
    }

    /// Its inputs other than a frame state.
    pub fn operands(&self) -> &[NodeId] {
        &self.inputs[..self.inputs.len().saturating_sub(self.has_state.into())]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub id: BlockId,
    pub successors: Vec<BlockId>,
    pub frequency: f64,
    pub loop_depth: u32,
    pub is_header: bool,
    /// In the order of the schedule.
    pub nodes: Vec<NodeId>,
}

pub struct Snapshot {
    pub phase: &'static str,
    /// In reverse postorder.
    pub blocks: Vec<Block>,
    pub nodes: BTreeMap<NodeId, Node>,
}

impl Snapshot {
    pub fn of(graph: &StructuredGraph<'_>) -> Self {
        let nodes = nodes_in_use(graph).into_iter().map(|node| (node, Node::of(graph, node))).collect();
        Self { phase: graph.phase, blocks: scheduled_blocks(graph), nodes }
    }
}

pub fn scheduled_blocks(graph: &StructuredGraph<'_>) -> Vec<Block> {
    let flow = ControlFlow::new(graph);
    let schedule = Schedule::new(graph, &flow);
    let block = |&id| Block {
        id,
        successors: graph.block(id).successors.to_vec(),
        frequency: flow.frequency(id),
        loop_depth: flow.loop_depth(id),
        is_header: flow.is_header(id),
        nodes: schedule.nodes(id).to_vec(),
    };
    flow.order.iter().map(block).collect()
}

/// The fixed nodes and all that they need. This asks nothing of the blocks, so it works in the middle of a phase.
pub fn nodes_in_use(graph: &StructuredGraph<'_>) -> Vec<NodeId> {
    let is_fixed = |&node: &NodeId| {
        matches!(graph.op(node).category(), Category::Fixed | Category::Terminator)
            && graph.block_of(node).some().is_some_and(|block| graph.is_block_alive(block))
    };
    let mut pending: Vec<_> = graph.node_ids().filter(is_fixed).collect();
    let mut is_used = Table::filled(graph.node_count(), false);
    while let Some(node) = pending.pop() {
        if node.is_some() && !graph.is_dead(node) && !std::mem::replace(&mut is_used[node], true) {
            pending.extend(graph.inputs(node));
        }
    }
    graph.node_ids().filter(|&node| is_used[node]).collect()
}

/// An id as other tools take it: -1 for none.
pub fn number(id: impl Id) -> i32 {
    id.index() as i32
}
