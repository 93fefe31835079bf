//! The names by which the binary stands in for the JDK's launchers: `java`, and tools such as `javac`.

use std::collections::VecDeque;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sunda_classpath::{ClassPath, Jdk};

/// Each tool's name and main class. The other tools attach to HotSpot, or open a window.
const TOOLS: [(&str, &str); 17] = [
    ("jar", "jdk.jartool/sun.tools.jar.Main"),
    ("jarsigner", "jdk.jartool/sun.security.tools.jarsigner.Main"),
    ("javac", "jdk.compiler/com.sun.tools.javac.Main"),
    ("javadoc", "jdk.javadoc/jdk.javadoc.internal.tool.Main"),
    ("javap", "jdk.jdeps/com.sun.tools.javap.Main"),
    ("jdeprscan", "jdk.jdeps/com.sun.tools.jdeprscan.Main"),
    ("jdeps", "jdk.jdeps/com.sun.tools.jdeps.Main"),
    ("jimage", "jdk.jlink/jdk.tools.jimage.Main"),
    ("jlink", "jdk.jlink/jdk.tools.jlink.internal.Main"),
    ("jmod", "jdk.jlink/jdk.tools.jmod.Main"),
    ("jnativescan", "jdk.jdeps/com.sun.tools.jnativescan.Main"),
    ("jrunscript", "java.scripting/com.sun.tools.script.shell.Main"),
    ("jshell", "jdk.jshell/jdk.internal.jshell.tool.JShellToolProvider"),
    ("jwebserver", "jdk.httpserver/sun.net.httpserver.simpleserver.JWebServer"),
    ("keytool", "java.base/sun.security.tools.keytool.Main"),
    ("rmiregistry", "java.rmi/sun.rmi.registry.RegistryImpl"),
    ("serialver", "jdk.compiler/sun.tools.serialver.SerialVer"),
];

/// The tools that load plug-ins, which may use any module.
const EXTENSIBLE_TOOLS: [&str; 4] = ["javac", "javadoc", "jlink", "jrunscript"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Launcher {
    #[default]
    Sunda,
    Java,
    Tool,
}

fn find_main_class(tool: &OsStr) -> Option<&'static str> {
    TOOLS.iter().find(|(name, _)| tool == *name).map(|(_, main_class)| *main_class)
}

/// Whether the binary stands in for the JDK's launcher `name`.
pub fn is_alias(name: &OsStr) -> bool {
    name == "java" || find_main_class(name).is_some()
}

/// If the first of `words` is an alias, rewrites them into the equivalent `sunda run`.
pub fn expand_alias(words: &mut VecDeque<OsString>) -> Launcher {
    let name = words.front().and_then(|program| Path::new(program).file_name()).filter(|name| is_alias(name));
    let Some(name) = name.map(OsStr::to_owned) else { return Launcher::Sunda };
    let arguments = words.split_off(1);
    *words = ["sunda".into(), "run".into()].into();
    let home = find_own_home();
    words.extend(home.iter().map(|home| join("--jdk=", home)));
    let Some(main_class) = find_main_class(&name) else {
        words.extend(arguments);
        return Launcher::Java;
    };
    // A tool gets `CLASSPATH` as a property, and nothing on its own class path.
    words.extend(env::var_os("CLASSPATH").map(|paths| join("-Denv.class.path=", expand_wildcards(&paths))));
    words.extend(home.iter().map(|home| join("-Dapplication.home=", home)));
    if EXTENSIBLE_TOOLS.iter().any(|tool| name == *tool) {
        words.push_back("--add-modules=ALL-DEFAULT".into());
    }
    let (vm_options, arguments): (Vec<_>, Vec<_>) =
        arguments.into_iter().partition(|word| word.as_bytes().starts_with(b"-J") && word.len() > 2);
    words.extend(vm_options.iter().map(|option| OsStr::from_bytes(&option.as_bytes()[2..]).to_owned()));
    words.extend(["--module".into(), main_class.into()]);
    let mut is_class_path = false;
    for word in arguments {
        words.push_back(match word.as_bytes().strip_prefix(b"--class-path=") {
            Some(paths) => join("--class-path=", expand_wildcards(OsStr::from_bytes(paths))),
            None if is_class_path => expand_wildcards(&word),
            None => word.clone(),
        });
        is_class_path = ["-cp", "-classpath", "--class-path"].iter().any(|option| word == *option);
    }
    Launcher::Tool
}

/// The directory that `sunda java-home` wrote, if this executable is in its `bin`.
fn find_own_home() -> Option<PathBuf> {
    let executable = env::current_exe().ok()?;
    Some(Jdk::at(executable.parent()?.parent()?).ok()?.home().to_owned())
}

fn expand_wildcards(paths: &OsStr) -> OsString {
    let class_path = ClassPath::parse(paths, 0);
    class_path.paths().iter().map(|path| path.as_os_str()).collect::<Vec<_>>().join(OsStr::new(":"))
}

pub fn join(prefix: &str, value: impl AsRef<OsStr>) -> OsString {
    [OsStr::new(prefix), value.as_ref()].join(OsStr::new(""))
}
