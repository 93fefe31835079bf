//! Small changes to files. Most of those to a class file aim at its code, so that they get as far as the verifier.

use std::ops::Range;

use sunda_bytecode::{BytecodeStream, Opcode};
use sunda_classfile::ClassFile;

use crate::fuzz::random::Random;

const MAJOR_VERSION: usize = 7;

/// A sound class file, and where its parts are.
pub struct Seed {
    pub name: String,
    pub bytes: Vec<u8>,
    /// All that follows the constant pool's text, roughly.
    declarations: Range<usize>,
    /// The sizes, code and exception table of each method, and its stack map.
    tables: Vec<Range<usize>>,
    instructions: Vec<usize>,
}

impl Seed {
    pub fn new(name: String, bytes: Vec<u8>) -> Option<Seed> {
        let class = ClassFile::parse(&bytes).ok()?;
        let mut after_pool = sunda_classfile::Cursor::new(&bytes[8..], "class file");
        sunda_classfile::ConstantPool::read(&mut after_pool).ok()?;
        let declarations = bytes.len() - after_pool.remaining()..bytes.len();
        let (mut tables, mut instructions, mut from) = (Vec::new(), Vec::new(), declarations.start);
        let find = |part: &[u8], from| Some(from + bytes[from..].windows(part.len()).position(|each| each == part)?);
        for method in &class.methods {
            let Some(code) = method.code(&class.pool).ok()? else { continue };
            from = find(method.attributes.get(&class.pool, "Code")?, from)?;
            let (start, mut stream) = (from + 8, BytecodeStream::new(&code.bytes));
            instructions.extend(std::iter::from_fn(|| stream.next().map(|_| start + stream.bci() as usize)));
            tables.push(from..start + code.bytes.len() + 2 + 8 * code.handlers.len());
            tables.extend(code.stack_map(&class.pool).and_then(|map| find(map, from).map(|at| at..at + map.len())));
        }
        Some(Seed { name, bytes, declarations, tables, instructions })
    }

    pub fn mutant(&self, random: &mut Random, changes: usize) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        if random.percent(30) {
            bytes[MAJOR_VERSION] = random.pick(&[46, 48, 49, 49, 49, 50, 50, 51, 52, 55, 61]);
        }
        for _ in 0..changes {
            let range = match random.below(10) {
                0..4 if !self.instructions.is_empty() => {
                    let at = random.pick(&self.instructions);
                    let length = Opcode::from_byte(self.bytes[at]).and_then(Opcode::length);
                    let alike: Vec<_> = Opcode::ALL.iter().filter(|each| each.length() == length).collect();
                    let neighbour = self.bytes[random.pick(&self.instructions)];
                    let is_alike = alike.iter().any(|&&each| each as u8 == neighbour);
                    bytes[at] = if is_alike { neighbour } else { *random.pick(&alike) as u8 };
                    continue;
                }
                4..7 if !self.tables.is_empty() => random.pick(&self.tables),
                7 | 8 => self.declarations.clone(),
                _ => MAJOR_VERSION + 1..self.declarations.start,
            };
            change(&mut bytes[range], random);
        }
        bytes
    }
}

fn change(bytes: &mut [u8], random: &mut Random) {
    let at = random.below(bytes.len());
    bytes[at] = match random.below(6) {
        0 => bytes[at].wrapping_add(random.between(1, 3) as u8),
        1 => bytes[at].wrapping_sub(random.between(1, 3) as u8),
        2 => bytes[at] ^ 1 << random.below(8),
        3 => random.pick(bytes),
        4 => random.pick(b"\0\x01\x7f\x80\xff/.;[<()LV"),
        _ => random.below(256) as u8,
    };
}

/// Changes any file, and now and then its length.
pub fn damage(original: &[u8], random: &mut Random, changes: usize) -> Vec<u8> {
    let mut bytes = original.to_vec();
    (0..changes).for_each(|_| change(&mut bytes, random));
    let at = random.below(bytes.len());
    match random.below(20) {
        0 => bytes.truncate(at),
        1 => _ = bytes.remove(at),
        2 | 3 => bytes[at..].iter_mut().take(random.pick(&[2, 4, 8])).for_each(|byte| *byte = 0xff),
        _ => {}
    }
    bytes
}
