//! Writes the compilations of a running program to files, one each, numbered in the order in which they began.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use glob::Pattern;
use sunda_inspect::Sources;
use sunda_meta::{CompileError, Host, OptimizeRequest, OptimizedCode};

use crate::optimizer::{FORMATS, View};
use crate::{Error, Result};

/// Of a method's name, the last this many characters go into its file's.
const MAX_NAME: usize = 160;

#[derive(Clone, Debug)]
pub struct Dump {
    pub pattern: String,
    pub folder: PathBuf,
    pub format: String,
}

pub struct Dumper {
    dump: Dump,
    pattern: Pattern,
    sources: Arc<Sources>,
    count: AtomicU32,
}

impl Dumper {
    pub fn new(dump: Dump, sources: Arc<Sources>) -> Result<Self> {
        let Dump { pattern, folder, format } = &dump;
        if !FORMATS.contains(&format.as_str()) {
            return Err(Error::Start(format!("there is no format {format}; name one of: {}", FORMATS.join(", "))));
        }
        let pattern =
            Pattern::new(pattern).map_err(|cause| Error::Start(format!("{pattern} is no pattern: {}", cause.msg)))?;
        fs::create_dir_all(folder)
            .map_err(|cause| Error::Start(format!("cannot make the folder {}: {cause}", folder.display())))?;
        Ok(Self { dump, pattern, sources, count: AtomicU32::new(1) })
    }

    /// The pattern may leave out the start of the name, up to any of its dots.
    pub fn wants(&self, method: &str) -> bool {
        std::iter::successors(Some(method), |rest| Some(rest.split_once('.')?.1)).any(|rest| self.pattern.matches(rest))
    }

    pub fn compile(&self, host: &dyn Host, request: &OptimizeRequest) -> Result<OptimizedCode, CompileError> {
        let (number, format) = (self.count.fetch_add(1, Ordering::Relaxed), self.dump.format.as_str());
        let phase = (format != "svg").then_some("all");
        let (code, document) = View { phase, format, sources: &self.sources }.compile(host, request)?;
        let name = host.method_name(request.method).replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "_");
        let (name, extension) =
            (&name[name.len().saturating_sub(MAX_NAME)..], if format == "text" { "txt" } else { format });
        let osr = request.osr.map(|osr| format!("-osr{}", osr.bci)).unwrap_or_default();
        let path = self.dump.folder.join(format!("{number:04}-{name}{osr}.{extension}"));
        // The program may end at any moment, and should not leave half a file under the final name.
        let draft = path.with_extension("part");
        if let Err(error) = fs::write(&draft, document).and_then(|()| fs::rename(&draft, &path)) {
            tracing::warn!(target: "sunda::compile", path = %path.display(), %error, "not dumped");
        }
        Ok(code)
    }
}
