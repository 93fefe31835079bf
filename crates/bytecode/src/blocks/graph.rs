//! The control flow graph while it is still unordered and may be edited.

use std::ops::{Index, IndexMut};

use fixedbitset::FixedBitSet;
use petgraph::visit::{GraphBase, IntoNeighbors, Visitable};
use smallvec::SmallVec;

use super::BlockKind;

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub kind: BlockKind,
    pub successors: SmallVec<u32, 4>,
    pub exception_successor: Option<u32>,
}

type Edges<'a> = std::iter::Chain<std::option::IntoIter<u32>, std::iter::Copied<std::slice::Iter<'a, u32>>>;

impl Node {
    /// The target of each edge, the exceptional one first.
    pub fn edges(&self) -> Edges<'_> {
        self.exception_successor.into_iter().chain(self.successors.iter().copied())
    }

    pub fn edges_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.exception_successor.iter_mut().chain(&mut self.successors)
    }

    /// What a copy costs, in bytes of code.
    pub fn weight(&self) -> usize {
        match self.kind {
            BlockKind::Code { start, end } => (end - start) as usize,
            _ => 1,
        }
    }

    pub fn is_dispatch(&self) -> bool {
        matches!(self.kind, BlockKind::Dispatch { .. })
    }
}

#[derive(Debug, Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub entry: u32,
}

impl Graph {
    pub fn add(&mut self, kind: BlockKind, successors: impl IntoIterator<Item = u32>) -> u32 {
        self.nodes.push(Node { kind, successors: successors.into_iter().collect(), exception_successor: None });
        self.nodes.len() as u32 - 1
    }
}

impl Index<u32> for Graph {
    type Output = Node;

    fn index(&self, node: u32) -> &Node {
        &self.nodes[node as usize]
    }
}

impl IndexMut<u32> for Graph {
    fn index_mut(&mut self, node: u32) -> &mut Node {
        &mut self.nodes[node as usize]
    }
}

impl GraphBase for Graph {
    type NodeId = u32;
    type EdgeId = ();
}

impl Visitable for Graph {
    type Map = FixedBitSet;

    fn visit_map(&self) -> FixedBitSet {
        FixedBitSet::with_capacity(self.nodes.len())
    }

    fn reset_map(&self, map: &mut FixedBitSet) {
        *map = self.visit_map();
    }
}

impl<'a> IntoNeighbors for &'a Graph {
    type Neighbors = std::iter::Rev<Edges<'a>>;

    /// In the order that makes a reverse postorder follow the code: the next instruction first, and handlers last.
    fn neighbors(self, node: u32) -> Self::Neighbors {
        self[node].edges().rev()
    }
}

/// The source of each edge, by its target.
pub(super) struct Predecessors {
    starts: Vec<u32>,
    sources: Vec<u32>,
}

impl Predecessors {
    pub fn of(graph: &Graph) -> Predecessors {
        let mut starts = vec![0; graph.nodes.len() + 1];
        graph.nodes.iter().flat_map(Node::edges).for_each(|target| starts[target as usize] += 1);
        (1..starts.len()).for_each(|node| starts[node] += starts[node - 1]);
        let mut sources = vec![0; starts[graph.nodes.len()] as usize];
        for (source, node) in graph.nodes.iter().enumerate().rev() {
            for target in node.edges() {
                starts[target as usize] -= 1;
                sources[starts[target as usize] as usize] = source as u32;
            }
        }
        Predecessors { starts, sources }
    }

    pub fn of_node(&self, node: u32) -> &[u32] {
        &self.sources[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    pub fn edge_count(&self) -> usize {
        self.sources.len()
    }
}
