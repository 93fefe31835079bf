//! Reading and writing fields.

use std::sync::atomic::{Ordering::SeqCst, fence};

use sunda_meta::{AccessFlags, ClassId};
use sunda_runtime::{Env, Field, NativeReference, Result, Throw};

use super::types::{JavaType, Text};
use super::{Jni, require_class, require_object};

const OFFSET_SHIFT: u32 = 1;
const INDEX_SHIFT: u32 = 21;
const HOLDER_SHIFT: u32 = 37;

/// `jfieldID`: from the lowest bit, whether the field is volatile, its offset, its index and its holder.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct FieldId(u64);

impl FieldId {
    fn new(field: Field) -> Result<Self> {
        if field.offset >> (INDEX_SHIFT - OFFSET_SHIFT) != 0 {
            return Err(Throw::new("java/lang/InternalError", "JNI reaches only the first MiB of an object"));
        }
        Ok(Self(
            u64::from(field.flags.contains(AccessFlags::VOLATILE))
                | u64::from(field.offset) << OFFSET_SHIFT
                | u64::from(field.index) << INDEX_SHIFT
                | u64::from(field.holder.0) << HOLDER_SHIFT,
        ))
    }

    fn get_holder(self) -> ClassId {
        ClassId((self.0 >> HOLDER_SHIFT) as u32)
    }

    /// The field's address until the next safepoint. `owner` is ignored for a static field.
    #[inline]
    fn locate<const IS_STATIC: bool>(self, env: &Env, owner: NativeReference) -> Result<*mut u8> {
        let object = if IS_STATIC { env.mirror(self.get_holder()) } else { require_object(env, owner)? };
        Ok(env.address(object).wrapping_add((self.0 as usize % (1 << INDEX_SHIFT)) >> OFFSET_SHIFT))
    }
}

pub extern "C" fn get_field_id<const IS_STATIC: bool>(
    jni: Jni,
    class: NativeReference,
    name: Text<'_>,
    descriptor: Text<'_>,
) -> FieldId {
    jni.run(|env| {
        let class = require_class(env, class)?;
        let [name, descriptor] = [name, descriptor].map(|text| text.decode().unwrap_or_default());
        env.initialize(class)?;
        // A static field does not hide an instance field from JNI, nor the reverse.
        let find = |class| env.classes().find_typed_field(class, &name, &descriptor);
        let field =
            env.classes().superclasses(class).filter_map(|it| find(it.id)).find(|it| it.is_static() == IS_STATIC);
        FieldId::new(field.ok_or_else(|| {
            let qualified = format!("{}.{name} {descriptor}", env.runtime().class(class).java_name());
            Throw::new("java/lang/NoSuchFieldError", if IS_STATIC { name.clone() } else { qualified })
        })?)
    })
}

pub extern "C" fn get_field<T: JavaType, const IS_STATIC: bool>(jni: Jni, owner: NativeReference, id: FieldId) -> T {
    // SAFETY: JNI requires the object to have the field, and the field to be of this type.
    jni.access(|env| Ok(T::from_value(env, unsafe { env.load(id.locate::<IS_STATIC>(env, owner)?, T::KIND) })))
}

pub extern "C" fn set_field<T: JavaType, const IS_STATIC: bool>(
    jni: Jni,
    owner: NativeReference,
    id: FieldId,
    value: T,
) {
    jni.access(|env| {
        // SAFETY: as for `get_field`, and JNI requires the field to admit the value.
        unsafe { env.store(id.locate::<IS_STATIC>(env, owner)?, T::KIND, value.to_value(env)) };
        if id.0 & 1 != 0 {
            fence(SeqCst);
        }
        Ok(())
    })
}

pub extern "C" fn convert_reflected_field(jni: Jni, field: NativeReference) -> FieldId {
    jni.run(|env| {
        let field = jni.get_library().get_reflected_field(env, require_object(env, field)?)?;
        env.initialize(field.holder)?;
        FieldId::new(field)
    })
}

pub extern "C" fn reflect_field(jni: Jni, _: NativeReference, id: FieldId) -> NativeReference {
    jni.create(|env| {
        let index = usize::from((id.0 >> INDEX_SHIFT) as u16);
        jni.get_library().reflect_field(env, env.runtime().class(id.get_holder()).fields[index])
    })
}
