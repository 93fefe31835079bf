//! The parser of one method: its instructions, its operand stack, and its frame states.
//!
//! A guard needs only some state from which execution can be repeated, so guards share one until the next effect or
//! merge. Calls and polls have exact ones.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sunda_bytecode::{self as bytecode, BytecodeStream, Instruction};
use sunda_classfile::descriptor;
use sunda_ir::{BlockId, NodeId, ObjectStamp, Op, Stamp, StructuredGraph};
use sunda_meta::{ClassId, CompileError, Constant, Host, Kind, OsrEntry, Position, Resume};

use crate::frame::{FrameStateBuilder, Path, Paths};
use crate::method::MethodFacts;
use crate::selector::Selector;
use crate::staging::Expansion;
use crate::walk::OpenLoop;
use crate::{GraphBuilderPhase, MAX_GRAPH_SIZE};

/// Why parsing does not go on to the next instruction.
pub enum Stop {
    /// The path has ended, or has been handed to other blocks.
    Ended,
    Error(CompileError),
}

impl From<CompileError> for Stop {
    fn from(error: CompileError) -> Self {
        Self::Error(error)
    }
}

pub type Parsed<T = ()> = Result<T, Stop>;

/// What the frames around a place do with an exception. The greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    Unwinds,
    Handles,
    /// A handler cannot be compiled.
    Unresolved,
}

/// What an inlined method takes from its call.
#[derive(Clone, Copy)]
pub struct Caller {
    pub state: NodeId,
    pub restart: NodeId,
    pub coverage: Coverage,
    pub frequency: f64,
    pub is_staged: bool,
}

/// The paths out of a method, each with a frame of its result or its exception.
pub struct Exits {
    pub returned: Option<Path>,
    pub thrown: Option<Path>,
}

pub struct BytecodeParser<'p, 'h> {
    pub phase: &'p mut GraphBuilderPhase<'h>,
    pub host: &'h dyn Host,
    pub method: &'p MethodFacts<'h>,
    pub caller: Caller,
    pub path: Path,
    pub current: bytecode::BlockId,
    pub bci: u32,
    /// The operand slots that the instruction has popped, the topmost first.
    pub popped: SmallVec<NodeId, 8>,
    /// The object that a synchronized method holds.
    lock: NodeId,
    /// For each block, the paths that lead to it. Once a loop header is parsed, its back edges.
    pub incoming: Vec<Paths>,
    pub loops: Vec<OpenLoop>,
    /// Whether the partial evaluator is at work, and the loops that it is parsing in contexts, the outermost first.
    pub is_staged: bool,
    pub expansions: Vec<Expansion>,
    pub selectors: FxHashMap<bytecode::BlockId, Selector>,
    /// The blocks that start with a poll though they head no loop.
    pub polled: Vec<bytecode::BlockId>,
    pub returns: Paths,
    pub throws: Paths,
}

impl<'p, 'h> BytecodeParser<'p, 'h> {
    pub fn new(
        phase: &'p mut GraphBuilderPhase<'h>,
        method: &'p MethodFacts<'h>,
        caller: Caller,
        block: BlockId,
    ) -> Self {
        Self {
            host: phase.graph.host,
            phase,
            method,
            caller,
            path: Path {
                block,
                frame: FrameStateBuilder::new(method.body.code.max_locals.into()),
                restart: caller.restart,
            },
            current: bytecode::BlockId::ENTRY,
            bci: 0,
            popped: SmallVec::new(),
            lock: NodeId::NONE,
            incoming: method.blocks.ids().map(|_| Paths::new()).collect(),
            loops: Vec::new(),
            is_staged: caller.is_staged || method.is_staged,
            expansions: Vec::new(),
            selectors: FxHashMap::default(),
            polled: Vec::new(),
            returns: Paths::new(),
            throws: Paths::new(),
        }
    }

    pub fn parse_root(phase: &'p mut GraphBuilderPhase<'h>, method: &'p MethodFacts<'h>) -> Result<(), CompileError> {
        let (entry, osr) = (phase.graph.entry(), phase.request.osr);
        let caller = Caller {
            state: NodeId::NONE,
            restart: NodeId::NONE,
            coverage: Coverage::Unwinds,
            frequency: 1.0,
            is_staged: false,
        };
        let mut parser = Self::new(phase, method, caller, entry);
        match osr {
            Some(osr) => parser.enter_from_frame(osr)?,
            None => {
                let info = method.info;
                let receiver = ObjectStamp::declared(parser.host, Some(info.holder))
                    .intersection(ObjectStamp::NON_NULL, parser.host);
                let declared = descriptor::parameters(&info.descriptor).map(|each| match descriptor::kind(each) {
                    // A caller need not have narrowed it.
                    kind if kind != Kind::Reference => Stamp::of(kind.stack_kind()),
                    _ => parser.declared_stamp(info.holder, each),
                });
                let stamps: SmallVec<_, 4> =
                    (!info.is_static()).then_some(Stamp::Object(receiver)).into_iter().chain(declared).collect();
                let arguments: SmallVec<_, 8> =
                    (0..).zip(stamps).map(|(index, stamp)| parser.append(Op::Parameter(index), &[], stamp)).collect();
                parser.enter(&arguments);
            }
        }
        let Exits { returned, thrown } = parser.parse()?;
        for (path, op) in [(returned, Op::Return), (thrown, Op::Throw)] {
            if let Some(Path { block, frame, .. }) = path {
                parser.graph().terminate(block, op, &frame.slots);
            }
        }
        Ok(())
    }

    fn enter_from_frame(&mut self, OsrEntry { bci, frame }: OsrEntry) -> Result<(), CompileError> {
        let unreached = || CompileError::BadBytecode(format!("no instruction is reached at index {bci}"));
        let shape = self.method.shapes(self.host)?.before(bci).ok_or_else(unreached)?;
        let address = self.append(Op::Parameter(0), &[], Stamp::of(Kind::Long));
        let live = self.method.liveness.live_in(self.current);
        let locals = (0..)
            .zip(shape.locals)
            .map(|(slot, kind)| (frame.local(slot, kind), if live.contains(slot as u16) { kind } else { Kind::Void }));
        let operands = (0..).zip(shape.stack).map(|(slot, kind)| (frame.operand(slot), kind));
        let slots = locals.chain(operands).map(|(offset, kind)| match kind {
            Kind::Void => NodeId::NONE,
            _ => self.append(Op::FrameSlot { offset }, &[address], Stamp::of(kind)),
        });
        self.path.frame.slots = slots.collect();
        if self.method.info.is_synchronized() {
            self.lock =
                self.append(Op::FrameSlot { offset: frame.lock() }, &[address], Stamp::Object(ObjectStamp::NON_NULL));
        }
        Ok(())
    }

    pub fn enter(&mut self, arguments: &[NodeId]) {
        let mut slot = 0;
        for &argument in arguments {
            self.path.frame.slots[slot] = argument;
            slot += self.graph().kind(argument).slots();
        }
        let info = self.method.info;
        if info.is_synchronized() {
            self.lock =
                if info.is_static() { self.graph().constant(Constant::Mirror(info.holder)) } else { arguments[0] };
            let state = self.entry_state();
            self.effect(Op::Lock, &[self.lock, state], Stamp::Void);
        }
    }

    pub fn parse(&mut self) -> Result<Exits, CompileError> {
        self.phase.active.push(self.method.id);
        let hottest = self.method.frequencies.iter().copied().fold(0.0, f64::max) * self.caller.frequency;
        self.phase.hottest = self.phase.hottest.max(hottest);
        if self.method.is_staged {
            // Until the first effect, guards share a state that holds none of what was folded.
            self.start_block(bytecode::BlockId::ENTRY);
            self.restart_state();
        }
        self.graph().bytecode_bytes += self.method.body.code.bytes.len() as u32;
        let path = self.path.take();
        self.goto(bytecode::BlockId::ENTRY, path);
        self.parse_blocks(0..=self.method.blocks.blocks().len() as u32 - 1)?;
        self.phase.active.pop();
        let [returned, thrown] = [std::mem::take(&mut self.returns), std::mem::take(&mut self.throws)].map(|paths| {
            let mut path = self.merge(paths)?;
            if self.lock.is_some() {
                self.phase.graph.append(path.block, Op::Unlock { checked: false }, &[self.lock], Stamp::Void);
                path.restart = NodeId::NONE;
            }
            Some(path)
        });
        Ok(Exits { returned, thrown })
    }

    /// Hands a path to a block of this method.
    pub fn goto(&mut self, target: bytecode::BlockId, mut path: Path) {
        path.frame.clear_dead(self.method.liveness.live_in(target));
        self.incoming[target.index()].push(path);
    }

    /// Ends the path with a jump to one of its block's successors.
    pub fn leave_to(&mut self, successor: usize) -> Parsed {
        let path = self.path.take();
        self.goto(self.method.blocks.successors(self.current)[successor], path);
        Err(Stop::Ended)
    }

    pub fn start_instruction(&mut self, bci: u32) {
        self.bci = bci;
        self.phase.graph.position = self.position();
        self.popped.clear();
    }

    pub fn parse_code(&mut self, start: u32, end: u32) -> Parsed {
        if self.host.is_cancelled() {
            return Err(CompileError::Cancelled.into());
        }
        let mut stream = BytecodeStream::range(&self.method.body.code.bytes, start, end);
        while let Some(instruction) = stream.next() {
            if self.graph().node_count() + self.graph().edge_count() > MAX_GRAPH_SIZE {
                let name = self.host.method_name(self.phase.request.method);
                return Err(CompileError::TooLarge(format!(
                    "the graph of {name} exceeds {MAX_GRAPH_SIZE} nodes and edges"
                ))
                .into());
            }
            self.start_instruction(stream.bci());
            if self.phase.needs_checkpoints && self.path.restart.is_none() {
                let state = self.restart_state();
                self.append(Op::Checkpoint, &[state], Stamp::Void);
            }
            self.parse_instruction(instruction)?;
        }
        self.leave_to(0)
    }

    fn parse_instruction(&mut self, instruction: Instruction<'_>) -> Parsed {
        use Instruction::*;
        let value = match instruction {
            Nop => NodeId::NONE,
            Constant(literal) => self.literal(literal),
            LoadConstant(_) => self.load_constant()?,
            Load(_, slot) => self.path.frame.slots[usize::from(slot)],
            Store(kind, slot) => {
                let value = self.pop(kind);
                self.path.frame.slots[slot.into()..][..kind.slots()].fill(NodeId::NONE);
                self.path.frame.slots[usize::from(slot)] = value;
                NodeId::NONE
            }
            Increment(slot, amount) => self.increment(slot.into(), amount),
            Stack(op) => {
                op.apply(&mut self.path.frame.slots);
                NodeId::NONE
            }
            Arithmetic(op, kind) => self.arithmetic(op, kind)?,
            Negate(kind) => self.negate(kind),
            Convert(from, to) => self.convert(from, to),
            Compare(kind, if_unordered) => self.compare_three_ways(kind, if_unordered),
            ArrayLoad(kind) => self.load_element(kind)?,
            ArrayStore(kind) => self.store_element(kind)?,
            ArrayLength => self.array_length()?,
            GetStatic(_) | GetField(_) => self.load_field()?,
            PutStatic(_) | PutField(_) => self.store_field()?,
            New(_) => self.new_instance()?,
            NewArray(_) | NewReferenceArray(_) => self.new_array()?,
            NewMultiArray(_, dimensions) => self.new_multi_array(dimensions)?,
            CheckCast(_) => self.check_cast()?,
            InstanceOf(_) => self.instance_of()?,
            MonitorEnter => self.monitor(Op::Lock)?,
            MonitorExit => self.monitor(Op::Unlock { checked: true })?,
            Invoke(_, index) => self.invoke(index)?,
            If(condition, _) => return self.branch(condition),
            Switch(switch) => return self.switch(switch),
            Goto(_) | Ret(_) => return self.leave_to(0),
            Jsr(_) => return self.call_subroutine(),
            Return(kind) => return self.return_value(kind),
            Throw => return self.throw_operand(),
        };
        self.push(value);
        Ok(())
    }

    pub fn graph(&mut self) -> &mut StructuredGraph<'h> {
        &mut self.phase.graph
    }

    pub fn position(&self) -> Position {
        Position { method: self.method.id, bci: self.bci }
    }

    /// Pushes a value, if there is one.
    pub fn push(&mut self, value: NodeId) {
        if value.is_some() {
            self.path.frame.slots.push(value);
            if self.phase.graph.kind(value).slots() == 2 {
                self.path.frame.slots.push(NodeId::NONE);
            }
        }
    }

    pub fn pop(&mut self, kind: Kind) -> NodeId {
        let mut value = NodeId::NONE;
        for _ in 0..kind.slots() {
            value = self.path.frame.slots.pop().expect("the code is verified");
            self.popped.push(value);
        }
        value
    }

    pub fn append(&mut self, op: Op, inputs: &[NodeId], stamp: Stamp) -> NodeId {
        self.phase.graph.append(self.path.block, op, inputs, stamp)
    }

    /// Appends a node that must not be executed twice.
    pub fn effect(&mut self, op: Op, inputs: &[NodeId], stamp: Stamp) -> NodeId {
        self.path.restart = NodeId::NONE;
        self.append(op, inputs, stamp)
    }

    /// The stamp of a value that has this field descriptor in `context`.
    pub fn declared_stamp(&self, context: ClassId, descriptor: &str) -> Stamp {
        match descriptor::kind(descriptor) {
            Kind::Reference => {
                Stamp::Object(ObjectStamp::declared(self.host, self.host.declared_class(context, descriptor)))
            }
            kind => Stamp::of(kind),
        }
    }

    fn state(&mut self, resume: Resume, live: bytecode::LocalSet<'_>) -> NodeId {
        let (place, frame) = ((self.position(), resume), &self.path.frame);
        let popped = if resume == Resume::Before { self.popped.as_slice() } else { &[] };
        let operands = frame.slots[frame.locals..].iter().chain(popped.iter().rev()).copied();
        frame.state(&mut self.phase.graph, place, live, operands, (self.caller.state, self.lock))
    }

    fn entry_state(&mut self) -> NodeId {
        self.state(Resume::Before, self.method.liveness.live_in(bytecode::BlockId::ENTRY))
    }

    /// The state before this instruction.
    pub fn exact_state(&mut self) -> NodeId {
        self.state(Resume::Before, self.method.liveness.live_before(self.current, self.bci))
    }

    /// The state while this instruction is in progress.
    pub fn state_during(&mut self) -> NodeId {
        self.state(Resume::During, self.method.liveness.live_before(self.current, self.bci))
    }

    /// A state from which baseline code gets to this instruction again.
    pub fn restart_state(&mut self) -> NodeId {
        if self.path.restart.is_none() {
            self.path.restart = self.exact_state();
        }
        self.path.restart
    }

    pub fn coverage(&self) -> Coverage {
        let own = match self.method.blocks[self.current].exception_successor {
            Some(_) if self.method.has_unresolved_handler => Coverage::Unresolved,
            None if self.lock.is_none() => Coverage::Unwinds,
            _ => Coverage::Handles,
        };
        own.max(self.caller.coverage)
    }

    /// How often the current block runs for each entry to the compilation.
    pub fn frequency(&self) -> f64 {
        self.caller.frequency * self.method.frequencies[self.current.index()]
    }
}
