//! Work that must follow the thread-specific destructors of C libraries, which run after those of Rust.

use std::ffi::c_void;
use std::sync::OnceLock;

struct Deferred {
    work: Box<dyn FnOnce()>,
    /// Every other key has had its destructor called once.
    has_waited: bool,
}

static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();

/// Runs `work` in the second round of the ending thread's `pthread` destructors, or at once if that cannot be arranged.
pub fn defer_to_thread_exit(work: Box<dyn FnOnce()>) {
    defer(Box::new(Deferred { work, has_waited: false }));
}

fn defer(deferred: Box<Deferred>) {
    let create_key = || {
        let mut key = 0;
        // SAFETY: the destructor takes the values that this function stores.
        (unsafe { libc::pthread_key_create(&mut key, Some(run_deferred)) } == 0).then_some(key)
    };
    let value = Box::into_raw(deferred);
    // SAFETY: the key exists. If it does not take the box, this function still owns it.
    unsafe {
        let store = |key| libc::pthread_getspecific(key).is_null() && libc::pthread_setspecific(key, value.cast()) == 0;
        if !KEY.get_or_init(create_key).is_some_and(store) {
            (Box::from_raw(value).work)();
        }
    }
}

unsafe extern "C" fn run_deferred(value: *mut c_void) {
    // SAFETY: `defer` stored this box.
    let mut deferred = unsafe { Box::from_raw(value.cast::<Deferred>()) };
    if std::mem::replace(&mut deferred.has_waited, true) { (deferred.work)() } else { defer(deferred) }
}
