//! Which of the optimizer's phases and rewrite rules the generated programs reach, read from `--log`.

use std::collections::HashSet;
use std::fmt;

use sunda_ir::Rule;
use sunda_opt::PHASES;

const TARGET: &str = "sunda::rewrite";
pub const FILTER: &str = "warn,sunda::rewrite=trace";

/// The fields of the events seen, such as `rule="Inline"`.
#[derive(Default)]
pub struct Coverage(HashSet<String>);

impl Coverage {
    /// Notes the rewrites in a log, and returns its other lines.
    pub fn absorb(&mut self, log: &str) -> String {
        let mut rest = String::new();
        for line in log.lines() {
            match line.split_once(TARGET) {
                Some((_, fields)) => self.0.extend(fields.split(' ').map(String::from)),
                None => rest.extend([line, "\n"]),
            }
        }
        rest
    }

    /// The share of the rules that fired.
    pub fn rules(&self) -> f64 {
        1.0 - self.missing("rule", &rules()).len() as f64 / Rule::ALL.len() as f64
    }

    fn missing(&self, field: &str, names: &[&'static str]) -> Vec<&'static str> {
        names.iter().copied().filter(|name| !self.0.contains(&format!("{field}={name:?}"))).collect()
    }
}

fn rules() -> Vec<&'static str> {
    Rule::ALL.iter().map(|rule| rule.name()).collect()
}

impl fmt::Display for Coverage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phases = PHASES.iter().filter(|phase| phase.writes_graph()).map(|phase| phase.name).collect();
        for (field, names) in [("phase", phases), ("rule", rules())] {
            let missing = self.missing(field, &names);
            write!(formatter, "{} of {} {field}s rewrote a graph", names.len() - missing.len(), names.len())?;
            writeln!(formatter, "{}{}", if missing.is_empty() { "" } else { "; not " }, missing.join(", "))?;
        }
        Ok(())
    }
}
