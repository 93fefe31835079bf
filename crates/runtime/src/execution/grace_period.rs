//! Waiting until no other thread relies on an earlier read of an object's fields, as in read-copy-update.

use std::time::{Duration, Instant};

use sunda_meta::{Kind, MethodId, StateValue};

use super::frames::{Frame, FrameSite};
use crate::arch::x64::ExitRef;
use crate::{Env, Object, Result};

const RETRY_INTERVAL: Duration = Duration::from_micros(100);

impl Env {
    /// Returns once each other thread has been outside all critical sections on `object`, and has dropped the values
    /// that optimized code loaded before this call.
    ///
    /// A critical section is a call of a method that `is_critical`, with `object` in a parameter that stays live.
    pub fn wait_for_grace_period(&self, object: Object, is_critical: impl Fn(MethodId) -> bool) -> Result<()> {
        // The ids of the threads to wait for. `None` stands for all.
        let mut pending: Option<Vec<u64>> = None;
        loop {
            let remaining: Vec<_> = self.stop_world(|world| {
                let reference = self.reference(Some(object));
                let is_pending = |id| id != self.id() && pending.as_ref().is_none_or(|ids| ids.contains(&id));
                let threads = world.threads().filter(|thread| is_pending(thread.id()));
                let is_quiescent = |thread: &Env| {
                    let mut frames =
                        thread.exits().flat_map(|exit| thread.frames_above(exit).map(move |frame| (exit, frame)));
                    !frames.any(|(exit, frame)| self.is_in_critical_section(exit, frame, reference, &is_critical))
                        && thread.discard_loaded_values()
                };
                threads.filter(|thread| !is_quiescent(thread)).map(Env::id).collect()
            });
            if remaining.is_empty() {
                return Ok(());
            }
            pending = Some(remaining);
            self.park_until(Some(Instant::now() + RETRY_INTERVAL), || false)?;
        }
    }

    /// A stale or primitive value that equals `reference` only causes another attempt.
    fn is_in_critical_section(
        &self,
        exit: ExitRef,
        frame: Frame<'_>,
        reference: u32,
        is_critical: impl Fn(MethodId) -> bool,
    ) -> bool {
        // SAFETY: each address is a slot or a saved register of a frame whose thread is stopped.
        let is_match = |address: *mut u64| unsafe { address.read() } as u32 == reference;
        match frame.site {
            FrameSite::Baseline(code, _) => {
                let method = self.runtime().method(frame.blob.method);
                let slot_count = method.signature.parameter_slots() as u32 + u32::from(!method.is_static());
                is_critical(method.id)
                    && (0..slot_count).any(|slot| is_match(frame.slot(code.frame.local(slot, Kind::Reference))))
            }
            FrameSite::Optimized(code, site) => {
                let inlined = code.safepoints.frames(site).iter().filter(|it| is_critical(it.position.method));
                inlined.flat_map(|it| code.safepoints.values(&it.values)).any(|value| match *value {
                    StateValue::Located(Kind::Reference, location) => is_match(frame.place(exit, location)),
                    StateValue::Constant(constant) => {
                        self.reference(self.constant_value(constant).reference()) == reference
                    }
                    _ => false,
                })
            }
        }
    }

    /// Has the frames deoptimized that entered the runtime, since a load may have been hoisted over their safepoint. No
    /// load moves over a call of a Java method. Returns `false` if one of them has no frame state here.
    fn discard_loaded_values(&self) -> bool {
        let frames: Vec<_> = self.exits().filter_map(|exit| self.frames_above(exit).next()).collect();
        self.redirect_frames(|frame| frames.iter().any(|newest| newest.stack_pointer() == frame.stack_pointer()));
        !frames.iter().any(|frame| matches!(frame.site, FrameSite::Optimized(_, site) if site.frames.is_empty()))
    }
}
