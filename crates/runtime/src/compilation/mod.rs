//! When each compiler is asked for code, what it is told, and how calls reach the result.

mod ahead;
mod broker;
mod compilers;
mod entries;
mod folding;
mod host;
mod installation;
mod links;
mod perf;
mod redefinition;
mod specialization;
mod statistics;
mod tiering;

pub(crate) use broker::Broker;
pub use folding::Constancy;
pub(crate) use links::Links;
pub(crate) use perf::PerfFiles;
pub use statistics::{Statistics, TierStatistics};
pub use tiering::Tier;
