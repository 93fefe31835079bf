//! Frames, polls and calls, as [`sunda_meta::convention`] defines them. Each call gives its return address.

use iced_x86::Code;
use sunda_meta::convention::{CALLEE, UNCHECKED_FRAME_BYTES};
use sunda_meta::layout::{self, record, thread};
use sunda_meta::{MethodId, Routine};

use crate::Width::{W32, W64};
use crate::{Alu, Assembler, BASE, Condition, Gpr, Label, Mem, Operand, R10, R11, RSP, Shift};

impl Mem {
    /// Where a routine finds this argument.
    pub const fn routine_argument(index: u32) -> Self {
        debug_assert!(index < thread::ARGUMENT_SLOTS);
        Self::thread(thread::ARGUMENTS + 8 * index as i32)
    }

    pub const ROUTINE_RESULT: Self = Self::thread(thread::RESULT);
}

impl Assembler {
    /// The check at a method's entry, before it has a frame. `slow` leads to [`enter_runtime`](Self::enter_runtime).
    pub fn check_stack(&mut self, frame_bytes: u32, slow: Label) {
        if frame_bytes <= UNCHECKED_FRAME_BYTES {
            return self.poll(slow);
        }
        self.lea(W64, R10, Mem::at(RSP, -(frame_bytes as i32)));
        self.compare(W64, R10, Mem::thread(thread::STACK_LIMIT));
        self.jump_if(Condition::Below, slow);
    }

    /// Leaves a method that has no frame yet for [`Routine::Enter`] or [`Routine::EnterHot`].
    pub fn enter_runtime(&mut self, routine: Routine, method: MethodId, frame_bytes: u32) {
        self.mov(W32, Gpr(CALLEE), method.0);
        self.mov(W32, R10, frame_bytes);
        self.emit(Code::Jmp_rm64, Mem::at(BASE, routine.slot()));
    }

    pub fn push_frame(&mut self, frame_bytes: u32) {
        if frame_bytes != 0 {
            self.alu(Alu::Sub, W64, RSP, frame_bytes);
        }
    }

    pub fn pop_frame(&mut self, frame_bytes: u32) {
        if frame_bytes != 0 {
            self.alu(Alu::Add, W64, RSP, frame_bytes);
        }
    }

    pub fn pop_frame_and_return(&mut self, frame_bytes: u32) {
        self.pop_frame(frame_bytes);
        self.emit(Code::Retnq, ());
    }

    /// Throws the exception in the first argument slot to the caller.
    pub fn pop_frame_and_throw(&mut self, frame_bytes: u32) {
        self.pop_frame(frame_bytes);
        self.emit(Code::Jmp_rm64, Mem::at(BASE, Routine::Throw.slot()));
    }

    /// Right after a call, makes it [listen](sunda_meta::convention::LISTENER). `thrown` must start with
    /// [`accept_exception`](Self::accept_exception).
    pub fn listen(&mut self, thrown: Label) {
        self.emit(Code::Cmp_rm8_imm8, (Mem::thread(thread::THROWN), 0));
        self.jump_if(Condition::NotEqual, thrown);
    }

    pub fn accept_exception(&mut self) {
        self.emit(Code::Mov_rm8_imm8, (Mem::thread(thread::THROWN), 0));
    }

    /// Jumps to `slow`, which calls [`Routine::Poll`], if the runtime wants a safepoint.
    pub fn poll(&mut self, slow: Label) {
        self.compare(W64, RSP, Mem::thread(thread::STACK_LIMIT));
        self.jump_if(Condition::Below, slow);
    }

    /// Calls a routine with 32-bit arguments, each a register or an immediate. Any others are already in place.
    pub fn call_routine(&mut self, routine: Routine, arguments: &[Operand]) -> Label {
        for (index, &argument) in (0..).zip(arguments) {
            self.mov(W32, Mem::routine_argument(index), argument);
        }
        self.call(Mem::at(BASE, routine.slot()))
    }

    /// Calls the address in a register or in memory.
    pub fn call(&mut self, target: impl Into<Operand>) -> Label {
        self.emit(Code::Call_rm64, target.into());
        self.here()
    }

    /// Calls a method through its entry cell.
    pub fn call_method(&mut self, method: MethodId) -> Label {
        self.mov(W32, Gpr(CALLEE), method.0);
        self.call(Mem::metadata(layout::entry_cell(method)))
    }

    /// Calls through the vtable of the class whose word is in `r10`.
    pub fn call_virtual(&mut self, method: MethodId, offset: u32) -> Label {
        self.mov(W32, Gpr(CALLEE), method.0);
        self.call(Mem::record(R10, offset as i32))
    }

    /// Calls an interface method on the class whose word is in `r10`. Without a `selector`, it is in `eax`.
    pub fn call_interface(&mut self, selector: Option<u32>) -> Label {
        let callee = Gpr(CALLEE);
        let entry = if let Some(selector) = selector {
            let slot = (selector % record::SELECTOR_SLOTS) as i32;
            self.mov(W32, callee, selector);
            self.compare(W32, callee, Mem::record(R10, record::SELECTORS + 4 * slot));
            Mem::record(R10, record::SELECTOR_ENTRIES + 8 * slot)
        } else {
            self.mov(W32, R11, callee);
            self.alu(Alu::And, W32, R11, record::SELECTOR_SLOTS - 1);
            self.shift(Shift::Left, W32, R11, 2);
            self.alu(Alu::Add, W32, R11, R10);
            self.compare(W32, callee, Mem::record(R11, record::SELECTORS));
            // From `word + 4 * slot` to `word + 8 * slot`, which is `2 * r11 - word`, keeping the flags.
            self.emit(Code::Not_rm32, R10);
            self.lea(W32, R11, Mem::indexed(R10, R11, 2, 1));
            self.emit(Code::Not_rm32, R10);
            Mem::record(R11, record::SELECTOR_ENTRIES)
        };
        // The slot was read before its entry, the reverse of the order in which they are written.
        self.mov(W64, R11, entry);
        self.move_if(Condition::NotEqual, W64, R11, Mem::at(BASE, Routine::InterfaceMiss.slot()));
        self.call(R11)
    }
}

#[cfg(test)]
mod tests {
    use sunda_meta::CpuLevel;
    use sunda_meta::convention::LISTENER;

    use super::*;

    #[test]
    fn a_listening_call_is_followed_by_the_bytes_that_the_runtime_looks_for() {
        let mut asm = Assembler::new(CpuLevel::Sse42);
        let start = asm.here();
        asm.listen(start);
        assert_eq!(asm.finish().bytes[..8], LISTENER);
    }
}
