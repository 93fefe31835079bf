//! Makes vector nodes: each once, before the loops if it is invariant, and from several where the processor has no
//! instruction for it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sunda_ir::LaneOp::{self, *};
use sunda_ir::{BlockId, LaneShift, NodeId, Op, Stamp, StructuredGraph, Vector, VectorOp};
use sunda_meta::{Constant, Kind};

use super::Shape;
use super::body::Stream;

type Made = FxHashMap<(Vector, SmallVec<NodeId, 4>), NodeId>;

pub struct Builder<'a, 'h> {
    pub graph: &'a mut StructuredGraph<'h>,
    pub shape: Shape,
    /// The block that dominates all vector code.
    pub setup: BlockId,
    pub block: BlockId,
    /// How many nodes have gone elsewhere than into the setup.
    pub cost: u32,
    /// Outside the loops an invariant is not worth a register.
    is_in_loop: bool,
    shared: Made,
    local: Made,
}

/// The integer lanes of this many bytes.
pub const fn integers(width: u32) -> Kind {
    [Kind::Byte, Kind::Short, Kind::Int, Kind::Long][width.ilog2() as usize]
}

/// The value of the top bit of a lane.
pub const fn sign_bit(width: u32) -> i64 {
    -1 << (8 * width - 1)
}

impl<'a, 'h> Builder<'a, 'h> {
    pub fn new(graph: &'a mut StructuredGraph<'h>, shape: Shape, setup: BlockId) -> Self {
        Self {
            graph,
            shape,
            setup,
            block: setup,
            cost: 0,
            is_in_loop: true,
            shared: Made::default(),
            local: Made::default(),
        }
    }

    /// Goes on in a block that the nodes made so far need not dominate.
    pub fn enter(&mut self, block: BlockId, is_in_loop: bool) {
        (self.block, self.is_in_loop) = (block, is_in_loop);
        self.local.clear();
    }

    pub fn stamp(&self) -> Stamp {
        Stamp::Vector(self.shape.bytes as u8)
    }

    fn make(&mut self, vector: Vector, inputs: &[NodeId], is_invariant: bool) -> NodeId {
        let key = (vector, SmallVec::from(inputs));
        if let Some(&known) = self.shared.get(&key).or(self.local.get(&key)) {
            return known;
        }
        let stamp = match vector.op {
            VectorOp::Pointer => Stamp::of(Kind::Long),
            VectorOp::First => Stamp::of(vector.lane.stack_kind()),
            VectorOp::Signs => Stamp::of(Kind::Int),
            _ => self.stamp(),
        };
        let is_shared = is_invariant && self.is_in_loop;
        self.cost += u32::from(!is_invariant);
        let node =
            self.graph.append(if is_shared { self.setup } else { self.block }, Op::Vector(vector), inputs, stamp);
        if is_shared { &mut self.shared } else { &mut self.local }.insert(key, node);
        node
    }

    /// An operation on vectors, on constants, or on scalars that vary.
    pub fn apply(&mut self, op: VectorOp, lane: Kind, inputs: &[NodeId]) -> NodeId {
        let is_fixed =
            |&input: &NodeId| self.graph.block_of(input) == self.setup || self.graph.as_constant(input).is_some();
        self.make(Vector { op, lane }, inputs, !matches!(op, VectorOp::Load { .. }) && inputs.iter().all(is_fixed))
    }

    /// An operation on invariant scalars.
    pub fn invariant(&mut self, op: VectorOp, lane: Kind, inputs: &[NodeId]) -> NodeId {
        self.make(Vector { op, lane }, inputs, true)
    }

    pub fn varying(&mut self, op: VectorOp, lane: Kind, inputs: &[NodeId]) -> NodeId {
        self.make(Vector { op, lane }, inputs, false)
    }

    pub fn store(&mut self, stream: Stream, offset: i32, inputs: &[NodeId]) {
        let store = Vector { op: VectorOp::Store { offset, scale: stream.width() as u8 }, lane: stream.kind };
        // Some processors take long over a masked store.
        self.cost += if inputs.len() > 3 { 8 } else { 1 };
        self.graph.append(self.block, Op::Vector(store), inputs, Stamp::Void);
    }

    /// Forgets the loads, after memory has changed.
    pub fn forget_loads(&mut self) {
        self.local.retain(|key, _| !matches!(key.0.op, VectorOp::Load { .. }));
    }

    /// A constant, by the bits of each lane.
    pub fn series(&mut self, width: u32, lane: impl Fn(u32) -> i64) -> NodeId {
        let bytes: Vec<_> = (0..self.shape.lanes(width))
            .flat_map(|at| lane(at).to_le_bytes().into_iter().take(width as usize))
            .collect();
        let words = bytes.as_chunks().0.iter().map(|&word| self.graph.integer(Kind::Long, i64::from_le_bytes(word)));
        let words: Vec<_> = words.collect();
        self.invariant(VectorOp::Constant, Kind::Long, &words)
    }

    pub fn constant(&mut self, width: u32, bits: i64) -> NodeId {
        self.series(width, |_| bits)
    }

    /// An invariant scalar in every lane.
    pub fn splat(&mut self, scalar: NodeId, width: u32) -> NodeId {
        match self.graph.as_constant(scalar) {
            Some(Constant::Int(value)) => self.constant(width, value.into()),
            Some(Constant::Long(value)) => self.constant(width, value),
            Some(Constant::Float(bits)) => self.constant(width, bits.into()),
            Some(Constant::Double(bits)) => self.constant(width, bits as i64),
            _ => self.broadcast(scalar, width, true),
        }
    }

    pub fn broadcast(&mut self, scalar: NodeId, width: u32, is_invariant: bool) -> NodeId {
        let kind = self.graph.kind(scalar);
        let lane = if kind.is_floating() { kind } else { integers(width) };
        let scalar = if lane == Kind::Long { self.graph.convert(scalar, lane) } else { scalar };
        self.make(Vector { op: VectorOp::Splat, lane }, &[scalar], is_invariant)
    }

    pub fn plain(&mut self, op: LaneOp, lane: Kind, x: NodeId, y: NodeId) -> NodeId {
        self.apply(VectorOp::Binary(op), lane, &[x, y])
    }

    pub fn bitwise(&mut self, op: LaneOp, x: NodeId, y: NodeId) -> NodeId {
        self.plain(op, Kind::Long, x, y)
    }

    pub fn with_constant(&mut self, op: LaneOp, width: u32, x: NodeId, bits: i64) -> NodeId {
        let y = self.constant(width, bits);
        self.binary(op, integers(width), x, y)
    }

    /// With Java's meaning of `Min` and `Max`.
    pub fn binary(&mut self, op: LaneOp, lane: Kind, x: NodeId, y: NodeId) -> NodeId {
        match (op, lane) {
            (Min | Max, Kind::Long) => {
                let is_greater = self.plain(Greater, lane, x, y);
                if op == Max { self.blend(is_greater, x, y) } else { self.blend(is_greater, y, x) }
            }
            (Min | Max, Kind::Float | Kind::Double) => {
                // The two orders differ only for zeros of either sign, and for NaN.
                let (one, other) = (self.plain(op, lane, x, y), self.plain(op, lane, y, x));
                let ordered = self.bitwise(if op == Min { Or } else { And }, one, other);
                let (is_unordered, not_a_number) = (self.plain(Unordered, lane, x, y), self.plain(Add, lane, x, y));
                self.blend(is_unordered, not_a_number, ordered)
            }
            (Mul, Kind::Byte) => {
                let even = self.plain(Mul, Kind::Short, x, y);
                let even = self.with_constant(And, 2, even, 0xff);
                let (high, other) =
                    (self.shift(LaneShift::UnsignedRight, 2, x, 8), self.with_constant(And, 2, y, 0xff00));
                let odd = self.plain(Mul, Kind::Short, high, other);
                self.bitwise(Or, even, odd)
            }
            (Mul, Kind::Long) => {
                let [first, second] = [(x, y), (y, x)].map(|(upper, lower)| {
                    let upper = self.shift(LaneShift::UnsignedRight, 8, upper, 32);
                    self.plain(UnsignedWideMul, lane, upper, lower)
                });
                let crossed = self.plain(Add, lane, first, second);
                let (high, low) =
                    (self.shift(LaneShift::Left, 8, crossed, 32), self.plain(UnsignedWideMul, lane, x, y));
                self.plain(Add, lane, high, low)
            }
            _ => self.plain(op, lane, x, y),
        }
    }

    pub fn negate(&mut self, width: u32, x: NodeId) -> NodeId {
        let zero = self.constant(width, 0);
        self.plain(Sub, integers(width), zero, x)
    }

    /// The mask of the negative lanes.
    pub fn signs(&mut self, width: u32, x: NodeId) -> NodeId {
        let zero = self.constant(width, 0);
        self.plain(Greater, integers(width), zero, x)
    }

    pub fn blend(&mut self, mask: NodeId, if_set: NodeId, if_clear: NodeId) -> NodeId {
        let is_zero = |node| {
            matches!(self.graph.op(node), Op::Vector(Vector { op: VectorOp::Constant, .. }))
                && self.graph.inputs(node).iter().all(|&word| self.graph.as_integer(word) == Some(0))
        };
        match (is_zero(if_set), is_zero(if_clear)) {
            (_, true) => self.bitwise(And, mask, if_set),
            (true, _) => self.bitwise(AndNot, mask, if_clear),
            _ if self.shape.has_avx2 => self.apply(VectorOp::Blend, Kind::Byte, &[mask, if_set, if_clear]),
            _ => {
                let (set, clear) = (self.bitwise(And, mask, if_set), self.bitwise(AndNot, mask, if_clear));
                self.bitwise(Or, set, clear)
            }
        }
    }

    /// By a constant below 64, which may exceed the lanes' bits.
    pub fn shift(&mut self, shift: LaneShift, width: u32, x: NodeId, count: i64) -> NodeId {
        // More of the processor's units can add and compare than can shift.
        match shift {
            LaneShift::Left if count == 1 => return self.plain(Add, integers(width), x, x),
            LaneShift::Right if count >= i64::from(8 * width - 1) => return self.signs(width, x),
            _ => {}
        }
        if width == 1 && shift != LaneShift::Right {
            let (shifted, count) = (self.shift(shift, 2, x, count), count.min(8));
            return self.with_constant(
                And,
                1,
                shifted,
                if shift == LaneShift::Left { 0xff << count } else { 0xff >> count },
            );
        }
        let scalar = self.graph.int(count as i32);
        self.shift_with(shift, width, x, |builder, shift, x| match width {
            1 => builder.shift(shift, width, x, count),
            _ => builder.apply(VectorOp::Shift(shift), integers(width), &[x, scalar]),
        })
    }

    /// Bytes and `long`s have no signed shift: their negative lanes are complemented around an unsigned one.
    pub fn shift_with(
        &mut self,
        shift: LaneShift,
        width: u32,
        x: NodeId,
        make: impl FnOnce(&mut Self, LaneShift, NodeId) -> NodeId,
    ) -> NodeId {
        if shift != LaneShift::Right || matches!(width, 2 | 4) {
            return make(self, shift, x);
        }
        let signs = self.signs(width, x);
        let magnitude = self.bitwise(Xor, x, signs);
        let shifted = make(self, LaneShift::UnsignedRight, magnitude);
        self.bitwise(Xor, shifted, signs)
    }

    /// A vector whose low half is the one that this part of a twice as wide value comes from.
    pub fn half(&mut self, x: NodeId, part: u32) -> NodeId {
        if part.is_multiple_of(2) {
            x
        } else {
            self.apply(VectorOp::Down(self.shape.bytes as u8 / 2), Kind::Byte, &[x])
        }
    }

    /// One half of a vector, in lanes of this width, which is twice its own.
    pub fn extend(&mut self, x: NodeId, width: u32, part: u32, is_unsigned: bool) -> NodeId {
        let (half, from) = (self.half(x, part), integers(width / 2));
        self.apply(
            if is_unsigned { VectorOp::ZeroExtend(from) } else { VectorOp::Convert(from) },
            integers(width),
            &[half],
        )
    }

    /// Two vectors in lanes of this width, which is half their own.
    pub fn pack(&mut self, halves: [NodeId; 2], width: u32, is_unsigned: bool) -> NodeId {
        self.apply(VectorOp::Pack(integers(2 * width), is_unsigned), integers(width), &halves)
    }

    /// A vector of two of the 16-byte pieces that these vectors make up, or with SSE of the first alone.
    pub fn pieces(&mut self, vectors: &[NodeId], [low, high]: [u32; 2]) -> NodeId {
        if self.shape.bytes == 16 {
            return vectors[low as usize];
        }
        let sources = [low, high].map(|piece| vectors[piece as usize / 2]);
        self.apply(VectorOp::Halves(low as u8 % 2, 2 + high as u8 % 2), Kind::Byte, &sources)
    }

    /// Each of 16 bytes from its place among the same 16 of `x`, or zero if it has none.
    pub fn shuffle(&mut self, x: NodeId, place: impl Fn(u32) -> Option<u32>) -> NodeId {
        let order = self.series(1, |at| place(at % 16).map_or(-1, i64::from));
        self.plain(Lookup, Kind::Byte, x, order)
    }

    /// `later` moved up by at most 16 bytes, with the end of `earlier` below it.
    pub fn slide(&mut self, earlier: NodeId, later: NodeId, bytes: u32) -> NodeId {
        let lower = if self.shape.bytes == 16 { earlier } else { self.pieces(&[earlier, later], [1, 2]) };
        if bytes == 16 { lower } else { self.apply(VectorOp::Window(16 - bytes as u8), Kind::Byte, &[later, lower]) }
    }

    /// The last lane in every lane.
    pub fn last(&mut self, x: NodeId, width: u32) -> NodeId {
        let top = self.pieces(&[x], [self.shape.bytes / 32; 2]);
        self.shuffle(top, |at| Some(16 - width + at % width))
    }

    /// Combines vectors in a balanced tree.
    pub fn combine(&mut self, op: LaneOp, lane: Kind, vectors: &[NodeId]) -> NodeId {
        if let &[only] = vectors {
            return only;
        }
        let (left, right) = vectors.split_at(vectors.len() / 2);
        let (left, right) = (self.combine(op, lane, left), self.combine(op, lane, right));
        self.binary(op, lane, left, right)
    }

    /// Combines a vector's lanes into a scalar.
    pub fn fold(&mut self, op: LaneOp, lane: Kind, mut x: NodeId) -> NodeId {
        for bytes in (lane.bytes().ilog2()..self.shape.bytes.ilog2()).rev() {
            let upper = self.apply(VectorOp::Down(1 << bytes), Kind::Byte, &[x]);
            x = self.binary(op, lane, x, upper);
        }
        self.apply(VectorOp::First, lane, &[x])
    }
}
