use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::*;

#[test]
fn a_program_gets_all_that_follows_its_name() {
    assert_eq!(output("run -cp classes demo.Calls -ea --check @x"), "-ea|--check|@x null false\n");
    assert_eq!(output("run -ea -Dkey=a=b -jar app.jar -5 --"), "-5|-- a=b true\n");
    sunda("run").args([SOURCE, "source"]).assert().success().stdout("source null false\n");
}

#[test]
fn argument_files_are_expanded() {
    std::fs::write(FOLDER.join("options"), "-cp classes # a note\n'-Dkey=two words' demo.Calls first").unwrap();
    assert_eq!(output("run @options second"), "first|second two words false\n");
}

#[test]
fn a_launch_fails_as_javas_does() {
    for (line, message) in [
        ("run Absent", "Could not find or load main class Absent\nCaused by: java.lang.ClassNotFoundException: Absent"),
        ("run -jar absent.jar", "Unable to access jarfile absent.jar"),
        ("run -jar classes/demo/Base.class", "Invalid or corrupt jarfile"),
        ("run -cp classes demo.Base", "demo.Base"),
        ("run @absent", "could not open"),
    ] {
        assert_mentions(&outcome(&mut sunda(line), 1).1, &[message]);
    }
}

/// Starts a program that blocks on its input, and returns its status and all that it wrote after it was ready.
fn linger(options: &[&str], disturb: impl FnOnce(u32)) -> (Option<i32>, String) {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_sunda"));
    command.current_dir(&*FOLDER).arg("run").args(options).args(["-jar", "app.jar", "linger"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (_input, mut lines) = (child.stdin.take(), BufReader::new(child.stdout.take().unwrap()).lines());
    lines.next();
    disturb(child.id());
    (child.wait().unwrap().code(), lines.map(Result::unwrap).collect())
}

#[test]
fn a_signal_runs_the_shutdown_hooks() {
    // SAFETY: the call has no preconditions, and the process is this test's own child.
    let terminate = |child| assert_eq!(unsafe { libc::kill(child as i32, libc::SIGTERM) }, 0);
    assert_eq!(linger(&[], terminate), (Some(143), "hook".into()));
}

#[test]
fn the_time_limit_holds_in_a_system_call() {
    assert_eq!(linger(&["--timeout", "3"], drop), (Some(124), String::new()));
}

#[test]
fn a_package_has_what_the_manifest_of_its_jar_says() {
    let (jdk, folder) = (Jdk::find().unwrap(), tempfile::tempdir().unwrap());
    let manifest = "Implementation-Version: 1.2\nSealed: true\n\nName: demo/\nSpecification-Title: Calls\n";
    let (text, path) = (folder.path().join("manifest.txt"), folder.path().join("sealed.jar"));
    std::fs::write(&text, manifest).unwrap();
    assert!(
        jdk.tool("jar")
            .current_dir(&*FOLDER)
            .arg("-cfm")
            .args([&path, &text])
            .args(["-C", "classes", "."])
            .status()
            .unwrap()
            .success()
    );
    let describe = |class_path: &Path| outcome(sunda("call demo.Calls origin -cp").arg(class_path), 0).0;
    assert_eq!(describe(&path), "[package demo, Calls] true 1.2 Calls true\n");
    assert_eq!(describe("classes".as_ref()), "[package demo] true null null false\n");
}
