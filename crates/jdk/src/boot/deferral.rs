//! What needs the module system and the class loaders, once the core of the library has booted.
//!
//! All that their start changes in the core's classes lies in a few fields. No instruction that names one is linked
//! for good until the start is over, not even while the core boots, so every later use comes past this check.
//!
//! The start may then come in the middle of any initializer, and must not find one of its own classes half made. So
//! those of its classes whose initializers might reach such a field wait for it too. The rest are plain collections.

use sunda_meta::ClassId;
use sunda_runtime::{Env, LoaderId, Runtime};

use crate::ClassLibrary;
use crate::boot::head_start::MODULE_TABLES;

/// The releases whose boot this describes.
const KNOWN_RELEASES: [u16; 3] = [17, 21, 25];

/// By the start of their names.
const CLASSES: &[&str] = &[
    "java/io/DefaultFileSystem",
    "java/io/FileSystem",
    "java/io/File$",
    "java/io/UnixFileSystem",
    "java/lang/ClassLoader",
    "java/lang/Module",
    "java/lang/Shutdown",
    "java/lang/invoke/",
    "java/lang/module/",
    "java/lang/reflect/AccessFlag",
    "java/lang/reflect/ClassFileFormatVersion",
    "java/net/",
    "java/security/CodeSource",
    "java/security/ProtectionDomain",
    "java/security/SecureClassLoader",
    "jdk/internal/loader/",
    "jdk/internal/module/",
    "jdk/internal/util/ClassFileDumper",
    "sun/invoke/",
    "sun/net/",
];

/// Properties that make the start do more, or say something, by the start of their names.
const PROPERTIES: &[&str] = &[
    "java.class.path",
    "java.io.tmpdir",
    "java.protocol.",
    "java.security.",
    "java.system.",
    "jdk.",
    "sun.",
    "user.dir",
];

/// The exceptions to `PROPERTIES` that the launcher sets.
const UNRELATED_PROPERTIES: [&str; 3] = ["sun.java.command", "sun.java.launcher", "sun.nio.MaxDirectMemorySize"];

/// Whether the start is the usual one. A runtime that `jlink` made may find its modules by other means.
pub fn is_possible(library: &ClassLibrary) -> bool {
    let has_tables = library.jdk().and_then(|jdk| jdk.image().ok()).is_some_and(|it| it.has_class(MODULE_TABLES));
    let is_heeded = |(name, _): &(String, String)| {
        PROPERTIES.iter().any(|start| name.starts_with(start)) && !UNRELATED_PROPERTIES.contains(&&**name)
    };
    KNOWN_RELEASES.contains(&library.release) && has_tables && !library.config.properties.iter().any(is_heeded)
}

/// Whether a member is a field that the start writes, or that it hands to new threads.
pub fn is_written(runtime: &Runtime, class: ClassId, member: &str) -> bool {
    let holder = match member {
        "classLoader" | "module" => "java/lang/Class",
        "bootLayer" => "java/lang/System",
        "contextClassLoader" => "java/lang/Thread",
        "initLevel" | "javaLangInvokeInited" => "jdk/internal/misc/VM",
        _ => return false,
    };
    runtime.class(class).is_boot_class(holder)
}

/// Whether a use of such a field sees now what it would see later. The constructor of `Charset` asks for the loader of
/// its class, and all that `StandardCharsets` makes are the boot loader's.
pub fn is_settled(env: &Env, member: &str) -> bool {
    let (runtime, mut is_inside) = (env.runtime(), false);
    if member == "classLoader" {
        env.walk_stack(|frame| {
            is_inside =
                runtime.class(runtime.method(frame.method).holder).is_boot_class("java/nio/charset/StandardCharsets");
            !is_inside
        });
    }
    is_inside
}

/// Whether `user` must wait for the start to link to another member, or with an empty name to initialize the class.
pub fn must_wait(runtime: &Runtime, user: ClassId, class: ClassId, member: &str) -> bool {
    let name = &*runtime.class(class).name;
    match member {
        "" => {
            runtime.class(class).loader == LoaderId::BOOT
                && !runtime.class(class).is_hidden
                && !runtime.classes().is_initialized(class)
                && (name == "java/io/File" || CLASSES.iter().any(|start| name.starts_with(start)))
        }
        // The start must see the properties that the program began with.
        "clearProperty" | "getProperties" | "setProperties" | "setProperty" | "setSecurityManager" => {
            name == "java/lang/System" && runtime.class(user).loader != LoaderId::BOOT
        }
        _ => false,
    }
}
