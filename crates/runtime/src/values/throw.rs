//! Abrupt completion, as Rust code sees it.

use std::fmt;

use crate::Global;

pub type Result<T, E = Throw> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub enum Throw {
    /// An exception whose object is made only if it reaches Java code, so that failing needs no heap.
    New(Box<NewException>),
    Object(Global),
    /// The runtime is [terminating](crate::Runtime::terminate). No handler sees it.
    Terminated,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewException {
    /// A class of the boot loader: `java/lang/VerifyError`.
    pub class: &'static str,
    pub message: Option<String>,
}

impl fmt::Display for NewException {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.class.replace('/', "."))?;
        self.message.iter().try_for_each(|message| write!(formatter, ": {message}"))
    }
}

pub(crate) const OUT_OF_MEMORY: &str = "java/lang/OutOfMemoryError";
pub(crate) const STACK_OVERFLOW: &str = "java/lang/StackOverflowError";
pub(crate) const NULL_POINTER: &str = "java/lang/NullPointerException";
pub(crate) const NO_CLASS: &str = "java/lang/NoClassDefFoundError";
pub(crate) const INCOMPATIBLE: &str = "java/lang/IncompatibleClassChangeError";
pub(crate) const ILLEGAL_ACCESS: &str = "java/lang/IllegalAccessError";
pub(crate) const INTERNAL: &str = "java/lang/InternalError";

impl Throw {
    #[cold]
    pub fn new(class: &'static str, message: impl Into<String>) -> Self {
        Self::New(Box::new(NewException { class, message: Some(message.into()) }))
    }

    /// An exception without a message.
    #[cold]
    pub fn bare(class: &'static str) -> Self {
        Self::New(Box::new(NewException { class, message: None }))
    }

    pub fn is_new(&self, class: &str) -> bool {
        matches!(self, Self::New(new) if new.class == class)
    }
}

impl From<sunda_classfile::FormatError> for Throw {
    fn from(error: sunda_classfile::FormatError) -> Self {
        Self::new(error.java_class(), error.to_string())
    }
}
