//! `System.inheritedChannel`: the socket that `inetd` or `systemd` passes as standard input.

use std::os::unix::ffi::OsStringExt;

use libc::*;
use sunda_runtime::{Env, Object, Result};

use super::addresses::{create_inet_address, get_local_address, get_peer_address};
use super::options::get_option;
use super::unix_domain::create_path_bytes;
use crate::io::descriptor_flags::DescriptorFlags;
use crate::io::encoding::encode_string;
use crate::io::waiting::is_emulated;
use crate::io::{Descriptor, OrThrow, close_descriptor, open_descriptor, system};
use crate::support::network_grants::NetworkAccess::Unrestricted;
use crate::support::objects::NULL;

/// The library's constant for an unknown type or family.
const UNKNOWN: i32 = -1;

natives! {
    "sun/nio/ch/InheritedChannel" {
        Network(Unrestricted) "dup" (env, file: i32) => duplicate(env, Descriptor(file.into()))?.0 as i32;
        // The library opens `/dev/null`, and its constants for the mode equal those of Linux.
        Network(Unrestricted) "open0" (env, path: Object, mode: i32) => {
            let mut path = encode_string(env, path)?.into_vec();
            path.push(0);
            open_descriptor(env, SYS_open, [path.as_ptr() as i64, (mode | O_CLOEXEC).into()]).or_throw(env)?.0 as i32
        };
        Network(Unrestricted) "dup2" (env, source: i32, target: i32) => {
            system(env, SYS_dup2, [source.into(), target.into()]).or_throw(env)?;
            Descriptor(target.into()).replace_flags(env, DescriptorFlags::empty())
        };
        Free "close0" (env, file: i32) => close_descriptor(env, Descriptor(file.into())).or_throw(env)?;
        // Its constants for these two types equal those of Linux.
        Free "soType0" (env, socket: i32) => match get_option(env, Descriptor(socket.into()), SOL_SOCKET, SO_TYPE) {
            Ok(kind @ (SOCK_STREAM | SOCK_DGRAM)) => kind,
            _ => UNKNOWN,
        };
        Free "addressFamily" (env, socket: i32) =>
            match get_local_address(env, Descriptor(socket.into())).map(|address| address.family().into()) {
                Ok(AF_INET) => 1,
                Ok(AF_INET6) => 2,
                Ok(AF_UNIX) => 3,
                _ => UNKNOWN,
            };
        Free "isConnected" (env, socket: i32) => find_peer(env, socket).is_some();
        Free "inetPeerAddress0" (env, socket: i32) => {
            let peer = find_peer(env, socket).and_then(|peer| peer.as_socket());
            peer.map(|peer| create_inet_address(env, peer, NULL)).transpose()?
        };
        Free "unixPeerAddress0" (env, socket: i32) =>
            find_peer(env, socket).map(|peer| create_path_bytes(env, &peer)).transpose()?;
        Free "peerPort0" (env, socket: i32) =>
            find_peer(env, socket).and_then(|peer| peer.as_socket()).map_or(UNKNOWN, |peer| peer.port().into());
    }
}

fn find_peer(env: &Env, socket: i32) -> Option<socket2::SockAddr> {
    get_peer_address(env, Descriptor(socket.into())).ok()
}

fn duplicate(env: &Env, file: Descriptor) -> Result<Descriptor> {
    // A stream that the host supplies is no socket, and the process's own must stay out of reach.
    if is_emulated(env, file) {
        return open_descriptor(env, SYS_open, [c"/dev/null".as_ptr() as i64, O_CLOEXEC.into()]).or_throw(env);
    }
    let status_flags = system(env, SYS_fcntl, [file.0, F_GETFL.into()]).or_throw(env)?;
    let copy = open_descriptor(env, SYS_fcntl, [file.0, F_DUPFD_CLOEXEC.into(), 0]).or_throw(env)?;
    // The library closes the copy at once unless it is a socket.
    copy.replace_flags(env, DescriptorFlags::NEW_SOCKET | DescriptorFlags::SHARED);
    copy.set_flags(env, DescriptorFlags::NONBLOCKING, status_flags as i32 & O_NONBLOCK != 0);
    Ok(copy)
}
