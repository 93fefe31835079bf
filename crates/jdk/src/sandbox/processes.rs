//! The permission to start, inspect and signal processes.

use sunda_runtime::{Binding, Env};

use super::refusal;
use crate::support::objects::Objects;

pub(super) fn guard_native(env: &Env, binding: Binding) -> Binding {
    match env.library().config.confinement.denies_processes {
        true => Binding::Native(|_, _| Err(refusal("access to processes"))),
        false => binding,
    }
}
