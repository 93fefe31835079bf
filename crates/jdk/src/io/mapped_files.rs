//! Surviving an access to a mapped page that its file no longer covers, which raises `SIGBUS`.
//!
//! The handler puts a page of zeros at the address, so that the instruction completes, whether it is in compiled code or
//! in a native. The thread then throws `InternalError`, and the file's page is put back. Another thread that touches
//! the page in between reads zeros without an error.
//!
//! Without the handler, Java code may not truncate a file below one of its own mappings.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_void;
use std::io;
use std::ptr::null_mut;
use std::sync::OnceLock;

use libc::*;
use parking_lot::Mutex;
use rustix::param::page_size;
use sunda_runtime::{Env, any_attached_env};

use super::signal_actions::{get_action, replace_action};
use crate::support::objects::Objects;

/// More pages than one instruction can touch. A long copy restores the older ones as it goes.
const MAX_REPLACED_PAGES: usize = 64;

/// What `SIGBUS` did before. It is set once the handler is installed, which then stays for all engines.
static PREVIOUS_ACTION: OnceLock<sigaction> = OnceLock::new();

/// The signal handler takes the lock. That is safe, since no code touches a mapped file while it holds it.
#[derive(Default)]
pub struct MappedFiles(Mutex<State>);

#[derive(Default)]
struct State {
    /// By start address.
    mappings: BTreeMap<usize, Mapping>,
    /// The oldest first.
    replaced_pages: VecDeque<ReplacedPage>,
}

struct Mapping {
    bytes: usize,
    /// The file's device and inode.
    file: (dev_t, ino_t),
    /// The file offset of the last page.
    last_page_offset: i64,
}

struct ReplacedPage {
    address: usize,
    /// Where the file's page is mapped meanwhile.
    saved_address: usize,
}

impl MappedFiles {
    /// Records that `bytes` from `offset` of the file with this `status` have been mapped at `address`.
    pub fn add(&self, address: i64, bytes: i64, status: &stat, offset: i64) {
        let last_page_offset = (offset + bytes - 1) & !(page_size() as i64 - 1);
        let mapping = Mapping { bytes: bytes as usize, file: (status.st_dev, status.st_ino), last_page_offset };
        self.0.lock().mappings.insert(address as usize, mapping);
    }

    /// Must precede the unmapping of `address`.
    pub fn remove(&self, address: i64) {
        let mut state = self.0.lock();
        state.mappings.remove(&(address as usize));
        // No page may be put back once its address can be reused. An access in progress just faults again.
        state.replaced_pages.clear();
    }

    pub fn restore_pages(&self) {
        self.0.lock().replaced_pages.clear();
    }

    /// Fails with `EBUSY` if truncating a file to `length` could make a later access fatal.
    pub fn check_truncation(&self, length: i64, get_status: impl FnOnce() -> io::Result<stat>) -> io::Result<()> {
        if PREVIOUS_ACTION.get().is_some() || self.0.lock().mappings.is_empty() {
            return Ok(());
        }
        // The truncation itself reports a file that does not exist.
        let Ok(status) = get_status() else { return Ok(()) };
        let is_cut = |it: &Mapping| it.file == (status.st_dev, status.st_ino) && length <= it.last_page_offset;
        if self.0.lock().mappings.values().any(is_cut) {
            tracing::warn!(length, "a mapped file cannot be truncated unless the host handles mapping faults");
            return Err(io::Error::from_raw_os_error(EBUSY));
        }
        Ok(())
    }

    /// Makes the page of `address` accessible. Returns `false` if no mapping has it, or the system refuses.
    fn replace_page(&self, address: usize) -> bool {
        let state = &mut *self.0.lock();
        if state.mappings.range(..=address).next_back().is_none_or(|(start, it)| address - start >= it.bytes) {
            return false;
        }
        let page = address & !(page_size() - 1);
        // Another thread may have faulted at the same time.
        if state.replaced_pages.iter().any(|replaced| replaced.address == page) {
            return true;
        }
        if state.replaced_pages.len() == MAX_REPLACED_PAGES {
            state.replaced_pages.pop_front();
        }
        // SAFETY: the page is in a mapping of Java code, which calls `remove` before it unmaps it.
        unsafe { ReplacedPage::create(page) }.map(|replaced| state.replaced_pages.push_back(replaced)).is_some()
    }
}

impl ReplacedPage {
    /// # Safety
    /// `address` is a page of a mapped file that no Rust reference points into, and stays so until the result is dropped.
    unsafe fn create(address: usize) -> Option<Self> {
        let (page, bytes) = (address as *mut c_void, page_size());
        let check = |result: *mut c_void| (result != MAP_FAILED).then_some(result as usize);
        // SAFETY: the caller vouches for the page. Each call leaves something mapped there.
        unsafe {
            // Remapping no bytes duplicates a shared mapping. A private one needs the flag, which is in Linux 5.13.
            let saved_address = check(mremap(page, 0, bytes, MREMAP_MAYMOVE)).or_else(|| {
                check(mremap(page, bytes, bytes, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, null_mut::<c_void>()))
            })?;
            let replaced = Self { address, saved_address };
            check(mmap(page, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0))?;
            Some(replaced)
        }
    }
}

impl Drop for ReplacedPage {
    fn drop(&mut self) {
        let (saved, page) = (self.saved_address as *mut c_void, self.address as *mut c_void);
        // SAFETY: this moves the file's page back over the zeros, in one step.
        unsafe { mremap(saved, page_size(), page_size(), MREMAP_MAYMOVE | MREMAP_FIXED, page) };
    }
}

/// Installs the process's handler for `SIGBUS`, unless it is installed. It passes on what is not a fault of Java code.
pub fn handle_mapping_faults() {
    let mut is_first = false;
    PREVIOUS_ACTION.get_or_init(|| {
        is_first = true;
        get_action(SIGBUS)
    });
    if is_first {
        // SAFETY: the handler has the type that `SA_SIGINFO` implies.
        unsafe { replace_action(SIGBUS, handle_bus_error as *const () as sighandler_t, SA_SIGINFO) };
    }
}

extern "C" fn handle_bus_error(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`, which has an address if its code is positive. `errno` is the thread's.
    let (address, errno) = unsafe { (((*info).si_code > 0).then(|| (*info).si_addr().addr()), *__errno_location()) };
    // The interrupted instruction was an access to a mapped file, so it is in no lock and no allocator.
    let recover = |env: &Env| {
        let is_replaced = address.is_some_and(|address| env.library().get_state::<MappedFiles>().replace_page(address));
        is_replaced.then(|| env.report_access_fault()).is_some()
    };
    if address.is_some() && any_attached_env(recover) {
        // SAFETY: as above.
        return unsafe { __errno_location().write(errno) };
    }
    let Some(previous) = PREVIOUS_ACTION.get() else { return };
    // SAFETY: the previous handler has the type that its flags imply.
    unsafe {
        match previous.sa_sigaction {
            SIG_IGN if address.is_none() => {}
            SIG_DFL | SIG_IGN => {
                signal(number, SIG_DFL);
                raise(number);
            }
            handler if previous.sa_flags & SA_SIGINFO != 0 => std::mem::transmute::<
                usize,
                extern "C" fn(c_int, *mut siginfo_t, *mut c_void),
            >(handler)(number, info, context),
            handler => std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(number),
        }
    }
}
