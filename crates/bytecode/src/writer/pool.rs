//! A constant pool under construction, in which each entry appears once.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use sunda_classfile::modified_utf8;

/// The tags of JVMS 4.4.
#[derive(Clone, Copy)]
pub enum Tag {
    Utf8 = 1,
    Integer = 3,
    Float = 4,
    Long = 5,
    Double = 6,
    Class = 7,
    String = 8,
    Field = 9,
    Method = 10,
    InterfaceMethod = 11,
    NameAndType = 12,
}

pub struct PoolWriter {
    pub bytes: Vec<u8>,
    /// One more than the last index, as in a class file.
    pub count: usize,
    /// The range in `bytes` and the index of each entry.
    entries: HashTable<(Range<usize>, u16)>,
}

impl PoolWriter {
    pub fn new() -> Self {
        Self { bytes: Vec::with_capacity(512), count: 1, entries: HashTable::with_capacity(32) }
    }

    /// Returns the index of the entry that consists of `tag` and `parts`.
    pub fn add(&mut self, tag: Tag, parts: &[&[u8]]) -> u16 {
        let start = self.bytes.len();
        self.bytes.push(tag as u8);
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        let (bytes, range) = (&self.bytes, start..self.bytes.len());
        let hash = |range: &Range<usize>| FxBuildHasher.hash_one(&bytes[range.clone()]);
        let key = hash(&range);
        if let Some(&(_, index)) = self.entries.find(key, |entry| bytes[entry.0.clone()] == bytes[start..]) {
            self.bytes.truncate(start);
            return index;
        }
        let index = self.count as u16;
        self.entries.insert_unique(key, (range, index), |entry| hash(&entry.0));
        self.count += if matches!(tag, Tag::Long | Tag::Double) { 2 } else { 1 };
        index
    }

    pub fn add_utf16(&mut self, units: impl IntoIterator<Item = u16>) -> u16 {
        self.add_encoded(&modified_utf8::encode(units))
    }

    pub fn add_text(&mut self, text: &str) -> u16 {
        if text.is_ascii() && !text.contains('\0') {
            self.add_encoded(text.as_bytes())
        } else {
            self.add_utf16(text.encode_utf16())
        }
    }

    fn add_encoded(&mut self, bytes: &[u8]) -> u16 {
        self.add(Tag::Utf8, &[&(bytes.len() as u16).to_be_bytes(), bytes])
    }

    pub fn add_class(&mut self, name: &str) -> u16 {
        let name = self.add_text(name);
        self.add(Tag::Class, &[&name.to_be_bytes()])
    }

    pub fn add_member(&mut self, tag: Tag, class: &str, name: &str, descriptor: &str) -> u16 {
        let (name, descriptor, class) = (self.add_text(name), self.add_text(descriptor), self.add_class(class));
        let name_and_type = self.add(Tag::NameAndType, &[&name.to_be_bytes(), &descriptor.to_be_bytes()]);
        self.add(tag, &[&class.to_be_bytes(), &name_and_type.to_be_bytes()])
    }
}
