//! Collecting: the runtime stops the world and shows the heap every reference outside it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use sunda_heap::{Goal, Roots, Visitor};
use sunda_meta::ObjectId;
use sunda_meta::layout::MAX_CONSTANTS;

use super::frames::StackRoots;
use crate::threads::World;
use crate::{Env, Object, Runtime};

struct AllRoots<'a> {
    runtime: &'a Runtime,
    world: &'a World,
    stacks: StackRoots,
}

impl AllRoots<'_> {
    fn visit_constants(&self, visitor: &mut Visitor<'_>, weak: bool) {
        let table = self.runtime.roots.constants.lock();
        let (first, count) = if weak { (MAX_CONSTANTS - table.weak.max(1), table.weak) } else { (1, table.strong) };
        let first = self.runtime.classes.metadata.constant(ObjectId(first)).as_ptr();
        // SAFETY: these slots are in the table, and the world is stopped.
        visitor.references(unsafe { std::slice::from_raw_parts_mut(first, count as usize) });
    }

    fn visit_globals(&self, visitor: &mut Visitor<'_>, weak: bool) {
        for slot in self.runtime.roots.globals.lock().iter().filter(|slot| slot.is_weak == weak) {
            // SAFETY: only running threads read a slot, and there is none.
            visitor.reference(unsafe { &mut *slot.reference.as_ptr() });
        }
    }
}

impl Roots for AllRoots<'_> {
    fn strong(&mut self, visitor: &mut Visitor<'_>) {
        let runtime = self.runtime;
        // SAFETY: the world is stopped, so nothing else uses the threads' cells or their stacks.
        unsafe {
            self.stacks.references.iter().for_each(|&slot| visitor.reference(&mut *slot));
            self.stacks.addresses.iter().for_each(|&slot| visitor.address(&mut *slot));
            for thread in self.world.threads() {
                let allocated_bytes = thread.get_allocated_bytes();
                visitor.buffer(&mut *thread.buffer.get());
                thread.claimed_bytes.set(allocated_bytes + (*thread.buffer.get()).get_unused_bytes());
                (*thread.handles.get()).list_references().for_each(|reference| visitor.reference(reference));
                visitor.references(&mut (*thread.native.locals.get()).slots);
                thread.frame_locks.borrow_mut().iter_mut().for_each(|lock| visitor.reference(&mut lock.object));
                let cells = thread.locked_objects().iter().chain([&thread.thread_object]);
                cells.for_each(|cell| visitor.reference(&mut *cell.as_ptr()));
            }
        }
        self.visit_constants(visitor, false);

        visitor.references(&mut runtime.roots.cleared.lock());
        runtime.monitors.visit(visitor);
        self.visit_globals(visitor, false);
    }

    fn visit_mirrors(&mut self, visitor: &mut Visitor<'_>) {
        let mut visit = |class| visitor.reference(&mut { self.runtime.class(class).mirror });
        self.world.threads().for_each(|thread| thread.visit_used_classes(&mut visit));
    }

    fn weak(&mut self, visitor: &mut Visitor<'_>) {
        self.visit_globals(visitor, true);
        self.visit_constants(visitor, true);
        self.runtime.roots.interned.lock().visit(visitor);
    }
}

impl Runtime {
    pub(super) fn list_roots(&self, world: &World) -> Vec<u32> {
        self.heap.list_roots(&mut AllRoots { runtime: self, world, stacks: StackRoots::find(self, world) })
    }
}

impl Env {
    /// Tells whether the goal was met. A panic aborts the process: objects may be half moved, so no thread that has a
    /// Java frame could run again, nor even unwind.
    pub(crate) fn collect(&self, world: &World, goal: Goal) -> bool {
        catch_unwind(AssertUnwindSafe(|| self.run_collection(world, goal))).unwrap_or_else(|_| std::process::abort())
    }

    fn run_collection(&self, world: &World, goal: Goal) -> bool {
        let runtime = self.runtime();
        let _span = tracing::debug_span!(target: "sunda::gc", "collection").entered();
        assert!(
            world.threads().all(|thread| thread.native.critical_count.get() == 0),
            "native code has allocated, called Java or waited between GetPrimitiveArrayCritical and its release"
        );
        runtime.roots.globals.lock().retain(|slot| Arc::strong_count(slot) > 1);
        let mut roots = AllRoots { runtime, world, stacks: StackRoots::find(runtime, world) };
        // SAFETY: the world is stopped, and `AllRoots` shows all that the runtime holds.
        let collection = unsafe { runtime.heap.collect(&mut roots, goal) };
        let collection = collection.unwrap_or_else(|corruption| panic!("the heap is corrupt: {corruption}"));
        if !collection.cleared.is_empty() {
            runtime.roots.cleared.lock().extend(collection.cleared);
            runtime.library.references_cleared(runtime);
        }
        if !collection.dead_mirrors.is_empty() {
            // Some may be objects that a deoptimization had to put there.
            let mirrored = |block| (self.class_of(block) == runtime.core().class).then(|| self.mirrored_class(block));
            let class_of = |&block: &u32| self.scope(|| mirrored(self.hold(block)));
            runtime.unload(&collection.dead_mirrors.iter().filter_map(class_of).collect::<Vec<_>>());
            collection.dead_mirrors.iter().for_each(|&mirror| runtime.heap.free_mirror(mirror));
        }
        self.free_dead_loaders(collection.is_full);
        if collection.is_full {
            runtime.classes.budget.update_threshold(runtime.heap.statistics().used_bytes);
        }
        runtime.free_dead_code(world);
        collection.records.iter().for_each(|record| runtime.library.report_collection(record));
        !collection.out_of_memory
    }

    /// `System.gc`.
    pub fn collect_garbage(&self) {
        self.stop_world(|world| self.collect(world, Goal::Full));
    }

    pub fn has_cleared_references(&self) -> bool {
        !self.runtime().roots.cleared.lock().is_empty()
    }

    /// The `Reference` objects whose referents collections have cleared since the last call.
    pub fn take_cleared_references(&self) -> Vec<Object> {
        self.runtime().roots.cleared.lock().drain(..).map(|reference| self.hold(reference)).collect()
    }
}
