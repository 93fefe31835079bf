//! Finds class bytes in folders, jars and a JDK's module image.
//!
//! Nothing is opened before a search reaches it. No file is mapped, so one that is truncated or overwritten while it is
//! open causes an error, never a signal.
//! Classes go by their internal names, such as `java/lang/String`, and packages likewise.

#![forbid(unsafe_code)]

mod class_path;
mod contents;
mod entry;
mod error;
mod folder;
mod image;
mod jar;
mod jdk;
mod manifest;

pub use class_path::{ClassPath, Resource};
pub use contents::MAX_RESOURCE_BYTES;
pub use entry::Entry;
pub use error::{Error, Result};
pub use image::{ModuleClass, ModuleImage};
pub use jar::Jar;
pub use jdk::Jdk;
pub use manifest::Manifest;
