//! How much of a thread's stack Java may use.

use std::cell::Cell;

use crate::os::linux::stack_end;
use crate::values::STACK_OVERFLOW;
use crate::{Env, Result, Throw};

/// What Java's limit leaves for unchecked frames, the runtime, natives and the baseline compiler.
const RESERVED_BYTES: u64 = 256 << 10;
/// How much of that an exception's constructor may take, so that a stack overflow can be reported.
const SPARE_BYTES: u64 = 96 << 10;
/// How far below Java's limit the runtime's own recursion may go.
const RECURSION_BYTES: u64 = 32 << 10;
/// How far [`Env::with_reserves`] lowers Java's limit, if the stack is large enough.
const INITIALIZATION_BYTES: u64 = 256 << 10;
pub(super) const DEFAULT_STACK_BYTES: u64 = 8 << 20;
/// A requested stack size is a hint, and is clamped to this range.
const MIN_JAVA_BYTES: u64 = 128 << 10;
const MAX_JAVA_BYTES: u64 = 1 << 30;

/// The size of a native stack on which Java may use `java_bytes`.
pub(super) fn get_native_stack_bytes(java_bytes: u64) -> usize {
    (java_bytes.clamp(MIN_JAVA_BYTES, MAX_JAVA_BYTES) + INITIALIZATION_BYTES + RESERVED_BYTES) as usize
}

pub(crate) struct StackBounds {
    normal: u64,
    /// Replaces `normal` while `uses_reserves` is set.
    lowered: u64,
    uses_reserves: Cell<bool>,
    current: Cell<u64>,
}

#[inline(always)]
fn stack_pointer() -> u64 {
    let marker = 0u8;
    std::ptr::from_ref(&marker) as u64
}

impl StackBounds {
    pub fn of_this_thread(java_bytes: u64) -> Self {
        let here = stack_pointer();
        let end = stack_end().unwrap_or(here.saturating_sub(2 * RESERVED_BYTES));
        let floor = end + RESERVED_BYTES;
        // A small host thread gives up no more than an eighth of what Java could use.
        let withheld_bytes = (here.saturating_sub(floor) / 8).min(INITIALIZATION_BYTES);
        let normal = (floor + withheld_bytes).max(here.saturating_sub(java_bytes.max(MIN_JAVA_BYTES)));
        let lowered = floor.max(normal - INITIALIZATION_BYTES);
        Self { normal, lowered, uses_reserves: Cell::new(false), current: Cell::new(normal) }
    }
}

impl Env {
    /// The limit that machine code sees while no safepoint is asked for.
    #[inline]
    pub(crate) fn real_stack_limit(&self) -> u64 {
        self.stack.current.get()
    }

    /// Frames that the runtime builds for Java must not reach below this.
    #[inline]
    pub(crate) fn last_stack_limit(&self) -> u64 {
        self.real_stack_limit() - RECURSION_BYTES
    }

    /// The check that starts a method: the stack has room, and no safepoint or termination is asked for.
    #[inline(always)]
    pub(crate) fn is_clear_to_run(&self) -> bool {
        stack_pointer() >= self.stack_limit.load(std::sync::atomic::Ordering::Acquire)
    }

    /// For Rust code whose depth of recursion its input decides.
    #[inline]
    pub fn check_stack(&self) -> Result<()> {
        if stack_pointer() < self.last_stack_limit() { Err(Throw::bare(STACK_OVERFLOW)) } else { Ok(()) }
    }

    /// For work that must not fail just because Java has used up its stack.
    pub(crate) fn with_spare_stack_if_short<R>(&self, work: impl FnOnce() -> R) -> R {
        if self.has_stack(0) { work() } else { self.with_spare_stack(work) }
    }

    /// Whether this much is left above Java's limit.
    pub fn has_stack(&self, bytes: u64) -> bool {
        stack_pointer() >= self.real_stack_limit() + bytes
    }

    pub(crate) fn with_spare_stack<R>(&self, work: impl FnOnce() -> R) -> R {
        let limit = if self.uses_reserves() { self.stack.lowered } else { self.stack.normal };
        self.with_stack_limit(limit - SPARE_BYTES, work)
    }

    /// Lets `work` exceed the limits of the stack and of the heap by a bounded amount.
    ///
    /// It is for the library's lazy initialization, which cannot be retried, and which HotSpot does before the program
    /// can have used up either.
    pub fn with_reserves<R>(&self, work: impl FnOnce() -> R) -> R {
        let outer = self.stack.uses_reserves.replace(true);
        let result = self.with_stack_limit(self.real_stack_limit().min(self.stack.lowered), work);
        self.stack.uses_reserves.set(outer);
        result
    }

    pub(crate) fn uses_reserves(&self) -> bool {
        self.stack.uses_reserves.get()
    }

    fn with_stack_limit<R>(&self, limit: u64, work: impl FnOnce() -> R) -> R {
        let outer = self.stack.current.replace(limit);
        self.reset_stack_limit();
        let result = work();
        self.stack.current.set(outer);
        self.reset_stack_limit();
        result
    }
}
