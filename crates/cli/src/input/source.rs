//! A `.java` file as a target: the JDK's `javac` compiles it into a folder that lasts as long as the command.

use std::collections::BTreeSet;
use std::env;
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};

use sunda_classfile::ClassFile;
use sunda_classpath::{ClassPath, Entry};
use tempfile::TempDir;

use crate::arguments::options::Options;
use crate::input::javac::Compilation;
use crate::input::target::{DEFAULT_RELEASE, jdk_for};
use crate::process::failure::{Failure, Result};

/// Returns the directory of the class files, and the simple name of the first class in `source`.
pub fn compile(source: &Path, class_path: &[PathBuf], options: &Options) -> Result<(TempDir, String)> {
    let failed = |what: &str, cause: &dyn std::fmt::Display| {
        Failure::Input(format!("cannot {what} {}: {cause}", source.display()))
    };
    // An absolute path cannot be taken for an option or an argument file.
    let file = File::open(source).and_then(|_| path::absolute(source)).map_err(|cause| failed("read", &cause))?;
    let jdk = jdk_for(&format!("compiling {}", source.display()), options)?;
    let javac = jdk.tool("javac");
    if !javac.exists() {
        let advice = "name a full JDK with --jdk or JAVA_HOME, or give a class file";
        return Err(failed("compile", &format!("this Java runtime has no {}; {advice}", javac.display())));
    }
    let folder =
        tempfile::Builder::new().prefix("sunda-").tempdir().map_err(|cause| failed("make a folder for", &cause))?;
    let paths = ClassPath::new(class_path, DEFAULT_RELEASE);
    let paths = paths.paths().iter().filter_map(|path| path::absolute(Path::new(".").join(path)).ok());
    let paths = env::join_paths(paths).map_err(|cause| failed("compile", &cause))?;
    let mut compiler_options = vec!["-d".into(), folder.path().into(), "-cp".into(), paths];
    compiler_options.extend(options.modules.get_compiler_options());
    if options.enable_preview {
        compiler_options.extend(["--enable-preview".into(), format!("--source={}", jdk.release()).into()]);
    }
    let compilation = Compilation {
        jdk_home: jdk.home(),
        working_directory: Path::new("."),
        source: &file,
        options: compiler_options,
        max_heap_bytes: None,
        deadline: None,
        inherits_environment: true,
    };
    let first_class = compilation.run().map_err(|cause| failed("compile", &cause))?;
    Ok((folder, first_class))
}

/// The main class and all the classes. It is the one named as the file is, or else the only top-level one, or else the
/// one with a `main`.
pub fn classes(source: &Path, folder: &Path) -> Result<(Option<String>, Vec<String>)> {
    let entry = Entry::open(folder, DEFAULT_RELEASE)?;
    let classes = entry.class_names()?;
    // The explorer looks for the text beside the classes, and does without it if a copy fails.
    let packages: BTreeSet<_> = classes.iter().filter_map(|name| Path::new(name).parent()).collect();
    for (package, file) in packages.into_iter().zip(source.file_name().into_iter().cycle()) {
        _ = fs::copy(source, folder.join(package).join(file));
    }
    let has_main = |name: &&String| {
        let class = entry.read_class(name).ok().flatten().and_then(|bytes| ClassFile::parse(&bytes).ok());
        class.is_some_and(|class| class.methods.iter().any(|method| method.name(&class.pool) == "main"))
    };
    let namesake = classes.iter().find(|name| Path::new(name).file_name() == source.file_stem());
    let top_level: Vec<_> = classes.iter().filter(|name| !name.contains('$')).collect();
    let main = match top_level[..] {
        [] => return Err(Failure::Input(format!("{} declares no class", source.display()))),
        [only] => Some(only),
        _ => namesake.or_else(|| top_level.into_iter().find(has_main)),
    };
    Ok((main.cloned(), classes))
}
