//! What the phases query: the compilation's context, and facts about the graph. Nothing here changes a graph.

mod context;
pub mod facts;

pub use context::PhaseContext;
