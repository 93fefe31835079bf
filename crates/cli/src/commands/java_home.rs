//! `sunda java-home`: a directory of links into a JDK, whose launchers are this binary.
//!
//! The launchers are hard links to one copy of it. Build tools and start scripts resolve symbolic links to find the home
//! of a `java`, and a shell script would drop the environment variables whose names contain a dot.

use std::ffi::OsString;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::arguments::aliases::is_alias;
use crate::arguments::options::Options;
use crate::input::target::jdk_for;
use crate::process::failure::{Failure, Result};

/// The copy of the binary, which also marks a directory that may be written again.
const BINARY: &str = "bin/sunda";

pub fn write(options: &Options, directory: &Path) -> Result<i32> {
    let jdk = jdk_for("java-home", options)?;
    let is_occupied = fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some());
    // A prefix into which the binary was installed has `bin/sunda` too.
    if is_occupied && !is_same_file(&directory.join(BINARY), &directory.join("bin/java")) {
        return Err(Failure::Input(format!("{} is not empty, and java-home did not write it", directory.display())));
    }
    populate(directory, jdk.home())
        .map_err(|cause| Failure::Input(format!("cannot write {}: {cause}", directory.display())))?;
    Ok(0)
}

fn populate(directory: &Path, jdk_home: &Path) -> io::Result<()> {
    // `jdk_home` may be `directory` itself, so its links are resolved before any is removed.
    let (entries, tools) = (resolve_entries(jdk_home)?, resolve_entries(&jdk_home.join("bin"))?);
    let (binary, bin_directory) = (directory.join(BINARY), directory.join("bin"));
    fs::create_dir_all(&bin_directory)?;
    // A failure to copy leaves an earlier home intact. The source stays readable even if it is the earlier copy.
    let copy = tempfile::NamedTempFile::new_in(&bin_directory)?.into_temp_path();
    fs::copy("/proc/self/exe", &copy)?;
    for entry in fs::read_dir(directory)?.chain(fs::read_dir(&bin_directory)?) {
        let path = entry?.path();
        if path.is_symlink() || path != binary && is_same_file(&path, &binary) {
            fs::remove_file(path)?;
        }
    }
    copy.persist(&binary)?;
    fs::hard_link(&binary, bin_directory.join("java"))?;
    for (name, target) in tools.iter().filter(|(name, _)| name != "java" && name != "sunda") {
        let path = bin_directory.join(name);
        if is_alias(name) { fs::hard_link(&binary, path) } else { symlink(target, path) }?;
    }
    let mut links =
        entries.iter().filter(|(name, target)| name != "bin" && !is_same_file(target, &directory.join(name)));
    links.try_for_each(|(name, target)| symlink(target, directory.join(name)))
}

/// The name and the canonical path of each entry of `directory`, without dangling links.
fn resolve_entries(directory: &Path) -> io::Result<Vec<(OsString, PathBuf)>> {
    let entries = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
    Ok(entries.iter().filter_map(|entry| Some((entry.file_name(), entry.path().canonicalize().ok()?))).collect())
}

fn is_same_file(first: &Path, second: &Path) -> bool {
    let identify = |path: &Path| path.symlink_metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    identify(first).is_some_and(|identity| identify(second) == Some(identity))
}
