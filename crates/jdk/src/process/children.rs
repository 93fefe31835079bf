//! The children of one engine. It waits for no other process, so those of the host and of other engines are safe.

use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, WaitId, WaitIdOptions, pidfd_open, waitid};
use sunda_runtime::{Env, Result};

use super::relays::OutputRelay;
use crate::support::objects::Objects;

/// Makes the library poll `isAlive0` instead.
const NOT_A_CHILD: i32 = -2;
/// Added to the number of the signal that ended a child, as shells do.
const SIGNAL_STATUS_BASE: i32 = 128;
/// How often a child is tested while the process has no descriptor to spare.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The children that have not been reaped, by process id.
#[derive(Default)]
struct Children(Mutex<FxHashMap<i64, Child>>);

struct Child {
    pid: Pid,
    is_reaped: bool,
    relays: Vec<Arc<OutputRelay>>,
}

impl Child {
    /// Returns the exit status, or `None` while the child runs.
    fn poll_status(&mut self, reaps: bool) -> Option<i32> {
        let mut options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG;
        options.set(WaitIdOptions::NOWAIT, !reaps);
        let outcome = waitid(WaitId::Pid(self.pid), options).transpose()?;
        self.is_reaped = reaps || outcome.is_err();
        let status = outcome
            .ok()
            .and_then(|it| it.exit_status().or_else(|| Some(SIGNAL_STATUS_BASE + it.terminating_signal()?)));
        // Without a status, the host has reaped the child.
        Some(status.unwrap_or(-1))
    }
}

impl Drop for Child {
    /// A child outlives its engine, as it would outlive `java`. A detached thread then reaps it.
    fn drop(&mut self) {
        if !self.is_reaped && self.poll_status(true).is_none() {
            let pid = self.pid;
            let reap = move || _ = retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED));
            _ = std::thread::Builder::new().name("orphan reaper".into()).stack_size(64 << 10).spawn(reap);
        }
    }
}

natives! {
    "java/lang/ProcessHandleImpl" {
        Free "waitForProcessExit0" => wait_for_exit;
    }
}

pub(super) fn register_child(env: &Env, pid: Pid, relays: Vec<Arc<OutputRelay>>) {
    let child = Child { pid, is_reaped: false, relays };
    env.library().get_state::<Children>().0.lock().insert(pid.as_raw_pid().into(), child);
}

fn wait_for_exit(env: &Env, id: i64, reaps: bool) -> Result<i32> {
    let children = &env.library().get_state::<Children>().0;
    loop {
        let mut table = children.lock();
        let Some(child) = table.get_mut(&id) else { return Ok(NOT_A_CHILD) };
        if let Some(status) = child.poll_status(reaps) {
            let relays = child.relays.clone();
            if child.is_reaped {
                table.remove(&id);
            }
            drop(table);
            // The host has all of the child's output when `waitFor` returns.
            relays.iter().for_each(|relay| relay.copy_available(env));
            return Ok(status);
        }
        let pidfd = pidfd_open(child.pid, PidfdFlags::empty());
        drop(table);
        let waited = match pidfd {
            Ok(pidfd) => env.park_on_file(pidfd.as_raw_fd(), libc::POLLIN, None, || false).map(drop),
            Err(_) => env.park_until(Some(Instant::now() + POLL_INTERVAL), || false).map(drop),
        };
        // The engine has ended, but the host may keep it for long.
        waited.inspect_err(|_| _ = reaps.then(|| children.lock().remove(&id)))?;
    }
}
