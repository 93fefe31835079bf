//! Ways to look at a compilation: dumps of graphs, listings of machine code, remarks, and the explorer that joins them.
//!
//! Nothing here changes a graph, and whatever a class file says stays text in every format.

#![forbid(unsafe_code)]

mod bgv;
mod explorer;
mod graph;
mod history;
mod listing;
mod remarks;
mod snapshot;
mod sources;
mod svg;

pub use bgv::graph_bgv;
pub use explorer::Explorer;
pub use graph::{graph_dot, graph_json, json_document};
pub use history::History;
pub use listing::{instruction_count, listing};
pub use remarks::{Remark, collect as collect_remarks, explain};
pub use snapshot::Snapshot;
pub use sources::Sources;
pub use svg::graph_svg;
