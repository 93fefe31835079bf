//! Compiles submitted Java in a directory of its own, with no class path, until a deadline.

use std::fs;
use std::path::Path;
use std::time::Instant;

use axum::http::StatusCode;
use tempfile::TempDir;

use super::problem::Problem;
use crate::input::javac::{Compilation, CompileError};

/// The subdirectory of the class files.
pub const CLASSES: &str = "classes";
pub const FILE_NAME: &str = "Main.java";
const COMPILER_HEAP_BYTES: u64 = 256 << 20;

pub fn compile(jdk_home: Option<&Path>, text: &str, deadline: Instant) -> Result<TempDir, Problem> {
    let jdk_home = jdk_home
        .ok_or_else(|| Problem::bad("bad_source", "the service has no JDK, so it takes only classes and jars"))?;
    let attempt = || {
        let directory = tempfile::Builder::new().prefix("sunda-").tempdir()?;
        fs::write(directory.path().join(FILE_NAME), text)?;
        fs::create_dir(directory.path().join(CLASSES))?;
        let options = ["-implicit:none", "-cp", CLASSES, "-sourcepath", CLASSES, "-d", CLASSES];
        let compilation = Compilation {
            jdk_home,
            working_directory: directory.path(),
            source: Path::new(FILE_NAME),
            options: options.map(Into::into).into(),
            max_heap_bytes: Some(COMPILER_HEAP_BYTES),
            deadline: Some(deadline),
            inherits_environment: false,
        };
        compilation.run().map(|_| directory)
    };
    attempt().map_err(|error| match error {
        CompileError::Io(_) => Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", error.to_string()),
        CompileError::Timeout => Problem::timeout(),
        CompileError::Rejected(message) => Problem::bad("bad_source", message),
    })
}
