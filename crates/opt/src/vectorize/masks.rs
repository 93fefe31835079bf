//! Conditions as masks. A negation is only noted, since most users can take a mask either way.

use sunda_ir::{BinaryOp, LaneOp, NodeId, Op, Relation, UnaryOp};
use sunda_meta::Kind;

use super::builder::{integers, sign_bit};
use super::chunk::Chunk;
use super::{Outcome, Refusal};

#[derive(Clone, Copy)]
pub struct Mask {
    pub bits: NodeId,
    /// The condition holds in the lanes that are clear.
    pub is_inverted: bool,
}

impl Mask {
    pub const fn of(bits: NodeId) -> Self {
        Self { bits, is_inverted: false }
    }

    pub const fn negated(self) -> Self {
        Self { is_inverted: !self.is_inverted, ..self }
    }
}

impl Chunk<'_, '_> {
    pub fn mask(&mut self, condition: NodeId, width: u32, part: u32) -> Outcome<Mask> {
        if let Some(&known) = self.masks.get(&(condition, width, part)) {
            return Ok(known);
        }
        let mask = self.compute_mask(condition, width, part)?;
        self.masks.insert((condition, width, part), mask);
        Ok(mask)
    }

    fn compute_mask(&mut self, condition: NodeId, width: u32, part: u32) -> Outcome<Mask> {
        let graph = &mut *self.out.graph;
        if !self.body.varies(graph, condition) {
            let bits = graph.unary(UnaryOp::Negate, condition);
            return Ok(Mask::of(self.out.splat(bits, width)));
        }
        if let Some(opposite) = graph.negated(condition) {
            return Ok(self.mask(opposite, width, part)?.negated());
        }
        let [x, y] = graph.operands(condition);
        match graph.op(condition) {
            Op::Compare(_) if graph.kind(x) == Kind::Reference => Err(Refusal::Array),
            Op::Compare(relation) => {
                let kind = graph.kind(x);
                let own = if kind.is_floating() { kind.bytes() } else { self.fit(&[x, y]).width };
                if own > width {
                    let [low, high] = [0, 1].map(|half| self.mask(condition, 2 * width, 2 * part + half));
                    let (low, high) = (low?, high?);
                    Ok(Mask { bits: self.out.pack([low.bits, high.bits], width, false), ..low })
                } else if own < width {
                    let narrow = self.mask(condition, width / 2, part / 2)?;
                    Ok(Mask { bits: self.out.extend(narrow.bits, width, part, false), ..narrow })
                } else {
                    self.compare(relation, [x, y], width, part).map(Mask::of)
                }
            }
            Op::Binary(op @ (BinaryOp::And | BinaryOp::Or))
                if [x, y].iter().all(|&each| graph.range(each).is_condition()) =>
            {
                let (x, y) = (self.mask(x, width, part)?, self.mask(y, width, part)?);
                Ok(if op == BinaryOp::And { self.all(x, y) } else { self.any(x, y) })
            }
            _ => {
                let value = self.part(condition, width, part)?;
                Ok(Mask::of(self.out.negate(width, value)))
            }
        }
    }

    fn compare(&mut self, relation: Relation, operands: [NodeId; 2], width: u32, part: u32) -> Outcome {
        let (kind, mut vectors) = (self.out.graph.kind(operands[0]), self.both(operands, width, part)?);
        if kind.is_floating() {
            let op = match relation {
                Relation::Equal => LaneOp::Equal,
                Relation::LessOrEqual => LaneOp::LessOrEqual,
                _ => LaneOp::Less,
            };
            return Ok(self.out.plain(op, kind, vectors[0], vectors[1]));
        }
        if relation == Relation::Equal {
            return Ok(self.out.plain(LaneOp::Equal, integers(width), vectors[0], vectors[1]));
        }
        if relation == Relation::Below || self.fit(&operands).is_unsigned {
            vectors = vectors.map(|vector| self.out.with_constant(LaneOp::Xor, width, vector, sign_bit(width)));
        }
        Ok(self.out.plain(LaneOp::Greater, integers(width), vectors[1], vectors[0]))
    }

    pub fn all(&mut self, x: Mask, y: Mask) -> Mask {
        match (x.is_inverted, y.is_inverted) {
            (false, false) => Mask::of(self.out.bitwise(LaneOp::And, x.bits, y.bits)),
            (true, false) => Mask::of(self.out.bitwise(LaneOp::AndNot, x.bits, y.bits)),
            (false, true) => self.all(y, x),
            (true, true) => Mask::of(self.out.bitwise(LaneOp::Or, x.bits, y.bits)).negated(),
        }
    }

    pub fn any(&mut self, x: Mask, y: Mask) -> Mask {
        self.all(x.negated(), y.negated()).negated()
    }

    pub fn choose(&mut self, mask: Mask, if_true: NodeId, if_false: NodeId) -> NodeId {
        let (if_set, if_clear) = if mask.is_inverted { (if_false, if_true) } else { (if_true, if_false) };
        self.out.blend(mask.bits, if_set, if_clear)
    }

    /// The vector that is set where the condition holds.
    pub fn upright(&mut self, mask: Mask) -> NodeId {
        if mask.is_inverted { self.out.with_constant(LaneOp::Xor, 4, mask.bits, -1) } else { mask.bits }
    }
}
