//! A program's life as `java` runs it: its main method, and shutting down.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use sunda_classfile::ClassFile;
use sunda_classpath::Entry;
use sunda_meta::{ClassId, MethodId};
use sunda_runtime::{Env, Result, Throw, Value};

use crate::io::encoding::decode_string;
use crate::lang::threads;
use crate::support::objects::{Objects, STRING};

/// The method that starts a program. From JDK 25 on, and as a preview before, it may lack parameters, `public` and
/// `static`.
pub fn main_method(env: &Env, class: ClassId) -> Option<MethodId> {
    let (runtime, release) = (env.runtime(), env.release());
    let methods =
        ["([Ljava/lang/String;)V", "()V"].map(|descriptor| env.classes().find_method(class, "main", descriptor));
    if release < 21 || release < 25 && runtime.options().preview_release.is_none() {
        return methods[0]
            .filter(|&method| runtime.method(method).flags.is_public() && runtime.method(method).is_static());
    }
    let mut candidates = methods.into_iter().flatten().filter(|&method| !runtime.method(method).flags.is_private());
    let main = match release {
        // This release prefers the method of the nearest class, and then a static one.
        21 => candidates.min_by_key(|&method| {
            let method = runtime.method(method);
            (env.classes().superclasses(class).take_while(|it| it.id != method.holder).count(), !method.is_static())
        }),
        _ => candidates.next(),
    };
    let is_instantiable = |file: &ClassFile| {
        !file.flags.is_abstract() && file.method("<init>", "()V").is_some_and(|it| !it.flags.is_private())
    };
    main.filter(|&main| runtime.method(main).is_static() || env.file(class).is_some_and(is_instantiable))
}

/// Applies `Add-Exports`, `Add-Opens` and `Enable-Native-Access` from the manifest of the jar that is run. Unknown
/// packages are skipped.
pub fn apply_manifest_options(env: &Env) -> Result<()> {
    let library = env.library();
    // The JDK's internal packages give access to raw memory.
    if library.config.applies_manifest_options
        && !library.config.confinement.denies_raw_memory
        && let Some(Entry::Jar(jar)) = library.class_path().entries().next()
    {
        if env.release() >= 22 && jar.manifest().get("Enable-Native-Access") == Some("ALL-UNNAMED") {
            env.call_static("jdk/internal/module/Modules", "addEnableNativeAccessToAllUnnamed", "()V", &[])?;
        }
        for (attribute, is_open) in [("Add-Exports", false), ("Add-Opens", true)] {
            if let Some(packages) = jar.manifest().get(attribute) {
                let arguments = [env.new_string(packages)?.into(), is_open.into()];
                env.call_static(
                    "sun/launcher/LauncherHelper",
                    "addExportsOrOpens",
                    "(Ljava/lang/String;Z)V",
                    &arguments,
                )?;
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub enum MainArguments<'a> {
    Unicode(&'a [String]),
    /// In the locale's encoding.
    Encoded(&'a [OsString]),
}

fn call_main(env: &Env, class: ClassId, main: MethodId, arguments: MainArguments<'_>) -> Result<Value> {
    env.initialize(class)?;
    let method = env.runtime().method(main);
    let mut values = Vec::new();
    if !method.is_static() {
        values.push(env.construct(class, "()V", &[])?.into());
    }
    if !method.signature.parameters.is_empty() {
        let array = match arguments {
            MainArguments::Unicode(texts) => env.array(STRING, texts, |text| env.new_string(text)),
            MainArguments::Encoded(words) => env.array(STRING, words, |word| decode_string(env, word.as_bytes())),
        };
        values.push(array?.into());
    }
    env.call(main, &values)
}

/// Runs a program to its end, its other threads and shutdown hooks included, and gives its exit status.
pub fn run_main(env: &Env, class: ClassId, arguments: MainArguments<'_>) -> Result<i32> {
    let missing =
        || format!("{} has no method public static void main(String[])", env.runtime().class(class).java_name());
    let main = main_method(env, class).ok_or_else(|| Throw::new("java/lang/NoSuchMethodError", missing()))?;
    let uncaught = call_main(env, class, main, arguments).err();
    let status = i32::from(uncaught.is_some());
    let uncaught = uncaught.map(|thrown| env.exception(thrown)).transpose()?;
    if uncaught.is_some_and(|exception| crate::lang::backtrace::overrides_printing(env, exception)) {
        crate::boot::boot(env)?;
    }
    let uncaught = uncaught.map(|exception| env.throw(exception));
    if env.library().is_booted() {
        threads::finish(env, threads::current(env)?, uncaught)?;
        if env.library().boot.modules.is_done() {
            threads::attach(env, "DestroyJavaVM")?;
            shut_down(env)?;
        }
    } else if let Some(thrown) = uncaught {
        let trace = crate::lang::backtrace::stack_trace(env, env.exception(thrown)?)?;
        crate::io::standard::report(env, &format!("Exception in thread \"main\" {trace}"));
    }
    Ok(status)
}

/// Waits for the threads that are not daemons, and runs the shutdown hooks. Either takes the module system to make.
pub fn shut_down(env: &Env) -> Result<()> {
    if env.library().boot.modules.is_done() {
        threads::join_all(env)?;
        env.call_static("java/lang/Shutdown", "shutdown", "()V", &[])?;
    }
    Ok(())
}
