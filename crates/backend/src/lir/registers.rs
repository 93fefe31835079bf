//! The registers that the allocator hands out, in one numbering.

use sunda_meta::convention::{BASE, Location, STACK_POINTER, THREAD};
use sunda_x64::{Gpr, R11, Xmm};

/// Neither is allocated, so any instruction's code and any move may use them.
pub const SCRATCH: Gpr = R11;
pub const VECTOR_SCRATCH: Xmm = Xmm(15);

/// General registers by their encoding, then vector registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u8);

pub const REGISTERS: usize = 32;

impl Register {
    pub const fn general(register: Gpr) -> Self {
        Self(register.0)
    }

    pub const fn of(location: Location) -> Option<Self> {
        match location {
            Location::General(number) => Some(Self(number)),
            Location::Vector(number) => Some(Self(16 + number)),
            Location::Stack(_) => None,
        }
    }

    pub const fn location(self) -> Location {
        if self.0 < 16 { Location::General(self.0) } else { Location::Vector(self.0 - 16) }
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub const fn mask(self) -> Mask {
        1 << self.0
    }
}

/// A set of registers.
pub type Mask = u32;

pub const GENERAL: Mask = 0xffff & !(1 << STACK_POINTER | 1 << BASE | 1 << THREAD | 1 << SCRATCH.0);
pub const VECTOR: Mask = 0xffff_0000 & !(1 << (16 + VECTOR_SCRATCH.0));
pub const ALL: Mask = GENERAL | VECTOR;

pub fn members(mut mask: Mask) -> impl Iterator<Item = Register> {
    std::iter::from_fn(move || {
        let register = (mask != 0).then(|| Register(mask.trailing_zeros() as u8))?;
        mask &= mask - 1;
        Some(register)
    })
}
