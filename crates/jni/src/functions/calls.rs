//! Calling Java methods, with the arguments variadic, in a `va_list`, or in an array of `jvalue`.

use std::ffi::VaList;

use sunda_meta::{AccessFlags, Kind};
use sunda_runtime::{Env, NativeMethodId, NativeReference, Object, Result, Throw, Value};

use super::types::{JavaType, Text};
use super::{Jni, require_class};

/// The arguments of a call, which match the method's descriptor.
pub trait Arguments {
    /// # Safety
    /// The next argument is of this kind.
    unsafe fn read_next(&mut self, kind: Kind) -> u64;
}

impl Arguments for VaList<'_> {
    #[inline]
    unsafe fn read_next(&mut self, kind: Kind) -> u64 {
        // SAFETY: C promotes each argument to one of these types.
        unsafe {
            match kind {
                Kind::Float => (self.next_arg::<f64>() as f32).to_bits().into(),
                Kind::Double => self.next_arg::<f64>().to_bits(),
                Kind::Long | Kind::Reference => self.next_arg::<u64>(),
                Kind::Boolean => (self.next_arg::<u32>() != 0).into(),
                _ => self.next_arg::<u32>().into(),
            }
        }
    }
}

/// A `const jvalue*`. Only the bytes of each argument's own type are initialized.
#[repr(transparent)]
pub struct ValueArray(*const u64);

impl Arguments for ValueArray {
    #[inline]
    unsafe fn read_next(&mut self, kind: Kind) -> u64 {
        let value = self.0;
        self.0 = value.wrapping_add(1);
        // SAFETY: the caller's promise.
        unsafe {
            match kind.bytes() {
                _ if kind == Kind::Reference => value.read(),
                1 => value.cast::<u8>().read().into(),
                2 => value.cast::<u16>().read().into(),
                4 => value.cast::<u32>().read().into(),
                _ => value.read(),
            }
        }
    }
}

/// Not inlined, so that the functions of all result types share one copy.
#[inline(never)]
fn invoke(
    env: &Env,
    id: NativeMethodId,
    is_virtual: bool,
    receiver: Option<Object>,
    mut arguments: impl Arguments,
) -> Result<Value> {
    // SAFETY: JNI requires the receiver and the arguments to match the method.
    unsafe { env.call_from_native(id, is_virtual, receiver, |kind| arguments.read_next(kind)) }
}

pub extern "C" fn call_virtual<T: JavaType, A: Arguments>(
    jni: Jni,
    receiver: NativeReference,
    id: NativeMethodId,
    arguments: A,
) -> T {
    jni.run(|env| Ok(T::from_value(env, invoke(env, id, true, env.resolve(receiver), arguments)?)))
}

pub extern "C" fn call_nonvirtual<T: JavaType, A: Arguments>(
    jni: Jni,
    receiver: NativeReference,
    _: NativeReference,
    id: NativeMethodId,
    arguments: A,
) -> T {
    jni.run(|env| Ok(T::from_value(env, invoke(env, id, false, env.resolve(receiver), arguments)?)))
}

pub extern "C" fn call_static<T: JavaType, A: Arguments>(
    jni: Jni,
    _: NativeReference,
    id: NativeMethodId,
    arguments: A,
) -> T {
    jni.run(|env| Ok(T::from_value(env, invoke(env, id, false, None, arguments)?)))
}

pub extern "C" fn new_object<A: Arguments>(
    jni: Jni,
    class: NativeReference,
    id: NativeMethodId,
    arguments: A,
) -> NativeReference {
    jni.create(|env| {
        let object = jni.get_library().allocate(env, require_class(env, class)?)?;
        invoke(env, id, false, Some(object), arguments).map(|_| object)
    })
}

pub unsafe extern "C" fn call_virtual_variadic<T: JavaType>(
    jni: Jni,
    receiver: NativeReference,
    id: NativeMethodId,
    arguments: ...
) -> T {
    call_virtual(jni, receiver, id, arguments)
}

pub unsafe extern "C" fn call_nonvirtual_variadic<T: JavaType>(
    jni: Jni,
    receiver: NativeReference,
    class: NativeReference,
    id: NativeMethodId,
    arguments: ...
) -> T {
    call_nonvirtual(jni, receiver, class, id, arguments)
}

pub unsafe extern "C" fn call_static_variadic<T: JavaType>(
    jni: Jni,
    class: NativeReference,
    id: NativeMethodId,
    arguments: ...
) -> T {
    call_static(jni, class, id, arguments)
}

pub unsafe extern "C" fn new_object_variadic(
    jni: Jni,
    class: NativeReference,
    id: NativeMethodId,
    arguments: ...
) -> NativeReference {
    new_object(jni, class, id, arguments)
}

pub extern "C" fn get_method_id<const IS_STATIC: bool>(
    jni: Jni,
    class: NativeReference,
    name: Text<'_>,
    descriptor: Text<'_>,
) -> NativeMethodId {
    jni.run(|env| {
        let (runtime, class) = (env.runtime(), require_class(env, class)?);
        let (name, descriptor) = (name.decode().unwrap_or("<init>".into()), descriptor.decode().unwrap_or_default());
        env.initialize(class)?;
        let has_expected_flag = |&id: &_| runtime.method(id).flags.contains(AccessFlags::STATIC) == IS_STATIC;
        let method =
            env.classes().find_method(class, &name, &descriptor).filter(has_expected_flag).ok_or_else(|| {
                let (modifier, class) = (if IS_STATIC { "static " } else { "" }, runtime.class(class).descriptor());
                Throw::new("java/lang/NoSuchMethodError", format!("{modifier}{class}.{name}{descriptor}"))
            })?;
        runtime.create_native_method_id(method)
    })
}

pub extern "C" fn convert_reflected_method(jni: Jni, executable: NativeReference) -> NativeMethodId {
    jni.run(|env| {
        let method = jni.get_library().get_reflected_method(env, super::require_object(env, executable)?);
        env.initialize(env.runtime().method(method).holder)?;
        env.runtime().create_native_method_id(method)
    })
}

pub extern "C" fn reflect_method(jni: Jni, _: NativeReference, id: NativeMethodId) -> NativeReference {
    jni.create(|env| jni.get_library().reflect_method(env, id.get_method()))
}
