//! Removes loads whose value is known from a load, a store or an allocation, and stores that change nothing.

mod choices;
mod merges;

use rustc_hash::FxHashMap;
use sunda_ir::{
    Access, BlockId, ControlFlow, DominatorMap, MemorySsa, MemoryState, NodeId, Op, Place, Rule, StructuredGraph,
    Table, arithmetic,
};
use sunda_meta::Kind;

use crate::analysis::PhaseContext;

/// How many stores to other places a search looks past.
const MAX_SKIPPED: usize = 16;

/// An alias class, an object without its `Pi`s, and an index.
type Slot = (Place, NodeId, NodeId);

struct Loads<'a, 'h> {
    graph: &'a mut StructuredGraph<'h>,
    flow: &'a ControlFlow,
    memory: MemorySsa,
    /// The store, or else the value, that gives a slot's value in a state of memory.
    known: DominatorMap<(Slot, MemoryState), NodeId>,
    /// The same, also from blocks that do not dominate the walk's.
    latest: FxHashMap<(Slot, MemoryState), NodeId>,
    choices: choices::Choices,
    /// The order of the walk, and so of any two nodes that dominate a third.
    times: Table<NodeId, u32>,
}

pub fn run_after_loops(context: &mut PhaseContext<'_>) {
    if !context.flow().loops.is_empty() {
        run(context);
    }
}

pub fn run(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    let graph = &mut context.graph;
    let (memory, times) = (MemorySsa::new(graph, &flow), Table::filled(graph.node_count(), 0));
    let (known, latest, choices) = Default::default();
    let mut loads = Loads { graph, flow: &flow, memory, known, latest, choices, times };
    let (mut time, mut needless) = (0, Vec::new());
    for block in flow.dominator_preorder() {
        loads.known.enter(&flow, block);
        loads.recall_choices(&flow, block);
        time += 1;
        loads.times[loads.graph.block(block).begin] = time;
        for index in 0..loads.graph.block(block).body.len() {
            let node = loads.graph.block(block).body[index];
            time += 1;
            loads.times[node] = time;
            match loads.graph.op(node) {
                Op::Load(access) if !access.volatile => loads.load(node, access),
                Op::Store { access, .. } if !access.volatile => needless.extend(loads.store(node, access)),
                _ => {}
            }
        }
    }
    // Until now they stood for states of memory.
    needless.into_iter().for_each(|store| graph.delete(store));
}

impl Loads<'_, '_> {
    fn slot(&self, node: NodeId, access: Access) -> Slot {
        (access.place, self.graph.original(self.graph.input(node, 0)), self.graph.input(node, 1))
    }

    fn remember(&mut self, slot: Slot, state: MemoryState, source: NodeId) {
        self.known.insert((slot, state), source);
        self.latest.insert((slot, state), source);
    }

    fn load(&mut self, load: NodeId, access: Access) {
        let (slot, state) = (self.slot(load, access), self.memory.before(load));
        let found = self.find(slot, access.kind, state, None);
        match found.map_or_else(|state| self.merge_values(load, slot, access.kind, state), Some) {
            Some((rule, value)) => {
                self.graph.report(rule);
                let value = self.as_loaded(load, access.kind, value);
                self.graph.replace(load, value);
                self.graph.canonicalize_values();
            }
            None => self.remember(slot, state, load),
        }
    }

    /// A stored value is narrowed as the load would do it.
    fn as_loaded(&mut self, load: NodeId, kind: Kind, value: NodeId) -> NodeId {
        let is_boolean = kind == Kind::Byte && self.graph.range(load).is_condition();
        let kind = if is_boolean { Kind::Boolean } else { kind };
        if kind < Kind::Int { self.graph.convert(value, kind) } else { value }
    }

    /// Gives the store back if it is needless.
    fn store(&mut self, store: NodeId, access: Access) -> Option<NodeId> {
        let slot = self.slot(store, access);
        let found = self.find(slot, access.kind, self.memory.before(store), None);
        let graph = &*self.graph;
        let is_needless = found.is_ok_and(|(_, value)| graph.original(value) == graph.original(graph.input(store, 2)));
        self.remember(slot, MemoryState::After(store), store);
        is_needless.then_some(store).inspect(|_| self.graph.report(Rule::RedundantStore))
    }

    /// What a slot holds in a state of memory, where the walk is or else at the end of an earlier block. If that is
    /// not known: the state at which the search ended.
    fn find(
        &mut self,
        slot: Slot,
        kind: Kind,
        mut state: MemoryState,
        end_of: Option<BlockId>,
    ) -> Result<(Rule, NodeId), MemoryState> {
        if slot.1.is_some() && matches!(self.graph.op(slot.1), Op::Box(..)) {
            let value = self.graph.input(slot.1, 0);
            return (slot.2.is_none() && self.graph.kind(value) == kind.stack_kind())
                .then_some((Rule::Unbox, value))
                .ok_or(state);
        }
        for _ in 0..MAX_SKIPPED {
            let graph = &mut *self.graph;
            let source = match end_of {
                None => self.known.get((slot, state)),
                Some(block) => self
                    .latest
                    .get(&(slot, state))
                    .copied()
                    .filter(|&source| self.flow.dominates(graph.block_of(source), block)),
            };
            if let Some(source) = source.filter(|&source| !graph.is_dead(source)) {
                return Ok(match graph.op(source) {
                    Op::Store { .. } => (Rule::ForwardStore, graph.input(source, 2)),
                    _ => (Rule::RedundantLoad, source),
                });
            }
            let writer = match state {
                MemoryState::After(writer) => writer,
                MemoryState::Start(block) => graph.block(block).begin,
            };
            if slot.1.is_some()
                && matches!(graph.op(slot.1), Op::New(_) | Op::NewArray(_))
                && self.times[writer] < self.times[slot.1]
            {
                return Ok((Rule::ForwardStore, graph.constant(arithmetic::zero(kind))));
            }
            match graph.op(writer) {
                Op::Store { access, .. } if !access.volatile && self.are_apart(slot, self.slot(writer, access)) => {
                    state = self.memory.before(writer)
                }
                _ => break,
            }
        }
        Err(state)
    }

    fn are_apart(&self, (_, x, i): Slot, (_, y, j): Slot) -> bool {
        let graph = &*self.graph;
        // Nothing that existed before an object was made can be that object.
        let is_newer = |new: NodeId, old: NodeId| {
            let is_older = || {
                graph.as_constant(old).is_some()
                    || (graph.op(old) != Op::Phi && graph.block_of(old).is_some() && self.times[old] < self.times[new])
            };
            graph.op(new).allocates() && is_older()
        };
        let differ = || {
            let ((a, offset), (b, other)) = (graph.split_offset(i), graph.split_offset(j));
            (a == b && offset != other) || graph.range(i).intersection(graph.range(j)).is_empty()
        };
        (x.is_some() && (is_newer(x, y) || is_newer(y, x))) || (i.is_some() && differ())
    }
}
