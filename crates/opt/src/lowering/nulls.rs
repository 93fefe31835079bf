//! Drops a null check where the next check fails for null anyway, which needs no signal handler.
//! Null has memory, all zeros: its class word is no class's, its length is 0, and its fields are null.
//!
//! The later guard then deoptimizes to the same state, and baseline code throws where it should.

use smallvec::SmallVec;
use sunda_ir::{BlockId, NodeId, Op, Place, Relation, Rule, Stamp, StructuredGraph};
use sunda_meta::layout::NULL_BYTES;
use sunda_meta::{Constant, Fault, Kind, Reason};

use crate::analysis::PhaseContext;

/// How many fixed nodes may lie between the two checks, and how many uses of the object are looked at.
const MAX_DISTANCE: usize = 8;
const MAX_USES: usize = 256;

pub fn run(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    let graph = &mut context.graph;
    for &block in &flow.order {
        for index in 0..graph.block(block).body.len() {
            let guard = graph.block(block).body[index];
            let Some(cover) = find_cover(graph, block, index).filter(|_| has_harmless_uses(graph, guard)) else {
                continue;
            };
            graph.report(Rule::CoverNullCheck);
            if let Cover::Side(side) = cover {
                let (op, inputs, rest) = (graph.op(guard), graph.operands::<2>(guard), graph.take_body(side));
                graph.position = graph.position_of(guard);
                graph.append(side, op, &inputs, Stamp::Void);
                rest.into_iter().for_each(|node| graph.push_fixed(side, node));
            }
            // It stays as an anchor.
            graph.delete(guard);
            graph.set_op(guard, Op::Begin);
        }
    }
}

enum Cover {
    Guard,
    /// The branch at the block's end sends null to this side, which alone needs the check.
    Side(BlockId),
}

/// What takes over, if the node at this place in a block is a null check.
fn find_cover(graph: &StructuredGraph<'_>, block: BlockId, index: usize) -> Option<Cover> {
    let (edges, guard) = (graph.block(block), graph.block(block).body[index]);
    let Op::Guard { expected: false, speculation } = graph.op(guard) else { return None };
    let [object, null] = graph.operands(graph.input(guard, 0));
    (speculation.reason == Reason::Fault(Fault::NullPointer)
        && graph.as_constant(null.some()?) == Some(Constant::Null))
    .then_some(())?;
    // The values that are zero if the object is null.
    let mut zeros: SmallVec<NodeId, 4> = SmallVec::from([graph.original(object)]);
    let later = edges.body[index + 1..].iter().copied().filter(|&node| !graph.is_dead(node));
    for node in later.chain([edges.terminator]).take(MAX_DISTANCE) {
        match graph.op(node) {
            Op::Begin => {}
            Op::Load(access) if !access.volatile => match access.place {
                Place::Static { .. } => {}
                Place::Field { .. } if !zeros.contains(&graph.original(graph.input(node, 0))) => {}
                Place::Field { offset, .. } if offset < NULL_BYTES => zeros.push(node),
                _ => return None,
            },
            Op::Guard { expected, .. } if graph.state(node) == graph.state(guard) => {
                if outcome(graph, graph.input(node, 0), &zeros) == Some(!expected) {
                    return Some(Cover::Guard);
                }
            }
            Op::Branch => {
                let side = edges.successors[usize::from(!outcome(graph, graph.input(node, 0), &zeros)?)];
                return (graph.block(side).probability < 0.7).then_some(Cover::Side(side));
            }
            _ => return None,
        }
    }
    None
}

/// That of a condition, if these values decide it by being zero.
fn outcome(graph: &StructuredGraph<'_>, condition: NodeId, zeros: &[NodeId]) -> Option<bool> {
    let [x, y] = graph.operands(condition);
    let is_zero = |node| zeros.contains(&graph.original(node));
    match graph.op(condition) {
        Op::InstanceOf(test) if test.exact && !test.null_passes && is_zero(x) => Some(false),
        Op::Compare(Relation::Equal) if is_zero(x) && graph.as_constant(y) == Some(Constant::Null) => Some(true),
        Op::Compare(Relation::Below) if graph.op(y) == Op::ArrayLength && is_zero(graph.input(y, 0)) => Some(false),
        _ => None,
    }
}

/// Whether no pure operation that takes the object to be checked reads beyond its own memory. One could be scheduled
/// before the later check.
fn has_harmless_uses(graph: &StructuredGraph<'_>, guard: NodeId) -> bool {
    let (mut pending, mut count): (SmallVec<_, 8>, _) =
        (SmallVec::from([graph.original(graph.input(graph.input(guard, 0), 0))]), 0);
    while let Some(node) = pending.pop() {
        for user in graph.users(node) {
            count += 1;
            match graph.op(user) {
                _ if count > MAX_USES => return false,
                Op::InstanceOf(test) if !test.exact => return false,
                Op::Pi(_) | Op::Select if graph.kind(user) == Kind::Reference => pending.push(user),
                Op::Storable | Op::MirrorOf | Op::Captured { .. } => return false,
                _ => {}
            }
        }
    }
    true
}
