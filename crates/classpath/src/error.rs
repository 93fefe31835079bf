//! Why bytes could not be read. A class or resource that is merely absent is no error.

use std::io;
use std::path::{Path, PathBuf};

use crate::MAX_RESOURCE_BYTES;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("{name} in {} has {size} bytes, over the limit of {} MiB", path.display(), MAX_RESOURCE_BYTES >> 20)]
    TooLarge { path: PathBuf, name: String, size: u64 },
    #[error("{} is not the home of a JDK 17 or later: {cause}", home.display())]
    NotJdk { home: PathBuf, cause: &'static str },
}

impl Error {
    pub(crate) fn io(path: &Path, cause: io::Error) -> Error {
        Error::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn damaged(path: &Path, cause: impl ToString) -> Error {
        Error::Damaged { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Whether an error only says that there is no such file.
pub(crate) fn is_absence(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(error.kind(), NotFound | NotADirectory | IsADirectory | InvalidFilename | InvalidInput)
}
