//! Closing a shared arena, whose memory other threads may be accessing.
//!
//! An access checks the arena's state without synchronization. The library marks the arena closed, calls
//! `closeScope0`, and then frees the memory. So that call waits until no thread can rely on an earlier check.

use sunda_runtime::{Env, Object, Result};

use crate::support::annotations::has_annotation;

const ACCESS_CLASS: &str = "jdk/internal/misc/ScopedMemoryAccess";
/// Marks the methods that span a check and its access. They keep the arena's session in a parameter.
const SCOPED: &str = "Ljdk/internal/misc/ScopedMemoryAccess$Scoped;";

natives! {
    "jdk/internal/misc/ScopedMemoryAccess" {
        // From JDK 22 on.
        Free "closeScope0(Ljdk/internal/foreign/MemorySessionImpl;L" (env, _: (), session: Object) =>
            wait_for_accesses(env, session)?;
        Free "closeScope0" (env, _: (), session: Object) => wait_for_accesses(env, session).map(|()| true)?;
    }
}

fn wait_for_accesses(env: &Env, session: Object) -> Result<()> {
    let runtime = env.runtime();
    env.wait_for_grace_period(session, |method| {
        runtime.class(runtime.method(method).holder).is_boot_class(ACCESS_CLASS)
            && has_annotation(runtime, method, SCOPED)
    })
}
