//! Instructions for the pure nodes.

use sunda_ir::{BinaryOp, NodeId, Op, UnaryOp};
use sunda_meta::Kind;
use sunda_meta::convention::Location;
use sunda_x64::{Alu, RAX, RCX, RDX, Shift};

use super::Selector;
use crate::lir::registers::{ALL, Register};
use crate::lir::{Need, Opcode};

const ACCUMULATOR: Register = Register::general(RAX);
const DATA: Register = Register::general(RDX);

pub fn alu(op: BinaryOp) -> Option<Alu> {
    Some(match op {
        BinaryOp::Add => Alu::Add,
        BinaryOp::Sub => Alu::Sub,
        BinaryOp::And => Alu::And,
        BinaryOp::Or => Alu::Or,
        BinaryOp::Xor => Alu::Xor,
        _ => return None,
    })
}

impl Selector<'_, '_> {
    pub(super) fn select_pure(&mut self, op: Op) {
        let (graph, kind) = (self.graph, self.graph.kind(self.node));
        let [x, y, z] = graph.operands(self.node);
        let (opcode, operand) = match op {
            Op::Binary(op) if kind.is_floating() => return self.select_floating(op, x, y),
            Op::Binary(op) => return self.select_integer(op, x, y),
            Op::Divide { remainder } => {
                let operands = [self.operand(x, Need::Preferred), self.register(y).late()];
                self.suggest(operands[0], Some(ACCUMULATOR));
                let opcode = Opcode::Divide { may_be_minus_one: graph.range(y).contains(-1) };
                self.define_fixed(
                    opcode,
                    &operands,
                    if remainder { DATA } else { ACCUMULATOR },
                    ACCUMULATOR.mask() | DATA.mask(),
                );
                return;
            }
            Op::MultiplyAdd => {
                let operands = [self.register(x), self.source(y), self.register(z)];
                self.define(Opcode::MultiplyAdd, &operands);
                return;
            }
            Op::Compare(_) | Op::InstanceOf(_) | Op::Storable => return self.select_set(self.node, true),
            Op::Select => return self.select_choice(x, y, z),
            Op::Unary(op @ (UnaryOp::Abs | UnaryOp::LeadingZeros | UnaryOp::TrailingZeros)) if !kind.is_floating() => (
                Opcode::Unary(op),
                if op == UnaryOp::Abs || !self.has_avx2() { self.register(x).late() } else { self.register(x) },
            ),
            Op::Unary(op) => (Opcode::Unary(op), self.register(x)),
            Op::Convert(to) => match graph.kind(x) {
                from if from.is_floating() && !to.is_floating() => (Opcode::Convert(from), self.register(x)),
                from if to.is_floating() => (Opcode::Convert(from), self.place(x)),
                Kind::Int if to == Kind::Long && graph.range(x).min < 0 => (Opcode::SignExtend, self.place(x)),
                _ if to == Kind::Long => (Opcode::Copy(Kind::Int), self.place(x)),
                _ => (Opcode::Copy(to), self.place(x)),
            },
            Op::ArrayLength => (Opcode::Copy(Kind::Int), self.read_by(self.node)),
            Op::Address => (Opcode::Lea, self.field(x, 0)),
            Op::Captured { offset, .. } => (Opcode::Copy(Kind::Reference), self.field(x, offset as i32)),
            Op::Lookup(table) => (Opcode::Lookup(table), self.register(x)),
            Op::MirrorOf => (Opcode::MirrorOf, self.register(x)),
            _ => unreachable!("{op:?} has no code"),
        };
        self.define(opcode, &[operand]);
    }

    /// Puts on the right the operand that can come from memory.
    fn commuted(&self, op: BinaryOp, x: NodeId, y: NodeId) -> (NodeId, NodeId) {
        let swaps =
            op.is_commutative() && self.is_foldable(x) && !self.is_foldable(y) && self.graph.as_constant(y).is_none();
        if swaps { (y, x) } else { (x, y) }
    }

    fn select_floating(&mut self, op: BinaryOp, x: NodeId, y: NodeId) {
        let (x, y) = self.commuted(op, x, y);
        let operands = match op {
            BinaryOp::Rem => {
                let operands = [x, y].map(|node| self.operand(node, Need::Anywhere));
                self.define_fixed(
                    Opcode::Binary(op),
                    &operands,
                    Register::of(Location::Vector(0)).expect("a register"),
                    ALL,
                );
                return;
            }
            BinaryOp::Min | BinaryOp::Max => [self.register(x), self.register(y).late()],
            _ => [self.register(x), self.source(y)],
        };
        self.define(Opcode::Binary(op), &operands);
    }

    fn select_integer(&mut self, op: BinaryOp, x: NodeId, y: NodeId) {
        let graph = self.graph;
        let constant = graph.as_integer(y);
        let (opcode, operand) = match (op, constant) {
            (BinaryOp::Xor, Some(1)) if matches!(graph.op(x), Op::Compare(_)) => return self.select_set(x, false),
            (BinaryOp::Add, _) if self.select_sum(x, y) => return,
            (BinaryOp::Mul, Some(factor @ (3 | 5 | 9))) => (Opcode::Lea, self.indexed(x, x, factor as u32 - 1, 0)),
            (BinaryOp::And, Some(mask @ (0xff | 0xffff | 0xffff_ffff))) => {
                let kind = match mask {
                    0xff => Kind::Boolean,
                    0xffff => Kind::Char,
                    _ => Kind::Int,
                };
                let is_widened = graph.op(x) == Op::Convert(Kind::Long) && graph.kind(graph.input(x, 0)) == Kind::Int;
                let x = if is_widened && self.is_absorbed(x) { graph.input(x, 0) } else { x };
                let reads_enough = self.foldable(x).is_some_and(|loaded| loaded.bytes() >= kind.bytes());
                (Opcode::Copy(kind), if reads_enough { self.read_by(x) } else { self.variable(x, Need::Preferred) })
            }
            _ => return self.select_two_operands(op, x, y),
        };
        self.define(opcode, &[operand]);
    }

    fn select_two_operands(&mut self, op: BinaryOp, x: NodeId, y: NodeId) {
        let (x, y) = self.commuted(op, x, y);
        let complement = |node| {
            self.graph.with_constant(node, BinaryOp::Xor).filter(|&(_, mask)| mask == -1 && self.is_absorbed(node))
        };
        let cleared = complement(x).map(|(a, _)| (a, y)).or(complement(y).map(|(a, _)| (a, x)));
        let shift = match op {
            BinaryOp::Shl => Shift::Left,
            BinaryOp::Shr => Shift::Right,
            BinaryOp::Ushr => Shift::UnsignedRight,
            BinaryOp::RotateLeft => Shift::RotateLeft,
            BinaryOp::MulHigh | BinaryOp::UnsignedMulHigh => {
                // A constant is best loaded straight into the accumulator.
                let (first, second) = if self.graph.as_constant(y).is_some() { (y, x) } else { (x, y) };
                let operands = [self.operand(first, Need::Preferred), self.variable(second, Need::Preferred).late()];
                let opcode = Opcode::MultiplyHigh { signed: op == BinaryOp::MulHigh };
                self.define_fixed(opcode, &operands, DATA, ACCUMULATOR.mask() | DATA.mask());
                return;
            }
            _ => {
                let (opcode, operands) = match (op, cleared) {
                    (BinaryOp::And, Some((a, b))) if self.has_avx2() => {
                        (Opcode::AndNot, [self.register(a), self.place(b)])
                    }
                    (BinaryOp::Min | BinaryOp::Max, _) => (Opcode::Binary(op), [self.register(x), self.source(y)]),
                    _ => (
                        alu(op).map_or(Opcode::Multiply, Opcode::Alu),
                        [self.operand(x, Need::Preferred), self.source(y)],
                    ),
                };
                self.define(opcode, &operands);
                return;
            }
        };
        let needs_counter = self.graph.as_integer(y).is_none() && (!self.has_avx2() || shift == Shift::RotateLeft);
        let operands = [self.variable(x, Need::Preferred), self.register_or_immediate(y)];
        self.define(Opcode::Shift(shift), &operands).clobbers =
            if needs_counter { Register::general(RCX).mask() } else { 0 };
    }

    /// Uses `lea` for a sum that takes in a shift or a second addition.
    fn select_sum(&mut self, x: NodeId, y: NodeId) -> bool {
        let graph = self.graph;
        let scaled = |node| {
            graph
                .with_constant(node, BinaryOp::Shl)
                .filter(|&(_, count)| (1..=3).contains(&count) && self.is_absorbed(node))
        };
        let (terms, displacement) = match graph.as_integer(y).map(i32::try_from) {
            Some(Ok(offset)) => {
                (graph.as_binary(x, BinaryOp::Add).filter(|_| self.is_absorbed(x)).unwrap_or([NodeId::NONE, x]), offset)
            }
            Some(Err(_)) => return false,
            None => ([x, y], 0),
        };
        let (base, index, count) = match (terms[0].some().and_then(scaled), scaled(terms[1])) {
            (_, Some((index, count))) => (terms[0], index, count),
            (Some((index, count)), _) => (terms[1], index, count),
            _ if displacement != 0 && terms[0].is_some() && !terms.iter().any(|&term| self.is_foldable(term)) => {
                (terms[0], terms[1], 0)
            }
            _ => return false,
        };
        let address = self.indexed(base, index, 1 << count, displacement);
        self.define(Opcode::Lea, &[address]);
        true
    }
}
