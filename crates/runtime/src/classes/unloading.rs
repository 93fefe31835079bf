//! Unloading (JLS 12.7). A class of a loader that is not built in, or a weak hidden class, is *mortal*.
//!
//! The collector decides: it treats a mortal class's mirror as an object that its instances and frames refer to. All
//! other ties are ordinary references, in *retention lists* on the heap: a loader retains the classes that it defined
//! or initiated, and a class its constants. So what a live class has resolved is alive too.
//!
//! Four things name classes without keeping them alive: type profiles, the hierarchy, the lists of slots that are bound
//! to a method, and optimized code that was compiled from the first two. All are purged of a class before its memory
//! and its ids are reused.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use rustc_hash::FxHashSet;
use sunda_meta::{ClassId, Kind, layout};

use super::arena::Arena;
use super::layout::{ARRAY_MIRROR, RETAINED};
use crate::{Class, Env, LoaderId, Object, Result, Runtime};

/// A young collection looks for dead loaders after at least this many have been created.
const MIN_LOADERS_PER_SWEEP: usize = 256;

/// The metadata offsets that an unloading frees, sorted.
pub(crate) struct FreedMetadata(Vec<Range<u32>>);

impl FreedMetadata {
    fn new(arenas: &[Arena]) -> Self {
        let methods = arenas.iter().flat_map(|arena| &arena.methods);
        let entry_cells = methods.map(|&method| layout::entry_cell(method)..layout::entry_cell(method) + 8);
        let mut blocks: Vec<_> = arenas.iter().flat_map(|arena| arena.metadata.clone()).chain(entry_cells).collect();
        blocks.sort_unstable_by_key(|block| block.start);
        blocks.dedup_by(|next, block| {
            let is_adjacent = block.end == next.start;
            block.end = if is_adjacent { next.end } else { block.end };
            is_adjacent
        });
        Self(blocks)
    }

    pub fn contains(&self, offset: u32) -> bool {
        self.0.get(self.0.partition_point(|block| block.end <= offset)).is_some_and(|block| block.start <= offset)
    }
}

impl Class {
    /// True only while [`forget_classes`](crate::HeapListener::forget_classes) runs.
    pub fn is_unloaded(&self) -> bool {
        self.lazy.is_unloaded.load(Ordering::Acquire)
    }
}

impl Env {
    /// Adds to the list whose head is at this offset of an object.
    fn retain_at(&self, owner: Object, offset: u32, object: Object) -> Result<()> {
        let link = self.new_array(self.array_class(self.runtime().core().object)?, 2)?;
        self.set_element(link, 0, object);
        let address = self.address(owner).wrapping_add(offset as usize).cast();
        // SAFETY: the offset is that of a slot for references, and no safepoint follows.
        unsafe {
            AtomicU32::from_ptr(address).update(Ordering::AcqRel, Ordering::Acquire, |head| {
                self.set_element(link, 1, self.hold_nullable(head));
                self.reference(Some(link))
            });
            sunda_heap::CardTableBarrierSet::record_write(self.runtime().heap.base(), address);
        }
        Ok(())
    }

    /// Keeps an object alive for as long as a class is.
    pub(crate) fn retain_with_class(&self, class: ClassId, object: Object) -> Result<()> {
        self.retain_at(self.mirror(class), RETAINED, object)
    }

    /// Keeps an object alive for as long as a loader is.
    pub fn retain_with_loader(&self, loader: LoaderId, object: Object) -> Result<()> {
        match &self.classes().loader(loader).anchor {
            None => self.retain_with_class(self.runtime().core().object, object),
            Some((anchor, list)) => {
                self.local(anchor).map_or(Ok(()), |owner| self.retain_at(owner, list.offset, object))
            }
        }
    }

    /// Every loaded class. Those that can be unloaded are held in the current scope.
    pub fn list_classes(&self) -> Vec<ClassId> {
        let classes = self.runtime().classes.list_originals();
        classes.inspect(|class| _ = class.is_mortal.then(|| self.mirror(class.id))).map(|class| class.id).collect()
    }

    /// Frees the loaders whose objects have died, unless few were created since that was last done. The world is
    /// stopped. Such a loader has no class left, since a mirror refers to its loader.
    pub(crate) fn free_dead_loaders(&self, is_forced: bool) {
        let (runtime, classes) = (self.runtime(), &self.runtime().classes);
        if !is_forced && classes.loaders_until_sweep.load(Ordering::Relaxed) >= 0 {
            return;
        }
        let is_dead = |anchor| self.scope(|| self.local(anchor).is_none());
        let anchors =
            classes.loaders.iter().filter_map(|(id, loader)| Some((LoaderId(id), &loader.anchor.as_ref()?.0)));
        let (dead, live): (Vec<_>, Vec<_>) = anchors.partition(|(_, anchor)| is_dead(anchor));
        classes.loaders_until_sweep.store(live.len().max(MIN_LOADERS_PER_SWEEP) as isize, Ordering::Relaxed);
        let dead: FxHashSet<_> = dead.into_iter().map(|(id, _)| id).collect();
        if !dead.is_empty() {
            classes.hierarchy.lock().constraints.remove_loaders(|loader| dead.contains(&loader));
        }
        for loader in dead {
            runtime.library.forget_loader(loader);
            // SAFETY: nothing leads to the loader, and the world is stopped.
            unsafe { classes.loaders.remove(loader.0) };
        }
    }

    /// Ties a new mortal class to what it lives and dies with. Its mirror is held in the current scope.
    pub(super) fn start_mortal_life(&self, class: &Class) {
        let runtime = self.runtime();
        let mirror = self.mirror(class.id);
        runtime.heap.make_mortal(class.mirror);
        if let Some(component) = class.component.map(|component| self.mirror(component)) {
            // SAFETY: every mirror has these two slots for references.
            unsafe {
                self.store(self.address(mirror).add(RETAINED as usize), Kind::Reference, component.into());
                self.store(self.address(component).add(ARRAY_MIRROR as usize), Kind::Reference, mirror.into());
            }
        }
    }
}

impl Runtime {
    /// Frees the classes whose mirrors a collection found dead. The world is stopped.
    pub(crate) fn unload(&self, dead: &[ClassId]) {
        let mut hierarchy = self.classes.hierarchy.lock();
        let classes: Vec<_> = dead.iter().map(|&id| self.class(id)).collect();
        for class in &classes {
            tracing::debug!(target: "sunda::class", name = &*class.name, "unloaded");
            tracing::trace!(target: "sunda::class::unload", "unloading class {}", class.java_name());
            class.lazy.is_unloaded.store(true, Ordering::Release);
            let names = &mut *self.classes.loader(class.loader).classes.write();
            if names.get(&class.name) == Some(&class.id) {
                names.remove(&class.name);
            }
        }
        let arenas: Vec<_> = classes.iter().map(|class| std::mem::take(&mut *class.lazy.arena.lock())).collect();
        let freed = FreedMetadata::new(&arenas);
        let is_unloaded = |class| self.class(class).is_unloaded();
        let is_live = |method| !self.classes.get_holder(method).is_unloaded();

        self.library.forget_classes(self);
        self.broker.retain_waiting(is_live);
        self.free_unloaded_code(is_unloaded);
        hierarchy.remove(self, &classes);
        let methods = self.classes.methods.iter().map(|(_, method)| method).filter(|method| is_live(method.id));
        methods.for_each(|method| self.purge_method(method, &freed));
        self.classes.dispatcher.remove_classes(&self.classes.metadata, is_unloaded, &freed);
        self.links.lock().remove_freed(&freed);
        self.classes.call_sites.lock().retain(|site, _| is_live(site.method));
        self.roots.constants.lock().remove_owners(&self.classes.metadata, is_unloaded);

        freed
            .0
            .into_iter()
            .filter(|block| block.start >= layout::RECORDS.start)
            .for_each(|it| self.classes.metadata.release(it));
        for (class, arena) in dead.iter().zip(&arenas) {
            self.classes.budget.refund(arena);
            arena.stubs.iter().for_each(|stub| self.code.free_stub(stub.clone()));
            // SAFETY: no thread can reach the class, nothing names it any more, and the world is stopped.
            unsafe {
                arena.methods.iter().for_each(|method| self.classes.methods.remove(method.0 - 1));
                self.class(*class).list_versions().iter().for_each(|version| self.classes.all.remove(version.0));
                self.classes.all.remove(class.0);
            }
        }
        self.statistics.lock().unloaded_classes += dead.len() as u64;
    }
}
