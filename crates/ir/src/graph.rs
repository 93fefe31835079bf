//! The arena of nodes, and the edges between them.
//!
//! A node's inputs are a run of one shared vector. Each entry is also a link in the doubly linked list of its value's
//! uses, so adding, redirecting and removing an edge take constant time and no allocation.

use std::cell::Cell;

use sunda_meta::{Assumption, Constant, Host, Kind, MethodId, Position};

use crate::numbering::Numbering;
use crate::{Block, BlockId, Id, IntegerStamp, NodeId, ObjectStamp, Op, Rule, Stamp, Table, Watcher, arithmetic};

const NO_EDGE: u32 = u32::MAX;

#[derive(Clone)]
struct Node {
    op: Op,
    first_input: u32,
    input_count: u32,
    /// How many inputs fit where they are.
    capacity: u32,
    first_use: u32,
    block: BlockId,
    stamp: Stamp,
    position: Position,
}

#[derive(Clone, Copy)]
struct Link {
    user: NodeId,
    previous: u32,
    next: u32,
}

/// What has been done to a graph, and so what it may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Java's operations, with a `LoopEntry` before each loop.
    High,
    /// No `LoopEntry`: fixed nodes no longer move. An access to an element takes its array's `Address`.
    Low,
}

/// The size of a graph at one time.
#[derive(Clone, Copy)]
pub struct Mark {
    nodes: usize,
    edges: usize,
    blocks: usize,
    bytecode_bytes: u32,
}

/// One compilation's program: blocks of fixed nodes, and the pure nodes that float between them.
#[derive(Clone)]
pub struct StructuredGraph<'h> {
    pub host: &'h dyn Host,
    pub method: MethodId,
    pub stage: Stage,
    /// The position that new nodes get.
    pub position: Position,
    pub assumptions: Vec<Assumption>,
    /// The size of the method and of each body inlined into it.
    pub bytecode_bytes: u32,
    /// The phase to which rewrites are credited.
    pub phase: &'static str,
    pub watcher: Option<&'h dyn Watcher>,
    pub(crate) last_rule: Cell<Option<Rule>>,
    nodes: Table<NodeId, Node>,
    inputs: Vec<NodeId>,
    links: Vec<Link>,
    pub(crate) blocks: Table<BlockId, Block>,
    pub(crate) switches: Vec<Vec<(i32, u32)>>,
    /// Each with the range of its entries.
    pub(crate) lookups: Vec<(Vec<i32>, IntegerStamp)>,
    pub(crate) shape: u32,
    pub(crate) numbering: Numbering,
    /// Nodes whose inputs changed, and that may now simplify.
    pub(crate) changed: Vec<NodeId>,
    pub(crate) postponed: Vec<NodeId>,
}

impl<'h> StructuredGraph<'h> {
    /// A graph with an empty entry block.
    pub fn new(host: &'h dyn Host, method: MethodId) -> Self {
        let mut graph = Self {
            host,
            method,
            stage: Stage::High,
            position: Position { method, bci: 0 },
            assumptions: Vec::new(),
            bytecode_bytes: 0,
            phase: "parse",
            watcher: None,
            last_rule: Cell::new(None),
            nodes: Table::with_capacity(512),
            inputs: Vec::with_capacity(2048),
            links: Vec::with_capacity(2048),
            blocks: Table::with_capacity(32),
            switches: Vec::new(),
            lookups: Vec::new(),
            shape: 0,
            numbering: Numbering::with_capacity(200),
            changed: Vec::with_capacity(128),
            postponed: Vec::new(),
        };
        graph.add_block();
        graph
    }

    /// A node as given, in no block, neither simplified nor shared.
    pub fn create(&mut self, op: Op, inputs: &[NodeId], stamp: Stamp) -> NodeId {
        let (first_input, count) = (self.inputs.len() as u32, inputs.len() as u32);
        let (block, position) = (BlockId::NONE, self.position);
        let node =
            Node { op, first_input, input_count: count, capacity: count, first_use: NO_EDGE, block, stamp, position };
        let node = self.nodes.push(node);
        for (edge, &input) in (first_input..).zip(inputs) {
            self.inputs.push(NodeId::NONE);
            self.links.push(Link { user: node, previous: NO_EDGE, next: NO_EDGE });
            self.link(edge, input);
        }
        node
    }

    fn reserve_edges(&mut self, user: NodeId, count: u32) {
        let length = self.inputs.len() + count as usize;
        self.inputs.resize(length, NodeId::NONE);
        self.links.resize(length, Link { user, previous: NO_EDGE, next: NO_EDGE });
    }

    #[inline]
    fn link(&mut self, edge: u32, value: NodeId) {
        self.inputs[edge as usize] = value;
        if value.is_some() {
            let next = std::mem::replace(&mut self.nodes[value].first_use, edge);
            let link = &mut self.links[edge as usize];
            (link.previous, link.next) = (NO_EDGE, next);
            if next != NO_EDGE {
                self.links[next as usize].previous = edge;
            }
        }
    }

    #[inline]
    fn unlink(&mut self, edge: u32) -> NodeId {
        let value = std::mem::replace(&mut self.inputs[edge as usize], NodeId::NONE);
        if value.is_some() {
            let Link { previous, next, .. } = self.links[edge as usize];
            match previous {
                NO_EDGE => self.nodes[value].first_use = next,
                _ => self.links[previous as usize].next = next,
            }
            if next != NO_EDGE {
                self.links[next as usize].previous = previous;
            }
        }
        value
    }

    /// One more than the largest id.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// One more than the number of edges ever made, which bounds the graph's memory.
    pub fn edge_count(&self) -> usize {
        self.inputs.len()
    }

    /// All ids, those of deleted nodes too.
    pub fn node_ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        self.nodes.ids()
    }

    #[inline]
    pub fn op(&self, node: NodeId) -> Op {
        self.nodes[node].op
    }

    pub fn set_op(&mut self, node: NodeId, op: Op) {
        self.nodes[node].op = op;
    }

    #[inline]
    pub fn is_dead(&self, node: NodeId) -> bool {
        matches!(self.nodes[node].op, Op::Dead)
    }

    #[inline]
    pub fn inputs(&self, node: NodeId) -> &[NodeId] {
        let node = &self.nodes[node];
        &self.inputs[node.first_input as usize..][..node.input_count as usize]
    }

    #[inline]
    pub fn input(&self, node: NodeId, index: usize) -> NodeId {
        self.inputs(node)[index]
    }

    /// The first inputs, and `NONE` for those that it lacks.
    #[inline]
    pub fn operands<const N: usize>(&self, node: NodeId) -> [NodeId; N] {
        let inputs = self.inputs(node);
        std::array::from_fn(|index| inputs.get(index).copied().unwrap_or(NodeId::NONE))
    }

    /// The frame state of a node that has one.
    pub fn state(&self, node: NodeId) -> NodeId {
        *self.inputs(node).last().expect("a state is the last input")
    }

    pub fn set_state(&mut self, node: NodeId, state: NodeId) {
        self.set_input(node, self.inputs(node).len() - 1, state);
    }

    /// A state's innermost frame, and the snapshots of its removed objects.
    pub fn split_state(&self, state: NodeId) -> (NodeId, &[NodeId]) {
        if self.op(state) == Op::Removed { (self.input(state, 0), &self.inputs(state)[1..]) } else { (state, &[]) }
    }

    /// A frame and those around it.
    pub fn frames(&self, innermost: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        std::iter::successors(Some(innermost), |&frame| self.input(frame, 0).some())
    }

    pub fn set_input(&mut self, node: NodeId, index: usize, value: NodeId) {
        if self.input(node, index) != value {
            let edge = self.nodes[node].first_input + index as u32;
            self.unlink(edge);
            self.link(edge, value);
            // A wide phi is not to be looked at once for each of its inputs.
            if self.changed.last() != Some(&node) {
                self.changed.push(node);
            }
        }
    }

    pub fn push_input(&mut self, node: NodeId, value: NodeId) {
        let Node { first_input, input_count, capacity, .. } = self.nodes[node];
        if input_count == capacity {
            let (moved, capacity) = (self.inputs.len() as u32, 2 * capacity.max(1));
            self.reserve_edges(node, capacity);
            for index in 0..input_count {
                let input = self.unlink(first_input + index);
                self.link(moved + index, input);
            }
            (self.nodes[node].first_input, self.nodes[node].capacity) = (moved, capacity);
        }
        self.nodes[node].input_count += 1;
        self.link(self.nodes[node].first_input + input_count, value);
        self.changed.push(node);
    }

    /// The last input takes the place of the one removed.
    pub(crate) fn swap_remove_input(&mut self, node: NodeId, index: usize) {
        let Node { first_input, input_count, .. } = self.nodes[node];
        self.set_input(node, index, self.input(node, input_count as usize - 1));
        self.unlink(first_input + input_count - 1);
        self.nodes[node].input_count -= 1;
        self.changed.push(node);
    }

    /// Each user, with the position of the node among its inputs.
    #[inline]
    pub fn uses(&self, node: NodeId) -> impl Iterator<Item = (NodeId, usize)> + '_ {
        let edge = |edge| (edge != NO_EDGE).then_some(edge);
        std::iter::successors(edge(self.nodes[node].first_use), move |&at| edge(self.links[at as usize].next)).map(
            |at| {
                let user = self.links[at as usize].user;
                (user, (at - self.nodes[user].first_input) as usize)
            },
        )
    }

    /// Each user, once for each time that it uses the node.
    #[inline]
    pub fn users(&self, node: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        self.uses(node).map(|(user, _)| user)
    }

    pub fn is_used(&self, node: NodeId) -> bool {
        self.nodes[node].first_use != NO_EDGE
    }

    pub fn has_one_use(&self, node: NodeId) -> bool {
        self.is_used(node) && self.links[self.nodes[node].first_use as usize].next == NO_EDGE
    }

    /// Redirects every use of `old`, and deletes it.
    pub fn replace(&mut self, old: NodeId, new: NodeId) {
        self.replace_uses(old, new);
        self.delete(old);
    }

    pub fn replace_uses(&mut self, old: NodeId, new: NodeId) {
        debug_assert_ne!(old, new);
        while self.is_used(old) {
            let edge = self.nodes[old].first_use;
            self.unlink(edge);
            self.link(edge, new);
            self.changed.push(self.links[edge as usize].user);
        }
    }

    /// Its block goes on listing the node, as dead, until the next sweep.
    pub fn delete(&mut self, node: NodeId) {
        let Node { first_input, input_count, .. } = self.nodes[node];
        for edge in first_input..first_input + input_count {
            self.unlink(edge);
        }
        let node = &mut self.nodes[node];
        (node.op, node.input_count) = (Op::Dead, 0);
    }

    /// The block of a fixed node.
    #[inline]
    pub fn block_of(&self, node: NodeId) -> BlockId {
        self.nodes[node].block
    }

    pub(crate) fn set_block(&mut self, node: NodeId, block: BlockId) {
        self.nodes[node].block = block;
    }

    pub fn position_of(&self, node: NodeId) -> Position {
        self.nodes[node].position
    }

    pub(crate) fn set_position(&mut self, node: NodeId, position: Position) {
        self.nodes[node].position = position;
    }

    #[inline]
    pub fn stamp(&self, node: NodeId) -> Stamp {
        self.nodes[node].stamp
    }

    /// Sets the stamp, and lets the users simplify if it is new.
    pub fn set_stamp(&mut self, node: NodeId, stamp: Stamp) {
        if std::mem::replace(&mut self.nodes[node].stamp, stamp) != stamp {
            let mut changed = std::mem::take(&mut self.changed);
            changed.extend(self.users(node).chain([node]));
            self.changed = changed;
        }
    }

    #[inline]
    pub fn kind(&self, node: NodeId) -> Kind {
        self.nodes[node].stamp.kind()
    }

    /// The stamp of a node known to be an integer.
    #[inline]
    pub fn range(&self, node: NodeId) -> IntegerStamp {
        match self.nodes[node].stamp {
            Stamp::Integer(stamp) => stamp,
            stamp => unreachable!("{node} is no integer but {stamp:?}"),
        }
    }

    /// The stamp of a node known to be a reference.
    #[inline]
    pub fn object_stamp(&self, node: NodeId) -> ObjectStamp {
        match self.nodes[node].stamp {
            Stamp::Object(stamp) => stamp,
            stamp => unreachable!("{node} is no reference but {stamp:?}"),
        }
    }

    #[inline]
    pub fn as_constant(&self, node: NodeId) -> Option<Constant> {
        if let Op::Constant(constant) = self.nodes[node].op { Some(constant) } else { None }
    }

    #[inline]
    pub fn as_integer(&self, node: NodeId) -> Option<i64> {
        self.as_constant(node).and_then(arithmetic::as_integer)
    }

    /// The value behind any `Pi` nodes.
    #[inline]
    pub fn original(&self, mut node: NodeId) -> NodeId {
        while node.is_some() && matches!(self.nodes[node].op, Op::Pi(_)) {
            node = self.input(node, 0);
        }
        node
    }

    /// The nodes made since there were this many.
    pub fn nodes_since(&self, count: usize) -> impl Iterator<Item = NodeId> + use<> {
        (count..self.nodes.len()).map(NodeId::new)
    }

    pub fn mark(&self) -> Mark {
        let (nodes, edges, blocks) = (self.nodes.len(), self.inputs.len(), self.blocks.len());
        Mark { nodes, edges, blocks, bytecode_bytes: self.bytecode_bytes }
    }

    /// Removes all that was added since the mark, and gives the number of nodes. No older node or block may have changed.
    pub fn roll_back(&mut self, mark: Mark) -> usize {
        let count = self.nodes.len() - mark.nodes;
        self.nodes_since(mark.nodes).for_each(|node| self.delete(node));
        self.nodes.truncate(mark.nodes);
        self.blocks.truncate(mark.blocks);
        self.inputs.truncate(mark.edges);
        self.links.truncate(mark.edges);
        self.numbering.truncate(mark.nodes);
        self.changed.retain(|node| node.index() < mark.nodes);
        self.bytecode_bytes = mark.bytecode_bytes;
        self.shape += 1;
        count
    }

    pub fn assume(&mut self, assumption: Assumption) {
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
    }
}
