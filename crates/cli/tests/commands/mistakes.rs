//! What a newcomer gets wrong either works or says what to do.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use super::*;

const RAN: &str = "x null false\n";

#[test]
fn a_program_may_be_named_by_its_file() {
    for program in ["classes/demo/Calls.class", "./classes/demo/Calls", "-cp classes demo/Calls", "app.jar"] {
        assert_eq!(output(&format!("run {program} x")), RAN);
    }
    assert_eq!(output("call ./classes/demo/Calls divide 6 3"), "2\n");
}

#[test]
fn a_class_in_another_folder_is_pointed_out() {
    let advice = format!("did you mean -cp {} demo.Calls?", FOLDER.join("classes").canonicalize().unwrap().display());
    for folder in ["", "classes/demo"] {
        for (line, status) in [
            ("run Calls", 1),
            ("run demo.Calls", 1),
            ("run calls", 1),
            ("call Calls f", 2),
            ("call demo.Calls.class f", 2),
        ] {
            assert_mentions(&outcome(sunda(line).current_dir(FOLDER.join(folder)), status).1, &[&advice]);
        }
    }
    let beside_source = Path::new(SOURCE).parent().unwrap();
    assert_mentions(&outcome(sunda("run Calls").current_dir(beside_source), 1).1, &["Calls.java is not compiled"]);
}

#[test]
fn javas_habits_work_or_are_answered() {
    assert_refused("demo.Calls", &["sunda run demo.Calls"]);
    assert_refused("-jar app.jar", &["sunda run -jar"]);
    assert_refused("run -Xprof demo.Calls", &["java's option -Xprof"]);
    assert_mentions(&output("-version"), &[env!("CARGO_PKG_VERSION")]);
    let (_, errors) = outcome(&mut sunda("run --add-opens java.base/absent=ALL-UNNAMED -jar app.jar x"), 0);
    assert_mentions(&errors, &["package absent not in java.base"]);
    assert_mentions(&outcome(&mut sunda("run --add-modules absent app.jar x"), 1).1, &["Module absent not found"]);
}

#[test]
fn paths_and_files_may_come_from_anywhere() {
    let folder = tempfile::Builder::new().prefix("d\u{e9}j\u{e0} vu").tempdir().unwrap();
    let [jar, source, options] = ["app.jar", "Calls.java", "options"].map(|name| folder.path().join(name));
    fs::copy(FOLDER.join("app.jar"), &jar).unwrap();
    fs::copy(SOURCE, &source).unwrap();
    fs::write(&options, format!("\u{feff}-cp\r\n\"{}\"\r\n# a note\r\ndemo.Calls\r\n", jar.display())).unwrap();
    for program in [jar, source, format!("@{}", options.display()).into()] {
        sunda("run").env("LC_ALL", "C").arg(program).arg("x").assert().success().stdout(RAN);
    }
    sunda("run app.jar").arg(OsStr::from_bytes(b"\xe9")).env("LC_ALL", "C").assert().stdout("? null false\n");
}

#[test]
fn an_unfit_jdk_is_named_as_the_cause() {
    let (folder, real) = (tempfile::tempdir().unwrap(), sunda_classpath::Jdk::find(None).unwrap().unwrap());
    let (home, refusal) =
        (folder.path(), |line, jdk: &Path, status| outcome(sunda(line).arg("--jdk").arg(jdk), status).1);
    assert_mentions(&refusal("verify app.jar", home, 2), &["JDK 17 or later", "no lib/modules"]);
    assert_mentions(&refusal("verify app.jar", &real.home().join("bin"), 2), &["lies inside one"]);
    fs::create_dir(home.join("lib")).unwrap();
    std::os::unix::fs::symlink(real.home().join("lib/modules"), home.join("lib/modules")).unwrap();
    fs::write(home.join("release"), "JAVA_VERSION=\"11.0.2\"").unwrap();
    assert_mentions(&refusal("verify app.jar", home, 2), &["JDK 17 or later", "older"]);
    let (_, errors) = outcome(sunda("run app.jar x").env_clear().env("JAVA_HOME", home), 1);
    assert_mentions(&errors, &["point at a JDK (17 or later)"]);
    fs::copy(real.home().join("release"), home.join("release")).unwrap();
    let errors = outcome(sunda("verify --jdk").arg(home).arg(SOURCE), 2).1;
    assert_mentions(&errors, &["this Java runtime has no", "name a full JDK"]);
}

#[test]
fn a_reader_that_has_gone_is_no_failure() {
    for line in ["run app.jar x", "compile app.jar divide", "graph app.jar divide", "verify app.jar", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_sunda"));
        let output = command.current_dir(&*FOLDER).args(line.split(' ')).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]), "{line}");
    }
}
