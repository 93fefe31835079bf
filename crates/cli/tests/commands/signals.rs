//! Signals that another process sends to a command.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

/// Calls `method` of `demo.Pressure`, and sends `signal` once it is ready. Returns the lines that it writes afterwards.
fn call_and_signal(method: &str, signal: Signal) -> (Child, impl Iterator<Item = String>) {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_sunda"));
    command.current_dir(&*PRESSURE_CLASSES).args(["call", "--timeout", "120", "-cp", ".", "demo.Pressure", method]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "ready");
    kill_process(Pid::from_child(&child), signal).unwrap();
    (child, lines)
}

#[test]
fn a_program_can_handle_a_signal() {
    let (mut child, lines) = call_and_signal("handleSignal", Signal::USR1);
    assert_eq!(lines.collect::<Vec<_>>(), ["received"]);
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn quit_prints_a_thread_dump_and_the_program_goes_on() {
    let (mut child, lines) = call_and_signal("deadlock", Signal::QUIT);
    let dump = lines.take_while(|line| line != "Found 1 deadlock.").collect::<Vec<_>>().join("\n");
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(143));
    assert_mentions(
        &dump,
        &[
            "Full thread dump",
            "\"Reference Handler\" #",
            "State: WAITING (parking)",
            "\tat demo.Pressure.deadlock(Pressure.java:",
            "\t- parking to wait for  <",
            "\t- locked <",
            "State: BLOCKED (on object monitor)",
            "\t- waiting to lock <",
            "which is held by \"main\"",
            "which is held by \"other\"",
        ],
    );
}
