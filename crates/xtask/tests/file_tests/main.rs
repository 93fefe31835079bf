//! Tests of one phase each: a graph or bytecode in, and expected lines out. `docs/checking.md` describes the files.

mod case;
mod host;

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Seek};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use libtest_mimic::{Arguments, Trial};
use sunda_ir::StructuredGraph;
use sunda_opt::{PHASES, Phase, PhaseContext, PhaseSuite};
use tracing_subscriber::filter::LevelFilter;
use xtask::workspace;

use crate::case::Case;
use crate::host::TestHost;

/// The result of a case: the graph in its short form followed by the remarks, and the phases that ran.
#[derive(Default)]
struct Outcome {
    output: String,
    phases: BTreeSet<&'static str>,
}

/// Runs `work`, and returns what it logs at the level of remarks.
fn capture_log(work: impl FnOnce() -> Result<()>) -> Result<String> {
    let (mut file, mut log) = (Arc::new(tempfile::tempfile()?), String::new());
    let subscriber =
        tracing_subscriber::fmt().with_max_level(LevelFilter::DEBUG).without_time().with_writer(file.clone());
    tracing::subscriber::with_default(subscriber.finish(), work)?;
    file.rewind().and_then(|()| file.read_to_string(&mut log))?;
    Ok(log)
}

/// Builds the graph of the case's first method.
fn run_bytecode(phase: &Phase, case: &Case) -> Result<Outcome> {
    let (host, mut outcome) = (TestHost::new(&case.input, case)?, Outcome::default());
    let mut observer = |graph: &StructuredGraph<'_>| {
        if graph.phase == phase.name {
            outcome = Outcome { output: graph.to_string(), phases: [graph.phase].into() };
        }
    };
    let mut suite = PhaseSuite { observer: Some(&mut observer), watcher: None };
    let log = capture_log(|| Ok(suite.run(&host, &host.create_request(case)).map(drop)?))?;
    outcome.output.extend(log.lines().filter(|line| line.contains("sunda::inline")).flat_map(|line| [line, "\n"]));
    Ok(outcome)
}

fn run_graph(phase: &Phase, case: &Case) -> Result<Outcome> {
    let (host, mut phases) = (TestHost::new(".method method ()V static", case)?, BTreeSet::from([phase.name]));
    let request = host.create_request(case);
    let graph = StructuredGraph::parse(&host, request.method, &case.input, &host)?;
    ensure!(case.is_unchanged || case.check(&graph.to_string()).is_err(), "the input already meets the expectations");
    let (input, mut context) = (format!("{graph:#}"), PhaseContext::new(graph, &request));
    let mut observer = |graph: &StructuredGraph<'_>| _ = phases.insert(graph.phase);
    let mut suite = PhaseSuite { observer: Some(&mut observer), watcher: None };
    let log = capture_log(|| Ok(suite.run_phase(phase, &mut context)?))?;
    let output = format!("{}{log}", context.graph);
    ensure!(!case.is_unchanged || format!("{:#}", context.graph) == input, "the graph has changed:\n{output}");
    Ok(Outcome { output, phases })
}

fn run_case(phase: &Phase, case: &Case) -> Result<Outcome> {
    let outcome = if phase.name == PHASES[0].name { run_bytecode(phase, case) } else { run_graph(phase, case) }?;
    case.check(&outcome.output).with_context(|| format!("the output is:\n{}", outcome.output))?;
    Ok(outcome)
}

/// Each case, with the name of its test and its phase.
fn read_cases() -> Result<Vec<(String, &'static Phase, Case)>> {
    let mut cases = Vec::new();
    for (directory, extension) in [("crates/parser/tests/bytecode", "jasm"), ("crates/opt/tests/phases", "graph")] {
        for path in workspace::files(&workspace::root().join(directory), &[extension])? {
            let stem = path.file_stem().context("a file has a name")?.to_string_lossy();
            let (phase, prefix) = match PHASES.iter().find(|phase| phase.name == stem) {
                _ if extension == "jasm" => (&PHASES[0], format!("{}/{stem}", PHASES[0].name)),
                Some(phase) => (phase, stem.to_string()),
                None => bail!("{} is named after no phase", path.display()),
            };
            let found = Case::parse_all(&fs::read_to_string(&path)?).with_context(|| path.display().to_string())?;
            cases.extend(found.into_iter().map(|case| (format!("{prefix}: {}", case.name), phase, case)));
        }
    }
    Ok(cases)
}

/// Every row of the table, follow-ups included, must run in a case that shows an effect.
fn check_coverage() -> Result<()> {
    let mut covered = BTreeSet::new();
    for (_, phase, case) in read_cases()?.iter().filter(|(.., case)| !case.is_unchanged) {
        covered.extend(run_case(phase, case).map_or_default(|outcome| outcome.phases));
    }
    let rows = PHASES.iter().flat_map(|phase| [phase].into_iter().chain(phase.follow_ups));
    let missing: Vec<_> = rows.map(|phase| phase.name).filter(|name| !covered.contains(name)).collect();
    ensure!(missing.is_empty(), "no passing case in crates/opt/tests/phases shows the effect of {missing:?}");
    Ok(())
}

fn main() -> Result<ExitCode> {
    let create_trial = |name, test: Box<dyn FnOnce() -> Result<()> + Send>| {
        Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
    };
    let mut trials = vec![create_trial("each phase has a test".into(), Box::new(check_coverage))];
    for (name, phase, case) in read_cases()? {
        trials.push(create_trial(name, Box::new(move || run_case(phase, &case).map(drop))));
    }
    // `tracing` caches for the whole process whether a call site is enabled, and each case has its own subscriber.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    Ok(libtest_mimic::run(&arguments, trials).exit_code())
}
