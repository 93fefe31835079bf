//! The list of a runtime's threads, and the gate at which they wait while one of them has stopped the others.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::os::linux::{NativeThread, Processors, has_membarrier};

/// `T` is the record of an attached thread.
pub(crate) struct ThreadList<T> {
    attached: Mutex<Vec<Arc<T>>>,
    /// The threads that the runtime has started and not yet joined.
    spawned: Mutex<Vec<NativeThread>>,
    last_id: AtomicU64,
    /// Some thread is stopping the others, or has stopped them.
    stopping: AtomicBool,
    gate: Mutex<()>,
    gate_opened: Condvar,
    pub has_membarrier: bool,
}

/// Keeps the gate closed until it is dropped, also by a panic.
pub(super) struct ClosedGate<'a, T>(&'a ThreadList<T>);

impl<T> Drop for ClosedGate<'_, T> {
    fn drop(&mut self) {
        let gate = self.0.gate.lock();
        self.0.stopping.store(false, Ordering::SeqCst);
        drop(gate);
        self.0.gate_opened.notify_all();
    }
}

impl<T> ThreadList<T> {
    pub fn new() -> Self {
        let (attached, spawned, last_id, stopping, gate, gate_opened) = Default::default();
        Self { attached, spawned, last_id, stopping, gate, gate_opened, has_membarrier: has_membarrier() }
    }

    /// Never zero, and never the same twice.
    pub(super) fn allocate_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(super) fn add(&self, thread: Arc<T>) {
        self.attached.lock().push(thread);
    }

    pub(super) fn remove(&self, thread: &Arc<T>) {
        self.attached.lock().retain(|other| !Arc::ptr_eq(other, thread));
    }

    pub(super) fn list_attached(&self) -> Vec<Arc<T>> {
        self.attached.lock().clone()
    }

    #[inline]
    pub(super) fn is_stopping(&self, ordering: Ordering) -> bool {
        self.stopping.load(ordering)
    }

    /// `None` if another thread has closed the gate.
    pub(super) fn try_close_gate(&self) -> Option<ClosedGate<'_, T>> {
        (!self.stopping.swap(true, Ordering::SeqCst)).then(|| ClosedGate(self))
    }

    pub(super) fn wait_at_gate(&self) {
        self.gate_opened.wait_while(&mut self.gate.lock(), |()| self.is_stopping(Ordering::Acquire));
    }

    /// Runs `body` on a new thread. With `processors` it starts on another than the caller's, and must call
    /// [`wait_for_spawner`](Self::wait_for_spawner) before it ends.
    pub(super) fn spawn(
        &self,
        stack_bytes: usize,
        processors: Option<Processors>,
        body: Box<dyn FnOnce() + Send>,
    ) -> io::Result<()> {
        let mut spawned = self.spawned.lock();
        // Joining frees the stacks of the threads that have ended.
        *spawned = std::mem::take(&mut *spawned).into_iter().filter_map(NativeThread::try_join).collect();
        let thread = NativeThread::spawn(stack_bytes, spawned.len(), body)?;
        // SAFETY: the thread is not joined while the lock is held, and with processors it does not end either.
        processors.inspect(|processors| unsafe { processors.send_away(thread.0) });
        spawned.push(thread);
        Ok(())
    }

    pub(super) fn wait_for_spawner(&self) {
        drop(self.spawned.lock());
    }

    /// Joins the spawned threads. Those that still run at `deadline` are detached.
    pub(super) fn join_spawned(&self, deadline: Instant) {
        let take_next = || self.spawned.lock().pop();
        while let Some(mut thread) = take_next() {
            while let Some(running) = thread.try_join().filter(|_| Instant::now() < deadline) {
                thread = running;
                std::thread::sleep(Duration::from_micros(50));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    #[test]
    fn a_thread_is_listed_until_it_is_removed() {
        let list = ThreadList::new();
        let threads = [(); 3].map(|()| Arc::new(list.allocate_id()));
        threads.iter().for_each(|thread| list.add(thread.clone()));
        list.remove(&threads[1]);
        assert_eq!(list.list_attached(), [1, 3].map(Arc::new));
    }

    #[test]
    fn a_panic_opens_the_gate_for_the_threads_that_wait() {
        let (list, has_passed) = (Arc::new(ThreadList::<()>::new()), Arc::new(AtomicBool::new(false)));
        let gate = list.try_close_gate().unwrap();
        assert!(list.try_close_gate().is_none());
        let (waiter_list, waiter_flag) = (list.clone(), has_passed.clone());
        let wait = move || {
            waiter_list.wait_at_gate();
            waiter_flag.store(!waiter_list.is_stopping(Ordering::SeqCst), Ordering::SeqCst);
        };
        list.spawn(1 << 20, None, Box::new(wait)).unwrap();
        let fail = move || {
            let _gate = gate;
            panic!("while the gate is closed")
        };
        assert!(catch_unwind(AssertUnwindSafe(fail)).is_err());
        list.join_spawned(Instant::now() + Duration::from_secs(60));
        assert!(has_passed.load(Ordering::SeqCst));
    }
}
