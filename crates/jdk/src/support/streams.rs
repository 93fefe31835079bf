//! Standard streams that a host supplies. Descriptors 0, 1 and 2 then never reach the kernel, and behave as pipes do.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::{fmt, slice};

use parking_lot::Mutex;

/// By default the input is empty, and the output is dropped.
#[derive(Clone, Default)]
pub struct Streams {
    input: Option<Arc<Mutex<dyn Read + Send>>>,
    outputs: [Option<Arc<Mutex<dyn Write + Send>>>; 2],
}

impl Streams {
    pub fn set_input(&mut self, input: impl Read + Send + 'static) {
        self.input = Some(Arc::new(Mutex::new(input)));
    }

    pub fn set_output(&mut self, output: impl Write + Send + 'static) {
        self.outputs[0] = Some(Arc::new(Mutex::new(output)));
    }

    pub fn set_errors(&mut self, errors: impl Write + Send + 'static) {
        self.outputs[1] = Some(Arc::new(Mutex::new(errors)));
    }

    pub(crate) fn read_input(&self, buffer: &mut [u8]) -> io::Result<usize> {
        catch_panic(|| self.input.as_ref().map_or(Ok(0), |input| input.lock().read(buffer)))
    }

    /// `file` is 1 or 2.
    pub(crate) fn write_output(&self, file: i32, bytes: &[u8]) -> io::Result<()> {
        catch_panic(|| self.write(file.into(), bytes)).map(drop)
    }

    fn write(&self, file: i64, bytes: &[u8]) -> io::Result<i64> {
        if let Some(output) = &self.outputs[file as usize - 1] {
            let mut output = output.lock();
            output.write_all(bytes).and_then(|()| output.flush())?;
        }
        Ok(bytes.len() as i64)
    }

    /// The outcome of a system call, if it is one on a standard descriptor.
    ///
    /// # Safety
    /// The arguments would be valid for the kernel.
    pub(crate) unsafe fn emulate(&self, number: libc::c_long, arguments: [i64; 6]) -> Option<io::Result<i64>> {
        let [_, address, length, ..] = arguments;
        let file = match number {
            libc::SYS_mmap => arguments[4],
            // Their first argument is a small number, but no descriptor.
            libc::SYS_eventfd2 | libc::SYS_socket => return None,
            _ => arguments[0],
        };
        // SAFETY: the caller vouches for the buffers.
        let call = || unsafe {
            match (number, file) {
                (libc::SYS_read | libc::SYS_write, _) if length == 0 => Ok(0),
                (libc::SYS_read, 0) => {
                    let buffer = slice::from_raw_parts_mut(address as *mut u8, length as usize);
                    buffer.fill(0);
                    self.read_input(buffer).map(|count| count as i64)
                }
                (libc::SYS_write, 1..) => {
                    self.write(file, slice::from_raw_parts(address as *const u8, length as usize))
                }
                (libc::SYS_writev, 1..) => {
                    let parts = slice::from_raw_parts(address as *const libc::iovec, length as usize).iter();
                    let parts = parts.filter(|part| part.iov_len > 0);
                    parts.map(|part| self.write(file, slice::from_raw_parts(part.iov_base.cast(), part.iov_len))).sum()
                }
                (libc::SYS_fstat, _) => {
                    (*(address as *mut libc::stat)).st_mode = libc::S_IFIFO;
                    Ok(0)
                }
                (libc::SYS_ioctl, _) if address != libc::FIONREAD as i64 => {
                    Err(io::Error::from_raw_os_error(libc::ENOTTY))
                }
                (libc::SYS_close | libc::SYS_fcntl | libc::SYS_fsync | libc::SYS_fdatasync | libc::SYS_ioctl, _) => {
                    Ok(0)
                }
                _ => Err(io::Error::from_raw_os_error(libc::ESPIPE)),
            }
        };
        (0..=2).contains(&file).then(|| catch_panic(call))
    }
}

/// A panic of the host's stream must not unwind into Java's frames.
fn catch_panic<T>(call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(call));
    outcome.unwrap_or_else(|_| Err(io::Error::other("the host's stream panicked")))
}

impl fmt::Debug for Streams {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Streams").finish_non_exhaustive()
    }
}
