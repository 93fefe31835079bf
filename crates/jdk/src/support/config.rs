//! What a host chooses for one engine's library.

use std::ffi::OsString;
use std::path::PathBuf;

use sunda_runtime::Env;

use super::objects::Objects;
use super::streams::Streams;
use super::vm_flags::VmFlags;

#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The home of a JDK. With none, the library is the built-in minimum.
    pub jdk: Option<PathBuf>,
    pub class_path: Vec<PathBuf>,
    /// System properties, as `-D` sets them.
    pub properties: Vec<(String, String)>,
    /// Properties in the locale's encoding. Each replaces its approximation in `properties` when the library boots.
    pub encoded_properties: Vec<(OsString, OsString)>,
    /// Whether `Add-Exports` and `Add-Opens` apply, from the manifest of the first jar on the class path.
    pub applies_manifest_options: bool,
    pub flags: VmFlags,
    /// Options such as `-ea` and `-da:demo...`, in order.
    pub assertions: Vec<String>,
    pub confinement: Confinement,
    /// Whether specializations get quick effort.
    pub specializes_quickly: bool,
}

impl Config {
    pub(crate) fn get_property(&self, name: &str) -> Option<&str> {
        self.properties.iter().rfind(|property| property.0 == name).map(|(_, value)| value.as_str())
    }

    /// The release for which multi-release jars are read on a JDK of `release`.
    pub(crate) fn select_jar_release(&self, release: u16) -> u16 {
        if self.get_property("jdk.util.jar.enableMultiRelease") == Some("false") {
            return 0;
        }
        let requested = self.get_property("jdk.util.jar.version").and_then(|text| text.parse::<i32>().ok());
        requested.map_or(release, |requested| requested.clamp(0, release.into()) as u16)
    }
}

/// The default withholds only native code, and limits resources.
#[derive(Clone, Debug, Default)]
pub struct Confinement {
    /// If set, only these files may be read besides the class path, the JDK and `writable`.
    pub readable: Option<Vec<PathBuf>>,
    /// If `readable` is set, the only directories below which files may be changed. Each is absolute, and has no `..`.
    pub writable: Vec<PathBuf>,
    /// If set, only this part of the network may be used.
    pub network: Option<super::network_grants::NetworkGrants>,
    pub hides_environment: bool,
    pub denies_processes: bool,
    pub denies_raw_memory: bool,
    pub allows_native_code: bool,
    /// How many threads that the program started may be alive at once.
    pub max_threads: Option<usize>,
    pub limits: ResourceLimits,
    /// In place of the process's own.
    pub streams: Option<Streams>,
}

/// `None` selects the default, and `u64::MAX` is no limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct ResourceLimits {
    pub max_open_files: Option<u64>,
    pub max_mappings: Option<u64>,
    pub max_native_bytes: Option<u64>,
}

/// A variable of the process, unless the host hides them.
pub fn variable(env: &Env, name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty() && !env.library().config.confinement.hides_environment)
}
