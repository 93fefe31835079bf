//! The queue of methods that wait for the optimizer, and the threads that serve it, which start at first need.
//!
//! Baseline code asks again each time that its counter runs out, so the task asked for most often is the hottest.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex};
use sunda_meta::MethodId;

use crate::os::linux::{Placement, Sleeper};
use crate::{Env, Runtime};

const COMPILER_STACK_BYTES: u64 = 16 << 20;
const MAX_THREADS: usize = 4;
/// One more thread starts for this many waiting tasks, if there is a processor to spare.
const TASKS_PER_THREAD: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Task {
    pub method: MethodId,
    /// The loop header to enter at.
    pub osr: Option<u32>,
}

impl Task {
    /// One loop of a method at a time is enough: the code for one usually covers the others.
    fn covers(self, other: Self) -> bool {
        self.method == other.method && self.osr.is_some() == other.osr.is_some()
    }
}

#[derive(Default)]
struct Queue {
    /// With the number of requests.
    waiting: Vec<(Task, u32)>,
    running: Vec<Task>,
    threads: usize,
    sleepers: Vec<Sleeper>,
    max_threads: Option<usize>,
}

impl Queue {
    fn has(&self, task: Task) -> bool {
        self.running.iter().chain(self.waiting.iter().map(|(task, _)| task)).any(|other| other.covers(task))
    }

    fn add(&mut self, task: Task) {
        if let Some((_, requests)) = self.waiting.iter_mut().find(|(other, _)| other.covers(task)) {
            *requests = requests.saturating_add(1);
        } else if !self.has(task) {
            self.waiting.push((task, 1));
        }
    }

    /// Starts the hottest task, and of equals the oldest.
    fn take(&mut self) -> Option<Task> {
        let index = (0..self.waiting.len()).rev().max_by_key(|&index| self.waiting[index].1)?;
        let (task, _) = self.waiting.remove(index);
        self.running.push(task);
        Some(task)
    }

    /// Once a method has code, a loop of it asks again if it still runs in baseline code.
    fn finish(&mut self, task: Task) {
        self.running.retain(|&other| other != task);
        self.waiting.retain(|(other, _)| task.osr.is_some() || other.method != task.method);
    }

    fn wants_thread(&mut self) -> bool {
        let spare = || std::thread::available_parallelism().map_or(1, NonZero::get).saturating_sub(1).min(MAX_THREADS);
        let is_behind = self.waiting.len() > TASKS_PER_THREAD * self.threads;
        self.threads == 0 || (is_behind && self.threads < *self.max_threads.get_or_insert_with(spare))
    }
}

#[derive(Default)]
pub(crate) struct Broker {
    queue: Mutex<Queue>,
    task_added: Condvar,
    task_done: Condvar,
    closed: AtomicBool,
}

impl Broker {
    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Acquire)
    }

    /// Cancels all compilations, and ends the threads.
    pub fn close(&self) {
        let _queue = self.queue.lock();
        self.closed.store(true, Ordering::Release);
        self.task_added.notify_all();
        self.task_done.notify_all();
    }

    /// Drops the waiting tasks of the other methods.
    pub fn retain_waiting(&self, is_live: impl Fn(MethodId) -> bool) {
        self.queue.lock().waiting.retain(|(task, _)| is_live(task.method));
    }

    pub(super) fn wait_for(&self, task: Task) {
        self.task_done
            .wait_while(&mut self.queue.lock(), |queue| queue.threads > 0 && queue.has(task) && !self.is_closed());
    }
}

impl Runtime {
    pub(super) fn enqueue(&self, task: Task) {
        let mut queue = self.broker.queue.lock();
        queue.add(task);
        if queue.wants_thread() && !self.broker.is_closed() {
            // Without a thread the method stays on the baseline tier, and the next request tries again.
            let started =
                self.spawn_outside("sunda-compiler", Some(COMPILER_STACK_BYTES), Placement::Beside, Self::serve_queue);
            queue.threads += usize::from(started.is_ok());
        }
        if !queue.waiting.is_empty() {
            // SAFETY: a thread stays on the list only while it waits for the lock.
            queue.sleepers.iter().for_each(|sleeper| unsafe { sleeper.send_away() });
            self.broker.task_added.notify_one();
        }
    }

    fn serve_queue(&self) {
        let broker = &self.broker;
        let mut queue = broker.queue.lock();
        while !broker.is_closed() {
            if queue.waiting.is_empty() {
                queue.sleepers.push(Sleeper::this_thread());
                broker.task_added.wait(&mut queue);
                Sleeper::rise(&mut queue.sleepers);
                continue;
            }
            drop(queue);
            self.with_pinned_classes(|| {
                // No collection comes between taking the task and pinning its class.
                let pin = |env: &Env| {
                    broker.queue.lock().take().inspect(|it| env.pin_class(self.classes.get_holder(it.method).id))
                };
                let Some(task) = self.enter(pin) else { return };
                self.optimize(task);
                broker.queue.lock().finish(task);
                broker.task_done.notify_all();
            });
            queue = broker.queue.lock();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_task_asked_for_most_goes_first_and_none_is_queued_twice() {
        let task = |method, osr| Task { method: MethodId(method), osr };
        let mut queue = Queue::default();
        for request in [task(1, None), task(2, Some(7)), task(3, None), task(2, Some(9))] {
            queue.add(request);
        }
        assert_eq!(queue.take(), Some(task(2, Some(7))));
        queue.add(task(2, Some(9)));
        assert_eq!([queue.take(), queue.take(), queue.take()], [Some(task(1, None)), Some(task(3, None)), None]);
    }

    #[test]
    fn a_loop_waits_no_longer_once_its_method_is_compiled() {
        let task = |method, osr| Task { method: MethodId(method), osr };
        let mut queue = Queue::default();
        [task(1, None), task(1, Some(7)), task(2, Some(7))].into_iter().for_each(|request| queue.add(request));
        let first = queue.take().unwrap();
        queue.finish(first);
        assert_eq!([queue.take(), queue.take()], [Some(task(2, Some(7))), None]);
    }
}
