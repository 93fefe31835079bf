//! The JDK that compiles the fixtures and gives the right answers.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{process, workspace};

/// The oldest JDK that Sunda supports.
const RELEASE: u32 = 17;

/// The releases whose class libraries Sunda supports.
pub const SUPPORTED_RELEASES: [u32; 3] = [RELEASE, 21, 25];

/// For tools that end before HotSpot's optimizer would pay.
pub const SHORT_RUN: [&str; 3] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];

pub const JAVAC_OPTIONS: [&str; 7] = ["--release", "17", "-g", "-parameters", "-encoding", "UTF-8", "-proc:none"];

#[derive(Clone, Debug)]
pub struct Jdk {
    pub home: PathBuf,
}

impl Jdk {
    /// The first JDK that is recent enough.
    pub fn find() -> Result<Self> {
        Self::list_installed()
            .find(|jdk| jdk.major_version().is_some_and(|version| version >= RELEASE))
            .with_context(|| format!("no JDK {RELEASE} or later: set JAVA_HOME, or let `cargo xtask test` install one"))
    }

    /// The first JDK of exactly this release.
    pub fn find_release(release: u32) -> Result<Self> {
        Self::list_installed()
            .find(|jdk| jdk.major_version() == Some(release))
            .with_context(|| format!("no JDK {release}: let `cargo xtask test` install it"))
    }

    /// The directory that holds a conda environment for each release that the system's packages lack.
    pub fn get_download_directory() -> PathBuf {
        workspace::target().join("jdks")
    }

    /// `JAVA_HOME`, then the JDKs on `PATH`, then those that the system installed, then the downloaded ones.
    fn list_installed() -> impl Iterator<Item = Self> {
        let list = |directory: PathBuf| fs::read_dir(directory).into_iter().flatten().flatten().map(|it| it.path());
        let path = env::var_os("PATH").unwrap_or_default();
        let on_path = env::split_paths(&path)
            .filter_map(|folder| Some(folder.join("javac").canonicalize().ok()?.parent()?.parent()?.to_owned()));
        let mut homes: Vec<_> = env::var_os("JAVA_HOME").map(PathBuf::from).into_iter().chain(on_path).collect();
        homes.extend(list("/usr/lib/jvm".into()));
        homes.extend(list(Self::get_download_directory()).map(|prefix| prefix.join("lib/jvm")));
        homes.into_iter().filter(|home| home.join("bin/javac").is_file()).map(|home| Self { home })
    }

    /// Such as `17.0.15`.
    pub fn version(&self) -> Option<String> {
        let release = fs::read_to_string(self.home.join("release")).ok()?;
        release.lines().find_map(|line| Some(line.strip_prefix("JAVA_VERSION=")?.trim_matches('"').to_owned()))
    }

    pub fn major_version(&self) -> Option<u32> {
        self.version()?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }

    pub fn tool(&self, name: &str) -> Command {
        Command::new(self.home.join("bin").join(name))
    }

    /// `javac` with the project's options, writing to `classes`.
    pub fn javac(&self, classes: &Path) -> Command {
        let mut javac = self.tool("javac");
        javac.args(SHORT_RUN.map(|option| format!("-J{option}")));
        javac.args(JAVAC_OPTIONS).arg("-d").arg(classes);
        javac
    }

    /// Compiles `sources` against the API of `release`, which is not above this JDK's.
    pub fn compile_for_release(&self, release: u32, sources: &[PathBuf], classes: &Path) -> Result<()> {
        process::read(self.javac(classes).args(["--release", &release.to_string()]).args(sources)).map(drop)
    }

    /// Compiles the C file beside `source`, if there is one, to a library of the same stem in `classes`.
    pub fn compile_native_library(&self, source: &Path, classes: &Path) -> Result<()> {
        let (c_source, stem) = (source.with_extension("c"), source.file_stem().context("no file name")?.display());
        if !c_source.exists() {
            return Ok(());
        }
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-O2", "-pthread", "-Wall", "-Wextra", "-Werror"]);
        cc.arg("-I").arg(self.home.join("include")).arg("-I").arg(self.home.join("include/linux"));
        process::read(cc.arg(c_source).arg("-o").arg(classes.join(format!("lib{stem}.so")))).map(drop)
    }

    pub fn compile(&self, sources: &[PathBuf], classes: &Path) -> Result<()> {
        process::read(self.javac(classes).args(sources)).map(drop)
    }
}
