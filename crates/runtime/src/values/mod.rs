//! What Rust code holds of Java's: handles, values and exceptions.

mod handles;
mod native_references;
mod throw;
mod value;

pub use handles::{Global, Object};
pub(crate) use handles::{GlobalSlot, HandleStack};
pub(crate) use native_references::NativeState;
pub use native_references::{NativeReference, ReferenceType};
pub(crate) use throw::{ILLEGAL_ACCESS, INCOMPATIBLE, INTERNAL, NO_CLASS, NULL_POINTER, OUT_OF_MEMORY, STACK_OVERFLOW};
pub use throw::{NewException, Result, Throw};
pub use value::Value;
