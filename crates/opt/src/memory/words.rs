//! Reads and writes a word at once where the program assembles it from the bytes of an array, or takes it apart, in
//! either byte order.

mod loads;
mod stores;

use sunda_ir::{Access, NodeId, Op, Place, StructuredGraph};
use sunda_meta::Kind;

use crate::analysis::PhaseContext;
use crate::control::ranges::split_index;
use crate::control::simplify::remove_dead_code;

const BYTES: Place = Place::Element(Kind::Byte);

pub fn run(context: &mut PhaseContext<'_>) {
    let graph = &mut context.graph;
    let has_several = |graph: &StructuredGraph<'_>, block, is_wanted: fn(Op) -> bool| {
        graph.body(block).filter(|&node| is_wanted(graph.op(node))).nth(1).is_some()
    };
    let mut readers = Vec::new();
    for block in graph.block_ids().collect::<Vec<_>>() {
        if has_several(
            graph,
            block,
            |op| matches!(op, Op::Store { access, .. } if access == Access::element(Kind::Byte)),
        ) {
            stores::join(graph, block);
        }
        if has_several(graph, block, |op| op == Op::Load(Access::element(Kind::Byte))) {
            readers.push(block);
        }
    }
    if !readers.is_empty() {
        // The states of checks that are gone still count as uses.
        remove_dead_code(graph);
        if readers.into_iter().filter(|&block| loads::join(graph, block)).count() > 0 {
            remove_dead_code(graph);
        }
    }
}

/// The access to this many bytes.
fn word(bytes: usize, is_signed: bool) -> Access {
    let kind = match bytes {
        2 if is_signed => Kind::Short,
        2 => Kind::Char,
        4 => Kind::Int,
        _ => Kind::Long,
    };
    Access { place: BYTES, kind, volatile: false }
}

/// If each access is to the element after that of the one before it, 1; if to the one before, -1.
fn direction(graph: &StructuredGraph<'_>, accesses: &[NodeId]) -> Option<i64> {
    let element = |node| (graph.original(graph.input(node, 0)), split_index(graph, graph.input(node, 1)));
    let (array, (base, first)) = element(accesses[0]);
    [1, -1]
        .into_iter()
        .find(|step| accesses.iter().zip(0..).all(|(&node, at)| element(node) == (array, (base, first + step * at))))
}
