//! Takes the tokens out of a node's inputs: a value gets the real object, and a frame state a description.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sunda_ir::{BlockId, NodeId, Op, Relation, Stamp};

use super::{Analysis, State};

impl Analysis<'_, '_> {
    /// Whether a floating node or a state leads to a token. The answer is final, since the walk has by now passed
    /// every fixed node that it leads to.
    fn is_tainted(&mut self, node: NodeId) -> bool {
        if node.is_none() || self.graph.block_of(node).is_some() || self.tokens.is_empty() {
            return false;
        }
        self.seen.grow(self.graph.node_count(), false);
        if !std::mem::replace(&mut self.seen[node], true) {
            for each in self.graph.floating_inputs([node], &mut self.seen, |_| true).into_iter().chain([node]) {
                if self
                    .graph
                    .inputs(each)
                    .iter()
                    .any(|input| self.tokens.contains_key(input) || self.tainted.contains(input))
                {
                    self.tainted.insert(each);
                }
            }
        }
        self.tainted.contains(&node)
    }

    /// The tainted nodes that a tainted one leads to, inputs first and itself last.
    fn tainted_parts(&self, root: NodeId) -> Vec<NodeId> {
        let (mut parts, mut pending, mut entered) = (Vec::new(), vec![(root, false)], rustc_hash::FxHashSet::default());
        while let Some((node, is_finished)) = pending.pop() {
            if is_finished {
                parts.push(node);
            } else if entered.insert(node) {
                pending.push((node, true));
                pending.extend(
                    self.graph
                        .inputs(node)
                        .iter()
                        .filter(|input| self.tainted.contains(input))
                        .map(|&input| (input, false)),
                );
            }
        }
        parts
    }

    /// A value as a token, or as a node that leads to none.
    pub(super) fn value_at(&mut self, state: &mut State, block: BlockId, value: NodeId) -> NodeId {
        let original = self.graph.original(value);
        if self.tokens.contains_key(&original) {
            return original;
        }
        if !self.is_tainted(value) {
            return value;
        }
        let mut copies = FxHashMap::default();
        for part in self.tainted_parts(value) {
            let inputs: SmallVec<_, 3> =
                self.graph.inputs(part).iter().map(|input| *copies.get(input).unwrap_or(input)).collect();
            let copy = match self.graph.op(part) {
                Op::Pi(_) if self.tokens.contains_key(&inputs[0]) && state.is_virtual(inputs[0]) => inputs[0],
                // Nothing else can be an object that has not escaped.
                Op::Compare(Relation::Equal)
                    if inputs.iter().any(|&input| state.is_virtual(input) && self.cache_of(input).is_none()) =>
                {
                    self.graph.int((inputs[0] == inputs[1]).into())
                }
                op => {
                    self.materialize(state, block, inputs.clone());
                    self.graph.add(op, &inputs.iter().map(|&input| state.resolved(input)).collect::<SmallVec<_, 3>>())
                }
            };
            copies.insert(part, copy);
        }
        copies[&value]
    }

    /// A value that is no token, and leads to none.
    pub(super) fn real_value_at(&mut self, state: &mut State, block: BlockId, value: NodeId) -> NodeId {
        let value = self.value_at(state, block, value);
        self.materialize(state, block, [value]);
        state.resolved(value)
    }

    pub(super) fn rewrite_inputs(&mut self, state: &mut State, block: BlockId, node: NodeId) {
        if self.tokens.is_empty() {
            return;
        }
        let has_state = self.graph.op(node).has_state();
        for index in 0..self.graph.inputs(node).len() - usize::from(has_state) {
            let value = self.real_value_at(state, block, self.graph.input(node, index));
            self.graph.set_input(node, index, value);
        }
        if has_state {
            let frame = self.rewrite_state(state, self.graph.state(node));
            self.graph.set_state(node, frame);
        }
    }

    pub(super) fn rewrite_state(&mut self, state: &State, innermost: NodeId) -> NodeId {
        if !self.is_tainted(innermost) {
            return innermost;
        }
        if let Some((_, result)) = self.rewritten.filter(|&(last, _)| last == innermost) {
            return result;
        }
        let (mut copies, mut named) = (FxHashMap::default(), Vec::new());
        for part in self.tainted_parts(innermost) {
            let inputs: SmallVec<_, 32> = self
                .graph
                .inputs(part)
                .iter()
                .map(|input| state.resolved(*copies.get(input).unwrap_or(input)))
                .collect();
            let unreal = inputs.iter().copied().filter(|input| self.tokens.contains_key(input));
            let copy = match self.graph.op(part) {
                op @ Op::State { .. } => {
                    named.extend(unreal);
                    let inputs: SmallVec<_, 32> = inputs.iter().map(|&input| self.described(state, input)).collect();
                    self.graph.create(op, &inputs, Stamp::Void)
                }
                Op::Pi(_) if self.tokens.contains_key(&inputs[0]) => inputs[0],
                Op::Compare(Relation::Equal) if unreal.clone().any(|token| self.cache_of(token).is_none()) => {
                    self.graph.int((inputs[0] == inputs[1]).into())
                }
                op => {
                    // A state cannot allocate, so it cannot hold what only a real object tells.
                    let origins: SmallVec<_, 2> = unreal.map(|token| self.tokens[&token].origin).collect();
                    self.is_refuted |= !origins.is_empty();
                    self.bans.anywhere.extend(origins);
                    self.graph.add(op, &inputs)
                }
            };
            copies.insert(part, copy);
        }
        let mut inputs = vec![copies[&innermost]];
        for token in state.closure(named) {
            let (fields, locks) = state.virtual_contents(token).expect("it is in the closure");
            let described: Vec<_> = [token].iter().chain(fields).map(|&value| self.described(state, value)).collect();
            inputs.push(self.graph.create(Op::Snapshot { locks }, &described, Stamp::Void));
        }
        let result = if inputs.len() == 1 { inputs[0] } else { self.graph.create(Op::Removed, &inputs, Stamp::Void) };
        self.rewritten = Some((innermost, result));
        result
    }

    fn described(&self, state: &State, value: NodeId) -> NodeId {
        if state.is_virtual(value) { self.tokens[&value].stand_in } else { state.resolved(value) }
    }
}
