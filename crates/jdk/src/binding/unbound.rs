//! The natives that have no row, each with the reason.
//!
//! A test holds this table and the rows to all natives of `java.base`, `java.management` and `jdk.management`
//! in each supported JDK.

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use sunda_meta::MetadataProvider;
use sunda_runtime::{Env, Method, Throw};

use crate::support::objects::Objects;

/// The reasons that an engine has written to its standard error.
#[derive(Default)]
struct ReportedReasons(Mutex<FxHashSet<String>>);

/// A reason completes the message of the `UnsatisfiedLinkError`. A pattern is a prefix of `CLASS.METHOD`.
const UNBOUND: &[(&str, &[&str])] = &[
    (
        "Sunda does not support the legacy socket implementations, which the jdk.net.usePlain* properties select",
        &[
            "java/net/AbstractPlain",
            "java/net/Plain",
            "java/net/SocketCleanable.",
            "java/net/SocketInputStream.",
            "java/net/SocketOutputStream.",
        ],
    ),
    ("Sunda does not support SCTP", &["sun/nio/ch/sctp/"]),
    ("Sunda does not support the Sockets Direct Protocol", &["sun/net/sdp/"]),
    (
        "Sunda reports no desktop proxy settings, so the library never calls it",
        &["sun/net/spi/DefaultProxySelector.getSystemProxies"],
    ),
    (
        "Sunda lacks the counters of HotSpot's internal MBeans",
        &[
            "sun/management/HotspotThread.",
            "sun/management/VMManagementImpl.getClass",
            "sun/management/VMManagementImpl.getInitializedClassCount",
            "sun/management/VMManagementImpl.getLoadedClassSize",
            "sun/management/VMManagementImpl.getMethodDataSize",
            "sun/management/VMManagementImpl.getSafepoint",
            "sun/management/VMManagementImpl.getTotalApplicationNonStoppedTime",
            "sun/management/VMManagementImpl.getTotalSafepointTime",
            "sun/management/VMManagementImpl.getUnloadedClassSize",
        ],
    ),
    ("Sunda does not support attaching to a running VM", &["sun/tools/attach/", "jdk/internal/vm/VMSupport."]),
    (
        "Sunda supports foreign functions from JDK 21 on, with its own linker",
        &["jdk/internal/foreign/", "jdk/internal/invoke/"],
    ),
    (
        "Sunda does not support the native math library of the Vector API",
        &["jdk/internal/vm/vector/VectorSupport.getCPUFeatures"],
    ),
    ("Sunda selects with epoll", &["sun/nio/ch/PollSelectorImpl.poll"]),
    (
        "Sunda runs each virtual thread on an operating system thread, without continuations",
        &["java/lang/Thread.setCurrentThread", "java/lang/VirtualThread.", "jdk/internal/vm/Continuation."],
    ),
    ("Sunda has no class data sharing", &["java/lang/invoke/LambdaProxyClassArchive.", "jdk/internal/misc/CDS.dump"]),
    ("Sunda has no performance data file", &["jdk/internal/perf/Perf."]),
    (
        "Sunda reports no cache line size for flushes, so the library never calls it",
        &["jdk/internal/misc/Unsafe.writeback"],
    ),
    (
        "Sunda passes this data eagerly, so the library never requests it",
        &[
            "java/lang/StackFrameInfo.expandStackFrameInfo",
            "java/lang/invoke/MethodHandleNatives.copyOutBootstrapArguments",
        ],
    ),
    (
        "Sunda links each call of a signature-polymorphic method separately",
        &["java/lang/invoke/MethodHandle.invokeBasic", "java/lang/invoke/MethodHandle.linkTo"],
    ),
    (
        "it is internal to the JDK, and no code of java.base calls it",
        &[
            "java/lang/invoke/MethodHandleNatives.getMembers",
            "jdk/internal/misc/Unsafe.getUncompressedObject",
            "jdk/internal/reflect/ConstantPool.",
            "sun/nio/ch/IOUtil.randomBytes",
        ],
    ),
];

fn matches_pattern(pattern: &str, class: &str, name: &str) -> bool {
    match pattern.split_once('.') {
        Some((expected_class, prefix)) => class == expected_class && name.starts_with(prefix),
        None => class.starts_with(pattern),
    }
}

pub fn find_reason(class: &str, name: &str) -> Option<&'static str> {
    let found = UNBOUND.iter().find(|(_, patterns)| patterns.iter().any(|it| matches_pattern(it, class, name)));
    found.map(|&(reason, _)| reason)
}

/// Returns the error for a call of `method`, and writes the first of each reason to standard error: libraries often catch
/// a `LinkageError`, and then fail in a way that hides its cause.
pub fn report_unbound(env: &Env, method: &Method) -> Throw {
    let reason = find_reason(&env.runtime().class(method.holder).name, &method.name)
        .map_or_else(|| format!("Sunda lacks this native of JDK {}", env.release()), String::from);
    let message = format!("{}{}: {reason}", env.runtime().method_name(method.id), method.descriptor);
    if env.library().get_state::<ReportedReasons>().0.lock().insert(reason) {
        crate::io::standard::report(env, &format!("Sunda warning: cannot link {message}\n"));
    }
    Throw::new("java/lang/UnsatisfiedLinkError", message)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use sunda_classfile::{AccessFlags, ClassFile, Kind, descriptor};
    use sunda_classpath::Jdk;

    use super::*;
    use crate::binding::natives::{find_native, replaces};
    use crate::binding::substitutes;

    /// The class, name and descriptor of each method that is native or replaced, unless it has a twin.
    fn list_natives(release: u32) -> Vec<[String; 3]> {
        let jdk = Jdk::at(&xtask::jdk::Jdk::find_release(release).unwrap().home).unwrap();
        let (image, mut natives) = (jdk.image().unwrap(), Vec::new());
        for class in
            ["java.base", "java.management", "jdk.management"].into_iter().flat_map(|module| image.class_names(module))
        {
            let Some((_, bytes)) = image.find_class(&class).unwrap() else { continue };
            let file = ClassFile::parse(&bytes).unwrap();
            for method in &file.methods {
                let (name, signature) = (method.name(&file.pool), method.descriptor(&file.pool));
                if (method.flags.contains(AccessFlags::NATIVE) || replaces(&class, name, signature))
                    && substitutes::twins(&class, name, signature).is_none()
                {
                    natives.push([&*class, name, signature].map(String::from));
                }
            }
        }
        natives
    }

    #[test]
    fn each_native_has_a_row_of_its_result_type_or_a_reason() {
        let (mut errors, mut unbound) = (BTreeSet::new(), Vec::new());
        for release in xtask::jdk::SUPPORTED_RELEASES {
            let natives = list_natives(release);
            assert!(natives.len() > 600, "JDK {release} has only {} natives", natives.len());
            for [class, name, signature] in natives {
                let expected = descriptor::kind(descriptor::result(&signature));
                match find_native(&class, &name, &signature) {
                    // These rows only throw.
                    Some(_) if class == "java/lang/invoke/VarHandle" => {}
                    Some((row, _)) if row.result.unwrap_or(Kind::Reference) == expected => {}
                    Some((row, _)) => _ = errors.insert(format!("{class}.{name}{signature} returns {:?}", row.result)),
                    None if find_reason(&class, &name).is_some() => unbound.push((class, name)),
                    None => _ = errors.insert(format!("{class}.{name}{signature} has neither a row nor a reason")),
                }
            }
        }
        for pattern in UNBOUND.iter().flat_map(|&(_, patterns)| patterns).filter(|pattern| pattern.contains('.')) {
            if !unbound.iter().any(|(class, name)| matches_pattern(pattern, class, name)) {
                errors.insert(format!("the pattern {pattern} matches no unbound native"));
            }
        }
        assert!(errors.is_empty(), "{errors:#?}");
    }
}
