//! What is fixed when an engine starts, and the one place that wires the runtime to its library and compilers.

mod network;

use std::ffi::OsString;
use std::io::{Read, Write};
use std::num::NonZero;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use sunda_inspect::Sources;
use sunda_jdk::{ClassLibrary, Config, Confinement, ResourceLimits, Streams, VmFlags};
use sunda_meta::CpuLevel;
use sunda_runtime::{Options, Runtime};

use crate::dump::{Dump, Dumper};
use crate::optimizer::Optimizer;
use crate::{Engine, Error, Result};

const DEFAULT_MAX_THREADS: usize = 1024;
/// The default of `max_metadata_bytes` follows the limit of the heap within this range.
const DEFAULT_METADATA_BYTES: RangeInclusive<u64> = 64 << 20..=512 << 20;

/// Which compilers run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tier {
    /// Baseline code at a method's first call, then optimized code for what proves hot.
    #[default]
    Auto,
    /// Only the one-pass compiler.
    Baseline,
    /// Optimize every method at its first call, without profiles.
    Opt,
}

/// The instructions that compiled code may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cpu {
    /// The host's, up to AVX2.
    #[default]
    Native,
    /// x86-64-v4.
    Avx512,
    /// x86-64-v3.
    Avx2,
    /// x86-64-v2.
    Sse42,
}

impl Cpu {
    pub(crate) fn level(self, host: CpuLevel) -> CpuLevel {
        match self {
            Self::Native => host.min(CpuLevel::Avx2),
            Self::Avx512 => CpuLevel::Avx512,
            Self::Avx2 => CpuLevel::Avx2,
            Self::Sse42 => CpuLevel::Sse42,
        }
    }
}

#[derive(Clone, Debug, Default)]
enum JdkChoice {
    #[default]
    Installed,
    At(PathBuf),
    None,
}

/// Settings for a new [`Engine`].
///
/// By default its code is confined. It can read the class path and the JDK and no other file, sees an empty
/// environment, cannot reach the network or raw memory, has an empty standard input, and its output is dropped. What is refused throws
/// `SecurityException`.
///
/// ```
/// use sunda::{Engine, Tier};
///
/// let engine = Engine::builder().class_path("app.jar").tier(Tier::Baseline).max_heap_bytes(64 << 20).build()?;
/// # Ok::<(), sunda::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct EngineBuilder {
    class_path: Vec<PathBuf>,
    jdk: JdkChoice,
    properties: Vec<(String, String)>,
    encoded_properties: Vec<(OsString, OsString)>,
    applies_manifest_options: bool,
    flags: VmFlags,
    assertions: Vec<String>,
    tier: Tier,
    cpu: Cpu,
    effort: crate::Effort,
    check: bool,
    stress: Option<u64>,
    perf: bool,
    enables_preview: bool,
    max_heap_bytes: Option<u64>,
    max_code_bytes: Option<u64>,
    max_metadata_bytes: Option<u64>,
    stack_bytes: Option<u64>,
    max_threads: Option<usize>,
    limits: ResourceLimits,
    readable: Vec<PathBuf>,
    pub(crate) writable: Vec<PathBuf>,
    grants_files: bool,
    network_grants: sunda_jdk::NetworkGrants,
    grants_network: bool,
    grants_environment: bool,
    pub(crate) grants_processes: bool,
    grants_raw_memory: bool,
    grants_native_code: bool,
    inherits_streams: bool,
    streams: Streams,
    source_path: Vec<PathBuf>,
    source_texts: Vec<(String, String)>,
    dump: Option<Dump>,
}

impl EngineBuilder {
    /// Appends a folder or a jar to the class path. A path that ends in `*` stands for the jars in its folder.
    pub fn class_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.class_path.push(path.into());
        self
    }

    /// Uses the class library of this JDK. The default is that of `JAVA_HOME`, then that of the `java` on `PATH`, and
    /// then [none](Self::without_jdk).
    pub fn jdk(self, home: impl Into<PathBuf>) -> Self {
        Self { jdk: JdkChoice::At(home.into()), ..self }
    }

    /// Uses only the built-in minimum of classes, which is enough for primitives, arrays and the program's own classes.
    pub fn without_jdk(self) -> Self {
        Self { jdk: JdkChoice::None, ..self }
    }

    /// Sets a system property, as `-D` does.
    pub fn property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let name = name.into();
        self.encoded_properties.retain(|(earlier_name, _)| *earlier_name != *name);
        self.properties.push((name, value.into()));
        self
    }

    /// Like [`property`](Self::property), for text in the locale's encoding, such as that of a command line.
    pub fn property_os(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        let (name, value) = (name.into(), value.into());
        let mut builder = match name.is_ascii() {
            true => self.property(name.to_string_lossy(), value.to_string_lossy()),
            false => self,
        };
        if !name.is_ascii() || !value.is_ascii() {
            builder.encoded_properties.push((name, value));
        }
        builder
    }

    /// Applies `Add-Exports` and `Add-Opens` from the manifest of the class path's first entry, as `java -jar` does.
    /// It has no effect without [`grant_raw_memory`](Self::grant_raw_memory).
    pub fn apply_manifest_options(self, applies_manifest_options: bool) -> Self {
        Self { applies_manifest_options, ..self }
    }

    /// Sets the result of `Runtime.availableProcessors`, by which Java code sizes its thread pools.
    pub fn processor_count(mut self, count: NonZero<u32>) -> Self {
        self.flags.processor_count = Some(count);
        self
    }

    /// Limits the frames that an exception records. The default is 1,024.
    pub fn max_stack_trace_depth(mut self, depth: usize) -> Self {
        self.flags.max_stack_trace_depth = Some(depth);
        self
    }

    /// Chooses whether `System.gc` collects, as it does by default.
    pub fn explicit_gc(mut self, is_enabled: bool) -> Self {
        self.flags.ignores_explicit_gc = !is_enabled;
        self
    }

    /// Chooses whether the message of a `NullPointerException` says what was null, as it does by default.
    pub fn null_pointer_messages(mut self, is_enabled: bool) -> Self {
        self.flags.omits_null_messages = !is_enabled;
        self
    }

    /// Chooses whether `OperatingSystemMXBean` reports the limits of the process's control group, as it does by default.
    pub fn container_metrics(mut self, is_enabled: bool) -> Self {
        self.flags.ignores_container = !is_enabled;
        self
    }

    /// Chooses whether the first `OutOfMemoryError` writes a heap dump in the HPROF format. By default it does not.
    pub fn heap_dump_on_out_of_memory(mut self, is_enabled: bool) -> Self {
        self.flags.dumps_heap_on_out_of_memory = is_enabled;
        self
    }

    /// Sets the file or the directory for that dump. The default is `java_pidPID.hprof` in the working directory.
    pub fn heap_dump_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.flags.heap_dump_path = Some(path.into());
        self
    }

    /// Turns `assert` on or off by one of `java`'s switches, such as `-ea`, `-da:demo.Slow` or `-ea:demo...`.
    pub fn assertions(mut self, switch: impl Into<String>) -> Self {
        self.assertions.push(switch.into());
        self
    }

    /// Allows classes that use the preview features of the JDK's release, as `--enable-preview` does.
    pub fn enable_preview(self, enables_preview: bool) -> Self {
        Self { enables_preview, ..self }
    }

    /// Appends to the options that the program finds in `RuntimeMXBean.getInputArguments`. It has no other effect.
    pub fn vm_argument(mut self, argument: impl Into<String>) -> Self {
        self.flags.arguments.push(argument.into());
        self
    }

    /// Keeps [`Engine::handle_signals`] and the program from handling `HUP`, `INT`, `TERM` and `QUIT`, as `-Xrs` does.
    pub fn reduce_signal_usage(mut self, is_reduced: bool) -> Self {
        self.flags.reduces_signal_usage = is_reduced;
        self
    }

    /// Chooses the compilers.
    pub fn tier(self, tier: Tier) -> Self {
        Self { tier, ..self }
    }

    /// Limits the instructions of compiled code. The host must have them.
    pub fn cpu(self, cpu: Cpu) -> Self {
        Self { cpu, ..self }
    }

    /// Chooses how hard specializations are optimized, those that Java code asks for too.
    pub fn effort(self, effort: crate::Effort) -> Self {
        Self { effort, ..self }
    }

    /// Verifies the graph after each phase, each register allocation, and the heap at each collection.
    pub fn check(self, check: bool) -> Self {
        Self { check, ..self }
    }

    /// Uses tiny thresholds, and forces deoptimizations and collections at points drawn from the seed.
    pub fn stress(self, seed: u64) -> Self {
        Self { stress: Some(seed), ..self }
    }

    /// Describes compiled code to Linux `perf`, in `/tmp/perf-PID.map` and `/tmp/jit-PID.dump`.
    pub fn perf(self, perf: bool) -> Self {
        Self { perf, ..self }
    }

    /// Appends a folder or a jar to those in which the explorer and remarks look for source text. After them come the
    /// class path and the JDK's `src.zip`.
    pub fn source_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.source_path.push(path.into());
        self
    }

    /// Gives the explorer and remarks the text of the source file with this name, such as `Main.java`.
    pub fn source_text(mut self, file: impl Into<String>, text: impl Into<String>) -> Self {
        self.source_texts.push((file.into(), text.into()));
        self
    }

    /// Writes a file in this folder, in one of the [formats](crate::graph_formats), whenever the optimizer compiles a
    /// method whose name matches: `dot`, `Vectors.*` or `demo.Vectors.dot`.
    pub fn dump(self, pattern: &str, folder: impl Into<PathBuf>, format: &str) -> Self {
        Self { dump: Some(Dump { pattern: pattern.into(), folder: folder.into(), format: format.into() }), ..self }
    }

    /// Limits the heap, as `-Xmx` does. The default is a quarter of the memory of the machine or control group.
    pub fn max_heap_bytes(self, bytes: u64) -> Self {
        Self { max_heap_bytes: Some(bytes), ..self }
    }

    /// Limits machine code, to between 1 MiB and 2 GiB. The default is 512 MiB.
    pub fn max_code_bytes(self, bytes: u64) -> Self {
        Self { max_code_bytes: Some(bytes), ..self }
    }

    /// The most memory for loaded classes other than the JDK's own. Past it, once a collection has unloaded what it
    /// can, defining a class throws `OutOfMemoryError`. The default is 512 MiB, or a smaller
    /// [`max_heap_bytes`](Self::max_heap_bytes), but at least 64 MiB.
    pub fn max_metadata_bytes(self, bytes: u64) -> Self {
        Self { max_metadata_bytes: Some(bytes), ..self }
    }

    /// Limits the stack that Java may use on each thread, as `-Xss` does. A host thread's own size limits it too.
    pub fn stack_bytes(self, bytes: u64) -> Self {
        Self { stack_bytes: Some(bytes), ..self }
    }

    /// Limits how many threads that Java code started may be alive at once. One more throws `OutOfMemoryError`.
    /// The default is 1,024.
    pub fn max_threads(self, count: usize) -> Self {
        Self { max_threads: Some(count), ..self }
    }

    /// Limits the file descriptors that Java code holds at once, sockets, pipes and selectors included. One more throws
    /// an `IOException`. The default is 1,024, or a quarter of the process's soft limit if that is less.
    pub fn max_open_files(mut self, count: usize) -> Self {
        self.limits.max_open_files = Some(count as u64);
        self
    }

    /// Limits the memory-mapped file regions that Java code holds at once. One more throws an `IOException`. The
    /// default is 4,096.
    pub fn max_mappings(mut self, count: usize) -> Self {
        self.limits.max_mappings = Some(count as u64);
        self
    }

    /// Limits the memory outside the heap that direct buffers, `Deflater`s, `Inflater`s and `Unsafe` hold. More throws
    /// `OutOfMemoryError`. The default is the limit of the heap.
    pub fn max_native_bytes(mut self, bytes: u64) -> Self {
        self.limits.max_native_bytes = Some(bytes);
        self
    }

    /// Lets Java code read this file, or all that lies under this folder or is linked from it.
    pub fn grant_reading(mut self, path: impl Into<PathBuf>) -> Self {
        self.readable.push(path.into());
        self
    }

    /// Lets Java code do with files all that the process may.
    ///
    /// Like any file access of the process, that includes `/proc/self/mem`.
    pub fn grant_files(self) -> Self {
        Self { grants_files: true, ..self }
    }

    /// Lets Java code see the environment variables, the locale and the user.
    pub fn grant_environment(self) -> Self {
        Self { grants_environment: true, ..self }
    }

    /// Lets Java code use `sun.misc.Unsafe` and foreign memory, and the host use the JDK's internal methods and fields.
    ///
    /// # Safety
    /// The code can then read and write any address, so it must be trusted as `unsafe` Rust is. So must the host's
    /// own uses of those internals.
    pub unsafe fn grant_raw_memory(self) -> Self {
        Self { grants_raw_memory: true, ..self }
    }

    /// Lets Java code load native libraries, its own and the JDK's for AWT, fonts and images. A library serves only the
    /// first engine of the process that loads it. Neither a time limit nor dropping the engine ends a call into one.
    ///
    /// # Safety
    /// Native code can do all that the process can, whatever else is granted. The Java code and every library that it
    /// may load must be trusted, and the engine must outlive each thread that native code attaches to it.
    pub unsafe fn grant_native_code(self) -> Self {
        Self { grants_native_code: true, ..self }
    }

    /// The source of `System.in`.
    pub fn stdin(mut self, input: impl Read + Send + 'static) -> Self {
        self.streams.set_input(input);
        self
    }

    /// Where `System.out` goes.
    pub fn stdout(mut self, output: impl Write + Send + 'static) -> Self {
        self.streams.set_output(output);
        self
    }

    /// Where `System.err` goes.
    pub fn stderr(mut self, errors: impl Write + Send + 'static) -> Self {
        self.streams.set_errors(errors);
        self
    }

    /// Gives Java code the process's own descriptors 0, 1 and 2 in place of those three, even to close.
    pub fn inherit_streams(self) -> Self {
        Self { inherits_streams: true, ..self }
    }

    /// Starts the engine. The class library boots only once some code needs it.
    pub fn build(self) -> Result<Engine> {
        let start_error = |cause: &dyn std::fmt::Display| Error::Start(cause.to_string());
        let host = sunda_x64::host_cpu().ok_or_else(|| start_error(&"this processor lacks SSE4.2 or POPCNT"))?;
        let cpu = self.cpu.level(host);
        if cpu > host {
            let wanted = if cpu == CpuLevel::Avx512 { "AVX-512" } else { "AVX2" };
            return Err(Error::Start(format!("this processor cannot run code for {wanted}")));
        }
        let jdk = match &self.jdk {
            JdkChoice::Installed => {
                sunda_classpath::Jdk::find(None).map_err(|error| start_error(&error))?.map(|jdk| jdk.home().to_owned())
            }
            JdkChoice::At(home) => Some(home.clone()),
            JdkChoice::None => None,
        };
        let mut sources = Sources::default();
        self.source_texts.into_iter().for_each(|(file, text)| sources.add_text(file, text));
        self.source_path.iter().chain(&self.class_path).for_each(|root| sources.add_root(root.clone()));
        sources.set_jdk(jdk.clone());
        let sources = Arc::new(sources);
        let optimizer = Optimizer { dumper: self.dump.map(|dump| Dumper::new(dump, sources.clone())).transpose()? };
        let confinement = Confinement {
            readable: (!self.grants_files).then_some(self.readable),
            writable: crate::grants::resolve_directories(&self.writable)?,
            network: (!self.grants_network).then_some(self.network_grants),
            hides_environment: !self.grants_environment,
            denies_processes: !self.grants_processes,
            allows_native_code: self.grants_native_code,
            denies_raw_memory: !self.grants_raw_memory,
            max_threads: Some(self.max_threads.unwrap_or(DEFAULT_MAX_THREADS)),
            limits: self.limits,
            streams: (!self.inherits_streams).then_some(self.streams),
        };
        let specializes_quickly = self.effort == crate::Effort::Quick;
        let Self {
            class_path,
            properties,
            encoded_properties,
            applies_manifest_options,
            flags,
            assertions,
            check,
            stress,
            perf,
            enables_preview,
            max_heap_bytes,
            max_code_bytes,
            max_metadata_bytes,
            stack_bytes,
            ..
        } = self;
        let library = ClassLibrary::new(Config {
            jdk,
            class_path,
            properties,
            encoded_properties,
            applies_manifest_options,
            flags,
            assertions,
            confinement,
            specializes_quickly,
        })
        .map_err(|error| start_error(&error))?;
        let tier = match self.tier {
            Tier::Auto => sunda_runtime::Tier::Auto,
            Tier::Baseline => sunda_runtime::Tier::Baseline,
            Tier::Opt => sunda_runtime::Tier::Opt,
        };
        let preview_release = library.jdk().filter(|_| enables_preview).map(sunda_classpath::Jdk::release);
        let (least, most) = DEFAULT_METADATA_BYTES.into_inner();
        let max_metadata_bytes = max_metadata_bytes.or(Some(max_heap_bytes.unwrap_or(most).clamp(least, most)));
        let options = Options {
            cpu,
            tier,
            check,
            stress,
            perf,
            preview_release,
            max_heap_bytes,
            max_code_bytes,
            max_metadata_bytes,
            stack_bytes,
        };
        let runtime = Runtime::new(
            options,
            std::sync::Arc::new(library),
            Box::new(sunda_baseline::Baseline),
            Box::new(optimizer),
        );
        runtime.map(|runtime| Engine::new(runtime, sources)).map_err(|error| start_error(&error))
    }
}
