//! Getting at the bytes of an archive and of its members, within a limit on their size.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::{Decompress, FlushDecompress, Status};
use rawzip::ReaderAt;

use crate::{Error, Result};

/// The most that one class or resource may take once it is inflated.
pub const MAX_RESOURCE_BYTES: u64 = 64 << 20;

/// Deflate cannot turn one byte into more than this many.
const MAX_DEFLATE_RATIO: usize = 1032;

/// The bytes of an archive, read by offset.
#[derive(Debug)]
pub(crate) enum Contents {
    /// `length` is the file's size when it was opened.
    File {
        file: File,
        length: u64,
    },
    Owned(Vec<u8>),
}

impl Contents {
    pub fn open(path: &Path) -> Result<Contents> {
        let open = || File::open(path).and_then(|file| Ok(Contents::File { length: file.metadata()?.len(), file }));
        open().map_err(|cause| Error::io(path, cause))
    }

    pub fn len(&self) -> u64 {
        match self {
            Contents::File { length, .. } => *length,
            Contents::Owned(bytes) => bytes.len() as u64,
        }
    }

    /// Reads exactly `size` bytes at `offset`. A range that exceeds the contents fails before anything is allocated.
    pub fn read_range(&self, offset: u64, size: u64) -> io::Result<Vec<u8>> {
        if offset.checked_add(size).is_none_or(|end| end > self.len()) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut bytes = vec![0; size as usize];
        self.read_exact_at(&mut bytes, offset).map(|()| bytes)
    }
}

impl ReaderAt for Contents {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self {
            Contents::File { file, .. } => FileExt::read_at(file, buffer, offset),
            Contents::Owned(bytes) => bytes.read_at(buffer, offset),
        }
    }
}

/// Refuses a size above [`MAX_RESOURCE_BYTES`].
pub(crate) fn checked_size(size: u64, path: &Path, name: &str) -> Result<usize> {
    if size > MAX_RESOURCE_BYTES {
        return Err(Error::TooLarge { path: path.to_owned(), name: name.to_owned(), size });
    }
    Ok(size as usize)
}

thread_local! {
    /// Its state is a large aligned block. The C library cannot reuse those once they are freed, so a new one for each
    /// class would take ten times the memory of the class.
    static INFLATER: RefCell<Decompress> = RefCell::new(Decompress::new(false));
}

/// Inflates a stream that must come to exactly `size` bytes.
pub(crate) fn inflate(compressed: &[u8], size: usize, has_zlib_header: bool) -> Option<Vec<u8>> {
    if size / MAX_DEFLATE_RATIO > compressed.len() {
        return None;
    }
    // The spare byte lets the stream reach its end, and reveals one that is too long.
    let mut bytes = Vec::with_capacity(size + 1);
    let mut run = |inflater: &mut Decompress| {
        inflater.reset(has_zlib_header);
        inflater.decompress_vec(compressed, &mut bytes, FlushDecompress::Finish)
    };
    // Native code may call Java from a thread's destructors, when the thread's own inflater is gone.
    let status = INFLATER.try_with(|inflater| run(&mut inflater.borrow_mut()));
    let status = status.unwrap_or_else(|_| run(&mut Decompress::new(false)));
    (status.ok()? == Status::StreamEnd && bytes.len() == size).then_some(bytes)
}
