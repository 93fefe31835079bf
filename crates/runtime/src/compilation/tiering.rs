//! When a method moves between tiers.
//!
//! Baseline code counts calls and loop iterations down to zero. Each failed guess retires optimized code and is
//! logged, so it is not made again; a method that keeps failing is at last compiled without guesses.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sunda_meta::layout::method_data::{CALLS_LEFT, ITERATIONS_LEFT};
use sunda_meta::{
    CompileError, MetadataProvider, MethodBody, MethodId, MethodProfile, OptimizeRequest, OsrEntry, Position, Reason,
};

use super::broker::Task;
use crate::code::{Blob, Compiled, MethodCode};
use crate::{Env, Result, Runtime};

/// How many calls, or loop iterations, make a method hot.
const HOT_CALLS: u32 = 1_000;
const HOT_ITERATIONS: u32 = 10_000;
/// How often a loop looks whether its code is ready.
const WAITING_ITERATIONS: u32 = 1_999;
/// With fewer calls than this, the time goes to the activation at hand, which only OSR helps.
const FEW_CALLS: u32 = 4;
/// How many looks a loop spends waiting for other code of its method before it asks for its own.
const PATIENCE: u32 = 16;
/// After this many retirements a method is compiled without guesses, and after twice as many not at all.
const MAX_RETIREMENTS: u32 = 40;
/// A method with an eager policy that has been retired this often waits to be hot, as other methods do.
const EAGER_RETIREMENTS: u32 = 4;
/// The stack that the optimizer needs on a thread that runs Java code.
const OPTIMIZER_STACK_BYTES: u64 = 512 << 10;
const NEVER: u32 = i32::MAX as u32;

/// Which compilers run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tier {
    /// Baseline code with profiles first, then optimized code for what is hot.
    #[default]
    Auto,
    Baseline,
    /// Optimize each method at its first call, without profiles.
    Opt,
}

impl Runtime {
    fn set_counter(&self, code: &MethodCode, counter: u32, count: u32) -> u32 {
        let count = match &self.stress {
            Some(stress) if count != NEVER => stress.draw(1..u64::from(count / 16 + 2)) as u32,
            _ => count,
        };
        self.classes.metadata.word(code.data + counter).store(count, Relaxed);
        count
    }

    fn calls(&self, code: &MethodCode) -> u32 {
        let left = self.classes.metadata.word(code.data + CALLS_LEFT).load(Relaxed);
        code.counts.earlier_calls.saturating_add(code.counts.calls_allowed.wrapping_sub(left))
    }

    fn allow_calls(&self, code: &mut MethodCode, count: u32) {
        code.counts.earlier_calls = self.calls(code);
        code.counts.calls_allowed = self.set_counter(code, CALLS_LEFT, count);
    }

    pub(super) fn method_data(&self, method: MethodId, body: MethodBody<'_>) -> Result<u32> {
        let code = &mut *self.method(method).code.lock();
        if code.data == 0 {
            code.data =
                self.classes.allocate_metadata(self.classes.get_holder(method), self.baseline.data_bytes(body))?;
            self.allow_calls(code, HOT_CALLS);
            self.set_counter(code, ITERATIONS_LEFT, HOT_ITERATIONS);
        }
        Ok(code.data)
    }

    /// Lets a method whose code was retired see some of its new behaviour before it is optimized again.
    pub(super) fn start_over(&self, code: &mut MethodCode) {
        code.counts.retirements += 1;
        code.counts.is_refused |= code.counts.retirements >= 2 * MAX_RETIREMENTS;
        self.restart_counters(code);
    }

    pub(super) fn restart_counters(&self, code: &mut MethodCode) {
        if code.data != 0 {
            self.allow_calls(code, HOT_CALLS / 2);
            self.set_counter(code, ITERATIONS_LEFT, HOT_ITERATIONS / 2);
        }
    }

    /// The size of the optimized code that calls of the method run.
    pub(crate) fn optimized_bytes(&self, method: MethodId) -> Option<u32> {
        match &self.method(method).code.lock().optimized.as_ref()?.compiled {
            Compiled::Optimized { code } => Some(code.machine.instruction_bytes),
            Compiled::Baseline { .. } => None,
        }
    }

    pub(crate) fn log_failure(&self, at: Position, reason: Reason) {
        let failures = &mut self.method(at.method).code.lock().failures;
        if let Err(index) = failures.binary_search(&(at.bci, reason)) {
            failures.insert(index, (at.bci, reason));
        }
    }

    /// Compiles and installs. The thread must not be running, or it would hold up safepoints.
    pub(super) fn optimize(&self, task: Task) {
        let state = &self.method(task.method).code;
        let request = {
            let code = state.lock();
            let osr = task.osr.zip(code.baseline.first()).and_then(|(bci, blob)| match &blob.compiled {
                Compiled::Baseline { code } => Some(OsrEntry { bci, frame: code.frame }),
                Compiled::Optimized { .. } => None,
            });
            let is_done = task.osr.map_or(code.optimized.is_some(), |bci| code.osr.iter().any(|osr| osr.0 == bci));
            if is_done {
                return;
            }
            let speculate = self.options.tier == Tier::Auto && code.counts.retirements < MAX_RETIREMENTS;
            OptimizeRequest {
                method: task.method,
                cpu: self.options.cpu,
                osr,
                speculate,
                policy: self.compilation_policy(task.method),
                check: self.options.check,
                notes: self.options.perf,
            }
        };
        if !self.pairs_monitors(task.method) {
            let method = self.method_name(task.method);
            tracing::info!(target: "sunda::compile", method, "not optimized: its monitors may not pair up");
            state.lock().counts.is_refused = true;
            return;
        }
        let (outcome, dependencies) = self.record_dependencies(|| self.compile_optimized(&request));
        let is_refused = match outcome {
            Ok(code) => self.install_optimized(&request, code, &dependencies).is_err(),
            Err(error) => error != CompileError::Cancelled,
        };
        match task.osr {
            Some(bci) if is_refused => state.lock().counts.refused_loops.push(bci),
            None if is_refused => state.lock().counts.is_refused = true,
            _ => {}
        }
    }
}

impl Env {
    /// A snapshot of a method's profile, whose classes it pins.
    pub(crate) fn read_profile(&self, method: MethodId) -> Option<MethodProfile> {
        let runtime = self.runtime();
        let data = Some(runtime.method(method).code.lock()).filter(|code| !code.baseline.is_empty())?.data;
        let body = runtime.classes.bytecode(method).filter(|_| runtime.options.tier == Tier::Auto)?;
        let words = runtime.classes.metadata.get_words(data..data + runtime.baseline.data_bytes(body));
        let copy: Vec<u8> = words.iter().flat_map(|word| word.load(Relaxed).to_ne_bytes()).collect();
        let pin_class = |class_word| {
            let class = runtime.classes.class_of_word(class_word);
            self.pin_class(class);
            class
        };
        Some(runtime.baseline.profile(body, &copy, &pin_class))
    }

    /// Gives a method with bytecode an entry.
    pub(super) fn compile_first(&self, method: MethodId) -> Result<()> {
        let runtime = self.runtime();
        let state = &runtime.method(method).code;
        self.link(runtime.method(method).holder)?;
        let is_eager = runtime.options.tier == Tier::Auto
            && runtime.compilation_policy(method).is_eager
            && state.lock().counts.retirements < EAGER_RETIREMENTS;
        if (is_eager || runtime.options.tier == Tier::Opt) && !state.lock().counts.is_refused {
            self.optimize_now(Task { method, osr: None });
            if state.lock().entry != 0 {
                return Ok(());
            }
        }
        let blob = self.baseline_code(method)?;
        let code = &mut *state.lock();
        if code.entry == 0 {
            runtime.set_entry(code, blob.start);
        }
        Ok(())
    }

    fn optimize_now(&self, task: Task) {
        let runtime = self.runtime();
        if self.has_stack(OPTIMIZER_STACK_BYTES) {
            self.blocking(|| runtime.with_pinned_classes(|| runtime.optimize(task)));
        } else {
            runtime.enqueue(task);
            self.blocking(|| runtime.broker.wait_for(task));
        }
    }

    /// Under stress nothing is left to the timing of another thread, so that a seed repeats its run.
    fn request(&self, task: Task) {
        if self.runtime().stress.is_some() { self.optimize_now(task) } else { self.runtime().enqueue(task) }
    }

    pub(crate) fn method_is_hot(&self, method: MethodId) {
        let runtime = self.runtime();
        let mut code = runtime.method(method).code.lock();
        let is_refused = code.counts.is_refused;
        runtime.allow_calls(&mut code, if is_refused { NEVER } else { HOT_CALLS });
        drop(code);
        if !is_refused {
            self.request(Task { method, osr: None });
        }
    }

    /// The code for the loop at this header, if it is ready. No safepoint comes between finding it and returning.
    pub(crate) fn loop_is_hot(&self, at: Position) -> Option<Arc<Blob>> {
        let runtime = self.runtime();
        let mut code = runtime.method(at.method).code.lock();
        runtime.set_counter(&code, ITERATIONS_LEFT, WAITING_ITERATIONS);
        let calls = runtime.calls(&code);
        // Even with code for its loop, each further call would start in baseline code.
        let wants_method = calls > 1 && code.optimized.is_none() && !code.counts.is_refused;
        let ready = |code: &MethodCode| code.osr.iter().find(|osr| osr.0 == at.bci).map(|osr| osr.1.clone());
        let is_ready = ready(&code).is_some();
        if !is_ready && code.counts.is_refused {
            runtime.set_counter(&code, ITERATIONS_LEFT, NEVER);
            return None;
        }
        code.counts.waits += 1;
        let is_alone = code.osr.is_empty() && (calls < FEW_CALLS || code.optimized.is_some());
        let may_ask = !is_ready && !code.counts.refused_loops.contains(&at.bci);
        let wants_loop = may_ask && (is_alone || code.counts.waits > PATIENCE);
        if is_ready || wants_loop {
            code.counts.waits = 0;
        }
        drop(code);
        if wants_loop {
            self.request(Task { method: at.method, osr: Some(at.bci) });
        }
        if wants_method {
            self.request(Task { method: at.method, osr: None });
        }
        ready(&runtime.method(at.method).code.lock()).filter(|_| is_ready)
    }
}
