//! The machine code between Java and Rust on x86-64, and the registers that it saves.

mod exit;
pub(crate) mod native_stubs;
pub(crate) mod stubs;
pub(crate) mod trampolines;
pub(crate) mod upcall_stubs;

pub(crate) use exit::{Continuation, Exit, ExitRef, RDI, Service, Transfer};
pub use native_stubs::Downcall;
pub use trampolines::{Leaf, Linker};
pub use upcall_stubs::UpcallFrame;
