//! Runs the phases of the table, and verifies the graph and shows it to an observer after each run.

use sunda_ir::{StructuredGraph, Watcher};
use sunda_meta::{CompileError, Host, OptimizationLevel, OptimizeRequest};

use super::table::{Action, PHASES, Phase};
use crate::analysis::PhaseContext;

/// The phase runner, with the hooks that look at a compilation.
#[derive(Default)]
pub struct PhaseSuite<'o, 'h> {
    /// Sees the graph after each run of a phase, whose name is [`StructuredGraph::phase`].
    pub observer: Option<&'o mut dyn FnMut(&StructuredGraph<'h>)>,
    /// Sees the graph before each rewrite of the phases that follow parsing.
    pub watcher: Option<&'h dyn Watcher>,
}

impl<'h> PhaseSuite<'_, 'h> {
    /// Parses a method and optimizes it.
    pub fn run(&mut self, host: &'h dyn Host, request: &OptimizeRequest) -> Result<PhaseContext<'h>, CompileError> {
        let [first @ Phase { action: Action::Build(build), .. }, rest @ ..] = PHASES else {
            unreachable!("the first phase builds the graph")
        };
        let mut context = create_span(first).in_scope(|| build(host, request))?;
        self.conclude(&context)?;
        context.graph.watcher = self.watcher;
        for phase in rest.iter().filter(|phase| phase.is_required || request.policy.level == OptimizationLevel::Full) {
            self.run_phase(phase, &mut context)?;
        }
        Ok(context)
    }

    /// Runs one row of the table after the first, with its rounds and follow-ups. Each round ends with the graph in canonical form.
    pub fn run_phase(&mut self, phase: &Phase, context: &mut PhaseContext<'h>) -> Result<(), CompileError> {
        context.code_growth = 0;
        for _ in 0..phase.max_rounds {
            if !self.run_once(phase, context, true)? {
                break;
            }
            for (count, follow_up) in (1..).zip(phase.follow_ups) {
                self.run_once(follow_up, context, count == phase.follow_ups.len())?;
            }
        }
        Ok(())
    }

    /// Returns whether the phase changed the control flow.
    fn run_once(
        &mut self,
        phase: &Phase,
        context: &mut PhaseContext<'h>,
        canonicalizes: bool,
    ) -> Result<bool, CompileError> {
        assert_eq!(phase.stage, context.graph.stage, "the phase {} got a graph of another stage", phase.name);
        let transform = match phase.action {
            Action::Build(_) => panic!("the phase {} takes no graph", phase.name),
            Action::Transform(transform) => transform,
            Action::Report(report) => {
                if context.graph.wants_remarks() {
                    report(context);
                }
                return Ok(false);
            }
        };
        context.graph.phase = phase.name;
        let (span, shape) = (create_span(phase).entered(), context.graph.shape());
        transform(context);
        let has_changed = context.graph.shape() != shape;
        if canonicalizes {
            context.graph.canonicalize();
        }
        drop(span);
        self.conclude(context).map(|()| has_changed)
    }

    fn conclude(&mut self, PhaseContext { graph, request, .. }: &PhaseContext<'h>) -> Result<(), CompileError> {
        if request.check {
            graph.verify().map_err(|fault| CompileError::Check(format!("after the phase {}: {fault}", graph.phase)))?;
        }
        if let Some(observer) = &mut self.observer {
            observer(graph);
        }
        if graph.host.is_cancelled() { Err(CompileError::Cancelled) } else { Ok(()) }
    }
}

fn create_span(phase: &Phase) -> tracing::Span {
    tracing::trace_span!(target: "sunda::phase", "phase", name = phase.name)
}
