//! The two objects that tie the other directories together: an engine's [`Runtime`] and a thread's [`Env`].
//!
//! Loading a class runs Java code and Java code loads classes, so every directory may name these two types. All other
//! imports run downwards.

mod env;
mod library;
mod options;
mod runtime;
mod usage;

pub use env::Env;
pub use library::{
    BootPolicy, ClassProvider, CompilerHints, DynamicLinker, HeapListener, Library, NativeBinder, SpecializationPolicy,
    ThreadListener,
};
pub use options::Options;
pub use runtime::{Runtime, StartError};
pub use usage::Region;
