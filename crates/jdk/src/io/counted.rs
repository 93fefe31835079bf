//! Descriptors that Rust code owns on behalf of an engine.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};

use rustix::pipe::{PipeFlags, pipe_with};
use sunda_runtime::Env;

use super::holdings::Holding;
use super::quota::Reservation;
use super::{Resources, reserve_descriptor};
use crate::support::objects::Objects;

/// A descriptor that counts against the engine's limit of open files.
pub struct CountedDescriptor(OwnedFd, Reservation);

impl CountedDescriptor {
    /// Returns the read end and the write end.
    pub fn create_pipe(env: &Env) -> io::Result<(Self, Self)> {
        let reservations = (reserve_descriptor(env)?, reserve_descriptor(env)?);
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
        Ok((Self(reader, reservations.0), Self(writer, reservations.1)))
    }

    /// Returns the descriptor's number. Java code closes it, or else the engine does when it is dropped.
    pub fn pass_to_java(self, env: &Env) -> RawFd {
        let number = self.0.into_raw_fd();
        env.library().get_state::<Resources>().holdings.add(Holding::Descriptor(number.into()), self.1);
        number
    }
}

impl AsFd for CountedDescriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsRawFd for CountedDescriptor {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}
