//! What `java` prints before a program or in its place: settings, modules and the version. The JDK formats them.

use std::io::{self, Write};

use sunda::{Engine, Value};

use crate::arguments::options::{Options, Reports, Stream};
use crate::process::failure::{Result, print};

pub const LAUNCHER_HELPER: &str = "sun.launcher.LauncherHelper";

pub fn print_reports(engine: &Engine, options: &Options, reports: &Reports) -> Result<()> {
    let call = |class, method, arguments: &[Value]| engine.method(class, method)?.call(arguments);
    engine.boot()?;
    if let Some(category) = &reports.show_settings {
        let option = ["-XshowSettings", category].join(if category.is_empty() { "" } else { ":" });
        // Zero stands for a size that no option gave.
        let [max_heap_bytes, stack_bytes] =
            [options.max_heap_bytes, options.stack_bytes].map(|bytes| Value::Long(bytes.unwrap_or(0) as i64));
        call(
            LAUNCHER_HELPER,
            "showSettings",
            &[true.into(), option.into(), Value::Long(0), max_heap_bytes, stack_bytes],
        )?;
    }
    if reports.list_modules {
        call(LAUNCHER_HELPER, "listModules", &[])?;
    } else if let Some(module) = &reports.describe_module {
        call(LAUNCHER_HELPER, "describeModule", &[module.as_str().into()])?;
    } else if let Some(stream) = reports.version.or(reports.show_version) {
        call("java.lang.VersionProps", "print(boolean)", &[(stream == Stream::Stderr).into()])?;
    } else if let Some(stream) = reports.full_version {
        let version =
            engine.display(&call("java.lang.System", "getProperty(String)", &["java.runtime.version".into()])?)?;
        match stream {
            Stream::Stdout => print(&format!("openjdk {version}\n"))?,
            Stream::Stderr => _ = writeln!(io::stderr(), "openjdk full version \"{version}\""),
        }
    }
    Ok(())
}
