//! Expressions that take fewer instructions together than their operations do one by one.

use sunda_ir::BinaryOp::{Add, And, Max, Min, Shr, Sub, Ushr};
use sunda_ir::{LaneOp, LaneShift, NodeId, Op, Relation, UnaryOp, VectorOp};
use sunda_meta::Kind;

use super::Outcome;
use super::builder::integers;
use super::chunk::Chunk;
use super::lanes::Fit;

impl Chunk<'_, '_> {
    pub fn idiom(&mut self, node: NodeId, width: u32, part: u32) -> Outcome<Option<NodeId>> {
        if self.out.graph.kind(node) != Kind::Int {
            return Ok(None);
        }
        if let Some((load, element)) = self.unsigned_load(node).filter(|found| width >= found.1.bytes()) {
            return Ok(Some(self.load(load, element, width, part)));
        }
        let clamp = [Fit::signed(width), Fit::unsigned(width)]
            .into_iter()
            .find_map(|fit| Some((self.clamped(node, fit)?, fit)));
        if let Some((value, fit)) = clamp {
            return self.saturate(value, fit, part).map(Some);
        }
        let Some(pair) = self.averaged(node, width) else { return Ok(None) };
        let [x, y] = self.both(pair, width, part)?;
        Ok(Some(self.out.plain(LaneOp::Average, integers(width), x, y)))
    }

    /// The load of which this is the unsigned value, and the unsigned kind.
    fn unsigned_load(&self, node: NodeId) -> Option<(NodeId, Kind)> {
        let graph = &*self.out.graph;
        let (load, mask) = match graph.op(node) {
            Op::Convert(Kind::Char) => (graph.input(node, 0), 0xffff),
            _ => graph.with_constant(node, And)?,
        };
        match (self.body.stream_of(load).filter(|stream| stream.step != 0)?.kind, mask) {
            (Kind::Byte, 0xff) => Some((load, Kind::Boolean)),
            (Kind::Short, 0xffff) => Some((load, Kind::Char)),
            _ => None,
        }
    }

    /// The value that this one confines to the range of bytes or of `short`s.
    fn clamped(&self, node: NodeId, fit: Fit) -> Option<NodeId> {
        let (graph, (least, most), mut value) = (&*self.out.graph, fit.bounds(), node);
        if fit.width > 2 || !fit.holds(graph.range(node)) {
            return self.bounded_by_choice(node, fit).filter(|_| fit.width <= 2);
        }
        loop {
            let bounded =
                |op, bound| graph.with_constant(value, op).filter(|found| found.1 == bound).map(|found| found.0);
            match bounded(Min, most).or(bounded(Max, least)).or_else(|| self.bounded_by_choice(value, fit)) {
                Some(inner) => value = inner,
                None => return Some(value).filter(|&value| value != node),
            }
        }
    }

    /// `x < least ? least : min(x, most)` and its mirror image, which is what `else if` leaves.
    fn bounded_by_choice(&self, node: NodeId, fit: Fit) -> Option<NodeId> {
        let (graph, (least, most)) = (&*self.out.graph, fit.bounds());
        let [condition, if_true, if_false] = graph.operands(node);
        if graph.op(node) != Op::Select || graph.op(condition) != Op::Compare(Relation::Less) {
            return None;
        }
        let (x, limit) = (graph.input(condition, 0), graph.as_integer(graph.input(condition, 1))?);
        let is_floor = (least..=least + 1).contains(&limit)
            && graph.as_integer(if_true) == Some(least)
            && graph.with_constant(if_false, Min) == Some((x, most));
        let is_ceiling = (most..=most + 1).contains(&limit)
            && graph.as_integer(if_false) == Some(most)
            && graph.with_constant(if_true, Max) == Some((x, least));
        (is_floor || is_ceiling).then_some(x)
    }

    fn saturate(&mut self, value: NodeId, fit: Fit, part: u32) -> Outcome {
        let (graph, lane) = (&*self.out.graph, integers(fit.width));
        let fits = |node| fit.holds(graph.range(node));
        let [add, sub] = match fit.is_unsigned {
            true => [LaneOp::UnsignedSaturatingAdd, LaneOp::UnsignedSaturatingSub],
            false => [LaneOp::SaturatingAdd, LaneOp::SaturatingSub],
        };
        match (graph.op(value), graph.operands(value)) {
            (Op::Binary(op @ (Add | Sub)), [x, y]) if fits(x) && fits(y) => {
                let [x, y] = self.both([x, y], fit.width, part)?;
                Ok(self.out.plain(if op == Add { add } else { sub }, lane, x, y))
            }
            (Op::Binary(Add), [x, amount] | [amount, x])
                if fit.is_unsigned && fits(x) && !self.body.varies(graph, amount) =>
            {
                // An amount of either sign is one to add and one to subtract, of which one is zero.
                let (graph, most) = (&mut *self.out.graph, fit.bounds().1);
                self.preconditions.push(graph.compare_with(Relation::Less, amount, i64::from(i32::MAX) - most));
                let (up, down) = (graph.binary_with(Max, amount, 0), graph.binary_with(Max, amount, -most));
                let (up, down) = (graph.binary_with(Min, up, most), graph.binary_with(Min, down, 0));
                let down = graph.unary(UnaryOp::Negate, down);
                let (x, [up, down]) = (self.part(x, fit.width, part)?, self.both([up, down], fit.width, part)?);
                let raised = self.out.plain(add, lane, x, up);
                Ok(self.out.plain(sub, lane, raised, down))
            }
            _ if fit.width == 2 || Fit::signed(2).holds(graph.range(value)) => {
                let halves = self.halves(value, fit.width, part)?;
                Ok(self.out.pack(halves, fit.width, fit.is_unsigned))
            }
            _ => {
                let [low, high] = [0, 1].map(|half| self.saturate(value, Fit::signed(2), 2 * part + half));
                Ok(self.out.pack([low?, high?], 1, fit.is_unsigned))
            }
        }
    }

    /// The two unsigned values of which this is `(x + y + 1) >> 1`.
    fn averaged(&self, node: NodeId, width: u32) -> Option<[NodeId; 2]> {
        let graph = &*self.out.graph;
        let (sum, count) = graph.with_constant(node, Shr).or(graph.with_constant(node, Ushr))?;
        let (sum, rounding) = graph.split_offset(sum);
        let fits = |pair: &[NodeId; 2]| pair.iter().all(|&each| Fit::unsigned(width).holds(graph.range(each)));
        graph.as_binary(sum, Add).filter(|pair| width <= 2 && (count, rounding) == (1, 1) && fits(pair))
    }

    /// The two narrow values of whose difference this is the absolute value.
    pub fn distance(&self, node: NodeId) -> Option<[NodeId; 2]> {
        self.out
            .graph
            .as_binary(self.out.graph.input(node, 0), Sub)
            .filter(|pair| self.fit(pair).width <= 2 && self.out.graph.range(node).min >= 0)
    }

    pub fn absolute(&mut self, node: NodeId, width: u32, part: u32) -> Outcome {
        let (operand, lane) = (self.out.graph.input(node, 0), integers(width));
        if let Some(pair) = self.distance(node) {
            let (fit, [x, y]) = (self.fit(&pair), self.both(pair, width, part)?);
            let [high, low] = [LaneOp::Max, LaneOp::Min].map(|op| self.out.plain(fit.adapt(op), lane, x, y));
            return Ok(self.out.plain(LaneOp::Sub, lane, high, low));
        }
        let x = self.part(operand, width, part)?;
        if self.out.graph.range(operand).min >= 0 {
            return Ok(x);
        }
        if width < 8 {
            return Ok(self.out.apply(VectorOp::Unary(UnaryOp::Abs), lane, &[x]));
        }
        let signs = self.out.signs(width, x);
        let complemented = self.out.bitwise(LaneOp::Xor, x, signs);
        Ok(self.out.plain(LaneOp::Sub, lane, complemented, signs))
    }

    /// Looks up each half of each byte, and sums the bytes of each lane.
    pub fn bit_count(&mut self, operand: NodeId, width: u32, part: u32) -> Outcome {
        let (x, table) = (self.part(operand, width, part)?, self.out.series(1, |at| (at % 16).count_ones().into()));
        let nibbles =
            [self.out.with_constant(LaneOp::And, 1, x, 15), self.out.shift(LaneShift::UnsignedRight, 1, x, 4)];
        let [low, high] = nibbles.map(|nibble| self.out.plain(LaneOp::Lookup, Kind::Byte, table, nibble));
        let counts = self.out.plain(LaneOp::Add, Kind::Byte, low, high);
        if width == 8 {
            return Ok(self.out.with_constant(LaneOp::Distances, 8, counts, 0));
        }
        let sums = self.out.with_constant(LaneOp::Mul, 4, counts, 0x0101_0101);
        Ok(self.out.shift(LaneShift::UnsignedRight, 4, sums, 24))
    }
}
