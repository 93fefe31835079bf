//! Comparing the format checks and the verifier with those of `java`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Result, ensure};

use super::mutation::Seed;
use super::world::World;
use super::{Options, keep};
use crate::fuzz::random::Random;
use crate::jdk::{self, Jdk};
use crate::{process, workspace};

const BATCH: usize = 10_000;
/// The other errors come from a class's supertypes, which are the runtime's to judge.
const VERDICTS: [&str; 4] = ["ok", "VerifyError", "ClassFormatError", "NoClassDefFoundError"];

/// Judges each seed as it is, and then mutants with one change each.
pub fn compare(jdk: &Jdk, world: &World, seeds: &[Seed], options: &Options, folder: &Path) -> Result<()> {
    let mut random = Random::new(options.seed);
    let mutants = (0..options.compare).map(|_| {
        let seed = &seeds[random.below(seeds.len())];
        (&seed.name, seed.mutant(&mut random, 1))
    });
    let mut inputs = seeds.iter().map(|seed| (&seed.name, seed.bytes.clone())).chain(mutants).peekable();
    let (mut counts, mut differences) = (BTreeMap::new(), 0);
    while inputs.peek().is_some() {
        let batch: Vec<_> = inputs.by_ref().take(BATCH).collect();
        for ((name, bytes), answer) in batch.iter().zip(ask_java(jdk, world, &batch, folder)?.lines()) {
            let theirs = answer.split(' ').next().unwrap_or_default().trim_start_matches("java/lang/");
            let (ours, cause) = world.judge(name, bytes).err().unwrap_or(("ok", String::new()));
            let ours = ours.trim_start_matches("java/lang/");
            if !VERDICTS.contains(&theirs) || differs_by_design(bytes, answer, &cause) {
                continue;
            }
            *counts.entry((theirs.to_owned(), ours)).or_insert(0) += 1;
            if (ours == "ok") != (theirs == "ok") {
                differences += 1;
                let path = keep(&format!("{differences}.class"), bytes)?;
                println!("{path}, version {}\n  java: {answer}\n  sunda: {ours} {cause}", bytes[7]);
            }
        }
    }
    counts.iter().for_each(|((theirs, ours), count)| println!("{count:8}  java: {theirs:22} sunda: {ours}"));
    ensure!(differences == 0, "java and Sunda differ on whether to accept {differences} classes");
    Ok(())
}

/// The differences that `docs/verification.md` lists.
fn differs_by_design(bytes: &[u8], answer: &str, cause: &str) -> bool {
    let complaints: &[(u8, &str)] = &[
        (48, "Illegal class name"),
        (48, "Illegal field name"),
        (48, "Illegal method name"),
        (48, "illegal signature"),
        (50, "StackMapTable"),
        (50, "Illegal return from subroutine"),
        (50, "NoClassDefFoundError"),
    ];
    if cause.is_empty() {
        complaints.iter().any(|&(last_version, text)| bytes[7] <= last_version && answer.contains(text))
    } else {
        bytes[7] <= 50 && answer == "ok" && cause.ends_with("but found the uninitialized this")
    }
}

fn ask_java(jdk: &Jdk, world: &World, batch: &[(&String, Vec<u8>)], folder: &Path) -> Result<String> {
    let path = folder.join("batch");
    let mut stream = BufWriter::new(File::create(&path)?);
    for (name, bytes) in batch {
        let lengths = ((name.len() as u16).to_be_bytes(), (bytes.len() as u32).to_be_bytes());
        stream.write_all(&[&lengths.0, name.as_bytes(), &lengths.1, bytes].concat())?;
    }
    stream.flush()?;
    let mut java = jdk.tool("java");
    java.args(jdk::SHORT_RUN).arg(workspace::root().join("crates/xtask/java/Verdicts.java"));
    let answers = process::read(java.arg(&path).args(world.class_path.paths()))?;
    ensure!(answers.lines().count() == batch.len(), "java did not answer each class once");
    Ok(answers)
}
