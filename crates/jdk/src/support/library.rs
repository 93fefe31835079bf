//! The state of one engine's library.

use std::any::{Any, TypeId};
use std::hash::BuildHasher;
use std::path::Path;
use std::sync::OnceLock;

use rustc_hash::FxBuildHasher;
use sunda_classpath::{ClassPath, Entry, Jdk, Resource};
use sunda_runtime::{Class, LoaderId};

use super::config::Config;
use super::mirrors::{self, Modules};
use super::module_options::ModuleOptions;
use super::stages::Boot;
use super::vm_flags::OutOfMemoryObserver;

/// Several times the number of types of state, so that a look-up seldom probes twice.
const STATE_SLOTS: usize = 128;
/// The release that the built-in minimum stands in for.
const MINIMUM_RELEASE: u16 = 17;

/// The state of one engine's library.
pub struct ClassLibrary {
    jdk: Option<Jdk>,
    class_path: ClassPath,
    pub(crate) config: Config,
    pub(crate) module_options: ModuleOptions,
    /// What agents have appended to the boot class path.
    boot_entries: boxcar::Vec<Entry>,
    pub(crate) release: u16,
    pub(crate) boot: Boot,
    pub out_of_memory_observer: OutOfMemoryObserver,
    /// A hash table by type, with linear probing.
    states: [OnceLock<Box<dyn Any + Send + Sync>>; STATE_SLOTS],
}

impl ClassLibrary {
    pub fn new(config: Config) -> sunda_classpath::Result<Self> {
        let jdk = config.jdk.as_deref().map(Jdk::at).transpose()?;
        jdk.as_ref().map(Jdk::image).transpose()?;
        let release = jdk.as_ref().map_or(MINIMUM_RELEASE, Jdk::release);
        Ok(Self {
            class_path: ClassPath::new(&config.class_path, config.select_jar_release(release)),
            module_options: ModuleOptions::new(&config),
            boot_entries: boxcar::Vec::new(),
            jdk,
            config,
            release,
            boot: Default::default(),
            out_of_memory_observer: Default::default(),
            states: [const { OnceLock::new() }; STATE_SLOTS],
        })
    }

    /// This engine's one `T`, created at its first use. So each module keeps its state to itself, and pays nothing for it
    /// until then.
    #[inline]
    pub(crate) fn get_state<T: Any + Default + Send + Sync>(&self) -> &T {
        let first = FxBuildHasher.hash_one(TypeId::of::<T>()) as usize % STATE_SLOTS;
        let mut slots = (first..first + STATE_SLOTS).map(|index| &self.states[index % STATE_SLOTS]);
        let found = slots.find_map(|slot| slot.get_or_init(|| Box::new(T::default())).downcast_ref());
        found.expect("there are fewer types of state than STATE_SLOTS")
    }

    pub fn jdk(&self) -> Option<&Jdk> {
        self.jdk.as_ref()
    }

    pub fn class_path(&self) -> &ClassPath {
        &self.class_path
    }

    pub(crate) fn append_to_boot_class_path(&self, path: &Path) -> sunda_classpath::Result<()> {
        Entry::open(path, 0).map(|entry| _ = self.boot_entries.push(entry))
    }

    /// Searches the entries of `-Xbootclasspath/a`, and then those of agents, for the class `name`.
    pub(crate) fn find_on_boot_class_path(&self, name: &str) -> sunda_classpath::Result<Option<Resource<'_>>> {
        let configured = self.module_options.boot_class_path.iter().map(|path| path.find_class(name));
        let read = |entry| Ok(Entry::read_class(entry, name)?.map(|bytes| Resource { bytes, entry }));
        configured.chain(self.boot_entries.iter().map(|(_, entry)| read(entry))).find_map(Result::transpose).transpose()
    }

    pub fn is_booted(&self) -> bool {
        self.boot.core.is_done()
    }

    /// The module of one of the library's own classes.
    pub(crate) fn module_name(&self, class: &Class) -> Option<&str> {
        class.file().filter(|_| class.is_trusted)?;
        let package = mirrors::package(&class.name);
        let module = self.jdk.as_ref().map_or(Some("java.base"), |jdk| jdk.image().ok()?.module_of(package));
        module.or_else(|| self.find_boot_patch(package).map(|(module, _)| module.as_str()))
    }

    /// The name and the patch of the boot loader's module that contains `package`, if it has a patch.
    pub(crate) fn find_boot_patch(&self, package: &str) -> Option<&(String, ClassPath)> {
        if self.module_options.patches.is_empty() {
            return None;
        }
        match self.get_state::<Modules>().find_owner(LoaderId::BOOT, package) {
            Some(owner) => self.module_options.find_patch(&owner.name),
            // Until the others are defined, the base module is the only one.
            None => self.module_options.find_patch("java.base").filter(|_| !self.boot.modules.is_done()),
        }
    }
}
