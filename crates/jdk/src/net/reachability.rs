//! `InetAddress.isReachable`: ICMP echo requests if the process may open raw sockets, and else a TCP connection.

use std::io::{self, Read};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use libc::*;
use socket2::{Domain, Protocol, Socket, Type};
use sunda_runtime::{Env, Object, Result};

use super::addresses::{create_scoped_address, read_octets};
use super::errors::{OrThrowSocket, create_exception};
use crate::io::reserve_descriptor;
use crate::support::network_grants::NetworkAccess::Ping;

pub const ECHO_PORT: u16 = 7;
const REQUEST_INTERVAL: Duration = Duration::from_secs(1);

natives! {
    "java/net/Inet4AddressImpl" {
        Network(Ping) "isReachable0"
        (env, _: (), target: Object, millis: i32, source: Option<Object>, hop_limit: i32) =>
            is_reachable(env, (), target, 0, millis, source, hop_limit, 0)?;
    }
    "java/net/Inet6AddressImpl" {
        Network(Ping) "isReachable0" => is_reachable;
    }
}

#[expect(clippy::too_many_arguments, reason = "they are those of the native")]
fn is_reachable(
    env: &Env,
    _: (),
    target: Object,
    target_scope_id: i32,
    millis: i32,
    source: Option<Object>,
    hop_limit: i32,
    source_scope_id: i32,
) -> Result<bool> {
    let deadline = Instant::now() + Duration::from_millis(millis.max(0) as u64);
    let mut target = create_scoped_address(read_octets(env, target)?, 0, target_scope_id);
    let _reservation = reserve_descriptor(env).or_throw_socket(env)?;
    let (domain, icmp) =
        (Domain::for_address(target), if target.is_ipv4() { Protocol::ICMPV4 } else { Protocol::ICMPV6 });
    let raw_socket = Socket::new(domain, Type::from(SOCK_RAW), Some(icmp));
    let is_raw = raw_socket.is_ok();
    let socket = raw_socket.or_else(|_| Socket::new(domain, Type::STREAM, None)).or_throw_socket(env)?;
    socket.set_nonblocking(true).or_throw_socket(env)?;
    if let Ok(hop_limit @ 1..) = u32::try_from(hop_limit) {
        let outcome =
            if target.is_ipv4() { socket.set_ttl_v4(hop_limit) } else { socket.set_unicast_hops_v6(hop_limit) };
        outcome.or_throw_socket(env)?;
    }
    if let Some(source) = source {
        socket
            .bind(&create_scoped_address(read_octets(env, source)?, 0, source_scope_id).into())
            .or_throw_socket(env)?;
    }
    if is_raw {
        return exchange_echo(env, &socket, target, deadline);
    }
    target.set_port(ECHO_PORT);
    try_connection(env, &socket, target, deadline)
}

fn wait_for_event(env: &Env, socket: &Socket, event: i16, deadline: Instant) -> Result<bool> {
    Ok(env.park_on_file(socket.as_raw_fd(), event, Some(deadline), || false)? != 0)
}

/// A host that refuses the connection is reachable too.
fn try_connection(env: &Env, socket: &Socket, target: SocketAddr, deadline: Instant) -> Result<bool> {
    let Err(error) = socket.connect(&target.into()) else { return Ok(true) };
    match error.raw_os_error() {
        Some(ECONNREFUSED) => Ok(true),
        Some(ENETUNREACH | EAFNOSUPPORT | EADDRNOTAVAIL | EINVAL | EHOSTUNREACH) => Ok(false),
        Some(EINPROGRESS) => {
            let is_answer = |error: Option<io::Error>| error.is_none_or(|it| it.raw_os_error() == Some(ECONNREFUSED));
            Ok(wait_for_event(env, socket, POLLOUT, deadline)? && socket.take_error().is_ok_and(is_answer))
        }
        _ => Err(create_exception(env, &error, Some("java/net/ConnectException"), Some("connect failed"))),
    }
}

/// The header of an ICMP message of `kind`, as 16-bit words. The kernel replaces the checksum for IPv6.
fn create_echo_request(kind: u8, identifier: u16, sequence: u16) -> [u16; 4] {
    let first_word = u16::from(kind) << 8;
    let add = |sum: u16, word: u16| {
        let (sum, has_carry) = sum.overflowing_add(word);
        sum + u16::from(has_carry)
    };
    [first_word, ![identifier, sequence].into_iter().fold(first_word, add), identifier, sequence].map(u16::to_be)
}

fn exchange_echo(env: &Env, mut socket: &Socket, target: SocketAddr, deadline: Instant) -> Result<bool> {
    let (request_kind, reply_kind) = if target.is_ipv4() { (8, 0) } else { (128, 129) };
    let (identifier, mut sequence, mut packet) = (std::process::id() as u16, 0u16, [0; 128]);
    loop {
        sequence = sequence.wrapping_add(1);
        let request = create_echo_request(request_kind, identifier, sequence);
        // A connected raw socket receives only from its peer.
        match socket.connect(&target.into()).and_then(|()| socket.send(bytemuck::bytes_of(&request))) {
            Err(error) if matches!(error.raw_os_error(), Some(EINVAL | EHOSTUNREACH)) => return Ok(false),
            outcome => outcome.or_throw_socket(env)?,
        };
        let next_request = deadline.min(Instant::now() + REQUEST_INTERVAL);
        while wait_for_event(env, socket, POLLIN, next_request)? {
            let length = socket.read(&mut packet).unwrap_or(0);
            // Only an IPv4 packet comes with its IP header.
            let start = if target.is_ipv4() { usize::from(packet[0] & 0xf) * 4 } else { 0 };
            if let Some(&[kind, _, _, _, high, low, ..]) = packet.get(start..length)
                && (kind, u16::from_be_bytes([high, low])) == (reply_kind, identifier)
            {
                return Ok(true);
            }
        }
        if Instant::now() >= deadline {
            return Ok(false);
        }
    }
}
