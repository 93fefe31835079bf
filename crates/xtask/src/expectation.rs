//! The directives that assert on lines of output: `has`, `lacks` and `count`.

use anyhow::{Result, ensure};
use regex::Regex;

/// How many lines must match a pattern.
#[derive(Debug)]
pub struct LineExpectation {
    pattern: Regex,
    bound: Bound,
}

#[derive(Debug)]
pub struct Bound {
    relation: String,
    number: f64,
}

impl LineExpectation {
    /// Returns `None` if `key: value` is no such directive.
    pub fn parse(key: &str, value: &str) -> Result<Option<Self>> {
        let (pattern, bound) = match (key, &value.splitn(3, ' ').collect::<Vec<_>>()[..]) {
            ("has", _) => (value, Bound::new(">=", "1")?),
            ("lacks", _) => (value, Bound::new("==", "0")?),
            ("count", &[relation, number, pattern]) => (pattern, Bound::new(relation, number)?),
            _ => return Ok(None),
        };
        Ok(Some(Self { pattern: Regex::new(pattern)?, bound }))
    }

    pub fn check<'a>(&self, lines: impl Iterator<Item = &'a str>) -> Result<()> {
        let count = lines.filter(|line| self.pattern.is_match(line)).count();
        self.bound.check(&format!("the number of lines that match `{}`", self.pattern), count as f64)
    }
}

impl Bound {
    pub fn new(relation: &str, number: &str) -> Result<Self> {
        ensure!(matches!(relation, "==" | "<=" | ">="), "`{relation}` is none of ==, <= and >=");
        Ok(Self { relation: relation.into(), number: number.parse()? })
    }

    pub fn check(&self, subject: &str, actual: f64) -> Result<()> {
        let holds = match &*self.relation {
            "<=" => actual <= self.number,
            ">=" => actual >= self.number,
            _ => actual == self.number,
        };
        ensure!(holds, "{subject} is {actual}, and should be {} {}", self.relation, self.number);
        Ok(())
    }
}
