//! Joins blocks that follow one another, ends blocks at guards that always fail, and removes dead code.

use sunda_ir::{BlockId, NodeId, Op, StructuredGraph, Table};

use crate::analysis::PhaseContext;

pub fn run(context: &mut PhaseContext<'_>) {
    simplify(&mut context.graph);
}

pub fn simplify(graph: &mut StructuredGraph<'_>) {
    tidy_blocks(graph);
    remove_dead_code(graph);
}

pub fn tidy_blocks(graph: &mut StructuredGraph<'_>) {
    loop {
        graph.canonicalize();
        let blocks: Vec<_> = graph.block_ids().collect();
        if blocks.iter().filter(|&&block| end_at_failing_guard(graph, block)).count() > 0 {
            graph.remove_unreachable_blocks();
            continue;
        }
        blocks.into_iter().for_each(|block| absorb_successors(graph, block));
        if !graph.canonicalize() {
            return;
        }
    }
}

pub fn absorb_successors(graph: &mut StructuredGraph<'_>, block: BlockId) {
    while graph.is_block_alive(block)
        && let &[next] = graph.block(block).successors.as_slice()
        && graph.block(next).predecessors.len() == 1
    {
        graph.absorb_successor(block);
    }
}

/// What follows the guard moves to a block that nothing reaches.
fn end_at_failing_guard(graph: &mut StructuredGraph<'_>, block: BlockId) -> bool {
    let failing = graph.body(block).find_map(|node| match graph.op(node) {
        Op::Guard { expected, speculation } if graph.as_integer(graph.input(node, 0)) == Some((!expected).into()) => {
            Some((node, speculation))
        }
        _ => None,
    });
    let Some((guard, speculation)) = failing else { return false };
    let (rest, mut target) = (graph.add_block(), block);
    graph.move_exit(block, rest);
    for node in graph.take_body(block) {
        target = if node == guard { rest } else { target };
        graph.push_fixed(target, node);
    }
    graph.position = graph.position_of(guard);
    graph.terminate(block, Op::Deoptimize(speculation), &[graph.state(guard)]);
    true
}

/// Deletes every node that no effect needs. A store into a new object is needed only if the object is.
pub fn remove_dead_code(graph: &mut StructuredGraph<'_>) {
    let initializes = |node| {
        matches!(graph.op(node), Op::Store { .. })
            && graph.input(node, 0).some().is_some_and(|object| matches!(graph.op(object), Op::New(_)))
    };
    let mut is_needed = Table::filled(graph.node_count(), false);
    let mut pending = Vec::with_capacity(graph.node_count());
    for block in graph.block_ids() {
        let is_root = |&node: &_| match graph.op(node) {
            Op::Begin => node == graph.block(block).begin,
            op => op.has_effect() && !initializes(node),
        };
        pending.extend(graph.fixed_nodes(block).filter(is_root));
    }
    pending.iter().for_each(|&node| is_needed[node] = true);
    while let Some(node) = pending.pop() {
        let mut mark = |&other: &NodeId| other.is_some() && !std::mem::replace(&mut is_needed[other], true);
        pending.extend(graph.inputs(node).iter().copied().filter(&mut mark));
        if matches!(graph.op(node), Op::New(_)) {
            pending.extend(
                graph
                    .uses(node)
                    .filter(|&(user, index)| index == 0 && initializes(user))
                    .map(|each| each.0)
                    .filter(mark),
            );
        }
    }
    for node in graph.node_ids() {
        if !is_needed[node] && !graph.is_dead(node) {
            graph.delete(node);
        }
    }
    graph.sweep_blocks();
}
