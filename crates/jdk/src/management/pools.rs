//! The memory pools, and the managers that they belong to.
//!
//! They have the names of HotSpot's serial collector, which has the same spaces and algorithms, because monitoring
//! libraries recognize generations by name. The library creates each MXBean once, and its name identifies it here.

use sunda_heap::{Space, Usage};
use sunda_runtime::{Env, LoaderId, Object, Region, Result, Value};

use crate::support::objects::{Objects, internal};
use crate::support::table::Argument;

pub const POOL_CLASS: &str = "sun/management/MemoryPoolImpl";
pub const USAGE_CLASS: &str = "java/lang/management/MemoryUsage";
pub const EXTENDED_COLLECTOR_CLASS: &str = "com/sun/management/internal/GarbageCollectorExtImpl";
const MANAGER_CLASS: &str = "sun/management/MemoryManagerImpl";
const POOL_INTERFACE: &str = "java/lang/management/MemoryPoolMXBean";
const MANAGER_INTERFACE: &str = "java/lang/management/MemoryManagerMXBean";
/// A size or a threshold that is undefined.
const UNDEFINED: i64 = -1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pool {
    Heap(Space),
    NonHeap(Region),
}

pub const POOLS: [(Pool, &str); 5] = [
    (Pool::NonHeap(Region::Code), "CodeCache"),
    (Pool::NonHeap(Region::Metadata), "Metaspace"),
    (Pool::Heap(Space::Eden), "Eden Space"),
    (Pool::Heap(Space::Survivor), "Survivor Space"),
    (Pool::Heap(Space::Tenured), "Tenured Gen"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manager {
    Collector { is_full: bool },
    NonHeap(Region),
}

const MANAGERS: [(Manager, &str); 4] = [
    (Manager::NonHeap(Region::Code), "CodeCacheManager"),
    (Manager::NonHeap(Region::Metadata), "Metaspace Manager"),
    (Manager::Collector { is_full: false }, "Copy"),
    (Manager::Collector { is_full: true }, "MarkSweepCompact"),
];

natives! {
    "sun/management/MemoryImpl" {
        Free "getMemoryPools0" (env) => env.array(POOL_INTERFACE, POOLS, |(pool, name)| pool.create_bean(env, name))?;
        Free "getMemoryManagers0" (env) =>
            env.array(MANAGER_INTERFACE, MANAGERS, |(manager, name)| manager.create_bean(env, name))?;
        Free "getMemoryUsage0" => get_total_usage;
    }
    "sun/management/MemoryManagerImpl" {
        Free "getMemoryPools0" (env, manager: Manager) => {
            let pools = POOLS.into_iter().filter(|&(pool, _)| manager.manages(pool));
            env.array(POOL_INTERFACE, pools, |(pool, _)| pool.get_bean(env))?
        };
    }
    "sun/management/MemoryPoolImpl" {
        Free "getMemoryManagers0" (env, pool: Pool) => {
            let managers = MANAGERS.into_iter().filter(|(manager, _)| manager.manages(pool));
            env.array(MANAGER_INTERFACE, managers, |(manager, _)| manager.get_bean(env))?
        };
        Free "getUsage0" (env, pool: Pool) => pool.create_usage(env, pool.get_usage(env))?;
        Free "getPeakUsage0" (env, pool: Pool) => pool.create_usage(env, match pool {
            Pool::Heap(space) => env.runtime().heap().get_peak_usage(space),
            Pool::NonHeap(region) => env.runtime().get_peak_usage(region),
        })?;
        Free "resetPeakUsage0" (env, pool: Pool) => match pool {
            Pool::Heap(space) => env.runtime().heap().reset_peak_usage(space),
            Pool::NonHeap(region) => env.runtime().reset_peak_usage(region),
        };
        Free "getCollectionUsage0" => get_collection_usage;
    }
}

/// Returns the entry of `table` with the name that `bean`, an instance of `class`, has.
fn find_by_name<T: Copy>(env: &Env, table: &[(T, &str)], bean: Value, class: &str) -> Result<T> {
    let name = env.string(env.read(bean.object()?, class, "name")?.object()?);
    let entry = table.iter().find(|entry| entry.1 == name);
    entry.map(|entry| entry.0).ok_or_else(|| internal(format!("there is no memory pool or manager named {name}")))
}

fn find_index<T: PartialEq>(table: &[(T, &str)], key: T) -> usize {
    table.iter().position(|entry| entry.0 == key).expect("the table lists every value")
}

/// Returns element `index` of the array of `interface` that the library caches behind the method `getter`.
fn get_cached_bean(env: &Env, getter: &str, interface: &str, index: usize) -> Result<Object> {
    let beans = env.call_static("sun/management/MemoryImpl", getter, &format!("()[L{interface};"), &[])?;
    env.element(beans.object()?, index).object()
}

impl Argument for Pool {
    fn convert(env: &Env, value: Value) -> Result<Self> {
        find_by_name(env, &POOLS, value, POOL_CLASS)
    }
}

impl Argument for Manager {
    fn convert(env: &Env, value: Value) -> Result<Self> {
        find_by_name(env, &MANAGERS, value, MANAGER_CLASS)
    }
}

impl Pool {
    /// Its index in [`POOLS`].
    pub fn get_index(self) -> usize {
        find_index(&POOLS, self)
    }

    pub fn get_bean(self, env: &Env) -> Result<Object> {
        get_cached_bean(env, "getMemoryPools", POOL_INTERFACE, self.get_index())
    }

    fn create_bean(self, env: &Env, name: &str) -> Result<Object> {
        let is_heap = matches!(self, Self::Heap(_));
        // The nursery fills up between any two collections, so a usage threshold would mean nothing there.
        let has_usage_threshold = !matches!(self, Self::Heap(Space::Eden | Space::Survivor));
        let [usage_threshold, collection_threshold] =
            [has_usage_threshold, is_heap].map(|is_supported| if is_supported { 0 } else { UNDEFINED }.into());
        let arguments = [env.new_string(name)?.into(), is_heap.into(), usage_threshold, collection_threshold];
        env.new_object(POOL_CLASS, "(Ljava/lang/String;ZJJ)V", &arguments)
    }

    pub fn get_usage(self, env: &Env) -> Usage {
        self.select_usage(env, &env.runtime().heap().get_usage())
    }

    /// Its element of `spaces`, or its current usage if it is outside the heap.
    pub fn select_usage(self, env: &Env, spaces: &[Usage; 3]) -> Usage {
        match self {
            Self::Heap(space) => spaces[space as usize],
            Self::NonHeap(region) => env.runtime().get_usage(region),
        }
    }

    /// Returns a `MemoryUsage`.
    pub fn create_usage(self, env: &Env, usage: Usage) -> Result<Object> {
        let max_bytes = match self {
            Self::Heap(Space::Tenured) => Some(env.runtime().heap().max_bytes()),
            // The nursery takes what the tenured spaces leave.
            Self::Heap(_) => None,
            Self::NonHeap(region) => Some(env.runtime().get_max_bytes(region)),
        };
        create_usage(env, usage, max_bytes)
    }
}

impl Manager {
    pub fn manages(self, pool: Pool) -> bool {
        match (self, pool) {
            (Self::Collector { is_full }, Pool::Heap(space)) => is_full || space != Space::Tenured,
            (Self::NonHeap(managed), Pool::NonHeap(region)) => managed == region,
            _ => false,
        }
    }

    pub fn get_name(self) -> &'static str {
        MANAGERS[find_index(&MANAGERS, self)].1
    }

    pub fn get_bean(self, env: &Env) -> Result<Object> {
        get_cached_bean(env, "getMemoryManagers", MANAGER_INTERFACE, find_index(&MANAGERS, self))
    }

    fn create_bean(self, env: &Env, name: &str) -> Result<Object> {
        let class = match self {
            Self::NonHeap(_) => MANAGER_CLASS,
            // A runtime may lack the module `jdk.management`.
            _ if env.find_class(LoaderId::BOOT, EXTENDED_COLLECTOR_CLASS)?.is_some() => EXTENDED_COLLECTOR_CLASS,
            _ => "sun/management/GarbageCollectorImpl",
        };
        env.new_object(class, "(Ljava/lang/String;)V", &[env.new_string(name)?.into()])
    }
}

fn create_usage(env: &Env, usage: Usage, max_bytes: Option<u64>) -> Result<Object> {
    let committed_bytes = usage.committed_bytes.min(max_bytes.unwrap_or(u64::MAX)).max(usage.used_bytes);
    let max_bytes = max_bytes.map_or(UNDEFINED, |bytes| bytes.max(committed_bytes) as i64);
    // An engine requests no memory in advance.
    let initial_bytes = 0;
    let sizes = [initial_bytes, usage.used_bytes as i64, committed_bytes as i64, max_bytes];
    env.new_object(USAGE_CLASS, "(JJJJ)V", &sizes.map(Value::from))
}

fn get_total_usage(env: &Env, _: (), is_heap: bool) -> Result<Object> {
    let spaces = env.runtime().heap().get_usage();
    let pools = POOLS.into_iter().filter(|(pool, _)| matches!(pool, Pool::Heap(_)) == is_heap);
    let total = pools.map(|(pool, _)| pool.select_usage(env, &spaces)).sum();
    let sum_regions = || [Region::Code, Region::Metadata].map(|it| env.runtime().get_max_bytes(it)).iter().sum();
    create_usage(env, total, Some(if is_heap { env.runtime().heap().max_bytes() } else { sum_regions() }))
}

/// The usage after the latest collection of `pool`, which is zero before the first.
fn get_collection_usage(env: &Env, pool: Pool) -> Result<Option<Object>> {
    let Pool::Heap(space) = pool else { return Ok(None) };
    let kinds = [false, true].into_iter().filter(|&is_full| Manager::Collector { is_full }.manages(pool));
    let records = kinds.filter_map(|is_full| env.runtime().heap().get_latest_collection(is_full));
    let usage = records.max_by_key(|record| record.end).map(|record| record.after[space as usize]);
    pool.create_usage(env, usage.unwrap_or_default()).map(Some)
}
