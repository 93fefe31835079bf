//! The functions of `libjvm.so` that libraries outside `java.base` call.

use std::ffi::{VaList, c_char, c_int, c_void};
use std::time::{SystemTime, UNIX_EPOCH};

use libc::pthread_mutex_t;

use crate::invocation::list_created_vms;

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: VaList<'_>) -> c_int;
    fn vfprintf(file: *mut c_void, format: *const c_char, arguments: VaList<'_>) -> c_int;
}

/// The name and the address of each.
pub fn list_exports() -> impl Iterator<Item = (&'static str, u64)> {
    let exports: [(_, *const ()); _] = [
        ("JNI_GetCreatedJavaVMs", list_created_vms as _),
        ("JVM_CurrentTimeMillis", get_epoch_millis as _),
        ("JVM_FindLibraryEntry", libc::dlsym as _),
        ("JVM_IsStaticallyLinked", is_statically_linked as _),
        ("JVM_NativePath", convert_path as _),
        ("JVM_RawMonitorCreate", create_mutex as _),
        ("JVM_RawMonitorDestroy", destroy_mutex as _),
        ("JVM_RawMonitorEnter", libc::pthread_mutex_lock as _),
        ("JVM_RawMonitorExit", libc::pthread_mutex_unlock as _),
        ("jio_fprintf", libc::fprintf as _),
        ("jio_printf", libc::printf as _),
        ("jio_snprintf", format_variadic as _),
        ("jio_vfprintf", vfprintf as _),
        ("jio_vsnprintf", format_list as _),
    ];
    exports.into_iter().map(|(name, function)| (name, function as u64))
}

/// Stands for every other function. The handler of crashes in native code adds the Java stack.
pub extern "C" fn abort_unimplemented() {
    eprintln!("Sunda: a native library has called an internal function of HotSpot's libjvm.so, which Sunda lacks");
    std::process::abort()
}

extern "C" fn get_epoch_millis() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

extern "C" fn is_statically_linked() -> bool {
    false
}

extern "C" fn convert_path(path: *mut c_char) -> *mut c_char {
    path
}

extern "C" fn create_mutex() -> Box<pthread_mutex_t> {
    Box::new(libc::PTHREAD_MUTEX_INITIALIZER)
}

extern "C" fn destroy_mutex(_: Box<pthread_mutex_t>) {}

/// Like `vsnprintf`, but returns -1 if the text is truncated.
unsafe extern "C" fn format_list(buffer: *mut c_char, size: usize, format: *const c_char, list: VaList<'_>) -> c_int {
    // SAFETY: the caller's arguments are those of `vsnprintf`.
    let length = unsafe { vsnprintf(buffer, size, format, list) };
    if (length as usize) < size { length } else { -1 }
}

unsafe extern "C" fn format_variadic(buffer: *mut c_char, size: usize, format: *const c_char, list: ...) -> c_int {
    // SAFETY: the caller's arguments are those of `snprintf`.
    unsafe { format_list(buffer, size, format, list) }
}
