//! Finds a jar's end of central directory record, by the rule of `java.util.zip.ZipFile`.
//!
//! The record's signature may also occur in the comment or in padding after it, so the last match need not be the record.

use rawzip::{ReaderAt, ZipArchive, ZipLocator};

use crate::contents::Contents;

const RECORD_BYTES: usize = 22;
/// How far before the end of the file the record may start: its size, and that of the longest comment.
const MAX_DISTANCE: u64 = RECORD_BYTES as u64 + u16::MAX as u64;

pub(super) fn locate(mut contents: Contents) -> Result<ZipArchive<Contents>, rawzip::Error> {
    let (length, mut buffer) = (contents.len(), [0; 1024]);
    let mut search_end = length;
    loop {
        let locator = ZipLocator::new().max_search_space(MAX_DISTANCE.saturating_sub(length - search_end));
        let rejected_offset;
        (rejected_offset, contents) = match locator.locate_in_reader(contents, &mut buffer, search_end) {
            Ok(archive) if archive.end_offset() == length || has_consistent_offsets(&archive) => return Ok(archive),
            Ok(archive) => (archive.eocd_offset(), archive.into_inner()),
            Err((contents, error)) => (error.eocd_offset().ok_or(error)?, contents),
        };
        search_end = rejected_offset;
    }
}

/// Whether the record's directory size and offset lead to a central header and to a local header.
fn has_consistent_offsets(archive: &ZipArchive<Contents>) -> bool {
    let read_word = |offset: u64| {
        let mut word = [0; 4];
        archive.get_ref().read_exact_at(&mut word, offset).ok().map(|()| word)
    };
    let read_signatures = || {
        let read_field = |offset| read_word(archive.eocd_offset() + offset).map(u32::from_le_bytes).map(u64::from);
        let directory_start = archive.eocd_offset().checked_sub(read_field(12)?)?;
        Some([read_word(directory_start)?, read_word(directory_start.checked_sub(read_field(16)?)?)?])
    };
    read_signatures() == Some([*b"PK\x01\x02", *b"PK\x03\x04"])
}
