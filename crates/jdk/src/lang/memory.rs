//! `jdk.internal.misc.Unsafe`: memory by object and offset, or by address where the object is null.
//!
//! As on any JVM, the caller answers for each address. No address of an object is held across a safepoint.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicI64, fence};

use sunda_heap::{Word, copy_elements};
use sunda_meta::ClassId;
use sunda_meta::layout::array;
use sunda_runtime::{Env, Object, Quick, RawReference, Result, Throw};

use crate::io::holdings::{free_memory, reallocate_memory};
use crate::reflect::allocate;
use crate::reflect::members::field_of;
use crate::support::objects::internal;

type Base = Option<Object>;

natives! {
    "jdk/internal/misc/Unsafe" {
        Free "getBoolean getBooleanVolatile" [env, _: RawReference, base: RawReference, offset: i64] -> bool =>
            get::<u8>(env, base, offset) != 0;
        Free "getByte getByteVolatile" [env, _: RawReference, base: RawReference, offset: i64] -> i8 =>
            get::<u8>(env, base, offset) as i8;
        Free "getChar getCharVolatile" [env, _: RawReference, base: RawReference, offset: i64] -> u16 => get(env, base, offset);
        Free "getShort getShortVolatile" [env, _: RawReference, base: RawReference, offset: i64] -> i16 =>
            get::<u16>(env, base, offset) as i16;
        Free "getInt getIntVolatile" [env, _: RawReference, base: RawReference, offset: i64] -> i32 =>
            get::<u32>(env, base, offset) as i32;
        Free "getLong getLongVolatile" [env, _: RawReference, base: RawReference, offset: i64] -> i64 =>
            get::<u64>(env, base, offset) as i64;
        Free "getFloat getFloatVolatile" [env, _: RawReference, base: RawReference, offset: i64] -> f32 =>
            f32::from_bits(get(env, base, offset));
        Free "getDouble getDoubleVolatile" [env, _: RawReference, base: RawReference, offset: i64] -> f64 =>
            f64::from_bits(get(env, base, offset));
        Free "getReference getReferenceVolatile" [env, _: RawReference, base: RawReference, offset: i64] -> RawReference =>
            get_reference(env, base, offset);
        Free "putBoolean putByte" [env, _: RawReference, base: RawReference, offset: i64, x: i32] -> () =>
            put(env, base, offset, x as u8);
        Free "putChar putShort" [env, _: RawReference, base: RawReference, offset: i64, x: i32] -> () =>
            put(env, base, offset, x as u16);
        Free "putInt" [env, _: RawReference, base: RawReference, offset: i64, x: i32] -> () =>
            put(env, base, offset, x as u32);
        Free "putLong" [env, _: RawReference, base: RawReference, offset: i64, x: i64] -> () =>
            put(env, base, offset, x as u64);
        Free "putFloat" [env, _: RawReference, base: RawReference, offset: i64, x: f32] -> () =>
            put(env, base, offset, x.to_bits());
        Free "putDouble" [env, _: RawReference, base: RawReference, offset: i64, x: f64] -> () =>
            put(env, base, offset, x.to_bits());
        Free "putReference" [env, _: RawReference, base: RawReference, offset: i64, x: RawReference] -> () =>
            put_reference(env, base, offset, x);
        Free "putBooleanVolatile putByteVolatile" [env, _: RawReference, base: RawReference, offset: i64, x: i32] -> () =>
            { put(env, base, offset, x as u8); fence(SeqCst) };
        Free "putCharVolatile putShortVolatile" [env, _: RawReference, base: RawReference, offset: i64, x: i32] -> () =>
            { put(env, base, offset, x as u16); fence(SeqCst) };
        Free "putIntVolatile" [env, _: RawReference, base: RawReference, offset: i64, x: i32] -> () =>
            { put(env, base, offset, x as u32); fence(SeqCst) };
        Free "putLongVolatile" [env, _: RawReference, base: RawReference, offset: i64, x: i64] -> () =>
            { put(env, base, offset, x as u64); fence(SeqCst) };
        Free "putFloatVolatile" [env, _: RawReference, base: RawReference, offset: i64, x: f32] -> () =>
            { put(env, base, offset, x.to_bits()); fence(SeqCst) };
        Free "putDoubleVolatile" [env, _: RawReference, base: RawReference, offset: i64, x: f64] -> () =>
            { put(env, base, offset, x.to_bits()); fence(SeqCst) };
        Free "putReferenceVolatile" [env, _: RawReference, base: RawReference, offset: i64, x: RawReference] -> () =>
            { put_reference(env, base, offset, x); fence(SeqCst) };
        Free "compareAndSetInt" [env, _: RawReference, base: RawReference, offset: i64, old: i32, new: i32] -> bool =>
            exchange_int(env.get_address(base, offset), old, new) == old;
        Free "compareAndExchangeInt" [env, _: RawReference, base: RawReference, offset: i64, old: i32, new: i32] -> i32 =>
            exchange_int(env.get_address(base, offset), old, new);
        Free "compareAndSetLong" [env, _: RawReference, base: RawReference, offset: i64, old: i64, new: i64] -> bool =>
            exchange_long(env.get_address(base, offset), old, new) == old;
        Free "compareAndExchangeLong" [env, _: RawReference, base: RawReference, offset: i64, old: i64, new: i64] -> i64 =>
            exchange_long(env.get_address(base, offset), old, new);
        Free "compareAndSetReference" [env, _: RawReference, base: RawReference, offset: i64, old: RawReference, new: RawReference] -> bool =>
            exchange_reference(env, env.get_address(base, offset), old, new) == old;
        Free "compareAndExchangeReference" [env, _: RawReference, base: RawReference, offset: i64, old: RawReference, new: RawReference] -> RawReference =>
            exchange_reference(env, env.get_address(base, offset), old, new);
        Free "fullFence" [] -> () => fence(SeqCst);
        // x86 keeps these orders by itself.
        Free "loadFence storeFence" [] -> () => ();

        Free "allocateMemory0" (env, _: (), bytes: i64) => reallocate(env, (), 0, bytes)?;
        Free "reallocateMemory0" => reallocate;
        Free "freeMemory0" => free;
        Free "setMemory0" => fill;
        Free "copyMemory0" (env, _: (), from: Base, start: i64, to: Base, offset: i64, bytes: i64) =>
            copy(env, (), from, start, to, offset, bytes, 1)?;
        Free "copySwapMemory0" => copy;

        Free "arrayBaseOffset0" (env, _: (), class: ClassId) => element_bytes(env, class).map(|_| array::ELEMENTS)?;
        Free "arrayIndexScale0" (env, _: (), class: ClassId) => element_bytes(env, class)?;
        Free "objectFieldOffset0 staticFieldOffset0" (env, _: (), field: Object) =>
            i64::from(field_of(env, field)?.offset);
        Free "objectFieldOffset1" (env, _: (), class: ClassId, name: String) =>
            i64::from(env.classes().find_field(class, &name).ok_or_else(|| internal(name))?.offset);
        Free "staticFieldBase0" (env, _: (), field: Object) => env.mirror(field_of(env, field)?.holder);
        Free "ensureClassInitialized0" (env, _: (), class: ClassId) => env.initialize(class)?;
        Free "shouldBeInitialized0" (env, _: (), class: ClassId) => !env.classes().is_initialized(class);
        Free "allocateInstance" (env, _: (), class: ClassId) => allocate(env, class)?;
        Free "throwException" (env, _: (), exception: Object) => Err::<(), _>(env.throw(exception))?;
    }
}

fn address(env: &Env, base: Base, offset: i64) -> *mut u8 {
    base.map_or(offset as *mut u8, |object| env.address(object).wrapping_offset(offset as isize))
}

fn get<T: Word>(env: Quick<'_>, base: RawReference, offset: i64) -> T {
    // SAFETY: the caller of `Unsafe` vouches that such a value is there.
    unsafe { T::load(env.get_address(base, offset)) }
}

fn get_reference(env: Quick<'_>, base: RawReference, offset: i64) -> RawReference {
    // SAFETY: the caller of `Unsafe` vouches that the slot holds a reference.
    unsafe { RawReference::from_bits(get(env, base, offset)) }
}

fn put<T: Word>(env: Quick<'_>, base: RawReference, offset: i64, value: T) {
    // SAFETY: the caller of `Unsafe` vouches that such a value belongs there.
    unsafe { value.store(env.get_address(base, offset)) }
}

fn put_reference(env: Quick<'_>, base: RawReference, offset: i64, value: RawReference) {
    put(env, base, offset, value.to_bits());
    // SAFETY: a reference's slot is in the heap.
    unsafe { sunda_heap::CardTableBarrierSet::record_write(env.get_heap_base(), env.get_address(base, offset).cast()) }
}

/// This and its kin give the value that was found.
fn exchange_int(slot: *mut u8, old: i32, new: i32) -> i32 {
    // SAFETY: the caller of `Unsafe` vouches for an aligned slot of this size.
    unsafe { AtomicI32::from_ptr(slot.cast()) }.compare_exchange(old, new, SeqCst, SeqCst).unwrap_or_else(|found| found)
}

fn exchange_long(slot: *mut u8, old: i64, new: i64) -> i64 {
    // SAFETY: the caller of `Unsafe` vouches for an aligned slot of this size.
    unsafe { AtomicI64::from_ptr(slot.cast()) }.compare_exchange(old, new, SeqCst, SeqCst).unwrap_or_else(|found| found)
}

fn exchange_reference(env: Quick<'_>, slot: *mut u8, old: RawReference, new: RawReference) -> RawReference {
    // SAFETY: a reference's slot is in the heap. No collection comes between the mark and the store.
    unsafe { sunda_heap::CardTableBarrierSet::record_write(env.get_heap_base(), slot.cast()) };
    let found = exchange_int(slot, old.to_bits() as i32, new.to_bits() as i32);
    // SAFETY: the caller of `Unsafe` vouches that the slot holds a reference.
    unsafe { RawReference::from_bits(found as u32) }
}

fn reallocate(env: &Env, _: (), address: i64, bytes: i64) -> Result<i64> {
    // SAFETY: the caller of `Unsafe` passes zero or an address that this function gave.
    Ok(unsafe { reallocate_memory(env, address, bytes as u64) })
}

fn free(env: &Env, _: (), address: i64) -> Result<()> {
    // SAFETY: the caller of `Unsafe` passes an address that `reallocate` gave.
    unsafe { free_memory(env, address) };
    Ok(())
}

fn fill(env: &Env, _: (), base: Base, offset: i64, bytes: i64, value: i32) -> Result<()> {
    // A fill is a series of copies, so that it splits no element either.
    let (start, bytes, pattern) = (address(env, base, offset), bytes as usize, [value as u8; 512]);
    for done in (0..bytes).step_by(pattern.len()) {
        // SAFETY: the caller of `Unsafe` vouches for the range.
        unsafe { copy_elements(start.add(done), pattern.as_ptr(), pattern.len().min(bytes - done)) };
    }
    Ok(())
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn copy(env: &Env, _: (), from: Base, start: i64, to: Base, offset: i64, bytes: i64, swapped: i64) -> Result<()> {
    let (to, from, bytes) = (address(env, to, offset), address(env, from, start), bytes as usize);
    // SAFETY: the caller of `Unsafe` vouches for both ranges, which may overlap.
    unsafe {
        match swapped {
            2 => copy_swapped(to, from, bytes, u16::swap_bytes),
            4 => copy_swapped(to, from, bytes, u32::swap_bytes),
            8 => copy_swapped(to, from, bytes, u64::swap_bytes),
            _ => copy_elements(to, from, bytes),
        }
    }
    Ok(())
}

/// Swaps in a private buffer, so that the target never holds an element in the wrong byte order.
///
/// # Safety
/// As for [`copy_elements`].
unsafe fn copy_swapped<T: Copy + Default>(to: *mut u8, from: *const u8, bytes: usize, swap: impl Fn(T) -> T) {
    let mut buffer = [T::default(); 128];
    let (step, is_forward) = (size_of_val(&buffer), to.addr().wrapping_sub(from.addr()) >= bytes);
    for done in (0..bytes).step_by(step) {
        let count = step.min(bytes - done);
        let offset = if is_forward { done } else { bytes - done - count };
        // SAFETY: the caller's promise, and the direction overwrites only what has been read.
        unsafe {
            copy_elements(buffer.as_mut_ptr().cast(), from.add(offset), count);
            buffer[..count / size_of::<T>()].iter_mut().for_each(|element| *element = swap(*element));
            copy_elements(to.add(offset), buffer.as_ptr().cast(), count);
        }
    }
}

fn element_bytes(env: &Env, class: ClassId) -> Result<i32> {
    let element = env.runtime().class(class).element;
    element.map(|(kind, _)| kind.bytes() as i32).ok_or_else(|| Throw::bare("java/lang/IllegalArgumentException"))
}
