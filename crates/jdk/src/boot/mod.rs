//! Boots the JDK's library in two stages, each once, on the first thread that needs it. Other threads wait.
//!
//! The core gives properties, the standard streams and the main thread. The module system and the class loaders cost
//! more than that again, so they start only when code reaches for [what they set up](crate::boot::deferral).

pub mod deferral;
mod head_start;
pub mod launcher;
pub mod unbooted;

use parking_lot::Mutex;
use sunda_runtime::{Env, Global, Result, Throw, Value};

use self::head_start::HeadStart;
use crate::lang::threads;
use crate::support::mirrors;
use crate::support::objects::{CLASS, Objects, STRING, internal};

const SYSTEM: &str = "java/lang/System";

/// What the first stage leaves to the second.
#[derive(Default)]
struct Handover(Mutex<Option<(Global, HeadStart)>>);

/// Boots the core of the library unless it is booted. The built-in minimum has nothing to boot.
pub fn boot_core(env: &Env) -> Result<()> {
    let state = &env.library().boot;
    if state.core.is_open() || env.library().jdk().is_none() {
        return Ok(());
    }
    state.core.check_stack(env)?;
    state.core.run(env, start_core, describe)?;
    if !state.core.is_ours() || deferral::is_possible(env.library()) { Ok(()) } else { start_modules(env) }
}

/// Boots all of the library unless it is booted. Within the first stage, that is as far as it goes.
pub fn boot(env: &Env) -> Result<()> {
    boot_core(env)?;
    let state = &env.library().boot;
    if !state.core.is_done() || state.modules.is_open() {
        return Ok(());
    }
    state.modules.check_stack(env)?;
    start_modules(env)
}

fn describe(env: &Env, thrown: Throw) -> String {
    let trace = env.exception(thrown).and_then(|exception| crate::lang::backtrace::stack_trace(env, exception));
    trace.unwrap_or_else(|_| "it was stopped".into())
}

fn start_core(env: &Env) -> Result<()> {
    let head_start = HeadStart::begin(env);
    for class in [STRING, SYSTEM, CLASS] {
        env.initialized(class)?;
    }
    let main = threads::create_main_thread(env)?;
    *env.library().get_state::<Handover>().0.lock() = Some((env.global(main), head_start));
    // The superclass of `Method` registers an accessor that reflection expects to find.
    for class in ["java/lang/Module", "java/lang/reflect/Method", "java/lang/ref/Reference"] {
        env.initialized(class)?;
    }
    env.call_static(SYSTEM, "initPhase1", "()V", &[]).map(drop)
}

fn start_modules(env: &Env) -> Result<()> {
    env.library().boot.modules.run(env, run_module_phases, describe)
}

fn run_module_phases(env: &Env) -> Result<()> {
    let (main, head_start) = env.library().get_state::<Handover>().0.lock().take().expect("the core has booted");
    threads::current(env)?;
    for class in ["java/lang/invoke/MethodHandle", "java/lang/invoke/MethodHandleNatives"] {
        env.initialized(class)?;
    }
    head_start.finish(env);
    if env.call_static(SYSTEM, "initPhase2", "(ZZ)I", &[Value::from(true), Value::from(false)])?.int() != 0 {
        return Err(internal("the module system did not start"));
    }
    mirrors::register_built_in_loaders(env)?;
    mirrors::complete_all(env);
    env.call_static(SYSTEM, "initPhase3", "()V", &[])?;
    crate::boot::launcher::apply_manifest_options(env)?;
    threads::hand_over_context_loader(env, &main)
}
