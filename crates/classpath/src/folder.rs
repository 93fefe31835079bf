//! Classes and resources as files under a folder.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use rustc_hash::FxHashSet;

use crate::contents::checked_size;
use crate::error::is_absence;
use crate::{Error, Result};

pub(crate) fn read(root: &Path, name: &str) -> Result<Option<Vec<u8>>> {
    // A name comes from a class file or from a program, and must not lead out of the folder.
    if name.split('/').any(|part| matches!(part, "" | "..")) {
        return Ok(None);
    }
    let path = root.join(name);
    let failed = |cause| Error::io(&path, cause);
    let metadata = match fs::metadata(&path) {
        Ok(metadata) if metadata.is_file() => metadata,
        Err(cause) if !is_absence(&cause) => return Err(failed(cause)),
        _ => return Ok(None),
    };
    let mut bytes = vec![0; checked_size(metadata.len(), root, name)?];
    File::open(&path).and_then(|mut file| file.read_exact(&mut bytes)).map_err(failed)?;
    Ok(Some(bytes))
}

/// The names of all files below `root`. Links are followed, but into each folder only once.
pub(crate) fn names(root: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending = vec![String::new()];
    while let Some(prefix) = pending.pop() {
        let folder = root.join(&prefix);
        let failed = |cause| Error::io(&folder, cause);
        if !seen.insert(folder.canonicalize().map_err(failed)?) {
            continue;
        }
        for child in fs::read_dir(&folder).map_err(failed)? {
            let child = child.map_err(failed)?;
            let Ok(name) = child.file_name().into_string() else { continue };
            let kind = child.file_type().map_err(failed)?;
            if kind.is_dir() || (kind.is_symlink() && child.path().is_dir()) {
                pending.push(format!("{prefix}{name}/"));
            } else {
                names.push(format!("{prefix}{name}"));
            }
        }
    }
    Ok(names)
}
