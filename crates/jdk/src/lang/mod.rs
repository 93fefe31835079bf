//! `java.lang`: objects, classes and their loaders, threads, exceptions, references and properties.

pub mod assertions;
pub mod backtrace;
pub mod class;
pub mod class_search;
pub mod display;
pub mod finalizers;
pub mod language;
pub mod loaders;
pub mod memory;
pub mod module_access;
pub mod null_message;
pub mod platform;
pub mod processors;
pub mod properties;
pub mod provenance;
pub mod references;
pub mod searching;
pub mod shared_arenas;
pub mod shutdown;
pub mod stack_walker;
pub mod threads;
pub mod time_zone;
