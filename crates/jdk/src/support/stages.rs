//! How far the library has booted. Each stage runs once, on the first thread that needs it.

use std::sync::OnceLock;
use std::thread::{self, ThreadId};

use sunda_runtime::{Env, Result, Throw};

use super::objects::internal;

/// More stack than either stage uses.
const STAGE_STACK_BYTES: u64 = 128 << 10;
/// What must be left to the code that needs a stage. HotSpot needs as much to link it, through the class loader.
const CALLER_STACK_BYTES: u64 = 32 << 10;

#[derive(Default)]
pub struct Boot {
    pub core: Stage,
    pub modules: Stage,
}

#[derive(Default)]
pub struct Stage {
    thread: OnceLock<ThreadId>,
    /// Why it failed, if it did. The library is then in no state to try again.
    outcome: OnceLock<Result<(), String>>,
}

impl Stage {
    pub fn has_begun(&self) -> bool {
        self.thread.get().is_some()
    }

    pub fn is_done(&self) -> bool {
        matches!(self.outcome.get(), Some(Ok(())))
    }

    /// Whether this thread may use all that the stage sets up.
    pub fn is_open(&self) -> bool {
        self.outcome.get().map_or_else(|| self.is_ours(), Result::is_ok)
    }

    pub fn is_ours(&self) -> bool {
        self.thread.get() == Some(&thread::current().id())
    }

    /// A stage that fails cannot run again, so it does not begin without enough stack. The caller may retry.
    pub fn check_stack(&self, env: &Env) -> Result<()> {
        let is_enough = || env.has_stack(CALLER_STACK_BYTES) && env.with_reserves(|| env.has_stack(STAGE_STACK_BYTES));
        if self.has_begun() || is_enough() { Ok(()) } else { Err(Throw::bare("java/lang/StackOverflowError")) }
    }

    /// Runs `work` unless another thread has begun to, and waits for its outcome. `describe` words a failure.
    pub fn run(&self, env: &Env, work: fn(&Env) -> Result<()>, describe: fn(&Env, Throw) -> String) -> Result<()> {
        if self.thread.set(thread::current().id()).is_ok() {
            let _span = tracing::debug_span!("boot").entered();
            let result = env.with_reserves(|| env.scope(|| work(env)));
            let terminated = matches!(result, Err(Throw::Terminated));
            _ = self.outcome.set(result.map_err(|thrown| describe(env, thrown)));
            if terminated {
                return Err(Throw::Terminated);
            }
        }
        let outcome = env.blocking(|| self.outcome.wait());
        outcome.clone().map_err(|cause| internal(format!("the class library did not boot: {cause}")))
    }
}
