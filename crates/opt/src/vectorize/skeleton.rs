//! The blocks around the chunks. They join the graph only once all of them could be made.
//!
//! ```text
//! checks   enough iterations, indices in bounds, no harmful overlap; else straight to the scalar loop
//! head     for a long loop, the first lanes of one chunk, up to an aligned address
//! main     several chunks at a time
//! single   one chunk at a time
//! tail     the last lanes of one chunk that ends with the last iteration
//! ```
//!
//! Vector code never polls. In a loop that has to, it runs for one strip of iterations and then lets the scalar loop
//! run one, which jumps back to the checks. So it does in a loop that has rare paths.

use sunda_ir::BinaryOp::{Add, And, Min, Sub, Ushr};
use sunda_ir::{BlockId, NodeId, Relation, Stamp, StructuredGraph, UnaryOp};
use sunda_meta::Kind;

use super::body::Body;
use super::builder::Builder;
use super::chunk::{Active, Chunk};
use super::{Outcome, Refusal, Shape};

/// No `int` lane overflows with this many terms of 17 bits, shared among four or more lanes.
const STRIP: i64 = 1 << 16;
/// The main loop takes about this many instructions at most.
const UNROLLED_SIZE: u32 = 40;
const MAX_UNROLLING: u32 = 4;
/// From this many chunks on, alignment gains more than the head costs.
const CHUNKS_TO_ALIGN: f64 = 48.0;
const LIKELY: f32 = 0.99;

/// The end of a path through the vector code: the number of iterations done, then the accumulators.
#[derive(Clone)]
struct Way {
    block: BlockId,
    values: Vec<NodeId>,
}

struct Skeleton<'a, 'h> {
    chunk: Chunk<'a, 'h>,
    trips: NodeId,
    /// The ways that go on in the scalar loop.
    finished: Vec<Way>,
}

pub fn build(graph: &mut StructuredGraph<'_>, body: &Body, shape: Shape, iterations: f64) -> Outcome<()> {
    let (header, first, setup) = (body.blocks[0], graph.add_block(), graph.add_block());
    let phis: Vec<_> = body
        .inductions
        .iter()
        .map(|each| each.0)
        .chain(body.reductions.iter().map(|each| each.phi))
        .chain(body.sequences.iter().map(|each| each.phi))
        .chain(body.held.iter().copied())
        .collect();
    let mut chunk = Chunk::new(Builder::new(graph, shape, setup), body);
    let repeats = body.has_poll
        || !body.detours.is_empty()
        || body.reductions.iter().any(|reduction| chunk.needs_strips(reduction));
    let graph = &mut *chunk.out.graph;
    let start = |&phi: &NodeId| match repeats {
        true => graph.add_phi(first, &[graph.input(phi, 0)], graph.stamp(phi)),
        false => graph.input(phi, 0),
    };
    let starts: Vec<_> = phis.iter().map(start).collect();
    chunk.start.values.extend(phis.iter().copied().zip(starts.iter().copied()));
    let (trips, mut conditions) = chunk.start.trips(graph);
    let trips = if repeats { graph.binary_with(Min, trips, STRIP) } else { trips };
    let overlaps = chunk.start.overlaps(graph, trips, shape.chunk().into())?;
    let is_short = graph.compare_with(Relation::Less, trips, shape.chunk().into());
    conditions.insert(0, graph.not(is_short));
    if conditions.iter().any(|&condition| graph.as_integer(condition) == Some(0)) {
        return Err(Refusal::Short);
    }

    let mut skeleton = Skeleton { chunk, trips, finished: Vec::new() };
    let after = skeleton.vector_code(iterations)?;
    conditions.append(&mut skeleton.chunk.preconditions);
    let graph = skeleton.chunk.out.graph;
    let skipping = check(graph, first, setup, conditions, overlaps);
    let ways = skipping.into_iter().map(|block| Way { block, values: starts.clone() }).chain([after]);
    let stamps: Vec<_> = phis.iter().map(|&phi| graph.stamp(phi)).collect();
    let resumed = merge(graph, &ways.collect::<Vec<_>>(), &stamps);

    let [entry, latch] = [0, 1].map(|edge| graph.block(header).predecessors[edge]);
    graph.move_exit(entry, resumed.block);
    graph.jump(entry, first);
    phis.iter().zip(resumed.values).for_each(|(&phi, value)| graph.set_input(phi, 0, value));
    if repeats {
        phis.iter().zip(starts).for_each(|(&phi, start)| graph.push_input(start, graph.input(phi, 1)));
        graph.unterminate(latch);
        graph.jump(latch, first);
    }
    for &block in &body.detours {
        graph.block(block).successors.clone().into_iter().for_each(|side| graph.set_probability(side, 0.5));
    }
    // Few iterations are left to the scalar loop.
    for &(block, stays) in &body.counted_tests {
        let sides = graph.block(block).successors.clone();
        let chance = graph.block(sides[stays]).probability.min(0.5);
        graph.set_probability(sides[stays], chance);
        graph.set_probability(sides[1 - stays], 1.0 - chance);
    }
    Ok(())
}

/// Leads from one block to another if all is well, and gives the blocks in which it is not.
fn check(
    graph: &mut StructuredGraph<'_>,
    mut block: BlockId,
    target: BlockId,
    conditions: Vec<NodeId>,
    overlaps: Vec<(NodeId, NodeId)>,
) -> Vec<BlockId> {
    let mut failing = Vec::new();
    for (at, &condition) in conditions.iter().enumerate() {
        if graph.as_integer(condition) != Some(1) && !conditions[..at].contains(&condition) {
            let [passes, fails] = graph.branch(block, condition, LIKELY);
            failing.push(fails);
            block = passes;
        }
    }
    for (is_same, is_safe) in overlaps {
        let [same, different] = graph.branch(block, is_same, 1.0 - LIKELY);
        let [safe, fails] = graph.branch(same, is_safe, LIKELY);
        failing.push(fails);
        block = graph.add_block();
        [different, safe].into_iter().for_each(|way| graph.jump(way, block));
    }
    graph.jump(block, target);
    failing
}

fn merge(graph: &mut StructuredGraph<'_>, ways: &[Way], stamps: &[Stamp]) -> Way {
    let block = graph.add_block();
    ways.iter().for_each(|way| graph.jump(way.block, block));
    let phi = |(at, &stamp)| {
        graph.add_phi(block, &ways.iter().map(|way: &Way| way.values[at]).collect::<Vec<NodeId>>(), stamp)
    };
    Way { block, values: (0usize..).zip(stamps).map(phi).collect() }
}

impl<'h> Skeleton<'_, 'h> {
    fn graph(&mut self) -> &mut StructuredGraph<'h> {
        self.chunk.out.graph
    }

    fn merge(&mut self, ways: &[Way]) -> Way {
        let count = Stamp::Integer(sunda_ir::IntegerStamp::range(Kind::Long, 0, u32::MAX.into()));
        let mut stamps = vec![self.chunk.out.stamp(); ways[0].values.len()];
        stamps[0] = count;
        merge(self.graph(), ways, &stamps)
    }

    /// From the setup to the phis' new values.
    fn vector_code(&mut self, iterations: f64) -> Outcome<Way> {
        let (body, shape, setup) = (self.chunk.body, self.chunk.out.shape, self.chunk.out.setup);
        let mut values = vec![self.graph().integer(Kind::Long, 0)];
        values.extend(body.reductions.iter().map(|reduction| self.chunk.first_accumulator(reduction)));
        for (index, sequence) in body.sequences.iter().enumerate() {
            let (start, width) = (self.chunk.start.values[&sequence.phi], self.chunk.sequence_fit(index).width);
            values.push(self.chunk.out.splat(start, width));
        }
        let mut way = Way { block: self.graph().add_block(), values };
        self.graph().jump(setup, way.block);

        let size = self.measure(&way)?;
        if size >= body.size * shape.chunk() * 2 / 3 {
            return Err(Refusal::Unprofitable);
        }
        let mut chunks = iterations / f64::from(shape.chunk());
        if body.takes_any_lanes() && chunks >= CHUNKS_TO_ALIGN {
            way = self.head(way)?;
        }
        // An exit must be found before anything is written, which only one chunk at a time allows.
        let most = if body.exit.is_some() && !body.stores.is_empty() { 1 } else { MAX_UNROLLING };
        let unrolling = 1 << (UNROLLED_SIZE / size.max(1)).min((chunks / 2.0) as u32).clamp(1, most).ilog2();
        if unrolling > 1 {
            way = self.repeat(way, unrolling, chunks / f64::from(unrolling))?;
            chunks = f64::from(unrolling) / 2.0;
        }
        way = self.repeat(way, 1, chunks)?;
        if body.takes_any_lanes() {
            self.tail(way)?
        } else {
            self.finished.push(way)
        }
        Ok(self.conclude())
    }

    /// The cost of one chunk, by making one that nothing reaches.
    fn measure(&mut self, way: &Way) -> Outcome<u32> {
        let (block, before) = (self.graph().add_block(), self.chunk.out.cost);
        self.chunk.out.enter(block, true);
        self.chunk.begin(way.values[0], Active::All, &way.values[1..]);
        self.chunk.body.exit.map(|exit| self.chunk.test_exits(exit, 1)).transpose()?;
        self.chunk.run(1, &way.values[1..])?;
        Ok(self.chunk.out.cost - before)
    }

    /// Runs chunks from iteration `at`. Gives the way on, with its count unchanged, and the way of an exit.
    fn step(&mut self, way: &Way, at: NodeId, chunks: u32, active: Active) -> Outcome<(Way, Option<Way>)> {
        self.chunk.out.enter(way.block, matches!(active, Active::All));
        self.chunk.begin(at, active, &way.values[1..]);
        let mut leaving = None;
        if let Some(exit) = self.chunk.body.exit {
            let (is_quiet, lane) = self.chunk.test_exits(exit, chunks)?;
            let [quiet, block] = self.graph().branch(way.block, is_quiet, LIKELY);
            let mut values = way.values.clone();
            if chunks == 1 && self.chunk.body.only_searches() {
                values[0] = self.graph().binary(Add, at, lane);
            }
            (self.chunk.out.block, leaving) = (quiet, Some(Way { block, values }));
        }
        let values = [way.values[0]].into_iter().chain(self.chunk.run(chunks, &way.values[1..])?).collect();
        Ok((Way { block: self.chunk.out.block, values }, leaving))
    }

    fn head(&mut self, way: Way) -> Outcome<Way> {
        let Some(stream) = self.chunk.body.streams().find(|stream| stream.step > 0 && stream.span == 1) else {
            return Ok(way);
        };
        let ((pointer, offset), bytes) = (self.chunk.pointer(stream), self.chunk.out.shape.bytes);
        let graph = self.graph();
        let address = graph.binary_with(Add, pointer, offset * i64::from(stream.kind.bytes()));
        let gap = graph.unary(UnaryOp::Negate, address);
        let gap = graph.binary_with(And, gap, i64::from(bytes) - 1);
        let count = graph.binary_with(Ushr, gap, stream.kind.bytes().ilog2().into());
        let active = Active::Below(graph.convert(count, Kind::Int));
        let (mut next, leaving) = self.step(&way, way.values[0], 1, active)?;
        self.finished.extend(leaving);
        next.values[0] = count;
        Ok(next)
    }

    /// A loop over this many chunks at a time, which is expected to run about so often.
    fn repeat(&mut self, way: Way, chunks: u32, rounds: f64) -> Outcome<Way> {
        let (header, trips) = (self.merge(&[way]), self.trips);
        let (graph, done, stride) =
            (&mut *self.chunk.out.graph, header.values[0], i64::from(chunks * self.chunk.out.shape.chunk()));
        let limit = graph.binary_with(Add, trips, 1 - stride);
        let has_room = graph.compare(Relation::Less, done, limit);
        let [inside, outside] =
            graph.branch(header.block, has_room, (rounds / (rounds + 1.0)).clamp(0.6, 0.999) as f32);
        let (mut next, leaving) = self.step(&Way { block: inside, ..header.clone() }, done, chunks, Active::All)?;
        let graph = self.graph();
        next.values[0] = graph.binary_with(Add, done, stride);
        header.values.iter().zip(next.values).for_each(|(&phi, value)| graph.push_input(phi, value));
        graph.jump(next.block, header.block);
        let after = Way { block: outside, ..header };
        // The loop over single chunks finds which of several has the exit.
        Ok(match leaving {
            Some(leaving) if chunks > 1 => self.merge(&[after, leaving]),
            leaving => {
                self.finished.extend(leaving);
                after
            }
        })
    }

    fn tail(&mut self, way: Way) -> Outcome<()> {
        let (trips, done, chunk) = (self.trips, way.values[0], i64::from(self.chunk.out.shape.chunk()));
        let graph = self.graph();
        let has_rest = graph.compare(Relation::Less, done, trips);
        let [rest, none] = graph.branch(way.block, has_rest, 0.75);
        let at = graph.binary_with(Add, trips, -chunk);
        let repeated = graph.binary(Sub, done, at);
        let active = Active::From(graph.convert(repeated, Kind::Int));
        let (mut last, leaving) = self.step(&Way { block: rest, ..way.clone() }, at, 1, active)?;
        last.values[0] = trips;
        self.finished.extend([last, Way { block: none, ..way }].into_iter().chain(leaving));
        Ok(())
    }

    fn conclude(&mut self) -> Way {
        let (body, finished) = (self.chunk.body, std::mem::take(&mut self.finished));
        let Way { block, values } = self.merge(&finished);
        self.chunk.out.enter(block, false);
        let mut results: Vec<_> = body.inductions.iter().map(|&each| self.chunk.advanced(each, values[0])).collect();
        for (reduction, &accumulator) in body.reductions.iter().zip(&values[1..]) {
            let (result, start) =
                (self.chunk.conclude(reduction, accumulator), self.chunk.start.values[&reduction.phi]);
            // What is neutral in narrow lanes is so only once a term has joined it.
            let graph = self.graph();
            let is_empty =
                if body.exit.is_some() { graph.compare_with(Relation::Equal, values[0], 0) } else { graph.int(0) };
            results.push(if graph.kind(result).is_floating() { result } else { graph.select(is_empty, start, result) });
        }
        let left = values[1 + body.reductions.len()..].iter().enumerate();
        results.extend(left.map(|(index, &left)| self.chunk.conclude_sequence(index, left)));
        results.extend(body.held.iter().map(|phi| self.chunk.start.values[phi]));
        Way { block, values: results }
    }
}
