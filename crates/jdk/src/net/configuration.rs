//! What the host's network stack supports, and its settings.

use std::fs;
use std::sync::OnceLock;

use socket2::{Domain, Socket, Type};
use sunda_runtime::{Env, Result};

use crate::support::objects::Objects;

/// One line for each IPv6 address of the host.
pub(super) const IPV6_ADDRESS_FILE: &str = "/proc/net/if_inet6";
const PORT_RANGE_FILE: &str = "/proc/sys/net/ipv4/ip_local_port_range";

natives! {
    "java/net/InetAddress" | "java/net/InetAddressImplFactory" | "sun/nio/ch/Net" {
        Free "isIPv4Available" (env) => get_protocols(env)?.has_ipv4;
        Free "isIPv6Supported isIPv6Available0" (env) => get_protocols(env)?.has_ipv6;
    }
    "sun/nio/ch/Net" {
        // The library calls this as it loads the class, which is when the JDK reads `java.net.preferIPv4Stack`.
        Free "initIDs" (env) => get_protocols(env).map(drop)?;
        Free "isExclusiveBindAvailable" () => -1;
        Free "isReusePortAvailable0 shouldSetBothIPv4AndIPv6Options0" () => true;
        Free "canIPv6SocketJoinIPv4Group0 canUseIPv6OptionsWithIPv4LocalAddress0" () => true;
        Free "canJoin6WithIPv4Group0 shouldShutdownWriteBeforeClose0" () => false;
    }
    "sun/net/PortConfig" {
        Free "getLower0" (env) => env.blocking(|| read_port_bound(0)).unwrap_or(-1);
        Free "getUpper0" (env) => env.blocking(|| read_port_bound(1)).unwrap_or(-1);
    }
    "sun/net/spi/DefaultProxySelector" {
        // Whether GNOME's proxy settings can be read. The selector uses the system properties in either case.
        Free "init" () => false;
    }
}

#[derive(Clone, Copy)]
pub(super) struct Protocols {
    pub has_ipv4: bool,
    pub has_ipv6: bool,
}

/// They are fixed at the engine's first use of the network.
pub(super) fn get_protocols(env: &Env) -> Result<Protocols> {
    let cache = env.library().get_state::<OnceLock<Protocols>>();
    if let Some(&protocols) = cache.get() {
        return Ok(protocols);
    }
    let name = env.new_string("java.net.preferIPv4Stack")?.into();
    let prefers_ipv4 = env.call_static("java/lang/Boolean", "getBoolean", "(Ljava/lang/String;)Z", &[name])?.boolean();
    let is_supported = |domain| Socket::new(domain, Type::STREAM, None).is_ok();
    let has_ipv6_address = || fs::read(IPV6_ADDRESS_FILE).is_ok_and(|lines| !lines.is_empty());
    let protocols = env.blocking(|| Protocols {
        has_ipv4: is_supported(Domain::IPV4),
        has_ipv6: !prefers_ipv4 && is_supported(Domain::IPV6) && has_ipv6_address(),
    });
    Ok(*cache.get_or_init(|| protocols))
}

fn read_port_bound(index: usize) -> Option<i32> {
    fs::read_to_string(PORT_RANGE_FILE).ok()?.split_whitespace().nth(index)?.parse().ok()
}
