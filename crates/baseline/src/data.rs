//! A method's data block: after the header, each instruction's link cell and then its profile, in bytecode order.
//!
//! The layout follows from the bytecode alone, so every variant of a method's code shares one block.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use sunda_bytecode::{BytecodeStream, Opcode};
use sunda_classfile::Code;
use sunda_meta::layout::method_data::HEADER_BYTES;
use sunda_meta::{ClassId, MethodProfile, SiteProfile, TypeProfile};

pub const CELL_BYTES: u32 = 16;
pub const COUNTER_BYTES: u32 = 4;

/// The counters of a conditional jump.
pub mod branch {
    pub const TAKEN: u32 = 0;
    pub const NOT_TAKEN: u32 = 1;
}

/// A type profile: rows of a class word and its count, filled in order, and then two counters.
pub mod types {
    pub const ROWS: u32 = 8;
    pub const ROW_BYTES: u32 = 8;
    pub const ROW_COUNT: u32 = 4;
    pub const OTHERS: u32 = ROWS * ROW_BYTES;
    pub const NULL_SEEN: u32 = OTHERS + 4;
    pub const BYTES: u32 = NULL_SEEN + 4;
}

enum Profile {
    None,
    Branch,
    Switch,
    Types,
}

/// The size of an instruction's cell, and the profile that follows it.
const fn contents(opcode: Opcode) -> (u32, Profile) {
    use Opcode::*;
    match opcode {
        _ if Ifeq as u8 <= opcode as u8 && opcode as u8 <= IfAcmpne as u8 => (0, Profile::Branch),
        Ifnull | Ifnonnull => (0, Profile::Branch),
        Tableswitch | Lookupswitch => (0, Profile::Switch),
        Aastore => (0, Profile::Types),
        Invokevirtual | Invokeinterface | Checkcast | Instanceof => (CELL_BYTES, Profile::Types),
        Ldc | LdcW | Ldc2W | Getstatic | Putstatic | Getfield | Putfield => (CELL_BYTES, Profile::None),
        Invokespecial | Invokestatic | Invokedynamic | New | Anewarray | Multianewarray => (CELL_BYTES, Profile::None),
        _ => (0, Profile::None),
    }
}

const VARIABLE: u8 = u8::MAX;

/// The bytes that each opcode takes, so that a scan need not decode or branch.
static BYTES: [u8; 256] = {
    let (mut bytes, mut opcode) = ([0; 256], 0);
    while opcode < Opcode::ALL.len() {
        bytes[opcode] = match contents(Opcode::ALL[opcode]) {
            (cell, Profile::None) => cell as u8,
            (_, Profile::Branch) => 2 * COUNTER_BYTES as u8,
            (_, Profile::Switch) => VARIABLE,
            (cell, Profile::Types) => (cell + types::BYTES) as u8,
        };
        opcode += 1;
    }
    bytes
};

/// The bytes of the instruction at which the stream stands.
#[inline(always)]
pub fn instruction_bytes(opcode: u8, stream: &BytecodeStream<'_>) -> u32 {
    match BYTES[usize::from(opcode)] {
        VARIABLE => switch_bytes(stream),
        bytes => bytes.into(),
    }
}

#[cold]
fn switch_bytes(stream: &BytecodeStream<'_>) -> u32 {
    let mut bytes = 0;
    stream.current().for_each_target(|_| bytes += COUNTER_BYTES);
    bytes
}

pub fn block_bytes(code: &Code) -> u32 {
    let (mut stream, mut bytes) = (BytecodeStream::new(&code.bytes), HEADER_BYTES);
    while let Some(opcode) = stream.next_opcode() {
        bytes += instruction_bytes(opcode, &stream);
    }
    bytes
}

/// The bytecode index and the kind of each profile, and its offsets in the block.
fn list_profiles(code: &Code) -> impl Iterator<Item = (u32, Profile, std::ops::Range<u32>)> {
    let (mut stream, mut offset) = (BytecodeStream::new(&code.bytes), HEADER_BYTES);
    std::iter::from_fn(move || {
        let opcode = stream.next_opcode()?;
        let (cell, profile) = contents(stream.opcode());
        let start = offset + cell;
        offset += instruction_bytes(opcode, &stream);
        Some((stream.bci(), profile, start..offset))
    })
}

/// Removes the rows of unloaded classes from each type profile, and moves the others up.
pub fn remove_classes(code: &Code, data: &[AtomicU32], is_unloaded: &dyn Fn(u32) -> bool) {
    for (_, _, bytes) in list_profiles(code).filter(|(_, profile, _)| matches!(profile, Profile::Types)) {
        let rows = &data[bytes.start as usize / 4..].as_chunks::<2>().0[..types::ROWS as usize];
        let mut kept_count = 0;
        for row in rows.iter().take_while(|[class_word, _]| class_word.load(Relaxed) != 0) {
            let values = row.each_ref().map(|word| word.load(Relaxed));
            row.iter().for_each(|word| word.store(0, Relaxed));
            if !is_unloaded(values[0]) {
                rows[kept_count].iter().zip(values).for_each(|(word, value)| word.store(value, Relaxed));
                kept_count += 1;
            }
        }
    }
}

pub fn decode_profile(code: &Code, data: &[u8], class_of: &dyn Fn(u32) -> ClassId) -> MethodProfile {
    let (words, mut sites) = (data.as_chunks().0, Vec::new());
    for (bci, profile, std::ops::Range { start, end }) in list_profiles(code) {
        let word = |at: u32| u32::from_le_bytes(words[(start + at) as usize / 4]);
        let counter = |index: u32| u64::from(word(index * COUNTER_BYTES));
        let site = match profile {
            Profile::None => continue,
            Profile::Branch => {
                SiteProfile::Branch { taken: counter(branch::TAKEN), not_taken: counter(branch::NOT_TAKEN) }
            }
            Profile::Switch => SiteProfile::Switch((0..(end - start) / COUNTER_BYTES).map(counter).collect()),
            Profile::Types => SiteProfile::Types(decode_types(word, class_of)),
        };
        sites.push((bci, site));
    }
    MethodProfile { sites }
}

fn decode_types(word: impl Fn(u32) -> u32, class_of: &dyn Fn(u32) -> ClassId) -> TypeProfile {
    let mut profile = TypeProfile {
        others: word(types::OTHERS).into(),
        null_seen: word(types::NULL_SEEN) != 0,
        ..Default::default()
    };
    for row in (0..types::ROWS).map(|row| row * types::ROW_BYTES).filter(|&row| word(row) != 0) {
        let (class, count) = (class_of(word(row)), u64::from(word(row + types::ROW_COUNT)).max(1));
        // Threads that race for a free row can leave one class in two.
        match profile.rows.iter_mut().find(|known| known.0 == class) {
            Some(known) => known.1 += count,
            None => profile.rows.push((class, count)),
        }
    }
    profile.rows.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    profile
}

#[cfg(test)]
mod tests {
    use sunda_bytecode::Instruction;

    use super::*;

    #[test]
    fn what_names_a_constant_has_a_cell_and_what_branches_has_counters() {
        for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.length().is_some()) {
            let bytes = [opcode as u8, 4, 0, 0, 0];
            let (instruction, (cell, profile)) = (BytecodeStream::new(&bytes).current(), contents(opcode));
            assert_eq!(cell != 0, instruction.constant_index().is_some(), "{opcode}");
            assert_eq!(matches!(profile, Profile::Branch), matches!(instruction, Instruction::If(..)), "{opcode}");
        }
    }

    #[test]
    fn the_rows_after_an_unloaded_class_move_up() {
        let code = Code::new(3, 0, vec![Opcode::Aastore as u8], Vec::new());
        let data = [0, 0, 8, 1, 16, 3, 24, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7, 1].map(AtomicU32::new);
        remove_classes(&code, &data, &|class_word| class_word == 16);
        assert_eq!(data.map(AtomicU32::into_inner), [0, 0, 8, 1, 24, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7, 1]);
    }

    #[test]
    fn a_profile_lists_the_most_frequent_class_first_and_once() {
        let code = Code::new(3, 0, vec![Opcode::Aastore as u8, Opcode::Ifnull as u8, 0, 0], Vec::new());
        let words: [u32; 22] = [0, 0, 8, 1, 16, 3, 8, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7, 1, 20, 30];
        assert_eq!(block_bytes(&code) as usize, size_of_val(&words));
        let profile = decode_profile(&code, words.map(u32::to_le_bytes).as_flattened(), &ClassId);
        let Some(SiteProfile::Types(types)) = profile.at(0) else { panic!("{profile:?}") };
        assert_eq!(types.rows[..], [(ClassId(8), 5), (ClassId(16), 3)]);
        assert_eq!((types.others, types.null_seen), (7, true));
        assert!(matches!(profile.at(1), Some(SiteProfile::Branch { taken: 20, not_taken: 30 })));
    }
}
