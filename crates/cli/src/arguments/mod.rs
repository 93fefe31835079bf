//! The command line, argument files and option variables, parsed into options.

pub mod aliases;
pub mod log_options;
mod option_files;
pub mod options;
pub mod vm_flags;
pub mod words;
