//! What the dominating guards and branches say, during a walk in dominator preorder.

use sunda_ir::{
    BlockId, Category, ControlFlow, DominatorMap, IntegerStamp, NodeId, ObjectStamp, Op, Relation, Stamp,
    StructuredGraph,
};
use sunda_meta::{Constant, Kind};

/// How many operations deep a range is worked out.
const DEPTH: u32 = 3;

/// A condition, named so that objects that differ only in their `Pi`s are one.
pub type Question = (Op, NodeId, NodeId);

#[derive(Default)]
pub struct Facts {
    answers: DominatorMap<Question, (bool, NodeId)>,
    ranges: DominatorMap<NodeId, IntegerStamp>,
    /// For an object: whether it is about its class or only that it is not null, the stamp, and the anchor.
    objects: DominatorMap<(NodeId, bool), (ObjectStamp, NodeId)>,
}

/// The outcome of a condition.
pub struct Proof {
    pub holds: bool,
    /// The one node from which it follows. Without one, it is known only to hold here.
    pub anchor: Option<NodeId>,
}

pub fn question(graph: &StructuredGraph<'_>, condition: NodeId) -> Question {
    match graph.op(condition) {
        op @ (Op::Compare(_) | Op::InstanceOf(_) | Op::Storable) => {
            let [x, y] = graph.operands(condition).map(|input| graph.original(input));
            (op, x, y)
        }
        _ => (Op::Dead, condition, NodeId::NONE),
    }
}

impl Facts {
    /// Forgets what does not dominate the block, and learns what the split before it says.
    pub fn enter(&mut self, graph: &StructuredGraph<'_>, flow: &ControlFlow, block: BlockId) {
        self.answers.enter(flow, block);
        self.ranges.enter(flow, block);
        self.objects.enter(flow, block);
        if let &[split] = graph.block(block).predecessors.as_slice()
            && let split = graph.block(split)
            && graph.op(split.terminator) == Op::Branch
        {
            self.learn(graph, graph.input(split.terminator, 0), split.successors[0] == block, graph.block(block).begin);
        }
    }

    pub fn learn(&mut self, graph: &StructuredGraph<'_>, condition: NodeId, holds: bool, anchor: NodeId) {
        let asked @ (op, x, y) = question(graph, condition);
        self.answers.insert(asked, (holds, anchor));
        if let Some((object, stamp)) = graph.learned(condition, holds) {
            if stamp.is_non_null() && self.objects.get((object, false)).is_none() {
                self.objects.insert((object, false), (ObjectStamp::NON_NULL, anchor));
            }
            if stamp.class.is_some() && !self.objects.get((object, true)).is_some_and(|known| known.0.exact) {
                self.objects.insert((object, true), (stamp, anchor));
            }
        } else if let (Op::Compare(relation), Kind::Int | Kind::Long) = (op, graph.kind(x)) {
            let (left, right) = self.range(graph, x).assume(relation, self.range(graph, y), holds);
            for (node, range) in [(x, left), (y, right)] {
                if !range.is_empty() && range != graph.range(node) {
                    self.ranges.insert(node, range);
                }
            }
        }
    }

    pub fn range(&self, graph: &StructuredGraph<'_>, node: NodeId) -> IntegerStamp {
        let Stamp::Integer(range) = self.stamp(graph, node, &|_| None) else { unreachable!("{node} is an integer") };
        range
    }

    /// A value's stamp here, given what is `assumed` of some phis.
    pub fn stamp(
        &self,
        graph: &StructuredGraph<'_>,
        node: NodeId,
        assumed: &impl Fn(NodeId) -> Option<Stamp>,
    ) -> Stamp {
        self.stamp_within(graph, node, assumed, DEPTH)
    }

    fn stamp_within(
        &self,
        graph: &StructuredGraph<'_>,
        node: NodeId,
        assumed: &impl Fn(NodeId) -> Option<Stamp>,
        depth: u32,
    ) -> Stamp {
        let (op, own) = (graph.op(node), graph.stamp(node));
        let derived = match op {
            Op::Constant(_) => return own,
            Op::Phi => assumed(node),
            Op::ArrayLength | Op::Compare(_) | Op::InstanceOf(_) | Op::Storable => None,
            _ if depth > 0 && op.category() == Category::Floating => {
                let inputs = graph.operands(node).map(|input| {
                    input.some().map_or(Stamp::Void, |input| self.stamp_within(graph, input, assumed, depth - 1))
                });
                Some(graph.transfer(op, inputs))
            }
            _ => None,
        };
        let known = if matches!(own, Stamp::Integer(_)) { self.ranges.get(node).map(Stamp::Integer) } else { None };
        derived.into_iter().chain(known).fold(own, |stamp, more| stamp.intersection(more, graph.host))
    }

    pub fn decide(&self, graph: &StructuredGraph<'_>, condition: NodeId) -> Option<Proof> {
        let asked @ (op, x, y) = question(graph, condition);
        let proof = |holds, anchor| Proof { holds, anchor: Some(anchor) };
        if let Some((holds, anchor)) = self.answers.get(asked) {
            return Some(proof(holds, anchor));
        }
        match op {
            Op::InstanceOf(test) => {
                let (known, anchor) = self.objects.get((x, true))?;
                let stamp = graph.object_stamp(graph.input(condition, 0)).intersection(known, graph.host);
                Some(proof(stamp.decide(graph.host, test)?, anchor))
            }
            Op::Compare(_) if graph.as_constant(y) == Some(Constant::Null) => {
                Some(proof(false, self.objects.get((x, false))?.1))
            }
            Op::Compare(relation) if matches!(graph.kind(x), Kind::Int | Kind::Long) => {
                Some(Proof { holds: self.decide_integers(graph, relation, x, y)?, anchor: None })
            }
            _ => None,
        }
    }

    fn decide_integers(&self, graph: &StructuredGraph<'_>, relation: Relation, x: NodeId, y: NodeId) -> Option<bool> {
        let (left, right) = (self.range(graph, x), self.range(graph, y));
        let answer = |relation, x, y| self.answers.get((Op::Compare(relation), x, y)).map(|answer| answer.0);
        let is_known_less = |x, y, high: IntegerStamp| {
            answer(Relation::Less, x, y) == Some(true) || (high.min >= 0 && answer(Relation::Below, x, y) == Some(true))
        };
        let is_less = || {
            // `a + c < y` for a negative `c` follows from `a < y`, or from `a` being `y`, unless the sum wraps.
            let (a, offset) = graph.split_offset(x);
            let is_decrement = offset < 0 && self.range(graph, a).min >= 0;
            is_known_less(x, y, right)
                || (is_decrement
                    && (a == y || is_known_less(a, y, right) || answer(Relation::Less, y, a) == Some(false)))
        };
        left.decide(relation, right).or_else(|| match relation {
            Relation::Below => (left.min >= 0 && is_less()).then_some(true),
            _ if is_less() => Some(relation == Relation::Less),
            _ => is_known_less(y, x, left).then_some(false),
        })
    }
}
