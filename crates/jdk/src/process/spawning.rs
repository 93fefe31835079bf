//! Starting a program with `posix_spawn`, whose child shares the address space until it executes the program.
//!
//! `std::process::Command` could close the host's descriptors only in a `pre_exec` closure, which makes it `fork`.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::*;
use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::Pid;

use super::signals::SHUTDOWN_SIGNALS;

/// The JDK's search path for a process without `PATH`.
const DEFAULT_SEARCH_PATH: &str = ":/bin:/usr/bin";
const SHELL: &CStr = c"/bin/sh";

pub struct SpawnRequest<'a> {
    pub program: &'a CStr,
    pub arguments: Vec<&'a CStr>,
    /// Each is `NAME=VALUE`.
    pub variables: Vec<&'a CStr>,
    pub directory: Option<&'a CStr>,
    /// The descriptors that become 0, 1 and 2. The child inherits no other.
    pub streams: [RawFd; 3],
}

impl SpawnRequest<'_> {
    /// Starts the program. A name without a slash is searched in the `PATH` of this process, not that of the child.
    pub fn spawn(&self) -> io::Result<Pid> {
        let name = self.program.to_bytes();
        if name.is_empty() || name.contains(&b'/') {
            return self.spawn_file(self.program);
        }
        let search_path = std::env::var_os("PATH").unwrap_or_else(|| DEFAULT_SEARCH_PATH.into());
        let working_directory = Path::new(OsStr::from_bytes(self.directory.unwrap_or_default().to_bytes()));
        let mut error_number = ENOENT;
        for directory in std::env::split_paths(&search_path) {
            let directory = if directory.as_os_str().is_empty() { Path::new(".") } else { &directory };
            let file = directory.join(OsStr::from_bytes(name));
            // This test is far cheaper than a child that fails.
            if access(working_directory.join(&file), Access::EXISTS) == Err(Errno::NOENT) {
                continue;
            }
            let outcome = self.spawn_file(&CString::new(file.as_os_str().as_bytes())?);
            match outcome.as_ref().err().and_then(io::Error::raw_os_error) {
                Some(number @ (EACCES | ENOENT | ENOTDIR | ELOOP | ESTALE | ENODEV | ETIMEDOUT)) => {
                    error_number = if error_number == EACCES { EACCES } else { number };
                }
                _ => return outcome,
            }
        }
        Err(io::Error::from_raw_os_error(error_number))
    }

    /// A file that the kernel cannot execute is taken for a shell script without `#!`.
    fn spawn_file(&self, file: &CStr) -> io::Result<Pid> {
        match self.execute_file(file, &[self.program]) {
            Err(error) if error.raw_os_error() == Some(ENOEXEC) => self.execute_file(SHELL, &[SHELL, file]),
            outcome => outcome,
        }
    }

    fn execute_file(&self, file: &CStr, first_arguments: &[&CStr]) -> io::Result<Pid> {
        let arguments = collect_pointers(first_arguments.iter().chain(&self.arguments));
        let variables = collect_pointers(&self.variables);
        // SAFETY: both structures are initialized before their use and destroyed after it, and the pointers are those
        // of C strings that outlive the call.
        unsafe {
            let (mut actions, mut attributes, mut pid) = (std::mem::zeroed(), std::mem::zeroed(), 0);
            posix_spawn_file_actions_init(&mut actions);
            posix_spawnattr_init(&mut attributes);
            reset_signals(&mut attributes);
            let outcome = self.add_file_actions(&mut actions).and_then(|()| {
                let (arguments, variables) = (arguments.as_ptr(), variables.as_ptr());
                check_status(posix_spawn(&mut pid, file.as_ptr(), &actions, &attributes, arguments, variables))
            });
            posix_spawn_file_actions_destroy(&mut actions);
            posix_spawnattr_destroy(&mut attributes);
            outcome.map(|()| Pid::from_raw(pid).expect("posix_spawn stores a positive process id"))
        }
    }

    /// # Safety
    /// `actions` is initialized.
    unsafe fn add_file_actions(&self, actions: &mut posix_spawn_file_actions_t) -> io::Result<()> {
        // SAFETY: the caller vouches for `actions`, which copies the directory's name.
        unsafe {
            for (target, source) in (0..).zip(self.streams) {
                check_status(posix_spawn_file_actions_adddup2(actions, source, target))?;
            }
            if let Some(directory) = self.directory {
                check_status(posix_spawn_file_actions_addchdir_np(actions, directory.as_ptr()))?;
            }
            check_status(posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1))
        }
    }
}

/// Gives the child an empty signal mask and default actions. A shutdown signal that this process ignores stays ignored,
/// so that `nohup` covers the children too.
///
/// # Safety
/// `attributes` is initialized.
unsafe fn reset_signals(attributes: &mut posix_spawnattr_t) {
    // SAFETY: the caller vouches for `attributes`, and zeros are an empty set.
    unsafe {
        let mut signals = std::mem::zeroed();
        posix_spawnattr_setsigmask(attributes, &signals);
        sigfillset(&mut signals);
        SHUTDOWN_SIGNALS.into_iter().for_each(|number| _ = sigdelset(&mut signals, number));
        posix_spawnattr_setsigdefault(attributes, &signals);
        posix_spawnattr_setflags(attributes, (POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF) as c_short);
    }
}

/// Returns a vector that ends with a null pointer.
fn collect_pointers<'a>(strings: impl IntoIterator<Item = &'a &'a CStr>) -> Vec<*mut c_char> {
    strings.into_iter().map(|string| string.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect()
}

fn check_status(status: c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(status)) }
}
