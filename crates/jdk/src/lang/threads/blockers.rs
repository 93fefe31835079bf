//! What stopped threads wait for, who owns it, and the deadlocks among them. Nothing here allocates or runs Java code.

use rustc_hash::FxHashMap;
use sunda_runtime::{Env, LoaderId, Object, StoppedWorld, ThreadSnapshot};

use super::{BLOCKED, PARKED, PARKED_TIMED, RUNNABLE, THREAD, read_status};
use crate::support::objects::Objects;

const SYNCHRONIZER: &str = "java/util/concurrent/locks/AbstractOwnableSynchronizer";
const OWNER_FIELD: &str = "exclusiveOwnerThread";

/// A thread's snapshot, with what its `Thread` said at the same instant.
pub struct StoppedThread {
    pub snapshot: ThreadSnapshot,
    pub status: i32,
    /// `None` unless it is parked.
    pub park_blocker: Option<Object>,
    /// The `Thread` that owns `park_blocker`, if that is an ownable synchronizer.
    pub park_blocker_owner: Option<Object>,
}

/// A thread of a deadlock, the lock that it waits to acquire, and the lock's owner. The threads are indices.
pub struct WaitEdge {
    pub waiter: usize,
    pub lock: Object,
    pub owner: usize,
}

impl StoppedThread {
    /// The world must still be stopped.
    pub fn read(env: &Env, snapshot: ThreadSnapshot) -> Self {
        // A host thread has no `Thread` until it needs one, and an incomplete one while it is being attached.
        let status = snapshot.object.and_then(|thread| read_status(env, thread).ok());
        let status = status.unwrap_or(if snapshot.contended_monitor.is_some() { BLOCKED } else { RUNNABLE });
        let parked = snapshot.object.filter(|_| matches!(status, PARKED | PARKED_TIMED));
        let park_blocker = parked.and_then(|thread| env.read(thread, THREAD, "parkBlocker").ok()?.reference());
        let synchronizer = park_blocker.filter(|&blocker| env.extends(env.class_of(blocker), SYNCHRONIZER));
        let park_blocker_owner = synchronizer.and_then(|it| env.read(it, SYNCHRONIZER, OWNER_FIELD).ok()?.reference());
        Self { snapshot, status, park_blocker, park_blocker_owner }
    }

    /// The monitor or the park blocker that it waits for.
    pub fn get_blocker(&self) -> Option<Object> {
        self.snapshot.contended_monitor.or(self.snapshot.awaited_monitor).or(self.park_blocker)
    }

    /// The `Thread` that owns the blocker.
    pub fn get_blocker_owner(&self) -> Option<Object> {
        self.snapshot.monitor_owner.and_then(|(_, thread)| thread).or(self.park_blocker_owner)
    }
}

/// Returns, for each of `threads`, the ownable synchronizers that it holds exclusively. It searches the whole heap.
pub fn find_owned_synchronizers(env: &Env, world: &StoppedWorld<'_>, threads: &[StoppedThread]) -> Vec<Vec<Object>> {
    let mut owned = vec![Vec::new(); threads.len()];
    let class = env.classes().loaded_class(LoaderId::BOOT, SYNCHRONIZER);
    if let Some(field) = class.and_then(|class| env.classes().find_field(class, OWNER_FIELD)) {
        let indices = index_by_object(env, threads);
        let find_owner = |lock| indices.get(&env.reference(env.get(lock, field).reference()));
        for lock in world.find_instances(field.holder, |lock| find_owner(lock).is_some()) {
            find_owner(lock).into_iter().for_each(|&index| owned[index].push(lock));
        }
    }
    owned
}

/// Maps the reference of each `Thread` to its index. It is valid until the next safepoint.
fn index_by_object(env: &Env, threads: &[StoppedThread]) -> FxHashMap<u32, usize> {
    let objects = threads.iter().map(|thread| env.reference(thread.snapshot.object));
    objects.zip(0..).filter(|&(reference, _)| reference != 0).collect()
}

/// Returns the cycles of threads that wait to acquire each other's monitors, or with `includes_synchronizers` also
/// each other's ownable synchronizers.
pub fn find_deadlocks(env: &Env, threads: &[StoppedThread], includes_synchronizers: bool) -> Vec<Vec<WaitEdge>> {
    let by_object = index_by_object(env, threads);
    let by_id: FxHashMap<_, _> = threads.iter().map(|thread| thread.snapshot.id).zip(0..).collect();
    let find_edge = |(waiter, thread): (usize, &StoppedThread)| {
        let owner = match thread.snapshot.contended_monitor {
            Some(_) => by_id.get(&thread.snapshot.monitor_owner?.0),
            None => by_object.get(&env.reference(thread.park_blocker_owner.filter(|_| includes_synchronizers))),
        };
        Some(WaitEdge { waiter, lock: thread.get_blocker()?, owner: *owner? })
    };
    let mut edges: Vec<_> = threads.iter().enumerate().map(find_edge).collect();
    let find_cycle = |first: usize| {
        // Each edge is taken once, so the path ends at a thread that is free, already searched, or on the path itself.
        let (mut path, mut last) = (Vec::new(), first);
        while let Some(edge) = edges[last].take() {
            last = edge.owner;
            path.push(edge);
        }
        Some(path.split_off(path.iter().position(|edge| edge.waiter == last)?))
    };
    (0..threads.len()).filter_map(find_cycle).collect()
}
