//! Instructions for the fixed nodes and the terminators.

use sunda_ir::{NodeId, Op};
use sunda_meta::convention::{self, Location};
use sunda_meta::{Kind, RawAction};
use sunda_x64::RAX;

use super::Selector;
use super::conditions::Operands;
use crate::lir::registers::{ALL, Register};
use crate::lir::{Need, Opcode, Operand};

/// Where a method returns a value of this kind.
fn result_register(kind: Kind) -> Register {
    let location = if kind.is_floating() { Location::Vector(0) } else { Location::General(convention::RAX) };
    Register::of(location).expect("results are in registers")
}

impl Selector<'_, '_> {
    pub(super) fn select_fixed(&mut self, op: Op) {
        let (graph, node) = (self.graph, self.node);
        let inputs = &graph.inputs(node)[..graph.inputs(node).len() - usize::from(op.has_state())];
        let first = inputs.first().copied().unwrap_or(NodeId::NONE);
        match op {
            Op::Begin | Op::Phi => return,
            Op::Parameter(index) => return self.select_parameter(index),
            Op::Store { access, .. } => return self.select_store(access),
            Op::StoreIf { access, expected } => return self.select_store_if(access, expected),
            Op::Vector(vector) => return self.select_vector(vector),
            Op::FrameSlot { offset } => {
                let slot = self.indexed(first, NodeId::NONE, 1, offset as i32);
                self.define(Opcode::Copy(graph.kind(node)), &[slot]);
            }
            Op::Load(access) => {
                let memory = self.read_by(node);
                self.define(Opcode::Copy(access.kind), &[memory]);
            }
            Op::Guard { expected, .. } => {
                let (test, operands) = self.test(first);
                self.define(Opcode::Guard(test, expected), &operands);
            }
            Op::Branch => {
                let (test, operands) = self.test(first);
                self.define(Opcode::Branch(test), &operands);
            }
            Op::Jump | Op::Catch => _ = self.define(Opcode::Jump, &[]),
            Op::Call { .. } | Op::ArrayCopy(_) => self.select_call(inputs),
            Op::Raw { access, .. } => {
                // In an object, a constant offset is a displacement.
                let is_displaced = |index| {
                    index == 1
                        && graph.object_stamp(first).is_non_null()
                        && graph.as_integer(inputs[1]).is_some_and(|offset| i32::try_from(offset).is_ok())
                };
                let operand = |(index, &input)| {
                    if is_displaced(index) { self.operand(input, Need::Register) } else { self.register(input).late() }
                };
                let operands: Operands = inputs.iter().enumerate().map(operand).collect();
                match access.action {
                    RawAction::Load | RawAction::Store { .. } | RawAction::Fence { .. } => {
                        _ = self.define(Opcode::Node, &operands)
                    }
                    _ => {
                        _ = self.define_fixed(
                            Opcode::Node,
                            &operands,
                            Register::general(RAX),
                            Register::general(RAX).mask(),
                        )
                    }
                }
            }
            Op::NewMultiArray(_) => {
                let lengths: Operands = inputs.iter().map(|&length| self.operand(length, Need::Anywhere)).collect();
                self.program.outgoing_slots = self.program.outgoing_slots.max(lengths.len() as u32);
                self.define(Opcode::Node, &lengths);
            }
            Op::NewArray(_) => {
                let is_small = graph.as_integer(first).is_some_and(|length| (0..1 << 16).contains(&length));
                let length = if is_small { self.operand(first, Need::Register) } else { self.register(first).late() };
                self.define(Opcode::Node, &[length]);
            }
            Op::Box(..) => {
                let value = self.register(first).late();
                self.define(Opcode::Node, &[value]);
            }
            Op::Carve { .. } => {
                let operands = [self.register(first), self.operand(inputs[1], Need::Register)];
                self.define(Opcode::Node, &operands);
            }
            Op::Lock | Op::Unlock { .. } => {
                let object = self.register(first).late();
                self.define(Opcode::Node, &[object]).clobbers = Register::general(RAX).mask();
            }
            Op::Switch(_) => {
                let key = self.register(first);
                self.define(Opcode::Node, &[key, Operand::Temporary]);
            }
            Op::Return if first.is_some() => {
                let value = self.operand(first, Need::Preferred);
                self.suggest(value, Some(result_register(graph.kind(first))));
                self.define(Opcode::Node, &[value]);
            }
            _ => {
                let operands: Operands = inputs.iter().map(|&input| self.operand(input, Need::Anywhere)).collect();
                self.define(Opcode::Node, &operands);
            }
        }
        if op.has_state() {
            self.attach_state();
        }
    }

    fn select_parameter(&mut self, index: u16) {
        let location = match self.request.osr {
            Some(_) => convention::arguments([Kind::Long]).next(),
            None => convention::arguments(self.graph.host.method(self.graph.method).argument_kinds()).nth(index.into()),
        };
        match location.expect("the method has this parameter").1 {
            Location::Stack(offset) => _ = self.define(Opcode::StackParameter(offset), &[]),
            register => self.define(Opcode::Parameter, &[]).fixed = Register::of(register),
        }
    }

    fn select_call(&mut self, arguments: &[NodeId]) {
        let graph = self.graph;
        let mut operands = Operands::new();
        for (&argument, (_, location)) in
            arguments.iter().zip(convention::arguments(arguments.iter().map(|&each| graph.kind(each))))
        {
            let operand = self.operand(argument, Need::Anywhere);
            self.suggest(operand, Register::of(location));
            operands.push(operand);
            if let Location::Stack(offset) = location {
                self.program.outgoing_slots = self.program.outgoing_slots.max(offset / 8 + 1);
            }
        }
        self.define_fixed(Opcode::Node, &operands, result_register(graph.kind(self.node)), ALL);
    }
}
