//! Connects a child that inherits the standard streams to those that the host supplies, which have no descriptors.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use libc::{POLLIN, POLLOUT};
use parking_lot::Mutex;
use rustix::io::{ioctl_fionread, read, write};
use sunda_runtime::Env;

use crate::io::counted::CountedDescriptor;
use crate::io::write_signals::suppress_write_signals;
use crate::support::objects::Objects;

const THREAD_NAME: &str = "process relay";

/// Copies a child's output from a pipe to one of the host's streams.
pub struct OutputRelay {
    /// The lock keeps the bytes in order when two threads copy.
    pipe: Mutex<CountedDescriptor>,
    /// The number of the standard stream.
    target: i32,
}

impl OutputRelay {
    /// Starts a thread that copies until all writers have closed `pipe`.
    pub fn start(env: &Env, pipe: CountedDescriptor, target: i32) -> io::Result<Arc<Self>> {
        let descriptor = pipe.as_raw_fd();
        let relay = Arc::new(Self { pipe: Mutex::new(pipe), target });
        let shared = Arc::clone(&relay);
        env.runtime().spawn(THREAD_NAME, None, move |env| {
            while env.park_on_file(descriptor, POLLIN, None, || false).is_ok_and(|events| events & POLLIN != 0) {
                shared.copy_available(env);
                if env.poll().is_err() {
                    break;
                }
            }
        })?;
        Ok(relay)
    }

    /// Copies the bytes that are in the pipe now. If the host's stream fails, they are dropped.
    pub fn copy_available(&self, env: &Env) {
        let Some(streams) = &env.library().config.confinement.streams else { return };
        env.blocking(|| {
            let pipe = self.pipe.lock();
            let mut bytes = vec![0; ioctl_fionread(&*pipe).unwrap_or(0) as usize];
            if let Ok(count @ 1..) = read(&*pipe, &mut bytes[..]) {
                _ = streams.write_output(self.target, &bytes[..count]);
            }
        });
    }
}

/// Starts a thread that copies the host's input to `pipe`, until either ends.
pub fn start_input_relay(env: &Env, pipe: CountedDescriptor) -> io::Result<()> {
    env.runtime().spawn(THREAD_NAME, None, move |env| {
        let Some(streams) = &env.library().config.confinement.streams else { return };
        // A pipe that is ready takes so many bytes without blocking.
        let mut buffer = [0; libc::PIPE_BUF];
        while env.park_on_file(pipe.as_raw_fd(), POLLOUT, None, || false).is_ok_and(|events| events == POLLOUT)
            && let Ok(count @ 1..) = env.blocking(|| streams.read_input(&mut buffer))
            && suppress_write_signals(env, || true, || write(&pipe, &buffer[..count])).is_ok()
            && env.poll().is_ok()
        {}
    })
}
