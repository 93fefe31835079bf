//! References as native code holds them: JNI's `jobject`.

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::{Env, Global, Object, Throw};

const TAG_BITS: usize = 2;
const TAG_MASK: usize = (1 << TAG_BITS) - 1;
/// The address of an argument's slot on the stack.
const ARGUMENT_TAG: usize = 0;
/// The address of a global slot.
const WEAK_TAG: usize = 1;
const GLOBAL_TAG: usize = 2;
/// An index into the thread's [`LocalReferences`].
const LOCAL_TAG: usize = 3;

/// The owner while there is no frame of local references. A thread without Java frames has the owner zero.
const NO_OWNER: usize = usize::MAX;

/// Null, or a tagged slot that the collector updates. Only native code and an [`Env`] can create one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct NativeReference(usize, PhantomData<*const ()>);

/// The discriminants are those of `jobjectRefType`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(i32)]
pub enum ReferenceType {
    #[default]
    Invalid,
    Local,
    Global,
    Weak,
}

impl NativeReference {
    pub const NULL: Self = Self(0, PhantomData);

    /// # Safety
    /// `bits` is a `jobject` that is valid on this thread.
    pub const unsafe fn from_bits(bits: usize) -> Self {
        Self(bits, PhantomData)
    }

    pub fn get_type(self) -> ReferenceType {
        match self.0 & TAG_MASK {
            ARGUMENT_TAG if self.0 == 0 => ReferenceType::Invalid,
            WEAK_TAG => ReferenceType::Weak,
            GLOBAL_TAG => ReferenceType::Global,
            _ => ReferenceType::Local,
        }
    }

    /// Frees a global or weak reference, and ignores any other.
    ///
    /// # Safety
    /// No copy of it is used again.
    pub unsafe fn delete_global(self) {
        if matches!(self.0 & TAG_MASK, WEAK_TAG | GLOBAL_TAG) {
            // SAFETY: these tags are given only to the result of `into_raw`.
            drop(unsafe { Global::from_raw(self.0 & !TAG_MASK) });
        }
    }
}

struct LocalFrame {
    /// The address of the exit of the native call.
    owner: usize,
    first_slot: usize,
    first_free: usize,
    /// `PushLocalFrame` created it.
    is_explicit: bool,
}

/// A native call gets its first frame when it first needs one, so that most calls need none.
#[derive(Default)]
pub(crate) struct LocalReferences {
    /// Zero marks a deleted reference.
    pub slots: Vec<u32>,
    /// The deleted slots, grouped by frame.
    free: Vec<u32>,
    frames: Vec<LocalFrame>,
}

impl LocalReferences {
    fn push_frame(&mut self, owner: usize, is_explicit: bool) {
        self.frames.push(LocalFrame { owner, first_slot: self.slots.len(), first_free: self.free.len(), is_explicit });
    }

    /// Pops the top frame if it `is_selected`, and returns whether it did.
    fn pop_frame(&mut self, is_selected: impl FnOnce(&mut LocalFrame) -> bool) -> bool {
        let Some(frame) = self.frames.pop_if(is_selected) else { return false };
        self.slots.truncate(frame.first_slot);
        self.free.truncate(frame.first_free);
        true
    }

    #[inline]
    fn add(&mut self, reference: u32) -> usize {
        let first_free = self.frames.last().map_or(0, |frame| frame.first_free);
        if self.free.len() > first_free
            && let Some(index) = self.free.pop()
        {
            self.slots[index as usize] = reference;
            return index as usize;
        }
        self.slots.push(reference);
        self.slots.len() - 1
    }

    #[inline]
    fn delete(&mut self, index: usize) {
        let was_used = self.slots.get_mut(index).is_some_and(|slot| std::mem::take(slot) != 0);
        if was_used && self.frames.last().is_some_and(|frame| index >= frame.first_slot) {
            self.free.push(index as u32);
        }
    }
}

/// What a thread keeps for native code. Its address is the `JNIEnv*`.
#[repr(C)]
pub(crate) struct NativeState {
    /// The table of JNI functions.
    interface: *const (),
    /// The address of the thread's `errno`.
    pub errno: *const i32,
    /// The owner of the top frame. The stub of a native call compares it with its own exit.
    pub owner: Cell<usize>,
    /// The number of movable arrays whose addresses native code holds. While it has any, the thread keeps running.
    pub critical_count: Cell<u32>,
    /// The thread's state before the first of those arrays.
    pub state_before_critical: Cell<u8>,
    /// Native code has attached the thread, and has not detached it.
    pub is_attached: Cell<bool>,
    pub pending: Cell<Option<Throw>>,
    pub locals: UnsafeCell<LocalReferences>,
}

impl NativeState {
    pub fn new(interface: *const ()) -> Self {
        let (critical_count, state_before_critical, is_attached, pending, locals) = Default::default();
        let owner = Cell::new(NO_OWNER);
        // SAFETY: it only returns an address.
        let errno = unsafe { libc::__errno_location() };
        Self { interface, errno, owner, critical_count, state_before_critical, is_attached, pending, locals }
    }
}

impl Env {
    #[inline]
    fn with_locals<R>(&self, work: impl FnOnce(&mut LocalReferences) -> R) -> R {
        // SAFETY: the thread is running, so no collector reads them, and no `work` in this file comes back here.
        work(unsafe { &mut *self.native.locals.get() })
    }

    /// Gives the current native call a frame, so that its stub has the runtime complete it.
    #[inline]
    pub(crate) fn require_local_frame(&self) {
        let owner = self.exit.get() as usize;
        if self.native.owner.replace(owner) != owner {
            self.with_locals(|locals| locals.push_frame(owner, false));
        }
    }

    /// Frees the local references of the current native call.
    #[inline]
    pub(crate) fn release_local_frames(&self) {
        let owner = self.exit.get() as usize;
        if self.native.owner.get() == owner {
            self.native.owner.set(self.with_locals(|locals| {
                while locals.pop_frame(|frame| frame.owner == owner) {}
                locals.frames.last().map_or(NO_OWNER, |frame| frame.owner)
            }));
        }
    }

    pub fn push_local_frame(&self) {
        self.require_local_frame();
        self.with_locals(|locals| locals.push_frame(self.exit.get() as usize, true));
    }

    /// Does nothing unless the current native call has pushed a frame.
    pub fn pop_local_frame(&self) {
        let owner = self.exit.get() as usize;
        self.with_locals(|locals| locals.pop_frame(|frame| frame.owner == owner && frame.is_explicit));
    }

    /// The 32 bits that stand for the object until the next safepoint.
    #[inline]
    pub(crate) fn read_native_reference(&self, reference: NativeReference) -> u32 {
        match reference.0 {
            0 => 0,
            bits if bits & TAG_MASK == LOCAL_TAG => {
                self.with_locals(|locals| locals.slots.get(bits >> TAG_BITS).copied().unwrap_or(0))
            }
            // SAFETY: with any other tag, a valid reference is the address of a slot.
            bits => unsafe { AtomicU32::from_ptr((bits & !TAG_MASK) as *mut u32) }.load(Relaxed),
        }
    }

    /// `None` for null, and for a weak reference whose object has died.
    #[inline]
    pub fn resolve(&self, reference: NativeReference) -> Option<Object> {
        self.hold_nullable(self.read_native_reference(reference))
    }

    /// A reference that is valid until the current native call returns, or its top frame is popped.
    #[inline]
    pub fn new_local_reference(&self, object: Option<Object>) -> NativeReference {
        if object.is_none() {
            return NativeReference::NULL;
        }
        self.require_local_frame();
        let reference = self.reference(object);
        NativeReference(self.with_locals(|locals| locals.add(reference)) << TAG_BITS | LOCAL_TAG, PhantomData)
    }

    #[inline]
    pub fn delete_local_reference(&self, reference: NativeReference) {
        if reference.0 & TAG_MASK == LOCAL_TAG {
            self.with_locals(|locals| locals.delete(reference.0 >> TAG_BITS));
        }
    }

    pub fn new_global_reference(&self, object: Object, is_weak: bool) -> NativeReference {
        let (global, tag) = if is_weak { (self.weak(object), WEAK_TAG) } else { (self.global(object), GLOBAL_TAG) };
        NativeReference(global.into_raw() | tag, PhantomData)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deleting_in_any_order_bounds_the_slot_count() {
        let mut locals = LocalReferences::default();
        locals.push_frame(1, false);
        let mut previous = locals.add(8);
        for _ in 0..1000 {
            let next = locals.add(16);
            locals.delete(std::mem::replace(&mut previous, next));
        }
        assert_eq!(locals.slots.len(), 2);
    }

    #[test]
    fn a_frame_does_not_reuse_the_slots_of_an_outer_frame() {
        let mut locals = LocalReferences::default();
        locals.push_frame(1, false);
        let [first, second] = [8, 16].map(|reference| locals.add(reference));
        locals.delete(first);
        locals.push_frame(1, true);
        locals.delete(second);
        assert_eq!(locals.add(24), 2);
        assert!(locals.pop_frame(|frame| frame.is_explicit));
        assert_eq!(locals.slots, [0, 0]);
        assert_eq!(locals.add(32), first);
    }
}
