//! The one boundary between Sunda's compilers and its runtime, as JVMCI is for Graal.
//!
//! Ids, layouts, profiles and constants go in through the providers of [`Host`]; [`BaselineCode`] and [`OptimizedCode`] come out.
//! [`layout`] and [`convention`] fix what machine code may assume of memory and of registers.

#![forbid(unsafe_code)]

mod barrier;
mod code;
mod compiler;
pub mod convention;
mod empty;
mod info;
mod intrinsic;
pub mod layout;
mod profile;
mod providers;
mod routine;
mod state;

pub use barrier::*;
pub use code::*;
pub use compiler::*;
pub use empty::EmptyHost;
pub use info::*;
pub use intrinsic::{Intrinsic, RawAccess, RawAction};
pub use profile::*;
pub use providers::*;
pub use routine::*;
pub use state::*;
pub use sunda_classfile::{AccessFlags, Kind, Signature};
