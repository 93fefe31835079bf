//! Values that gather a term from every iteration. Each lane gathers its own share, and the lanes meet after the loop.
//!
//! A floating-point sum has to keep its order. It stays in the lowest lane, which takes the terms one by one.

use std::ops::Range;

use rustc_hash::FxHashMap;
use sunda_ir::BinaryOp::{self, Add, And, Max, Min, Mul, Or, Shl, Sub, Xor};
use sunda_ir::{LaneOp, LaneShift, NodeId, Op, StructuredGraph, UnaryOp, VectorOp, arithmetic};
use sunda_meta::{Constant, Kind};

use super::body::Body;
use super::builder::integers;
use super::chunk::Chunk;
use super::lanes::{Fit, lane_op};
use super::sequences::Sequence;
use super::{Outcome, Refusal, substitute};

/// Each iteration makes `phi` into `op(factor * phi, term)`.
#[derive(Clone, Copy)]
pub struct Reduction {
    pub phi: NodeId,
    next: NodeId,
    op: BinaryOp,
    /// Other than 1 only for a sum, which is then a polynomial such as a hash code.
    factor: i64,
    pub term: NodeId,
}

/// How an expression depends on a phi.
#[derive(Clone, Copy, PartialEq)]
enum Share {
    None,
    /// By this operation, if by any so far, and with this factor.
    Gathered(Option<BinaryOp>, i64),
}

fn share(graph: &StructuredGraph<'_>, node: NodeId, known: &mut FxHashMap<NodeId, Share>) -> Option<Share> {
    use Share::{Gathered, None as Free};
    if let Some(&share) = known.get(&node) {
        return Some(share);
    }
    if node.is_none() || graph.block_of(node).is_some() {
        return Some(Free);
    }
    // The first refusal ends the whole walk: refusals are not remembered, and inputs are often shared.
    let [x, y, z] = graph.operands(node);
    let (x, y, z) = (share(graph, x, known)?, share(graph, y, known)?, share(graph, z, known)?);
    let sum = |share| match share {
        Free => Some(0),
        Gathered(op, factor) => op.is_none_or(|op| op == Add).then_some(factor),
    };
    let constant = graph.operands::<2>(node)[1].some().and_then(|right| graph.as_integer(right));
    let found = match (graph.op(node), x, y, z, constant) {
        (_, Free, Free, Free, _) => Free,
        (Op::Binary(Add), x, y, ..) => Gathered(Some(Add), sum(x)?.wrapping_add(sum(y)?)),
        (Op::Binary(Sub), x, y, ..) => Gathered(Some(Add), sum(x)?.wrapping_sub(sum(y)?)),
        (Op::Binary(Mul), x, _, _, Some(factor)) => Gathered(Some(Add), sum(x)?.wrapping_mul(factor)),
        (Op::Binary(Shl), x, _, _, Some(count)) => {
            Gathered(Some(Add), sum(x)? << (count & i64::from(graph.range(node).bits() - 1)))
        }
        (Op::Binary(op @ (Mul | And | Or | Xor | Min | Max)), Gathered(inner, 1), Free, ..)
        | (Op::Binary(op @ (Mul | And | Or | Xor | Min | Max)), Free, Gathered(inner, 1), ..)
            if inner.is_none_or(|inner| inner == op) =>
        {
            Gathered(Some(op), 1)
        }
        (Op::Select, Free, Gathered(one, factor), Gathered(other, same), _)
            if factor == same && one.or(other) == other.or(one) =>
        {
            Gathered(one.or(other), factor)
        }
        // A flag that is raised or cleared on some paths.
        (Op::Select, Free, Gathered(inner, 1), Free, _) | (Op::Select, Free, Free, Gathered(inner, 1), _) => {
            let [_, if_true, if_false] = graph.operands(node);
            let (kept, set) = if y == Free { (if_false, if_true) } else { (if_true, if_false) };
            let op = match graph.as_integer(set).filter(|_| graph.range(kept).is_condition())? {
                0 => And,
                1 => Or,
                _ => return None,
            };
            inner.is_none_or(|inner| inner == op).then_some(Gathered(Some(op), 1))?
        }
        _ => return None,
    };
    known.insert(node, found);
    Some(found)
}

/// The value that changes nothing, among those of a range.
const fn identity(op: BinaryOp, (least, most): (i64, i64)) -> i64 {
    match op {
        Mul => 1,
        And => -1,
        Min => most,
        Max => least,
        _ => 0,
    }
}

fn neutral(op: BinaryOp, kind: Kind) -> Constant {
    let value = match op {
        Min => f64::INFINITY,
        Max => f64::NEG_INFINITY,
        _ => -0.0,
    };
    match kind {
        Kind::Float => Constant::Float((value as f32).to_bits()),
        Kind::Double => Constant::Double(value.to_bits()),
        _ => arithmetic::integer(kind, identity(op, Fit::signed(kind.bytes()).bounds())),
    }
}

/// What is added to a floating-point phi, if that is a single operation on each path.
fn ordered_term(graph: &mut StructuredGraph<'_>, phi: NodeId, next: NodeId, depth: u32) -> Option<NodeId> {
    match (graph.op(next), graph.operands(next)) {
        _ if next == phi => Some(graph.constant(neutral(Add, graph.kind(phi)))),
        (Op::Binary(Add), [sum, term, _] | [term, sum, _]) if sum == phi => Some(term),
        (Op::Binary(Sub), [sum, term, _]) if sum == phi => Some(graph.unary(UnaryOp::Negate, term)),
        (Op::Select, [condition, x, y]) => {
            let depth = depth.checked_sub(1)?;
            let (x, y) = (ordered_term(graph, phi, x, depth)?, ordered_term(graph, phi, y, depth)?);
            Some(graph.select(condition, x, y))
        }
        _ => None,
    }
}

impl Reduction {
    pub fn of(graph: &mut StructuredGraph<'_>, body: &Body, phi: NodeId, next: NodeId) -> Outcome<Self> {
        let found = share(graph, next, &mut FxHashMap::from_iter([(phi, Share::Gathered(None, 1))]));
        let (Some(Share::Gathered(Some(op), factor)), kind) = (found, graph.kind(phi)) else {
            return Err(Refusal::Recurrence);
        };
        if kind.is_floating() && !matches!(op, Min | Max) {
            // A term that depends on the sum is refused when its lanes are made.
            let term = body.may_sum_in_order.then(|| ordered_term(graph, phi, next, 3)).flatten();
            return term.map(|term| Self { phi, next, op: Add, factor: 1, term }).ok_or(Refusal::Order);
        }
        let nothing = graph.constant(neutral(op, kind));
        let term = substitute(graph, next, &mut FxHashMap::from_iter([(phi, nothing)]), body);
        let term = graph.as_binary(term, op).filter(|pair| pair[1] == nothing).map_or(term, |pair| pair[0]);
        Ok(Self { phi, next, op, factor, term })
    }

    /// For a phi whose value is needed in each iteration.
    pub fn as_scan(&self, graph: &mut StructuredGraph<'_>) -> Outcome<Sequence> {
        let (kind, op) = (graph.kind(self.phi), lane_op(self.op).expect("it gathers"));
        if self.is_polynomial() || (kind.is_floating() && self.op == Add) {
            return Err(Refusal::Recurrence);
        }
        Ok(Sequence {
            phi: self.phi,
            next: self.next,
            scan: Some((op, self.term, graph.constant(neutral(self.op, kind)))),
        })
    }

    /// Whether a term's weight depends on its place, so that no lane may be left out.
    pub fn is_polynomial(&self) -> bool {
        self.factor != 1
    }

    fn power(&self, exponent: u32) -> i64 {
        self.factor.wrapping_pow(exponent)
    }
}

/// How the terms get into an accumulator.
#[derive(Clone, Copy, PartialEq)]
pub enum Plan {
    /// One in each lane.
    Lanes(Fit),
    /// They are conditions, whose masks are subtracted.
    Count(NodeId),
    /// Eight unsigned bytes in each `long`.
    Bytes(NodeId),
    /// Two products of `short`s in each `int`.
    Products([NodeId; 2]),
    /// Two `char`s in each `int`.
    Chars(NodeId),
}

impl Chunk<'_, '_> {
    pub fn plan(&mut self, reduction: &Reduction) -> Plan {
        let (graph, unit) = (&mut *self.out.graph, self.out.shape.unit);
        let kind = graph.kind(reduction.phi);
        let whole = Plan::Lanes(Fit::signed(kind.bytes()));
        if kind.is_floating() || reduction.is_polynomial() || reduction.op == Mul {
            return whole;
        }
        if reduction.op != Add {
            return Plan::Lanes(self.fit(&[reduction.term]));
        }
        let is_widened = graph.op(reduction.term) == Op::Convert(Kind::Long)
            && graph.kind(graph.input(reduction.term, 0)) == Kind::Int;
        let (term, one) = (if is_widened { graph.input(reduction.term, 0) } else { reduction.term }, graph.int(1));
        let fits = |fit: Fit, node| fit.width >= unit && fit.holds(graph.range(node));
        let is_small = graph.range(term).min > -(1 << 16) && graph.range(term).max < 1 << 16;
        match graph.as_binary(term, Mul) {
            _ if fits(Fit::unsigned(1), term) => Plan::Bytes(term),
            Some(pair) if (kind == Kind::Int || is_small) && pair.iter().all(|&each| fits(Fit::signed(2), each)) => {
                Plan::Products(pair)
            }
            _ if fits(Fit::signed(2), term) => Plan::Products([term, one]),
            _ if fits(Fit::unsigned(2), term) => Plan::Chars(term),
            _ if graph.kind(term) == Kind::Int && graph.range(term).is_condition() => Plan::Count(term),
            _ => whole,
        }
    }

    fn is_ordered(&self, reduction: &Reduction) -> bool {
        reduction.op == Add && self.out.graph.kind(reduction.phi).is_floating()
    }

    fn add_in_order(&mut self, lane: Kind, mut sum: NodeId, terms: NodeId) -> NodeId {
        for half in 0..self.out.shape.bytes / 16 {
            let half = self.out.half(terms, half);
            for at in (0..16).step_by(lane.bytes() as usize) {
                let term = if at == 0 { half } else { self.out.apply(VectorOp::Down(at), Kind::Byte, &[half]) };
                sum = self.out.plain(LaneOp::Add, lane, sum, term);
            }
        }
        sum
    }

    fn accumulator_lane(&self, reduction: &Reduction, plan: Plan) -> (LaneOp, Kind) {
        let (op, kind) = (lane_op(reduction.op).expect("it gathers"), self.out.graph.kind(reduction.phi));
        match plan {
            Plan::Lanes(_) if kind.is_floating() => (op, kind),
            Plan::Lanes(fit) => (fit.adapt(op), integers(fit.width)),
            Plan::Bytes(_) => (op, Kind::Long),
            _ => (op, Kind::Int),
        }
    }

    /// Whether a `long` is summed in `int` lanes, which last for one strip of iterations.
    pub fn needs_strips(&mut self, reduction: &Reduction) -> bool {
        self.out.graph.kind(reduction.phi) == Kind::Long
            && !matches!(self.plan(reduction), Plan::Lanes(_) | Plan::Bytes(_))
    }

    fn empty(&mut self, reduction: &Reduction, plan: Plan) -> NodeId {
        match (plan, self.out.graph.kind(reduction.phi)) {
            (_, kind) if kind.is_floating() => {
                let nothing = self.out.graph.constant(neutral(reduction.op, kind));
                self.out.splat(nothing, kind.bytes())
            }
            (Plan::Lanes(fit), _) => self.out.constant(fit.width, identity(reduction.op, fit.bounds())),
            _ => self.out.constant(4, 0),
        }
    }

    pub fn first_accumulator(&mut self, reduction: &Reduction) -> NodeId {
        let plan = self.plan(reduction);
        let width = self.out.graph.kind(reduction.phi).bytes();
        if self.is_ordered(reduction) {
            return self.out.splat(self.start.values[&reduction.phi], width);
        }
        if !reduction.is_polynomial() {
            return self.empty(reduction, plan);
        }
        let (start, last) = (self.out.splat(self.start.values[&reduction.phi], width), self.out.shape.lanes(width) - 1);
        let mask = self.out.series(width, |lane| -i64::from(lane == last));
        self.out.bitwise(LaneOp::And, start, mask)
    }

    /// A part of a value, with a neutral one in the lanes that are not active.
    fn active_part(&mut self, node: NodeId, width: u32, part: u32, neutral: NodeId) -> Outcome {
        let vector = self.part(node, width, part)?;
        Ok(self.active(width, part).map_or(vector, |active| self.choose(active, vector, neutral)))
    }

    /// The vectors that these chunks add to an accumulator.
    pub fn terms(&mut self, reduction: &Reduction, chunks: &Range<u32>) -> Outcome<Vec<NodeId>> {
        let plan = self.plan(reduction);
        let width = match plan {
            Plan::Lanes(fit) => fit.width,
            Plan::Count(_) => 4,
            Plan::Bytes(_) => 1,
            Plan::Products(_) | Plan::Chars(_) => 2,
        };
        let (empty, shape) = (self.empty(reduction, plan), self.out.shape);
        let term = |part| {
            Ok(match plan {
                Plan::Lanes(_) => self.active_part(reduction.term, width, part, empty)?,
                Plan::Count(condition) => {
                    let mask = self.mask(condition, width, part)?;
                    let mask = self.active(width, part).map_or(mask, |active| self.all(active, mask));
                    self.upright(mask)
                }
                Plan::Bytes(term) => {
                    let bytes = self.active_part(term, width, part, empty)?;
                    self.out.plain(LaneOp::Distances, Kind::Long, bytes, empty)
                }
                Plan::Products([x, y]) => {
                    let (x, y) = (self.active_part(x, width, part, empty)?, self.part(y, width, part)?);
                    self.out.plain(LaneOp::PairProducts, Kind::Int, x, y)
                }
                Plan::Chars(term) => {
                    let pairs = self.active_part(term, width, part, empty)?;
                    let low = self.out.with_constant(LaneOp::And, 4, pairs, 0xffff);
                    let high = self.out.shift(LaneShift::UnsignedRight, 4, pairs, 16);
                    self.out.plain(LaneOp::Add, Kind::Int, low, high)
                }
            })
        };
        shape.parts(width, chunks).map(term).collect()
    }

    /// The accumulator waits for only one operation, or for a polynomial two, however many terms there are.
    pub fn accumulate(&mut self, reduction: &Reduction, mut accumulator: NodeId, mut terms: Vec<NodeId>) -> NodeId {
        let plan = self.plan(reduction);
        let (op, lane) = self.accumulator_lane(reduction, plan);
        if self.is_ordered(reduction) {
            return terms.into_iter().fold(accumulator, |sum, terms| self.add_in_order(lane, sum, terms));
        }
        if reduction.is_polynomial() {
            let (width, lanes) = (lane.bytes(), self.out.shape.lanes(lane.bytes()));
            for (vector, later) in terms.iter_mut().rev().chain([&mut accumulator]).zip(0..).skip(1) {
                *vector = self.out.with_constant(LaneOp::Mul, width, *vector, reduction.power(later * lanes));
            }
        }
        let total = self.out.combine(op, lane, &terms);
        self.out.binary(if matches!(plan, Plan::Count(_)) { LaneOp::Sub } else { op }, lane, accumulator, total)
    }

    /// The phi's value after at least one iteration.
    pub fn conclude(&mut self, reduction: &Reduction, mut accumulator: NodeId) -> NodeId {
        let (plan, kind) = (self.plan(reduction), self.out.graph.kind(reduction.phi));
        let (op, mut lane) = self.accumulator_lane(reduction, plan);
        if self.is_ordered(reduction) {
            return self.out.apply(VectorOp::First, lane, &[accumulator]);
        }
        if reduction.is_polynomial() {
            let last = self.out.shape.lanes(lane.bytes()) - 1;
            let weights = self.out.series(lane.bytes(), |at| reduction.power(last - at));
            let weighted = self.out.binary(LaneOp::Mul, lane, accumulator, weights);
            return self.out.fold(op, lane, weighted);
        }
        if self.needs_strips(reduction) {
            let [low, high] = [0, 1].map(|half| self.out.extend(accumulator, 8, half, false));
            (accumulator, lane) = (self.out.plain(op, Kind::Long, low, high), Kind::Long);
        }
        let (total, graph) = (self.out.fold(op, lane, accumulator), &mut *self.out.graph);
        let total = match plan {
            Plan::Lanes(fit) if fit.width < kind.bytes() => fit.widen(graph, total, kind),
            _ => graph.convert(total, kind),
        };
        graph.binary(reduction.op, self.start.values[&reduction.phi], total)
    }
}
