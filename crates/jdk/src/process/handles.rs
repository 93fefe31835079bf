//! `ProcessHandle`, from `/proc`. A process is identified by its id and its start time, since ids are reused.

use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::{Pid, Signal, getppid, kill_process};
use sunda_runtime::{Env, Object, Result, Throw};

use crate::io::encoding::decode_string;
use crate::io::users::user_entry;
use crate::support::objects::{Objects, STRING};

/// In milliseconds since the epoch. It is read once, so that start times stay equal when the clock is set.
static BOOT_TIME: LazyLock<i64> = LazyLock::new(|| {
    let text = fs::read_to_string("/proc/stat").unwrap_or_default();
    text.lines().find_map(|line| line.strip_prefix("btime ")?.parse::<i64>().ok()).unwrap_or(0) * 1000
});

struct ProcessStatus {
    id: i64,
    parent_id: i64,
    cpu_nanos: i64,
    /// In milliseconds since the epoch.
    start_time: i64,
}

natives! {
    "java/lang/ProcessHandleImpl" {
        Free "getCurrentPid0" () => i64::from(std::process::id());
        Free "isAlive0" (env, id: i64) =>
            is_visible(env, id).then(|| env.blocking(|| read_status(id))).flatten().map_or(-1, |it| it.start_time);
        ChildProcesses "parent0" (env, id: i64, start_time: i64) => match id == i64::from(std::process::id()) {
            true => i64::from(Pid::as_raw(getppid())),
            false => find_process(env, id, start_time).map_or(-1, |status| status.parent_id),
        };
        ChildProcesses "destroy0" (env, id: i64, start_time: i64, is_forced: bool) => {
            let pid = find_process(env, id, start_time).and_then(|_| Pid::from_raw(id as i32));
            pid.is_some_and(|pid| kill_process(pid, if is_forced { Signal::KILL } else { Signal::TERM }).is_ok())
        };
        ChildProcesses "getProcessPids0" => list_processes;
    }
    "java/lang/ProcessHandleImpl$Info" {
        ChildProcesses "info0" => fill_info;
    }
}

/// Other processes are part of the environment that a host may hide.
fn is_visible(env: &Env, id: i64) -> bool {
    let confinement = &env.library().config.confinement;
    id == i64::from(std::process::id()) || !confinement.hides_environment || !confinement.denies_processes
}

fn read_status(id: i64) -> Option<ProcessStatus> {
    let bytes = fs::read(format!("/proc/{id}/stat")).ok()?;
    // The second field is the command in parentheses, which may hold any byte.
    let fields: Vec<_> =
        str::from_utf8(&bytes[memchr::memrchr(b')', &bytes)? + 1..]).ok()?.split_whitespace().collect();
    // Fields are numbered as in proc(5).
    let parse_field = |number: usize| fields.get(number - 3)?.parse::<i64>().ok();
    let ticks_per_second = clock_ticks_per_second() as i64;
    Some(ProcessStatus {
        id,
        parent_id: parse_field(4)?,
        cpu_nanos: (parse_field(14)? + parse_field(15)?) * (1_000_000_000 / ticks_per_second),
        start_time: *BOOT_TIME + parse_field(22)? * 1000 / ticks_per_second,
    })
}

/// A `start_time` of zero matches any process.
fn find_process(env: &Env, id: i64, start_time: i64) -> Option<ProcessStatus> {
    env.blocking(|| read_status(id)).filter(|status| start_time == 0 || status.start_time == start_time)
}

/// Stores as many children of `parent_id` as fit, or all processes if it is zero, and returns how many there are.
fn list_processes(
    env: &Env,
    parent_id: i64,
    ids: Object,
    parent_ids: Option<Object>,
    start_times: Option<Object>,
) -> Result<i32> {
    let read_all = || {
        let entries = fs::read_dir("/proc")?;
        let statuses = entries.filter_map(|entry| read_status(entry.ok()?.file_name().to_str()?.parse().ok()?));
        Ok(statuses.filter(|status| parent_id == 0 || status.parent_id == parent_id).collect::<Vec<_>>())
    };
    let statuses = env.blocking(read_all).map_err(|error: std::io::Error| {
        Throw::new("java/lang/RuntimeException", format!("cannot list the processes in /proc: {error}"))
    })?;
    for (index, status) in statuses.iter().enumerate() {
        for (array, value) in [(Some(ids), status.id), (parent_ids, status.parent_id), (start_times, status.start_time)]
        {
            if let Some(array) = array.filter(|&array| index < env.array_length(array)) {
                env.write_array(array, index, &[value]);
            }
        }
    }
    Ok(statuses.len() as i32)
}

/// Sets the fields of `info` that this user may read.
fn fill_info(env: &Env, info: Object, id: i64) -> Result<()> {
    if let Some(status) = find_process(env, id, 0) {
        env.set_named(info, "totalTime", status.cpu_nanos);
        env.set_named(info, "startTime", status.start_time);
    }
    let set_text = |name, bytes: &[u8]| decode_string(env, bytes).map(|text| env.set_named(info, name, text));
    if let Some((user, _)) = env.blocking(|| user_entry(fs::metadata(format!("/proc/{id}")).ok()?.uid())) {
        set_text("user", user.as_bytes())?;
    }
    // The JDK reads one page of it.
    let mut line = Vec::new();
    let read_line = || fs::File::open(format!("/proc/{id}/cmdline"))?.take(page_size() as u64).read_to_end(&mut line);
    if env.blocking(read_line).is_err() {
        return Ok(());
    }
    let command = env.blocking(|| fs::read_link(format!("/proc/{id}/exe"))).ok();
    if let Some(command) = &command {
        set_text("command", command.as_os_str().as_bytes())?;
    }
    let is_truncated = line.len() == page_size() && line.last() != Some(&0);
    let mut words = line.split(|&byte| byte == 0).take_while(|word| !word.is_empty());
    if !is_truncated && words.next().is_some() {
        env.set_named(info, "arguments", env.array(STRING, words, |word| decode_string(env, word))?);
    }
    if !line.is_empty() && (is_truncated || command.is_none()) {
        set_text("commandLine", &line.iter().map(|&byte| if byte == 0 { b' ' } else { byte }).collect::<Vec<_>>())?;
    }
    Ok(())
}
