//! Code that leaves the method: calls, returns, locks, polls and deoptimization.

use smallvec::SmallVec;
use sunda_ir::Op;
use sunda_meta::convention::{self, Location};
use sunda_meta::layout::{array, record};
use sunda_meta::{CallInfo, Dispatch, Kind, OnException, Reason, Routine, Speculation};
use sunda_x64::Width::{W32, W64};
use sunda_x64::{BASE, Condition, Mem, Move, Operand, R8, R10, RAX, RCX, RDI, RDX, RSI, RSP, Width, Xmm};

use super::Emitter;
use super::sites::Thrown;
use crate::lir::registers::{SCRATCH, VECTOR_SCRATCH};
use crate::lir::{self, Test};

const UNWIND: Thrown = Thrown::Plain(OnException::Unwind);
const RETHROW: Thrown = Thrown::Plain(OnException::Rethrow);
pub const RETRY: Thrown = Thrown::Plain(OnException::Retry);

impl Emitter<'_, '_> {
    pub(super) fn node(&mut self) {
        let node = self.instruction().node;
        match self.graph.op(node) {
            Op::Call { call, unwinds } => self.call(call, unwinds),
            Op::Raw { access, .. } => self.raw(access),
            Op::ArrayCopy(kind) => self.array_copy(kind),
            Op::New(class) | Op::NewArray(class) => self.allocate(class),
            Op::Box(class, cache) => self.make_box(class, cache),
            Op::Reserve(bytes) => self.reserve(bytes),
            Op::Carve { class, offset } => self.carve(class, offset),
            Op::NewMultiArray(class) => {
                let count = self.operands().0.len() as u32;
                (0..count).for_each(|index| self.copy_operand(W32, Mem::stack(8 * index), index as usize));
                self.asm.mov(W64, Mem::routine_argument(2), RSP);
                self.call_routine(
                    Routine::NewMultiArray,
                    &[self.graph.host.class(class).word.into(), count.into()],
                    RETRY,
                );
            }
            Op::CreateFault(fault) => self.pass_to_routine(Routine::Create(fault), RETRY),
            Op::Throw => {
                self.copy_operand(W32, Mem::routine_argument(0), 0);
                self.asm.pop_frame_and_throw(self.frame_bytes);
            }
            Op::Exception => self.asm.mov(W32, self.result_gpr(), Mem::ROUTINE_RESULT),
            Op::Initialize(class) => {
                let word = self.graph.host.class(class).word;
                self.asm.compare(W32, Mem::metadata(word).plus(record::INITIALIZED), 0);
                self.with_detour(
                    |emitter, slow| emitter.asm.jump_if(Condition::Equal, slow),
                    move |emitter| emitter.call_routine(Routine::Initialize, &[word.into()], RETHROW),
                );
            }
            Op::Lock => self.with_detour(
                |emitter, slow| emitter.asm.lock(emitter.gpr(0), SCRATCH, slow),
                |emitter| emitter.pass_to_routine(Routine::Lock, RETHROW),
            ),
            Op::Unlock { checked } => self.with_detour(
                |emitter, slow| emitter.asm.unlock(emitter.gpr(0), SCRATCH, slow),
                move |emitter| emitter.pass_to_routine(Routine::Unlock, if checked { RETHROW } else { UNWIND }),
            ),
            Op::Poll => self.with_detour(
                |emitter, slow| emitter.asm.poll(slow),
                |emitter| emitter.call_routine(Routine::Poll, &[], RETHROW),
            ),
            Op::Deoptimize(speculation) => self.deoptimize(speculation),
            Op::Switch(cases) => self.switch(self.graph.cases(cases)),
            Op::Return => {
                if let Some(value) = self.graph.input(node, 0).some() {
                    let kind = self.graph.kind(value);
                    self.copy_operand(
                        Width::of(kind),
                        if kind.is_floating() { Operand::Xmm(Xmm(0)) } else { RAX.into() },
                        0,
                    );
                }
                self.asm.pop_frame_and_return(self.frame_bytes - self.missing_bytes());
            }
            op => unreachable!("{op:?} has an opcode of its own"),
        }
    }

    /// Moves the operands to where the calling convention has them.
    pub(super) fn pass_arguments(&mut self) {
        let (operands, locations) = self.operands();
        let kinds =
            self.graph.inputs(self.instruction().node)[..operands.len()].iter().map(|&input| self.graph.kind(input));
        let targets: SmallVec<(Kind, Location), 8> = convention::arguments(kinds).collect();
        let values = (0..operands.len()).filter(|&index| operands[index].value().is_some());
        let mut moves: SmallVec<_, 8> = values
            .map(|index| Move { to: targets[index].1, from: locations[index], tag: Width::of(targets[index].0) })
            .collect();
        self.asm.parallel_move(&mut moves, SCRATCH, VECTOR_SCRATCH);
        for (&operand, &(_, to)) in operands.iter().zip(&targets) {
            if let lir::Operand::Constant(constant) = operand {
                self.load_constant(to.into(), constant, true);
            }
        }
    }

    fn call(&mut self, call: CallInfo, unwinds: bool) {
        self.pass_arguments();
        if call.dispatch != Dispatch::Direct {
            self.asm.load_class_word(R10, RDI);
        }
        let return_address = match call.dispatch {
            Dispatch::Direct => self.asm.call_method(call.method),
            Dispatch::Virtual { offset } => self.asm.call_virtual(call.method, offset),
            Dispatch::Interface { selector, .. } => self.asm.call_interface(Some(selector)),
        };
        let node = self.instruction().node;
        let thrown = if self.graph.first_available(node) != self.block {
            Thrown::To(self.labels[self.program.blocks[self.block].successors[1]])
        } else if unwinds {
            UNWIND
        } else {
            RETHROW
        };
        self.record_site(return_address, thrown, None);
        self.listen(thrown);
    }

    /// Lets the call that was just written return an exception, if exceptions have taken that way before.
    fn listen(&mut self, thrown: Thrown) {
        let graph = self.graph;
        let (innermost, _) = graph.split_state(graph.state(self.instruction().node));
        let mut has_thrown = graph.frames(innermost).map(|frame| match graph.op(frame) {
            Op::State { position, .. } => {
                graph.host.failures(position.method).contains(&(position.bci, Reason::Exception))
            }
            _ => false,
        });
        let handler = match thrown {
            Thrown::To(handler) if has_thrown.next() == Some(true) => Some(handler),
            Thrown::Plain(OnException::Unwind) if has_thrown.all(|has| has) => None,
            _ => return,
        };
        let landing = self.slow_path(move |emitter| {
            emitter.asm.accept_exception();
            match handler {
                Some(handler) => emitter.asm.jump(handler),
                None => emitter.asm.pop_frame_and_throw(emitter.frame_bytes),
            }
        });
        self.asm.listen(landing);
    }

    fn array_copy(&mut self, kind: Kind) {
        self.pass_arguments();
        for (to, array, index) in [(RSI, RDI, RSI), (RDI, RDX, RCX)] {
            self.asm.decode_reference(RAX, array);
            self.asm.lea(W64, to, Mem::indexed(RAX, index, kind.bytes(), array::ELEMENTS));
        }
        self.asm.lea(W64, RDX, Mem::scaled(R8, kind.bytes(), 0));
        self.asm.mov(W64, RCX, BASE);
        let routine = if kind == Kind::Reference { Routine::CopyReferences } else { Routine::CopyBytes };
        self.asm.call(Mem::at(BASE, routine.slot()));
    }

    /// Calls a routine with the instruction's operands.
    fn pass_to_routine(&mut self, routine: Routine, thrown: Thrown) {
        for (index, _) in self.operands().0.iter().enumerate().filter(|(_, operand)| **operand != lir::Operand::Absent)
        {
            self.copy_operand(W32, Mem::routine_argument(index as u32), index);
        }
        self.call_routine(routine, &[], thrown);
    }

    /// Also fetches the result, if the instruction has one.
    pub(super) fn call_routine(&mut self, routine: Routine, arguments: &[Operand], thrown: Thrown) {
        self.asm.push_frame(self.missing_bytes());
        let return_address = self.asm.call_routine(routine, arguments);
        self.record_site(return_address, thrown, None);
        self.asm.pop_frame(self.missing_bytes());
        if self.instruction().result.is_some() {
            self.asm.mov(W32, self.result_gpr(), Mem::ROUTINE_RESULT);
        }
    }

    fn deoptimize(&mut self, speculation: Speculation) {
        self.asm.push_frame(self.missing_bytes());
        let return_address = self.asm.call_routine(Routine::Deoptimize, &[]);
        self.record_site(return_address, RETRY, Some(speculation));
    }

    pub(super) fn guard(&mut self, test: Test, expected: bool) {
        let Op::Guard { speculation, .. } = self.graph.op(self.instruction().node) else {
            unreachable!("it is a guard")
        };
        let (condition, failed) = (self.test(test), self.slow_path(move |emitter| emitter.deoptimize(speculation)));
        self.asm.jump_if(if expected { condition.negated() } else { condition }, failed);
    }
}
