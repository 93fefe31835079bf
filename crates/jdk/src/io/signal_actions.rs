//! The process's signal actions.

use libc::{SIG_UNBLOCK, c_int, sigaction, sighandler_t};

/// Sets the action of signal `number`, and unblocks it for this thread and those that it starts. Returns the old action.
///
/// # Safety
/// `handler` is `SIG_DFL`, `SIG_IGN`, or a function of the type that `flags` implies and that may run as a handler.
pub unsafe fn replace_action(number: i32, handler: sighandler_t, flags: c_int) -> sigaction {
    // SAFETY: zeros are a valid action and an empty set, and the caller vouches for `handler`.
    unsafe {
        let (mut previous, mut unblocked) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigaction(number, &sigaction { sa_sigaction: handler, sa_flags: flags, ..previous }, &mut previous);
        libc::sigaddset(&mut unblocked, number);
        libc::pthread_sigmask(SIG_UNBLOCK, &unblocked, std::ptr::null_mut());
        previous
    }
}

pub fn get_action(number: i32) -> sigaction {
    // SAFETY: zeros are a valid action, and without a new one the call only reads the current one.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut action);
        action
    }
}
