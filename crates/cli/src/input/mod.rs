//! What a command works on: targets, source files, and the values of arguments.

pub mod binding;
pub mod javac;
pub mod literal;
pub mod source;
pub mod target;
pub mod whereabouts;
