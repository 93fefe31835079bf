//! `cargo xtask bench`: times the workloads on Sunda and on other JVMs, one process at a time.
//!
//! Every timed run must give the result that `java` gives.

mod http;
mod spawning;
mod staging;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use crate::fixture::Fixture;
use crate::jdk::Jdk;
use crate::oracle::{Answer, Call, Oracle};
use crate::sunda::Sunda;
use crate::{process, workspace};

const DRIVER: &str = include_str!("../java/Driver.java");
const COLD_RUNS: usize = 5;
const PAGE: &str = "docs/performance.md";
/// The tables go between these lines of the page.
const MARKS: [&str; 2] = ["<!-- begin: cargo xtask bench -->\n", "<!-- end: cargo xtask bench -->\n"];

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Only the workloads whose class names contain one of these, such as `kernels` or `Fib`. `spawning` selects child
    /// processes, and `http` a server under load.
    filters: Vec<String>,
    /// A JVM to compare with; may be repeated. The default is the JDK that Sunda uses.
    #[arg(long = "jvm", value_name = "NAME=HOME", value_parser = parse_peer)]
    peers: Vec<Peer>,
    #[arg(long, default_value_t = 2000)]
    warm_up_millis: u32,
    /// Instead of the workloads, time calls from Rust beside the `jni` crate.
    #[arg(long, exclusive = true)]
    pub embedding: bool,
    /// Put the tables in docs/performance.md.
    #[arg(long)]
    write: bool,
}

#[derive(Clone, Debug)]
struct Peer {
    name: String,
    jdk: Jdk,
}

fn parse_peer(text: &str) -> Result<Peer> {
    let (name, home) = text.split_once('=').context("expected NAME=HOME")?;
    ensure!(Path::new(home).join("bin/java").is_file(), "{home} has no bin/java");
    Ok(Peer { name: name.into(), jdk: Jdk { home: PathBuf::from(home) } })
}

/// One workload's milliseconds: Sunda's, then each peer's.
struct Row {
    class: String,
    millis: Vec<f64>,
}

impl Row {
    fn speed_up(&self) -> f64 {
        self.millis[1..].iter().copied().fold(f64::INFINITY, f64::min) / self.millis[0]
    }

    fn group(&self) -> &str {
        self.class.split('.').next().unwrap_or_default()
    }
}

pub fn embedding() -> Result<()> {
    process::show(&mut workspace::cargo(&["run", "--release", "--package", "versus-jni"]))
}

pub fn bench(binary: &Path, mut options: Options) -> Result<()> {
    let jdk = Jdk::find()?;
    if options.peers.is_empty() {
        options.peers.push(Peer { name: "java".into(), jdk: jdk.clone() });
    }
    let sunda = Sunda::new(binary, &jdk);
    let (mut peak, mut cold, mut staged) = (Vec::new(), Vec::new(), String::new());
    for fixture in Fixture::all()? {
        let chosen = options.filters.is_empty() || options.filters.iter().any(|part| fixture.class.contains(part));
        if chosen && fixture.directives.bench.is_some() {
            if let Some(release) = fixture.directives.jdk_releases.iter().copied().min()
                && options.peers.iter().map(|peer| &peer.jdk).chain([&jdk]).any(|it| it.major_version() < Some(release))
            {
                eprintln!("{:32} skipped: JAVA_HOME and each --jvm must be JDK {release} or later", fixture.class);
                continue;
            }
            let rows = measure(&sunda, &fixture, &options, &mut staged).with_context(|| fixture.class.clone())?;
            eprintln!("{:32} peak {:6.2}x   cold {:6.2}x", fixture.class, rows.0.speed_up(), rows.1.speed_up());
            peak.push(rows.0);
            cold.push(rows.1);
        }
    }
    let mut system_sections = String::new();
    if options.filters.is_empty() || options.filters.iter().any(|filter| filter == spawning::NAME) {
        system_sections += &spawning::measure_spawning(&sunda, &options.peers)?;
    }
    if options.filters.is_empty() || options.filters.iter().any(|filter| filter == http::NAME) {
        system_sections += &http::measure_servers(&sunda, &options)?;
    }
    if peak.is_empty() && !system_sections.is_empty() {
        ensure!(!options.write, "--write replaces all tables of {PAGE}, so it needs workloads too");
        print!("{}{system_sections}", setting(&jdk, &options.peers));
        return Ok(());
    }
    ensure!(!peak.is_empty(), "no workload matches {}", options.filters.join(" "));
    let mut text = format!(
        "{}\n### After warm-up\n\n{}\n### A whole process, with little work\n\n{}",
        setting(&jdk, &options.peers),
        table(&peak, &options.peers),
        table(&cold, &options.peers)
    );
    if !staged.is_empty() {
        text.extend([staging::HEADING, &staged, "\n"]);
        let example = ["run", "--quiet", "--release", "--package", "sunda", "--example", "specialize"];
        text += &format!("In a warm engine: {}", process::read(&mut workspace::cargo(&example))?);
    }
    text += &system_sections;
    print!("{text}");
    if options.write {
        let path = workspace::root().join(PAGE);
        fs::write(&path, splice(&fs::read_to_string(&path)?, &text)?)?;
    }
    Ok(())
}

fn measure(sunda: &Sunda, fixture: &Fixture, options: &Options, staged: &mut String) -> Result<(Row, Row)> {
    let folder = tempfile::tempdir()?;
    let (classes, driver) = (folder.path(), folder.path().join("Driver.java"));
    fs::write(&driver, DRIVER.replace("Workload.run", &format!("{}.run", fixture.class)))?;
    // Its own oracle, which ends before the timing starts.
    let mut oracle = Oracle::new(&sunda.jdk);
    let sources = [fixture.source.clone(), driver];
    match fixture.directives.jdk_releases.iter().copied().min() {
        Some(release) => sunda.jdk.compile_for_release(release, &sources, classes)?,
        None => oracle.compile(&sources, classes)?,
    }
    sunda.jdk.compile_native_library(&fixture.source, classes)?;
    let small = fixture.directives.calls.iter().chain(&fixture.directives.runs).next().and_then(|words| words.last());
    let small = small.context("no `call: run N` or `run: N` line")?;
    let large = fixture.directives.bench.as_ref().context("no `bench: N` line")?;
    let mut result = |size: &str| {
        let words = vec!["run".into(), size.into()];
        match oracle.call(&Call { classes: classes.into(), class: fixture.class.clone(), words })? {
            Answer::Returned(text) => Ok(text.trim().to_owned()),
            Answer::Threw(exception) => bail!("java throws {exception}"),
        }
    };
    let (small_result, large_result) = (result(small)?, result(large)?);
    drop(oracle);
    let commands = |ours: [&str; 2], arguments: &[&str]| {
        let mut commands = vec![sunda.command("call", &[], classes)];
        commands[0].args(ours).args(arguments);
        for peer in &options.peers {
            let mut java = peer.jdk.tool("java");
            java.arg("-cp").arg(classes).arg("Driver").args(arguments);
            commands.push(java);
        }
        commands.into_iter()
    };
    let peak =
        commands(["Driver", "time"], &[large, &large_result, &options.warm_up_millis.to_string()]).map(peak_millis);
    let cold = commands([&fixture.class, "run"], &[small]).map(|command| cold_millis(command, &small_result));
    let row = |millis: Result<Vec<f64>>| millis.map(|millis| Row { class: fixture.class.clone(), millis });
    let (peak, cold) = (row(peak.collect())?, row(cold.collect())?);
    if let Some(calls) = fixture.directives.staged_calls {
        let general = peak.millis[1..].iter().copied().fold(f64::INFINITY, f64::min);
        for effort in staging::EFFORTS {
            let command = |words: &[&str]| {
                let mut command = sunda.command("call", &[], classes);
                command.args(["--effort", effort]).args(words);
                command
            };
            let millis =
                peak_millis(command(&["Driver", "time", large, &large_result, &options.warm_up_millis.to_string()]))?;
            let cost = staging::cost(command(&[&fixture.class, "run", small]))?;
            staging::add_row(staged, [&fixture.class, effort], cost, (general - millis) * 1e6 / f64::from(calls));
        }
    }
    Ok((peak, cold))
}

fn peak_millis(mut command: Command) -> Result<f64> {
    let nanos: f64 = process::read(&mut command)?.trim().parse()?;
    ensure!(nanos >= 0.0, "wrong result from {}", process::display(&command));
    Ok(nanos / 1e6)
}

fn cold_millis(mut command: Command, expected: &str) -> Result<f64> {
    let mut times = [0.0; COLD_RUNS];
    for time in &mut times {
        let start = Instant::now();
        let output = process::read(&mut command)?;
        *time = start.elapsed().as_secs_f64() * 1e3;
        ensure!(output.trim() == expected, "wrong result from {}", process::display(&command));
    }
    times.sort_by(f64::total_cmp);
    Ok(times[COLD_RUNS / 2])
}

fn setting(jdk: &Jdk, peers: &[Peer]) -> String {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let (model, cores) =
        (model.map_or("unknown", |pair| pair.1), std::thread::available_parallelism().map_or(1, usize::from));
    let version = |jdk: &Jdk| jdk.version().unwrap_or("of unknown version".into());
    let peers: Vec<_> = peers.iter().map(|peer| format!("{} is Java {}", peer.name, version(&peer.jdk))).collect();
    format!(
        "Processor: {model}, {cores} cores. Sunda uses the library of JDK {}; {}.\n",
        version(jdk),
        peers.join("; ")
    )
}

fn table(rows: &[Row], peers: &[Peer]) -> String {
    let names: String = peers.iter().map(|peer| format!(" {}, ms |", peer.name)).collect();
    let mut text = format!("| Workload | Sunda, ms |{names} Speed-up |\n|---|{}\n", "--:|".repeat(peers.len() + 2));
    for group in rows.chunk_by(|first, second| first.group() == second.group()) {
        for row in group {
            let cells: String = row.millis.iter().map(|millis| format!(" {millis:.1} |")).collect();
            let _ = writeln!(text, "| `{}` |{cells} {:.2} |", row.class, row.speed_up());
        }
        let mean = (group.iter().map(|row| row.speed_up().ln()).sum::<f64>() / group.len() as f64).exp();
        let _ = writeln!(
            text,
            "| **{}**, geometric mean |{} **{mean:.2}** |",
            group[0].group(),
            " |".repeat(peers.len() + 1)
        );
    }
    text
}

fn splice(page: &str, tables: &str) -> Result<String> {
    let [begin, end] = MARKS;
    let (before, after) = (page.split_once(begin).zip(page.split_once(end)))
        .with_context(|| format!("{PAGE} needs the lines {begin} and {end}"))?;
    Ok([before.0, begin, tables, end, after.1].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_compares_with_the_faster_peer_and_replaces_the_old_one() {
        let peers = ["a", "b"].map(|name| Peer { name: name.into(), jdk: Jdk { home: PathBuf::new() } });
        let rows = [("k.X", [1.0, 8.0, 9.0]), ("k.Y", [4.0, 3.0, 2.0])];
        let rows = rows.map(|(class, millis)| Row { class: class.into(), millis: millis.into() });
        let page = splice(&format!("top\n{}old\n{}end", MARKS[0], MARKS[1]), &table(&rows, &peers)).unwrap();
        assert!(page.contains("| `k.Y` | 4.0 | 3.0 | 2.0 | 0.50 |\n| **k**, geometric mean | | | | **2.00** |\n"));
        assert!(page.starts_with("top\n") && page.ends_with("end") && !page.contains("old"));
    }
}
