//! Memory-mapped files.

use std::io;

use libc::*;
use rustix::param::page_size;
use sunda_runtime::{Env, Object, Result, Throw};

use super::Resources;
use super::holdings::Holding;
use super::mapped_files::MappedFiles;
use super::quota::{ResourceKind, reserve};
use super::{Descriptor, OrThrow, describe_error, file_status, system};
use crate::support::objects::Objects;
use crate::support::table::Argument;

// The modes of `map0`, beside read-write.
const READ_ONLY: i32 = 0;
const PRIVATE: i32 = 2;
/// How many pages one call of `mincore` reports on.
const RESIDENCY_BATCH_PAGES: usize = 4096;

natives! {
    "sun/nio/ch/FileChannelImpl" {
        Free "initIDs" () => page_size() as i64;
        Free "map0" (env, this: Object, mode: i32, start: i64, length: i64, is_synchronous: bool) =>
            map(env, Descriptor::convert(env, env.get_named(this, "fd"))?, mode, start, length, is_synchronous)?;
        Free "unmap0" => unmap;
    }
    "sun/nio/ch/UnixFileDispatcherImpl" {
        Free "allocationGranularity0" () => page_size() as i64;
        Free "map0" => map;
        Free "unmap0" => unmap;
    }
    "java/nio/MappedMemoryUtils" {
        Free "force0" (env, _: (), address: i64, length: i64) =>
            apply(env, SYS_msync, [address, length, MS_SYNC.into()], "msync with parameter MS_SYNC")?;
        Free "load0" (env, address: i64, length: i64) =>
            apply(env, SYS_madvise, [address, length, MADV_WILLNEED.into()], "madvise with advise MADV_WILLNEED")?;
        Free "unload0" (env, address: i64, length: i64) =>
            apply(env, SYS_madvise, [address, length, MADV_DONTNEED.into()], "madvise with advise MADV_DONTNEED")?;
        Free "isLoaded0" (env, address: i64, length: i64) => is_resident(env, address, length).or_throw(env)?;
    }
}

fn map(env: &Env, file: Descriptor, mode: i32, start: i64, length: i64, is_synchronous: bool) -> Result<i64> {
    let out_of_memory = || Throw::new("java/lang/OutOfMemoryError", "Map failed");
    let reservation = reserve(env, ResourceKind::Mappings, 1).ok_or_else(out_of_memory)?;
    let protection = if mode == READ_ONLY { PROT_READ } else { PROT_READ | PROT_WRITE };
    let sharing = if mode == PRIVATE { MAP_PRIVATE } else { MAP_SHARED };
    let flags = if is_synchronous { MAP_SYNC | MAP_SHARED_VALIDATE } else { sharing };
    let status = file_status(env, file).or_throw(env)?;
    let address = match system(env, SYS_mmap, [0, length, protection.into(), flags.into(), file.0, start]) {
        Err(error) if error.kind() == io::ErrorKind::OutOfMemory => return Err(out_of_memory()),
        outcome => outcome.or_throw(env)?,
    };
    env.library().get_state::<Resources>().holdings.add(Holding::Mapping(address, length), reservation);
    env.library().get_state::<MappedFiles>().add(address, length, &status, start);
    Ok(address)
}

fn unmap(env: &Env, address: i64, length: i64) -> Result<i32> {
    let _reservation = env.library().get_state::<Resources>().holdings.remove(Holding::Mapping(address, length));
    env.library().get_state::<MappedFiles>().remove(address);
    system(env, SYS_munmap, [address, length]).map(|_| 0).or_throw(env)
}

/// Performs a system call on a mapped range. The message of a failure names `operation`.
fn apply(env: &Env, number: c_long, arguments: [i64; 3], operation: &str) -> Result<()> {
    let Err(error) = system(env, number, arguments) else { return Ok(()) };
    Err(Throw::new("java/io/IOException", format!("{} ({operation} failed)", describe_error(env, &error)?)))
}

fn is_resident(env: &Env, address: i64, length: i64) -> io::Result<bool> {
    let batch_bytes = RESIDENCY_BATCH_PAGES * page_size();
    let mut pages = [0u8; RESIDENCY_BATCH_PAGES];
    for offset in (0..length).step_by(batch_bytes) {
        let bytes = batch_bytes.min((length - offset) as usize);
        system(env, SYS_mincore, [address + offset, bytes as i64, pages.as_mut_ptr() as i64])?;
        if pages[..bytes.div_ceil(page_size())].iter().any(|page| page & 1 == 0) {
            return Ok(false);
        }
    }
    Ok(true)
}
