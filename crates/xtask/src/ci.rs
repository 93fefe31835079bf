//! What continuous integration runs: set-up of a fresh machine, the lints and the tests.

use std::process::Command;

use anyhow::Result;

use crate::jdk::{Jdk, SUPPORTED_RELEASES};
use crate::process::{read, show, succeeds};
use crate::tools;
use crate::workspace::{self, cargo};

pub fn test() -> Result<()> {
    let jdk = set_up()?;
    for tool in [tools::CHROMIUM, tools::GRAPHVIZ] {
        tool.find().or_else(|_| tool.install().and_then(|()| tool.find()))?;
    }
    for release in SUPPORTED_RELEASES {
        Jdk::find_release(release).map(drop).or_else(|_| tools::install_jdk_release(release))?;
    }
    run_lints(&jdk)?;
    show(cargo(&["test", "--workspace", "--profile", "ci", "--locked", "--no-fail-fast"]).env("JAVA_HOME", &jdk.home))
}

pub fn lint() -> Result<()> {
    run_lints(&set_up()?)
}

fn run_lints(jdk: &Jdk) -> Result<()> {
    show(&mut cargo(&["fmt", "--all", "--check"]))?;
    show(&mut cargo(&["clippy", "--workspace", "--all-targets", "--locked", "--", "-D", "warnings"]))?;
    eprintln!("$ javac -Xlint:all -Werror crates/xtask/java");
    let classes = tempfile::tempdir()?;
    let sources = workspace::files(&workspace::root().join("crates/xtask/java"), &["java"])?;
    read(jdk.javac(classes.path()).args(["-Xlint:all", "-Werror"]).args(sources)).map(drop)
}

fn set_up() -> Result<Jdk> {
    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if !succeeds(&mut cargo(&[subcommand, "--version"])) {
            show(Command::new("rustup").args(["component", "add", component]))?;
        }
    }
    Jdk::find().or_else(|_| tools::JDK.install().and_then(|()| Jdk::find()))
}
