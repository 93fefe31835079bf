//! Imports between the directories of a crate run one way.

mod paths;

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use xtask::workspace;

use crate::paths::{ModulePath, find_paths};

/// The directories in each crate's `src`, from the top down. One may import only those after it. `lib.rs` and `main.rs`
/// are above them all, and a name that they re-export counts as its directory's.
const LAYERS: &[(&str, &[&str])] = &[
    ("backend", &["x64", "regalloc", "lir"]),
    ("cli", &["commands", "service", "input", "engine", "arguments", "process"]),
    (
        "jdk",
        &[
            "binding",
            "boot",
            "instrument",
            "sandbox",
            "specialization",
            "jni",
            "process",
            "management",
            "lang",
            "invoke",
            "reflect",
            "security",
            "math",
            "net",
            "io",
            "support",
        ],
    ),
    (
        "runtime",
        &["context", "execution", "compilation", "objects", "threads", "classes", "code", "arch", "os", "values"],
    ),
    (
        "opt",
        &[
            "pipeline",
            "inlining",
            "lowering",
            "vectorize",
            "loops",
            "escape",
            "memory",
            "control",
            "scalar",
            "analysis",
        ],
    ),
];

/// The only names that a directory may import from above. Loading a class runs Java code and Java code loads classes,
/// so every part of the runtime is handed its engine or its thread.
const CONTEXT_TYPES: [&str; 2] = ["Env", "Runtime"];

const ROOT_FILES: [&str; 2] = ["lib.rs", "main.rs"];

/// The path of a file relative to `src`, and its text.
type Source = (String, String);

/// Returns one message for each upward import, misplaced file and empty directory.
fn find_violations(directories: &[&str], sources: &[Source]) -> Result<Vec<String>> {
    let find_layer = |name: &str| directories.iter().position(|directory| *directory == name);
    let mut violations = Vec::new();
    // What each name that the crate root imports stands for.
    let mut exports = HashMap::new();
    let mut files = Vec::new();
    for (file, text) in sources {
        let mut module: ModulePath = file.trim_end_matches(".rs").split('/').map(String::from).collect();
        let is_root = ROOT_FILES.contains(&&**file);
        let layer = file.split_once('/').and_then(|(directory, _)| find_layer(directory));
        module.pop_if(|name| is_root || name == "mod");
        let found = find_paths(text, module).with_context(|| format!("cannot parse {file}"))?;
        exports.extend(found.root_names);
        match layer {
            Some(layer) => files.push((file, layer, found.paths)),
            None if is_root => {}
            None => violations.push(format!("{file} is in none of the directories {}", directories.join(", "))),
        }
    }
    for (layer, directory) in directories.iter().enumerate() {
        if files.iter().all(|file| file.1 != layer) {
            violations.push(format!("{directory}/ has no source file"));
        }
    }
    for (file, layer, paths) in files {
        for path in paths {
            let first = path.first().map_or("*", String::as_str);
            // A re-export may go through other names of the root.
            let origin = std::iter::successors(Some(first), |name| exports.get(*name).map(String::as_str))
                .take(exports.len() + 1)
                .find_map(find_layer);
            let is_external = || exports.get(first).is_some_and(|origin| !exports.contains_key(origin));
            let owner = match origin {
                Some(origin) if directories[origin] == "context" && CONTEXT_TYPES.contains(&first) => continue,
                Some(origin) if origin < layer => format!("{}/", directories[origin]),
                None if !is_external() => "the crate root".into(),
                _ => continue,
            };
            violations.push(format!("{file} imports crate::{} from {owner}, which is above it", path.join("::")));
        }
    }
    Ok(violations)
}

fn read_sources(directory: &Path) -> Result<Vec<Source>> {
    let read = |path: &Path| Ok((path.strip_prefix(directory)?.display().to_string(), fs::read_to_string(path)?));
    workspace::files(directory, &["rs"])?.iter().map(|path| read(path)).collect()
}

#[test]
fn no_directory_imports_one_above_it() -> Result<()> {
    let mut report = String::new();
    for (name, directories) in LAYERS {
        let sources = read_sources(&workspace::root().join("crates").join(name).join("src"))?;
        report.extend(find_violations(directories, &sources)?.iter().map(|line| format!("\n{name}: {line}")));
    }
    assert!(report.is_empty(), "see LAYERS in {}:{report}", file!());
    Ok(())
}

/// The violations in a crate with the directories `upper` and `lower`, and with `text` in `file`.
fn check_example(file: &str, text: &str) -> Vec<String> {
    let root = "mod lower; mod upper; pub struct Root; pub use upper::{High, inner::Deep as Renamed};
                pub use self::lower::Low; use Renamed as Again; pub use std::rc::Rc; pub use upper::more::*;";
    let upper = "use crate::lower::Low; #[macro_export] macro_rules! table { () => {} }";
    let sources = [("lib.rs", root), ("upper/mod.rs", upper), ("lower/other.rs", ""), (file, text)];
    find_violations(&["upper", "lower"], &sources.map(|(file, text)| (file.into(), text.into()))).unwrap()
}

#[test]
fn each_form_of_upward_import_is_found() {
    let cases = [
        ("lower/a.rs", "use crate::upper::High;", "upper/"),
        ("lower/a.rs", "use crate::{lower::Low, upper::{self as alias}};", "upper/"),
        ("lower/mod.rs", "use super::upper::*;", "upper/"),
        ("lower/a/b.rs", "fn f() { super::super::super::upper::g() }", "upper/"),
        ("lower/mod.rs", "mod tests { fn f(_: Vec<super::super::upper::High>) {} }", "upper/"),
        ("lower/a.rs", "fn f() { assert!(matches!(x, crate::upper::High)) }", "upper/"),
        ("lower/a.rs", "macro_rules! m { () => { use $crate::{Low, upper::High}; } }", "upper/"),
        ("lower/a.rs", "impl crate::High {}", "upper/"),
        ("lower/a.rs", "use crate::Renamed;", "upper/"),
        ("lower/a.rs", "use crate::Again;", "upper/"),
        ("lower/a.rs", "crate::table!();", "upper/"),
        ("lower/a.rs", "use crate::Root;", "the crate root"),
        ("lower/a.rs", "use crate::FromGlob;", "the crate root"),
        ("lower/mod.rs", "use super::*;", "the crate root"),
        ("lower/a.rs", "use crate as root;", "the crate root"),
    ];
    for (file, text, owner) in cases {
        let violations = check_example(file, text);
        assert!(
            matches!(&violations[..], [only] if only.contains(&format!("from {owner},"))),
            "{text}: {violations:?}"
        );
    }
}

#[test]
fn downward_and_external_imports_pass() {
    let text = "use super::{*, other}; use crate::{Low, Rc, lower::b}; use std::upper::High;
                pub(crate) fn f() { m!(pub(super) self.x, self::g) } mod tests { use super::*; }";
    assert_eq!(check_example("lower/a.rs", text), [""; 0]);
    assert_eq!(check_example("upper/a.rs", "use crate::{High, Low, lower::other};"), [""; 0]);
}

#[test]
fn a_file_outside_the_directories_is_found() {
    for file in ["loose.rs", "lower.rs", "unlisted/mod.rs"] {
        assert_eq!(check_example(file, ""), [format!("{file} is in none of the directories upper, lower")]);
    }
    assert_eq!(find_violations(&["gone"], &[]).unwrap(), ["gone/ has no source file"]);
}
