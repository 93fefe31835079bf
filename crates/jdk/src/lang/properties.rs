//! The system properties that the VM and the platform contribute.

use std::ffi::{OsStr, OsString};
use std::io::{IsTerminal, stderr, stdin, stdout};
use std::os::unix::ffi::OsStrExt;

use sunda_runtime::{Env, Object, Result, Throw, Value};

use crate::io::encoding::decode_string;
use crate::io::users::user_entry;
use crate::support::locale::{PlatformLocale, parse_name};
use crate::support::objects::{NULL, Objects, STRING};

const DEFAULT_LIBRARY_PATH: &str = "/usr/java/packages/lib:/usr/lib64:/lib64:/lib:/usr/lib";
const DEBIAN_LIBRARY_PATH: &str = "/usr/java/packages/lib:/usr/lib/x86_64-linux-gnu/jni:/lib/x86_64-linux-gnu:\
    /usr/lib/x86_64-linux-gnu:/usr/lib/jni:/lib:/usr/lib";

natives! {
    "jdk/internal/util/SystemProps$Raw" {
        Free "vmProperties" (env) => vm_properties(env)?;
        Free "platformProperties" (env) => platform_properties(env)?;
    }
}

/// `VM.getSavedProperty`. Before boot only the options can have set what its callers ask for.
pub fn saved(env: &Env, key: &str) -> Result<Value> {
    if env.library().boot.core.is_open()
        && let Some(map) = env.read_static("jdk/internal/misc/VM", "savedProps")?.reference()
    {
        return env.call_method(
            "get",
            "(Ljava/lang/Object;)Ljava/lang/Object;",
            &[map.into(), env.new_string(key)?.into()],
        );
    }
    env.optional_string(env.library().config.get_property(key)).map(Value::from)
}

/// Returns the value of the environment variable `name`, unless the host hides the environment.
fn get_variable(env: &Env, name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|_| !env.library().config.confinement.hides_environment)
}

/// Returns names and values in turn. Of two properties with one name, the library keeps the later.
fn vm_properties(env: &Env) -> Result<Object> {
    let (library, separator) = (env.library(), OsStr::new(":"));
    let home = library.jdk().map(|jdk| jdk.home().to_owned()).unwrap_or_default();
    let class_path: Vec<_> = library.class_path().paths().iter().map(|path| path.as_os_str()).collect();
    let is_debian_build = library.jdk().is_some_and(|jdk| jdk.is_debian_build());
    let default_path = if is_debian_build { DEBIAN_LIBRARY_PATH } else { DEFAULT_LIBRARY_PATH };
    let library_path: Vec<_> = get_variable(env, "LD_LIBRARY_PATH").into_iter().chain([default_path.into()]).collect();
    let paths = [
        ("sun.boot.library.path", home.join("lib").into()),
        ("java.home", home.into()),
        ("java.class.path", class_path.join(separator)),
        ("java.library.path", library_path.join(separator)),
    ];
    let release = library.release.to_string();
    let constants = [
        ["java.vm.name", "Sunda 64-Bit VM"],
        ["java.vm.vendor", "Sunda"],
        ["java.vm.version", env!("CARGO_PKG_VERSION")],
        ["sun.management.compiler", "Sunda 64-Bit Tiered Compilers"],
        ["java.vm.info", "compiled mode"],
        ["java.vm.specification.name", "Java Virtual Machine Specification"],
        ["java.vm.specification.vendor", "Oracle Corporation"],
        ["java.vm.specification.version", &release],
        ["jdk.debug", "release"],
    ];
    let decode = |text: &OsStr| decode_string(env, text.as_bytes());
    let strings = (paths.iter().flat_map(|(name, path)| [env.new_string(name), decode(path)]))
        .chain(constants.as_flattened().iter().map(|text| env.new_string(text)))
        .chain(
            library.config.properties.iter().flat_map(|(name, value)| [name, value]).map(|text| env.new_string(text)),
        )
        .chain(library.config.encoded_properties.iter().flat_map(|(name, value)| [decode(name), decode(value)]));
    env.array(STRING, strings, |string| string)
}

/// Returns `user.name` and `user.home`.
fn get_user(env: &Env) -> (OsString, OsString) {
    let entry =
        (!env.library().config.confinement.hides_environment).then(|| user_entry(rustix::process::getuid().as_raw()));
    let (name, home) = entry.flatten().unzip();
    (name.unwrap_or("?".into()), select_home(env.release(), home, get_variable(env, "HOME")))
}

/// From JDK 19 on, `HOME` replaces a `database_home` that is missing or as short as `/`.
fn select_home(release: u16, database_home: Option<OsString>, variable: Option<OsString>) -> OsString {
    let home = match release {
        ..19 => database_home,
        _ => database_home.filter(|home| home.len() > 1).or(variable.filter(|home| !home.is_empty())),
    };
    home.unwrap_or("?".into())
}

/// The library reads this array by position, and has a constant for each, such as `_os_name_NDX`.
fn platform_properties(env: &Env) -> Result<Object> {
    const RAW: &str = "jdk/internal/util/SystemProps$Raw";
    let locale = PlatformLocale::get(env);
    let (display, format) = (parse_name(&locale.display_name), parse_name(&locale.format_name));
    let (user_name, user_home) = get_user(env);
    let directory = std::env::current_dir().map_err(|_| {
        Throw::new("java/lang/Error", "Properties init: Could not determine current working directory.")
    })?;
    let encoding = Some(&*locale.encoding);
    let inherits_streams = env.library().config.confinement.streams.is_none();
    let if_terminal = |stream: &dyn IsTerminal| encoding.filter(|_| inherits_streams && stream.is_terminal());
    let (stdout_encoding, stderr_encoding) = (if_terminal(&stdout()), if_terminal(&stderr()));
    let system = rustix::system::uname();
    let texts = [
        ("display_language", Some(display.language)),
        ("display_script", display.script),
        ("display_country", display.country),
        ("display_variant", display.variant),
        ("format_language", Some(format.language)),
        ("format_script", format.script),
        ("format_country", format.country),
        ("format_variant", format.variant),
        ("file_encoding", encoding),
        ("native_encoding", encoding),
        ("sun_jnu_encoding", encoding),
        ("sun_stdout_encoding", stdout_encoding),
        ("sun_stderr_encoding", stderr_encoding),
        ("stdout_encoding", stdout_encoding),
        ("stderr_encoding", stderr_encoding),
        ("stdin_encoding", if env.release() >= 25 { if_terminal(&stdin()) } else { None }),
        ("file_separator", Some("/")),
        ("path_separator", Some(":")),
        ("line_separator", Some("\n")),
        ("java_io_tmpdir", Some("/tmp")),
        ("os_name", Some("Linux")),
        ("os_arch", Some("amd64")),
        ("os_version", system.release().to_str().ok()),
        ("sun_arch_data_model", Some("64")),
        ("sun_cpu_endian", Some("little")),
        ("sun_io_unicode_encoding", Some("UnicodeLittle")),
    ];
    let texts = texts.into_iter().filter_map(|(name, text)| Some((name, OsStr::new(text?))));
    let array = env.array(STRING, 0..env.read_static(RAW, "FIXED_LENGTH")?.int(), |_| Ok(NULL))?;
    for (name, value) in
        texts.chain([("user_dir", directory.as_os_str()), ("user_home", &user_home), ("user_name", &user_name)])
    {
        if let Ok(position) = env.read_static(RAW, &format!("_{name}_NDX")) {
            env.set_element(array, position.int() as usize, decode_string(env, value.as_bytes())?);
        }
    }
    Ok(array)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_home_variable_stands_in_for_the_user_database() {
        for (release, database_home, variable, expected) in [
            (21, Some("/home/a"), Some("/data"), "/home/a"),
            (21, None, Some("/data"), "/data"),
            (25, Some("/"), Some("/data"), "/data"),
            (25, None, Some(""), "?"),
            (17, None, Some("/data"), "?"),
        ] {
            assert_eq!(select_home(release, database_home.map(Into::into), variable.map(Into::into)), expected);
        }
    }
}
