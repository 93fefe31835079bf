//! Files, channels, pipes and compression.

pub mod attributes;
pub mod channels;
pub mod checksums;
mod chunks;
pub mod console;
pub mod counted;
pub mod descriptor_flags;
pub mod directories;
pub mod encoding;
pub mod files;
pub mod holdings;
pub mod interruption;
pub mod kernel_copy;
pub mod mapped_files;
pub mod mappings;
pub mod mounts;
pub mod pipes;
pub mod quota;
pub mod signal_actions;
mod signal_guards;
pub mod socket_waiting;
pub mod standard;
pub mod streams;
mod transfers;
pub mod unix;
pub mod users;
pub mod waiting;
pub mod watching;
pub mod write_signals;
pub mod zip;

use std::any::Any;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_runtime::{Env, Field, Object, Result, Throw, Value};

use self::descriptor_flags::DescriptorFlags;
use self::holdings::Holding;
use self::quota::{Reservation, ResourceKind};
use crate::support::locale::PlatformLocale;
use crate::support::objects::{Objects, internal};
use crate::support::table::Argument;

/// What Java code holds by a number, such as an open folder. Dropping the engine frees those that it did not close.
#[derive(Default)]
pub struct Resources {
    open: Mutex<FxHashMap<i64, Arc<dyn Any + Send + Sync>>>,
    last: AtomicI64,
    holdings: holdings::Holdings,
    quotas: quota::Quotas,
    descriptor_field: OnceLock<Field>,
}

fn open_resource<T: Send + 'static>(env: &Env, resource: T) -> i64 {
    let resources = env.library().get_state::<Resources>();
    let key = resources.last.fetch_add(1, Ordering::Relaxed) + 1;
    resources.open.lock().insert(key, Arc::new(Mutex::new(resource)));
    key
}

fn find_resource<T: Send + 'static>(env: &Env, key: i64) -> Result<Arc<Mutex<T>>> {
    let found = env.library().get_state::<Resources>().open.lock().get(&key).cloned();
    found.and_then(|any| any.downcast().ok()).ok_or_else(|| internal("the native resource is closed"))
}

fn close_resource(env: &Env, key: i64) -> Result<()> {
    env.library().get_state::<Resources>().open.lock().remove(&key);
    Ok(())
}

/// The number in a `FileDescriptor`.
#[derive(Clone, Copy)]
pub struct Descriptor(pub i64);

impl Argument for Descriptor {
    fn convert(env: &Env, value: Value) -> Result<Self> {
        Ok(Self(env.get(value.object()?, Self::get_field(env)?).int().into()))
    }
}

impl Descriptor {
    fn get_field(env: &Env) -> Result<Field> {
        let cache = &env.library().get_state::<Resources>().descriptor_field;
        match cache.get() {
            Some(&field) => Ok(field),
            None => env.field("java/io/FileDescriptor", "fd").inspect(|&field| _ = cache.set(field)),
        }
    }

    /// Stores the number in a `FileDescriptor`.
    pub fn store(self, env: &Env, object: Object) -> Result<()> {
        Self::get_field(env).map(|field| env.set(object, field, Value::Int(self.0 as i32)))
    }
}

/// A system call, during which the heap may be collected. It is made again if a signal interrupts it.
///
/// The library calls these natives as it would call C, with addresses of its own native buffers, and is trusted as C
/// would trust it.
pub fn system<const N: usize>(env: &Env, number: libc::c_long, arguments: [i64; N]) -> io::Result<i64> {
    let arguments = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    signal_guards::guard_system_call(env, number, arguments, || perform_system_call(env, number, arguments))
}

fn perform_system_call(env: &Env, number: libc::c_long, arguments @ [a, b, c, d, e, f]: [i64; 6]) -> io::Result<i64> {
    let streams = standard::of(env);
    env.blocking(|| {
        // SAFETY: as below.
        if let Some(outcome) = streams.and_then(|streams| unsafe { streams.emulate(number, arguments) }) {
            return outcome;
        }
        loop {
            // SAFETY: addresses are those of live buffers outside the Java heap, of the sizes that the call needs.
            let result = unsafe { libc::syscall(number, a, b, c, d, e, f) };
            match (result < 0).then(io::Error::last_os_error) {
                None => return Ok(result),
                Some(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                // Linux has released the descriptor, and another thread may already have opened a file with its number.
                Some(_) if number == libc::SYS_close => return Ok(0),
                Some(_) => {}
            }
        }
    })
}

/// Reserves one of the engine's descriptors. At their limit it fails as `open` does at the process's.
pub fn reserve_descriptor(env: &Env) -> io::Result<Reservation> {
    quota::reserve(env, ResourceKind::OpenFiles, 1).ok_or_else(|| io::Error::from_raw_os_error(libc::EMFILE))
}

/// Performs a system call that returns a new descriptor, which Java code then holds.
pub fn open_descriptor<const N: usize>(env: &Env, number: libc::c_long, arguments: [i64; N]) -> io::Result<Descriptor> {
    let reservation = reserve_descriptor(env)?;
    let file = system(env, number, arguments)?;
    env.library().get_state::<Resources>().holdings.add(Holding::Descriptor(file), reservation);
    Ok(Descriptor(file))
}

pub fn close_descriptor(env: &Env, file: Descriptor) -> io::Result<()> {
    let lingers = file.get_flags(env).contains(DescriptorFlags::LINGERS);
    let _reservation = env.library().get_state::<Resources>().holdings.remove(Holding::Descriptor(file.0));
    if lingers {
        socket_waiting::close_lingering_socket(env, file);
        return Ok(());
    }
    system(env, libc::SYS_close, [file.0]).map(drop)
}

fn file_status(env: &Env, file: Descriptor) -> io::Result<libc::stat> {
    // SAFETY: the structure holds only integers.
    let mut status: libc::stat = unsafe { std::mem::zeroed() };
    system(env, libc::SYS_fstat, [file.0, &raw mut status as i64]).map(|_| status)
}

/// The size of a file or a block device, in bytes.
fn get_file_size(env: &Env, file: Descriptor) -> Result<i64> {
    const BLKGETSIZE64: i64 = 0x8008_1272;
    let status = file_status(env, file).or_throw(env)?;
    let mut size = status.st_size;
    if status.st_mode & libc::S_IFMT == libc::S_IFBLK {
        system(env, libc::SYS_ioctl, [file.0, BLKGETSIZE64, &raw mut size as i64]).or_throw(env)?;
    }
    Ok(size)
}

fn seek(env: &Env, file: Descriptor, offset: i64, whence: i32) -> Result<i64> {
    system(env, libc::SYS_lseek, [file.0, offset, whence.into()]).or_throw(env)
}

/// The message of `error`, in the language of the engine's locale if it is the system's.
pub fn describe_error(env: &Env, error: &io::Error) -> Result<String> {
    let Some(number) = error.raw_os_error() else { return Ok(error.to_string()) };
    Ok(env.string(encoding::decode_string(env, &PlatformLocale::get(env).get_error_message(number))?))
}

pub trait OrThrow<T> {
    /// Converts an error to an `IOException`.
    fn or_throw(self, env: &Env) -> Result<T>;
}

impl<T> OrThrow<T> for io::Result<T> {
    fn or_throw(self, env: &Env) -> Result<T> {
        self.or_else(|error| Err(Throw::new("java/io/IOException", describe_error(env, &error)?)))
    }
}

/// Closes a descriptor. A standard one is pointed at `/dev/null` instead, so that no file takes its number.
fn close(env: &Env, file: Descriptor) -> Result<()> {
    let closed = match file.0 {
        ..0 => return Ok(()),
        0..=2 if standard::of(env).is_none() => std::fs::File::options()
            .write(true)
            .open("/dev/null")
            .and_then(|null| system(env, libc::SYS_dup2, [null.as_raw_fd().into(), file.0]).map(drop)),
        _ => close_descriptor(env, file),
    };
    closed.or_throw(env)
}

fn write_bytes(env: &Env, array: Object, start: usize, bytes: &[u8]) {
    env.write_array::<i8>(array, start, bytemuck::cast_slice(bytes));
}
