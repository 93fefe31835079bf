//! `NativeThread.signal`, by which the library ends another thread's wait on a channel.

use sunda_runtime::Env;

/// Ends the current or next wait of the thread with this [id](Env::id), if it is still attached.
pub fn send_signal(env: &Env, thread: u64) {
    if let Some(waker) = env.runtime().find_waker(thread) {
        waker.interrupt_io();
    }
}

/// Whether the calling thread was [signalled](send_signal) since it last asked.
pub fn take_signal(env: &Env) -> bool {
    env.take_io_interrupt()
}
