//! The state that a phase works on.

use std::collections::BTreeSet;
use std::rc::Rc;

use sunda_ir::{ControlFlow, StructuredGraph};
use sunda_meta::{MethodId, OptimizeRequest};

/// A graph, the request that it is compiled for, and the analyses that are cached between phases.
pub struct PhaseContext<'h> {
    pub graph: StructuredGraph<'h>,
    pub request: OptimizeRequest,
    /// The instructions that the earlier rounds of the current phase have added.
    pub(crate) code_growth: usize,
    /// The method and bytecode index of each allocation in the parser's graph. Empty unless remarks are enabled.
    pub(crate) parsed_allocations: BTreeSet<(MethodId, u32)>,
    flow: Option<Rc<ControlFlow>>,
}

impl<'h> PhaseContext<'h> {
    pub fn new(graph: StructuredGraph<'h>, request: &OptimizeRequest) -> Self {
        Self { graph, request: *request, code_growth: 0, parsed_allocations: BTreeSet::new(), flow: None }
    }

    /// The analysis of the blocks as they are now.
    pub fn flow(&mut self) -> Rc<ControlFlow> {
        self.flow.take_if(|flow| flow.shape != self.graph.shape());
        self.flow.get_or_insert_with(|| Rc::new(ControlFlow::new(&self.graph))).clone()
    }
}
