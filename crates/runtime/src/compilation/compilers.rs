//! Running the compilers, and installing and retiring what they make.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use sunda_meta::{
    BaselineCode, BaselineFrame, BaselineRequest, BaselineSite, BaselineSiteKind, CompileError, MetadataProvider,
    MethodId, OptimizeRequest, OptimizedCode, Position, Resume,
};

use super::redefinition::BytecodeDependencies;
use crate::arch::x64::stubs;
use crate::code::{Blob, Compiled, MethodCode};
use crate::values::INTERNAL;
use crate::{Class, Env, Result, Runtime, Throw, Tier, TierStatistics};

impl TierStatistics {
    /// `sizes` are those of the bytecode and of the machine code.
    fn count(&mut self, start: Instant, sizes: Result<(usize, usize), &CompileError>) {
        self.time += start.elapsed();
        match sizes {
            Ok((bytecode, code)) => {
                self.methods += 1;
                self.bytecode_bytes += bytecode as u64;
                self.code_bytes += code as u64;
            }
            Err(CompileError::Cancelled) => {}
            Err(_) => self.failed += 1,
        }
    }
}

impl Runtime {
    /// `demo.Vectors.dot`, or with an index `demo.Vectors.dot@12 (Vectors.java:7)`.
    pub fn describe_position(&self, method: MethodId, bci: Option<u32>) -> String {
        let name = self.method_name(method);
        let Some(bci) = bci else { return name };
        let file = self.class(self.method(method).version).file().and_then(|file| file.source_file().ok().flatten());
        match file.zip(self.classes.bytecode(method).and_then(|body| body.code.line_at(bci))) {
            Some((file, line)) => format!("{name}@{bci} ({file}:{line})"),
            None => format!("{name}@{bci}"),
        }
    }

    /// Compiles a method without installing it.
    pub fn compile_baseline(&self, method: MethodId, notes: bool) -> Result<BaselineCode, CompileError> {
        self.run_baseline(method, None, false, notes)
    }

    fn run_baseline(
        &self,
        method: MethodId,
        resume_at: Option<u32>,
        omit_rare: bool,
        notes: bool,
    ) -> Result<BaselineCode, CompileError> {
        let _span =
            tracing::debug_span!(target: "sunda::compile", "baseline", method = self.method_name(method), resume_at)
                .entered();
        let body =
            self.body(method).ok_or_else(|| CompileError::BadBytecode("the method has no valid bytecode".into()));
        let start = Instant::now();
        let outcome = body.and_then(|body| {
            let data =
                self.method_data(method, body).map_err(|_| CompileError::TooLarge("the metadata is full".into()))?;
            let profile = self.options.tier != Tier::Baseline;
            let request = BaselineRequest { method, cpu: self.options.cpu, data, profile, resume_at, omit_rare, notes };
            Ok((body.code.bytes.len(), self.baseline.compile(self, &request)?))
        });
        self.statistics
            .lock()
            .baseline
            .count(start, outcome.as_ref().map(|(bytes, code)| (*bytes, code.machine.bytes.len())));
        tracing::debug!(target: "sunda::compile", error = outcome.as_ref().err().map(tracing::field::display), "compiled");
        outcome.map(|(_, code)| code)
    }

    /// Optimizes a method without installing it.
    pub fn compile_optimized(&self, request: &OptimizeRequest) -> Result<OptimizedCode, CompileError> {
        let (method, osr) = (request.method, request.osr.map(|osr| osr.bci));
        let _span =
            tracing::info_span!(target: "sunda::compile", "opt", method = self.method_name(method), osr).entered();
        let start = Instant::now();
        // A bug in the optimizer costs one method its speed, and not the program its life.
        let outcome = catch_unwind(AssertUnwindSafe(|| self.optimizer.compile(self, request)))
            .unwrap_or_else(|_| Err(CompileError::Check("the optimizer panicked".into())));
        let sizes = outcome.as_ref().map(|code| (code.bytecode_bytes as usize, code.machine.bytes.len()));
        self.statistics.lock().opt.count(start, sizes);
        match sizes {
            Ok((bytecode_bytes, code_bytes)) => {
                tracing::info!(target: "sunda::compile", bytecode_bytes, code_bytes, time = ?start.elapsed(), "compiled");
            }
            Err(CompileError::Cancelled) => {}
            Err(error) => {
                tracing::warn!(target: "sunda::compile", method = self.method_name(method), %error, "not compiled")
            }
        }
        outcome
    }

    /// Makes calls, or a loop, go to new code. Tells whether its assumptions still held.
    pub(super) fn install_optimized(
        &self,
        request: &OptimizeRequest,
        mut code: OptimizedCode,
        dependencies: &BytecodeDependencies,
    ) -> Result<bool> {
        let assumptions = std::mem::take(&mut code.assumptions);
        let mut classes = self.enter(|env| env.pinned_classes.borrow().clone());
        classes.sort_unstable();
        classes.dedup();
        let mut hierarchy = self.classes.hierarchy.lock();
        let is_outdated = dependencies.redefinition_count != self.classes.redefinition_count.load(Ordering::Acquire);
        if is_outdated || !assumptions.iter().all(|&assumption| hierarchy.holds(self, assumption)) {
            return Ok(false);
        }
        let blob = self.install(request.method, Compiled::Optimized { code }, classes.into())?;
        assumptions.into_iter().for_each(|assumption| hierarchy.depend(assumption, &blob));
        dependencies.classes.iter().for_each(|&class| hierarchy.depend_on_bytecode(class, &blob));
        let code = &mut *self.method(request.method).code.lock();
        if let Some(osr) = request.osr {
            code.osr.push((osr.bci, blob));
        } else {
            self.set_entry(code, blob.start);
            code.optimized.replace(blob).inspect(|replaced| self.code.retire(replaced));
        }
        Ok(true)
    }

    /// Sends no more calls to optimized code. Frames that run it may go on.
    pub(crate) fn retire(&self, blob: &Blob) {
        let code = &mut *self.method(blob.method).code.lock();
        if self.unlink(code, blob) {
            self.code.retire(blob);
            self.start_over(code);
        }
    }

    /// Takes optimized code out of its method, and tells whether it was still there.
    pub(super) fn unlink(&self, code: &mut MethodCode, blob: &Blob) -> bool {
        let is_it = |other: &Arc<Blob>| other.start == blob.start;
        if code.optimized.take_if(|other| is_it(other)).is_some() {
            match code.baseline.first().filter(|_| self.options.tier == Tier::Auto) {
                Some(baseline) => self.set_entry(code, baseline.start),
                None => self.clear_entry(blob.method, code),
            }
            return true;
        }
        code.osr.extract_if(.., |(_, other)| is_it(other)).count() > 0
    }

    /// Retires all the code of a method that will not be called again.
    pub(crate) fn discard_code(&self, method: MethodId) {
        let code = &mut *self.method(method).code.lock();
        let osr = code.osr.drain(..).map(|(_, blob)| blob);
        code.baseline.drain(..).chain(code.optimized.take()).chain(osr).for_each(|blob| self.code.retire(&blob));
        self.point_slots(code, stubs::direct_miss());
        code.entry = 0;
    }

    /// Retires code whose assumption a new class breaks, and dooms its frames.
    pub(crate) fn invalidate(&self, blob: &Blob, cause: &Class) {
        if !blob.invalid.swap(true, Ordering::AcqRel) {
            self.retire(blob);
            self.code.has_invalid_frames.store(true, Ordering::Release);
            self.statistics.lock().invalidations += 1;
            tracing::info!(target: "sunda::deopt", code = self.method_name(blob.method), class = cause.java_name(), "invalidated");
        }
    }
}

impl Env {
    /// Baseline code for a method's calls.
    pub(super) fn baseline_code(&self, method: MethodId) -> Result<Arc<Blob>> {
        let known = self.runtime().method(method).code.lock().baseline.first().cloned();
        known.map_or_else(|| self.add_baseline_code(method, None), Ok)
    }

    fn add_baseline_code(&self, method: MethodId, resume_at: Option<u32>) -> Result<Arc<Blob>> {
        let runtime = self.runtime();
        let code =
            runtime.run_baseline(method, resume_at, resume_at.is_none(), runtime.options.perf).map_err(|error| {
                let class =
                    if matches!(error, CompileError::BadBytecode(_)) { "java/lang/VerifyError" } else { INTERNAL };
                Throw::new(class, format!("{}: {error}", runtime.method_name(method)))
            })?;
        let blob = runtime.install(method, Compiled::Baseline { code }, Box::default())?;
        let code = &mut *runtime.method(method).code.lock();
        code.baseline.push(blob.clone());
        // A method's first code omits its rare paths, so calls move on to the first variant, which has them.
        if resume_at.is_some() && !std::mem::replace(&mut code.is_complete, true) {
            if code.entry == code.baseline[0].start {
                runtime.set_entry(code, blob.start);
            }
            code.baseline.rotate_right(1);
        }
        Ok(blob)
    }

    /// The address at which a baseline frame goes on before an instruction that its own code omits.
    pub(crate) fn complete_baseline_code(&self, at: Position) -> Result<u64> {
        self.baseline_continuation(at, Resume::Before).map(|(_, address)| address)
    }

    /// The layout of a deoptimized frame, and the address at which it goes on.
    pub(crate) fn baseline_continuation(&self, at: Position, resume: Resume) -> Result<(BaselineFrame, u64)> {
        let runtime = self.runtime();
        let locate = |blob: &Arc<Blob>| {
            let Compiled::Baseline { code } = &blob.compiled else { return None };
            let is_call = |site: &&BaselineSite| site.bci == at.bci && site.kind == BaselineSiteKind::Call;
            let address = match resume {
                Resume::Before => blob.entry_at(at.bci)?,
                Resume::During => blob.start + u64::from(code.sites.iter().find(is_call)?.offset),
            };
            Some((code.frame, address))
        };
        if let Some(known) = runtime.method(at.method).code.lock().baseline.iter().find_map(locate) {
            return Ok(known);
        }
        let found = locate(&self.add_baseline_code(at.method, Some(at.bci))?);
        let position = || runtime.describe_position(at.method, Some(at.bci));
        Ok(found.unwrap_or_else(|| panic!("baseline code cannot resume {resume:?} {}", position())))
    }
}
