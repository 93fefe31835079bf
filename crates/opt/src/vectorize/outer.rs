//! Outer-loop vectorization: the iterations that unroll-and-jam runs side by side become the lanes of vectors.
//!
//! Each lane keeps its own sum in Java's order, so this serves the floating-point reductions that the inner loop alone
//! cannot vectorize. The scalar copies keep their guards, and the vector code follows them all.

use rustc_hash::FxHashMap;
use sunda_ir::{BinaryOp, BlockId, LaneOp, LaneShift, NodeId, Op, Place, StructuredGraph, UnaryOp, VectorOp};
use sunda_meta::Kind;

use super::Shape;
use super::builder::{Builder, integers, sign_bit};
use super::lanes::lane_op;

pub const LANES: usize = 4;
/// An expression nested deeper than this stays scalar.
const MAX_DEPTH: u32 = 24;

/// A jammed loop, which writes nothing.
pub struct Jammed<'a> {
    /// The blocks of the inner loop from which it was copied.
    pub template: [BlockId; 2],
    pub entry: BlockId,
    pub header: BlockId,
    pub body: BlockId,
    pub exit: BlockId,
    /// What a node of the nest has become in each copy.
    pub copies: &'a mut dyn FnMut(&mut StructuredGraph<'_>, NodeId) -> [NodeId; LANES],
}

struct Packer<'a, 'b, 'h> {
    out: Builder<'a, 'h>,
    jammed: Jammed<'b>,
    vectors: FxHashMap<NodeId, NodeId>,
    uniform: FxHashMap<NodeId, bool>,
    early: FxHashMap<NodeId, bool>,
}

/// For each of the template's phis, its value in each copy once the loop has ended.
pub fn pack(graph: &mut StructuredGraph<'_>, jammed: Jammed<'_>, phis: &[NodeId]) -> Option<Vec<[NodeId; LANES]>> {
    if phis.iter().any(|&phi| graph.kind(phi) == Kind::Reference) {
        return None;
    }
    let mut out = Builder::new(graph, Shape { bytes: 32, unit: 4, has_avx2: true }, jammed.entry);
    out.enter(jammed.body, true);
    let (vectors, uniform, early) = Default::default();
    let mut packer = Packer { out, jammed, vectors, uniform, early };
    for &phi in phis {
        let first = packer.gather(packer.out.graph.input(phi, 0));
        let stamp = packer.out.stamp();
        packer.vectors.insert(phi, packer.out.graph.add_phi(packer.jammed.header, &[first, first], stamp));
    }
    // On failure the new phis stay unused.
    for &phi in phis {
        let next = packer.vector(packer.out.graph.input(phi, 1), MAX_DEPTH)?;
        packer.out.graph.set_input(packer.vectors[&phi], 1, next);
    }
    packer.out.enter(packer.jammed.exit, false);
    Some(phis.iter().map(|&phi| packer.scatter(phi)).collect())
}

impl Packer<'_, '_, '_> {
    fn copies(&mut self, node: NodeId) -> [NodeId; LANES] {
        (self.jammed.copies)(self.out.graph, node)
    }

    /// Makes the next vectors fit this node, and gives the size of its lanes.
    fn size_for(&mut self, node: NodeId) -> u32 {
        let width = self.out.graph.kind(node).bytes();
        self.out.shape.bytes = LANES as u32 * width;
        width
    }

    /// Whether all copies compute one value. Nothing is written between their loads.
    fn is_uniform(&mut self, node: NodeId, depth: u32) -> bool {
        if let Some(&known) = self.uniform.get(&node) {
            return known;
        }
        let copies = self.copies(node);
        let (op, inputs) = (self.out.graph.op(node), self.out.graph.operands::<3>(node));
        let is_pure = matches!(op, Op::Load(_)) || self.out.graph.block_of(node).is_none();
        let mut values = (0..).zip(inputs).filter(|&(at, input)| input.is_some() && op.anchor_input() != Some(at));
        let is_uniform = copies.iter().all(|&copy| copy == copies[0])
            || (is_pure && depth > 0 && values.all(|(_, input)| self.is_uniform(input, depth - 1)));
        self.uniform.insert(node, is_uniform);
        is_uniform
    }

    /// Whether it is known before the inner loop.
    fn is_early(&mut self, node: NodeId, depth: u32) -> bool {
        if let Some(block) = self.out.graph.block_of(node).some() {
            return !self.jammed.template.contains(&block);
        }
        if let Some(&known) = self.early.get(&node) {
            return known;
        }
        let mut inputs = self.out.graph.operands::<3>(node).into_iter().filter(|input| input.is_some());
        let is_early = inputs.all(|input| depth > 0 && self.is_early(input, depth - 1));
        self.early.insert(node, is_early);
        is_early
    }

    /// The copies of an early value, put together before the loop.
    fn gather(&mut self, node: NodeId) -> NodeId {
        let (copies, width) = (self.copies(node), self.size_for(node));
        let first = self.out.splat(copies[0], width);
        (1..).zip(&copies[1..]).filter(|&(_, &copy)| copy != copies[0]).fold(first, |vector, (lane, &copy)| {
            let (mask, value) = (self.out.series(width, |at| -i64::from(at == lane)), self.out.splat(copy, width));
            self.out.blend(mask, value, vector)
        })
    }

    fn scatter(&mut self, phi: NodeId) -> [NodeId; LANES] {
        let (width, vector) = (self.size_for(phi), self.vectors[&phi]);
        std::array::from_fn(|lane| {
            let steps = [2, 1].into_iter().filter(|step| lane as u32 & step != 0);
            let moved =
                steps.fold(vector, |x, step| self.out.apply(VectorOp::Down((step * width) as u8), Kind::Byte, &[x]));
            self.out.apply(VectorOp::First, self.out.graph.kind(phi), &[moved])
        })
    }

    fn vector(&mut self, node: NodeId, depth: u32) -> Option<NodeId> {
        if let Some(&known) = self.vectors.get(&node) {
            return Some(known);
        }
        let vector = if self.is_early(node, MAX_DEPTH) {
            self.gather(node)
        } else if self.is_uniform(node, MAX_DEPTH) {
            let (scalar, width) = (self.copies(node)[0], self.size_for(node));
            self.out.broadcast(scalar, width, false)
        } else {
            self.operation(node, depth.checked_sub(1)?)?
        };
        self.vectors.insert(node, vector);
        Some(vector)
    }

    fn operation(&mut self, node: NodeId, depth: u32) -> Option<NodeId> {
        let graph = &*self.out.graph;
        let (op, lane, [x, y]) = (graph.op(node), graph.kind(node), graph.operands(node));
        if let Op::Load(access) = op {
            return matches!(access.place, Place::Element(_)).then(|| self.load(node, access.kind))?;
        }
        let from = matches!(op, Op::Binary(_) | Op::Unary(_) | Op::Convert(_)).then(|| graph.kind(x))?;
        let (count, left) = (y.some().and_then(|y| graph.as_integer(y)), self.vector(x, depth)?);
        let right = if matches!(op, Op::Binary(op) if !op.is_shift()) { self.vector(y, depth)? } else { left };
        let width = self.size_for(node);
        Some(match (op, from, lane) {
            (Op::Binary(op @ (BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Ushr)), ..) => {
                let shift = match op {
                    BinaryOp::Shl => LaneShift::Left,
                    BinaryOp::Shr => LaneShift::Right,
                    _ => LaneShift::UnsignedRight,
                };
                self.out.shift(shift, width, left, count? & i64::from(8 * width - 1))
            }
            (Op::Binary(op), ..) => self.out.binary(lane_op(op)?, lane, left, right),
            (Op::Unary(UnaryOp::Sqrt), ..) => self.out.apply(VectorOp::Unary(UnaryOp::Sqrt), lane, &[left]),
            (Op::Unary(op @ (UnaryOp::Abs | UnaryOp::Negate)), Kind::Float | Kind::Double, _) => {
                let sign = self.out.constant(width, sign_bit(width));
                self.out.bitwise(if op == UnaryOp::Abs { LaneOp::AndNot } else { LaneOp::Xor }, sign, left)
            }
            (Op::Convert(_), Kind::Int, Kind::Long | Kind::Float | Kind::Double)
            | (Op::Convert(_), Kind::Float, Kind::Double) => self.out.apply(VectorOp::Convert(from), lane, &[left]),
            _ => return None,
        })
    }

    /// The copies must read neighbouring elements of one array.
    fn load(&mut self, node: NodeId, element: Kind) -> Option<NodeId> {
        let [array, index] = self.out.graph.operands(node);
        let (arrays, indices) = (self.copies(array), self.copies(index));
        let (base, first) = self.out.graph.split_offset(indices[0]);
        let are_adjacent =
            (first..).zip(indices).all(|(offset, index)| self.out.graph.split_offset(index) == (base, offset));
        (are_adjacent && self.is_uniform(array, MAX_DEPTH)).then_some(())?;
        let (lane, graph) = (integers(self.size_for(node)), &mut *self.out.graph);
        let (index, zero) = (graph.convert(indices[0], Kind::Long), graph.integer(Kind::Long, 0));
        // A pointer must not wait in a register while the loop polls.
        let pointer = self.out.varying(VectorOp::Pointer, element, &[arrays[0], zero]);
        Some(self.out.apply(VectorOp::Load { element, offset: 0 }, lane, &[pointer, index]))
    }
}
