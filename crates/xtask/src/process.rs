//! Running other programs, with errors that name the command.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wait_timeout::ChildExt;

/// The command as one would type it.
pub fn display(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args()).map(|word| word.to_string_lossy());
    let plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "-_./:=,+".contains(c));
    words.map(|word| if plain(&word) { word.into_owned() } else { format!("'{word}'") }).collect::<Vec<_>>().join(" ")
}

/// Runs a command that must succeed, and lets it write to our own streams.
pub fn show(command: &mut Command) -> Result<()> {
    eprintln!("$ {}", display(command));
    let status = command.status().with_context(|| format!("cannot start {}", display(command)))?;
    ensure!(status.success(), "{} failed ({status})", display(command));
    Ok(())
}

/// Runs a command that must succeed, and returns its standard output.
pub fn read(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {}", display(command)))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} failed ({}):\n{complaint}", command.get_program().display(), output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn succeeds(command: &mut Command) -> bool {
    command.stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}

/// A process that has ended.
pub struct Finished {
    pub command: String,
    /// `None` if it ran out of time.
    pub status: Option<ExitStatus>,
    pub output: String,
    pub errors: String,
}

/// Runs a command to its end, or kills it when `patience` is over.
pub fn finish(command: &mut Command, patience: Duration) -> Result<Finished> {
    let (output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(errors.try_clone()?);
    let mut child = command.spawn().with_context(|| format!("cannot start {}", display(command)))?;
    let status = child.wait_timeout(patience)?;
    if status.is_none() {
        child.kill().and_then(|()| child.wait())?;
    }
    let text = |mut file: File| -> Result<String> {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    Ok(Finished { command: display(command), status, output: text(output)?, errors: text(errors)? })
}

impl Finished {
    /// The exit status, as a shell reports it: 128 plus the number of a fatal signal.
    pub fn code(&self) -> Option<i32> {
        let status = self.status?;
        status.code().or_else(|| std::os::unix::process::ExitStatusExt::signal(&status).map(|number| 128 + number))
    }

    /// Such as `exit status: 2`.
    pub fn ending(&self) -> String {
        self.status.map_or("no end in time".into(), |status| status.to_string())
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "$ {}\n{}{}({})", self.command, self.output, self.errors, self.ending())
    }
}
