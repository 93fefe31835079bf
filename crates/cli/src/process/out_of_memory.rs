//! What `-XX:+ExitOnOutOfMemoryError` and related flags do at the first `OutOfMemoryError`.

use std::io::{self, Write};
use std::process::{self, Command};
use std::sync::Once;

use sunda::Engine;

use crate::process::exit;
use crate::process::failure::print;

const EXIT_STATUS: i32 = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutOfMemoryActions {
    /// Shell commands, separated by semicolons, in which `%p` is the process id.
    pub commands: Vec<String>,
    pub aborts: bool,
    pub exits: bool,
}

impl OutOfMemoryActions {
    pub fn install(&self, engine: &Engine) {
        if *self != Self::default() {
            let (actions, once) = (self.clone(), Once::new());
            engine.on_out_of_memory(move |message| once.call_once(|| actions.perform(message)));
        }
    }

    /// As under `java`, reports go to standard output. A failure to print must not prevent the action.
    fn perform(&self, message: &str) {
        let error = format!("java.lang.OutOfMemoryError: {message}");
        if !self.commands.is_empty() {
            _ = print(&format!("#\n# {error}\n# -XX:OnOutOfMemoryError=\"{}\"\n", self.commands.join("\n")));
        }
        let commands = self.commands.iter().flat_map(|list| list.split(';')).map(str::trim_start);
        for command in commands.filter(|command| !command.is_empty()) {
            let parts: Vec<_> =
                command.split("%%").map(|part| part.replace("%p", &process::id().to_string())).collect();
            let command = parts.join("%");
            _ = print(&format!("#   Executing /bin/sh -c \"{command}\"...\n"));
            if let Err(cause) = Command::new("/bin/sh").args(["-c", &command]).status() {
                _ = writeln!(io::stderr(), "sunda: cannot run /bin/sh: {cause}");
            }
        }
        if self.aborts {
            _ = print(&format!("Aborting due to {error}\n"));
            exit::EPILOGUE.lock().scratch = None;
            process::abort();
        }
        if self.exits {
            _ = print(&format!("Terminating due to {error}\n"));
            exit::exit(Ok(EXIT_STATUS));
        }
    }
}
