//! The life of a command's engine: from the options to a started engine.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, thread};

use sunda::Engine;
use tracing_subscriber::layer::{Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::arguments::options::{Options, Tier};
use crate::engine::agents;
use crate::engine::unified_log::UnifiedLog;
use crate::process::exit::{EPILOGUE, exit, write_file};
use crate::process::failure::Result;

/// What `-cp` or `CLASSPATH` names, or else the current folder.
pub fn class_path(options: &Options) -> Vec<PathBuf> {
    let paths = options.class_path.clone().or_else(|| env::var_os("CLASSPATH"));
    paths.map_or_else(|| vec![".".into()], |paths| env::split_paths(&paths).collect())
}

/// How long after the time limit a command may still be unwinding. Past that it is stuck in a system call.
const PATIENCE: Duration = Duration::from_millis(500);

/// Starts the command's engine. It is never dropped, since ending the process is quicker.
pub fn start(options: &Options, class_path: &[PathBuf]) -> Result<&'static Engine> {
    start_log(options)?;
    // A file that cannot be written should not cost a whole run to find.
    options.stats.iter().try_for_each(|path| write_file(path, ""))?;
    let engine = &*Box::leak(Box::new(build(options, class_path)?));
    EPILOGUE.lock().statistics = options.stats.clone().map(|path| (path, engine));
    options.vm_flags.out_of_memory.install(engine);
    engine.on_end(|cause| {
        if matches!(cause, sunda::Error::Timeout) {
            thread::sleep(PATIENCE);
        }
        exit(Err(cause.into()))
    });
    // It needs a thread, and a program that does not boot the library needs no other.
    if let Err(cause) = engine.handle_signals() {
        eprintln!("sunda: warning: {cause}");
    }
    options
        .timeout
        .and_then(|timeout| Instant::now().checked_add(timeout))
        .into_iter()
        .for_each(|end| engine.expire_at(end));
    agents::start_agents(engine, options)?;
    Ok(engine)
}

pub fn start_log(options: &Options) -> Result<()> {
    let lines = options.log.clone().map(|filter| {
        let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr);
        layer.with_timer(tracing_subscriber::fmt::time::uptime()).with_filter(filter).boxed()
    });
    let unified_log = UnifiedLog::open(&options.vm_flags.log)?.map(|log| {
        let filter = log.create_filter();
        log.with_filter(filter).boxed()
    });
    // A `None` layer has no filter, and would have each call site evaluate the filters every time.
    let layers: Vec<_> = lines.into_iter().chain(unified_log).collect();
    if !layers.is_empty() {
        tracing_subscriber::registry().with(layers).init();
    }
    Ok(())
}

/// Whether someone is watching standard error, and no log is being written to it.
pub fn may_show_progress(options: &Options) -> bool {
    io::stderr().is_terminal() && options.log.is_none()
}

fn build(options: &Options, class_path: &[PathBuf]) -> Result<Engine> {
    let tier = match options.tier {
        None | Some(Tier::Auto) => sunda::Tier::Auto,
        Some(Tier::Baseline) => sunda::Tier::Baseline,
        Some(Tier::Opt) => sunda::Tier::Opt,
    };
    // SAFETY: the process exists for this program, which its user trusts as they would under `java`.
    let mut builder = unsafe { Engine::builder().grant_raw_memory().grant_native_code() }
        .grant_files()
        .grant_environment()
        .grant_processes()
        .grant_network()
        .inherit_streams();
    builder = builder.max_open_files(usize::MAX).max_mappings(usize::MAX).max_native_bytes(u64::MAX);
    builder = builder.max_threads(usize::MAX).max_metadata_bytes(u64::MAX);
    builder = builder.tier(tier).cpu(options.cpu.into()).check(options.check);
    builder = class_path.iter().fold(builder, |builder, path| builder.class_path(path));
    builder = options.jdk.iter().fold(builder, |builder, home| builder.jdk(home));
    builder = builder.effort(match options.effort {
        crate::arguments::options::Effort::Quick => sunda::Effort::Quick,
        crate::arguments::options::Effort::Full => sunda::Effort::Full,
    });
    builder =
        options.source_path.iter().flat_map(env::split_paths).fold(builder, |builder, path| builder.source_path(path));
    if let Some(pattern) = &options.dump {
        builder = builder.dump(pattern, &options.dump_dir, &options.dump_format);
    }
    builder = builder.perf(options.perf).enable_preview(options.enable_preview);
    builder = options.stress.into_iter().fold(builder, |builder, seed| builder.stress(seed));
    builder = options.vm_flags.configure_engine(builder).apply_manifest_options(options.runs_jar);
    let max_heap_bytes = options.max_heap_bytes.or_else(|| options.vm_flags.compute_max_heap_bytes());
    builder = max_heap_bytes.into_iter().fold(builder, |builder, bytes| builder.max_heap_bytes(bytes));
    builder = options.max_code_bytes.into_iter().fold(builder, |builder, bytes| builder.max_code_bytes(bytes));
    builder = options.stack_bytes.into_iter().fold(builder, |builder, bytes| builder.stack_bytes(bytes));
    builder = options.assertions.iter().fold(builder, |builder, switch| builder.assertions(switch));
    for property in &options.properties {
        let mut parts = property.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        builder = builder.property_os(parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    }
    for (name, value) in options.modules.get_properties() {
        builder = builder.property_os(name, value);
    }
    Ok(builder.build()?)
}
