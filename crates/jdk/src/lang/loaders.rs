//! Class loaders: finding and defining classes for Java code.
//!
//! The three built-in loaders search in Rust, whether or not the library is booted. Their Java objects learn of such
//! classes from `findLoadedClass0`, and search themselves only for what [that search](crate::lang::class_search) does not
//! return, so no class has two definers.

use sunda_meta::ClassId;
use sunda_runtime::{ClassOrigin, Definition, Env, LoaderId, Object, Result, Throw, Value};

use super::class_search::PackageStates;
use crate::lang::provenance::protection_domain;
use crate::support::mirrors::{CLASS_LOADER, loader_id, loader_object, package};
use crate::support::objects::{NULL, Objects};

pub const NOT_FOUND: &str = "java/lang/ClassNotFoundException";

natives! {
    "java/lang/ClassLoader" {
        Free "findLoadedClass0" => find_loaded;
        Free "findBootstrapClass" (env, name: Option<String>) => find_built_in(env, LoaderId::BOOT, name)?;
        Free "defineClass0" => define_for_lookup;
        Free "defineClass1" (env, loader: Option<Object>, name: Option<String>, bytes: Object, start: i32, length: i32,
            domain: Value, url: Option<String>) => define(env, loader, name, &env.bytes(bytes, start, length)?, domain, url)?;
        Free "defineClass2" => define_from_buffer;
        Free "retrieveDirectives" (env) => crate::lang::assertions::directives(env)?;
    }
    "jdk/internal/misc/Unsafe" {
        Free "defineClass0" (env, _: (), name: Option<String>, bytes: Object, start: i32, length: i32,
            loader: Option<Object>,
            domain: Value) => define(env, loader, name, &env.bytes(bytes, start, length)?, domain, None)?;
    }
    "java/lang/Class" {
        Free "forName0" => for_name;
        Free "getProtectionDomain0" => protection_domain;
    }
    "java/security/AccessController" {
        Free "getProtectionDomain" => protection_domain;
        Free "getStackAccessControlContext getInheritedAccessControlContext" () => NULL;
        Free "ensureMaterializedForStackWalk" () => ();
    }
}

/// The built-in loader that defines a module of the JDK.
pub fn of_module(module: &str) -> LoaderId {
    const BOOT: &str = "java.base java.datatransfer java.desktop java.instrument java.logging java.management \
        java.management.rmi java.naming java.prefs java.rmi java.security.sasl java.xml jdk.incubator.foreign \
        jdk.incubator.vector jdk.internal.vm.ci jdk.jfr jdk.management jdk.management.agent jdk.management.jfr \
        jdk.naming.rmi jdk.net jdk.nio.mapmode jdk.sctp jdk.unsupported";
    const PLATFORM: &str = "jdk.accessibility jdk.charsets jdk.crypto.cryptoki jdk.crypto.ec jdk.dynalink \
        jdk.graal.compiler jdk.graal.compiler.management jdk.httpserver jdk.internal.vm.compiler \
        jdk.internal.vm.compiler.management jdk.jsobject jdk.localedata jdk.naming.dns jdk.security.auth \
        jdk.security.jgss jdk.xml.dom jdk.zipfs";
    if BOOT.split(' ').any(|name| name == module) {
        LoaderId::BOOT
    } else if module.starts_with("java.") || PLATFORM.split(' ').any(|name| name == module) {
        LoaderId::PLATFORM
    } else {
        LoaderId::APPLICATION
    }
}

/// Asks a loader's Java object for a class.
pub fn load_class(env: &Env, loader: LoaderId, name: &str) -> Result<Option<ClassId>> {
    if env.library().jdk().is_none() && env.may_run_java() && name.starts_with("java/") {
        let message = [name, crate::support::minimum::ABSENCE].concat();
        return Err(Throw::new("java/lang/NoClassDefFoundError", message));
    }
    let is_search_incomplete = loader.is_built_in() && env.library().is_search_incomplete(name);
    if env.may_run_java() && (is_search_incomplete || loader != LoaderId::BOOT && env.library().is_booted()) {
        env.boot_library()?;
    }
    // This loader has no Java code. Another thread may have completed the search by starting the module system.
    if loader == LoaderId::BOOT {
        return env.find_built_in(loader, name);
    }
    let Some(object) = loader_object(env, loader).filter(|_| env.may_run_java()) else { return Ok(None) };
    match ask(env, object, &name.replace('/', ".")) {
        Err(thrown) => {
            let exception = env.exception(thrown)?;
            Err(match env.extends(env.class_of(exception), NOT_FOUND) {
                true => env.throw_with_cause("java/lang/NoClassDefFoundError", Some(name), exception),
                false => env.throw(exception),
            })
        }
        found => found,
    }
}

fn ask(env: &Env, loader: Object, name: &str) -> Result<Option<ClassId>> {
    let arguments = [loader.into(), env.new_string(name)?.into()];
    let mirror = env.call_method("loadClass", "(Ljava/lang/String;)Ljava/lang/Class;", &arguments)?;
    Ok(mirror.reference().map(|mirror| env.mirrored_class(mirror)))
}

/// A binary name as class files have it. `None` if it cannot name a class.
fn internal_name(name: &str) -> Option<String> {
    let is_valid = |name: &str| name.split('.').all(|part| !part.is_empty() && !part.contains(['/', ';', '[']));
    let element = name.trim_start_matches('[');
    let valid = match element.strip_prefix('L').and_then(|rest| rest.strip_suffix(';')) {
        _ if element == name => is_valid(name),
        _ if name.len() - element.len() > 255 => false,
        Some(class) => is_valid(class),
        None => element.len() == 1 && "ZBCSIJFD".contains(element),
    };
    valid.then(|| name.replace('.', "/"))
}

fn find_built_in(env: &Env, loader: LoaderId, name: Option<String>) -> Result<Option<Object>> {
    let Some(name) = name.and_then(|name| internal_name(&name)) else { return Ok(None) };
    let class = match env.classes().loaded_class(loader, &name) {
        None if env.find_built_in(loader, &name)?.is_some() => env.find_class(loader, &name)?,
        loaded => loaded,
    };
    if class.is_none() && loader == LoaderId::APPLICATION {
        register_unsigned_package(env, &name)?;
    }
    Ok(class.map(|class| env.mirror(class)))
}

/// Tells the application loader, before it defines the class `name`, if that package has unsigned classes from Rust.
fn register_unsigned_package(env: &Env, name: &str) -> Result<()> {
    if env.library().get_state::<PackageStates>().is_delegated_after_unsigned_class(package(name)) {
        let check = env.method(CLASS_LOADER, "checkCerts", "(Ljava/lang/String;Ljava/security/CodeSource;)V")?;
        let name = env.new_string(&name.replace('/', "."))?;
        env.call(check, &[loader_object(env, LoaderId::APPLICATION).into(), name.into(), NULL])?;
    }
    Ok(())
}

/// Finds a class by its binary name with the system class loader, which `java.system.class.loader` may replace.
pub fn find_system_class(env: &Env, name: &str) -> Result<Option<ClassId>> {
    let library = env.library();
    let mut loader = LoaderId::APPLICATION;
    if library.jdk().is_some() && library.config.get_property("java.system.class.loader").is_some() {
        env.boot_library()?;
        let object = env.call_static(CLASS_LOADER, "getSystemClassLoader", "()Ljava/lang/ClassLoader;", &[])?;
        loader = loader_id(env, object.reference())?;
    }
    let name = name.replace('.', "/");
    match env.find_class(loader, &name) {
        Err(thrown @ Throw::Object(_)) => {
            let exception = unwrap_not_found(env, thrown, &name)?;
            if env.extends(env.class_of(exception), NOT_FOUND) { Ok(None) } else { Err(env.throw(exception)) }
        }
        found => found,
    }
}

/// Returns the loader's own `ClassNotFoundException` if `thrown` wraps one for the class `name`, and else `thrown`.
fn unwrap_not_found(env: &Env, thrown: Throw, name: &str) -> Result<Object> {
    let error = env.exception(thrown)?;
    let field = |name| env.read(error, "java/lang/Throwable", name).map(|value| value.reference());
    let element = sunda_classfile::descriptor::class_name(name.trim_start_matches('['));
    let is_own = field("detailMessage")?.is_some_and(|it| [name, element].contains(&&*env.string(it)));
    Ok(field("cause")?.filter(|&cause| is_own && env.extends(env.class_of(cause), NOT_FOUND)).unwrap_or(error))
}

fn find_loaded(env: &Env, loader: Object, name: Option<String>) -> Result<Option<Object>> {
    match loader_id(env, Some(loader))? {
        loader @ (LoaderId::PLATFORM | LoaderId::APPLICATION) => find_built_in(env, loader, name),
        loader => {
            let class = name.and_then(|name| env.classes().loaded_class(loader, &internal_name(&name)?));
            Ok(class.map(|class| env.mirror(class)))
        }
    }
}

fn for_name(env: &Env, name: String, initialize: bool, loader: Option<Object>) -> Result<Object> {
    let internal = internal_name(&name).ok_or_else(|| Throw::new(NOT_FOUND, name.clone()))?;
    let class = match env.find_class(loader_id(env, loader)?, &internal) {
        Ok(class) => class.ok_or_else(|| Throw::new(NOT_FOUND, internal.clone()))?,
        Err(thrown) => return Err(env.throw(unwrap_not_found(env, thrown, &internal)?)),
    };
    if initialize {
        env.initialize(class)?;
    }
    Ok(env.mirror(class))
}

fn define_as(
    env: &Env,
    loader: Option<Object>,
    bytes: &[u8],
    mut how: Definition<'_>,
    domain: Value,
) -> Result<ClassId> {
    // The accessors that reflection generates before JDK 22 would not pass verification.
    let is_trusted = loader.is_none_or(|loader| env.boot_name(loader) == "jdk/internal/reflect/DelegatingClassLoader");
    // SAFETY: only the JDK's own code can define a class in those loaders.
    how.trust = unsafe { sunda_runtime::Trust::new(is_trusted) };
    how.protection_domain = domain.reference();
    let class = env.define_class(loader_id(env, loader)?, bytes, how)?;
    env.set_named(env.mirror(class), "protectionDomain", domain);
    Ok(class)
}

pub fn define(
    env: &Env,
    loader: Option<Object>,
    name: Option<String>,
    bytes: &[u8],
    domain: Value,
    url: Option<String>,
) -> Result<Object> {
    let name = name.map(|name| name.replace('.', "/"));
    let origin = url.as_deref().map_or(ClassOrigin::Generated, ClassOrigin::Url);
    let how = Definition { name: name.as_deref(), origin, ..Definition::default() };
    Ok(env.mirror(define_as(env, loader, bytes, how, domain)?))
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn define_from_buffer(
    env: &Env,
    loader: Option<Object>,
    name: Option<String>,
    buffer: Object,
    start: i32,
    length: i32,
    domain: Value,
    url: Option<String>,
) -> Result<Object> {
    let array = env.new_bytes(&vec![0; length.max(0) as usize])?;
    env.call_method("get", "(I[B)Ljava/nio/ByteBuffer;", &[buffer.into(), start.into(), array.into()])?;
    define(env, loader, name, &env.bytes(array, 0, length)?, domain, url)
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn define_for_lookup(
    env: &Env,
    loader: Option<Object>,
    lookup: ClassId,
    name: Option<String>,
    bytes: Object,
    start: i32,
    length: i32,
    domain: Value,
    initialize: bool,
    flags: i32,
    data: Value,
) -> Result<Object> {
    let (is_nestmate, hidden) = (flags & 1 != 0, flags & 2 != 0);
    let name = name.filter(|_| !hidden).map(|name| name.replace('.', "/"));
    let nest_host = is_nestmate.then(|| env.nest_host(lookup)).transpose()?;
    let weak = hidden && flags & 4 == 0;
    let how = Definition { name: name.as_deref(), hidden, weak, nest_host, ..Definition::default() };
    let class = define_as(env, loader, &env.bytes(bytes, start, length)?, how, domain)?;
    env.set_named(env.mirror(class), "classData", data);
    if initialize { env.initialize(class) } else { env.link(class) }?;
    Ok(env.mirror(class))
}
