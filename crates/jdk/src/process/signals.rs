//! Signals as a program sees them: `sun.misc.Signal`, shutdown on `HUP`, `INT` and `TERM`, and thread dumps on `QUIT`.
//!
//! Each engine records what its program wants done with each signal. That reaches the process's own dispositions only
//! once the host has [asked for it](handle_signals); until then a signal arrives only by [`deliver_signal`].

mod dispatcher;

pub use dispatcher::handle_signals;
use libc::*;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_runtime::{Env, Result};

use self::dispatcher::ProcessHandlers;
use crate::lang::shutdown;
use crate::lang::threads;
use crate::support::objects::Objects;

// Dispositions, as `Signal.handle0` takes and returns them. It returns `REJECTED` for a signal that cannot be handled.
const REJECTED: i64 = -1;
const DEFAULT: i64 = 0;
const IGNORE: i64 = 1;
const JAVA_HANDLER: i64 = 2;
/// Stands for the address of the VM's own handler, which the library only passes back.
const VM_HANDLER: i64 = 3;

/// In the order of their numbers on Linux, from one. A slash separates aliases.
const SIGNAL_NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD/CLD \
    CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO/POLL PWR SYS";
pub(super) const SHUTDOWN_SIGNALS: [i32; 3] = [SIGHUP, SIGINT, SIGTERM];
/// `QUIT` prints a thread dump. The others are ignored, so that the write that raised one fails instead.
const VM_SIGNALS: [i32; 3] = [SIGQUIT, SIGPIPE, SIGXFSZ];
const RESERVED_SIGNALS: [i32; 6] = [SIGQUIT, SIGILL, SIGFPE, SIGKILL, SIGSEGV, SIGSTOP];
/// The signals whose default action does not end the process.
const NONFATAL_SIGNALS: [i32; 8] = [SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH];

#[derive(Default)]
pub struct Signals {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The dispositions that have been set, by signal number.
    dispositions: FxHashMap<i32, i64>,
    /// Present while this engine handles the process's signals.
    handlers: Option<ProcessHandlers>,
}

impl State {
    fn get_disposition(&self, number: i32) -> i64 {
        match self.dispositions.get(&number) {
            Some(&disposition) => disposition,
            None if VM_SIGNALS.contains(&number) => VM_HANDLER,
            None if self.handlers.is_some() && dispatcher::is_ignored(number) => IGNORE,
            None => DEFAULT,
        }
    }
}

natives! {
    "jdk/internal/misc/Signal" {
        Free "findSignal0" (_, name: String) => {
            let index = SIGNAL_NAMES.split(' ').position(|aliases| aliases.split('/').any(|alias| alias == name));
            index.map_or(-1, |index| index as i32 + 1)
        };
        Free "handle0" (env, number: i32, disposition: i64) => set_disposition(env, number, disposition);
        Free "raise0" => raise_signal;
    }
}

/// Whether `-Xrs` keeps the engine from handling signal `number`.
fn is_left_to_process(env: &Env, number: i32) -> bool {
    env.library().config.flags.reduces_signal_usage && (SHUTDOWN_SIGNALS.contains(&number) || number == SIGQUIT)
}

pub fn handles_process_signals(env: &Env) -> bool {
    env.library().get_state::<Signals>().state.lock().handlers.is_some()
}

/// Returns the previous disposition.
fn set_disposition(env: &Env, number: i32, disposition: i64) -> i64 {
    if RESERVED_SIGNALS.contains(&number) || is_left_to_process(env, number) {
        return REJECTED;
    }
    let state = &mut *env.library().get_state::<Signals>().state.lock();
    let previous = state.get_disposition(number);
    // So a program that is started by `nohup` or in the background stays immune.
    if previous == IGNORE && SHUTDOWN_SIGNALS.contains(&number) {
        return IGNORE;
    }
    state.dispositions.insert(number, disposition);
    if let Some(handlers) = &mut state.handlers {
        handlers.install(number, disposition);
    }
    previous
}

/// The kernel discards the exit statuses of the children of a process that ignores `SIGCHLD`. Only an engine that
/// handles the process's signals may change that.
pub(super) fn retain_exit_statuses(env: &Env) -> std::io::Result<()> {
    if dispatcher::is_ignored(SIGCHLD) {
        let state = &mut *env.library().get_state::<Signals>().state.lock();
        let create_error = || std::io::Error::other("the host ignores SIGCHLD, so the exit status would be lost");
        state.handlers.as_mut().ok_or_else(create_error)?.install(SIGCHLD, DEFAULT);
    }
    Ok(())
}

/// `Signal.raise`, which the library allows only for a signal that has a Java handler.
fn raise_signal(env: &Env, number: i32) -> Result<()> {
    if !handles_process_signals(env) {
        return deliver_signal(env, number);
    }
    dispatcher::forward_signal(number);
    Ok(())
}

/// Does what the program has asked for on signal `number`. A fatal default action ends the engine.
pub fn deliver_signal(env: &Env, number: i32) -> Result<()> {
    let disposition = env.library().get_state::<Signals>().state.lock().get_disposition(number);
    match disposition {
        JAVA_HANDLER => env.call_static("jdk/internal/misc/Signal", "dispatch", "(I)V", &[number.into()]).map(drop),
        VM_HANDLER if number == SIGQUIT => threads::dump::print_thread_dump(env),
        DEFAULT if !NONFATAL_SIGNALS.contains(&number) => shutdown::halt(env, number.saturating_add(128)),
        _ => Ok(()),
    }
}
