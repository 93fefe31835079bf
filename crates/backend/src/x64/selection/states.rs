//! The operands that frame states need. A state names a sum with a constant by its parts, and needs no code for it.

use sunda_ir::{BinaryOp, Category, NodeId, Op, StructuredGraph};
use sunda_meta::Kind;

use super::Selector;
use crate::lir::{Need, Operand, indices};

/// A value of a frame state as another plus a constant. A counter's next value is better kept than its last.
pub fn state_parts(graph: &StructuredGraph<'_>, node: NodeId) -> (NodeId, i32) {
    let parts = graph.with_constant(node, BinaryOp::Add).filter(|&(part, _)| {
        let is_next = |user| graph.op(user) == Op::Phi && user == part;
        let is_state = |user| graph.op(user).category() == Category::State;
        let is_free = if graph.op(part) == Op::Phi {
            !graph.users(node).take(32).any(is_next)
        } else {
            graph.users(node).take(32).all(is_state)
        };
        graph.kind(node) == Kind::Int && is_free
    });
    parts.map_or((node, 0), |(part, offset)| (part, offset as i32))
}

impl Selector<'_, '_> {
    /// Adds the values of the current node's frame state to the last instruction.
    pub(super) fn attach_state(&mut self) {
        let (graph, state) = (self.graph, self.graph.state(self.node));
        let start = self.program.operands.len() as u32;
        if let Some(listed) = self.states.get(&state) {
            self.program.operands.extend_from_within(indices(listed));
        } else {
            let (innermost, snapshots) = graph.split_state(state);
            let parts = graph.frames(innermost).chain(snapshots.iter().copied());
            for input in
                parts.flat_map(|part| &graph.inputs(part)[1..]).filter_map(|&input| graph.original(input).some())
            {
                if !matches!(graph.op(input), Op::Virtual { .. } | Op::Constant(_)) {
                    let value = self.value(state_parts(graph, input).0);
                    if std::mem::replace(&mut self.listed[value], state) != state {
                        self.program.operands.push(Operand::Value { value, need: Need::Anywhere, late: true });
                    }
                }
            }
            self.states.insert(state, start..self.program.operands.len() as u32);
        }
        let instruction = self.program.instructions.last_mut().expect("a state belongs to an instruction");
        instruction.operands.end = self.program.operands.len() as u32;
        instruction.is_safepoint = graph.op(self.node).is_safepoint();
    }
}
