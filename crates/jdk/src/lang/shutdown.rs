//! `System.exit` and `Runtime.halt`.

use sunda_runtime::{Env, Result, Termination, Throw};

use crate::support::objects::Objects;

natives! {
    "java/lang/Shutdown" {
        Free "beforeHalt" () => ();
        Free "halt0" => halt;
    }
}

pub fn halt(env: &Env, status: i32) -> Result<()> {
    env.runtime().terminate(Termination::Exit(status));
    Err(Throw::Terminated)
}

/// `System.exit`. No hook can have been added before the module system starts, which is then not worth starting.
pub fn exit(env: &Env, status: i32) -> Result<()> {
    if !env.library().boot.modules.has_begun() && !may_log_exit(env) {
        return halt(env, status);
    }
    let runtime = env.call_static("java/lang/Runtime", "getRuntime", "()Ljava/lang/Runtime;", &[])?;
    env.call_method("exit", "(I)V", &[runtime, status.into()]).map(drop)
}

/// From JDK 21 on an exit is logged, at a level that only another configuration or another logger shows.
fn may_log_exit(env: &Env) -> bool {
    let library = env.library();
    let is_configured = || library.config.properties.iter().any(|(name, _)| name.starts_with("java.util.logging."));
    let has_finder =
        || !matches!(library.class_path().find("META-INF/services/java.lang.System$LoggerFinder"), Ok(None));
    let is_lowered = || {
        let text =
            library.jdk().and_then(|jdk| std::fs::read_to_string(jdk.home().join("conf/logging.properties")).ok());
        let is_low =
            |line: &str| !line.starts_with('#') && line.contains("level") && !line.trim_end().ends_with("INFO");
        text.is_some_and(|text| text.lines().any(is_low))
    };
    env.release() >= 21 && (is_configured() || is_lowered() || has_finder())
}
