//! The standard streams of an engine, for the messages of the VM itself.

use sunda_runtime::Env;

use crate::support::objects::Objects;
use crate::support::streams::Streams;

pub(super) fn of(env: &Env) -> Option<&Streams> {
    env.library().config.confinement.streams.as_ref()
}

/// Writes the VM's own words to the engine's standard error. If that fails, there is nowhere to say so.
pub fn report(env: &Env, text: &str) {
    _ = super::transfers::write(env, super::Descriptor(2), text.as_bytes());
}

/// Writes the VM's own words to the engine's standard output.
pub fn print(env: &Env, text: &str) -> sunda_runtime::Result<()> {
    super::transfers::write(env, super::Descriptor(1), text.as_bytes())
}
