//! Block order, dominators, loops and frequencies.
//!
//! Dominators and their frontiers follow Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm". In a
//! reducible graph one pass in reverse postorder is enough.

use smallvec::SmallVec;

use crate::{BlockId, Id, LoopId, StructuredGraph, Table};

/// However the profile reads, a loop counts as running at most this often for each entry.
const MAX_ITERATIONS: f64 = 1e6;

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: BlockId,
    /// The block that jumps to the header from outside, and the one that does from inside.
    pub entry: BlockId,
    pub latch: BlockId,
    pub parent: LoopId,
    /// 1 for an outermost loop.
    pub depth: u32,
    pub is_innermost: bool,
    /// Iterations for each entry.
    pub iterations: f64,
    /// Its blocks' place in the order.
    span: std::ops::Range<u32>,
}

/// Facts about the reachable blocks. They hold while the graph's [`shape`](StructuredGraph::shape) stays.
#[derive(Clone, Debug)]
pub struct ControlFlow {
    pub shape: u32,
    /// A reverse postorder in which each loop's blocks are contiguous.
    pub order: Vec<BlockId>,
    /// Inner loops come before those around them.
    pub loops: Table<LoopId, Loop>,
    facts: Table<BlockId, Facts>,
}

#[derive(Clone, Copy, Debug)]
struct Facts {
    index: u32,
    dominator: BlockId,
    depth: u32,
    /// The interval of its subtree in a preorder of the dominator tree.
    preorder: u32,
    descendants: u32,
    innermost: LoopId,
    frequency: f64,
}

impl ControlFlow {
    pub fn new(graph: &StructuredGraph<'_>) -> Self {
        let (dominator, innermost) = (BlockId::NONE, LoopId::NONE);
        let blank =
            Facts { index: u32::MAX, dominator, depth: 0, preorder: 0, descendants: 0, innermost, frequency: 0.0 };
        let facts = Table::filled(graph.block_count(), blank);
        let mut flow = Self { shape: graph.shape(), order: reverse_postorder(graph), loops: Table::default(), facts };
        flow.number();
        flow.find_loops(graph);
        flow.gather_loops();
        flow.find_dominators(graph);
        flow.estimate_frequencies(graph);
        flow
    }

    fn number(&mut self) {
        for (index, &block) in self.order.iter().enumerate() {
            self.facts[block].index = index as u32;
        }
    }

    /// Walks back from each latch to its header, stepping over the inner loops already found.
    fn find_loops(&mut self, graph: &StructuredGraph<'_>) {
        let mut pending = Vec::new();
        for &header in self.order.iter().rev() {
            let &[entry, latch] = graph.block(header).predecessors.as_slice() else { continue };
            if !self.is_reachable(latch) || self.index(latch) < self.index(header) {
                continue;
            }
            let (parent, span) = (LoopId::NONE, 0..0);
            let id = self.loops.push(Loop {
                header,
                entry,
                latch,
                parent,
                depth: 0,
                is_innermost: true,
                iterations: 1.0,
                span,
            });
            self.facts[header].innermost = id;
            pending.push(latch);
            while let Some(block) = pending.pop() {
                let outermost = self.loops_around(block).last();
                match outermost {
                    None if self.is_reachable(block) => {
                        self.facts[block].innermost = id;
                        pending.extend(&graph.block(block).predecessors);
                    }
                    Some(inner) if inner != id => {
                        (self.loops[inner].parent, self.loops[id].is_innermost) = (id, false);
                        pending.push(self.loops[inner].entry);
                    }
                    _ => {}
                }
            }
        }
    }

    /// Reorders the blocks so that each loop takes one span, which starts where its header was due.
    fn gather_loops(&mut self) {
        if self.loops.is_empty() {
            return;
        }
        let mut sizes = Table::filled(self.loops.len(), 0);
        for id in self.order.iter().filter_map(|&block| self.facts[block].innermost.some()) {
            sizes[id] += 1;
        }
        for id in self.loops.ids() {
            if let Some(parent) = self.loops[id].parent.some() {
                sizes[parent] += sizes[id];
            }
        }
        // While this runs, the end of a span is its next free place.
        let mut outside = 0;
        let mut claim = |loops: &mut Table<LoopId, Loop>, within: LoopId, count: u32| {
            let next = if within.is_some() { &mut loops[within].span.end } else { &mut outside };
            std::mem::replace(next, *next + count)
        };
        for block in self.order.clone() {
            let id = self.facts[block].innermost;
            if self.is_header(block) {
                let parent = self.loops[id].parent;
                let start = claim(&mut self.loops, parent, sizes[id]);
                self.loops[id].span = start..start;
                self.loops[id].depth = parent.some().map_or(1, |parent| self.loops[parent].depth + 1);
            }
            self.order[claim(&mut self.loops, id, 1) as usize] = block;
        }
        self.number();
    }

    fn find_dominators(&mut self, graph: &StructuredGraph<'_>) {
        for &block in &self.order[1..] {
            let forward =
                graph.block(block).predecessors.iter().copied().filter(|&from| self.index(from) < self.index(block));
            let dominator = forward.reduce(|x, y| self.common_dominator(x, y)).expect("a reachable block has a way in");
            (self.facts[block].dominator, self.facts[block].depth) = (dominator, self.facts[dominator].depth + 1);
        }
        for &block in self.order[1..].iter().rev() {
            let Facts { dominator, descendants, .. } = self.facts[block];
            self.facts[dominator].descendants += descendants + 1;
        }
        let mut used = Table::filled(self.facts.len(), 0);
        for &block in &self.order[1..] {
            let Facts { dominator, descendants, .. } = self.facts[block];
            self.facts[block].preorder = self.facts[dominator].preorder + 1 + used[dominator];
            used[dominator] += descendants + 1;
        }
    }

    /// Wu and Larus, "Static Branch Frequency and Program Profile Analysis": each loop from the inside out, then all.
    fn estimate_frequencies(&mut self, graph: &StructuredGraph<'_>) {
        for id in self.loops.ids() {
            self.propagate(graph, self.loops[id].span.clone());
            let back = self.frequency(self.loops[id].latch);
            self.loops[id].iterations = 1.0 / (1.0 - back).max(1.0 / MAX_ITERATIONS);
        }
        self.propagate(graph, 0..self.order.len() as u32);
    }

    fn propagate(&mut self, graph: &StructuredGraph<'_>, span: std::ops::Range<u32>) {
        self.facts[self.order[span.start as usize]].frequency = 1.0;
        for &block in &self.order[span.start as usize + 1..span.end as usize] {
            let frequency = if self.is_header(block) {
                let found = &self.loops[self.loop_of(block)];
                self.frequency(found.entry) * found.iterations
            } else {
                let block = graph.block(block);
                block.predecessors.iter().map(|&from| self.frequency(from)).sum::<f64>() * f64::from(block.probability)
            };
            self.facts[block].frequency = frequency.clamp(1e-30, 1e30);
        }
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.facts[block].index != u32::MAX
    }

    /// The block's place in the order.
    #[inline]
    pub fn index(&self, block: BlockId) -> u32 {
        self.facts[block].index
    }

    /// How often the block runs for each entry to the graph.
    #[inline]
    pub fn frequency(&self, block: BlockId) -> f64 {
        self.facts[block].frequency
    }

    /// The immediate dominator, which the entry lacks.
    #[inline]
    pub fn dominator(&self, block: BlockId) -> BlockId {
        self.facts[block].dominator
    }

    /// The distance from the entry in the dominator tree.
    #[inline]
    pub fn depth(&self, block: BlockId) -> u32 {
        self.facts[block].depth
    }

    /// A block dominates itself.
    #[inline]
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.facts[below].preorder.wrapping_sub(self.facts[above].preorder) <= self.facts[above].descendants
    }

    pub fn common_dominator(&self, mut x: BlockId, mut y: BlockId) -> BlockId {
        while x != y {
            if self.index(x) > self.index(y) { x = self.dominator(x) } else { y = self.dominator(y) }
        }
        x
    }

    /// The blocks in a preorder of the dominator tree that is also a reverse postorder of the graph.
    pub fn dominator_preorder(&self) -> Vec<BlockId> {
        let mut preorder = self.order.clone();
        for &block in &self.order {
            preorder[self.facts[block].preorder as usize] = block;
        }
        preorder
    }

    /// For each block, the merges at which its dominance ends.
    pub fn frontiers(&self, graph: &StructuredGraph<'_>) -> Table<BlockId, SmallVec<BlockId, 2>> {
        let mut frontiers = Table::filled(self.facts.len(), SmallVec::new());
        for &merge in self.order.iter().filter(|&&block| graph.block(block).predecessors.len() > 1) {
            for mut runner in graph.block(merge).predecessors.iter().copied().filter(|&from| self.is_reachable(from)) {
                while runner != self.dominator(merge) && frontiers[runner].last() != Some(&merge) {
                    frontiers[runner].push(merge);
                    runner = self.dominator(runner);
                }
            }
        }
        frontiers
    }

    /// The innermost loop that holds the block, if any.
    #[inline]
    pub fn loop_of(&self, block: BlockId) -> LoopId {
        self.facts[block].innermost
    }

    /// The loops that hold the block, from the inside out.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = LoopId> + '_ {
        std::iter::successors(self.loop_of(block).some(), |&id| self.loops[id].parent.some())
    }

    pub fn loop_depth(&self, block: BlockId) -> u32 {
        self.loop_of(block).some().map_or(0, |id| self.loops[id].depth)
    }

    pub fn is_header(&self, block: BlockId) -> bool {
        self.loop_of(block).some().is_some_and(|id| self.loops[id].header == block)
    }

    #[inline]
    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.loops[id].span.contains(&self.index(block))
    }

    /// A loop's blocks, its inner loops' too, the header first.
    pub fn blocks_of(&self, id: LoopId) -> &[BlockId] {
        let span = &self.loops[id].span;
        &self.order[span.start as usize..span.end as usize]
    }
}

/// Of a split's successors the likeliest is visited last, and so comes first.
fn reverse_postorder(graph: &StructuredGraph<'_>) -> Vec<BlockId> {
    let mut order = Vec::with_capacity(graph.block_count());
    let mut seen = vec![false; graph.block_count()];
    let mut pending = vec![(graph.entry(), false)];
    while let Some((block, is_finished)) = pending.pop() {
        if is_finished {
            order.push(block);
        } else if !std::mem::replace(&mut seen[block.index()], true) {
            pending.push((block, true));
            let first = pending.len();
            pending.extend(graph.block(block).successors.iter().map(|&successor| (successor, false)));
            pending[first..].sort_by(|x, y| graph.block(y.0).probability.total_cmp(&graph.block(x.0).probability));
        }
    }
    order.reverse();
    order
}
