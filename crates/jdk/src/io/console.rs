//! The terminal behind `java.io.Console`. A standard stream that the host supplies is never one.

use std::io;

use libc::{ECHO, SYS_ioctl, TCGETS, TCSETS, termios};
use sunda_runtime::{Env, Object};

use super::{OrThrow, system};

natives! {
    "java/io/Console" | "jdk/internal/io/JdkConsoleImpl" {
        Free "istty" (env) => is_terminal(env, 0) && is_terminal(env, 1);
        // A bit for each standard descriptor.
        Free "ttyStatus" (env) => (0..3).map(|file| i32::from(is_terminal(env, file)) << file).sum::<i32>();
        Free "encoding" () => None::<Object>;
        Free "echo" (env, is_enabled: bool) => replace_echo(env, is_enabled).or_throw(env)?;
    }
}

fn get_terminal_settings(env: &Env, file: i64) -> io::Result<termios> {
    // SAFETY: the structure holds only integers. The kernel's shorter one has the same flags at its start.
    let mut settings: termios = unsafe { std::mem::zeroed() };
    system(env, SYS_ioctl, [file, TCGETS as i64, &raw mut settings as i64]).map(|_| settings)
}

fn is_terminal(env: &Env, file: i64) -> bool {
    get_terminal_settings(env, file).is_ok()
}

/// Sets whether standard input echoes, and returns whether it did.
fn replace_echo(env: &Env, is_enabled: bool) -> io::Result<bool> {
    let mut settings = get_terminal_settings(env, 0)?;
    let was_enabled = settings.c_lflag & ECHO != 0;
    settings.c_lflag = if is_enabled { settings.c_lflag | ECHO } else { settings.c_lflag & !ECHO };
    system(env, SYS_ioctl, [0, TCSETS as i64, &raw const settings as i64]).map(|_| was_enabled)
}
