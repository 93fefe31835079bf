//! Removes an unpredictable branch in a loop although its sides check, load and store, as those of a merge, a filter or
//! a partition do.
//!
//! The checks and loads of both sides are made before the branch, on the guess that they pass. Stores that both sides
//! make become one. Any other goes to a spare word if its side is not taken, so no thread sees a store that Java lacks.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use sunda_ir::{BlockId, ControlFlow, Kill, LoopId, NodeId, Op, Rule, Stamp, StructuredGraph};
use sunda_meta::{Kind, Reason, Speculation};

use super::{choices, cost, for_each_branch, replace_branch, selections};
use crate::analysis::PhaseContext;

/// The share that the rarer side must have, and how often the loop must run for each entry.
const UNPREDICTABLE: f32 = 0.2;
const FEWEST_ITERATIONS: f64 = 3.0;
/// The most instructions that both sides may come to. A store that only one makes takes several.
const MAX_COST: u32 = 20;
const CONDITIONAL_STORE_COST: u32 = 4;

type Nodes = SmallVec<NodeId, 8>;

#[derive(Default)]
struct Side {
    /// Guards and loads, none of which depends on a store of the side.
    reads: Nodes,
    stores: Nodes,
}

pub fn run(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    if context.request.speculate && !flow.loops.is_empty() {
        // In an interpreter, the dispatch after a branch would only find out later what that one did not guess.
        let dispatches =
            |&&block: &&BlockId| matches!(context.graph.op(context.graph.block(block).terminator), Op::Switch(_));
        let interpreters: FxHashSet<_> =
            flow.order.iter().filter(dispatches).map(|&block| flow.loop_of(block)).collect();
        for_each_branch(context, |graph, block| {
            (!interpreters.contains(&flow.loop_of(block))).then(|| flatten(graph, &flow, block))?
        });
    }
}

fn side(graph: &StructuredGraph<'_>, block: BlockId) -> Option<Side> {
    let mut side = Side::default();
    for node in graph.body(block) {
        match graph.op(node) {
            Op::Guard { .. } => side.reads.push(node),
            Op::Load(access)
                if !access.volatile
                    && side.stores.iter().all(|&store| graph.op(store).kill() != Kill::Place(access.place)) =>
            {
                side.reads.push(node)
            }
            Op::Store { access, .. } if !access.volatile => side.stores.push(node),
            _ => return None,
        }
    }
    (!graph.is_used(graph.block(block).begin)).then_some(side)
}

/// A state from which baseline code gets to the end of a block again.
fn restart_state(graph: &StructuredGraph<'_>, mut block: BlockId) -> Option<NodeId> {
    loop {
        for node in graph.body(block).rev() {
            match graph.op(node) {
                Op::Guard { .. } | Op::Poll | Op::Checkpoint => return Some(graph.state(node)),
                Op::Begin => {}
                Op::Load(access) if !access.volatile => {}
                _ => return None,
            }
        }
        let &[before] = graph.block(block).predecessors.as_slice() else { return None };
        block = before;
    }
}

/// Whether a value follows within a few steps from a fixed node of this loop that passes a test.
fn follows_from(
    graph: &StructuredGraph<'_>,
    flow: &ControlFlow,
    node: NodeId,
    id: LoopId,
    test: fn(Op) -> bool,
) -> bool {
    let mut pending: SmallVec<_, 8> = SmallVec::from([(node, 0)]);
    while let Some((node, depth)) = pending.pop() {
        match node.some().map(|node| graph.block_of(node).some()) {
            Some(Some(block)) if flow.contains(id, block) && test(graph.op(node)) => return true,
            Some(None) if depth < 4 => pending.extend(graph.inputs(node).iter().map(|&input| (input, depth + 1))),
            _ => {}
        }
    }
    false
}

fn flatten(graph: &mut StructuredGraph<'_>, flow: &ControlFlow, block: BlockId) -> Option<()> {
    let (terminator, blocks) = (graph.block(block).terminator, [0, 1].map(|side| graph.block(block).successors[side]));
    let (condition, probability) = (graph.input(terminator, 0), graph.block(blocks[0]).probability);
    let id = flow.loop_of(block).some()?;
    // Counters and flags make patterns that are predicted.
    let is_worthwhile = flow.loops[id].iterations >= FEWEST_ITERATIONS
        && probability.min(1.0 - probability) >= UNPREDICTABLE
        && matches!(graph.op(condition), Op::Compare(_))
        && follows_from(graph, flow, condition, id, |op| matches!(op, Op::Load(_)));
    let &[merge] = graph.block(blocks[0]).successors.as_slice() else { return None };
    (is_worthwhile && graph.block(blocks[1]).successors.as_slice() == [merge]).then_some(())?;

    let sides = [side(graph, blocks[0])?, side(graph, blocks[1])?];
    let target = |&store: &NodeId| (graph.op(store), graph.original(graph.input(store, 0)), graph.input(store, 1));
    let are_paired = sides[0].stores.iter().map(target).eq(sides[1].stores.iter().map(target));
    let (reads, stores) = (|| sides.iter().flat_map(|side| &side.reads), || sides.iter().flat_map(|side| &side.stores));
    let can_choose =
        |value| !graph.kind(value).is_floating() || graph.kind(value) == graph.kind(graph.input(condition, 0));
    // A place that stays the same holds something like a running minimum, and the next test would wait for the store.
    let moves = |store| {
        graph.inputs(store)[..2]
            .iter()
            .any(|&input| follows_from(graph, flow, input, id, |op| matches!(op, Op::Phi | Op::Load(_))))
    };
    let can_store = |&store: &NodeId| match graph.input(store, 2) {
        value if are_paired => can_choose(value),
        value => graph.kind(value) != Kind::Reference && moves(store),
    };
    let choices = choices(graph, block, merge);
    let total = choices.iter().map(|&(_, x, y)| 1 + cost(graph, x, 0) + cost(graph, y, 0)).sum::<u32>()
        + stores()
            .map(|&store| cost(graph, graph.input(store, 2), 0) + if are_paired { 1 } else { CONDITIONAL_STORE_COST })
            .sum::<u32>()
        + reads().count() as u32;
    (total <= MAX_COST && stores().all(can_store) && choices.iter().all(|choice| can_choose(choice.0))).then_some(())?;
    let position = graph.position_of(terminator);
    let state = match reads().any(|&node| graph.op(node).has_state()) {
        true if graph.host.failures(position.method).contains(&(position.bci, Reason::BothSides)) => return None,
        true => restart_state(graph, block)?,
        false => NodeId::NONE,
    };

    graph.report(Rule::Flatten);
    blocks.into_iter().for_each(|side| _ = graph.take_body(side));
    for &node in reads() {
        if let Op::Guard { expected, .. } = graph.op(node) {
            graph
                .set_op(node, Op::Guard { expected, speculation: Speculation { position, reason: Reason::BothSides } });
            graph.set_state(node, state);
        }
        graph.push_fixed(block, node);
    }
    graph.position = position;
    if are_paired {
        for (&store, &other) in sides[0].stores.iter().zip(&sides[1].stores) {
            let value = graph.select(condition, graph.input(store, 2), graph.input(other, 2));
            graph.set_input(store, 2, value);
            graph.push_fixed(block, store);
            graph.delete(other);
        }
    } else {
        for (expected, &store) in [true, false]
            .into_iter()
            .zip(&sides)
            .flat_map(|(is, side)| side.stores.iter().map(move |store| (is, store)))
        {
            let (Op::Store { access, .. }, [object, index, value]) = (graph.op(store), graph.operands(store)) else {
                unreachable!("it is a store")
            };
            graph.append(block, Op::StoreIf { access, expected }, &[object, index, value, condition], Stamp::Void);
            graph.delete(store);
        }
    }
    let selections = selections(graph, block, merge);
    replace_branch(graph, block, merge, &selections);
    Some(())
}
