//! Starting an agent from its jar: by `-javaagent`, or by the `Launcher-Agent-Class` of the jar that is run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sunda_classpath::{Jar, Manifest};
use sunda_runtime::{Env, Result, Throw, Value};

use super::IMPLEMENTATION;
use super::agents::{Agent, add_agent};
use crate::support::mirrors::CLASS_LOADER;
use crate::support::objects::{Objects, internal, unsupported};

/// A jar whose manifest names an agent class.
pub struct AgentJar {
    path: PathBuf,
    manifest: Manifest,
    class_name: String,
    options: Option<String>,
}

impl AgentJar {
    /// Reads the jar at `path`, which must have a `Premain-Class`. An error is the message that `java` prints.
    pub fn open(path: &Path, options: Option<&str>) -> Result<Self, String> {
        Ok(Self { options: options.map(str::to_owned), ..Self::open_with_attribute(path, "Premain-Class")? })
    }

    fn open_with_attribute(path: &Path, attribute: &str) -> Result<Self, String> {
        let jar = Jar::open(path, 0).ok().filter(|jar| matches!(jar.manifest_text(), Ok(Some(_))));
        let jar = jar.ok_or_else(|| format!("Error opening zip file or JAR manifest missing : {}", path.display()))?;
        let class_name = jar.manifest().get(attribute).map(|name| name.trim().to_owned());
        let class_name =
            class_name.ok_or_else(|| format!("Failed to find {attribute} manifest attribute in {}", path.display()))?;
        Ok(Self { path: path.to_owned(), manifest: jar.manifest().clone(), class_name, options: None })
    }

    fn has_capability(&self, attribute: &str) -> bool {
        self.manifest.get(attribute).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }

    /// Appends the entries of `Boot-Class-Path` to the boot loader's search, and returns those that could be opened.
    fn append_boot_class_path(&self, env: &Env) -> Vec<PathBuf> {
        let jar = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let mut paths = self.manifest.resolve_urls("Boot-Class-Path", jar.parent().unwrap_or(&jar));
        paths.retain(|path| env.library().append_to_boot_class_path(path).is_ok());
        paths
    }

    /// Creates the agent's `Instrumentation`, and has its method `invoker` call the agent class.
    fn call_agent_class(&self, env: &Env, invoker: &str) -> Result<()> {
        let can_retransform = self.has_capability("Can-Retransform-Classes");
        let agent = Arc::new(Agent { jar: self.path.clone(), can_retransform, ..Agent::default() });
        let mut arguments = vec![Value::from(add_agent(env, agent.clone()))];
        arguments.extend(
            ["Can-Redefine-Classes", "Can-Set-Native-Method-Prefix"].map(|it| Value::from(self.has_capability(it))),
        );
        // Later releases also ask whether to warn of an agent that was loaded dynamically.
        let has_warning = env.method(IMPLEMENTATION, "<init>", "(JZZZ)V").is_ok();
        arguments.extend(has_warning.then_some(Value::from(false)));
        let object = env.new_object(IMPLEMENTATION, if has_warning { "(JZZZ)V" } else { "(JZZ)V" }, &arguments)?;
        agent.instrumentation.get_or_init(|| env.global(object));
        let (class_name, options) = (env.new_string(&self.class_name)?, env.optional_string(self.options.as_ref())?);
        let invoker = env.method(IMPLEMENTATION, invoker, "(Ljava/lang/String;Ljava/lang/String;)V")?;
        env.call(invoker, &[object.into(), class_name.into(), options.into()]).map(drop)
    }
}

fn enable_instrumentation(env: &Env) -> Result<()> {
    if env.library().config.confinement.denies_raw_memory {
        let message = "an agent can replace the JDK's classes, so it needs the grant of raw memory";
        return Err(Throw::new("java/lang/SecurityException", message));
    }
    if env.library().jdk().is_none() {
        return Err(unsupported("agents without a JDK"));
    }
    env.enable_instrumentation()
}

/// Boots the library, and calls the `premain` of each of `jars` in order.
pub fn start_agents(env: &Env, jars: &[AgentJar]) -> Result<()> {
    enable_instrumentation(env)?;
    let boot_paths: Vec<_> = jars.iter().flat_map(|jar| jar.append_boot_class_path(env)).collect();
    env.boot_library()?;
    boot_paths.iter().try_for_each(|path| append_to_boot_resources(env, path))?;
    for jar in jars {
        append_to_system_class_path(env, &jar.path)?;
    }
    jars.iter().try_for_each(|jar| jar.call_agent_class(env, "loadClassAndCallPremain"))
}

/// Calls the `agentmain` of the `Launcher-Agent-Class` of the jar at `path`, which is on the class path.
pub fn start_launcher_agent(env: &Env, path: &Path) -> Result<()> {
    enable_instrumentation(env)?;
    let jar = AgentJar::open_with_attribute(path, "Launcher-Agent-Class").map_err(internal)?;
    jar.append_boot_class_path(env);
    env.boot_library()?;
    AgentJar { options: Some(String::new()), ..jar }.call_agent_class(env, "loadClassAndCallAgentmain")
}

/// Lets the boot loader's Java code find the resources at `path`.
fn append_to_boot_resources(env: &Env, path: &Path) -> Result<()> {
    const BUILT_IN_LOADER: &str = "jdk/internal/loader/BuiltinClassLoader";
    let loader = env.read_static("jdk/internal/loader/ClassLoaders", "BOOT_LOADER")?.object()?;
    let path = env.new_string(&path.to_string_lossy())?.into();
    match env.read(loader, BUILT_IN_LOADER, "ucp")? {
        Value::Reference(None) => {
            let arguments = [path, true.into()];
            let search = env.new_object("jdk/internal/loader/URLClassPath", "(Ljava/lang/String;Z)V", &arguments)?;
            env.write(loader, BUILT_IN_LOADER, "ucp", search)
        }
        search => env.call_method("addFile", "(Ljava/lang/String;)V", &[search, path]).map(drop),
    }
}

pub(super) fn append_to_system_class_path(env: &Env, jar: &Path) -> Result<()> {
    const NAME: &str = "appendToClassPathForInstrumentation";
    let loader = env.call_static(CLASS_LOADER, "getSystemClassLoader", "()Ljava/lang/ClassLoader;", &[])?;
    let append = env.classes().find_method(env.class_of(loader.object()?), NAME, "(Ljava/lang/String;)V");
    let append = append.filter(|&method| !env.runtime().method(method).is_static()).ok_or_else(|| {
        let message = format!("the system class loader does not define the {NAME} method");
        Throw::new("java/lang/UnsupportedOperationException", message)
    })?;
    env.call(append, &[loader, env.new_string(&jar.to_string_lossy())?.into()]).map(drop)
}
