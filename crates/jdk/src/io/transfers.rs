//! The reads and writes of `java.io`'s streams, which a termination ends if they wait on a pipe or a terminal.
//!
//! Closing a stream does not end them. As a blocked system call does, they keep the file open until they return.

use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use libc::{EAGAIN, EOPNOTSUPP, PIPE_BUF, POLLOUT, RWF_NOWAIT, SYS_pwritev2, SYS_read, SYS_write, iovec};
use sunda_runtime::{Env, Result};

use super::holdings::Holding;
use super::{Descriptor, OrThrow, Resources, system, waiting};
use crate::support::objects::Objects;

/// Refers to one file, even if another thread closes the original descriptor and a third reuses its number.
pub(super) struct RetainedFile<'a> {
    env: &'a Env,
    /// `None` if the process has no descriptor to spare. `descriptor` is then the original.
    duplicate: Option<OwnedFd>,
    pub descriptor: Descriptor,
}

impl<'a> RetainedFile<'a> {
    pub fn new(env: &'a Env, file: Descriptor) -> Self {
        // SAFETY: the number is not negative, and the call changes nothing about the file.
        let duplicate = rustix::io::fcntl_dupfd_cloexec(unsafe { BorrowedFd::borrow_raw(file.0 as i32) }, 3).ok();
        let descriptor = duplicate.as_ref().map_or(file, |it| Descriptor(it.as_raw_fd().into()));
        Self { env, duplicate, descriptor }
    }
}

impl Drop for RetainedFile<'_> {
    fn drop(&mut self) {
        if self.duplicate.is_some() {
            self.env.library().get_state::<Resources>().holdings.remove(Holding::Descriptor(self.descriptor.0));
        }
    }
}

pub(super) fn read(env: &Env, file: Descriptor, buffer: &mut [u8]) -> Result<usize> {
    let retained = (!waiting::is_readable(env, file)?).then(|| RetainedFile::new(env, file));
    let file = retained.as_ref().map_or(file, |it| it.descriptor);
    if retained.is_some() {
        waiting::until_readable(env, file, || false)?;
    }
    Ok(system(env, SYS_read, [file.0, buffer.as_mut_ptr() as i64, buffer.len() as i64]).or_throw(env)? as usize)
}

pub(super) fn write(env: &Env, mut file: Descriptor, mut bytes: &[u8]) -> Result<()> {
    let write_blocking =
        |file: Descriptor, bytes: &[u8]| system(env, SYS_write, [file.0, bytes.as_ptr() as i64, bytes.len() as i64]);
    let (may_wait, mut retained) = (waiting::may_wait(env, file), None);
    while !bytes.is_empty() {
        let part = iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        let outcome = match may_wait {
            true => system(env, SYS_pwritev2, [file.0, &raw const part as i64, 1, -1, 0, RWF_NOWAIT.into()]),
            false => write_blocking(file, bytes),
        };
        let count = match outcome {
            // The file is full, or does not support the flag. Once it is ready, it takes `PIPE_BUF` bytes at once.
            Err(error) if may_wait && matches!(error.raw_os_error(), Some(EAGAIN | EOPNOTSUPP)) => {
                file = retained.get_or_insert_with(|| RetainedFile::new(env, file)).descriptor;
                env.park_on_file(file.0 as i32, POLLOUT, None, || false)?;
                write_blocking(file, &bytes[..bytes.len().min(PIPE_BUF)])
            }
            outcome => outcome,
        };
        bytes = &bytes[count.or_throw(env)? as usize..];
    }
    Ok(())
}
