//! What to tell someone whose class was not found: where a file like it lies, and how to name that.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use sunda_classpath::ClassPath;

use crate::input::target::{DEFAULT_RELEASE, read_class_file};

/// A search gives up after this many files, so that it is quick in any folder.
const MAX_FILES: usize = 20_000;

/// Sentences on what is wrong with the class path, and on where the class may be.
pub fn hints(name: &str, class_path: &[PathBuf]) -> Vec<String> {
    let absent = class_path.iter().filter(|path| !path.exists() && !path.ends_with("*") && !path.is_empty());
    let mut hints: Vec<_> = absent.map(|path| format!("{} does not exist", path.display())).collect();
    let paths = ClassPath::new(class_path, DEFAULT_RELEASE);
    paths.entries().for_each(drop);
    hints.extend(paths.unreadable().map(ToString::to_string));
    let simple = name.trim_end_matches(".class").rsplit(['.', '/']).next().unwrap_or(name);
    let roots = || class_path.iter().cloned().chain([".".into()]);
    let compiled = || nearest(roots(), &format!("{simple}.class")).and_then(|file| how_to_name(&file));
    let source = || {
        let file = nearest(roots(), &format!("{simple}.java"))?;
        Some(format!("{} is not compiled, but may be named as it is", file.display()))
    };
    hints.extend(compiled().or_else(source));
    hints
}

fn how_to_name(file: &Path) -> Option<String> {
    let (class, root) = read_class_file(file).ok().map(|found| (found.name.replace('/', "."), found.root))?;
    Some(match root {
        Some(root) => format!("did you mean -cp {} {class}?", root.display()),
        None => format!("did you mean {}?", file.display()),
    })
}

/// The file of this name, in whatever case, that lies the fewest folders below a root.
fn nearest(roots: impl Iterator<Item = PathBuf>, name: &str) -> Option<PathBuf> {
    let (mut folders, mut budget): (VecDeque<_>, _) = (roots.collect(), 0..MAX_FILES);
    while let Some(folder) = folders.pop_front() {
        for child in fs::read_dir(folder).into_iter().flatten().flatten() {
            budget.next()?;
            let Ok(kind) = child.file_type() else { continue };
            if kind.is_file() && child.file_name().eq_ignore_ascii_case(name) {
                return Some(child.path());
            } else if kind.is_dir() && !child.file_name().as_encoded_bytes().starts_with(b".") {
                folders.push_back(child.path());
            }
        }
    }
    None
}
