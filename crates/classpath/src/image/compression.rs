//! Undoing `jlink --compress`: zlib, or class files whose text was moved to the image's strings.

use super::{ModuleImage, big_endian, word};
use crate::MAX_RESOURCE_BYTES;
use crate::contents::inflate;

const MAGIC: u32 = 0xcafe_fafa;
const HEADER_BYTES: usize = 29;
/// There are two compressors, and `jlink` applies each once at most.
const MAX_LAYERS: usize = 2;

const TAG_TEXT: u8 = 1;
const TAG_SHARED_TEXT: u8 = 23;
const TAG_SHARED_DESCRIPTOR: u8 = 25;

/// `None` if the resource is damaged or too large.
pub(super) fn expand(image: &ModuleImage, stored: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = expand_layer(image, stored)?;
    for _ in 1..MAX_LAYERS {
        if word(&bytes, 0) == Some(MAGIC) {
            bytes = expand_layer(image, &bytes)?;
        }
    }
    Some(bytes)
}

fn expand_layer(image: &ModuleImage, layer: &[u8]) -> Option<Vec<u8>> {
    let (header, data) = layer.split_at_checked(HEADER_BYTES)?;
    let size = u64::from_le_bytes(*header[12..].first_chunk()?);
    if word(header, 0)? != MAGIC || size > MAX_RESOURCE_BYTES {
        return None;
    }
    match image.string(word(header, 20)?.into())? {
        b"zip" => inflate(data, size as usize, true),
        b"compact-cp" => restore_constants(image, data, size as usize),
        _ => None,
    }
}

/// Rewrites a class file's constant pool with its own text again.
fn restore_constants(image: &ModuleImage, mut rest: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut class = rest.split_off(..10)?.to_vec();
    let count = big_endian(&class[8..]);
    let mut index = 1;
    while index < count && class.len() <= size {
        let tag = *rest.split_off_first()?;
        index += if matches!(tag, 5 | 6) { 2 } else { 1 };
        let length = match tag {
            TAG_SHARED_TEXT => {
                append_text(&mut class, image.string(number(&mut rest)?)?)?;
                continue;
            }
            TAG_SHARED_DESCRIPTOR => {
                append_text(&mut class, &descriptor(image, &mut rest)?)?;
                continue;
            }
            TAG_TEXT => 2 + big_endian(rest.get(..2)?) as usize,
            7 | 8 | 16 | 19 | 20 => 2,
            15 => 3,
            3 | 4 | 9..=12 | 17 | 18 => 4,
            5 | 6 => 8,
            _ => return None,
        };
        class.push(tag);
        class.extend(rest.split_off(..length)?);
    }
    class.extend(rest);
    Some(class)
}

fn append_text(class: &mut Vec<u8>, text: &[u8]) -> Option<()> {
    class.push(TAG_TEXT);
    class.extend(u16::try_from(text.len()).ok()?.to_be_bytes());
    class.extend(text);
    Some(())
}

/// A descriptor is stored as an outline without class names, and a package and a simple name for each `L` in it.
fn descriptor(image: &ModuleImage, rest: &mut &[u8]) -> Option<Vec<u8>> {
    let outline = image.string(number(rest)?)?;
    let length = number(rest)? as usize;
    let mut names = rest.split_off(..length)?;
    let mut text = Vec::new();
    for &byte in outline {
        text.push(byte);
        if byte == b'L' {
            let package = image.string(number(&mut names)?)?;
            text.extend(package);
            text.extend((!package.is_empty()).then_some(b'/'));
            text.extend(image.string(number(&mut names)?)?);
        }
        u16::try_from(text.len()).ok()?;
    }
    Some(text)
}

/// Four bytes; or, if the top bit is set, as many as the next two bits say.
fn number(rest: &mut &[u8]) -> Option<u64> {
    let head = *rest.split_off_first()?;
    let (length, high) = if head < 0x80 { (4, head) } else { (usize::from(head >> 5 & 3), head & 0x1f) };
    let low = rest.split_off(..length.checked_sub(1)?)?;
    Some(u64::from(high) << (8 * low.len()) | big_endian(low))
}
