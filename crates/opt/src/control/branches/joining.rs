//! Joins the two branches of `a && b` or `a || b` into one, where that is easier to predict than the first alone, or
//! where both together are one test of a range.

use sunda_ir::{BinaryOp, BlockId, NodeId, Op, Relation, Rule, StructuredGraph};
use sunda_meta::Kind;

use super::{cost, is_speculable, merge_of};
use crate::control::simplify::absorb_successors;

/// The most operations that the second test may take, and by how much the share of wrong guesses has to fall.
const MAX_COST: u32 = 5;
const LEAST_GAIN: f32 = 0.15;

/// One of the two branches, seen from the side that leads on.
struct Test {
    condition: NodeId,
    holds: bool,
    onward: BlockId,
    away: BlockId,
}

fn test(graph: &StructuredGraph<'_>, block: BlockId, side: usize) -> Option<Test> {
    let edges = Some(graph.block(block)).filter(|edges| graph.op(edges.terminator) == Op::Branch)?;
    let (onward, away) = (edges.successors[side], edges.successors[1 - side]);
    Some(Test { condition: graph.input(edges.terminator, 0), holds: side == 0, onward, away })
}

/// The value that both compare with constants, and the range that it is then in.
fn range(graph: &StructuredGraph<'_>, tests: [&Test; 2]) -> Option<(NodeId, i64, i64)> {
    let [first, second] = tests.map(|test| {
        let [value, bound] = graph.operands(test.condition);
        let is_less = graph.op(test.condition) == Op::Compare(Relation::Less) && graph.kind(value) == Kind::Int;
        is_less.then(|| Some((value, graph.as_integer(bound)?)))?
    });
    let ((value, low), (same, high)) = if tests[0].holds { (second?, first?) } else { (first?, second?) };
    (tests[0].holds != tests[1].holds && value == same && low < high).then_some((value, low, high))
}

/// Leaves the one branch at the end of the block.
pub fn join(graph: &mut StructuredGraph<'_>, block: BlockId) -> Option<()> {
    let (first, second) = [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().find_map(|(outer, inner)| {
        let first = test(graph, block, outer)?;
        let second = test(graph, first.onward, inner)?;
        let merge = merge_of(graph, [first.away, second.away])?;
        let [x, y] = [first.away, second.away].map(|side| graph.predecessor_index(merge, side));
        let is_same = graph.body(first.away).chain(graph.body(second.away)).next().is_none()
            && graph.phis(merge).all(|phi| graph.input(phi, x) == graph.input(phi, y));
        is_same.then_some((first, second))
    })?;
    let between = first.onward;
    let total = cost(graph, second.condition, 0) + graph.body(between).count() as u32;
    let [one, other] = [between, second.onward].map(|side| graph.block(side).probability);
    let (missed, range) = (|chance: f32| chance.min(1.0 - chance), range(graph, [&first, &second]));
    let gains = missed(one) + one * missed(other) - missed(one * other) >= LEAST_GAIN;
    (is_speculable(graph, between) && total <= MAX_COST && (gains || range.is_some())).then_some(())?;

    graph.report(Rule::JoinTests);
    graph.position = graph.position_of(graph.block(block).terminator);
    let both = if let Some((value, low, high)) = range {
        let distance = graph.binary_with(BinaryOp::Sub, value, low);
        graph.compare_with(Relation::Below, distance, high - low)
    } else {
        let [x, y] = [&first, &second].map(|test| if test.holds { test.condition } else { graph.not(test.condition) });
        graph.binary(BinaryOp::And, x, y)
    };
    let condition = if second.holds { both } else { graph.not(both) };
    graph.set_input(graph.block(between).terminator, 0, condition);
    graph.set_probability(second.onward, one * other);
    graph.set_probability(second.away, 1.0 - one * other);
    graph.keep_successor(block, usize::from(!first.holds));
    graph.unterminate(first.away);
    graph.terminate(first.away, Op::Return, &[NodeId::NONE]);
    absorb_successors(graph, block);
    Some(())
}
