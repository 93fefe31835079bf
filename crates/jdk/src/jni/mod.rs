//! The class library's side of JNI and foreign functions: loading native libraries, finding their functions, and what those may request.

mod access;
mod crashes;
pub mod foreign;
pub mod libraries;
pub mod lookup;

pub use access::INTERFACE;
