//! Compiles one source file with the JDK's compiler, in a child process.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use wait_timeout::ChildExt;

use crate::arguments::words::OPTION_VARIABLES;

/// Runs `javac` through its API, since the command insists that a public class has its file's name.
const SOURCE_COMPILER: &[u8] = include_bytes!("../../java/classes/SourceCompiler.class");
const VM_OPTIONS: [&str; 3] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];
/// With these, `javac` keeps names and lines, and runs no annotation processor.
const COMPILER_OPTIONS: [&str; 5] = ["-g", "-parameters", "-proc:none", "-encoding", "UTF-8"];
const MAX_MESSAGE_BYTES: u64 = 16 << 10;

pub struct Compilation<'a> {
    pub jdk_home: &'a Path,
    /// The base of relative paths in `source` and `options`.
    pub working_directory: &'a Path,
    pub source: &'a Path,
    /// Options of `javac`, which include `-d` and `-cp`.
    pub options: Vec<OsString>,
    pub max_heap_bytes: Option<u64>,
    pub deadline: Option<Instant>,
    /// Whether the compiler sees the process's environment variables.
    pub inherits_environment: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error("cannot run javac: {0}")]
    Io(#[from] io::Error),
    #[error("javac timed out")]
    Timeout,
    #[error("javac says:\n{0}")]
    Rejected(String),
}

impl Compilation<'_> {
    /// Returns the simple name of the first class in the source file.
    pub fn run(&self) -> Result<String, CompileError> {
        let directory = tempfile::Builder::new().prefix("sunda-").tempdir()?;
        let [compiler, output, errors] =
            ["SourceCompiler.class", "output", "errors"].map(|name| directory.path().join(name));
        fs::write(compiler, SOURCE_COMPILER)?;
        let mut command = Command::new(self.jdk_home.join("bin/java"));
        if !self.inherits_environment {
            command.env_clear();
        }
        // In the plain C locale it cannot open a path with an accent.
        command.current_dir(self.working_directory).env("LC_ALL", "C.UTF-8");
        // Those options are meant for the program.
        for variable in OPTION_VARIABLES {
            command.env_remove(variable);
        }
        command.args(VM_OPTIONS).args(self.max_heap_bytes.map(|bytes| format!("-Xmx{bytes}")));
        command.arg("-cp").arg(directory.path()).arg("SourceCompiler").arg(self.source);
        command.args(COMPILER_OPTIONS).args(&self.options);
        let mut child =
            command.stdin(Stdio::null()).stdout(File::create(&output)?).stderr(File::create(&errors)?).spawn()?;
        let status = match self.deadline {
            Some(deadline) => child.wait_timeout(deadline.saturating_duration_since(Instant::now())).ok().flatten(),
            None => Some(child.wait()?),
        };
        let Some(status) = status else {
            child.kill().and_then(|()| child.wait())?;
            return Err(CompileError::Timeout);
        };
        if status.success() { Ok(read_message(&output)?) } else { Err(CompileError::Rejected(read_message(&errors)?)) }
    }
}

fn read_message(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_MESSAGE_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}
