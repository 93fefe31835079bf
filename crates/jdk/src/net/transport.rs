//! Reading from stream sockets, and sending and receiving datagrams. `io::channels` writes to stream sockets.

use std::io;

use libc::*;
use sunda_runtime::{Env, Result, Throw};

use super::errors::OrThrowSocket;
use crate::io::channels::{END_OF_FILE, counted, create_part};
use crate::io::socket_waiting::{create_message, receive, send_all, try_send};
use crate::io::{Descriptor, system};
use crate::support::network_grants::NetworkAccess::{ReceiveDatagram, SendDatagram};

const MAX_DATAGRAM_BYTES: i32 = 1 << 16;

natives! {
    "sun/nio/ch/SocketDispatcher" {
        Free "read0" (env, socket: Descriptor, address: i64, length: i32) =>
            convert_stream_read(env, read_buffer(env, socket, address, length))? as i32;
        Free "readv0" (env, socket: Descriptor, parts: i64, part_count: i32) =>
            convert_stream_read(env, read_parts(env, socket, parts, part_count))?;
    }
    "sun/nio/ch/Net" {
        Free "available" (env, socket: Descriptor) => {
            let mut byte_count: c_int = 0;
            system(env, SYS_ioctl, [socket.0, FIONREAD as i64, &raw mut byte_count as i64]).or_throw_by_number(env)?;
            byte_count
        };
        Free "sendOOB" (env, socket: Descriptor, byte: i32) => {
            let byte = byte as u8;
            counted(env, send_all(env, socket, &[create_part(&raw const byte as i64, 1)], MSG_OOB)?, 0)? as i32
        };
        // Only the selector of Windows calls it.
        Free "discardOOB" (env, socket: Descriptor) => {
            let (mut byte, flags) = (0u8, MSG_OOB | MSG_DONTWAIT);
            matches!(system(env, SYS_recvfrom, [socket.0, &raw mut byte as i64, 1, flags.into()]), Ok(1..))
        };
    }
    "sun/nio/ch/DatagramDispatcher" {
        Free "read0" (env, socket: Descriptor, address: i64, length: i32) =>
            convert_datagram_count(env, read_buffer(env, socket, address, length), END_OF_FILE)? as i32;
        Free "readv0" (env, socket: Descriptor, parts: i64, part_count: i32) =>
            convert_datagram_count(env, read_parts(env, socket, parts, part_count), END_OF_FILE)?;
        Free "write0" (env, socket: Descriptor, address: i64, length: i32) =>
            convert_datagram_count(env, try_send(env, socket, &[create_part(address, length)], 0), 0)? as i32;
        Free "writev0" (env, socket: Descriptor, parts: i64, part_count: i32) => {
            // SAFETY: the library passes a native array of `part_count` parts.
            let parts = unsafe { std::slice::from_raw_parts(parts as *const iovec, part_count as usize) };
            convert_datagram_count(env, try_send(env, socket, parts, 0), 0)?
        };
    }
    "sun/nio/ch/DatagramChannelImpl" {
        Network(ReceiveDatagram) "receive0" => receive_datagram;
        Network(SendDatagram) "send0" => send_datagram;
    }
}

fn read_buffer(env: &Env, socket: Descriptor, address: i64, length: i32) -> io::Result<i64> {
    receive(env, socket, |flags| system(env, SYS_recvfrom, [socket.0, address, length.into(), flags]))
}

fn read_parts(env: &Env, socket: Descriptor, parts: i64, part_count: i32) -> io::Result<i64> {
    let mut message = create_message(parts as *const iovec, part_count as usize);
    receive(env, socket, |flags| system(env, SYS_recvmsg, [socket.0, &raw mut message as i64, flags]))
}

fn convert_stream_read(env: &Env, outcome: io::Result<i64>) -> Result<i64> {
    match outcome.as_ref().err().and_then(io::Error::raw_os_error) {
        Some(ECONNRESET | EPIPE) => Err(Throw::new("sun/net/ConnectionResetException", "Connection reset")),
        _ => counted(env, outcome, END_OF_FILE),
    }
}

fn convert_datagram_count(env: &Env, outcome: io::Result<i64>, if_zero: i64) -> Result<i64> {
    match outcome.as_ref().err().and_then(io::Error::raw_os_error) {
        Some(ECONNREFUSED) => Err(Throw::bare("java/net/PortUnreachableException")),
        _ => counted(env, outcome, if_zero),
    }
}

/// Like [`convert_datagram_count`], but other errors are `SocketException`s.
fn convert_addressed_count(env: &Env, outcome: io::Result<i64>) -> Result<i32> {
    match outcome.as_ref().err().and_then(io::Error::raw_os_error) {
        None | Some(EAGAIN | ECONNREFUSED) => Ok(convert_datagram_count(env, outcome, 0)? as i32),
        Some(_) => Ok(outcome.or_throw_by_number(env)? as i32),
    }
}

fn receive_datagram(
    env: &Env,
    socket: Descriptor,
    address: i64,
    length: i32,
    sender: i64,
    is_connected: bool,
) -> Result<i32> {
    let length = length.min(MAX_DATAGRAM_BYTES).into();
    loop {
        let mut sender_length = size_of::<sockaddr_in6>() as socklen_t;
        let outcome = receive(env, socket, |flags| {
            system(env, SYS_recvfrom, [socket.0, address, length, flags, sender, &raw mut sender_length as i64])
        });
        // An unconnected socket ignores that an earlier datagram was refused.
        if is_connected || !outcome.as_ref().is_err_and(|error| error.raw_os_error() == Some(ECONNREFUSED)) {
            return convert_addressed_count(env, outcome);
        }
    }
}

fn send_datagram(
    env: &Env,
    socket: Descriptor,
    address: i64,
    length: i32,
    target: i64,
    target_length: i32,
) -> Result<i32> {
    let (length, flags) = (length.min(MAX_DATAGRAM_BYTES).into(), (MSG_DONTWAIT | MSG_NOSIGNAL).into());
    convert_addressed_count(
        env,
        system(env, SYS_sendto, [socket.0, address, length, flags, target, target_length.into()]),
    )
}
