//! Entering a loop nest in the middle, for OSR.
//!
//! Entered as it is, a nest would collapse into one loop around the entry. So control starts in a copy of the rest of
//! the innermost loop's iteration, and at that loop's header moves to a copy of the whole loop and of the rest of the
//! next loop's iteration, and so on outwards. The copy at level `n` holds the whole of the `n`th loop from outside.

use rustc_hash::FxHashMap;

use super::graph::Graph;
use super::{BciBlockMapping, BlockId, BlockKind};

/// How many bytes of code peeling may add.
const BUDGET: usize = 1 << 13;

/// The graph that starts at `bci`; `None` if it would be too large.
pub(super) fn enter_at(method: &BciBlockMapping, bci: u32) -> Option<Graph> {
    let starts_there = |&block: &BlockId| matches!(method[block].kind, BlockKind::Code { start, .. } if start == bci);
    let entry = method.ids().rfind(starts_there)?;

    // The highest level at which each block has a copy.
    let mut highest: Vec<u32> = Vec::with_capacity(method.blocks().len());
    for block in method.ids() {
        let inherited = |header: BlockId| highest[header.index()] + u32::from(method.loop_contains(header, entry));
        highest.push(method[block].enclosing_loop.map_or(1, inherited));
    }

    let mut graph = Graph::default();
    let mut copies = vec![(entry, highest[entry.index()])];
    let mut nodes: FxHashMap<_, u32> = [(copies[0], 0)].into_iter().collect();
    let mut added = 0;
    while let Some(&(block, level)) = copies.get(graph.nodes.len()) {
        let mut copy_of = |&target: &BlockId| {
            let copy = (target, level.min(highest[target.index()]));
            *nodes.entry(copy).or_insert_with(|| {
                copies.push(copy);
                copies.len() as u32 - 1
            })
        };
        let node = graph.add(method[block].kind, method.successors(block).iter().map(&mut copy_of));
        graph[node].exception_successor = method[block].exception_successor.as_ref().map(copy_of);
        added += if level > 1 { graph[node].weight() } else { 0 };
        if added > BUDGET {
            return None;
        }
    }
    Some(graph)
}
