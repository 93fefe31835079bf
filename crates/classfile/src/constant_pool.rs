//! The constant pool (JVMS 4.4), as an index of fixed-size entries over one block of text.
//!
//! Reading a pool takes two allocations, and looking up a name is a slice. Once read, every reference from one entry
//! to another is known to be of the right kind; so a look-up fails only if its own index is wrong.

use std::ops::Range;

use crate::error::malformed;
use crate::{Cursor, FormatError, Kind, Result, descriptor, modified_utf8};

/// A Rust string cannot hold a lone surrogate, so in names the last 2,048 private-use characters stand in for them.
const SURROGATE_STAND_INS: u32 = 0x10_f800;

/// The constants of one class. Valid indices start at 1.
#[derive(Clone, Debug, Default)]
pub struct ConstantPool {
    entries: Vec<Entry>,
    text: String,
    /// The exact code units of each text that is not plain ASCII, sorted by index.
    unicode: Vec<(u16, Box<[u16]>)>,
    /// The first text that spends more bytes on a character than it needs, which only old class files may.
    pub(crate) overlong_text: Option<u16>,
}

/// Eight bytes, since entries are the largest part of a loaded class.
#[derive(Clone, Copy, Debug)]
enum Entry {
    Unusable,
    /// Stand-ins can make a text longer than 65,535 bytes, so its length has 24 bits.
    Utf8 {
        start: u32,
        length: u16,
        length_high: u8,
    },
    Integer(u32),
    Float(u32),
    /// The high half. The low one is the next entry.
    Long(u32),
    Double(u32),
    LowHalf(u32),
    Class(u16),
    String(u16),
    Field(u16, u16),
    Method(u16, u16),
    InterfaceMethod(u16, u16),
    NameAndType(u16, u16),
    MethodHandle(ReferenceKind, u16),
    MethodType(u16),
    Dynamic(u16, u16),
    InvokeDynamic(u16, u16),
    Module(u16),
    Package(u16),
}

const _: () = assert!(size_of::<Entry>() == 8);

impl Entry {
    #[inline]
    fn text(range: Range<usize>) -> Result<Entry> {
        let start = u32::try_from(range.start).map_err(|_| malformed!("the constant pool holds over 4 GiB of text"))?;
        Ok(Entry::Utf8 { start, length: range.len() as u16, length_high: (range.len() >> 16) as u8 })
    }

    #[inline]
    fn text_range(self) -> Option<Range<usize>> {
        let Entry::Utf8 { start, length, length_high } = self else { return None };
        Some(start as usize..start as usize + (usize::from(length_high) << 16 | usize::from(length)))
    }
}

/// One constant, with its references to others followed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    Utf8(&'a str),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    /// An internal name, or an array's descriptor.
    Class(&'a str),
    /// Good for display; [`ConstantPool::string`] has the exact value.
    String(&'a str),
    Field(MemberRef<'a>),
    Method(MemberRef<'a>),
    InterfaceMethod(MemberRef<'a>),
    NameAndType {
        name: &'a str,
        descriptor: &'a str,
    },
    MethodHandle(MethodHandleRef<'a>),
    MethodType(&'a str),
    Dynamic(DynamicRef<'a>),
    InvokeDynamic(DynamicRef<'a>),
    Module(&'a str),
    Package(&'a str),
}

/// A symbolic reference to a field or method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberRef<'a> {
    /// The index of the class constant that `class` is from.
    pub class_index: u16,
    pub class: &'a str,
    pub name: &'a str,
    pub descriptor: &'a str,
    /// Whether the constant is an `InterfaceMethodref`.
    pub is_interface: bool,
}

/// A dynamically computed constant or call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicRef<'a> {
    /// An index into the class's bootstrap methods.
    pub bootstrap_method: u16,
    pub name: &'a str,
    pub descriptor: &'a str,
}

/// A method handle constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodHandleRef<'a> {
    pub kind: ReferenceKind,
    /// The index of the constant that `member` is from.
    pub member_index: u16,
    pub member: MemberRef<'a>,
}

/// What a method handle does with its member, numbered as in JVMS 5.4.3.5.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum ReferenceKind {
    GetField = 1,
    GetStatic,
    PutField,
    PutStatic,
    InvokeVirtual,
    InvokeStatic,
    InvokeSpecial,
    NewInvokeSpecial,
    InvokeInterface,
}

impl ReferenceKind {
    pub fn from_number(number: u8) -> Option<ReferenceKind> {
        use ReferenceKind::*;
        let fields = [GetField, GetStatic, PutField, PutStatic];
        let methods = [InvokeVirtual, InvokeStatic, InvokeSpecial, NewInvokeSpecial, InvokeInterface];
        fields.into_iter().chain(methods).find(|&kind| kind as u8 == number)
    }
}

/// Whether modified UTF-8 is ASCII, which it nearly always is.
fn is_plain(bytes: &[u8]) -> bool {
    // The sign bit is set by a byte of zero or above 127. With no early exit, the loop vectorizes.
    bytes.iter().fold(0, |seen, &byte| seen | byte | byte.wrapping_sub(1)) < 0x80
}

fn wrong<T>(index: u16, expected: &'static str) -> Result<T> {
    Err(FormatError::Constant { index, expected })
}

impl ConstantPool {
    /// Reads the count and the entries.
    pub fn read(input: &mut Cursor<'_>) -> Result<ConstantPool> {
        let count = usize::from(input.u16()?);
        let mut pool = ConstantPool { entries: Vec::with_capacity(count), ..ConstantPool::default() };
        let mut text = Vec::with_capacity(input.remaining().min(count * 24));
        pool.entries.push(Entry::Unusable);
        while pool.entries.len() < count {
            let index = pool.entries.len() as u16;
            let entry = match input.u8()? {
                1 => {
                    let (start, length) = (text.len(), input.u16()?);
                    text.extend_from_slice(input.take(length.into())?);
                    Entry::text(start..text.len())?
                }
                3 => Entry::Integer(input.u32()?),
                4 => Entry::Float(input.u32()?),
                5 => Entry::Long(input.u32()?),
                6 => Entry::Double(input.u32()?),
                7 => Entry::Class(input.u16()?),
                8 => Entry::String(input.u16()?),
                9 => Entry::Field(input.u16()?, input.u16()?),
                10 => Entry::Method(input.u16()?, input.u16()?),
                11 => Entry::InterfaceMethod(input.u16()?, input.u16()?),
                12 => Entry::NameAndType(input.u16()?, input.u16()?),
                15 => match ReferenceKind::from_number(input.u8()?) {
                    Some(kind) => Entry::MethodHandle(kind, input.u16()?),
                    None => return wrong(index, "a known kind of method handle"),
                },
                16 => Entry::MethodType(input.u16()?),
                17 => Entry::Dynamic(input.u16()?, input.u16()?),
                18 => Entry::InvokeDynamic(input.u16()?, input.u16()?),
                19 => Entry::Module(input.u16()?),
                20 => Entry::Package(input.u16()?),
                tag => return Err(malformed!("constant #{index} has the unknown tag {tag}")),
            };
            pool.entries.push(entry);
            if matches!(entry, Entry::Long(..) | Entry::Double(..)) {
                pool.entries.push(Entry::LowHalf(input.u32()?));
            }
        }
        if pool.entries.len() != count {
            return Err(malformed!("the constants do not fit the pool's size of {count}"));
        }
        if !is_plain(&text) {
            text = pool.decode_texts(&text)?;
        }
        text.shrink_to_fit();
        pool.text = String::from_utf8(text).expect("each text is ASCII or has been decoded");
        pool.check_references()?;
        Ok(pool)
    }

    /// Turns the texts into UTF-8, and points their entries at that.
    #[cold]
    fn decode_texts(&mut self, encoded: &[u8]) -> Result<Vec<u8>> {
        let mut text = Vec::with_capacity(encoded.len());
        for (index, entry) in (0..=u16::MAX).zip(&mut self.entries) {
            let Some(bytes) = entry.text_range().map(|range| &encoded[range]) else { continue };
            let start = text.len();
            if is_plain(bytes) {
                text.extend_from_slice(bytes);
            } else {
                let Some(units) = modified_utf8::decode(bytes) else { return wrong(index, "valid modified UTF-8") };
                if modified_utf8::encode(units.iter().copied()).len() != bytes.len() {
                    self.overlong_text.get_or_insert(index);
                }
                let stand_in = |unit: u16| char::from_u32(SURROGATE_STAND_INS + u32::from(unit & 0x7ff));
                let characters = char::decode_utf16(units.iter().copied())
                    .filter_map(|decoded| decoded.map_or_else(|lone| stand_in(lone.unpaired_surrogate()), Some));
                text.extend_from_slice(characters.collect::<String>().as_bytes());
                self.unicode.push((index, units.into()));
            }
            *entry = Entry::text(start..text.len())?;
        }
        Ok(text)
    }

    fn check_references(&self) -> Result<()> {
        use ReferenceKind::*;
        macro_rules! expect {
            ($index:expr, $pattern:pat, $expected:literal) => {
                if !matches!(self.entry($index), $pattern) {
                    return wrong($index, $expected);
                }
            };
        }
        for &entry in &self.entries {
            match entry {
                Entry::Class(text)
                | Entry::String(text)
                | Entry::MethodType(text)
                | Entry::Module(text)
                | Entry::Package(text) => expect!(text, Entry::Utf8 { .. }, "text"),
                Entry::NameAndType(name, descriptor) => {
                    expect!(name, Entry::Utf8 { .. }, "text");
                    expect!(descriptor, Entry::Utf8 { .. }, "text");
                }
                Entry::Field(class, member) | Entry::Method(class, member) | Entry::InterfaceMethod(class, member) => {
                    expect!(class, Entry::Class(_), "a class");
                    expect!(member, Entry::NameAndType(..), "a name and type");
                }
                Entry::Dynamic(_, member) | Entry::InvokeDynamic(_, member) => {
                    expect!(member, Entry::NameAndType(..), "a name and type");
                }
                Entry::MethodHandle(kind, member) => match kind {
                    GetField | GetStatic | PutField | PutStatic => expect!(member, Entry::Field(..), "a field"),
                    InvokeVirtual | NewInvokeSpecial => expect!(member, Entry::Method(..), "a class's method"),
                    InvokeInterface => expect!(member, Entry::InterfaceMethod(..), "an interface's method"),
                    InvokeStatic | InvokeSpecial => {
                        expect!(member, Entry::Method(..) | Entry::InterfaceMethod(..), "a method");
                    }
                },
                _ => {}
            }
        }
        Ok(())
    }

    #[inline]
    fn entry(&self, index: u16) -> Entry {
        self.entries.get(usize::from(index)).copied().unwrap_or(Entry::Unusable)
    }

    /// One more than the highest index: the size of a table with a cell for each constant.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// Every constant with its index.
    pub fn iter(&self) -> impl Iterator<Item = (u16, Constant<'_>)> {
        (1..self.count() as u16).filter_map(|index| Some((index, self.get(index).ok()?)))
    }

    /// The constant at `index`, whatever its kind.
    pub fn get(&self, index: u16) -> Result<Constant<'_>> {
        let join = |high: u32| match self.entry(index + 1) {
            Entry::LowHalf(low) => u64::from(high) << 32 | u64::from(low),
            _ => unreachable!("both halves are read together"),
        };
        Ok(match self.entry(index) {
            Entry::Unusable | Entry::LowHalf(_) => return wrong(index, "in the constant pool"),
            Entry::Utf8 { .. } => Constant::Utf8(self.utf8(index)?),
            Entry::Integer(bits) => Constant::Integer(bits as i32),
            Entry::Float(bits) => Constant::Float(f32::from_bits(bits)),
            Entry::Long(high) => Constant::Long(join(high) as i64),
            Entry::Double(high) => Constant::Double(f64::from_bits(join(high))),
            Entry::Class(name) => Constant::Class(self.utf8(name)?),
            Entry::String(text) => Constant::String(self.utf8(text)?),
            Entry::Field(..) => Constant::Field(self.member(index)?),
            Entry::Method(..) => Constant::Method(self.member(index)?),
            Entry::InterfaceMethod(..) => Constant::InterfaceMethod(self.member(index)?),
            Entry::NameAndType(name, descriptor) => {
                Constant::NameAndType { name: self.utf8(name)?, descriptor: self.utf8(descriptor)? }
            }
            Entry::MethodHandle(..) => Constant::MethodHandle(self.method_handle(index)?),
            Entry::MethodType(descriptor) => Constant::MethodType(self.utf8(descriptor)?),
            Entry::Dynamic(..) => Constant::Dynamic(self.dynamic(index)?),
            Entry::InvokeDynamic(..) => Constant::InvokeDynamic(self.dynamic(index)?),
            Entry::Module(name) => Constant::Module(self.utf8(name)?),
            Entry::Package(name) => Constant::Package(self.utf8(name)?),
        })
    }

    /// A text constant, such as a name or a descriptor.
    #[inline]
    pub fn utf8(&self, index: u16) -> Result<&str> {
        match self.entry(index).text_range() {
            Some(range) => Ok(&self.text[range]),
            None => wrong(index, "text"),
        }
    }

    /// Whether a constant is this text. Most others differ in length, which is known without reading them.
    #[inline]
    pub fn is_text(&self, index: u16, text: &str) -> bool {
        self.entry(index).text_range().is_some_and(|range| self.text.as_bytes()[range] == *text.as_bytes())
    }

    /// The exact UTF-16 value of a string or text constant.
    pub fn string(&self, index: u16) -> Result<Vec<u16>> {
        let text = match self.entry(index) {
            Entry::String(text) => text,
            Entry::Utf8 { .. } => index,
            _ => return wrong(index, "a string"),
        };
        Ok(match self.unicode.binary_search_by_key(&text, |&(index, _)| index) {
            Ok(position) => self.unicode[position].1.to_vec(),
            Err(_) => self.utf8(text)?.bytes().map(u16::from).collect(),
        })
    }

    /// The name of a class constant: an internal name, or an array's descriptor.
    #[inline]
    pub fn class_name(&self, index: u16) -> Result<&str> {
        match self.entry(index) {
            Entry::Class(name) => self.utf8(name),
            _ => wrong(index, "a class"),
        }
    }

    #[inline]
    pub fn name_and_type(&self, index: u16) -> Result<(&str, &str)> {
        match self.entry(index) {
            Entry::NameAndType(name, descriptor) => Ok((self.utf8(name)?, self.utf8(descriptor)?)),
            _ => wrong(index, "a name and type"),
        }
    }

    /// A reference to a field, a method or an interface method.
    pub fn member(&self, index: u16) -> Result<MemberRef<'_>> {
        let (class_index, member, is_interface) = match self.entry(index) {
            Entry::Field(class, member) | Entry::Method(class, member) => (class, member, false),
            Entry::InterfaceMethod(class, member) => (class, member, true),
            _ => return wrong(index, "a field or method"),
        };
        let (name, descriptor) = self.name_and_type(member)?;
        Ok(MemberRef { class_index, class: self.class_name(class_index)?, name, descriptor, is_interface })
    }

    /// A reference to a field.
    pub fn field(&self, index: u16) -> Result<MemberRef<'_>> {
        match self.entry(index) {
            Entry::Field(..) => self.member(index),
            _ => wrong(index, "a field"),
        }
    }

    /// A reference to a method of a class or interface.
    pub fn method(&self, index: u16) -> Result<MemberRef<'_>> {
        match self.entry(index) {
            Entry::Method(..) | Entry::InterfaceMethod(..) => self.member(index),
            _ => wrong(index, "a method"),
        }
    }

    pub fn method_handle(&self, index: u16) -> Result<MethodHandleRef<'_>> {
        match self.entry(index) {
            Entry::MethodHandle(kind, member_index) => {
                Ok(MethodHandleRef { kind, member_index, member: self.member(member_index)? })
            }
            _ => wrong(index, "a method handle"),
        }
    }

    /// A dynamically computed constant or call site.
    pub fn dynamic(&self, index: u16) -> Result<DynamicRef<'_>> {
        match self.entry(index) {
            Entry::Dynamic(bootstrap_method, member) | Entry::InvokeDynamic(bootstrap_method, member) => {
                let (name, descriptor) = self.name_and_type(member)?;
                Ok(DynamicRef { bootstrap_method, name, descriptor })
            }
            _ => wrong(index, "dynamically computed"),
        }
    }

    /// The index of the text that describes a field, method, call site or dynamic constant.
    #[inline]
    pub fn descriptor_index(&self, index: u16) -> Result<u16> {
        use Entry::{Dynamic, Field, InterfaceMethod, InvokeDynamic, Method};
        if let Field(_, of) | Method(_, of) | InterfaceMethod(_, of) | Dynamic(_, of) | InvokeDynamic(_, of) =
            self.entry(index)
            && let Entry::NameAndType(_, descriptor) = self.entry(of)
        {
            return Ok(descriptor);
        }
        wrong(index, "a field, method or call site")
    }

    /// The descriptor of a field, method, call site or dynamic constant.
    #[inline]
    pub fn descriptor(&self, index: u16) -> Result<&str> {
        self.utf8(self.descriptor_index(index)?)
    }

    /// The kind of the value that `ldc` makes of this constant.
    pub fn loadable_kind(&self, index: u16) -> Result<Kind> {
        Ok(match self.entry(index) {
            Entry::Integer(_) => Kind::Int,
            Entry::Float(_) => Kind::Float,
            Entry::Long(..) => Kind::Long,
            Entry::Double(..) => Kind::Double,
            Entry::Class(_) | Entry::String(_) | Entry::MethodHandle(..) | Entry::MethodType(_) => Kind::Reference,
            Entry::Dynamic(..) => descriptor::kind(self.descriptor(index)?),
            _ => return wrong(index, "a loadable constant"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_numbers_and_a_text_that_outgrows_its_encoding_are_read_whole() {
        let lone = vec![0xd800; 20_000];
        let encoded = modified_utf8::encode(lone.iter().copied());
        let long_text = [&[1][..], &(encoded.len() as u16).to_be_bytes(), &encoded].concat();
        let bytes = [&[0, 5][..], &long_text, &[5], &(-2i64 << 31).to_be_bytes(), b"\x01\x00\x04last"].concat();
        let pool = ConstantPool::read(&mut Cursor::new(&bytes, "pool")).unwrap();
        assert_eq!((pool.utf8(1).unwrap().len(), pool.string(1)), (80_000, Ok(lone)));
        assert_eq!(pool.get(2), Ok(Constant::Long(-2 << 31)));
        assert!(pool.get(3).is_err() && pool.is_text(4, "last"));
    }
}
