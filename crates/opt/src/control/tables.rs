//! Turns a tree of tests of one `int` against constants, which only chooses among constants, into a look-up in a table.
//!
//! Such a tree is what is left of a search in constant data, and its branches cannot be predicted.

use sunda_ir::BinaryOp::{Max, Min, Sub};
use sunda_ir::{BlockId, ControlFlow, NodeId, Op, Rule, StructuredGraph};
use sunda_meta::{Constant, Kind};

use crate::analysis::PhaseContext;
use crate::control::simplify::simplify;

/// Fewer outcomes are left to selections.
const FEWEST_LEAVES: usize = 5;
const MAX_ENTRIES: i64 = 2048;
const MAX_ENTRIES_PER_LEAF: i64 = 64;

pub fn run(context: &mut PhaseContext<'_>) {
    let (flow, shape) = (context.flow(), context.graph.shape());
    let graph = &mut context.graph;
    for &merge in &flow.order {
        if graph.block(merge).predecessors.len() >= FEWEST_LEAVES && !flow.is_header(merge) {
            tabulate(graph, &flow, merge);
        }
    }
    if graph.shape() != shape {
        graph.remove_unreachable_blocks();
        simplify(graph);
    }
}

/// What a block's terminator tests, and the least and the greatest constant at which its outcome can change.
fn test(graph: &StructuredGraph<'_>, block: BlockId) -> Option<(NodeId, i64, i64)> {
    let terminator = graph.block(block).terminator;
    let input = *graph.inputs(terminator).first()?;
    match graph.op(terminator) {
        Op::Switch(cases) => Some((input, graph.cases(cases).first()?.0.into(), graph.cases(cases).last()?.0.into())),
        Op::Branch => {
            let (Op::Compare(relation), [x, y]) = (graph.op(input), graph.operands(input)) else { return None };
            let (key, bound) =
                graph.as_integer(y).map(|bound| (x, bound)).or(graph.as_integer(x).map(|bound| (y, bound)))?;
            // An unsigned comparison also changes at zero.
            let other = if relation == sunda_ir::Relation::Below { 0 } else { bound };
            (graph.kind(key) == Kind::Int).then_some((key, bound.min(other), bound.max(other)))
        }
        _ => None,
    }
}

/// The successor that a block of the tree takes for a key.
fn step(graph: &StructuredGraph<'_>, block: BlockId, key: i32) -> BlockId {
    let (terminator, successors) = (graph.block(block).terminator, &graph.block(block).successors);
    successors[match graph.op(terminator) {
        Op::Switch(cases) => {
            let cases = graph.cases(cases);
            cases.binary_search_by_key(&key, |case| case.0).map_or(successors.len() - 1, |at| cases[at].1 as usize)
        }
        Op::Branch => {
            let condition = graph.input(terminator, 0);
            let Op::Compare(relation) = graph.op(condition) else { unreachable!("the tree was checked") };
            let [x, y] = graph.operands(condition).map(|side| graph.as_constant(side).unwrap_or(Constant::Int(key)));
            usize::from(!relation.holds(x, y))
        }
        _ => 0,
    }]
}

fn tabulate(graph: &mut StructuredGraph<'_>, flow: &ControlFlow, merge: BlockId) -> Option<()> {
    let (root, phis) = (flow.dominator(merge), graph.phis(merge).collect::<Vec<_>>());
    let is_choice =
        |&phi: &NodeId| graph.inputs(phi).iter().all(|&it| matches!(graph.as_constant(it), Some(Constant::Int(_))));
    let (key, mut low, mut high) = test(graph, root).filter(|_| phis.iter().all(is_choice))?;
    let (mut pending, mut leaves) = (graph.block(root).successors.to_vec(), 0);
    while let Some(block) = pending.pop() {
        let own = graph.block(block);
        if block == merge {
            leaves += 1;
            continue;
        }
        if own.predecessors.len() != 1 || graph.body(block).next().is_some() || graph.is_used(own.begin) {
            return None;
        }
        if graph.op(own.terminator) != Op::Jump {
            let (_, least, greatest) = test(graph, block).filter(|test| test.0 == key)?;
            (low, high) = (low.min(least), high.max(greatest));
        }
        pending.extend(&own.successors);
    }
    // One more entry at each end stands for all the keys beyond it.
    let range = graph.range(key);
    let (low, high) = ((low - 1).clamp(range.min, range.max), (high + 1).clamp(range.min, range.max));
    if high - low >= MAX_ENTRIES.min(MAX_ENTRIES_PER_LEAF * leaves) {
        return None;
    }
    let leaf = |key: i64| {
        let path =
            std::iter::successors(Some(root), |&block| Some(step(graph, block, key as i32)).filter(|&it| it != merge));
        graph.predecessor_index(merge, path.last().unwrap_or(root))
    };
    let outcomes: Vec<_> = (low..=high).map(leaf).collect();
    graph.report(Rule::Tabulate);
    graph.position = graph.position_of(graph.block(root).terminator);
    let index = [(Max, low), (Min, high), (Sub, low)].into_iter().fold(key, |x, (op, y)| graph.binary_with(op, x, y));
    for phi in phis {
        let entries = outcomes.iter().filter_map(|&leaf| graph.as_integer(graph.input(phi, leaf)));
        let op = graph.add_lookup(entries.map(|entry| entry as i32).collect());
        let value = graph.add(op, &[index]);
        graph.replace(phi, value);
    }
    graph.unterminate(root);
    graph.jump(root, merge);
    Some(())
}
