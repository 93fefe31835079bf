//! Lists the checked-in classes of the built-in minimum and the Java API, sorted by name, for `include!`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() { collect(&path, files)? } else { files.push(path) }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut classes = Vec::new();
    for folder in ["minimum/classes", "api/classes"] {
        println!("cargo::rerun-if-changed={folder}");
        let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join(folder);
        let mut files = Vec::new();
        collect(&root, &mut files)?;
        for file in files {
            classes.push((file.strip_prefix(&root)?.with_extension("").display().to_string(), file));
        }
    }
    classes.sort();
    let mut table = String::new();
    for (name, file) in classes {
        writeln!(table, "({name:?}, include_bytes!({file:?})),")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("minimum.rs"), format!("&[{table}]"))?)
}
