//! Turns a branch that only chooses between values into selections, where it is hard to predict. A side may load, if
//! what it loads is there whichever way the branch goes, as the two children of a tree's node are.

pub mod flattening;
mod joining;

use smallvec::SmallVec;
use sunda_ir::{BinaryOp, BlockId, Category, NodeId, Op, Relation, Rule, StructuredGraph, UnaryOp};

use sunda_meta::CpuLevel;

use crate::analysis::PhaseContext;
use crate::control::simplify::{absorb_successors, remove_dead_code, simplify};

/// A branch whose rarer side has at least this share is taken to be hard to predict.
const UNPREDICTABLE: f32 = 0.08;
/// The most operations that a selection may add to the path through it.
const MAX_COST: u32 = 7;

pub fn run(context: &mut PhaseContext<'_>) {
    let (has_blend, is_profiled) = (context.request.cpu >= CpuLevel::Avx2, context.request.speculate);
    remove_dead_code(&mut context.graph);
    for_each_branch(context, |graph, block| {
        convert(graph, block, has_blend).or_else(|| {
            let rest = test_equality_first(graph, block)
                .or_else(|| is_profiled.then(|| joining::join(graph, block))?.map(|()| block))?;
            convert(graph, rest, has_blend)
        })
    });
}

/// Turns the two branches of a method like `Integer.compare` into selections, which its caller's test then folds.
pub fn run_for_comparisons(context: &mut PhaseContext<'_>) {
    for_each_branch(context, |graph, block| {
        let compared = |block| {
            let terminator = Some(graph.block(block).terminator).filter(|&node| graph.op(node) == Op::Branch)?;
            let condition =
                Some(graph.input(terminator, 0)).filter(|&node| matches!(graph.op(node), Op::Compare(_)))?;
            let [x, y] = graph.operands(condition);
            Some((x.min(y), x.max(y)))
        };
        let (operands, sides) = (compared(block)?, &graph.block(block).successors);
        let rest = sides.iter().position(|&side| compared(side) == Some(operands))?;
        let (first, rest) = (sides[1 - rest], sides[rest]);
        let others = [0, 1].map(|side| graph.block(rest).successors[side]);
        let merge = merge_of(graph, others).filter(|&merge| merge_of(graph, [first, others[0]]) == Some(merge))?;
        let is_empty = |side| graph.body(side).next().is_none() && !graph.is_used(graph.block(side).begin);
        let is_constant =
            |phi, side| graph.as_integer(graph.input(phi, graph.predecessor_index(merge, side))).is_some();
        let chooses_constant = |side| is_empty(side) && graph.phis(merge).all(|phi| is_constant(phi, side));
        (is_empty(rest)
            && graph.phis(merge).count() == 1
            && [first, others[0], others[1]].into_iter().all(chooses_constant))
        .then_some(())?;
        for block in [rest, block] {
            let selections = selections(graph, block, merge);
            replace_branch(graph, block, merge, &selections);
        }
        Some(())
    });
}

/// From the last to the first, so that the inner ones come first.
fn for_each_branch(context: &mut PhaseContext<'_>, rewrite: impl Fn(&mut StructuredGraph<'_>, BlockId) -> Option<()>) {
    let flow = context.flow();
    let graph = &mut context.graph;
    let shape = graph.shape();
    for &block in flow.order.iter().rev() {
        if graph.is_block_alive(block) && graph.op(graph.block(block).terminator) == Op::Branch {
            rewrite(graph, block);
        }
    }
    if graph.shape() != shape {
        graph.remove_unreachable_blocks();
        simplify(graph);
    }
}

/// The operations that only this value needs, up to a little past the limit.
fn cost(graph: &StructuredGraph<'_>, value: NodeId, depth: u32) -> u32 {
    let op = graph.op(value);
    if op.category() != Category::Floating || matches!(op, Op::Constant(_)) || !graph.has_one_use(value) {
        return 0;
    }
    let own = match op {
        _ if depth > MAX_COST => return MAX_COST + 1,
        Op::Divide { .. } if graph.as_integer(graph.input(value, 1)).is_some() => 3,
        Op::Divide { .. }
        | Op::Binary(BinaryOp::Div | BinaryOp::Rem)
        | Op::Unary(UnaryOp::Sqrt)
        | Op::InstanceOf(_) => {
            return MAX_COST + 1;
        }
        _ => 1,
    };
    own + graph
        .inputs(value)
        .iter()
        .filter(|input| input.is_some())
        .map(|&input| cost(graph, input, depth + 1))
        .sum::<u32>()
}

/// Where one arm adds to the other, selects what is added: the sum is often carried around a loop, and then waits less.
fn select(graph: &mut StructuredGraph<'_>, condition: NodeId, x: NodeId, y: NodeId) -> NodeId {
    let addend = |sum, base| match graph
        .as_binary(sum, BinaryOp::Add)
        .filter(|_| !graph.kind(base).is_floating() && graph.op(base) == Op::Phi && graph.has_one_use(sum))
    {
        Some([a, b] | [b, a]) if a == base && graph.as_integer(b) != Some(1) => Some(b),
        _ => None,
    };
    let (base, arms) = match (addend(x, y), addend(y, x)) {
        (Some(added), _) => (y, [added, graph.integer(graph.kind(x), 0)]),
        (_, Some(added)) => (x, [graph.integer(graph.kind(x), 0), added]),
        _ => return graph.select(condition, x, y),
    };
    let added = graph.select(condition, arms[0], arms[1]);
    graph.binary(BinaryOp::Add, base, added)
}

/// Whether a side does nothing that depends on the branch before it.
fn is_speculable(graph: &StructuredGraph<'_>, side: BlockId) -> bool {
    graph.body(side).all(|node| graph.is_plain_load(node)) && !graph.is_used(graph.block(side).begin)
}

/// The block that two sides jump to, if both are speculable.
fn merge_of(graph: &StructuredGraph<'_>, sides: [BlockId; 2]) -> Option<BlockId> {
    let [first, second] = sides.map(|side| {
        let &[merge] = graph.block(side).successors.as_slice() else { return None };
        is_speculable(graph, side).then_some(merge)
    });
    first.filter(|_| first == second)
}

/// Turns `a < b ? x : a > b ? y : z`, where `z` is rare, into `a == b ? z : a < b ? x : y`. Gives the second branch.
fn test_equality_first(graph: &mut StructuredGraph<'_>, block: BlockId) -> Option<BlockId> {
    let test = |block| {
        let edges = graph.block(block);
        (graph.op(edges.terminator) == Op::Branch)
            .then(|| (graph.input(edges.terminator, 0), edges.successors[0], edges.successors[1]))
    };
    let (is_less, less, rest) = test(block).filter(|test| graph.op(test.0) == Op::Compare(Relation::Less))?;
    let [a, b] = graph.operands(is_less);
    let is_bare = graph.body(rest).next().is_none() && !graph.is_used(graph.block(rest).begin);
    let (second, if_true, if_false) = test(rest).filter(|_| is_bare && !graph.kind(a).is_floating())?;
    let [x, y] = graph.operands(second);
    let (greater, equal) = match graph.op(second) {
        Op::Compare(Relation::Less) if [x, y] == [b, a] => (if_true, if_false),
        Op::Compare(Relation::Equal) if [x, y] == [a, b] || [x, y] == [b, a] => (if_false, if_true),
        // With zero on the right, as after `compareTo`, `a > 0` has become `!(a < 1)`.
        Op::Compare(Relation::Less) if x == a && graph.as_integer(b)?.checked_add(1) == Some(graph.as_integer(y)?) => {
            (if_false, if_true)
        }
        _ => return None,
    };
    let chance = |side| graph.block(side).probability;
    let (if_less, if_equal) = (chance(less), chance(rest) * chance(equal));
    let share = if_less / (1.0 - if_equal);
    let is_worthwhile = if_equal < 0.4 && share.min(1.0 - share) >= UNPREDICTABLE;
    merge_of(graph, [less, greater]).filter(|_| is_worthwhile && !graph.is_used(graph.block(equal).begin))?;

    graph.report(Rule::TestEqualityFirst);
    graph.position = graph.position_of(graph.block(block).terminator);
    let is_equal = graph.compare(Relation::Equal, a, b);
    [block, rest].into_iter().for_each(|block| graph.unterminate(block));
    for (from, condition, sides, chance) in
        [(block, is_equal, [equal, rest], if_equal), (rest, is_less, [less, greater], share)]
    {
        graph.terminate(from, Op::Branch, &[condition]);
        for (side, chance) in sides.into_iter().zip([chance, 1.0 - chance]) {
            graph.add_edge(from, side);
            graph.set_probability(side, chance);
        }
    }
    Some(rest)
}

/// A phi, and its values for true and for false.
type Choice = (NodeId, NodeId, NodeId);

fn choices(graph: &StructuredGraph<'_>, block: BlockId, merge: BlockId) -> SmallVec<Choice, 4> {
    let [if_true, if_false] = [0, 1].map(|side| graph.predecessor_index(merge, graph.block(block).successors[side]));
    let arms = graph.phis(merge).map(|phi| (phi, graph.input(phi, if_true), graph.input(phi, if_false)));
    arms.filter(|&(_, x, y)| x != y).collect()
}

/// Each phi that the branch decides, with a node that makes its choice.
fn selections(graph: &mut StructuredGraph<'_>, block: BlockId, merge: BlockId) -> SmallVec<(NodeId, NodeId), 4> {
    let terminator = graph.block(block).terminator;
    graph.position = graph.position_of(terminator);
    let condition = graph.input(terminator, 0);
    choices(graph, block, merge).into_iter().map(|(phi, x, y)| (phi, select(graph, condition, x, y))).collect()
}

fn replace_branch(graph: &mut StructuredGraph<'_>, block: BlockId, merge: BlockId, selections: &[(NodeId, NodeId)]) {
    graph.report(Rule::ConvertBranch);
    let sides = [0, 1].map(|side| graph.block(block).successors[side]);
    for side in sides {
        graph.take_body(side).into_iter().for_each(|load| graph.push_fixed(block, load));
    }
    let edge = graph.predecessor_index(merge, sides[0]);
    selections.iter().for_each(|&(phi, value)| graph.set_input(phi, edge, value));
    graph.keep_successor(block, 0);
    graph.unterminate(sides[1]);
    graph.terminate(sides[1], Op::Return, &[NodeId::NONE]);
    absorb_successors(graph, block);
}

fn convert(graph: &mut StructuredGraph<'_>, block: BlockId, has_blend: bool) -> Option<()> {
    let (terminator, sides) = (graph.block(block).terminator, [0, 1].map(|side| graph.block(block).successors[side]));
    let (merge, condition) = (merge_of(graph, sides)?, graph.input(terminator, 0));
    let (choices, probability) = (choices(graph, block, merge), graph.block(sides[0]).probability);
    let loads = sides.iter().flat_map(|&side| graph.body(side)).count() as u32;
    let total = loads + choices.iter().map(|&(_, x, y)| 1 + cost(graph, x, 0) + cost(graph, y, 0)).sum::<u32>();
    let is_unpredictable = probability.min(1.0 - probability) >= UNPREDICTABLE;
    // A floating-point value is chosen without a branch only by a comparison of its own kind. Its operands come late,
    // so a branch on the result would find out later than this one.
    let is_tested = |phi| {
        let onward = graph.users(phi).filter(|&user| graph.op(user) == Op::Phi).flat_map(|user| graph.users(user));
        graph
            .users(phi)
            .chain(onward)
            .take(64)
            .any(|user| user != condition && matches!(graph.op(user), Op::Compare(_)))
    };
    let can_select = |&(phi, ..): &Choice| {
        let is_alike = || {
            matches!(graph.op(condition), Op::Compare(_)) && graph.kind(graph.input(condition, 0)) == graph.kind(phi)
        };
        !graph.kind(phi).is_floating() || (has_blend && is_alike() && !is_tested(phi))
    };
    if total > MAX_COST || !choices.iter().all(can_select) || (!is_unpredictable && total > 1) {
        return None;
    }
    let selections = selections(graph, block, merge);
    // A predictable branch is free, and goes only if it leaves no more than its own condition.
    let is_condition = |value| value == condition || graph.negated(value) == Some(condition);
    if is_unpredictable || selections.iter().all(|&(_, value)| is_condition(value)) {
        replace_branch(graph, block, merge, &selections);
        return Some(());
    }
    for (_, value) in selections {
        if graph.op(value) == Op::Select && !graph.is_used(value) {
            graph.delete(value);
        }
    }
    None
}
