//! `sunda run`, which fails to launch in `java`'s words and with its status.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use sunda::{Class, Engine, Value};
use sunda_classpath::Jar;

use crate::arguments::aliases::{Launcher, join};
use crate::arguments::options::{Options, Reports, Run};
use crate::commands::reports::{LAUNCHER_HELPER, print_reports};
use crate::engine::{agents, launch};
use crate::input::target::{self, Target};
use crate::input::whereabouts;
use crate::process::failure::{Failure, Result};

/// The launch modes of `LauncherHelper.checkAndLoadMain`.
const CLASS_MODE: i32 = 1;
const MODULE_MODE: i32 = 3;

pub fn run(mut options: Options, run: &Run) -> Result<i32> {
    options.properties.push("sun.java.launcher=SUN_STANDARD".into());
    // Otherwise it is among the default root modules.
    if !options.agents.is_empty() && (run.module.is_some() || !options.modules.get_properties().is_empty()) {
        options.modules.add_modules.push("java.instrument".into());
    }
    if run.reports.validate_modules {
        options.properties.push("jdk.module.validation=true".into());
    }
    if run.reports.replaces_program() {
        return start_engine(&options, &launch::class_path(&options), run).map(|_| 0);
    }
    let programs = run.jar.iter().map(OsString::from).chain(run.module.iter().map(OsString::from));
    let mut words: Vec<_> = programs.chain(run.words.iter().cloned()).collect();
    let program = words.first().ok_or_else(|| Failure::input("name a class or a jar to run"))?.clone();
    let (name, path) = (program.to_string_lossy(), Path::new(&program));
    let is_file = |ending| run.module.is_none() && name.ends_with(ending) && path.is_file();
    let uses_source_launcher = run.source.is_some() || options.launcher == Launcher::Java && is_file(".java");
    if uses_source_launcher {
        words.insert(0, configure_source_launcher(&mut options, run.source.as_deref())?.into());
    }
    options.runs_jar = run.jar.is_some() || is_file(".jar");
    options.properties.push(join("sun.java.command=", words.join(OsStr::new(" "))));

    let (engine, class) = if uses_source_launcher {
        let engine = start_engine(&options, &launch::class_path(&options), run)?;
        (engine, load_with_jdk(engine, MODULE_MODE, &words[0].to_string_lossy())?)
    } else if run.module.is_some() {
        load_from_module(&mut options, &name, run)?
    } else if options.runs_jar {
        load_from_jar(&options, path, run)?
    } else if name.ends_with(".java") || is_file(".class") || target::class_file_meant(&name).is_some() {
        let target = Target::open(&program, &options).map_err(|failure| Failure::Launch(failure.to_string()))?;
        let engine = start_engine(&options, &target.class_path, run)?;
        (engine, target.load_main_class(engine)?)
    } else {
        let class_path = launch::class_path(&options);
        let engine = start_engine(&options, &class_path, run)?;
        (engine, load_by_name(engine, &class_path, &name)?)
    };
    class.verify().map_err(|error| not_loaded(&class.name(), error))?;
    // Without a usable main method the JDK says what is wrong, unless it can start the class as a JavaFX application.
    let class = match class.has_main_method() || engine.class(LAUNCHER_HELPER).is_err() {
        true => class,
        false => load_with_jdk(engine, CLASS_MODE, &class.name())?,
    };
    Ok(if run.dry_run { 0 } else { engine.run_main_os(&class, &words[1..])? })
}

fn start_engine(options: &Options, class_path: &[PathBuf], run: &Run) -> Result<&'static Engine> {
    let has_reports = run.reports != Reports::default();
    let has_module_options = run.module.is_some() || !options.modules.get_properties().is_empty();
    if has_reports || run.module.is_some() {
        target::jdk_for(if has_reports { "printing the version, settings or modules" } else { "--module" }, options)?;
    }
    let engine = launch::start(options, class_path)?;
    // The library prints what is wrong with such an option, which should be before the program begins.
    match if has_module_options { engine.boot() } else { Ok(()) } {
        Err(exit @ sunda::Error::Exit(_)) => return Err(exit.into()),
        Err(_) => return Err(Failure::Launch("the class library cannot boot with these module options".into())),
        Ok(()) => {}
    }
    if has_reports {
        print_reports(engine, options, &run.reports)?;
    }
    Ok(engine)
}

/// Sets the options that the JDK's launcher of source files expects, and returns its `MODULE/CLASS`.
fn configure_source_launcher(options: &mut Options, source_release: Option<&str>) -> Result<&'static str> {
    let jdk = target::jdk_for("running a source file", options)?;
    let property = source_release.map(|release| format!("jdk.internal.javac.source={release}"));
    options.vm_flags.arguments.extend(property.iter().map(|property| format!("-D{property}")));
    options.properties.extend(property.map(Into::into));
    options.vm_flags.arguments.push("--add-modules=ALL-DEFAULT".into());
    options.modules.add_modules.push("ALL-DEFAULT".into());
    Ok(match jdk.release() {
        ..22 => "jdk.compiler/com.sun.tools.javac.launcher.Main",
        _ => "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher",
    })
}

/// Has the JDK load and check the main class. It prints what is wrong and exits.
fn load_with_jdk(engine: &Engine, mode: i32, name: &str) -> Result<Class> {
    engine.boot()?;
    let mirror = engine.method(LAUNCHER_HELPER, "checkAndLoadMain")?.call(&[true.into(), mode.into(), name.into()])?;
    let Value::String(name) = engine.method("java.lang.Class", "getName")?.call(&[mirror])? else {
        unreachable!("Class.getName returns a string");
    };
    Ok(engine.class(&name)?)
}

/// `program` is `MODULE` or `MODULE/CLASS`.
fn load_from_module(options: &mut Options, program: &str, run: &Run) -> Result<(&'static Engine, Class)> {
    options.properties.push(join("jdk.module.main=", program.split('/').next().unwrap_or(program)));
    // The current directory is no default here.
    let has_class_path =
        options.class_path.is_some() || options.launcher != Launcher::Tool && env::var_os("CLASSPATH").is_some();
    let class_path = if has_class_path { launch::class_path(options) } else { Vec::new() };
    let engine = start_engine(options, &class_path, run)?;
    Ok((engine, load_with_jdk(engine, MODULE_MODE, program)?))
}

fn load_from_jar(options: &Options, jar: &Path, run: &Run) -> Result<(&'static Engine, Class)> {
    let ((name, has_agent), class_path) = (read_manifest(jar, options)?, [jar.to_owned()]);
    let engine = start_engine(options, &class_path, run)?;
    if has_agent {
        agents::start_launcher_agent(engine, jar)?;
    }
    Ok((engine, load_by_name(engine, &class_path, &name)?))
}

fn load_by_name(engine: &Engine, class_path: &[PathBuf], name: &str) -> Result<Class> {
    engine.class(name).map_err(|error| match not_loaded(name, error) {
        Failure::Launch(text) => {
            Failure::Launch([vec![text], whereabouts::hints(name, class_path)].concat().join("\n"))
        }
        other => other,
    })
}

/// Returns the main class of `jar`, and whether it has a `Launcher-Agent-Class`.
fn read_manifest(jar: &Path, options: &Options) -> Result<(String, bool)> {
    let refused = |what| Failure::Launch(format!("{what} {}", jar.display()));
    let opened = Jar::open(jar, target::release(options)?).map_err(|error| match error {
        sunda_classpath::Error::Io { .. } => refused("Unable to access jarfile"),
        _ => refused("Invalid or corrupt jarfile"),
    })?;
    let name = opened.manifest().main_class().ok_or_else(|| refused("no main manifest attribute, in"))?;
    Ok((name.to_owned(), opened.manifest().get("Launcher-Agent-Class").is_some()))
}

fn not_loaded(name: &str, error: sunda::Error) -> Failure {
    let cause = match error {
        sunda::Error::ClassNotFound { name } => format!("java.lang.ClassNotFoundException: {}", name.replace('/', ".")),
        sunda::Error::Refused { error, message, .. } => format!("{error}: {message}"),
        other => return other.into(),
    };
    Failure::Launch(format!("Could not find or load main class {name}\nCaused by: {cause}"))
}
