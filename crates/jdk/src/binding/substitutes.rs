//! Library methods that have a faster twin.
//!
//! A twin is Java, so that it is inlined and optimized with its caller. It has its original's name, and lives in
//! `sunda.internal`, or in a class `SundaTwins` of the original's package if it needs that package's classes.

use sunda_runtime::{Binding, Env, Method, Result};

use crate::support::objects::{Objects, internal};

/// The class of the twins of a method.
pub fn twins(class: &str, name: &str, descriptor: &str) -> Option<&'static str> {
    match (class, name) {
        (
            "sun/security/provider/SHA" | "sun/security/provider/SHA2" | "sun/security/provider/SHA5",
            "implCompress0",
        )
        | ("sun/security/provider/DigestBase", "implCompressMultiBlock0") => Some("sun/security/provider/SundaTwins"),
        ("com/sun/crypto/provider/AESCrypt", "implEncryptBlock" | "implDecryptBlock")
        | ("com/sun/crypto/provider/ElectronicCodeBook", "implECBEncrypt" | "implECBDecrypt")
        | ("com/sun/crypto/provider/CipherBlockChaining", "implEncrypt" | "implDecrypt")
        | ("com/sun/crypto/provider/CounterMode", "implCrypt") => Some("com/sun/crypto/provider/SundaTwins"),
        _ => core_twins(class.strip_prefix("java/")?, name, descriptor),
    }
}

fn core_twins(class: &str, name: &str, descriptor: &str) -> Option<&'static str> {
    match (class, name, descriptor) {
        ("lang/StringLatin1", "equals" | "hashCode" | "indexOfChar", _)
        | ("lang/StringLatin1", "compareTo", "([B[BII)I")
        | ("lang/StringLatin1", "indexOf", "([BI[BII)I")
        | ("lang/StringCoding", "hasNegatives" | "countPositives", "([BII)Z" | "([BII)I") => {
            Some("sunda/internal/Strings")
        }
        (
            "math/BigInteger",
            "implMultiplyToLen" | "implSquareToLen" | "implMontgomeryMultiply" | "implMontgomerySquare",
            _,
        ) => Some("sunda/internal/BigIntegers"),
        ("math/BigInteger", "add", "([I[I)[I") | ("math/MutableBigInteger", "mulsub", "([I[IIII)I") => {
            Some("sunda/internal/BigIntegers")
        }
        ("lang/Class", "getEnumConstantsShared", _) => Some("sunda/internal/Enums"),
        ("lang/ref/Reference" | "lang/ref/PhantomReference", "refersTo0", _) => Some("sunda/internal/References"),
        _ => None,
    }
}

pub fn bind(env: &Env, method: &Method, twins: &str) -> Result<Binding> {
    let (runtime, class) = (env.runtime(), env.initialized(twins)?);
    let is_twin = |twin: &Method| twin.name == method.name && twin.argument_kinds().eq(method.argument_kinds());
    let twin = runtime.classes().declared_methods(class).into_iter().find(|&twin| is_twin(runtime.method(twin)));
    twin.map(Binding::Method)
        .ok_or_else(|| internal(format!("{} has an unexpected descriptor in this JDK", method.name)))
}
