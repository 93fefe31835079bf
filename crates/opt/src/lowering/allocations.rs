//! Lets objects that are made one after another, with no safepoint between them, share one bump of the thread's buffer.

use sunda_ir::{BlockId, NodeId, Op, Rule, Stamp, StructuredGraph};
use sunda_meta::layout::array;
use sunda_meta::{ClassId, Kind};

use crate::analysis::PhaseContext;

/// What one reservation takes at most.
const MAX_BYTES: u32 = 512;

/// An allocation of a known size.
#[derive(Clone, Copy)]
struct Piece {
    node: NodeId,
    class: ClassId,
    /// Of an array.
    length: NodeId,
    bytes: u32,
}

pub fn run(context: &mut PhaseContext<'_>) {
    let graph = &mut context.graph;
    for block in graph.block_ids().collect::<Vec<_>>() {
        let groups = groups(graph, block);
        if !groups.is_empty() {
            fold(graph, block, &groups);
        }
    }
}

fn piece(graph: &StructuredGraph<'_>, node: NodeId) -> Option<Piece> {
    let (class, length, bytes) = match graph.op(node) {
        Op::New(class) => (class, NodeId::NONE, graph.host.class(class).instance_bytes.into()),
        Op::NewArray(class) => {
            let (length, (element, _)) = (graph.input(node, 0), graph.host.class(class).element?);
            (class, length, array::bytes(element, graph.as_integer(length)?.try_into().ok()?))
        }
        _ => return None,
    };
    (bytes <= MAX_BYTES.into()).then_some(Piece { node, class, length, bytes: bytes as u32 })
}

fn groups(graph: &StructuredGraph<'_>, block: BlockId) -> Vec<Vec<Piece>> {
    let (mut groups, mut room) = (Vec::<Vec<Piece>>::new(), 0);
    for node in graph.body(block).filter(|&node| graph.op(node).is_safepoint()) {
        let Some(piece) = piece(graph, node) else {
            room = 0;
            continue;
        };
        if piece.bytes > room {
            groups.push(Vec::new());
            room = MAX_BYTES;
        }
        room -= piece.bytes;
        groups.last_mut().expect("one was just opened, or has room").push(piece);
    }
    groups.retain(|group| group.len() > 1);
    groups
}

fn fold(graph: &mut StructuredGraph<'_>, block: BlockId, groups: &[Vec<Piece>]) {
    let mut pieces = groups.iter().flat_map(|group| group.iter().map(move |piece| (group, piece))).peekable();
    let (mut start, mut offset) = (NodeId::NONE, 0);
    graph.report(Rule::FoldAllocations);
    for node in graph.take_body(block) {
        let Some((group, piece)) = pieces.next_if(|(_, piece)| piece.node == node) else {
            graph.push_fixed(block, node);
            continue;
        };
        graph.position = graph.position_of(node);
        if node == group[0].node {
            let op = Op::Reserve(group.iter().map(|piece| piece.bytes).sum());
            (start, offset) = (graph.append(block, op, &[graph.state(node)], Stamp::of(Kind::Int)), 0);
        }
        let op = Op::Carve { class: piece.class, offset };
        let object = graph.append(block, op, &[start, piece.length], graph.stamp(node));
        graph.replace(node, object);
        offset += piece.bytes;
    }
}
