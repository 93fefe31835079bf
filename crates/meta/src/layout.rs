//! The memory that machine code reads and writes directly.
//!
//! An engine reserves one range of addresses. Its *base* lives in a pinned register; the heap lies above the base and
//! the engine's tables below it, all within a 32-bit displacement. Code thus holds no absolute address.
//!
//! ```text
//! CARD_TABLE   CONSTANTS   METADATA: routines, entry cells, class records and method data   base: the heap
//! ```
//!
//! A reference is an object's offset from the base, shifted right by [`REFERENCE_SHIFT`]; zero is null.

use crate::{Kind, MethodId, ObjectId};

pub const REFERENCE_SHIFT: u32 = 3;
pub const OBJECT_ALIGNMENT: u32 = 1 << REFERENCE_SHIFT;
/// How far references reach above the base.
pub const HEAP_RANGE: u64 = 1 << (32 + REFERENCE_SHIFT);
/// Null's own memory: this many bytes from the base can be read, and are zero.
pub const NULL_BYTES: u32 = 512;
/// Mirrors never move and lie below this offset, so a static field is a displacement from the base.
pub const MIRROR_RANGE: u32 = 1 << 30;

/// One byte for each card of the heap. A reference store marks the card of the slot that it wrote.
pub const CARD_TABLE: i32 = i32::MIN;
pub const CARD_SHIFT: u32 = 9;
pub const CARD_DIRTY: u8 = 1;

/// How much of eden a thread takes at a time. Each allocation prefetches a little further ahead than this, so that the
/// next buffer is in the cache by the time that it is zeroed.
pub const ALLOCATION_BUFFER_BYTES: u32 = 32 << 10;

/// One reference for each [`ObjectId`], kept current by the collector.
pub const CONSTANTS: i32 = CARD_TABLE + (64 << 20);
pub const MAX_CONSTANTS: u32 = 16 << 20;

/// Class words and all other *metadata offsets* count from here.
pub const METADATA: i32 = CONSTANTS + 4 * MAX_CONSTANTS as i32;
/// The metadata offset of the table of routine addresses.
pub const ROUTINES: u32 = 0;
/// The metadata offset of the table that holds each method's current entry address.
pub const ENTRY_CELLS: u32 = 1024;
pub const MAX_METHODS: u32 = 16 << 20;
/// The metadata offsets left for class records and method data.
pub const RECORDS: std::ops::Range<u32> = ENTRY_CELLS + 8 * MAX_METHODS..METADATA.unsigned_abs();

/// The displacement from the base of a metadata offset.
#[inline]
pub const fn metadata(offset: u32) -> i32 {
    METADATA + offset as i32
}

/// The metadata offset of a method's entry cell.
#[inline]
pub const fn entry_cell(method: MethodId) -> u32 {
    ENTRY_CELLS + 8 * method.0
}

/// The displacement from the base of an object constant's slot.
pub const fn constant_slot(object: ObjectId) -> i32 {
    CONSTANTS + 4 * object.0 as i32
}

/// Objects. A new object's 8-byte header is its class word, zero-extended.
pub mod object {
    /// The class word: the metadata offset of the class's record, a multiple of 8.
    pub const CLASS: i32 = 0;
    /// Set in the class word of a class whose instances have a finalizer.
    pub const HAS_FINALIZER: u32 = 8;
    /// 32 bits of lock state, age and identity hash.
    pub const MARK: i32 = 4;
    pub const HEADER_BYTES: u32 = 8;

    pub const LOCK_MASK: u32 = 0b11;
    /// Locked, and on its owner's lock stack.
    pub const LOCKED: u32 = 0b01;
    /// The monitor is in the runtime's side table; inline code takes the slow path.
    pub const INFLATED: u32 = 0b10;
    pub const AGE_SHIFT: u32 = 2;
    pub const AGE_MASK: u32 = 0b1111 << AGE_SHIFT;
    /// The hash fills the remaining bits, and is zero until it is asked for.
    pub const HASH_SHIFT: u32 = 6;
}

pub mod array {
    use super::{Kind, OBJECT_ALIGNMENT};

    pub const LENGTH: i32 = 8;
    pub const ELEMENTS: i32 = 16;
    /// An array whose elements take this many bytes is left to the heap, which starts them at a multiple of
    /// [`VECTOR_ALIGNMENT`]. Vectors then straddle no cache line in any array of a loop, until a collection moves it.
    pub const LONG_BYTES: u32 = 4 << 10;
    pub const VECTOR_ALIGNMENT: u32 = 32;

    /// The size of an array, header and padding included.
    pub const fn bytes(element: Kind, length: u32) -> u64 {
        (ELEMENTS as u64 + length as u64 * element.bytes() as u64).next_multiple_of(OBJECT_ALIGNMENT as u64)
    }
}

/// Class records. Fields are 32 bits wide, except code addresses.
///
/// `sub` is a subtype of `sup` if the word at offset `sup[CHECK_OFFSET]` of `sub`'s record is `sup` (Click and Rose,
/// "Fast subtype checking in the HotSpot JVM"). If it is not, and that offset lies in [`PRIMARY`](record::PRIMARY),
/// the answer is no. Otherwise it is no if `sub[FILTER]` lacks the bit `sup[FILTER_BIT]`, and else that of
/// [`Routine::IsSubtype`](crate::Routine::IsSubtype). A record's supertypes include the class itself.
pub mod record {
    /// An instance's size in bytes, or zero for an array.
    pub const INSTANCE_BYTES: i32 = 0;
    /// For an array: 1, 2, 4 or 8, plus [`REFERENCE_ELEMENTS`] if it holds references. Zero otherwise.
    pub const ELEMENT_BYTES: i32 = 4;
    pub const REFERENCE_ELEMENTS: u32 = 1 << 8;
    /// For an instance: the metadata offset of a list of the offsets of its reference fields, ended by zero.
    pub const REFERENCE_OFFSETS: i32 = 8;
    /// The [`ClassId`](crate::ClassId).
    pub const ID: i32 = 12;
    /// For an array of references: the class word of its element type.
    pub const ELEMENT_CLASS: i32 = 16;
    /// A reference to the `Class` object.
    pub const MIRROR: i32 = 20;
    /// Not zero once the class is fully initialized.
    pub const INITIALIZED: i32 = 24;
    pub const CHECK_OFFSET: i32 = 28;
    /// The union of `FILTER_BIT` over the secondary supertypes.
    pub const FILTER: i32 = 32;
    /// A mask with one bit set.
    pub const FILTER_BIT: i32 = 36;
    /// 24 bytes that only the runtime interprets.
    pub const PRIVATE: i32 = 40;
    /// Superclasses by depth.
    pub const PRIMARY: i32 = 64;
    pub const PRIMARY_SLOTS: u32 = 8;
    /// All other supertypes, each in its own slot unless another took it first.
    pub const SECONDARY: i32 = PRIMARY + 4 * PRIMARY_SLOTS as i32;
    pub const SECONDARY_SLOTS: u32 = 8;
    /// Interface selectors, indexed by their low bits. A slot is written once, after its entry, and only for a
    /// receiver class that passed the checks of `invokeinterface`.
    pub const SELECTORS: i32 = SECONDARY + 4 * SECONDARY_SLOTS as i32;
    pub const SELECTOR_SLOTS: u32 = 16;
    /// The code address for each slot of `SELECTORS`.
    pub const SELECTOR_ENTRIES: i32 = SELECTORS + 4 * SELECTOR_SLOTS as i32;
    /// The code address for each virtual method.
    pub const VTABLE: i32 = SELECTOR_ENTRIES + 8 * SELECTOR_SLOTS as i32;
}

/// The start of a thread's record, which the other pinned register points to. Fields are 64 bits wide.
pub mod thread {
    /// The next free address of the allocation buffer, and its end, both as references. The buffer is all zeros.
    pub const ALLOCATION_TOP: i32 = 0;
    pub const ALLOCATION_END: i32 = 8;
    /// Method entries and polls take their slow path if the stack pointer is below this, compared unsigned.
    /// The runtime raises it to the maximum to ask for a safepoint.
    pub const STACK_LIMIT: i32 = 16;
    /// A routine's result; at a handler, the exception.
    pub const RESULT: i32 = 24;
    /// A routine's arguments. Of an `int`, a reference or a class word only the low 32 bits count.
    pub const ARGUMENTS: i32 = 32;
    pub const ARGUMENT_SLOTS: u32 = 4;
    /// The offset in this record of the first free slot of the lock stack.
    pub const LOCK_TOP: i32 = 64;
    /// 32-bit references to the objects that this thread has [`LOCKED`](super::object::LOCKED), once for each time;
    /// the entries of one object are adjacent. The two slots before the stack hold zero.
    pub const LOCK_STACK: i32 = 80;
    pub const LOCK_STACK_END: i32 = LOCK_STACK + 4 * 12;
    /// A byte that is set when a call [returns an exception](crate::convention::LISTENER), until its caller clears it.
    pub const THROWN: i32 = LOCK_STACK_END;
}

/// The start of a method's data block, which all its baseline code shares. The rest is that compiler's own, and
/// starts as zeros.
pub mod method_data {
    /// An `i32` that each call decrements; below zero the call goes to [`Routine::EnterHot`](crate::Routine::EnterHot).
    pub const CALLS_LEFT: u32 = 0;
    /// Likewise for loop iterations and [`Routine::LoopHot`](crate::Routine::LoopHot).
    pub const ITERATIONS_LEFT: u32 = 4;
    pub const HEADER_BYTES: u32 = 8;
}
