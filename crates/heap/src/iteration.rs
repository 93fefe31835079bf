//! Listing the objects and the roots of a heap whose threads are stopped, without collecting it.

use crate::heap::Heap;
use crate::roots::{Roots, Visitor};

impl Heap {
    /// Calls `visit` with each object that is not among the mirrors, reachable or not. Their references are all valid.
    ///
    /// # Safety
    /// No other thread touches the heap during the call, and `visit` does not allocate.
    pub unsafe fn visit_objects(&self, mut visit: impl FnMut(u32)) {
        let (memory, state) = (self.memory(), self.state.lock());
        let (fixed, [lower, upper]) = (state.fixed.objects().collect::<Vec<_>>(), state.nursery.occupied());
        let spaces = [state.old.range(), lower, upper];
        drop(state);
        fixed.into_iter().for_each(&mut visit);
        for space in spaces {
            let mut object = space.start;
            while object < space.end {
                // SAFETY: these spaces hold only objects, and zeros between those of eden.
                let words = unsafe { (memory.header(object).read() != 0).then(|| memory.words(object)) };
                if words.is_some() {
                    visit(object);
                }
                object += words.unwrap_or(1) as u32;
            }
        }
    }

    /// Returns the objects that the strong slots of `roots` refer to, in ascending order.
    pub fn list_roots(&self, roots: &mut dyn Roots) -> Vec<u32> {
        let mut objects = Vec::new();
        let mut add = |reference| {
            objects.push(reference);
            reference
        };
        roots.strong(&mut Visitor::new(self.base(), 1, &mut add).keeping_buffers());
        objects.sort_unstable();
        objects.dedup();
        objects
    }
}
