//! The loops of a reducible graph, by Tarjan's interval analysis ("Testing flow graph reducibility", 1974).
//!
//! Inner loops are found first and collapsed into their headers, so each edge is followed once.

use petgraph::visit::{DfsPostOrder, Walker};

use super::BlockId;
use super::graph::{Graph, Predecessors};

const UNREACHED: u32 = u32::MAX;

pub(super) struct LoopNest {
    reverse_postorder: Vec<u32>,
    nodes: Vec<Member>,
}

#[derive(Clone, Copy)]
struct Member {
    /// The position in reverse postorder.
    rank: u32,
    parent: Option<u32>,
    /// Leads to the header of the outermost loop found so far around this node.
    representative: u32,
    /// For a header, the nodes in its loop. Otherwise 1.
    size: u32,
}

impl LoopNest {
    /// `None` if a loop has several entries, or is entered at a dispatch block.
    pub fn find(graph: &Graph, predecessors: &Predecessors) -> Option<LoopNest> {
        let mut reverse_postorder = Vec::with_capacity(graph.nodes.len());
        match graph.nodes.len() {
            1 => reverse_postorder.push(graph.entry),
            _ => reverse_postorder.extend(DfsPostOrder::new(graph, graph.entry).iter(graph)),
        }
        reverse_postorder.reverse();
        let member = |node| Member { rank: UNREACHED, parent: None, representative: node, size: 1 };
        let mut nest = LoopNest { reverse_postorder, nodes: (0..graph.nodes.len() as u32).map(member).collect() };
        for (rank, &node) in nest.reverse_postorder.iter().enumerate() {
            nest.nodes[node as usize].rank = rank as u32;
        }

        let mut pending: Vec<u32> = Vec::new();
        for rank in (0..nest.reverse_postorder.len() as u32).rev() {
            let header = nest.reverse_postorder[rank as usize];
            let is_latch = |&&source: &&u32| (rank..UNREACHED).contains(&nest.nodes[source as usize].rank);
            pending.extend(predecessors.of_node(header).iter().filter(is_latch));
            if !pending.is_empty() && graph[header].is_dispatch() {
                return None;
            }
            while let Some(node) = pending.pop() {
                let node = nest.representative(node);
                let member = &mut nest.nodes[node as usize];
                if node == header || member.rank == UNREACHED {
                    continue;
                }
                // A path from the entry gets here without passing the header.
                if member.rank < rank {
                    return None;
                }
                (member.parent, member.representative) = (Some(header), header);
                nest.nodes[header as usize].size += nest.size(node);
                pending.extend(predecessors.of_node(node));
            }
        }
        Some(nest)
    }

    fn representative(&mut self, mut node: u32) -> u32 {
        loop {
            let next = self.nodes[node as usize].representative;
            if next == node {
                return node;
            }
            self.nodes[node as usize].representative = self.nodes[next as usize].representative;
            node = self.nodes[node as usize].representative;
        }
    }

    pub fn is_reached(&self, node: u32) -> bool {
        self.nodes[node as usize].rank != UNREACHED
    }

    pub fn parent(&self, node: u32) -> Option<u32> {
        self.nodes[node as usize].parent
    }

    pub fn size(&self, node: u32) -> u32 {
        self.nodes[node as usize].size
    }

    /// The reached nodes with each loop gathered behind its header, and each node's position among them.
    pub fn contiguous_order(&self) -> (Vec<u32>, Vec<BlockId>) {
        let mut order = vec![0; self.reverse_postorder.len()];
        let mut ids = vec![BlockId(UNREACHED); self.nodes.len()];
        // The next free position in each loop, and last that outside all loops.
        let mut cursors = vec![0; self.nodes.len() + 1];
        for &node in &self.reverse_postorder {
            let cursor = &mut cursors[self.parent(node).map_or(self.nodes.len(), |header| header as usize)];
            let position = std::mem::replace(cursor, *cursor + self.size(node));
            cursors[node as usize] = position + 1;
            (order[position as usize], ids[node as usize]) = (node, BlockId(position));
        }
        (order, ids)
    }
}
