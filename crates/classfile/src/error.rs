//! Why bytes are not a class file.

use crate::Version;

pub type Result<T, E = FormatError> = std::result::Result<T, E>;

/// A fault in the format of a class file. Whoever found the bytes adds which file it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("not a class file: it starts with {0:#010x}, not 0xcafebabe")]
    Magic(u32),
    #[error("class file version {0} is not supported: Sunda reads versions 45 to 69 (Java 25)")]
    Version(Version),
    #[error("class file version {version} has preview features, which need --enable-preview and JDK {release}")]
    Preview { version: Version, release: u16 },
    #[error("truncated {0}")]
    Truncated(&'static str),
    #[error("extra bytes at the end of the {0}")]
    ExtraBytes(&'static str),
    #[error("constant #{index} is not {expected}")]
    Constant { index: u16, expected: &'static str },
    #[error("malformed descriptor \"{0}\"")]
    Descriptor(Box<str>),
    #[error("it describes a module, not a class")]
    Module,
    #[error("{0}")]
    Malformed(Box<str>),
}

impl FormatError {
    /// The error class that Java code sees, by its internal name.
    pub fn java_class(&self) -> &'static str {
        match self {
            FormatError::Version(_) | FormatError::Preview { .. } => "java/lang/UnsupportedClassVersionError",
            FormatError::Module => "java/lang/NoClassDefFoundError",
            _ => "java/lang/ClassFormatError",
        }
    }
}

/// Formats a [`FormatError::Malformed`].
macro_rules! malformed {
    ($($message:tt)*) => {
        $crate::FormatError::Malformed(format!($($message)*).into())
    };
}
pub(crate) use malformed;

/// Returns a [`FormatError::Malformed`] unless a condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::error::malformed!($($message)*));
        }
    };
}
pub(crate) use require;
