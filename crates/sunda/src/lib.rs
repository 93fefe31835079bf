//! Sunda compiles JVM bytecode to x86-64 and runs it inside your process.
//!
//! An [`Engine`] holds classes, a heap and compiled code. A [`Function`] is a Java method whose signature has been
//! checked once against Rust types, so that calls are cheap and safe:
//!
//! ```
//! # let classes = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/examples");
//! let engine = sunda::Engine::builder().class_path(classes).build()?;
//! let dot = engine.function::<(&[i32], &[i32]), i32>("Vectors", "dot")?;
//! assert_eq!(dot.call((&[1, 2, 3], &[4, 5, 6]))?, 32);
//! # Ok::<(), sunda::Error>(())
//! ```
//!
//! Where types are known only at run time, [`Method::call`] takes and returns [`Value`]s. [`Method::listing`] and
//! [`Method::graph`] show what the compilers make of a method.
//!
//! A process may hold many engines, and any thread may use any of them. None installs a signal handler unless
//! the host [asks for it](Engine::handle_signals).

#![warn(missing_docs)]

mod agents;
mod array;
mod builder;
mod class;
mod compilation;
mod convert;
mod dump;
mod engine;
mod error;
mod function;
mod grants;
mod method;
mod native;
mod object;
mod optimizer;
mod selector;
mod slot;
mod specialization;
mod statistics;
mod stopping;
mod types;
mod value;

pub use array::SharedArray;
pub use builder::{Cpu, EngineBuilder, Tier};
pub use class::Class;
pub use compilation::{CompileOptions, graph_formats, phases};
pub use convert::{Argument, Arguments, Element, Return};
pub use engine::Engine;
pub use error::{Error, Exception, Result};
pub use function::Function;
pub use method::Method;
pub use native::{HostError, Parameters};
pub use object::Object;
pub use specialization::{Effort, Parameter, Specialization, api_classes};
pub use statistics::{GcStatistics, Statistics, TierStatistics};
pub use stopping::{Cancellation, NotFuture};
pub use sunda_jdk::IpNet;
pub use types::Type;
pub use value::Value;
