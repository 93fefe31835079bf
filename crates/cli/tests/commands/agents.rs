//! Java agents: starting them, transforming classes as they load, and redefining them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use xtask::jdk::{Jdk, SUPPORTED_RELEASES};

use crate::{SOURCE, assert_mentions, assert_refused, compare_with_java, outcome, sunda};

const CAPABILITIES: &str = "Can-Redefine-Classes: true\nCan-Retransform-Classes: true\n";

/// Holds the jars, and the two versions of `Subject` in `old/` and `new/`.
static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
    let (jdk, directory) = (Jdk::find().unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("agents"));
    let compile = |output_directory: &str, names: &[&str]| {
        let sources: Vec<_> = names.iter().map(|name| Path::new(SOURCE).with_file_name("agents").join(name)).collect();
        jdk.compile(&sources, &directory.join(output_directory)).unwrap();
    };
    compile("old", &["Agent.java", "Instrumented.java", "old/Subject.java"]);
    compile("new", &["new/Subject.java", "boot/Probe.java"]);
    let create_jar = |name: &str, manifest: &str, contents: [&str; 2]| {
        fs::write(directory.join("manifest.txt"), manifest).unwrap();
        let mut jar = jdk.tool("jar");
        jar.current_dir(&directory).args(["--create", "--manifest=manifest.txt", "--file", name, "-C"]).args(contents);
        assert!(jar.status().unwrap().success());
    };
    create_jar("boot.jar", "", ["new", "probe"]);
    create_jar("plain.jar", "Premain-Class: Agent\nBoot-Class-Path: boot.jar\n", ["old", "Agent.class"]);
    let manifest = "Premain-Class: Agent\nLauncher-Agent-Class: Agent\nMain-Class: Instrumented\n";
    create_jar("agent.jar", &[manifest, CAPABILITIES].concat(), ["old", "."]);
    directory
});

#[test]
fn agents_transform_and_redefine_classes_as_on_java() {
    for release in SUPPORTED_RELEASES {
        let (output, _) = compare_with_java(&Jdk::find_release(release).unwrap(), |command| {
            command.current_dir(&*DIRECTORY).env("JAVA_TOOL_OPTIONS", "-javaagent:plain.jar");
            command.args(["-javaagent:agent.jar=a=b", "Instrumented"]);
        });
        assert_mentions(&output, &["premain null false", "premain a=b true", "first-1 second-1", "[new frame"]);
    }
}

#[test]
fn a_launcher_agent_redefines_optimized_code() {
    let (expected, _) = compare_with_java(&Jdk::find().unwrap(), |command| {
        command.current_dir(&*DIRECTORY).args(["-jar", "agent.jar"]);
    });
    assert_mentions(&expected, &["agentmain ''", "attempted to add a method"]);
    let mut stressed = sunda("run --stress 1 --check --timeout 300 -jar agent.jar");
    assert_eq!(outcome(stressed.current_dir(&*DIRECTORY), 0).0, expected);
}

#[test]
fn an_agent_that_cannot_start_is_reported() {
    for (jar, message) in [
        ("absent.jar", "Error opening zip file or JAR manifest missing : absent.jar"),
        ("boot.jar", "Failed to find Premain-Class manifest attribute in boot.jar"),
    ] {
        let (output, errors) = outcome(sunda(&format!("run -javaagent:{jar} Main")).current_dir(&*DIRECTORY), 1);
        assert_mentions(&output, &["Error occurred during initialization of VM"]);
        assert_mentions(&errors, &[message]);
    }
    let failed = sunda("run -javaagent:plain.jar=fail Main").current_dir(&*DIRECTORY).output().unwrap();
    assert!(!failed.status.success());
    assert_mentions(&String::from_utf8_lossy(&failed.stderr), &["IllegalStateException: premain failed"]);
    assert_refused("run -Xrunjdwp:server=y Main", &["does not support JVMTI agents or debuggers"]);
}
