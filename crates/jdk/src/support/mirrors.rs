//! The fields of `Class` objects that the VM writes, and the modules and loaders that they refer to.
//!
//! The built-in loaders work before their Java objects exist, so boot completes the mirrors that were made earlier.

use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use sunda_classfile::AccessFlags;
use sunda_meta::ClassId;
use sunda_runtime::{Class, Env, Global, LoaderId, Object, Result, Value};

use crate::support::objects::{CLASS, Objects};

pub const CLASS_LOADER: &str = "java/lang/ClassLoader";

#[derive(Default)]
pub struct Modules(RwLock<FxHashMap<LoaderId, Domain>>);

impl Modules {
    pub fn remove_loader(&self, loader: LoaderId) {
        self.0.write().remove(&loader);
    }
}

/// What one loader has.
#[derive(Default)]
struct Domain {
    loader: Option<Global>,
    unnamed: Option<Global>,
    /// The named module of each package.
    packages: FxHashMap<String, Arc<NamedModule>>,
}

pub struct NamedModule {
    object: Global,
    pub name: String,
    version: Option<String>,
    /// Whether it is in the JDK's `lib/modules`, rather than on a module path.
    pub is_in_image: bool,
}

impl Modules {
    /// The named module of `loader` that contains `package`.
    pub fn find_owner(&self, loader: LoaderId, package: &str) -> Option<Arc<NamedModule>> {
        self.0.read().get(&loader)?.packages.get(package).cloned()
    }
}

natives! {
    "java/lang/Module" {
        Free "defineModule0" => define_module;
        // The library keeps its own record of these.
        Free "addExports0 addExportsToAll0 addExportsToAllUnnamed0 addReads0" () => ();
    }
    "jdk/internal/loader/BootLoader" {
        Free "setBootLoaderUnnamedModule0" (env, module: Object) => {
            env.library().get_state::<Modules>().0.write().entry(LoaderId::BOOT).or_default().unnamed = Some(env.global(module));
        };
        Free "getSystemPackageLocation" (env, package: String) => {
            let mut classes = list_boot_classes(env).filter(|class| class.package() == package);
            env.optional_string(classes.find_map(|class| find_boot_location(env, class)))?
        };
        Free "getSystemPackageNames" (env) => {
            let names: std::collections::BTreeSet<_> =
                list_boot_classes(env).filter(|it| find_boot_location(env, it).is_some()).map(Class::package).collect();
            env.array(crate::support::objects::STRING, names, |name| env.new_string(name))?
        };
    }
}

pub fn package(class: &str) -> &str {
    class.rsplit_once('/').map_or("", |(package, _)| package)
}

fn list_boot_classes(env: &Env) -> impl Iterator<Item = &Class> {
    let classes = env.classes().list_permanent();
    classes.filter(|class| class.loader == LoaderId::BOOT && !class.is_hidden && class.file().is_some())
}

/// The URL of the module of a boot class, or else its entry of the boot class path.
fn find_boot_location(env: &Env, class: &Class) -> Option<String> {
    env.library().module_name(class).map(|module| format!("jrt:/{module}")).or_else(|| {
        let found = env.library().find_on_boot_class_path(&class.name).ok()??;
        Some(found.entry.path().to_string_lossy().into_owned())
    })
}

fn define_module(
    env: &Env,
    module: Object,
    _open: bool,
    version: Value,
    location: Option<String>,
    packages: Option<Object>,
) -> Result<()> {
    let loader = loader_id(env, env.get_named(module, "loader").reference())?;
    env.set_named(module, "sunda$version", version);
    env.retain_with_loader(loader, module)?;
    let owner = Arc::new(NamedModule {
        object: env.weak(module),
        name: env.string(env.get_named(module, "name").object()?),
        version: version.reference().map(|version| env.string(version)),
        is_in_image: location.is_some_and(|location| location.starts_with("jrt:")),
    });
    let names = env.elements(packages).into_iter().filter_map(|name| name.reference());
    let entries: Vec<_> = names.map(|name| (env.string(name).replace('.', "/"), owner.clone())).collect();
    let is_base = entries.iter().any(|(package, _)| package == "java/lang");
    env.library().get_state::<Modules>().0.write().entry(loader).or_default().packages.extend(entries);
    if is_base {
        complete_all(env);
    }
    Ok(())
}

/// The runtime's name for a `ClassLoader`, which gets one at first sight.
pub fn loader_id(env: &Env, loader: Option<Object>) -> Result<LoaderId> {
    let Some(loader) = loader else { return Ok(LoaderId::BOOT) };
    let field = env.field(CLASS_LOADER, "sunda$id")?;
    if env.get(loader, field).int() == 0 {
        let unnamed = env.read(loader, CLASS_LOADER, "unnamedModule")?.reference().map(|module| env.weak(module));
        let retained = env.field(CLASS_LOADER, "sunda$retained")?;
        let mut domains = env.library().get_state::<Modules>().0.write();
        if env.get(loader, field).int() == 0 {
            let id = match env.boot_name(loader) {
                "jdk/internal/loader/ClassLoaders$PlatformClassLoader" => LoaderId::PLATFORM,
                "jdk/internal/loader/ClassLoaders$AppClassLoader" => LoaderId::APPLICATION,
                _ => env.new_loader(loader, retained),
            };
            domains.insert(id, Domain { loader: Some(env.weak(loader)), unnamed, ..Domain::default() });
            env.set(loader, field, id.0 as i32);
        }
    }
    Ok(LoaderId(env.get(loader, field).int() as u32))
}

/// Registers the platform and application loaders. On a runtime that `jlink` made, they may define no module.
pub fn register_built_in_loaders(env: &Env) -> Result<()> {
    ["PLATFORM_LOADER", "APP_LOADER"].into_iter().try_for_each(|field| {
        loader_id(env, env.read_static("jdk/internal/loader/ClassLoaders", field)?.reference()).map(drop)
    })
}

pub fn loader_object(env: &Env, loader: LoaderId) -> Option<Object> {
    env.local(env.library().get_state::<Modules>().0.read().get(&loader)?.loader.as_ref()?)
}

/// The innermost element class of an array, or the class itself. `None` for primitives and their arrays.
pub fn base_class(env: &Env, class: ClassId) -> Option<ClassId> {
    let info = env.runtime().class(class);
    match info.element {
        Some((_, element)) => base_class(env, element?),
        None => info.primitive.is_none().then_some(class),
    }
}

/// What `Class.getModifiers` gives: the flags of the source, which for a nested class are not those of its file.
pub fn modifiers(env: &Env, class: ClassId) -> i32 {
    let sealed = AccessFlags::ABSTRACT | AccessFlags::FINAL;
    let Some(file) = env.file(class) else {
        let visibility = base_class(env, class).map_or(1, |element| modifiers(env, element) & 7);
        return visibility | i32::from(sealed.bits());
    };
    let nested = file.inner_classes().unwrap_or_default().into_iter().find(|entry| entry.inner == file.name());
    (nested.map_or(file.flags, |entry| entry.flags) - AccessFlags::SUPER - AccessFlags::MODULE).bits().into()
}

/// Fills those fields of a new mirror that this library has.
pub fn fill(env: &Env, class: ClassId) {
    let mirror = env.mirror(class);
    let set = |name, value: &dyn Fn() -> Value| {
        if let Some(field) = env.classes().find_field(env.class_of(mirror), name) {
            env.set(mirror, field, value());
        }
    };
    if let Some(component) = env.runtime().class(class).component {
        set("componentType", &|| env.mirror(component).into());
    }
    if env.release() > 21 {
        set("modifiers", &|| modifiers(env, class).into());
        set("primitive", &|| env.runtime().class(class).primitive.is_some().into());
    }
    complete(env, class);
}

fn complete(env: &Env, class: ClassId) {
    let base = base_class(env, class).map(|base| env.runtime().class(base));
    let (loader, name) =
        base.map_or((LoaderId::BOOT, CLASS), |base| (base.loader, base.file().map_or("", |it| it.name())));
    if let Some(domain) = env.library().get_state::<Modules>().0.read().get(&loader) {
        let module = domain.packages.get(package(name)).map(|module| &module.object).or(domain.unnamed.as_ref());
        for (field, global) in [("module", module), ("classLoader", domain.loader.as_ref())] {
            env.set_named(env.mirror(class), field, global.and_then(|global| env.local(global)));
        }
    }
}

pub fn complete_all(env: &Env) {
    env.scope(|| env.list_classes().into_iter().for_each(|class| env.scope(|| complete(env, class))));
}

/// The named `Module` that contains the package of `class`, which needs no mirror yet.
pub fn find_named_module(env: &Env, class: &Class) -> Option<Object> {
    find_package_module(env, class.loader, class.package())
}

/// The named `Module` of `loader` that contains `package`.
pub fn find_package_module(env: &Env, loader: LoaderId, package: &str) -> Option<Object> {
    env.local(&env.library().get_state::<Modules>().0.read().get(&loader)?.packages.get(package)?.object)
}

/// Like [`find_named_module`], or else the loader's unnamed module. `None` before the module system has started.
pub fn find_module(env: &Env, class: &Class) -> Option<Object> {
    find_named_module(env, class)
        .or_else(|| env.local(env.library().get_state::<Modules>().0.read().get(&class.loader)?.unnamed.as_ref()?))
}

/// A class's module and loader, as error messages give them.
pub fn place(env: &Env, class: ClassId) -> String {
    let base = base_class(env, class).map(|base| env.runtime().class(base));
    let owner = base.and_then(|base| env.library().get_state::<Modules>().find_owner(base.loader, base.package()));
    let module = base.map_or(Some("java.base"), |base| env.library().module_name(base));
    // Only the JDK's modules go without their version.
    let module = module.map(str::to_owned).or(owner.map(|owner| match &owner.version {
        Some(version) => format!("{}@{version}", owner.name),
        None => owner.name.clone(),
    }));
    let loader = match base.map_or(LoaderId::BOOT, |base| base.loader) {
        LoaderId::BOOT => "'bootstrap'".into(),
        LoaderId::PLATFORM => "'platform'".into(),
        LoaderId::APPLICATION => "'app'".into(),
        other => {
            let name = || env.read(loader_object(env, other)?, CLASS_LOADER, "nameAndId").ok()?.reference();
            name().map(|name| env.string(name)).unwrap_or_default()
        }
    };
    format!("{} of loader {loader}", module.map_or("unnamed module".into(), |name| format!("module {name}")))
}
