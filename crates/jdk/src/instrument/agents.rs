//! The agents of one engine.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use sunda_runtime::{Env, Global, Result};

use crate::support::objects::{Objects, internal};

#[derive(Default)]
struct Agents(Mutex<Vec<Arc<Agent>>>);

#[derive(Default)]
pub struct Agent {
    pub jar: PathBuf,
    pub can_retransform: bool,
    /// Its `InstrumentationImpl`.
    pub instrumentation: OnceLock<Global>,
    pub ordinary: Transformers,
    pub retransforming: Transformers,
    /// The ids of the threads that are inside one of its transformers. It is not told of the classes that they load.
    pub transforming_threads: Mutex<Vec<u64>>,
}

/// The transformers of an agent that can retransform, or those that cannot. The list itself is kept in Java.
#[derive(Default)]
pub struct Transformers {
    pub has_any: AtomicBool,
    pub native_prefixes: Mutex<Vec<String>>,
}

impl Agent {
    pub fn get_transformers(&self, is_retransforming: bool) -> &Transformers {
        if is_retransforming { &self.retransforming } else { &self.ordinary }
    }
}

/// Returns the handle of `agent`.
pub fn add_agent(env: &Env, agent: Arc<Agent>) -> i64 {
    let mut agents = env.library().get_state::<Agents>().0.lock();
    agents.push(agent);
    agents.len() as i64 - 1
}

pub fn list_agents(env: &Env) -> Vec<Arc<Agent>> {
    env.library().get_state::<Agents>().0.lock().clone()
}

pub fn get_agent(env: &Env, handle: i64) -> Result<Arc<Agent>> {
    let agent = env.library().get_state::<Agents>().0.lock().get(handle as usize).cloned();
    agent.ok_or_else(|| internal(format!("no agent has the handle {handle}")))
}
