//! The raw annotations of a class that an agent may have redefined.
//!
//! The library parses them lazily against one constant pool for each class, and keeps `Method` objects from before a
//! redefinition. So that pool is the original's, followed by the constants that only later versions have, and the
//! indices in a later version's annotations are rewritten.

use sunda_classfile::{Attributes, ClassFile, Cursor, Result as FormatResult};
use sunda_meta::ClassId;
use sunda_runtime::{Env, Result, Throw, Value};

use crate::support::objects::{NULL, Objects};

pub const ANNOTATIONS: &str = "RuntimeVisibleAnnotations";
pub const PARAMETER_ANNOTATIONS: &str = "RuntimeVisibleParameterAnnotations";
pub const TYPE_ANNOTATIONS: &str = "RuntimeVisibleTypeAnnotations";
pub const DEFAULT_VALUE: &str = "AnnotationDefault";

/// The newest class file of a class.
#[derive(Clone, Copy)]
pub struct Declaration<'a> {
    version: ClassId,
    pub file: &'a ClassFile,
}

impl<'a> Declaration<'a> {
    /// `None` for arrays and primitive types.
    pub fn find(env: &'a Env, class: ClassId) -> Option<Self> {
        let version = env.runtime().class(class).get_current_version();
        Some(Self { version, file: env.file(version)? })
    }

    /// The bytes of the attribute `name` among `attributes`, which are part of this file, or null.
    pub fn read_annotations(self, env: &Env, attributes: &Attributes, name: &str) -> Result<Value> {
        let Some(bytes) = attributes.get(&self.file.pool, name) else { return Ok(NULL) };
        if env.runtime().class(self.version).id == self.version {
            return Ok(env.new_bytes(bytes)?.into());
        }
        let mut scanner =
            Scanner { input: Cursor::new(bytes, "annotations"), length: bytes.len(), offsets: Vec::new() };
        // The library reports a malformed attribute when it gets that far.
        _ = scanner.scan_attribute(name);
        let mut rewritten = bytes.to_vec();
        for offset in scanner.offsets {
            let index = u16::from_be_bytes([bytes[offset], bytes[offset + 1]]);
            let merged = env.classes().merge_constant(self.version, index).ok_or_else(|| {
                Throw::new("java/lang/InternalError", "the annotations of a redefined class have too many constants")
            })?;
            rewritten[offset..offset + 2].copy_from_slice(&merged.to_be_bytes());
        }
        Ok(env.new_bytes(&rewritten)?.into())
    }
}

/// Finds the constant pool indices in an attribute (JVMS 4.7.16 to 4.7.22).
struct Scanner<'a> {
    input: Cursor<'a>,
    length: usize,
    offsets: Vec<usize>,
}

impl Scanner<'_> {
    fn scan_attribute(&mut self, name: &str) -> FormatResult<()> {
        match name {
            DEFAULT_VALUE => self.scan_value(0),
            PARAMETER_ANNOTATIONS => (0..self.input.u8()?).try_for_each(|_| self.scan_attribute(ANNOTATIONS)),
            _ => (0..self.input.u16()?).try_for_each(|_| {
                if name == TYPE_ANNOTATIONS {
                    self.skip_type_target()?;
                }
                self.scan_annotation(0)
            }),
        }
    }

    /// The targets within code are not among those of a class, a field or a method.
    fn skip_type_target(&mut self) -> FormatResult<()> {
        let target_bytes = match self.input.u8()? {
            0x00 | 0x01 | 0x16 => 1,
            0x13..=0x15 => 0,
            _ => 2,
        };
        self.input.take(target_bytes)?;
        let path_length = self.input.u8()?;
        self.input.take(2 * usize::from(path_length)).map(drop)
    }

    fn scan_index(&mut self) -> FormatResult<()> {
        self.input.u16().map(|_| self.offsets.push(self.length - self.input.remaining() - 2))
    }

    fn scan_annotation(&mut self, depth: usize) -> FormatResult<()> {
        self.scan_index()?;
        (0..self.input.u16()?).try_for_each(|_| self.scan_index().and_then(|()| self.scan_value(depth)))
    }

    fn scan_value(&mut self, depth: usize) -> FormatResult<()> {
        const MAX_DEPTH: usize = 256;
        match self.input.u8()? {
            // Reading past the end stops the scan.
            _ if depth == MAX_DEPTH => self.input.take(self.length).map(drop),
            b'@' => self.scan_annotation(depth + 1),
            b'[' => (0..self.input.u16()?).try_for_each(|_| self.scan_value(depth + 1)),
            b'e' => self.scan_index().and_then(|()| self.scan_index()),
            _ => self.scan_index(),
        }
    }
}
