//! `CRC32` and `Adler32`.

use std::ffi::{c_uint, c_ulong};

use libz_rs_sys::{adler32, crc32};
use sunda_runtime::{Env, Object, Result};

use super::chunks::Buffer;

type Checksum = unsafe extern "C" fn(c_ulong, *const u8, c_uint) -> c_ulong;

natives! {
    "java/util/zip/CRC32" {
        Free "update" (env, sum: i32, byte: i32) => add_byte(env, crc32, sum, byte as u8)?;
        Free "updateBytes0" (env, sum: i32, bytes: Object, start: i32, length: i32) =>
            add_bytes(env, crc32, sum, Buffer::in_array(env, bytes, start, length)?)?;
        Free "updateByteBuffer0" (env, sum: i32, address: i64, start: i32, length: i32) =>
            add_bytes(env, crc32, sum, Buffer::at_address(address + i64::from(start), length))?;
    }
    "java/util/zip/Adler32" {
        Free "update" (env, sum: i32, byte: i32) => add_byte(env, adler32, sum, byte as u8)?;
        Free "updateBytes" (env, sum: i32, bytes: Object, start: i32, length: i32) =>
            add_bytes(env, adler32, sum, Buffer::in_array(env, bytes, start, length)?)?;
        Free "updateByteBuffer" (env, sum: i32, address: i64, start: i32, length: i32) =>
            add_bytes(env, adler32, sum, Buffer::at_address(address + i64::from(start), length))?;
    }
}

fn add_byte(env: &Env, checksum: Checksum, sum: i32, byte: u8) -> Result<i32> {
    add_bytes(env, checksum, sum, Buffer::at_address(&raw const byte as i64, 1))
}

fn add_bytes(env: &Env, checksum: Checksum, sum: i32, bytes: Buffer) -> Result<i32> {
    let mut sum = c_ulong::from(sum as u32);
    // SAFETY: each chunk is readable.
    bytes.visit_chunks(env, |address, length| sum = unsafe { checksum(sum, address, length) })?;
    Ok(sum as i32)
}
