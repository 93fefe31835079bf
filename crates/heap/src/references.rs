//! The order in which both collections settle `java.lang.ref.Reference` objects once strong references are traced.
//!
//! Soft and weak references are cleared first. Then each object that awaits its finalizer is kept, with all that it
//! reaches. Phantom references are cleared last, so they outlast a finalizer that resurrects its object.

use crate::object::{Memory, Referent, Strength};

/// A collection that has traced all that its roots reach.
pub(crate) trait Tracer {
    /// The live `Reference` objects that it has met and not yet settled.
    fn get_discovered(&mut self) -> &mut Vec<(u32, Referent)>;

    /// What a slot that holds `object` must hold afterwards, which is null if nothing has reached the object.
    fn find_survivor(&self, object: u32) -> u32;

    /// Writes to a slot of a live object.
    fn write_slot(&self, slot: *mut u32, reference: u32);

    /// Keeps the object in a slot alive, with all that it reaches.
    fn trace_slot(&mut self, slot: *mut u32);
}

/// Adds to `pending` the references that the library must enqueue.
///
/// # Safety
/// `tracer` has discovered only objects in `memory`, and no other thread runs.
pub(crate) unsafe fn settle_references<T: Tracer>(tracer: &mut T, memory: Memory, pending: &mut Vec<u32>) {
    // Updates the referents that live, and gives the references whose referents do not.
    let take_unreached = |tracer: &mut T, strengths: &[Strength]| {
        let is_selected = |(_, referent): &mut (u32, Referent)| strengths.contains(&referent.strength);
        let mut selected: Vec<_> = tracer.get_discovered().extract_if(.., is_selected).collect();
        selected.retain(|&(holder, referent)| {
            let slot = memory.field(holder, referent.offset);
            // SAFETY: the holder is a live object, and this is its referent.
            let object = unsafe { slot.read() };
            let survivor = tracer.find_survivor(object);
            if survivor != 0 || referent.strength != Strength::Final {
                tracer.write_slot(slot, survivor);
            }
            object != 0 && survivor == 0
        });
        selected
    };
    let get_holder = |(holder, _)| holder;
    pending.extend(take_unreached(tracer, &[Strength::Soft, Strength::Weak]).into_iter().map(get_holder));
    while tracer.get_discovered().iter().any(|(_, referent)| referent.strength == Strength::Final) {
        for (holder, referent) in take_unreached(tracer, &[Strength::Final]) {
            tracer.write_slot(memory.field(holder, referent.state_offset), holder);
            tracer.trace_slot(memory.field(holder, referent.offset));
            pending.push(holder);
        }
    }
    let rest = take_unreached(tracer, &[Strength::Soft, Strength::Weak, Strength::Phantom]);
    pending.extend(rest.into_iter().map(get_holder));
}
