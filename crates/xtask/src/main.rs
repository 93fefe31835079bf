//! `cargo xtask`: the project's chores.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use xtask::sunda::Sunda;
use xtask::{bench, ci, fixture, fuzz, readers, scale};

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Install what is missing, then run the lints and all tests.
    Test,
    /// Run rustfmt, clippy and javac's lints.
    Lint,
    /// Run the fixtures on an optimized build.
    Fixtures {
        #[command(flatten)]
        binary: Binary,
        /// As for `cargo test`: a filter, `--skip FILTER`, `--list`.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Compare Sunda with java on generated programs, and shrink those on which they differ.
    Fuzz {
        #[command(flatten)]
        options: fuzz::Options,
        #[command(flatten)]
        binary: Binary,
    },
    /// Give damaged class files, jars and module images to the readers, and compare the verifier with java's.
    Readers {
        #[command(flatten)]
        options: readers::Options,
        #[command(flatten)]
        binary: Binary,
    },
    /// Time the workloads beside other JVMs.
    Bench {
        #[command(flatten)]
        options: bench::Options,
        #[command(flatten)]
        binary: Binary,
    },
    /// Show how compile time grows with the size of a method.
    Scale(Binary),
}

#[derive(clap::Args)]
struct Binary {
    /// Use this binary instead of building one.
    #[arg(long)]
    sunda: Option<PathBuf>,
}

impl Binary {
    fn or_build(self, profile: &str) -> Result<PathBuf> {
        self.sunda.map_or_else(|| Sunda::build(profile), Ok)
    }
}

fn main() -> ExitCode {
    run(Task::parse())
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Test => ci::test(),
        Task::Fixtures { binary, arguments } => {
            fixture::test_all(&binary.or_build("quick")?, ["fixtures".into()].into_iter().chain(arguments))
        }
        Task::Lint => ci::lint(),
        Task::Bench { options, .. } if options.embedding => bench::embedding(),
        Task::Bench { options, binary } => bench::bench(&binary.or_build("release")?, options),
        Task::Readers { options, binary } => readers::check(&binary.or_build("quick")?, &options),
        Task::Scale(binary) => scale::measure(&binary.or_build("release")?),
        Task::Fuzz { options, binary } => {
            fuzz::fuzz(&binary.or_build("quick")?, &options).map(|coverage| print!("{coverage}"))
        }
    }
}
