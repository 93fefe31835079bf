//! The mount table, from which `java.nio.file` takes its file stores.

use std::ffi::{CStr, c_char};
use std::{io, vec};

use sunda_runtime::{Env, Object, Result};

use super::unix::checked;
use super::{close_resource, find_resource, open_resource};
use crate::support::objects::Objects;

/// The fields of `UnixMountEntry`, in the order of a [`MountEntry`].
const FIELD_NAMES: [&str; 4] = ["name", "dir", "fstype", "opts"];
/// The options of an overlay file system list all of its layers.
const MAX_LINE_BYTES: usize = 1 << 17;

type MountEntry = [Vec<u8>; 4];

natives! {
    "sun/nio/fs/LinuxNativeDispatcher" {
        AllFiles "setmntent0" (env, path: i64) =>
            open_resource(env, checked(env, env.blocking(|| read_table(path)))?.into_iter());
        AllFiles "getmntent0" => read_next_entry;
        AllFiles "endmntent" => close_resource;
    }
    // The library measures the table's lines to size a buffer, which `getmntent0` does not need.
    "sun/nio/fs/UnixNativeDispatcher" {
        AllFiles "getlinelen" () => -1;
        AllFiles "rewind" () => ();
    }
}

fn read_table(path: i64) -> io::Result<Vec<MountEntry>> {
    let (mut line, mut entries) = (vec![0 as c_char; MAX_LINE_BYTES], Vec::new());
    // SAFETY: the library passes a C string. The strings of an entry lie in `line`, and are copied before its reuse.
    unsafe {
        let table = libc::setmntent(path as *const c_char, c"r".as_ptr());
        if table.is_null() {
            return Err(io::Error::last_os_error());
        }
        let mut entry: libc::mntent = std::mem::zeroed();
        while !libc::getmntent_r(table, &mut entry, line.as_mut_ptr(), line.len() as i32).is_null() {
            let fields = [entry.mnt_fsname, entry.mnt_dir, entry.mnt_type, entry.mnt_opts];
            entries.push(fields.map(|field| CStr::from_ptr(field).to_bytes().to_vec()));
        }
        libc::endmntent(table);
    }
    Ok(entries)
}

/// Fills the `UnixMountEntry` object `into`, or returns -1 at the end of the table.
fn read_next_entry(env: &Env, key: i64, into: Object) -> Result<i32> {
    let Some(entry) = find_resource::<vec::IntoIter<MountEntry>>(env, key)?.lock().next() else { return Ok(-1) };
    for (name, bytes) in FIELD_NAMES.into_iter().zip(entry) {
        env.set_named(into, name, env.new_bytes(&bytes)?);
    }
    Ok(0)
}
