//! `FileInputStream`, `FileOutputStream`, `RandomAccessFile` and their descriptors.

use std::io;
use std::os::unix::ffi::OsStringExt;

use libc::{O_APPEND, O_CREAT, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY, SEEK_CUR, SEEK_END, SEEK_SET};
use sunda_runtime::{Env, Object, Result, Throw, Value};

use super::chunks::Buffer;
use super::encoding::encode_string;
use super::transfers::{read, write};
use super::{
    Descriptor, OrThrow, close, close_descriptor, describe_error, file_status, get_file_size, open_descriptor, seek,
    system, waiting, write_bytes,
};
use crate::support::objects::{NULL, Objects};
use crate::support::table::Argument;

/// The size of the native buffer through which an array is read or written.
const CHUNK: usize = 1 << 20;

/// A stream's `FileDescriptor`, as the receiver of a native.
struct Stream(Object);

impl Argument for Stream {
    fn convert(env: &Env, value: Value) -> Result<Self> {
        // A subclass may have a field of the same name.
        let stream = value.object()?;
        let classes = env.classes().superclasses(env.class_of(stream));
        let base = classes
            .filter(|class| class.name.starts_with("java/io/"))
            .find_map(|it| env.classes().find_field(it.id, "fd"));
        base.map_or(NULL, |field| env.get(stream, field)).object().map(Self)
    }
}

impl Stream {
    fn file(&self, env: &Env) -> Result<Descriptor> {
        let file = Descriptor::convert(env, self.0.into())?;
        if file.0 < 0 { Err(Throw::new("java/io/IOException", "Stream Closed")) } else { Ok(file) }
    }
}

natives! {
    "java/io/FileDescriptor" {
        Free "close0" (env, this: Object) => {
            let file = Descriptor::convert(env, this.into())?;
            env.set_named(this, "fd", -1);
            close(env, file)?
        };
        Free "sync sync0" (env, this: Descriptor) => system(env, libc::SYS_fsync, [this.0])
            .map(drop)
            .map_err(|_| Throw::new("java/io/SyncFailedException", "sync failed"))?;
        Free "getHandle" () => -1i64;
        Free "getAppend" (env, file: i32) =>
            system(env, libc::SYS_fcntl, [file.into(),
                libc::F_GETFL.into()]).is_ok_and(|flags| flags as i32 & O_APPEND != 0);
    }
    "java/io/FileCleanable" {
        Free "cleanupClose0" (env, file: i32) => close(env, Descriptor(file.into()))?;
    }
    "java/io/FileInputStream" {
        ReadPath "open0" (env, this: Stream, name: Object) => open(env, this, name, O_RDONLY)?;
        Free "available0" (env, this: Stream) => available(env, this.file(env)?)?;
        Free "isRegularFile0" (env, this: Stream) =>
            is_regular(&file_status(env, Descriptor::convert(env, this.0.into())?).or_throw(env)?);
        Free "skip0" (env, this: Stream, count: i64) => {
            let before = seek(env, this.file(env)?, 0, SEEK_CUR)?;
            seek(env, this.file(env)?, count, SEEK_CUR)? - before
        };
    }
    "java/io/FileOutputStream" {
        WritePath "open0" (env, this: Stream, name: Object, append: bool) =>
            open(env, this, name, O_WRONLY | O_CREAT | if append { O_APPEND } else { O_TRUNC })?;
    }
    "java/io/RandomAccessFile" {
        OpenPath(2) "open0" (env, this: Stream, name: Object, mode: i32) => {
            let flags = [(2, O_RDWR | O_CREAT), (4, libc::O_SYNC), (8, libc::O_DSYNC)];
            open(env, this, name, flags.iter().filter(|it| mode & it.0 != 0).fold(O_RDONLY, |all, it| all | it.1))?
        };
        Free "seek0" (env, this: Stream, position: i64) => seek(env, this.file(env)?, position, SEEK_SET).map(drop)?;
        Free "setLength setLength0" => set_length;
    }
    "java/io/FileInputStream" | "java/io/FileOutputStream" | "java/io/RandomAccessFile" {
        Free "read0" (env, this: Stream) => {
            let mut byte = [0];
            if read(env, this.file(env)?, &mut byte)? == 0 { -1 } else { i32::from(byte[0]) }
        };
        Free "readBytes readBytes0" => read_into;
        Free "write write0" (env, this: Stream, byte: i32) => write(env, this.file(env)?, &[byte as u8])?;
        Free "writeBytes writeBytes0" => write_from;
        Free "position0 getFilePointer" (env, this: Stream) => seek(env, this.file(env)?, 0, SEEK_CUR)?;
        Free "length length0" (env, this: Stream) => get_file_size(env, this.file(env)?)?;
    }
}

fn is_regular(status: &libc::stat) -> bool {
    status.st_mode & libc::S_IFMT == libc::S_IFREG
}

fn open(env: &Env, stream: Stream, name: Object, flags: i32) -> Result<()> {
    let mut path = encode_string(env, name)?.into_vec();
    path.push(0);
    match open_file(env, path.as_ptr() as i64, flags) {
        Ok(file) => {
            env.set_named(stream.0, "fd", file.0 as i32);
            env.set_named(stream.0, "append", flags & O_APPEND != 0);
            Ok(())
        }
        Err(error) => {
            let arguments = [name.into(), env.new_string(&describe_error(env, &error)?)?.into()];
            let descriptor = "(Ljava/lang/String;Ljava/lang/String;)V";
            Err(env.throw(env.new_object("java/io/FileNotFoundException", descriptor, &arguments)?))
        }
    }
}

/// Opens the C string at `path`, unless it names a directory.
fn open_file(env: &Env, path: i64, flags: i32) -> io::Result<Descriptor> {
    let file = open_descriptor(env, libc::SYS_open, [path, (flags | libc::O_CLOEXEC).into(), 0o666])?;
    let error = match file_status(env, file) {
        Ok(status) if status.st_mode & libc::S_IFMT != libc::S_IFDIR => return Ok(file),
        Ok(_) => io::Error::from_raw_os_error(libc::EISDIR),
        Err(error) => error,
    };
    _ = close_descriptor(env, file);
    Err(error)
}

/// Reads as much as one system call would, through a buffer of bounded size.
fn read_into(env: &Env, stream: Stream, array: Object, start: i32, length: i32) -> Result<i32> {
    let range = env.range(array, start, length, "java/lang/IndexOutOfBoundsException")?;
    if range.is_empty() {
        return Ok(0);
    }
    let (mut buffer, mut total) = (vec![0; range.len().min(CHUNK)], 0);
    loop {
        let chunk = &mut buffer[..CHUNK.min(range.len() - total)];
        let count = match stream.file(env).and_then(|file| read(env, file, chunk)) {
            // The bytes of earlier chunks must reach the caller, whose next read gets the error.
            Err(_) if total > 0 => 0,
            outcome => outcome?,
        };
        write_bytes(env, array, range.start + total, &chunk[..count]);
        total += count;
        let is_ready = || stream.file(env).map_or(Ok(false), |file| waiting::is_readable(env, file));
        if count < CHUNK || total == range.len() || !is_ready()? {
            return Ok(if total == 0 { -1 } else { total as i32 });
        }
        env.poll()?;
    }
}

fn write_from(env: &Env, stream: Stream, array: Object, start: i32, length: i32) -> Result<()> {
    let range = env.range(array, start, length, "java/lang/IndexOutOfBoundsException")?;
    // An append is one system call, so that those of other processes cannot split it.
    if range.len() > CHUNK && env.get_named(stream.0, "append").boolean() {
        let bytes = Buffer::in_array(env, array, start, length)?.copy_to_vec(env)?;
        return write(env, stream.file(env)?, &bytes);
    }
    range.clone().step_by(CHUNK).try_for_each(|start| {
        write(env, stream.file(env)?, &env.bytes(array, start as i32, CHUNK.min(range.end - start) as i32)?)
    })
}

pub(super) fn available(env: &Env, file: Descriptor) -> Result<i32> {
    let status = file_status(env, file).or_throw(env)?;
    let mut count = 0i32;
    if matches!(status.st_mode & libc::S_IFMT, libc::S_IFCHR | libc::S_IFIFO | libc::S_IFSOCK)
        && system(env, libc::SYS_ioctl, [file.0, libc::FIONREAD as i64, &raw mut count as i64]).is_ok()
    {
        return Ok(count);
    }
    let (position, mut end) = (seek(env, file, 0, SEEK_CUR)?, status.st_size);
    // The status of a device or of a file in `/proc` does not have its size.
    if !is_regular(&status) || end < position {
        end = seek(env, file, 0, SEEK_END)?;
        seek(env, file, position, SEEK_SET)?;
    }
    Ok((end - position).clamp(0, i32::MAX.into()) as i32)
}

fn set_length(env: &Env, stream: Stream, length: i64) -> Result<()> {
    let file = stream.file(env)?;
    let position = seek(env, file, 0, SEEK_CUR)?;
    system(env, libc::SYS_ftruncate, [file.0, length]).or_throw(env)?;
    seek(env, file, position.min(length), SEEK_SET).map(drop)
}
