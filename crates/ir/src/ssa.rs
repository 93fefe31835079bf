//! The two halves of SSA construction (Cytron et al.): where a variable needs phis, and which definition reaches a
//! place.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{BlockId, ControlFlow, StructuredGraph, Table};

/// Finds iterated dominance frontiers, for any number of variables.
pub struct PhiPlacement {
    frontiers: Table<BlockId, SmallVec<BlockId, 2>>,
    /// The last variable for which each block got a phi.
    placed: Table<BlockId, u32>,
    variable: u32,
}

impl PhiPlacement {
    pub fn new(graph: &StructuredGraph<'_>, flow: &ControlFlow) -> Self {
        Self { frontiers: flow.frontiers(graph), placed: Table::filled(graph.block_count(), 0), variable: 0 }
    }

    /// The merges at which a variable that these blocks define needs a phi.
    pub fn merges(&mut self, mut definitions: Vec<BlockId>) -> Vec<BlockId> {
        self.variable += 1;
        let mut merges = Vec::new();
        while let Some(block) = definitions.pop() {
            for &merge in &self.frontiers[block] {
                if std::mem::replace(&mut self.placed[merge], self.variable) != self.variable {
                    merges.push(merge);
                    definitions.push(merge);
                }
            }
        }
        merges
    }
}

/// A map for a walk in [dominator preorder](ControlFlow::dominator_preorder). An entry is visible in the rest of the
/// block that made it, and in the blocks which that one dominates.
pub struct DominatorMap<K, V> {
    entries: FxHashMap<K, V>,
    undo: Vec<(K, Option<V>)>,
    /// For each dominator of the current block, the length of `undo` when it was entered.
    scopes: Vec<usize>,
}

impl<K, V> Default for DominatorMap<K, V> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), undo: Vec::new(), scopes: Vec::new() }
    }
}

impl<K: Copy + Eq + Hash, V: Copy> DominatorMap<K, V> {
    pub fn enter(&mut self, flow: &ControlFlow, block: BlockId) {
        let depth = flow.depth(block) as usize;
        let kept = self.scopes.get(depth).copied().unwrap_or(self.undo.len());
        for (key, previous) in self.undo.drain(kept..).rev() {
            match previous {
                Some(value) => self.entries.insert(key, value),
                None => self.entries.remove(&key),
            };
        }
        self.scopes.truncate(depth);
        self.scopes.push(kept);
    }

    pub fn get(&self, key: K) -> Option<V> {
        self.entries.get(&key).copied()
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.undo.push((key, self.entries.insert(key, value)));
    }
}
