//! Blocks, and the edits that keep control flow well formed.
//!
//! No edge is critical: a block with several predecessors is reached by `Jump`s only. Every loop is natural, and its
//! header has two predecessors, the entry and then the one back edge.

use smallvec::SmallVec;

use crate::{BlockId, Id, NodeId, Op, Stamp, StructuredGraph};

#[derive(Clone, Debug)]
pub struct Block {
    pub begin: NodeId,
    /// This and `body` may list dead nodes.
    pub phis: SmallVec<NodeId, 4>,
    pub body: Vec<NodeId>,
    pub terminator: NodeId,
    pub predecessors: SmallVec<BlockId, 2>,
    pub successors: SmallVec<BlockId, 2>,
    /// The chance that a predecessor with several successors comes here.
    pub probability: f32,
}

impl StructuredGraph<'_> {
    pub fn entry(&self) -> BlockId {
        BlockId::new(0)
    }

    pub fn add_block(&mut self) -> BlockId {
        let begin = self.create(Op::Begin, &[], Stamp::Void);
        let block = self.blocks.push(Block {
            begin,
            phis: SmallVec::new(),
            body: Vec::new(),
            terminator: NodeId::NONE,
            predecessors: SmallVec::new(),
            successors: SmallVec::new(),
            probability: 1.0,
        });
        self.set_block(begin, block);
        self.shape += 1;
        block
    }

    #[inline]
    pub fn block(&self, block: BlockId) -> &Block {
        &self.blocks[block]
    }

    /// One more than the largest id.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The blocks that have not been deleted, in no useful order.
    pub fn block_ids(&self) -> impl Iterator<Item = BlockId> + '_ {
        self.blocks.ids().filter(|&block| self.is_block_alive(block))
    }

    pub fn is_block_alive(&self, block: BlockId) -> bool {
        self.blocks[block].begin.is_some()
    }

    /// Changes whenever blocks, edges or their probabilities do.
    pub fn shape(&self) -> u32 {
        self.shape
    }

    /// The live phis of a block.
    pub fn phis(&self, block: BlockId) -> impl DoubleEndedIterator<Item = NodeId> + '_ {
        self.blocks[block].phis.iter().copied().filter(|&phi| !self.is_dead(phi))
    }

    /// The live nodes between a block's phis and its terminator.
    pub fn body(&self, block: BlockId) -> impl DoubleEndedIterator<Item = NodeId> + '_ {
        self.blocks[block].body.iter().copied().filter(|&node| !self.is_dead(node))
    }

    /// All live nodes of a block, in order.
    pub fn fixed_nodes(&self, block: BlockId) -> impl DoubleEndedIterator<Item = NodeId> + '_ {
        let Block { begin, terminator, .. } = self.blocks[block];
        [begin].into_iter().chain(self.phis(block)).chain(self.body(block)).chain(terminator.some())
    }

    /// Keys in ascending order, each with the index of its successor.
    pub fn cases(&self, switch: u32) -> &[(i32, u32)] {
        &self.switches[switch as usize]
    }

    pub fn add_switch(&mut self, cases: Vec<(i32, u32)>) -> Op {
        self.switches.push(cases);
        Op::Switch(self.switches.len() as u32 - 1)
    }

    pub fn lookup(&self, table: u32) -> &[i32] {
        &self.lookups[table as usize].0
    }

    pub fn add_lookup(&mut self, entries: Vec<i32>) -> Op {
        let (min, max) =
            entries.iter().fold((i32::MAX, i32::MIN), |(min, max), &entry| (min.min(entry), max.max(entry)));
        self.lookups.push((entries, crate::IntegerStamp::range(sunda_meta::Kind::Int, min.into(), max.into())));
        Op::Lookup(self.lookups.len() as u32 - 1)
    }

    pub fn add_phi(&mut self, block: BlockId, inputs: &[NodeId], stamp: Stamp) -> NodeId {
        let phi = self.create(Op::Phi, inputs, stamp);
        self.set_block(phi, block);
        self.blocks[block].phis.push(phi);
        self.changed.push(phi);
        phi
    }

    /// Adds a fixed node to the end of a block's body.
    pub fn append(&mut self, block: BlockId, op: Op, inputs: &[NodeId], stamp: Stamp) -> NodeId {
        let node = self.create(op, inputs, stamp);
        self.push_fixed(block, node);
        node
    }

    /// Appends a node that no block lists.
    pub fn push_fixed(&mut self, block: BlockId, node: NodeId) {
        self.set_block(node, block);
        self.blocks[block].body.push(node);
    }

    /// Empties a block's body, so that it can be rebuilt with [`push_fixed`](Self::push_fixed).
    pub fn take_body(&mut self, block: BlockId) -> Vec<NodeId> {
        let capacity = self.blocks[block].body.len();
        let mut body = std::mem::replace(&mut self.blocks[block].body, Vec::with_capacity(capacity));
        body.retain(|&node| !self.is_dead(node));
        body
    }

    /// Ends a block that has no terminator. Successors are added to it afterwards.
    pub fn terminate(&mut self, block: BlockId, op: Op, inputs: &[NodeId]) -> NodeId {
        debug_assert!(self.blocks[block].terminator.is_none());
        let node = self.create(op, inputs, Stamp::Void);
        self.set_block(node, block);
        self.blocks[block].terminator = node;
        self.changed.push(node);
        node
    }

    /// The caller gives the target's phis their new inputs.
    pub fn add_edge(&mut self, from: BlockId, to: BlockId) {
        self.blocks[from].successors.push(to);
        self.blocks[to].predecessors.push(from);
        self.shape += 1;
    }

    /// A new block that follows a split.
    pub fn add_successor(&mut self, from: BlockId, probability: f32) -> BlockId {
        let block = self.add_block();
        self.add_edge(from, block);
        self.blocks[block].probability = probability;
        block
    }

    pub fn set_probability(&mut self, block: BlockId, probability: f32) {
        self.blocks[block].probability = probability;
        self.shape += 1;
    }

    pub fn jump(&mut self, from: BlockId, to: BlockId) {
        self.terminate(from, Op::Jump, &[]);
        self.add_edge(from, to);
    }

    /// Ends a block with a branch to two new blocks, for true and for false.
    pub fn branch(&mut self, from: BlockId, condition: NodeId, probability: f32) -> [BlockId; 2] {
        self.terminate(from, Op::Branch, &[condition]);
        [probability, 1.0 - probability].map(|probability| self.add_successor(from, probability))
    }

    /// Puts a new block on an edge, in the same place among both ends' edges.
    pub fn split_edge(&mut self, from: BlockId, to: BlockId) -> BlockId {
        let (block, index) = (self.add_block(), self.predecessor_index(to, from));
        self.terminate(block, Op::Jump, &[]);
        self.blocks[from]
            .successors
            .iter_mut()
            .filter(|successor| **successor == to)
            .for_each(|successor| *successor = block);
        self.blocks[to].predecessors[index] = block;
        self.blocks[block].probability = std::mem::replace(&mut self.blocks[to].probability, 1.0);
        self.blocks[block].predecessors.push(from);
        self.blocks[block].successors.push(to);
        block
    }

    pub(crate) fn swap_successors(&mut self, block: BlockId) {
        self.blocks[block].successors.swap(0, 1);
        self.shape += 1;
    }

    pub fn predecessor_index(&self, block: BlockId, predecessor: BlockId) -> usize {
        let position = self.blocks[block].predecessors.iter().position(|&other| other == predecessor);
        position.expect("an edge is listed at both its ends")
    }

    /// Removes a block's terminator and outgoing edges, with their phi inputs.
    pub fn unterminate(&mut self, block: BlockId) {
        for successor in std::mem::take(&mut self.blocks[block].successors) {
            let index = self.predecessor_index(successor, block);
            self.blocks[successor].predecessors.swap_remove(index);
            for phi in self.phis(successor).collect::<SmallVec<_, 8>>() {
                self.swap_remove_input(phi, index);
            }
        }
        if let Some(terminator) = std::mem::replace(&mut self.blocks[block].terminator, NodeId::NONE).some() {
            self.delete(terminator);
        }
        self.shape += 1;
    }

    /// Turns a split into a jump to one of its successors. The others become unreachable.
    pub fn keep_successor(&mut self, block: BlockId, index: usize) {
        let successor = self.blocks[block].successors[index];
        self.unterminate(block);
        self.jump(block, successor);
        self.blocks[successor].probability = 1.0;
    }

    /// Gives the terminator and the outgoing edges of one block to another, which has none.
    pub fn move_exit(&mut self, from: BlockId, to: BlockId) {
        let successors = std::mem::take(&mut self.blocks[from].successors);
        for &successor in &successors {
            let index = self.predecessor_index(successor, from);
            self.blocks[successor].predecessors[index] = to;
        }
        let terminator = std::mem::replace(&mut self.blocks[from].terminator, NodeId::NONE);
        self.set_block(terminator, to);
        (self.blocks[to].terminator, self.blocks[to].successors) = (terminator, successors);
        self.shape += 1;
    }

    /// Appends to a block the successor that it alone jumps to. A `Begin` that anchors something stays, in the body.
    pub fn absorb_successor(&mut self, block: BlockId) {
        let next = self.blocks[block].successors[0];
        for phi in self.phis(next).collect::<SmallVec<_, 8>>() {
            self.replace(phi, self.input(phi, 0));
        }
        self.unterminate(block);
        self.move_exit(next, block);
        self.move_body(next, block);
    }

    /// Appends the nodes of a block without edges to another, and deletes it.
    pub fn move_body(&mut self, from: BlockId, to: BlockId) {
        let begin = std::mem::replace(&mut self.blocks[from].begin, NodeId::NONE);
        if self.is_used(begin) {
            self.push_fixed(to, begin)
        } else {
            self.delete(begin)
        }
        for node in std::mem::take(&mut self.blocks[from].body) {
            self.push_fixed(to, node);
        }
    }

    /// Deletes the blocks that the entry does not reach, and all that uses their values.
    pub fn remove_unreachable_blocks(&mut self) {
        let mut reached = crate::Table::filled(self.block_count(), false);
        let mut pending = vec![self.entry()];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reached[block], true) {
                pending.extend(&self.blocks[block].successors);
            }
        }
        let unreachable: Vec<_> = self.block_ids().filter(|&block| !reached[block]).collect();
        for &block in &unreachable {
            self.unterminate(block);
        }
        let mut doomed: Vec<_> = unreachable.iter().flat_map(|&block| self.fixed_nodes(block)).collect();
        while let Some(node) = doomed.pop() {
            if !self.is_dead(node) {
                doomed.extend(self.users(node));
                self.delete(node);
            }
        }
        for block in unreachable {
            self.blocks[block].begin = NodeId::NONE;
        }
    }

    /// Drops dead nodes from the blocks' lists.
    pub fn sweep_blocks(&mut self) {
        let mut blocks = std::mem::take(&mut self.blocks);
        for block in blocks.values_mut() {
            block.phis.retain(|phi| !self.is_dead(*phi));
            block.body.retain(|&node| !self.is_dead(node));
        }
        self.blocks = blocks;
    }
}
