//! What specializing costs, and when it has paid.

use std::fmt::Write;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::process;

pub const HEADING: &str = "\n### Specializing\n\n\
    The time is that of the first compilation in a process. A call repays what it saves against the faster peer, which \
    runs the general code.\n\n\
    | Workload | Effort | To specialize, µs | For each instruction, ns | Calls that repay it |\n|---|---|--:|--:|--:|\n";
pub const EFFORTS: [&str; 2] = ["quick", "full"];
const RUNS: usize = 5;

/// The least nanoseconds that the command's first specialization takes, and its number of instructions.
pub fn cost(mut command: Command) -> Result<(f64, f64)> {
    command.args(["--log", "sunda::specialize=debug"]);
    let mut least = (f64::INFINITY, 0.0);
    for _ in 0..RUNS {
        let log = process::finish(&mut command, Duration::from_secs(60))?.errors;
        let field = |name: &str| {
            let value = log.split_whitespace().find_map(|word| word.strip_prefix(name)?.parse::<f64>().ok());
            value.with_context(|| format!("{} logged no specialization", process::display(&command)))
        };
        least = (least.0.min(field("nanoseconds=")?), field("instructions=")?);
    }
    Ok(least)
}

pub fn add_row(table: &mut String, name: [&str; 2], (nanos, instructions): (f64, f64), nanos_saved_per_call: f64) {
    let calls = if nanos_saved_per_call > 0.0 {
        format!("{:.0}", (nanos / nanos_saved_per_call).ceil())
    } else {
        "never".into()
    };
    let _ =
        writeln!(table, "| `{}` | {} | {:.0} | {:.0} | {calls} |", name[0], name[1], nanos / 1e3, nanos / instructions);
}
