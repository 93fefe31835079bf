//! Replacing an optimized frame by the baseline frames that its frame state describes.
//!
//! Removed objects are made, values are read into handles, and baseline code is compiled, all of which may
//! collect, while the old frame still stands. Only then are the new frames written, to a buffer that a stub copies
//! over the old one.

use std::cmp::Reverse;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::atomic::Ordering;

use sunda_bytecode::{BytecodeStream, Instruction};
use sunda_meta::{BoxCache, Constant, Kind, OnException, OptimizedCode, Position, Reason, Resume, Site, StateValue};

use super::frames::{Frame, FrameSite};
use crate::arch::x64::stubs;
use crate::arch::x64::{Continuation, ExitRef};
use crate::threads::World;
use crate::{Env, Object, Result, Value};

/// A return address that was replaced, so that invalid code is never returned to.
pub(crate) struct Redirect {
    slot: *mut u64,
    original: u64,
}

/// A bytecode frame, off the stack. A dead slot is `Void`.
struct VirtualFrame {
    position: Position,
    resume: Resume,
    locals: Vec<Value>,
    operands: Vec<Value>,
    monitor: Option<Object>,
}

fn optimized<'a>(frame: Frame<'a>) -> (&'a OptimizedCode, &'a Site) {
    let FrameSite::Optimized(code, site) = frame.site else { unreachable!("only optimized code is deoptimized") };
    (code, site)
}

impl Env {
    /// Makes sure that no thread goes on in code whose assumptions are broken.
    pub(crate) fn redirect_invalid_frames(&self) {
        if self.runtime().code.has_invalid_frames.load(Ordering::Acquire) {
            self.stop_world(|world| self.redirect_invalid_frames_of(world));
        }
    }

    pub(crate) fn redirect_invalid_frames_of(&self, world: &World) {
        if self.runtime().code.has_invalid_frames.swap(false, Ordering::AcqRel) {
            world.threads().for_each(|thread| thread.redirect_frames(|frame| frame.blob.is_invalid()));
        }
    }

    /// Has each chosen optimized frame of this thread deoptimized when it is returned to.
    pub(super) fn redirect_frames(&self, mut is_chosen: impl FnMut(Frame<'_>) -> bool) {
        let mut added = Vec::new();
        for frame in self.exits().flat_map(|exit| self.frames_above(exit)) {
            if matches!(frame.site, FrameSite::Optimized(_, site) if !site.frames.is_empty()) && is_chosen(frame) {
                // SAFETY: the thread is in the runtime or stopped, and the slot is one of its return addresses.
                let original = unsafe { frame.resume_slot.replace(stubs::redirected()) };
                if original != stubs::redirected() {
                    added.push(Redirect { slot: frame.resume_slot, original });
                }
            }
        }
        let mut redirects = self.redirects.borrow_mut();
        redirects.append(&mut added);
        redirects.sort_by_key(|redirect| Reverse(redirect.slot));
    }

    pub(super) fn original_return_address(&self, slot: *mut u64) -> u64 {
        let redirects = self.redirects.borrow();
        redirects[redirects.partition_point(|redirect| redirect.slot > slot)].original
    }

    pub(crate) fn forget_redirects_below(&self, stack_pointer: *mut u64) {
        let mut redirects = self.redirects.borrow_mut();
        while redirects.pop_if(|redirect| redirect.slot < stack_pointer).is_some() {}
    }

    pub(super) fn return_to_invalid_code(&self, exit: ExitRef) -> Result<Continuation> {
        // SAFETY: the stub's own call took the slot that the return had popped; this undoes it.
        unsafe { exit.return_slot().write(stubs::redirected()) };
        let frame = self.calling_frame(exit);
        let (code, site) = optimized(frame);
        let innermost = code.safepoints.frames(site).last().expect("a redirected site has a frame state");
        let kind = if innermost.resume == Resume::During { self.result_kind(innermost.position) } else { Kind::Void };
        // SAFETY: a call that returned left its result there.
        let result = self.decode(kind, unsafe { exit.result(kind).read() });
        self.trace(frame, "its assumptions no longer hold");
        self.replace_frame(exit, frame, result)
    }

    pub(super) fn fail_guard(&self, exit: ExitRef) -> Result<Continuation> {
        let frame = self.calling_frame(exit);
        let speculation = optimized(frame).1.speculation;
        self.trace(
            frame,
            speculation.map(|it| it.reason).as_ref().map_or(&"asked for" as &dyn std::fmt::Debug, |it| it),
        );
        if let Some(speculation) = speculation {
            self.runtime().log_failure(speculation.position, speculation.reason);
            self.runtime().retire(frame.blob);
        }
        self.replace_frame(exit, frame, Value::Void)
    }

    pub(super) fn deoptimize_and_retry(&self, exit: ExitRef, frame: Frame<'_>) -> Result<Continuation> {
        self.trace(frame, "an instruction threw");
        self.replace_frame(exit, frame, Value::Void)
    }

    /// The frame is replaced, or else it is gone and an exception goes on.
    pub(super) fn deoptimize_and_throw(
        &self,
        exit: ExitRef,
        frame: Frame<'_>,
        mut exception: Object,
    ) -> Result<ControlFlow<Continuation, Object>> {
        let (code, site) = optimized(frame);
        self.trace(frame, Reason::Exception);
        if site.on_exception == OnException::Rethrow {
            code.safepoints
                .frames(site)
                .iter()
                .for_each(|it| self.runtime().log_failure(it.position, Reason::Exception));
            self.runtime().retire(frame.blob);
        }
        let mut frames = self.indispensable(self.read_frames(exit, frame))?;
        while let Some(mut innermost) = frames.pop() {
            if let Some(handler) = self.find_handler(innermost.position, &mut exception)? {
                (innermost.position.bci, innermost.resume) = (handler, Resume::Before);
                innermost.operands = vec![exception.into()];
                frames.push(innermost);
                return self.push_frames(exit, frame, &frames).map(Break);
            }
            if let Some(monitor) = innermost.monitor {
                exception = self.unlock_while_throwing(monitor, exception)?;
            }
        }
        Ok(Continue(exception))
    }

    /// `result` is that of the instruction in progress, if one is.
    fn replace_frame(&self, exit: ExitRef, frame: Frame<'_>, result: Value) -> Result<Continuation> {
        let mut frames = self.indispensable(self.read_frames(exit, frame))?;
        let innermost = frames.last_mut().expect("a site that deoptimizes has a frame state");
        if innermost.resume == Resume::During {
            let body = self.classes().bytecode(innermost.position.method).expect("a frame's method has bytecode");
            let mut stream = BytecodeStream::at(&body.code.bytes, innermost.position.bci);
            stream.next();
            (innermost.position.bci, innermost.resume) = (stream.next_bci(), Resume::Before);
            innermost.operands.extend([result, Value::Void].into_iter().take(result.kind().slots()));
        }
        self.push_frames(exit, frame, &frames)
    }

    fn result_kind(&self, at: Position) -> Kind {
        let runtime = self.runtime();
        let Instruction::Invoke(_, index) = runtime.classes.instruction(at) else { return Kind::Void };
        let descriptor = runtime.classes.bytecode(at.method).and_then(|body| body.pool.descriptor(index).ok());
        let result =
            sunda_classfile::descriptor::result(descriptor.expect("a call that was compiled has a descriptor"));
        sunda_classfile::descriptor::kind(result).stack_kind()
    }

    fn trace(&self, frame: Frame<'_>, reason: impl std::fmt::Debug) {
        let runtime = self.runtime();
        runtime.statistics.lock().deopts += 1;
        let (code, site) = optimized(frame);
        let guess = site.speculation.map(|speculation| speculation.position);
        let at = || guess.or(code.safepoints.frames(site).last().map(|frame| frame.position));
        tracing::info!(
            target: "sunda::deopt",
            code = runtime.describe_position(frame.blob.method, None),
            at = at().map(|at| runtime.describe_position(at.method, Some(at.bci))),
            ?reason,
            "deoptimizing"
        );
    }

    fn cached_box(&self, cache: BoxCache, value: Value) -> Option<Object> {
        let array = self.constant_value(Constant::Object(cache.array)).object().ok()?;
        let value = if let Value::Long(value) = value { value } else { value.int().into() };
        let index = usize::try_from(value.checked_sub(cache.low.into())?).ok()?;
        (index < self.array_length(array)).then(|| self.element(array, index).reference())?
    }

    /// The site's frames, outermost first, with its removed objects made and locked.
    fn read_frames(&self, exit: ExitRef, frame: Frame<'_>) -> Result<Vec<VirtualFrame>> {
        let runtime = self.runtime();
        let (code, site) = optimized(frame);
        let (tables, removed) = (&code.safepoints, code.safepoints.objects(site));
        // A guard lists no roots, so references go into handles before anything is allocated.
        let parts = removed.iter().map(|object| &object.values).chain(tables.frames(site).iter().map(|it| &it.values));
        let located: Vec<_> = (parts.flat_map(|part| tables.values(part)))
            .filter_map(|value| match *value {
                // SAFETY: the compiler left a value of this kind there.
                StateValue::Located(kind, place) => Some(self.decode(kind, unsafe { frame.place(exit, place).read() })),
                StateValue::Sum(place, offset) => {
                    // SAFETY: likewise for an `int`.
                    Some(Value::Int((unsafe { frame.place(exit, place).read() } as i32).wrapping_add(offset)))
                }
                _ => None,
            })
            .collect();
        let (mut objects, mut first) = (Vec::with_capacity(removed.len()), 0);
        for object in removed {
            let (class, values) = (runtime.class(object.class), tables.values(&object.values));
            let cached = object.cache.and_then(|cache| match values[0] {
                StateValue::Constant(constant) => self.cached_box(cache, self.constant_value(constant)),
                _ => self.cached_box(cache, located[first]),
            });
            let length = if class.is_array() { values.len() as u32 } else { 0 };
            objects.push(cached.map_or_else(|| self.materialize(class.id, length), Ok)?);
            first +=
                values.iter().filter(|value| matches!(value, StateValue::Located(..) | StateValue::Sum(..))).count();
        }
        let mut located = located.into_iter();
        let mut read = |value: &StateValue| match *value {
            StateValue::Dead => Value::Void,
            StateValue::Constant(constant) => self.constant_value(constant),
            StateValue::Removed(index) => objects[index as usize].into(),
            StateValue::Located(..) | StateValue::Sum(..) => {
                located.next().expect("values are read in the order in which they were held")
            }
        };
        for (&object, description) in objects.iter().zip(removed) {
            let values = tables.values(&description.values).iter().map(&mut read).enumerate();
            let fields = runtime.classes.instance_fields(description.class);
            for (index, value) in values.filter(|(_, value)| value.kind() != Kind::Void) {
                match fields.get(index) {
                    // SAFETY: the compiled code has stored it there.
                    Some(&field) => unsafe { self.set_unchecked(Some(object), field, value) },
                    None => self.set_element(object, index, value),
                }
            }
            (0..description.locks).try_for_each(|_| self.lock(object))?;
        }
        let frames = tables.frames(site).iter().map(|state| {
            let method = runtime.method(state.position.method);
            let max_locals =
                runtime.classes.bytecode(method.id).expect("a frame's method has bytecode").code.max_locals;
            let mut locals: Vec<_> = tables.values(&state.values).iter().map(&mut read).collect();
            let monitor = method.is_synchronized().then(|| locals.pop()?.reference()).flatten();
            let operands = locals.split_off(max_locals.into());
            VirtualFrame { position: state.position, resume: state.resume, locals, operands, monitor }
        });
        Ok(frames.collect())
    }

    fn push_frames(&self, exit: ExitRef, old: Frame<'_>, frames: &[VirtualFrame]) -> Result<Continuation> {
        let locate = |frame: &VirtualFrame| {
            self.with_spare_stack_if_short(|| self.baseline_continuation(frame.position, frame.resume))
        };
        let continuations = self.indispensable(frames.iter().map(locate).collect::<Result<Vec<_>>>())?;
        let mut image = Vec::new();
        for (frame, (layout, address)) in frames.iter().zip(&continuations).rev() {
            if !image.is_empty() {
                image.push(*address);
            }
            let start = image.len();
            image.resize(start + layout.bytes() as usize / 8, 0);
            let mut store = |offset: u32, value: Value| {
                if value.kind() != Kind::Void {
                    image[start + offset as usize / 8] = self.encode(value.kind(), value);
                }
            };
            (0..).zip(&frame.locals).for_each(|(slot, &value)| store(layout.local(slot, value.kind()), value));
            (0..).zip(&frame.operands).for_each(|(slot, &value)| store(layout.operand(slot), value));
            store(layout.lock(), frame.monitor.into());
        }
        let bottom = old.return_slot().wrapping_sub(image.len()) as u64;
        assert!(bottom >= self.last_stack_limit(), "optimized code checks that there is stack to deoptimize it");
        let target = continuations.last().expect("there is a frame").1;
        Ok(self.jump_into_frames(exit, old.return_slot(), image, target))
    }
}
