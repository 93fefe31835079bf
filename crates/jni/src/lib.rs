//! The Java Native Interface: its function tables, the names of native functions, and shared libraries.
//!
//! The runtime makes the calls and owns the references. What only the class library knows comes through
//! [`LibraryAccess`].

mod access;
mod functions;
mod invocation;
mod libjvm;
mod libraries;
mod mangling;
mod table;

pub use access::LibraryAccess;
pub use invocation::{JavaVm, is_supported_version};
pub use libraries::{LoadError, SharedLibrary};
pub use mangling::list_symbol_names;
pub use table::NativeInterface;
