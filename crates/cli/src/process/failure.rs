//! How a command ends badly: one message, and an exit status that tells the kinds apart.

use std::io::{self, ErrorKind, Write};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub const FAULT: i32 = 1;
const BAD_INPUT: i32 = 2;
/// As `timeout(1)` has it.
const TIMED_OUT: i32 = 124;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Input(String),
    /// What `java` would report with status 1, before the program starts.
    #[error("{0}")]
    Launch(String),
    #[error(transparent)]
    Engine(#[from] sunda::Error),
    #[error(transparent)]
    ClassPath(#[from] sunda_classpath::Error),
    #[error(transparent)]
    Usage(#[from] clap::Error),
}

impl Failure {
    pub fn input(message: impl ToString) -> Self {
        Self::Input(message.to_string())
    }

    /// Prints the failure, and returns the exit status.
    pub fn report(self) -> i32 {
        let (text, status) = match self {
            Self::Usage(usage) => {
                return match usage.print() {
                    Err(cause) if cause.kind() != ErrorKind::BrokenPipe => BAD_INPUT,
                    _ => usage.exit_code(),
                };
            }
            Self::Engine(sunda::Error::Exit(status)) => return status,
            Self::Engine(sunda::Error::Exception(exception)) => {
                (format!("Exception in thread \"main\" {}", exception.stack_trace.trim_end()), FAULT)
            }
            Self::Engine(sunda::Error::Timeout) => (format!("sunda: {self}"), TIMED_OUT),
            Self::Launch(message) => (format!("Error: {message}"), FAULT),
            _ => (format!("sunda: {self}"), BAD_INPUT),
        };
        // Nothing is left to tell if standard error is closed.
        let _ = writeln!(io::stderr(), "{text}");
        status
    }
}

/// Writes lines to standard output. A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: &str) -> Result<()> {
    print_bytes(text.as_bytes())
}

pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    let mut output = io::stdout().lock();
    match output.write_all(bytes).and_then(|()| output.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::input(format!("cannot write the output: {cause}")))
        }
        _ => Ok(()),
    }
}
