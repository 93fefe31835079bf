//! `Inflater` and `Deflater`, through the interface of zlib.
//!
//! Arrays are used in place, in [chunks](super::chunks). A codec is locked for one chunk at a time; between chunks the
//! library's own monitor keeps other threads out.

use std::ffi::CStr;
use std::sync::Arc;

use libz_rs_sys::*;
use parking_lot::Mutex;
use sunda_runtime::{Env, Object, Result, Throw};

use super::chunks::{Buffer, CHUNK_BYTES};
use super::quota::{Reservation, ResourceKind, reserve};
use super::{close_resource, find_resource, open_resource};
use crate::support::objects::Objects;

const ILLEGAL_ARGUMENT: &str = "java/lang/IllegalArgumentException";
const INTERNAL_ERROR: &str = "java/lang/InternalError";
const OUT_OF_MEMORY: &str = "java/lang/OutOfMemoryError";
// What zlib allocates for a stream with a window of 32 KiB, rounded up.
const DEFLATER_BYTES: u64 = 384 << 10;
const INFLATER_BYTES: u64 = 48 << 10;

/// An `Inflater` or a `Deflater`.
struct Codec {
    is_bare: bool,
    /// An inflater has none between a reset and its next use. Each open jar keeps such a one.
    stream: Option<Stream>,
}

/// Boxed, because zlib's state points back at it.
struct Stream {
    raw: Box<z_stream>,
    inflates: bool,
    _reservation: Reservation,
}

// SAFETY: the stream owns its state, and points at buffers only during a call.
unsafe impl Send for Stream {}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: each checks that the stream was initialized.
        unsafe { if self.inflates { inflateEnd(&mut *self.raw) } else { deflateEnd(&mut *self.raw) } };
    }
}

impl Stream {
    /// `settings` are the level and the strategy of a deflater. It is a safepoint.
    fn new(env: &Env, settings: Option<(i32, i32)>, is_bare: bool) -> Result<Self> {
        let bytes = if settings.is_some() { DEFLATER_BYTES } else { INFLATER_BYTES };
        let exceeded = || Throw::new(OUT_OF_MEMORY, format!("{bytes} bytes for zlib would exceed max_native_bytes"));
        let reservation = reserve(env, ResourceKind::NativeBytes, bytes).ok_or_else(exceeded)?;
        let mut stream = Self { raw: Box::default(), inflates: settings.is_none(), _reservation: reservation };
        let (window, size) = (if is_bare { -15 } else { 15 }, size_of::<z_stream>() as i32);
        // SAFETY: the stream is new, and does not move.
        let status = unsafe {
            match settings {
                Some((level, strategy)) => {
                    deflateInit2_(&mut *stream.raw, level, Z_DEFLATED, window, 8, strategy, zlibVersion(), size)
                }
                None => inflateInit2_(&mut *stream.raw, window, zlibVersion(), size),
            }
        };
        match status {
            Z_OK => Ok(stream),
            Z_MEM_ERROR => Err(Throw::bare(OUT_OF_MEMORY)),
            _ => Err(Throw::bare(ILLEGAL_ARGUMENT)),
        }
    }

    /// An exception of `class` with zlib's latest message, if there is one.
    fn create_exception(&self, class: &'static str) -> Throw {
        // SAFETY: a message is a static C string.
        let message = (!self.raw.msg.is_null()).then(|| unsafe { CStr::from_ptr(self.raw.msg) });
        message.map_or(Throw::bare(class), |message| Throw::new(class, message.to_string_lossy()))
    }
}

/// A codec that has a stream.
struct ActiveCodec(Arc<Mutex<Codec>>);

impl ActiveCodec {
    fn find(env: &Env, key: i64) -> Result<Self> {
        let codec = find_resource::<Codec>(env, key)?;
        let (is_idle, is_bare) = {
            let codec = codec.lock();
            (codec.stream.is_none(), codec.is_bare)
        };
        if is_idle {
            let stream = Stream::new(env, None, is_bare)?;
            codec.lock().stream = Some(stream);
        }
        Ok(Self(codec))
    }

    fn with_stream<R>(&self, work: impl FnOnce(&mut Stream) -> R) -> R {
        work(self.0.lock().stream.as_mut().expect("the library's monitor excludes a reset during a call"))
    }

    /// Calls `run` once with these buffers. Returns zlib's status, the bytes read and the bytes written.
    fn step(
        &self,
        env: &Env,
        input: Buffer,
        output: Buffer,
        run: impl FnOnce(&mut z_stream) -> i32,
    ) -> (i32, u32, u32) {
        self.with_stream(|Stream { raw, .. }| {
            (raw.next_in, raw.avail_in) = (input.get_address(env), input.length);
            (raw.next_out, raw.avail_out) = (output.get_address(env), output.length);
            let status = run(raw);
            (status, input.length - raw.avail_in, output.length - raw.avail_out)
        })
    }
}

natives! {
    "java/util/zip/Inflater" {
        Free "init" (env, is_bare: bool) => open(env, None, is_bare)?;
        Free "inflateBytesBytes" (env, this: Object, key: i64, a: Object, i: i32, n: i32, b: Object, j: i32, m: i32) =>
            decompress(env, this, key, Buffer::in_array(env, a, i, n)?, Buffer::in_array(env, b, j, m)?)?;
        Free "inflateBytesBuffer" (env, this: Object, key: i64, a: Object, i: i32, n: i32, b: i64, m: i32) =>
            decompress(env, this, key, Buffer::in_array(env, a, i, n)?, Buffer::at_address(b, m))?;
        Free "inflateBufferBytes" (env, this: Object, key: i64, a: i64, n: i32, b: Object, j: i32, m: i32) =>
            decompress(env, this, key, Buffer::at_address(a, n), Buffer::in_array(env, b, j, m)?)?;
        Free "inflateBufferBuffer" (env, this: Object, key: i64, a: i64, n: i32, b: i64, m: i32) =>
            decompress(env, this, key, Buffer::at_address(a, n), Buffer::at_address(b, m))?;
    }
    "java/util/zip/Deflater" {
        Free "init" (env, level: i32, strategy: i32, is_bare: bool) => open(env, Some((level, strategy)), is_bare)?;
        Free "deflateBytesBytes"
            (env, _: (), key: i64, a: Object, i: i32, n: i32, b: Object, j: i32, m: i32, flush: i32, settings: i32) =>
            compress(env, key, Buffer::in_array(env, a, i, n)?, Buffer::in_array(env, b, j, m)?, flush, settings)?;
        Free "deflateBytesBuffer"
            (env, _: (), key: i64, a: Object, i: i32, n: i32, b: i64, m: i32, flush: i32, settings: i32) =>
            compress(env, key, Buffer::in_array(env, a, i, n)?, Buffer::at_address(b, m), flush, settings)?;
        Free "deflateBufferBytes"
            (env, _: (), key: i64, a: i64, n: i32, b: Object, j: i32, m: i32, flush: i32, settings: i32) =>
            compress(env, key, Buffer::at_address(a, n), Buffer::in_array(env, b, j, m)?, flush, settings)?;
        Free "deflateBufferBuffer" (env, _: (), key: i64, a: i64, n: i32, b: i64, m: i32, flush: i32, settings: i32) =>
            compress(env, key, Buffer::at_address(a, n), Buffer::at_address(b, m), flush, settings)?;
    }
    "java/util/zip/Inflater" | "java/util/zip/Deflater" {
        Free "setDictionary" (env, key: i64, bytes: Object, start: i32, length: i32) =>
            set_dictionary(env, key, Buffer::in_array(env, bytes, start, length)?)?;
        Free "setDictionaryBuffer" (env, key: i64, address: i64, length: i32) =>
            set_dictionary(env, key, Buffer::at_address(address, length))?;
        Free "getAdler" (env, key: i64) => ActiveCodec::find(env, key)?.with_stream(|stream| stream.raw.adler as i32);
        Free "reset" => reset;
        Free "end" => close_resource;
    }
}

fn open(env: &Env, settings: Option<(i32, i32)>, is_bare: bool) -> Result<i64> {
    Ok(open_resource(env, Codec { is_bare, stream: Some(Stream::new(env, settings, is_bare)?) }))
}

fn reset(env: &Env, key: i64) -> Result<()> {
    match &mut find_resource::<Codec>(env, key)?.lock().stream {
        // SAFETY: the stream is initialized.
        Some(Stream { raw, inflates: false, .. }) => _ = unsafe { deflateReset(&mut **raw) },
        inflater => *inflater = None,
    }
    Ok(())
}

/// zlib needs the whole dictionary in one call, so it gets a copy, and collections run meanwhile.
fn set_dictionary(env: &Env, key: i64, dictionary: Buffer) -> Result<()> {
    let (codec, bytes) = (ActiveCodec::find(env, key)?, dictionary.copy_to_vec(env)?);
    let set = |stream: &mut Stream| {
        let function = if stream.inflates { inflateSetDictionary } else { deflateSetDictionary };
        // SAFETY: the stream is initialized, and `bytes` has this length.
        match unsafe { function(&mut *stream.raw, bytes.as_ptr(), dictionary.length) } {
            Z_OK => Ok(()),
            Z_STREAM_ERROR if !stream.inflates => Err(Throw::bare(ILLEGAL_ARGUMENT)),
            Z_STREAM_ERROR | Z_DATA_ERROR => Err(stream.create_exception(ILLEGAL_ARGUMENT)),
            _ => Err(stream.create_exception(INTERNAL_ERROR)),
        }
    };
    env.blocking(|| codec.with_stream(set))
}

/// The counts and two flags, as the library unpacks them.
fn packed(read: u32, written: u32, finished: bool, again: bool) -> i64 {
    i64::from(read) | i64::from(written) << 31 | i64::from(finished) << 62 | i64::from(again) << 63
}

fn decompress(env: &Env, inflater: Object, key: i64, input: Buffer, output: Buffer) -> Result<i64> {
    let (codec, mut read, mut written) = (ActiveCodec::find(env, key)?, 0, 0);
    let status = loop {
        let (source, target) = (input.skip_bytes(read).get_first_chunk(), output.skip_bytes(written).get_first_chunk());
        // SAFETY: the stream is initialized, and both buffers are valid.
        let (status, consumed, produced) = codec.step(env, source, target, |raw| unsafe { inflate(raw, Z_SYNC_FLUSH) });
        (read, written) = (read + consumed, written + produced);
        let is_at_chunk_end =
            consumed == source.length && read < input.length || produced == target.length && written < output.length;
        if status != Z_OK || !is_at_chunk_end {
            break status;
        }
        env.poll()?;
    };
    match status {
        Z_OK | Z_STREAM_END | Z_NEED_DICT | Z_BUF_ERROR => {
            Ok(packed(read, written, status == Z_STREAM_END, status == Z_NEED_DICT))
        }
        Z_DATA_ERROR => {
            env.write(inflater, "java/util/zip/Inflater", "inputConsumed", read as i32)?;
            env.write(inflater, "java/util/zip/Inflater", "outputConsumed", written as i32)?;
            Err(codec.with_stream(|stream| stream.create_exception("java/util/zip/DataFormatException")))
        }
        Z_MEM_ERROR => Err(Throw::bare(OUT_OF_MEMORY)),
        _ => Err(codec.with_stream(|stream| stream.create_exception(INTERNAL_ERROR))),
    }
}

/// If the low bit of `settings` is set, the others are a new strategy and level.
///
/// Only the last chunk of the input gets the flush or the new settings. The input bounds the work, so the output needs
/// no chunks.
fn compress(env: &Env, key: i64, input: Buffer, output: Buffer, flush: i32, settings: i32) -> Result<i64> {
    let (codec, changes_settings) = (ActiveCodec::find(env, key)?, settings & 1 != 0);
    // SAFETY: the stream is initialized, and both buffers are valid.
    let run_request = |raw: &mut z_stream| unsafe {
        if changes_settings { deflateParams(raw, settings >> 3, settings >> 1 & 3) } else { deflate(raw, flush) }
    };
    // Without space for output, a change succeeds only if it need not first compress the input with the old settings.
    if changes_settings
        && input.length > CHUNK_BYTES
        && codec.step(env, input.get_first_chunk(), output.skip_bytes(output.length), run_request).0 == Z_OK
    {
        return Ok(0);
    }
    let (mut read, mut written) = (0, 0);
    while input.length - read > CHUNK_BYTES {
        let (source, target) = (input.skip_bytes(read).get_first_chunk(), output.skip_bytes(written));
        // SAFETY: the stream is initialized, and both buffers are valid.
        let (status, consumed, produced) = codec.step(env, source, target, |raw| unsafe { deflate(raw, Z_NO_FLUSH) });
        (read, written) = (read + consumed, written + produced);
        // The output is full, or the stream has finished and accepts no input.
        if status != Z_OK || written == output.length {
            return Ok(packed(read, written, false, changes_settings));
        }
        env.poll()?;
    }
    match codec.step(env, input.skip_bytes(read), output.skip_bytes(written), run_request) {
        (status @ (Z_OK | Z_STREAM_END | Z_BUF_ERROR), consumed, produced) => {
            let must_repeat = changes_settings && status == Z_BUF_ERROR;
            Ok(packed(read + consumed, written + produced, status == Z_STREAM_END, must_repeat))
        }
        _ => Err(codec.with_stream(|stream| stream.create_exception(INTERNAL_ERROR))),
    }
}
