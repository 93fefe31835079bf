//! Runs a loop's first iteration before it, where that simplifies all the others: a variable has one value from then
//! on, or an invariant check that may not be guessed before the loop has been made.

use sunda_ir::{ControlFlow, LoopId, Op, Rule, Stamp, StructuredGraph};

use super::copying::{append_copy, attach, close_all, detach, entry_node, state_with};
use super::{HOT, LoopEditor};
use crate::analysis::PhaseContext;
use crate::control::duplication::{Region, leading_poll};
use crate::control::simplify::simplify;

/// The instructions of one loop, and of all the copies in one graph.
const MAX_SIZE: usize = 80;
const MAX_GROWTH: usize = 400;
const FEWEST_ITERATIONS: f64 = 4.0;

pub fn run(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    let (graph, mut budget) = (&mut context.graph, MAX_GROWTH);
    let chosen: Vec<_> = flow.loops.ids().filter(|&id| choose(graph, &flow, id, &mut budget).is_some()).collect();
    if chosen.is_empty() {
        return;
    }
    for (mut region, id) in close_all(graph, &flow, chosen.iter().copied()).into_iter().zip(chosen) {
        graph.report(Rule::Peel);
        let (found, entry) = (&flow.loops[id], entry_node(graph, &flow, id).expect("the loop could be edited"));
        graph.delete(entry);
        region.prepare(graph);
        let (mut end, mut values) = detach(graph, found.header);
        append_copy(graph, &region, found.latch, &mut end, &mut values);
        let state = state_with(graph, &region, &values).expect("the loop starts with its poll");
        graph.append(graph.block(found.header).predecessors[0], Op::LoopEntry, &[state], Stamp::Void);
        attach(graph, found.header, end, &values);
    }
    simplify(graph);
}

fn choose(graph: &mut StructuredGraph<'_>, flow: &ControlFlow, id: LoopId, budget: &mut usize) -> Option<()> {
    let found = &flow.loops[id];
    let is_hot = found.iterations >= FEWEST_ITERATIONS && flow.frequency(found.header) >= HOT;
    (found.is_innermost && is_hot && leading_poll(graph, found.header).is_some()).then_some(())?;
    LoopEditor::new(graph, flow, id)?.gains_by_peeling().then_some(())?;
    let size = Some(Region::size(graph, flow.blocks_of(id), MAX_SIZE)).filter(|&size| size <= MAX_SIZE)?;
    *budget = budget.checked_sub(size)?;
    Some(())
}

impl LoopEditor<'_, '_> {
    fn gains_by_peeling(&mut self) -> bool {
        let (flow, found) = (self.flow, &self.flow.loops[self.id]);
        let is_tested =
            |&phi: &_| self.graph.users(phi).any(|user| matches!(self.graph.op(user), Op::Compare(_) | Op::Branch));
        let tested = self.graph.phis(found.header).filter(is_tested).map(|phi| self.graph.input(phi, 1));
        let always = self.own_blocks().filter(|&block| flow.dominates(block, found.latch));
        let guards = always
            .flat_map(|block| self.graph.body(block))
            .filter(|&node| matches!(self.graph.op(node), Op::Guard { .. }));
        let values: Vec<_> = tested.chain(guards.map(|guard| self.graph.input(guard, 0))).collect();
        values.into_iter().any(|value| self.is_invariant(value))
    }
}
