//! The `sunda` binary under test, and the ways of running it that must all agree with `java`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use crate::jdk::Jdk;
use crate::oracle::{Answer, Call};
use crate::process::{self, Finished};
use crate::workspace;

/// A choice of tier, checks and instructions.
#[derive(Clone, Debug)]
pub struct Mode {
    pub name: &'static str,
    pub options: Vec<String>,
}

impl Mode {
    /// Each tier, stress, and the lowest CPU level; the others use the host's highest.
    pub fn all(stress_seed: u64) -> Vec<Mode> {
        let mut modes = vec![
            ("baseline", "--tier baseline".to_owned()),
            ("opt", "--tier opt --check".to_owned()),
            ("auto", "--check".to_owned()),
            ("stress", format!("--stress {stress_seed} --check")),
            ("sse", format!("--stress {} --check --cpu sse4.2", stress_seed + 1)),
        ];
        if is_x86_feature_detected!("avx512vl") {
            modes.push(("avx512", "--tier opt --check --cpu avx512".to_owned()));
        }
        modes.into_iter().map(|(name, options)| Mode { name, options: words(&options) }).collect()
    }
}

pub fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

#[derive(Clone, Debug)]
pub struct Sunda {
    pub binary: PathBuf,
    pub jdk: Jdk,
    /// A process that takes longer has hung.
    pub patience: Duration,
    /// Variables that are added to the environment of each run.
    pub environment: Vec<(String, String)>,
}

/// One run of the binary.
pub struct Run {
    pub process: Finished,
    /// What `--stats` wrote, or null.
    pub statistics: Value,
}

impl Sunda {
    pub fn new(binary: impl Into<PathBuf>, jdk: &Jdk) -> Self {
        let binary = std::path::absolute(binary.into()).expect("the path of the binary is not empty");
        Self { binary, jdk: jdk.clone(), patience: Duration::from_secs(180), environment: Vec::new() }
    }

    /// Builds the binary with a cargo profile.
    pub fn build(profile: &str) -> Result<PathBuf> {
        process::show(&mut workspace::cargo(&["build", "--package", "sunda-cli", "--profile", profile]))?;
        Ok(workspace::target().join(if profile == "dev" { "debug" } else { profile }).join("sunda"))
    }

    pub fn command(&self, subcommand: &str, options: &[String], classes: &Path) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .env("JAVA_HOME", &self.jdk.home)
            .env_remove("RUST_BACKTRACE")
            .arg(subcommand)
            .args(options)
            .arg("-cp")
            .arg(classes);
        command
    }

    /// Runs `command` with `environment`, in a temporary working directory that it may fill.
    pub fn run_in_empty_directory(&self, command: &mut Command) -> Result<Finished> {
        let directory = tempfile::tempdir()?;
        process::finish(command.envs(self.environment.clone()).current_dir(&directory), self.patience)
    }

    pub fn run(&self, subcommand: &str, options: &[String], call: &Call) -> Result<Run> {
        let file = tempfile::NamedTempFile::new()?;
        let mut command = self.command(subcommand, options, &call.classes);
        if matches!(subcommand, "call" | "run" | "compile") {
            command.arg("--stats").arg(file.path());
        }
        let process = self.run_in_empty_directory(command.arg(&call.class).args(&call.words))?;
        let statistics = serde_json::from_slice(&fs::read(file.path())?).unwrap_or(Value::Null);
        Ok(Run { process, statistics })
    }
}

impl Run {
    /// Passes if the run did as `java` did, and no compiler gave up on a method.
    pub fn agrees_with(&self, answer: &Answer) -> Result<()> {
        let Finished { output, errors, .. } = &self.process;
        match (answer, self.process.code()) {
            (Answer::Returned(text), Some(0)) => {
                ensure!(output == text, "wrong result: {} where java gives {}", output.trim_end(), text.trim_end());
            }
            (Answer::Threw(text), Some(1)) => {
                ensure!(errors.lines().any(|line| line.ends_with(text)), "wrong exception: java throws {text}");
            }
            _ => bail!("{} where java gives {answer:?}", self.process.ending()),
        }
        for tier in ["baseline", "opt"] {
            let failed = self.statistic(&format!("tiers.{tier}.failed"))?;
            ensure!(failed == 0.0, "failed compilations: {failed} in the {tier} tier");
        }
        Ok(())
    }

    /// The number at a path such as `tiers.opt.methods`.
    pub fn statistic(&self, path: &str) -> Result<f64> {
        let value = path.split('.').fold(&self.statistics, |value, key| &value[key]);
        value.as_f64().ok_or_else(|| anyhow::anyhow!("no number {path} in the statistics {}", self.statistics))
    }
}
