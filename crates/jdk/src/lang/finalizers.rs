//! Finalizers (JLS 12.6), on the library's own `Finalizer`. Its thread starts with the first object that needs it.

use std::sync::atomic::{AtomicBool, Ordering};

use sunda_runtime::{Env, Object, Result, Value};

use crate::lang::threads;
use crate::support::objects::{NULL, Objects};

const FINALIZER: &str = "java/lang/ref/Finalizer";
const THREAD: &str = "java/lang/Thread";
/// As the library sets it.
const THREAD_PRIORITY: i32 = 8;

#[derive(Default)]
pub struct Finalizers {
    has_thread: AtomicBool,
}

/// Has the finalizer of `object` run once the object is unreachable. The built-in minimum has no threads to run it.
pub fn register(env: &Env, object: Object) -> Result<()> {
    let library = env.library();
    if library.jdk().is_none() || !env.runtime().class(env.class_of(object)).has_finalizer() {
        return Ok(());
    }
    env.boot_library()?;
    if !library.get_state::<Finalizers>().has_thread.swap(true, Ordering::AcqRel) {
        start_thread(env)
            .inspect_err(|_| library.get_state::<Finalizers>().has_thread.store(false, Ordering::Release))?;
    }
    env.call_static(FINALIZER, "register", "(Ljava/lang/Object;)V", &[object.into()]).map(drop)
}

/// The new thread must not inherit the context class loader of whichever thread comes first, and so keep it alive.
fn start_thread(env: &Env) -> Result<()> {
    let current = threads::current(env)?;
    let loader = env.read(current, THREAD, "contextClassLoader")?;
    env.write(current, THREAD, "contextClassLoader", NULL)?;
    let outcome = env.initialized(FINALIZER).and_then(|class| {
        // In JDK 17, initializing the class has started it.
        let is_started =
            env.classes().find_method(class, "startFinalizerThread", "(Ljava/lang/ThreadGroup;)V").is_none();
        if is_started { Ok(()) } else { create_thread(env, current) }
    });
    env.write(current, THREAD, "contextClassLoader", loader).and(outcome)
}

fn create_thread(env: &Env, current: Object) -> Result<()> {
    let mut group = env.call_method("getThreadGroup", "()Ljava/lang/ThreadGroup;", &[current.into()])?;
    while let parent @ Value::Reference(Some(_)) = env.read(group.object()?, "java/lang/ThreadGroup", "parent")? {
        group = parent;
    }
    let thread =
        env.new_object("java/lang/ref/Finalizer$FinalizerThread", "(Ljava/lang/ThreadGroup;)V", &[group])?.into();
    env.call_method("setPriority", "(I)V", &[thread, THREAD_PRIORITY.into()])?;
    env.call_method("setDaemon", "(Z)V", &[thread, true.into()])?;
    env.call_method("start", "()V", &[thread]).map(drop)
}
