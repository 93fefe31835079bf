//! What all natives use: the engine's library, reading and creating its objects, and the form of the table of natives.

#[macro_use]
pub mod table;

pub mod annotations;
pub mod boxes;
pub mod config;
pub mod leaves;
pub mod library;
pub mod locale;
pub mod minimum;
pub mod mirrors;
pub mod module_options;
pub mod network_grants;
pub mod objects;
pub mod stages;
pub mod streams;
pub mod vm_flags;
