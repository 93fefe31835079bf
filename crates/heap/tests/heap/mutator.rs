//! A few classes, a table of roots, and the loop that allocates or collects.

use sunda_heap::{
    AllocationBuffer, CardTableBarrierSet, Collection, Corruption, Goal, Heap, Options, Request, Roots, Strength,
    Visitor,
};
use sunda_meta::layout::{self, RECORDS, array, record};

const fn class_word(index: u32) -> u32 {
    RECORDS.start + 512 * index
}

/// Two references and a word of data.
pub const NODE: u32 = class_word(0);
/// Only a header.
pub const EMPTY: u32 = class_word(1);
/// Spans several cards, with a reference at each end.
pub const WIDE: u32 = class_word(2);
/// A strong reference, then the referent.
pub const WEAK: u32 = class_word(3);
pub const SOFT: u32 = class_word(4);
pub const OBJECTS: u32 = class_word(5);
pub const BYTES: u32 = class_word(6);

pub const REFERENT: u32 = 12;

/// The offsets of an object's references, its referent being the last.
pub fn slots(class: u32, length: u32) -> Vec<u32> {
    match class {
        NODE | WEAK | SOFT => vec![8, REFERENT],
        WIDE => vec![8, 1196],
        OBJECTS => (0..length).map(|index| array::ELEMENTS as u32 + 4 * index).collect(),
        _ => Vec::new(),
    }
}

#[derive(Default)]
pub struct RootTable {
    pub strong: Vec<u32>,
    pub weak: Vec<u32>,
    buffer: AllocationBuffer,
}

impl Roots for RootTable {
    fn strong(&mut self, visitor: &mut Visitor<'_>) {
        visitor.references(&mut self.strong);
        visitor.buffer(&mut self.buffer);
    }

    fn weak(&mut self, visitor: &mut Visitor<'_>) {
        visitor.references(&mut self.weak);
    }
}

pub struct Mutator {
    pub heap: Heap,
    pub roots: RootTable,
}

impl Mutator {
    pub fn new(max_bytes: u64, check: bool) -> Self {
        let heap = Heap::new(Options { max_bytes: Some(max_bytes), check }).unwrap();
        let write = |offset: u32, words: &[u32]| {
            // SAFETY: the metadata is ours to fill.
            unsafe {
                heap.base()
                    .offset(layout::metadata(offset) as isize)
                    .cast::<u32>()
                    .copy_from(words.as_ptr(), words.len())
            }
        };
        for (class, instance_bytes, element_bytes, list) in [
            (NODE, 24, 0, &[8, 12, 0][..]),
            (EMPTY, 8, 0, &[0]),
            (WIDE, 1200, 0, &[8, 1196, 0]),
            (WEAK, 16, 0, &[8, Strength::Weak.terminator(REFERENT)]),
            (SOFT, 16, 0, &[8, Strength::Soft.terminator(REFERENT)]),
            (OBJECTS, 0, 4 | record::REFERENCE_ELEMENTS, &[]),
            (BYTES, 0, 1, &[]),
        ] {
            write(class, &[instance_bytes, element_bytes, class + 256]);
            write(class + 256, list);
        }
        Self { heap, roots: RootTable::default() }
    }

    pub fn collect(&mut self, goal: Goal) -> Result<Collection, Corruption> {
        // SAFETY: there is one thread, and tests keep references only in the table.
        unsafe { self.heap.collect(&mut self.roots, goal) }
    }

    pub fn try_allocate(&mut self, request: Request) -> Option<u32> {
        // SAFETY: all classes have records, and the buffer is a root.
        unsafe { self.heap.allocate(&mut self.roots.buffer, &Default::default(), request) }
    }

    /// `None` if memory is exhausted.
    pub fn allocate(&mut self, request: Request) -> Option<u32> {
        self.try_allocate(request).or_else(|| {
            let has_room = !self.collect(Goal::Room(request)).unwrap().out_of_memory;
            has_room.then(|| self.try_allocate(request).expect("a collection that made room keeps its word"))
        })
    }

    /// Allocates an object into a new root, and returns the root's index.
    pub fn root(&mut self, request: Request) -> usize {
        let object = self.allocate(request).unwrap();
        self.roots.strong.push(object);
        self.roots.strong.len() - 1
    }

    fn field(&self, object: u32, offset: u32) -> *mut u32 {
        self.heap.address(object).wrapping_add(offset as usize).cast()
    }

    pub fn read(&self, object: u32, offset: u32) -> u32 {
        // SAFETY: tests name fields of live objects.
        unsafe { self.field(object, offset).read() }
    }

    /// A store without the barrier.
    pub fn write(&self, object: u32, offset: u32, value: u32) {
        // SAFETY: tests name fields of live objects.
        unsafe { self.field(object, offset).write(value) }
    }

    pub fn store(&self, object: u32, offset: u32, reference: u32) {
        self.write(object, offset, reference);
        // SAFETY: tests name fields of live objects.
        unsafe { CardTableBarrierSet::record_write(self.heap.base(), self.field(object, offset)) }
    }

    /// What follows the header, and the length of an array.
    pub fn body(&self, object: u32) -> &[u8] {
        let skipped = if self.read(object, 0) >= OBJECTS { array::ELEMENTS as usize } else { 8 };
        // SAFETY: the object is live, and a collection needs the mutator exclusively.
        unsafe {
            &std::slice::from_raw_parts(self.heap.address(object), self.heap.object_bytes(object) as usize)[skipped..]
        }
    }
}
