//! Which parts of the JDK may run before it is booted.
//!
//! State enters the library through static initializers and through the fields that boot writes. So a class without
//! static state is safe, and so are those listed here, whose initializers use only each other: boot never begins inside
//! an initializer of the library. Their methods may use anything, because each use is checked when it is linked.

use sunda_meta::ClassId;
use sunda_runtime::Runtime;

pub const ARRAYS_SUPPORT: &str = "jdk/internal/util/ArraysSupport";

const SAFE_INITIALIZERS: &[&str] = &[
    "java/lang/AbstractStringBuilder",
    "java/lang/Boolean",
    "java/lang/Byte",
    "java/lang/Character",
    "java/lang/CharacterData00",
    "java/lang/CharacterDataLatin1",
    "java/lang/Class",
    "java/lang/Double",
    "java/lang/Float",
    "java/lang/Integer",
    "java/lang/Long",
    "java/lang/Math",
    "java/lang/Short",
    "java/lang/StrictMath",
    "java/lang/String",
    "java/lang/StringConcatHelper",
    "java/lang/StringLatin1",
    "java/lang/StringUTF16",
    "java/lang/Throwable",
    "java/lang/Void",
    "java/lang/Byte$ByteCache",
    "java/lang/Character$CharacterCache",
    "java/lang/Integer$IntegerCache",
    "java/lang/Long$LongCache",
    "java/lang/Short$ShortCache",
    "java/util/ArrayList",
    "java/util/Arrays",
    "java/util/BitSet",
    "java/util/Collections",
    "java/util/Collections$EmptyIterator",
    "java/util/Collections$ReverseComparator",
    "java/util/Comparators$NaturalOrderComparator",
    "java/util/HashMap$TreeNode",
    "java/util/HashSet",
    "java/util/ImmutableCollections",
    "java/util/Optional",
    "java/util/TreeMap",
    "java/util/TreeSet",
    "jdk/internal/misc/CDS",
    "jdk/internal/misc/Unsafe",
    "jdk/internal/misc/UnsafeConstants",
    ARRAYS_SUPPORT,
    "jdk/internal/util/DecimalDigits",
    "jdk/internal/util/Preconditions",
    "sunda/internal/Enums",
    "sunda/internal/Strings",
];

/// Whether code in `user` may link to a member of `class`, or with an empty name instantiate or initialize it.
pub fn is_safe(runtime: &Runtime, user: ClassId, class: ClassId, member: &str) -> bool {
    let only = |members: &[&str]| user == class || members.contains(&member);
    match &*runtime.class(class).name {
        "java/lang/Class" => !matches!(member, "classLoader" | "module"),
        // A host may call its methods directly, and boot writes its fields.
        "java/lang/System" if runtime.classes().find_field(class, member).is_some() => false,
        "java/lang/System" => only(&["arraycopy", "nanoTime", "currentTimeMillis", "identityHashCode"]),
        // That accessor has no state, and is registered for this one class when it is initialized.
        "jdk/internal/access/SharedSecrets"
            if runtime.class(class).file().is_some_and(|it| it.method("<clinit>", "()V").is_none()) =>
        {
            user == class
                || member.ends_with("etJavaLangAccess")
                    && matches!(&*runtime.class(user).name, "java/lang/System" | ARRAYS_SUPPORT)
        }
        "jdk/internal/misc/VM" => only(&["getSavedProperty"]),
        _ => std::iter::successors(Some(class), |&class| runtime.class(class).superclass)
            .all(|class| has_safe_state(runtime, class)),
    }
}

fn has_safe_state(runtime: &Runtime, class: ClassId) -> bool {
    let class = runtime.class(class);
    let Some(file) = class.file().filter(|_| class.is_trusted && !class.is_hidden) else { return true };
    // The tables of fdlibm are in many nested classes.
    SAFE_INITIALIZERS.contains(&&*class.name)
        || class.name.starts_with("java/lang/FdLibm")
        || file.method("<clinit>", "()V").is_none()
            && file.fields.iter().all(|field| !field.flags.is_static() || field.flags.is_final())
}
