use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use super::*;

#[test]
fn changes_stay_below_the_granted_directory() {
    let top = tempfile::tempdir().unwrap();
    let [granted, readable] = ["granted", "readable"].map(|name| top.path().join(name));
    for directory in [&granted.join("linked/deep"), &readable] {
        fs::create_dir_all(directory).unwrap();
    }
    for file in [readable.join("file"), readable.join("shared"), top.path().join("secret")] {
        fs::write(file, "old").unwrap();
    }
    symlink(&readable, granted.join("escape")).unwrap();
    symlink("../../other", granted.join("linked/deep/relative")).unwrap();
    symlink(readable.join("missing"), granted.join("dangling")).unwrap();
    fs::hard_link(readable.join("shared"), granted.join("hard")).unwrap();
    let describe_outside = || {
        let entries = fs::read_dir(&readable).unwrap().map(|entry| entry.unwrap().path());
        let describe = |path: PathBuf| fs::metadata(&path).map(|it| (path, it.mode(), it.mtime(), it.len())).unwrap();
        entries.map(describe).collect::<std::collections::BTreeSet<_>>()
    };
    let expected_outside = describe_outside();

    let builder = Engine::builder().tier(sunda::Tier::Baseline).grant_writing(&granted).grant_reading(&readable);
    let operator = start(builder).0.class("Operator").unwrap();
    // A command is an operation and one or two names.
    let run = |base: &Path, command: &str| {
        let words: Vec<_> = command.split(' ').chain([""]).collect();
        let arguments = (words[0], base.to_str().unwrap(), words[1], words[2]);
        call::<(&str, &str, &str, &str), ()>(&operator, "changeFiles", arguments)
    };
    let assert_denied = |base: &Path, command: &str| match run(base, command) {
        Err(Error::Exception(exception)) if exception.class == "java.lang.SecurityException" => {}
        other => panic!("{command}: {other:?}"),
    };

    let allowed = "createDirectories .; createDirectories a/b; mkdirs c/d; write a/b/../file; read a/file; stream s; \
        randomAccess r; temporary c; chmod s; setExecutable r; touch s; copy ../readable/file copied; move a c/a; \
        renameTo r renamed; writeAt at; chmodAt at; moveAt at c/at; deleteAt c/at; delete s; deleteFile c/d";
    allowed.split("; ").for_each(|command| run(&granted, command).unwrap_or_else(|error| panic!("{command}: {error}")));
    assert_eq!(["c/a/file", "copied"].map(|name| fs::read_to_string(granted.join(name)).unwrap()), ["new", "old"]);

    for operation in ["write", "stream", "randomAccess", "chmod", "setExecutable", "touch", "writeAt", "chmodAt"] {
        for name in ["../readable/file", "c/../../readable/file", "escape/file", "hard"] {
            assert_denied(&granted, &format!("{operation} {name}"));
        }
        assert_denied(&readable, &format!("{operation} file"));
    }
    let denied = "write dangling; write ../granted2; read ../secret; read escape/../secret; mkdirs escape/new; \
        delete escape/file; deleteFile ../readable/file; deleteAt escape/file; deleteAt ../readable/file; delete .; \
        link ../readable/file new; symlink ../secret new; copy copied ../readable/new; move copied ../readable/file; \
        move ../readable/file new; move escape new; move hard new; renameTo linked c/linked; renameTo . ../moved; \
        moveAt linked/deep new; moveAt copied escape/new";
    denied.split("; ").for_each(|command| assert_denied(&granted, command));

    for command in ["delete escape", "deleteFile hard", "move copied dangling"] {
        run(&granted, command).unwrap();
    }
    assert_eq!(describe_outside(), expected_outside);
}

#[test]
fn the_granted_directory_must_exist() {
    let error = Engine::builder().grant_writing("/missing/directory").build().unwrap_err();
    assert!(error.to_string().contains("/missing/directory"), "{error}");
}
