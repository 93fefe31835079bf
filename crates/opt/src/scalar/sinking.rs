//! Gives each of the paths that need a very cheap value its own copy, where one would be computed in a block that
//! merely dominates them all. The cases of an interpreter then do not pay for one another's arithmetic.

use smallvec::SmallVec;
use sunda_ir::{BinaryOp, BlockId, Category, ControlFlow, NodeId, Op, Rule, Schedule, StructuredGraph, Table};

use crate::analysis::PhaseContext;

const MAX_USES: usize = 64;

/// Where a value is needed: a block, and whether only by a phi after its end.
type Demand = (BlockId, bool);

pub fn run(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    let graph = &mut context.graph;
    if flow.order.len() > 1 {
        let (floating, mut blocks) = Schedule::place(graph, &flow);
        floating.into_iter().rev().for_each(|node| _ = sink(graph, &flow, &mut blocks, node));
    }
}

/// How often the copies of a node may run together, for each time that it would. Some cost nothing where they are used.
fn allowance(graph: &StructuredGraph<'_>, node: NodeId) -> Option<f64> {
    use BinaryOp::{Add, And, Shl, Shr, Ushr, Xor};
    let [x, y] = graph.operands(node);
    match graph.op(node) {
        Op::Compare(_) => Some(f64::INFINITY),
        _ if graph.kind(node).is_floating() => None,
        Op::Binary(Add) => graph.as_integer(y).map(|_| 1.01),
        Op::Binary(And | Xor | Shl | Shr | Ushr) => graph.as_integer(y).map(|_| 0.7),
        Op::Select if graph.as_constant(y).is_some() => Some(0.5),
        Op::Convert(_) if !graph.kind(x).is_floating() => Some(0.7),
        _ => None,
    }
}

fn sink(
    graph: &mut StructuredGraph<'_>,
    flow: &ControlFlow,
    blocks: &mut Table<NodeId, BlockId>,
    node: NodeId,
) -> Option<()> {
    let (allowance, home) = (allowance(graph, node)?, blocks[node]);
    let mut uses = SmallVec::<(NodeId, usize, Demand), 8>::new();
    for (user, index) in graph.uses(node).filter(|&(user, _)| blocks[user].is_some()) {
        match graph.op(user) {
            // A frame state names a sum by its parts, and needs no code for it.
            op if op.category() == Category::State && graph.with_constant(node, BinaryOp::Add).is_some() => {}
            Op::Phi => uses.push((user, index, (graph.block(blocks[user]).predecessors[index], true))),
            _ => uses.push((user, index, (blocks[user], false))),
        }
        (uses.len() <= MAX_USES).then_some(())?;
    }
    uses.sort_by_key(|&(.., (block, _))| flow.index(block));
    let mut demands = SmallVec::<Demand, 8>::new();
    for (.., demand) in &mut uses {
        let serves = |&&(block, is_at_end): &&Demand| !is_at_end && !demand.1 && flow.dominates(block, demand.0);
        *demand = demands.iter().find(serves).copied().unwrap_or(*demand);
        if !demands.contains(demand) {
            demands.push(*demand);
        }
    }
    let total: f64 = demands.iter().map(|&(block, _)| flow.frequency(block)).sum();
    let is_outside_loops = |&(block, _): &Demand| block != home && flow.loop_depth(block) <= flow.loop_depth(home);
    (!demands.is_empty() && demands.iter().all(is_outside_loops) && total <= allowance * flow.frequency(home))
        .then_some(())?;

    if let (&[(block, _)], true) = (demands.as_slice(), uses.len() == graph.users(node).take(MAX_USES + 1).count()) {
        // It will be scheduled there as it is.
        blocks[node] = block;
        return Some(());
    }
    graph.report(Rule::Sink);
    graph.position = graph.position_of(node);
    let inputs: SmallVec<_, 3> = graph.inputs(node).into();
    for demand in demands {
        let copy = graph.create(graph.op(node), &inputs, graph.stamp(node));
        blocks.grow(graph.node_count(), BlockId::NONE);
        blocks[copy] = demand.0;
        uses.iter().filter(|each| each.2 == demand).for_each(|&(user, index, _)| graph.set_input(user, index, copy));
    }
    // What it was made of may sink too, unless a state still needs that here.
    if graph.users(node).all(|user| blocks[user].is_none()) {
        blocks[node] = BlockId::NONE;
    }
    Some(())
}
