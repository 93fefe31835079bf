//! Moves an invariant branch or switch before its loop. Each side gets a copy of the loop in which the outcome is known.

use sunda_ir::{BlockId, ControlFlow, LoopId, NodeId, Op, Rule, Stamp, StructuredGraph};

use super::copying::{Header, append_copy, close_all, detach, entry_node};
use super::{HOT, LoopEditor};
use crate::analysis::PhaseContext;
use crate::control::duplication::Region;
use crate::control::simplify::simplify;

const MAX_SIDES: usize = 8;
/// The instructions of one loop, and of all the copies in one graph.
const MAX_SIZE: usize = 120;
const MAX_GROWTH: usize = 900;
const FEWEST_ITERATIONS: f64 = 6.0;
/// The share of the iterations that have to reach the split.
const FREQUENT: f64 = 0.25;

/// Takes one split out of each loop. The phase table repeats it.
pub fn run(context: &mut PhaseContext<'_>) {
    let mut budget = MAX_GROWTH - context.code_growth;
    let flow = context.flow();
    let graph = &mut context.graph;
    // The hottest loops come first, while the budget lasts.
    let mut loops: Vec<_> = flow.loops.ids().collect();
    let heat = |id: LoopId| flow.frequency(flow.loops[id].header);
    loops.sort_by(|&x, &y| heat(y).total_cmp(&heat(x)));
    let mut chosen: Vec<_> =
        loops.into_iter().filter_map(|id| Some((id, choose(graph, &flow, id, &mut budget)?))).collect();
    if chosen.is_empty() {
        return;
    }
    chosen.sort_by_key(|&(id, _)| id);
    let regions = close_all(graph, &flow, chosen.iter().map(|&(id, _)| id));
    for ((id, split), region) in chosen.into_iter().zip(regions) {
        graph.report(Rule::Unswitch);
        unswitch(graph, &flow, id, region, split);
    }
    graph.remove_unreachable_blocks();
    simplify(graph);
    context.code_growth = MAX_GROWTH - budget;
}

/// The most frequent block that ends in an invariant split, if the loop is worth its copies.
fn choose(graph: &mut StructuredGraph<'_>, flow: &ControlFlow, id: LoopId, budget: &mut usize) -> Option<BlockId> {
    let (found, blocks) = (&flow.loops[id], flow.blocks_of(id));
    (found.is_innermost && found.iterations >= FEWEST_ITERATIONS && flow.frequency(found.header) >= HOT)
        .then_some(())?;
    let frequent =
        || blocks.iter().copied().filter(|&block| flow.frequency(block) >= FREQUENT * flow.frequency(found.header));
    // Beside a call, a branch that always goes the same way costs nothing.
    if frequent().any(|block| graph.body(block).any(|node| matches!(graph.op(node), Op::Call { .. }))) {
        return None;
    }
    let mut editor = LoopEditor::new(graph, flow, id)?;
    let splits = frequent().filter(|&block| {
        let (terminator, sides) = (editor.graph.block(block).terminator, editor.graph.block(block).successors.len());
        matches!(editor.graph.op(terminator), Op::Branch | Op::Switch(_))
            && sides <= MAX_SIDES
            && editor.is_invariant(editor.graph.input(terminator, 0))
    });
    let split = splits.min_by(|&x, &y| flow.frequency(y).total_cmp(&flow.frequency(x)))?;
    drop(editor);
    let size = Some(Region::size(graph, blocks, MAX_SIZE)).filter(|&size| size <= MAX_SIZE)?;
    let copies = graph.block(split).successors.iter().filter(|&&side| flow.contains(id, side)).count();
    *budget = budget.checked_sub(1 + size * (copies - 1))?;
    Some(split)
}

fn unswitch(graph: &mut StructuredGraph<'_>, flow: &ControlFlow, id: LoopId, mut region: Region, split: BlockId) {
    let (found, entry) = (&flow.loops[id], entry_node(graph, flow, id).expect("the loop could be edited"));
    let (state, position, terminator) = (graph.state(entry), graph.position_of(entry), graph.block(split).terminator);
    let key = graph.input(terminator, 0);
    graph.delete(entry);
    region.prepare(graph);
    let (before, starts) = detach(graph, found.header);
    graph.position = graph.position_of(terminator);
    graph.terminate(before, graph.op(terminator), &[key]);
    for (index, side) in graph.block(split).successors.clone().into_iter().enumerate() {
        let arm = graph.add_successor(before, graph.block(side).probability);
        graph.position = position;
        graph.append(arm, Op::LoopEntry, &[state], Stamp::Void);
        let header = Header::open(graph, &region, arm, &starts);
        let (mut end, mut values) = (header.block, header.phis.clone());
        let copy = append_copy(graph, &region, found.latch, &mut end, &mut values);
        header.close(graph, end, &values);
        if graph.op(terminator) == Op::Branch {
            move_anchors(graph, key, index == 0, [copy.blocks[&side], arm]);
        }
        graph.keep_successor(copy.blocks[&split], index);
    }
}

/// What the condition says of an object now holds before the loop.
fn move_anchors(graph: &mut StructuredGraph<'_>, condition: NodeId, holds: bool, blocks: [BlockId; 2]) {
    let Some((object, learned)) = graph.learned(condition, holds) else { return };
    let [old, new] = blocks.map(|block| graph.block(block).begin);
    let follows = |&user: &NodeId| matches!(graph.op(user), Op::Pi(stamp) if graph.original(user) == object && learned.implies(stamp, graph.host));
    graph.users(old).filter(follows).collect::<Vec<_>>().into_iter().for_each(|pi| graph.set_input(pi, 1, new));
}
