//! The searches that the [twins](crate::binding::substitutes) of `String` call for long texts.

use smallvec::SmallVec;
use sunda_runtime::{Quick, RawReference};

use crate::support::leaves::read_elements;

/// The bytes of text that a substring search copies at a time, since a `StringBuilder`'s may change meanwhile.
const WINDOW_BYTES: usize = 2048;
/// Setting up a substring search costs more than trying this many occurrences of the first byte.
const MAX_CANDIDATES: usize = 16;

natives! {
    "sunda/internal/Strings" {
        Free "searchByte" [env, text: RawReference, byte: i32, from: i32, end: i32] -> i32 =>
            find_byte(env, text, byte as u8, from, end).unwrap_or(-1);
        Free "indexOf" [env, text: RawReference, end: i32, pattern: RawReference, length: i32, from: i32] -> i32 =>
            find_substring(env, text, end, pattern, length, from).unwrap_or(-1);
    }
}

fn find_byte(env: Quick<'_>, text: RawReference, byte: u8, from: i32, end: i32) -> Option<i32> {
    let first = env.locate_elements::<u8>(text, from, end.checked_sub(from)?)?;
    // SAFETY: the range is checked, and the array does not move during a leaf.
    let found = unsafe { libc::memchr(first.cast(), byte.into(), (end - from) as usize) };
    (!found.is_null()).then(|| from + (found.addr() - first.addr()) as i32)
}

fn find_substring(
    env: Quick<'_>,
    text: RawReference,
    end: i32,
    pattern: RawReference,
    length: i32,
    mut from: i32,
) -> Option<i32> {
    // SAFETY: the range is checked, the array does not move during a leaf, and it is that of an immutable `String`.
    let pattern =
        unsafe { std::slice::from_raw_parts(env.locate_elements::<u8>(pattern, 0, length)?, length as usize) };
    let Some(&first_byte) = pattern.first() else { return (from <= end).then_some(from) };
    for _ in 0..MAX_CANDIDATES {
        let index = find_byte(env, text, first_byte, from, end - length + 1)?;
        let candidate = env.locate_elements::<u8>(text, index, length)?;
        // SAFETY: both ranges are checked.
        if unsafe { libc::memcmp(candidate.cast(), pattern.as_ptr().cast(), pattern.len()) } == 0 {
            return Some(index);
        }
        from = index + 1;
    }
    let finder = memchr::memmem::Finder::new(pattern);
    let mut window = SmallVec::<u8, WINDOW_BYTES>::new();
    while end - from >= length {
        window.resize(WINDOW_BYTES.max(2 * pattern.len()).min((end - from) as usize), 0);
        read_elements(env, text, from, &mut window)?;
        if let Some(offset) = finder.find(&window) {
            return Some(from + offset as i32);
        }
        from += window.len() as i32 - length + 1;
    }
    None
}
