//! Takes the graph to its low stage: arrays get their addresses, and most divisions become multiplications. The
//! submodules are the phases that need that stage.

pub mod allocations;
pub mod barriers;
pub mod nulls;

use sunda_ir::{Access, BinaryOp, NodeId, Op, Place, Stage, StructuredGraph, Vector, VectorOp};
use sunda_meta::Kind;

use crate::analysis::PhaseContext;
use crate::scalar::division;

/// An index plus a positive constant did not wrap if it is in bounds. So neighbouring accesses can share one
/// sign-extended register, and keep their constants in their addresses.
fn widen_index(graph: &mut StructuredGraph<'_>, access: NodeId) {
    let (part, offset) = graph.split_offset(graph.input(access, 1));
    let is_neighbour =
        |user| graph.with_constant(user, BinaryOp::Add).is_some() || graph.op(user) == Op::Convert(Kind::Long);
    if (1..1 << 20).contains(&offset)
        && graph.range(part).min < 0
        && graph.users(part).take(32).filter(|&user| is_neighbour(user)).count() > 2
    {
        let wide = graph.convert(part, Kind::Long);
        let index = graph.binary_with(BinaryOp::Add, wide, offset);
        graph.set_input(access, 1, index);
    }
}

pub fn run(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    let graph = &mut context.graph;
    graph.stage = Stage::Low;
    division::lower(graph, &flow);
    for node in graph.node_ids() {
        graph.position = graph.position_of(node);
        match graph.op(node) {
            Op::LoopEntry | Op::Checkpoint => graph.delete(node),
            // Its loop turned out never to repeat.
            Op::Poll if flow.loop_of(graph.block_of(node)).is_none() => graph.delete(node),
            Op::Load(Access { place: Place::Element(_), .. })
            | Op::Store { access: Access { place: Place::Element(_), .. }, .. }
            | Op::StoreIf { access: Access { place: Place::Element(_), .. }, .. }
            | Op::Vector(Vector { op: VectorOp::Pointer, .. }) => {
                let address = graph.add(Op::Address, &[graph.original(graph.input(node, 0))]);
                graph.set_input(node, 0, address);
                widen_index(graph, node);
            }
            _ => {}
        }
    }
}
