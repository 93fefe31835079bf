//! The time to start a child process, read its output and wait for it.

use std::fmt::Write;
use std::fs;

use anyhow::{Result, ensure};

use super::Peer;
use crate::process;
use crate::sunda::Sunda;

/// The filter that selects this benchmark.
pub const NAME: &str = "spawning";
const SOURCE: &str = include_str!("../../java/Spawner.java");
const CHILD_COUNT: u32 = 1000;
const LIVE_HEAP_MEBIBYTES: [u32; 2] = [0, 512];

/// Returns a section of the report.
pub(super) fn measure_spawning(sunda: &Sunda, peers: &[Peer]) -> Result<String> {
    let directory = tempfile::tempdir()?;
    let (classes, source) = (directory.path(), directory.path().join("Spawner.java"));
    fs::write(&source, SOURCE)?;
    sunda.jdk.compile(&[source], classes)?;
    let mut text = format!(
        "\n### Child processes\n\nThe time to start `echo`, read its output and wait for it, {CHILD_COUNT} times in a row.\n\n\
        | JVM | Live heap, MiB | First, µs | Median, µs | 99th percentile, µs |\n|---|--:|--:|--:|--:|\n"
    );
    for mebibytes in LIVE_HEAP_MEBIBYTES {
        let mut commands = vec![("Sunda", sunda.command("run", &[], classes))];
        for peer in peers {
            let mut java = peer.jdk.tool("java");
            java.arg("-cp").arg(classes);
            commands.push((&peer.name, java));
        }
        for (name, mut command) in commands {
            let output = process::read(command.arg("Spawner").args([CHILD_COUNT, mebibytes].map(|it| it.to_string())))?;
            let cells: Vec<_> = output.split_whitespace().collect();
            ensure!(cells.len() == 3, "{} printed {output:?}, not three times", process::display(&command));
            writeln!(text, "| {name} | {mebibytes} | {} |", cells.join(" | "))?;
        }
    }
    Ok(text)
}
