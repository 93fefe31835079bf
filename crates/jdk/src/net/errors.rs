//! The exceptions for the errors of socket calls.

use std::io;

use libc::*;
use sunda_runtime::{Env, Result, Throw};

use crate::io::describe_error;

pub const SOCKET_EXCEPTION: &str = "java/net/SocketException";

fn select_class(error: &io::Error) -> &'static str {
    match error.raw_os_error() {
        Some(EPROTO) => "java/net/ProtocolException",
        Some(ECONNREFUSED | ETIMEDOUT | ENOTCONN) => "java/net/ConnectException",
        Some(EHOSTUNREACH) => "java/net/NoRouteToHostException",
        Some(EADDRINUSE | EADDRNOTAVAIL | EACCES) => "java/net/BindException",
        _ => SOCKET_EXCEPTION,
    }
}

/// An exception of `class`, or of the class that the error number selects. `context` follows the system's message.
pub fn create_exception(env: &Env, error: &io::Error, class: Option<&'static str>, context: Option<&str>) -> Throw {
    let suffix = context.map_or(String::new(), |context| format!(" ({context})"));
    match describe_error(env, error) {
        Ok(message) => Throw::new(class.unwrap_or(select_class(error)), message + &suffix),
        Err(thrown) => thrown,
    }
}

pub trait OrThrowSocket<T> {
    /// Converts an error to the subclass of `IOException` that its number selects.
    fn or_throw_by_number(self, env: &Env) -> Result<T>;

    /// Converts any error to a plain `SocketException`.
    fn or_throw_socket(self, env: &Env) -> Result<T>;
}

impl<T> OrThrowSocket<T> for io::Result<T> {
    fn or_throw_by_number(self, env: &Env) -> Result<T> {
        self.map_err(|error| create_exception(env, &error, None, None))
    }

    fn or_throw_socket(self, env: &Env) -> Result<T> {
        self.map_err(|error| create_exception(env, &error, Some(SOCKET_EXCEPTION), None))
    }
}
