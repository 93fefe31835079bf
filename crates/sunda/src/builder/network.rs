//! The grants of network access.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use sunda_jdk::{EndpointGrant, IpNet};

use super::EngineBuilder;

impl EngineBuilder {
    /// Lets Java code connect to, and exchange datagrams with, these `ports` of an address or a prefix.
    ///
    /// ```
    /// use std::net::{IpAddr, Ipv4Addr};
    ///
    /// let builder = sunda::Engine::builder()
    ///     .grant_connecting(IpAddr::from(Ipv4Addr::LOCALHOST), 5432..=5432)
    ///     .grant_connecting("10.0.0.0/8".parse::<sunda::IpNet>()?, 8000..=8999)
    ///     .grant_resolving("*.example.com");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn grant_connecting(mut self, addresses: impl Into<IpNet>, ports: RangeInclusive<u16>) -> Self {
        self.network_grants.connect.push(EndpointGrant { addresses: addresses.into(), ports });
        self
    }

    /// Lets Java code accept connections and receive datagrams, from any peer, on these `ports` of a local address or
    /// prefix. A multicast address also lets it join that group.
    ///
    /// Port 0 stands for a port that the system chooses. `0.0.0.0` and `::` both stand for the wildcard address.
    pub fn grant_listening(mut self, addresses: impl Into<IpNet>, ports: RangeInclusive<u16>) -> Self {
        self.network_grants.listen.push(EndpointGrant { addresses: addresses.into(), ports });
        self
    }

    /// Lets Java code resolve a host name. `*.example.com` matches each name in that domain, and `*` any name.
    pub fn grant_resolving(mut self, pattern: impl Into<String>) -> Self {
        self.network_grants.host_patterns.push(pattern.into());
        self
    }

    /// Lets Java code connect to the Unix-domain socket at `path`, or to any below that directory.
    pub fn grant_unix_connecting(mut self, path: impl Into<PathBuf>) -> Self {
        self.network_grants.unix_connect.push(path.into());
        self
    }

    /// Lets Java code create a Unix-domain socket at `path`, or any below that directory.
    pub fn grant_unix_listening(mut self, path: impl Into<PathBuf>) -> Self {
        self.network_grants.unix_listen.push(path.into());
        self
    }

    /// Lets Java code list the host's network interfaces and their addresses.
    pub fn grant_network_interfaces(mut self) -> Self {
        self.network_grants.allows_interfaces = true;
        self
    }

    /// Lets Java code do with sockets, names and interfaces all that the process may.
    pub fn grant_network(self) -> Self {
        Self { grants_network: true, ..self }
    }
}
