//! Unwinding by table. It stops at the newest call from Rust, where the exception becomes a `Result`.

use std::ops::ControlFlow::{self, Break, Continue};

use sunda_meta::{BaselineCode, BaselineSite, BaselineSiteKind, OnException, Position, Reason};

use super::frames::{Frame, FrameSite};
use crate::arch::x64::{Continuation, ExitRef};
use crate::{Env, Object, Result, Termination, Throw};

impl Env {
    pub(super) fn unwind(&self, exit: ExitRef, throw: Throw) -> Continuation {
        if self.frame_at(exit.return_slot()).is_none() {
            return self.leave_java(exit, throw);
        }
        match self.exception(throw) {
            Ok(exception) => self.unwind_object(exit, exception),
            Err(terminated) => self.leave_java(exit, terminated),
        }
    }

    pub(super) fn unwind_object(&self, exit: ExitRef, exception: Object) -> Continuation {
        self.unwind_from(exit, exit.return_slot(), exception).unwrap_or_else(|throw| self.leave_java(exit, throw))
    }

    /// For what a frame needs in order to go on at all. An exception in its place would pass the frame's `finally`
    /// blocks by and leave its monitors locked, so a failure ends the runtime, which releases them.
    pub(super) fn indispensable<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|throw| {
            if !matches!(throw, Throw::Terminated) {
                self.runtime().terminate(Termination::Exhausted);
            }
            Throw::Terminated
        })
    }

    /// Drops every frame above the newest call from Rust.
    pub(super) fn leave_java(&self, exit: ExitRef, throw: Throw) -> Continuation {
        if matches!(throw, Throw::Terminated) {
            self.assess_stop();
        }
        let slot = self.frames_above(exit).last().map_or(exit.return_slot(), Frame::return_slot);
        self.forget_frame_locks(slot);
        self.return_to_rust(slot, throw)
    }

    fn return_to_rust(&self, slot: *mut u64, throw: Throw) -> Continuation {
        self.transfer.thrown.replace(Some(throw));
        // SAFETY: the slot holds the return address of that call.
        self.jump(slot.wrapping_add(1), unsafe { slot.read() })
    }

    /// Throws in the frame that continues at this slot. The only error is termination.
    pub(super) fn unwind_from(&self, exit: ExitRef, mut slot: *mut u64, mut exception: Object) -> Result<Continuation> {
        while let Some(frame) = self.frame_at(slot) {
            let outcome = match frame.site {
                FrameSite::Baseline(code, site) => self.throw_in_baseline(frame, code, site, exception)?,
                FrameSite::Optimized(_, site) => match site.on_exception {
                    OnException::Unwind => Continue(exception),
                    OnException::Handler(offset) if !frame.blob.is_invalid() => {
                        self.set_result(exception);
                        Break(self.jump(frame.stack_pointer(), frame.blob.start + u64::from(offset)))
                    }
                    OnException::Handler(_) | OnException::Rethrow => {
                        self.deoptimize_and_throw(exit, frame, exception)?
                    }
                    OnException::Retry => Break(self.deoptimize_and_retry(exit, frame)?),
                },
            };
            match outcome {
                Break(continuation) => return Ok(continuation),
                Continue(next) => (exception, slot) = (next, frame.return_slot()),
            }
        }
        Ok(self.return_to_rust(slot, self.throw(exception)))
    }

    fn throw_in_baseline(
        &self,
        frame: Frame<'_>,
        code: &BaselineCode,
        site: BaselineSite,
        mut exception: Object,
    ) -> Result<ControlFlow<Continuation, Object>> {
        if site.kind == BaselineSiteKind::MethodLock {
            return Ok(Continue(exception));
        }
        let method = frame.blob.method;
        if let Some(handler) = self.find_handler(Position { method, bci: site.bci }, &mut exception)? {
            let entry = frame.blob.entry_at(handler).map_or_else(
                || self.indispensable(self.complete_baseline_code(Position { method, bci: handler })),
                Ok,
            )?;
            // SAFETY: a method with a handler has an operand slot.
            unsafe { frame.slot(code.frame.operand(0)).write(self.reference(Some(exception)).into()) };
            self.set_result(exception);
            return Ok(Break(self.jump(frame.stack_pointer(), entry)));
        }
        if code.lists_locks {
            exception = self.unlock_frame(frame).map_or_else(|throw| self.exception(throw), |()| Ok(exception))?;
        } else if self.runtime().method(method).is_synchronized() {
            // SAFETY: a synchronized method keeps its object there.
            let monitor = self.hold(unsafe { frame.slot(code.frame.lock()).read() } as u32);
            exception = self.unlock_while_throwing(monitor, exception)?;
        }
        Ok(Continue(exception))
    }

    /// The exception that goes on: the one that unlocking threw, if any.
    pub(super) fn unlock_while_throwing(&self, monitor: Object, exception: Object) -> Result<Object> {
        self.unlock(monitor).map_or_else(|throw| self.exception(throw), |()| Ok(exception))
    }

    /// The index of the handler for an exception at a position. If a class that is caught there cannot be resolved,
    /// that error takes the exception's place.
    pub(super) fn find_handler(&self, at: Position, exception: &mut Object) -> Result<Option<u32>> {
        let runtime = self.runtime();
        runtime.log_failure(at, Reason::Exception);
        let body = runtime.classes.bytecode(at.method).expect("a frame's method has bytecode");
        for handler in body.code.handlers.iter().filter(|handler| handler.covers(at.bci)) {
            let resolve =
                |index| self.with_spare_stack_if_short(|| self.resolve_class(runtime.method(at.method).version, index));
            match handler.catch_type.map(resolve).transpose() {
                Ok(Some(class)) if !self.is_instance(*exception, class) => {}
                Ok(_) => return Ok(Some(handler.handler)),
                Err(throw) => *exception = self.exception(throw)?,
            }
        }
        Ok(None)
    }
}
