//! Allocation, type checks and locks, over the memory that [`sunda_meta::layout`] describes.
//!
//! A reference or class word in a register is zero-extended, and no reference here is null. Temporaries differ from
//! all other registers unless a method says otherwise. A jump to a slow path leaves the inputs as they were.

use iced_x86::Code;
use sunda_meta::layout::{self, OBJECT_ALIGNMENT, REFERENCE_SHIFT, array, object, record, thread};
use sunda_meta::{ClassInfo, Kind, Routine};

use crate::Condition::*;
use crate::Width::{W32, W64};
use crate::{Alu, Assembler, Gpr, Label, Mem, Operand, RAX, Shift, THREAD};

/// The class that a type check asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supertype {
    /// Only this class word passes.
    Exact(u32),
    Known {
        word: u32,
        check_offset: u32,
        filter_bit: u32,
    },
    /// The class word in a register.
    Dynamic(Gpr),
}

impl Supertype {
    pub fn of(class: &ClassInfo) -> Self {
        if class.is_leaf {
            return Self::Exact(class.word);
        }
        Self::Known { word: class.word, check_offset: class.check_offset, filter_bit: class.filter_bit }
    }

    /// Whether a failure of [`Assembler::check_subtype`] leaves the answer open.
    pub fn needs_slow_path(self) -> bool {
        match self {
            Self::Exact(_) => false,
            Self::Known { check_offset, .. } => check_offset >= record::SECONDARY as u32,
            Self::Dynamic(_) => true,
        }
    }

    pub fn word(self) -> Operand {
        match self {
            Self::Exact(word) | Self::Known { word, .. } => word.into(),
            Self::Dynamic(word) => word.into(),
        }
    }
}

impl Assembler {
    pub fn load_class_word(&mut self, to: Gpr, reference: Gpr) {
        self.mov(W32, to, Mem::object(reference, object::CLASS));
    }

    /// The 64-bit address of an object. `to` may be `reference`.
    pub fn decode_reference(&mut self, to: Gpr, reference: Gpr) {
        self.lea(W64, to, Mem::object(reference, 0));
    }

    /// Takes `result..end` from the thread's buffer, which is all zeros. `bytes` is its size as far as that is known.
    fn claim(&mut self, result: Gpr, end: Gpr, bytes: u32, slow: Label) {
        self.compare(W64, end, Mem::thread(thread::ALLOCATION_END));
        self.jump_if(Above, slow);
        self.mov(W64, Mem::thread(thread::ALLOCATION_TOP), end);
        for line in (0..bytes.clamp(1, 256)).step_by(64) {
            self.emit(Code::Prefetcht0_m8, Mem::object(result, (layout::ALLOCATION_BUFFER_BYTES + 1024 + line) as i32));
        }
    }

    /// Sets aside zeroed memory for one object or several.
    pub fn reserve(&mut self, result: Gpr, bytes: u32, temporary: Gpr, slow: Label) {
        self.mov(W64, result, Mem::thread(thread::ALLOCATION_TOP));
        self.lea(W64, temporary, Mem::at(result, (bytes >> REFERENCE_SHIFT) as i32));
        self.claim(result, temporary, bytes, slow);
    }

    /// Allocates an object of a known size; for an array, the caller stores the length. `slow` calls
    /// [`Routine::NewInstance`] or [`Routine::NewArray`].
    pub fn allocate(&mut self, result: Gpr, word: u32, bytes: u32, temporary: Gpr, slow: Label) {
        self.reserve(result, bytes, temporary, slow);
        self.mov(W32, Mem::object(result, object::CLASS), word);
    }

    /// Allocates an instance of the class whose word is in a register.
    pub fn allocate_instance_of(&mut self, result: Gpr, word: Gpr, temporary: Gpr, slow: Label) {
        self.mov(W32, temporary, Mem::record(word, record::INSTANCE_BYTES));
        self.shift(Shift::UnsignedRight, W32, temporary, REFERENCE_SHIFT);
        self.mov(W64, result, Mem::thread(thread::ALLOCATION_TOP));
        self.alu(Alu::Add, W64, temporary, result);
        self.claim(result, temporary, 0, slow);
        self.mov(W32, Mem::object(result, object::CLASS), word);
    }

    /// Allocates an array; `word` is a register or an immediate. A negative or great length takes the slow path.
    pub fn allocate_array(
        &mut self,
        result: Gpr,
        word: impl Into<Operand>,
        element: Kind,
        length: Gpr,
        temporary: Gpr,
        slow: Label,
    ) {
        self.compare(W32, length, array::LONG_BYTES / element.bytes());
        self.jump_if(crate::Condition::AboveOrEqual, slow);
        let rounded_header = array::ELEMENTS + OBJECT_ALIGNMENT as i32 - 1;
        self.lea(W64, temporary, Mem::scaled(length, element.bytes(), rounded_header));
        self.shift(Shift::UnsignedRight, W64, temporary, REFERENCE_SHIFT);
        self.mov(W64, result, Mem::thread(thread::ALLOCATION_TOP));
        self.alu(Alu::Add, W64, temporary, result);
        self.claim(result, temporary, 0, slow);
        self.mov(W32, Mem::object(result, object::CLASS), word.into());
        self.mov(W32, Mem::object(result, array::LENGTH), length);
    }

    /// Sets the flags to `Equal` if the class word `sub` is a subtype at first sight. Otherwise it is none, unless the
    /// supertype [needs a slow path](Supertype::needs_slow_path). Only a dynamic check uses `temporary`.
    pub fn check_subtype(&mut self, sub: Gpr, supertype: Supertype, temporary: Gpr) {
        match supertype {
            Supertype::Exact(word) => self.compare(W32, sub, word),
            Supertype::Known { word, check_offset, .. } => {
                self.compare(W32, Mem::record(sub, check_offset as i32), word)
            }
            Supertype::Dynamic(word) => {
                self.mov(W32, temporary, Mem::record(word, record::CHECK_OFFSET));
                self.alu(Alu::Add, W32, temporary, sub);
                self.compare(W32, word, Mem::record(temporary, 0));
            }
        }
    }

    /// Settles a check that [`check_subtype`](Self::check_subtype) failed, again as `Equal` for yes. No safepoint.
    pub fn check_subtype_slowly(&mut self, sub: Gpr, supertype: Supertype, temporary: Gpr) {
        let done = self.label();
        let lacking = Mem::record(sub, record::FILTER);
        match supertype {
            Supertype::Exact(_) => return self.check_subtype(sub, supertype, temporary),
            Supertype::Known { filter_bit, .. } => {
                let possible = self.label();
                self.test(W32, lacking, filter_bit);
                self.jump_if(NotEqual, possible);
                // A class word is never zero, so this says no.
                self.test(W32, sub, sub);
                self.jump(done);
                self.bind(possible);
            }
            Supertype::Dynamic(word) => {
                self.compare(W32, Mem::record(word, record::CHECK_OFFSET), record::SECONDARY);
                self.jump_if(Below, done);
                self.mov(W32, temporary, lacking);
                self.emit(Code::Not_rm32, temporary);
                self.test(W32, Mem::record(word, record::FILTER_BIT), temporary);
                self.jump_if(NotEqual, done);
            }
        }
        self.call_routine(Routine::IsSubtype, &[sub.into(), supertype.word()]);
        self.compare(W32, Mem::ROUTINE_RESULT, 1);
        self.bind(done);
    }

    /// Locks an object that is free, or that this thread locked last. Changes `rax`. `slow` calls [`Routine::Lock`].
    pub fn lock(&mut self, reference: Gpr, temporary: Gpr, slow: Label) {
        let (top, push) = (Mem::thread(thread::LOCK_TOP), self.label());
        self.mov(W32, temporary, top);
        self.compare(W32, temporary, thread::LOCK_STACK_END);
        self.jump_if(AboveOrEqual, slow);
        self.compare(W32, reference, Mem::indexed(THREAD, temporary, 1, -4));
        self.jump_if(Equal, push);
        self.swap_lock_state(reference, 0, temporary, slow);
        self.mov(W32, temporary, top);
        self.bind(push);
        self.mov(W32, Mem::indexed(THREAD, temporary, 1, 0), reference);
        self.alu(Alu::Add, W32, top, 4);
    }

    /// Unlocks the object that this thread locked last. Changes `rax`. `slow` calls [`Routine::Unlock`].
    pub fn unlock(&mut self, reference: Gpr, temporary: Gpr, slow: Label) {
        let (top, pop) = (Mem::thread(thread::LOCK_TOP), self.label());
        self.mov(W32, temporary, top);
        self.compare(W32, reference, Mem::indexed(THREAD, temporary, 1, -4));
        self.jump_if(NotEqual, slow);
        self.compare(W32, reference, Mem::indexed(THREAD, temporary, 1, -8));
        self.jump_if(Equal, pop);
        self.swap_lock_state(reference, object::LOCKED, temporary, slow);
        self.bind(pop);
        self.alu(Alu::Sub, W32, top, 4);
    }

    /// Atomically flips the `LOCKED` bit of an object whose lock state is `expected`.
    fn swap_lock_state(&mut self, reference: Gpr, expected: u32, temporary: Gpr, slow: Label) {
        debug_assert!(reference != RAX && temporary != RAX);
        let mark = Mem::object(reference, object::MARK);
        self.mov(W32, temporary, mark);
        self.alu(Alu::And, W32, temporary, !object::LOCK_MASK);
        self.lea(W32, RAX, Mem::at(temporary, expected as i32));
        if expected != object::LOCKED {
            self.alu(Alu::Or, W32, temporary, object::LOCKED);
        }
        self.lock_prefix();
        self.emit(Code::Cmpxchg_rm32_r32, (mark, temporary));
        self.jump_if(NotEqual, slow);
    }
}
