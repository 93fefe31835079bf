//! One element of a class path: a folder or a jar.

use std::path::{Path, PathBuf};

use crate::{Error, Jar, Result, folder};

#[derive(Debug)]
pub enum Entry {
    Folder(PathBuf),
    Jar(Box<Jar>),
}

impl Entry {
    /// Opens whichever is at `path`. A multi-release jar shows its contents for the Java version `release`.
    pub fn open(path: &Path, release: u16) -> Result<Entry> {
        let metadata = path.metadata().map_err(|cause| Error::io(path, cause))?;
        if metadata.is_dir() {
            Ok(Entry::Folder(path.to_owned()))
        } else if metadata.is_file() {
            Ok(Entry::Jar(Box::new(Jar::open(path, release)?)))
        } else {
            Err(Error::damaged(path, "it is neither a folder nor a regular file"))
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Entry::Folder(path) => path,
            Entry::Jar(jar) => jar.path(),
        }
    }

    /// The resource with a name such as `demo/data.txt`.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match self {
            Entry::Folder(root) => folder::read(root, name),
            Entry::Jar(jar) => jar.read(name),
        }
    }

    pub fn read_class(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.read(&class_file_name(name))
    }

    /// The names under which classes can be loaded from here, sorted.
    pub fn class_names(&self) -> Result<Vec<String>> {
        Ok(match self {
            Entry::Folder(root) => class_names(folder::names(root)?),
            Entry::Jar(jar) => class_names(jar.names()),
        })
    }
}

pub(crate) fn class_file_name(class: &str) -> String {
    [class, ".class"].concat()
}

/// The classes among some resources, sorted. A module's description is not one.
pub(crate) fn class_names(resources: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let class_name = |resource: &str| {
        let name = resource.strip_suffix(".class")?;
        let is_description = name.rsplit('/').next() == Some("module-info");
        (!is_description && !name.starts_with("META-INF/")).then(|| name.to_owned())
    };
    let mut names: Vec<_> = resources.into_iter().filter_map(|resource| class_name(resource.as_ref())).collect();
    names.sort_unstable();
    names
}
