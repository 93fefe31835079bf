//! Delivering an error for a memory access that faulted, and that a signal handler let complete with a dummy page.
//!
//! The faulting instruction has no frame state, so the error is asynchronous, as on HotSpot. It is thrown at the thread's
//! next method entry or loop poll, or when it returns from a native or to Rust.

use std::sync::atomic::Ordering::Relaxed;

use crate::values::INTERNAL;
use crate::{Env, Result, Throw};

impl Env {
    /// Has this thread throw `InternalError` soon. It is async-signal-safe.
    pub fn report_access_fault(&self) {
        self.access_fault.store(true, Relaxed);
        self.interrupt();
    }

    #[inline(always)]
    pub(crate) fn has_access_fault(&self) -> bool {
        self.access_fault.load(Relaxed)
    }

    /// Throws the error of a reported fault, once.
    #[inline]
    pub(crate) fn check_access_fault(&self) -> Result<()> {
        if self.has_access_fault() { Err(self.take_access_fault()) } else { Ok(()) }
    }

    #[cold]
    fn take_access_fault(&self) -> Throw {
        self.access_fault.store(false, Relaxed);
        self.runtime().library.end_access_fault();
        Throw::new(INTERNAL, "a fault occurred in an unsafe memory access operation")
    }

    /// Keeps a reported fault out of `work`, an upcall such as a class initializer that has nothing to do with it.
    #[cold]
    pub(crate) fn postpone_access_fault<R>(&self, work: &dyn Fn() -> R) -> R {
        self.access_fault.store(false, Relaxed);
        let result = work();
        self.report_access_fault();
        result
    }
}
