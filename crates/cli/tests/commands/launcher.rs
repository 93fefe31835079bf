//! What build tools and start scripts expect of `java`: its version, its logs, and a home with its tools.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::loading::Project;
use super::*;

#[test]
fn the_version_has_javas_form() {
    let jdk = Jdk::find().unwrap();
    for option in ["-version", "--version", "-fullversion"] {
        let expected = jdk.tool("java").arg(option).output().unwrap();
        let actual = sunda("run --jdk").arg(&jdk.home).arg(option).output().unwrap();
        // The third line names the VM.
        let [expected, actual] = [expected, actual].map(|output| {
            let get_lines =
                |bytes| String::from_utf8(bytes).unwrap().lines().take(2).map(String::from).collect::<Vec<_>>();
            (output.status.code(), get_lines(output.stdout), get_lines(output.stderr))
        });
        assert_eq!(actual, expected);
    }
    let (output, errors) =
        outcome(&mut sunda("run -XshowSettings:properties -showversion -jar -Dkey=value app.jar x"), 0);
    assert_eq!(output, "x value false\n");
    assert_mentions(&errors, &["    key = value\n", "    java.home = /", "\nSunda 64-Bit VM (build "]);
}

#[test]
fn classes_and_collections_are_logged() {
    let source = "class Collects { public static void main(String[] a) { for (int i = 0; i < 30; i++) System.gc(); } }";
    let project = Project::new(&[("Collects", source)]);
    let run = |line| outcome(sunda(line).current_dir(project.get_path("")), 0).0;
    let read = |name| fs::read_to_string(project.get_path(name)).unwrap();
    let expected =
        ["s][info][class,load] java.lang.Object source: jrt:/java.base\n", "Collects source: file:/", "/classes/\n"];
    let output = run("run -verbose:class -Xlog:safepoint -Xloggc:gc.log -cp classes Collects");
    assert_mentions(&output, &expected);
    assert!(!output.contains("[gc]"), "{output}");
    assert_mentions(&read("gc.log"), &["[gc] Using Sunda\n", "[info][gc] GC(29) Pause Full (System.gc()) "]);

    let earlier_log = read("gc.log");
    let output = run("run -verbose:gc -Xlog:gc*:file=gc.log:none:filecount=3,filesize=1k -cp classes Collects");
    assert_mentions(&output, &["[info][gc] GC(0) Pause Full"]);
    assert_eq!(read("gc.log.0"), earlier_log);
    assert!(read("gc.log.1").starts_with("Using Sunda\nGC(0) "));
    assert_eq!((read("gc.log.1") + &read("gc.log")).lines().count(), 31);
}

#[test]
fn reduced_signal_usage_leaves_shutdown_signals_alone() {
    let source = r#"class Handles { public static void main(String[] a) {
        try { sun.misc.Signal.handle(new sun.misc.Signal("TERM"), signal -> {}); }
        catch (IllegalArgumentException error) { System.out.println(error.getMessage()); } } }"#;
    Project::new(&[("Handles", source)]).assert_output("-Xrs -cp classes Handles", &["already used"]);
}

#[test]
fn a_java_home_runs_the_jdks_tools_on_sunda() {
    let project = Project::new(&[]);
    let directory = project.get_path("").canonicalize().unwrap();
    let run = |program: &str, line: &str, status| {
        let mut command = Command::new(directory.join(program));
        outcome(command.env_clear().current_dir(&directory).args(line.split(' ')), status)
    };
    outcome(sunda("java-home").arg(directory.join("home")), 0);
    // It can be written again, also from itself.
    run("home/bin/sunda", "java-home --jdk home home", 0);
    assert_mentions(&run("home/bin/sunda", "java-home --jdk home .", 2).1, &["is not empty"]);

    let source = r#"class Home { public static void main(String[] arguments) {
        System.out.println(System.getProperty("java.vm.vendor") + " " + System.getProperty("java.home") + " " + arguments[0]);
    } }"#;
    project.write("Home.java", source);
    let script = project.write("script", format!("#!{}/home/bin/java --source 17\n{source}", directory.display()));
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    assert_mentions(&run("home/bin/javac", "-J-showversion -d out Home.java", 0).1, &["Sunda 64-Bit VM"]);
    run("home/bin/jar", "cfe home.jar Home -C out .", 0);
    let expected = format!("Sunda {}/home -x\n", directory.display());
    std::os::unix::fs::symlink("home/bin/java", directory.join("java")).unwrap();
    assert_eq!(run("java", "-jar home.jar -x", 0).0, expected);
    assert_eq!(run("script", "-x", 0).0, expected);
}
