//! Keeps in a phi what one iteration stores and the next one loads: a field, or an element at or behind a counter.
//!
//! A loop that cannot deoptimize or stop at a safepoint then stores a fixed slot only when it ends, and only if the value
//! has changed. So no thread sees a store that Java lacks.

use rustc_hash::FxHashMap;
use sunda_ir::{Access, BinaryOp, BlockId, MemorySsa, MemoryState, NodeId, Op, Relation, Rule, Stamp, UnaryOp};
use sunda_meta::{Kind, Reason};

use super::LoopEditor;
use super::aliases::Accesses;
use crate::analysis::PhaseContext;

/// Each carried value takes a register.
const MAX_CARRIED: usize = 4;
/// How many merges and stores a search may pass.
const MAX_STEPS: usize = 24;

/// The memory that a load reads: now, and as the previous iteration names it.
#[derive(Clone, Copy)]
struct Slot {
    access: Access,
    object: NodeId,
    index: NodeId,
    next_index: NodeId,
}

pub fn run(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    if flow.loops.is_empty() {
        return;
    }
    let (memory, mut sunk) = (MemorySsa::new(&context.graph, &flow), Vec::new());
    for id in flow.loops.ids().filter(|&id| flow.loops[id].is_innermost && flow.loops[id].iterations >= 3.0) {
        let Some(mut editor) = LoopEditor::new(&mut context.graph, &flow, id) else { continue };
        let blocks =
            editor.own_blocks().filter(|&block| flow.frequency(block) >= 0.5 * flow.frequency(flow.loops[id].header));
        let nodes: Vec<_> = blocks.flat_map(|block| editor.graph.body(block)).collect();
        let carried: Vec<_> =
            nodes.into_iter().filter_map(|node| editor.carry(&memory, node)).take(MAX_CARRIED).collect();
        let has_state = |block| editor.graph.body(block).any(|node| editor.graph.op(node).has_state());
        if !carried.is_empty() && editor.own_blocks().count() <= MAX_STEPS && !editor.own_blocks().any(has_state) {
            for (slot, phi) in carried {
                sunk.extend(editor.sink(slot, phi, &sunk).unwrap_or_default());
            }
        }
    }
    // Until now they stood for states of memory.
    sunk.into_iter().for_each(|store| context.graph.delete(store));
}

impl LoopEditor<'_, '_> {
    /// Gives the load's slot, and the phi that has taken its place.
    fn carry(&mut self, memory: &MemorySsa, load: NodeId) -> Option<(Slot, NodeId)> {
        let (found, Op::Load(access)) = (&self.flow.loops[self.id], self.graph.op(load)) else { return None };
        let [object, index, anchor] = self.graph.operands(load);
        if access.volatile || memory.before(load) != MemoryState::Start(found.header) || !self.is_invariant(object) {
            return None;
        }
        let (first_index, next_index) = if self.is_invariant(index) {
            (index, index)
        } else {
            let (counter, offset) = self.graph.split_offset(index);
            self.stride_of(counter)?;
            self.graph.operands(counter).map(|value| self.graph.binary_with(BinaryOp::Add, value, offset)).into()
        };
        let slot = Slot { access, object: self.graph.original(object), index, next_index };
        let needs_guard = first_index != index || !self.is_invariant(anchor);
        (!needs_guard || self.may_speculate(Reason::LoopPredicate)).then_some(())?;
        let last = memory.leaving(found.latch, access.place)?;
        self.is_known(memory, slot, last, &mut 0).then_some(())?;

        self.graph.report(Rule::CarryLoad);
        let mut anchor = anchor;
        if needs_guard {
            // The loop's own checks hold only if it is entered.
            let length = self.graph.add(Op::ArrayLength, &[object]);
            let is_inside = self.graph.compare(Relation::Below, first_index, length);
            anchor = self.guard(is_inside, true, Reason::LoopPredicate);
        }
        let stamp = self.graph.stamp(load);
        let first = self.graph.append(found.entry, Op::Load(access), &[object, first_index, anchor], stamp);
        let phi = self.graph.add_phi(found.header, &[first], stamp);
        let value = self.value_in(memory, slot, last, stamp, &mut FxHashMap::from_iter([(found.header, phi)]));
        self.graph.push_input(phi, value);
        self.graph.replace(load, phi);
        Some((slot, phi))
    }

    /// Stores a slot's value at the loop's exits, and gives the stores that this replaces.
    fn sink(&mut self, slot: Slot, phi: NodeId, sunk: &[NodeId]) -> Option<Accesses> {
        (slot.index == slot.next_index && slot.access.kind != Kind::Reference).then_some(())?;
        let (stores, others): (Accesses, Accesses) =
            self.accesses_of(slot.access.place)?.into_iter().partition(|&node| {
                let [object, index] = self.graph.operands(node);
                matches!(self.graph.op(node), Op::Store { .. })
                    && (self.graph.original(object), index) == (slot.object, slot.index)
            });
        let (flow, first) = (self.flow, self.graph.input(phi, 0));
        let exits = self.own_blocks().flat_map(|block| self.graph.block(block).successors.iter().copied());
        let exits: Vec<_> = exits.filter(|&exit| !flow.contains(self.id, exit)).collect();
        (!stores.is_empty() && !stores.iter().any(|store| sunk.contains(store)))
            .then(|| self.separate(slot.object, &others))??;

        self.graph.report(Rule::SinkStore);
        let (mut values, stamp) = (FxHashMap::default(), self.graph.stamp(phi));
        for block in self.own_blocks() {
            let incoming = self.graph.block(block).predecessors.iter().map(|from| values.get(from).copied());
            let start = incoming.collect::<Option<Vec<_>>>().map_or(phi, |inputs| match inputs[..] {
                [only] => only,
                _ => self.graph.add_phi(block, &inputs, stamp),
            });
            let last = self.graph.body(block).rfind(|node| stores.contains(node));
            values.insert(block, last.map_or(start, |store| self.stored_value(store, slot, stamp)));
        }
        let ([object, index], graph) = (self.graph.operands(first), &mut *self.graph);
        for exit in exits {
            let (value, rest) = (values[&graph.block(exit).predecessors[0]], graph.take_body(exit));
            let [old, new] = [first, value].map(|each| {
                if slot.access.kind.is_floating() { graph.unary(UnaryOp::Reinterpret, each) } else { each }
            });
            let inputs = [object, index, value, graph.compare(Relation::Equal, old, new)];
            graph.append(exit, Op::StoreIf { access: slot.access, expected: false }, &inputs, Stamp::Void);
            rest.into_iter().for_each(|node| graph.push_fixed(exit, node));
        }
        Some(stores)
    }

    /// What a load finds after a store.
    fn stored_value(&mut self, store: NodeId, slot: Slot, stamp: Stamp) -> NodeId {
        let (value, kind) = (self.graph.input(store, 2), slot.access.kind);
        let is_boolean = matches!(stamp, Stamp::Integer(range) if range.is_condition());
        if kind < Kind::Int { self.graph.convert(value, if is_boolean { Kind::Boolean } else { kind }) } else { value }
    }

    /// Whether every path to a state of memory has stored to the slot last, or has left a fixed slot alone.
    fn is_known(&self, memory: &MemorySsa, slot: Slot, state: MemoryState, steps: &mut usize) -> bool {
        *steps += 1;
        let graph = &*self.graph;
        match state {
            _ if *steps > MAX_STEPS => false,
            MemoryState::Start(block) if block == self.flow.loops[self.id].header => slot.index == slot.next_index,
            MemoryState::Start(merge) => (graph.block(merge).predecessors.iter()).all(|&from| {
                memory.leaving(from, slot.access.place).is_some_and(|state| self.is_known(memory, slot, state, steps))
            }),
            MemoryState::After(store) => {
                matches!(graph.op(store), Op::Store { access, .. } if access == slot.access)
                    && graph.original(graph.input(store, 0)) == slot.object
                    && graph.input(store, 1) == slot.next_index
            }
        }
    }

    fn value_in(
        &mut self,
        memory: &MemorySsa,
        slot: Slot,
        state: MemoryState,
        stamp: Stamp,
        phis: &mut FxHashMap<BlockId, NodeId>,
    ) -> NodeId {
        match state {
            MemoryState::After(store) => self.stored_value(store, slot, stamp),
            MemoryState::Start(merge) => phis.get(&merge).copied().unwrap_or_else(|| {
                let states = self
                    .graph
                    .block(merge)
                    .predecessors
                    .clone()
                    .into_iter()
                    .filter_map(|from| memory.leaving(from, slot.access.place));
                let inputs: Vec<_> = states.map(|state| self.value_in(memory, slot, state, stamp, phis)).collect();
                *phis.entry(merge).insert_entry(self.graph.add_phi(merge, &inputs, stamp)).get()
            }),
        }
    }
}
