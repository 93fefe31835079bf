//! Variables whose value in each iteration is needed, although it comes from the iteration before: the previous
//! element, or a running sum or maximum. Each lane takes what the lane below it leaves.

use sunda_ir::{LaneOp, NodeId, StructuredGraph, VectorOp};
use sunda_meta::Kind;

use super::builder::integers;
use super::chunk::Chunk;
use super::lanes::Fit;
use super::{Outcome, Refusal};

#[derive(Clone, Copy)]
pub struct Sequence {
    pub phi: NodeId,
    pub next: NodeId,
    /// If `next` depends on the phi: the operation that gathers it, the term, and the term that changes nothing.
    pub scan: Option<(LaneOp, NodeId, NodeId)>,
}

impl Sequence {
    /// Of a phi on which its own next value does not depend, and whose range is therefore that of its inputs.
    pub fn delayed(graph: &mut StructuredGraph<'_>, phi: NodeId, next: NodeId) -> Self {
        let [entry, back] = graph.operands(phi).map(|input| graph.stamp(input));
        graph.set_stamp(phi, graph.stamp(phi).intersection(entry.union(back, graph.host), graph.host));
        Self { phi, next, scan: None }
    }
}

impl Chunk<'_, '_> {
    pub fn sequence_of(&self, node: NodeId) -> Option<usize> {
        let is_it = |each: &Sequence| each.phi == node || (each.next == node && each.scan.is_some());
        self.body.sequences.iter().position(is_it)
    }

    /// The only lanes in which a sequence is computed.
    pub fn sequence_fit(&self, index: usize) -> Fit {
        let Sequence { phi, scan, .. } = self.body.sequences[index];
        let kind = self.out.graph.kind(phi);
        if kind.is_floating() || scan.is_some() { Fit::signed(kind.bytes()) } else { self.fit(&[phi]) }
    }

    /// A part of a sequence's phi, or of a scan's next value.
    pub fn sequence(&mut self, index: usize, node: NodeId, part: u32) -> Outcome {
        let (before, width) = (self.left_by(index, part)?, self.sequence_fit(index).width);
        let (after, _) = self.advance(index, part)?;
        Ok(if node == self.body.sequences[index].phi { self.out.slide(before, after, width) } else { after })
    }

    /// A vector that ends with the value which this many parts leave. A scan's has it in every lane.
    pub fn left_by(&mut self, index: usize, parts: u32) -> Outcome {
        parts.checked_sub(1).map_or(Ok(self.carried[index]), |part| self.advance(index, part).map(|(_, left)| left))
    }

    /// The next values in a part, and what it leaves.
    fn advance(&mut self, index: usize, part: u32) -> Outcome<(NodeId, NodeId)> {
        if let Some(&known) = self.advances.get(&(index, part)) {
            // Sequences that need one another find an entry that is still open.
            return known.ok_or(Refusal::Recurrence);
        }
        self.advances.insert((index, part), None);
        let (Sequence { phi, next, scan }, width) = (self.body.sequences[index], self.sequence_fit(index).width);
        let outcome = match scan {
            None => self.part(next, width, part).map(|after| (after, after))?,
            Some((op, term, nothing)) => {
                let lane = Some(self.out.graph.kind(phi)).filter(|kind| kind.is_floating()).unwrap_or(integers(width));
                let (mut sums, nothing) = (self.part(term, width, part)?, self.out.splat(nothing, width));
                for bytes in width.ilog2()..self.out.shape.bytes.ilog2() {
                    let earlier = self.out.slide(nothing, sums, 1 << bytes);
                    sums = self.out.binary(op, lane, sums, earlier);
                }
                // The next part waits for one operation only.
                let (before, total) = (self.left_by(index, part)?, self.out.last(sums, width));
                (self.out.binary(op, lane, before, sums), self.out.binary(op, lane, before, total))
            }
        };
        self.advances.insert((index, part), Some(outcome));
        Ok(outcome)
    }

    /// The phi's value, from what the last part left.
    pub fn conclude_sequence(&mut self, index: usize, left: NodeId) -> NodeId {
        let (kind, fit) = (self.out.graph.kind(self.body.sequences[index].phi), self.sequence_fit(index));
        let (last, lane) =
            (self.out.last(left, fit.width), if kind.is_floating() { kind } else { integers(fit.width) });
        let value = self.out.apply(VectorOp::First, lane, &[last]);
        if matches!(kind, Kind::Int | Kind::Long) { fit.widen(self.out.graph, value, kind) } else { value }
    }
}
