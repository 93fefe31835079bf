//! Stopping some calls while the runtime goes on. To its thread a stop is a termination that ends with its scope.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;
use sunda_meta::MetadataProvider;

use crate::{Env, Termination};

/// Stops the calls that are made [under](Env::stoppable) it, now or later, in any runtime.
#[derive(Clone, Default)]
pub struct Stop(Arc<Mutex<Subjects>>);

#[derive(Default)]
struct Subjects {
    cause: Option<Termination>,
    threads: Vec<Subject>,
}

/// A thread inside [`Env::stoppable`], which takes it off the list before it leaves.
struct Subject(*const Env);

// SAFETY: only the atomics and the waker of the `Env` are used.
unsafe impl Send for Subject {}

/// The stops that one thread is under.
#[derive(Default)]
pub(crate) struct Stops {
    /// Each with whether Java frames lay below its scope.
    all: RefCell<Vec<(Stop, bool)>>,
    /// How many of them have fired.
    pub(super) fired: AtomicU32,
}

impl Stop {
    /// The first cause stands.
    pub fn fire(&self, cause: Termination) {
        let subjects = &mut *self.0.lock();
        if subjects.cause.is_none() {
            subjects.cause = Some(cause);
            // SAFETY: see `Subject`.
            subjects.threads.iter().for_each(|thread| unsafe { &*thread.0 }.stop());
        }
    }
}

struct Scope<'a>(&'a Env);

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        let Self(env) = *self;
        let (stop, _) = env.stops.all.borrow_mut().pop().expect("a scope has pushed its stop");
        let subjects = &mut *stop.0.lock();
        let position = subjects.threads.iter().position(|thread| std::ptr::eq(thread.0, env));
        subjects.threads.swap_remove(position.expect("a scope has listed its thread"));
        if subjects.cause.is_some() {
            env.stops.fired.fetch_sub(1, SeqCst);
        }
    }
}

impl Env {
    /// Runs `work`, whose Java code ends with [`Throw::Terminated`](crate::Throw::Terminated) once the stop has fired.
    pub fn stoppable<R>(&self, stop: &Stop, work: impl FnOnce() -> R) -> R {
        self.stops.all.borrow_mut().push((stop.clone(), !self.exit.get().is_null()));
        let mut subjects = stop.0.lock();
        subjects.threads.push(Subject(self));
        if subjects.cause.is_some() {
            self.stop();
        }
        drop(subjects);
        let _scope = Scope(self);
        work()
    }

    fn stop(&self) {
        self.stops.fired.fetch_add(1, SeqCst);
        self.interrupt();
        self.waker.wake();
    }

    /// Why this thread may run no Java code, if it may not.
    pub fn termination(&self) -> Option<Termination> {
        let own = self.stops.all.borrow().iter().find_map(|(stop, _)| stop.0.lock().cause);
        own.or_else(|| self.runtime().termination())
    }

    /// Called before a termination drops Java frames. If the runtime is to go on, that must break nothing it shares.
    pub(crate) fn assess_stop(&self) {
        let runtime = self.runtime();
        if runtime.termination().is_some() {
            return;
        }
        // Monitors are released only once no Java frame is left, and the scope of an inner stop ends before that.
        let drops_all =
            self.stops.all.borrow().iter().any(|(stop, is_inner)| !is_inner && stop.0.lock().cause.is_some());
        let mut is_harmless = drops_all || self.held_monitors().is_empty();
        self.walk_stack(|frame| {
            if !runtime.library.may_abandon(runtime, frame.method) {
                tracing::warn!(method = runtime.method_name(frame.method), "a call was stopped inside the library");
                is_harmless = false;
            }
            is_harmless
        });
        if !is_harmless {
            runtime.terminate(Termination::Damaged);
        }
    }
}
