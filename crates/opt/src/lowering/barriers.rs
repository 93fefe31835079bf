//! Tells the collector what is known of each reference store, and drops the write barriers that it does not need.

use sunda_ir::{NodeId, Op, Rule};
use sunda_meta::{Constant, ReferenceStore, WriteBarrier};

use crate::analysis::PhaseContext;

pub fn run(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    let graph = &mut context.graph;
    // The object or the reservation that the last safepoint made, at the end of each block.
    let mut newest = sunda_ir::Table::filled(graph.block_count(), NodeId::NONE);
    for &block in &flow.order {
        let mut incoming = graph.block(block).predecessors.iter().map(|&from| newest[from]);
        let mut fresh = incoming.next().filter(|&first| incoming.all(|other| other == first)).unwrap_or(NodeId::NONE);
        for index in 0..graph.block(block).body.len() {
            let node = graph.block(block).body[index];
            match graph.op(node) {
                Op::New(_) | Op::NewArray(_) | Op::Reserve(_) => fresh = node,
                Op::Store { access, has_barrier: true } => {
                    let [mut object, _, value] = graph.operands(node).map(|input| graph.original(input));
                    while object.is_some() && matches!(graph.op(object), Op::Address | Op::Carve { .. }) {
                        object = graph.input(object, 0);
                    }
                    let store = ReferenceStore {
                        is_to_new_object: object == fresh && fresh.is_some(),
                        has_permanent_value: matches!(
                            graph.as_constant(value),
                            Some(Constant::Null | Constant::Mirror(_))
                        ),
                        is_contended: false,
                    };
                    if graph.host.barrier_set().select_write_barrier(store) == WriteBarrier::None {
                        graph.report(Rule::RemoveBarrier);
                        graph.set_op(node, Op::Store { access, has_barrier: false });
                    }
                }
                op if op.is_safepoint() => fresh = NodeId::NONE,
                _ => {}
            }
        }
        newest[block] = fresh;
    }
}
