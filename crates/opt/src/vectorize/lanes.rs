//! From a scalar expression to vectors.
//!
//! A user asks for one part of a value in lanes of some width, and gets the low bytes of the sign-extended value. Each
//! operation runs in the narrowest lanes that its range and its user allow, so `int` arithmetic on bytes mostly stays
//! in bytes.

use sunda_ir::{BinaryOp, IntegerStamp, LaneOp, LaneShift, NodeId, Op, StructuredGraph, UnaryOp, VectorOp};
use sunda_meta::Kind;

use super::builder::{integers, sign_bit};
use super::chunk::Chunk;
use super::{Outcome, Refusal};

/// Lanes that hold a value whole.
#[derive(Clone, Copy, PartialEq)]
pub struct Fit {
    pub width: u32,
    pub is_unsigned: bool,
}

impl Fit {
    pub const fn signed(width: u32) -> Self {
        Self { width, is_unsigned: false }
    }

    pub const fn unsigned(width: u32) -> Self {
        Self { width, is_unsigned: true }
    }

    pub const fn bounds(self) -> (i64, i64) {
        let least = sign_bit(self.width);
        if self.is_unsigned { (0, !least << 1 | 1) } else { (least, !least) }
    }

    pub const fn holds(self, range: IntegerStamp) -> bool {
        self.bounds().0 <= range.min && range.max <= self.bounds().1
    }

    /// The integer of this kind that a lane holds, from a scalar that is right in the lane's bits.
    pub fn widen(self, graph: &mut StructuredGraph<'_>, lane: NodeId, kind: Kind) -> NodeId {
        let is_masked = self.is_unsigned && self.width < kind.bytes();
        let value = graph.convert(lane, if is_masked { kind } else { integers(self.width) });
        if is_masked { graph.binary_with(BinaryOp::And, value, self.bounds().1) } else { graph.convert(value, kind) }
    }

    /// The operation as these lanes do it.
    pub fn adapt(self, op: LaneOp) -> LaneOp {
        match op {
            LaneOp::Min if self.is_unsigned => LaneOp::UnsignedMin,
            LaneOp::Max if self.is_unsigned => LaneOp::UnsignedMax,
            _ => op,
        }
    }
}

pub const fn lane_op(op: BinaryOp) -> Option<LaneOp> {
    Some(match op {
        BinaryOp::Add => LaneOp::Add,
        BinaryOp::Sub => LaneOp::Sub,
        BinaryOp::Mul => LaneOp::Mul,
        BinaryOp::Div => LaneOp::Div,
        BinaryOp::And => LaneOp::And,
        BinaryOp::Or => LaneOp::Or,
        BinaryOp::Xor => LaneOp::Xor,
        BinaryOp::Min => LaneOp::Min,
        BinaryOp::Max => LaneOp::Max,
        _ => return None,
    })
}

impl Chunk<'_, '_> {
    /// The narrowest lanes that hold all these integers.
    pub fn fit(&self, nodes: &[NodeId]) -> Fit {
        let widths = [1, 2, 4].into_iter().filter(|&width| width >= self.out.shape.unit);
        let mut fits = widths.flat_map(|width| [Fit::signed(width), Fit::unsigned(width)]);
        fits.find(|fit| nodes.iter().all(|&node| fit.holds(self.out.graph.range(node)))).unwrap_or(Fit::signed(8))
    }

    pub fn part(&mut self, node: NodeId, width: u32, part: u32) -> Outcome {
        if !self.body.varies(self.out.graph, node) {
            return Ok(self.out.splat(node, width));
        }
        if let Some(&known) = self.parts.get(&(node, width, part)) {
            return Ok(known);
        }
        let sequence = self.sequence_of(node).map(|index| (index, self.sequence_fit(index).width));
        let vector = match (if sequence.is_none() { self.idiom(node, width, part)? } else { None }, sequence) {
            (Some(vector), _) => vector,
            (_, Some((index, own))) if own == width => self.sequence(index, node, part)?,
            _ if self.out.graph.kind(node).is_floating() => self.floating(node, part)?,
            _ => match sequence.map_or_else(|| self.natural_width(node, width), |(_, own)| own) {
                own if own > width => self.narrow(node, width, part)?,
                own if own < width => {
                    let narrow = self.part(node, width / 2, part / 2)?;
                    self.out.extend(narrow, width, part, self.out.graph.range(node).min >= 0)
                }
                _ => self.integer(node, width, part)?,
            },
        };
        self.parts.insert((node, width, part), vector);
        Ok(vector)
    }

    pub fn both(&mut self, [x, y]: [NodeId; 2], width: u32, part: u32) -> Outcome<[NodeId; 2]> {
        Ok([self.part(x, width, part)?, self.part(y, width, part)?])
    }

    /// The two parts in twice the width that make this one.
    pub fn halves(&mut self, node: NodeId, width: u32, part: u32) -> Outcome<[NodeId; 2]> {
        Ok([self.part(node, 2 * width, 2 * part)?, self.part(node, 2 * width, 2 * part + 1)?])
    }

    fn narrow(&mut self, node: NodeId, width: u32, part: u32) -> Outcome {
        let (mut halves, range) = (self.halves(node, width, part)?, self.out.graph.range(node));
        let is_signed = width == 4 || Fit::signed(width).holds(range);
        if !is_signed && !Fit::unsigned(width).holds(range) {
            halves = halves
                .map(|half| self.out.with_constant(LaneOp::And, 2 * width, half, Fit::unsigned(width).bounds().1));
        }
        Ok(self.out.pack(halves, width, !is_signed))
    }

    /// The width in which to compute an integer that is wanted in this one.
    fn natural_width(&self, node: NodeId, wanted: u32) -> u32 {
        use BinaryOp::*;
        let graph = &*self.out.graph;
        let ([x, y], full) = (graph.operands(node), graph.kind(node).bytes());
        let truncated = wanted.min(self.fit(&[node]).width);
        match graph.op(node) {
            Op::Load(access) => wanted.max(access.kind.bytes()),
            Op::Compare(_) => wanted,
            Op::Convert(_) if graph.kind(x).is_floating() => 4,
            Op::Convert(Kind::Long) => wanted,
            Op::Binary(Add | Sub | Mul | And | Or | Xor) | Op::Unary(UnaryOp::Negate) => truncated,
            Op::Select | Op::Convert(_) | Op::Phi => truncated,
            Op::Binary(Min | Max) => self.fit(&[x, y]).width,
            Op::Binary(Shl) if graph.as_integer(y).is_some() => truncated,
            Op::Binary(op @ (Shr | Ushr))
                if graph.as_integer(y).is_some() && (op == Shr || graph.range(x).min >= 0) =>
            {
                self.fit(&[x]).width
            }
            Op::Unary(UnaryOp::Abs) => self.distance(node).map_or(self.fit(&[x]), |pair| self.fit(&pair)).width,
            Op::Unary(_) => graph.kind(x).bytes(),
            _ => full,
        }
    }

    pub fn unsupported<T>(&self, node: NodeId) -> Outcome<T> {
        Err(Refusal::Operation(self.out.graph.label(node)))
    }

    /// The operations that are the same for all kinds.
    fn common(&mut self, node: NodeId, width: u32, part: u32) -> Outcome {
        let [x, y, z] = self.out.graph.operands(node);
        match self.out.graph.op(node) {
            Op::Load(access) => Ok(self.load(node, access.kind, width, part)),
            Op::Phi => self.induction(node, width, part),
            Op::Unary(UnaryOp::Reinterpret) => self.part(x, width, part),
            Op::Select => {
                let (mask, [if_true, if_false]) = (self.mask(x, width, part)?, self.both([y, z], width, part)?);
                Ok(self.choose(mask, if_true, if_false))
            }
            _ => self.unsupported(node),
        }
    }

    fn integer(&mut self, node: NodeId, width: u32, part: u32) -> Outcome {
        let ([x, y], lane) = (self.out.graph.operands(node), integers(width));
        Ok(match self.out.graph.op(node) {
            Op::Compare(_) => {
                let (mask, [one, zero]) =
                    (self.mask(node, width, part)?, [1, 0].map(|bits| self.out.constant(width, bits)));
                self.choose(mask, one, zero)
            }
            Op::Convert(Kind::Int) if self.out.graph.kind(x).is_floating() => self.truncate(x, part)?,
            Op::Convert(_) if self.out.graph.kind(x).is_floating() => return self.unsupported(node),
            Op::Convert(to) if to == Kind::Long || width <= to.bytes() => self.part(x, width, part)?,
            Op::Convert(to) => {
                let (value, spare) = (self.part(x, width, part)?, i64::from(8 * (width - to.bytes())));
                let raised = self.out.shift(LaneShift::Left, width, value, spare);
                self.out.shift(
                    if to == Kind::Char { LaneShift::UnsignedRight } else { LaneShift::Right },
                    width,
                    raised,
                    spare,
                )
            }
            Op::Binary(op) if op.is_shift() => self.shift(node, op, width, part)?,
            Op::Binary(op) => {
                let Some(op) = lane_op(op) else { return self.unsupported(node) };
                let both_fit = |fit: Fit| [x, y].iter().all(|&operand| fit.holds(self.out.graph.range(operand)));
                let op = match op {
                    LaneOp::Mul if width == 8 && both_fit(Fit::signed(4)) => LaneOp::WideMul,
                    LaneOp::Mul if width == 8 && both_fit(Fit::unsigned(4)) => LaneOp::UnsignedWideMul,
                    _ => self.fit(&[x, y]).adapt(op),
                };
                let [x, y] = self.both([x, y], width, part)?;
                self.out.binary(op, lane, x, y)
            }
            Op::Divide { remainder } if self.out.graph.kind(node) == Kind::Int => {
                self.divide([x, y], remainder, part)?
            }
            Op::Unary(UnaryOp::Negate) => {
                let x = self.part(x, width, part)?;
                self.out.negate(width, x)
            }
            Op::Unary(UnaryOp::Abs) => self.absolute(node, width, part)?,
            Op::Unary(UnaryOp::BitCount) => self.bit_count(x, width, part)?,
            Op::Unary(UnaryOp::ReverseBytes) => {
                let x = self.part(x, width, part)?;
                self.out.shuffle(x, |at| Some(at ^ (width - 1)))
            }
            _ => self.common(node, width, part)?,
        })
    }

    fn shift(&mut self, node: NodeId, op: BinaryOp, width: u32, part: u32) -> Outcome {
        let ([x, count], bits) = (self.out.graph.operands(node), i64::from(self.out.graph.range(node).bits()));
        let (value, range) = (self.part(x, width, part)?, self.out.graph.range(x));
        if op == BinaryOp::RotateLeft {
            let rest = self.out.graph.unary(UnaryOp::Negate, count);
            let left = self.shift_by(LaneShift::Left, value, count, bits, width, part)?;
            let right = self.shift_by(LaneShift::UnsignedRight, value, rest, bits, width, part)?;
            return Ok(self.out.bitwise(LaneOp::Or, left, right));
        }
        if let (BinaryOp::Ushr, Some(count), -1, 0) = (op, self.out.graph.as_integer(count), range.min, range.max) {
            let kept = u64::MAX >> (64 - bits) >> (count & (bits - 1));
            return Ok(self.out.with_constant(LaneOp::And, width, value, kept as i64));
        }
        let shift = match op {
            BinaryOp::Shl => LaneShift::Left,
            BinaryOp::Shr if self.out.graph.range(x).min < 0 => LaneShift::Right,
            _ => LaneShift::UnsignedRight,
        };
        self.shift_by(shift, value, count, bits, width, part)
    }

    fn shift_by(
        &mut self,
        shift: LaneShift,
        value: NodeId,
        count: NodeId,
        bits: i64,
        width: u32,
        part: u32,
    ) -> Outcome {
        let count = self.out.graph.binary_with(BinaryOp::And, count, bits - 1);
        let (form, counts): (fn(_) -> _, _) = match self.out.graph.as_integer(count) {
            Some(count) => return Ok(self.out.shift(shift, width, value, count)),
            None if !self.body.varies(self.out.graph, count) => {
                (VectorOp::Shift, self.out.invariant(VectorOp::Count, Kind::Int, &[count]))
            }
            None if self.out.shape.has_avx2 => (VectorOp::ShiftEach, self.part(count, width, part)?),
            None => return Err(Refusal::Operation("a shift by a varying count".into())),
        };
        Ok(self
            .out
            .shift_with(shift, width, value, |out, shift, x| out.apply(form(shift), integers(width), &[x, counts])))
    }

    /// The quotient of two `int`s is never rounded up to a whole number in a `double`. The one that overflows
    /// converts to the least `int`, as Java wants.
    fn divide(&mut self, operands: [NodeId; 2], remainder: bool, part: u32) -> Outcome {
        let [x, y] = self.both(operands, 4, part)?;
        let halves = [0, 1].map(|half| {
            let [x, y] = [x, y].map(|whole| {
                let half = self.out.half(whole, half);
                self.out.apply(VectorOp::Convert(Kind::Int), Kind::Double, &[half])
            });
            self.out.plain(LaneOp::Div, Kind::Double, x, y)
        });
        let quotient = self.out.apply(VectorOp::Pack(Kind::Double, false), Kind::Int, &halves);
        if !remainder {
            return Ok(quotient);
        }
        let multiple = self.out.plain(LaneOp::Mul, Kind::Int, quotient, y);
        Ok(self.out.plain(LaneOp::Sub, Kind::Int, x, multiple))
    }

    /// To `int`, which saturates, and makes NaN zero.
    fn truncate(&mut self, x: NodeId, part: u32) -> Outcome {
        if self.out.graph.kind(x) == Kind::Float {
            let (x, limit) = (self.part(x, 4, part)?, self.out.constant(4, (-(i32::MIN as f32)).to_bits().into()));
            let raw = self.out.apply(VectorOp::Convert(Kind::Float), Kind::Int, &[x]);
            let is_large = self.out.plain(LaneOp::LessOrEqual, Kind::Float, limit, x);
            let saturated = self.out.bitwise(LaneOp::Xor, raw, is_large);
            let is_number = self.out.plain(LaneOp::Equal, Kind::Float, x, x);
            return Ok(self.out.bitwise(LaneOp::And, saturated, is_number));
        }
        let limit = self.out.constant(8, f64::from(i32::MAX).to_bits() as i64);
        let halves = self.halves(x, 4, part)?.map(|half| {
            let is_number = self.out.plain(LaneOp::Equal, Kind::Double, half, half);
            let number = self.out.bitwise(LaneOp::And, half, is_number);
            self.out.plain(LaneOp::Min, Kind::Double, number, limit)
        });
        Ok(self.out.apply(VectorOp::Pack(Kind::Double, false), Kind::Int, &halves))
    }

    fn floating(&mut self, node: NodeId, part: u32) -> Outcome {
        use UnaryOp::*;
        let ([x, y, z], lane) = (self.out.graph.operands(node), self.out.graph.kind(node));
        let width = lane.bytes();
        Ok(match self.out.graph.op(node) {
            Op::Binary(op) => {
                let Some(op) = lane_op(op) else { return self.unsupported(node) };
                let [x, y] = self.both([x, y], width, part)?;
                self.out.binary(op, lane, x, y)
            }
            Op::Unary(op @ (Negate | Abs)) => {
                let (x, sign) = (self.part(x, width, part)?, self.out.constant(width, sign_bit(width)));
                self.out.bitwise(if op == Abs { LaneOp::AndNot } else { LaneOp::Xor }, sign, x)
            }
            Op::Unary(op @ (Sqrt | Floor | Ceil | Rint)) if op == Sqrt || lane == Kind::Double => {
                let x = self.part(x, width, part)?;
                self.out.apply(VectorOp::Unary(op), lane, &[x])
            }
            Op::MultiplyAdd if self.out.shape.has_avx2 => {
                let ([x, y], z) = (self.both([x, y], width, part)?, self.part(z, width, part)?);
                self.out.apply(VectorOp::MultiplyAdd, lane, &[x, y, z])
            }
            Op::Convert(_) => match self.out.graph.kind(x) {
                Kind::Double => {
                    let halves = self.halves(x, 4, part)?;
                    self.out.apply(VectorOp::Pack(Kind::Double, false), lane, &halves)
                }
                Kind::Long if !Fit::signed(4).holds(self.out.graph.range(x)) => return self.unsupported(node),
                from => {
                    let whole = self.part(x, 4, part * 4 / width)?;
                    let source = if width == 8 { self.out.half(whole, part) } else { whole };
                    self.out.apply(
                        VectorOp::Convert(if from == Kind::Long { Kind::Int } else { from }),
                        lane,
                        &[source],
                    )
                }
            },
            _ => self.common(node, width, part)?,
        })
    }
}
