//! Heap dumps, on request and at the first `OutOfMemoryError`.

mod hprof;

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use sunda_runtime::{Env, Result, Throw};

use super::options::{DUMPS_HEAP, FlagValue, HEAP_DUMP_PATH, find_changed_value};
use crate::io::standard::print;
use crate::support::objects::Objects;

#[derive(Default)]
struct OutOfMemoryDump {
    has_begun: AtomicBool,
}

natives! {
    "com/sun/management/internal/HotSpotDiagnostic" {
        AllFiles "dumpHeap0" => dump_on_request;
    }
}

fn dump_on_request(env: &Env, _: (), path: String, is_live_only: bool) -> Result<()> {
    let dumped = dump_heap(env, path.as_ref(), is_live_only);
    dumped.map(drop).map_err(|error| Throw::new("java/io/IOException", format!("{path}: {error}")))
}

/// Writes a new file that only its owner can read, and returns its size. It runs no Java code and allocates no object.
fn dump_heap(env: &Env, path: &Path, is_live_only: bool) -> io::Result<u64> {
    let file = env.blocking(|| File::options().write(true).create_new(true).mode(0o600).open(path))?;
    if is_live_only {
        env.collect_garbage();
    }
    env.inspect_world(|world| hprof::write_dump(env, world, &file))?;
    Ok(file.metadata()?.len())
}

/// Applies `HeapDumpOnOutOfMemoryError` to an error with this `message`. Only the first one is dumped.
pub fn dump_on_out_of_memory(env: &Env, message: &str) {
    let flags = &env.library().config.flags;
    let changed = find_changed_value(env, DUMPS_HEAP);
    if !changed.map_or(flags.dumps_heap_on_out_of_memory, |value| value == FlagValue::Switch(true))
        || env.library().get_state::<OutOfMemoryDump>().has_begun.swap(true, Ordering::Relaxed)
    {
        return;
    }
    let mut path = match find_changed_value(env, HEAP_DUMP_PATH) {
        Some(FlagValue::Text(text)) => PathBuf::from(text),
        _ => flags.heap_dump_path.clone().unwrap_or_default(),
    };
    let process_id = std::process::id().to_string();
    if let Some(text) = path.to_str().filter(|_| env.release() >= 25) {
        path = text.replace("%p", &process_id).into();
    }
    if path.as_os_str().is_empty() || path.is_dir() {
        path.push(format!("java_pid{process_id}.hprof"));
    }
    _ = print(env, &format!("java.lang.OutOfMemoryError: {message}\nDumping heap to {} ...\n", path.display()));
    let start = Instant::now();
    let outcome = match dump_heap(env, &path, false) {
        Ok(bytes) => format!("Heap dump file created [{bytes} bytes in {:.3} secs]\n", start.elapsed().as_secs_f64()),
        Err(error) => format!("Unable to create {}: {error}\n", path.display()),
    };
    _ = print(env, &outcome);
}
