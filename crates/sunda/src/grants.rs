//! The permissions whose effects outlive an engine: processes, and changes to files.

use std::path::{self, Component, PathBuf};

use crate::{EngineBuilder, Error, Result};

impl EngineBuilder {
    /// Lets Java code read, create, change, move and delete files below `directory`, which must exist.
    ///
    /// It cannot create a symbolic or hard link. One that is there can be read and deleted, but neither written through
    /// nor moved, and nor can a directory that holds one.
    pub fn grant_writing(mut self, directory: impl Into<PathBuf>) -> Self {
        self.writable.push(directory.into());
        self
    }

    /// Lets Java code start child processes, and inspect and signal any process that this one may.
    ///
    /// A child is not confined, so it can do all that this process's user can. It inherits the variables and the
    /// standard streams that the engine has, and no other descriptor. It keeps running when the engine is dropped.
    pub fn grant_processes(mut self) -> Self {
        self.grants_processes = true;
        self
    }
}

/// Returns the absolute paths by which Java code may name `directories`: the canonical ones, and those that the host wrote.
pub(crate) fn resolve_directories(directories: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for directory in directories {
        // The suffix makes any other kind of file an error.
        let canonical = directory.join(".").canonicalize();
        paths.push(
            canonical
                .map_err(|error| Error::Start(format!("cannot grant writing in {}: {error}", directory.display())))?,
        );
        paths.extend(path::absolute(directory).ok().filter(|it| it.components().all(|it| it != Component::ParentDir)));
    }
    Ok(paths)
}
