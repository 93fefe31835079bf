//! Which of the library's methods a stopped call may be cut off in, with the engine still fit for use.
//!
//! These work only on objects that their caller gave them. When the library uses them on state of its own, a frame of
//! one of its other methods lies below.

use sunda_meta::MethodId;
use sunda_runtime::Runtime;

/// By the start of their names. The longest match decides.
const CLASSES: &[(&str, bool)] = &[
    ("java/lang/AbstractStringBuilder", true),
    ("java/lang/Boolean", true),
    ("java/lang/Byte", true),
    ("java/lang/Char", true),
    ("java/lang/Double", true),
    ("java/lang/Enum", true),
    ("java/lang/FdLibm", true),
    ("java/lang/Float", true),
    ("java/lang/Integer", true),
    ("java/lang/Iterable", true),
    ("java/lang/Long", true),
    ("java/lang/Math", true),
    ("java/lang/Number", true),
    ("java/lang/Object", true),
    ("java/lang/Record", true),
    ("java/lang/Short", true),
    ("java/lang/StrictMath", true),
    ("java/lang/String", true),
    ("java/lang/invoke/DirectMethodHandle$Holder", true),
    ("java/lang/invoke/Invokers$Holder", true),
    ("java/lang/invoke/VarHandle", true),
    ("java/lang/reflect/Array", true),
    ("java/math/", true),
    ("java/nio/", true),
    ("java/nio/Bits", false),
    ("java/nio/Direct", false),
    ("java/nio/channels/", false),
    ("java/nio/charset/", false),
    ("java/nio/file/", false),
    ("java/util/", true),
    ("java/util/Calendar", false),
    ("java/util/Currency", false),
    ("java/util/Locale", false),
    ("java/util/ResourceBundle", false),
    ("java/util/ServiceLoader", false),
    ("java/util/Time", false),
    ("java/util/concurrent/ForkJoin", false),
    ("java/util/jar/", false),
    ("java/util/logging/", false),
    ("java/util/prefs/", false),
    ("java/util/zip/", false),
    ("jdk/internal/math/", true),
    ("jdk/internal/misc/Unsafe", true),
    ("jdk/internal/util/", true),
    ("sunda/internal/", true),
];

pub fn is_harmless(runtime: &Runtime, method: MethodId) -> bool {
    let method = runtime.method(method);
    let class = runtime.class(method.holder);
    match (&*class.name, &*method.name) {
        _ if !class.is_trusted || class.is_hidden => true,
        (_, "<clinit>") => false,
        ("java/lang/System", name) => {
            ["arraycopy", "nanoTime", "currentTimeMillis", "identityHashCode"].contains(&name)
        }
        ("java/lang/Process" | "java/lang/ProcessImpl", "waitFor") => true,
        ("java/lang/Thread", name) => {
            ["sleep", "yield", "join", "onSpinWait", "current"].iter().any(|it| name.starts_with(it))
        }
        (name, "<init>" | "fillInStackTrace")
            if ["Throwable", "Exception", "Error"].iter().any(|it| name.ends_with(it)) =>
        {
            true
        }
        (name, _) => {
            CLASSES.iter().rfind(|(prefix, _)| name.starts_with(prefix)).is_some_and(|&(_, is_harmless)| is_harmless)
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_longer_match_comes_later() {
        assert!(super::CLASSES.is_sorted());
    }
}
