//! Walking stacks. A return address names its code and site, and the code its frame's size; a return address outside
//! the code cache is that of a call from Rust, where the next older exit takes over.

use sunda_meta::convention::Location;
use sunda_meta::{BaselineCode, BaselineSite, ClassId, Kind, MethodId, OptimizedCode, Site, StateValue};

use crate::arch::x64::ExitRef;
use crate::arch::x64::stubs;
use crate::code::{Blob, Compiled};
use crate::threads::World;
use crate::{Env, Object, Runtime};

/// A method's activation, as Java sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackFrame {
    pub method: MethodId,
    /// `None` in a native method.
    pub bci: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) enum FrameSite<'a> {
    Baseline(&'a BaselineCode, BaselineSite),
    Optimized(&'a OptimizedCode, &'a Site),
}

/// A frame of machine code, stopped at a call.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub blob: &'a Blob,
    pub site: FrameSite<'a>,
    /// Where the address is at which it continues.
    pub resume_slot: *mut u64,
}

impl Frame<'_> {
    pub fn stack_pointer(self) -> *mut u64 {
        self.resume_slot.wrapping_add(1)
    }

    pub fn slot(self, offset: u32) -> *mut u64 {
        self.stack_pointer().wrapping_byte_add(offset as usize)
    }

    /// Where its own return address is.
    pub fn return_slot(self) -> *mut u64 {
        self.slot(match self.site {
            FrameSite::Baseline(code, _) => code.frame.bytes(),
            FrameSite::Optimized(code, _) => code.frame_bytes,
        })
    }

    /// Only the frame that made the exit has values in registers.
    pub fn place(self, exit: ExitRef, location: Location) -> *mut u64 {
        match location {
            Location::Stack(offset) => self.slot(offset),
            register => exit.place(register),
        }
    }
}

impl Env {
    /// The frame that continues at the address in this slot of the thread's stack, or `None` if Rust does.
    pub(super) fn frame_at(&self, resume_slot: *mut u64) -> Option<Frame<'_>> {
        // SAFETY: callers start from an exit and follow `return_slot`, while the thread is in the runtime.
        let mut address = unsafe { resume_slot.read() };
        if address == stubs::redirected() {
            address = self.original_return_address(resume_slot);
        }
        // SAFETY: code is not freed while a frame runs it.
        let blob = unsafe { self.runtime().code.find(address) }?;
        let offset = (address - blob.start) as u32;
        let site = match &blob.compiled {
            Compiled::Baseline { code, .. } => {
                let index = code.sites.binary_search_by_key(&offset, |site| site.offset);
                index.ok().map(|index| FrameSite::Baseline(code, code.sites[index]))
            }
            Compiled::Optimized { code, .. } => {
                code.safepoints.site(offset).map(|site| FrameSite::Optimized(code, site))
            }
        };
        let site =
            site.unwrap_or_else(|| panic!("no site at {offset:#x} of {:?}", **self.runtime().method(blob.method)));
        Some(Frame { blob, site, resume_slot })
    }

    /// The frames from an exit to the call from Rust that led to it.
    pub(super) fn frames_above(&self, exit: ExitRef) -> impl Iterator<Item = Frame<'_>> {
        std::iter::successors(self.frame_at(exit.return_slot()), |frame| self.frame_at(frame.return_slot()))
    }

    /// The code of each of the thread's frames.
    pub(crate) fn running_code(&self) -> impl Iterator<Item = &Blob> {
        self.exits().flat_map(|exit| self.frames_above(exit)).map(|frame| frame.blob)
    }

    /// Visits each class that the thread's frames or compilations keep alive.
    pub(crate) fn visit_used_classes(&self, mut visit: impl FnMut(ClassId)) {
        let get_holder = |method| self.runtime().method(method).holder;
        self.pinned_classes.borrow().iter().copied().for_each(&mut visit);
        self.exits()
            .flat_map(|exit| exit.callee().into_iter().chain(exit.native()))
            .map(get_holder)
            .for_each(&mut visit);
        for blob in self.running_code() {
            visit(get_holder(blob.method));
            blob.weak_classes.iter().copied().for_each(&mut visit);
        }
    }

    /// Shows the thread's frames, the newest first, for as long as `visit` returns `true`.
    pub fn walk_stack(&self, mut visit: impl FnMut(StackFrame) -> bool) {
        let _ = self.exits().all(|exit| {
            exit.native().is_none_or(|method| visit(StackFrame { method, bci: None }))
                && self.frames_above(exit).all(|frame| match frame.site {
                    FrameSite::Baseline(_, site) => {
                        visit(StackFrame { method: frame.blob.method, bci: Some(site.bci) })
                    }
                    FrameSite::Optimized(code, site) => {
                        let mut positions = code.safepoints.frames(site).iter().rev().map(|frame| frame.position);
                        positions.all(|at| visit(StackFrame { method: at.method, bci: Some(at.bci) }))
                    }
                })
        });
    }

    /// The newest object in local variable `slot` of a frame whose method `is_selected`. Null is skipped.
    ///
    /// # Safety
    /// In such a method the variable is a reference parameter that is never written, and that escapes.
    pub unsafe fn find_parameter(&self, slot: u32, is_selected: impl Fn(MethodId) -> bool) -> Option<Object> {
        // SAFETY: both callers pass the address of a reference in one of this thread's frames.
        let read = |address: *mut u64| self.hold_nullable(unsafe { address.read() } as u32);
        let mut frames = self.exits().flat_map(|exit| self.frames_above(exit).map(move |frame| (exit, frame)));
        frames.find_map(|(exit, frame)| match frame.site {
            FrameSite::Baseline(code, _) => {
                is_selected(frame.blob.method).then(|| read(frame.slot(code.frame.local(slot, Kind::Reference))))?
            }
            FrameSite::Optimized(code, site) => {
                let inlined = code.safepoints.frames(site).iter().rev().filter(|it| is_selected(it.position.method));
                inlined.map(|it| &code.safepoints.values(&it.values)[slot as usize]).find_map(|value| match *value {
                    StateValue::Located(Kind::Reference, location) => read(frame.place(exit, location)),
                    StateValue::Constant(constant) => self.constant_value(constant).reference(),
                    _ => None,
                })
            }
        })
    }
}

/// The places on all stacks that hold references, found once for each collection.
#[derive(Default)]
pub(crate) struct StackRoots {
    pub references: Vec<*mut u32>,
    pub addresses: Vec<*mut u64>,
}

impl StackRoots {
    pub fn find(runtime: &Runtime, world: &World) -> Self {
        let mut roots = Self::default();
        for thread in world.threads() {
            for exit in thread.exits() {
                let arguments = exit.callee().into_iter().flat_map(|callee| exit.arguments(runtime.method(callee)));
                roots.references.extend(arguments.filter(|(kind, _)| *kind == Kind::Reference).map(|it| it.1.cast()));
                thread.frames_above(exit).for_each(|frame| roots.add_frame(runtime, exit, frame));
            }
        }
        roots
    }

    fn add_frame(&mut self, runtime: &Runtime, exit: ExitRef, frame: Frame<'_>) {
        match frame.site {
            FrameSite::Baseline(code, site) => {
                let mut maps = frame.blob.reference_maps.lock();
                let derive = || runtime.baseline.references(runtime, frame.blob.method, code, site);
                let offsets = maps.entry(site.offset).or_insert_with(derive);
                self.references.extend(offsets.iter().map(|&offset| frame.slot(offset).cast()));
            }
            FrameSite::Optimized(code, site) => {
                for root in code.safepoints.roots(site) {
                    let place = frame.place(exit, root.location);
                    if root.is_address { self.addresses.push(place) } else { self.references.push(place.cast()) }
                }
            }
        }
    }
}
