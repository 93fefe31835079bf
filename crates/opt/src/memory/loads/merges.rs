//! A load after a merge of stores becomes a phi, if its value is known on every edge.

use smallvec::SmallVec;
use sunda_ir::{BlockId, MemoryState, NodeId, Rule};
use sunda_meta::Kind;

use super::{Loads, Slot};

const MAX_EDGES: usize = 4;

impl Loads<'_, '_> {
    pub(super) fn merge_values(
        &mut self,
        load: NodeId,
        slot: Slot,
        kind: Kind,
        state: MemoryState,
    ) -> Option<(Rule, NodeId)> {
        let MemoryState::Start(merge) = state else { return None };
        let edges = &self.graph.block(merge).predecessors;
        if !(2..=MAX_EDGES).contains(&edges.len()) || self.flow.is_header(merge) {
            return None;
        }
        let mut values = SmallVec::<NodeId, MAX_EDGES>::new();
        for from in SmallVec::<BlockId, MAX_EDGES>::from(edges.as_slice()) {
            let (_, value) = self.find(slot, kind, self.memory.leaving(from, slot.0)?, Some(from)).ok()?;
            values.push(self.as_loaded(load, kind, value));
        }
        let stamps = values.iter().map(|&value| self.graph.stamp(value));
        let stamp = stamps.reduce(|x, y| x.union(y, self.graph.host))?;
        let phi = self.graph.add_phi(merge, &values, stamp);
        self.remember(slot, state, phi);
        Some((Rule::MergeLoads, phi))
    }
}
