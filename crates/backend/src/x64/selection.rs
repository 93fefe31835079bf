//! Instruction selection. It walks backwards, so a pure node gets code only if an instruction has asked for its value,
//! and none if its users took it in as an address, a memory operand or a test.

mod arithmetic;
mod conditions;
mod effects;
mod memory;
mod states;
mod vectors;

use std::ops::Range;

use rustc_hash::FxHashMap;
use sunda_ir::{BlockId, Category, ControlFlow, Kill, NodeId, Op, Schedule, StructuredGraph, Table};
use sunda_meta::{CompileError, CpuLevel, Kind, OptimizeRequest};

use crate::lir::registers::{Mask, Register};
use crate::lir::{Addressing, Block, Class, Hint, Instruction, Need, Opcode, Operand, Program, Value};

pub use states::state_parts;

/// The operands of all instructions together, frame states included.
const MAX_OPERANDS: usize = 16 << 20;

struct Selector<'a, 'h> {
    graph: &'a StructuredGraph<'h>,
    flow: &'a ControlFlow,
    schedule: &'a Schedule,
    request: &'a OptimizeRequest,
    program: Program,
    /// Two nodes have one epoch if they are in one block, and nothing between them writes or collects.
    epochs: Table<NodeId, u32>,
    /// The node being selected.
    node: NodeId,
    /// The memory operand of the instruction being built, with its base and index.
    memory: Option<(Addressing, [Operand; 2])>,
    /// For each frame state, operands that list its values.
    states: FxHashMap<NodeId, Range<u32>>,
    /// For each value, the last frame state that listed it.
    listed: Table<Value, NodeId>,
}

pub fn select(
    graph: &StructuredGraph<'_>,
    flow: &ControlFlow,
    schedule: &Schedule,
    request: &OptimizeRequest,
) -> Result<Program, CompileError> {
    let size = flow.order.iter().map(|&block| schedule.nodes(block).len()).sum();
    let program = Program {
        blocks: Table::filled(graph.block_count(), Block::default()),
        values: Table::filled(graph.node_count(), Value::NONE),
        instructions: Vec::with_capacity(size),
        operands: Vec::with_capacity(4 * size),
        classes: Table::with_capacity(size),
        hints: Table::with_capacity(size),
        outgoing_slots: 0,
    };
    let epochs = Table::filled(graph.node_count(), 0);
    let (states, listed) = (FxHashMap::default(), Table::with_capacity(size));
    let mut selector =
        Selector { graph, flow, schedule, request, program, epochs, node: NodeId::NONE, memory: None, states, listed };
    let mut epoch = 0;
    for &block in &flow.order {
        epoch += 1;
        for &node in schedule.nodes(block) {
            selector.epochs[node] = epoch;
            epoch += u32::from(graph.op(node).kill() != Kill::Nothing || graph.op(node).is_safepoint());
        }
        selector.connect(block);
    }
    for &block in flow.order.iter().rev() {
        selector.select_block(block);
        if selector.program.operands.len() > MAX_OPERANDS {
            return Err(CompileError::TooLarge(format!("its frame states hold more than {MAX_OPERANDS} values")));
        }
    }
    Ok(selector.program)
}

impl Selector<'_, '_> {
    /// Copies a block's edges, and gives its phis and their inputs values.
    fn connect(&mut self, block: BlockId) {
        let (graph, flow, edges) = (self.graph, self.flow, self.graph.block(block));
        self.program.blocks[block].predecessors = edges.predecessors.clone();
        self.program.blocks[block].successors = edges.successors.clone();
        for phi in graph.phis(block) {
            let value = self.value(phi);
            self.program.blocks[block].phis.push(value);
            for (&from, &input) in edges.predecessors.iter().zip(graph.inputs(phi)) {
                let is_back_edge = flow.index(from) >= flow.index(block);
                let argument = match graph.as_constant(graph.original(input)) {
                    Some(constant) => Operand::Constant(constant),
                    None => Operand::Value { value: self.value(input), need: Need::Anywhere, late: false },
                };
                if let Some(input) =
                    argument.value().filter(|&input| is_back_edge || self.program.hints[input] == Hint::None)
                {
                    self.program.hints[input] = Hint::With(value);
                }
                self.program.blocks[from].arguments.push(argument);
            }
        }
    }

    fn select_block(&mut self, block: BlockId) {
        let start = self.program.instructions.len();
        for &node in self.schedule.nodes(block).iter().rev() {
            let op = self.graph.op(node);
            if op.has_effect() || self.program.values[node].is_some() {
                let first = self.program.instructions.len();
                self.node = node;
                if op.category() == Category::Floating {
                    self.select_pure(op)
                } else {
                    self.select_fixed(op)
                }
                self.program.instructions[first..].reverse();
            }
        }
        let instructions = &mut self.program.instructions[start..];
        instructions.reverse();
        if block == self.graph.entry() {
            // Until a parameter is defined, its register would look free.
            instructions.sort_by_key(|instruction| instruction.opcode != Opcode::Parameter);
        }
        self.program.blocks[block].instructions = start as u32..self.program.instructions.len() as u32;
    }

    fn has_avx2(&self) -> bool {
        self.request.cpu >= CpuLevel::Avx2
    }

    fn fresh(&mut self, class: Class) -> Value {
        self.program.hints.push(Hint::None);
        self.listed.push(NodeId::NONE);
        self.program.classes.push(class)
    }

    /// Asks for the value of a node that is no constant.
    fn value(&mut self, node: NodeId) -> Value {
        let node = self.graph.original(node);
        if self.program.values[node].is_none() {
            let class = match (self.graph.op(node), self.graph.stamp(node)) {
                (Op::Address, _) => Class::Address,
                (_, sunda_ir::Stamp::Vector(bytes)) => Class::Packed(bytes),
                (_, stamp) => Class::of(stamp.kind()),
            };
            self.program.values[node] = self.fresh(class);
        }
        self.program.values[node]
    }

    /// A value or a constant.
    fn operand(&mut self, node: NodeId, need: Need) -> Operand {
        match node.some().map(|node| self.graph.as_constant(self.graph.original(node))) {
            None => Operand::Absent,
            Some(Some(constant)) => Operand::Constant(constant),
            Some(None) => Operand::Value { value: self.value(node), need, late: false },
        }
    }

    /// A value, into which a constant is first loaded.
    fn variable(&mut self, node: NodeId, need: Need) -> Operand {
        let constant @ Operand::Constant(_) = self.operand(node, need) else { return self.operand(node, need) };
        let kind = self.graph.kind(node);
        let (value, memory) = (self.fresh(Class::of(kind)), self.memory.take());
        self.push(Opcode::Copy(kind), value, &[constant]);
        self.memory = memory;
        Operand::Value { value, need, late: false }
    }

    fn register(&mut self, node: NodeId) -> Operand {
        self.variable(node, Need::Register)
    }

    /// A register, or an immediate of at most 32 bits.
    fn register_or_immediate(&mut self, node: NodeId) -> Operand {
        if self.is_immediate(node) { self.operand(node, Need::Register) } else { self.register(node) }
    }

    fn is_immediate(&self, node: NodeId) -> bool {
        use sunda_meta::Constant::*;
        match self.graph.as_constant(self.graph.original(node)) {
            Some(Int(_) | Null | Mirror(_)) => true,
            Some(Long(value)) => i32::try_from(value).is_ok(),
            _ => false,
        }
    }

    fn suggest(&mut self, operand: Operand, register: Option<Register>) {
        if let Some((value, register)) = operand.value().zip(register)
            && self.program.hints[value] == Hint::None
        {
            self.program.hints[value] = Hint::Register(register);
        }
    }

    fn push(&mut self, opcode: Opcode, result: Value, operands: &[Operand]) -> &mut Instruction {
        let (program, memory) = (&mut self.program, self.memory.take());
        let start = program.operands.len() as u32;
        program.operands.extend_from_slice(operands);
        program.operands.extend_from_slice(memory.as_ref().map_or(&[], |memory| &memory.1));
        let end = program.operands.len() as u32;
        let (node, addressing) = (self.node, memory.map(|memory| memory.0));
        let instruction = Instruction {
            opcode,
            node,
            result,
            fixed: None,
            clobbers: 0,
            addressing,
            operands: start..end,
            state: end,
            is_safepoint: false,
        };
        // What is overwritten in place had best start where the result is wanted.
        if let Some(left) = instruction.reusable().next().and_then(|index| operands[index].value())
            && program.hints[left] == Hint::None
            && program.hints[result] != Hint::None
            && program.classes[left].registers() == program.classes[result].registers()
            && self
                .graph
                .inputs(node)
                .iter()
                .any(|&input| input.is_some() && program.values[input] == left && self.graph.has_one_use(input))
        {
            program.hints[left] = program.hints[result];
        }
        program.instructions.push(instruction);
        program.instructions.last_mut().expect("it was just pushed")
    }

    /// The instruction that gives the current node its value, if it has one.
    fn define(&mut self, opcode: Opcode, operands: &[Operand]) -> &mut Instruction {
        let result = if self.graph.kind(self.node) == Kind::Void { Value::NONE } else { self.value(self.node) };
        self.push(opcode, result, operands)
    }

    fn define_fixed(
        &mut self,
        opcode: Opcode,
        operands: &[Operand],
        fixed: Register,
        clobbers: Mask,
    ) -> &mut Instruction {
        let instruction = self.define(opcode, operands);
        (instruction.fixed, instruction.clobbers) = (Some(fixed), clobbers);
        instruction
    }
}
