//! Creating, binding, connecting and accepting sockets.

use std::io;
use std::net::SocketAddr;
use std::time::Instant;

use libc::*;
use socket2::SockAddr;
use sunda_runtime::{Env, Object, Result};

use super::addresses::{convert_for_socket, create_inet_socket_address, receive_address, to_inet};
use super::configuration::get_protocols;
use super::errors::OrThrowSocket;
use super::options::get_option;
use crate::io::channels::{INTERRUPTED, UNAVAILABLE, counted};
use crate::io::descriptor_flags::DescriptorFlags;
use crate::io::interruption::take_signal;
use crate::io::pipes::compute_deadline;
use crate::io::socket_waiting::{limit_receive_wait, limit_send_wait, set_option, wait_until_writable};
use crate::io::{Descriptor, OrThrow, close_descriptor, open_descriptor, system};
use crate::support::network_grants::NetworkAccess::{Bind, Connect, Create, Listen};

natives! {
    "sun/nio/ch/Net" {
        Network(Create) "socket0" => create_inet_socket;
        Network(Bind) "bind0" (env, socket: Descriptor, prefers_ipv6: bool, _: (), address: Object, port: i32) =>
            bind_inet(env, socket, convert_for_socket(env, address, port, prefers_ipv6)?)?;
        Network(Listen) "listen" (env, socket: Descriptor, backlog: i32) =>
            system(env, SYS_listen, [socket.0, backlog.into()]).map(drop).or_throw_by_number(env)?;
        Network(Connect) "connect0" (env, prefers_ipv6: bool, socket: Descriptor, address: Object, port: i32) =>
            connect_socket(env, socket, &convert_for_socket(env, address, port, prefers_ipv6)?.into())?;
        Free "pollConnect" => poll_connection;
        Free "accept" (env, listener: Descriptor, accepted: Object, peers: Object) =>
            accept_connection(env, listener, accepted, peers, |peer| create_inet_socket_address(env, to_inet(peer)?))?;
        // The library's constants for the direction equal those of Linux.
        Free "shutdown" (env, socket: Descriptor, direction: i32) =>
            match system(env, SYS_shutdown, [socket.0, direction.into()]) {
                Err(error) if error.raw_os_error() == Some(ENOTCONN) => {}
                outcome => outcome.map(drop).or_throw_by_number(env)?,
            };
        Free "poll" (env, file: Descriptor, events: i32, millis: i64) =>
            i32::from(wait_for_events(env, file, events as i16, millis)?);
        Free "pollinValue" () => POLLIN;
        Free "polloutValue pollconnValue" () => POLLOUT;
        Free "pollerrValue" () => POLLERR;
        Free "pollhupValue" () => POLLHUP;
        Free "pollnvalValue" () => POLLNVAL;
    }
    "sun/nio/ch/UnixAsynchronousSocketChannelImpl" {
        Free "checkConnect" (env, socket: i32) => check_connection(env, Descriptor(socket.into()))?;
    }
    "sun/nio/ch/DatagramChannelImpl" {
        Free "disconnect0" (env, socket: Descriptor) => {
            let nowhere = sockaddr { sa_family: AF_UNSPEC as _, sa_data: [0; 14] };
            let arguments = [socket.0, &raw const nowhere as i64, size_of::<sockaddr>() as i64];
            system(env, SYS_connect, arguments).map(drop).or_throw_by_number(env)?
        };
    }
    // A channel that lost its port by disconnecting moves a new socket to its descriptor.
    "sun/nio/ch/DatagramDispatcher" | "sun/nio/ch/FileDispatcherImpl" {
        Free "dup0" (env, source: Descriptor, target: Descriptor) => {
            system(env, SYS_dup3, [source.0, target.0, O_CLOEXEC.into()]).or_throw(env)?;
            target.replace_flags(env, source.get_flags(env))
        };
    }
}

pub(super) fn create_socket(env: &Env, domain: c_int, kind: c_int) -> Result<Descriptor> {
    let socket = open_descriptor(env, SYS_socket, [domain.into(), (kind | SOCK_CLOEXEC).into()]);
    socket.inspect(|socket| socket.replace_flags(env, DescriptorFlags::NEW_SOCKET)).or_throw_by_number(env)
}

fn create_inet_socket(env: &Env, prefers_ipv6: bool, is_stream: bool, reuses_address: bool) -> Result<i32> {
    let protocols = get_protocols(env)?;
    let is_ipv6 = protocols.has_ipv6 && prefers_ipv6;
    let (domain, kind) = (if is_ipv6 { AF_INET6 } else { AF_INET }, if is_stream { SOCK_STREAM } else { SOCK_DGRAM });
    let socket = create_socket(env, domain, kind)?;
    let defaults = [
        (is_ipv6 && protocols.has_ipv4, IPPROTO_IPV6, IPV6_V6ONLY, 0),
        (reuses_address, SOL_SOCKET, SO_REUSEADDR, 1),
        // A socket receives only from the groups that it has joined itself.
        (!is_stream && !is_ipv6, IPPROTO_IP, IP_MULTICAST_ALL, 0),
        (!is_stream && is_ipv6, IPPROTO_IPV6, IPV6_MULTICAST_ALL, 0),
        (!is_stream && is_ipv6, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, 1),
    ];
    for (_, level, name, value) in defaults.into_iter().filter(|option| option.0) {
        if let Err(error) = set_option::<c_int>(env, socket, level, name, value)
            && error.raw_os_error() != Some(ENOPROTOOPT)
        {
            _ = close_descriptor(env, socket);
            return Err(error).or_throw_socket(env);
        }
    }
    Ok(socket.0 as i32)
}

pub(super) fn bind_socket(env: &Env, socket: Descriptor, address: &SockAddr) -> Result<()> {
    system(env, SYS_bind, [socket.0, address.as_ptr() as i64, address.len().into()]).map(drop).or_throw_by_number(env)
}

fn bind_inet(env: &Env, socket: Descriptor, address: SocketAddr) -> Result<()> {
    // Linux accepts an address of the form 127.x.y.255, but the JDK rejects it as a broadcast address.
    if matches!(address, SocketAddr::V4(address) if matches!(address.ip().octets(), [127, _, _, 255])) {
        return Err(io::Error::from_raw_os_error(EADDRNOTAVAIL)).or_throw_by_number(env);
    }
    bind_socket(env, socket, &address.into())
}

/// Returns 1 once connected, or an `IOStatus`.
pub(super) fn connect_socket(env: &Env, socket: Descriptor, address: &SockAddr) -> Result<i32> {
    limit_send_wait(env, socket).or_throw_by_number(env)?;
    let blocks = !socket.get_flags(env).contains(DescriptorFlags::NONBLOCKING);
    loop {
        // A repeated call reports the outcome of the first.
        let Err(error) = system(env, SYS_connect, [socket.0, address.as_ptr() as i64, address.len().into()]) else {
            return Ok(1);
        };
        let should_retry = match error.raw_os_error() {
            Some(EINPROGRESS | EALREADY) if !blocks => return Ok(UNAVAILABLE as i32),
            Some(EINPROGRESS | EALREADY) => wait_until_writable(env, socket)?,
            // The listener's backlog is full. No event reports that it has room, so `connect` itself waits.
            Some(EAGAIN) if blocks && address.is_unix() => env.poll().map(|()| !take_signal(env))?,
            _ => return Err(error).or_throw_by_number(env),
        };
        if !should_retry {
            return Ok(INTERRUPTED as i32);
        }
    }
}

/// Returns 0 at the timeout or a signal. A negative `millis` has no end.
fn wait_for_events(env: &Env, file: Descriptor, events: i16, millis: i64) -> Result<i16> {
    env.park_on_file(file.0 as i32, events, compute_deadline(millis), || take_signal(env))
}

/// Throws the error with which a non-blocking `connect` has ended, if any.
fn check_connection(env: &Env, socket: Descriptor) -> Result<()> {
    match get_option::<c_int>(env, socket, SOL_SOCKET, SO_ERROR).or_throw_by_number(env)? {
        0 => Ok(()),
        number => Err(io::Error::from_raw_os_error(number)).or_throw_by_number(env),
    }
}

fn poll_connection(env: &Env, socket: Descriptor, millis: i64) -> Result<bool> {
    let events = wait_for_events(env, socket, POLLOUT, millis)?;
    if events == 0 {
        return Ok(false);
    }
    check_connection(env, socket)?;
    if events & POLLHUP != 0 {
        return Err(io::Error::from_raw_os_error(ENOTCONN)).or_throw_by_number(env);
    }
    Ok(true)
}

fn try_accept(env: &Env, listener: Descriptor) -> Result<io::Result<(Descriptor, SockAddr)>> {
    if listener.get_flags(env).is_private_socket() {
        limit_receive_wait(env, listener).or_throw(env)?;
    } else if env.park_on_file(listener.0 as i32, POLLIN, Some(Instant::now()), || false)? == 0 {
        return Ok(Err(io::ErrorKind::WouldBlock.into()));
    }
    let accept =
        |storage, length| open_descriptor(env, SYS_accept4, [listener.0, storage, length, SOCK_CLOEXEC.into()]);
    Ok(receive_address(accept))
}

/// Stores the new socket in the `FileDescriptor` `accepted`, and its peer's address in the array `peers`. Returns 1, or
/// an `IOStatus`.
pub(super) fn accept_connection(
    env: &Env,
    listener: Descriptor,
    accepted: Object,
    peers: Object,
    convert_address: impl FnOnce(&SockAddr) -> Result<Object>,
) -> Result<i32> {
    let (socket, peer) = loop {
        match try_accept(env, listener)? {
            Ok(connection) => break connection,
            Err(error) if error.raw_os_error() == Some(ECONNABORTED) => {}
            Err(error) => return Ok(counted(env, Err(error), 0)? as i32),
        }
    };
    socket.replace_flags(env, DescriptorFlags::NEW_SOCKET);
    let peer = convert_address(&peer).inspect_err(|_| _ = close_descriptor(env, socket))?;
    env.set_element(peers, 0, peer);
    socket.store(env, accepted).map(|()| 1)
}
