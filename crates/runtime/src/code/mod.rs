//! Machine code: where it lives, and what each method has of it.

mod binding;
mod cache;
mod method_code;

pub use binding::{Binding, Closure, Native, NativeCode};
pub(crate) use cache::{Blob, Claim, CodeCache, Compiled};
pub(crate) use method_code::MethodCode;
