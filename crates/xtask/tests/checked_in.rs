//! The examples and the built-in minimum are checked in as class files, so that building and the README's first command
//! need no `javac`.

use std::path::PathBuf;

use xtask::jdk::Jdk;
use xtask::{process, workspace};

/// Members, code and debug tables. Constant pool numbers are left out: they differ between versions of `javac`.
fn disassemble(jdk: &Jdk, classes: &[PathBuf]) -> String {
    let listing = process::read(jdk.tool("javap").args(["-p", "-c", "-l", "-s"]).args(classes)).unwrap();
    let line = |line: &str| line.split_whitespace().filter(|word| !word.starts_with('#')).collect::<Vec<_>>().join(" ");
    listing.lines().map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn checked_in_classes_match_their_sources() {
    let jdk = Jdk::find().unwrap();
    let sources = workspace::files(&workspace::root().join("fixtures/examples"), &["java"]).unwrap();
    assert!(!sources.is_empty());
    let fresh = tempfile::tempdir().unwrap();
    jdk.compile(&sources, fresh.path()).unwrap();
    for source in sources {
        let class = source.with_extension("class");
        assert_eq!(
            disassemble(&jdk, std::slice::from_ref(&class)),
            disassemble(&jdk, &[fresh.path().join(class.file_name().unwrap())]),
            "run: javac --release 17 -g -parameters {}",
            source.display()
        );
    }
}

#[test]
fn the_java_api_matches_its_sources() {
    check_folder("crates/jdk/api", "--release 8");
}

#[test]
fn the_source_compiler_matches_its_source() {
    check_folder("crates/cli/java", "--release 17");
}

#[test]
fn the_built_in_minimum_matches_its_sources() {
    const OPTIONS: &str = "-source 17 -target 17 --patch-module java.base=src -XDstringConcat=inline -g:source,lines";
    check_folder("crates/jdk/minimum", OPTIONS);
}

fn check_folder(folder: &str, options: &str) {
    let (jdk, root) = (Jdk::find().unwrap(), workspace::root().join(folder));
    let sources = workspace::files(&root.join("src"), &["java"]).unwrap();
    let fresh = tempfile::tempdir().unwrap();
    process::read(
        jdk.tool("javac").current_dir(&root).args(options.split(' ')).arg("-d").arg(fresh.path()).args(sources),
    )
    .unwrap();
    let [checked_in, fresh] = [&root.join("classes"), fresh.path()]
        .map(|folder| disassemble(&jdk, &workspace::files(folder, &["class"]).unwrap()));
    assert!(checked_in == fresh, "in {}, run: javac {options} -d classes $(find src -name '*.java')", root.display());
}
