//! Where blocks start, found by one quick scan, and the order in which they are compiled.
//!
//! A block is compiled only after some edge has told the kinds on its operand stack, the lowest such block first. For
//! `javac`'s output that is bytecode order; dead code is never looked at.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use sunda_bytecode::{BytecodeStream, Instruction, Opcode};
use sunda_classfile::Code;
use sunda_meta::layout::method_data::HEADER_BYTES;
use sunda_meta::{BaselineRequest, Kind};
use sunda_x64::{Assembler, Label};

use crate::data;

/// The opcodes that the scan decodes: those that jump or throw, and those that may put a reference in the first local.
static MATTERS: [bool; 256] = {
    let (mut matters, mut opcode) = ([false; 256], 0);
    while opcode < Opcode::ALL.len() {
        use Opcode::*;
        matters[opcode] = (Ifeq as usize <= opcode && opcode <= Lookupswitch as usize)
            || matches!(Opcode::ALL[opcode], Ifnull | Ifnonnull | GotoW | JsrW | Astore | Astore0 | Wide | Athrow);
        opcode += 1;
    }
    matters
};

/// The bytes of `throw new Exception()`.
const WORTH_OMITTING: usize = 8;

/// What is known about one bytecode index.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    /// The instruction's offset in the data block.
    pub data: u32,
    /// The position in `reached` of the block that starts here, counted from 1.
    block: u16,
    pub starts_block: bool,
    /// Some jump comes here from the same or a later index, so every loop has such a mark.
    pub is_loop_header: bool,
    pub is_compiled: bool,
    /// The block that starts here ends by throwing, and is left out.
    pub is_omitted: bool,
}

struct Block {
    label: Label,
    /// In `kinds`.
    stack: Range<usize>,
}

pub struct Blocks {
    marks: Vec<Mark>,
    reached: Vec<Block>,
    kinds: Vec<Kind>,
    pending: BinaryHeap<Reverse<u32>>,
    /// The index after each `jsr`.
    pub return_points: Vec<u32>,
    pub writes_first_local: bool,
}

/// Omits the block that the last of these marks ends, unless every call reaches it. No jump lies after `straight_from`.
fn omit_block(marks: &mut [Mark], straight_from: u32) {
    let run = &marks[straight_from as usize..];
    let start = straight_from as usize + run.iter().rposition(|mark| mark.starts_block).unwrap_or(0);
    if start > 0 && marks.len() - start >= WORTH_OMITTING {
        (marks[start].starts_block, marks[start].is_omitted) = (true, true);
    }
}

impl Blocks {
    pub fn scan(code: &Code, request: &BaselineRequest) -> Self {
        let mut marks = vec![Mark::default(); code.bytes.len() + 1];
        let (mut return_points, mut writes_first_local) = (Vec::new(), false);
        let (mut stream, mut offset) = (BytecodeStream::new(&code.bytes), HEADER_BYTES);
        let mut straight_from = 0;
        code.handlers.iter().for_each(|entry| marks[entry.handler as usize].starts_block = true);
        while let Some(opcode) = stream.next_opcode() {
            let bci = stream.bci();
            marks[bci as usize].data = offset;
            offset += data::instruction_bytes(opcode, &stream);
            if !MATTERS[usize::from(opcode)] {
                continue;
            }
            let instruction = stream.current();
            instruction.for_each_target(|target| {
                let mark = &mut marks[target as usize];
                mark.starts_block = true;
                mark.is_loop_header |= target <= bci;
            });
            match instruction {
                Instruction::Store(Kind::Reference, 0) => writes_first_local = true,
                Instruction::Jsr(_) => return_points.push(stream.next_bci()),
                Instruction::Throw if request.omit_rare => omit_block(&mut marks[..=bci as usize], straight_from),
                _ => {}
            }
            if instruction.ends_block() {
                straight_from = stream.next_bci();
            }
        }
        for start in request.resume_at.into_iter().chain(return_points.iter().copied()) {
            marks[start as usize].starts_block = true;
        }
        Self {
            marks,
            reached: Vec::with_capacity(1 + code.bytes.len() / 16),
            kinds: Vec::new(),
            pending: BinaryHeap::new(),
            return_points,
            writes_first_local,
        }
    }

    #[inline]
    pub fn mark(&mut self, bci: u32) -> &mut Mark {
        &mut self.marks[bci as usize]
    }

    /// The label of a block that some edge has reached.
    pub fn label(&self, bci: u32) -> Option<Label> {
        Some(self.reached[usize::from(self.marks[bci as usize].block.checked_sub(1)?)].label)
    }

    /// The label of the block at `bci`, to which an edge brings these operands, all stored.
    pub fn reach(&mut self, asm: &mut Assembler, bci: u32, stack: impl IntoIterator<Item = Kind>) -> Label {
        self.label(bci).unwrap_or_else(|| {
            let (label, start) = (asm.label(), self.kinds.len());
            self.kinds.extend(stack);
            self.reached.push(Block { label, stack: start..self.kinds.len() });
            self.marks[bci as usize].block = self.reached.len() as u16;
            self.pending.push(Reverse(bci));
            label
        })
    }

    /// The lowest block that is reached but not compiled.
    pub fn peek(&mut self) -> Option<u32> {
        while let Some(&Reverse(bci)) = self.pending.peek() {
            if !self.marks[bci as usize].is_compiled {
                return Some(bci);
            }
            self.pending.pop();
        }
        None
    }

    /// The label and the operands of a block that is reached.
    pub fn entry(&self, bci: u32) -> (Label, &[Kind]) {
        let block = &self.reached[usize::from(self.marks[bci as usize].block) - 1];
        (block.label, &self.kinds[block.stack.clone()])
    }
}
