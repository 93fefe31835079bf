//! Memory SSA by alias class: for each access, the write or merge that last changed what it touches.
//!
//! Nodes that kill everything form one more variable, so their cost does not grow with the number of classes. Of it
//! and an access's own class, the later definition counts.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{BlockId, ControlFlow, DominatorMap, Kill, NodeId, Op, PhiPlacement, Place, StructuredGraph, Table};

/// A version of one alias class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryState {
    /// As it is at the start of the entry block or of a merge.
    Start(BlockId),
    After(NodeId),
}

impl MemoryState {
    pub fn block(self, graph: &StructuredGraph<'_>) -> BlockId {
        match self {
            Self::Start(block) => block,
            Self::After(node) => graph.block_of(node),
        }
    }
}

pub struct MemorySsa {
    before: FxHashMap<NodeId, MemoryState>,
    /// For the merges that are a class's phis: its state at the end of each predecessor.
    incoming: FxHashMap<(BlockId, Place), MemoryState>,
}

impl MemorySsa {
    pub fn new(graph: &StructuredGraph<'_>, flow: &ControlFlow) -> Self {
        // `None` stands for everything.
        let mut writers: FxHashMap<Option<Place>, Vec<BlockId>> = FxHashMap::default();
        for &block in &flow.order {
            for node in graph.body(block) {
                match graph.op(node).kill() {
                    Kill::Nothing => {}
                    Kill::Place(place) => writers.entry(Some(place)).or_default().push(block),
                    Kill::Everything => writers.entry(None).or_default().push(block),
                }
            }
        }
        let mut phis = Table::filled(graph.block_count(), SmallVec::<_, 2>::new());
        if !writers.is_empty() {
            let mut placement = PhiPlacement::new(graph, flow);
            for (place, blocks) in writers {
                placement.merges(blocks).into_iter().for_each(|merge| phis[merge].push(place));
            }
        }

        let mut ssa = Self { before: FxHashMap::default(), incoming: FxHashMap::default() };
        let mut current = DominatorMap::default();
        let mut time = 0u32;
        let reaching = |current: &DominatorMap<_, (u32, MemoryState)>, place| {
            let latest = [None, Some(place)].into_iter().filter_map(|key| current.get(key)).max_by_key(|entry| entry.0);
            latest.map_or(MemoryState::Start(graph.entry()), |entry| entry.1)
        };
        for block in flow.dominator_preorder() {
            current.enter(flow, block);
            time += 1;
            phis[block].iter().for_each(|&place| current.insert(place, (time, MemoryState::Start(block))));
            for node in graph.body(block) {
                if let Op::Load(access) | Op::Store { access, .. } = graph.op(node) {
                    ssa.before.insert(node, reaching(&current, access.place));
                }
                time += 1;
                match graph.op(node).kill() {
                    Kill::Nothing => {}
                    Kill::Place(place) => current.insert(Some(place), (time, MemoryState::After(node))),
                    Kill::Everything => current.insert(None, (time, MemoryState::After(node))),
                }
            }
            if let &[merge] = graph.block(block).successors.as_slice() {
                ssa.incoming
                    .extend(phis[merge].iter().flatten().map(|&place| ((block, place), reaching(&current, place))));
            }
        }
        ssa
    }

    /// The state of its alias class that a load or store finds.
    pub fn before(&self, access: NodeId) -> MemoryState {
        self.before[&access]
    }

    /// The state at the end of a block that jumps to a merge of stores to this class.
    pub fn leaving(&self, block: BlockId, place: Place) -> Option<MemoryState> {
        self.incoming.get(&(block, place)).copied()
    }
}
