//! Seeing inside the compiler: remarks, the formats, the explorer in a browser, and the service.

mod bgv;
mod browser;
mod formats;
mod pages;
mod service;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use xtask::jdk::Jdk;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/explorer");
/// As long as the runs of Q in `Shapes.java`, and legal in a method's name.
const ODD_NAME: &str = "\"'&amp\n\r\\ `${x}` )) -- \u{1b}m\u{1} {a|b} %s \\N     ";
const ODD_TEXT: &str = "</script><img src=x onerror=alert(1)>\n\"'";

/// The working folder of every command. It holds `classes/` with the source among them, `shapes.jar`, and `odd/`, whose
/// `Shapes` has markup, quotes and line breaks in a class name, a method name and a string.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let (jdk, folder) = (Jdk::find().unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("explorer"));
    let source = Path::new(HERE).join("Shapes.java");
    jdk.compile(std::slice::from_ref(&source), &folder.join("classes")).unwrap();
    let mut jar = jdk.tool("jar");
    assert!(
        jar.current_dir(&folder)
            .args(["--create", "--file=shapes.jar", "-C", "classes", "."])
            .status()
            .unwrap()
            .success()
    );
    let mut bytes = fs::read(folder.join("classes/demo/Shapes.class")).unwrap();
    let (run, name) = ("Q".repeat(40), format!("{:40.40}", ODD_NAME));
    let edits = [(format!("callee{run}"), format!("callee{name}")), (format!("text{run}"), format!("text{ODD_TEXT}"))];
    for (from, to) in edits.into_iter().chain([("\0\x0bdemo/Shapes".into(), "\0\x0bdemo/<b>\"\n&".into())]) {
        let at = bytes.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
        bytes[at..][..from.len()].copy_from_slice(to.as_bytes());
    }
    fs::create_dir_all(folder.join("odd/demo")).unwrap();
    fs::write(folder.join("odd/Odd.class"), bytes).unwrap();
    for root in ["classes", "odd"] {
        fs::copy(&source, folder.join(root).join("demo/Shapes.java")).unwrap();
    }
    folder
});

/// Words are separated by spaces.
fn sunda(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sunda"));
    command.current_dir(&*FOLDER).env("CLASSPATH", "classes").args(line.split(' '));
    command
}

#[track_caller]
fn bytes(line: &str) -> Vec<u8> {
    let output = sunda(line).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[track_caller]
fn text(line: &str) -> String {
    String::from_utf8(bytes(line)).unwrap()
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "expected {part:?} in:\n{text}"));
}
