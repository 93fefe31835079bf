//! A method's control flow graph, in the form in which the optimizer's parser walks it.
//!
//! The graph is reducible, and holds only what its entry reaches. Blocks are numbered in a reverse postorder in which
//! each loop is contiguous and starts with its header; so an edge to the same or a lower number is a back edge. One
//! bytecode index may lie in several blocks: subroutines are inlined, and irreducible loops and OSR entries are peeled.

mod discovery;
mod graph;
mod irreducible;
mod loops;
mod peeling;

use std::ops::{Index, Range};

use sunda_classfile::{Code, ConstantPool};

use crate::{BytecodeError, BytecodeStream, Fault, Instruction};
use graph::{Graph, Predecessors};
use loops::LoopNest;

/// A block's position in the order. The entry is block 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub u32);

impl BlockId {
    pub const ENTRY: BlockId = BlockId(0);

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    /// The instructions in `start..end`, which the same handlers cover.
    ///
    /// The successors of an `if` are the target and then the next instruction; of a switch, each case and then the
    /// default. `jsr` and `ret` have one each, like `goto`.
    Code { start: u32, end: u32 },
    /// Tests an exception against this entry of the exception table. The successors are its handler and then, unless it
    /// catches everything or is the last to apply, the next dispatch block. Never a loop header.
    Dispatch { handler: u16 },
    /// Chooses which successor the [`Selector`](BlockKind::Selector) that follows will take.
    SetSelector { value: u32 },
    /// The one header of what was a loop with many entries, which are its successors. Each of its predecessors is a
    /// [`SetSelector`](BlockKind::SetSelector), whose frame has the shape that the chosen entry expects.
    Selector,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub kind: BlockKind,
    /// The first dispatch block, for code that has a handler and [can throw](crate::BytecodeStream::can_throw).
    pub exception_successor: Option<BlockId>,
    /// The edges from earlier blocks, a repeated successor counting each time. Entering the method is one of block 0's.
    pub forward_edges: u32,
    pub back_edges: u32,
    /// For a loop header, the last block of its loop.
    pub loop_end: Option<BlockId>,
    /// The header of the innermost loop around this block. For a header, that is the loop around its own.
    pub enclosing_loop: Option<BlockId>,
    /// How many loops hold this block, its own included.
    pub loop_depth: u32,
    successors: Range<u32>,
    predecessors: Range<u32>,
}

impl Block {
    pub fn is_loop_header(&self) -> bool {
        self.loop_end.is_some()
    }
}

/// The blocks of one method.
#[derive(Clone, Debug)]
pub struct BciBlockMapping {
    blocks: Vec<Block>,
    edges: Vec<BlockId>,
}

impl BciBlockMapping {
    /// Maps the code that is reached from `entry_bci`, which is zero unless it is entered by OSR.
    ///
    /// For OSR, the rest of the current iteration of each loop around the entry is peeled, so that the loops keep their
    /// headers and their nesting. An entry within a subroutine is refused.
    pub fn build(code: &Code, pool: &ConstantPool, entry_bci: u32) -> Result<BciBlockMapping, BytecodeError> {
        if entry_bci == 0
            && let Some(mapping) = Self::of_one_block(code)
        {
            return Ok(mapping);
        }
        let discovery = discovery::Discovery::new(code, pool, entry_bci)?;
        let mut graph = discovery.graph_from(0)?;
        if entry_bci != 0 {
            discovery.check_entry(&graph, entry_bci)?;
            let whole = Self::order(graph, code).map_err(|fault| fault.at(0))?;
            graph = peeling::enter_at(&whole, entry_bci).map_or_else(|| discovery.graph_from(entry_bci), Ok)?;
        }
        Self::order(graph, code).map_err(|fault| fault.at(entry_bci))
    }

    /// Most methods that are inlined have no jump and no handler.
    fn of_one_block(code: &Code) -> Option<BciBlockMapping> {
        let mut stream = BytecodeStream::new(&code.bytes);
        let is_straight = code.handlers.is_empty()
            && matches!(stream.find(Instruction::ends_block)?, Instruction::Return(_) | Instruction::Throw);
        is_straight.then(|| {
            let block = Block {
                kind: BlockKind::Code { start: 0, end: stream.next_bci() },
                exception_successor: None,
                forward_edges: 1,
                back_edges: 0,
                loop_end: None,
                enclosing_loop: None,
                loop_depth: 0,
                successors: 0..0,
                predecessors: 0..0,
            };
            BciBlockMapping { blocks: vec![block], edges: Vec::new() }
        })
    }

    fn order(mut graph: Graph, code: &Code) -> Result<BciBlockMapping, Fault> {
        let mut predecessors = Predecessors::of(&graph);
        let nest = match LoopNest::find(&graph, &predecessors) {
            Some(nest) => nest,
            None => {
                irreducible::make_reducible(&mut graph, code.bytes.len())?;
                predecessors = Predecessors::of(&graph);
                LoopNest::find(&graph, &predecessors).expect("every loop now has one entry")
            }
        };
        let (order, ids) = nest.contiguous_order();
        let id = |node: u32| ids[node as usize];
        let mut mapping = BciBlockMapping { blocks: Vec::with_capacity(order.len()), edges: Vec::new() };
        mapping.edges.reserve(2 * predecessors.edge_count());
        for node in order {
            let successors = mapping.add_edges(graph[node].successors.iter().copied().map(id));
            let reached = predecessors.of_node(node).iter().filter(|&&each| nest.is_reached(each));
            let incoming = mapping.add_edges(reached.copied().map(id));
            let back_edges = mapping.slice(&incoming).iter().filter(|&&from| from >= id(node)).count() as u32;
            let enclosing_loop = nest.parent(node).map(id);
            let loop_end = (back_edges != 0).then(|| BlockId(id(node).0 + nest.size(node) - 1));
            mapping.blocks.push(Block {
                kind: graph[node].kind,
                exception_successor: graph[node].exception_successor.map(id),
                forward_edges: incoming.len() as u32 - back_edges + u32::from(node == graph.entry),
                back_edges,
                loop_end,
                enclosing_loop,
                loop_depth: enclosing_loop.map_or(0, |header| mapping[header].loop_depth) + u32::from(back_edges != 0),
                successors,
                predecessors: incoming,
            });
        }
        Ok(mapping)
    }

    fn add_edges(&mut self, blocks: impl Iterator<Item = BlockId>) -> Range<u32> {
        let start = self.edges.len() as u32;
        self.edges.extend(blocks);
        start..self.edges.len() as u32
    }

    #[inline]
    fn slice(&self, range: &Range<u32>) -> &[BlockId] {
        &self.edges[range.start as usize..range.end as usize]
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// In the order that the block's [kind](BlockKind) gives, without the exception successor.
    #[inline]
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        self.slice(&self[block].successors)
    }

    /// Like [`successors`](Self::successors), but a block that sets a selector leads straight to the one that it chooses.
    /// An analysis that follows these never mixes the frames of a loop's several entries.
    #[inline]
    pub fn chosen_successors(&self, block: BlockId) -> &[BlockId] {
        match self[block].kind {
            BlockKind::SetSelector { value } => &self.successors(self.successors(block)[0])[value as usize..][..1],
            _ => self.successors(block),
        }
    }

    /// The source of each edge, exceptional ones included, in no particular order.
    #[inline]
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        self.slice(&self[block].predecessors)
    }

    /// Whether `header` heads a loop that holds `block`.
    pub fn loop_contains(&self, header: BlockId, block: BlockId) -> bool {
        self[header].loop_end.is_some_and(|end| (header..=end).contains(&block))
    }

    /// The header of the innermost loop that holds `block`, which may be that block.
    pub fn innermost_loop(&self, block: BlockId) -> Option<BlockId> {
        if self[block].is_loop_header() { Some(block) } else { self[block].enclosing_loop }
    }

    pub fn has_loops(&self) -> bool {
        self.blocks.iter().any(Block::is_loop_header)
    }
}

impl Index<BlockId> for BciBlockMapping {
    type Output = Block;

    #[inline]
    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}
