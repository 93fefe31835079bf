//! What the optimizer may assume of the JDK's own methods and fields.

use sunda_classfile::Kind;
use sunda_meta::MethodId;
use sunda_runtime::{Constancy, Env, Field, Object, Runtime};

use crate::reflect::members::is_trusted_final;
use crate::support::annotations::{LAMBDA_FORM, has_annotation, lists};
use crate::support::boxes::boxed_kind;
use crate::support::objects::Objects;

pub fn inlining_hint(runtime: &Runtime, method: MethodId) -> Option<bool> {
    let has = |annotation| has_annotation(runtime, method, annotation);
    if has("Ljdk/internal/vm/annotation/DontInline;") {
        return Some(false);
    }
    let class = runtime.class(runtime.method(method).holder);
    let is_adapter = class.is_trusted && class.name.starts_with(crate::invoke::linkers::ADAPTER);
    (is_adapter || has(LAMBDA_FORM) || has("Ljdk/internal/vm/annotation/ForceInline;")).then_some(true)
}

/// Reflection can write most final fields of instances, so only some of them count.
pub fn constancy(env: &Env, field: Field, object: Option<Object>) -> Constancy {
    let class = env.runtime().class(field.holder);
    let declared = class.file().and_then(|file| Some((file, file.fields.get(usize::from(field.index))?)));
    let Some((file, declared)) = declared else { return Constancy::Mutable };
    let is_closed = class.is_trusted && (class.package() == "java/lang/invoke" || boxed_kind(&class.name).is_some());
    match (&*class.name, declared.name(&file.pool)) {
        // These are written in spite of being declared final.
        ("java/lang/System", "in" | "out" | "err") => Constancy::Mutable,
        ("java/lang/invoke/CallSite", "target")
            if !object.is_some_and(|site| env.extends(env.class_of(site), "java/lang/invoke/ConstantCallSite")) =>
        {
            Constancy::Mutable
        }
        _ if class.is_trusted && lists(&declared.attributes, &file.pool, "Ljdk/internal/vm/annotation/Stable;") => {
            // The zero of a final field, such as a string's coder, is as good as any other value.
            if field.flags.is_final() && field.kind != Kind::Reference { Constancy::Final } else { Constancy::Stable }
        }
        ("java/lang/String", "coder")
        | ("java/lang/Enum", "ordinal")
        | ("java/lang/Class", "componentType" | "primitive" | "modifiers") => Constancy::Final,
        _ if is_trusted_final(env, field) || is_closed && field.flags.is_final() => Constancy::Final,
        _ => Constancy::Mutable,
    }
}
