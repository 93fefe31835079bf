//! Cutting code into basic blocks, and following them from an entry.
//!
//! A block is made once for each context, which is the chain of subroutine calls that are waiting to return. A
//! subroutine that is left by a jump or an exception drops out of the context where its paths meet others.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sunda_classfile::{Code, ConstantPool};

use super::BlockKind;
use super::graph::Graph;
use crate::coverage::Coverage;
use crate::limits::{BLOCKS, INLINED_BYTES};
use crate::{BytecodeError, BytecodeStream, Fault, FrameShapes, Instruction};

pub(super) struct Discovery<'a> {
    code: &'a Code,
    coverage: Coverage,
    /// Where each basic block starts, ascending, and then the end of the code.
    starts: Vec<u32>,
    /// Only for code with subroutines.
    shapes: Option<FrameShapes<'a>>,
}

/// The innermost waiting call, by its position in [`Walk::calls`].
type Context = Option<u32>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Call {
    subroutine: u32,
    return_point: u32,
    caller: Context,
}

struct Walk<'a> {
    method: &'a Discovery<'a>,
    graph: Graph,
    /// The node of each basic block outside subroutines.
    nodes: Vec<Option<u32>>,
    /// By basic block and call.
    inlined: FxHashMap<(usize, u32), u32>,
    calls: Vec<Call>,
    contexts: FxHashMap<Call, u32>,
    /// The first dispatch block of each segment of the coverage.
    chains: FxHashMap<(usize, Context), Option<u32>>,
    /// Chains that end alike share their ends. By handler, its node, and the next dispatch block.
    dispatches: FxHashMap<(u16, u32, Option<u32>), u32>,
    pending: Vec<(u32, Context)>,
}

impl<'a> Discovery<'a> {
    pub fn new(code: &'a Code, pool: &'a ConstantPool, entry_bci: u32) -> Result<Discovery<'a>, BytecodeError> {
        let coverage = Coverage::new(code).map_err(|fault| fault.at(0))?;
        let mut starts = FixedBitSet::with_capacity(code.bytes.len() + 1);
        let (mut has_subroutines, mut has_entry) = (false, false);
        let mut stream = BytecodeStream::new(&code.bytes);
        while let Some(instruction) = stream.next() {
            has_entry |= stream.bci() == entry_bci;
            if instruction.ends_block() {
                has_subroutines |= matches!(instruction, Instruction::Jsr(_) | Instruction::Ret(_));
                instruction.for_each_target(|target| starts.insert(target as usize));
                starts.insert(stream.next_bci() as usize);
            }
        }
        if !has_entry {
            return Err(Fault::Entry("no instruction starts there").at(entry_bci));
        }
        let handlers = code.handlers.iter().map(|handler| handler.handler);
        let others = handlers.chain(coverage.bounds().iter().copied()).chain([0, entry_bci, stream.next_bci()]);
        others.for_each(|bci| starts.insert(bci as usize));
        let shapes = has_subroutines.then(|| FrameShapes::compute(code, pool, [])).transpose()?;
        Ok(Discovery { code, coverage, starts: starts.ones().map(|bci| bci as u32).collect(), shapes })
    }

    /// Checks that the method's own `graph` reaches `bci`, and does so with no subroutine running.
    pub fn check_entry(&self, graph: &Graph, bci: u32) -> Result<(), BytecodeError> {
        if !graph.nodes.iter().any(|node| matches!(node.kind, BlockKind::Code { start, .. } if start == bci)) {
            return Err(Fault::Entry("nothing leads there").at(bci));
        }
        if self.running_at(bci).next().is_some() {
            return Err(Fault::Entry("it is within a subroutine").at(bci));
        }
        Ok(())
    }

    /// The subroutines that are running on every path to `bci`.
    fn running_at(&self, bci: u32) -> impl Iterator<Item = u32> {
        let state = self.shapes.as_ref().and_then(|shapes| shapes.flow.join_before(bci));
        state.into_iter().flat_map(|(_, state)| &state.active).map(|activation| activation.entry)
    }

    pub fn graph_from(&self, entry_bci: u32) -> Result<Graph, BytecodeError> {
        let mut walk = Walk {
            method: self,
            graph: Graph { nodes: Vec::with_capacity(self.starts.len() - 1), entry: 0 },
            nodes: vec![None; self.starts.len() - 1],
            inlined: FxHashMap::default(),
            calls: Vec::new(),
            contexts: FxHashMap::default(),
            chains: FxHashMap::default(),
            dispatches: FxHashMap::default(),
            pending: Vec::new(),
        };
        walk.node(entry_bci, None).map_err(|fault| fault.at(entry_bci))?;
        let mut bytes = 0;
        while let Some((node, context)) = walk.pending.pop() {
            let BlockKind::Code { start, end } = walk.graph[node].kind else { unreachable!("only code is pending") };
            bytes += (end - start) as usize;
            let limits = INLINED_BYTES.check(bytes).and(BLOCKS.check(walk.graph.nodes.len()));
            limits.and_then(|()| walk.connect(node, start, end, context)).map_err(|fault| fault.at(start))?;
        }
        Ok(walk.graph)
    }
}

impl Walk<'_> {
    /// The node for the code at `bci`, which is queued if it is new.
    fn node(&mut self, bci: u32, mut context: Context) -> Result<u32, Fault> {
        while let Some(call) = context.map(|call| self.calls[call as usize])
            && !self.method.running_at(bci).any(|subroutine| subroutine == call.subroutine)
        {
            context = call.caller;
        }
        let starts = &self.method.starts;
        let block = starts.binary_search(&bci).expect("each target starts a block");
        let &end = starts.get(block + 1).ok_or(Fault::FallsOffEnd)?;
        let new = self.graph.nodes.len() as u32;
        let node = match context {
            None => *self.nodes[block].get_or_insert(new),
            Some(call) => *self.inlined.entry((block, call)).or_insert(new),
        };
        if node == new {
            self.graph.add(BlockKind::Code { start: bci, end }, []);
            self.pending.push((node, context));
        }
        Ok(node)
    }

    fn connect(&mut self, node: u32, start: u32, end: u32, mut context: Context) -> Result<(), Fault> {
        let is_covered = !self.method.coverage.at(start).handlers.is_empty();
        let mut stream = BytecodeStream::range(&self.method.code.bytes, start, end);
        let mut can_throw = false;
        while stream.next().is_some() {
            can_throw = can_throw || (is_covered && stream.can_throw());
        }
        if can_throw {
            self.graph[node].exception_successor = self.dispatch_chain(start, context)?;
        }
        let last = stream.current();
        let mut targets = SmallVec::<u32, 4>::new();
        last.for_each_target(|target| targets.push(target));
        match last {
            Instruction::Jsr(subroutine) => {
                let call = Call { subroutine, return_point: end, caller: context };
                context = Some(*self.contexts.entry(call).or_insert_with(|| {
                    self.calls.push(call);
                    self.calls.len() as u32 - 1
                }));
            }
            Instruction::Ret(_) => {
                let call = self.returning_call(stream.bci(), context)?;
                targets.push(call.return_point);
                context = call.caller;
            }
            _ => targets.extend(last.falls_through().then_some(end)),
        }
        for target in &mut targets {
            *target = self.node(*target, context)?;
        }
        self.graph[node].successors = targets;
        Ok(())
    }

    /// The call that the `ret` at `bci` returns to, which need not be the innermost.
    fn returning_call(&self, bci: u32, context: Context) -> Result<Call, Fault> {
        let subroutine = self.method.shapes.as_ref().and_then(|shapes| shapes.flow.returns.get(&bci));
        let call = |context: Context| context.map(|call| self.calls[call as usize]);
        let mut waiting = std::iter::successors(call(context), |inner| call(inner.caller));
        let found = waiting.find(|call| Some(&call.subroutine) == subroutine);
        found.ok_or(Fault::Subroutine("ret leaves a subroutine that is not running"))
    }

    fn dispatch_chain(&mut self, bci: u32, context: Context) -> Result<Option<u32>, Fault> {
        let (segment, table) = (self.method.coverage.at(bci), &self.method.code.handlers);
        if let Some(&first) = self.chains.get(&(segment.index, context)) {
            return Ok(first);
        }
        let catches_all = |&handler: &u16| table[usize::from(handler)].catch_type.is_none();
        let mut next = None;
        for &handler in segment.handlers.split_inclusive(catches_all).next().unwrap_or_default().iter().rev() {
            let entry = self.node(table[usize::from(handler)].handler, context)?;
            let add = || self.graph.add(BlockKind::Dispatch { handler }, [entry].into_iter().chain(next));
            next = Some(*self.dispatches.entry((handler, entry, next)).or_insert_with(add));
        }
        self.chains.insert((segment.index, context), next);
        Ok(next)
    }
}
