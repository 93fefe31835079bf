//! Merges the bounds checks in a block whose indices differ by constants, as unrolling leaves them, into one check.
//!
//! That takes the first one's place, and so may fail earlier than any of them would. Baseline code then goes on from
//! there, throws where it should, and the checks are not merged again.

use rustc_hash::FxHashMap;
use sunda_ir::BinaryOp::{Add, And};
use sunda_ir::{BlockId, NodeId, Op, Place, Relation, Rule, StructuredGraph};
use sunda_meta::{Fault, Kind, Reason, Speculation};

use crate::analysis::PhaseContext;

/// The checks of `base + offset` against one length. Constant indices have no base.
struct Group {
    base: NodeId,
    length: NodeId,
    guards: Vec<NodeId>,
    lowest: i64,
    highest: i64,
}

pub fn run(context: &mut PhaseContext<'_>) {
    let graph = &mut context.graph;
    for block in graph.block_ids().collect::<Vec<_>>() {
        let (mut groups, mut numbers) = (Vec::<Group>::new(), FxHashMap::default());
        for (guard, (base, offset), length) in graph.body(block).filter_map(|node| as_bounds_check(graph, node)) {
            let number = *numbers.entry((base, length)).or_insert_with(|| {
                groups.push(Group { base, length, guards: Vec::new(), lowest: offset, highest: offset });
                groups.len() - 1
            });
            let group = &mut groups[number];
            group.guards.push(guard);
            (group.lowest, group.highest) = (group.lowest.min(offset), group.highest.max(offset));
        }
        groups.iter().filter(|group| group.guards.len() > 1).for_each(|group| merge(graph, block, group));
    }
}

/// An index as a base, which a constant lacks, and an offset.
pub fn split_index(graph: &StructuredGraph<'_>, index: NodeId) -> (NodeId, i64) {
    graph.as_integer(index).map_or_else(|| graph.split_offset(index), |constant| (NodeId::NONE, constant))
}

fn as_bounds_check(graph: &StructuredGraph<'_>, node: NodeId) -> Option<(NodeId, (NodeId, i64), NodeId)> {
    let Op::Guard { expected: true, speculation } = graph.op(node) else { return None };
    let (condition, is_bounds) = (graph.input(node, 0), speculation.reason == Reason::Fault(Fault::IndexOutOfBounds));
    let [index, length] = graph.operands(condition);
    let is_below = graph.op(condition) == Op::Compare(Relation::Below) && graph.kind(index) == Kind::Int;
    (is_bounds && is_below && graph.range(length).min >= 0).then(|| (node, split_index(graph, index), length))
}

fn merge(
    graph: &mut StructuredGraph<'_>,
    block: BlockId,
    &Group { base, length, ref guards, lowest, highest }: &Group,
) {
    let Op::Guard { speculation: Speculation { position, .. }, .. } = graph.op(guards[0]) else { return };
    let has_failed = graph.host.failures(position.method).contains(&(position.bci, Reason::MergedRange));
    if has_failed || highest - lowest >= i64::from(i32::MAX) || (base.is_none() && lowest < 0) {
        return;
    }
    graph.report(Rule::MergeRanges);
    graph.position = position;
    let first = base.some().map(|base| graph.binary_with(Add, base, lowest));
    let (last, limit) = match first {
        None => (graph.int(highest as i32), length),
        // The sum of two numbers below 2^31 does not wrap as an unsigned one.
        Some(first) if graph.range(first).min >= 0 => (graph.binary_with(Add, base, highest), length),
        Some(first) => {
            let wide = graph.convert(first, Kind::Long);
            let unsigned = graph.binary_with(And, wide, u32::MAX.into());
            (graph.binary_with(Add, unsigned, highest - lowest), graph.convert(length, Kind::Long))
        }
    };
    let condition = graph.compare(Relation::Below, last, limit);
    let speculation = Speculation { position, reason: Reason::MergedRange };
    graph.set_op(guards[0], Op::Guard { expected: true, speculation });
    graph.set_input(guards[0], 0, condition);
    guards[1..].iter().for_each(|&guard| graph.replace(guard, guards[0]));

    // An index that is plainly not negative lets the offsets go into the addresses.
    let Some(first) = first.filter(|_| graph.range(base).min < 0) else { return };
    let start = graph.binary_with(And, first, i32::MAX.into());
    for node in graph.body(block).skip_while(|&node| node != guards[0]).collect::<Vec<_>>() {
        if let Op::Load(access) | Op::Store { access, .. } = graph.op(node)
            && matches!(access.place, Place::Element(_))
            && let (own, offset) = split_index(graph, graph.input(node, 1))
            && own == base
            && (lowest..=highest).contains(&offset)
        {
            let index = graph.binary_with(Add, start, offset - lowest);
            graph.set_input(node, 1, index);
        }
    }
}
