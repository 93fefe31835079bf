//! The frame that a stub builds when Java code enters the runtime, and the ways back from it.

use std::cell::{Cell, RefCell};

use sunda_meta::convention::{self, Location};
use sunda_meta::{Kind, MethodId, MethodInfo};

use super::stubs;
use crate::{Env, Throw};

/// Saved registers. The return address into the calling frame lies just above.
///
/// It is reached through raw pointers only, since a collection on another thread may rewrite the registers.
#[repr(C)]
pub(crate) struct Exit {
    pub(crate) vectors: [[u64; 8]; 32],
    pub(crate) masks: [u64; 8],
    pub(crate) general: [u64; 16],
    pub(crate) previous: *mut Exit,
    /// A method that is being called and has no frame yet: its arguments are roots.
    pub(crate) callee: Option<MethodId>,
    /// The native method that is running.
    pub(crate) native: Option<MethodId>,
}

/// A thread's newest [`Exit`], or any of a stopped thread.
#[derive(Clone, Copy)]
pub(crate) struct ExitRef(pub(crate) *mut Exit);

impl ExitRef {
    pub fn return_slot(self) -> *mut u64 {
        self.0.wrapping_add(1).cast()
    }

    /// Where a value of the calling frame is.
    pub fn place(self, location: Location) -> *mut u64 {
        // SAFETY: only addresses are computed, within the exit.
        unsafe {
            match location {
                Location::General(register) => &raw mut (*self.0).general[usize::from(register)],
                Location::Vector(register) => &raw mut (*self.0).vectors[usize::from(register)][0],
                Location::Stack(offset) => self.return_slot().wrapping_add(1).wrapping_byte_add(offset as usize),
            }
        }
    }

    pub fn register(self, register: u8) -> u64 {
        // SAFETY: the exit is live.
        unsafe { self.place(Location::General(register)).read() }
    }

    pub fn set_register(self, register: u8, value: u64) {
        // SAFETY: the exit is live.
        unsafe { self.place(Location::General(register)).write(value) }
    }

    /// Where a method's result of this kind is.
    pub fn result(self, kind: Kind) -> *mut u64 {
        self.place(if kind.is_floating() { Location::Vector(0) } else { Location::General(convention::RAX) })
    }

    pub fn arguments(self, method: &MethodInfo) -> impl Iterator<Item = (Kind, *mut u64)> {
        convention::arguments(method.argument_kinds()).map(move |(kind, location)| (kind, self.place(location)))
    }

    pub fn previous(self) -> Option<Self> {
        // SAFETY: the exit is live.
        let previous = unsafe { (*self.0).previous };
        (!previous.is_null()).then_some(Self(previous))
    }

    pub fn callee(self) -> Option<MethodId> {
        // SAFETY: the exit is live.
        unsafe { (*self.0).callee }
    }

    pub fn set_callee(self, method: Option<MethodId>) {
        // SAFETY: the exit is live.
        unsafe { (*self.0).callee = method }
    }

    pub fn native(self) -> Option<MethodId> {
        // SAFETY: the exit is live.
        unsafe { (*self.0).native }
    }

    pub fn set_native(self, method: Option<MethodId>) {
        // SAFETY: the exit is live.
        unsafe { (*self.0).native = method }
    }
}

/// How a stub goes on once it has restored the registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[must_use]
pub(crate) enum Continuation {
    Return,
    /// To the place in the thread's [`Transfer`].
    Jump,
}

/// What a thread's stubs and its Rust code tell each other.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Transfer {
    /// Why Java code is entering the runtime.
    pub(crate) service: Cell<u8>,
    pub(crate) stack_pointer: Cell<u64>,
    pub(crate) target: Cell<u64>,
    /// Where the stub that copies new frames continues.
    pub(crate) target_after_copy: Cell<u64>,
    /// The stack pointer of the newest call from Rust into Java.
    pub(crate) entry: Cell<u64>,
    /// Frames on their way to or from the stack.
    pub(crate) image: RefCell<Vec<u64>>,
    /// An exception that has unwound to the newest call from Rust.
    pub(crate) thrown: RefCell<Option<Throw>>,
}

const RCX: u8 = 1;
const RSI: u8 = 6;
pub(crate) const RDI: u8 = 7;

impl Env {
    pub(crate) fn exits(&self) -> impl Iterator<Item = ExitRef> {
        let newest = self.exit.get();
        std::iter::successors((!newest.is_null()).then_some(ExitRef(newest)), |exit| exit.previous())
    }

    /// Continues at `target`, without the frames below the stack pointer. No safepoint may follow.
    pub(crate) fn jump(&self, stack_pointer: *mut u64, target: u64) -> Continuation {
        self.forget_redirects_below(stack_pointer);
        self.transfer.stack_pointer.set(stack_pointer as u64);
        self.transfer.target.set(target);
        Continuation::Jump
    }

    /// Like `jump`, once `image` has replaced the stack below `top`. It may overlap the Rust frames that are now
    /// running, so a stub copies it after they have returned.
    pub(crate) fn jump_into_frames(&self, exit: ExitRef, top: *mut u64, image: Vec<u64>, target: u64) -> Continuation {
        let bottom = top.wrapping_sub(image.len());
        exit.set_register(RSI, image.as_ptr() as u64);
        exit.set_register(RDI, bottom as u64);
        exit.set_register(RCX, image.len() as u64);
        self.transfer.image.replace(image);
        self.transfer.target_after_copy.set(target);
        let continuation = self.jump(top, stubs::copy_frames());
        self.transfer.stack_pointer.set(bottom as u64);
        continuation
    }
}

/// The reasons for an exit besides the routines, which go by their indices.
pub(crate) struct Service;

impl Service {
    pub const DIRECT_MISS: u8 = 0xf0;
    pub const VIRTUAL_MISS: u8 = 0xf1;
    pub const NATIVE: u8 = 0xf2;
    pub const REDIRECTED: u8 = 0xf3;
    pub const NATIVE_THROW: u8 = 0xf4;
}
