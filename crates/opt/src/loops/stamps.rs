//! Infers the stamps of loop phis optimistically: it assumes that each keeps the class, or the lower bound, with which
//! it enters, and weakens the assumptions until every back edge confirms them under the conditions that lead to it.
//!
//! A phi's stamp always covers its entry value's own, so it stays right if the phi is later replaced by that value.

use rustc_hash::FxHashMap;
use sunda_ir::BinaryOp::{And, Or};
use sunda_ir::{BlockId, ControlFlow, IntegerStamp, NodeId, Op, Stamp, StructuredGraph};
use sunda_meta::Kind;

use crate::analysis::PhaseContext;
use crate::analysis::facts::Facts;

/// After this many rounds the phase gives up.
const MAX_ROUNDS: usize = 6;

#[derive(Default)]
struct Inference {
    /// For a loop phi, what is assumed; for another, the union of its inputs so far.
    assumed: FxHashMap<NodeId, Stamp>,
    /// The union of a loop phi's two inputs.
    found: Vec<(NodeId, Stamp)>,
    is_refuted: bool,
}

pub fn run(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    if flow.loops.is_empty() {
        return;
    }
    let (graph, order, mut inference) = (&mut context.graph, flow.dominator_preorder(), Inference::default());
    for _ in 0..MAX_ROUNDS {
        inference.round(graph, &flow, &order);
        if !inference.is_refuted {
            for (phi, stamp) in inference.found {
                graph.set_stamp(phi, graph.stamp(phi).intersection(stamp, graph.host));
            }
            return;
        }
    }
}

/// A range keeps only its lower bound, which then falls in a few steps.
fn widened(stamp: Stamp, is_first: bool) -> Stamp {
    let Stamp::Integer(range) = stamp else { return stamp };
    let all = IntegerStamp::of(range.kind);
    let min = if range.min >= -1 { if is_first { range.min } else { range.min.min(0) } } else { all.min };
    Stamp::Integer(IntegerStamp::range(range.kind, min, all.max))
}

/// The range of a `boolean`, for a phi that enters as one and is no counter.
fn as_flag(graph: &StructuredGraph<'_>, phi: NodeId, entry: Stamp) -> Option<Stamp> {
    let is_chosen = matches!(graph.op(graph.input(phi, 1)), Op::Phi | Op::Select | Op::Binary(And | Or));
    matches!(entry, Stamp::Integer(range) if is_chosen && range.kind == Kind::Int && range.is_condition())
        .then(|| Stamp::Integer(IntegerStamp::range(Kind::Int, 0, 1)))
}

impl Inference {
    /// The stamp that a loop phi's entry value will have: another loop's phi is about to get what is assumed of it.
    fn entry_stamp(&self, graph: &StructuredGraph<'_>, flow: &ControlFlow, phi: NodeId) -> Stamp {
        let entry = graph.input(phi, 0);
        let is_loop_phi = graph.op(entry) == Op::Phi && flow.is_header(graph.block_of(entry));
        self.assumed.get(&entry).copied().filter(|_| is_loop_phi).unwrap_or(graph.stamp(entry))
    }

    fn round(&mut self, graph: &StructuredGraph<'_>, flow: &ControlFlow, order: &[BlockId]) {
        (self.found, self.is_refuted) = (Vec::new(), false);
        let mut facts = Facts::default();
        for &block in order {
            facts.enter(graph, flow, block);
            for node in graph.body(block).filter(|_| flow.loop_of(block).is_some()) {
                if let Op::Guard { expected, .. } = graph.op(node) {
                    facts.learn(graph, graph.input(node, 0), expected, node);
                }
            }
            let &[merge] = graph.block(block).successors.as_slice() else { continue };
            let edge = graph.predecessor_index(merge, block);
            for phi in graph.phis(merge) {
                let (input, before) = (graph.input(phi, edge), self.assumed.get(&phi).copied());
                let incoming = facts.stamp(graph, input, &|phi| self.assumed.get(&phi).copied());
                let joined = before.map_or(incoming, |before| before.union(incoming, graph.host));
                let assumed = match (flow.is_header(merge), edge) {
                    (false, _) => joined,
                    (true, 0) => {
                        let entry = self.entry_stamp(graph, flow, phi);
                        let entry = as_flag(graph, phi, entry).unwrap_or_else(|| widened(entry, true));
                        before.map_or(entry, |before| before.union(entry, graph.host))
                    }
                    (true, _) => {
                        self.found.push((phi, self.entry_stamp(graph, flow, phi).union(incoming, graph.host)));
                        self.is_refuted |= Some(joined) != before;
                        if Some(joined) == before { joined } else { widened(joined, false) }
                    }
                };
                self.assumed.insert(phi, assumed);
            }
        }
    }
}
