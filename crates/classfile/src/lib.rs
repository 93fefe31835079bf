//! Class file bytes to a checked structure.
//!
//! [`ClassFile::parse`] does the least that makes every accessor safe, since it runs for each class of each start: it
//! indexes the constant pool, checks the references within it, and leaves method bodies for their first use. A class
//! that is not trusted must also pass [`ClassFile::check_format`].

#![forbid(unsafe_code)]

mod access_flags;
mod attribute;
mod class_file;
mod code;
mod constant_pool;
mod cursor;
pub mod descriptor;
mod error;
mod format;
mod kind;
mod member;
pub mod modified_utf8;

pub use access_flags::AccessFlags;
pub use attribute::{Attributes, BootstrapMethod, EnclosingMethod, InnerClass, RecordComponent};
pub use class_file::{ClassFile, Version};
pub use code::{Code, ExceptionHandler, LocalVariable};
pub use constant_pool::{Constant, ConstantPool, DynamicRef, MemberRef, MethodHandleRef, ReferenceKind};
pub use cursor::Cursor;
pub use descriptor::Signature;
pub use error::{FormatError, Result};
pub use kind::Kind;
pub use member::{Field, Method, Parameter};
