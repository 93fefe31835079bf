//! Keeps the signals that a failed write raises from ending a host that neither handles nor ignores them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::{SIG_BLOCK, SIG_SETMASK, SIGPIPE, SIGXFSZ};
use rustix::process::{Resource, getrlimit};
use sunda_runtime::Env;

use crate::support::objects::Objects;

#[derive(Default)]
struct Suppression {
    is_handled: AtomicBool,
    /// Whether `ulimit -f` was set at the engine's first write.
    has_file_size_limit: OnceLock<bool>,
}

/// Records whether the engine handles the process's signals.
pub fn set_handled(env: &Env, is_handled: bool) {
    env.library().get_state::<Suppression>().is_handled.store(is_handled, Ordering::Release);
}

/// Calls `write`, and discards a `SIGPIPE` or `SIGXFSZ` that it raises, unless the engine handles signals.
///
/// `may_be_pipe` returns `false` if the target is known to be a regular file.
pub fn suppress_write_signals<T>(env: &Env, may_be_pipe: impl FnOnce() -> bool, write: impl FnOnce() -> T) -> T {
    let signals = env.library().get_state::<Suppression>();
    let is_limited = || *signals.has_file_size_limit.get_or_init(|| getrlimit(Resource::Fsize).current.is_some());
    let is_handled = signals.is_handled.load(Ordering::Acquire);
    if is_handled || !is_limited() && !may_be_pipe() {
        return write();
    }
    // SAFETY: the sets are plain bits, and the calls change only this thread's mask and what is pending for it.
    unsafe {
        let (mut raised, mut earlier) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigaddset(&mut raised, SIGPIPE);
        libc::sigaddset(&mut raised, SIGXFSZ);
        libc::pthread_sigmask(SIG_BLOCK, &raised, &mut earlier);
        let outcome = write();
        libc::sigtimedwait(&raised, std::ptr::null_mut(), &libc::timespec { tv_sec: 0, tv_nsec: 0 });
        libc::pthread_sigmask(SIG_SETMASK, &earlier, std::ptr::null_mut());
        outcome
    }
}
