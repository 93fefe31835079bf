//! Local, global and weak references.

use sunda_runtime::{NativeReference, ReferenceType};

use super::{ERROR, Jni, OK};

/// Frames grow as needed. HotSpot rejects a request for more than this, so a program cannot rely on it.
const MAX_REQUESTED_CAPACITY: i32 = 65_536;

pub extern "C" fn ensure_capacity(_: Jni, capacity: i32) -> i32 {
    if (0..=MAX_REQUESTED_CAPACITY).contains(&capacity) { OK } else { ERROR }
}

pub extern "C" fn push_frame(jni: Jni, capacity: i32) -> i32 {
    let status = ensure_capacity(jni, capacity);
    if status == OK {
        jni.enter(|env| env.push_local_frame());
    }
    status
}

pub extern "C" fn pop_frame(jni: Jni, result: NativeReference) -> NativeReference {
    jni.enter(|env| {
        let result = env.resolve(result);
        env.pop_local_frame();
        env.new_local_reference(result)
    })
}

pub extern "C" fn new_local(jni: Jni, reference: NativeReference) -> NativeReference {
    jni.enter(|env| env.new_local_reference(env.resolve(reference)))
}

pub extern "C" fn delete_local(jni: Jni, reference: NativeReference) {
    jni.enter(|env| env.delete_local_reference(reference))
}

pub extern "C" fn new_global<const IS_WEAK: bool>(jni: Jni, reference: NativeReference) -> NativeReference {
    jni.enter(|env| env.resolve(reference).map(|object| env.new_global_reference(object, IS_WEAK)).unwrap_or_default())
}

pub extern "C" fn delete_global(_: Jni, reference: NativeReference) {
    // SAFETY: JNI forbids using it again.
    unsafe { reference.delete_global() }
}

pub extern "C" fn is_same_object(jni: Jni, first: NativeReference, second: NativeReference) -> bool {
    jni.enter(|env| env.same(env.resolve(first), env.resolve(second)))
}

pub extern "C" fn get_type(_: Jni, reference: NativeReference) -> ReferenceType {
    reference.get_type()
}
