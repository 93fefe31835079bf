//! The commands and their options. The comments here are the text of `--help`.

use std::ffi::{OsStr, OsString};
use std::net::IpAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use tracing_subscriber::filter::Targets;

use crate::arguments::aliases::{Launcher, join};
use crate::arguments::vm_flags::VmFlags;

const TARGETS: &str = "\
TARGET is a class name (with -cp, or of the JDK), a .class or .java file, a jar, a folder, or jrt:/MODULE.
METHOD is a name, with a Java parameter list or a descriptor if it is overloaded: dot, 'dot(int[], int[])'.
In a jar, folder or module it starts with its class: demo.Vectors.dot.
ARG is a literal (-5, 0xff, 1e9, true, null, text), or JSON for an array: '[1,2,3]'.";

/// Compiles JVM bytecode to x86-64, and runs it or shows it.
#[derive(Debug, Parser)]
#[command(name = "sunda", version, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run a static method and print its result
    #[command(after_help = TARGETS)]
    Call(Call),
    /// Run a program, as `java` does
    #[command(override_usage = "sunda run [OPTIONS] (CLASS | FILE.class | FILE.java | -jar FILE | -m MODULE) [ARG]...")]
    Run(Run),
    /// List a method's machine code, or compile a whole class, jar or module
    #[command(after_help = TARGETS)]
    Compile(Compile),
    /// Print a method's graph after a phase of the optimizer
    #[command(after_help = TARGETS)]
    Graph(Graph),
    /// Check a class, folder or jar, and list its faults
    Verify(Verify),
    /// Write the jar of sunda.Jit and the Const arrays, to compile against and to run on any JVM
    ApiJar { file: PathBuf },
    /// Write a directory to use as JAVA_HOME, whose java, javac and other tools run on Sunda
    JavaHome {
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
    /// Serve the compiler over HTTP, with a playground. Submitted code never runs
    Serve(Serve),
    /// Print a script that completes sunda's commands in a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn get_target(&self) -> Option<&OsStr> {
        match self {
            Self::Call(Call { target, .. })
            | Self::Compile(Compile { target, .. })
            | Self::Graph(Graph { target, .. })
            | Self::Verify(Verify { target }) => Some(target),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Engine options")]
pub struct Options {
    /// Folders and jars, with colons between them (also -cp) [default: $CLASSPATH, or .]
    #[arg(long, global = true, value_name = "PATHS")]
    pub class_path: Option<OsString>,
    /// The JDK whose class library is used [default: $JAVA_HOME, or that of `java` on $PATH]
    #[arg(long, global = true, value_name = "DIR")]
    pub jdk: Option<PathBuf>,
    /// Which compilers run [default: auto; for compile, opt]
    #[arg(long, global = true)]
    pub tier: Option<Tier>,
    /// The instructions that may be used
    #[arg(long, global = true, default_value = "native")]
    pub cpu: Cpu,
    /// How hard to optimize specializations
    #[arg(long, global = true, default_value = "full")]
    pub effort: Effort,
    /// Verify each phase's graph, each register allocation, and the heap at each collection
    #[arg(long, global = true)]
    pub check: bool,
    /// Use tiny thresholds, and force deoptimizations and collections at points drawn from the seed
    #[arg(long, global = true, value_name = "SEED")]
    pub stress: Option<u64>,
    /// Name compiled code for Linux perf, in /tmp/perf-PID.map and /tmp/jit-PID.dump
    #[arg(long, global = true)]
    pub perf: bool,
    /// Stop Java code after this time, with exit status 124. For serve, the limit on each request [default: 20]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// The largest heap, such as 512m (also -Xmx512m) [default: a quarter of memory]
    #[arg(long = "max-heap", global = true, value_name = "SIZE", value_parser = size)]
    pub max_heap_bytes: Option<u64>,
    /// The most machine code, such as 64m [default: 512m]
    #[arg(long = "max-code", global = true, value_name = "SIZE", value_parser = size)]
    pub max_code_bytes: Option<u64>,
    /// The stack of each thread, such as 8m (also -Xss8m)
    #[arg(long = "stack", global = true, value_name = "SIZE", value_parser = stack_size)]
    pub stack_bytes: Option<u64>,
    /// Set a system property
    #[arg(short = 'D', long = "property", global = true, value_name = "NAME=VALUE")]
    pub properties: Vec<OsString>,
    /// One of java's -ea, -da, -esa and -dsa, which may also stand alone
    #[arg(long, global = true, value_name = "SWITCH", allow_hyphen_values = true)]
    pub assertions: Vec<String>,
    /// Start a Java agent before the program (also -javaagent:JAR[=OPTIONS])
    #[arg(long = "java-agent", global = true, value_name = "JAR[=OPTIONS]")]
    pub agents: Vec<String>,
    /// Log to standard error, by level and target: info, or sunda::gc=debug
    #[arg(long, global = true, value_name = "FILTER")]
    pub log: Option<Targets>,
    /// Write statistics as JSON at exit
    #[arg(long, global = true, value_name = "FILE")]
    pub stats: Option<PathBuf>,
    /// Folders and jars with source text for the explorer and remarks, before the class path and the JDK's src.zip
    #[arg(long, global = true, value_name = "PATHS")]
    pub source_path: Option<OsString>,
    /// Write a file for each optimized compilation of a method that matches: dot, 'Vectors.*', '*'
    #[arg(long, global = true, value_name = "PATTERN")]
    pub dump: Option<String>,
    /// The folder for those files
    #[arg(long, global = true, value_name = "DIR", default_value = "sunda-dumps", requires = "dump")]
    pub dump_dir: PathBuf,
    /// Their format, as for graph
    #[arg(long, global = true, value_name = "FORMAT", default_value = "html", requires = "dump")]
    pub dump_format: String,
    /// Allow classes that use the preview features of the JDK's release
    #[arg(long, global = true)]
    pub enable_preview: bool,
    #[command(flatten)]
    pub modules: Modules,
    #[arg(skip)]
    pub launcher: Launcher,
    #[arg(skip)]
    pub vm_flags: VmFlags,
    /// Whether the class path is one jar that is run by its manifest.
    #[arg(skip)]
    pub runs_jar: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Tier {
    Auto,
    Baseline,
    Opt,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Cpu {
    Native,
    Avx512,
    Avx2,
    #[value(name = "sse4.2")]
    Sse42,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Effort {
    /// Evaluate partially, then go straight to the back end
    Quick,
    /// Run all phases
    Full,
}

#[derive(Debug, Args)]
pub struct Bindings {
    /// Specialize on a parameter, given by name or by position from 0; the ARGs are then those that are left
    #[arg(long, value_name = "NAME=VALUE", value_parser = binding, requires = "method")]
    pub bind: Vec<(String, String)>,
}

impl From<Cpu> for sunda::Cpu {
    fn from(cpu: Cpu) -> Self {
        match cpu {
            Cpu::Native => Self::Native,
            Cpu::Avx512 => Self::Avx512,
            Cpu::Avx2 => Self::Avx2,
            Cpu::Sse42 => Self::Sse42,
        }
    }
}

#[derive(Debug, Args)]
pub struct Call {
    #[command(flatten)]
    pub bindings: Bindings,
    pub target: OsString,
    pub method: String,
    #[arg(value_name = "ARG")]
    pub arguments: Vec<String>,
}

#[derive(Debug, Args)]
pub struct Run {
    /// Run the Main-Class of a jar (also -jar)
    #[arg(long, value_name = "FILE")]
    pub jar: Option<PathBuf>,
    /// Run a module's main class, or another of its classes (also -m)
    #[arg(long, value_name = "MODULE[/CLASS]", conflicts_with = "jar")]
    pub module: Option<String>,
    /// Run a source file of this Java release, whatever its name
    #[arg(long, value_name = "RELEASE", conflicts_with_all = ["jar", "module"])]
    pub source: Option<String>,
    /// Load the main class, but do not run it
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub reports: Reports,
    /// The class, unless a jar or module is given, then the program's arguments
    #[arg(value_name = "ARG", required_unless_present_any = [
        "jar", "module", "version", "full_version", "list_modules", "describe_module", "validate_modules"
    ])]
    pub words: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Debug, Default, PartialEq, Args)]
pub struct Reports {
    /// Print the JDK's version and Sunda's, and exit (also -version, to standard error)
    #[arg(long, value_name = "STREAM", num_args = 0..=1, require_equals = true, default_missing_value = "stdout")]
    pub version: Option<Stream>,
    /// Print them, then run the program (also -showversion, to standard error)
    #[arg(long, value_name = "STREAM", num_args = 0..=1, require_equals = true, default_missing_value = "stdout")]
    pub show_version: Option<Stream>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "stdout")]
    pub full_version: Option<Stream>,
    /// First print all, vm, properties, locale, security or system settings (also -XshowSettings:CATEGORY)
    #[arg(long, value_name = "CATEGORY", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    pub show_settings: Option<String>,
    /// List the observable modules, and exit
    #[arg(long)]
    pub list_modules: bool,
    /// Describe a module, and exit (also -d)
    #[arg(long, value_name = "MODULE")]
    pub describe_module: Option<String>,
    /// Check the module path for conflicts, and exit
    #[arg(long)]
    pub validate_modules: bool,
}

impl Reports {
    /// Whether no program runs afterwards.
    pub fn replaces_program(&self) -> bool {
        let prints_version = self.version.or(self.full_version).is_some();
        prints_version || self.list_modules || self.describe_module.is_some() || self.validate_modules
    }
}

/// The module graph and the boot class path, as `java` takes them.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Module options")]
pub struct Modules {
    /// Modules and directories of modules, with colons between them (also -p)
    #[arg(long, global = true, value_name = "PATHS")]
    module_path: Option<OsString>,
    /// Modules that replace upgradeable ones of the JDK
    #[arg(long, global = true, value_name = "PATHS")]
    upgrade_module_path: Option<OsString>,
    /// Resolve modules besides the usual ones
    #[arg(long, global = true, value_name = "MODULES")]
    pub add_modules: Vec<OsString>,
    /// Hide all modules but these and their dependencies
    #[arg(long, global = true, value_name = "MODULES")]
    limit_modules: Option<OsString>,
    /// Open a package to reflection: java.base/java.lang=ALL-UNNAMED
    #[arg(long, global = true, value_name = "MODULE/PACKAGE=TO")]
    add_opens: Vec<OsString>,
    /// Let code use the public classes of an internal package: java.base/sun.nio.ch=ALL-UNNAMED
    #[arg(long, global = true, value_name = "MODULE/PACKAGE=TO")]
    add_exports: Vec<OsString>,
    /// Let a module read others: app=java.sql
    #[arg(long, global = true, value_name = "MODULE=MODULES")]
    add_reads: Vec<OsString>,
    /// Add classes to a module, or replace them
    #[arg(long, global = true, value_name = "MODULE=PATHS")]
    patch_module: Vec<OsString>,
    /// Let modules call restricted methods without a warning: ALL-UNNAMED
    #[arg(long, global = true, value_name = "MODULES")]
    enable_native_access: Vec<OsString>,
    /// What such a call from another module does, from JDK 24 on
    #[arg(long, global = true, value_name = "MODE", value_parser = ["allow", "warn", "deny"])]
    illegal_native_access: Option<String>,
    /// Directories and jars that the boot loader searches after its modules (also -Xbootclasspath/a:PATHS)
    #[arg(long, global = true, value_name = "PATHS")]
    append_boot_class_path: Vec<OsString>,
}

impl Modules {
    /// The class library reads the options from properties, which are numbered for those that may be repeated.
    pub fn get_properties(&self) -> Vec<(String, OsString)> {
        let boot_class_path = &self.append_boot_class_path;
        let values = [
            ("jdk.module.path", self.module_path.clone()),
            ("jdk.module.upgrade.path", self.upgrade_module_path.clone()),
            ("jdk.module.limitmods", self.limit_modules.clone()),
            ("jdk.module.illegal.native.access", self.illegal_native_access.clone().map(Into::into)),
            (
                "jdk.boot.class.path.append",
                (!boot_class_path.is_empty()).then(|| boot_class_path.join(OsStr::new(":"))),
            ),
        ];
        let lists = [
            ("addopens", &self.add_opens),
            ("addexports", &self.add_exports),
            ("addreads", &self.add_reads),
            ("addmods", &self.add_modules),
            ("patch", &self.patch_module),
            ("enable.native.access", &self.enable_native_access),
        ];
        let numbered = lists.into_iter().flat_map(|(key, values)| {
            values.iter().enumerate().map(move |(number, value)| (format!("jdk.module.{key}.{number}"), value.clone()))
        });
        values.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).chain(numbered).collect()
    }

    /// The options that `javac` needs to see the same modules.
    pub fn get_compiler_options(&self) -> Vec<OsString> {
        // Only `java` knows this name, for the modules that `javac` resolves by itself.
        let add_modules: Vec<_> = self.add_modules.iter().filter(|it| *it != "ALL-DEFAULT").cloned().collect();
        let lists = [
            ("--module-path=", self.module_path.as_slice()),
            ("--upgrade-module-path=", self.upgrade_module_path.as_slice()),
            ("--limit-modules=", self.limit_modules.as_slice()),
            ("--add-modules=", &add_modules),
            ("--add-exports=", &self.add_exports),
        ];
        lists.into_iter().flat_map(|(option, values)| values.iter().map(move |value| join(option, value))).collect()
    }
}

#[derive(Debug, Args)]
pub struct Compile {
    pub target: OsString,
    pub method: Option<String>,
    /// In place of the code, say what was inlined, removed and kept, and why
    #[arg(long, requires = "method")]
    pub explain: bool,
    #[command(flatten)]
    pub variant: Variant,
}

#[derive(Debug, Args)]
pub struct Graph {
    pub target: OsString,
    pub method: String,
    /// text, dot, json, bgv, svg, or html for the explorer [default: by the name of the output file, or text]
    #[arg(long)]
    pub format: Option<String>,
    /// The phase after which to show the graph, or all [default: the last]
    #[arg(long, value_name = "NAME")]
    pub phase: Option<String>,
    #[command(flatten)]
    pub variant: Variant,
}

/// Which compilation of a method to show, and where.
#[derive(Debug, Args)]
pub struct Variant {
    #[command(flatten)]
    pub bindings: Bindings,
    /// First run the method on the arguments that follow its name, then show the speculative code
    #[arg(long, requires = "method")]
    pub profile: bool,
    /// Show the entry for the loop whose header has this bytecode index
    #[arg(long, value_name = "BCI", requires = "method")]
    pub osr: Option<u32>,
    /// Write to a file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The arguments for --profile
    #[arg(value_name = "ARG", requires = "profile")]
    pub arguments: Vec<String>,
}

#[derive(Debug, Args)]
pub struct Verify {
    /// A class name, a .class or .java file, a jar, a folder, or jrt:/MODULE
    pub target: OsString,
}

fn binding(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("expected NAME=VALUE, such as row=[1,0,2]")
}

#[derive(Debug, Args)]
pub struct Serve {
    /// The address to listen on
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    pub address: IpAddr,
    /// The port, or 0 for any that is free
    #[arg(long, default_value_t = 8420)]
    pub port: u16,
    /// A name that the Host header may have, besides localhost and the addresses listened on
    #[arg(long, value_name = "NAME")]
    pub allow_host: Vec<String>,
    /// The largest body of a request
    #[arg(long = "max-body", value_name = "SIZE", value_parser = size, default_value = "8m")]
    pub max_body_bytes: u64,
    /// How many requests are worked on at once [default: one for each processor]
    #[arg(long, value_name = "COUNT")]
    pub jobs: Option<NonZero<u16>>,
    /// How many more may wait
    #[arg(long, value_name = "COUNT", default_value_t = 16)]
    pub queue: u16,
    /// How many connections may be open at once
    #[arg(long, value_name = "COUNT", default_value = "256")]
    pub max_connections: NonZero<u16>,
    /// How long a connection may take to send a request's head, from its start or its last answer
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "10")]
    pub idle_timeout: Duration,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).ok_or("expected a positive number of seconds")
}

/// Bytes, with one of the suffixes that `java` knows or without.
pub fn size(text: &str) -> Result<u64, &'static str> {
    let unit = text.chars().last().and_then(|suffix| "kmgt".find(suffix.to_ascii_lowercase()));
    let digits = if unit.is_some() { &text[..text.len() - 1] } else { text };
    let bytes =
        digits.parse::<u64>().ok().and_then(|count| count.checked_mul(1 << unit.map_or(0, |unit| 10 * (unit + 1))));
    bytes.ok_or("expected a size such as 65536, 512k, 64m or 2g")
}

fn stack_size(text: &str) -> Result<u64, &'static str> {
    Some(size(text)?).filter(|bytes| (128 << 10..=1 << 30).contains(bytes)).ok_or("a stack takes from 128k to 1g")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_commands_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn sizes_take_javas_suffixes() {
        assert_eq!(["7", "2k", "3M", "1g"].map(size), [Ok(7), Ok(2 << 10), Ok(3 << 20), Ok(1 << 30)]);
        assert!(["", "m", "-1m", "1.5g", "1é", "99999999999t"].into_iter().all(|text| size(text).is_err()));
    }
}
