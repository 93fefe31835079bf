//! Instructions for vector operations. With AVX2 a load that is used once becomes a memory operand; SSE would need it
//! aligned.

use sunda_ir::{NodeId, Op, Vector, VectorOp};
use sunda_meta::layout::array;

use super::Selector;
use super::conditions::Operands;
use crate::lir::{Need, Opcode, Operand, Value};

impl Selector<'_, '_> {
    pub(super) fn select_vector(&mut self, vector: Vector) {
        let (graph, node) = (self.graph, self.node);
        let [x, y, z, mask] = graph.operands(node);
        let mut operands = Operands::new();
        match vector.op {
            VectorOp::Pointer => {
                let index = if graph.as_integer(y) == Some(0) { NodeId::NONE } else { y };
                let address = self.indexed(x, index, vector.lane.bytes(), array::ELEMENTS);
                self.define(Opcode::Lea, &[address]);
                return;
            }
            VectorOp::Load { .. } => operands.push(self.lanes_at(node)),
            VectorOp::Store { .. } => {
                operands.extend([z, mask].into_iter().filter(|input| input.is_some()).map(|each| self.register(each)));
                operands.insert(0, self.lanes_at(node));
            }
            VectorOp::Constant => {}
            VectorOp::Binary(op) => {
                let swaps = op.is_commutative(vector.lane) && self.is_whole_load(x) && !self.is_whole_load(y);
                let (x, y) = if swaps { (y, x) } else { (x, y) };
                operands.extend([self.register(x), self.lanes(y)]);
            }
            VectorOp::Shift(_) if graph.as_integer(y).is_some() => {
                operands.extend([self.register(x), self.operand(y, Need::Register)]);
            }
            VectorOp::MultiplyAdd => operands.extend([self.register(x).late(), self.lanes(y).late(), self.register(z)]),
            VectorOp::Shift(_) | VectorOp::Pack(..) | VectorOp::Window(_) => {
                operands.extend([self.register(x), self.register(y).late()])
            }
            _ => operands.extend(graph.inputs(node).iter().map(|&input| self.register(input))),
        }
        let result = if vector.written().is_some() { Value::NONE } else { self.value(node) };
        self.push(Opcode::Vector(vector), result, &operands);
    }

    /// The memory that a load or a store touches.
    fn lanes_at(&mut self, access: NodeId) -> Operand {
        let (scale, offset) = match self.graph.op(access) {
            Op::Vector(Vector { op: VectorOp::Load { element, offset }, .. }) => (element.bytes(), offset),
            Op::Vector(Vector { op: VectorOp::Store { offset, scale }, .. }) => (scale.into(), offset),
            op => unreachable!("{op:?} is no vector access"),
        };
        let [pointer, index] = self.graph.operands(access);
        let index = if self.graph.as_integer(index) == Some(0) { NodeId::NONE } else { index };
        self.indexed(pointer, index, scale, offset * scale as i32)
    }

    fn is_whole_load(&self, node: NodeId) -> bool {
        let Op::Vector(Vector { op: VectorOp::Load { element, .. }, lane }) = self.graph.op(node) else { return false };
        let has_index = self.graph.as_integer(self.graph.input(node, 1)).is_none_or(|index| index == 0);
        self.has_avx2()
            && has_index
            && element.bytes() == lane.bytes()
            && self.is_absorbed(node)
            && self.epochs[node] == self.epochs[self.node]
    }

    /// The right operand of an instruction.
    fn lanes(&mut self, node: NodeId) -> Operand {
        match (self.is_whole_load(node), self.has_avx2()) {
            (true, _) => self.lanes_at(node),
            (_, true) => self.operand(node, Need::Preferred),
            (_, false) => self.register(node).late(),
        }
    }
}
