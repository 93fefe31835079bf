//! Registers, addresses and conditions. A register has no width of its own: the instruction gives it one.

use sunda_meta::convention::{self, Location};
use sunda_meta::layout::{self, REFERENCE_SHIFT};

use crate::Label;

/// A general register, by its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Gpr(pub u8);

/// A vector register of any width, by its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Xmm(pub u8);

pub const RAX: Gpr = Gpr(0);
pub const RCX: Gpr = Gpr(1);
pub const RDX: Gpr = Gpr(2);
pub const RBX: Gpr = Gpr(3);
pub const RSP: Gpr = Gpr(convention::STACK_POINTER);
pub const RBP: Gpr = Gpr(5);
pub const RSI: Gpr = Gpr(6);
pub const RDI: Gpr = Gpr(7);
pub const R8: Gpr = Gpr(8);
pub const R9: Gpr = Gpr(9);
pub const R10: Gpr = Gpr(10);
pub const R11: Gpr = Gpr(11);
pub const R12: Gpr = Gpr(12);
pub const R13: Gpr = Gpr(13);
pub const BASE: Gpr = Gpr(convention::BASE);
pub const THREAD: Gpr = Gpr(convention::THREAD);

/// A memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mem {
    pub(crate) base: u8,
    pub(crate) index: u8,
    pub(crate) shift: u8,
    /// A label's number if the base is `LABEL`.
    pub(crate) displacement: i32,
}

impl Mem {
    pub(crate) const NONE: u8 = 0x40;
    pub(crate) const LABEL: u8 = 0x80;
    /// What an instruction without a memory operand has.
    pub(crate) const ABSENT: Self = Self { base: 0xc0, index: Self::NONE, shift: 0, displacement: 0 };

    pub const fn at(base: Gpr, displacement: i32) -> Self {
        Self { base: base.0, index: Self::NONE, shift: 0, displacement }
    }

    /// `base + index * scale + displacement`, where the scale is 1, 2, 4 or 8.
    pub const fn indexed(base: Gpr, index: Gpr, scale: u32, displacement: i32) -> Self {
        Self { base: base.0, ..Self::scaled(index, scale, displacement) }
    }

    /// `index * scale + displacement`.
    pub const fn scaled(index: Gpr, scale: u32, displacement: i32) -> Self {
        debug_assert!(matches!(scale, 1 | 2 | 4 | 8) && index.0 != RSP.0);
        Self { base: Self::NONE, index: index.0, shift: scale.trailing_zeros() as u8, displacement }
    }

    /// The operand of a gather, with an index in each lane.
    pub const fn gather(base: Gpr, indices: Xmm, scale: u32, displacement: i32) -> Self {
        Self { base: base.0, index: indices.0, shift: scale.trailing_zeros() as u8, displacement }
    }

    /// The bytes at a label, addressed relative to the instruction.
    pub const fn label(label: Label) -> Self {
        Self { base: Self::LABEL, index: Self::NONE, shift: 0, displacement: label.0 as i32 }
    }

    pub const fn stack(offset: u32) -> Self {
        Self::at(RSP, offset as i32)
    }

    /// A field of the thread's record.
    pub const fn thread(field: i32) -> Self {
        Self::at(THREAD, field)
    }

    /// A field of the object that a 32-bit reference names.
    pub const fn object(reference: Gpr, offset: i32) -> Self {
        Self::indexed(BASE, reference, 1 << REFERENCE_SHIFT, offset)
    }

    /// The bytes at a metadata offset.
    pub const fn metadata(offset: u32) -> Self {
        Self::at(BASE, layout::metadata(offset))
    }

    /// A field of the record that a class word names.
    pub const fn record(word: Gpr, field: i32) -> Self {
        Self::indexed(BASE, word, 1, layout::METADATA + field)
    }

    /// The address `bytes` further on.
    pub const fn plus(self, bytes: i32) -> Self {
        debug_assert!(self.base != Self::LABEL);
        Self { displacement: self.displacement + bytes, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Gpr(Gpr),
    Xmm(Xmm),
    Mem(Mem),
    Imm(i64),
}

macro_rules! operand_from {
    ($($variant:ident: $type:ty,)*) => {$(
        impl From<$type> for Operand {
            #[inline]
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

operand_from! { Gpr: Gpr, Xmm: Xmm, Mem: Mem, Imm: i32, Imm: u32, Imm: i64, }

impl From<Location> for Operand {
    #[inline]
    fn from(location: Location) -> Self {
        match location {
            Location::General(register) => Self::Gpr(Gpr(register)),
            Location::Vector(register) => Self::Xmm(Xmm(register)),
            Location::Stack(offset) => Self::Mem(Mem::stack(offset)),
        }
    }
}

/// An instruction's operands in Intel order: `()`, one operand, a tuple or a slice.
pub trait Operands {
    fn list(self) -> impl AsRef<[Operand]>;
}

impl<T: Into<Operand>> Operands for T {
    #[inline]
    fn list(self) -> impl AsRef<[Operand]> {
        [self.into()]
    }
}

impl Operands for &[Operand] {
    #[inline]
    fn list(self) -> impl AsRef<[Operand]> {
        self
    }
}

macro_rules! tuple_operands {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<$($type: Into<Operand>),*> Operands for ($($type,)*) {
            #[inline]
            fn list(self) -> impl AsRef<[Operand]> {
                [$(self.$index.into()),*]
            }
        }
    )*};
}

tuple_operands! { () (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) }

/// A test of the flags, in the order of the encoding. `Below` and `Above` are unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Overflow,
    NoOverflow,
    Below,
    AboveOrEqual,
    Equal,
    NotEqual,
    BelowOrEqual,
    Above,
    Sign,
    NoSign,
    Parity,
    NoParity,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Greater,
}

impl Condition {
    #[rustfmt::skip]
    pub const ALL: [Self; 16] = [
        Self::Overflow, Self::NoOverflow, Self::Below, Self::AboveOrEqual,
        Self::Equal, Self::NotEqual, Self::BelowOrEqual, Self::Above,
        Self::Sign, Self::NoSign, Self::Parity, Self::NoParity,
        Self::Less, Self::GreaterOrEqual, Self::LessOrEqual, Self::Greater,
    ];

    pub const fn negated(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    /// The same test after the operands of the comparison change places.
    pub const fn swapped(self) -> Self {
        match self {
            Self::Below => Self::Above,
            Self::Above => Self::Below,
            Self::BelowOrEqual => Self::AboveOrEqual,
            Self::AboveOrEqual => Self::BelowOrEqual,
            Self::Less => Self::Greater,
            Self::Greater => Self::Less,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::GreaterOrEqual => Self::LessOrEqual,
            other => other,
        }
    }
}
