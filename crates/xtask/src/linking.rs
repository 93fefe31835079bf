//! Linking errors, from the classes of `fixtures/linking/changes.txt`, which change after their users are compiled.
//!
//! Each case has its own package. One program tries them all, and each twice, since a failure must repeat.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use crate::jdk::Jdk;
use crate::oracle::{Answer, Call, Oracle};
use crate::sunda::{Mode, Sunda};
use crate::{process, workspace};

const MAIN: &str = "public class Main {
    static String attempt(int index) {
        try {
            return Integer.toString(switch (index) { CASES default -> -1; });
        } catch (Throwable error) {
            return error.getClass().getName().substring(\"java.lang.\".length());
        }
    }

    static String run(int count) {
        StringBuilder lines = new StringBuilder();
        for (int index = 0; index < count; index++) {
            lines.append(attempt(index)).append(' ').append(attempt(index)).append('\\n');
        }
        return lines.toString();
    }
}";

/// The source files of all cases.
#[derive(Default)]
struct Sources {
    old: Vec<PathBuf>,
    /// With the aids.
    new: Vec<PathBuf>,
    /// Class files, and whether each has a new version.
    changed: Vec<(String, bool)>,
}

/// Checks that `java`, and then Sunda in each mode, gives each case the outcome that it states.
pub fn test_all(binary: &Path) -> Result<()> {
    let text = fs::read_to_string(workspace::root().join("fixtures/linking/changes.txt"))?;
    let (jdk, folder) = (Jdk::find()?, workspace::target().join("linking"));
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let (cases, sources) = write_sources(&text, &folder)?;
    let (classes, newer) = (folder.join("classes"), folder.join("newer"));
    jdk.compile(&sources.old, &classes)?;
    process::read(jdk.javac(&newer).arg("-cp").arg(&classes).args(&sources.new))?;
    for (file, is_replaced) in &sources.changed {
        if *is_replaced {
            fs::rename(newer.join(file), classes.join(file))
        } else {
            fs::remove_file(classes.join(file))
        }?;
    }

    let call = Call { classes, class: "Main".into(), words: vec!["run".into(), cases.len().to_string()] };
    let Answer::Returned(answer) = Oracle::new(&jdk).call(&call)? else { bail!("the program fails on java") };
    check(&cases, &answer).context("on java")?;
    Mode::all(1).iter().try_for_each(|mode| {
        let run = Sunda::new(binary, &jdk).run("call", &mode.options, &call)?.process;
        check(&cases, &run.output).with_context(|| format!("{}\n{}", run.command, run.errors))
    })
}

fn check(cases: &[&str], output: &str) -> Result<()> {
    let difference = |(case, line): (&&str, &str)| {
        let outcome = case.split(':').next().unwrap_or_default();
        (line != outcome && line != format!("{outcome} {outcome}")).then(|| format!("{case}, but got: {line}"))
    };
    let differences: Vec<_> = cases.iter().zip(output.lines()).filter_map(difference).collect();
    ensure!(differences.is_empty(), "{}", differences.join("\n"));
    ensure!(output.lines().count() >= cases.len(), "the program did not finish");
    Ok(())
}

/// Also returns the first line of each case.
fn write_sources<'a>(text: &'a str, folder: &Path) -> Result<(Vec<&'a str>, Sources)> {
    let (mut cases, mut sources) = (Vec::new(), Sources::default());
    let declared = Regex::new(r"(?:class|interface) (\w+)")?;
    let write = |path: String, text: String| -> Result<PathBuf> {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().context("a source is in a folder")?)?;
        Ok(fs::write(&path, text).map(|()| path)?)
    };
    let mut case = String::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let Some((role, code)) = line.strip_prefix("  ").and_then(|line| line.split_once(' ')) else {
            case = format!("case{}", cases.len());
            cases.push(line);
            // A package must hold something before it can be imported.
            sources.old.push(write(format!("old/{case}/lib/Any.java"), format!("package {case}.lib; class Any {{}}"))?);
            continue;
        };
        let code = match role {
            "use" => format!("public class Use {{ public static int run() {{ {code} }} }}"),
            "gone" => format!("class {code}"),
            _ => code.to_owned(),
        };
        let name = &declared.captures(&code).with_context(|| format!("no class in: {line}"))?[1];
        let (file, text) = match code.strip_prefix("package lib;") {
            Some(code) => (format!("{case}/lib/{name}"), format!("package {case}.lib; {code}")),
            None => (format!("{case}/{name}"), format!("package {case}; import {case}.lib.*; {code}")),
        };
        match role {
            "use" | "old" => sources.old.push(write(format!("old/{file}.java"), text)?),
            "new" | "aid" => sources.new.push(write(format!("new/{file}.java"), text)?),
            _ => ensure!(role == "gone", "no such role: {line}"),
        }
        sources.changed.extend(matches!(role, "new" | "gone").then(|| (format!("{file}.class"), role == "new")));
    }
    let arms: String = (0..cases.len()).map(|index| format!("case {index} -> case{index}.Use.run();")).collect();
    sources.old.push(write("old/Main.java".into(), MAIN.replace("CASES", &arms))?);
    Ok((cases, sources))
}
