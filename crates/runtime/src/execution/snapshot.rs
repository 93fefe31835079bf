//! The stacks and monitors of all threads, and the objects of the heap, read at one safepoint.

use sunda_meta::ClassId;

use super::held_monitors::HeldMonitor;
use crate::threads::World;
use crate::{Env, Object, StackFrame};

pub struct ThreadSnapshot {
    /// The thread's [id](Env::id).
    pub id: u64,
    /// The kernel's id for it.
    pub native_id: i32,
    /// Its `java.lang.Thread`, if it has one.
    pub object: Option<Object>,
    /// The newest first. Their classes stay loaded to the end of the caller's [scope](Env::scope).
    pub frames: Vec<StackFrame>,
    /// The newest first. An object that it has locked recursively may be listed more than once.
    pub held_monitors: Vec<HeldMonitor>,
    /// The object that it is blocked on locking.
    pub contended_monitor: Option<Object>,
    /// The object on which it is in `Object.wait`.
    pub awaited_monitor: Option<Object>,
    /// The id and the `java.lang.Thread` of the thread that holds the contended or the awaited monitor.
    pub monitor_owner: Option<(u64, Option<Object>)>,
}

/// Access to a runtime in which only the current thread runs.
pub struct StoppedWorld<'a> {
    env: &'a Env,
    world: &'a World,
}

impl Env {
    /// Stops all threads, and calls `inspect` before any of them resumes. It must not allocate or run Java code.
    pub fn inspect_world<R>(&self, inspect: impl FnOnce(&StoppedWorld<'_>) -> R) -> R {
        self.stop_world(|world| inspect(&StoppedWorld { env: self, world }))
    }
}

impl StoppedWorld<'_> {
    /// Returns the threads whose id `is_selected`, each with its newest `max_depth` frames.
    pub fn take_snapshots(&self, is_selected: impl Fn(u64) -> bool, max_depth: usize) -> Vec<ThreadSnapshot> {
        let selected = self.world.threads().filter(|thread| is_selected(thread.id()));
        selected.map(|thread| self.take_snapshot(thread, max_depth)).collect()
    }

    fn take_snapshot(&self, thread: &Env, max_depth: usize) -> ThreadSnapshot {
        let (env, mut frames) = (self.env, Vec::new());
        thread.walk_stack(|frame| {
            // The handle keeps the class loaded.
            env.mirror(env.runtime().method(frame.method).holder);
            frames.push(frame);
            frames.len() < max_depth
        });
        frames.truncate(max_depth);
        let queued = env.runtime().monitors.find_awaited(thread.id());
        let [contended_monitor, awaited_monitor] = [true, false]
            .map(|is_entering| queued.filter(|queued| queued.1 == is_entering).map(|queued| env.hold(queued.0)));
        let owner = queued.and_then(|(monitor, _)| self.find_monitor_owner(monitor));
        ThreadSnapshot {
            id: thread.id(),
            native_id: thread.native_id,
            object: env.hold_nullable(thread.thread_object.get()),
            frames,
            held_monitors: env.list_held_monitors(thread, max_depth),
            contended_monitor,
            awaited_monitor,
            monitor_owner: owner.map(|owner| (owner.id(), env.hold_nullable(owner.thread_object.get()))),
        }
    }

    fn find_monitor_owner(&self, monitor: u32) -> Option<&Env> {
        let owner_id = self.env.runtime().monitors.find_owner(monitor);
        let has_thin_lock = |thread: &Env| thread.locked_objects().iter().any(|slot| slot.get() == monitor);
        self.world.threads().find(|thread| Some(thread.id()) == owner_id || has_thin_lock(thread))
    }

    /// The id of each thread, and [the bytes that it has allocated](Env::get_allocated_bytes).
    pub fn list_allocated_bytes(&self) -> impl Iterator<Item = (u64, u64)> {
        self.world.threads().map(|thread| (thread.id(), thread.get_allocated_bytes()))
    }

    /// Calls `visit` with each object other than a mirror, reachable or not, and with its size in bytes. Each call has
    /// a [scope](Env::scope) of its own.
    pub fn visit_objects(&self, mut visit: impl FnMut(Object, u64)) {
        let (env, heap) = (self.env, self.env.runtime().heap());
        // SAFETY: the world is stopped, nothing allocates meanwhile, and the heap passes only its objects.
        unsafe { heap.visit_objects(|object| env.scope(|| visit(env.hold(object), heap.object_bytes(object)))) };
    }

    /// Returns the instances of `class` that `is_selected`, reachable or not.
    pub fn find_instances(&self, class: ClassId, is_selected: impl Fn(Object) -> bool) -> Vec<Object> {
        let (env, mut references) = (self.env, Vec::new());
        self.visit_objects(|object, _| {
            if env.is_instance(object, class) && is_selected(object) {
                references.push(env.reference(Some(object)));
            }
        });
        references.into_iter().map(|reference| env.hold(reference)).collect()
    }

    /// Returns the objects that frames, handles, locks and compiled code refer to.
    pub fn list_roots(&self) -> Vec<Object> {
        self.env.runtime().list_roots(self.world).into_iter().map(|reference| self.env.hold(reference)).collect()
    }
}
