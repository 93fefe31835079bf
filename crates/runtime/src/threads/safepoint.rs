//! Stopping every thread.
//!
//! A thread announces that it runs, then looks whether a stop is under way; a stopper does the reverse. One of the two
//! must see the other. Host threads enter for every call, so they leave the fence between the two steps to the
//! stopper's `membarrier`, which it needs only if it finds one of them outside. So does a thread in native code.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{compiler_fence, fence};
use std::time::Duration;

use super::attachment::Thread;
use crate::os::linux::fence_other_threads;
use crate::{Env, Result, Throw};

/// All threads of a runtime, none of which runs but the current one.
pub(crate) struct World(Vec<Arc<Thread>>);

impl World {
    pub fn threads(&self) -> impl Iterator<Item = &Env> {
        self.0.iter().map(|thread| &***thread)
    }
}

/// Not in the runtime. A host thread leaves this state without a fence.
pub(crate) const OUTSIDE: u8 = 0;
pub(crate) const RUNNING: u8 = 1;
/// In the runtime, but stopped or waiting. Every thread leaves this state with a fence.
pub(crate) const BLOCKED: u8 = 2;
/// In a native method's C function. Every thread leaves this state without a fence.
pub(crate) const IN_NATIVE_CODE: u8 = 3;

/// Puts a thread's state back when dropped.
pub(crate) struct Transition<'a> {
    env: &'a Env,
    earlier: u8,
}

impl Drop for Transition<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.env.set_state(self.earlier);
    }
}

impl Env {
    #[inline(always)]
    pub(crate) fn run(&self) -> Transition<'_> {
        Transition { env: self, earlier: self.set_state(RUNNING) }
    }

    /// Like [`run`](Self::run) with the check that starts a method, which stands in for the look at `stopping`: a stopper
    /// raises the limit before it reads the state. Gives the state to [restore](Self::restore_state), or changes nothing.
    #[inline(always)]
    pub(crate) fn run_if_clear(&self) -> Option<u8> {
        let earlier = self.state.load(Relaxed);
        self.announce_running(self.is_unfenced_state(earlier));
        if self.is_clear_to_run() {
            return Some(earlier);
        }
        self.restore_state(earlier);
        // A request that has been served stays in the limit until some poll, and the callee may have none.
        self.reset_stack_limit();
        None
    }

    #[inline(always)]
    pub(crate) fn restore_state(&self, earlier: u8) {
        self.state.store(earlier, Release);
    }

    pub(super) fn is_outside(&self) -> bool {
        self.state.load(Relaxed) == OUTSIDE
    }

    /// Whether the thread leaves `state` with a plain store.
    #[inline(always)]
    fn is_unfenced_state(&self, state: u8) -> bool {
        state == OUTSIDE && self.is_unfenced || state == IN_NATIVE_CODE
    }

    /// Whether the thread is in a native method's C function. A signal handler may call it.
    pub fn is_in_native_code(&self) -> bool {
        self.state.load(Relaxed) == IN_NATIVE_CODE || self.native.critical_count.get() > 0
    }

    /// Runs the thread during `work`, and afterwards too while native code has the address of a movable array.
    #[inline(always)]
    pub(crate) fn run_from_native<R>(&self, work: impl FnOnce() -> R) -> R {
        let earlier = self.set_state(RUNNING);
        let result = work();
        let native = &self.native;
        match (earlier, native.critical_count.get()) {
            (RUNNING, 0) => self.restore_state(native.state_before_critical.get()),
            (RUNNING, _) => {}
            (_, 0) => self.restore_state(earlier),
            _ => native.state_before_critical.set(earlier),
        }
        result
    }

    /// Returns the earlier state.
    #[inline(always)]
    fn set_state(&self, state: u8) -> u8 {
        let earlier = self.state.load(Relaxed);
        if state != RUNNING {
            self.state.store(state, Release);
        } else if earlier != RUNNING && !self.try_to_run(self.is_unfenced_state(earlier)) {
            self.wait_to_run();
        }
        earlier
    }

    #[inline(always)]
    fn announce_running(&self, without_fence: bool) {
        self.state.store(RUNNING, Relaxed);
        if without_fence { compiler_fence(SeqCst) } else { fence(SeqCst) }
    }

    #[inline]
    fn try_to_run(&self, without_fence: bool) -> bool {
        self.announce_running(without_fence);
        !self.runtime().threads.is_stopping(Acquire)
    }

    #[cold]
    fn wait_to_run(&self) {
        let threads = &self.runtime().threads;
        loop {
            self.state.store(BLOCKED, Release);
            threads.wait_at_gate();
            if self.try_to_run(false) {
                return;
            }
        }
    }

    /// Lets collections go on during `work`. Being `Send`, that can use neither this `Env` nor a handle.
    ///
    /// ```compile_fail,E0277
    /// fn poll_while_blocked(env: &sunda_runtime::Env) {
    ///     env.blocking(|| env.poll().is_ok());
    /// }
    /// ```
    pub fn blocking<R>(&self, work: impl FnOnce() -> R + Send) -> R {
        // SAFETY: an `Env` is not `Sync`, so `work` has no reference to it.
        unsafe { self.blocking_unchecked(work) }
    }

    /// Like [`blocking`](Self::blocking), for `work` that need not be `Send`.
    ///
    /// # Safety
    /// `work` does not use this `Env`, except through a new [`Runtime::enter`](crate::Runtime::enter).
    pub unsafe fn blocking_unchecked<R>(&self, work: impl FnOnce() -> R) -> R {
        let _running_again = Transition { env: self, earlier: self.set_state(BLOCKED) };
        work()
    }

    /// Waits until this other thread cannot run. `is_fenced` tells whether a `membarrier` has followed the request.
    fn await_stop(&self, is_fenced: &mut bool) {
        for attempt in 0u64.. {
            match (self.state.load(SeqCst), attempt) {
                (RUNNING, 0..100) => std::hint::spin_loop(),
                (RUNNING, 100..150) => std::thread::yield_now(),
                (RUNNING, _) => std::thread::sleep(Duration::from_micros(50)),
                (state, _) if self.is_unfenced_state(state) && !std::mem::replace(is_fenced, true) => {
                    fence_other_threads()
                }
                _ => return,
            }
        }
    }

    /// Gives machine code the real limit, unless the thread has something to attend to.
    pub(crate) fn reset_stack_limit(&self) {
        let threads = &self.runtime().threads;
        self.stack_limit.store(self.real_stack_limit(), SeqCst);
        let must_end = self.runtime().terminator.is_terminating.load(SeqCst) || self.stops.fired.load(SeqCst) != 0;
        if threads.is_stopping(SeqCst) || must_end || self.has_access_fault() {
            self.interrupt();
        }
    }

    /// Sends the thread's next poll or method entry into the runtime.
    pub(super) fn interrupt(&self) {
        self.stack_limit.store(u64::MAX, SeqCst);
    }

    /// Stops here if another thread has asked for a safepoint. Long loops in natives call it.
    #[inline]
    pub fn poll(&self) -> Result<()> {
        if self.stack_limit.load(Relaxed) != u64::MAX {
            return Ok(());
        }
        if self.runtime().threads.is_stopping(Acquire) {
            self.wait_to_run();
        }
        self.reset_stack_limit();
        self.check_termination()
    }

    #[inline]
    pub(crate) fn check_termination(&self) -> Result<()> {
        let must_end = self.runtime().terminator.is_terminating.load(Acquire) || self.stops.fired.load(Acquire) != 0;
        if must_end { Err(Throw::Terminated) } else { Ok(()) }
    }

    /// Runs `work` while all other threads are stopped. Other threads' stops may come first.
    pub(crate) fn stop_world<R>(&self, work: impl FnOnce(&World) -> R) -> R {
        let threads = &self.runtime().threads;
        let _gate = loop {
            match threads.try_close_gate() {
                Some(gate) => break gate,
                None => self.wait_to_run(),
            }
        };
        let world = World(threads.list_attached());
        let others = || world.threads().filter(|thread| thread.id() != self.id());
        others().for_each(Env::interrupt);
        let mut is_fenced = false;
        others().for_each(|thread| thread.await_stop(&mut is_fenced));
        work(&world)
    }
}
