//! The end of the process: temporary files are deleted, and the statistics are written.

use std::path::{Path, PathBuf};
use std::{fs, process};

use parking_lot::Mutex;
use serde_json::json;
use sunda::{Engine, Statistics, TierStatistics};
use tempfile::TempDir;

use crate::process::failure::{Failure, Result};

/// What is left to do when the process ends. Whichever thread ends it keeps the lock.
pub static EPILOGUE: Mutex<Epilogue> = Mutex::new(Epilogue { statistics: None, scratch: None });

pub struct Epilogue {
    pub statistics: Option<(PathBuf, &'static Engine)>,
    /// Where `javac` put its classes.
    pub scratch: Option<TempDir>,
}

/// Ends the process, from any thread.
pub fn exit(outcome: Result<i32>) -> ! {
    let mut epilogue = EPILOGUE.lock();
    epilogue.scratch = None;
    let write =
        |(path, engine): &(PathBuf, &Engine)| write_file(path, &format!("{:#}\n", to_json(&engine.statistics())));
    process::exit(epilogue.statistics.iter().try_for_each(write).and(outcome).unwrap_or_else(Failure::report))
}

pub fn write_file(path: &Path, contents: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    fs::write(path, contents).map_err(|cause| Failure::input(format!("cannot write {}: {cause}", path.display())))
}

fn to_json(statistics: &Statistics) -> serde_json::Value {
    let tier = |tier: &TierStatistics| {
        json!({
            "methods": tier.methods,
            "failed": tier.failed,
            "bytecode_bytes": tier.bytecode_bytes,
            "code_bytes": tier.code_bytes,
            "seconds": tier.time.as_secs_f64(),
        })
    };
    let gc = &statistics.gc;
    json!({
        "tiers": { "baseline": tier(&statistics.baseline), "opt": tier(&statistics.opt) },
        "deopts": statistics.deopts,
        "osr_entries": statistics.osr_entries,
        "invalidations": statistics.invalidations,
        "freed_code_bytes": statistics.freed_code_bytes,
        "unloaded_classes": statistics.unloaded_classes,
        "gc": {
            "young_collections": gc.young_collections,
            "full_collections": gc.full_collections,
            "seconds": gc.time.as_secs_f64(),
            "longest_pause_seconds": gc.longest_pause.as_secs_f64(),
            "allocated_bytes": gc.allocated_bytes,
            "copied_bytes": gc.copied_bytes,
            "promoted_bytes": gc.promoted_bytes,
            "used_bytes": gc.used_bytes,
            "nursery_bytes": gc.nursery_bytes,
        },
    })
}
