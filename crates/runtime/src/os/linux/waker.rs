//! Waking a thread that waits for a condition, a deadline or a file.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rustix::event::{EventfdFlags, eventfd};
use smallvec::SmallVec;

/// How often a thread that waits for a file looks at its waker, if the process has no descriptor to spare.
const WITHOUT_BELL: Duration = Duration::from_millis(20);

/// Makes a thread in [`Env::park_until`](crate::Env::park_until) test its condition again.
#[derive(Clone, Default)]
pub struct Waker(Arc<Signal>);

#[derive(Default)]
struct Signal {
    state: Mutex<State>,
    changed: Condvar,
    is_io_interrupted: AtomicBool,
}

#[derive(Default)]
struct State {
    is_set: bool,
    /// An event counter that the thread watches while it waits for a file. Its first such wait creates it, and it is
    /// zero between waits.
    bell: Option<OwnedFd>,
    is_polling: bool,
}

/// The events of each file, all zero if something else ended the wait. A negative `bell` is ignored.
pub(crate) fn poll<const N: usize>(files: [(RawFd, i16); N], bell: RawFd, timeout: Option<Duration>) -> [i16; N] {
    let files = files.into_iter().chain([(bell, libc::POLLIN)]);
    let mut files: SmallVec<_, 3> = files.map(|(fd, events)| libc::pollfd { fd, events, revents: 0 }).collect();
    let millis = timeout.map_or(-1, |time| time.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX));
    // SAFETY: the array has so many elements.
    unsafe { libc::poll(files.as_mut_ptr(), files.len() as _, millis) };
    std::array::from_fn(|index| files[index].revents)
}

impl Waker {
    pub fn wake(&self) {
        let mut state = self.0.state.lock();
        if !std::mem::replace(&mut state.is_set, true) {
            state
                .bell
                .iter()
                .filter(|_| state.is_polling)
                .for_each(|bell| _ = rustix::io::write(bell, &1u64.to_ne_bytes()));
            drop(state);
            self.0.changed.notify_one();
        }
    }

    /// Wakes the thread, and makes its next [`take_io_interrupt`](crate::Env::take_io_interrupt) return `true`.
    pub fn interrupt_io(&self) {
        self.0.is_io_interrupted.store(true, Ordering::Release);
        self.wake();
    }

    pub(crate) fn take_io_interrupt(&self) -> bool {
        self.0.is_io_interrupted.load(Ordering::Relaxed) && self.0.is_io_interrupted.swap(false, Ordering::Acquire)
    }

    pub(crate) fn wait(&self, deadline: Option<Instant>) {
        let mut state = self.0.state.lock();
        match deadline {
            _ if state.is_set => {}
            Some(deadline) => drop(self.0.changed.wait_until(&mut state, deadline)),
            None => self.0.changed.wait(&mut state),
        }
        state.is_set = false;
    }

    /// Makes one system call, unless it is the first wait or is woken.
    pub(crate) fn wait_for_files<const N: usize>(
        &self,
        files: [(RawFd, i16); N],
        timeout: Option<Duration>,
    ) -> [i16; N] {
        let mut state = self.0.state.lock();
        if std::mem::take(&mut state.is_set) {
            return [0; N];
        }
        if state.bell.is_none() {
            state.bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).ok();
        }
        let bell = state.bell.as_ref().map_or(-1, AsRawFd::as_raw_fd);
        state.is_polling = true;
        drop(state);
        let timeout = timeout.into_iter().chain((bell < 0).then_some(WITHOUT_BELL)).min();
        let events = poll(files, bell, timeout);
        let mut state = self.0.state.lock();
        state.is_polling = false;
        if std::mem::take(&mut state.is_set) {
            state.bell.iter().for_each(|bell| _ = rustix::io::read(bell, &mut [0; 8]));
        }
        events
    }

    /// For a thread that will not wait again. Clones of its waker may outlive it.
    pub(crate) fn close_event_counter(&self) {
        let mut state = self.0.state.lock();
        if !state.is_polling {
            state.bell = None;
        }
    }
}
