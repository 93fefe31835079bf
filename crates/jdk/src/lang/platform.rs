//! Small facts about the VM and the process.

use std::os::unix::ffi::OsStringExt;

use rustix::process;
use sunda_runtime::{Env, Object, Result, Value};

use super::language::{epoch_nanos, nano_time};
use crate::support::objects::{NULL, Objects, STRING, illegal_argument};

natives! {
    "java/lang/System" {
        Free "setIn0" (env, stream: Value) => env.set_static(env.field("java/lang/System", "in")?, stream);
        Free "setOut0" (env, stream: Value) => env.set_static(env.field("java/lang/System", "out")?, stream);
        Free "setErr0" (env, stream: Value) => env.set_static(env.field("java/lang/System", "err")?, stream);
        Free "mapLibraryName" => map_library_name;
    }
    "java/lang/Runtime" {
        Free "availableProcessors" (env) => get_available_processors(env);
        Free "maxMemory" (env) => env.runtime().heap().max_bytes() as i64;
        Free "totalMemory" (env) => env.runtime().heap().statistics().capacity_bytes as i64;
        Free "freeMemory" (env) => {
            let heap = env.runtime().heap().statistics();
            heap.capacity_bytes.saturating_sub(heap.used_bytes) as i64
        };
        Free "gc" (env) => if !env.library().config.flags.ignores_explicit_gc { env.collect_garbage() };
    }
    "java/lang/ProcessEnvironment" {
        Free "environ" (env) => {
            let variables = std::env::vars_os().filter(|_| !env.library().config.confinement.hides_environment);
            let texts = variables.flat_map(|(name, value)| [name, value]);
            env.array("[B", texts, |text| env.new_bytes(&text.into_vec()))?
        };
    }
    "java/util/concurrent/atomic/AtomicLong" {
        Free "VMSupportsCS8" () => true;
    }
    "jdk/internal/misc/VM" {
        Free "getNanoTimeAdjustment" (_, seconds: i64) => {
            let nanos = epoch_nanos() - i128::from(seconds) * 1_000_000_000;
            if (nanos / 1_000_000_000).abs() < 1 << 32 { nanos as i64 } else { -1 }
        };
        Free "getRuntimeArguments" (env) =>
            env.array(STRING, &env.library().config.flags.arguments, |it| env.new_string(it))?;
        Free "getuid" () => i64::from(process::getuid().as_raw());
        Free "geteuid" () => i64::from(process::geteuid().as_raw());
        Free "getgid" () => i64::from(process::getgid().as_raw());
        Free "getegid" () => i64::from(process::getegid().as_raw());
    }
    "jdk/internal/misc/PreviewFeatures" {
        Free "isPreviewEnabled" (env) => env.runtime().options().preview_release.is_some();
    }
    "jdk/internal/vm/ContinuationSupport" {
        Free "isSupported0" () => false;
    }
    "jdk/internal/vm/Continuation" {
        Free "pin unpin" () => ();
    }
    "jdk/internal/perf/Perf" {
        Free "createLong" => counter;
        Free "createByteArray" => create_byte_counter;
        Free "highResCounter" () => nano_time();
        Free "highResFrequency" () => 1_000_000_000i64;
    }
    // Without intrinsics for the Vector API, the library computes each lane in Java.
    "jdk/internal/vm/vector/VectorSupport" {
        Free "registerNatives" () => 0;
        Free "getMaxLaneCount" () => -1;
    }
    // Without a map from the VM, the library maps the module image itself.
    "jdk/internal/jimage/NativeImageBuffer" {
        Free "getNativeMap" () => NULL;
    }
    // The file system's classes initialize these.
    "java/net/InetAddress" | "java/net/Inet4Address" | "java/net/Inet6Address" | "java/net/InetAddressImplFactory" {
        Free "init" () => ();
        Free "isIPv4Available" () => true;
        Free "isIPv6Supported" () => false;
    }
}

pub fn get_available_processors(env: &Env) -> i32 {
    env.library().config.flags.processor_count.map_or_else(super::processors::count_processors, u32::from) as i32
}

fn map_library_name(env: &Env, name: Object) -> Result<Object> {
    const MAX_NAME_LENGTH: usize = 240;
    let name = env.string_utf16(name);
    if name.len() > MAX_NAME_LENGTH {
        return Err(illegal_argument("name too long"));
    }
    env.new_string_utf16(&"lib".encode_utf16().chain(name).chain(".so".encode_utf16()).collect::<Vec<_>>())
}

fn counter(env: &Env, _: (), _name: (), _variability: (), _units: (), value: i64) -> Result<Value> {
    wrap_bytes(env, &value.to_ne_bytes())
}

fn create_byte_counter(env: &Env, _: (), _: (), _: (), _: (), value: Object, length: i32) -> Result<Value> {
    let mut bytes = env.bytes(value, 0, env.array_length(value) as i32)?;
    bytes.resize(length.max(0) as usize, 0);
    wrap_bytes(env, &bytes)
}

fn wrap_bytes(env: &Env, bytes: &[u8]) -> Result<Value> {
    env.call_static("java/nio/ByteBuffer", "wrap", "([B)Ljava/nio/ByteBuffer;", &[env.new_bytes(bytes)?.into()])
}
