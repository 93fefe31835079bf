//! The command line as its users meet it: targets, methods, arguments, messages and exit statuses.

mod agents;
mod call;
mod console;
mod environment;
mod inspect;
mod launcher;
mod limits;
mod loading;
mod mistakes;
mod modules;
mod run;
mod signals;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use assert_cmd::Command;
use xtask::jdk::Jdk;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/commands/Calls.java");

/// The working folder of every command. It holds `classes/` and `app.jar`, both made from `Calls.java`.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let (jdk, folder) = (Jdk::find().unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("commands"));
    jdk.compile(&[SOURCE.into()], &folder.join("classes")).unwrap();
    let mut jar = jdk.tool("jar");
    jar.current_dir(&folder).args(["--create", "--file=app.jar", "--main-class=demo.Calls", "-C", "classes", "."]);
    assert!(jar.status().unwrap().success());
    folder
});

/// The directory with the classes of `Pressure.java`.
static PRESSURE_CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pressure");
    Jdk::find().unwrap().compile(&[Path::new(SOURCE).with_file_name("Pressure.java")], &classes).unwrap();
    classes
});

/// Words are separated by spaces.
fn sunda(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sunda"));
    command.current_dir(&*FOLDER).env_remove("CLASSPATH").args(line.split(' '));
    command
}

/// Checks the exit status, and returns standard output and standard error.
#[track_caller]
fn outcome(command: &mut Command, status: i32) -> (String, String) {
    let output = command.assert().code(status).get_output().clone();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

/// Standard output of a command that succeeds in silence otherwise.
#[track_caller]
fn output(line: &str) -> String {
    let (output, errors) = outcome(&mut sunda(line), 0);
    assert_eq!(errors, "", "{line}");
    output
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in:\n{text}");
}

#[track_caller]
fn assert_refused(line: &str, parts: &[&str]) {
    let (output, errors) = outcome(&mut sunda(line), 2);
    assert_eq!(output, "", "{line}");
    assert_mentions(&errors, parts);
}

/// Runs `java` of `jdk`, and then `sunda run`, each after `configure` has added the arguments and the environment.
/// Asserts that their statuses and standard outputs are equal, and returns Sunda's output and errors.
#[track_caller]
fn compare_with_java(jdk: &Jdk, configure: impl Fn(&mut std::process::Command)) -> (String, String) {
    let (mut java, mut sunda) = (jdk.tool("java"), std::process::Command::new(env!("CARGO_BIN_EXE_sunda")));
    java.arg("-XX:TieredStopAtLevel=1");
    sunda.args(["run", "--tier=baseline", "--jdk"]).arg(&jdk.home);
    let [(expected, _), (actual, errors)] = [&mut java, &mut sunda].map(|command| {
        configure(command.env_clear());
        let output = command.output().unwrap();
        let [text, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        ((output.status.code(), text), errors)
    });
    assert_eq!(actual, expected, "{sunda:?}\n{errors}");
    (actual.1, errors)
}

/// A folder with `demo/Calls.class` after an edit, and `demo/Base.class` as it is.
fn edited(edit: impl FnOnce(&mut Vec<u8>)) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let (from, to) = (FOLDER.join("classes/demo"), folder.path().join("demo"));
    let mut bytes = std::fs::read(from.join("Calls.class")).unwrap();
    edit(&mut bytes);
    std::fs::create_dir(&to).unwrap();
    std::fs::write(to.join("Calls.class"), bytes).unwrap();
    std::fs::copy(from.join("Base.class"), to.join("Base.class")).unwrap();
    folder
}

/// Makes `divide` return its `int` as a reference.
fn break_divide(bytes: &mut [u8]) {
    let code = bytes.windows(4).position(|code| code == [0x1a, 0x1b, 0x6c, 0xac]).unwrap();
    bytes[code + 3] = 0xb0;
}
