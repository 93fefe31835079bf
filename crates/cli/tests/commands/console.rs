//! `System.console` on a pseudoterminal.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::FromRawFd;
use std::ptr::{null, null_mut};

use super::*;

#[test]
fn a_password_is_not_echoed() {
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("console");
    Jdk::find().unwrap().compile(&[Path::new(SOURCE).with_file_name("Password.java")], &classes).unwrap();
    let (mut controller, mut terminal) = (0, 0);
    // SAFETY: the call stores two new descriptors, which nothing else owns.
    let [controller, terminal] = unsafe {
        assert_eq!(libc::openpty(&mut controller, &mut terminal, null_mut(), null(), null()), 0);
        [controller, terminal].map(|file| File::from_raw_fd(file))
    };
    let mut child = std::process::Command::new(env!("CARGO_BIN_EXE_sunda"))
        .args(["run", "--tier=baseline", "-cp", classes.to_str().unwrap(), "Password"])
        .stdin(terminal.try_clone().unwrap())
        .stdout(terminal)
        .spawn()
        .unwrap();
    let (mut reader, mut screen) = (BufReader::new(&controller), Vec::new());
    for answer in ["secret", "Ada"] {
        reader.read_until(b':', &mut screen).unwrap();
        writeln!(&controller, "{answer}").unwrap();
    }
    assert!(child.wait().unwrap().success());
    let expected = "password:\r\nname:Ada\r\n6Ada\r\n";
    reader.take((expected.len() - screen.len()) as u64).read_to_end(&mut screen).unwrap();
    assert_eq!(String::from_utf8_lossy(&screen), expected);
}
