//! The code that follows the last block: rare paths, and the subroutines that a method's sites share.

use sunda_meta::layout::array;
use sunda_meta::{BaselineSiteKind, Fault, Routine};
use sunda_x64::Condition::{self, *};
use sunda_x64::Width::{W32, W64};
use sunda_x64::{Alu, BASE, Code, Gpr, Label, Mem, Operand, R10, R11, RAX, RCX, RDX, RSP, Supertype};

use crate::compiler::Compiler;
use crate::data::types;

pub struct SlowPath {
    label: Label,
    bci: u32,
    operands: u32,
    action: Action,
}

/// Up to two 32-bit arguments of a routine, each anywhere but in `r11`.
pub type Arguments = [Option<Operand>; 2];

pub enum Action {
    /// Leaves a method that has no frame yet.
    Enter(Routine),
    Raise(Fault, Arguments),
    OutOfBounds {
        array: Gpr,
        index: Operand,
    },
    Call {
        routine: Routine,
        arguments: Arguments,
        result: Option<Gpr>,
        kind: BaselineSiteKind,
        back: Label,
    },
}

#[derive(Default)]
pub struct Subroutines {
    profile_type: Option<Label>,
    check_subtype: Option<Label>,
    /// Where `ret` goes, with its return address in `r10`.
    pub return_dispatch: Option<Label>,
}

impl Compiler<'_> {
    pub fn slow_path(&mut self, action: Action) -> Label {
        let label = self.asm.label();
        self.slow_paths.push(SlowPath { label, bci: self.bci, operands: self.stack.depth(), action });
        label
    }

    pub fn raise_if(&mut self, condition: Condition, fault: Fault, arguments: Arguments) {
        let slow = self.slow_path(Action::Raise(fault, arguments));
        self.asm.jump_if(condition, slow);
    }

    /// Emits a fast path that may jump to the label that it is given, to have the routine do its work instead. The
    /// references on the stack must be stored.
    pub fn with_routine(
        &mut self,
        routine: Routine,
        arguments: Arguments,
        result: Option<Gpr>,
        kind: BaselineSiteKind,
        fast: impl FnOnce(&mut Self, Label),
    ) {
        let back = self.asm.label();
        let slow = self.slow_path(Action::Call { routine, arguments, result, kind, back });
        fast(self, slow);
        self.asm.bind(back);
    }

    /// Points `rax` at the instruction's [`Link`](sunda_meta::Link), which lasts until the next routine. Comes before
    /// the instruction pops anything.
    pub fn link(&mut self) {
        self.store_references();
        let (cell, linked) = (self.data(), self.asm.label());
        self.asm.lea(W64, RAX, Mem::metadata(cell));
        self.asm.compare(W32, link_word(0), 0);
        self.asm.jump_if(NotEqual, linked);
        self.call_routine(Routine::Link, [None; 2], BaselineSiteKind::Routine, self.stack.depth());
        self.asm.bind(linked);
    }

    /// Turns the reference in `r10` into its class word, and records that in the type profile at this metadata offset.
    /// Sets the flags to `Equal` for null. Changes `r11`.
    pub fn profile_type(&mut self, profile: u32) {
        if self.request.profile {
            let subroutine = *self.subroutines.profile_type.get_or_insert_with(|| self.asm.label());
            self.asm.lea(W64, R11, Mem::metadata(profile));
            self.asm.call_label(subroutine);
        } else {
            let done = self.asm.label();
            self.asm.compare(W32, R10, 0);
            self.asm.jump_if(Equal, done);
            self.asm.load_class_word(R10, R10);
            self.asm.bind(done);
        }
    }

    /// Sets the flags to `Equal` if the class word in `r10` is a subtype of that in `rcx`. Changes `rdx`.
    pub fn call_subtype_check(&mut self) {
        let subroutine = *self.subroutines.check_subtype.get_or_insert_with(|| self.asm.label());
        self.asm.call_label(subroutine);
    }

    pub fn emit_slow_paths(&mut self) {
        for path in std::mem::take(&mut self.slow_paths) {
            self.asm.bind(path.label);
            self.emit_slow_path(path);
        }
        if let Some(label) = self.subroutines.profile_type {
            self.asm.bind(label);
            self.emit_type_profiler();
        }
        if let Some(label) = self.subroutines.check_subtype {
            self.asm.bind(label);
            self.emit_subtype_check();
        }
    }

    fn emit_slow_path(&mut self, SlowPath { bci, operands, action, .. }: SlowPath) {
        self.bci = bci;
        if self.request.notes {
            self.describe(&action);
        }
        match action {
            Action::Enter(routine) => self.asm.enter_runtime(routine, self.request.method, self.frame.bytes()),
            Action::Raise(fault, arguments) => self.call_for_good(Routine::Raise(fault), arguments),
            Action::OutOfBounds { array, index } => {
                let length = Mem::object(array, array::LENGTH).into();
                self.call_for_good(Routine::Raise(Fault::IndexOutOfBounds), [Some(index), Some(length)]);
            }
            Action::Call { routine, arguments, result, kind, back } => {
                self.call_routine(routine, arguments, kind, operands);
                if let Some(result) = result {
                    self.asm.mov(W32, result, Mem::ROUTINE_RESULT);
                }
                self.asm.jump(back);
            }
        }
    }

    fn describe(&mut self, action: &Action) {
        let routine = match *action {
            Action::Enter(routine) | Action::Call { routine, .. } => routine,
            Action::Raise(fault, _) => Routine::Raise(fault),
            Action::OutOfBounds { .. } => Routine::Raise(Fault::IndexOutOfBounds),
        };
        self.comment(&format!("slow path of bytecode {}: {routine:?}", self.bci));
    }

    pub fn call_routine(&mut self, routine: Routine, arguments: Arguments, kind: BaselineSiteKind, operands: u32) {
        for (index, argument) in (0..).zip(arguments.into_iter().flatten()) {
            match argument {
                Operand::Mem(from) => self.asm.copy_memory(W32, Mem::routine_argument(index), from, R11),
                _ => self.asm.mov(W32, Mem::routine_argument(index), argument),
            }
        }
        let return_address = self.asm.call(Mem::at(BASE, routine.slot()));
        self.site(return_address, kind, operands);
    }

    /// Calls a routine that throws, so that no operand is needed any more.
    pub fn call_for_good(&mut self, routine: Routine, arguments: Arguments) {
        self.call_routine(routine, arguments, BaselineSiteKind::Routine, 0);
    }

    fn emit_type_profiler(&mut self) {
        self.comment("subroutine: record the class of r10 in the profile at r11");
        let asm = &mut self.asm;
        let field = |offset: u32| Mem::at(R11, offset as i32);
        let (null, free, found) = (asm.label(), asm.label(), asm.label());
        asm.compare(W32, R10, 0);
        asm.jump_if(Equal, null);
        asm.load_class_word(R10, R10);
        for row in 0..types::ROWS {
            if row > 0 {
                asm.alu(Alu::Add, W64, R11, types::ROW_BYTES);
            }
            asm.compare(W32, R10, field(0));
            asm.jump_if(Equal, found);
            asm.compare(W32, field(0), 0);
            asm.jump_if(Equal, free);
        }
        // Past the last row, the count of other classes stands in for a row's.
        asm.alu(Alu::Add, W64, R11, types::ROW_BYTES - types::ROW_COUNT);
        asm.bind(found);
        asm.emit(Code::Inc_rm32, field(types::ROW_COUNT));
        asm.compare(W32, R10, 0);
        asm.emit(Code::Retnq, ());
        asm.bind(free);
        asm.mov(W32, field(0), R10);
        asm.jump(found);
        asm.bind(null);
        asm.mov(W32, field(types::NULL_SEEN), 1);
        asm.emit(Code::Retnq, ());
    }

    fn emit_subtype_check(&mut self) {
        self.comment("subroutine: is the class r10 a subtype of rcx?");
        let (asm, supertype) = (&mut self.asm, Supertype::Dynamic(RCX));
        let done = asm.label();
        asm.check_subtype(R10, supertype, RDX);
        asm.jump_if(Equal, done);
        // The routine expects an aligned stack.
        asm.emit(Code::Push_r64, RDX);
        asm.check_subtype_slowly(R10, supertype, RDX);
        asm.lea(W64, RSP, Mem::stack(8));
        asm.bind(done);
        asm.emit(Code::Retnq, ());
    }
}

/// A word of the link that `rax` points at.
pub const fn link_word(index: i32) -> Mem {
    Mem::at(RAX, 4 * index)
}
