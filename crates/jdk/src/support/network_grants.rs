//! The part of the network that a host grants, and the kinds of access that natives need.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;
use std::path::PathBuf;

pub use ipnet::IpNet;

/// What a native does with the network. `sandbox::network` knows which parameters hold the address.
#[derive(Clone, Copy)]
pub enum NetworkAccess {
    /// It creates a socket, which any grant of an endpoint allows.
    Create,
    Bind,
    Listen,
    Connect,
    SendDatagram,
    ReceiveDatagram,
    JoinGroup,
    UnixBind,
    UnixConnect,
    Resolve,
    ReverseResolve,
    HostName,
    Ping,
    Interfaces,
    /// It uses a socket that the process inherited.
    Unrestricted,
}

#[derive(Clone, Debug)]
pub struct EndpointGrant {
    pub addresses: IpNet,
    pub ports: RangeInclusive<u16>,
}

impl EndpointGrant {
    /// A `port` of `None` matches any.
    fn covers(&self, address: IpAddr, port: Option<u16>) -> bool {
        self.addresses.contains(&address.to_canonical()) && port.is_none_or(|port| self.ports.contains(&port))
    }
}

/// The default grants nothing.
#[derive(Clone, Debug, Default)]
pub struct NetworkGrants {
    pub connect: Vec<EndpointGrant>,
    pub listen: Vec<EndpointGrant>,
    pub unix_connect: Vec<PathBuf>,
    pub unix_listen: Vec<PathBuf>,
    pub host_patterns: Vec<String>,
    pub allows_interfaces: bool,
}

impl NetworkGrants {
    pub(crate) fn allows_sockets(&self) -> bool {
        self.connect.len() + self.listen.len() + self.unix_connect.len() + self.unix_listen.len() > 0
    }

    pub(crate) fn allows_connecting(&self, address: IpAddr, port: Option<u16>) -> bool {
        self.connect.iter().any(|grant| grant.covers(address, port))
    }

    pub(crate) fn allows_listening(&self, address: IpAddr, port: Option<u16>) -> bool {
        // The library binds a dual-stack socket to `::` for either wildcard.
        let wildcards = [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()];
        let forms = if address.is_unspecified() { wildcards } else { [address; 2] };
        self.listen.iter().any(|grant| forms.iter().any(|&form| grant.covers(form, port)))
    }

    pub(crate) fn allows_resolving(&self, name: &str) -> bool {
        let normalize = |name: &str| name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase();
        let name = normalize(name);
        self.host_patterns.iter().map(|pattern| normalize(pattern)).any(|pattern| match pattern.strip_prefix('*') {
            Some(suffix) if suffix.is_empty() || suffix.starts_with('.') => name.ends_with(suffix),
            _ => name == pattern,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_pattern_matches_whole_labels() {
        let grants = NetworkGrants { host_patterns: vec!["*.Example.test".into(), "db".into()], ..Default::default() };
        for name in ["a.example.test", "A.b.EXAMPLE.test.", "db", "DB."] {
            assert!(grants.allows_resolving(name), "{name}");
        }
        for name in ["example.test", "badexample.test", "a.example.test.other", "db.other", ""] {
            assert!(!grants.allows_resolving(name), "{name}");
        }
    }

    #[test]
    fn an_endpoint_grant_covers_its_prefix_and_ports() {
        let create = |prefix: &str| vec![EndpointGrant { addresses: prefix.parse().unwrap(), ports: 80..=81 }];
        let grants =
            NetworkGrants { connect: create("10.1.0.0/16"), listen: create("0.0.0.0/32"), ..Default::default() };
        let allows = |address: &str, port| grants.allows_connecting(address.parse().unwrap(), Some(port));
        assert!(allows("10.1.2.3", 80) && allows("::ffff:10.1.2.3", 81));
        assert!(!allows("10.2.0.0", 80) && !allows("10.1.2.3", 82) && !allows("::10.1.2.3", 80));
        assert!(grants.allows_listening(Ipv6Addr::UNSPECIFIED.into(), Some(80)));
        assert!(!grants.allows_listening(Ipv4Addr::LOCALHOST.into(), Some(80)));
    }
}
