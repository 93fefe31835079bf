//! Addresses, and the loads that become memory operands.

use sunda_ir::{Access, BinaryOp, NodeId, Op, Place};
use sunda_meta::Kind;
use sunda_meta::layout::{REFERENCE_SHIFT, array};
use sunda_x64::{Alu, Width};

use super::Selector;
use crate::lir::{Addressing, Class, Need, Opcode, Operand, Value};

impl Selector<'_, '_> {
    /// Makes `base + index * scale + displacement` the memory operand of the next instruction.
    pub(super) fn indexed(&mut self, base: NodeId, index: NodeId, scale: u32, displacement: i32) -> Operand {
        let parts = [base, index].map(|part| if part.is_some() { self.register(part) } else { Operand::Absent });
        self.memory = Some((Addressing { in_heap: false, scale: scale as u8, displacement }, parts));
        Operand::Memory
    }

    /// Likewise for an offset in an object, or without one from the engine's base.
    pub(super) fn field(&mut self, object: NodeId, offset: i32) -> Operand {
        self.indexed(NodeId::NONE, object, 1 << REFERENCE_SHIFT, offset);
        self.memory.iter_mut().for_each(|memory| memory.0.in_heap = true);
        Operand::Memory
    }

    fn address(&mut self, access: Access, [object, index]: [NodeId; 2]) -> Operand {
        let (graph, scale) =
            (self.graph, if let Place::Element(kind) = access.place { kind } else { access.kind }.bytes());
        let displacement = |index: i64| i32::try_from(i64::from(array::ELEMENTS) + index * i64::from(scale)).ok();
        match access.place {
            Place::Field { offset, .. } => self.field(object, offset as i32),
            Place::Static { holder, offset } => {
                self.field(NodeId::NONE, ((graph.host.class(holder).mirror << REFERENCE_SHIFT) + offset) as i32)
            }
            Place::Element(_) => match (graph.as_integer(index).and_then(displacement), graph.split_offset(index)) {
                (Some(offset), _) if self.is_absorbed(object) => self.field(graph.input(object, 0), offset),
                (Some(offset), _) => self.indexed(object, NodeId::NONE, 1, offset),
                // Registers are zero-extended, so only a part that is not negative can stand for the sum.
                (None, (part, offset)) => match displacement(offset)
                    .filter(|_| graph.kind(part) == Kind::Long || graph.range(part).min >= 0)
                {
                    Some(offset) => self.indexed(object, part, scale, offset),
                    None => self.indexed(object, index, scale, array::ELEMENTS),
                },
            },
        }
    }

    /// Whether a node has no use but by the current one, and is in its block.
    pub(super) fn is_absorbed(&self, node: NodeId) -> bool {
        self.graph.has_one_use(node) && self.schedule.block_of(node) == self.schedule.block_of(self.node)
    }

    /// The kind in memory of a load that the current instruction can make itself.
    pub(super) fn foldable(&self, node: NodeId) -> Option<Kind> {
        let kind = match self.graph.op(node) {
            Op::Load(access) if !access.volatile && self.epochs[node] == self.epochs[self.node] => access.kind,
            Op::ArrayLength => Kind::Int,
            _ => return None,
        };
        (self.memory.is_none() && self.is_absorbed(node) && self.program.values[node].is_none()).then_some(kind)
    }

    pub(super) fn is_foldable(&self, node: NodeId) -> bool {
        self.foldable(node).is_some_and(|kind| kind.bytes() >= 4)
    }

    /// The memory that a load or a length reads.
    pub(super) fn read_by(&mut self, node: NodeId) -> Operand {
        match self.graph.op(node) {
            Op::Load(access) => self.address(access, self.graph.operands(node)),
            _ => self.field(self.graph.input(node, 0), array::LENGTH),
        }
    }

    /// A register, a stack slot, a constant, or the memory that the node reads.
    pub(super) fn source(&mut self, node: NodeId) -> Operand {
        if self.is_foldable(node) { self.read_by(node) } else { self.operand(node, Need::Preferred) }
    }

    /// Like [`source`](Self::source), but never an immediate.
    pub(super) fn place(&mut self, node: NodeId) -> Operand {
        if self.is_immediate(node) { self.register(node) } else { self.source(node) }
    }

    pub(super) fn select_store(&mut self, access: Access) {
        let graph = self.graph;
        let [object, index, mut value] = graph.operands(self.node);
        if let Some((alu, other)) = self.as_update(access, value) {
            let operands = [self.register_or_immediate(other), self.address(access, [object, index])];
            self.push(Opcode::Update(alu, Width::of(access.kind)), Value::NONE, &[operands[1], operands[0]]);
            return;
        }
        // The store itself drops the high bits.
        if let Op::Convert(narrow @ (Kind::Byte | Kind::Char | Kind::Short)) = graph.op(value)
            && narrow.bytes() >= access.kind.bytes()
            && graph.kind(graph.input(value, 0)) == Kind::Int
            && graph.has_one_use(value)
        {
            value = graph.input(value, 0);
        }
        let operands = [self.register_or_immediate(value), self.address(access, [object, index])];
        self.push(Opcode::Store, Value::NONE, &[operands[1], operands[0]]);
    }

    /// Chooses between the place's address and that of a word which nothing reads. No safepoint sees either.
    pub(super) fn select_store_if(&mut self, access: Access, expected: bool) {
        let [object, index, value, condition] = self.graph.operands(self.node);
        let [place, spare, chosen] = [(); 3].map(|()| self.fresh(Class::Long));
        let register = |value| Operand::Value { value, need: Need::Register, late: false };
        let address = self.address(access, [object, index]);
        self.push(Opcode::Lea, place, &[address]);
        self.push(Opcode::SpareAddress, spare, &[Operand::Absent]);
        let (test, mut operands) = self.test(condition);
        operands.insert_from_slice_copy(2, &if expected { [place, spare] } else { [spare, place] }.map(register));
        self.push(Opcode::Select(test), chosen, &operands);
        let value = self.register_or_immediate(value);
        self.memory =
            Some((Addressing { in_heap: false, scale: 1, displacement: 0 }, [register(chosen), Operand::Absent]));
        self.push(Opcode::Store, Value::NONE, &[Operand::Memory, value]);
    }

    /// The operation and its other operand, if the stored value is computed from what the place held.
    fn as_update(&self, access: Access, value: NodeId) -> Option<(Alu, NodeId)> {
        let graph = self.graph;
        let Op::Binary(op) = graph.op(value) else { return None };
        let alu = super::arithmetic::alu(op)
            .filter(|_| matches!(access.kind, Kind::Int | Kind::Long) && self.is_absorbed(value))?;
        let place = |node| graph.operands::<2>(node).map(|input| graph.original(input));
        let is_old =
            |node| graph.op(node) == Op::Load(access) && place(node) == place(self.node) && self.is_foldable(node);
        match graph.operands(value) {
            [x, y] if is_old(x) => Some((alu, y)),
            [x, y] if is_old(y) && op != BinaryOp::Sub => Some((alu, x)),
            _ => None,
        }
    }
}
