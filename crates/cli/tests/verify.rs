//! What the command line says about classes that must not run.

use std::fs;
use std::path::Path;
use std::process::Command;

use xtask::assembler::assemble;

const CLASSES: &str = "
.class Sound
.method one ()I static
  iconst_1
  ireturn

.class Lonely
.extends Absent

.class Faulty
.method forge ()Ljava/lang/Object; static
  iconst_1
  areturn
.method halve (J)V static
  lload_0
  pop
  return
.method <init> ()V
  return
.method early ()I static
  new java/lang/Object
  invokevirtual java/lang/Object hashCode ()I
  ireturn
.method grow ()V static
top:
  iconst_0
  goto top
.method again ()V static
  jsr inner
  return
inner:
  astore_0
  jsr inner
  ret 0

.class Twice
.field x I
.field x I
";

/// The exit status, and both output streams.
fn sunda(folder: &Path, words: &str) -> (Option<i32>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_sunda")).current_dir(folder).args(words.split(' ')).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in assemble(CLASSES).unwrap() {
        fs::write(folder.path().join(name + ".class"), bytes).unwrap();
    }
    folder
}

#[test]
fn every_fault_of_a_folder_is_listed() {
    let (status, text) = sunda(folder().path(), "verify .");
    let expected = [
        "Faulty.forge()Ljava/lang/Object;: bytecode index 1: expected java.lang.Object, but found int",
        "Faulty.halve(J)V: bytecode index 1: the instruction would split a long or double",
        "Faulty.<init>()V: bytecode index 0: the constructor returns before it has called another",
        "Faulty.early()I: bytecode index 3: expected java.lang.Object, but found the uninitialized object",
        "Faulty.grow()V: bytecode index 1: paths meet with 0 and 1 slots",
        "Faulty.again()V: bytecode index 5: a subroutine calls itself",
        "skipped Lonely: it needs Absent",
        "ClassFormatError: Twice: field x is declared twice",
        "1 class verified, 2 classes refused, 1 class skipped",
    ];
    assert_eq!((status, text.lines().count()), (Some(1), expected.len()), "{text}");
    assert!(text.lines().zip(expected).all(|(line, part)| line.contains(part)), "{text}");
}

#[test]
fn a_refused_target_is_bad_input() {
    let folder = folder();
    for command in ["verify Faulty.class", "call Faulty.class early", "compile Faulty.class early"] {
        let (status, text) = sunda(folder.path(), command);
        assert_eq!(status, Some(2), "{text}");
        assert!(text.contains("java.lang.VerifyError: Faulty.forge()Ljava/lang/Object;: bytecode index 1"), "{text}");
    }
}
