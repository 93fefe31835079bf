//! Name resolution, by the C library. A look-up runs on a worker thread, so that a termination need not wait for it.

use std::ffi::CStr;
use std::net::SocketAddr;

use dns_lookup::AddrInfoHints;
use libc::{AF_INET, AF_INET6, AF_UNSPEC, NI_NAMEREQD, NI_NUMERICSERV, SOCK_STREAM};
use sunda_runtime::{Env, Object, Result, Throw};

use super::addresses::{create_inet_address, read_octets};
use crate::io::waiting::run_on_worker_thread;
use crate::support::network_grants::NetworkAccess::{HostName, Resolve, ReverseResolve};
use crate::support::objects::{Objects, illegal_argument};

const UNKNOWN_HOST: &str = "java/net/UnknownHostException";
const INET_ADDRESS: &str = "java/net/InetAddress";

// The bits of `InetAddressResolver.LookupPolicy`.
const IPV4: i32 = 1;
const IPV6: i32 = 1 << 1;
const IPV4_FIRST: i32 = 1 << 2;
const IPV6_FIRST: i32 = 1 << 3;

natives! {
    "java/net/Inet4AddressImpl" {
        Network(Resolve) "lookupAllHostAddr" (env, _: (), name: Object) => resolve_name(env, name, IPV4)?;
    }
    "java/net/Inet6AddressImpl" {
        Network(Resolve) "lookupAllHostAddr(Ljava/lang/String;I)" (env, _: (), name: Object, policy: i32) =>
            resolve_name(env, name, policy)?;
        Network(Resolve) "lookupAllHostAddr" (env, _: (), name: Object) => {
            let order = match env.read_static(INET_ADDRESS, "preferIPv6Address")?.int() {
                0 => IPV4_FIRST,
                1 => IPV6_FIRST,
                _ => 0,
            };
            resolve_name(env, name, IPV4 | IPV6 | order)?
        };
    }
    "java/net/Inet4AddressImpl" | "java/net/Inet6AddressImpl" {
        Network(HostName) "getLocalHostName" (env) => env.new_string(&get_host_name())?;
        Network(ReverseResolve) "getHostByAddr" (env, _: (), octets: Object) => resolve_address(env, octets)?;
    }
    "sun/net/dns/ResolverConfigurationImpl" {
        Network(HostName) "fallbackDomain0" (env) =>
            env.optional_string(get_host_name().split_once('.').map(|(_, domain)| domain))?;
    }
}

pub fn get_host_name() -> String {
    dns_lookup::get_hostname().unwrap_or_else(|_| "localhost".into())
}

/// Returns an `InetAddress[]`, with the families and in the order that `policy` asks for.
fn resolve_name(env: &Env, name: Object, policy: i32) -> Result<Object> {
    let text = env.string(name);
    if text.contains('\0') {
        return Err(illegal_argument("NUL character not allowed in platform string"));
    }
    let family = match policy & (IPV4 | IPV6) {
        IPV4 => AF_INET,
        IPV6 => AF_INET6,
        _ => AF_UNSPEC,
    };
    let found = run_on_worker_thread(env, move || {
        let hints = AddrInfoHints { address: family, socktype: SOCK_STREAM, ..Default::default() };
        let mut addresses: Vec<SocketAddr> = Vec::new();
        for entry in dns_lookup::getaddrinfo(Some(&text), None, Some(hints))?.flatten() {
            if addresses.iter().all(|earlier| earlier.ip() != entry.sockaddr.ip()) {
                addresses.push(entry.sockaddr);
            }
        }
        Ok(addresses)
    })?;
    let mut addresses = found.or_else(|error| Err(Throw::new(UNKNOWN_HOST, describe_failure(env, name, &error)?)))?;
    if policy & (IPV4_FIRST | IPV6_FIRST) != 0 {
        addresses.sort_by_key(|address| address.is_ipv4() == (policy & IPV6_FIRST != 0));
    }
    env.array(INET_ADDRESS, addresses, |address| create_inet_address(env, address, name.into()))
}

fn describe_failure(env: &Env, name: Object, error: &dns_lookup::LookupError) -> Result<String> {
    // SAFETY: the function returns a static C string for any code.
    let reason = unsafe { CStr::from_ptr(libc::gai_strerror(error.error_num())) }.to_string_lossy();
    // From JDK 25 on, `jdk.includeInExceptions` can keep host names out of messages.
    let setting = env.field("jdk/internal/util/Exceptions", "enhancedNonSocketExceptionText");
    let names_host = setting.map_or(true, |field| env.get_static(field).boolean());
    Ok(if names_host { format!("{}: {reason}", env.string(name)) } else { format!(" {reason}") })
}

fn resolve_address(env: &Env, octets: Object) -> Result<Object> {
    let address = SocketAddr::new(read_octets(env, octets)?, 0);
    let found = run_on_worker_thread(env, move || dns_lookup::getnameinfo(&address, NI_NAMEREQD | NI_NUMERICSERV))?;
    env.new_string(&found.map_err(|_| Throw::bare(UNKNOWN_HOST))?.0)
}
