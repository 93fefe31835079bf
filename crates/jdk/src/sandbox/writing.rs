//! Which changes to files the host's writable directories allow.
//!
//! A *link* is a symbolic link, or a file with several names. Java code can delete a link in such a directory, but can
//! neither create one, nor move one, nor write through one. So a path that passes through no link when it is checked
//! passes through none when it is used, whatever other Java threads rename in between.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Component, Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    /// Creates a file, or changes its contents or attributes.
    Write,
    /// Deletes or replaces a directory entry.
    Remove,
    /// Moves a directory entry, with all below it.
    Move,
}

/// `roots` are absolute, and have no `..`.
pub(super) fn allows_change(roots: &[PathBuf], path: &Path, change: Change) -> bool {
    let Ok(path) = path::absolute(path) else { return false };
    roots.iter().any(|root| path.strip_prefix(root).is_ok_and(|relative| allows_change_below(root, relative, change)))
}

fn allows_change_below(root: &Path, relative: &Path, change: Change) -> bool {
    let (mut current, mut components) = (root.to_owned(), relative.components().peekable());
    while let Some(component) = components.next() {
        match component {
            Component::Normal(name) => current.push(name),
            Component::ParentDir if current != root => _ = current.pop(),
            _ => return false,
        }
        let may_be_link = change == Change::Remove && components.peek().is_none();
        if !may_be_link && fs::symlink_metadata(&current).map_or_else(|error| !is_missing(&error), |it| is_link(&it)) {
            return false;
        }
    }
    match change {
        Change::Write => true,
        Change::Remove => current != root,
        Change::Move => current != root && has_no_links(current).unwrap_or(false),
    }
}

/// A missing file is no link. After any other error, such as a path that is too long, it may be one.
fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn is_link(metadata: &Metadata) -> bool {
    metadata.is_symlink() || !metadata.is_dir() && metadata.nlink() > 1
}

fn has_no_links(top: PathBuf) -> io::Result<bool> {
    let mut directories = vec![top];
    while let Some(directory) = directories.pop() {
        // A directory that another thread has moved meanwhile held no link, and must not end the scan.
        let entries = match fs::read_dir(directory) {
            Ok(entries) => entries,
            Err(error) if is_missing(&error) => continue,
            Err(error) => return Err(error),
        };
        for entry in entries {
            let entry = entry?;
            match entry.metadata() {
                Ok(metadata) if is_link(&metadata) => return Ok(false),
                Ok(metadata) => directories.extend(metadata.is_dir().then(|| entry.path())),
                Err(error) if is_missing(&error) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(true)
}

/// Returns the only path of the file that `descriptor` has open.
pub(super) fn find_descriptor_path(descriptor: i32) -> Option<PathBuf> {
    let link = format!("/proc/self/fd/{descriptor}");
    // In this order, a second name that is deleted in between cannot pass for the only one.
    fs::metadata(&link).ok().filter(|metadata| !is_link(metadata))?;
    fs::read_link(&link).ok().filter(|path| path.is_absolute() && !path.as_os_str().as_bytes().ends_with(b" (deleted)"))
}

/// Whether `path` passes through a link that Java code could replace by a directory, and so redirect a later `..`.
pub(super) fn has_removable_link(roots: &[PathBuf], path: &Path) -> bool {
    let is_writable = |directory: PathBuf| roots.iter().any(|root| directory.starts_with(root));
    let mut links = path.ancestors().filter(|ancestor| !roots.is_empty() && ancestor.is_symlink());
    links.any(|link| link.parent().and_then(|parent| parent.canonicalize().ok()).is_none_or(is_writable))
}
