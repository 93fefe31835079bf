//! The functions of a `JNIEnv`, by subject.
//!
//! Only native code calls them, and only it can create their pointer arguments. So their types stand for what the JNI
//! specification requires of the caller.

pub mod arrays;
pub mod calls;
pub mod classes;
pub mod exceptions;
pub mod fields;
pub mod objects;
pub mod references;
pub mod strings;
pub mod types;

use sunda_meta::ClassId;
use sunda_runtime::{Env, NativeEnv, NativeReference, Object, Result, Throw, Value};

use crate::{LibraryAccess, NativeInterface};

pub const OK: i32 = 0;
pub const ERROR: i32 = -1;

/// The `JNIEnv*` of the calling thread, which is in native code.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Jni(NativeEnv);

impl Jni {
    fn get_library(self) -> &'static dyn LibraryAccess {
        // SAFETY: native code has just called through this table.
        unsafe { &*self.0.get_interface().cast::<NativeInterface>() }.library
    }

    /// For work that runs no Java code and cannot fail.
    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce(&Env) -> R) -> R {
        // SAFETY: see the type.
        unsafe { self.0.enter(work) }
    }

    /// For work that runs no Java code unless it fails. Its error becomes the pending exception.
    #[inline(always)]
    fn access<R: Default>(self, work: impl FnOnce(&Env) -> Result<R>) -> R {
        self.enter(|env| work(env).map_err(|throw| raise_exception(env, throw)).unwrap_or_default())
    }

    /// For work that may run Java code, which must not see an exception that is already pending.
    #[inline(always)]
    fn run<R: Default>(self, work: impl FnOnce(&Env) -> Result<R>) -> R {
        self.access(|env| {
            let earlier = env.take_pending_exception();
            env.stress_native_call();
            let result = work(env)?;
            if let Some(throw) = earlier {
                env.set_pending_exception(throw);
            }
            Ok(result)
        })
    }

    /// Like [`run`](Self::run), for a function that returns a status.
    fn run_for_status(self, work: impl FnOnce(&Env) -> Result<()>) -> i32 {
        if self.run(|env| work(env).map(|()| true)) { OK } else { ERROR }
    }

    /// Like [`run`](Self::run), for a function that returns a local reference.
    #[inline(always)]
    fn create<T: Into<Option<Object>>>(self, work: impl FnOnce(&Env) -> Result<T>) -> NativeReference {
        self.run(|env| Ok(env.new_local_reference(work(env)?.into())))
    }
}

/// Creates the exception's object now, so that its stack trace has the native method.
#[cold]
fn raise_exception(env: &Env, throw: Throw) {
    env.take_pending_exception();
    env.set_pending_exception(env.exception(throw).map_or_else(|terminated| terminated, |object| env.throw(object)));
}

#[inline]
fn require_object(env: &Env, reference: NativeReference) -> Result<Object> {
    Value::from(env.resolve(reference)).object()
}

fn require_class(env: &Env, reference: NativeReference) -> Result<ClassId> {
    Ok(env.mirrored_class(require_object(env, reference)?))
}
