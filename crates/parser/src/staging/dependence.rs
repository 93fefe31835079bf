//! Which locals a loop's decisions depend on, read from its bytecode alone.
//!
//! The analysis ignores the order of assignments. That is enough to choose which locals to specialize the loop on, since
//! any choice is correct. Only [`LoopDependence::read`] is relied on, and it errs towards more.

use smallvec::SmallVec;
use sunda_bytecode::{BlockId, BlockKind, BytecodeStream, Instruction};
use sunda_meta::Kind;

use crate::method::MethodFacts;

/// A set of locals. Those whose numbers differ by a multiple of 64 count as one.
pub type Locals = u64;

pub fn local(slot: usize) -> Locals {
    1 << (slot % 64)
}

pub struct LoopDependence {
    header: BlockId,
    /// For each block from the header on, what the branch or switch at its end depends on.
    pub tests: SmallVec<Locals, 8>,
    /// For each access to an element, where the array comes from and what the index depends on.
    pub accesses: SmallVec<(Locals, Locals), 4>,
    /// The locals that the loop loads.
    pub read: Locals,
}

impl LoopDependence {
    pub fn new(method: &MethodFacts<'_>, header: BlockId, end: BlockId) -> Self {
        let tests = std::iter::repeat_n(0, end.index() + 1 - header.index()).collect();
        let (mut found, mut sources, mut stack) =
            (Self { header, tests, accesses: SmallVec::new(), read: 0 }, [0; 64], Vec::new());
        (header.0..=end.0).for_each(|id| found.scan(method, BlockId(id), &mut sources, &mut stack));
        let close = |locals: &mut Locals| {
            let mut pending = *locals;
            while pending != 0 {
                let new = sources[pending.trailing_zeros() as usize] & !*locals;
                *locals |= new;
                pending = (pending & (pending - 1)) | new;
            }
        };
        found.tests.iter_mut().chain(found.accesses.iter_mut().map(|access| &mut access.1)).for_each(close);
        found
    }

    /// Nothing for a block outside the loop.
    pub fn test_of(&self, block: BlockId) -> Locals {
        self.tests.get(block.index().wrapping_sub(self.header.index())).copied().unwrap_or(0)
    }

    /// Adds to `sources`, which has for each local those from which it is assigned.
    fn scan(&mut self, method: &MethodFacts<'_>, id: BlockId, sources: &mut [Locals; 64], stack: &mut Vec<Locals>) {
        let BlockKind::Code { start, end } = method.blocks[id].kind else { return };
        // What earlier blocks left on the stack depends on nothing.
        let depth = usize::from(method.body.code.max_stack);
        stack.clear();
        stack.reserve(2 * depth);
        stack.resize(depth, 0);
        for instruction in BytecodeStream::range(&method.body.code.bytes, start, end) {
            if let Instruction::Stack(op) = instruction {
                op.apply(stack);
                continue;
            }
            let (count, result) = instruction.stack_effect(method.body.pool).unwrap_or((0, Kind::Void));
            let first = stack.len().saturating_sub(count);
            let mut value = stack[first..].iter().fold(0, |all, operand| all | operand);
            match instruction {
                Instruction::Load(_, slot) => {
                    value = local(slot.into());
                    self.read |= value;
                }
                Instruction::Store(_, slot) => sources[usize::from(slot) % 64] |= value,
                Instruction::ArrayLoad(_) | Instruction::ArrayStore(_) => {
                    self.accesses.push((stack[first], stack[first + 1]));
                }
                Instruction::If(..) | Instruction::Switch(_) => self.tests[id.index() - self.header.index()] = value,
                _ => {}
            }
            stack.truncate(first);
            stack.extend(std::iter::repeat_n(value, result.slots()));
        }
    }
}
