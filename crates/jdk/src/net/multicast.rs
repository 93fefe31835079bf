//! Membership of multicast groups, source filters, and the interface that sends to groups.

use std::io;
use std::net::{IpAddr, SocketAddr};

use libc::*;
use socket2::SockAddr;
use sunda_runtime::{Env, Object, Result};

use super::addresses::read_octets;
use super::errors::{OrThrowSocket, create_exception};
use super::options::get_option;
use crate::io::Descriptor;
use crate::io::channels::UNAVAILABLE;
use crate::io::socket_waiting::set_option;
use crate::support::network_grants::NetworkAccess::JoinGroup;

const MEMBERSHIP_CONTEXT: Option<&str> = Some("setsockopt failed");

natives! {
    "sun/nio/ch/Net" {
        Network(JoinGroup) "joinOrDrop4"
        (env, joins: bool, socket: Descriptor, group: i32, interface: i32, source: i32) => {
            // Without a source, the kernel reads the third element as an interface index, for which zero is none.
            let name = match (joins, source) {
                (true, 0) => IP_ADD_MEMBERSHIP,
                (false, 0) => IP_DROP_MEMBERSHIP,
                (true, _) => IP_ADD_SOURCE_MEMBERSHIP,
                (false, _) => IP_DROP_SOURCE_MEMBERSHIP,
            };
            let outcome = set_option(env, socket, IPPROTO_IP, name, [group, interface, source].map(i32::to_be));
            convert_outcome(env, outcome, joins, MEMBERSHIP_CONTEXT)?
        };
        Free "blockOrUnblock4" (env, blocks: bool, socket: Descriptor, group: i32, interface: i32, source: i32) => {
            let name = if blocks { IP_BLOCK_SOURCE } else { IP_UNBLOCK_SOURCE };
            let outcome = set_option(env, socket, IPPROTO_IP, name, [group, interface, source].map(i32::to_be));
            convert_outcome(env, outcome, blocks, None)?
        };
        Network(JoinGroup) "joinOrDrop6"
        (env, joins: bool, socket: Descriptor, group: Object, index: i32, source: Option<Object>) => {
            let name = match (joins, source) {
                (true, None) => MCAST_JOIN_GROUP,
                (false, None) => MCAST_LEAVE_GROUP,
                (true, Some(_)) => MCAST_JOIN_SOURCE_GROUP,
                (false, Some(_)) => MCAST_LEAVE_SOURCE_GROUP,
            };
            convert_outcome(env, set_ipv6_filter(env, socket, name, group, index, source)?, joins, MEMBERSHIP_CONTEXT)?
        };
        Free "blockOrUnblock6" (env, blocks: bool, socket: Descriptor, group: Object, index: i32, source: Object) => {
            let name = if blocks { MCAST_BLOCK_SOURCE } else { MCAST_UNBLOCK_SOURCE };
            convert_outcome(env, set_ipv6_filter(env, socket, name, group, index, Some(source))?, blocks, None)?
        };
        Free "setInterface4" (env, socket: Descriptor, address: i32) =>
            set_option(env, socket, IPPROTO_IP, IP_MULTICAST_IF, address.to_be()).or_throw_by_number(env)?;
        Free "getInterface4" (env, socket: Descriptor) =>
            i32::from_be(get_option(env, socket, IPPROTO_IP, IP_MULTICAST_IF).or_throw_by_number(env)?);
        Free "setInterface6" (env, socket: Descriptor, index: i32) =>
            set_option(env, socket, IPPROTO_IPV6, IPV6_MULTICAST_IF, index).or_throw_by_number(env)?;
        Free "getInterface6" (env, socket: Descriptor) =>
            get_option::<i32>(env, socket, IPPROTO_IPV6, IPV6_MULTICAST_IF).or_throw_by_number(env)?;
    }
}

/// The kernel's `group_source_req`, which starts with its `group_req`.
#[repr(C)]
struct GroupRequest {
    interface_index: u32,
    group: socket2::SockAddrStorage,
    source: socket2::SockAddrStorage,
}

fn set_ipv6_filter(
    env: &Env,
    socket: Descriptor,
    name: c_int,
    group: Object,
    interface_index: i32,
    source: Option<Object>,
) -> Result<io::Result<()>> {
    let to_storage = |ip: IpAddr| SockAddr::from(SocketAddr::new(ip, 0)).as_storage();
    let request = GroupRequest {
        interface_index: interface_index as u32,
        group: to_storage(read_octets(env, group)?),
        source: to_storage(read_octets(env, source.unwrap_or(group))?),
    };
    Ok(set_option(env, socket, IPPROTO_IPV6, name, request))
}

/// Returns `UNAVAILABLE` if the kernel lacks the kind of filter that is being added.
fn convert_outcome(env: &Env, outcome: io::Result<()>, is_added: bool, context: Option<&str>) -> Result<i32> {
    match outcome {
        Ok(()) => Ok(0),
        Err(error) if is_added && matches!(error.raw_os_error(), Some(ENOPROTOOPT | EOPNOTSUPP)) => {
            Ok(UNAVAILABLE as i32)
        }
        Err(error) => Err(create_exception(env, &error, None, context)),
    }
}
