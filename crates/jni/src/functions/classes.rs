//! Finding and defining classes, and registering their natives.

use sunda_meta::AccessFlags;
use sunda_runtime::{NativeReference, Throw};

use super::types::{Buffer, Text};
use super::{Jni, OK, require_class};

const NO_CLASS: &str = "java/lang/NoClassDefFoundError";

/// `JNINativeMethod`.
#[repr(C)]
pub struct Registration<'a> {
    name: Text<'a>,
    descriptor: Text<'a>,
    function: u64,
}

pub extern "C" fn define_class(
    jni: Jni,
    name: Text<'_>,
    loader: NativeReference,
    bytes: Buffer<u8>,
    length: i32,
) -> NativeReference {
    // SAFETY: JNI requires the buffer to be that long.
    let bytes = unsafe { bytes.read(length) };
    jni.create(|env| jni.get_library().define_class(env, env.resolve(loader), name.decode(), bytes))
}

pub extern "C" fn find_class(jni: Jni, name: Text<'_>) -> NativeReference {
    jni.create(|env| {
        let name = name.decode().ok_or_else(|| Throw::new(NO_CLASS, "No class name given"))?;
        if name.contains('.') {
            return Err(Throw::new(NO_CLASS, name));
        }
        // HotSpot accepts a field descriptor too.
        let name = name.strip_prefix('L').and_then(|name| name.strip_suffix(';')).unwrap_or(&name);
        let loader = jni.get_library().find_calling_loader(env)?;
        let class = env.load_class(loader, name).map_err(|throw| {
            if name.starts_with('[') && env.is_thrown(&throw, NO_CLASS) { Throw::new(NO_CLASS, name) } else { throw }
        })?;
        env.initialize(class).map(|()| env.mirror(class))
    })
}

pub extern "C" fn get_superclass(jni: Jni, class: NativeReference) -> NativeReference {
    jni.access(|env| {
        let class = env.runtime().class(require_class(env, class)?);
        Ok(env.new_local_reference(class.superclass.filter(|_| !class.is_interface()).map(|it| env.mirror(it))))
    })
}

pub extern "C" fn is_assignable_from(jni: Jni, subtype: NativeReference, supertype: NativeReference) -> bool {
    jni.access(|env| Ok(env.classes().is_subtype(require_class(env, subtype)?, require_class(env, supertype)?)))
}

pub extern "C" fn get_module(jni: Jni, class: NativeReference) -> NativeReference {
    jni.create(|env| jni.get_library().get_module(env, require_class(env, class)?))
}

pub extern "C" fn register_natives(
    jni: Jni,
    class: NativeReference,
    registrations: Buffer<Registration<'_>>,
    count: i32,
) -> i32 {
    jni.run_for_status(|env| {
        let (runtime, class) = (env.runtime(), require_class(env, class)?);
        // SAFETY: JNI requires the buffer to be that long.
        for registration in unsafe { registrations.read(count) } {
            let [name, descriptor] =
                [registration.name, registration.descriptor].map(|it| it.decode().unwrap_or_default());
            let reject = |reason| {
                let method = env.classes().describe_method(class, &name, &descriptor);
                Throw::new("java/lang/NoSuchMethodError", format!("Method '{method}' {reason}"))
            };
            let found =
                env.classes().superclasses(class).find_map(|it| env.classes().own_method(it.id, &name, &descriptor));
            let method = found.ok_or_else(|| reject("name or signature does not match"))?;
            if !runtime.method(method).flags.contains(AccessFlags::NATIVE) {
                return Err(reject("is not declared as native"));
            }
            // SAFETY: JNI requires the function to match the descriptor.
            unsafe { runtime.register_native(method, registration.function) };
        }
        Ok(())
    })
}

pub extern "C" fn unregister_natives(jni: Jni, class: NativeReference) -> i32 {
    jni.access(|env| {
        let methods = env.classes().declared_methods(require_class(env, class)?);
        // SAFETY: zero is no function.
        methods.into_iter().for_each(|method| unsafe { env.runtime().register_native(method, 0) });
        Ok(OK)
    })
}
