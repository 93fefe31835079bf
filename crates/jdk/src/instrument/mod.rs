//! Java agents: the natives of `sun.instrument.InstrumentationImpl`, which `java` has in its `libinstrument`.
//!
//! The handle that each native takes is the index of its agent in the order of starting.

mod agents;
mod redefinition;
pub mod starting;
pub mod transformation;

use std::path::Path;
use std::sync::atomic::Ordering::Release;

use sunda_meta::{ClassId, MethodId, layout};
use sunda_runtime::{Env, Object, Result};

use self::agents::{get_agent, list_agents};
use crate::support::mirrors::loader_id;
use crate::support::objects::{Objects, illegal_argument};

const IMPLEMENTATION: &str = "sun/instrument/InstrumentationImpl";

natives! {
    "sun/instrument/InstrumentationImpl" {
        Free "jarFile" (env, _: (), agent: i64) => env.new_string(&get_agent(env, agent)?.jar.to_string_lossy())?;
        Free "isModifiableClass0" (env, _: (), _: (), class: ClassId) => env.runtime().class(class).is_modifiable();
        Free "isRetransformClassesSupported0" (env, _: (), agent: i64) => get_agent(env, agent)?.can_retransform;
        Free "setHasTransformers" (env, _: (), agent: i64, has_any: bool) =>
            get_agent(env, agent)?.ordinary.has_any.store(has_any, Release);
        Free "setHasRetransformableTransformers" (env, _: (), agent: i64, has_any: bool) =>
            get_agent(env, agent)?.retransforming.has_any.store(has_any, Release);
        Free "retransformClasses0" (env, _: (), _: (), classes: Object) => redefinition::retransform(env, classes)?;
        Free "redefineClasses0" (env, _: (), _: (), definitions: Object) => redefinition::redefine(env, definitions)?;
        Free "getAllLoadedClasses0" (env) => {
            let classes = env.list_classes().into_iter();
            env.mirrors(classes.filter(|&class| env.runtime().class(class).primitive.is_none()))?
        };
        Free "getInitiatedClasses0" (env, _: (), _: (), loader: Option<Object>) => list_initiated(env, loader)?;
        Free "getObjectSize0" (env, _: (), _: (), object: Object) => get_object_size(env, object);
        Free "appendToClassLoaderSearch0" (env, _: (), _: (), path: String, is_boot: bool) =>
            append_to_search(env, Path::new(&path), is_boot)?;
        Free "setNativeMethodPrefixes" (env, _: (), agent: i64, prefixes: Object, is_retransforming: bool) => {
            let prefixes = env.elements(Some(prefixes)).into_iter().filter_map(|prefix| prefix.reference());
            let prefixes = prefixes.map(|prefix| env.string(prefix)).collect();
            *get_agent(env, agent)?.get_transformers(is_retransforming).native_prefixes.lock() = prefixes;
        };
        Free "loadAgent0" (env, path: String) => starting::start_launcher_agent(env, Path::new(&path))?;
    }
}

/// Returns the classes that `loader` has resolved by name, and their array classes.
fn list_initiated(env: &Env, loader: Option<Object>) -> Result<Object> {
    let runtime = env.runtime();
    let initiated: rustc_hash::FxHashSet<_> =
        runtime.classes().list_initiated(loader_id(env, loader)?).into_iter().collect();
    let is_initiated = |&class: &ClassId| match crate::support::mirrors::base_class(env, class) {
        Some(base) => initiated.contains(&base),
        None => runtime.class(class).is_array(),
    };
    env.mirrors(env.list_classes().into_iter().filter(is_initiated))
}

fn get_object_size(env: &Env, object: Object) -> i64 {
    let class = env.runtime().class(env.class_of(object));
    match class.element {
        Some((kind, _)) => layout::array::bytes(kind, env.array_length(object) as u32) as i64,
        None => class.instance_bytes.into(),
    }
}

fn append_to_search(env: &Env, jar: &Path, is_boot: bool) -> Result<()> {
    if !is_boot {
        return starting::append_to_system_class_path(env, jar);
    }
    env.library().append_to_boot_class_path(jar).map_err(|error| illegal_argument(error.to_string()))
}

/// Returns the name under which to look for the code of the native `method`.
///
/// An agent wraps a native by renaming it with its prefix, and giving the old name to a method with bytecode.
pub fn strip_native_prefixes(env: &Env, method: MethodId) -> &str {
    let method = env.runtime().method(method);
    if !env.classes().is_instrumented() {
        return &method.name;
    }
    let mut name = &*method.name;
    let agents = list_agents(env);
    let groups = agents.iter().flat_map(|agent| [&agent.ordinary, &agent.retransforming]);
    let prefixes: Vec<_> = groups.flat_map(|group| group.native_prefixes.lock().clone()).collect();
    for prefix in prefixes.iter().rev() {
        name = name.strip_prefix(prefix).unwrap_or(name);
    }
    let wrapper = env.classes().find_method(method.holder, name, &method.descriptor);
    if wrapper.is_some_and(|wrapper| !env.runtime().method(wrapper).flags.is_native()) { name } else { &method.name }
}
