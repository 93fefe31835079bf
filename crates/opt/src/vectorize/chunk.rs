//! The code of one or several chunks: first the test for exits, then for each chunk all reads, then its writes.
//!
//! Lanes are in the order of the iterations, so the vectors of a stream that runs downwards are reversed.

use rustc_hash::FxHashMap;
use sunda_ir::BinaryOp::{Add, Mul, Ushr, Xor};
use sunda_ir::{Access, LaneOp, NodeId, Op, UnaryOp, VectorOp};
use sunda_meta::Kind;

use super::body::{Body, Store, Stream};
use super::builder::{Builder, integers};
use super::limits::Start;
use super::masks::Mask;
use super::{Outcome, Refusal};

/// The lanes whose iterations are to run.
#[derive(Clone, Copy)]
pub enum Active {
    All,
    Below(NodeId),
    From(NodeId),
}

pub struct Chunk<'a, 'h> {
    pub out: Builder<'a, 'h>,
    pub body: &'a Body,
    pub start: Start<'a>,
    /// What the vector code relies on, besides its limits.
    pub preconditions: Vec<NodeId>,
    /// By node, width and part.
    pub parts: FxHashMap<(NodeId, u32, u32), NodeId>,
    pub masks: FxHashMap<(NodeId, u32, u32), Mask>,
    /// For each sequence, what the iterations before the first lane left; and its parts, by their numbers.
    pub carried: Vec<NodeId>,
    pub advances: FxHashMap<(usize, u32), Option<(NodeId, NodeId)>>,
    /// As a `long`, the number of iterations before the first lane.
    done: NodeId,
    active: Active,
    /// For each load of one element, the load before the loops.
    uniforms: FxHashMap<NodeId, NodeId>,
}

impl<'a, 'h> Chunk<'a, 'h> {
    pub fn new(out: Builder<'a, 'h>, body: &'a Body) -> Self {
        let (preconditions, parts, masks, carried, advances, uniforms, values) = Default::default();
        Self {
            out,
            body,
            start: Start { body, values },
            preconditions,
            parts,
            masks,
            carried,
            advances,
            done: NodeId::NONE,
            active: Active::All,
            uniforms,
        }
    }

    /// The accumulators are those of the reductions, then those of the sequences.
    pub fn begin(&mut self, done: NodeId, active: Active, accumulators: &[NodeId]) {
        (self.done, self.active, self.carried) = (done, active, accumulators[self.body.reductions.len()..].into());
        self.advances.clear();
        self.parts.clear();
        self.masks.clear();
    }

    pub fn active(&mut self, width: u32, part: u32) -> Option<Mask> {
        let (Active::Below(count) | Active::From(count)) = self.active else { return None };
        let (count, numbers) = (self.out.broadcast(count, width, false), self.lane_numbers(width, part));
        let bits = self.out.plain(LaneOp::Greater, integers(width), count, numbers);
        Some(Mask { bits, is_inverted: matches!(self.active, Active::From(_)) })
    }

    fn lane_numbers(&mut self, width: u32, part: u32) -> NodeId {
        let first = part * self.out.shape.lanes(width);
        self.out.series(width, |lane| (first + lane).into())
    }

    /// An induction's value after this many iterations.
    pub fn advanced(&mut self, (phi, stride): (NodeId, NodeId), iterations: NodeId) -> NodeId {
        let graph = &mut *self.out.graph;
        let iterations = graph.convert(iterations, graph.kind(phi));
        let covered = graph.binary(Mul, iterations, stride);
        graph.binary(Add, self.start.values[&phi], covered)
    }

    pub fn induction(&mut self, phi: NodeId, width: u32, part: u32) -> Outcome {
        if self.body.held.contains(&phi) {
            return Ok(self.out.splat(self.start.values[&phi], width));
        }
        let &induction = self.body.inductions.iter().find(|each| each.0 == phi).ok_or(Refusal::Recurrence)?;
        let (first, lane) = (self.advanced(induction, self.done), integers(width));
        let (first, numbers) = (self.out.broadcast(first, width, false), self.lane_numbers(width, part));
        if self.out.graph.as_integer(induction.1) == Some(1) {
            return Ok(self.out.plain(LaneOp::Add, lane, first, numbers));
        }
        let stride = self.out.splat(induction.1, width);
        let offsets = self.out.binary(LaneOp::Mul, lane, numbers, stride);
        Ok(self.out.plain(LaneOp::Add, lane, first, offsets))
    }

    /// The address from which a stream's first element is this many elements away.
    pub fn pointer(&mut self, stream: Stream) -> (NodeId, i64) {
        let (base, offset) = self.start.origin(self.out.graph, stream);
        (self.out.invariant(VectorOp::Pointer, stream.kind, &[stream.array, base]), offset)
    }

    /// The pointer, the index and the offset of a part's lowest element.
    fn place(&mut self, stream: Stream, width: u32, part: u32) -> ([NodeId; 2], i32) {
        let ((pointer, offset), lanes) = (self.pointer(stream), i64::from(self.out.shape.lanes(width)));
        let index = self.out.graph.binary_with(
            Mul,
            self.done,
            if stream.is_shuffled() { stream.span.into() } else { stream.step },
        );
        let skipped = i64::from(part) * lanes;
        ([pointer, index], (offset + if stream.step > 0 { skipped } else { 1 - lanes - skipped }) as i32)
    }

    fn in_order(&mut self, stream: Stream, width: u32, vector: NodeId) -> NodeId {
        if stream.step > 0 { vector } else { self.out.apply(VectorOp::Reverse, integers(width), &[vector]) }
    }

    pub fn read(&mut self, stream: Stream, element: Kind, width: u32, part: u32) -> NodeId {
        let (address, offset) = self.place(stream, width, part);
        let (lane, element) = match element.bytes() == width {
            true => (integers(width), integers(width)),
            false => (integers(width), element),
        };
        let vector = self.out.apply(VectorOp::Load { element, offset }, lane, &address);
        self.in_order(stream, width, vector)
    }

    pub fn load(&mut self, load: NodeId, element: Kind, width: u32, part: u32) -> NodeId {
        let stream = self.body.stream_of(load).expect("a load that varies is in the body");
        if stream.span > 1 {
            return self.deinterleave(stream, element, width, part);
        }
        if stream.step != 0 {
            return self.read(stream, element, width, part);
        }
        let (base, offset) = self.start.origin(self.out.graph, stream);
        let (graph, setup) = (&mut *self.out.graph, self.out.setup);
        let scalar = *self.uniforms.entry(load).or_insert_with(|| {
            let index = graph.binary_with(Add, base, offset);
            let inputs = [stream.array, graph.convert(index, Kind::Int), graph.block(setup).begin];
            graph.append(setup, Op::Load(Access::element(stream.kind)), &inputs, graph.stamp(load))
        });
        self.out.splat(scalar, width)
    }

    /// The condition that no lane of these chunks exits, and for a single chunk the number of the first that does.
    pub fn test_exits(&mut self, exit: NodeId, chunks: u32) -> Outcome<(NodeId, NodeId)> {
        let (shape, width) = (self.out.shape, self.body.narrowest());
        let masks =
            shape.parts(width, &(0..chunks)).map(|part| self.mask(exit, width, part)).collect::<Outcome<Vec<_>>>()?;
        let any = masks.iter().copied().reduce(|x, y| self.any(x, y)).expect("a chunk has a part");
        let quiet = if any.is_inverted { (1 << shape.bytes) - 1 } else { 0 };
        let signs = self.out.apply(VectorOp::Signs, Kind::Byte, &[any.bits]);
        let graph = &mut *self.out.graph;
        let exits = graph.binary_with(Xor, signs, quiet);
        // Where parts were combined, this is a lane no later than the first that exits.
        let byte = graph.unary(UnaryOp::TrailingZeros, exits);
        let lane = graph.binary_with(Ushr, byte, width.ilog2().into());
        Ok((graph.compare_with(sunda_ir::Relation::Equal, signs, quiet), graph.convert(lane, Kind::Long)))
    }

    /// Runs the chunks, and gives the new accumulators.
    pub fn run(&mut self, chunks: u32, accumulators: &[NodeId]) -> Outcome<Vec<NodeId>> {
        let (body, shape) = (self.body, self.out.shape);
        let (mut terms, mut carried) = (vec![Vec::new(); body.reductions.len()], self.carried.clone());
        for chunk in (0..chunks).map(|chunk| chunk..chunk + 1) {
            for (reduction, terms) in body.reductions.iter().zip(&mut terms) {
                terms.extend(self.terms(reduction, &chunk)?);
            }
            for (index, left) in carried.iter_mut().enumerate() {
                for part in shape.parts(self.sequence_fit(index).width, &chunk) {
                    *left = self.left_by(index, part + 1)?;
                }
            }
            let mut writes = Vec::new();
            for store in &body.stores {
                for part in shape.parts(store.stream.width(), &chunk) {
                    if store.stream.is_shuffled() {
                        writes
                            .extend(self.prepare_shuffled(store, part)?.into_iter().map(|write| (store.stream, write)));
                    } else {
                        writes.push((store.stream, self.prepare(store, part)?));
                    }
                }
            }
            for (stream, (offset, inputs)) in writes {
                self.out.store(stream, offset, &inputs);
                self.out.forget_loads();
            }
        }
        let each = body.reductions.iter().zip(accumulators).zip(terms);
        Ok(each
            .map(|((reduction, &accumulator), terms)| self.accumulate(reduction, accumulator, terms))
            .chain(carried)
            .collect())
    }

    fn prepare_shuffled(&mut self, store: &Store, part: u32) -> Outcome<Vec<(i32, Vec<NodeId>)>> {
        let (stream, width, mut channels) = (store.stream, store.stream.width(), Vec::new());
        for (channel, &value) in (0..).zip(&store.values) {
            let new = self.part(value, width, part)?;
            channels.push(self.active(width, part).filter(|_| !self.body.is_repeatable()).map_or(new, |active| {
                let old = self.unshuffle(stream, channel, part);
                self.choose(active, new, old)
            }));
        }
        let vectors = self.interleave(stream, &channels).into_iter().zip(part * stream.span..);
        let write = |(vector, number)| {
            let ([pointer, index], offset) = self.place(stream, width, number);
            (offset, vec![pointer, index, vector])
        };
        Ok(vectors.map(write).collect())
    }

    /// The offset and the inputs of a store.
    fn prepare(&mut self, store: &Store, part: u32) -> Outcome<(i32, Vec<NodeId>)> {
        let (stream, width) = (store.stream, store.stream.width());
        let (mut value, (address, offset)) =
            (self.part(store.values[0], width, part)?, self.place(stream, width, part));
        let active = if self.body.is_repeatable() { None } else { self.active(width, part) };
        let mut written = None;
        if self.out.graph.as_integer(store.condition) != Some(1) {
            // Writing back what an element held could undo another thread's store.
            if width < 4 || !self.out.shape.has_avx2 {
                return Err(Refusal::ConditionalStore);
            }
            let mask = self.mask(store.condition, width, part)?;
            let mask = active.map_or(mask, |active| self.all(active, mask));
            written = Some(self.upright(mask));
        } else if let Some(active) = active {
            // The loop itself writes these other elements too, just before or just after.
            let old = self.read(stream, integers(width), width, part);
            value = self.choose(active, value, old);
        }
        let vectors = [value].into_iter().chain(written).map(|vector| self.in_order(stream, width, vector));
        Ok((offset, address.into_iter().chain(vectors).collect()))
    }
}
