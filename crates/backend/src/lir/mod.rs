//! The low-level program: x86 operations on SSA values, in the graph's own blocks.
//!
//! Instructions take any register. One that needs particular ones names them as clobbered, and its code moves the
//! operands there; likewise its code copies the left operand where the machine instruction would overwrite it.

pub mod registers;

use std::ops::Range;

use smallvec::SmallVec;
use sunda_ir::{BinaryOp, BlockId, NodeId, Relation, Table, TypeTest, UnaryOp};
use sunda_meta::{Constant, Kind};
use sunda_x64::{Alu, Condition, Shift, Width};

use registers::{GENERAL, Mask, Register, VECTOR};

sunda_ir::id!(Value "r");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Int,
    Long,
    Float,
    Double,
    Reference,
    /// An object's 64-bit address, which the collector updates as it does a reference.
    Address,
    /// A vector of this many bytes.
    Packed(u8),
}

impl Class {
    pub const fn of(kind: Kind) -> Self {
        match kind {
            Kind::Long => Self::Long,
            Kind::Float => Self::Float,
            Kind::Double => Self::Double,
            Kind::Reference => Self::Reference,
            _ => Self::Int,
        }
    }

    pub const fn is_vector(self) -> bool {
        matches!(self, Self::Float | Self::Double | Self::Packed(_))
    }

    pub const fn is_root(self) -> bool {
        matches!(self, Self::Reference | Self::Address)
    }

    pub const fn registers(self) -> Mask {
        if self.is_vector() { VECTOR } else { GENERAL }
    }

    pub const fn bytes(self) -> u32 {
        if let Self::Packed(bytes) = self { bytes as u32 } else { self.width().bits() / 8 }
    }

    pub const fn width(self) -> Width {
        if matches!(self, Self::Long | Self::Double | Self::Address) { Width::W64 } else { Width::W32 }
    }
}

/// Where an instruction can take a value from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Register,
    /// A stack slot will do, at a price.
    Preferred,
    /// A stack slot is as good.
    Anywhere,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Absent,
    /// A `late` value must outlast the instruction's clobbers and its result.
    Value {
        value: Value,
        need: Need,
        late: bool,
    },
    /// Taken as an immediate, or from memory if it fits none.
    Constant(Constant),
    /// The instruction's memory operand.
    Memory,
    /// A general register that differs from all others of the instruction.
    Temporary,
}

impl Operand {
    pub const fn value(self) -> Option<Value> {
        if let Self::Value { value, .. } = self { Some(value) } else { None }
    }

    pub const fn late(self) -> Self {
        if let Self::Value { value, need, .. } = self { Self::Value { value, need, late: true } } else { self }
    }
}

/// `base + index * scale + displacement`. Its base and index follow the instruction's other operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Addressing {
    /// The base, if absent, is the engine's rather than zero.
    pub in_heap: bool,
    pub scale: u8,
    pub displacement: i32,
}

/// A test of an instruction's first two operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Test {
    /// Of this many bytes.
    Compare(Condition, u8),
    /// Whether the operands have no bit in common.
    Disjoint(Width),
    Float(Relation, Width),
    /// The flag says whether the object may be null.
    Type(TypeTest, bool),
    /// Takes two temporaries, which are the instruction's last operands.
    Storable,
}

/// What an instruction does. Details that only emission needs stay with its node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Opcode {
    /// Defines a value that is already in its fixed register.
    Parameter,
    /// Loads from this offset in the caller's frame.
    StackParameter(u32),
    /// Widens from the kind: a load, a constant or a conversion.
    Copy(Kind),
    SignExtend,
    Lea,
    /// Of a word that takes the stores which are not to happen.
    SpareAddress,
    Alu(Alu),
    /// `!left & right`
    AndNot,
    Multiply,
    MultiplyHigh {
        signed: bool,
    },
    Divide {
        may_be_minus_one: bool,
    },
    Shift(Shift),
    Unary(UnaryOp),
    /// A floating-point operation, a minimum or a maximum.
    Binary(BinaryOp),
    MultiplyAdd,
    /// From this kind to or from a floating-point one.
    Convert(Kind),
    /// Whether the test has this outcome.
    Set(Test, bool),
    /// The third operand if the test holds, else the fourth.
    Select(Test),
    /// Likewise, without a branch, for floating-point values. The test is that the first operand is the greater.
    Blend(Relation),
    MirrorOf,
    Lookup(u32),
    Vector(sunda_ir::Vector),
    /// `memory, value`
    Store,
    /// `memory op= value`, on this many bytes.
    Update(Alu, Width),
    /// Deoptimizes unless the test has this outcome.
    Guard(Test, bool),
    /// As its node says: a call, an allocation, a lock, a poll, or a terminator other than those below.
    Node,
    Jump,
    Branch(Test),
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    pub node: NodeId,
    pub result: Value,
    /// The register of the result, if it has no choice. It is among the clobbers.
    pub fixed: Option<Register>,
    pub clobbers: Mask,
    pub addressing: Option<Addressing>,
    /// Its own operands, then from `state` on the distinct values of its frame state.
    pub operands: Range<u32>,
    pub state: u32,
    /// Whether the collector may run, so that it needs all live references listed.
    pub is_safepoint: bool,
}

impl Instruction {
    pub fn is_call(&self) -> bool {
        self.clobbers == registers::ALL
    }

    /// How many leading operands are best overwritten by the result.
    pub fn reusable(&self) -> Range<usize> {
        match self.opcode {
            Opcode::Alu(Alu::Sub) | Opcode::Binary(BinaryOp::Sub | BinaryOp::Div) => 0..1,
            Opcode::Alu(_) | Opcode::Multiply | Opcode::Binary(_) => 0..2,
            Opcode::Shift(_) | Opcode::Unary(_) | Opcode::Copy(Kind::Int) => 0..1,
            Opcode::MultiplyAdd | Opcode::Vector(sunda_ir::Vector { op: sunda_ir::VectorOp::MultiplyAdd, .. }) => 2..3,
            Opcode::Vector(vector) if vector.written().is_none() && self.state > self.operands.start => 0..1,
            Opcode::Select(_) => 2..4,
            _ => 0..0,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub instructions: Range<u32>,
    pub phis: SmallVec<Value, 4>,
    /// For each phi of the successor, a value or a constant.
    pub arguments: Vec<Operand>,
    pub predecessors: SmallVec<BlockId, 2>,
    pub successors: SmallVec<BlockId, 2>,
}

/// Where a value had best be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hint {
    None,
    Register(Register),
    With(Value),
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub blocks: Table<BlockId, Block>,
    pub instructions: Vec<Instruction>,
    pub operands: Vec<Operand>,
    pub classes: Table<Value, Class>,
    pub hints: Table<Value, Hint>,
    /// The value of each node that has one.
    pub values: Table<NodeId, Value>,
    /// The stack slots that calls need for arguments.
    pub outgoing_slots: u32,
}

pub fn indices(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Program {
    pub fn instructions(&self, block: BlockId) -> &[Instruction] {
        &self.instructions[indices(&self.blocks[block].instructions)]
    }

    pub fn operands(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands[indices(&instruction.operands)]
    }
}
