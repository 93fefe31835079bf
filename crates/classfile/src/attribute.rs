//! Attribute tables (JVMS 4.7), and the entries of those attributes that describe a class.

use std::ops::Range;
use std::sync::Arc;

use classfile_parser::attribute_info::AttributeInfo;

use crate::error::malformed;
use crate::{AccessFlags, ConstantPool, Cursor, Result};

/// The attributes of a class, field, method, method body or record component, undecoded.
#[derive(Clone, Debug, Default)]
pub struct Attributes(Storage);

#[derive(Clone, Debug)]
enum Storage {
    Parsed(Box<[AttributeInfo]>),
    /// Those of a method stay where they are in its class's bytes, since most methods never run.
    InPlace(Arc<[u8]>, Range<u32>),
}

impl Default for Storage {
    fn default() -> Self {
        Self::Parsed(Box::default())
    }
}

/// The index of an attribute's name, and its contents.
fn read_entry<'a>(input: &mut Cursor<'a>) -> Result<(u16, &'a [u8])> {
    let (name, length) = (input.u16()?, input.u32()?);
    Ok((name, input.take(length as usize)?))
}

impl Attributes {
    pub(crate) fn new(parsed: Vec<AttributeInfo>) -> Self {
        Self(Storage::Parsed(parsed.into()))
    }

    /// Passes over a table in an input that is the end of `tail`.
    pub(crate) fn skim(input: &mut Cursor<'_>, tail: &Arc<[u8]>) -> Result<Self> {
        let (count, start) = (input.u16()?, tail.len() - input.remaining());
        (0..count).try_for_each(|_| read_entry(input).map(drop))?;
        let end =
            u32::try_from(tail.len() - input.remaining()).map_err(|_| malformed!("the methods take over 4 GiB"))?;
        Ok(Self(Storage::InPlace(tail.clone(), start as u32..end)))
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (u16, &[u8])> {
        let (parsed, bytes) = match &self.0 {
            Storage::Parsed(parsed) => (&parsed[..], &[][..]),
            Storage::InPlace(tail, range) => (&[][..], &tail[range.start as usize..range.end as usize]),
        };
        let mut table = Cursor::new(bytes, "");
        let in_place = std::iter::from_fn(move || (table.remaining() > 0).then(|| read_entry(&mut table).ok())?);
        parsed.iter().map(|each| (each.attribute_name_index, &each.info[..])).chain(in_place)
    }

    /// The name and contents of each attribute. One whose name is not a text constant has the empty name.
    pub fn iter<'a>(&'a self, pool: &'a ConstantPool) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        self.entries().map(|(name, contents)| (pool.utf8(name).unwrap_or_default(), contents))
    }

    /// The contents of the first attribute with this name.
    pub fn get(&self, pool: &ConstantPool, name: &str) -> Option<&[u8]> {
        self.entries().find(|each| pool.is_text(each.0, name)).map(|each| each.1)
    }

    /// The generic signature, which the JVM only hands on to reflection.
    pub fn generic_signature<'a>(&self, pool: &'a ConstantPool) -> Result<Option<&'a str>> {
        self.decode(pool, "Signature", |input| pool.utf8(input.u16()?))
    }

    /// Decodes the attribute with this name, if there is one. `read` must take all of it.
    pub(crate) fn decode<T>(
        &self,
        pool: &ConstantPool,
        name: &'static str,
        read: impl FnOnce(&mut Cursor<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(bytes) = self.get(pool, name) else { return Ok(None) };
        let mut input = Cursor::new(bytes, name);
        let value = read(&mut input)?;
        input.finish()?;
        Ok(Some(value))
    }
}

/// An entry of `BootstrapMethods`, as constant pool indices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BootstrapMethod {
    pub method_handle: u16,
    pub arguments: Vec<u16>,
}

/// An entry of `InnerClasses`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InnerClass<'a> {
    pub inner: &'a str,
    /// `None` for a local or anonymous class.
    pub outer: Option<&'a str>,
    /// `None` for an anonymous class.
    pub simple_name: Option<&'a str>,
    pub flags: AccessFlags,
}

/// Where a local or anonymous class is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnclosingMethod<'a> {
    pub class: &'a str,
    /// The name and descriptor; `None` within an initializer.
    pub method: Option<(&'a str, &'a str)>,
}

/// An entry of `Record`.
#[derive(Clone, Debug)]
pub struct RecordComponent<'a> {
    pub name: &'a str,
    pub descriptor: &'a str,
    pub attributes: Attributes,
}
