//! Creating arrays and reaching their elements.

use sunda_heap::copy_elements;
use sunda_meta::Kind;
use sunda_meta::layout::array;
use sunda_runtime::{Env, NativeReference, Object, Result, Throw};

use super::types::{Buffer, IsCopy, JavaType};
use super::{Jni, require_class, require_object};

const OUT_OF_BOUNDS: &str = "java/lang/ArrayIndexOutOfBoundsException";

// The modes of a release. Zero copies back and frees.
const COMMIT: i32 = 1;
const ABORT: i32 = 2;

#[inline]
fn read_length(env: &Env, array: Object) -> usize {
    // SAFETY: JNI requires an array in each function of this file.
    unsafe { env.read_array_length(array) as usize }
}

pub extern "C" fn get_length(jni: Jni, array: NativeReference) -> i32 {
    jni.access(|env| Ok(read_length(env, require_object(env, array)?) as i32))
}

pub extern "C" fn new_object_array(
    jni: Jni,
    length: i32,
    element_class: NativeReference,
    initial: NativeReference,
) -> NativeReference {
    jni.create(|env| {
        let element_class = require_class(env, element_class)?;
        env.initialize(element_class)?;
        let array = env.new_array(env.array_class(element_class)?, length)?;
        if let Some(initial) = env.resolve(initial) {
            (0..length).try_for_each(|index| store_element(env, array, index, Some(initial)))?;
        }
        Ok(array)
    })
}

fn check_index(env: &Env, array: Object, index: i32) -> Result<usize> {
    let length = read_length(env, array);
    let checked = usize::try_from(index).ok().filter(|&index| index < length);
    checked.ok_or_else(|| Throw::new(OUT_OF_BOUNDS, format!("Index {index} out of bounds for length {length}")))
}

pub extern "C" fn get_element(jni: Jni, array: NativeReference, index: i32) -> NativeReference {
    jni.access(|env| {
        let array = require_object(env, array)?;
        Ok(JavaType::from_value(env, env.element(array, check_index(env, array, index)?)))
    })
}

fn store_element(env: &Env, array: Object, index: i32, value: Option<Object>) -> Result<()> {
    let (checked, class) = (check_index(env, array, index)?, env.runtime().class(env.class_of(array)));
    if let Some(value) = value.filter(|&value| !class.component.is_some_and(|it| env.is_instance(value, it))) {
        let target = class.source_name().replacen("[]", &format!("[{index}]"), 1);
        let stored = env.runtime().class(env.class_of(value)).java_name();
        let message = format!("type mismatch: can not store {stored} to {target}");
        return Err(Throw::new("java/lang/ArrayStoreException", message));
    }
    env.set_element(array, checked, value);
    Ok(())
}

pub extern "C" fn set_element(jni: Jni, array: NativeReference, index: i32, value: NativeReference) {
    jni.access(|env| store_element(env, require_object(env, array)?, index, env.resolve(value)))
}

pub extern "C" fn new_array<T: JavaType>(jni: Jni, length: i32) -> NativeReference {
    jni.create(|env| env.new_array(env.array_class(env.primitive_class(T::KIND))?, length))
}

/// The address of `count` elements from `start`, until the next safepoint.
#[inline]
fn locate_region<T>(env: &Env, array: Object, start: i32, count: i32) -> Result<*mut u8> {
    let (length, end) = (read_length(env, array) as i64, i64::from(start) + i64::from(count));
    if start < 0 || count < 0 || end > length {
        return Err(describe_bad_region(start, count, length));
    }
    Ok(env.address(array).wrapping_add(array::ELEMENTS as usize + start as usize * size_of::<T>()))
}

#[cold]
fn describe_bad_region(start: i32, count: i32, length: i64) -> Throw {
    let end = i64::from(start) + i64::from(count);
    match count {
        ..0 => Throw::new(OUT_OF_BOUNDS, format!("Length {count} is negative")),
        _ => Throw::new(OUT_OF_BOUNDS, format!("Array region {start}..{end} out of bounds for length {length}")),
    }
}

#[inline]
fn read_region<T>(env: &Env, array: Object, start: i32, count: i32, buffer: &Buffer<T>) -> Result<()> {
    let elements = locate_region::<T>(env, array, start, count)?;
    // SAFETY: the region exists, and JNI requires the array to be of this type and the buffer to be as long.
    unsafe { copy_elements(buffer.as_ptr().cast(), elements, count as usize * size_of::<T>()) };
    Ok(())
}

#[inline]
fn write_region<T: JavaType>(env: &Env, array: Object, start: i32, count: i32, buffer: &Buffer<T>) -> Result<()> {
    let elements = locate_region::<T>(env, array, start, count)?;
    // SAFETY: as for `read_region`.
    unsafe { copy_elements(elements, buffer.as_ptr().cast(), count as usize * size_of::<T>()) };
    // C may store any byte for `true`, but compiled code relies on a `boolean` being 0 or 1.
    if T::KIND == Kind::Boolean {
        let indices = start as usize..start as usize + count as usize;
        indices
            .filter(|&index| env.element(array, index).int() > 1)
            .for_each(|index| env.set_element(array, index, true));
    }
    Ok(())
}

pub extern "C" fn get_region<T>(jni: Jni, array: NativeReference, start: i32, count: i32, buffer: Buffer<T>) {
    jni.access(|env| read_region(env, require_object(env, array)?, start, count, &buffer))
}

pub extern "C" fn set_region<T: JavaType>(jni: Jni, array: NativeReference, start: i32, count: i32, buffer: Buffer<T>) {
    jni.access(|env| write_region(env, require_object(env, array)?, start, count, &buffer))
}

pub extern "C" fn get_elements<T>(jni: Jni, array: NativeReference, is_copy: IsCopy) -> Buffer<T> {
    jni.access(|env| {
        let array = require_object(env, array)?;
        let length = read_length(env, array);
        let buffer = Buffer::allocate(length)?;
        is_copy.set(length > 0);
        read_region(env, array, 0, length as i32, &buffer).map(|()| buffer)
    })
}

pub extern "C" fn release_elements<T: JavaType>(jni: Jni, array: NativeReference, buffer: Buffer<T>, mode: i32) {
    if mode != ABORT {
        jni.access(|env| {
            let array = require_object(env, array)?;
            write_region(env, array, 0, read_length(env, array) as i32, &buffer)
        });
    }
    if mode != COMMIT {
        // SAFETY: JNI requires it to come from `get_elements`.
        unsafe { buffer.free() }
    }
}

pub extern "C" fn get_critical(jni: Jni, array: NativeReference, is_copy: IsCopy) -> Buffer<u8> {
    is_copy.set(false);
    // SAFETY: JNI requires an array.
    jni.access(|env| Ok(Buffer::from_address(unsafe { env.begin_critical_access(require_object(env, array)?) })))
}

/// The elements are no copy, so the mode has no effect.
pub extern "C" fn release_critical(jni: Jni, array: NativeReference) {
    // SAFETY: JNI requires an array, and ends the use of its elements here.
    jni.access(|env| require_object(env, array).map(|array| unsafe { env.end_critical_access(array) }))
}
