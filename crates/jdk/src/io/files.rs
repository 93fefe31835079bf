//! `java.io.File`. A file system may stall, so collections run during each of its calls.

use std::ffi::OsStr;
use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Access, AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT};
use sunda_runtime::{Env, Object, Result, Value};

use super::OrThrow;
use super::encoding::{decode_string, encode_string};
use crate::support::objects::{Objects, STRING};
use crate::support::table::Argument;

/// The path of a `File`, or a path in a `String`.
impl Argument for PathBuf {
    fn convert(env: &Env, value: Value) -> Result<Self> {
        let object = value.object()?;
        let name = if env.boot_name(object) == STRING { value } else { env.read(object, "java/io/File", "path")? };
        encode_string(env, name.object()?).map(Self::from)
    }
}

natives! {
    "java/io/UnixFileSystem" {
        QueryPath "canonicalize0" (env, _: (), path: PathBuf) => {
            let keeps_parent_of_root = env.release() < 25;
            let canonical = env.blocking(|| canonicalize(&path, keeps_parent_of_root)).or_throw(env)?;
            decode_string(env, canonical.as_os_str().as_bytes())?
        };
        // The bits say that it exists, is a regular file, and is a folder.
        QueryPath "getBooleanAttributes0" (env, _: (), path: PathBuf) =>
            read_metadata(env, &path).map_or(0, |it| 1 | i32::from(it.is_file()) << 1 | i32::from(it.is_dir()) << 2);
        QueryPath "checkAccess checkAccess0" (env, _: (), path: PathBuf, access: i32) =>
            env.blocking(|| rustix::fs::access(path, Access::from_bits_truncate(access as u32))).is_ok();
        QueryPath "getLastModifiedTime getLastModifiedTime0" (env, _: (), path: PathBuf) => {
            let to_millis = |it: Metadata| it.mtime().wrapping_mul(1000).wrapping_add(it.mtime_nsec() / 1_000_000);
            read_metadata(env, &path).map_or(0, to_millis)
        };
        QueryPath "getLength getLength0" (env, _: (), path: PathBuf) =>
            read_metadata(env, &path).map_or(0, |it| it.len() as i64);
        QueryPath "list list0" => list;
        WritePath "createDirectory createDirectory0" (env, _: (), path: PathBuf) =>
            env.blocking(|| fs::create_dir(path)).is_ok();
        WritePath "createFileExclusively createFileExclusively0" (env, _: (), path: PathBuf) =>
            match env.blocking(|| fs::File::create_new(path).map(drop)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
                created => created.map(|()| true).or_throw(env)?,
            };
        RemovePath "delete0" (env, _: (), path: PathBuf) =>
            env.blocking(|| fs::remove_file(&path).or_else(|_| fs::remove_dir(&path))).is_ok();
        RenamePath "rename0" (env, _: (), from: PathBuf, to: PathBuf) => env.blocking(|| fs::rename(from, to)).is_ok();
        WritePath "setLastModifiedTime setLastModifiedTime0" (env, _: (), path: PathBuf, millis: i64) => {
            let last_modification = Timespec { tv_sec: millis / 1000, tv_nsec: millis % 1000 * 1_000_000 };
            let times = Timestamps { last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT }, last_modification };
            env.blocking(|| rustix::fs::utimensat(CWD, path, &times, AtFlags::empty())).is_ok()
        };
        WritePath "setPermission setPermission0"
            (env, _: (), path: PathBuf, access: i32, enable: bool, owner_only: bool) =>
            env.blocking(|| permit(&path, access as u32 * if owner_only { 0o100 } else { 0o111 }, enable));
        WritePath "setReadOnly setReadOnly0" (env, _: (), path: PathBuf) => env.blocking(|| permit(&path, 0o222, false));
        // The total, the free or the usable space. Which number means which has changed between releases.
        AllFiles "getSpace getSpace0" (env, _: (), path: PathBuf, which: i32) => {
            let is = |name| env.read_static("java/io/FileSystem", name).is_ok_and(|number| number.int() == which);
            env.blocking(|| rustix::fs::statvfs(path)).map_or(0, |it| {
                let free = if is("SPACE_FREE") { it.f_bfree } else { it.f_bavail };
                it.f_frsize.wrapping_mul(if is("SPACE_TOTAL") { it.f_blocks } else { free }) as i64
            })
        };
        ReadPath "getNameMax0" (env, _: (), path: PathBuf) =>
            env.blocking(|| rustix::fs::statvfs(path)).map_or(255, |it| it.f_namemax as i64);
    }
}

fn read_metadata(env: &Env, path: &Path) -> io::Result<Metadata> {
    env.blocking(|| fs::metadata(path))
}

/// Resolves the longest prefix of an absolute path that exists, and removes the dots from the rest.
///
/// Any error is ignored for the whole path, but for a shorter prefix only one that means a missing or closed directory.
fn canonicalize(path: &Path, keeps_parent_of_root: bool) -> io::Result<PathBuf> {
    let bytes = path.as_os_str().as_bytes();
    if bytes.len() > libc::PATH_MAX as usize {
        return Err(io::Error::from_raw_os_error(libc::ENAMETOOLONG));
    }
    if let Ok(resolved) = path.canonicalize() {
        return Ok(resolved);
    }
    let (mut resolved, mut rest) = (PathBuf::from("/"), bytes);
    for separator in memchr::memrchr_iter(b'/', bytes).filter(|&index| index > 0) {
        match fs::canonicalize(OsStr::from_bytes(&bytes[..separator])) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR | libc::EACCES)) => {}
            prefix => {
                (resolved, rest) = (prefix?, &bytes[separator..]);
                break;
            }
        }
    }
    if resolved.as_os_str().len() + rest.len() >= libc::PATH_MAX as usize && rest.len() < bytes.len() {
        return Err(io::Error::from_raw_os_error(libc::ENAMETOOLONG));
    }
    for component in Path::new(OsStr::from_bytes(rest)).components() {
        match component {
            Component::ParentDir if !resolved.pop() && keeps_parent_of_root => resolved.push(".."),
            Component::Normal(name) => resolved.push(name),
            _ => {}
        }
    }
    Ok(resolved)
}

fn list(env: &Env, _: (), path: PathBuf) -> Result<Option<Object>> {
    let read_names =
        || fs::read_dir(path).map(|entries| entries.map_while(|it| Some(it.ok()?.file_name())).collect::<Vec<_>>());
    let Ok(names) = env.blocking(read_names) else { return Ok(None) };
    env.array(STRING, names, |name| env.poll().and_then(|()| decode_string(env, name.as_bytes()))).map(Some)
}

fn permit(path: &Path, bits: u32, enable: bool) -> bool {
    let change = |mode: u32| Permissions::from_mode(if enable { mode | bits } else { mode & !bits });
    fs::metadata(path).and_then(|status| fs::set_permissions(path, change(status.mode()))).is_ok()
}
