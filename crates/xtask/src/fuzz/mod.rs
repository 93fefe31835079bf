//! `cargo xtask fuzz`: generated programs must do on Sunda, in every mode, what they do on `java`.
//!
//! A seed decides a program and its stress points, so a failure can be repeated.

pub(crate) mod bytecode;
mod coverage;
mod draft;
mod java;
mod kernels;
pub(crate) mod random;
mod staged;
mod vectors;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

pub use self::coverage::Coverage;
use self::draft::Draft;
use crate::jdk::Jdk;
use crate::oracle::{Answer, Call, Oracle};
use crate::sunda::{Mode, Run, Sunda};
use crate::{assembler, fixture, workspace};

/// How long one failure may be shrunk.
const SHRINKING: Duration = Duration::from_secs(150);
/// Rewrites are counted in this many programs only, since logging them takes longer than the rest.
const SURVEYED: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Generator {
    Java,
    Bytecode,
    Staged,
    Kernels,
    Vectors,
}

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The first program's seed.
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// How many programs each generator writes.
    #[arg(long, default_value_t = 500)]
    pub count: u64,
    #[arg(long = "generator", value_delimiter = ',', default_value = "java,bytecode,kernels,staged,vectors")]
    pub generators: Vec<Generator>,
    /// Only these modes, such as `baseline,stress`.
    #[arg(long = "mode", value_delimiter = ',')]
    pub modes: Vec<String>,
    /// Stop after this many failures of different kinds.
    #[arg(long, default_value_t = 1)]
    pub failures: usize,
    /// Keep failing programs as they are.
    #[arg(long)]
    pub no_shrink: bool,
}

struct Program {
    class: String,
    file: String,
    draft: Draft,
}

impl Generator {
    fn program(self, seed: u64) -> Program {
        let class = format!("{self:?}{seed}");
        let (extension, draft) = match self {
            Self::Java => ("java", java::generate(&class, seed)),
            Self::Vectors => ("java", vectors::generate(&class, seed)),
            Self::Staged => ("java", staged::generate(&class, seed)),
            Self::Kernels => ("java", kernels::generate(&class, seed)),
            Self::Bytecode => (assembler::EXTENSION, bytecode::generate(&class, seed)),
        };
        Program { file: format!("{class}.{extension}"), class, draft }
    }
}

struct Fuzzer {
    sunda: Sunda,
    oracle: Oracle,
}

/// Fails if Sunda and `java` differ. Failing programs are left in `target/fuzz`, ready to move to `fixtures/`.
pub fn fuzz(binary: &Path, options: &Options) -> Result<Coverage> {
    let jdk = Jdk::find()?;
    let sunda = Sunda { patience: Duration::from_secs(60), ..Sunda::new(binary, &jdk) };
    let mut fuzzer = Fuzzer { sunda, oracle: Oracle::new(&jdk) };
    let names: Vec<_> = Mode::all(0).iter().map(|mode| mode.name).collect();
    ensure!(options.modes.iter().all(|mode| names.contains(&&**mode)), "the modes are {}", names.join(", "));
    let (mut coverage, mut symptoms, mut agreed) = (Coverage::default(), Vec::new(), 0);
    let seeds = (options.seed..).take(options.count as usize);
    'programs: for (seed, generator) in seeds.flat_map(|seed| options.generators.iter().map(move |&one| (seed, one))) {
        let program = generator.program(seed);
        let folder = tempfile::tempdir()?;
        let (call, answer) = fuzzer.prepare(&program, &program.draft, folder.path()).or_else(|error| {
            let path = keep(&program, &program.draft)?;
            Err(error).with_context(|| format!("the generator wrote a bad program, {}", path.display()))
        })?;
        let chosen = |mode: &Mode| options.modes.is_empty() || options.modes.iter().any(|name| name == mode.name);
        for mut mode in Mode::all(seed).into_iter().filter(chosen) {
            mode.options.extend(["--log".into(), if agreed < SURVEYED { coverage::FILTER } else { "warn" }.into()]);
            let mut run = fuzzer.sunda.run("call", &mode.options, &call)?;
            run.process.errors = coverage.absorb(&run.process.errors);
            let Some(symptom) = symptom(&run, &answer) else { continue };
            eprintln!("{} [{}]: {symptom}", program.class, mode.name);
            if !symptoms.contains(&symptom) {
                mode.options.truncate(mode.options.len() - 2);
                fuzzer.report(&program, &mode, &symptom, !options.no_shrink)?;
                symptoms.push(symptom);
            }
            if symptoms.len() >= options.failures {
                break 'programs;
            }
            continue 'programs;
        }
        agreed += 1;
        if agreed % 200 == 0 {
            eprintln!("{agreed} programs agree with java, up to seed {seed}");
        }
    }
    ensure!(symptoms.is_empty(), "{agreed} programs agree with java, but others do not: {}", symptoms.join("; "));
    eprintln!("all {agreed} programs agree with java");
    Ok(coverage)
}

impl Fuzzer {
    fn prepare(&mut self, program: &Program, draft: &Draft, folder: &Path) -> Result<(Call, Answer)> {
        let source = folder.join(&program.file);
        fs::write(&source, draft.text())?;
        fixture::build(&mut self.oracle, &source, folder)?;
        let call = Call { classes: folder.into(), class: program.class.clone(), words: vec!["run".into()] };
        let answer = self.oracle.call(&call)?;
        Ok((call, answer))
    }

    fn attempt(&mut self, program: &Program, draft: &Draft, mode: &Mode, folder: &Path) -> Result<(Run, Answer)> {
        let (call, answer) = self.prepare(program, draft, folder)?;
        Ok((self.sunda.run("call", &mode.options, &call)?, answer))
    }

    fn report(&mut self, program: &Program, mode: &Mode, wanted: &str, shrink: bool) -> Result<()> {
        let start = Instant::now();
        let fails = |draft: &Draft| {
            shrink
                && start.elapsed() < SHRINKING
                && tempfile::tempdir().is_ok_and(|folder| {
                    let attempt = self.attempt(program, draft, mode, folder.path());
                    attempt.is_ok_and(|(run, answer)| symptom(&run, &answer).as_deref() == Some(wanted))
                })
        };
        let draft = program.draft.clone().shrink(fails);
        let path = keep(program, &draft)?;
        let (run, answer) = self.attempt(program, &draft, mode, path.parent().expect("a folder"))?;
        eprintln!("{}: java gives {answer:?}\n{}", path.display(), run.process);
        Ok(())
    }
}

fn keep(program: &Program, draft: &Draft) -> Result<PathBuf> {
    let folder = workspace::target().join("fuzz").join(&program.class);
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(&program.file), draft.text())?;
    Ok(folder.join(&program.file))
}

/// The kind of a failure, without the numbers that change as a program shrinks.
fn symptom(run: &Run, answer: &Answer) -> Option<String> {
    let complaint = run.agrees_with(answer).err()?.to_string();
    if let Some((_, place)) = run.process.errors.split_once("panicked at ") {
        return Some(format!("panic at {}", place.lines().next().unwrap_or_default()));
    }
    let kind = complaint.split(" where ").next().unwrap_or_default();
    let kind = if run.process.code() == Some(0) { kind.split(':').next().unwrap_or_default() } else { kind };
    let cause = run.process.errors.lines().next().unwrap_or_default().rsplit(": ").next().unwrap_or_default();
    Some(format!("{kind} {}", cause.replace(|c: char| c.is_ascii_digit(), "")).trim().to_owned())
}
