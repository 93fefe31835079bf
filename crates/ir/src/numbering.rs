//! Finds a floating node by its operation and inputs.
//!
//! An entry stays when its node changes or dies, and matches nothing from then on.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use sunda_meta::Constant;

use crate::{Id, NodeId, Op};

/// Of an operation and its inputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(u32);

impl Key {
    #[inline]
    pub fn of(op: Op, inputs: [NodeId; 3]) -> Self {
        let op = match op {
            Op::Constant(Constant::Int(value)) => value as u64,
            Op::Binary(op) => op as u64,
            _ => FxBuildHasher.hash_one(op),
        };
        let [x, y, z] = inputs.map(|input| input.index() as u64);
        Self(FxBuildHasher.hash_one((op ^ z << 32, x << 32 | y)) as u32)
    }

    /// The table takes some bits from each end.
    #[inline]
    fn hash(self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0)
    }
}

#[derive(Clone)]
pub struct Numbering(HashTable<(Key, NodeId)>);

impl Numbering {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(HashTable::with_capacity(capacity))
    }

    #[inline]
    pub fn find(&self, key: Key, is_equal: impl Fn(NodeId) -> bool) -> Option<NodeId> {
        self.0.find(key.hash(), |&(own, node)| own == key && is_equal(node)).map(|entry| entry.1)
    }

    /// Of a node that has not been found.
    pub fn insert(&mut self, key: Key, node: NodeId) {
        self.0.insert_unique(key.hash(), (key, node), |entry| entry.0.hash());
    }

    /// Forgets all nodes but this many of the first.
    pub fn truncate(&mut self, count: usize) {
        self.0.retain(|entry| entry.1.index() < count);
    }
}
