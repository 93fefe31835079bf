//! Passing a class file through the agents' transformers.
//!
//! Those that cannot retransform come first, agent by agent. A retransformation starts again from their result.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use parking_lot::Mutex;
use sunda_meta::ClassId;
use sunda_runtime::{Definition, Env, Global, LoaderId, Object, Result, Throw, Transformed, Value};

use super::IMPLEMENTATION;
use super::agents::{Agent, list_agents};
use crate::lang::provenance::{find_protection_domain, protection_domain};
use crate::support::mirrors::{find_package_module, loader_object, package};
use crate::support::objects::{NULL, Objects};

const TRANSFORM_DESCRIPTOR: &str = "(Ljava/lang/Module;Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/lang/Class;\
    Ljava/security/ProtectionDomain;[BZ)[B";

/// Weak handles of the named modules that have a transformed class.
#[derive(Default)]
struct TransformedModules(Mutex<Vec<Global>>);

/// Why a class file is transformed.
#[derive(Clone, Copy)]
pub(super) enum Cause {
    /// With the protection domain that Java code has passed.
    Definition(Option<Object>),
    Redefinition(ClassId),
    Retransformation(ClassId),
}

/// Transforms the class file of a class that `loader` is about to define.
pub fn transform_new_class(
    env: &Env,
    loader: LoaderId,
    bytes: &[u8],
    definition: Definition<'_>,
) -> Result<Transformed> {
    transform(env, loader, definition.name, bytes, Cause::Definition(definition.protection_domain))
}

pub(super) fn transform(
    env: &Env,
    loader: LoaderId,
    name: Option<&str>,
    bytes: &[u8],
    cause: Cause,
) -> Result<Transformed> {
    let agents = list_agents(env);
    let module = name.and_then(|name| find_package_module(env, loader, package(name)));
    let run_transformers = |changed: &mut Option<Vec<u8>>, is_retransforming: bool| {
        for agent in agents.iter().filter(|agent| agent.get_transformers(is_retransforming).has_any.load(Acquire)) {
            let call = || {
                let (class, domain) = get_class_and_domain(env, loader, name, cause)?;
                let arguments = [
                    agent.instrumentation.get().and_then(|object| env.local(object)).into(),
                    module.into(),
                    loader_object(env, loader).into(),
                    env.optional_string(name)?.into(),
                    class,
                    domain,
                    env.new_bytes(changed.as_deref().unwrap_or(bytes))?.into(),
                    is_retransforming.into(),
                ];
                let result = env.call(env.method(IMPLEMENTATION, "transform", TRANSFORM_DESCRIPTOR)?, &arguments)?;
                result.reference().map(|array| env.bytes(array, 0, env.array_length(array) as i32)).transpose()
            };
            if let Some(result) = enter_agent(env, agent, call)? {
                *changed = Some(result);
            }
        }
        Ok::<_, Throw>(())
    };
    let mut changed = None;
    if !matches!(cause, Cause::Retransformation(_)) {
        run_transformers(&mut changed, false)?;
    }
    let base_bytes = Arc::from(changed.as_deref().unwrap_or(bytes));
    run_transformers(&mut changed, true)?;
    if let Some(module) = module.filter(|_| changed.is_some()) {
        add_reads_of_unnamed_modules(env, module)?;
    }
    Ok(Transformed { bytes: changed, base_bytes })
}

/// Runs `call` unless this thread is inside `agent` already. An exception leaves the class file as it is.
fn enter_agent(env: &Env, agent: &Agent, call: impl FnOnce() -> Result<Option<Vec<u8>>>) -> Result<Option<Vec<u8>>> {
    if agent.transforming_threads.lock().contains(&env.id()) {
        return Ok(None);
    }
    agent.transforming_threads.lock().push(env.id());
    let result = env.scope(call);
    agent.transforming_threads.lock().retain(|&thread| thread != env.id());
    match result {
        Err(Throw::Terminated) => Err(Throw::Terminated),
        result => Ok(result.unwrap_or_default()),
    }
}

/// Returns the arguments `classBeingRedefined` and `protectionDomain` of a transformer.
fn get_class_and_domain(env: &Env, loader: LoaderId, name: Option<&str>, cause: Cause) -> Result<(Value, Value)> {
    Ok(match cause {
        Cause::Definition(Some(domain)) => (NULL, domain.into()),
        Cause::Definition(None) => (NULL, name.map_or(Ok(NULL), |name| find_protection_domain(env, loader, name))?),
        Cause::Redefinition(class) | Cause::Retransformation(class) => {
            (env.mirror(class).into(), protection_domain(env, class)?)
        }
    })
}

/// Lets the transformed classes of `module` link to the agent's classes.
fn add_reads_of_unnamed_modules(env: &Env, module: Object) -> Result<()> {
    {
        let mut modules = env.library().get_state::<TransformedModules>().0.lock();
        modules.retain(|known| env.local(known).is_some());
        if modules.iter().any(|known| env.same(env.local(known), module)) {
            return Ok(());
        }
        modules.push(env.weak(module));
    }
    let arguments = [module.into()];
    env.call_static("jdk/internal/module/Modules", "transformedByAgent", "(Ljava/lang/Module;)V", &arguments).map(drop)
}
