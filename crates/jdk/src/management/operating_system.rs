//! `OperatingSystemMXBean`: the figures of the process and the machine. The library reads those of a container itself.

use std::{fs, io};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::{Resource, getrlimit};
use rustix::system::{Sysinfo, sysinfo};
use rustix::thread::sched_getaffinity;
use rustix::time::{ClockId, clock_gettime};
use sunda_heap::get_memory_bytes;
use sunda_runtime::{Env, Object, Result};

use crate::lang::processors::count_processors;
use crate::support::objects::{Objects, internal};

/// The kernel reports load averages with 16 fractional bits.
const LOAD_SCALE: f64 = 65536.0;

natives! {
    "com/sun/management/internal/OperatingSystemImpl" {
        Free "initialize0" () => ();
        Environment "getCommittedVirtualMemorySize0" (env) => query(env, "/proc/self/statm", read_virtual_bytes)?;
        Environment "getTotalMemorySize0" () => get_system_bytes(|system| system.totalram);
        Environment "getFreeMemorySize0" () => get_system_bytes(|system| system.freeram);
        Environment "getTotalSwapSpaceSize0" () => get_system_bytes(|system| system.totalswap);
        Environment "getFreeSwapSpaceSize0" () => get_system_bytes(|system| system.freeswap);
        Environment "getMaxFileDescriptorCount0" () => getrlimit(Resource::Nofile).current.map_or(-1, u64::cast_signed);
        // The listing has a descriptor of its own.
        Environment "getOpenFileDescriptorCount0" (env) =>
            query(env, "/proc/self/fd", |path| Ok(fs::read_dir(path)?.count() as i64 - 1))?;
        Environment "getProcessCpuTime0" () => get_process_cpu_nanos() as i64;
        Environment "getProcessCpuLoad0" (env) => measure_load(env, Consumer::Process);
        Environment "getCpuLoad0" (env) => measure_load(env, Consumer::Machine);
        Environment "getSingleCpuLoad0" (env, _: (), index: i32) => measure_load(env, Consumer::Processor(index));
        Environment "getHostTotalCpuTicks0" (env) =>
            env.blocking(|| read_cpu_times(Consumer::Machine)).map_or(-1, |times| times.total_nanos as i64);
        Environment "getHostConfiguredCpuCount0" () => count_host_processors(libc::_SC_NPROCESSORS_CONF);
        Environment "getHostOnlineCpuCount0" () => count_host_processors(libc::_SC_NPROCESSORS_ONLN);
    }
    "jdk/internal/misc/Unsafe" {
        Environment "getLoadAverage0" (env, _: (), results: Object, count: i32) => {
            let averages = sysinfo().loads.map(|load| load as f64 / LOAD_SCALE);
            env.write_array(results, 0, &averages[..count as usize]);
            count
        };
    }
    "jdk/internal/platform/CgroupMetrics" {
        Free "isUseContainerSupport" (env) => has_container_support(env);
        Environment "isContainerized0" (env) => env.blocking(is_containerized);
        Environment "getTotalMemorySize0" () => get_system_bytes(|system| system.totalram);
        Environment "getTotalSwapSize0" () => get_system_bytes(|system| system.totalswap);
    }
}

/// The library reads the control group's files as soon as the MXBean is created, which must not fail in a sandbox.
pub fn has_container_support(env: &Env) -> bool {
    let config = &env.library().config;
    !config.flags.ignores_container && !config.confinement.hides_environment && config.confinement.readable.is_none()
}

/// Whether the control group limits memory or processors, or is mounted read-only as container engines do.
fn is_containerized() -> bool {
    get_memory_bytes(true) < get_memory_bytes(false)
        || sched_getaffinity(None).is_ok_and(|processors| count_processors() < processors.count())
        || statvfs("/sys/fs/cgroup").is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::RDONLY))
}

fn query(env: &Env, path: &str, read: fn(&str) -> io::Result<i64>) -> Result<i64> {
    env.blocking(|| read(path)).map_err(|error| internal(format!("cannot read {path}: {error}")))
}

fn read_virtual_bytes(path: &str) -> io::Result<i64> {
    let page_count = fs::read_to_string(path)?.split(' ').next().unwrap_or_default().parse::<i64>();
    Ok(page_count.map_err(io::Error::other)? * page_size() as i64)
}

fn get_system_bytes(get_units: fn(&Sysinfo) -> u64) -> i64 {
    let system = sysinfo();
    (get_units(&system) * u64::from(system.mem_unit)) as i64
}

fn count_host_processors(name: libc::c_int) -> i32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::sysconf(name) }.max(1) as i32
}

fn get_process_cpu_nanos() -> u64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    (time.tv_sec * 1_000_000_000 + time.tv_nsec) as u64
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Consumer {
    Process,
    Machine,
    Processor(i32),
}

#[derive(Clone, Copy)]
struct CpuTimes {
    busy_nanos: u64,
    total_nanos: u64,
}

/// The times at the latest measurement of each load.
#[derive(Default)]
struct LoadSamples(Mutex<FxHashMap<Consumer, CpuTimes>>);

fn read_cpu_times(consumer: Consumer) -> Option<CpuTimes> {
    let label = if let Consumer::Processor(index) = consumer { format!("cpu{index} ") } else { "cpu ".into() };
    let text = fs::read_to_string("/proc/stat").ok()?;
    let columns = text.lines().find_map(|line| line.strip_prefix(&label))?.split_whitespace();
    let to_nanos = |ticks: &str| Some(ticks.parse::<u64>().ok()? * (1_000_000_000 / clock_ticks_per_second()));
    let [user, nice, system, idle, io_wait, interrupts, soft_interrupts] =
        *columns.map_while(to_nanos).collect::<Vec<_>>().first_chunk()?;
    let busy_nanos = user + nice + system + interrupts + soft_interrupts;
    let total_nanos = busy_nanos + idle + io_wait;
    let busy_nanos = if consumer == Consumer::Process { get_process_cpu_nanos() } else { busy_nanos };
    Some(CpuTimes { busy_nanos, total_nanos })
}

/// The share of processor time that was used since the previous call, from 0 to 1, or -1 if it is unknown.
fn measure_load(env: &Env, consumer: Consumer) -> f64 {
    let Some(current) = env.blocking(|| read_cpu_times(consumer)) else { return -1.0 };
    let previous = env.library().get_state::<LoadSamples>().0.lock().insert(consumer, current).unwrap_or(current);
    match current.total_nanos.saturating_sub(previous.total_nanos) {
        0 => 0.0,
        elapsed => (current.busy_nanos.saturating_sub(previous.busy_nanos) as f64 / elapsed as f64).min(1.0),
    }
}
