//! Decoded instructions: what an opcode means, free of how it was encoded.
//!
//! Short, `wide` and `_w` forms are folded away, and jump targets are absolute. A `u16` is a local slot or a constant
//! pool index, and a `u32` is a bytecode index.

use sunda_classfile::Kind;

use crate::Switch;

/// One instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction<'a> {
    Nop,
    /// Pushes a value that the instruction itself holds.
    Constant(Literal),
    /// `ldc`, `ldc_w` and `ldc2_w`.
    LoadConstant(u16),
    Load(Kind, u16),
    /// The reference kind also stores return addresses.
    Store(Kind, u16),
    Increment(u16, i32),
    /// By element kind, where `Byte` also serves arrays of `boolean`.
    ArrayLoad(Kind),
    ArrayStore(Kind),
    ArrayLength,
    Stack(StackOp),
    /// Both operands have the kind, except that a shift's count is an `int`.
    Arithmetic(ArithmeticOp, Kind),
    Negate(Kind),
    /// From the first kind to the second, which may be narrower than `int`.
    Convert(Kind, Kind),
    /// Pushes -1, 0 or 1; the second field is the result if an operand is NaN.
    Compare(Kind, i32),
    If(Condition, u32),
    Goto(u32),
    Switch(Switch<'a>),
    Jsr(u32),
    Ret(u16),
    /// The kind is `Void` or a stack kind.
    Return(Kind),
    Throw,
    GetStatic(u16),
    PutStatic(u16),
    GetField(u16),
    PutField(u16),
    Invoke(InvokeKind, u16),
    New(u16),
    /// An array of primitives.
    NewArray(Kind),
    /// An array of references; the constant names the element class.
    NewReferenceArray(u16),
    /// The constant names the array class, and the second field counts the lengths on the stack.
    NewMultiArray(u16, u8),
    CheckCast(u16),
    InstanceOf(u16),
    MonitorEnter,
    MonitorExit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    Null,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
}

impl Literal {
    pub const fn kind(self) -> Kind {
        match self {
            Literal::Null => Kind::Reference,
            Literal::Int(_) => Kind::Int,
            Literal::Long(_) => Kind::Long,
            Literal::Float(_) => Kind::Float,
            Literal::Double(_) => Kind::Double,
        }
    }
}

/// The instructions that move operand slots whatever they hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StackOp {
    Pop,
    Pop2,
    Dup,
    DupX1,
    DupX2,
    Dup2,
    Dup2X1,
    Dup2X2,
    Swap,
}

impl StackOp {
    /// How many slots are popped, and which of them are then pushed, in order. Slot 0 is the deepest one popped.
    pub const fn shuffle(self) -> (usize, &'static [usize]) {
        match self {
            StackOp::Pop => (1, &[]),
            StackOp::Pop2 => (2, &[]),
            StackOp::Dup => (1, &[0, 0]),
            StackOp::DupX1 => (2, &[1, 0, 1]),
            StackOp::DupX2 => (3, &[2, 0, 1, 2]),
            StackOp::Dup2 => (2, &[0, 1, 0, 1]),
            StackOp::Dup2X1 => (3, &[1, 2, 0, 1, 2]),
            StackOp::Dup2X2 => (4, &[2, 3, 0, 1, 2, 3]),
            StackOp::Swap => (2, &[1, 0]),
        }
    }

    /// Applies the shuffle to a stack with one element for each slot. Panics if the stack is too shallow.
    pub fn apply<T: Clone>(self, stack: &mut Vec<T>) {
        let (popped, pushed) = self.shuffle();
        let base = stack.len() - popped;
        for &slot in pushed {
            stack.push(stack[base + slot].clone());
        }
        stack.drain(base..base + popped);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArithmeticOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    /// `>>`
    Shr,
    /// `>>>`
    Ushr,
    And,
    Or,
    Xor,
}

impl ArithmeticOp {
    pub const fn is_shift(self) -> bool {
        matches!(self, ArithmeticOp::Shl | ArithmeticOp::Shr | ArithmeticOp::Ushr)
    }
}

/// When a conditional jump is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    /// `Int` or `Reference`.
    pub kind: Kind,
    pub comparison: Comparison,
    /// Whether the right side is zero or null, rather than a second operand.
    pub with_zero: bool,
}

impl Condition {
    pub const fn operand_count(self) -> usize {
        if self.with_zero { 1 } else { 2 }
    }
}

/// A signed comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    GreaterOrEqual,
    Greater,
    LessOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    Virtual,
    Special,
    Static,
    Interface,
    Dynamic,
}

impl InvokeKind {
    pub const fn has_receiver(self) -> bool {
        !matches!(self, InvokeKind::Static | InvokeKind::Dynamic)
    }
}

impl Instruction<'_> {
    /// Whether control can pass straight to the next instruction. After `jsr` it gets there only by `ret`.
    #[inline]
    pub const fn falls_through(&self) -> bool {
        use Instruction::*;
        !matches!(self, Goto(_) | Switch(_) | Jsr(_) | Ret(_) | Return(_) | Throw)
    }

    /// Whether this is the last instruction of any basic block that holds it.
    #[inline]
    pub const fn ends_block(&self) -> bool {
        !self.falls_through() || matches!(self, Instruction::If(..))
    }

    /// Visits each jump target; for a switch, each case's in order and then the default.
    #[inline]
    pub fn for_each_target(&self, mut visit: impl FnMut(u32)) {
        match *self {
            Instruction::If(_, target) | Instruction::Goto(target) | Instruction::Jsr(target) => visit(target),
            Instruction::Switch(switch) => switch.targets().for_each(visit),
            _ => {}
        }
    }

    /// The local that is read or written, and its kind.
    #[inline]
    pub const fn local(&self) -> Option<(Kind, u16)> {
        match *self {
            Instruction::Load(kind, slot) | Instruction::Store(kind, slot) => Some((kind, slot)),
            Instruction::Increment(slot, _) => Some((Kind::Int, slot)),
            Instruction::Ret(slot) => Some((Kind::Reference, slot)),
            _ => None,
        }
    }

    /// The constant pool index that is referred to.
    pub const fn constant_index(&self) -> Option<u16> {
        use Instruction::*;
        match *self {
            LoadConstant(index) | GetStatic(index) | PutStatic(index) | GetField(index) | PutField(index) => {
                Some(index)
            }
            New(index) | NewReferenceArray(index) | NewMultiArray(index, _) => Some(index),
            Invoke(_, index) | CheckCast(index) | InstanceOf(index) => Some(index),
            _ => None,
        }
    }
}
