//! `cargo xtask readers`: damaged class files, jars and module images, given straight to the crates that read them.

mod archives;
mod compilers;
mod mutation;
mod verdicts;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use self::mutation::Seed;
use self::world::World;
use crate::fuzz::bytecode;
use crate::fuzz::random::Random;
use crate::jdk::Jdk;
use crate::sunda::Sunda;
use crate::{assembler, workspace};

#[derive(clap::Args)]
pub struct Options {
    /// How many damaged class files, jars and images to read. None may cause a panic.
    #[arg(long, default_value_t = 1_000_000)]
    pub inputs: u64,
    /// How many damaged class files to give to java too. It must accept the same ones.
    #[arg(long, default_value_t = 20_000)]
    pub compare: u64,
    /// How many rounds of damaged class files that still verify to compile, in both tiers.
    #[arg(long, default_value_t = 20)]
    pub compile: u64,
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Jars and folders with the classes to start from, in place of the fixtures.
    pub class_path: Vec<PathBuf>,
}

pub fn check(binary: &Path, options: &Options) -> Result<()> {
    let (jdk, folder) = (Jdk::find()?, tempfile::tempdir()?);
    let class_path = match &options.class_path[..] {
        [] => vec![compile_fixtures(&jdk, &workspace::target().join("readers/seeds"))?],
        given => given.to_vec(),
    };
    let world = World::new(&jdk, &class_path)?;
    let seeds: Vec<Seed> =
        world.own_classes()?.into_iter().filter_map(|(name, bytes)| Seed::new(name, bytes)).collect();
    anyhow::ensure!(!seeds.is_empty(), "there are no classes to start from");
    verdicts::compare(&jdk, &world, &seeds, options, folder.path())?;
    fuzz(&jdk, &world, &seeds, options, folder.path())?;
    compilers::compile(&Sunda::new(binary, &jdk), &world, &seeds, options)
}

fn compile_fixtures(jdk: &Jdk, classes: &Path) -> Result<PathBuf> {
    let mut sources = workspace::files(&workspace::root().join("fixtures/core"), &["java"])?;
    sources.push(workspace::root().join("crates/xtask/java/Specimens.java"));
    jdk.compile(&sources, classes)?;
    for seed in 0..10 {
        for (name, bytes) in assembler::assemble(&bytecode::generate(&format!("Generated{seed}"), seed).text())? {
            std::fs::write(classes.join(name + ".class"), bytes)?;
        }
    }
    Ok(classes.to_owned())
}

fn fuzz(jdk: &Jdk, world: &World, seeds: &[Seed], options: &Options, folder: &Path) -> Result<()> {
    let smallest = seeds.iter().min_by_key(|seed| seed.bytes.len()).expect("there are seeds");
    let (jars, image) = (archives::jars(jdk, &smallest.bytes, folder)?, archives::image(&smallest.bytes));
    let mut random = Random::new(options.seed);
    let mut counts = [("class", 0, 0), ("jar", 0, 0), ("image", 0, 0)];
    for input in 0..options.inputs {
        let (seed, kind) = (&seeds[random.below(seeds.len())], random.pick(&[0, 0, 1, 2]));
        let changes = 1 + random.below(4);
        let bytes = match kind {
            0 => seed.mutant(&mut random, changes),
            1 => mutation::damage(&jars[random.below(jars.len())], &mut random, changes),
            _ => mutation::damage(&image, &mut random, changes),
        };
        let read = || match kind {
            0 => world.judge(&seed.name, &bytes).is_ok(),
            1 => archives::read_jar(&bytes).is_ok(),
            _ => archives::read_image(&bytes).is_ok(),
        };
        let Ok(is_accepted) = catch_unwind(AssertUnwindSafe(read)) else {
            bail!("input {input} caused a panic; it is in {}", keep(&format!("panic.{}", counts[kind].0), &bytes)?);
        };
        counts[kind].1 += 1;
        counts[kind].2 += u64::from(is_accepted);
    }
    counts.iter().for_each(|(kind, all, accepted)| println!("{kind}: {all} inputs, {accepted} accepted, no panic"));
    Ok(())
}

/// Saves an input that showed a fault, and returns where.
fn keep(name: &str, bytes: &[u8]) -> Result<String> {
    let folder = workspace::target().join("readers");
    std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(folder.join(name), bytes))?;
    Ok(folder.join(name).display().to_string())
}
