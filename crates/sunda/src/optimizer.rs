//! The optimizing compiler, put together from its crates, and the same compiler with someone looking on.

#[cfg(test)]
mod round_trip_tests;

use sunda_backend::Intervals;
use sunda_inspect::{Explorer, History, Snapshot, Sources};
use sunda_ir::StructuredGraph;
use sunda_meta::{CompileError, Host, OptimizeRequest, OptimizedCode, OptimizingCompiler};
use sunda_opt::{PHASES, PhaseContext, PhaseSuite};

use crate::dump::Dumper;

/// The formats of a [`View`].
pub const FORMATS: &[&str] = &["text", "dot", "json", "bgv", "svg", "html"];

pub struct Optimizer {
    pub dumper: Option<Dumper>,
}

impl OptimizingCompiler for Optimizer {
    fn compile(&self, host: &dyn Host, request: &OptimizeRequest) -> Result<OptimizedCode, CompileError> {
        let start = std::time::Instant::now();
        let code = match &self.dumper {
            Some(dumper) if dumper.wants(&host.method_name(request.method)) => dumper.compile(host, request),
            _ => finish(PhaseSuite::default().run(host, request)?, None),
        }?;
        if host.staging(request.method).is_some() {
            tracing::debug!(
                target: "sunda::specialize",
                nanoseconds = start.elapsed().as_nanos() as u64,
                instructions = sunda_inspect::instruction_count(&code.machine),
                "compiled"
            );
        }
        Ok(code)
    }
}

fn finish(mut context: PhaseContext<'_>, intervals: Option<&mut Intervals>) -> Result<OptimizedCode, CompileError> {
    let (flow, host, method) = (context.flow(), context.graph.host, context.request.method);
    tracing::trace!(target: "sunda::graph", "{}\n{}", host.method_name(method), context.graph);
    let code = sunda_backend::compile_observed(&context.graph, &flow, &context.request, intervals)?;
    tracing::trace!(target: "sunda::listing", "{}", sunda_inspect::listing(host, method, &code.machine));
    Ok(code)
}

/// The names of the phases, in their order.
pub fn phases() -> Vec<&'static str> {
    PHASES.iter().filter(|phase| phase.writes_graph()).map(|phase| phase.name).collect()
}

/// What to show of a compilation.
pub struct View<'a> {
    /// One of [`phases`], or `all`.
    pub phase: Option<&'a str>,
    pub format: &'a str,
    pub sources: &'a Sources,
}

impl View<'_> {
    /// The code, which is the same as without a view, and the document.
    pub fn compile(
        &self,
        host: &dyn Host,
        request: &OptimizeRequest,
    ) -> Result<(OptimizedCode, Vec<u8>), CompileError> {
        if self.format == "html" {
            return self.explore(host, &OptimizeRequest { notes: true, ..*request });
        }
        let wanted = self.phase.unwrap_or(if self.format == "bgv" { "all" } else { PHASES[PHASES.len() - 1].name });
        let (name, mut text, mut documents, mut snapshots) =
            (host.method_name(request.method), Vec::new(), Vec::new(), Vec::new());
        let mut observer = |graph: &StructuredGraph<'_>| {
            if wanted != "all" {
                if graph.phase.split('/').next() != Some(wanted) {
                    return;
                }
                // A phase's result is that of its last round and follow-up.
                (text, documents, snapshots) = Default::default();
            }
            match self.format {
                "json" => documents.push(sunda_inspect::graph_json(graph)),
                "bgv" | "svg" => snapshots.push(Snapshot::of(graph)),
                "dot" => text.push(sunda_inspect::graph_dot(graph)),
                _ => text.push(format!("{} after {}\n{graph}", name.escape_debug(), graph.phase)),
            }
        };
        let context = PhaseSuite { observer: Some(&mut observer), watcher: None }.run(host, request)?;
        let document = match self.format {
            "json" => sunda_inspect::json_document(documents).into(),
            "bgv" => sunda_inspect::graph_bgv(host, request.method, &snapshots),
            "svg" => sunda_inspect::graph_svg(&name, &snapshots).into(),
            _ => text.join("\n").into(),
        };
        Ok((finish(context, None)?, document))
    }

    fn explore(&self, host: &dyn Host, request: &OptimizeRequest) -> Result<(OptimizedCode, Vec<u8>), CompileError> {
        let (history, mut intervals) = (&History::default(), Intervals::default());
        let (code, remarks) = sunda_inspect::collect_remarks(request.method, || {
            let observer = &mut |graph: &StructuredGraph<'_>| history.end_phase(graph);
            let context = PhaseSuite { observer: Some(observer), watcher: Some(history) }.run(host, request)?;
            finish(context, Some(&mut intervals))
        });
        let (code, remarks, intervals) = (code?, &remarks, &intervals);
        let explorer =
            Explorer { host, request, history, intervals, code: &code.machine, remarks, sources: self.sources };
        let page = explorer.page(self.phase);
        Ok((code, page.into()))
    }
}
