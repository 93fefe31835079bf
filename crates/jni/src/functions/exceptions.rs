//! The pending exception, and fatal errors.

use sunda_runtime::{Env, NativeReference, Throw};

use super::strings::decode_leniently;
use super::types::Text;
use super::{ERROR, Jni, OK, require_class, require_object};

fn peek_exception(env: &Env) -> Option<Throw> {
    env.take_pending_exception().inspect(|throw| env.set_pending_exception(throw.clone()))
}

pub extern "C" fn throw(jni: Jni, exception: NativeReference) -> i32 {
    let set = |env: &Env| require_object(env, exception).map(|object| env.set_pending_exception(env.throw(object)));
    if jni.access(|env| set(env).map(|()| true)) { OK } else { ERROR }
}

/// As on HotSpot, it succeeds also if the constructor throws in the exception's place.
pub extern "C" fn throw_new(jni: Jni, class: NativeReference, message: Text<'_>) -> i32 {
    jni.run::<()>(|env| {
        let class = require_class(env, class)?;
        let exception = match message.get_bytes().map(decode_leniently) {
            Some(units) => env.construct(class, "(Ljava/lang/String;)V", &[env.new_string_utf16(&units)?.into()]),
            None => env.construct(class, "()V", &[]),
        };
        Err(env.throw(exception?))
    });
    OK
}

/// Null while the engine terminates, though [`has_exception`] is then true.
pub extern "C" fn get_exception(jni: Jni) -> NativeReference {
    jni.enter(|env| env.new_local_reference(peek_exception(env).and_then(|throw| env.exception(throw).ok())))
}

pub extern "C" fn has_exception(jni: Jni) -> bool {
    jni.enter(|env| peek_exception(env).is_some())
}

pub extern "C" fn clear_exception(jni: Jni) {
    jni.enter(|env| drop(env.take_pending_exception()))
}

pub extern "C" fn describe_exception(jni: Jni) {
    jni.enter(|env| {
        if let Some(exception) = env.take_pending_exception().and_then(|throw| env.exception(throw).ok()) {
            _ = jni.get_library().describe_exception(env, exception);
        }
    })
}

pub extern "C" fn abort_with_message(jni: Jni, message: Text<'_>) {
    jni.enter(|env| jni.get_library().report_fatal_error(env, &message.decode().unwrap_or_default()));
    std::process::abort()
}
