//! Where a method sets up its frame. The paths from its entry that return without a call or a spill are *bare*: they
//! have none, and their slow paths make one for as long as they need it.

use sunda_ir::{BlockId, ControlFlow, Op, StructuredGraph, Table};
use sunda_meta::convention::{self, Location, UNCHECKED_DEOPTIMIZATION_BYTES, UNCHECKED_FRAME_BYTES};
use sunda_meta::{BaselineFrame, OptimizeRequest, Position};

use crate::lir::registers::{Mask, Register};
use crate::lir::{Instruction, Opcode, Operand, Program, Test, indices};
use crate::regalloc::Allocation;

/// A bare path has its own copy of the shared blocks before a return, if they have no more instructions than this.
const MAX_RETURN_LENGTH: usize = 8;

pub struct Framing {
    pub bytes: u32,
    /// What the stack check asks for: the frame, or what a deoptimization would make of it if that is large.
    pub stack_bytes: u32,
    /// These form a tree, whose leaves return or jump to blocks that soon do.
    pub is_bare: Table<BlockId, bool>,
    pub check: StackCheck,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StackCheck {
    Needless,
    AtEntry,
    /// Wherever the frame is set up. If it fails the method is entered again, so until then nothing may have changed.
    WithFrame,
}

struct Survey<'a, 'h> {
    graph: &'a StructuredGraph<'h>,
    program: &'a Program,
    allocation: &'a Allocation,
}

impl Framing {
    pub fn new(
        graph: &StructuredGraph<'_>,
        flow: &ControlFlow,
        program: &Program,
        allocation: &Allocation,
        request: &OptimizeRequest,
    ) -> Self {
        let survey = Survey { graph, program, allocation };
        let is_needed = allocation.frame_slots > 0
            || request.osr.is_some()
            || program.instructions.iter().any(|instruction| survey.may_leave(instruction));
        let bytes = if is_needed { convention::frame_bytes(allocation.frame_slots) } else { 0 };
        let rebuilt_bytes = Some(deoptimized_bytes(graph)).filter(|&bytes| bytes > UNCHECKED_DEOPTIMIZATION_BYTES);
        let stack_bytes = bytes.max(rebuilt_bytes.unwrap_or(0));
        let mut is_bare = Table::filled(graph.block_count(), false);
        if is_needed && request.osr.is_none() && stack_bytes <= UNCHECKED_FRAME_BYTES {
            survey.find_bare(flow, &mut is_bare);
        }
        let arguments = convention::arguments(graph.host.method(graph.method).argument_kinds());
        let arguments =
            arguments.filter_map(|(_, location)| Register::of(location)).fold(0, |mask, each| mask | each.mask());
        let mut splits =
            flow.order.iter().filter(|&&block| is_bare[block] && program.blocks[block].successors.len() > 1);
        let check = if request.osr.is_some()
            || (stack_bytes <= UNCHECKED_FRAME_BYTES && !program.instructions.iter().any(Instruction::is_call))
        {
            StackCheck::Needless
        } else if splits.all(|&block| survey.is_repeatable(block, arguments)) {
            StackCheck::WithFrame
        } else {
            StackCheck::AtEntry
        };
        Self { bytes, stack_bytes, is_bare, check }
    }

    /// Whether the frame is set up at the start of this block.
    pub fn starts_in(&self, program: &Program, block: BlockId) -> bool {
        !self.is_bare[block]
            && match *program.blocks[block].predecessors.as_slice() {
                [] => true,
                [from] => self.is_bare[from] && program.blocks[from].successors.len() > 1,
                _ => false,
            }
    }
}

/// At least the size of the baseline frames that any one state describes, with their return addresses.
fn deoptimized_bytes(graph: &StructuredGraph<'_>) -> u32 {
    let (mut totals, mut last, mut most) = (Table::filled(graph.node_count(), 0u32), None, 0);
    for state in graph.node_ids() {
        let Op::State { position: Position { method, .. }, .. } = graph.op(state) else { continue };
        let (_, own) = *last.insert(last.filter(|&(known, _)| known == method).unwrap_or_else(|| {
            let code = graph.host.body(method).map(|body| body.code);
            let (max_stack, max_locals) = code.map_or((0, 0), |code| (code.max_stack, code.max_locals));
            (method, BaselineFrame { max_stack, max_locals, has_subroutines: true }.bytes() + 8)
        }));
        // A state is made after the one around it, whose inputs may change but which is never replaced.
        totals[state] = own.saturating_add(graph.input(state, 0).some().map_or(0, |outer| totals[outer]));
        most = most.max(totals[state]);
    }
    most
}

impl Survey<'_, '_> {
    /// Whether an instruction may call a method or a routine.
    fn may_leave(&self, instruction: &Instruction) -> bool {
        match instruction.opcode {
            Opcode::Node => self.graph.op(instruction.node) != Op::Return,
            Opcode::Guard(..) => true,
            _ => !self.can_be_bare(instruction) && !matches!(instruction.opcode, Opcode::StackParameter(_)),
        }
    }

    fn can_be_bare(&self, instruction: &Instruction) -> bool {
        match instruction.opcode {
            Opcode::Node => matches!(
                self.graph.op(instruction.node),
                Op::Return | Op::New(_) | Op::NewArray(_) | Op::Box(..) | Op::Reserve(_) | Op::Carve { .. }
            ),
            Opcode::Set(test, _) | Opcode::Select(test) | Opcode::Branch(test) | Opcode::Guard(test, _) => match test {
                Test::Type(test, _) => test.exact,
                test => test != Test::Storable,
            },
            Opcode::StackParameter(_) => false,
            _ => !instruction.is_call(),
        }
    }

    /// Whether a block, and its jump if it has one, can do without a frame.
    fn is_light(&self, block: BlockId) -> bool {
        let (program, allocation, edge) = (self.program, self.allocation, &self.allocation.edges[block]);
        let is_register = |location| !matches!(location, Location::Stack(_));
        let steps = indices(&program.blocks[block].instructions)
            .flat_map(|index| &allocation.moves[indices(&allocation.instructions[index].moves)]);
        program.instructions(block).iter().all(|instruction| {
            let mut values = indices(&instruction.operands).filter(|&slot| program.operands[slot].value().is_some());
            self.can_be_bare(instruction) && values.all(|slot| is_register(allocation.operands[slot]))
        }) && steps.chain(&edge.moves).all(|step| is_register(step.to) && is_register(step.from))
            && edge.constants.iter().all(|&(to, _)| is_register(to))
    }

    /// Whether a few light instructions lead from the start of a block to a return.
    fn returns_soon(&self, mut block: BlockId) -> bool {
        let mut length = 0;
        loop {
            length += self.program.instructions(block).len();
            match self.graph.op(self.graph.block(block).terminator) {
                _ if length > MAX_RETURN_LENGTH || !self.is_light(block) => return false,
                Op::Jump => block = self.program.blocks[block].successors[0],
                op => return op == Op::Return,
            }
        }
    }

    fn find_bare(&self, flow: &ControlFlow, is_bare: &mut Table<BlockId, bool>) {
        let ends = |block| self.graph.op(self.graph.block(block).terminator);
        // First the light blocks that only light ones lead to, then those of them that lead to a light return.
        let (mut tree, mut pending) = (Vec::new(), vec![flow.order[0]]);
        while let Some(block) = pending.pop() {
            if self.is_light(block) {
                tree.push(block);
                pending.extend(self.program.blocks[block].successors.iter().filter(|_| ends(block) == Op::Branch));
            }
        }
        for &block in tree.iter().rev() {
            is_bare[block] = match (ends(block), self.program.blocks[block].successors.as_slice()) {
                (Op::Branch, sides) => sides.iter().any(|&side| is_bare[side]),
                (Op::Jump, &[next]) => self.returns_soon(next),
                (op, _) => op == Op::Return,
            };
        }
    }

    /// Whether a block has no effect, and leaves these registers alone.
    fn is_repeatable(&self, block: BlockId, kept: Mask) -> bool {
        let (program, allocation) = (self.program, self.allocation);
        indices(&program.blocks[block].instructions).all(|index| {
            let (instruction, placed) = (&program.instructions[index], &allocation.instructions[index]);
            let temporaries =
                indices(&instruction.operands).filter(|&slot| program.operands[slot] == Operand::Temporary);
            let moved = allocation.moves[indices(&placed.moves)].iter().map(|step| step.to);
            let others = temporaries.map(|slot| allocation.operands[slot]).chain(moved).filter_map(Register::of);
            let result = placed.result.filter(|_| instruction.opcode != Opcode::Parameter);
            let written = others.chain(result).fold(instruction.clobbers, |mask, register| mask | register.mask());
            written & kept == 0
                && !matches!(instruction.opcode, Opcode::Node | Opcode::Store | Opcode::Update(..) | Opcode::Vector(_))
        })
    }
}
