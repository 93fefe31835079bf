//! Strings as UTF-16 and as modified UTF-8. Native code always gets a copy.

use sunda_classfile::modified_utf8;
use sunda_runtime::{Env, NativeReference, Result, Throw};

use super::types::{Buffer, IsCopy, Text};
use super::{Jni, require_object};

/// Decodes modified UTF-8. Libraries pass other bytes too, and get HotSpot's result: as many units as there are bytes
/// that continue no sequence, with each byte outside a sequence of two or three taken as Latin-1.
pub fn decode_leniently(bytes: &[u8]) -> Vec<u16> {
    let count = bytes.iter().filter(|&byte| byte & 0xc0 != 0x80).count();
    let (mut units, mut rest) = (Vec::with_capacity(count), bytes);
    while let Some(&first) = rest.first().filter(|_| units.len() < count) {
        let (unit, length) = match *rest {
            [0xc0..=0xdf, last @ 0x80..=0xbf, ..] => (u16::from(first & 0x1f) << 6 | u16::from(last & 0x3f), 2),
            [0xe0..=0xef, middle @ 0x80..=0xbf, last @ 0x80..=0xbf, ..] => {
                (u16::from(first & 0x0f) << 12 | u16::from(middle & 0x3f) << 6 | u16::from(last & 0x3f), 3)
            }
            _ => (first.into(), 1),
        };
        units.push(unit);
        rest = &rest[length..];
    }
    units
}

pub extern "C" fn new_string(jni: Jni, units: Buffer<u16>, length: i32) -> NativeReference {
    // SAFETY: JNI requires the buffer to be that long.
    jni.create(|env| env.new_string_utf16(unsafe { units.read(length) }))
}

pub extern "C" fn new_string_utf(jni: Jni, text: Text<'_>) -> NativeReference {
    let Some(bytes) = text.get_bytes() else { return NativeReference::NULL };
    jni.create(|env| match str::from_utf8(bytes) {
        Ok(text) if text.is_ascii() => env.new_string(text),
        _ => env.new_string_utf16(&decode_leniently(bytes)),
    })
}

fn read_units(env: &Env, string: NativeReference) -> Result<Vec<u16>> {
    Ok(env.string_utf16(require_object(env, string)?))
}

fn read_region(env: &Env, string: NativeReference, start: i32, count: i32) -> Result<Vec<u16>> {
    let string = require_object(env, string)?;
    let range = usize::try_from(start).ok().zip(usize::try_from(count).ok()).map(|(start, count)| start..start + count);
    let units = range.and_then(|range| env.read_string_region(string, range));
    units.ok_or_else(|| Throw::bare("java/lang/StringIndexOutOfBoundsException"))
}

pub extern "C" fn get_length(jni: Jni, string: NativeReference) -> i32 {
    jni.access(|env| Ok(env.get_string_length(require_object(env, string)?) as i32))
}

pub extern "C" fn get_long_utf_length(jni: Jni, string: NativeReference) -> i64 {
    let count_bytes = |unit| match unit {
        0x01..=0x7f => 1,
        0..=0x7ff => 2,
        _ => 3,
    };
    jni.access(|env| Ok(read_units(env, string)?.into_iter().map(count_bytes).sum()))
}

pub extern "C" fn get_utf_length(jni: Jni, string: NativeReference) -> i32 {
    get_long_utf_length(jni, string).min((i32::MAX - 1).into()) as i32
}

pub extern "C" fn get_chars(jni: Jni, string: NativeReference, is_copy: IsCopy) -> Buffer<u16> {
    is_copy.set(true);
    jni.access(|env| Buffer::copy_terminated(&read_units(env, string)?))
}

pub extern "C" fn get_utf_chars(jni: Jni, string: NativeReference, is_copy: IsCopy) -> Buffer<u8> {
    is_copy.set(true);
    jni.access(|env| Buffer::copy_terminated(&modified_utf8::encode(read_units(env, string)?)))
}

pub extern "C" fn release_chars(_: Jni, _: NativeReference, buffer: Buffer<u8>) {
    // SAFETY: JNI requires it to come from `get_chars` or `get_utf_chars`.
    unsafe { buffer.free() }
}

pub extern "C" fn get_region(jni: Jni, string: NativeReference, start: i32, count: i32, buffer: Buffer<u16>) {
    // SAFETY: JNI requires the buffer to be long enough.
    jni.access(|env| read_region(env, string, start, count).map(|units| unsafe { buffer.write(&units) }))
}

pub extern "C" fn get_utf_region(jni: Jni, string: NativeReference, start: i32, count: i32, buffer: Buffer<u8>) {
    jni.access(|env| {
        let bytes = modified_utf8::encode(read_region(env, string, start, count)?);
        // SAFETY: JNI requires the buffer to be long enough, and HotSpot writes the terminator too.
        unsafe { buffer.write_terminated(&bytes) };
        Ok(())
    })
}
