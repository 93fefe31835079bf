//! Places the floating nodes (Click, "Global Code Motion, Global Value Numbering"): as late as their uses allow, then
//! out of each loop that does not change them, if that makes them run less often.

use sunda_meta::Kind;

use crate::{BlockId, Category, ControlFlow, Kill, NodeId, Op, StructuredGraph, Table};

/// The nodes that a search is within, each with the next input to look at.
type Walk = smallvec::SmallVec<(NodeId, usize), 16>;

/// A total order for each block. Constants and the parts of frame states are in none.
pub struct Schedule {
    blocks: Table<NodeId, BlockId>,
    nodes: Vec<NodeId>,
    spans: Table<BlockId, (u32, u32)>,
}

impl Schedule {
    /// The floating nodes and states in use, inputs first, and the block of each node.
    pub fn place(graph: &StructuredGraph<'_>, flow: &ControlFlow) -> (Vec<NodeId>, Table<NodeId, BlockId>) {
        let fixed = flow.order.iter().flat_map(|&block| graph.fixed_nodes(block));
        let floating = graph.floating_inputs(fixed, &mut Table::filled(graph.node_count(), false), |_| true);
        let mut blocks = Table::filled(graph.node_count(), BlockId::NONE);
        for &block in &flow.order {
            graph.fixed_nodes(block).for_each(|node| blocks[node] = block);
        }

        let mut earliest = Table::filled(graph.node_count(), graph.entry());
        for &node in &floating {
            let inputs = graph.inputs(node).iter().filter(|input| input.is_some());
            let homes = inputs.map(|&input| graph.first_available(input).some().unwrap_or(earliest[input]));
            earliest[node] = homes.max_by_key(|&block| flow.depth(block)).unwrap_or(graph.entry());
        }
        for &node in floating.iter().rev() {
            let uses = graph.uses(node).filter(|&(user, _)| blocks[user].is_some());
            let latest = uses
                .map(|(user, index)| match graph.op(user) {
                    Op::Phi => graph.block(blocks[user]).predecessors[index],
                    _ => blocks[user],
                })
                .reduce(|x, y| if flow.dominates(x, y) { x } else { flow.common_dominator(x, y) })
                .expect("it was found from a use");
            let is_computed = graph.op(node).category() == Category::Floating;
            blocks[node] = if is_computed { cheapest(flow, earliest[node], latest) } else { latest };
        }
        (floating, blocks)
    }

    pub fn new(graph: &StructuredGraph<'_>, flow: &ControlFlow) -> Self {
        let (mut by_block, blocks) = Self::place(graph, flow);
        by_block.sort_by_key(|&node| flow.index(blocks[node]));
        let mut by_block = by_block.as_slice();
        let (nodes, seen) = (Vec::with_capacity(graph.node_count()), Table::filled(graph.node_count(), false));
        let mut order = Order { graph, blocks: &blocks, nodes, seen, walk: Walk::new(), loads: Vec::new() };
        let mut spans = Table::filled(graph.block_count(), (0, 0));
        for &block in &flow.order {
            let (start, own) = (order.nodes.len(), by_block.partition_point(|&node| blocks[node] == block));
            order.add_block(block, by_block.split_off(..own).expect("they were counted"));
            order.nodes.extract_if(start.., |&mut node| graph.op(node).category() == Category::State).for_each(drop);
            spans[block] = (start as u32, order.nodes.len() as u32);
        }
        Self { nodes: order.nodes, blocks, spans }
    }

    /// The block of a node that is in use and no constant.
    pub fn block_of(&self, node: NodeId) -> BlockId {
        self.blocks[node]
    }

    pub fn nodes(&self, block: BlockId) -> &[NodeId] {
        let (start, end) = self.spans[block];
        &self.nodes[start as usize..end as usize]
    }
}

/// Puts the nodes of each block in order.
struct Order<'a, 'h> {
    graph: &'a StructuredGraph<'h>,
    blocks: &'a Table<NodeId, BlockId>,
    nodes: Vec<NodeId>,
    seen: Table<NodeId, bool>,
    walk: Walk,
    /// A plain load waits too, for its first use or for what may overwrite its place.
    loads: Vec<NodeId>,
}

impl Order<'_, '_> {
    fn add_block(&mut self, block: BlockId, floating: &[NodeId]) {
        let (graph, terminator) = (self.graph, self.graph.block(block).terminator);
        // Nothing may come between a call and its `Catch`.
        let last = if matches!(graph.op(terminator), Op::Catch) { graph.body(block).last() } else { Some(terminator) };
        let stores = |node| matches!(graph.op(node), Op::Store { .. } | Op::StoreIf { .. });
        let (is_eager, mut settled) =
            (graph.body(block).filter(|&node| stores(node)).nth(1).is_some(), self.nodes.len());
        for node in graph.fixed_nodes(block) {
            let (op, is_store) = (graph.op(node), stores(node));
            if graph.is_plain_load(node) {
                self.loads.push(node);
                continue;
            }
            if Some(node) == last {
                floating.iter().filter(|own| !graph.inputs(node).contains(own)).for_each(|&own| self.add(own, true));
            }
            if is_store {
                self.add(node, false);
            }
            if Some(node) == last || op.is_safepoint() || op.kill() != Kill::Nothing {
                self.add_loads_before(op, is_store && is_eager);
            }
            if !matches!(op, Op::Phi) {
                self.add(node, false);
            }
            self.nodes.push(node);
            self.seen[node] = true;
            if is_store && is_eager {
                self.add_last_users(settled);
                settled = self.nodes.len();
            }
        }
    }

    /// Adds what a node waits for in its block, and then perhaps the node.
    fn add(&mut self, root: NodeId, with_root: bool) {
        let (graph, blocks) = (self.graph, self.blocks);
        let is_waiting =
            |node| blocks[node] == blocks[root] && (graph.block_of(node).is_none() || graph.is_plain_load(node));
        graph.walk_inputs(root, with_root, &mut self.walk, &mut self.seen, is_waiting, &mut self.nodes);
    }

    fn add_loads_before(&mut self, op: Op, with_users: bool) {
        let (graph, mut loads) = (self.graph, std::mem::take(&mut self.loads));
        let is_safe = |load| matches!((op.kill(), graph.op(load)), (Kill::Place(place), Op::Load(access)) if access.place != place);
        for load in loads.extract_if(.., |&mut load| !is_safe(load)) {
            let start = self.nodes.len();
            self.add(load, true);
            if with_users {
                self.add_last_users(start);
            }
        }
        self.loads = loads;
    }

    /// Adds each node that is ready, and is all that still needs one of the values since `from`. That takes no more
    /// registers than waiting does, and keeps values from piling up across several stores.
    fn add_last_users(&mut self, mut from: usize) {
        let (graph, blocks) = (self.graph, self.blocks);
        while let Some(&value) = self.nodes.get(from) {
            from += 1;
            let (block, seen) = (blocks[value], &self.seen);
            let mut waiting = graph.users(value).filter(|&user| blocks[user].is_some() && !seen[user]);
            let (Some(user), None) = (waiting.next(), waiting.next()) else { continue };
            let is_ready = |&input: &NodeId| input.is_none() || blocks[input] != block || seen[input];
            if graph.op(value) != Op::Phi
                && graph.kind(value) != Kind::Void
                && blocks[user] == block
                && graph.op(user).category() == Category::Floating
                && graph.inputs(user).iter().all(is_ready)
            {
                self.seen[user] = true;
                self.nodes.push(user);
            }
        }
    }
}

fn cheapest(flow: &ControlFlow, earliest: BlockId, latest: BlockId) -> BlockId {
    let entries = flow.loops_around(latest).map(|id| flow.loops[id].entry);
    entries
        .take_while(|&entry| flow.dominates(earliest, entry))
        .fold(latest, |best, entry| if flow.frequency(entry) < flow.frequency(best) { entry } else { best })
}

impl StructuredGraph<'_> {
    pub fn is_plain_load(&self, node: NodeId) -> bool {
        matches!(self.op(node), Op::Load(access) if !access.volatile)
    }

    /// The first block in which a fixed node's value can be used.
    pub fn first_available(&self, node: NodeId) -> BlockId {
        let block = self.block_of(node);
        if matches!(self.op(node), Op::Call { .. })
            && self.op(self.block(block).terminator) == Op::Catch
            && self.body(block).next_back() == Some(node)
        {
            return self.block(block).successors[0];
        }
        block
    }

    /// The floating nodes and states that the roots need, inputs first. It leaves out constants, those already
    /// `seen`, and what lies behind one that is not `wanted`.
    pub fn floating_inputs(
        &self,
        roots: impl IntoIterator<Item = NodeId>,
        seen: &mut Table<NodeId, bool>,
        wanted: impl Fn(NodeId) -> bool,
    ) -> Vec<NodeId> {
        let (mut found, mut walk) = (Vec::with_capacity(32), Walk::new());
        seen.grow(self.node_count(), false);
        roots.into_iter().for_each(|root| {
            self.walk_inputs(
                root,
                false,
                &mut walk,
                seen,
                |input| self.block_of(input).is_none() && wanted(input),
                &mut found,
            )
        });
        found
    }

    fn walk_inputs(
        &self,
        root: NodeId,
        with_root: bool,
        walk: &mut Walk,
        seen: &mut Table<NodeId, bool>,
        wanted: impl Fn(NodeId) -> bool,
        found: &mut Vec<NodeId>,
    ) {
        if with_root && std::mem::replace(&mut seen[root], true) {
            return;
        }
        walk.push((root, 0));
        while let Some((node, next)) = walk.pop() {
            let is_new =
                |&input: &NodeId| input.is_some() && !seen[input] && self.as_constant(input).is_none() && wanted(input);
            match self.inputs(node)[next..].iter().position(is_new) {
                Some(offset) => {
                    let input = self.input(node, next + offset);
                    seen[input] = true;
                    walk.push((node, next + offset + 1));
                    walk.push((input, 0));
                }
                None if with_root || !walk.is_empty() => found.push(node),
                None => {}
            }
        }
    }
}
