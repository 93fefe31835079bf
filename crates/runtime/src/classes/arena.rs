//! What a class owns outside the heap, so that unloading can free it, and how much all classes together may own.
//!
//! Class metadata does not fill the heap, so it starts full collections by a threshold of its own.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sunda_heap::Goal;
use sunda_meta::{ClassId, MethodId};

use crate::values::OUT_OF_MEMORY;
use crate::{Class, ClassTable, Env, Result, Runtime, Throw};

/// Unloadable classes may grow by at least this much between two full collections.
const MIN_HEADROOM_BYTES: u64 = 16 << 20;

/// The allocations of one unloadable class. That of a permanent class stays empty.
#[derive(Default)]
pub(crate) struct Arena {
    /// Metadata offsets: the record and its lists, method data, constants and links.
    pub metadata: Vec<Range<u32>>,
    /// Addresses in the code cache that no compiler wrote.
    pub stubs: Vec<Range<u64>>,
    /// The declared methods that have an id, and those of call sites.
    pub methods: Vec<MethodId>,
    pub charged_bytes: u64,
}

/// Estimates of the memory that classes take.
#[derive(Default)]
pub(crate) struct Budget {
    /// Of the classes that a program can define any number of.
    limited_bytes: AtomicU64,
    /// Of those among them that can be unloaded.
    unloadable_bytes: AtomicU64,
    /// A full collection is due when `unloadable_bytes` exceeds this and [`MIN_HEADROOM_BYTES`].
    threshold_bytes: AtomicU64,
}

impl Budget {
    pub fn refund(&self, arena: &Arena) {
        self.limited_bytes.fetch_sub(arena.charged_bytes, Relaxed);
        self.unloadable_bytes.fetch_sub(arena.charged_bytes, Relaxed);
    }

    /// A collection takes time in proportion to all that lives, so the headroom grows with the heap too.
    pub fn update_threshold(&self, live_heap_bytes: u64) {
        let live_bytes = self.unloadable_bytes.load(Relaxed);
        self.threshold_bytes.store(live_bytes + live_bytes.max(live_heap_bytes / 4).max(MIN_HEADROOM_BYTES), Relaxed);
    }
}

impl Class {
    /// The JDK has a bounded number of classes, and each has one array class of one dimension.
    fn is_limited(&self) -> bool {
        self.is_mortal || !self.is_trusted || self.name.starts_with("[[")
    }
}

impl ClassTable {
    /// Counts `bytes` against `owner`. If that can be unloaded, `record` notes in its arena what to free then.
    pub(crate) fn charge(&self, owner: &Class, bytes: usize, record: impl FnOnce(&mut Arena)) {
        if owner.is_limited() {
            self.budget.limited_bytes.fetch_add(bytes as u64, Relaxed);
        }
        if owner.is_mortal {
            self.budget.unloadable_bytes.fetch_add(bytes as u64, Relaxed);
            let arena = &mut *owner.lazy.arena.lock();
            arena.charged_bytes += bytes as u64;
            record(arena);
        }
    }

    /// The metadata offset, a multiple of 16, of zeroed bytes that last as long as `owner`.
    pub(crate) fn allocate_metadata(&self, owner: &Class, bytes: u32) -> Result<u32> {
        let block = self.metadata.allocate(bytes)?;
        self.charge(owner, block.len(), |arena| arena.metadata.push(block.clone()));
        Ok(block.start)
    }

    /// Like [`allocate_metadata`](Self::allocate_metadata), filled with `words`.
    pub(crate) fn allocate_list(&self, owner: &Class, words: &[u32]) -> Result<u32> {
        let start = self.allocate_metadata(owner, 4 * words.len() as u32)?;
        (start..).step_by(4).zip(words).for_each(|(offset, &word)| self.metadata.word(offset).store(word, Relaxed));
        Ok(start)
    }

    /// The class that declares a method, or whose call site it stands for.
    pub(crate) fn get_holder(&self, method: MethodId) -> &Class {
        self.class(self.method(method).holder)
    }
}

impl Env {
    /// Keeps a class loaded until the innermost [`Runtime::with_pinned_classes`] ends.
    pub(crate) fn pin_class(&self, class: ClassId) {
        if self.runtime().class(class).is_mortal {
            self.pinned_classes.borrow_mut().push(class);
        }
    }

    /// Checks that a new class of about `bytes` is within the limit, after collecting if that is due or needed.
    pub(super) fn admit_class(&self, class: &Class, bytes: usize) -> Result<()> {
        let (runtime, budget) = (self.runtime(), &self.runtime().classes.budget);
        let max_bytes = runtime.options.max_metadata_bytes.filter(|_| class.is_limited()).unwrap_or(u64::MAX);
        let fits = || budget.limited_bytes.load(Relaxed) + bytes as u64 <= max_bytes;
        let is_due =
            || budget.unloadable_bytes.load(Relaxed) > budget.threshold_bytes.load(Relaxed).max(MIN_HEADROOM_BYTES);
        if self.may_run_java() && (is_due() || !fits()) {
            self.stop_world(|world| {
                if is_due() || !fits() {
                    self.collect(world, Goal::Unload);
                }
                if !fits() {
                    self.collect(world, Goal::Exhaustive);
                }
            });
        }
        if fits() { Ok(()) } else { Err(Throw::new(OUT_OF_MEMORY, "Metaspace")) }
    }
}

impl Runtime {
    /// Runs a compilation, and whatever reads its result. No class that it is told of is unloaded meanwhile.
    pub fn with_pinned_classes<R>(&self, work: impl FnOnce() -> R) -> R {
        let count = self.enter(|env| env.pinned_classes.borrow().len());
        let result = work();
        self.enter(|env| env.pinned_classes.borrow_mut().truncate(count));
        result
    }
}
