//! `--stress`: collections and deoptimizations at points drawn from a seed. They thin out as they add up, so that a
//! long program still ends.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sunda_heap::Goal;

use crate::Env;

pub(crate) struct Stress {
    state: AtomicU64,
    collections: AtomicU64,
    deoptimizations: AtomicU64,
}

impl Stress {
    pub fn new(seed: u64) -> Self {
        Self { state: AtomicU64::new(seed), collections: AtomicU64::new(0), deoptimizations: AtomicU64::new(0) }
    }

    /// SplitMix64.
    pub fn draw(&self, range: Range<u64>) -> u64 {
        let mut bits = self.state.fetch_add(0x9e37_79b9_7f4a_7c15, Relaxed);
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        range.start + (bits ^ bits >> 31) % (range.end - range.start)
    }

    /// An event walks the stack, so on a deep one it counts as many.
    fn is_due(&self, env: &Env, so_far: &AtomicU64) -> bool {
        let is_due = self.draw(0..4 + so_far.load(Relaxed)) == 0;
        if is_due {
            so_far.fetch_add(1 + env.running_code().count() as u64 / 64, Relaxed);
        }
        is_due
    }
}

impl Env {
    /// A safepoint, under stress only.
    #[inline]
    pub(super) fn stress_point(&self) {
        if let Some(stress) = &self.runtime().stress {
            self.apply_stress(stress);
        }
    }

    #[cold]
    fn apply_stress(&self, stress: &Stress) {
        if stress.is_due(self, &stress.collections) {
            let goal = if stress.draw(0..8) == 0 { Goal::Full } else { Goal::Young };
            self.stop_world(|world| self.collect(world, goal));
        }
        if stress.is_due(self, &stress.deoptimizations) {
            self.redirect_frames(|_| stress.draw(0..2) == 0);
        }
        // Optimized code enters the runtime only when asked to.
        if stress.draw(0..4) != 0 {
            self.stack_limit.store(u64::MAX, Relaxed);
        }
    }
}
