//! `java.security` and `javax.crypto`.

pub mod cryptography;
