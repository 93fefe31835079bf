//! The cases of a test file, and their directives.

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use sunda_meta::{CpuLevel, Reason};
use xtask::expectation::LineExpectation;

#[derive(Default)]
pub struct Case {
    pub name: String,
    /// The graph or the bytecode. Blank lines stand for the rest of the file, so that errors give the right line.
    pub input: String,
    /// The phase must leave the graph as it is.
    pub is_unchanged: bool,
    pub speculate: bool,
    pub cpu: Option<CpuLevel>,
    pub osr: Option<u32>,
    /// The speculation log of the method under test.
    pub failures: Vec<(u32, Reason)>,
    /// Its profile: bytecode indices, with the counts of taken and not taken, or with the names of receiver classes.
    pub branches: Vec<(u32, [u64; 2])>,
    pub receivers: Vec<(u32, Vec<String>)>,
    expectations: Vec<LineExpectation>,
    /// Each must match a line after the one that the previous pattern matched.
    sequence: Vec<Regex>,
}

impl Case {
    /// A case without an input has that of the case before it.
    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        let mut cases: Vec<Self> = Vec::new();
        for (index, line) in text.lines().enumerate() {
            let directive = line.strip_prefix("//!").map(|text| text.split_once(':').unwrap_or((text, "")));
            match (directive.map(|(key, value)| (key.trim(), value.trim())), cases.last_mut()) {
                (Some(("case", name)), _) => {
                    cases.push(Self { name: name.into(), input: "\n".repeat(index + 1), ..Self::default() });
                }
                (Some((key, value)), Some(case)) => {
                    case.add_directive(key, value).with_context(|| format!("line {}", index + 1))?;
                    case.input.push('\n');
                }
                (None, Some(case)) => case.input.extend([line, "\n"]),
                (_, None) => bail!("line {}: a file starts with `//! case: NAME`", index + 1),
            }
        }
        for index in 0..cases.len() {
            if index > 0 && cases[index].input.trim().is_empty() {
                cases[index].input = cases[index - 1].input.clone();
            }
            let Self { name, is_unchanged, expectations, sequence, .. } = &cases[index];
            ensure!(*is_unchanged || expectations.len() + sequence.len() > 0, "the case `{name}` expects nothing");
        }
        Ok(cases)
    }

    fn add_directive(&mut self, key: &str, value: &str) -> Result<()> {
        match (key, &value.split_whitespace().collect::<Vec<_>>()[..]) {
            ("unchanged", []) => self.is_unchanged = true,
            ("speculate", []) => self.speculate = true,
            ("cpu", ["sse4.2"]) => self.cpu = Some(CpuLevel::Sse42),
            ("osr", [bci]) => self.osr = Some(bci.parse()?),
            ("failed", [bci, reason]) => {
                self.failures.push((bci.parse()?, reason.parse().or_else(|_| reason.parse().map(Reason::Fault))?));
            }
            ("branch", [bci, taken, not_taken]) => {
                self.branches.push((bci.parse()?, [taken.parse()?, not_taken.parse()?]))
            }
            ("receivers", [bci, names @ ..]) => {
                self.receivers.push((bci.parse()?, names.iter().map(|&name| name.into()).collect()));
            }
            ("next", [_, ..]) => self.sequence.push(Regex::new(value)?),
            _ if let Some(expectation) = LineExpectation::parse(key, value)? => self.expectations.push(expectation),
            _ => bail!("no directive has the form `{key}: {value}`"),
        }
        Ok(())
    }

    pub fn check(&self, output: &str) -> Result<()> {
        let mut lines = output.lines();
        for pattern in &self.sequence {
            ensure!(lines.any(|line| pattern.is_match(line)), "no further line matches `{pattern}`");
        }
        self.expectations.iter().try_for_each(|expectation| expectation.check(output.lines()))
    }
}
