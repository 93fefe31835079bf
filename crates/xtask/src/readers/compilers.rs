//! Compiling the mutants that pass verification, which hold code and stack maps that no compiler or generator writes.

use std::fs;

use anyhow::{Result, ensure};
use sunda_classfile::ClassFile;

use super::Options;
use super::mutation::Seed;
use super::world::World;
use crate::fuzz::random::Random;
use crate::sunda::{Sunda, words};
use crate::{process, workspace};

/// How many changes are tried on each class. Those that keep it valid pile up.
const ATTEMPTS: usize = 200;
const CLASSES_PER_ROUND: usize = 50;

pub fn compile(sunda: &Sunda, world: &World, seeds: &[Seed], options: &Options) -> Result<()> {
    let (mut random, folder) = (Random::new(options.seed), workspace::target().join("readers/compiled"));
    for _ in 0..options.compile {
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        for _ in 0..CLASSES_PER_ROUND {
            let seed = &seeds[random.below(seeds.len())];
            let mut bytes = seed.bytes.clone();
            for _ in 0..ATTEMPTS {
                let mut candidate = bytes.clone();
                let changes = candidate.iter_mut().zip(seed.mutant(&mut random, 1)).zip(&seed.bytes);
                changes.filter(|((_, new), old)| new != *old).for_each(|((byte, new), _)| *byte = new);
                if world.judge(&seed.name, &candidate).is_ok() && has_modest_frames(&candidate) {
                    bytes = candidate;
                }
            }
            let path = folder.join(format!("{}.class", seed.name));
            fs::create_dir_all(path.parent().unwrap_or(&folder)).and_then(|()| fs::write(&path, bytes))?;
        }
        let class_path = std::env::join_paths([&folder].into_iter().chain(world.class_path.paths()))?;
        for tier in ["baseline", "opt"] {
            let mut command = sunda.command("compile", &words(&format!("--check --tier {tier}")), class_path.as_ref());
            let run = process::finish(command.arg(&folder), sunda.patience)?;
            // Classes may be refused for what their mutated neighbours have become.
            ensure!(run.output.contains(" compiled, 0 failed"), "{run}");
        }
    }
    println!("{} rounds of valid mutants compiled in both tiers", options.compile);
    Ok(())
}

/// Tens of thousands of locals would only take a graph past its stated limit.
fn has_modest_frames(bytes: &[u8]) -> bool {
    ClassFile::parse(bytes).is_ok_and(|class| {
        class.methods.iter().filter_map(|method| method.code(&class.pool).ok()?).all(|code| code.max_locals < 2000)
    })
}
