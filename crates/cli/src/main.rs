//! The `sunda` command: a thin layer over the `sunda` crate, which does all the work.

mod arguments;
mod commands;
mod engine;
mod input;
mod process;
mod service;

use std::thread;

use clap::CommandFactory;

use crate::arguments::options::{Cli, Command};
use crate::arguments::words;
use crate::commands::{api_jar, call, inspect, java_home, run, survey};
use crate::input::target;
use crate::process::failure::{self, Failure, Result};
use crate::process::{allocator, exit, limits};

/// Stack for Sunda's own frames, beyond what `-Xss` gives to Java.
const SPARE_STACK_BYTES: u64 = 2 << 20;
/// The usual size of the main thread's stack, and Java's default.
const DEFAULT_STACK_BYTES: u64 = 8 << 20;

fn main() {
    allocator::tune();
    // The code cache needs this barrier, and registering for it takes milliseconds once a process has a second thread.
    _ = rustix::thread::membarrier(rustix::thread::MembarrierCommand::RegisterPrivateExpeditedSyncCore);
    limits::raise_open_file_limit();
    let parse_and_execute = || {
        words::parse(std::env::args_os()).and_then(|cli| match cli.options.stack_bytes {
            Some(bytes) => on_stack(bytes.saturating_add(SPARE_STACK_BYTES), || execute(cli)),
            None => execute(cli),
        })
    };
    exit::exit(match limits::has_main_stack(DEFAULT_STACK_BYTES) {
        true => parse_and_execute(),
        false => on_stack(DEFAULT_STACK_BYTES, parse_and_execute),
    })
}

fn on_stack(bytes: u64, work: impl FnOnce() -> Result<i32> + Send + 'static) -> Result<i32> {
    let thread = thread::Builder::new().name("main".into()).stack_size(bytes as usize).spawn(work);
    let thread = thread.map_err(|cause| Failure::input(format!("cannot make a stack of {bytes} bytes: {cause}")))?;
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn execute(Cli { mut options, command }: Cli) -> Result<i32> {
    if command.get_target().is_some_and(target::may_have_unresolved_modules) {
        options.modules.add_modules.push("ALL-SYSTEM".into());
    }
    match command {
        Command::Call(arguments) => call::call(&options, &arguments),
        Command::Run(arguments) => run::run(options, &arguments),
        Command::Compile(arguments) => inspect::compile(&options, &arguments),
        Command::Graph(arguments) => inspect::graph(&options, &arguments),
        Command::Verify(arguments) => survey::verify(&options, &arguments),
        Command::ApiJar { file } => api_jar::write(&file),
        Command::JavaHome { directory } => java_home::write(&options, &directory),
        Command::Serve(arguments) => service::serve(&options, arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sunda", &mut script);
            failure::print(&String::from_utf8_lossy(&script)).map(|()| 0)
        }
    }
}
