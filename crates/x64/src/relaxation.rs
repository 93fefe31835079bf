//! Lays the code out. Jumps start short and only grow (Szymanski, "Assembling code for machines with span-dependent
//! instructions"), and a limit on the rounds keeps the time linear.

use sunda_meta::{CODE_ALIGNMENT, MachineCode, Note};

use crate::assembler::{Gap, Place};
use crate::encoding::BUFFER_BYTES;
use crate::{Assembler, Label};

const SHORT_JUMP: u8 = 2;
/// After this many rounds, every jump that is left becomes long.
const ROUNDS: usize = 8;
const BREAKPOINT: u8 = 0xcc;

/// The no-ops of each length that Intel's and AMD's manuals recommend.
const NO_OPS: [&[u8]; 9] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

/// Finished code, which runs at any multiple of [`CODE_ALIGNMENT`].
pub struct Assembled {
    /// Instructions, then constants and jump tables.
    pub bytes: Vec<u8>,
    pub instruction_bytes: u32,
    labels: Vec<Place>,
    /// The bytes in all the gaps before each one, and then in all.
    before: Vec<u32>,
}

impl Assembled {
    #[inline]
    pub fn offset(&self, label: Label) -> u32 {
        self.offset_of(self.labels[label.0 as usize])
    }

    #[inline]
    fn offset_of(&self, place: Place) -> u32 {
        place.position + self.before.get(place.gaps as usize).expect("a label in use is bound")
    }

    /// The code as the runtime takes it. The notes must be in the order of their labels.
    pub fn into_machine_code(self, notes: Vec<(Label, Note)>) -> MachineCode {
        let notes = notes.into_iter().map(|(label, note)| (self.offset(label), note)).collect();
        MachineCode { bytes: self.bytes, instruction_bytes: self.instruction_bytes, notes }
    }

    /// Sizes every gap, filling `before`.
    fn relax(&mut self, gaps: &[(u32, Gap)]) {
        let mut sizes = vec![SHORT_JUMP; gaps.len()];
        for round in 0.. {
            let mut total = 0;
            for ((&(position, gap), size), before) in gaps.iter().zip(&mut sizes).zip(&mut self.before[1..]) {
                if let Gap::Align { alignment, at_most } = gap {
                    let padding = (position + total).wrapping_neg() as u8 & (alignment - 1);
                    *size = if padding <= at_most { padding } else { 0 };
                }
                total += u32::from(*size);
                *before = total;
            }
            let mut grew = false;
            for ((&(position, gap), size), after) in gaps.iter().zip(&mut sizes).zip(&self.before[1..]) {
                if let (SHORT_JUMP, Gap::Jump(condition, target)) = (*size, gap) {
                    let distance = self.offset(target).wrapping_sub(position + after) as i32;
                    if i8::try_from(distance).is_err() || round == ROUNDS {
                        *size = if condition.is_some() { 6 } else { 5 };
                        grew = true;
                    }
                }
            }
            if !grew {
                break;
            }
        }
    }

    /// Writes a gap's bytes, and may write past them.
    #[inline]
    fn fill(&mut self, gap: Gap, start: usize, size: usize) {
        match gap {
            Gap::Jump(condition, target) => {
                let distance = u64::from(self.offset(target).wrapping_sub((start + size) as u32));
                let bytes = match (condition, size == SHORT_JUMP.into()) {
                    (None, true) => 0xeb | distance << 8,
                    (None, false) => 0xe9 | distance << 8,
                    (Some(condition), true) => 0x70 | condition as u64 | distance << 8,
                    (Some(condition), false) => 0x800f | (condition as u64) << 8 | distance << 16,
                };
                *self.bytes[start..].first_chunk_mut().expect("the code has room to spare") = bytes.to_le_bytes();
            }
            Gap::Align { .. } => {
                for no_op in self.bytes[start..start + size].chunks_mut(NO_OPS.len()) {
                    no_op.copy_from_slice(NO_OPS[no_op.len() - 1]);
                }
            }
        }
    }

    fn begin_data(&mut self, label: Label, alignment: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), BREAKPOINT);
        self.labels[label.0 as usize] = Place { position: self.bytes.len() as u32, gaps: 0 };
    }
}

impl Assembler {
    /// Sizes the jumps, places the constants, and resolves every label.
    pub fn finish(mut self) -> Assembled {
        self.buffer();
        let before = vec![0; self.gaps.len() + 1];
        let mut code = Assembled { bytes: Vec::new(), instruction_bytes: 0, labels: self.labels, before };
        code.relax(&self.gaps);
        code.instruction_bytes = self.length as u32 + code.before[self.gaps.len()];
        code.bytes = vec![0; code.instruction_bytes as usize + BUFFER_BYTES];
        let mut copied = 0;
        for (index, &(position, gap)) in self.gaps.iter().enumerate() {
            let (position, before) = (position as usize, code.before[index] as usize);
            copy_roughly(&mut code.bytes[copied + before..], &self.bytes[copied..], position - copied);
            copied = position;
            code.fill(gap, position + before, code.before[index + 1] as usize - before);
        }
        let before = code.before[self.gaps.len()] as usize;
        copy_roughly(&mut code.bytes[copied + before..], &self.bytes[copied..], self.length - copied);
        code.bytes.truncate(code.instruction_bytes as usize);

        for (bytes, label) in self.constants {
            code.begin_data(label, bytes.len().next_power_of_two().min(CODE_ALIGNMENT));
            code.bytes.extend_from_slice(&bytes);
        }
        for (table, targets) in self.tables {
            code.begin_data(table, 4);
            for target in targets {
                code.bytes.extend(code.offset(target).wrapping_sub(code.offset(table)).to_le_bytes());
            }
        }
        for reference in self.references {
            let end = code.offset_of(reference.end);
            let distance = code.offset(reference.target).wrapping_sub(end);
            let field = end as usize - usize::from(reference.bytes_to_end);
            *code.bytes[field..].first_chunk_mut().expect("the field is in the code") = distance.to_le_bytes();
        }
        code
    }
}

/// Copies at least `bytes`, in whole chunks. The runs between jumps are so short that `memcpy` would cost more.
#[inline]
fn copy_roughly(to: &mut [u8], from: &[u8], bytes: usize) {
    let (to, from) = (to.as_chunks_mut::<BUFFER_BYTES>().0, from.as_chunks().0);
    to[0] = from[0];
    if bytes > BUFFER_BYTES {
        let chunks = bytes.div_ceil(BUFFER_BYTES);
        to[..chunks].copy_from_slice(&from[..chunks]);
    }
}
