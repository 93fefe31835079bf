//! Adapts the process to its resource limits, as `java` does.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Raises the soft limit of open files to the hard one. If the system refuses, the soft one stays.
pub fn raise_open_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current != maximum {
        _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}

/// Whether `ulimit -s` lets the main thread's stack grow to `bytes`.
pub fn has_main_stack(bytes: u64) -> bool {
    getrlimit(Resource::Stack).current.is_none_or(|limit| limit >= bytes)
}

/// `ulimit -v` in bytes, if it is set.
pub fn get_address_space_limit() -> Option<u64> {
    getrlimit(Resource::As).current
}
