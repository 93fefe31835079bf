//! The Java stack of a thread that crashes in native code.

use std::fmt::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::{SA_SIGINFO, SIGABRT, SIGFPE, SIGILL, SIGSEGV, c_int, c_void, sigaction, sighandler_t, siginfo_t};
use sunda_meta::MetadataProvider;
use sunda_runtime::{Env, any_attached_env};

use crate::io::signal_actions::replace_action;
use crate::lang::backtrace::describe_source;

const SIGNALS: [(c_int, &str); 4] =
    [(SIGSEGV, "SIGSEGV"), (SIGILL, "SIGILL"), (SIGFPE, "SIGFPE"), (SIGABRT, "SIGABRT")];
const MAX_FRAMES: usize = 1024;

static ORIGINAL_ACTIONS: OnceLock<[sigaction; SIGNALS.len()]> = OnceLock::new();
static HAS_REPORTED: AtomicBool = AtomicBool::new(false);

/// Installs the process's handlers, which stay.
pub fn handle_crashes() {
    // SAFETY: the handler takes a `siginfo_t`.
    let install =
        |(number, _)| unsafe { replace_action(number, report_crash as *const () as sighandler_t, SA_SIGINFO) };
    ORIGINAL_ACTIONS.get_or_init(|| SIGNALS.map(install));
}

/// The lines of the thread's stack. The abort that follows prints nothing more.
pub fn describe_stack_once(env: &Env) -> String {
    HAS_REPORTED.store(true, Relaxed);
    let (mut text, mut frame_count) = (String::new(), 0);
    env.walk_stack(|frame| {
        let (module, source) = describe_source(env, frame);
        _ = writeln!(text, "\tat {}({module}{source})", env.runtime().method_name(frame.method));
        frame_count += 1;
        frame_count < MAX_FRAMES
    });
    text
}

/// It is not async-signal-safe, since the process is lost anyway. If it hangs, an alarm ends the process.
extern "C" fn report_crash(number: c_int, info: &siginfo_t, _: *mut c_void) {
    let index = SIGNALS.iter().position(|signal| signal.0 == number).unwrap_or_default();
    let report = |env: &Env| {
        // SAFETY: resetting a disposition and setting a timer affect no memory.
        unsafe {
            libc::signal(libc::SIGALRM, libc::SIG_DFL);
            libc::alarm(10);
        }
        let stack = env.runtime().enter(describe_stack_once);
        let text = format!("Sunda: {} in native code, called from:\n{stack}", SIGNALS[index].1);
        _ = rustix::io::write(std::io::stderr(), text.as_bytes());
        true
    };
    let is_native_crash = !HAS_REPORTED.load(Relaxed) && any_attached_env(|env| env.is_in_native_code() && report(env));
    if let Some(actions) = ORIGINAL_ACTIONS.get() {
        // SAFETY: the process had this action before.
        unsafe { libc::sigaction(number, &actions[index], std::ptr::null_mut()) };
    }
    if is_native_crash {
        std::process::abort();
    }
    // A fault repeats when the handler returns, but a signal that was sent does not.
    if info.si_code <= 0 {
        // SAFETY: raising a signal affects no memory.
        unsafe { libc::raise(number) };
    }
}
