//! Where a class came from, as Java code sees it: its protection domain and its package.
//!
//! A loader's Java code records both as it defines a class. The built-in loaders define theirs in Rust, so for those
//! classes both are made at first need.

use sunda_classpath::Entry;
use sunda_meta::ClassId;
use sunda_runtime::{Class, Env, LoaderId, Object, Result, Throw, Value};

use crate::support::mirrors::{CLASS_LOADER, base_class, loader_object, package};
use crate::support::objects::{CLASS, NULL, Objects};

const PACKAGE: &str = "java/lang/Package";
const NAMED_PACKAGE: &str = "java/lang/NamedPackage";

fn is_defined_in_rust(class: &Class) -> bool {
    matches!(class.loader, LoaderId::PLATFORM | LoaderId::APPLICATION)
}

/// The folder or jar of a class of the class path.
fn entry_of<'a>(env: &'a Env, class: &Class) -> Option<&'a Entry> {
    Some(env.library().class_path().find_class(&class.name).ok()??.entry)
}

fn url_of(env: &Env, entry: &Entry) -> Result<Value> {
    let path = env.new_string(&entry.path().to_string_lossy())?;
    let file = env.new_object("java/io/File", "(Ljava/lang/String;)V", &[path.into()])?;
    env.call_static("sun/net/www/ParseUtil", "fileToEncodedURL", "(Ljava/io/File;)Ljava/net/URL;", &[file.into()])
}

/// Null for a class that has none.
pub fn protection_domain(env: &Env, class: ClassId) -> Result<Value> {
    let Some(class) = base_class(env, class).map(|class| env.runtime().class(class)) else { return Ok(NULL) };
    let known = env.read(env.mirror(class.id), CLASS, "protectionDomain")?;
    if known.reference().is_some() || !is_defined_in_rust(class) {
        return Ok(known);
    }
    if class.is_hidden {
        let host = env.nest_host(class.id)?;
        return if host == class.id { Ok(NULL) } else { protection_domain(env, host) };
    }
    env.boot_library()?;
    let domain = create_domain(env, class.loader, env.library().module_name(class), entry_of(env, class))?;
    env.write(env.mirror(class.id), CLASS, "protectionDomain", domain)?;
    Ok(domain)
}

/// The protection domain that the class `name` gets if `loader` defines it in Rust, and else null.
pub fn find_protection_domain(env: &Env, loader: LoaderId, name: &str) -> Result<Value> {
    if !matches!(loader, LoaderId::PLATFORM | LoaderId::APPLICATION) {
        return Ok(NULL);
    }
    let image = env.library().jdk().and_then(|jdk| jdk.image().ok()).filter(|image| image.has_class(name));
    let entry = env.library().class_path().find_class(name).ok().flatten().map(|found| found.entry);
    create_domain(env, loader, image.and_then(|image| image.module_of(package(name))), entry)
}

/// The protection domain in `loader` of the JDK's `module`, or else of `entry`.
fn create_domain(env: &Env, loader: LoaderId, module: Option<&str>, entry: Option<&Entry>) -> Result<Value> {
    let url = match (module, entry) {
        (Some(module), _) => {
            let text = env.new_string(&format!("jrt:/{module}"))?;
            env.new_object("java/net/URL", "(Ljava/lang/String;)V", &[text.into()])?.into()
        }
        (None, Some(entry)) => url_of(env, entry)?,
        (None, None) => return Ok(NULL),
    };
    let source =
        env.new_object("java/security/CodeSource", "(Ljava/net/URL;[Ljava/security/CodeSigner;)V", &[url, NULL])?;
    let descriptor = "(Ljava/security/CodeSource;)Ljava/security/ProtectionDomain;";
    let lookup = env.method("java/security/SecureClassLoader", "getProtectionDomain", descriptor)?;
    env.call(lookup, &[loader_object(env, loader).into(), source.into()])
}

/// `ClassLoader.definePackage(Class)`.
pub fn package_of(env: &Env, loader: Object, class: ClassId) -> Result<Value> {
    let class = env.runtime().class(class);
    if class.file().is_none() {
        return Ok(NULL);
    }
    let name = env.new_string(&class.package().replace('/', "."))?;
    match defined_package(env, loader, Some(name))? {
        Value::Reference(None) => package_in(env, loader, name.into(), env.get_named(env.mirror(class.id), "module")),
        package => Ok(package),
    }
}

/// `ClassLoader.getDefinedPackage`.
pub fn defined_package(env: &Env, loader: Object, name: Option<Object>) -> Result<Value> {
    let name = name.ok_or_else(|| Throw::new("java/lang/NullPointerException", "name cannot be null"))?;
    if recorded(env, loader, name)?.is_none() {
        let wanted = env.string(name);
        let package = wanted.replace('.', "/");
        let first = unrecorded_classes(env, loader).find(|class| class.package() == package && !wanted.contains('/'));
        first.map(|class| record(env, loader, name, class)).transpose()?;
    }
    recorded(env, loader, name)?.map_or(Ok(NULL), |entry| complete(env, loader, entry))
}

/// `ClassLoader.packages`.
pub fn packages(env: &Env, loader: Object) -> Result<Value> {
    let names: std::collections::BTreeSet<_> = unrecorded_classes(env, loader).map(Class::package).collect();
    for name in names {
        env.scope(|| defined_package(env, loader, Some(env.new_string(&name.replace('/', "."))?)).map(drop))?;
    }
    let entries = env.call_method("values", "()Ljava/util/Collection;", &[table(env, loader)?])?;
    let entries = env.elements(env.call_method("toArray", "()[Ljava/lang/Object;", &[entries])?.reference());
    let all = env.array(PACKAGE, entries, |entry| complete(env, loader, entry.object()?))?;
    env.call_static("java/util/Arrays", "stream", "([Ljava/lang/Object;)Ljava/util/stream/Stream;", &[all.into()])
}

/// The classes that a loader has defined without its Java code.
fn unrecorded_classes(env: &Env, loader: Object) -> impl Iterator<Item = &Class> {
    let own =
        [LoaderId::PLATFORM, LoaderId::APPLICATION].into_iter().find(|&id| env.same(loader_object(env, id), loader));
    let classes = env.classes().list_permanent().take_while(move |_| own.is_some());
    classes.filter(move |class| Some(class.loader) == own && class.file().is_some() && !class.is_hidden)
}

/// The loader's map from names to `NamedPackage`s.
fn table(env: &Env, loader: Object) -> Result<Value> {
    env.read(loader, CLASS_LOADER, "packages")
}

fn recorded(env: &Env, loader: Object, name: Object) -> Result<Option<Object>> {
    let arguments = [table(env, loader)?, name.into()];
    env.call_method("get", "(Ljava/lang/Object;)Ljava/lang/Object;", &arguments).map(Value::reference)
}

/// The `Package` for an entry of the table.
fn complete(env: &Env, loader: Object, entry: Object) -> Result<Value> {
    if env.boot_name(entry) == PACKAGE {
        return Ok(entry.into());
    }
    package_in(env, loader, env.read(entry, NAMED_PACKAGE, "name")?, env.read(entry, NAMED_PACKAGE, "module")?)
}

fn package_in(env: &Env, loader: Object, name: Value, module: Value) -> Result<Value> {
    let define =
        env.method(CLASS_LOADER, "definePackage", "(Ljava/lang/String;Ljava/lang/Module;)Ljava/lang/Package;")?;
    env.call(define, &[loader.into(), name, module])
}

/// Records the package of a class, with the versions and the seal that the manifest of its jar gives.
fn record(env: &Env, loader: Object, name: Object, class: &Class) -> Result<()> {
    let jar = (!class.is_trusted && !class.package().is_empty()).then(|| entry_of(env, class)).flatten();
    let manifest = |entry: &'_ Entry| if let Entry::Jar(jar) = entry { jar.manifest_text().ok()? } else { None };
    let Some((jar, text)) = jar.and_then(|jar| Some((jar, manifest(jar)?))) else {
        return package_in(env, loader, name.into(), env.get_named(env.mirror(class.id), "module")).map(drop);
    };
    let input = env.new_object("java/io/ByteArrayInputStream", "([B)V", &[env.new_bytes(&text)?.into()])?;
    let manifest = env.new_object("java/util/jar/Manifest", "(Ljava/io/InputStream;)V", &[input.into()])?;
    let descriptor = "(Ljava/lang/String;Ljava/util/jar/Manifest;Ljava/net/URL;)Ljava/lang/Package;";
    let define = env.method("jdk/internal/loader/BuiltinClassLoader", "definePackage", descriptor)?;
    match env.call(define, &[loader.into(), name.into(), manifest.into(), url_of(env, jar)?]) {
        // Another thread has been quicker.
        Err(thrown) if env.is_thrown(&thrown, "java/lang/IllegalArgumentException") => Ok(()),
        outcome => outcome.map(drop),
    }
}
