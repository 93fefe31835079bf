//! The one way in which a thread waits, so that termination can end every wait.

use std::os::fd::RawFd;
use std::time::{Duration, Instant};

use crate::os::linux::poll;
use crate::{Env, Result, Runtime, Waker};

impl Env {
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Blocks until the condition holds, or returns `false` at the deadline. The condition may read objects. Whoever
    /// makes it true must then use this thread's [`Waker`].
    pub fn park_until(&self, deadline: Option<Instant>, mut condition: impl FnMut() -> bool) -> Result<bool> {
        while !self.scope(&mut condition) {
            self.check_termination()?;
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(false);
            }
            let waker = &self.waker;
            self.blocking(|| waker.wait(deadline));
        }
        Ok(true)
    }

    /// Like [`park_until`](Self::park_until), or until a file has one of `poll`'s events. Gives those that it has.
    pub fn park_on_file(
        &self,
        file: RawFd,
        wanted: i16,
        deadline: Option<Instant>,
        condition: impl FnMut() -> bool,
    ) -> Result<i16> {
        self.park_on_files([(file, wanted)], deadline, condition).map(|[events]| events)
    }

    /// Like [`park_on_file`](Self::park_on_file), until any of `files` has one of its events.
    pub fn park_on_files<const N: usize>(
        &self,
        files: [(RawFd, i16); N],
        deadline: Option<Instant>,
        mut condition: impl FnMut() -> bool,
    ) -> Result<[i16; N]> {
        let poll_now = || poll(files, -1, Some(Duration::ZERO));
        loop {
            let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if timeout == Some(Duration::ZERO) {
                return Ok(poll_now());
            }
            if self.scope(&mut condition) {
                return Ok([0; N]);
            }
            if let Err(thrown) = self.check_termination() {
                return Some(poll_now()).filter(|&events| events != [0; N]).ok_or(thrown);
            }
            let waker = &self.waker;
            let events = self.blocking(|| waker.wait_for_files(files, timeout));
            if events != [0; N] {
                return Ok(events);
            }
        }
    }

    /// Whether [`Waker::interrupt_io`] was called for this thread since the last call.
    pub fn take_io_interrupt(&self) -> bool {
        self.waker.take_io_interrupt()
    }
}

impl Runtime {
    /// The waker of the attached thread with this [id](Env::id).
    pub fn find_waker(&self, thread: u64) -> Option<Waker> {
        self.threads.list_attached().iter().find(|other| other.id() == thread).map(|other| other.waker())
    }
}
