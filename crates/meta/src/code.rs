//! What the compilers produce. Machine code needs no relocation: it reaches everything through the two pinned
//! registers or relative to itself. It is installed at a multiple of [`CODE_ALIGNMENT`] and entered at its start.

use crate::convention::frame_bytes;
use crate::{Assumption, Kind, Position, Safepoints};

pub const CODE_ALIGNMENT: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct MachineCode {
    /// Instructions, then constants and jump tables.
    pub bytes: Vec<u8>,
    pub instruction_bytes: u32,
    /// Only if the request asked for them, sorted by offset.
    pub notes: Vec<(u32, Note)>,
}

/// A remark for listings, on the instructions from its offset on.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    Position(Position),
    Comment(String),
    /// The optimizer's instruction with this index, which is for the node with this id.
    Instruction {
        index: u32,
        node: u32,
    },
}

#[derive(Clone, Debug)]
pub struct OptimizedCode {
    pub machine: MachineCode,
    pub frame_bytes: u32,
    /// The stack that there must be on entry: for its frame, or for those that a deoptimization builds in its place.
    pub stack_bytes: u32,
    pub safepoints: Safepoints,
    pub assumptions: Vec<Assumption>,
    /// The size of the method and of each body inlined into it.
    pub bytecode_bytes: u32,
}

#[derive(Clone, Debug)]
pub struct BaselineCode {
    pub machine: MachineCode,
    pub frame: BaselineFrame,
    /// Sorted by offset.
    pub sites: Vec<BaselineSite>,
    /// Bytecode index and offset, sorted, of places that may be entered with the whole frame stored and nothing in
    /// registers: each handler that was compiled (the exception is its one operand), and the index that the request asked to resume at.
    pub entries: Vec<(u32, u32)>,
    /// It takes its locks with [`Routine::LockInFrame`](crate::Routine::LockInFrame).
    pub lists_locks: bool,
}

/// A return address of baseline code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BaselineSite {
    pub offset: u32,
    pub bci: u32,
    /// How many operand slots, from the bottom, are stored and still needed. No register holds a reference.
    pub operands: u16,
    pub kind: BaselineSiteKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BaselineSiteKind {
    /// The call of an `invoke` instruction. Deoptimization returns to it, so no register but the result is live.
    Call,
    Routine,
    /// A synchronized method is taking or releasing its lock: no handler applies, and the unwinder does not unlock.
    MethodLock,
}

/// The fixed slots of a baseline frame, 8 bytes each. A `long` or `double` lies in the first of its two.
///
/// From the stack pointer up: outgoing arguments, operands, locals, and the object that a synchronized method locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BaselineFrame {
    pub max_stack: u16,
    pub max_locals: u16,
    /// A local's kind may then depend on who called the subroutine, so references have a second set of local slots,
    /// which are cleared on entry and are always roots. A return address is its bytecode index, as an `int`.
    pub has_subroutines: bool,
}

impl BaselineFrame {
    pub const fn operand(self, slot: u32) -> u32 {
        // The first eight arguments always find registers.
        8 * (self.max_stack.saturating_sub(8) as u32 + slot)
    }

    pub const fn local(self, slot: u32, kind: Kind) -> u32 {
        let skipped = if self.has_subroutines && matches!(kind, Kind::Reference) { self.max_locals } else { 0 };
        self.operand(self.max_stack as u32 + skipped as u32 + slot)
    }

    pub const fn lock(self) -> u32 {
        self.local(self.max_locals as u32, Kind::Reference)
    }

    pub const fn bytes(self) -> u32 {
        frame_bytes(self.lock() / 8 + 1)
    }
}
