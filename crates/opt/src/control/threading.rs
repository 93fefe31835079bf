//! Copies a small merge for each path that decides the branch at its end, which is what an inlined predicate or a search
//! that may return null leaves. The copy then goes straight to the right side.

use sunda_ir::{BlockId, NodeId, Op, PhiPlacement, Rule, Stamp, StructuredGraph};

use crate::analysis::PhaseContext;
use crate::control::duplication::Region;
use crate::control::simplify::simplify;

const MAX_SIZE: usize = 10;
const MAX_PATHS: usize = 8;
const MAX_ROUNDS: usize = 2;

pub fn run(context: &mut PhaseContext<'_>) {
    (0..MAX_ROUNDS).take_while(|_| thread(context, |_, _| true)).count();
}

/// Before escape analysis, only where it keeps a new object from meeting null or an old one.
pub fn run_for_allocations(context: &mut PhaseContext<'_>) {
    thread(context, |graph, phi| {
        graph.inputs(phi).iter().any(|&input| matches!(graph.op(input), Op::New(_) | Op::Box(..)))
    });
}

/// The phi that a merge's branch tests, and the paths on which the outcome is known.
fn decided_paths(graph: &StructuredGraph<'_>, merge: BlockId) -> Option<(NodeId, Vec<BlockId>)> {
    let block = graph.block(merge);
    if graph.op(block.terminator) != Op::Branch || !(2..=MAX_PATHS).contains(&block.predecessors.len()) {
        return None;
    }
    let condition = graph.input(block.terminator, 0);
    let is_own_phi = |node: NodeId| node.is_some() && graph.op(node) == Op::Phi && graph.block_of(node) == merge;
    let is_test = matches!(graph.op(condition), Op::Compare(_) | Op::InstanceOf(_));
    let operands: [_; 3] = if is_test { graph.operands(condition) } else { [condition, NodeId::NONE, NodeId::NONE] };
    let phi = operands.into_iter().find(|&operand| is_own_phi(operand))?;
    let is_decided = |edge| {
        let stamps = operands.map(|operand| {
            operand
                .some()
                .map_or(Stamp::Void, |each| graph.stamp(if is_own_phi(each) { graph.input(each, edge) } else { each }))
        });
        if is_test { graph.transfer(graph.op(condition), stamps) } else { stamps[0] }.as_constant().is_some()
    };
    let paths: Vec<_> =
        block.predecessors.iter().enumerate().filter(|&(edge, _)| is_decided(edge)).map(|(_, &from)| from).collect();
    (!paths.is_empty()
        && Region::size(graph, &[merge], MAX_SIZE + 8) <= MAX_SIZE + 8
        && graph.body(merge).count() <= MAX_SIZE)
        .then_some((phi, paths))
}

/// Says whether anything changed.
fn thread(context: &mut PhaseContext<'_>, is_wanted: impl Fn(&StructuredGraph<'_>, NodeId) -> bool) -> bool {
    let flow = context.flow();
    let graph = &mut context.graph;
    let merges = flow.order.iter().copied().filter(|&block| !flow.is_header(block) && flow.frequency(block) >= 0.01);
    let found = merges.filter_map(|merge| {
        decided_paths(graph, merge).filter(|&(phi, _)| is_wanted(graph, phi)).map(|(_, paths)| (merge, paths))
    });
    let chosen: Vec<_> = found.collect();
    if chosen.is_empty() {
        return false;
    }
    // In this order, closing one region adds no phi to a region that is closed already.
    let mut placement = PhiPlacement::new(graph, &flow);
    let regions: Vec<_> =
        chosen.iter().map(|&(merge, _)| Region::close(graph, &flow, &mut placement, &[merge])).collect();
    for ((merge, paths), mut region) in chosen.into_iter().zip(regions) {
        graph.report(Rule::ThreadJump);
        region.prepare(graph);
        for from in paths {
            let edge = graph.predecessor_index(merge, from);
            let values: Vec<_> = graph.phis(merge).map(|phi| (phi, graph.input(phi, edge))).collect();
            let copy = region.copy(graph, values);
            graph.unterminate(from);
            graph.jump(from, copy.blocks[&merge]);
        }
    }
    graph.remove_unreachable_blocks();
    simplify(graph);
    true
}
