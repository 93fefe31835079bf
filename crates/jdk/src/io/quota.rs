//! Limits on the resources outside the heap that one engine's Java code holds at once.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};
use sunda_runtime::Env;

use super::Resources;
use crate::support::objects::Objects;

const DEFAULT_MAX_OPEN_FILES: u64 = 1024;
/// A sixteenth of Linux's default for a process.
const DEFAULT_MAX_MAPPINGS: u64 = 4096;
/// How long a reservation waits for cleaners to release what a collection found unreachable.
const CLEANER_TIMEOUT: Duration = Duration::from_millis(500);
const CLEANER_POLL_INTERVAL: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug)]
pub enum ResourceKind {
    OpenFiles,
    Mappings,
    NativeBytes,
}

impl ResourceKind {
    fn get_limit(self, env: &Env) -> u64 {
        let limits = &env.library().config.confinement.limits;
        match self {
            Self::OpenFiles => limits.max_open_files.unwrap_or_else(|| {
                DEFAULT_MAX_OPEN_FILES.min(getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 4)
            }),
            Self::Mappings => limits.max_mappings.unwrap_or(DEFAULT_MAX_MAPPINGS),
            Self::NativeBytes => limits.max_native_bytes.unwrap_or_else(|| env.runtime().heap().max_bytes()),
        }
    }
}

struct Quota {
    limit: u64,
    used: AtomicU64,
}

impl Quota {
    fn try_acquire(&self, amount: u64) -> bool {
        let add = |used: u64| used.checked_add(amount).filter(|&total| total <= self.limit);
        self.used.try_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
    }

    /// Collects garbage, and retries while cleaners release the resources of unreachable objects.
    fn acquire_after_collection(&self, env: &Env, amount: u64) -> bool {
        env.collect_garbage();
        let deadline = Instant::now() + CLEANER_TIMEOUT;
        while Instant::now() < deadline {
            match env.park_until(Some(Instant::now() + CLEANER_POLL_INTERVAL), || self.try_acquire(amount)) {
                Ok(false) => {}
                // A termination stays pending, and ends the caller at its next poll.
                outcome => return outcome.is_ok(),
            }
        }
        false
    }
}

/// A quota for each [`ResourceKind`], created at its first use.
#[derive(Default)]
pub struct Quotas([OnceLock<Arc<Quota>>; 3]);

/// A part of a quota, which is released on drop.
pub struct Reservation {
    quota: Arc<Quota>,
    amount: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.quota.used.fetch_sub(self.amount, Ordering::Relaxed);
    }
}

/// Reserves `amount` of a resource, or returns `None` at its limit. It is a safepoint.
pub fn reserve(env: &Env, kind: ResourceKind, amount: u64) -> Option<Reservation> {
    let create = || Arc::new(Quota { limit: kind.get_limit(env), used: AtomicU64::new(0) });
    let quota = env.library().get_state::<Resources>().quotas.0[kind as usize].get_or_init(create).clone();
    if quota.try_acquire(amount) || amount <= quota.limit && quota.acquire_after_collection(env, amount) {
        return Some(Reservation { quota, amount });
    }
    tracing::warn!(?kind, amount, limit = quota.limit, "Java code has reached a resource limit");
    None
}
