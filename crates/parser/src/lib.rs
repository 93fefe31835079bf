//! Builds the graph from bytecode, inlining as it goes, so that a callee sees its caller's constants and stamps.
//!
//! Blocks are parsed in reverse postorder, each once, from the frames that reach it; one that none reaches is skipped.

#![forbid(unsafe_code)]

mod access;
mod boxes;
mod calls;
mod checks;
mod control;
mod copies;
mod frame;
mod handles;
mod intrinsics;
mod method;
mod numeric;
mod parser;
mod selector;
mod staging;
mod walk;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use sunda_ir::StructuredGraph;
use sunda_meta::{CompileError, Host, MethodId, OptimizeRequest};

use method::MethodFacts;
use parser::BytecodeParser;

/// A graph may have this many nodes and edges together, which bounds the compiler's time and memory.
pub const MAX_GRAPH_SIZE: usize = 8 << 20;

/// A call whose target is known and has bytecode.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    pub callee_bytes: usize,
    /// How many calls are being inlined around it, and how many of those frames run the callee.
    pub depth: usize,
    pub recursion: usize,
    /// How often it runs for each entry to the compilation.
    pub frequency: f64,
    /// Whether the callee's own profile shows which of its paths matter.
    pub is_profiled: bool,
    pub callee_has_loops: bool,
    /// The size of the callee's own optimized code, with all that was inlined there.
    pub callee_code_bytes: Option<u32>,
    /// The greatest frequency of a block that has been parsed, or is in a method being parsed.
    pub hottest: f64,
    /// How many arguments are constants or newly allocated.
    pub known_arguments: usize,
    pub graph_nodes: usize,
    /// Whether the library says that the callee must be inlined, or must not be.
    pub hint: Option<bool>,
}

/// Decides whether to inline. Either outcome gives its reason.
pub type InliningPolicy = fn(&CallSite) -> Result<&'static str, &'static str>;

/// The state of one compilation's parse, which the parsers of inlined methods share.
pub struct GraphBuilderPhase<'h> {
    graph: StructuredGraph<'h>,
    request: OptimizeRequest,
    policy: InliningPolicy,
    methods: FxHashMap<MethodId, Rc<MethodFacts<'h>>>,
    /// The methods being parsed, the outermost first.
    active: Vec<MethodId>,
    /// The primitive value in each object that a `valueOf` gave.
    boxes: FxHashMap<sunda_ir::NodeId, sunda_ir::NodeId>,
    /// Once there is an allocation that might be removed, each effect and merge is followed by a checkpoint.
    needs_checkpoints: bool,
    /// The greatest frequency of a block so far.
    hottest: f64,
    staging: staging::Staging,
}

impl<'h> GraphBuilderPhase<'h> {
    pub fn build(
        host: &'h dyn Host,
        request: &OptimizeRequest,
        policy: InliningPolicy,
    ) -> Result<StructuredGraph<'h>, CompileError> {
        let graph = StructuredGraph::new(host, request.method);
        let mut phase = Self {
            graph,
            request: *request,
            policy,
            methods: FxHashMap::default(),
            boxes: FxHashMap::default(),
            active: Vec::new(),
            needs_checkpoints: false,
            hottest: 1.0,
            staging: Default::default(),
        };
        let root = MethodFacts::new(host, request.method, request.osr.map_or(0, |osr| osr.bci), request.speculate)?;
        BytecodeParser::parse_root(&mut phase, &root)?;
        Ok(phase.graph)
    }

    fn facts(&mut self, method: MethodId) -> Option<Rc<MethodFacts<'h>>> {
        if !self.methods.contains_key(&method) {
            let facts = MethodFacts::new(self.graph.host, method, 0, self.request.speculate).ok()?;
            self.methods.insert(method, Rc::new(facts));
        }
        self.methods.get(&method).cloned()
    }
}
