//! Searching folders, and jars that the JDK's own tool made.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sunda_classpath::{ClassPath, Error, Jar, Jdk, MAX_RESOURCE_BYTES};

fn write(root: &Path, files: &[(&str, &str)]) {
    for (name, text) in files {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), text).unwrap();
    }
}

fn jar(path: PathBuf, files: &[(&str, &str)]) -> PathBuf {
    let contents = tempfile::tempdir().unwrap();
    write(contents.path(), files);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut tool = Command::new(Jdk::find(None).unwrap().expect("the tests need a JDK").tool("jar"));
    assert!(tool.arg("cfM").arg(&path).arg("-C").arg(contents.path()).arg(".").status().unwrap().success());
    path
}

fn text(class_path: &ClassPath, name: &str) -> Option<String> {
    class_path.find(name).unwrap().map(|found| String::from_utf8(found.bytes).unwrap())
}

#[test]
fn what_a_manifest_names_is_searched_straight_after_its_jar() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let manifest = ("META-INF/MANIFEST.MF", "Class-Path: absent.jar ../more/ app.jar\n");
    jar(root.join("lib/app.jar"), &[manifest, ("p/a", "jar")]);
    write(root, &[("more/p/a", "more"), ("more/p/b", "more"), ("last/p/b", "last"), ("last/p/c", "last")]);
    write(root, &[("broken.jar", "not a jar"), ("outside", "")]);

    let class_path = ClassPath::new(["broken.jar", "lib/*", "last"].map(|path| root.join(path)), 17);
    let found = ["p/a", "p/b", "p/c", "p/d", "../outside"].map(|name| text(&class_path, name).unwrap_or_default());
    assert_eq!(found, ["jar", "more", "last", "", ""]);
    assert_eq!(class_path.entries().count(), 3);
    assert!(matches!(class_path.unreadable().collect::<Vec<_>>()[..], [Error::Damaged { .. }]));
}

#[test]
fn a_multi_release_jar_shows_the_newest_variant_that_a_version_may_see() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = ("META-INF/MANIFEST.MF", "Multi-Release: true\n");
    let files = [manifest, ("a", "base"), ("META-INF/versions/11/a", "11"), ("META-INF/versions/21/a", "21")];
    let (multi, plain) =
        (jar(folder.path().join("multi.jar"), &files), jar(folder.path().join("plain.jar"), &files[1..]));
    let seen = |path, release| text(&ClassPath::new([path], release), "a").unwrap();
    assert_eq!([9, 17, 25].map(|release| seen(&multi, release)), ["base", "11", "21"]);
    assert_eq!(seen(&plain, 25), "base");
}

#[test]
fn a_member_that_claims_a_wrong_size_is_refused_without_inflating_it_all() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = fs::read(jar(folder.path().join("a.jar"), &[("a", &"0".repeat(1000))])).unwrap();
    let size = bytes.windows(4).position(|magic| magic == b"PK\x01\x02").unwrap() + 24;
    let read = |claim: u64| {
        let bytes = [&bytes[..size], &(claim as u32).to_le_bytes(), &bytes[size + 4..]].concat();
        Jar::from_bytes(Path::new("a.jar"), bytes, 17).unwrap().read("a").map(|found| found.unwrap().len())
    };
    assert_eq!(read(1000).unwrap(), 1000);
    assert!(matches!([read(999), read(1001)], [Err(Error::Damaged { .. }), Err(Error::Damaged { .. })]));
    assert!(matches!(read(MAX_RESOURCE_BYTES + 1), Err(Error::TooLarge { .. })));
}

#[test]
fn an_end_signature_in_the_comment_or_in_padding_is_skipped() {
    let directory = tempfile::tempdir().unwrap();
    let bytes = fs::read(jar(directory.path().join("a.jar"), &[("a", "text")])).unwrap();
    let end_record = &bytes[bytes.len() - 22..];
    let tails = [
        b"PK\x05\x06".to_vec(),
        b"note PK\x05\x06 and a text that is longer than a record".to_vec(),
        [&b"PK\x05\x06"[..], &[0; 30]].concat(),
        [end_record, b"."].concat(),
        b"PK\x05\x06".repeat(16_000),
    ];
    for tail in tails {
        for comment_length in [tail.len() as u16, 0] {
            let bytes = [b"#!/bin/sh\n", &bytes[..bytes.len() - 2], &comment_length.to_le_bytes(), &tail].concat();
            let jar = Jar::from_bytes(Path::new("a.jar"), bytes, 17).unwrap();
            assert_eq!(jar.read("a").unwrap().unwrap(), b"text");
        }
    }
}

#[test]
fn an_open_jar_survives_deletion_and_reports_truncation() {
    let directory = tempfile::tempdir().unwrap();
    let paths = ["deleted.jar", "truncated.jar"].map(|name| jar(directory.path().join(name), &[("a", "text")]));
    let [deleted, truncated] = paths.each_ref().map(|path| Jar::open(path, 17).unwrap());
    fs::remove_file(&paths[0]).unwrap();
    fs::write(&paths[1], "").unwrap();
    assert_eq!(deleted.read("a").unwrap().unwrap(), b"text");
    assert!(matches!(truncated.read("a"), Err(Error::Damaged { .. })));
    assert!(matches!(truncated.read("b"), Ok(None)));
}
