//! Operating system threads whose creation either fails with an error, or leaves the process able to run them.
//!
//! `std::thread` maps a signal stack inside the new thread, and aborts the process if it cannot. The allocator does the
//! same once threads have taken the last of the address space, or of the kernel's mappings.

use std::ffi::{CString, c_void};
use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use memmap2::MmapOptions;
use rustix::mm::{MprotectFlags, mprotect};

/// The address space that must stay free after a thread's stack has been mapped.
const HEADROOM_BYTES: usize = 64 << 20;
/// The number of mappings that must stay available.
const HEADROOM_MAPPINGS: usize = 64;
/// Fewer threads than this cannot be what exhausts the mappings, of which each takes two.
const MANY_THREADS: usize = 1024;
/// The longest name that the kernel keeps.
const MAX_NAME_BYTES: usize = 15;

type Body = Box<dyn FnOnce() + Send>;

/// A thread that has not been joined. Dropping it detaches the thread.
pub(crate) struct NativeThread(pub libc::pthread_t);

impl NativeThread {
    /// Runs `body` on a new thread. `thread_count` is the number of threads that the caller has running.
    pub fn spawn(stack_bytes: usize, thread_count: usize, body: Body) -> io::Result<Self> {
        check_headroom(stack_bytes, thread_count)?;
        let body = Box::into_raw(Box::new(body));
        let (mut attributes, mut thread) = (MaybeUninit::uninit(), 0);
        // SAFETY: the attributes are initialized first. The box belongs to the new thread, unless there is none.
        unsafe {
            libc::pthread_attr_init(attributes.as_mut_ptr());
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), stack_bytes);
            let status = libc::pthread_create(&mut thread, attributes.as_ptr(), run_body, body.cast());
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            if status != 0 {
                drop(Box::from_raw(body));
                return Err(io::Error::from_raw_os_error(status));
            }
        }
        Ok(Self(thread))
    }

    /// Joins the thread if it has ended, and otherwise returns it.
    pub fn try_join(self) -> Option<Self> {
        let thread = ManuallyDrop::new(self);
        // SAFETY: the thread is neither joined nor detached.
        (unsafe { libc::pthread_tryjoin_np(thread.0, null_mut()) } != 0).then(|| ManuallyDrop::into_inner(thread))
    }
}

impl Drop for NativeThread {
    fn drop(&mut self) {
        // SAFETY: the thread is neither joined nor detached.
        unsafe { libc::pthread_detach(self.0) };
    }
}

extern "C" fn run_body(body: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` has given this box to this thread.
    let body = unsafe { Box::from_raw(body.cast::<Body>()) };
    // The panic hook has reported a panic.
    _ = catch_unwind(AssertUnwindSafe(body));
    null_mut()
}

/// Maps and unmaps what a new thread needs and what must be left over.
fn check_headroom(stack_bytes: usize, thread_count: usize) -> io::Result<()> {
    let probe = MmapOptions::new().len(stack_bytes + HEADROOM_BYTES).no_reserve_swap().map_anon()?;
    if thread_count >= MANY_THREADS {
        let page_bytes = rustix::param::page_size();
        for page in probe.chunks(page_bytes).step_by(2).take(HEADROOM_MAPPINGS / 2) {
            // SAFETY: the page is part of the probe, which is never accessed. Protecting it splits the mapping.
            unsafe { mprotect(page.as_ptr().cast_mut().cast(), page_bytes, MprotectFlags::READ)? };
        }
    }
    Ok(())
}

/// Sets the name that tools such as `top` show for the calling thread.
pub fn set_native_thread_name(name: &str) {
    let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].replace('\0', " ");
    _ = CString::new(name).map(|name| rustix::thread::set_name(&name));
}

/// The lowest address of this thread's stack.
pub fn stack_end() -> Option<u64> {
    let mut attributes = MaybeUninit::uninit();
    let (mut low, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only if the first call has initialized them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        (status == 0).then_some(low as u64)
    }
}
