//! Starting the agents of `-javaagent` and `Launcher-Agent-Class`, with `java`'s messages and exit statuses.

use std::path::Path;

use sunda::{Engine, Error};
use sunda_classpath::Jdk;

use crate::arguments::options::Options;
use crate::process::failure::{FAULT, Failure, Result, print};

pub fn start_agents(engine: &Engine, options: &Options) -> Result<()> {
    if options.agents.is_empty() {
        return Ok(());
    }
    // A wrong module option is not the agent's failure.
    if !options.modules.get_properties().is_empty() {
        engine.boot()?;
    }
    let agents = options.agents.iter().map(|argument| match argument.split_once('=') {
        Some((jar, options)) => (Path::new(jar), Some(options)),
        None => (Path::new(argument), None),
    });
    match engine.start_agents(&agents.collect::<Vec<_>>()) {
        Err(Error::Start(message)) => {
            eprintln!("{message}");
            let is_17 = Jdk::find(options.jdk.as_deref())?.is_some_and(|jdk| jdk.release() < 21);
            let step = if is_17 { "to init" } else { "Agent_OnLoad" };
            print(&format!("Error occurred during initialization of VM\nagent library failed {step}: instrument\n"))?;
            Err(Error::Exit(FAULT).into())
        }
        Err(error @ Error::Exception(_)) => {
            Failure::Engine(error).report();
            print("FATAL ERROR in native method: processing of -javaagent failed, processJavaStart failed\n")?;
            std::process::abort()
        }
        result => Ok(result?),
    }
}

/// Starts the `Launcher-Agent-Class` of `jar`.
pub fn start_launcher_agent(engine: &Engine, jar: &Path) -> Result<()> {
    engine.start_launcher_agent(jar).map_err(|error| match error {
        Error::Exception(exception) => Failure::Launch(format!(
            "error loading java agent in {}\n{}",
            jar.display(),
            exception.stack_trace.trim_end()
        )),
        other => other.into(),
    })
}
