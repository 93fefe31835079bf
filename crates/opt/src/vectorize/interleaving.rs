//! Accesses that move by several elements, as those to UTF-16 text, pixels and points do. Where the elements of one
//! iteration together make one wide lane, shifts take them apart. Otherwise shuffles do, 16 bytes at a time.

use sunda_ir::BinaryOp::{And, Or, Shl};
use sunda_ir::{LaneOp, LaneShift, NodeId, StructuredGraph, UnaryOp};
use sunda_meta::Kind;

use super::body::{Store, Stream};
use super::builder::integers;
use super::chunk::Chunk;
use super::lanes::Fit;
use super::{Outcome, Refusal};

/// The place of the second stream's element among those of the first one's lane.
pub fn channel(graph: &StructuredGraph<'_>, lane: Stream, other: Stream) -> Option<i64> {
    let [(base, first), (other_base, offset)] = [lane, other].map(|stream| graph.split_offset(stream.index));
    let is_alike = (base, lane.kind, lane.span) == (other_base, other.kind, other.span);
    Some(offset - first).filter(|channel| is_alike && (0..lane.span.into()).contains(channel))
}

/// Makes one store of each group that writes a whole lane. The elements between others cannot be skipped.
pub fn join_stores(graph: &mut StructuredGraph<'_>, stores: Vec<Store>) -> Outcome<Vec<Store>> {
    let (mut joined, mut rest): (Vec<_>, Vec<_>) = stores.into_iter().partition(|store| store.stream.span == 1);
    while let Some(stream) = rest.iter().map(|store| store.stream).min_by_key(|each| graph.split_offset(each.index).1) {
        let (kind, bits) = (integers(stream.width()).stack_kind(), 8 * i64::from(stream.kind.bytes()));
        let mut values = Vec::new();
        for at in 0..stream.span.into() {
            let is_next = |store: &Store| {
                graph.original(store.stream.array) == graph.original(stream.array)
                    && channel(graph, stream, store.stream) == Some(at)
                    && graph.as_integer(store.condition) == Some(1)
            };
            values.extend(rest.swap_remove(rest.iter().position(is_next).ok_or(Refusal::Stride)?).values);
        }
        if !stream.is_shuffled() {
            let nothing = graph.integer(kind, 0);
            values = vec![values.into_iter().zip(0..).fold(nothing, |value, (element, at)| {
                let element =
                    if stream.kind.is_floating() { graph.unary(UnaryOp::Reinterpret, element) } else { element };
                let element = graph.convert(element, kind);
                let element = graph.binary_with(And, element, (1 << bits) - 1);
                let element = graph.binary_with(Shl, element, at * bits);
                graph.binary(Or, value, element)
            })];
        }
        joined.push(Store { stream, values, condition: graph.int(1) });
    }
    Ok(joined)
}

impl Chunk<'_, '_> {
    /// The first element of each of a stream's lanes.
    pub fn deinterleave(&mut self, stream: Stream, element: Kind, width: u32, part: u32) -> NodeId {
        let (is_unsigned, size) = (matches!(element, Kind::Boolean | Kind::Char), element.bytes());
        if width > stream.width() {
            let narrow = self.deinterleave(stream, element, width / 2, part / 2);
            return self.out.extend(narrow, width, part, is_unsigned);
        }
        if stream.is_shuffled() {
            // Neighbours share the loads of the first of them.
            let (graph, loads) = (&*self.out.graph, self.body.loads.iter().map(|load| load.stream));
            let neighbours = loads.filter(|other| graph.original(other.array) == graph.original(stream.array));
            let places = neighbours.filter_map(|other| Some((other, channel(graph, other, stream)?)));
            let (first, channel) = places.max_by_key(|place| place.1).expect("a stream is its own neighbour");
            return self.unshuffle(first, channel as u32, part);
        }
        if width < stream.width() {
            let halves = [2 * part, 2 * part + 1].map(|half| match size {
                4 => self.read(stream, Kind::Long, 8, half),
                _ => self.deinterleave(stream, element, 2 * width, half),
            });
            return self.out.pack(halves, width, is_unsigned);
        }
        let (lanes, spare) = (self.read(stream, integers(width), width, part), i64::from(8 * (width - size)));
        if is_unsigned {
            return self.out.with_constant(LaneOp::And, width, lanes, Fit::unsigned(size).bounds().1);
        }
        let raised = self.out.shift(LaneShift::Left, width, lanes, spare);
        self.out.shift(LaneShift::Right, width, raised, spare)
    }

    /// One element of each step of a shuffled stream.
    pub fn unshuffle(&mut self, stream: Stream, channel: u32, part: u32) -> NodeId {
        let (span, width) = (stream.span, stream.width());
        let read = |number| self.read(stream, integers(width), width, part * span + number);
        let vectors: Vec<_> = (0..span).map(read).collect();
        let share = |piece| {
            let bytes = self.out.pieces(&vectors, [piece, span + piece]);
            let place = |at| (at / width * span + channel) * width + at % width;
            self.out.shuffle(bytes, |at| Some(place(at)).filter(|place| place / 16 == piece).map(|place| place % 16))
        };
        let shares: Vec<_> = (0..span).map(share).collect();
        self.out.combine(LaneOp::Or, Kind::Long, &shares)
    }

    /// The vectors that hold the steps of a shuffled stream, in the order of memory, from one for each element.
    pub fn interleave(&mut self, stream: Stream, channels: &[NodeId]) -> Vec<NodeId> {
        let (span, width) = (stream.span, stream.width());
        let mix = |piece: u32| {
            let share = |(channel, &vector)| {
                self.out.shuffle(vector, |at| {
                    let element = (16 * piece + at) / width;
                    (element % span == channel).then(|| element / span * width + at % width)
                })
            };
            let shares: Vec<_> = (0..).zip(channels).map(share).collect();
            self.out.combine(LaneOp::Or, Kind::Long, &shares)
        };
        let mixed: Vec<_> = (0..span).map(mix).collect();
        if self.out.shape.bytes == 16 {
            return mixed;
        }
        // Their lower halves come first in memory.
        let piece = |place| 2 * (place % span) + place / span;
        (0..span).map(|number| self.out.pieces(&mixed, [2 * number, 2 * number + 1].map(piece))).collect()
    }
}
