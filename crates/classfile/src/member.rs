//! The fields and methods that a class declares (JVMS 4.5 and 4.6).
//!
//! A member holds indices, so its accessors take the pool of the class that it belongs to.

use std::sync::{Arc, OnceLock};

use classfile_parser::field_info::field_parser;

use crate::error::malformed;
use crate::{AccessFlags, Attributes, Code, ConstantPool, Cursor, Result, Version};

/// The other bits mean nothing on a method, and must be ignored.
const METHOD_FLAGS: u16 = 0x1dff;

/// A declared field.
#[derive(Clone, Debug)]
pub struct Field {
    pub flags: AccessFlags,
    pub name_index: u16,
    pub descriptor_index: u16,
    pub attributes: Attributes,
}

/// A declared method.
#[derive(Clone, Debug)]
pub struct Method {
    pub flags: AccessFlags,
    pub name_index: u16,
    pub descriptor_index: u16,
    pub attributes: Attributes,
    code: OnceLock<Option<Arc<Code>>>,
}

/// An entry of `MethodParameters`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter<'a> {
    pub name: Option<&'a str>,
    pub flags: AccessFlags,
}

impl Field {
    pub(crate) fn read(input: &mut Cursor<'_>, pool: &ConstantPool) -> Result<Field> {
        let info = input.parse(field_parser)?;
        pool.utf8(info.name_index).and(pool.utf8(info.descriptor_index))?;
        Ok(Field {
            flags: AccessFlags::from_bits_retain(info.access_flags.bits()),
            name_index: info.name_index,
            descriptor_index: info.descriptor_index,
            attributes: Attributes::new(info.attributes),
        })
    }

    #[inline]
    pub fn is(&self, pool: &ConstantPool, name: &str, descriptor: &str) -> bool {
        pool.is_text(self.name_index, name) && pool.is_text(self.descriptor_index, descriptor)
    }

    pub fn name<'a>(&self, pool: &'a ConstantPool) -> &'a str {
        pool.utf8(self.name_index).unwrap_or_default()
    }

    pub fn descriptor<'a>(&self, pool: &'a ConstantPool) -> &'a str {
        pool.utf8(self.descriptor_index).unwrap_or_default()
    }

    /// The index of the constant that a static field starts with. On other fields the attribute means nothing.
    pub fn constant_value(&self, pool: &ConstantPool) -> Result<Option<u16>> {
        if !self.flags.is_static() {
            return Ok(None);
        }
        self.attributes.decode(pool, "ConstantValue", |input| input.u16())
    }
}

impl Method {
    /// `tail` is the class file from its methods on.
    pub(crate) fn read(
        input: &mut Cursor<'_>,
        tail: &Arc<[u8]>,
        pool: &ConstantPool,
        version: Version,
    ) -> Result<Method> {
        let mut flags = AccessFlags::from_bits_retain(input.u16()? & METHOD_FLAGS);
        let (name_index, descriptor_index, attributes) = (input.u16()?, input.u16()?, Attributes::skim(input, tail)?);
        pool.utf8(descriptor_index)?;
        // An initializer's other flags mean nothing, and before Java 7 it did not even need this one.
        if pool.utf8(name_index)? == "<clinit>" && (flags.is_static() || version.major < 51) {
            flags = AccessFlags::STATIC;
        }
        Ok(Method { flags, name_index, descriptor_index, attributes, code: OnceLock::new() })
    }

    #[inline]
    pub fn is(&self, pool: &ConstantPool, name: &str, descriptor: &str) -> bool {
        pool.is_text(self.name_index, name) && pool.is_text(self.descriptor_index, descriptor)
    }

    pub fn name<'a>(&self, pool: &'a ConstantPool) -> &'a str {
        pool.utf8(self.name_index).unwrap_or_default()
    }

    pub fn descriptor<'a>(&self, pool: &'a ConstantPool) -> &'a str {
        pool.utf8(self.descriptor_index).unwrap_or_default()
    }

    /// The body, which is parsed at first use and kept. An abstract or native method has none.
    pub fn code(&self, pool: &ConstantPool) -> Result<Option<&Arc<Code>>> {
        if let Some(code) = self.code.get() {
            return Ok(code.as_ref());
        }
        let code = self
            .attributes
            .decode(pool, "Code", |input| Code::read(input, pool).map(Arc::new))
            .map_err(|cause| malformed!("method {}{}: {cause}", self.name(pool), self.descriptor(pool)))?;
        Ok(self.code.get_or_init(|| code).as_ref())
    }

    /// The classes in the `throws` clause.
    pub fn exceptions<'a>(&self, pool: &'a ConstantPool) -> Result<Vec<&'a str>> {
        let read = |input: &mut Cursor<'_>| input.list(|input| pool.class_name(input.u16()?));
        Ok(self.attributes.decode(pool, "Exceptions", read)?.unwrap_or_default())
    }

    /// `None` unless the class was compiled with `-parameters`.
    pub fn parameters<'a>(&self, pool: &'a ConstantPool) -> Result<Option<Vec<Parameter<'a>>>> {
        self.attributes.decode(pool, "MethodParameters", |input| {
            (0..input.u8()?)
                .map(|_| {
                    Ok(Parameter {
                        name: Some(input.u16()?)
                            .filter(|&index| index != 0)
                            .map(|index| pool.utf8(index))
                            .transpose()?,
                        flags: AccessFlags::from_bits_retain(input.u16()?),
                    })
                })
                .collect()
        })
    }
}
