//! Opcodes, basic blocks, liveness and verification of JVM bytecode, and a [writer] of class files.
//!
//! [`CodeStructure::check`] and the verifier take any bytes. Everything else expects code that has passed one of them,
//! or that is the JDK's own. A bytecode index, or bci, is a `u32` throughout.

#![forbid(unsafe_code)]

mod blocks;
mod coverage;
mod error;
mod flow;
mod instruction;
mod limits;
mod listing;
mod liveness;
mod monitors;
mod opcode;
mod shapes;
mod stream;
mod structure;
mod switch;
mod verifier;
pub mod writer;

pub use blocks::{BciBlockMapping, Block, BlockId, BlockKind};
pub use error::{BytecodeError, Fault};
pub use flow::Frame;
pub use instruction::{ArithmeticOp, Comparison, Condition, Instruction, InvokeKind, Literal, StackOp};
pub use liveness::{LocalLiveness, LocalSet};
pub use monitors::{find_locked_locals, pairs_monitors};
pub use opcode::Opcode;
pub use shapes::{FrameShape, FrameShapes};
pub use stream::BytecodeStream;
pub use structure::CodeStructure;
pub use switch::Switch;
pub use verifier::{Hierarchy, LoadedClass, VerifyError, verify, verify_all};
