//! The C types of JNI's parameters and results.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::ptr::NonNull;

use sunda_meta::Kind;
use sunda_runtime::{Env, NativeReference, Result, Throw, Value};

use super::strings::decode_leniently;

/// The C type of a Java type.
pub trait JavaType: Copy + Default {
    const KIND: Kind;

    /// Zero for a value of another kind, since libraries call methods through the function of another result type.
    fn from_value(env: &Env, value: Value) -> Self;

    fn to_value(self, env: &Env) -> Value;
}

macro_rules! java_types {
    ($($type:ty: $kind:ident, |$this:ident| $value:expr, $($variant:ident)|+;)*) => {$(
        impl JavaType for $type {
            const KIND: Kind = Kind::$kind;

            #[inline]
            fn from_value(_: &Env, value: Value) -> Self {
                match value {
                    $(Value::$variant(value) => value as Self,)+
                    _ => Self::default(),
                }
            }

            #[inline]
            fn to_value(self, _: &Env) -> Value {
                let $this = self;
                $value.into()
            }
        }
    )*};
}

java_types! {
    u8: Boolean, |this| i16::from(this), Int;
    i8: Byte, |this| this, Int;
    u16: Char, |this| this, Int;
    i16: Short, |this| this, Int;
    i32: Int, |this| this, Int | Long;
    i64: Long, |this| this, Int | Long;
    f32: Float, |this| this, Float;
    f64: Double, |this| this, Double;
}

impl JavaType for NativeReference {
    const KIND: Kind = Kind::Reference;

    #[inline]
    fn from_value(env: &Env, value: Value) -> Self {
        if let Value::Reference(object) = value { env.new_local_reference(object) } else { Self::NULL }
    }

    #[inline]
    fn to_value(self, env: &Env) -> Value {
        env.resolve(self).into()
    }
}

impl JavaType for () {
    const KIND: Kind = Kind::Void;

    fn from_value(_: &Env, _: Value) {}

    fn to_value(self, _: &Env) -> Value {
        Value::Void
    }
}

/// Null, or a C string in modified UTF-8.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'a>(Option<NonNull<c_char>>, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    pub fn get_bytes(self) -> Option<&'a [u8]> {
        // SAFETY: see the type.
        self.0.map(|first| unsafe { CStr::from_ptr(first.as_ptr()) }.to_bytes())
    }

    pub fn decode(self) -> Option<String> {
        self.get_bytes().map(|bytes| String::from_utf16_lossy(&decode_leniently(bytes)))
    }
}

/// Null, or memory for as many `T` as the function's other arguments say.
#[repr(transparent)]
pub struct Buffer<T>(Option<NonNull<T>>);

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Buffer<T> {
    /// Uninitialized memory, which native code gives back to [`free`](Self::free).
    pub fn allocate(count: usize) -> Result<Self> {
        // SAFETY: any size is valid.
        let memory = NonNull::new(unsafe { libc::malloc((count * size_of::<T>()).max(1)) }.cast());
        memory.map(|memory| Self(Some(memory))).ok_or_else(|| Throw::bare("java/lang/OutOfMemoryError"))
    }

    /// A copy of `elements` that is followed by a zero.
    pub fn copy_terminated(elements: &[T]) -> Result<Self> {
        let buffer = Self::allocate(elements.len() + 1)?;
        // SAFETY: it has that size.
        unsafe { buffer.write_terminated(elements) };
        Ok(buffer)
    }

    pub fn from_address(address: *mut u8) -> Self {
        Self(NonNull::new(address.cast()))
    }

    pub fn as_ptr(&self) -> *mut T {
        self.0.map_or(std::ptr::null_mut(), NonNull::as_ptr)
    }

    /// # Safety
    /// It has `count` initialized elements. A negative `count` is zero.
    pub unsafe fn read(&self, count: i32) -> &[T] {
        // SAFETY: the caller's promise.
        self.0.map_or(&[], |first| unsafe { std::slice::from_raw_parts(first.as_ptr(), count.max(0) as usize) })
    }

    /// # Safety
    /// It is null, or has space for `elements`.
    pub unsafe fn write(&self, elements: &[T]) {
        // SAFETY: the caller's promise.
        self.0.inspect(|first| unsafe { first.as_ptr().copy_from_nonoverlapping(elements.as_ptr(), elements.len()) });
    }

    /// # Safety
    /// It is null, or has space for one more than `elements`.
    pub unsafe fn write_terminated(&self, elements: &[T]) {
        // SAFETY: the caller's promise.
        unsafe {
            self.write(elements);
            self.0.inspect(|first| first.add(elements.len()).write_bytes(0, 1));
        }
    }

    /// # Safety
    /// It is null, or comes from [`allocate`](Self::allocate).
    pub unsafe fn free(self) {
        // SAFETY: the caller's promise.
        unsafe { libc::free(self.as_ptr().cast()) }
    }
}

/// Null, or where a function reports whether its result is a copy.
#[repr(transparent)]
pub struct IsCopy(Buffer<u8>);

impl IsCopy {
    pub fn set(self, is_copy: bool) {
        // SAFETY: see the type.
        unsafe { self.0.write(&[is_copy.into()]) }
    }
}
