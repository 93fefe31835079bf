//! Signatures, seals, modules and manifests decide what loads, as they do on `java`.

use std::fs;

use tempfile::TempDir;

use super::*;

/// A temporary working directory, in which `app/` holds `Loads.class`.
pub struct Project {
    jdk: Jdk,
    directory: TempDir,
}

impl Project {
    /// Compiles `sources` into `classes/`. Each is a file name without its extension, and the file's text.
    pub fn new(sources: &[(&str, &str)]) -> Self {
        static APPLICATION: LazyLock<PathBuf> = LazyLock::new(|| {
            let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("loading");
            Jdk::find().unwrap().compile(&[Path::new(SOURCE).with_file_name("Loads.java")], &directory).unwrap();
            directory
        });
        let project = Self { jdk: Jdk::find().unwrap(), directory: tempfile::tempdir().unwrap() };
        std::os::unix::fs::symlink(&*APPLICATION, project.get_path("app")).unwrap();
        if !sources.is_empty() {
            let files: Vec<_> =
                sources.iter().map(|(name, text)| project.write(&format!("{name}.java"), text)).collect();
            project.jdk.compile(&files, &project.get_path("classes")).unwrap();
        }
        project
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.get_path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Runs a tool of the JDK. Spaces separate the words of `line`.
    pub fn run_tool(&self, line: &str) {
        let (tool, arguments) = line.split_once(' ').unwrap();
        let mut command = self.jdk.tool(tool);
        command.current_dir(&self.directory).arg("-J-XX:TieredStopAtLevel=1").args(arguments.split(' '));
        xtask::process::read(&mut command).unwrap();
    }

    /// Moves `classes` from `classes/` into a new jar, whose manifest has the lines `manifest`.
    fn create_jar(&self, name: &str, manifest: &str, classes: &[&str]) {
        self.write("manifest", manifest);
        let members: String = classes.iter().map(|class| format!(" -C classes {class}.class")).collect();
        self.run_tool(&format!("jar cfm {name} manifest{members}"));
        classes.iter().for_each(|class| fs::remove_file(self.get_path(&format!("classes/{class}.class"))).unwrap());
    }

    #[track_caller]
    pub fn assert_output(&self, line: &str, expected: &[&str]) {
        let (output, _) =
            compare_with_java(&self.jdk, |java| _ = java.current_dir(&self.directory).args(line.split(' ')));
        assert_mentions(&output, expected);
    }
}

#[test]
fn signers_and_seals_are_checked_in_either_order() {
    let sources =
        ["a", "b", "c", "d", "e", "f"].map(|name| (name, format!("package {name}; class A {{}} class B {{}}")));
    let project = Project::new(&sources.each_ref().map(|(name, text)| (*name, text.as_str())));
    project.create_jar("signed.jar", "", &["a/A", "b/A", "c/A", "c/B"]);
    project.create_jar("sealed.jar", "Sealed: true\n\nName: f/\nSealed: false\n", &["d/A", "e/A", "f/A"]);
    let store = "-keystore keys.p12 -storepass changeit";
    project.run_tool(&format!("keytool -genkeypair -keyalg RSA -keysize 2048 -alias demo -dname CN=Demo {store}"));
    project.run_tool(&format!("jarsigner {store} signed.jar demo"));
    project.write("changed/c/B.class", fs::read(project.get_path("classes/a/B.class")).unwrap());
    project.run_tool("jar uf signed.jar -C changed c/B.class");
    project.assert_output(
        "-cp app:signed.jar:sealed.jar:classes Loads b.B e.B d.A d.B e.A f.A f.B b.A a.A a.B c.A c.B",
        &[
            "a.A: loader app, signers 1, certificates 1",
            "a.B: java.lang.SecurityException: class \"a.B\"'s signer information does not match",
            "b.A: java.lang.SecurityException: class \"b.A\"'s signer information does not match",
            "digest error for c/B.class",
            "sealing violation: package d is sealed",
            "sealing violation: can't seal package e",
            "f.B: loader app",
        ],
    );
    let engine = sunda::Engine::builder().class_path(project.get_path("signed.jar")).build().unwrap();
    assert!(engine.class("c.A").is_ok());
    assert_mentions(&engine.class("c.B").unwrap_err().to_string(), &["digest error"]);
}

#[test]
fn only_resolved_modules_provide_and_hide_classes() {
    let project = Project::new(&[]);
    project.write("Own.java", "package jdk.incubator.vector; class Own {}");
    project.write("Hidden.java", "package com.sun.source.tree; class Hidden {}");
    project.run_tool("javac -source 8 -target 8 -d classes Own.java Hidden.java");
    let classes = "jdk.incubator.vector.Own sun.tools.jps.Jps com.sun.source.tree.Hidden com.sun.source.tree.Tree";
    let expected = ["Own: loader app", "Jps: not found", "Hidden: not found", "Tree: loader app"];
    project.assert_output(&format!("-cp app:classes Loads {classes}"), &expected);
    project.assert_output(&format!("--add-modules jdk.jcmd -cp app:classes Loads {classes}"), &["Jps: loader app"]);
    assert_mentions(&output("compile --tier baseline jrt:/jdk.jcmd sun.tools.jps.Jps.main"), &["ret"]);
}

#[test]
fn linking_needs_readability_and_an_export() {
    let project = Project::new(&[]);
    project.write("sources/library/module-info.java", "module library { exports api; }");
    project.write("sources/library/api/Api.java", "package api; public class Api {}");
    project.write("sources/library/inner/Base.java", "package inner; public class Base { public interface Face {} }");
    project.write("sources/client/module-info.java", "module client { requires library; }");
    project.write(
        "sources/client/outer/Uses.java",
        "package outer;
        class Allowed extends api.Api { static Runnable task = api.Api::new; }
        class Unexported { static Object value = new inner.Base[0]; }
        class Unread { static Object value = java.sql.Date.class; }
        class Subclass extends inner.Base {}
        class Implementor implements inner.Base.Face {}",
    );
    project.run_tool(
        "javac --module-source-path sources -d modules -m library,client --add-exports library/inner=client \
        --add-modules java.sql --add-reads client=java.sql",
    );
    project.write("Internal.java", "class Internal extends sun.security.util.Debug {}");
    project.run_tool("javac --add-exports java.base/sun.security.util=ALL-UNNAMED -d classes Internal.java");
    project.assert_output(
        "-cp app:classes Loads Internal layer outer.Allowed outer.Unexported outer.Unread outer.Subclass outer.Implementor",
        &[
            "does not export sun.security.util to unnamed module",
            "Allowed: loader null",
            "module library does not export inner to module client",
            "module client does not read module java.sql",
            "superinterface check failed",
        ],
    );
}

#[test]
fn the_system_class_loader_loads_the_main_class() {
    let project = Project::new(&[]);
    // With class data sharing, `java` prints a warning.
    project
        .assert_output("-Xshare:off -Djava.system.class.loader=Loads$Loader -cp app Loads Loads", &["loader custom"]);
}

#[test]
fn a_runtime_with_only_the_base_module_has_an_application_loader() {
    let mut project = Project::new(&[]);
    project.run_tool("jlink --add-modules java.base --output runtime");
    project.jdk = Jdk { home: project.get_path("runtime") };
    project.assert_output("-cp app Loads Loads java.sql.Date", &["Loads: loader app", "Date: not found"]);
}

#[test]
fn the_manifest_of_the_jar_that_is_run_opens_packages() {
    let project = Project::new(&[]);
    let attributes = "Add-Opens: missing/a java.base/missing java.base/java.io\nAdd-Exports: java.base/sun.nio.ch\n";
    project.write("manifest", format!("Main-Class: Loads\n{attributes}"));
    project.run_tool("jar cfm app.jar manifest -C app .");
    let expected = ["java.io: open true", "sun.nio.ch: open false, exported true"];
    project.assert_output("-jar app.jar open=java.io open=sun.nio.ch", &expected);
    project.assert_output("-cp app.jar Loads open=java.io", &["open false"]);
}

#[test]
fn properties_choose_the_version_of_a_multi_release_jar() {
    let project = Project::new(&[("A", "class A {}")]);
    project.write("A.java", "class A { int added; }");
    project.run_tool("javac --release 11 -d classes/META-INF/versions/11 A.java");
    project.create_jar("multi.jar", "Multi-Release: true\n", &["A", "META-INF/versions/11/A"]);
    for (property, expected) in
        [("version=11", "fields 1"), ("version=10", "fields 0"), ("enableMultiRelease=false", "fields 0")]
    {
        project.assert_output(&format!("-Djdk.util.jar.{property} -cp app:multi.jar Loads A"), &[expected]);
    }
}

#[test]
fn a_jar_that_is_overwritten_loses_only_its_remaining_classes() {
    let project = Project::new(&[("A", "class A {} class B {}")]);
    project.create_jar("library.jar", "", &["A", "B"]);
    let mut command = sunda("run -cp app:library.jar Loads A truncate=library.jar B Loads");
    let (output, _) = outcome(command.current_dir(&project.directory), 0);
    assert_mentions(&output, &["A: loader app", "B: not found", "Loads: loader app"]);
}

#[test]
fn a_source_file_runs_its_first_class_whatever_its_name() {
    let project = Project::new(&[]);
    let body = |name| format!("{{ public static void main(String[] words) {{ System.out.println(\"{name}\"); }} }}");
    let [first, second, third] = ["first", "second", "third"].map(body);
    let source =
        format!("package p; /* class Two */ public class Z extends A {first} class Two {second} class A {third}");
    project.write("Two.java", source);
    project.assert_output("Two.java", &["first"]);
}
