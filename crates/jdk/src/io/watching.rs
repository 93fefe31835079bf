//! `WatchService`, on inotify. The library's poller thread waits for events, and for requests through a pipe.

use std::mem::offset_of;

use libc::*;
use sunda_runtime::{Env, Object, Result};

use super::counted::CountedDescriptor;
use super::unix::{call, call_void, checked, open};

natives! {
    "sun/nio/fs/LinuxWatchService" {
        Free "eventSize" () => size_of::<inotify_event>() as i32;
        Free "eventOffsets" (env) => {
            type Event = inotify_event;
            let offsets =
                [offset_of!(Event, wd), offset_of!(Event, mask), offset_of!(Event, cookie), offset_of!(Event, len)];
            // The name follows the structure.
            let offsets = offsets.into_iter().chain([size_of::<Event>()]).map(|offset| offset as i32);
            env.new_array_of(&offsets.collect::<Vec<_>>())?
        };
        // A path cannot be denied later: the exception would end the poller, and `register` would wait forever.
        AllFiles "inotifyInit" (env) => open(env, SYS_inotify_init1, [IN_CLOEXEC.into()])?;
        AllFiles "inotifyAddWatch" (env, file: i32, path: i64, mask: i32) =>
            call(env, SYS_inotify_add_watch, [file.into(), path, mask.into()])?;
        Free "inotifyRmWatch" (env, file: i32, watch: i32) =>
            call_void(env, SYS_inotify_rm_watch, [file.into(), watch.into()])?;
        Free "configureBlocking" (env, file: i32, blocks: bool) => {
            let is_non_blocking = i32::from(!blocks);
            call_void(env, SYS_ioctl, [file.into(), FIONBIO as i64, &raw const is_non_blocking as i64])?
        };
        // The library only reads the first descriptor, and only writes the second.
        Free "socketpair" (env, descriptors: Object) => {
            let (reader, writer) = checked(env, CountedDescriptor::create_pipe(env))?;
            env.write_array(descriptors, 0, &[reader.pass_to_java(env), writer.pass_to_java(env)]);
        };
        Free "poll" => wait_until_readable;
    }
}

/// Returns how many of the two descriptors are readable.
fn wait_until_readable(env: &Env, first: i32, second: i32) -> Result<i32> {
    let events = env.park_on_files([(first, POLLIN), (second, POLLIN)], None, || false)?;
    Ok(events.into_iter().map(|events| i32::from(events != 0)).sum())
}
