//! Converting between `InetAddress` objects, Rust's addresses and the kernel's.

use std::io;
use std::mem::offset_of;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::sync::OnceLock;

use libc::*;
use socket2::SockAddr;
use sunda_meta::MethodId;
use sunda_runtime::{Env, Field, Object, Result, Throw, Value};

use super::configuration::get_protocols;
use super::errors::{OrThrowSocket, SOCKET_EXCEPTION};
use crate::io::{Descriptor, system};
use crate::support::objects::{NULL, Objects, internal};

/// `InetAddress.IPv4`.
const IPV4_FAMILY: i32 = 1;

natives! {
    "java/net/InetAddress" | "java/net/Inet4Address" | "java/net/Inet6Address" | "java/net/NetworkInterface"
    | "java/net/DatagramPacket" {
        Free "init" () => ();
    }
    "sun/nio/ch/NativeSocketAddress" {
        Free "AFINET" () => AF_INET;
        Free "AFINET6" () => AF_INET6;
        Free "sizeofSockAddr4" () => size_of::<sockaddr_in>() as i32;
        Free "sizeofSockAddr6" () => size_of::<sockaddr_in6>() as i32;
        Free "sizeofFamily" () => size_of::<sa_family_t>() as i32;
        Free "offsetFamily" () => offset_of!(sockaddr, sa_family) as i32;
        Free "offsetSin4Port" () => offset_of!(sockaddr_in, sin_port) as i32;
        Free "offsetSin4Addr" () => offset_of!(sockaddr_in, sin_addr) as i32;
        Free "offsetSin6Port" () => offset_of!(sockaddr_in6, sin6_port) as i32;
        Free "offsetSin6Addr" () => offset_of!(sockaddr_in6, sin6_addr) as i32;
        Free "offsetSin6ScopeId" () => offset_of!(sockaddr_in6, sin6_scope_id) as i32;
        Free "offsetSin6FlowInfo" () => offset_of!(sockaddr_in6, sin6_flowinfo) as i32;
    }
    "sun/nio/ch/Net" {
        Free "localPort" (env, socket: Descriptor) => i32::from(to_inet(&get_local_address(env, socket)?)?.port());
        Free "remotePort" (env, socket: Descriptor) => i32::from(to_inet(&get_peer_address(env, socket)?)?.port());
        Free "localInetAddress" (env, socket: Descriptor) =>
            create_inet_address(env, to_inet(&get_local_address(env, socket)?)?, NULL)?;
        Free "remoteInetAddress" (env, socket: Descriptor) =>
            create_inet_address(env, to_inet(&get_peer_address(env, socket)?)?, NULL)?;
    }
}

/// The members that each connection needs, resolved once.
struct AddressMembers {
    holder: Field,
    family: Field,
    ipv4_bits: Field,
    ipv6_holder: Field,
    ipv6_octets: Field,
    scope_id: Field,
    ipv4_constructor: MethodId,
    ipv6_constructor: MethodId,
    socket_address_constructor: MethodId,
}

fn get_members(env: &Env) -> Result<&AddressMembers> {
    const HOLDER: &str = "java/net/InetAddress$InetAddressHolder";
    const IPV6_HOLDER: &str = "java/net/Inet6Address$Inet6AddressHolder";
    let cache = env.library().get_state::<OnceLock<AddressMembers>>();
    if let Some(members) = cache.get() {
        return Ok(members);
    }
    let members = AddressMembers {
        holder: env.field("java/net/InetAddress", "holder")?,
        family: env.field(HOLDER, "family")?,
        ipv4_bits: env.field(HOLDER, "address")?,
        ipv6_holder: env.field("java/net/Inet6Address", "holder6")?,
        ipv6_octets: env.field(IPV6_HOLDER, "ipaddress")?,
        scope_id: env.field(IPV6_HOLDER, "scope_id")?,
        ipv4_constructor: env.method("java/net/Inet4Address", "<init>", "(Ljava/lang/String;I)V")?,
        ipv6_constructor: env.method("java/net/Inet6Address", "<init>", "(Ljava/lang/String;[BI)V")?,
        socket_address_constructor: env.method("java/net/InetSocketAddress", "<init>", "(Ljava/net/InetAddress;I)V")?,
    };
    Ok(cache.get_or_init(|| members))
}

fn construct(env: &Env, constructor: MethodId, arguments: &[Value]) -> Result<Object> {
    let class = env.runtime().method(constructor).holder;
    env.initialize(class)?;
    let object = env.new_instance(class)?;
    let arguments: smallvec::SmallVec<Value, 4> = [object.into()].iter().chain(arguments).copied().collect();
    env.call(constructor, &arguments).map(|_| object)
}

/// An IPv4-mapped `address` becomes an `Inet4Address`. `host_name` is a `String` or null.
pub(super) fn create_inet_address(env: &Env, address: SocketAddr, host_name: Value) -> Result<Object> {
    let members = get_members(env)?;
    match address.ip().to_canonical() {
        IpAddr::V4(ip) => construct(env, members.ipv4_constructor, &[host_name, (ip.to_bits() as i32).into()]),
        IpAddr::V6(ip) => {
            let scope_id = match get_scope_id(address) {
                0 => -1,
                scope_id => scope_id as i32,
            };
            construct(env, members.ipv6_constructor, &[host_name, env.new_bytes(&ip.octets())?.into(), scope_id.into()])
        }
    }
}

pub(super) fn create_inet_socket_address(env: &Env, address: SocketAddr) -> Result<Object> {
    let arguments = [create_inet_address(env, address, NULL)?.into(), i32::from(address.port()).into()];
    construct(env, get_members(env)?.socket_address_constructor, &arguments)
}

pub(super) fn get_scope_id(address: SocketAddr) -> u32 {
    if let SocketAddr::V6(address) = address { address.scope_id() } else { 0 }
}

/// IPv4 ignores `scope_id`.
pub(super) fn create_scoped_address(ip: IpAddr, port: u16, scope_id: i32) -> SocketAddr {
    match ip {
        IpAddr::V4(ip) => (ip, port).into(),
        IpAddr::V6(ip) => SocketAddrV6::new(ip, port, 0, scope_id.max(0) as u32).into(),
    }
}

/// Reads a `byte[]` of 4 or 16 elements.
pub fn read_octets(env: &Env, array: Object) -> Result<IpAddr> {
    let octets = env.bytes(array, 0, env.array_length(array) as i32)?;
    let address = <[u8; 4]>::try_from(&*octets).map(IpAddr::from).or(<[u8; 16]>::try_from(&*octets).map(IpAddr::from));
    address.map_err(|_| internal(format!("an IP address has {} bytes", octets.len())))
}

pub fn read_inet_address(env: &Env, address: Object, port: u16) -> Result<SocketAddr> {
    let members = get_members(env)?;
    let holder = env.get(address, members.holder).object()?;
    if env.get(holder, members.family).int() == IPV4_FAMILY {
        return Ok((Ipv4Addr::from_bits(env.get(holder, members.ipv4_bits).int() as u32), port).into());
    }
    let holder = env.get(address, members.ipv6_holder).object()?;
    let ip = read_octets(env, env.get(holder, members.ipv6_octets).object()?)?;
    Ok(create_scoped_address(ip, port, env.get(holder, members.scope_id).int()))
}

/// The form of an `InetAddress` that a socket takes. An IPv6 socket, as `prefers_ipv6` selects, gets IPv4 mapped.
pub(super) fn convert_for_socket(env: &Env, address: Object, port: i32, prefers_ipv6: bool) -> Result<SocketAddr> {
    match (read_inet_address(env, address, port as u16)?, get_protocols(env)?.has_ipv6) {
        (SocketAddr::V4(address), true) if prefers_ipv6 => {
            let ip = if address.ip().is_unspecified() { Ipv6Addr::UNSPECIFIED } else { address.ip().to_ipv6_mapped() };
            Ok((ip, address.port()).into())
        }
        (SocketAddr::V6(_), false) => Err(Throw::new(SOCKET_EXCEPTION, "Protocol family unavailable")),
        (address, _) => Ok(address),
    }
}

/// Calls `fill` with the addresses of a buffer for a socket address and of its length, as `getsockname` takes them.
pub(super) fn receive_address<T>(fill: impl FnOnce(i64, i64) -> io::Result<T>) -> io::Result<(T, SockAddr)> {
    // SAFETY: the buffer is zeroed, and each `fill` writes an address of at most the given length.
    unsafe { SockAddr::try_init(|storage, length| fill(storage as i64, length as i64)) }
}

/// Reads the buffer of a `NativeSocketAddress`.
pub fn read_native_address(buffer: i64) -> Result<SocketAddr> {
    let (_, address) = receive_address(|storage, _| {
        // SAFETY: the library's buffer has the size of a `sockaddr_in6`, and `storage` is larger.
        unsafe { (storage as *mut u8).copy_from(buffer as *const u8, size_of::<sockaddr_in6>()) };
        Ok(())
    })
    .expect("the copy does not fail");
    to_inet(&address)
}

pub(super) fn to_inet(address: &SockAddr) -> Result<SocketAddr> {
    let describe = || format!("address family {} is neither IPv4 nor IPv6", address.family());
    address.as_socket().ok_or_else(|| Throw::new(SOCKET_EXCEPTION, describe()))
}

fn query_address(env: &Env, number: c_long, socket: Descriptor) -> Result<SockAddr> {
    let queried = receive_address(|storage, length| system(env, number, [socket.0, storage, length]));
    Ok(queried.or_throw_by_number(env)?.1)
}

pub fn get_local_address(env: &Env, socket: Descriptor) -> Result<SockAddr> {
    query_address(env, SYS_getsockname, socket)
}

pub(super) fn get_peer_address(env: &Env, socket: Descriptor) -> Result<SockAddr> {
    query_address(env, SYS_getpeername, socket)
}
