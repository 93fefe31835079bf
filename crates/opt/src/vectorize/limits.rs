//! What is computed before the vector code: how many iterations it may run, and whether its accesses overlap.
//!
//! Every access limits that number by its own array's length, so no vector reaches outside an array, whatever other
//! phases have proved about the scalar loop. The arithmetic is in `long`, where nothing wraps.

use rustc_hash::FxHashMap;
use sunda_ir::BinaryOp::{Add, And, Min, Mul, Or, Shr, Sub};
use sunda_ir::{NodeId, Op, Relation, StructuredGraph};
use sunda_meta::Kind;

use super::body::{Body, Load, Stream};
use super::interleaving::channel;
use super::{Outcome, Refusal, substitute};

/// A larger constant in an index does not become a displacement.
const MAX_OFFSET: i64 = 1 << 20;

/// A test that passes while `low < high + slack`, where `low` does not fall and `high` does not rise.
#[derive(Clone, Copy)]
pub struct Bound {
    low: NodeId,
    high: NodeId,
    slack: i64,
    /// By how much they approach in each iteration.
    speed: i64,
    /// Two values, of which the first must not start above the second plus the constant.
    start: Option<(NodeId, NodeId, i64)>,
}

impl Bound {
    pub fn of(graph: &mut StructuredGraph<'_>, body: &Body, condition: NodeId, expected: bool) -> Option<Self> {
        let Op::Compare(relation) = graph.op(condition) else { return None };
        let [x, y] = graph.operands(condition);
        let steps = [body.step(graph, x)?, body.step(graph, y)?];
        let (speed, zero) = ((steps[0] - steps[1]).abs(), graph.int(0));
        let (low, high, slack, start) = match (relation, expected, steps.map(i64::signum)) {
            (Relation::Less, true, [0 | 1, -1 | 0]) | (Relation::Equal, false, [0 | 1, -1 | 0]) => (x, y, 0, None),
            (Relation::Equal, false, [-1 | 0, 0 | 1]) => (y, x, 0, None),
            (Relation::Less, false, [-1 | 0, 0 | 1]) => (y, x, 1, None),
            (Relation::Below, true, [1, 0]) => (x, y, 0, Some((zero, x, 0))),
            (Relation::Below, true, [-1, 0]) => (zero, x, 1, Some((x, y, -1))),
            _ => return None,
        };
        (speed > 0).then_some(Self { low, high, slack, speed, start })
    }
}

/// The values with which the vector code starts.
pub struct Start<'a> {
    pub body: &'a Body,
    pub values: FxHashMap<NodeId, NodeId>,
}

impl Start<'_> {
    fn wide(&mut self, graph: &mut StructuredGraph<'_>, node: NodeId) -> NodeId {
        let first = substitute(graph, node, &mut self.values, self.body);
        graph.convert(first, Kind::Long)
    }

    /// A stream's first index, as a `long` and a small constant. If their sum is in bounds, it is the index.
    pub fn origin(&mut self, graph: &mut StructuredGraph<'_>, stream: Stream) -> (NodeId, i64) {
        let first = substitute(graph, stream.index, &mut self.values, self.body);
        let split = graph.as_integer(first).map_or(graph.split_offset(first), |index| (graph.int(0), index));
        let (base, offset) = if split.1.abs() < MAX_OFFSET && stream.span == 1 { split } else { (first, 0) };
        (graph.convert(base, Kind::Long), offset)
    }

    /// How many iterations pass every bound and stay inside every array, and the conditions on which that holds.
    pub fn trips(&mut self, graph: &mut StructuredGraph<'_>) -> (NodeId, Vec<NodeId>) {
        let (mut limits, mut ordered) = (Vec::new(), Vec::new());
        for bound in &self.body.bounds {
            let (low, high) = (self.wide(graph, bound.low), self.wide(graph, bound.high));
            let gap = graph.binary(Sub, high, low);
            let gap = graph.binary_with(Add, gap, bound.slack + bound.speed - 1);
            limits.push(steps_in(graph, gap, bound.speed));
            ordered.extend(bound.start.map(|(x, y, slack)| (self.wide(graph, x), self.wide(graph, y), slack)));
        }
        // The streams of a stencil differ only by constants, and the outermost two speak for all.
        let mut groups: Vec<(Stream, NodeId, i64, i64)> = Vec::new();
        for stream in self.body.streams() {
            let (base, offset) = self.origin(graph, stream);
            match groups.iter_mut().find(|each| {
                (each.0.array, each.0.step, each.0.span, each.1) == (stream.array, stream.step, stream.span, base)
            }) {
                Some(group) => (group.2, group.3) = (group.2.min(offset), group.3.max(offset)),
                None => groups.push((stream, base, offset, offset)),
            }
        }
        for (stream, base, least, most) in groups {
            let length = graph.add(Op::ArrayLength, &[stream.array]);
            let (length, zero) = (graph.convert(length, Kind::Long), graph.integer(Kind::Long, 0));
            if stream.step >= 0 {
                ordered.push((zero, base, least));
            } else {
                limits.push(graph.binary_with(Add, base, least + 1));
            }
            if stream.step <= 0 {
                ordered.push((base, length, -most - 1));
            } else {
                let room = graph.binary(Sub, length, base);
                let room = graph.binary_with(Add, room, -most);
                limits.push(steps_in(graph, room, stream.span.into()));
            }
        }
        let conditions = ordered.into_iter().map(|(low, high, slack)| {
            let beyond = graph.binary_with(Add, high, slack + 1);
            graph.compare(Relation::Less, low, beyond)
        });
        let conditions = distinct(conditions.collect());
        let trips = distinct(limits).into_iter().reduce(|x, y| graph.binary(Min, x, y));
        (trips.expect("the loop is bounded"), conditions)
    }

    /// Pairs of conditions: that two arrays are one, and that a chunk may then still read before it writes.
    pub fn overlaps(
        &mut self,
        graph: &mut StructuredGraph<'_>,
        trips: NodeId,
        chunk: i64,
    ) -> Outcome<Vec<(NodeId, NodeId)>> {
        let mut checks: Vec<(NodeId, NodeId)> = Vec::new();
        for (at, store) in self.body.stores.iter().enumerate() {
            let loads = self.body.loads.iter().filter(|load| !reads_own_lane(graph, load, store.stream));
            let loads: Vec<_> =
                loads.map(|load| (load.stream, i64::from(!load.follows.contains(&store.stream)))).collect();
            let stores = self.body.stores[..at].iter().map(|other| (other.stream, 1 - chunk));
            for (other, nearest) in loads.into_iter().chain(stores).filter(|other| other.0.kind == store.stream.kind) {
                let arrays = [store.stream, other].map(|stream| graph.original(stream.array));
                let is_same = graph.compare(Relation::Equal, arrays[0], arrays[1]);
                let is_safe = self.is_apart(graph, [store.stream, other], trips, nearest..chunk);
                match (graph.as_integer(is_same), graph.as_integer(is_safe)) {
                    (Some(0), _) | (_, Some(1)) => {}
                    (Some(_), Some(_)) => return Err(Refusal::Dependence),
                    _ => match checks.iter_mut().find(|check| check.0 == is_same) {
                        Some(check) => check.1 = graph.binary(And, check.1, is_safe),
                        None => checks.push((is_same, is_safe)),
                    },
                }
            }
        }
        Ok(checks)
    }

    /// That the second stream does not reach an element of the first one a harmful number of iterations after it.
    fn is_apart(
        &mut self,
        graph: &mut StructuredGraph<'_>,
        streams: [Stream; 2],
        trips: NodeId,
        harmful: std::ops::Range<i64>,
    ) -> NodeId {
        let origins = streams.map(|stream| self.origin(graph, stream));
        if streams[0].step == streams[1].step && streams.iter().all(|stream| stream.span == 1) {
            let distance = graph.binary(Sub, origins[0].0, origins[1].0);
            let distance = graph.binary_with(Add, distance, origins[0].1 - origins[1].1);
            let iterations = graph.binary_with(Mul, distance, streams[0].step);
            let shifted = graph.binary_with(Add, iterations, -harmful.start);
            let is_near = graph.compare_with(Relation::Below, shifted, harmful.end - harmful.start);
            return graph.not(is_near);
        }
        let steps = graph.binary_with(Add, trips, -1);
        let [x, y] = [0, 1].map(|side| {
            let first = graph.binary_with(Add, origins[side].0, origins[side].1);
            let covered = graph.binary_with(Mul, steps, streams[side].step * i64::from(streams[side].span));
            let last = graph.binary(Add, first, covered);
            let last = graph.binary_with(Add, last, i64::from(streams[side].span) - 1);
            if streams[side].step < 0 { (last, first) } else { (first, last) }
        });
        let [before, after] = [(x.1, y.0), (y.1, x.0)].map(|(end, start)| graph.compare(Relation::Less, end, start));
        graph.binary(Or, before, after)
    }
}

/// Whether a load reads a part of its own iteration's interleaved store, before that part is written.
fn reads_own_lane(graph: &StructuredGraph<'_>, load: &Load, store: Stream) -> bool {
    store.span > 1
        && channel(graph, store, load.stream).is_some()
        && load.follows.iter().all(|written| written.index != load.stream.index)
}

/// How many whole steps fit a distance. None do if the result is zero or less.
fn steps_in(graph: &mut StructuredGraph<'_>, distance: NodeId, step: i64) -> NodeId {
    if step.count_ones() == 1 {
        return graph.binary_with(Shr, distance, step.ilog2().into());
    }
    let step = graph.integer(Kind::Long, step);
    graph.add(Op::Divide { remainder: false }, &[distance, step, NodeId::NONE])
}

fn distinct(mut nodes: Vec<NodeId>) -> Vec<NodeId> {
    nodes.sort();
    nodes.dedup();
    nodes
}
