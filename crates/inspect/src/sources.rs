//! Finds the source text of classes. A class chooses only the last part of the path, and only a source file's name.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use sunda_classpath::{Entry, Jdk};
use sunda_meta::{ClassId, MetadataProvider};

const EXTENSIONS: [&str; 5] = ["java", "kt", "scala", "groovy", "clj"];
/// Sources are not multi-release.
const RELEASE: u16 = 8;

/// Places to look for source text. None is opened until it is needed.
#[derive(Default)]
pub struct Sources {
    texts: Vec<(String, String)>,
    roots: Vec<(PathBuf, OnceLock<Option<Entry>>)>,
    jdk: Option<PathBuf>,
    library: OnceLock<Option<(Jdk, Entry)>>,
}

impl Sources {
    /// Adds the text of the file with this name.
    pub fn add_text(&mut self, file: String, text: String) {
        self.texts.push((file, text));
    }

    /// Adds a folder or a jar, in which a file lies under its package.
    pub fn add_root(&mut self, path: PathBuf) {
        self.roots.push((path, OnceLock::new()));
    }

    /// Uses this JDK's `src.zip`, if it has one.
    pub fn set_jdk(&mut self, home: Option<PathBuf>) {
        self.jdk = home;
    }

    pub(crate) fn find(&self, host: &dyn MetadataProvider, class: ClassId) -> Option<String> {
        let file = host.source_file(class).filter(|file| is_source_name(file))?;
        let package = host.class(class).name.rsplit_once('/').map_or("", |parts| parts.0);
        let path = if package.is_empty() { file.into() } else { format!("{package}/{file}") };
        let read = |entry: &Entry, path: &str| Some(String::from_utf8_lossy(&entry.read(path).ok()??).into_owned());
        let in_library = || {
            let (jdk, archive) = self.library.get_or_init(|| open_library(self.jdk.as_ref()?)).as_ref()?;
            read(archive, &format!("{}/{path}", jdk.image().ok()?.module_of(package)?))
        };
        let mut roots = self
            .roots
            .iter()
            .filter_map(|(root, entry)| entry.get_or_init(|| Entry::open(root, RELEASE).ok()).as_ref());
        let given = || self.texts.iter().find(|text| text.0 == file).map(|text| text.1.clone());
        match package.starts_with("java/") {
            true => in_library(),
            false => given().or_else(|| roots.find_map(|root| read(root, &path))).or_else(in_library),
        }
    }
}

fn open_library(home: &Path) -> Option<(Jdk, Entry)> {
    Some((Jdk::at(home).ok()?, Entry::open(&home.join("lib/src.zip"), RELEASE).ok()?))
}

fn is_source_name(file: &str) -> bool {
    !file.contains(['/', '\0']) && file.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_can_name_only_a_source_file_beside_it() {
        assert!(["Main.java", "core.clj"].into_iter().all(is_source_name));
        assert!(!["../Main.java", "/Main.java", "notes.txt", "java", ""].into_iter().any(is_source_name));
    }
}
