//! `System.arraycopy` and `Object.clone`. The work is done on raw references, for leaves and other natives alike; the
//! latter add collections and exceptions.

use sunda_heap::{Request, Word, copy_elements, copy_references};
use sunda_meta::Kind;
use sunda_meta::layout::{array, object, record};

use super::quick::{Quick, RawReference};
use crate::classes::IS_CLONEABLE;
use crate::{Class, Env, Object, Result, Throw};

/// Why `System.arraycopy` throws.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyError {
    /// An argument is null or no array, or the two hold different kinds.
    Kinds,
    Bounds,
    /// The target cannot hold an element. Those before it have been copied.
    Element,
}

impl Quick<'_> {
    /// `System.arraycopy`.
    #[inline]
    pub fn array_copy(
        self,
        from: RawReference,
        from_index: i32,
        to: RawReference,
        to_index: i32,
        length: i32,
    ) -> Result<(), CopyError> {
        let (from, to) = (from.0, to.0);
        let (source, target) = self.class_word(from).zip(self.class_word(to)).ok_or(CopyError::Kinds)?;
        let (element, width) = (self.record(target, record::ELEMENT_CLASS), self.element_bytes(source));
        let holds_references = element != 0 && self.record(source, record::ELEMENT_CLASS) != 0;
        if width == 0 || source != target && !holds_references {
            return Err(CopyError::Kinds);
        }
        let count = usize::try_from(length).map_err(|_| CopyError::Bounds)?;
        let locate = |array, index: i32| {
            let index = usize::try_from(index).ok()?;
            let is_within = index + count <= self.word(array, array::LENGTH as usize)? as usize;
            is_within.then(|| self.at(array, array::ELEMENTS as usize + index * width))
        };
        let (first, destination) = locate(from, from_index).zip(locate(to, to_index)).ok_or(CopyError::Bounds)?;
        let base = self.0.runtime().heap.base();
        // SAFETY: both ranges exist. A checked element is read once, so the target gets the value that was checked.
        unsafe {
            if !holds_references {
                copy_elements(destination, first, count * width);
            } else if self.is_subtype(source, target) {
                copy_references(destination, first, count * width, base);
            } else {
                sunda_heap::CardTableBarrierSet::record_writes(base, destination.cast(), count);
                for offset in (0..count).map(|index| index * width) {
                    let value = u32::load(first.add(offset));
                    if self.class_word(value).is_some_and(|class| class != element && !self.is_subtype(class, element))
                    {
                        return Err(CopyError::Element);
                    }
                    value.store(destination.add(offset));
                }
            }
        }
        Ok(())
    }

    /// `Object.clone`.
    #[inline]
    pub fn clone_object(self, original: RawReference) -> Option<RawReference> {
        let class = self.class_word(original.0).filter(|&class| self.record(class, IS_CLONEABLE) != 0)?;
        let copy = self.allocate(Request::array(class, self.array_length(original).unwrap_or(0)))?;
        Some(RawReference::new(self.fill_clone(original.0, copy)))
    }

    /// Returns `copy`, a new object of the class and length of `original`.
    #[inline]
    fn fill_clone(self, original: u32, copy: u32) -> u32 {
        let header = object::HEADER_BYTES as usize;
        // SAFETY: both objects have this size, and a new object needs no card marks.
        unsafe {
            let bytes = self.0.runtime().heap.object_bytes(copy) as usize;
            copy_elements(self.at(copy, header), self.at(original, header), bytes - header);
        }
        copy
    }
}

impl Env {
    /// A shallow copy, whether or not the class is `Cloneable`.
    pub fn clone_object(&self, original: Object) -> Result<Object> {
        let runtime = self.runtime();
        let class = runtime.class(self.class_of(original));
        if class.id == runtime.core().class {
            return Err(Throw::new("java/lang/CloneNotSupportedException", class.java_name()));
        }
        let length = class.element.map_or(0, |_| self.array_length(original) as u32);
        let copy = self.allocate(Request::array(class.word, length))?;
        Ok(self.hold(Quick(self).fill_clone(self.reference(Some(original)), copy)))
    }

    /// `System.arraycopy`, with HotSpot's messages.
    pub fn array_copy(&self, from: Object, from_index: i32, to: Object, to_index: i32, length: i32) -> Result<()> {
        let [source, target] = [from, to].map(|array| RawReference::new(self.reference(Some(array))));
        let Err(error) = Quick(self).array_copy(source, from_index, target, to_index, length) else { return Ok(()) };
        let (exception, message) = match error {
            CopyError::Bounds => (
                "java/lang/ArrayIndexOutOfBoundsException",
                self.describe_bounds([("source", from, from_index), ("destination", to, to_index)], length),
            ),
            CopyError::Kinds | CopyError::Element => {
                ("java/lang/ArrayStoreException", self.describe_mismatch(from, to))
            }
        };
        Err(Throw::new(exception, format!("arraycopy: {message}")))
    }

    fn describe_bounds(&self, ranges: [(&str, Object, i32); 2], length: i32) -> String {
        let describe = |array| format!("{}[{}]", describe_kind(self.element_kind(array)), self.array_length(array));
        if let Some((role, array, index)) = ranges.into_iter().find(|range| range.2 < 0) {
            return format!("{role} index {index} out of bounds for {}", describe(array));
        }
        let ends = ranges.map(|(role, array, index)| (role, array, i64::from(index) + i64::from(length)));
        match ends.into_iter().find(|&(_, array, end)| length >= 0 && end > self.array_length(array) as i64) {
            Some((role, array, end)) => format!("last {role} index {end} out of bounds for {}", describe(array)),
            None => format!("length {length} is negative"),
        }
    }

    fn describe_mismatch(&self, from: Object, to: Object) -> String {
        let runtime = self.runtime();
        let [source, target] = [from, to].map(|array| runtime.class(self.class_of(array)));
        let name_component = |class: &Class| runtime.class(class.component.unwrap_or(class.id)).java_name();
        match (source.element, target.element) {
            (None, _) => format!("source type {} is not an array", source.java_name()),
            (_, None) => format!("destination type {} is not an array", target.java_name()),
            (Some((from, _)), Some((to, _))) if from != to => {
                format!("type mismatch: can not copy {}[] into {}[]", describe_kind(from), describe_kind(to))
            }
            _ if runtime.classes.is_subtype(target.id, source.id) => format!(
                "element type mismatch: can not cast one of the elements of {}[] to the type of the destination array, {}",
                name_component(source),
                name_component(target)
            ),
            _ => format!("type mismatch: can not copy {}[] into {}[]", name_component(source), name_component(target)),
        }
    }
}

fn describe_kind(kind: Kind) -> &'static str {
    if kind == Kind::Reference { "object array" } else { kind.java_name() }
}
