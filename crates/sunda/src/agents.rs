//! Java agents, which transform and redefine classes through `java.lang.instrument`.

use std::path::Path;

use sunda_jdk::AgentJar;

use crate::{Engine, Error, Result};

impl Engine {
    /// Calls the `premain` of each agent in order, as `-javaagent:JAR=OPTIONS` does. Each of `agents` is a jar and its
    /// options. Call it before any other use of the engine, so that the transformers see all of the program's classes.
    ///
    /// A jar that cannot be read, or has no `Premain-Class`, is [`Error::Start`]. An agent can replace the JDK's
    /// classes, so without [`grant_raw_memory`](crate::EngineBuilder::grant_raw_memory) this throws
    /// `SecurityException`.
    pub fn start_agents(&self, agents: &[(&Path, Option<&str>)]) -> Result<()> {
        let jars = agents.iter().map(|&(path, options)| AgentJar::open(path, options).map_err(Error::Start));
        let jars = jars.collect::<Result<Vec<_>>>()?;
        self.enter(|context| context.catch(sunda_jdk::start_agents(context.env, &jars)))
    }

    /// Calls the `agentmain` of the `Launcher-Agent-Class` of `jar`, as `java -jar` does. The jar must be on the class
    /// path. It needs the same grant as [`start_agents`](Self::start_agents).
    pub fn start_launcher_agent(&self, jar: &Path) -> Result<()> {
        self.enter(|context| context.catch(sunda_jdk::start_launcher_agent(context.env, jar)))
    }
}
