//! Which frame has locked each monitor that a thread holds.
//!
//! Locking does not record it. A frame keeps each locked object in a local variable or in its method's lock slot, and the
//! bytecode tells which. A value read there is only compared with the thread's monitors, so a dead slot is harmless.

use sunda_bytecode::find_locked_locals;
use sunda_meta::{Constant, Kind, Position, StateValue};

use super::frames::FrameSite;
use crate::{Env, Object};

#[derive(Clone, Copy, Debug)]
pub struct HeldMonitor {
    pub object: Object,
    /// The index of the frame that locked it, counted from the newest. `None` if no listed frame did.
    pub depth: Option<usize>,
}

impl Env {
    /// The monitors of `thread`, which is stopped or the current one. Only its newest `max_depth` frames are searched.
    pub(super) fn list_held_monitors(&self, thread: &Env, max_depth: usize) -> Vec<HeldMonitor> {
        let (held, mut locks) = (thread.held_monitors(), Vec::new());
        if !held.is_empty() {
            let by_frame = self.list_locks_by_frame(thread, max_depth).into_iter().take(max_depth).enumerate();
            locks.extend(by_frame.flat_map(|(depth, objects)| objects.into_iter().map(move |it| (it, Some(depth)))));
            locks.retain(|(object, _)| held.contains(object));
        }
        for &object in held.iter().rev() {
            if locks.iter().all(|lock| lock.0 != object) {
                locks.push((object, None));
            }
        }
        locks.into_iter().map(|(object, depth)| HeldMonitor { object: self.hold(object), depth }).collect()
    }

    /// Has an element for each frame of [`walk_stack`](Self::walk_stack), or at least for the first `max_depth`.
    fn list_locks_by_frame(&self, thread: &Env, max_depth: usize) -> Vec<Vec<u32>> {
        // SAFETY: each address is that of a slot or a saved register of the thread, which does not run Java code now.
        let read = |address: *mut u64| unsafe { address.read() } as u32;
        let mut locks = Vec::new();
        for exit in thread.exits() {
            locks.extend(exit.native().map(|_| Vec::new()));
            for frame in thread.frames_above(exit).take(max_depth.saturating_sub(locks.len())) {
                match frame.site {
                    FrameSite::Baseline(code, site) => {
                        let get_offset = |local: u16| code.frame.local(local.into(), Kind::Reference);
                        let position = Position { method: frame.blob.method, bci: site.bci };
                        let slots = self.list_lock_slots(position).map(|it| it.map_or(code.frame.lock(), get_offset));
                        locks.push(slots.map(|offset| read(frame.slot(offset))).collect());
                    }
                    FrameSite::Optimized(code, site) => {
                        for inlined in code.safepoints.frames(site).iter().rev() {
                            let values = code.safepoints.values(&inlined.values);
                            let read_slot = |slot: Option<u16>| match *slot
                                .map_or(values.last(), |local| values.get(usize::from(local)))?
                            {
                                StateValue::Located(Kind::Reference, at) => Some(read(frame.place(exit, at))),
                                StateValue::Constant(constant) => Some(self.read_reference(constant)),
                                _ => None,
                            };
                            locks.push(self.list_lock_slots(inlined.position).filter_map(read_slot).collect());
                        }
                    }
                }
            }
        }
        locks
    }

    fn read_reference(&self, constant: Constant) -> u32 {
        match self.constant_value(constant) {
            crate::Value::Reference(object) => self.reference(object),
            _ => 0,
        }
    }

    /// The local variables with the objects that are locked at `position`, the newest first. `None` is the lock slot of
    /// a synchronized method.
    fn list_lock_slots(&self, position: Position) -> impl Iterator<Item = Option<u16>> {
        let body = self.classes().bytecode(position.method);
        let locals = body.map(|body| find_locked_locals(body.code, body.pool, position.bci)).unwrap_or_default();
        let is_synchronized = self.runtime().method(position.method).is_synchronized();
        locals.into_iter().rev().map(Some).chain(is_synchronized.then_some(None))
    }
}
