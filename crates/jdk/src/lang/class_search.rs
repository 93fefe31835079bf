//! The search of the three built-in class loaders, in Rust.
//!
//! It gives the result that the loaders' Java code would, or no result. The caller then starts the module system and
//! runs that code, which happens for three kinds of classes: those whose module may be unresolved, those of a module
//! that is not as the JDK has it, and those whose package needs a check of signers or seals. The boot loader has no Java
//! code, so its patches and its class path are searched here.

use std::borrow::Cow;
use std::path::PathBuf;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_classpath::{Entry, Jar, Resource, Result};
use sunda_runtime::{ClassOrigin, ClassSource, LoaderId};

use crate::ClassLibrary;
use crate::lang::loaders;
use crate::support::minimum;
use crate::support::mirrors::{Modules, package};

/// What the search has done for each package of the class path.
#[derive(Default)]
pub struct PackageStates(Mutex<FxHashMap<Box<str>, PackageState>>);

#[derive(Default)]
struct PackageState {
    /// The entry of the first class that the search returned. All that it returns are unsigned.
    first_entry: Option<PathBuf>,
    /// Whether the package has a signed class, or classes in two entries of which one may seal it.
    is_delegated: bool,
}

impl PackageStates {
    /// Whether Java code defines the package's remaining classes.
    fn is_delegated(&self, package: &str) -> bool {
        self.0.lock().get(package).is_some_and(|state| state.is_delegated)
    }

    /// Whether Java code defines the package's remaining classes, and must learn that it already has unsigned ones.
    pub fn is_delegated_after_unsigned_class(&self, package: &str) -> bool {
        self.0.lock().get(package).is_some_and(|state| state.is_delegated && state.first_entry.is_some())
    }
}

fn create_source(found: Resource<'_>, loader: LoaderId, trusted: bool) -> ClassSource<'_> {
    ClassSource { bytes: found.bytes.into(), loader, trusted, origin: ClassOrigin::Path(found.entry.path()) }
}

impl ClassLibrary {
    /// Returns the class `name` as `loader` sees it. Runs no Java code.
    pub(crate) fn search_class(&self, loader: LoaderId, name: &str) -> Result<Option<ClassSource<'_>>> {
        let package = package(name);
        if let Some((_, patch)) = self.find_boot_patch(package)
            && let Some(found) = patch.find_class(name)?
        {
            return Ok(Some(create_source(found, LoaderId::BOOT, true)));
        }
        let image = self.jdk().map(|jdk| jdk.image()).transpose()?;
        let in_library = match image {
            Some(image) if !name.starts_with("sunda/") && !name.ends_with("/SundaTwins") => {
                image.find_class(name)?.map(|(module, bytes)| (module, Cow::Owned(bytes)))
            }
            _ => minimum::class(name).map(|bytes| ("java.base", Cow::Borrowed(bytes))),
        };
        if let Some((module, bytes)) = in_library
            && self.is_resolved(module, package) == Some(true)
        {
            let owner = loaders::of_module(module);
            let source = ClassSource { bytes, loader: owner, trusted: true, origin: ClassOrigin::Module(module) };
            return Ok((owner.0 <= loader.0).then_some(source));
        }
        // A resolved module hides all of its packages on the class path.
        let module = image.and_then(|image| image.module_of(package));
        let may_be_hidden = module.is_some_and(|module| self.is_resolved(module, package) != Some(false));
        if may_be_hidden || self.may_be_in_custom_module(package) {
            return Ok(None);
        }
        if let Some(found) = self.find_on_boot_class_path(name)? {
            return Ok(Some(create_source(found, LoaderId::BOOT, false)));
        }
        if loader != LoaderId::APPLICATION || name.starts_with("java/") {
            return Ok(None);
        }
        let found = self.class_path().find_class(name)?;
        // Without a JDK there is no code to verify a signature with.
        let found = found.filter(|found| image.is_none() || self.admit_class(package, found.entry));
        Ok(found.map(|found| create_source(found, loader, false)))
    }

    /// Whether a search for `name` without a result must be repeated after the module system has started.
    pub(crate) fn is_search_incomplete(&self, name: &str) -> bool {
        let package = package(name);
        let module = self.jdk().and_then(|jdk| jdk.image().ok()?.module_of(package));
        module.is_some_and(|module| self.is_resolved(module, package).is_none())
            || self.module_options.has_custom_graph && !self.boot.modules.is_open()
            || self.get_state::<PackageStates>().is_delegated(package)
    }

    /// Whether module options are given, and `package` is in the boot layer or the module system has yet to decide.
    fn may_be_in_custom_module(&self, package: &str) -> bool {
        let loaders = [LoaderId::BOOT, LoaderId::PLATFORM, LoaderId::APPLICATION];
        let has_package = |loader| self.get_state::<Modules>().find_owner(loader, package).is_some();
        self.module_options.has_custom_graph && (!self.boot.modules.is_open() || loaders.into_iter().any(has_package))
    }

    /// Whether the boot layer takes `package` from the image's `module`. `None` until the module system has decided.
    fn is_resolved(&self, module: &str, package: &str) -> Option<bool> {
        let is_added = |(name, modules): &(String, String)| {
            name.starts_with("jdk.module.addmods.") && modules.split(',').any(|it| it == module || it == "ALL-SYSTEM")
        };
        // Each standard module that has classes exports an API, which makes it a default root.
        let is_root = || module.starts_with("java.") || self.config.properties.iter().any(is_added);
        if module == "java.base" || !self.module_options.has_custom_graph && is_root() {
            return Some(true);
        }
        self.boot.modules.is_open().then(|| {
            let loader = loaders::of_module(module);
            let owner = self.get_state::<Modules>().find_owner(loader, package);
            owner.is_some_and(|owner| owner.is_in_image && owner.name == module)
                && (loader == LoaderId::BOOT || self.module_options.find_patch(module).is_none())
        })
    }

    /// Records a class of `package` in `entry`. Returns whether it may be defined without checking signers and seals.
    fn admit_class(&self, package: &str, entry: &Entry) -> bool {
        let is_jar_that = |entry: &Entry, test: fn(&Jar) -> bool| matches!(entry, Entry::Jar(jar) if test(jar));
        let mut states = self.get_state::<PackageStates>().0.lock();
        let state = match states.get_mut(package) {
            Some(state) => state,
            None => states.entry(package.into()).or_default(),
        };
        state.is_delegated |= is_jar_that(entry, Jar::is_signed);
        if let Some(first_path) = state.first_entry.as_ref().filter(|path| path.as_os_str() != entry.path()) {
            let first_entry = self.class_path().entries().find(|entry| entry.path() == first_path);
            state.is_delegated |=
                first_entry.into_iter().chain([entry]).any(|it| is_jar_that(it, Jar::has_sealed_attribute));
        }
        if !state.is_delegated {
            state.first_entry.get_or_insert_with(|| entry.path().to_owned());
        }
        !state.is_delegated
    }
}
