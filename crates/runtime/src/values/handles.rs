//! Handles: the slots through which Rust code holds objects that the collector may move.

use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::Env;

/// An object that is not null. It belongs to one thread, and lasts to the end of the innermost [`Env::scope`],
/// native call or [`Runtime::enter`](crate::Runtime::enter). Any later use panics. [`Env::same`] compares two.
#[derive(Clone, Copy, Debug)]
pub struct Object {
    /// Its index in the thread's [`HandleStack`], plus one.
    position: NonZeroU32,
    /// Tells it from the earlier and later handles at that position.
    serial: u32,
    thread_bound: PhantomData<*const ()>,
}

/// The handles of one thread, oldest first.
pub(crate) struct HandleStack {
    /// The reference and the serial number of each.
    entries: Vec<(u32, u32)>,
    last_serial: u32,
}

impl HandleStack {
    pub fn new() -> Self {
        // The serial numbers of two `Env`s start far apart, so that neither accepts the other's handles.
        static STACK_COUNT: AtomicU32 = AtomicU32::new(0);
        Self { entries: Vec::new(), last_serial: STACK_COUNT.fetch_add(1, Relaxed).wrapping_mul(0x9e37_79b9) }
    }

    #[inline]
    fn push(&mut self, reference: u32) -> Object {
        self.last_serial = self.last_serial.wrapping_add(1);
        self.entries.push((reference, self.last_serial));
        let position = NonZeroU32::new(self.entries.len() as u32).expect("a handle was just added");
        Object { position, serial: self.last_serial, thread_bound: PhantomData }
    }

    #[inline]
    #[track_caller]
    fn get(&self, object: Object) -> u32 {
        match self.entries.get(object.position.get() as usize - 1) {
            Some(&(reference, serial)) if serial == object.serial => reference,
            _ => panic!("a handle is used outside its scope"),
        }
    }

    pub fn list_references(&mut self) -> impl Iterator<Item = &mut u32> {
        self.entries.iter_mut().map(|(reference, _)| reference)
    }
}

/// A handle that any thread of its runtime may use, until the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Global(Arc<GlobalSlot>);

impl Global {
    /// The address of its reference.
    pub(super) fn into_raw(self) -> usize {
        Arc::into_raw(self.0) as usize
    }

    /// # Safety
    /// `address` comes from [`into_raw`](Self::into_raw), and is not used again.
    pub(super) unsafe fn from_raw(address: usize) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Arc::from_raw(address as *const GlobalSlot) })
    }
}

#[derive(Debug)]
#[repr(C)]
pub(crate) struct GlobalSlot {
    pub reference: AtomicU32,
    pub is_weak: bool,
    runtime: std::sync::Weak<crate::Runtime>,
}

impl Env {
    #[inline]
    fn with_handles<R>(&self, work: impl FnOnce(&mut HandleStack) -> R) -> R {
        // SAFETY: the thread is running, so no collector looks, and no `work` in this file comes back here.
        work(unsafe { &mut *self.handles.get() })
    }

    /// Frees the handles that `work` creates. Being `Send`, its result holds none.
    ///
    /// ```compile_fail,E0277
    /// fn escape(env: &sunda_runtime::Env) -> Option<sunda_runtime::Object> {
    ///     env.scope(|| env.thread_object())
    /// }
    /// ```
    #[inline]
    pub fn scope<R: Send>(&self, work: impl FnOnce() -> R) -> R {
        self.run_in_scope(work)
    }

    /// Like [`scope`](Self::scope), for any result. A handle in it panics when it is used.
    #[inline]
    pub(crate) fn run_in_scope<R>(&self, work: impl FnOnce() -> R) -> R {
        let count = self.with_handles(|handles| handles.entries.len());
        let result = work();
        self.with_handles(|handles| handles.entries.truncate(count));
        result
    }

    /// A handle for a current reference that is not null.
    #[inline]
    pub(crate) fn hold(&self, reference: u32) -> Object {
        debug_assert_ne!(reference, 0);
        self.with_handles(|handles| handles.push(reference))
    }

    #[inline]
    pub(crate) fn hold_nullable(&self, reference: u32) -> Option<Object> {
        (reference != 0).then(|| self.hold(reference))
    }

    /// The 32 bits that stand for the object until the next safepoint.
    #[inline]
    pub fn reference(&self, object: Option<Object>) -> u32 {
        object.map_or(0, |object| self.with_handles(|handles| handles.get(object)))
    }

    /// Where the object is until the next safepoint.
    #[inline]
    pub fn address(&self, object: Object) -> *mut u8 {
        self.runtime().heap.address(self.reference(Some(object)))
    }

    #[inline]
    pub fn same(&self, first: impl Into<Option<Object>>, second: impl Into<Option<Object>>) -> bool {
        self.reference(first.into()) == self.reference(second.into())
    }

    pub fn global(&self, object: Object) -> Global {
        self.new_global(object, false)
    }

    /// A handle that does not keep its object alive.
    pub fn weak(&self, object: Object) -> Global {
        self.new_global(object, true)
    }

    fn new_global(&self, object: Object, is_weak: bool) -> Global {
        let runtime = self.runtime();
        let reference = AtomicU32::new(self.reference(Some(object)));
        let slot = Arc::new(GlobalSlot { reference, is_weak, runtime: runtime.this.clone() });
        let mut globals = runtime.roots.globals.lock();
        if globals.len() == globals.capacity() {
            globals.retain(|slot| Arc::strong_count(slot) > 1);
            let live = globals.len();
            globals.reserve(live);
        }
        globals.push(slot.clone());
        Global(slot)
    }

    /// Whether a handle is one of this runtime's.
    pub fn owns(&self, global: &Global) -> bool {
        std::ptr::eq(global.0.runtime.as_ptr(), self.runtime())
    }

    /// `None` if the handle is weak and its object has died.
    #[inline]
    pub fn local(&self, global: &Global) -> Option<Object> {
        assert!(self.owns(global), "the handle belongs to another runtime");
        self.hold_nullable(global.0.reference.load(Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic = "outside its scope"]
    fn a_handle_does_not_name_the_object_that_took_its_slot() {
        let mut stack = HandleStack::new();
        let stale = stack.push(8);
        stack.entries.clear();
        let current = stack.push(16);
        assert_eq!(stack.get(current), 16);
        stack.get(stale);
    }

    #[test]
    #[should_panic = "outside its scope"]
    fn a_handle_is_valid_in_its_own_stack_only() {
        let [mut first, mut second] = [(); 2].map(|()| HandleStack::new());
        second.push(16);
        second.get(first.push(8));
    }
}
