//! Compiling a method to look at the result. Nothing here installs code or runs Java.

use sunda_meta::{CompileError, MachineCode, OptimizeRequest, OsrEntry};

use crate::{Error, Method, Result, optimizer};

/// How to compile a method for inspection. The default is the optimizer's code for every path, from the method's start.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct CompileOptions {
    baseline: bool,
    speculate: bool,
    osr: Option<u32>,
}

impl CompileOptions {
    /// Uses the one-pass compiler, which has no graph.
    pub fn baseline(self, baseline: bool) -> Self {
        Self { baseline, ..self }
    }

    /// Uses the profiles that calls so far have left, and the classes loaded so far.
    pub fn speculate(self, speculate: bool) -> Self {
        Self { speculate, ..self }
    }

    /// Starts at the loop header with this bytecode index, as on-stack replacement does.
    pub fn osr(self, bci: Option<u32>) -> Self {
        Self { osr: bci, ..self }
    }
}

/// The names of the optimizer's phases, in their order.
pub fn phases() -> Vec<&'static str> {
    optimizer::phases()
}

/// The formats that [`Method::graph`] writes.
pub fn graph_formats() -> &'static [&'static str] {
    optimizer::FORMATS
}

impl Method {
    /// Compiles the method, and returns the size of its machine code. The [statistics](crate::Engine::statistics) count it.
    pub fn compile(&self, options: CompileOptions) -> Result<usize> {
        self.engine.runtime().with_pinned_classes(|| Ok(self.machine_code(options, false)?.bytes.len()))
    }

    /// The method's machine code, annotated with its bytecode and source lines.
    ///
    /// ```
    /// let abs = sunda::Engine::builder().build()?.method("java.lang.Integer", "signum")?;
    /// assert!(abs.listing(sunda::CompileOptions::default().baseline(true))?.contains("ret"));
    /// # Ok::<(), sunda::Error>(())
    /// ```
    pub fn listing(&self, options: CompileOptions) -> Result<String> {
        let runtime = self.engine.runtime();
        runtime.with_pinned_classes(|| Ok(sunda_inspect::listing(runtime, self.id, &self.machine_code(options, true)?)))
    }

    /// The optimizer's graph in one of the [formats](graph_formats): after one of the [phases], after `all` of them in
    /// turn, or by default after the last. `bgv` has them all by default, and `html` has them all and opens at this one.
    /// Every format but `bgv` is UTF-8.
    pub fn graph(&self, options: CompileOptions, phase: Option<&str>, format: &str) -> Result<Vec<u8>> {
        if let Some(phase) = phase.filter(|&phase| phase != "all" && !phases().contains(&phase)) {
            return Err(self.failure(format!("there is no phase {phase}; name one of: {}, all", phases().join(", "))));
        }
        if !graph_formats().contains(&format) {
            return Err(
                self.failure(format!("there is no format {format}; name one of: {}", graph_formats().join(", ")))
            );
        }
        if options.baseline {
            return Err(self.failure("the baseline tier builds no graph"));
        }
        let request = self.request(options, true)?;
        let view = optimizer::View { phase, format, sources: self.engine.sources() };
        let runtime = self.engine.runtime();
        Ok(self.compiling(|| runtime.with_pinned_classes(|| view.compile(runtime, &request)))?.1)
    }

    /// The optimizer's remarks, under the source lines that they are about: what it inlined, removed and kept, and why.
    ///
    /// ```
    /// let box_it = sunda::Engine::builder().build()?.method("java.lang.Double", "valueOf(double)")?;
    /// assert!(box_it.explain(sunda::CompileOptions::default())?.contains("allocation kept: it is returned"));
    /// # Ok::<(), sunda::Error>(())
    /// ```
    pub fn explain(&self, options: CompileOptions) -> Result<String> {
        if options.baseline {
            return Err(self.failure("the baseline tier makes no remarks"));
        }
        self.engine.runtime().with_pinned_classes(|| {
            let (code, remarks) = sunda_inspect::collect_remarks(self.id, || self.machine_code(options, false));
            code.map(|_| sunda_inspect::explain(self.engine.runtime(), self.id, &remarks, self.engine.sources()))
        })
    }

    fn machine_code(&self, options: CompileOptions, notes: bool) -> Result<MachineCode> {
        let (runtime, request) = (self.engine.runtime(), self.request(options, notes)?);
        self.compiling(|| match options.baseline {
            true => runtime.compile_baseline(self.id, notes).map(|code| code.machine),
            false => runtime.compile_optimized(&request).map(|code| code.machine),
        })
    }

    pub(crate) fn request(&self, options: CompileOptions, notes: bool) -> Result<OptimizeRequest> {
        if !self.has_code() {
            return Err(self.failure("it is abstract, native or built into Sunda, so it has no bytecode"));
        }
        if options.baseline && options.osr.is_some() {
            return Err(self.failure("only the optimizer compiles entries for loops"));
        }
        self.class().verify()?;
        let runtime = self.engine.runtime();
        let entry =
            |bci| Ok(OsrEntry { bci, frame: self.compiling(|| runtime.compile_baseline(self.id, false))?.frame });
        let (osr, engine) = (options.osr.map(entry).transpose()?, runtime.options());
        Ok(OptimizeRequest {
            method: self.id,
            cpu: engine.cpu,
            osr,
            speculate: options.speculate,
            policy: runtime.compilation_policy(self.id),
            check: engine.check,
            notes,
        })
    }

    fn compiling<T>(&self, compile: impl FnOnce() -> Result<T, CompileError>) -> Result<T> {
        compile().map_err(|cause| self.failure(cause))
    }

    fn failure(&self, cause: impl ToString) -> Error {
        Error::Compile { method: self.to_string(), cause: cause.to_string() }
    }
}
