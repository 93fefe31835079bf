//! Arrays that Rust and Java both use in place.

use std::fmt;
use std::ptr::NonNull;

use sunda_meta::layout::array;

use crate::{Element, Engine, Error, Object, Result};

/// A primitive array of Java that never moves, so that Rust reads and writes it with no copy and no call.
///
/// Java's threads may use it at the same time, so Rust sees its elements as atomics; relaxed loads and stores cost what
/// plain ones do. A `float` or `double` is its bits. The array keeps its engine alive.
///
/// ```
/// use std::sync::atomic::Ordering::Relaxed;
///
/// let engine = sunda::Engine::builder().build()?;
/// let numbers = engine.shared_array::<i32>(3)?;
/// numbers.write(0, &[3, 1, 2]);
/// engine.function::<(&sunda::Object,), ()>("java.util.Arrays", "sort(int[])")?.call((numbers.object(),))?;
/// assert_eq!(numbers.to_vec(), [1, 2, 3]);
/// assert_eq!(numbers.elements()[2].load(Relaxed), 3);
/// # Ok::<(), sunda::Error>(())
/// ```
pub struct SharedArray<T: Element> {
    elements: NonNull<[T::Atomic]>,
    object: Object,
    _engine: Engine,
}

// SAFETY: the pointer is only ever used as a shared slice of atomics.
unsafe impl<T: Element> Send for SharedArray<T> {}
// SAFETY: likewise.
unsafe impl<T: Element> Sync for SharedArray<T> {}

impl Engine {
    /// A new array of zeros, whose first element lies on a 64-byte boundary.
    pub fn shared_array<T: Element>(&self, length: usize) -> Result<SharedArray<T>> {
        let count = i32::try_from(length).map_err(|_| Error::Mismatch("the array is too long".into()))?;
        self.enter(|context| {
            let env = context.env;
            let class = env.array_class(env.primitive_class(T::KIND));
            let object = context.catch(class.and_then(|class| env.new_pinned_array(class, count)))?;
            let first =
                NonNull::new(env.address(object).wrapping_add(array::ELEMENTS as usize)).expect("it is in the heap");
            let elements = NonNull::slice_from_raw_parts(first.cast(), length);
            Ok(SharedArray { elements, object: context.keep(object), _engine: self.clone() })
        })
    }
}

impl<T: Element> SharedArray<T> {
    /// The array as Java sees it.
    pub fn object(&self) -> &Object {
        &self.object
    }

    /// The array as Rust sees it.
    pub fn elements(&self) -> &[T::Atomic] {
        // SAFETY: the array is pinned, its handle keeps it alive, and the engine keeps its memory mapped. Java writes
        // whole elements, and only zero or one to a `boolean`.
        unsafe { self.elements.as_ref() }
    }

    /// Overwrites the elements from `start` on.
    ///
    /// # Panics
    /// If they reach past the end.
    pub fn write(&self, start: usize, values: &[T]) {
        self.elements()[start..][..values.len()].iter().zip(values).for_each(|(element, value)| value.store(element));
    }

    /// A copy of the elements.
    pub fn to_vec(&self) -> Vec<T> {
        self.elements().iter().map(T::load).collect()
    }
}

impl<T: Element> Clone for SharedArray<T> {
    fn clone(&self) -> Self {
        Self { elements: self.elements, object: self.object.clone(), _engine: self._engine.clone() }
    }
}

impl<T: Element> fmt::Debug for SharedArray<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "SharedArray({}[{}])", T::KIND, self.elements.len())
    }
}
