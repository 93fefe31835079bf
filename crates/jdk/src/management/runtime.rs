//! The MXBeans of the runtime, of class loading and of compilation.

use std::sync::OnceLock;
use std::time::Instant;

use sunda_runtime::{Env, Result, Value};

use crate::lang::language::epoch_nanos;
use crate::lang::platform::get_available_processors;
use crate::support::objects::Objects;

const VM_MANAGEMENT: &str = "sun/management/VMManagementImpl";
/// The version of the interface between these natives and the library.
const INTERFACE_VERSION: &str = "4.0";

/// The static fields of `VMManagementImpl` for the optional features that Sunda has, which are all of them.
const SUPPORTED_FEATURES: [&str; 9] = [
    "compTimeMonitoringSupport",
    "currentThreadCpuTimeSupport",
    "gcNotificationSupport",
    "objectMonitorUsageSupport",
    "otherThreadCpuTimeSupport",
    "remoteDiagnosticCommandsSupport",
    "synchronizerUsageSupport",
    "threadAllocatedMemorySupport",
    "threadContentionMonitoringSupport",
];

#[derive(Default)]
struct State {
    /// It is computed once, so that it does not follow changes of the system clock.
    start_epoch_millis: OnceLock<i64>,
}

natives! {
    "sun/management/VMManagementImpl" {
        Free "getVersion0" (env) => env.new_string(INTERFACE_VERSION)?;
        Free "initOptionalSupportFields" (env) => for name in SUPPORTED_FEATURES {
            env.set_static(env.field(VM_MANAGEMENT, name)?, true);
        };
        Environment "getProcessId" () => std::process::id() as i32;
        Environment "getVmArguments0" (env) => get_vm_arguments(env)?;
        Free "getAvailableProcessors" (env) => get_available_processors(env);
        Free "getStartupTime" (env) => {
            let compute = || (epoch_nanos() / 1_000_000) as i64 - to_uptime_millis(env, Instant::now());
            *env.library().get_state::<State>().start_epoch_millis.get_or_init(compute)
        };
        Free "getUptime0" (env) => to_uptime_millis(env, Instant::now());
        Free "getTotalCompileTime" (env) => {
            let statistics = env.runtime().statistics();
            (statistics.baseline.time + statistics.opt.time).as_millis() as i64
        };
        Free "getTotalClassCount" (env) => {
            let loaded_count = env.classes().list_originals().filter(|class| class.file().is_some()).count();
            loaded_count as i64 + env.runtime().statistics().unloaded_classes as i64
        };
        Free "getUnloadedClassCount" (env) => env.runtime().statistics().unloaded_classes as i64;
        // The result tells whether a recording was in progress.
        Free "endAOTRecording" () => false;
    }
}

/// The milliseconds from the engine's start to `time`.
pub fn to_uptime_millis(env: &Env, time: Instant) -> i64 {
    (time - env.runtime().get_start_time()).as_millis() as i64
}

/// Returns a `String[]`.
pub fn get_vm_arguments(env: &Env) -> Result<Value> {
    env.call_static("jdk/internal/misc/VM", "getRuntimeArguments", "()[Ljava/lang/String;", &[])
}
