//! The search through a list of folders and jars, in the order of `java`.
//!
//! An entry is opened when a search first gets that far. An index from packages to the jars that hold them keeps a
//! search from growing with the number of jars.

use std::ffi::OsStr;
use std::hash::BuildHasher;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::entry::class_file_name;
use crate::error::is_absence;
use crate::jar::folder_of;
use crate::{Entry, Error, Result};

/// Positions among the open entries, ascending.
type Positions = SmallVec<u32, 4>;

/// A class path. Any number of threads may search it.
#[derive(Debug, Default)]
pub struct ClassPath {
    paths: Vec<PathBuf>,
    release: u16,
    entries: boxcar::Vec<Entry>,
    unreadable: boxcar::Vec<Error>,
    progress: Mutex<Progress>,
}

#[derive(Debug, Default)]
struct Progress {
    /// What is still to be opened, the next one last.
    pending: Vec<PathBuf>,
    seen: FxHashSet<PathBuf>,
    folders: Positions,
    /// By the hash of a package. A collision only costs a look into one more jar.
    jars: FxHashMap<u64, Positions>,
    /// The number of entries for which the descriptor table has been grown.
    reserved_count: usize,
}

/// The bytes of a class or resource, and where they were found.
#[derive(Debug)]
pub struct Resource<'a> {
    pub bytes: Vec<u8>,
    pub entry: &'a Entry,
}

impl ClassPath {
    /// A path that ends in `*` stands for the jars in its folder, and the empty one for the current folder.
    /// Multi-release jars show their contents for the Java version `release`.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>, release: u16) -> ClassPath {
        let paths: Vec<PathBuf> = paths.into_iter().flat_map(|path| expand_wildcard(path.into())).collect();
        let pending = paths.iter().rev().map(|path| or_current(path).to_owned()).collect();
        ClassPath {
            paths,
            release,
            progress: Mutex::new(Progress { pending, ..Progress::default() }),
            ..Self::default()
        }
    }

    /// From paths with colons between them, as `-cp` takes them.
    pub fn parse(text: &OsStr, release: u16) -> ClassPath {
        ClassPath::new(std::env::split_paths(text), release)
    }

    /// The paths as given, with wildcards expanded: the elements of `java.class.path`.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    pub fn find_class(&self, name: &str) -> Result<Option<Resource<'_>>> {
        self.find(&class_file_name(name))
    }

    /// The first resource with a name such as `demo/data.txt`.
    pub fn find(&self, name: &str) -> Result<Option<Resource<'_>>> {
        let package = FxBuildHasher.hash_one(folder_of(name.as_bytes()));
        let mut from = 0;
        while let Some(position) = self.next_candidate(package, from) {
            let entry = &self.entries[position as usize];
            if let Some(bytes) = entry.read(name)? {
                return Ok(Some(Resource { bytes, entry }));
            }
            from = position + 1;
        }
        Ok(None)
    }

    /// Every entry in the order of search, those that manifests name included. Their paths are canonical.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        (0..).map_while(|position| {
            let mut progress = self.progress.lock();
            while position >= self.entries.count() {
                self.open_next(&mut progress)?;
            }
            self.entries.get(position)
        })
    }

    /// Why entries that exist were passed over, as `java` passes over them. It may explain a class that was not found.
    pub fn unreadable(&self) -> impl Iterator<Item = &Error> {
        self.unreadable.iter().map(|(_, error)| error)
    }

    /// The first entry at `from` or later that may hold something of this package.
    fn next_candidate(&self, package: u64, from: u32) -> Option<u32> {
        let mut progress = self.progress.lock();
        loop {
            let first = |positions: &Positions| positions.get(positions.partition_point(|&each| each < from)).copied();
            let lists = [Some(&progress.folders), progress.jars.get(&package)];
            if let Some(position) = lists.into_iter().flatten().filter_map(first).min() {
                return Some(position);
            }
            self.open_next(&mut progress)?;
        }
    }

    /// Deals with one pending path; `None` if there is none.
    fn open_next(&self, progress: &mut Progress) -> Option<()> {
        let path = progress.pending.pop()?;
        let opened = match path.canonicalize() {
            Ok(path) if !progress.seen.insert(path.clone()) => return Some(()),
            Ok(path) => Entry::open(&path, self.release),
            Err(cause) if is_absence(&cause) => return Some(()),
            Err(cause) => Err(Error::io(&path, cause)),
        };
        match opened {
            Ok(entry) => {
                progress.add(&entry, self.entries.count() as u32);
                progress.reserve_descriptors();
                self.entries.push(entry)
            }
            Err(error) => self.unreadable.push(error),
        };
        Some(())
    }
}

impl Progress {
    fn add(&mut self, entry: &Entry, position: u32) {
        let Entry::Jar(jar) = entry else { return self.folders.push(position) };
        for folder in jar.folders() {
            let jars = self.jars.entry(FxBuildHasher.hash_one(folder)).or_default();
            if jars.last() != Some(&position) {
                jars.push(position);
            }
        }
        // In a manifest, only a final slash makes a path that of a folder.
        let is_as_meant = |path: &PathBuf| path.as_os_str().as_bytes().ends_with(b"/") || !path.is_dir();
        let named = jar.manifest().class_path(jar.path().parent().unwrap_or(jar.path()));
        self.pending.extend(named.into_iter().rev().filter(is_as_meant));
    }

    /// Grows the process's descriptor table in one step for all pending jars, each of which will stay open.
    ///
    /// The kernel starts with 64 descriptors and doubles the table on demand. Once the process has a second thread,
    /// each doubling waits for an RCU grace period, which takes milliseconds.
    fn reserve_descriptors(&mut self) {
        const INITIAL_TABLE_SIZE: usize = 64;
        let entry_count = self.seen.len() + self.pending.len();
        if entry_count > self.reserved_count.max(INITIAL_TABLE_SIZE / 2) {
            self.reserved_count = 2 * entry_count;
            // A failure, such as a lower RLIMIT_NOFILE, only leaves the growth to the kernel.
            _ = rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), (entry_count + INITIAL_TABLE_SIZE) as i32);
        }
    }
}

fn or_current(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

/// The jars come in the order of the folder, as they do for `java`. A wildcard that matches none stays as it is.
fn expand_wildcard(path: PathBuf) -> Vec<PathBuf> {
    let mut jars = Vec::new();
    if let Some(folder) = path.parent().filter(|_| path.ends_with("*") && !path.exists()) {
        let names = or_current(folder).read_dir().into_iter().flatten().flatten().map(|child| child.file_name());
        let is_jar = |name: &[u8]| name.ends_with(b".jar") || name.ends_with(b".JAR");
        jars.extend(names.filter(|name| is_jar(name.as_bytes())).map(|name| folder.join(name)));
    }
    if jars.is_empty() { vec![path] } else { jars }
}
