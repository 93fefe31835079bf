//! How the hottest natives are called: as C functions of raw arguments, without a frame, handles or a safepoint.

use std::sync::atomic::AtomicU32;

use sunda_heap::copy_elements;
use sunda_runtime::{Leaf, Quick, RawReference};

/// Fills `buffer` from index `start` of `array` on, if that has those elements.
pub fn read_elements<T: Copy>(env: Quick<'_>, array: RawReference, start: i32, buffer: &mut [T]) -> Option<()> {
    let first = env.locate_elements::<T>(array, start, buffer.len().try_into().ok()?)?;
    // SAFETY: the range is checked, and the array does not move during a leaf.
    unsafe { copy_elements(buffer.as_mut_ptr().cast(), first.cast(), size_of_val(buffer)) };
    Some(())
}

/// The reverse of [`read_elements`].
pub fn write_elements<T: Copy>(env: Quick<'_>, array: RawReference, start: i32, buffer: &[T]) -> Option<()> {
    let first = env.locate_elements::<T>(array, start, buffer.len().try_into().ok()?)?;
    // SAFETY: the range is checked, and the array does not move during a leaf.
    unsafe { copy_elements(first.cast(), buffer.as_ptr().cast(), size_of_val(buffer)) };
    Some(())
}

/// The first `length` elements of an `int[]`, if it has them.
pub fn get_ints(env: Quick<'_>, array: RawReference, length: i32) -> Option<&[AtomicU32]> {
    // SAFETY: the range is checked, and the array does not move during a leaf.
    env.locate_elements(array, 0, length).map(|first| unsafe { std::slice::from_raw_parts(first, length as usize) })
}

/// What a leaf may give. `None` has the method's ordinary native run.
pub trait Outcome: Sized {
    const MAY_DECLINE: bool = false;
    type Register;
    fn register(self) -> Self::Register;
}

macro_rules! outcomes {
    ($($type:ty => $register:ty: |$value:pat_param| $conversion:expr,)*) => {
        $(impl Outcome for $type {
            type Register = $register;
            fn register(self) -> $register {
                let $value = self;
                $conversion
            }
        })*
    };
}

outcomes! {
    () => u64: |()| 0,
    bool => u64: |value| value.into(),
    i8 => u64: |value| i32::from(value).register(),
    i16 => u64: |value| i32::from(value).register(),
    u16 => u64: |value| value.into(),
    i32 => u64: |value| (value as u32).into(),
    i64 => i64: |value| value,
    f32 => f32: |value| value,
    f64 => f64: |value| value,
    RawReference => u64: |value| value.to_bits().into(),
}

impl<T: Outcome<Register = u64>> Outcome for Option<T> {
    const MAY_DECLINE: bool = true;
    type Register = u64;
    fn register(self) -> u64 {
        self.map_or(Leaf::DECLINED, T::register)
    }
}
