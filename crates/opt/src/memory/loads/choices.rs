//! What a branch chose is known to the later branches on the same condition. So `node == null ? 0 : node.height`, or any
//! such accessor that was inlined twice, is evaluated once.

use smallvec::SmallVec;
use sunda_ir::{BlockId, ControlFlow, DominatorMap, NodeId, Op, Rule, Stamp, StructuredGraph};

use super::Loads;
use crate::analysis::facts::{Question, question};

/// Of a merge, only this many phis are looked at.
const MAX_PHIS: usize = 8;

/// The merge of a branch's two sides, and the edges by which those for true and for false arrive.
#[derive(Clone, Copy)]
pub struct Choice {
    merge: BlockId,
    edges: [usize; 2],
}

pub type Choices = DominatorMap<Question, Choice>;

fn question_of(graph: &StructuredGraph<'_>, split: BlockId) -> Option<Question> {
    let terminator = graph.block(split).terminator;
    (graph.op(terminator) == Op::Branch).then(|| question(graph, graph.input(terminator, 0)))
}

/// Whether a value's stamp says all that another's does.
fn can_replace(graph: &StructuredGraph<'_>, new: NodeId, old: NodeId) -> bool {
    match (graph.stamp(new), graph.stamp(old)) {
        (Stamp::Integer(new), Stamp::Integer(old)) => new.kind == old.kind && new.is_within(old),
        (Stamp::Object(new), Stamp::Object(old)) => new.implies(old, graph.host),
        (new, old) => new == old,
    }
}

impl Loads<'_, '_> {
    pub(super) fn recall_choices(&mut self, flow: &ControlFlow, block: BlockId) {
        self.choices.enter(flow, block);
        match *self.graph.block(block).predecessors.as_slice() {
            [split] => self.enter_side(split, block),
            [_, _] if self.graph.phis(block).next().is_some() => self.enter_merge(flow, block),
            _ => None,
        };
    }

    /// On this side, the earlier phis are what that side loaded.
    fn enter_side(&mut self, split: BlockId, side: BlockId) -> Option<()> {
        let graph = &*self.graph;
        let earlier = self.choices.get(question_of(graph, split)?)?;
        let edge = earlier.edges[usize::from(graph.block(split).successors[0] != side)];
        for phi in graph.phis(earlier.merge).take(MAX_PHIS) {
            let load = graph.input(phi, edge);
            if let Op::Load(access) = graph.op(load)
                && !access.volatile
                && can_replace(graph, phi, load)
            {
                self.known.insert((self.slot(load, access), self.memory.before(load)), phi);
            }
        }
        Some(())
    }

    fn enter_merge(&mut self, flow: &ControlFlow, merge: BlockId) -> Option<()> {
        let (graph, split) = (&mut *self.graph, flow.dominator(merge));
        let asked = question_of(graph, split)?;
        let [if_true, if_false] = [0, 1].map(|side| {
            let side = graph.block(split).successors[side];
            graph.block(merge).predecessors.iter().position(|&from| flow.dominates(side, from))
        });
        let edges = [if_true?, if_false?];
        if let Some(earlier) = self.choices.get(asked) {
            for phi in graph.phis(merge).take(MAX_PHIS).collect::<SmallVec<_, MAX_PHIS>>() {
                let is_same = |&other: &NodeId| {
                    let agrees = |side: usize| {
                        [other, graph.input(other, earlier.edges[side])].contains(&graph.input(phi, edges[side]))
                    };
                    agrees(0) && agrees(1) && can_replace(graph, other, phi)
                };
                let same = graph.phis(earlier.merge).take(MAX_PHIS).find(is_same);
                if let Some(same) = same {
                    graph.report(Rule::RedundantChoice);
                    graph.replace(phi, same);
                }
            }
            graph.canonicalize_values();
        }
        graph.phis(merge).next().map(|_| self.choices.insert(asked, Choice { merge, edges }))
    }
}
