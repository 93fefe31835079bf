//! Every phase that runs, in order.

use sunda_ir::Stage::{self, High, Low};
use sunda_meta::{CompileError, Host, OptimizeRequest};
use sunda_parser::GraphBuilderPhase;

use super::remarks;
use crate::analysis::PhaseContext;
use crate::control::branches::flattening;
use crate::control::{branches, conditions, ranges, simplify, tables, threading};
use crate::loops::{carrying, hoisting, narrowing, peeling, predication, stamps, unrolling, unswitching};
use crate::lowering::{allocations, barriers, nulls};
use crate::memory::{loads, words};
use crate::scalar::{reassociation, sinking};
use crate::vectorize::jamming;
use crate::{escape, inlining, lowering, vectorize};
use Action::{Build, Report, Transform};

#[rustfmt::skip]
pub const PHASES: &[Phase] = &[
    Phase::new("parse",           High, Build(parse)).required(),
    Phase::new("simplify",        High, Transform(simplify::run)).required(),
    Phase::new("compare",         High, Transform(branches::run_for_comparisons)),
    Phase::new("unroll-wholly",   High, Transform(unrolling::unroll_wholly)),
    Phase::new("thread-objects",  High, Transform(threading::run_for_allocations)),
    Phase::new("escape",          High, Transform(escape::run)),
    Phase::new("thread-jumps",    High, Transform(threading::run)),
    Phase::new("loads",           High, Transform(loads::run)),
    Phase::new("loop-stamps",     High, Transform(stamps::run)),
    Phase::new("conditions",      High, Transform(conditions::run_before_hoisting)),
    Phase::new("hoist",           High, Transform(hoisting::run)),
    Phase::new("unswitch",        High, Transform(unswitching::run)).rounds(3).then(AFTER_UNSWITCH),
    Phase::new("peel",            High, Transform(peeling::run)).then(AFTER_PEEL),
    Phase::new("narrow",          High, Transform(narrowing::run)),
    Phase::new("bounds",          High, Transform(conditions::run_after_loops)),
    Phase::new("predicate",       High, Transform(predication::run)),
    Phase::new("late-hoist",      High, Transform(hoisting::run_in_nests)),
    Phase::new("late-loads",      High, Transform(loads::run_after_loops)),
    Phase::new("late-conditions", High, Transform(conditions::run_after_loops)),
    Phase::new("tabulate",        High, Transform(tables::run)),
    Phase::new("carry",           High, Transform(carrying::run)),
    Phase::new("remarks",         High, Report(remarks::run)),
    Phase::new("select",          High, Transform(branches::run)),
    Phase::new("vectorize",       High, Transform(vectorize::run)),
    Phase::new("jam",             High, Transform(jamming::run)).then(AFTER_JAM),
    Phase::new("flatten",         High, Transform(flattening::run)).then(AFTER_FLATTEN),
    Phase::new("unroll-partly",   High, Transform(unrolling::unroll_partly)),
    Phase::new("merge-ranges",    High, Transform(ranges::run)),
    Phase::new("words",           High, Transform(words::run)),
    Phase::new("lower",           High, Transform(lowering::run)).required(),
    Phase::new("reassociate",     Low,  Transform(reassociation::run)),
    Phase::new("allocations",     Low,  Transform(allocations::run)),
    Phase::new("barriers",        Low,  Transform(barriers::run)),
    Phase::new("null-checks",     Low,  Transform(nulls::run)),
    Phase::new("sink",            Low,  Transform(sinking::run)),
    Phase::new("dead-code",       Low,  Transform(simplify::run)).required(),
];

/// The copies of a loop decide conditions, which leaves more of it invariant.
const AFTER_UNSWITCH: &[Phase] = &[
    Phase::new("unswitch/conditions", High, Transform(conditions::run_before_hoisting)),
    Phase::new("unswitch/hoist", High, Transform(hoisting::run)),
];
const AFTER_PEEL: &[Phase] = &[
    Phase::new("peel/conditions", High, Transform(conditions::run_before_hoisting)),
    Phase::new("peel/hoist", High, Transform(hoisting::run)),
];
/// The jammed iterations share loads and checks.
const AFTER_JAM: &[Phase] = &[
    Phase::new("jam/loads", High, Transform(loads::run)),
    Phase::new("jam/conditions", High, Transform(conditions::run)),
    Phase::new("jam/hoist", High, Transform(hoisting::run)),
];
/// Both arms of a branch may have had the same check or load.
const AFTER_FLATTEN: &[Phase] = &[
    Phase::new("flatten/conditions", High, Transform(conditions::run_before_hoisting)),
    Phase::new("flatten/loads", High, Transform(loads::run)),
    Phase::new("flatten/carry", High, Transform(carrying::run)),
];

/// A row of [`PHASES`].
pub struct Phase {
    /// The name of a follow-up starts with that of its phase and a slash.
    pub name: &'static str,
    /// The stage of the graph that it takes.
    pub stage: Stage,
    /// It runs at every optimization level, since the back end depends on it.
    pub is_required: bool,
    /// The phases that run after it if it has changed the control flow.
    pub follow_ups: &'static [Phase],
    /// It is repeated with its follow-ups while it changes the control flow, up to this many runs.
    pub(super) max_rounds: usize,
    pub(super) action: Action,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Creates the graph. Only the first row does.
    Build(for<'h> fn(&'h dyn Host, &OptimizeRequest) -> Result<PhaseContext<'h>, CompileError>),
    Transform(fn(&mut PhaseContext<'_>)),
    /// Reads the graph, and runs only if remarks are enabled.
    Report(fn(&PhaseContext<'_>)),
}

impl Phase {
    const fn new(name: &'static str, stage: Stage, action: Action) -> Self {
        Self { name, stage, is_required: false, follow_ups: &[], max_rounds: 1, action }
    }

    const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    const fn rounds(self, max_rounds: usize) -> Self {
        Self { max_rounds, ..self }
    }

    const fn then(self, follow_ups: &'static [Self]) -> Self {
        Self { follow_ups, ..self }
    }

    /// Whether it writes the graph. An observer sees only such phases.
    pub const fn writes_graph(&self) -> bool {
        !matches!(self.action, Report(_))
    }
}

fn parse<'h>(host: &'h dyn Host, request: &OptimizeRequest) -> Result<PhaseContext<'h>, CompileError> {
    let mut context = PhaseContext::new(GraphBuilderPhase::build(host, request, inlining::decide)?, request);
    if context.graph.wants_remarks() {
        context.parsed_allocations = remarks::allocations(&context.graph);
    }
    Ok(context)
}
