//! What the launcher's module options mean for the search of the built-in loaders. They arrive as system properties.

use sunda_classpath::ClassPath;

use super::config::Config;

/// With one of these, the boot layer may lack a standard module of the JDK, or have a module from elsewhere.
const GRAPH_PROPERTIES: [&str; 5] =
    ["jdk.module.path", "jdk.module.upgrade.path", "jdk.module.main", "jdk.module.limitmods", "jdk.module.patch.0"];
/// The boot loader ignores the versioned classes of a multi-release jar.
const BASE_RELEASE: u16 = 0;

pub struct ModuleOptions {
    /// Whether only the started module system knows which packages the built-in loaders' modules have.
    pub has_custom_graph: bool,
    /// Each module that `--patch-module` names, and its patch.
    pub patches: Vec<(String, ClassPath)>,
    /// `-Xbootclasspath/a`.
    pub boot_class_path: Option<ClassPath>,
}

impl ModuleOptions {
    pub fn new(config: &Config) -> Self {
        let open = |paths: &str| ClassPath::parse(paths.as_ref(), BASE_RELEASE);
        // Classes of the boot loader have the JDK's own privileges, and so can reach raw memory.
        let get_privileged = |name: &str| config.get_property(name).filter(|_| !config.confinement.denies_raw_memory);
        let patches = (0..).map_while(|number| get_privileged(&format!("jdk.module.patch.{number}"))?.split_once('='));
        Self {
            has_custom_graph: GRAPH_PROPERTIES.iter().any(|name| config.get_property(name).is_some()),
            patches: patches.map(|(module, paths)| (module.to_owned(), open(paths))).collect(),
            boot_class_path: get_privileged("jdk.boot.class.path.append").map(open),
        }
    }

    /// The name and the patch of `module`, if it has one.
    pub fn find_patch(&self, module: &str) -> Option<&(String, ClassPath)> {
        self.patches.iter().find(|(name, _)| name == module)
    }
}
