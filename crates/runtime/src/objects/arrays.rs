//! Arrays. An index out of range or an array of another type is the Rust caller's bug, and panics.

use std::sync::atomic::Ordering::Relaxed;

use sunda_heap::{Request, copy_elements};
use sunda_meta::layout::array;
use sunda_meta::{ClassId, Kind};

use crate::values::OUT_OF_MEMORY;
use crate::{Class, Env, Object, Result, Throw, Value};

/// As on HotSpot.
const MAX_LENGTH: i32 = i32::MAX - 2;

/// A Rust type that is laid out as a Java primitive.
///
/// # Safety
/// It has the size of `KIND`, and each value that Java can store is one of its own.
pub unsafe trait Primitive: Copy + Default {
    const KIND: Kind;
}

macro_rules! primitives {
    ($($type:ty => $kind:ident),*) => {$(
        // SAFETY: the sizes agree; stores to a `boolean` array keep the lowest bit only.
        unsafe impl Primitive for $type {
            const KIND: Kind = Kind::$kind;
        }
    )*};
}

primitives!(bool => Boolean, i8 => Byte, u8 => Byte, u16 => Char, i16 => Short, i32 => Int, i64 => Long, f32 => Float, f64 => Double);

pub(crate) fn check_length(length: i32) -> Result<u32> {
    match length {
        ..0 => Err(Throw::new("java/lang/NegativeArraySizeException", length.to_string())),
        0..=MAX_LENGTH => Ok(length as u32),
        _ => Err(Throw::new(OUT_OF_MEMORY, "Requested array size exceeds VM limit")),
    }
}

impl Env {
    fn array_request(&self, class: ClassId, length: i32) -> Result<Request> {
        let class = self.runtime().class(class);
        assert!(class.is_array(), "{} is not an array class", class.name);
        Ok(Request::array(class.word, check_length(length)?))
    }

    pub fn new_array(&self, array_class: ClassId, length: i32) -> Result<Object> {
        Ok(self.hold(self.allocate(self.array_request(array_class, length)?)?))
    }

    /// An array that never moves.
    pub fn new_pinned_array(&self, array_class: ClassId, length: i32) -> Result<Object> {
        Ok(self.hold(self.allocate(self.array_request(array_class, length)?.pinned())?))
    }

    pub fn new_array_of<T: Primitive>(&self, elements: &[T]) -> Result<Object> {
        let class = self.array_class(self.primitive_class(T::KIND))?;
        let array = self.new_array(class, elements.len().try_into().unwrap_or(i32::MAX))?;
        self.write_array(array, 0, elements);
        Ok(array)
    }

    /// `multianewarray`. The class has at least as many dimensions as there are lengths.
    pub fn new_multi_array(&self, array_class: ClassId, lengths: &[i32]) -> Result<Object> {
        lengths.iter().try_for_each(|&length| check_length(length.min(0)).map(drop))?;
        self.allocate_nested(self.runtime().class(array_class), lengths).map(|array| self.hold(array))
    }

    fn allocate_nested(&self, class: &Class, lengths: &[i32]) -> Result<u32> {
        let component = self.runtime().class(class.component.expect("there is a dimension for each length"));
        let array = self.allocate(Request::array(class.word, check_length(lengths[0])?))?;
        if lengths.len() == 1 {
            return Ok(array);
        }
        self.scope(|| {
            let array = self.hold(array);
            for index in 0..lengths[0] as u32 {
                self.poll()?;
                let row = self.allocate_nested(component, &lengths[1..])?;
                let slot =
                    self.address(array).wrapping_add(array::ELEMENTS as usize + 4 * index as usize).cast::<u32>();
                // SAFETY: the element exists, and no other thread has the array yet.
                unsafe {
                    slot.write(row);
                    sunda_heap::CardTableBarrierSet::record_write(self.runtime().heap.base(), slot);
                }
            }
            Ok(self.reference(Some(array)))
        })
    }

    #[inline]
    #[track_caller]
    pub(super) fn element_kind(&self, array: Object) -> Kind {
        self.runtime().class(self.class_of(array)).element.expect("the object is an array").0
    }

    #[inline]
    #[track_caller]
    pub fn array_length(&self, array: Object) -> usize {
        self.element_kind(array);
        self.word_at(array, array::LENGTH as u32).load(Relaxed) as usize
    }

    /// Where a range of elements starts, until the next safepoint.
    #[inline]
    #[track_caller]
    fn elements(&self, array: Object, kind: Kind, start: usize, count: usize) -> *mut u8 {
        assert_eq!(self.element_kind(array), kind);
        assert!(start.checked_add(count).is_some_and(|end| end <= self.array_length(array)), "elements out of range");
        self.address(array).wrapping_add(array::ELEMENTS as usize + start * kind.bytes() as usize)
    }

    #[track_caller]
    pub fn element(&self, array: Object, index: usize) -> Value {
        let kind = self.element_kind(array);
        // SAFETY: the element exists, and is of this kind.
        unsafe { self.load(self.elements(array, kind, index, 1), kind) }
    }

    /// Panics unless the array may hold `value`.
    #[track_caller]
    pub fn set_element(&self, array: Object, index: usize, value: impl Into<Value>) {
        let (kind, value) = (self.element_kind(array), value.into());
        if let Value::Reference(Some(object)) = value {
            let component = self.runtime().class(self.class_of(array)).component;
            assert!(component.is_some_and(|it| self.is_instance(object, it)), "the array cannot hold the object");
        }
        // SAFETY: the element exists, and may hold the value.
        unsafe { self.store(self.elements(array, kind, index, 1), kind, value) }
    }

    #[track_caller]
    pub fn read_array<T: Primitive>(&self, array: Object, start: usize, into: &mut [T]) {
        let from = self.elements(array, T::KIND, start, into.len());
        // SAFETY: the range exists, and holds `T`s.
        unsafe { copy_elements(into.as_mut_ptr().cast(), from, size_of_val(into)) }
    }

    #[track_caller]
    pub fn write_array<T: Primitive>(&self, array: Object, start: usize, from: &[T]) {
        let to = self.elements(array, T::KIND, start, from.len());
        // SAFETY: the range exists, and holds `T`s.
        unsafe { copy_elements(to, from.as_ptr().cast(), size_of_val(from)) }
    }

    #[track_caller]
    pub fn array_to_vec<T: Primitive>(&self, array: Object) -> Vec<T> {
        let mut elements = vec![T::default(); self.array_length(array)];
        self.read_array(array, 0, &mut elements);
        elements
    }
}
