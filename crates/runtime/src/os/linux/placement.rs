//! Gets a helping thread onto another processor than the thread that it helps.
//!
//! The kernel often queues a new or woken thread behind its waker, which then runs on for a time slice: longer than
//! most compilations take, and than some programs. So the waker bars the helper from its own processor, and the helper
//! lifts the bar as soon as it runs. All of this only saves time, so the kernel may refuse.

use std::mem;

/// Where a new thread starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    Anywhere,
    /// Its maker goes on running, and gains from all that it does meanwhile.
    Beside,
}

/// A helper that waits for work.
pub(crate) struct Sleeper {
    thread: libc::pthread_t,
    processors: Option<Processors>,
}

impl Sleeper {
    pub fn this_thread() -> Self {
        // SAFETY: the call has no preconditions.
        Self { thread: unsafe { libc::pthread_self() }, processors: Processors::of_this_thread() }
    }

    /// Has it wake on another processor than the caller's.
    ///
    /// # Safety
    /// It has not ended.
    pub unsafe fn send_away(&self) {
        // SAFETY: the caller vouches for the thread.
        self.processors.inspect(|processors| unsafe { processors.send_away(self.thread) });
    }

    /// For the thread itself, once it is awake: takes its entry from a list, and lifts the bar.
    pub fn rise(sleepers: &mut Vec<Self>) {
        // SAFETY: the call has no preconditions.
        let thread = unsafe { libc::pthread_self() };
        sleepers.extract_if(.., |it| it.thread == thread).flat_map(|it| it.processors).for_each(|it| it.reclaim());
    }
}

/// The processors that a helper may use.
#[derive(Clone, Copy)]
pub(crate) struct Processors(libc::cpu_set_t);

impl Processors {
    pub fn of_this_thread() -> Option<Self> {
        // SAFETY: zeros are the empty set, and the call writes no more than its size.
        unsafe {
            let mut set = mem::zeroed();
            (libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0).then_some(Self(set))
        }
    }

    pub fn are_several(&self) -> bool {
        // SAFETY: the call only reads the set.
        unsafe { libc::CPU_COUNT(&self.0) > 1 }
    }

    /// Bars a thread from the caller's processor, unless there is no other.
    ///
    /// # Safety
    /// The thread has not ended.
    pub unsafe fn send_away(mut self, helper: libc::pthread_t) {
        // SAFETY: the index is within the set, and the caller vouches for the thread.
        unsafe {
            if let here @ 0..libc::CPU_SETSIZE = libc::sched_getcpu() {
                libc::CPU_CLR(here as usize, &mut self.0);
                libc::pthread_setaffinity_np(helper, size_of_val(&self.0), &self.0);
            }
        }
    }

    /// Lets the calling thread use them all.
    pub fn reclaim(&self) {
        // SAFETY: the call reads no more than the set's size.
        unsafe { libc::sched_setaffinity(0, size_of_val(&self.0), &self.0) };
    }
}
