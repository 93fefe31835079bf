//! Remarks on what the optimizer left in the graph: dispatches, allocations, range checks, and guesses that failed.
//!
//! They are made only if someone listens, and from a copy of the graph, so that listening never changes the code.

use std::collections::BTreeSet;

use sunda_ir::{BlockId, ControlFlow, NodeId, Op, StructuredGraph};
use sunda_meta::{Dispatch, Fault, MethodId, Position, Reason};

use crate::analysis::PhaseContext;
use crate::loops::LoopEditor;

/// The methods and bytecode indices of the graph's allocations.
pub fn allocations(graph: &StructuredGraph<'_>) -> BTreeSet<(MethodId, u32)> {
    let allocates = |&node: &NodeId| matches!(graph.op(node), Op::New(_) | Op::NewArray(_) | Op::Box(..));
    let positions = graph.node_ids().filter(allocates).map(|node| graph.position_of(node));
    positions.map(|position| (position.method, position.bci)).collect()
}

pub fn run(context: &PhaseContext<'_>) {
    let (graph, request) = (&context.graph, &context.request);
    for &(method, bci) in context.parsed_allocations.difference(&allocations(graph)) {
        graph.remark(Position { method, bci }, || "allocation removed: the object never escapes".into());
    }
    let (flow, mut scratch) = (ControlFlow::new(graph), graph.clone());
    scratch.watcher = None;
    let mut methods = BTreeSet::from([graph.method]);
    for &block in &flow.order {
        for node in graph.body(block) {
            methods.insert(graph.position_of(node).method);
            let text = match graph.op(node) {
                Op::Call { call, .. } if call.dispatch != Dispatch::Direct => {
                    let reason = match request.speculate {
                        true => "it has several targets, and this path is for receivers that no test picks out",
                        false => "it may have several targets, and there is no profile to choose one",
                    };
                    format!("not inlined: {}, because {reason}", graph.host.method_name(call.method))
                }
                Op::Call { call, .. } if graph.host.body(call.method).is_none() => {
                    format!("not inlined: {}, because it has no bytecode", graph.host.method_name(call.method))
                }
                Op::New(_) | Op::NewArray(_) | Op::NewMultiArray(_) | Op::Box(..) => {
                    format!("allocation kept: {}", why_allocated(graph, node))
                }
                Op::Guard { speculation, .. } if speculation.reason == Reason::Fault(Fault::IndexOutOfBounds) => {
                    format!("range check kept: {}", why_checked(&mut scratch, &flow, block, graph.input(node, 0)))
                }
                Op::CreateFault(Fault::IndexOutOfBounds) => {
                    let Position { method, bci } = graph.position_of(node);
                    match graph.host.failures(method).contains(&(bci, Reason::Fault(Fault::IndexOutOfBounds))) {
                        true => "range check kept: it has failed before, so the code throws without deoptimizing",
                        false => "range check kept: the program may catch its exception, so the code throws it",
                    }
                    .into()
                }
                _ => continue,
            };
            graph.remark(graph.position_of(node), || text);
        }
    }
    for method in methods {
        for (bci, reason) in graph.host.failures(method) {
            graph.remark(Position { method, bci }, || format!("guard failed: {}", what_failed(reason)));
        }
    }
}

fn why_checked(graph: &mut StructuredGraph<'_>, flow: &ControlFlow, block: BlockId, condition: NodeId) -> &'static str {
    let Some(id) = flow.loop_of(block).some() else { return "nothing proves that the index is within the array" };
    match LoopEditor::new(graph, flow, id) {
        Some(mut editor) if matches!(editor.graph.op(condition), Op::Compare(_)) => {
            editor.why_checked(block, condition)
        }
        _ => "it cannot be made before the loop",
    }
}

/// The first use that needs the object to exist.
fn why_allocated(graph: &StructuredGraph<'_>, allocation: NodeId) -> String {
    let mut aliases = vec![allocation];
    let mut merges = false;
    while let Some(alias) = aliases.pop() {
        for (user, index) in graph.uses(alias) {
            return match graph.op(user) {
                Op::Pi(_) if index == 0 => {
                    aliases.push(user);
                    continue;
                }
                Op::Phi | Op::Select => {
                    merges = true;
                    continue;
                }
                Op::Return => "it is returned".into(),
                Op::Throw => "it is thrown".into(),
                Op::Call { call, .. } => {
                    format!("it is passed to {}, which is not inlined", graph.host.method_name(call.method))
                }
                Op::Store { .. } if index == 2 && graph.input(user, 0).is_none() => {
                    "it is stored in a static field".into()
                }
                Op::Store { .. } if index == 2 => "it is stored in another object".into(),
                Op::Raw { .. } => "it is accessed through Unsafe".into(),
                _ => continue,
            };
        }
    }
    match graph.op(allocation) {
        Op::NewMultiArray(_) => "it has several dimensions",
        Op::NewArray(_) if graph.as_integer(graph.input(allocation, 0)).is_none() => "its length is not a constant",
        _ if merges => "it meets other objects where paths join",
        Op::NewArray(_) => "the array is long, or is copied, or has an index that is not a constant",
        _ => "its identity is needed",
    }
    .into()
}

fn what_failed(reason: Reason) -> &'static str {
    match reason {
        Reason::Fault(Fault::NullPointer) => "the reference was null",
        Reason::Fault(Fault::IndexOutOfBounds) => "the index was out of bounds",
        Reason::Fault(Fault::DivisionByZero) => "the divisor was zero",
        Reason::Fault(Fault::ClassCast) => "the cast did not hold",
        Reason::Fault(Fault::ArrayStore) => "the array refused the element",
        Reason::Fault(Fault::NegativeArraySize) => "the length was negative",
        Reason::Exception => "an exception came out of this instruction",
        Reason::Unreached => "a path that the profile had never seen was taken",
        Reason::Type => "an object was of a class that the profile had never seen",
        Reason::Intrinsic => "the arguments did not suit the intrinsic's fast form",
        Reason::LoopPredicate => "a check that was moved before this loop did not hold",
        Reason::PathPredicate => "a check that only some iterations make did not hold before this loop",
        Reason::Alias => "two arrays or objects that this loop accesses were one",
        Reason::LoopLimit => "the loop's counter could overflow",
        Reason::WideCounter => "the loop's counter did not fit an int",
        Reason::BothSides => "a check on one side of this branch did not hold when it was made for both",
        Reason::ShortLoop => "the loop was too long to run without a poll",
        Reason::Unresolved => "the instruction was reached before its class was loaded",
        Reason::Jam => "several iterations of this loop could not run their inner loops as one",
        Reason::MergedRange => "one of the bounds checks that were merged into this one did not hold",
    }
}
