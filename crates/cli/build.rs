//! Links the optimized `sunda` binary for a quick start: with packed relocations, and with its cold code apart.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=rare.ld");
    let variable = |name| env::var(name).unwrap_or_default();
    let is_wanted = variable("PROFILE") == "release"
        && variable("TARGET") == "x86_64-unknown-linux-gnu"
        && variable("HOST") == variable("TARGET");
    if !is_wanted {
        return;
    }
    let folder = PathBuf::from(variable("OUT_DIR"));
    let order = format!("-T{}/rare.ld", variable("CARGO_MANIFEST_DIR"));
    let mut accepted = Vec::new();
    // Packed relocations are a sixtieth of the size, but need the C library of 2022.
    // With the unwinder linked in, the dynamic linker has one library less to load.
    let unwinder = "-Wl,--push-state,--whole-archive,-l:libgcc_eh.a,--pop-state";
    for argument in ["-Wl,-z,pack-relative-relocs", unwinder, &order] {
        if makes_a_program(&folder, &[&accepted[..], &[argument]].concat()) {
            accepted.push(argument);
        }
    }
    accepted.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
}

/// Whether a program that is linked so can start a thread and unwind.
fn makes_a_program(folder: &Path, arguments: &[&str]) -> bool {
    let (source, program) = (folder.join("probe.rs"), folder.join("probe"));
    let text = "fn main() { assert!(std::thread::spawn(|| panic!()).join().is_err()) }";
    fs::write(&source, text).expect("OUT_DIR is writable");
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}"))).arg(source).arg("-o").arg(&program);
    [rustc, Command::new(program)].iter_mut().all(|command| command.output().is_ok_and(|it| it.status.success()))
}
