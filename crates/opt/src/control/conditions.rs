//! Removes the guards, branches and class initializations that dominating ones decide.

use sunda_ir::{DominatorMap, NodeId, Op, Rule, StructuredGraph};

use crate::analysis::PhaseContext;
use crate::analysis::facts::{Facts, Proof};
use crate::control::simplify::{remove_dead_code, tidy_blocks};

pub fn run_after_loops(context: &mut PhaseContext<'_>) {
    if !context.flow().loops.is_empty() {
        run(context);
    }
}

/// Leaves the guards in loops that take several facts to decide: in its place, such a guard would pin what it anchors,
/// which might have left the loop with it.
pub fn run_before_hoisting(context: &mut PhaseContext<'_>) {
    eliminate(context, false);
}

pub fn run(context: &mut PhaseContext<'_>) {
    eliminate(context, true);
}

fn eliminate(context: &mut PhaseContext<'_>, pins_in_loops: bool) {
    let flow = context.flow();
    let (graph, mut facts, mut initialized) = (&mut context.graph, Facts::default(), DominatorMap::default());
    for block in flow.dominator_preorder() {
        facts.enter(graph, &flow, block);
        initialized.enter(&flow, block);
        for index in 0..graph.block(block).body.len() {
            let node = graph.block(block).body[index];
            match graph.op(node) {
                Op::Guard { expected, .. } => {
                    examine_guard(graph, &mut facts, node, expected, pins_in_loops || flow.loop_of(block).is_none())
                }
                Op::Initialize(class) if initialized.get(class).is_some() => {
                    graph.report(Rule::DominatedCondition);
                    graph.delete(node);
                }
                Op::Initialize(class) => initialized.insert(class, ()),
                _ => {}
            }
        }
        let terminator = graph.block(block).terminator;
        if graph.op(terminator) == Op::Branch
            && let Some(Proof { holds, .. }) = facts.decide(graph, graph.input(terminator, 0))
        {
            graph.report(Rule::DominatedCondition);
            let outcome = graph.int(holds.into());
            graph.set_input(terminator, 0, outcome);
        }
    }
    tidy_blocks(graph);
    if graph.shape() != flow.shape {
        remove_dead_code(graph);
    }
}

fn examine_guard(graph: &mut StructuredGraph<'_>, facts: &mut Facts, guard: NodeId, expected: bool, may_pin: bool) {
    let condition = graph.input(guard, 0);
    let Some(proof) = facts.decide(graph, condition).filter(|proof| may_pin || proof.anchor.is_some()) else {
        return facts.learn(graph, condition, expected, guard);
    };
    graph.report(Rule::DominatedCondition);
    match proof.anchor.filter(|&anchor| !graph.is_dead(anchor)) {
        _ if proof.holds != expected => {
            let outcome = graph.int(proof.holds.into());
            graph.set_input(guard, 0, outcome);
        }
        Some(anchor) => {
            graph.replace(guard, anchor);
            // The `Pi`s of the two guards become one, and so do the lengths and tests that use them.
            graph.canonicalize_values();
        }
        // Several facts decided it, and any of them might leave a loop without the others. A plain anchor stays.
        None => {
            graph.delete(guard);
            graph.set_op(guard, Op::Begin);
        }
    }
}
