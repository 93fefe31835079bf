//! The programs that the tests need besides Rust's, and how to install them. A test fails without its program.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::jdk::Jdk;
use crate::process::{read, show, succeeds};

/// For each package manager: the arguments that refresh its index, and those that install a package.
const PACKAGE_MANAGERS: [(&str, &[&str], &[&str]); 4] = [
    ("apt-get", &["update"], &["install", "-y", "--no-install-recommends"]),
    ("dnf", &["makecache"], &["install", "-y"]),
    ("zypper", &["refresh"], &["--non-interactive", "install"]),
    ("pacman", &["-Sy"], &["-S", "--noconfirm"]),
];

pub struct Tool {
    name: &'static str,
    /// Any of these will do.
    programs: &'static [&'static str],
    /// In the order of the package managers.
    packages: [&'static str; PACKAGE_MANAGERS.len()],
}

pub const JDK: Tool = Tool {
    name: "a JDK 17 or later",
    programs: &["javac"],
    packages: ["default-jdk-headless", "java-latest-openjdk-devel", "java-devel", "jdk-openjdk"],
};
pub const CHROMIUM: Tool =
    Tool { name: "Chromium", programs: &["chromium", "chromium-browser", "google-chrome"], packages: ["chromium"; 4] };
pub const GRAPHVIZ: Tool = Tool { name: "Graphviz", programs: &["dot"], packages: ["graphviz"; 4] };

impl Tool {
    pub fn find(&self) -> Result<PathBuf> {
        let path = env::var_os("PATH").unwrap_or_default();
        let mut files = env::split_paths(&path).flat_map(|folder| self.programs.iter().map(move |it| folder.join(it)));
        files.find(|file| file.is_file()).with_context(|| {
            format!(
                "this needs {}, but `{}` is not on PATH; `cargo xtask test` installs it",
                self.name, self.programs[0]
            )
        })
    }

    pub fn install(&self) -> Result<()> {
        install_package(self.name, self.packages)
    }
}

/// Installs a JDK of `release` from conda-forge if `micromamba` is there, since a distribution has few releases.
pub fn install_jdk_release(release: u32) -> Result<()> {
    if succeeds(Command::new("micromamba").arg("--version")) {
        let prefix = Jdk::get_download_directory().join(release.to_string());
        let mut create = Command::new("micromamba");
        create.args(["create", "-y", "-q", "-c", "conda-forge", &format!("openjdk={release}"), "-p"]).arg(prefix);
        return show(&mut create);
    }
    let (debian, arch) = (format!("openjdk-{release}-jdk-headless"), format!("jdk{release}-openjdk"));
    let rpm = format!("java-{release}-openjdk-devel");
    install_package(&format!("JDK {release}"), [&debian, &rpm, &rpm, &arch])
}

/// `packages` has the name of the package for each package manager.
fn install_package(name: &str, packages: [&str; PACKAGE_MANAGERS.len()]) -> Result<()> {
    let ((manager, refresh, install), package) = (PACKAGE_MANAGERS.into_iter().zip(packages))
        .find(|((manager, ..), _)| succeeds(Command::new(manager).arg("--version")))
        .with_context(|| format!("the tests need {name}, and no known package manager can install it"))?;
    let is_root = read(Command::new("id").arg("-u"))?.trim() == "0";
    for arguments in [refresh, &[install, &[package]].concat()] {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        show(command.args(["DEBIAN_FRONTEND=noninteractive", manager]).args(arguments))?;
    }
    Ok(())
}
