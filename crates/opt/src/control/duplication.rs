//! Copies blocks, and keeps the graph in SSA form.
//!
//! A region is first *closed*: every value that leaves it goes through a phi in the block where it leaves. A copy of
//! the region then only has to add its inputs to those phis.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use sunda_ir::{BlockId, ControlFlow, NodeId, Op, PhiPlacement, Stamp, StructuredGraph};

/// Blocks that the first one dominates, in reverse postorder, and that are left only from splits.
pub struct Region {
    pub blocks: Vec<BlockId>,
    /// The floating nodes and states that depend on its fixed nodes.
    dependents: FxHashSet<NodeId>,
    members: FxHashSet<BlockId>,
}

/// One copy of a region: what each block and value has become.
#[derive(Default)]
pub struct Duplicate {
    pub blocks: FxHashMap<BlockId, BlockId>,
    pub values: FxHashMap<NodeId, NodeId>,
}

/// The nodes of a set that a root leads to, inputs first, but for those that are done.
fn parts(
    graph: &StructuredGraph<'_>,
    root: NodeId,
    set: &FxHashSet<NodeId>,
    is_done: impl Fn(NodeId) -> bool,
) -> Vec<NodeId> {
    let (mut found, mut pending, mut entered) = (Vec::new(), vec![(root, false)], FxHashSet::default());
    while let Some((node, is_finished)) = pending.pop() {
        if is_finished {
            found.push(node);
        } else if set.contains(&node) && !is_done(node) && entered.insert(node) {
            pending.push((node, true));
            pending.extend(graph.inputs(node).iter().map(|&input| (input, false)));
        }
    }
    found
}

/// The poll with which a block starts. Only its state describes the start of an iteration: one further down was left by an
/// inner loop that turned out never to repeat.
pub fn leading_poll(graph: &StructuredGraph<'_>, block: BlockId) -> Option<NodeId> {
    let first = graph.body(block).find(|&node| !matches!(graph.op(node), Op::Begin | Op::Checkpoint));
    first.filter(|&node| graph.op(node) == Op::Poll)
}

impl Region {
    /// A region that is not closed, which will do for copying values.
    pub fn of(graph: &StructuredGraph<'_>, blocks: &[BlockId]) -> Self {
        let mut region = Self {
            blocks: blocks.to_vec(),
            dependents: FxHashSet::default(),
            members: blocks.iter().copied().collect(),
        };
        region.find_dependents(graph);
        region
    }

    /// Closes a region. Nothing may be canonicalized until its copies are made, or the new phis would go again.
    pub fn close(
        graph: &mut StructuredGraph<'_>,
        flow: &ControlFlow,
        placement: &mut PhiPlacement,
        blocks: &[BlockId],
    ) -> Self {
        let mut region = Self::of(graph, blocks);
        let outside = region.find_dependents(graph);
        let exits: Vec<_> = region.exits(graph).map(|(_, exit)| exit).collect();
        let definitions: FxHashSet<_> = placement.merges(exits.clone()).into_iter().chain(exits).collect();
        let reaching = |block| {
            std::iter::successors(Some(block), |&block| flow.dominator(block).some())
                .find(|block| definitions.contains(block))
        };
        // The stand-in of each value below each definition, and the phis whose inputs are still to be found.
        let (mut proxies, mut open): (FxHashMap<(BlockId, NodeId), NodeId>, Vec<_>) = Default::default();
        let mut proxy = |graph: &mut StructuredGraph<'_>, open: &mut Vec<_>, at: BlockId, value: NodeId| {
            if value.is_none() || !region.members.contains(&graph.block_of(value)) {
                return value;
            }
            *proxies.entry((at, value)).or_insert_with(|| {
                // An anchor's stand-in is the start of the block.
                if graph.stamp(value) == Stamp::Void {
                    return graph.block(at).begin;
                }
                let phi = graph.add_phi(at, &vec![value; graph.block(at).predecessors.len()], graph.stamp(value));
                open.push((phi, value));
                phi
            })
        };
        let mut rebuilt = FxHashMap::default();
        for (user, index, block) in outside {
            let (at, input) = (reaching(block).expect("a use outside lies beyond an exit"), graph.input(user, index));
            for part in parts(graph, input, &region.dependents, |part| rebuilt.contains_key(&(at, part))) {
                let old: SmallVec<_, 16> = graph.inputs(part).into();
                let new: SmallVec<_, 16> = old
                    .iter()
                    .map(|&each| rebuilt.get(&(at, each)).copied().unwrap_or_else(|| proxy(graph, &mut open, at, each)))
                    .collect();
                let mut new = new.into_iter().filter(|each| each.is_some());
                let copy = graph.copy_with(part, |_| new.next().expect("there is one for each input"));
                rebuilt.insert((at, part), copy);
            }
            let value = rebuilt.get(&(at, input)).copied().unwrap_or_else(|| proxy(graph, &mut open, at, input));
            graph.set_input(user, index, value);
        }
        while let Some((phi, value)) = open.pop() {
            for (index, from) in graph.block(graph.block_of(phi)).predecessors.clone().into_iter().enumerate() {
                if !region.members.contains(&from) {
                    let input = proxy(graph, &mut open, reaching(from).expect("the value is available there"), value);
                    graph.set_input(phi, index, input);
                }
            }
        }
        region
    }

    /// Also gives the uses outside, each with its input's position and the block that needs the value.
    fn find_dependents(&mut self, graph: &StructuredGraph<'_>) -> Vec<(NodeId, usize, BlockId)> {
        self.dependents.clear();
        let mut pending: Vec<_> = self.blocks.iter().flat_map(|&block| graph.fixed_nodes(block)).collect();
        let mut outside = Vec::new();
        while let Some(node) = pending.pop() {
            for (user, index) in graph.uses(node) {
                match graph.block_of(user).some() {
                    None => pending.extend(self.dependents.insert(user).then_some(user)),
                    Some(block) if self.members.contains(&block) => {}
                    Some(block) => outside.push((
                        user,
                        index,
                        if graph.op(user) == Op::Phi { graph.block(block).predecessors[index] } else { block },
                    )),
                }
            }
        }
        outside
    }

    fn exits<'a>(&'a self, graph: &'a StructuredGraph<'_>) -> impl Iterator<Item = (BlockId, BlockId)> + 'a {
        let edges = self.blocks.iter().flat_map(|&from| graph.block(from).successors.iter().map(move |&to| (from, to)));
        edges.filter(|(_, to)| !self.members.contains(to))
    }

    /// Gives each way out a block of its own within the region, so that the exit can become a merge.
    pub fn prepare(&mut self, graph: &mut StructuredGraph<'_>) {
        // Closing another region may have made new ones.
        self.find_dependents(graph);
        for (from, exit) in self.exits(graph).collect::<Vec<_>>() {
            let block = graph.split_edge(from, exit);
            self.blocks.push(block);
            self.members.insert(block);
        }
    }

    /// Copies a prepared region. `values` stands for the phis of its first block, whose copy has no predecessor yet.
    /// The copy of a block that jumps back to the first has no terminator. The region's polls are left out.
    pub fn copy(
        &self,
        graph: &mut StructuredGraph<'_>,
        values: impl IntoIterator<Item = (NodeId, NodeId)>,
    ) -> Duplicate {
        let mut copy = Duplicate { values: values.into_iter().collect(), ..Duplicate::default() };
        for &block in &self.blocks {
            let new = graph.add_block();
            graph.set_probability(new, graph.block(block).probability);
            copy.blocks.insert(block, new);
            copy.values.insert(graph.block(block).begin, graph.block(new).begin);
        }
        for &block in &self.blocks {
            let new = copy.blocks[&block];
            for phi in graph.phis(block).filter(|_| block != self.blocks[0]).collect::<SmallVec<_, 8>>() {
                let new_phi = graph.add_phi(new, &[], graph.stamp(phi));
                copy.values.insert(phi, new_phi);
            }
            for node in
                graph.body(block).filter(|&node| Some(node) != leading_poll(graph, self.blocks[0])).collect::<Vec<_>>()
            {
                let inputs = self.inputs_in(graph, &mut copy, node);
                let new_node = graph.append(new, graph.op(node), &inputs, graph.stamp(node));
                graph.mark_changed(new_node);
                copy.values.insert(node, new_node);
            }
        }
        for &block in &self.blocks {
            let (new, terminator, successors) =
                (copy.blocks[&block], graph.block(block).terminator, graph.block(block).successors.clone());
            if successors.as_slice() == [self.blocks[0]] {
                continue;
            }
            let inputs = self.inputs_in(graph, &mut copy, terminator);
            graph.terminate(new, graph.op(terminator), &inputs);
            for successor in successors {
                let (edge, target) = (graph.predecessor_index(successor, block), copy.blocks.get(&successor).copied());
                graph.add_edge(new, target.unwrap_or(successor));
                for phi in graph.phis(successor).collect::<SmallVec<_, 8>>() {
                    let value = self.value_in(graph, &mut copy, graph.input(phi, edge));
                    graph.push_input(if target.is_some() { copy.values[&phi] } else { phi }, value);
                }
            }
        }
        copy
    }

    pub fn inputs_in(
        &self,
        graph: &mut StructuredGraph<'_>,
        copy: &mut Duplicate,
        node: NodeId,
    ) -> SmallVec<NodeId, 8> {
        let inputs =
            (0..graph.inputs(node).len()).map(|index| self.value_in(graph, copy, graph.input(node, index))).collect();
        graph.position = graph.position_of(node);
        inputs
    }

    /// What a value or a state of the region is in a copy.
    pub fn value_in(&self, graph: &mut StructuredGraph<'_>, copy: &mut Duplicate, value: NodeId) -> NodeId {
        if !copy.values.contains_key(&value) && self.dependents.contains(&value) {
            for part in parts(graph, value, &self.dependents, |part| copy.values.contains_key(&part)) {
                let new = graph.copy_with(part, |input| copy.values.get(&input).copied().unwrap_or(input));
                copy.values.insert(part, new);
            }
        }
        copy.values.get(&value).copied().unwrap_or(value)
    }

    /// About how many instructions a copy costs.
    pub fn size(graph: &StructuredGraph<'_>, blocks: &[BlockId], limit: usize) -> usize {
        let mut seen = FxHashSet::default();
        let mut pending: Vec<_> =
            blocks.iter().flat_map(|&block| graph.body(block).chain([graph.block(block).terminator])).collect();
        pending.extend(blocks.iter().flat_map(|&block| graph.phis(block)));
        let mut size = 0;
        while let Some(node) = pending.pop().filter(|_| size <= limit) {
            size += match graph.op(node) {
                Op::Phi
                | Op::Begin
                | Op::Jump
                | Op::Pi(_)
                | Op::Compare(_)
                | Op::Checkpoint
                | Op::Poll
                | Op::ArrayLength => 0,
                Op::Box(..) | Op::Call { .. } | Op::Lock | Op::Unlock { .. } => 8,
                op if op.allocates() => 8,
                _ => 1,
            };
            let is_computed = |&&input: &&NodeId| {
                input.is_some()
                    && graph.op(input).category() == sunda_ir::Category::Floating
                    && graph.as_constant(input).is_none()
            };
            pending.extend(graph.inputs(node).iter().filter(is_computed).filter(|&&input| seen.insert(input)));
        }
        size
    }
}
