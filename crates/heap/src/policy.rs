//! How large the heap may be, and how large it wants to be. Decisions rest on counts, never on clocks, so a program
//! with one thread collects at the same points in every run.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::reservation::{MAX_EXTENSION_BYTES, MAX_HEAP_BYTES, MIN_HEAP_BYTES};
use crate::scavenge::Survival;

/// An eden that stays in the cache.
const SMALLEST_EDEN_BYTES: u64 = 2 << 20;
const SMALLEST_FULL_THRESHOLD: u64 = 32 << 20;
/// How much the fixed space may always take between two young collections.
const SMALLEST_FIXED_BUDGET: u64 = 8 << 20;
/// Eden grows while a collection's work, in bytes copied or their equivalent, exceeds this share of it.
const GROW_SHARE: u64 = 64;
/// It shrinks back towards the cache after this many collections in a row that would have been cheap at half the size.
const CALM_COLLECTIONS: u32 = 8;

/// `-Xmx`. The default depends on files of the control group, which are read only once the heap has some size.
pub(crate) struct Limit {
    upper_bound: u64,
    bytes: OnceLock<u64>,
    /// What [`extend`](Self::extend) has added.
    extension: AtomicU64,
}

impl Limit {
    /// No default is lower than this, unless the machine is that small.
    const LEAST_DEFAULT: u64 = 16 << 20;

    /// The default takes at most a third of `mappable_bytes`, what the process may still map.
    pub fn new(max_bytes: Option<u64>, mappable_bytes: Option<u64>) -> Self {
        if let Some(bytes) = max_bytes {
            return Self { upper_bound: bytes, bytes: bytes.into(), extension: 0.into() };
        }
        let memory = get_memory_bytes(false);
        let bytes = (memory / 4).min(mappable_bytes.map_or(u64::MAX, |bytes| bytes.saturating_sub(512 << 20) / 3));
        Self { upper_bound: bytes.clamp(MIN_HEAP_BYTES, MAX_HEAP_BYTES), bytes: OnceLock::new(), extension: 0.into() }
    }

    pub fn upper_bound(&self) -> u64 {
        self.upper_bound
    }

    pub fn bytes(&self) -> u64 {
        let of_group = || control_group_bytes().map_or(u64::MAX, |bytes| (bytes / 4).max(Self::LEAST_DEFAULT));
        *self.bytes.get_or_init(|| self.upper_bound.min(of_group())) + self.extension.load(Relaxed)
    }

    /// Raises the limit by one step. Returns `false` once the steps add up to `MAX_EXTENSION_BYTES`.
    pub fn extend(&self) -> bool {
        let step = |bytes| (bytes < MAX_EXTENSION_BYTES).then_some(bytes + MAX_EXTENSION_BYTES / 8);
        self.extension.try_update(Relaxed, Relaxed, step).is_ok()
    }

    pub fn admits(&self, bytes: u64) -> bool {
        bytes <= self.upper_bound.min(Self::LEAST_DEFAULT) || bytes <= self.bytes()
    }
}

/// Returns the machine's physical memory, or with `heeds_control_group` the control group's limit if that is lower.
pub fn get_memory_bytes(heeds_control_group: bool) -> u64 {
    let machine = rustix::system::sysinfo();
    let limit = heeds_control_group.then(control_group_bytes).flatten().unwrap_or(u64::MAX);
    machine.totalram.saturating_mul(machine.mem_unit.into()).min(limit)
}

/// The tightest memory limit of the process's control group and its ancestors.
fn control_group_bytes() -> Option<u64> {
    let directories = list_control_group_directories("memory");
    let files = directories.iter().flat_map(|it| ["memory.max", "memory.limit_in_bytes"].map(|name| it.join(name)));
    files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

/// Returns the directories of the process's control group and its ancestors, in either version of the interface.
pub fn list_control_group_directories(controller: &str) -> Vec<PathBuf> {
    let text = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let groups = text.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", group] => Some(("", group)),
        [_, names, group] if names.split(',').any(|name| name == controller) => Some((controller, group)),
        _ => None,
    });
    let directories = groups.flat_map(|(hierarchy, group)| {
        Path::new(group).ancestors().map(move |group| format!("/sys/fs/cgroup/{hierarchy}{}", group.display()).into())
    });
    directories.collect()
}

pub(crate) struct Policy {
    pub eden_bytes: u64,
    /// A full collection is due once the tenured spaces hold more than this.
    pub full_threshold: u64,
    /// A young object that has survived this many collections is promoted by the next.
    pub tenuring_age: u32,
    smallest_eden_bytes: u64,
    calm_collections: u32,
    /// The work that a larger eden would have lessened, since eden last grew.
    regret: u64,
}

impl Policy {
    pub fn new(limit: u64) -> Self {
        let eden_bytes = SMALLEST_EDEN_BYTES.min(limit / 4);
        Self {
            eden_bytes,
            full_threshold: SMALLEST_FULL_THRESHOLD.min(limit / 4 * 3),
            tenuring_age: 2,
            smallest_eden_bytes: eden_bytes,
            calm_collections: 0,
            regret: 0,
        }
    }

    /// A larger object is not worth copying.
    pub fn largest_movable_bytes(&self) -> u64 {
        (self.eden_bytes / 16).min(256 << 10)
    }

    /// Whether the fixed space may take `bytes` more without a collection, which brings the tenured spaces to `tenured`.
    pub fn admits_fixed(&self, fresh: u64, bytes: u64, tenured: u64) -> bool {
        (fresh == 0 || fresh + bytes <= self.eden_bytes.max(SMALLEST_FIXED_BUDGET)) && tenured <= self.full_threshold
    }

    pub fn after_young(&mut self, survival: &Survival, largest_eden_bytes: u64) {
        // One that came early says nothing of the size that eden should have.
        if survival.eden_bytes < self.eden_bytes / 2 {
            return;
        }
        let work = survival.copied_bytes + survival.scanned_bytes;
        let wanted = work * GROW_SHARE;
        self.calm_collections = if wanted < self.eden_bytes / 4 { self.calm_collections + 1 } else { 0 };
        if wanted > self.eden_bytes {
            // Touching a new page costs about as much as copying a good part of it, so growth waits until it has paid.
            self.regret += work;
            if self.regret >= self.eden_bytes / 2 {
                (self.eden_bytes, self.regret) = ((self.eden_bytes * 2).min(largest_eden_bytes), 0);
            }
        } else if self.calm_collections == CALM_COLLECTIONS {
            self.eden_bytes = (self.eden_bytes / 2).max(self.smallest_eden_bytes);
            self.calm_collections = 0;
        }
        // When most of eden lives on, the program is building something, and copying it twice is waste.
        self.tenuring_age = if survival.copied_bytes > survival.eden_bytes / 2 { 0 } else { 2 };
    }

    /// Eden may have grown for a structure that is now dead, and a program that is idle makes no collection to notice.
    pub fn shrink_eden(&mut self, live_bytes: u64) {
        self.eden_bytes = self.eden_bytes.min(live_bytes.max(SMALLEST_FULL_THRESHOLD).next_power_of_two());
    }

    /// Near the limit each full collection is due after a share of what is left, so their number stays logarithmic.
    pub fn after_full(&mut self, live: u64, limit: u64) {
        let headroom = (live * 3 / 2).max(SMALLEST_FULL_THRESHOLD).max(self.eden_bytes);
        self.full_threshold = live + headroom.min(limit.saturating_sub(live) / 4 * 3);
    }
}
