//! Moves invariant loads and guards out of loops, from the inside out. Pure nodes leave when they are scheduled.

use rustc_hash::FxHashSet;
use sunda_ir::{MemorySsa, NodeId, Op, Place, Relation, Rule};

use super::LoopEditor;
use super::aliases::Accesses;
use crate::analysis::PhaseContext;

/// How many loads of a loop are compared with its stores.
const MAX_SEPARATED: usize = 8;

/// For the guards that were made before inner loops.
pub fn run_in_nests(context: &mut PhaseContext<'_>) {
    if context.flow().loops.values().iter().any(|found| !found.is_innermost) {
        run(context);
    }
}

pub fn run(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    if flow.loops.is_empty() {
        return;
    }
    let memory = MemorySsa::new(&context.graph, &flow);
    for id in flow.loops.ids() {
        let Some(mut editor) = LoopEditor::new(&mut context.graph, &flow, id) else { continue };
        let overwritten = editor.hoist(&memory, &FxHashSet::default());
        let candidates = overwritten.into_iter().filter(|_| flow.loops[id].is_innermost).take(MAX_SEPARATED);
        let spared: FxHashSet<_> = candidates.filter(|&load| editor.separate_from_stores(load).is_some()).collect();
        if !spared.is_empty() {
            editor.invariants.clear();
            editor.hoist(&memory, &spared);
        }
    }
}

impl LoopEditor<'_, '_> {
    /// No store of the loop changes what the `spared` loads read. Gives the frequent loads that only stores hold back.
    fn hoist(&mut self, memory: &MemorySsa, spared: &FxHashSet<NodeId>) -> Vec<NodeId> {
        let (flow, mut overwritten) = (self.flow, Vec::new());
        for block in self.own_blocks() {
            let predicate = self.predicate_for(block);
            let is_worthwhile = predicate.is_some() || self.runs_often(block);
            for node in self.graph.take_body(block) {
                let [object, index, anchor] = self.graph.operands(node);
                match (self.graph.op(node), predicate) {
                    (Op::Load(access), _)
                        if is_worthwhile
                            && !access.volatile
                            && self.is_invariant(object)
                            && self.is_invariant(index) =>
                    {
                        // What made its bounds check needless may be tied to the loop; then it gets a check of its own.
                        let check = predicate.filter(|_| matches!(access.place, Place::Element(_)));
                        let is_free = self.is_invariant(anchor);
                        if !is_free && check.is_none() {
                            self.graph.push_fixed(block, node);
                        } else if flow.contains(self.id, memory.before(node).block(self.graph))
                            && !spared.contains(&node)
                        {
                            let is_frequent = flow.frequency(block) >= 0.5 * flow.frequency(flow.loops[self.id].header);
                            overwritten.extend(is_frequent.then_some(node));
                            self.graph.push_fixed(block, node);
                        } else {
                            self.graph.report(Rule::HoistLoad);
                            if let Some(reason) = check.filter(|_| !is_free) {
                                let length = self.graph.add(Op::ArrayLength, &[object]);
                                let is_inside = self.graph.compare(Relation::Below, index, length);
                                let guard = self.guard(is_inside, true, reason);
                                self.graph.set_input(node, 2, guard);
                            }
                            self.place_before(node);
                        }
                    }
                    (Op::Guard { expected, .. }, Some(reason)) if self.is_invariant(self.graph.input(node, 0)) => {
                        self.graph.report(Rule::HoistGuard);
                        let hoisted = self.guard(self.graph.input(node, 0), expected, reason);
                        self.graph.replace(node, hoisted);
                    }
                    _ => self.graph.push_fixed(block, node),
                }
            }
        }
        overwritten
    }

    fn separate_from_stores(&mut self, load: NodeId) -> Option<()> {
        let Op::Load(access) = self.graph.op(load) else { return None };
        let accesses = self.accesses_of(access.place)?.into_iter();
        let stores: Accesses = accesses.filter(|&node| matches!(self.graph.op(node), Op::Store { .. })).collect();
        self.separate(self.graph.input(load, 0), &stores)
    }
}
