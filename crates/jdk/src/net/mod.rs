//! Sockets, name resolution and network interfaces.
//!
//! Selectors are in `io::pipes`, and `io::socket_waiting` describes how a blocked call is ended.

pub mod addresses;
pub mod configuration;
mod errors;
pub mod inherited;
pub mod interfaces;
pub mod multicast;
pub mod options;
pub mod reachability;
pub mod resolver;
pub mod sockets;
pub mod transport;
pub mod unix_domain;
