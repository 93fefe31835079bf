//! The module options, the boot class path and preview features have the effect that they have on `java`.

use super::loading::Project;
use super::*;

/// Prints the module and the loader of each class that an argument names, and the result of its method `run`.
const MAIN: &str = r#"package app;
public class Main {
    public static void main(String[] names) throws Exception {
        for (String key : new String[] {"java.class.path", "jdk.module.path", "jdk.module.main.class"}) {
            System.out.println(key + "=" + System.getProperty(key));
        }
        for (String name : names) {
            try {
                Class<?> type = Class.forName(name);
                ClassLoader loader = type.getClassLoader();
                System.out.println(name + ": " + type.getModule().getName() + " " + (loader == null ? "boot" : loader.getName())
                    + " " + type.getPackage() + " " + type.getDeclaredFields().length);
            } catch (ClassNotFoundException | IllegalAccessError error) {
                System.out.println(name + ": " + error.getClass().getSimpleName());
            }
        }
    }
}"#;

#[test]
fn module_options_decide_where_classes_come_from() {
    let project = Project::new(&[("Hidden", "package lib; class Hidden {}"), ("Free", "package free; class Free {}")]);
    for (name, text) in [
        ("sources/app/module-info.java", "module app { requires lib; }"),
        ("sources/app/app/Main.java", MAIN),
        ("sources/app/app/Reads.java", "package app; class Reads extends java.sql.SQLException {}"),
        ("sources/lib/module-info.java", "module lib { exports lib; }"),
        ("sources/lib/lib/Api.java", "package lib; public class Api {}"),
        ("patches/lib/lib/Api.java", "package lib; public class Api { int patched; }"),
        (
            "patches/java.base/java/lang/Void.java",
            "package java.lang; public final class Void { public static final Class<?> TYPE = Class.getPrimitiveClass(\"void\"); int patched; }",
        ),
        ("patches/java.base/added/Base.java", "package added; class Base {}"),
        ("patches/java.sql/java/sql/Types.java", "package java.sql; public class Types {}"),
        ("upgrade/module-info.java", "module java.compiler { exports javax.tools; }"),
        ("upgrade/Tool.java", "package javax.tools; public interface Tool { int UPGRADED = 1; }"),
    ] {
        project.write(name, text);
    }
    project.run_tool(
        "javac --module-source-path sources -d mods -m app,lib --add-modules java.sql --add-reads app=java.sql",
    );
    project.run_tool(
        "javac -p mods -d patched --patch-module lib=patches/lib --patch-module java.base=patches/java.base \
        --patch-module java.sql=patches/java.sql --module-source-path patches patches/lib/lib/Api.java \
        patches/java.base/java/lang/Void.java patches/java.base/added/Base.java patches/java.sql/java/sql/Types.java",
    );
    project.run_tool("javac -d upgraded upgrade/module-info.java upgrade/Tool.java");

    project.assert_output(
        "-p mods -cp classes --limit-modules app -m app/app.Main lib.Api lib.Hidden free.Free java.sql.Types",
        &["lib.Api: lib app", "lib.Hidden: ClassNotFound", "free.Free: null app", "java.sql.Types: ClassNotFound"],
    );
    project.assert_output(
        "-p mods --add-modules java.sql -Xbootclasspath/a:classes -m app/app.Main app.Reads free.Free",
        &["java.class.path=\n", "app.Reads: IllegalAccessError", "free.Free: null boot package free"],
    );
    project.assert_output(
        "-p mods --add-modules java.sql,java.compiler --limit-modules app,java.sql --add-reads app=java.sql \
        --upgrade-module-path upgraded --patch-module lib=patched/lib --patch-module java.base=patched/java.base \
        --patch-module java.sql=patched/java.sql --module=app/app.Main app.Reads lib.Api java.lang.Void added.Base \
        java.sql.Types java.sql.Ref javax.tools.Tool javax.tools.Diagnostic",
        &[
            "app.Reads: app",
            "package lib 1",
            "Void: java.base boot package java.lang 2",
            "added.Base: java.base boot package added",
            "Types: java.sql platform package java.sql 0",
            "Tool: java.compiler platform package javax.tools 1",
            "Diagnostic: ClassNotFound",
        ],
    );
    project.assert_output("-p mods --limit-modules app --list-modules", &["java.base@", "\nlib file:"]);
    project.assert_output("-p mods -d lib", &["exports lib\nrequires java.base mandated"]);
    let run = |line| outcome(sunda(line).current_dir(project.get_path("")), 1).1;
    assert_mentions(&run("run -p mods -m app"), &["module app does not have a ModuleMainClass attribute"]);
    assert_mentions(&run("run -p mods -m absent/a.B"), &["Module absent not found"]);
}

#[test]
fn preview_features_need_the_option_and_their_own_release() {
    let (jdk, directory) = (Jdk::find_release(21).unwrap(), tempfile::tempdir().unwrap());
    let source = "void main() { System.out.println(\"instance main\"); }";
    std::fs::write(directory.path().join("Preview.java"), source).unwrap();
    let mut javac = jdk.tool("javac");
    xtask::process::read(javac.current_dir(&directory).args(["--enable-preview", "--release=21", "Preview.java"]))
        .unwrap();
    let run =
        |jdk: &Jdk, line: &str| compare_with_java(jdk, |java| _ = java.current_dir(&directory).args(line.split(' ')));
    assert_eq!(run(&jdk, "--enable-preview Preview").0, "instance main\n");
    assert_eq!(run(&jdk, "--enable-preview --source 21 Preview.java").0, "instance main\n");
    let expected = ["UnsupportedClassVersionError", "need --enable-preview and JDK 21"];
    assert_mentions(&run(&jdk, "Preview").1, &expected);
    assert_mentions(&run(&Jdk::find_release(25).unwrap(), "--enable-preview Preview").1, &expected);
}

#[test]
fn an_instance_main_method_needs_a_constructor() {
    let source = "class Parent { void main() { System.out.println(getClass()); } } class Child extends Parent {} \
        class Private extends Parent { private Private() {} }";
    let (project, jdk) = (Project::new(&[("Mains", source)]), Jdk::find_release(25).unwrap());
    let run = |class| compare_with_java(&jdk, |java| _ = java.current_dir(project.get_path("classes")).arg(class));
    assert_eq!(run("Child").0, "class Child\n");
    assert_mentions(&run("Private").1, &["no non-private zero argument constructor"]);
}
