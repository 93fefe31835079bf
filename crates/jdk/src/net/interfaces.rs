//! `NetworkInterface`. As in the JDK, only interfaces with an IP address are listed, in reverse order of discovery.

use std::ffi::CStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::{fs, io};

use libc::*;
use sunda_runtime::{Env, Object, Result, Value};

use super::addresses::{create_inet_address, create_scoped_address, get_scope_id, read_inet_address};
use super::configuration::{IPV6_ADDRESS_FILE, get_protocols};
use super::errors::{OrThrowSocket, SOCKET_EXCEPTION, create_exception};
use crate::io::system;
use crate::support::network_grants::NetworkAccess::Interfaces;
use crate::support::objects::{NULL, Objects};

const NETWORK_INTERFACE: &str = "java/net/NetworkInterface";
const INTERFACE_ADDRESS: &str = "java/net/InterfaceAddress";
const MAC_ADDRESS_BYTES: usize = 6;

natives! {
    "java/net/NetworkInterface" {
        Network(Interfaces) "getAll" (env) => {
            let interfaces = list_interfaces(env)?;
            let create = || env.array(NETWORK_INTERFACE, &interfaces, |it| create_interface(env, it, NULL));
            (!interfaces.is_empty()).then(create).transpose()?
        };
        Network(Interfaces) "getByName0" (env, name: String) => find_interface(env, |it| it.name == name)?;
        Network(Interfaces) "getByIndex0" (env, index: i32) => find_interface(env, |it| it.index == index)?;
        Network(Interfaces) "getByInetAddress0" (env, address: Object) => {
            let address = read_inet_address(env, address, 0)?;
            find_interface(env, |it| it.has_address(address))?
        };
        Network(Interfaces) "boundInetAddress0" (env, address: Object) => {
            let address = read_inet_address(env, address, 0)?;
            list_interfaces(env)?.iter().any(|it| it.has_address(address))
        };
        Network(Interfaces) "isUp0" (env, name: String) => has_flags(env, &name, IFF_UP | IFF_RUNNING)?;
        Network(Interfaces) "isLoopback0" (env, name: String) => has_flags(env, &name, IFF_LOOPBACK)?;
        Network(Interfaces) "isP2P0" (env, name: String) => has_flags(env, &name, IFF_POINTOPOINT)?;
        Network(Interfaces) "supportsMulticast0" (env, name: String) => has_flags(env, &name, IFF_MULTICAST)?;
        Network(Interfaces) "getMTU0" (env, name: String) =>
            query_interface::<i32>(env, &name, SIOCGIFMTU, "ioctl(SIOCGIFMTU) failed")?;
        Network(Interfaces) "getMacAddr0" (env, _: (), name: String) => {
            let address: [u8; 8] = query_interface(env, &name, SIOCGIFHWADDR, "ioctl(SIOCGIFHWADDR) failed")?;
            let octets = &address[size_of::<sa_family_t>()..];
            (octets != [0; MAC_ADDRESS_BYTES]).then(|| env.new_bytes(octets)).transpose()?
        };
    }
}

#[derive(Clone, Copy)]
struct InterfaceAddress {
    address: SocketAddr,
    prefix_length: i16,
    broadcast: Option<Ipv4Addr>,
}

struct Interface {
    name: String,
    index: i32,
    /// They include those of the aliases.
    addresses: Vec<InterfaceAddress>,
    /// Interfaces with names such as `eth0:1`.
    aliases: Vec<Interface>,
}

impl Interface {
    fn has_address(&self, expected: SocketAddr) -> bool {
        let has_scope = |address| [0, get_scope_id(address)].contains(&get_scope_id(expected));
        self.addresses.iter().any(|it| it.address.ip() == expected.ip() && has_scope(it.address))
    }
}

/// Returns the start of the union in the `ifreq` that `request` fills in. `context` is for the exception's message.
fn query_interface<T: bytemuck::Pod>(env: &Env, name: &str, request: c_ulong, context: &str) -> Result<T> {
    let mut buffer = [0u8; size_of::<ifreq>()];
    buffer.iter_mut().zip(name.bytes().take(IFNAMSIZ - 1)).for_each(|(slot, byte)| *slot = byte);
    // A socket of any family answers these requests.
    let socket = std::os::unix::net::UnixDatagram::unbound().or_throw_socket(env)?;
    system(env, SYS_ioctl, [socket.as_raw_fd().into(), request as i64, buffer.as_mut_ptr() as i64])
        .map_err(|error| create_exception(env, &error, Some(SOCKET_EXCEPTION), Some(context)))?;
    Ok(bytemuck::pod_read_unaligned(&buffer[IFNAMSIZ..][..size_of::<T>()]))
}

fn has_flags(env: &Env, name: &str, flags: c_int) -> Result<bool> {
    Ok(c_int::from(query_interface::<u16>(env, name, SIOCGIFFLAGS, "getFlags() failed")?) & flags == flags)
}

fn list_ipv4_addresses() -> io::Result<Vec<(String, InterfaceAddress)>> {
    let (mut first, mut addresses) = (std::ptr::null_mut(), Vec::new());
    // SAFETY: the list is valid until it is freed. Its addresses are null, or of the type that their family names.
    unsafe {
        if getifaddrs(&mut first) != 0 {
            return Err(io::Error::last_os_error());
        }
        let read_ipv4 = |address: *mut sockaddr| {
            let is_ipv4 = address.as_ref().is_some_and(|address| c_int::from(address.sa_family) == AF_INET);
            is_ipv4.then(|| Ipv4Addr::from_bits(u32::from_be((*address.cast::<sockaddr_in>()).sin_addr.s_addr)))
        };
        for entry in std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref()) {
            let Some(ip) = read_ipv4(entry.ifa_addr) else { continue };
            // Without a broadcast address the entry repeats its own, and the JDK reports 0.0.0.0.
            let broadcast = read_ipv4(entry.ifa_ifu).filter(|&other| other != ip).unwrap_or(Ipv4Addr::UNSPECIFIED);
            let address = InterfaceAddress {
                address: (ip, 0).into(),
                prefix_length: read_ipv4(entry.ifa_netmask).map_or(0, |mask| mask.to_bits().leading_ones() as i16),
                broadcast: (entry.ifa_flags & IFF_BROADCAST as u32 != 0).then_some(broadcast),
            };
            addresses.push((CStr::from_ptr(entry.ifa_name).to_string_lossy().into_owned(), address));
        }
        freeifaddrs(first);
    }
    Ok(addresses)
}

/// Parses a line of [`IPV6_ADDRESS_FILE`].
fn parse_ipv6_address(line: &str) -> Option<(String, InterfaceAddress)> {
    let [ip, index, prefix_length, _, _, name] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let ip = IpAddr::from(Ipv6Addr::from_bits(u128::from_str_radix(ip, 16).ok()?));
    let address = create_scoped_address(ip, 0, i32::from_str_radix(index, 16).ok()?);
    let prefix_length = i16::from_str_radix(prefix_length, 16).ok()?;
    Some((name.into(), InterfaceAddress { address, prefix_length, broadcast: None }))
}

/// Adds `address` to the interface `name`, which it first adds to `interfaces` if it is absent.
fn add_address<'a>(
    env: &Env,
    interfaces: &'a mut Vec<Interface>,
    name: &str,
    address: InterfaceAddress,
) -> &'a mut Interface {
    let position = interfaces.iter().position(|it| it.name == name).unwrap_or_else(|| {
        let index = query_interface(env, name, SIOCGIFINDEX, "ioctl(SIOCGIFINDEX) failed").unwrap_or(-1);
        interfaces.insert(0, Interface { name: name.into(), index, addresses: Vec::new(), aliases: Vec::new() });
        0
    });
    interfaces[position].addresses.insert(0, address);
    &mut interfaces[position]
}

fn list_interfaces(env: &Env) -> Result<Vec<Interface>> {
    let mut addresses = env.blocking(list_ipv4_addresses).or_throw_socket(env)?;
    if get_protocols(env)?.has_ipv6 {
        let lines = env.blocking(|| fs::read_to_string(IPV6_ADDRESS_FILE)).unwrap_or_default();
        addresses.extend(lines.lines().filter_map(parse_ipv6_address));
    }
    let mut interfaces = Vec::new();
    for (name, address) in addresses {
        let parent_name = name.split_once(':').map(|(parent_name, _)| parent_name);
        let interface = add_address(env, &mut interfaces, parent_name.unwrap_or(&name), address);
        if parent_name.is_some() {
            add_address(env, &mut interface.aliases, &name, address);
        }
    }
    Ok(interfaces)
}

/// An alias is found only if no physical interface matches.
fn find_interface(env: &Env, matches: impl Fn(&Interface) -> bool) -> Result<Option<Object>> {
    let interfaces = list_interfaces(env)?;
    let mut candidates = interfaces.iter().chain(interfaces.iter().flat_map(|it| &it.aliases));
    candidates.find(|it| matches(it)).map(|it| create_interface(env, it, NULL)).transpose()
}

fn create_binding(env: &Env, binding: &InterfaceAddress, interface: Object) -> Result<Object> {
    let address = create_inet_address(env, binding.address, NULL)?;
    if binding.address.ip().to_canonical().is_ipv6() {
        env.set_named(env.get_named(address, "holder6").object()?, "scope_ifname", interface);
    }
    let broadcast = binding.broadcast.map(|ip| create_inet_address(env, (ip, 0).into(), NULL)).transpose()?;
    let fields =
        [("address", address.into()), ("broadcast", broadcast.into()), ("maskLength", binding.prefix_length.into())];
    env.build(INTERFACE_ADDRESS, &fields)
}

fn create_interface(env: &Env, interface: &Interface, parent: Value) -> Result<Object> {
    let object = env.new_object(NETWORK_INTERFACE, "()V", &[])?;
    let name = env.new_string(&interface.name)?;
    let bindings = env.array(INTERFACE_ADDRESS, &interface.addresses, |it| create_binding(env, it, object))?;
    let get_address = |binding: Value| Ok(env.get_named(binding.object()?, "address"));
    let addresses = env.array("java/net/InetAddress", env.elements(Some(bindings)), get_address)?;
    let aliases = env.array(NETWORK_INTERFACE, &interface.aliases, |it| create_interface(env, it, object.into()))?;
    for (field, value) in
        [("name", name), ("displayName", name), ("addrs", addresses), ("bindings", bindings), ("childs", aliases)]
    {
        env.set_named(object, field, value);
    }
    env.set_named(object, "index", interface.index);
    env.set_named(object, "virtual", interface.name.contains(':'));
    env.set_named(object, "parent", parent);
    Ok(object)
}
