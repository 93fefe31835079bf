//! Strings: Latin-1 bytes where that is enough, else UTF-16 in the machine's byte order.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use sunda_heap::Request;
use sunda_meta::Kind;
use sunda_meta::layout::array;

use super::interning::InternedStrings;
use crate::{Env, Object, Result};

const LATIN1: i32 = 0;
const UTF16: i32 = 1;

fn units(bytes: &[u8]) -> impl Iterator<Item = u16> {
    bytes.as_chunks().0.iter().map(|&pair| u16::from_ne_bytes(pair))
}

fn widen(bytes: &[u8], coder: i32) -> Vec<u16> {
    if coder == LATIN1 { bytes.iter().copied().map(u16::from).collect() } else { units(bytes).collect() }
}

impl Env {
    pub fn new_string(&self, text: &str) -> Result<Object> {
        match text.is_ascii() {
            true => self.string_of_bytes(text.as_bytes(), LATIN1),
            false => self.new_string_utf16(&text.encode_utf16().collect::<Vec<_>>()),
        }
    }

    pub fn new_string_utf16(&self, units: &[u16]) -> Result<Object> {
        match units.iter().map(|&unit| u8::try_from(unit).ok()).collect::<Option<Vec<_>>>() {
            Some(bytes) => self.string_of_bytes(&bytes, LATIN1),
            None => self.string_of_bytes(&units.iter().flat_map(|unit| unit.to_ne_bytes()).collect::<Vec<_>>(), UTF16),
        }
    }

    fn string_of_bytes(&self, bytes: &[u8], coder: i32) -> Result<Object> {
        let runtime = self.runtime();
        let core = runtime.core();
        // Its methods read `COMPACT_STRINGS`, so no instance may reach Java code before this.
        if self.may_run_java() {
            self.initialize(core.string)?;
        }
        let value = self.new_array_of(bytes)?;
        let string = self.hold(self.allocate(Request::instance(runtime.class(core.string).word))?);
        self.set(string, core.string_value, value);
        self.set(string, core.string_coder, coder);
        Ok(string)
    }

    /// A string that a full heap does not prevent. What is not Latin-1 becomes `?`.
    pub(crate) fn new_immortal_string(&self, text: &str) -> Option<Object> {
        let core = self.runtime().core();
        let bytes: Vec<u8> = text.chars().map(|letter| u8::try_from(letter).unwrap_or(b'?')).collect();
        let class = self.array_class(self.primitive_class(Kind::Byte)).ok()?;
        let value = self.new_immortal(class, bytes.len() as u32)?;
        self.write_array(value, 0, &bytes);
        let string = self.new_immortal(core.string, 0)?;
        self.set(string, core.string_value, value);
        Some(string)
    }

    /// Lends a string's bytes, with their coder.
    fn with_contents<R>(&self, string: Object, work: impl FnOnce(&[u8], i32) -> R) -> R {
        let core = self.runtime().core();
        let place = |value| (self.address(value).wrapping_add(array::ELEMENTS as usize), self.array_length(value));
        let value = self.run_in_scope(|| self.get(string, core.string_value).reference().map(place));
        // SAFETY: nothing writes a string's array, and no `work` in this file passes a safepoint.
        let bytes = value.map_or(&[][..], |(first, length)| unsafe { std::slice::from_raw_parts(first, length) });
        work(bytes, self.get(string, core.string_coder).int())
    }

    pub fn string_utf16(&self, string: Object) -> Vec<u16> {
        self.with_contents(string, widen)
    }

    /// The number of UTF-16 code units.
    pub fn get_string_length(&self, string: Object) -> usize {
        self.with_contents(string, |bytes, coder| bytes.len() >> coder)
    }

    /// `None` if `range` exceeds the string.
    pub fn read_string_region(&self, string: Object, range: std::ops::Range<usize>) -> Option<Vec<u16>> {
        self.with_contents(string, |bytes, coder| {
            Some(widen(bytes.get(range.start << coder..range.end << coder)?, coder))
        })
    }

    /// A lone surrogate becomes U+FFFD.
    pub fn string(&self, string: Object) -> String {
        self.with_contents(string, |bytes, coder| match coder {
            LATIN1 if bytes.is_ascii() => String::from_utf8_lossy(bytes).into_owned(),
            LATIN1 => bytes.iter().copied().map(char::from).collect(),
            _ => char::decode_utf16(units(bytes)).map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)).collect(),
        })
    }

    fn find_interned(&self, table: &InternedStrings, hash: u32, bytes: &[u8], coder: i32) -> Option<Object> {
        let is_it =
            |known| self.scope(|| self.with_contents(self.hold(known), |own, its| own == bytes && its == coder));
        table.find(hash, is_it).map(|known| self.hold(known))
    }

    /// `String.intern`. The table does not keep a string alive.
    pub fn intern(&self, string: Object) -> Object {
        let table = &mut *self.runtime().roots.interned.lock();
        self.with_contents(string, |bytes, coder| {
            let hash = hash_of(bytes);
            self.find_interned(table, hash, bytes, coder).unwrap_or_else(|| {
                table.insert(hash, self.reference(Some(string)));
                string
            })
        })
    }

    /// The interned string with this text, which is made only if there is none.
    pub fn interned(&self, text: &str) -> Result<Object> {
        let find = |bytes| self.find_interned(&self.runtime().roots.interned.lock(), hash_of(bytes), bytes, LATIN1);
        let known = text.is_ascii().then(|| find(text.as_bytes())).flatten();
        known.map_or_else(|| Ok(self.intern(self.new_string(text)?)), Ok)
    }
}

fn hash_of(bytes: &[u8]) -> u32 {
    FxBuildHasher.hash_one(bytes) as u32
}
