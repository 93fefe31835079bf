//! Converting between strings and the bytes of file names, in the encoding that `sun.jnu.encoding` names.
//!
//! `java.nio.file` does the same in Java, so both interfaces reach the same file by the same name.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use sunda_runtime::{Env, Object, Result, Value};

use crate::support::locale::PlatformLocale;
use crate::support::objects::{Objects, STRING};

const UNSUPPORTED_ENCODING: &str = "java/io/UnsupportedEncodingException";

fn get_encoding_name(env: &Env) -> Result<Value> {
    env.new_string(&PlatformLocale::get(env).encoding).map(Value::from)
}

/// Encodes a `String`. An unmappable character, such as a lone surrogate, becomes `?`.
pub fn encode_string(env: &Env, string: Object) -> Result<OsString> {
    let text = env.string(string);
    // The encoding of every Linux locale extends ASCII.
    if text.is_ascii() {
        return Ok(text.into());
    }
    // For this encoding the JDK maps each half of a surrogate pair by itself.
    if PlatformLocale::get(env).encoding == "ISO-8859-1" {
        let bytes = env.string_utf16(string).into_iter().map(|unit| u8::try_from(unit).unwrap_or(b'?'));
        return Ok(OsString::from_vec(bytes.collect()));
    }
    let bytes = match env.call_method("getBytes", "(Ljava/lang/String;)[B", &[string.into(), get_encoding_name(env)?]) {
        Err(thrown) if env.is_thrown(&thrown, UNSUPPORTED_ENCODING) => {
            env.call_method("getBytes", "()[B", &[string.into()])
        }
        outcome => outcome,
    };
    Ok(OsString::from_vec(bytemuck::cast_slice(&env.array_to_vec::<i8>(bytes?.object()?)).to_vec()))
}

/// Decodes `bytes` to a `String`. A malformed sequence becomes U+FFFD.
pub fn decode_string(env: &Env, bytes: &[u8]) -> Result<Object> {
    // These cases need no boot. The built-in minimum has no charsets.
    let is_utf8 = || str::from_utf8(bytes).is_ok() && PlatformLocale::get(env).encoding == "UTF-8";
    if bytes.is_ascii() || is_utf8() || env.library().jdk().is_none() {
        return env.new_string(&String::from_utf8_lossy(bytes));
    }
    let array = env.new_bytes(bytes)?.into();
    match env.new_object(STRING, "([BLjava/lang/String;)V", &[array, get_encoding_name(env)?]) {
        Err(thrown) if env.is_thrown(&thrown, UNSUPPORTED_ENCODING) => env.new_object(STRING, "([B)V", &[array]),
        outcome => outcome,
    }
}
