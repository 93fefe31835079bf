//! The locks of methods that are not known to [pair](sunda_bytecode::pairs_monitors) their monitors.
//!
//! As on HotSpot, such a method is never optimized, it may unlock only what it has locked itself, and leaving it with a
//! lock throws `IllegalMonitorStateException`. So its thread lists those locks, the method's own among them.

use super::frames::{Frame, FrameSite};
use crate::arch::x64::ExitRef;
use crate::{Env, Object, Result, Throw};

const ILLEGAL_STATE: &str = "java/lang/IllegalMonitorStateException";

pub(crate) struct FrameLock {
    /// The return slot of the frame that took it.
    frame: *mut u64,
    pub object: u32,
}

impl Env {
    pub(super) fn lock_in_frame(&self, exit: ExitRef, object: Object) -> Result<()> {
        self.lock(object)?;
        let frame = self.calling_frame(exit).return_slot();
        self.frame_locks.borrow_mut().push(FrameLock { frame, object: self.reference(Some(object)) });
        Ok(())
    }

    pub(super) fn unlock_in_frame(&self, exit: ExitRef, object: Object) -> Result<()> {
        let (frame, reference) = (self.calling_frame(exit).return_slot(), self.reference(Some(object)));
        let position = self.frame_locks.borrow().iter().rposition(|it| it.frame == frame && it.object == reference);
        self.frame_locks.borrow_mut().remove(position.ok_or_else(|| Throw::bare(ILLEGAL_STATE))?);
        self.unlock(object)
    }

    /// At a return. The method's handlers may catch the refusal, so its blocks stay locked until the frame is unwound.
    pub(super) fn return_from_frame(&self, exit: ExitRef) -> Result<()> {
        let frame = self.calling_frame(exit);
        if self.is_balanced(frame) { self.unlock_frame(frame) } else { Err(Throw::bare(ILLEGAL_STATE)) }
    }

    /// Releases all that a frame holds. It is an error if that is not just the lock of a synchronized method.
    pub(super) fn unlock_frame(&self, frame: Frame<'_>) -> Result<()> {
        let is_balanced = self.is_balanced(frame);
        let next = || self.frame_locks.borrow_mut().pop_if(|lock| lock.frame == frame.return_slot());
        std::iter::from_fn(next).try_for_each(|lock| self.unlock(self.hold(lock.object)))?;
        if is_balanced { Ok(()) } else { Err(Throw::bare(ILLEGAL_STATE)) }
    }

    fn is_balanced(&self, frame: Frame<'_>) -> bool {
        let FrameSite::Baseline(code, _) = frame.site else { unreachable!("only baseline code lists its locks") };
        // SAFETY: a synchronized method keeps its object there.
        let own = || unsafe { frame.slot(code.frame.lock()).read() } as u32;
        let locks = self.frame_locks.borrow();
        let held = locks.iter().rev().take_while(|lock| lock.frame == frame.return_slot()).map(|lock| lock.object);
        held.eq(self.runtime().method(frame.blob.method).is_synchronized().then(own))
    }

    /// For frames that a termination drops. It releases their monitors with all others.
    pub(super) fn forget_frame_locks(&self, up_to: *mut u64) {
        self.frame_locks.borrow_mut().retain(|lock| lock.frame > up_to);
    }
}
