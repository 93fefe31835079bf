//! Unix-domain sockets.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use libc::{AF_UNIX, SOCK_STREAM};
use socket2::SockAddr;
use sunda_runtime::{Env, Object, Result, Throw};

use super::addresses::get_local_address;
use super::errors::{OrThrowSocket, SOCKET_EXCEPTION};
use super::sockets::{accept_connection, bind_socket, connect_socket, create_socket};
use crate::io::Descriptor;
use crate::support::network_grants::NetworkAccess::{Create, UnixBind, UnixConnect};
use crate::support::objects::Objects;

/// The JDK's limit, which is one less than the kernel's.
const MAX_PATH_BYTES: usize = 106;

natives! {
    "sun/nio/ch/UnixDomainSockets" {
        Free "init" () => true;
        Network(Create) "socket0" (env) => create_socket(env, AF_UNIX, SOCK_STREAM)?.0 as i32;
        Network(UnixBind) "bind0" (env, socket: Descriptor, path: Object) =>
            bind_socket(env, socket, &read_address(env, path)?)?;
        Network(UnixConnect) "connect0" (env, socket: Descriptor, path: Object) =>
            connect_socket(env, socket, &read_address(env, path)?)?;
        Free "accept0" (env, listener: Descriptor, accepted: Object, peers: Object) =>
            accept_connection(env, listener, accepted, peers, |peer| create_path_bytes(env, peer))?;
        Free "localAddress0" (env, socket: Descriptor) => create_path_bytes(env, &get_local_address(env, socket)?)?;
    }
}

/// Reads a path from a `byte[]`.
pub fn read_path(env: &Env, bytes: Object) -> PathBuf {
    OsString::from_vec(bytemuck::cast_slice(&env.array_to_vec::<i8>(bytes)).to_vec()).into()
}

fn read_address(env: &Env, bytes: Object) -> Result<SockAddr> {
    match read_path(env, bytes) {
        path if path.as_os_str().len() > MAX_PATH_BYTES => {
            Err(Throw::new(SOCKET_EXCEPTION, "Unix domain path too long"))
        }
        // The JDK always passes the terminator, which makes an empty path an abstract name.
        path if path.as_os_str().is_empty() => SockAddr::unix("\0").or_throw_socket(env),
        path => SockAddr::unix(path).or_throw_socket(env),
    }
}

/// The `byte[]` is empty for an unnamed or abstract `address`.
pub(super) fn create_path_bytes(env: &Env, address: &SockAddr) -> Result<Object> {
    env.new_bytes(address.as_pathname().map_or(&[], |path| path.as_os_str().as_bytes()))
}
