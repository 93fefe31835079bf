//! Checks the arguments of network natives against the host's [`NetworkGrants`].

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use sunda_runtime::{Binding, Env, Method, Result, Value};

use super::refusal;
use crate::io::Descriptor;
use crate::net::addresses::{get_local_address, read_inet_address, read_native_address, read_octets};
use crate::net::reachability::ECHO_PORT;
use crate::net::resolver::get_host_name;
use crate::net::unix_domain::read_path;
use crate::support::network_grants::{NetworkAccess, NetworkGrants};
use crate::support::objects::Objects;
use crate::support::table::Argument;

pub(super) fn guard(env: &Env, method: &Method, access: NetworkAccess, binding: Binding) -> Binding {
    let Some(grants) = env.library().config.confinement.network.clone() else { return binding };
    let Binding::Native(native) = binding else { unreachable!("a native that may block has no fast path") };
    let receiver_count = usize::from(!method.is_static());
    Binding::Closure(Arc::new(move |env, arguments| {
        let parameters = &arguments[receiver_count..];
        match access {
            // For this name `InetAddress.getLocalHost` returns the loopback address without a look-up.
            NetworkAccess::HostName if !grants.allows_resolving(&get_host_name()) => {
                env.new_string("localhost").map(Value::from)
            }
            NetworkAccess::ReceiveDatagram => loop {
                let length = native(env, arguments)?;
                if !discard_if_denied(env, &grants, parameters, length.int())? {
                    return Ok(length);
                }
                env.poll()?;
            },
            _ => check_access(env, &grants, access, parameters).and_then(|()| native(env, arguments)),
        }
    }))
}

fn check_access(env: &Env, grants: &NetworkGrants, access: NetworkAccess, parameters: &[Value]) -> Result<()> {
    let require = |is_granted: bool, what: std::fmt::Arguments| if is_granted { Ok(()) } else { Err(refusal(what)) };
    let read_endpoint =
        |index: usize| read_inet_address(env, parameters[index].object()?, parameters[index + 1].int() as u16);
    let check_connecting = |target: SocketAddr| {
        let target = SocketAddr::new(target.ip().to_canonical(), target.port());
        require(grants.allows_connecting(target.ip(), Some(target.port())), format_args!("connecting to {target}"))
    };
    let check_path = |roots: &[PathBuf], action: &str| {
        let path = read_path(env, parameters[1].object()?);
        require(env.blocking(|| is_below_any(roots, &path)), format_args!("{action} {}", path.display()))
    };
    match access {
        NetworkAccess::Create => require(grants.allows_sockets(), format_args!("network access")),
        NetworkAccess::Bind => {
            let local = read_endpoint(3)?;
            // A client binds too. `Listen` and `ReceiveDatagram` keep it from serving on that port.
            let is_client = local.port() == 0 && !grants.connect.is_empty();
            let is_granted = is_client || grants.allows_listening(local.ip(), Some(local.port()));
            require(is_granted, format_args!("listening on {local}"))
        }
        NetworkAccess::Listen => match get_local_address(env, Descriptor::convert(env, parameters[0])?)?.as_socket() {
            Some(local) => {
                let local = SocketAddr::new(local.ip().to_canonical(), local.port());
                require(may_serve(grants, local), format_args!("listening on {local}"))
            }
            // A Unix-domain socket was checked when it was bound.
            None => Ok(()),
        },
        NetworkAccess::Connect => check_connecting(read_endpoint(2)?),
        NetworkAccess::SendDatagram => check_connecting(read_native_address(parameters[3].long())?),
        NetworkAccess::JoinGroup => {
            let group: IpAddr = match parameters[2] {
                Value::Int(bits) => Ipv4Addr::from_bits(bits as u32).into(),
                octets => read_octets(env, octets.object()?)?,
            };
            require(grants.allows_listening(group, None), format_args!("listening on {group}"))
        }
        NetworkAccess::UnixBind => check_path(&grants.unix_listen, "listening on"),
        NetworkAccess::UnixConnect => check_path(&grants.unix_connect, "connecting to"),
        NetworkAccess::Resolve => {
            let name = String::convert(env, parameters[0])?;
            require(grants.allows_resolving(&name), format_args!("resolving {name}"))
        }
        NetworkAccess::ReverseResolve => {
            let address = read_octets(env, parameters[0].object()?)?;
            let is_known = grants.allows_connecting(address, None) || grants.allows_listening(address, None);
            require(is_known && !grants.host_patterns.is_empty(), format_args!("resolving {address}"))
        }
        NetworkAccess::Ping => check_connecting((read_octets(env, parameters[0].object()?)?, ECHO_PORT).into()),
        NetworkAccess::Interfaces => require(grants.allows_interfaces, format_args!("listing network interfaces")),
        NetworkAccess::Unrestricted => Err(refusal("full network access, which an inherited channel needs")),
        NetworkAccess::HostName | NetworkAccess::ReceiveDatagram => Ok(()),
    }
}

/// Whether a socket that is bound to `local` may serve any peer. A grant of port 0 covers the port that it was given.
fn may_serve(grants: &NetworkGrants, local: SocketAddr) -> bool {
    [local.port(), 0].into_iter().any(|port| grants.allows_listening(local.ip(), Some(port)))
}

/// Discards the datagram of `length` bytes that a client's socket has received from a peer that is not granted.
/// Returns whether it did.
fn discard_if_denied(env: &Env, grants: &NetworkGrants, parameters: &[Value], length: i32) -> Result<bool> {
    let Ok(byte_count) = usize::try_from(length) else { return Ok(false) };
    let (socket, sender) = (Descriptor::convert(env, parameters[0])?, read_native_address(parameters[3].long())?);
    if grants.allows_connecting(sender.ip(), Some(sender.port()))
        || get_local_address(env, socket)?.as_socket().is_some_and(|local| may_serve(grants, local))
    {
        return Ok(false);
    }
    // SAFETY: the kernel has just written `byte_count` bytes to this native buffer.
    unsafe { (parameters[1].long() as *mut u8).write_bytes(0, byte_count) };
    Ok(true)
}

/// Compares paths with their links resolved. The last component of each need not exist.
fn is_below_any(roots: &[PathBuf], path: &Path) -> bool {
    let resolve = |path: &Path| {
        let path = path::absolute(path).ok()?;
        path.canonicalize().ok().or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
    };
    resolve(path).is_some_and(|path| roots.iter().filter_map(|root| resolve(root)).any(|root| path.starts_with(root)))
}
