//! The common cases of the hottest natives, on bare references and class records, for use in [leaves](crate::Leaf).
//!
//! None stops at a safepoint. `None` means that the case is not a common one, and that the ordinary way must decide.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use sunda_heap::Request;
use sunda_meta::ClassId;
use sunda_meta::layout::{array, object, record};

use super::arrays::check_length;
use crate::classes::{ARRAY_CLASS, MIRRORED_CLASS};
use crate::{Class, Env};

/// A thread inside a leaf, which passes no safepoint. Only machine code can give one to a function of another crate.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Quick<'a>(pub(super) &'a Env);

/// A reference as machine code holds it: null, or an object until the next safepoint. Only a leaf can get one, as an
/// argument or from its [`Quick`].
///
/// ```compile_fail,E0423
/// let forged = sunda_runtime::RawReference(8, std::marker::PhantomData);
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct RawReference(pub(super) u32, PhantomData<*const ()>);

impl RawReference {
    pub const NULL: Self = Self::new(0);

    pub(super) const fn new(bits: u32) -> Self {
        Self(bits, PhantomData)
    }

    /// # Safety
    /// `bits` is zero, or was read from a reference's slot in this leaf.
    pub const unsafe fn from_bits(bits: u32) -> Self {
        Self::new(bits)
    }

    pub const fn to_bits(self) -> u32 {
        self.0
    }
}

impl<'a> Quick<'a> {
    #[inline]
    pub(super) fn at(self, reference: u32, offset: usize) -> *mut u8 {
        self.0.runtime().heap.address(reference).wrapping_add(offset)
    }

    #[inline]
    pub(super) fn word(self, reference: u32, offset: usize) -> Option<u32> {
        // SAFETY: the reference is current, and callers name a word that an object of its type has.
        (reference != 0).then(|| unsafe { AtomicU32::from_ptr(self.at(reference, offset).cast()) }.load(Relaxed))
    }

    #[inline]
    pub(super) fn class_word(self, reference: u32) -> Option<u32> {
        self.word(reference, object::CLASS as usize)
    }

    #[inline]
    pub(super) fn record(self, class_word: u32, field: i32) -> u32 {
        self.0.runtime().classes.metadata.record(class_word, field).load(Relaxed)
    }

    #[inline]
    fn mirrored_word(self, mirror: RawReference) -> Option<u32> {
        self.get_mirrored_class(mirror).map(|class| class.word)
    }

    /// The width of an element in bytes, or zero if the class is not an array's.
    #[inline]
    pub(super) fn element_bytes(self, class_word: u32) -> usize {
        (self.record(class_word, record::ELEMENT_BYTES) & !record::REFERENCE_ELEMENTS) as usize
    }

    #[inline]
    pub(super) fn is_subtype(self, sub: u32, sup: u32) -> bool {
        self.0.runtime().classes.metadata.is_subtype(sub, sup)
    }

    #[inline]
    pub(super) fn allocate(self, request: Request) -> Option<u32> {
        // SAFETY: the thread is running, so the buffer is its own; the request names a loaded class.
        unsafe { self.0.runtime().heap.allocate(&mut *self.0.buffer.get(), &self.0.claimed_bytes, request) }
    }

    /// The class that `mirror` stands for, if it is a `Class` object.
    #[inline]
    pub fn get_mirrored_class(self, mirror: RawReference) -> Option<&'a Class> {
        let runtime = self.0.runtime();
        self.class_word(mirror.0).filter(|&word| word == runtime.core().class_word)?;
        Some(runtime.class(ClassId(self.word(mirror.0, MIRRORED_CLASS as usize)?)))
    }

    /// `Class.isInstance`.
    #[inline]
    pub fn is_instance(self, mirror: RawReference, object: RawReference) -> bool {
        self.class_word(object.0).zip(self.mirrored_word(mirror)).is_some_and(|(sub, sup)| self.is_subtype(sub, sup))
    }

    /// `Class.isAssignableFrom`.
    #[inline]
    pub fn is_assignable(self, mirror: RawReference, other: RawReference) -> Option<bool> {
        Some(mirror == other || self.is_subtype(self.mirrored_word(other)?, self.mirrored_word(mirror)?))
    }

    /// Whether `Object.<init>` has to register an object.
    #[inline]
    pub fn has_finalizer(self, object: RawReference) -> bool {
        self.class_word(object.0).is_some_and(|word| word & object::HAS_FINALIZER != 0)
    }

    /// `Object.getClass`.
    #[inline]
    pub fn mirror_of(self, object: RawReference) -> Option<RawReference> {
        self.class_word(object.0).map(|word| RawReference::new(self.record(word, record::MIRROR)))
    }

    /// `System.identityHashCode`.
    #[inline]
    pub fn get_identity_hash(self, object: RawReference) -> i32 {
        match self.word(object.0, object::MARK as usize).map(|mark| mark >> object::HASH_SHIFT) {
            Some(0) => self.0.scope(|| self.0.identity_hash(self.0.hold(object.0))),
            hash => hash.unwrap_or(0) as i32,
        }
    }

    /// `Thread.currentThread`.
    #[inline]
    pub fn thread_object(self) -> Option<RawReference> {
        Some(self.0.thread_object.get()).filter(|&thread| thread != 0).map(RawReference::new)
    }

    /// `Array.getLength`.
    #[inline]
    pub fn array_length(self, array: RawReference) -> Option<u32> {
        (self.element_bytes(self.class_word(array.0)?) != 0).then(|| self.word(array.0, array::LENGTH as usize))?
    }

    /// `Array.newInstance`.
    #[inline]
    pub fn new_array(self, element_mirror: RawReference, length: i32) -> Option<RawReference> {
        let class = Some(self.record(self.mirrored_word(element_mirror)?, ARRAY_CLASS)).filter(|&word| word != 0)?;
        self.allocate(Request::array(class, check_length(length).ok()?)).map(RawReference::new)
    }

    /// `Object.notify` and `notifyAll`: nobody waits for a monitor that is not inflated.
    #[inline]
    pub fn notify(self, monitor: RawReference) -> Option<()> {
        let is_thin = self.word(monitor.0, object::MARK as usize)? & object::INFLATED == 0;
        (is_thin && self.0.locked_objects().iter().any(|slot| slot.get() == monitor.0)).then_some(())
    }

    /// The value of the base register.
    #[inline]
    pub fn get_heap_base(self) -> *mut u8 {
        self.0.runtime().heap.base()
    }

    /// The address that `Unsafe` means by `base` and `offset`, which for null is the offset itself.
    #[inline]
    pub fn get_address(self, base: RawReference, offset: i64) -> *mut u8 {
        if base == RawReference::NULL { offset as *mut u8 } else { self.at(base.0, 0).wrapping_offset(offset as isize) }
    }

    /// The address of `length` elements from index `start` on, if `array` has them and they are primitives of the size
    /// of `T`. Other threads may write them at any time, so no Rust reference may point there but to atomics.
    #[inline]
    pub fn locate_elements<T>(self, array: RawReference, start: i32, length: i32) -> Option<*mut T> {
        let (start, length) = (usize::try_from(start).ok()?, usize::try_from(length).ok()?);
        self.class_word(array.0).filter(|&word| self.record(word, record::ELEMENT_BYTES) as usize == size_of::<T>())?;
        let first = self.at(array.0, array::ELEMENTS as usize + start * size_of::<T>()).cast();
        (start + length <= self.array_length(array)? as usize).then_some(first)
    }
}
