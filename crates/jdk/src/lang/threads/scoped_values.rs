//! The VM's share of `ScopedValue`: each thread's cache, and recovery from errors that can come at any instruction.
//!
//! A stack overflow or a full heap can interrupt the library while it restores a thread's bindings. So both errors
//! clear the bindings and the cache, and the library then asks for the bindings of the innermost `runWith` frame.

use sunda_runtime::{Env, Object, Value};

use super::{THREAD, current};
use crate::support::objects::{NULL, Objects};

const CACHE: &str = "sunda$cache";

natives! {
    "java/lang/Thread" {
        Free "scopedValueCache" (env) => env.read(current(env)?, THREAD, CACHE)?;
        Free "setScopedValueCache" (env, cache: Value) => env.write(current(env)?, THREAD, CACHE, cache)?;
        Free "findScopedValueBindings" (env) => find_bindings(env);
        // Its argument escapes, as that of any native does.
        Free "ensureMaterializedForStackWalk" () => ();
    }
}

pub fn invalidate_bindings(env: &Env) {
    if let Some(thread) = env.thread_object().filter(|_| env.release() >= 21) {
        for field in [CACHE, "scopedValueBindings"] {
            _ = env.write(thread, THREAD, field, NULL);
        }
    }
}

fn find_bindings(env: &Env) -> Option<Object> {
    let is_run_with = |method| {
        let method = env.runtime().method(method);
        let class = env.runtime().class(method.holder);
        &*method.name == "runWith"
            && (class.is_boot_class(THREAD) || class.is_boot_class("java/lang/ScopedValue$Carrier"))
    };
    // SAFETY: there it is the bindings, which the method never writes and passes to `ensureMaterializedForStackWalk`.
    unsafe { env.find_parameter(1, is_run_with) }
}
