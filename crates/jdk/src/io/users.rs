//! The user and group databases, through the C library's name service. A lookup may wait for a directory server.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use sunda_runtime::{Env, Object, Result};
use uzers::os::unix::UserExt;
use uzers::{get_group_by_gid, get_group_by_name, get_user_by_name, get_user_by_uid};

use super::unix::{exception, path_at};
use crate::support::objects::Objects;

natives! {
    "sun/nio/fs/UnixNativeDispatcher" {
        AllFiles "getpwuid" (env, id: i32) => find_name(env, || Some(get_user_by_uid(id as u32)?.name().into()))?;
        AllFiles "getgrgid" (env, id: i32) => find_name(env, || Some(get_group_by_gid(id as u32)?.name().into()))?;
        AllFiles "getpwnam0" (env, name: i64) =>
            env.blocking(|| get_user_by_name(&path_at(name))).map_or(-1, |user| user.uid() as i32);
        AllFiles "getgrnam0" (env, name: i64) =>
            env.blocking(|| get_group_by_name(&path_at(name))).map_or(-1, |group| group.gid() as i32);
    }
}

fn find_name(env: &Env, lookup: impl FnOnce() -> Option<OsString> + Send) -> Result<Object> {
    env.new_bytes(env.blocking(lookup).ok_or_else(|| exception(env, libc::ENOENT))?.as_bytes())
}

/// A user's name and home.
pub fn user_entry(id: u32) -> Option<(OsString, OsString)> {
    get_user_by_uid(id).map(|user| (user.name().into(), user.home_dir().into()))
}
