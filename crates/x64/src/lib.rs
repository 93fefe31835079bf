//! The x86-64 assembler, and the code sequences that both tiers emit.
//!
//! Instructions are named by iced-x86's [`Code`], which also fixes the width of each operand. Sequences take their
//! registers and their slow paths from the caller, so this crate knows neither tier.
//!
//! ```
//! use sunda_x64::{Alu, Assembler, Code, RAX, RDI, Width};
//!
//! let mut asm = Assembler::new(sunda_x64::host_cpu().unwrap());
//! asm.mov(Width::W32, RAX, RDI);
//! asm.alu(Alu::Add, Width::W32, RAX, 1);
//! asm.emit(Code::Retnq, ());
//! assert_eq!(asm.finish().bytes, [0x8b, 0xc7, 0x83, 0xc0, 0x01, 0xc3]);
//! ```

#![forbid(unsafe_code)]

mod arithmetic;
mod assembler;
mod barrier;
mod calls;
mod cpu;
mod encoding;
mod instructions;
mod moves;
mod objects;
mod operand;
mod packed;
mod relaxation;

pub use arithmetic::*;
pub use assembler::{Assembler, Label};
pub use cpu::host_cpu;
pub use iced_x86::Code;
pub use instructions::*;
pub use moves::*;
pub use objects::*;
pub use operand::*;
pub use relaxation::Assembled;
