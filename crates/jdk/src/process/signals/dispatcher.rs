//! The process's handlers for asynchronous signals, which one engine at a time may own.
//!
//! A handler only writes the signal's number to a pipe. A thread of the engine reads it there and delivers it.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::{POLLIN, SA_RESTART, SIG_DFL, SIG_IGN, SIGBUS, c_int, sigaction, sighandler_t};
use rustc_hash::FxHashMap;
use rustix::pipe::{PipeFlags, pipe_with};
use sunda_runtime::{Env, Result};

use super::{
    DEFAULT, IGNORE, JAVA_HANDLER, SHUTDOWN_SIGNALS, Signals, VM_HANDLER, VM_SIGNALS, deliver_signal,
    is_left_to_process,
};
use crate::io::mapped_files::handle_mapping_faults;
use crate::io::signal_actions::{get_action, replace_action};
use crate::io::write_signals::set_handled;
use crate::lang::threads;
use crate::support::objects::Objects;

const DISPATCHER_NAME: &str = "Signal Dispatcher";
/// The dispatcher may boot the module system, but runs no code of the program.
const DISPATCHER_STACK_BYTES: u64 = 512 << 10;

static IS_OWNED: AtomicBool = AtomicBool::new(false);
/// The read end and the write end. It is never closed, since a handler may still be running after its removal.
static PIPE: OnceLock<(OwnedFd, OwnedFd)> = OnceLock::new();

/// The right to change the process's dispositions. Dropping it restores them.
pub(super) struct ProcessHandlers {
    original_actions: FxHashMap<i32, sigaction>,
}

impl ProcessHandlers {
    pub fn install(&mut self, number: i32, disposition: i64) {
        // Its handler must stay, for faults in mapped files.
        if number == SIGBUS {
            return;
        }
        let handler = match disposition {
            DEFAULT => SIG_DFL,
            IGNORE => SIG_IGN,
            _ => forward_signal as *const () as sighandler_t,
        };
        // SAFETY: the handler is async-signal-safe.
        let original = unsafe { replace_action(number, handler, SA_RESTART) };
        self.original_actions.entry(number).or_insert(original);
    }
}

impl Drop for ProcessHandlers {
    fn drop(&mut self) {
        for (&number, action) in &self.original_actions {
            // SAFETY: the process had this action before.
            unsafe { libc::sigaction(number, action, std::ptr::null_mut()) };
        }
        IS_OWNED.store(false, Ordering::Release);
    }
}

pub(super) fn is_ignored(number: i32) -> bool {
    get_action(number).sa_sigaction == SIG_IGN
}

/// Queues signal `number` for the dispatcher thread. It is async-signal-safe.
pub(super) extern "C" fn forward_signal(number: c_int) {
    // SAFETY: `errno` belongs to this thread.
    let errno = unsafe { libc::__errno_location().read() };
    // A full pipe drops the signal, as the kernel drops one that is already pending.
    PIPE.get().inspect(|(_, writer)| _ = rustix::io::write(writer, &[number as u8]));
    // SAFETY: as above.
    unsafe { libc::__errno_location().write(errno) };
}

/// Has the process's signals act on this engine as they do on `java`, until the engine ends.
pub fn handle_signals(env: &Env) -> io::Result<()> {
    let state = &mut *env.library().get_state::<Signals>().state.lock();
    if state.handlers.is_some() {
        return Ok(());
    }
    if IS_OWNED.swap(true, Ordering::Acquire) {
        return Err(io::Error::other("another engine handles the process's signals"));
    }
    handle_mapping_faults();
    let mut handlers = ProcessHandlers { original_actions: FxHashMap::default() };
    let (reader, _) = match PIPE.get() {
        Some(pipe) => pipe,
        None => pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).map(|pipe| PIPE.get_or_init(|| pipe))?,
    };
    for number in SHUTDOWN_SIGNALS.into_iter().filter(|&number| is_ignored(number)) {
        state.dispositions.insert(number, IGNORE);
    }
    // Until the library boots and registers its own handlers for them, the shutdown signals end the engine.
    let initial = SHUTDOWN_SIGNALS.into_iter().chain(VM_SIGNALS).filter(|&number| !is_left_to_process(env, number));
    let initial = initial.map(|number| (number, VM_HANDLER));
    for (number, disposition) in initial.filter(|(number, _)| !state.dispositions.contains_key(number)) {
        handlers.install(number, disposition);
    }
    state.dispositions.iter().for_each(|(&number, &disposition)| handlers.install(number, disposition));
    env.runtime().spawn(DISPATCHER_NAME, Some(DISPATCHER_STACK_BYTES), move |env| {
        _ = dispatch_signals(env, reader);
        set_handled(env, false);
        env.library().get_state::<Signals>().state.lock().handlers = None;
    })?;
    state.handlers = Some(handlers);
    set_handled(env, true);
    Ok(())
}

/// Returns when the engine ends.
fn dispatch_signals(env: &Env, reader: &OwnedFd) -> Result<()> {
    loop {
        env.park_on_file(reader.as_raw_fd(), POLLIN, None, || false)?;
        let mut number = [0u8];
        if rustix::io::read(reader, &mut number) == Ok(1) {
            env.scope(|| dispatch_signal(env, number[0].into()))?;
        }
    }
}

/// The only error is termination.
fn dispatch_signal(env: &Env, number: i32) -> Result<()> {
    let runs_java = env.library().get_state::<Signals>().state.lock().get_disposition(number) == JAVA_HANDLER;
    let attached = if runs_java { threads::attach_daemon(env, DISPATCHER_NAME) } else { Ok(()) };
    let Err(thrown) = attached.and_then(|()| deliver_signal(env, number)) else { return Ok(()) };
    let class = env.runtime().class(env.class_of(env.exception(thrown)?)).java_name();
    crate::io::standard::report(
        env,
        &format!("Sunda warning: {class} while dispatching signal {number} to its handler\n"),
    );
    Ok(())
}
