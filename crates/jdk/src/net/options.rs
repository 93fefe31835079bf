//! Socket options: those of `StandardSocketOptions`, whose numbers the library supplies, and those of `jdk.net`.

use std::io;

use bytemuck::Pod;
use libc::*;
use sunda_runtime::{Env, Result, Throw};

use super::configuration::get_protocols;
use super::errors::OrThrowSocket;
use crate::io::descriptor_flags::DescriptorFlags;
use crate::io::socket_waiting::set_option;
use crate::io::{Descriptor, system};

const MIN_RECEIVE_BUFFER_BYTES: i32 = 1024;
/// The bits of precedence and of the type of service.
const TYPE_OF_SERVICE_MASK: i32 = 0xfe;

natives! {
    "sun/nio/ch/Net" {
        Free "getIntOption0" => get_standard_option;
        Free "setIntOption0" => set_standard_option;
    }
    "jdk/net/LinuxSocketOptions" {
        Free "quickAckSupported0 keepAliveOptionsSupported0 incomingNapiIdSupported0" () => true;
        Free "getQuickAck0" (env, socket: i32) => get_extended::<i32>(env, socket, IPPROTO_TCP, TCP_QUICKACK)? != 0;
        Free "setQuickAck0" (env, socket: i32, value: i32) =>
            set_extended(env, socket, IPPROTO_TCP, TCP_QUICKACK, value)?;
        Free "getTcpKeepAliveProbes0 getTcpkeepAliveProbes0" (env, socket: i32) =>
            get_extended::<i32>(env, socket, IPPROTO_TCP, TCP_KEEPCNT)?;
        Free "setTcpKeepAliveProbes0 setTcpkeepAliveProbes0" (env, socket: i32, value: i32) =>
            set_extended(env, socket, IPPROTO_TCP, TCP_KEEPCNT, value)?;
        Free "getTcpKeepAliveTime0" (env, socket: i32) => get_extended::<i32>(env, socket, IPPROTO_TCP, TCP_KEEPIDLE)?;
        Free "setTcpKeepAliveTime0" (env, socket: i32, value: i32) =>
            set_extended(env, socket, IPPROTO_TCP, TCP_KEEPIDLE, value)?;
        Free "getTcpKeepAliveIntvl0" (env, socket: i32) =>
            get_extended::<i32>(env, socket, IPPROTO_TCP, TCP_KEEPINTVL)?;
        Free "setTcpKeepAliveIntvl0" (env, socket: i32, value: i32) =>
            set_extended(env, socket, IPPROTO_TCP, TCP_KEEPINTVL, value)?;
        Free "getIncomingNapiId0" (env, socket: i32) =>
            get_extended::<i32>(env, socket, SOL_SOCKET, SO_INCOMING_NAPI_ID)?;
        Free "getSoPeerCred0" => get_peer_credentials;
        Free "getIpDontFragment0" (env, socket: i32, is_ipv6: bool) => {
            let (level, name) = if is_ipv6 { (IPPROTO_IPV6, IPV6_MTU_DISCOVER) } else { (IPPROTO_IP, IP_MTU_DISCOVER) };
            get_extended::<i32>(env, socket, level, name)? == IP_PMTUDISC_DO
        };
        Free "setIpDontFragment0" (env, socket: i32, is_enabled: bool, is_ipv6: bool) => {
            let mode = if is_enabled { IP_PMTUDISC_DO } else { IP_PMTUDISC_DONT };
            if is_ipv6 {
                set_extended(env, socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, mode)?;
            }
            set_extended(env, socket, IPPROTO_IP, IP_MTU_DISCOVER, mode)?
        };
    }
}

pub(super) fn get_option<T: Pod>(env: &Env, socket: Descriptor, level: c_int, name: c_int) -> io::Result<T> {
    let (mut value, mut length) = (T::zeroed(), size_of::<T>() as socklen_t);
    let arguments = [socket.0, level.into(), name.into(), &raw mut value as i64, &raw mut length as i64];
    system(env, SYS_getsockopt, arguments).map(|_| value)
}

/// `is_converted` asks for the value as Java specifies it, where that differs from the kernel's.
fn get_standard_option(env: &Env, socket: Descriptor, is_converted: bool, level: i32, name: i32) -> Result<i32> {
    let value = match (level, name) {
        (SOL_SOCKET, SO_LINGER) => get_option::<[i32; 2]>(env, socket, level, name)
            .map(|[is_enabled, seconds]| if is_enabled != 0 { seconds } else { -1 }),
        // Linux doubles the size that was set.
        (SOL_SOCKET, SO_SNDBUF | SO_RCVBUF) if is_converted => {
            get_option::<i32>(env, socket, level, name).map(|size| size / 2)
        }
        _ => get_option(env, socket, level, name),
    };
    value.or_throw_socket(env)
}

fn set_standard_option(
    env: &Env,
    socket: Descriptor,
    is_converted: bool,
    level: i32,
    name: i32,
    value: i32,
) -> Result<()> {
    let set = |value: i32| set_option(env, socket, level, name, value);
    let outcome = match (level, name) {
        (SOL_SOCKET, SO_LINGER) => {
            set_option(env, socket, level, name, linger { l_onoff: (value >= 0).into(), l_linger: value.max(0) })
                .map(|()| socket.set_flags(env, DescriptorFlags::LINGERS, value > 0))
        }
        (SOL_SOCKET, SO_RCVBUF) if is_converted => set(value.max(MIN_RECEIVE_BUFFER_BYTES)),
        (IPPROTO_IP, IP_TOS) if is_converted => {
            if get_protocols(env)?.has_ipv6 {
                set_option(env, socket, IPPROTO_IPV6, IPV6_FLOWINFO_SEND, 1).or_throw_socket(env)?;
                set_option(env, socket, IPPROTO_IPV6, IPV6_TCLASS, value).or_throw_socket(env)?;
            }
            set(value & TYPE_OF_SERVICE_MASK)
        }
        _ => set(value),
    };
    outcome.or_throw_socket(env)
}

fn check_extended<T>(env: &Env, outcome: io::Result<T>) -> Result<T> {
    match outcome.as_ref().err().and_then(io::Error::raw_os_error) {
        Some(ENOPROTOOPT) => Err(Throw::new("java/lang/UnsupportedOperationException", "unsupported socket option")),
        _ => outcome.or_throw_socket(env),
    }
}

fn get_extended<T: Pod>(env: &Env, socket: i32, level: c_int, name: c_int) -> Result<T> {
    check_extended(env, get_option(env, Descriptor(socket.into()), level, name))
}

fn set_extended(env: &Env, socket: i32, level: c_int, name: c_int, value: i32) -> Result<()> {
    check_extended(env, set_option(env, Descriptor(socket.into()), level, name, value))
}

/// Returns the user id in the upper 32 bits, and the group id in the lower.
fn get_peer_credentials(env: &Env, socket: i32) -> Result<i64> {
    match get_extended::<[u32; 3]>(env, socket, SOL_SOCKET, SO_PEERCRED)? {
        [_, u32::MAX, _] => Err(io::Error::from_raw_os_error(ENOTCONN)).or_throw_socket(env),
        [_, user, group] => Ok(i64::from(user) << 32 | i64::from(group)),
    }
}
