//! Entering and leaving the method, and calling others.

use smallvec::SmallVec;
use sunda_bytecode::InvokeKind;
use sunda_meta::convention::{self, Location};
use sunda_meta::layout::method_data;
use sunda_meta::{BaselineSiteKind, CallInfo, Dispatch, Effort, Fault, Kind, Routine, Signature};
use sunda_x64::Condition::*;
use sunda_x64::Width::W32;
use sunda_x64::{Alu, Code, Gpr, Label, Mem, Move, R10, R11, RAX, Width, Xmm};

use crate::compiler::{Compiler, Result};
use crate::data::CELL_BYTES;
use crate::operands::{Place, SPARE_VECTOR, Value};
use crate::slow_paths::{Action, link_word};

const RECEIVER: Gpr = Gpr(convention::INTEGER_ARGUMENTS[0]);

impl Compiler<'_> {
    pub fn prologue(&mut self) {
        let frame = self.frame;
        if self.request.profile {
            let hot = self.slow_path(Action::Enter(Routine::EnterHot));
            self.asm.emit(Code::Dec_rm32, Mem::metadata(self.request.data + method_data::CALLS_LEFT));
            self.asm.jump_if(Sign, hot);
        }
        let deep = self.slow_path(Action::Enter(Routine::Enter));
        self.asm.check_stack(frame.bytes(), deep);
        self.asm.push_frame(frame.bytes());
        if frame.has_subroutines {
            for slot in 0..frame.max_locals.into() {
                self.asm.mov(W32, Mem::stack(frame.local(slot, Kind::Reference)), 0);
            }
        }
        let mut slot = 0;
        for (kind, location) in convention::arguments(self.method.argument_kinds()) {
            let from = match location {
                Location::Stack(offset) => Location::Stack(frame.bytes() + 8 + offset),
                register => register,
            };
            self.asm.copy(Width::of(kind), Location::Stack(frame.local(slot, kind)), from, R11);
            slot += kind.slots() as u32;
        }
        if self.method.is_synchronized() {
            if self.method.is_static() {
                self.asm.mov(W32, RECEIVER, self.host.class(self.method.holder).mirror);
            }
            self.asm.mov(W32, Mem::stack(frame.lock()), RECEIVER);
            self.lock_or_unlock(true, RECEIVER, BaselineSiteKind::MethodLock);
        }
    }

    pub fn return_from_method(&mut self, kind: Kind) {
        let result = (kind != Kind::Void).then(|| self.pop());
        // If unlocking comes back at all it has passed no safepoint, so the result may wait where it is.
        if !self.pairs_monitors {
            self.call_routine(Routine::ReturnFromFrame, [None; 2], BaselineSiteKind::Routine, 0);
        } else if self.method.is_synchronized() {
            self.stack.reset(&[], |slot| slot);
            self.asm.mov(W32, R10, Mem::stack(self.frame.lock()));
            self.lock_or_unlock(false, R10, BaselineSiteKind::MethodLock);
        }
        match result {
            Some(value) if kind.is_floating() => self.load_vector(Xmm(0), value),
            Some(value) => self.load_general(RAX, value),
            None => {}
        }
        match self.method.signature.result {
            Kind::Boolean => self.asm.alu(Alu::And, W32, RAX, 1),
            narrow @ (Kind::Byte | Kind::Char | Kind::Short) => self.asm.load(narrow, RAX, RAX),
            _ => {}
        }
        self.asm.pop_frame_and_return(self.frame.bytes());
    }

    pub fn invoke(&mut self, kind: InvokeKind, index: u16) -> Result {
        let signature = Signature::parse(self.body.pool.descriptor(index)?)?;
        if kind != InvokeKind::Dynamic && self.intrinsic(kind, index, &signature)? {
            return Ok(());
        }
        let call = self.host.resolve_call(self.request.method, self.bci, Effort::Loaded);
        let call = call.filter(|call| kind != InvokeKind::Static || self.may_use(self.host.method(call.method).holder));
        if call.is_none() {
            self.link();
        }
        let count = signature.parameters.len() + usize::from(kind.has_receiver());
        let mut arguments: SmallVec<Value, 8> = (0..count).map(|_| self.pop()).collect();
        arguments.reverse();
        self.store_operands();
        self.pass_arguments(&arguments);

        let may_dispatch = matches!(kind, InvokeKind::Virtual | InvokeKind::Interface);
        if may_dispatch && call.is_none_or(|call| call.dispatch != Dispatch::Direct) {
            let profile = self.data() + CELL_BYTES;
            self.asm.mov(W32, R10, RECEIVER);
            self.profile_type(profile);
            if !arguments[0].is_non_null() {
                self.raise_if(Equal, Fault::NullPointer, [None; 2]);
                self.learn_non_null(arguments[0]);
            }
        } else if kind.has_receiver() {
            self.check_null(arguments[0], RECEIVER);
        }
        let return_address = match call {
            Some(call) => self.call_resolved(call),
            None => self.call_linked(kind),
        };
        self.site(return_address, BaselineSiteKind::Call, self.stack.depth());
        self.stack.release_registers();
        match signature.result {
            Kind::Void => {}
            Kind::Float | Kind::Double => self.push(signature.result, Place::Vector(Xmm(0))),
            result => self.push_loaded(result.stack_kind(), RAX),
        }
        Ok(())
    }

    /// Leaves `rax` alone. Registers are moved among themselves before any is loaded from elsewhere.
    fn pass_arguments(&mut self, arguments: &[Value]) {
        let located = || arguments.iter().zip(convention::arguments(arguments.iter().map(|value| value.kind)));
        let mut moves = SmallVec::<_, 8>::new();
        for (&value, (kind, to)) in located() {
            let from = match (to, value.place) {
                (Location::Stack(offset), _) => {
                    self.write(kind, Mem::stack(offset), value);
                    continue;
                }
                (_, Place::General(register)) => Location::General(register.0),
                (_, Place::Vector(register)) => Location::Vector(register.0),
                _ => continue,
            };
            moves.push(Move { to, from, tag: value.width() });
        }
        self.asm.parallel_move(&mut moves, R11, SPARE_VECTOR);
        for (&value, (_, to)) in located() {
            match (to, value.place) {
                (Location::Stack(_), _) | (_, Place::General(_) | Place::Vector(_)) => {}
                (Location::General(register), _) => self.load_general(Gpr(register), value),
                (Location::Vector(register), _) => self.load_vector(Xmm(register), value),
            }
        }
    }

    fn call_resolved(&mut self, CallInfo { method, dispatch }: CallInfo) -> Label {
        match dispatch {
            Dispatch::Direct => self.asm.call_method(method),
            Dispatch::Virtual { offset } => self.asm.call_virtual(method, offset),
            Dispatch::Interface { selector, .. } => self.asm.call_interface(Some(selector)),
        }
    }

    fn call_linked(&mut self, kind: InvokeKind) -> Label {
        match kind {
            InvokeKind::Interface => {}
            InvokeKind::Virtual => {
                self.asm.alu(Alu::And, W32, R10, link_word(2));
                self.asm.alu(Alu::Add, W32, R10, link_word(1));
            }
            _ => self.asm.mov(W32, R10, link_word(1)),
        }
        self.asm.mov(W32, Gpr(convention::CALLEE), link_word(0));
        if kind == InvokeKind::Interface { self.asm.call_interface(None) } else { self.asm.call(Mem::record(R10, 0)) }
    }
}
