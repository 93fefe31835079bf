//! Walking over a method's instructions, without allocating.
//!
//! The stream cannot fail, because it takes only well-formed code: see [`CodeStructure`](crate::CodeStructure).

use sunda_classfile::Kind;

use crate::opcode::{LENGTHS, decode};
use crate::{ArithmeticOp, Comparison, Condition, Instruction, Opcode, Switch};

/// An iterator over instructions, which also tells where the last one that it yielded is.
///
/// ```
/// use sunda_bytecode::{BytecodeStream, Instruction};
/// use sunda_classfile::Kind;
///
/// let mut stream = BytecodeStream::new(&[0x1b, 0xac]);
/// assert_eq!(stream.next(), Some(Instruction::Load(Kind::Int, 1)));
/// assert_eq!((stream.bci(), stream.next_bci()), (0, 1));
/// assert_eq!(stream.to_string(), "iload_1");
/// ```
#[derive(Clone, Debug)]
pub struct BytecodeStream<'a> {
    pub(crate) code: &'a [u8],
    bci: u32,
    next_bci: u32,
}

impl<'a> BytecodeStream<'a> {
    #[inline]
    pub fn new(code: &'a [u8]) -> Self {
        Self::at(code, 0)
    }

    /// A stream that yields the instruction at `bci` first.
    #[inline]
    pub fn at(code: &'a [u8], bci: u32) -> Self {
        BytecodeStream { code, bci, next_bci: bci }
    }

    /// A stream over the instructions that start in `start..end`.
    #[inline]
    pub fn range(code: &'a [u8], start: u32, end: u32) -> Self {
        Self::at(&code[..end as usize], start)
    }

    /// Makes the instruction at `bci` the next one.
    #[inline]
    pub fn seek(&mut self, bci: u32) {
        *self = Self::at(self.code, bci);
    }

    /// The index of the instruction last yielded.
    #[inline]
    pub fn bci(&self) -> u32 {
        self.bci
    }

    /// The index of the instruction that will be yielded next, or the length of the code.
    #[inline]
    pub fn next_bci(&self) -> u32 {
        self.next_bci
    }

    /// The opcode of the instruction last yielded.
    #[inline]
    pub fn opcode(&self) -> Opcode {
        Opcode::ALL[usize::from(self.code[self.bci as usize])]
    }

    /// The instruction last yielded; or, straight after [`seek`](Self::seek) or [`at`](Self::at), the one sought.
    pub fn current(&self) -> Instruction<'a> {
        decode(self.code[self.bci as usize], Operands { code: self.code, bci: self.bci })
    }

    /// Moves on as `next` does, but gives only the first byte, for scans that need to decode few instructions.
    #[inline(always)]
    pub fn next_opcode(&mut self) -> Option<u8> {
        let opcode = *self.code.get(self.next_bci as usize)?;
        self.bci = self.next_bci;
        self.next_bci = match LENGTHS[usize::from(opcode)] {
            0 => self.end_of_variable_length(),
            length => self.bci + u32::from(length),
        };
        Some(opcode)
    }

    /// The next instruction, without moving on.
    pub fn peek(&self) -> Option<Instruction<'a>> {
        (self.code.len() > self.next_bci as usize).then(|| Self::at(self.code, self.next_bci).current())
    }

    /// Whether the instruction last yielded can throw into one of its own method's handlers.
    ///
    /// Returns and `monitorexit` count as not throwing, or the handler with which `javac` unlocks, which covers itself,
    /// would be a loop. Any `ldc` counts as throwing, since even a `long` may be computed dynamically.
    pub fn can_throw(&self) -> bool {
        use Instruction::*;
        match self.current() {
            Arithmetic(ArithmeticOp::Div | ArithmeticOp::Rem, kind) => !kind.is_floating(),
            ArrayLoad(_) | ArrayStore(_) | ArrayLength | NewArray(_) | Throw | MonitorEnter => true,
            other => other.constant_index().is_some(),
        }
    }

    #[cold]
    fn end_of_variable_length(&self) -> u32 {
        match self.current() {
            Instruction::Switch(switch) => switch.end(),
            Instruction::Increment(..) => self.bci + 6,
            _ => self.bci + 4,
        }
    }
}

impl<'a> Iterator for BytecodeStream<'a> {
    type Item = Instruction<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Instruction<'a>> {
        let opcode = self.next_opcode()?;
        Some(decode(opcode, Operands { code: self.code, bci: self.bci }))
    }
}

/// The bytes of one instruction, addressed by their offset from its opcode.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    code: &'a [u8],
    bci: u32,
}

impl<'a> Operands<'a> {
    #[inline]
    fn bytes<const N: usize>(self, offset: usize) -> [u8; N] {
        let start = self.bci as usize + offset;
        self.code[start..start + N].try_into().expect("the range has N bytes")
    }

    #[inline]
    pub fn u8(self, offset: usize) -> u8 {
        self.code[self.bci as usize + offset]
    }

    #[inline]
    pub fn i8(self, offset: usize) -> i32 {
        (self.u8(offset) as i8).into()
    }

    #[inline]
    pub fn u16(self, offset: usize) -> u16 {
        u16::from_be_bytes(self.bytes(offset))
    }

    #[inline]
    pub fn i16(self, offset: usize) -> i32 {
        (self.u16(offset) as i16).into()
    }

    #[inline]
    pub fn near_target(self) -> u32 {
        self.bci.wrapping_add_signed(self.i16(1))
    }

    #[inline]
    pub fn far_target(self) -> u32 {
        self.bci.wrapping_add_signed(i32::from_be_bytes(self.bytes(1)))
    }

    #[inline]
    pub fn if_zero(self, kind: Kind, comparison: Comparison) -> Instruction<'a> {
        Instruction::If(Condition { kind, comparison, with_zero: true }, self.near_target())
    }

    #[inline]
    pub fn if_pair(self, kind: Kind, comparison: Comparison) -> Instruction<'a> {
        Instruction::If(Condition { kind, comparison, with_zero: false }, self.near_target())
    }

    #[inline]
    pub fn switch(self, is_table: bool) -> Instruction<'a> {
        Instruction::Switch(Switch::read(self.code, self.bci, is_table).expect("checked code has whole switches"))
    }

    /// The instruction that follows a `wide` prefix.
    #[cold]
    pub fn widened(self) -> Instruction<'a> {
        let slot = self.u16(2);
        match BytecodeStream::at(self.code, self.bci + 1).current() {
            Instruction::Load(kind, _) => Instruction::Load(kind, slot),
            Instruction::Store(kind, _) => Instruction::Store(kind, slot),
            Instruction::Increment(..) => Instruction::Increment(slot, self.i16(4)),
            _ => Instruction::Ret(slot),
        }
    }
}
