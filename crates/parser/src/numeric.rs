//! Constants, arithmetic and conversions.

use sunda_bytecode::{ArithmeticOp, Literal};
use sunda_ir::{BinaryOp, NodeId, Op, Relation, UnaryOp};
use sunda_meta::{Constant, Fault, Kind};

use crate::parser::{BytecodeParser, Parsed};

impl BytecodeParser<'_, '_> {
    pub fn literal(&mut self, literal: Literal) -> NodeId {
        self.graph().constant(match literal {
            Literal::Null => Constant::Null,
            Literal::Int(value) => Constant::Int(value),
            Literal::Long(value) => Constant::Long(value),
            Literal::Float(value) => Constant::Float(value.to_bits()),
            Literal::Double(value) => Constant::Double(value.to_bits()),
        })
    }

    pub fn load_constant(&mut self) -> Parsed<NodeId> {
        let constant = self.resolve(|host, method, bci, effort| host.resolve_constant(method, bci, effort))?;
        Ok(self.graph().constant(constant))
    }

    pub fn increment(&mut self, slot: usize, amount: i32) -> NodeId {
        let local = &mut self.path.frame.slots[slot];
        *local = self.phase.graph.binary_with(BinaryOp::Add, *local, amount.into());
        NodeId::NONE
    }

    pub fn arithmetic(&mut self, op: ArithmeticOp, kind: Kind) -> Parsed<NodeId> {
        let y = self.pop(if op.is_shift() { Kind::Int } else { kind });
        let x = self.pop(kind);
        let op = match op {
            ArithmeticOp::Div | ArithmeticOp::Rem if !kind.is_floating() => {
                let is_zero = self.graph().compare_with(Relation::Equal, y, 0);
                let anchor = self.check(is_zero, false, Fault::DivisionByZero, [NodeId::NONE; 2])?;
                return Ok(self.graph().add(Op::Divide { remainder: op == ArithmeticOp::Rem }, &[x, y, anchor]));
            }
            ArithmeticOp::Add => BinaryOp::Add,
            ArithmeticOp::Sub => BinaryOp::Sub,
            ArithmeticOp::Mul => BinaryOp::Mul,
            ArithmeticOp::Div => BinaryOp::Div,
            ArithmeticOp::Rem => BinaryOp::Rem,
            ArithmeticOp::Shl => BinaryOp::Shl,
            ArithmeticOp::Shr => BinaryOp::Shr,
            ArithmeticOp::Ushr => BinaryOp::Ushr,
            ArithmeticOp::And => BinaryOp::And,
            ArithmeticOp::Or => BinaryOp::Or,
            ArithmeticOp::Xor => BinaryOp::Xor,
        };
        Ok(self.graph().binary(op, x, y))
    }

    pub fn negate(&mut self, kind: Kind) -> NodeId {
        let x = self.pop(kind);
        self.graph().unary(UnaryOp::Negate, x)
    }

    pub fn convert(&mut self, from: Kind, to: Kind) -> NodeId {
        let x = self.pop(from);
        self.graph().convert(x, to)
    }

    /// Two selections. The branch that usually follows folds them into one comparison.
    pub fn compare_three_ways(&mut self, kind: Kind, if_unordered: i32) -> NodeId {
        let y = self.pop(kind);
        let x = self.pop(kind);
        let graph = self.graph();
        let is_reversed = if kind == Kind::Long { graph.as_constant(x).is_some() } else { if_unordered < 0 };
        let (ordered, low, high) = if is_reversed { (1, y, x) } else { (-1, x, y) };
        let [less, equal] = [Relation::Less, Relation::Equal].map(|relation| graph.compare(relation, low, high));
        let [if_less, if_equal, otherwise] = [ordered, 0, -ordered].map(|value| graph.int(value));
        let rest = graph.select(equal, if_equal, otherwise);
        graph.select(less, if_less, rest)
    }
}
