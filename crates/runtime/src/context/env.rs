//! A thread's record in one runtime.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use sunda_heap::AllocationBuffer;
use sunda_meta::layout::thread;

use crate::arch::x64::{Exit, Transfer};
use crate::classes::Reach;
use crate::execution::{FrameLock, Redirect};
use crate::threads::{OUTSIDE, StackBounds, Stops};
use crate::values::{HandleStack, NativeState};
use crate::{ClassTable, LoaderId, Object, Runtime, Waker};

const LOCK_SLOTS: usize = (thread::LOCK_STACK_END - thread::LOCK_STACK) as usize / 4;

/// The current thread's way into a runtime. While it is at hand, the thread *runs*: no collection can start until it
/// allocates, calls Java, [polls](Self::poll) or [blocks](Self::blocking).
///
/// Other threads touch only its atomics, unless they have stopped it at a safepoint.
#[repr(C)]
pub struct Env {
    pub(crate) buffer: UnsafeCell<AllocationBuffer>,
    pub(crate) stack_limit: AtomicU64,
    pub(crate) result: Cell<u64>,
    pub(crate) arguments: [Cell<u64>; thread::ARGUMENT_SLOTS as usize],
    pub(crate) lock_top: Cell<u64>,
    below_lock_stack: [u32; 2],
    pub(crate) lock_stack: [Cell<u32>; LOCK_SLOTS],
    thrown: Cell<bool>,

    /// The `CpuLevel`, which tells the stubs how wide the vector registers are.
    pub(crate) cpu: u8,
    pub(crate) transfer: Transfer,
    pub(crate) state: AtomicU8,
    /// It enters with a plain store, so a thread that stops it needs a `membarrier`.
    pub(crate) is_unfenced: bool,
    /// Set by this thread's signal handler, until the error is thrown.
    pub(crate) access_fault: AtomicBool,
    pub(crate) stack: StackBounds,
    pub(crate) native: NativeState,
    runtime: *const Runtime,
    id: u64,
    /// The kernel's id for the thread.
    pub(crate) native_id: i32,
    /// The size of all that it has allocated, and of the unused part of its buffer.
    pub(crate) claimed_bytes: Cell<u64>,
    pub(crate) waker: Waker,
    pub(crate) stops: Stops,
    /// The newest call from Java code into the runtime.
    pub(crate) exit: Cell<*mut Exit>,
    pub(crate) redirects: RefCell<Vec<Redirect>>,
    pub(crate) frame_locks: RefCell<Vec<FrameLock>>,
    pub(crate) handles: UnsafeCell<HandleStack>,
    pub(crate) thread_object: Cell<u32>,
    pub(crate) hash_state: Cell<u32>,
    pub(crate) reach: Cell<Reach>,
    /// The classes whose supertypes it is loading.
    pub(crate) defining: RefCell<Vec<(LoaderId, Arc<str>)>>,
    pub(crate) making_exceptions: Cell<u32>,
    /// The unloadable classes that its compilations have been told of.
    pub(crate) pinned_classes: RefCell<Vec<sunda_meta::ClassId>>,
}

const _: () = {
    assert!(offset_of!(Env, buffer) == thread::ALLOCATION_TOP as usize);
    assert!(offset_of!(Env, stack_limit) == thread::STACK_LIMIT as usize);
    assert!(offset_of!(Env, result) == thread::RESULT as usize);
    assert!(offset_of!(Env, arguments) == thread::ARGUMENTS as usize);
    assert!(offset_of!(Env, lock_top) == thread::LOCK_TOP as usize);
    assert!(offset_of!(Env, lock_stack) == thread::LOCK_STACK as usize);
    assert!(offset_of!(Env, thrown) == thread::THROWN as usize);
};

impl Env {
    pub(crate) fn new(runtime: &Runtime, id: u64, is_unfenced: bool, stack: StackBounds) -> Self {
        Self {
            buffer: UnsafeCell::default(),
            stack_limit: AtomicU64::new(u64::MAX),
            result: Cell::new(0),
            arguments: Default::default(),
            lock_top: Cell::new(thread::LOCK_STACK as u64),
            below_lock_stack: [0; 2],
            lock_stack: Default::default(),
            thrown: Cell::new(false),
            cpu: runtime.options.cpu as u8,
            transfer: Transfer::default(),
            state: AtomicU8::new(OUTSIDE),
            is_unfenced,
            access_fault: AtomicBool::new(false),
            stack,
            native: NativeState::new(runtime.library.get_native_interface()),
            runtime,
            id,
            native_id: rustix::thread::gettid().as_raw_pid(),
            claimed_bytes: Cell::new(0),
            waker: Waker::default(),
            stops: Default::default(),
            exit: Cell::new(std::ptr::null_mut()),
            redirects: RefCell::default(),
            frame_locks: RefCell::default(),
            handles: UnsafeCell::new(HandleStack::new()),
            thread_object: Cell::new(0),
            hash_state: Cell::new((id as u32).wrapping_mul(0x9e37_79b9) | 1),
            reach: Cell::new(Reach::Java),
            defining: RefCell::default(),
            making_exceptions: Cell::new(0),
            pinned_classes: RefCell::default(),
        }
    }

    #[inline]
    pub fn runtime(&self) -> &Runtime {
        // SAFETY: an `Env` is lent only for the time that `Runtime::enter` borrows the runtime.
        unsafe { &*self.runtime }
    }

    #[inline]
    pub fn classes(&self) -> &ClassTable {
        &self.runtime().classes
    }

    /// Never zero, and never used again by another thread.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The kernel's id for the thread.
    pub fn get_native_id(&self) -> i32 {
        self.native_id
    }

    /// The size of all objects that the thread has allocated in the heap.
    pub fn get_allocated_bytes(&self) -> u64 {
        // SAFETY: the thread is the current one or is stopped, so no allocation is using the buffer.
        self.claimed_bytes.get() - unsafe { &*self.buffer.get() }.get_unused_bytes()
    }

    /// The `java.lang.Thread`, once the library has set it.
    pub fn thread_object(&self) -> Option<Object> {
        self.hold_nullable(self.thread_object.get())
    }

    pub fn set_thread_object(&self, thread: Object) {
        let is_thread = self.classes().is_assignable(self.class_of(thread), "Ljava/lang/Thread;", LoaderId::BOOT);
        assert!(is_thread, "the object is no java.lang.Thread");
        self.thread_object.set(self.reference(Some(thread)));
    }

    pub fn clear_thread_object(&self) {
        self.thread_object.set(0);
    }
}
