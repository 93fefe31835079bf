//! The partial evaluator. Within a [staged](sunda_meta::SpecializationProvider::staging) method and all that is inlined into it, the
//! parser trusts final fields and frozen arrays, inlines calls on constants, and parses loops in contexts; the
//! canonicalizer does the rest. Frame states still describe the general code, so deoptimization needs nothing new.

mod dependence;
mod expansion;
mod fresh;
mod wiring;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use sunda_bytecode::BlockId;
use sunda_ir::{NodeId, Op, Rule};
use sunda_meta::{AccessFlags, Captured, Constant, FieldInfo, Kind, Likeness, MethodId, ObjectId, layout};

use crate::parser::BytecodeParser;
use dependence::LoopDependence;
pub use expansion::Expansion;
pub use fresh::Contents;

/// The size of the graph past which calls and loops are left in place, and how many nodes all trials may waste.
const MAX_NODES: usize = 60_000;
const MAX_WASTED_NODES: usize = 120_000;
/// How deep calls on constants nest. It bounds the parser's own stack.
const MAX_DEPTH: usize = 100;
/// Recursion on the same objects may never end, so it gets less.
const MAX_RECURSION: usize = 32;
const MAX_RECURSIVE_NODES: usize = 6000;
/// The largest body that is inlined for the sake of constant numbers alone.
const MAX_NUMERIC_BYTES: usize = 600;
/// The most machine code that a caller copies by inlining a staged method.
const MAX_INLINED_CODE_BYTES: u32 = 3000;

/// The parts of the class library that fold. The others are inlined as in any other code.
const FOLDING_LIBRARY: &[&str] = &[
    "java/lang/String",
    "java/lang/Enum",
    "java/util/ImmutableCollections",
    "java/util/function/",
    "java/util/Comparator",
    "java/util/Objects",
    "java/util/Optional",
    "java/lang/Iterable",
    "jdk/internal/util/Preconditions",
];

/// What the partial evaluator keeps for a whole compilation.
#[derive(Default)]
pub struct Staging {
    /// The arrays whose elements are constants, with the number of dimensions for which that holds.
    frozen: FxHashMap<ObjectId, u8>,
    /// Each field or element that has been folded, in order.
    reads: Vec<(NodeId, u32)>,
    /// The allocations that may be written under another name, as of this many nodes.
    escaped: FxHashSet<NodeId>,
    examined: usize,
    wasted_nodes: usize,
    dependences: FxHashMap<(MethodId, BlockId), Rc<LoopDependence>>,
    /// The outermost first.
    calls: Vec<StagedCall>,
}

/// A call that is being inlined for the sake of its constants.
struct StagedCall {
    depth: usize,
    target: MethodId,
    objects: SmallVec<NodeId, 2>,
    arguments: SmallVec<Option<Constant>, 4>,
}

/// A state of the parse that can be gone back to.
struct Mark {
    graph: sunda_ir::Mark,
    escaped: FxHashSet<NodeId>,
    /// The lengths of the parser's lists.
    incoming: SmallVec<usize, 16>,
    lengths: [usize; 4],
}

impl BytecodeParser<'_, '_> {
    fn may_grow(&self) -> bool {
        self.phase.graph.node_count() < MAX_NODES && self.phase.staging.wasted_nodes < MAX_WASTED_NODES
    }

    /// Says in the log that the current instruction stays general.
    fn note_residue(&self, what: &str, cause: &str) {
        let (method, bci) = (self.host.method_name(self.method.id), self.bci);
        let line = self.method.body.code.line_at(bci);
        self.phase.graph.remark(self.position(), || format!("not specialized: {cause}"));
        tracing::info!(target: "sunda::specialize", method, bci, line, "a {what} is left in place: {cause}");
    }

    fn dependence(&mut self, header: BlockId) -> Rc<LoopDependence> {
        let end = self.method.blocks[header].loop_end.expect("it is a header");
        let known = self.phase.staging.dependences.entry((self.method.id, header));
        known.or_insert_with(|| Rc::new(LoopDependence::new(self.method, header, end))).clone()
    }

    /// Prepares for the current block's loop to stay a loop.
    pub fn keep_loop(&mut self) {
        if !self.path.frame.contents.cells().is_empty() {
            // The frame that passes through a selector is all operands, so each of its objects is in reach.
            let read = self.dependence(self.current).read;
            self.forget_in_loop(read);
        }
    }

    fn mark(&self) -> Mark {
        let staging = &self.phase.staging;
        Mark {
            graph: self.phase.graph.mark(),
            escaped: staging.escaped.clone(),
            incoming: self.incoming.iter().map(|paths| paths.len()).collect(),
            lengths: [self.loops.len(), self.returns.len(), self.throws.len(), staging.examined],
        }
    }

    fn roll_back(&mut self, Mark { graph, escaped, incoming, lengths: [loops, returns, throws, examined] }: Mark) {
        let staging = &mut self.phase.staging;
        staging.wasted_nodes += self.phase.graph.roll_back(graph);
        (staging.escaped, staging.examined) = (escaped, examined);
        self.incoming.iter_mut().zip(incoming).for_each(|(paths, length)| paths.truncate(length));
        self.loops.truncate(loops);
        self.returns.truncate(returns);
        self.throws.truncate(throws);
    }

    /// Whether a value is a constant, or an object that is like one.
    fn is_static(&self, value: NodeId) -> bool {
        matches!(self.phase.graph.op(value), Op::Constant(_) | Op::Captured { .. })
    }

    /// The node for what is at an offset of `holder`. In a template, an object stands for the one that is really there.
    fn accept(&mut self, Captured { value, frozen_dimensions }: Captured, holder: NodeId, offset: u32) -> NodeId {
        let (graph, staging) = (&mut self.phase.graph, &mut self.phase.staging);
        graph.report(Rule::FoldCaptured);
        staging.reads.push((holder, offset));
        let Constant::Object(template) = value else { return graph.constant(value) };
        if frozen_dimensions > 0 {
            staging.frozen.insert(template, frozen_dimensions);
        }
        let is_real = holder.is_none() || graph.as_constant(graph.original(holder)).is_some();
        if is_real || self.host.likeness(self.host.object(template).class) == Likeness::Identity {
            graph.constant(value)
        } else {
            graph.add(Op::Captured { offset, template }, &[holder])
        }
    }

    /// The value of a field, if specialized code knows it. A static one has no object.
    pub fn known_field(&mut self, object: NodeId, field: &FieldInfo<'_>) -> Option<NodeId> {
        let (host, original) = (self.host, self.is_staged.then(|| self.phase.graph.original(object))?);
        let captured = match original.some().map(|object| self.phase.graph.op(object)) {
            None => host.captured_field(None, field)?,
            Some(Op::Constant(constant)) => host.captured_field(Some(constant), field)?,
            Some(_) if self.method.is_staged => Captured { value: host.template(field.holder)?, frozen_dimensions: 0 },
            Some(Op::Captured { template, .. }) if host.likeness(host.object(template).class) == Likeness::Fields => {
                host.captured_field(Some(Constant::Object(template)), field)?
            }
            Some(_) if field.flags.contains(AccessFlags::VOLATILE) => return None,
            Some(_) => return self.recall(&self.path.frame.contents.clone(), original, field.offset),
        };
        Some(self.accept(captured, object, field.offset))
    }

    /// Likewise of an element that has passed its bounds check.
    pub fn known_element(&mut self, array: NodeId, index: NodeId) -> Option<NodeId> {
        let array = self.is_staged.then(|| self.phase.graph.original(array))?;
        let index = u32::try_from(self.graph().as_integer(index)?).ok()?;
        let (Op::Constant(Constant::Object(id)) | Op::Captured { template: id, .. }) = self.graph().op(array) else {
            return self.recall(&self.path.frame.contents.clone(), array, index);
        };
        let frozen_dimensions = self.phase.staging.frozen.get(&id)? - 1;
        let offset = index.checked_mul(Kind::Reference.bytes()).and_then(|bytes| i32::try_from(bytes).ok())?;
        let offset = offset.checked_add(layout::array::ELEMENTS)? as u32;
        Some(self.accept(Captured { value: self.host.captured_element(id, index)?, frozen_dimensions }, array, offset))
    }

    /// Whether executing a store again does no harm: its object is made anew from the restart state, and nobody has it.
    pub fn is_repeatable_store(&mut self, object: NodeId) -> bool {
        let object = self.phase.graph.original(object);
        let is_followed = self.path.frame.contents.cells().iter().any(|cell| cell.object == object);
        is_followed && self.path.restart.some().is_some_and(|restart| restart < object) && !self.has_escaped(object)
    }

    fn is_in(&self, method: MethodId, prefixes: &[&str]) -> bool {
        let class = &self.host.class(self.host.method(method).holder).name;
        prefixes.iter().any(|prefix| class.starts_with(prefix))
    }

    pub fn is_in_library(&self, method: MethodId) -> bool {
        self.is_in(method, &["java/", "jdk/", "sun/"])
    }

    fn folds(&self, method: MethodId) -> bool {
        !self.is_in_library(method)
            || (self.is_in(method, FOLDING_LIBRARY) && !self.is_in(method, &["java/lang/StringBu"]))
    }

    /// Whether to inline a call for the sake of specialization, with the reason. `None` leaves it to the usual policy.
    pub fn staged_inlining(
        &mut self,
        target: MethodId,
        arguments: &[NodeId],
        bytes: usize,
    ) -> Option<Result<&'static str, &'static str>> {
        if let Some(callee) = self.host.staging(target).filter(|_| !self.is_staged) {
            let is_small = self.host.code_bytes(target).is_some_and(|bytes| bytes <= MAX_INLINED_CODE_BYTES);
            return (!is_small || callee.level == sunda_meta::OptimizationLevel::Quick)
                .then_some(Err("its specialized code is large, of quick effort, or not compiled yet"));
        }
        let (graph, depth, cells) = (&self.phase.graph, self.phase.active.len(), self.path.frame.contents.cells());
        if !self.is_staged || !self.folds(target) || self.method.only_throws[self.current.index()] {
            return None;
        }
        let values = || arguments.iter().map(|&argument| graph.original(argument));
        let objects: SmallVec<_, _> = values()
            .filter(|&it| matches!(graph.op(it), Op::Constant(Constant::Object(_)) | Op::Captured { .. }))
            .collect();
        let is_known = |value| graph.as_constant(value).is_some() || cells.iter().any(|cell| cell.object == value);
        let calls = &mut self.phase.staging.calls;
        calls.truncate(calls.partition_point(|call| call.depth < depth));
        if objects.is_empty() && (bytes > MAX_NUMERIC_BYTES || !values().any(is_known)) {
            return None;
        }
        let numbers: SmallVec<_, _> = values().map(|value| graph.as_constant(value)).collect();
        let enclosing = || calls.iter().filter(|call| call.target == target && call.objects == objects);
        // Recursion that changes no constant is not controlled by one.
        if enclosing().any(|call| call.arguments == numbers) {
            return None;
        }
        let recursion = enclosing().count();
        let cause = match recursion {
            _ if depth >= MAX_DEPTH => "it is nested too deeply",
            1.. if recursion > MAX_RECURSION || graph.node_count() > MAX_RECURSIVE_NODES => {
                "its recursion exceeds the budget"
            }
            _ if graph.node_count() + 4 * bytes >= MAX_NODES => "the graph exceeds the budget",
            _ => {
                calls.push(StagedCall { depth, target, objects, arguments: numbers });
                return Some(Ok("it is specialized on constant arguments"));
            }
        };
        self.note_residue("call", cause);
        Some(Err(cause))
    }

    /// How many of the frames being parsed were inlined for their constants, and so do not count against other calls.
    pub fn staged_depth(&self) -> usize {
        let depth = self.phase.active.len();
        if self.is_staged { self.phase.staging.calls.partition_point(|call| call.depth < depth) } else { 0 }
    }
}
