//! The optimizer's graph: nodes, stamps and frame states, their canonical forms, and the analyses over them.
//!
//! Control flow and everything that touches memory sit in [`Block`]s, in order. Pure nodes float, tied down only by
//! their inputs, until a [`Schedule`] places them.

#![forbid(unsafe_code)]

pub mod arithmetic;
mod block;
mod canonical;
mod control_flow;
mod graph;
mod id;
mod integer_stamp;
mod memory;
mod numbering;
mod op;
mod rule;
mod schedule;
mod ssa;
mod stamp;
mod text;
mod vector;
mod verify;

pub use arithmetic::{BinaryOp, Relation, UnaryOp};
pub use block::Block;
pub use control_flow::{ControlFlow, Loop};
pub use graph::{Mark, Stage, StructuredGraph};
pub use id::{BlockId, Id, LoopId, NodeId, Table};
pub use integer_stamp::IntegerStamp;
pub use memory::{MemorySsa, MemoryState};
pub use op::{Access, Category, Kill, Op, Place, TypeTest};
pub use rule::{Rule, Watcher};
pub use schedule::Schedule;
pub use ssa::{DominatorMap, PhiPlacement};
pub use stamp::{Nullness, ObjectStamp, Stamp};
pub use text::{ParseError, Symbols};
pub use vector::{LaneOp, LaneShift, Vector, VectorOp};
