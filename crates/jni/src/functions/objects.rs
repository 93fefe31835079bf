//! Any object's class and monitor, direct buffers, and the VM itself.

use sunda_runtime::{Env, LoaderId, NativeReference, Result};

use super::types::Buffer;
use super::{Jni, OK, require_class, require_object};
use crate::JavaVm;
use crate::invocation::get_latest_version;

pub extern "C" fn get_version(jni: Jni) -> i32 {
    jni.enter(|env| get_latest_version(jni.get_library().get_release(env)))
}

pub extern "C" fn get_vm(jni: Jni, result: Buffer<&'static JavaVm>) -> i32 {
    // SAFETY: JNI requires space for one pointer.
    jni.enter(|env| unsafe { result.write(&[jni.get_library().get_vm(env)]) });
    OK
}

pub extern "C" fn allocate(jni: Jni, class: NativeReference) -> NativeReference {
    jni.create(|env| jni.get_library().allocate(env, require_class(env, class)?))
}

pub extern "C" fn get_class(jni: Jni, object: NativeReference) -> NativeReference {
    jni.access(|env| Ok(env.new_local_reference(Some(env.mirror(env.class_of(require_object(env, object)?))))))
}

pub extern "C" fn is_instance(jni: Jni, object: NativeReference, class: NativeReference) -> bool {
    jni.access(|env| env.resolve(object).map_or(Ok(true), |it| Ok(env.is_instance(it, require_class(env, class)?))))
}

pub extern "C" fn is_virtual_thread(jni: Jni, object: NativeReference) -> bool {
    jni.enter(|env| {
        let class = env.classes().loaded_class(LoaderId::BOOT, "java/lang/BaseVirtualThread");
        env.resolve(object).zip(class).is_some_and(|(object, class)| env.is_instance(object, class))
    })
}

pub extern "C" fn enter_monitor(jni: Jni, object: NativeReference) -> i32 {
    jni.run_for_status(|env| env.lock(require_object(env, object)?))
}

pub extern "C" fn exit_monitor(jni: Jni, object: NativeReference) -> i32 {
    jni.run_for_status(|env| env.unlock(require_object(env, object)?))
}

pub extern "C" fn new_direct_buffer(jni: Jni, address: i64, capacity: i64) -> NativeReference {
    jni.create(|env| jni.get_library().create_direct_buffer(env, address, capacity))
}

fn inspect_buffer(jni: Jni, env: &Env, buffer: NativeReference) -> Result<Option<(i64, i32)>> {
    env.resolve(buffer).map_or(Ok(None), |buffer| jni.get_library().inspect_direct_buffer(env, buffer))
}

pub extern "C" fn get_buffer_address(jni: Jni, buffer: NativeReference) -> i64 {
    jni.access(|env| inspect_buffer(jni, env, buffer)).map_or(0, |(address, _)| address)
}

pub extern "C" fn get_buffer_capacity(jni: Jni, buffer: NativeReference) -> i64 {
    jni.access(|env| inspect_buffer(jni, env, buffer)).map_or(-1, |(_, capacity)| capacity.into())
}
