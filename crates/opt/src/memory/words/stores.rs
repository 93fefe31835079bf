//! Finds the stores that put the bytes of one value, or constants, into adjacent elements.

use sunda_ir::BinaryOp::{And, Shr, Ushr};
use sunda_ir::{Access, BlockId, NodeId, Op, Rule, StructuredGraph, UnaryOp};
use sunda_meta::Kind;

use super::{BYTES, direction, word};

pub fn join(graph: &mut StructuredGraph<'_>, block: BlockId) {
    let mut run = Vec::new();
    for node in graph.body(block).collect::<Vec<_>>() {
        match graph.op(node) {
            Op::Store { access, .. } if access == Access::element(Kind::Byte) => run.push(node),
            // A store may be put off past what can neither see it nor stop the code.
            Op::Begin | Op::Checkpoint => {}
            Op::Load(access) | Op::Store { access, .. } if access.place != BYTES && !access.volatile => {}
            _ => join_run(graph, &std::mem::take(&mut run)),
        }
    }
    join_run(graph, &run);
}

fn join_run(graph: &mut StructuredGraph<'_>, mut run: &[NodeId]) {
    while !run.is_empty() {
        let joined =
            [8, 4, 2].into_iter().find(|&count| run.get(..count).and_then(|stores| replace(graph, stores)).is_some());
        run = &run[joined.unwrap_or(1)..];
    }
}

/// The value of which a store writes a byte, and the number of bits below that.
fn slice_of(graph: &StructuredGraph<'_>, store: NodeId) -> (NodeId, i64) {
    let mut value = graph.input(store, 2);
    loop {
        let [x, y] = graph.operands(value);
        match (graph.op(value), y.some().and_then(|y| graph.as_integer(y))) {
            (Op::Convert(Kind::Byte | Kind::Int), _) if !graph.kind(x).is_floating() => value = x,
            (Op::Binary(And), Some(mask)) if mask & 0xff == 0xff => value = x,
            (Op::Binary(Shr | Ushr), Some(count)) if (0..=i64::from(graph.range(x).bits()) - 8).contains(&count) => {
                return (x, count);
            }
            _ => return (value, 0),
        }
    }
}

/// The word that stores to ascending elements write.
fn value_of(graph: &mut StructuredGraph<'_>, stores: &[NodeId], kind: Kind) -> Option<NodeId> {
    let constant = stores
        .iter()
        .rev()
        .try_fold(0, |high, &store| Some(high << 8 | graph.as_integer(graph.input(store, 2))? & 0xff));
    if let Some(constant) = constant {
        return Some(graph.integer(kind.stack_kind(), constant));
    }
    let (whole, first) = slice_of(graph, stores[0]);
    let fits =
        |step: &i64| stores.iter().zip(0..).all(|(&store, at)| slice_of(graph, store) == (whole, first + step * at));
    let (step, bits) = ([8, -8].into_iter().find(fits)?, 8 * stores.len() as i64);
    let shifted = graph.binary_with(Ushr, whole, if step > 0 { first } else { first + 8 - bits });
    let value = graph.convert(shifted, kind.stack_kind());
    if step > 0 {
        return Some(value);
    }
    let reversed = graph.unary(UnaryOp::ReverseBytes, value);
    Some(graph.binary_with(Ushr, reversed, (32 - bits).max(0)))
}

fn replace(graph: &mut StructuredGraph<'_>, stores: &[NodeId]) -> Option<()> {
    let (step, access, (&last, earlier)) = (direction(graph, stores)?, word(stores.len(), true), stores.split_last()?);
    let mut ascending = stores.to_vec();
    if step < 0 {
        ascending.reverse();
    }
    graph.position = graph.position_of(last);
    let value = value_of(graph, &ascending, access.kind)?;
    let value = graph.convert(value, access.kind);
    graph.report(Rule::JoinStores);
    graph.set_op(last, Op::Store { access, has_barrier: false });
    graph.set_input(last, 1, graph.input(ascending[0], 1));
    graph.set_input(last, 2, value);
    earlier.iter().for_each(|&store| graph.delete(store));
    Some(())
}
