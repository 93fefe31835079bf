//! The directory streams of `java.nio.file`.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{ENOTDIR, O_CLOEXEC, O_DIRECTORY, S_IFDIR, S_IFMT, SYS_open};
use rustix::fs::Dir;
use sunda_runtime::{Env, Object, Result};

use super::Resources;
use super::holdings::Holding;
use super::quota::Reservation;
use super::unix::{checked, exception, open};
use super::{Descriptor, close_resource, file_status, find_resource, open_resource};
use crate::support::objects::Objects;

struct DirectoryStream {
    entries: Dir,
    _reservation: Option<Reservation>,
}

natives! {
    "sun/nio/fs/UnixNativeDispatcher" {
        ReadPath "opendir0" (env, path: i64) =>
            open_stream(env, open(env, SYS_open, [path, (O_DIRECTORY | O_CLOEXEC).into()])?)?;
        Free "fdopendir" => open_stream;
        Free "readdir readdir0" => read_next_name;
        Free "closedir" => close_resource;
    }
}

/// The stream takes over `file`. If that is no directory, the caller keeps it.
fn open_stream(env: &Env, file: i32) -> Result<i64> {
    if checked(env, file_status(env, Descriptor(file.into())))?.st_mode & S_IFMT != S_IFDIR {
        return Err(exception(env, ENOTDIR));
    }
    let reservation = env.library().get_state::<Resources>().holdings.remove(Holding::Descriptor(file.into()));
    // SAFETY: the descriptor is open, and from now on the library closes it only through `closedir`.
    let entries = checked(env, Dir::new(unsafe { OwnedFd::from_raw_fd(file) }).map_err(Into::into))?;
    Ok(open_resource(env, DirectoryStream { entries, _reservation: reservation }))
}

fn read_next_name(env: &Env, key: i64) -> Result<Option<Object>> {
    let stream = find_resource::<DirectoryStream>(env, key)?;
    let entry = env.blocking(|| stream.lock().entries.read()).transpose().map_err(io::Error::from);
    checked(env, entry)?.map(|entry| env.new_bytes(entry.file_name().to_bytes())).transpose()
}
