//! One iteration of a loop without its control flow: expressions over the header's phis and the loads.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};
use sunda_ir::BinaryOp::{Add, Div, Mul, Or, Shl, Sub};
use sunda_ir::{BlockId, ControlFlow, NodeId, Op, Place, StructuredGraph, UnaryOp};
use sunda_meta::Kind;

use super::limits::Bound;
use super::paths::{self, Path};
use super::reductions::Reduction;
use super::sequences::Sequence;
use super::{Outcome, Refusal, interleaving};
use crate::scalar::division;

/// These also bound the depth of every recursion over a body.
const MAX_NODES: usize = 300;
pub const MAX_BLOCKS: usize = 32;
const MAX_ACCESSES: usize = 40;
/// How many instructions an integer division counts as.
const DIVISION_SIZE: usize = 4;

/// The elements that an access visits.
#[derive(Clone, Copy, PartialEq)]
pub struct Stream {
    pub array: NodeId,
    pub kind: Kind,
    pub index: NodeId,
    /// 1 or -1, or for a load also 0.
    pub step: i64,
    /// How many elements each step passes: more than one only upwards.
    pub span: u32,
}

impl Stream {
    /// Whether the elements that one step passes make no lane together.
    pub const fn is_shuffled(self) -> bool {
        !matches!(self.kind.bytes() * self.span, 1 | 2 | 4 | 8)
    }

    /// Of the lanes in which it is read and written.
    pub const fn width(self) -> u32 {
        self.kind.bytes() * if self.is_shuffled() { 1 } else { self.span }
    }
}

pub struct Load {
    pub node: NodeId,
    pub stream: Stream,
    /// The stores that may come before it in its own iteration.
    pub follows: Vec<Stream>,
}

/// All the stores of an iteration to one element.
pub struct Store {
    pub stream: Stream,
    /// One, or for a shuffled stream one for each element that a step passes.
    pub values: Vec<NodeId>,
    pub condition: NodeId,
}

#[derive(Default)]
pub struct Body {
    /// The header first.
    pub blocks: Vec<BlockId>,
    /// Each phi that grows by an invariant, and that invariant.
    pub inductions: Vec<(NodeId, NodeId)>,
    pub reductions: Vec<Reduction>,
    pub sequences: Vec<Sequence>,
    /// The phis that only rare paths change.
    pub held: Vec<NodeId>,
    /// The blocks that end in a branch to a rare path.
    pub detours: Vec<BlockId>,
    /// The phis of merges that have one value on all other paths.
    pub settled: FxHashMap<NodeId, NodeId>,
    /// Whether a floating-point sum may take its terms from the lanes one by one, and has costly ones.
    pub may_sum_in_order: bool,
    pub loads: Vec<Load>,
    pub stores: Vec<Store>,
    /// The tests whose first failure can be computed ahead.
    pub bounds: Vec<Bound>,
    /// The conditions on which the other tests leave the loop, or deoptimize.
    pub exit: Option<NodeId>,
    /// The blocks that end in a test among the bounds, each with the side that stays.
    pub counted_tests: Vec<(BlockId, usize)>,
    pub has_poll: bool,
    /// About how many instructions an iteration takes.
    pub size: u32,
    varying: RefCell<FxHashMap<NodeId, bool>>,
    flattened: FxHashMap<NodeId, NodeId>,
    steps: RefCell<FxHashMap<NodeId, Option<i64>>>,
}

impl Body {
    /// Of all a loop's blocks, or of its common ones.
    pub fn of(
        graph: &mut StructuredGraph<'_>,
        flow: &ControlFlow,
        blocks: Vec<BlockId>,
        may_sum_in_order: bool,
    ) -> Outcome<Self> {
        let mut body = Self { blocks, may_sum_in_order, ..Self::default() };
        body.screen(graph)?;
        body.settle_merges(graph);
        let mut others = Vec::new();
        for phi in graph.phis(body.blocks[0]).collect::<Vec<_>>() {
            match body.stride_of(graph, phi) {
                Some(stride) => body.inductions.push((phi, stride)),
                None if body.commonly(graph.input(phi, 1)) == phi => body.held.push(phi),
                None => others.push(phi),
            }
        }
        body.flatten_blocks(graph, flow)?;
        body.classify(graph, &others)?;
        if body.bounds.is_empty() && body.streams().all(|stream| stream.step == 0) {
            return Err(Refusal::Unbounded);
        }
        Ok(body)
    }

    /// Sorts the phis that neither count nor are held into reductions and sequences.
    fn classify(&mut self, graph: &mut StructuredGraph<'_>, phis: &[NodeId]) -> Outcome<()> {
        for &phi in phis {
            let next = self.flatten(graph, graph.input(phi, 1));
            if self.phis_in(graph, [next]).contains(&phi) {
                self.reductions.push(Reduction::of(graph, self, phi, next)?);
            } else {
                self.sequences.push(Sequence::delayed(graph, phi, next));
            }
        }
        let stored = self.stores.iter().flat_map(|store| store.values.iter().copied().chain([store.condition]));
        let carried = self.sequences.iter().map(|each| each.next).chain(self.reductions.iter().map(|each| each.term));
        let needed = self.phis_in(graph, stored.chain(self.exit).chain(carried));
        for reduction in self.reductions.extract_if(.., |reduction| needed.contains(&reduction.phi)) {
            self.sequences.push(reduction.as_scan(graph)?);
        }
        Ok(())
    }

    fn phis_in(&self, graph: &StructuredGraph<'_>, roots: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let (mut pending, mut seen): (Vec<_>, FxHashSet<_>) = (roots.into_iter().collect(), FxHashSet::default());
        while let Some(node) = pending.pop() {
            if self.varies(graph, node) && seen.insert(node) && graph.block_of(node).is_none() {
                pending.extend(graph.inputs(node));
            }
        }
        seen.into_iter().filter(|&node| graph.op(node) == Op::Phi).collect()
    }

    /// Refuses most loops, before any node is made.
    fn screen(&mut self, graph: &StructuredGraph<'_>) -> Outcome<()> {
        let (mut pending, mut accesses) = (Vec::new(), 0);
        for node in self.blocks.iter().flat_map(|&block| graph.fixed_nodes(block)) {
            match graph.op(node) {
                Op::Begin | Op::Jump | Op::Checkpoint => {}
                Op::Poll => self.has_poll = true,
                Op::Phi if graph.kind(node) == Kind::Reference => return Err(Refusal::Array),
                Op::Phi => pending.extend(graph.inputs(node)),
                Op::Guard { .. } | Op::Branch => pending.push(graph.input(node, 0)),
                Op::Load(access) | Op::Store { access, .. }
                    if matches!(access.place, Place::Element(_)) && !access.volatile =>
                {
                    if access.kind == Kind::Reference || access.place != Place::Element(access.kind) {
                        return Err(Refusal::Array);
                    }
                    accesses += 1;
                    pending.extend(graph.inputs(node));
                }
                _ => return Err(Refusal::Effect(graph.label(node))),
            }
        }
        let mut seen = FxHashSet::default();
        while let Some(node) = pending.pop().filter(|_| seen.len() <= MAX_NODES) {
            if node.is_some() && graph.block_of(node).is_none() && seen.insert(node) {
                pending.extend(graph.inputs(node));
            }
        }
        if seen.len() > MAX_NODES || self.blocks.len() > MAX_BLOCKS || accesses > MAX_ACCESSES {
            return Err(Refusal::TooLarge);
        }
        let is_costly = |&node: &NodeId| {
            matches!(graph.op(node), Op::Binary(Div) | Op::Unary(UnaryOp::Sqrt)) && self.varies(graph, node)
        };
        self.may_sum_in_order &= seen.iter().any(is_costly);
        let weight = |node| if let Op::Divide { .. } = graph.op(node) { DIVISION_SIZE } else { 1 };
        self.size = (accesses
            + self.blocks.len()
            + seen.into_iter().filter(|&node| self.varies(graph, node)).map(weight).sum::<usize>())
            as u32;
        Ok(())
    }

    pub fn varies(&self, graph: &StructuredGraph<'_>, node: NodeId) -> bool {
        if node.is_none() {
            return false;
        }
        if let Some(block) = graph.block_of(node).some() {
            return self.blocks.contains(&block);
        }
        let known = self.varying.borrow().get(&node).copied();
        known.unwrap_or_else(|| {
            let varies = graph.inputs(node).iter().any(|&input| self.varies(graph, input));
            self.varying.borrow_mut().insert(node, varies);
            varies
        })
    }

    fn stride_of(&self, graph: &mut StructuredGraph<'_>, phi: NodeId) -> Option<NodeId> {
        let next = (!graph.kind(phi).is_floating()).then(|| self.commonly(graph.input(phi, 1)))?;
        match (graph.op(next), graph.operands(next).map(|operand| self.commonly(operand))) {
            (Op::Binary(Add), [x, y] | [y, x]) if x == phi && !self.varies(graph, y) => Some(y),
            (Op::Binary(Sub), [x, y]) if x == phi && !self.varies(graph, y) => Some(graph.unary(UnaryOp::Negate, y)),
            _ => None,
        }
    }

    /// The constant that each iteration adds to an `int`, modulo 2^32.
    pub fn step(&self, graph: &StructuredGraph<'_>, node: NodeId) -> Option<i64> {
        if graph.kind(node) != Kind::Int {
            return None;
        }
        if !self.varies(graph, node) {
            return Some(0);
        }
        let known = self.steps.borrow().get(&node).copied();
        known.unwrap_or_else(|| {
            let step = self.compute_step(graph, node).map(|step| i64::from(step as i32));
            self.steps.borrow_mut().insert(node, step);
            step
        })
    }

    fn compute_step(&self, graph: &StructuredGraph<'_>, node: NodeId) -> Option<i64> {
        let ([x, y], step) = (graph.operands(node), |node| self.step(graph, node));
        Some(match graph.op(node) {
            Op::Phi if self.held.contains(&node) => 0,
            Op::Phi => graph.as_integer(self.inductions.iter().find(|induction| induction.0 == node)?.1)?,
            Op::Binary(Add) => step(x)? + step(y)?,
            Op::Binary(Sub) => step(x)? - step(y)?,
            Op::Binary(Mul) => step(x)? * graph.as_integer(y)?,
            Op::Binary(Shl) => step(x)? << (graph.as_integer(y)? & 31),
            Op::Unary(UnaryOp::Negate) => -step(x)?,
            _ => return None,
        })
    }

    /// The node with selections for the merges that it depends on, and no division by a constant.
    fn flatten(&mut self, graph: &mut StructuredGraph<'_>, node: NodeId) -> NodeId {
        if let Some(&known) = self.flattened.get(&node) {
            return known;
        }
        if !self.varies(graph, node) || graph.block_of(node).is_some() {
            return node;
        }
        let inputs: Vec<_> = graph.inputs(node).to_vec().into_iter().map(|input| self.flatten(graph, input)).collect();
        let expanded = match graph.op(node) {
            Op::Divide { remainder } => {
                graph.as_integer(inputs[1]).and_then(|divisor| division::expand(graph, inputs[0], divisor, remainder))
            }
            _ => None,
        };
        let flat = expanded.unwrap_or_else(|| graph.add(graph.op(node), &inputs));
        self.flattened.insert(node, flat);
        flat
    }

    fn flatten_blocks(&mut self, graph: &mut StructuredGraph<'_>, flow: &ControlFlow) -> Outcome<()> {
        let mut paths = FxHashMap::from_iter([(self.blocks[0], Path::default())]);
        let mut writes: Vec<(Stream, Vec<(Path, NodeId)>)> = Vec::new();
        for block in self.blocks.clone() {
            let path = paths.get(&block).cloned().unwrap_or_else(|| self.merge(graph, flow, block, &paths));
            for node in graph.body(block).collect::<Vec<_>>() {
                match graph.op(node) {
                    Op::Guard { expected, .. } => _ = self.require(graph, &path, node, expected),
                    Op::Load(access) => {
                        let earlier = writes.iter().filter(|write| write.1.iter().any(|way| !way.0.excludes(&path)));
                        let follows = earlier.map(|write| write.0).collect();
                        let stream = self.stream(graph, node, access.kind)?;
                        self.loads.push(Load { node, stream, follows });
                    }
                    Op::Store { access, .. } => {
                        let stream = self.stream(graph, node, access.kind)?;
                        let way = (path.clone(), self.flatten(graph, graph.input(node, 2)));
                        match writes.iter_mut().find(|write| write.0 == stream) {
                            _ if stream.step == 0 => return Err(Refusal::Stride),
                            Some(write) => write.1.push(way),
                            None => writes.push((stream, vec![way])),
                        }
                    }
                    _ => {}
                }
            }
            let (terminator, sides) = (graph.block(block).terminator, graph.block(block).successors.clone());
            if let &[if_true, if_false] = sides.as_slice() {
                if let Some(exit) = sides.iter().position(|side| !self.blocks.contains(side)) {
                    if flow.contains(flow.loop_of(block), sides[exit]) {
                        let condition = self.flatten(graph, graph.input(terminator, 0));
                        self.leave_if(graph, &path.then(condition, exit == 0));
                        self.detours.push(block);
                    } else if self.require(graph, &path, terminator, exit == 1) {
                        self.counted_tests.push((block, 1 - exit));
                    }
                    paths.insert(sides[1 - exit], path.clone());
                } else {
                    let condition = self.flatten(graph, graph.input(terminator, 0));
                    paths.extend([(if_true, path.then(condition, true)), (if_false, path.then(condition, false))]);
                }
            }
            paths.insert(block, path);
        }
        for (stream, ways) in writes {
            let (path, value) = paths::join(graph, ways);
            self.stores.push(Store { stream, values: vec![value], condition: path.condition(graph) });
        }
        self.stores = interleaving::join_stores(graph, std::mem::take(&mut self.stores))?;
        Ok(())
    }

    /// Turns a block's phis into selections, and gives its path.
    fn merge(
        &mut self,
        graph: &mut StructuredGraph<'_>,
        flow: &ControlFlow,
        block: BlockId,
        paths: &FxHashMap<BlockId, Path>,
    ) -> Path {
        let mut edges: Vec<_> = graph.block(block).predecessors.iter().copied().enumerate().collect();
        edges.retain(|(_, from)| self.blocks.contains(from));
        edges.sort_by_key(|&(_, from)| flow.index(from));
        for phi in graph.phis(block).collect::<Vec<_>>() {
            let ways =
                edges.iter().map(|&(edge, from)| (paths[&from].clone(), self.flatten(graph, graph.input(phi, edge))));
            let ways: Vec<_> = ways.collect();
            self.flattened.insert(phi, paths::join(graph, ways).1);
        }
        if flow.dominates(block, flow.loops[flow.loop_of(block)].latch) {
            return Path::default();
        }
        let nothing = graph.int(0);
        paths::join(graph, edges.iter().map(|(_, from)| (paths[from].clone(), nothing))).0
    }

    /// Notes that the loop goes on only if a guard's or a branch's condition is as expected. Says whether it is a bound.
    fn require(&mut self, graph: &mut StructuredGraph<'_>, path: &Path, test: NodeId, expected: bool) -> bool {
        let condition = self.flatten(graph, graph.input(test, 0));
        if let Some(bound) = Bound::of(graph, self, condition, expected) {
            self.bounds.push(bound);
            return true;
        }
        self.leave_if(graph, &path.then(condition, !expected));
        false
    }

    fn leave_if(&mut self, graph: &mut StructuredGraph<'_>, path: &Path) {
        let leaves = path.condition(graph);
        self.exit = Some(self.exit.map_or(leaves, |other| graph.binary(Or, other, leaves)));
    }

    fn stream(&mut self, graph: &mut StructuredGraph<'_>, access: NodeId, kind: Kind) -> Outcome<Stream> {
        let (array, index) = (graph.input(access, 0), self.flatten(graph, graph.input(access, 1)));
        if self.varies(graph, array) {
            return Err(Refusal::Array);
        }
        match self.step(graph, index) {
            Some(step @ -1..=1) => Ok(Stream { array, kind, index, step, span: 1 }),
            Some(span @ (2..=4 | 8)) if span < 8 || kind.bytes() == 1 => {
                Ok(Stream { array, kind, index, step: 1, span: span as u32 })
            }
            _ => Err(Refusal::Stride),
        }
    }

    /// The stores' first.
    pub fn streams(&self) -> impl Iterator<Item = Stream> + '_ {
        self.stores.iter().map(|store| store.stream).chain(self.loads.iter().map(|load| load.stream))
    }

    /// The size of the smallest element that moves.
    pub fn narrowest(&self) -> u32 {
        self.streams().filter(|stream| stream.step != 0).map(|stream| stream.kind.bytes()).min().unwrap_or(4)
    }

    pub fn stream_of(&self, load: NodeId) -> Option<Stream> {
        self.loads.iter().find(|each| each.node == load).map(|each| each.stream)
    }

    /// Whether the stores may as well be made twice, since nothing else touches their kinds of element.
    pub fn is_repeatable(&self) -> bool {
        self.stores.iter().all(|store| self.streams().filter(|other| other.kind == store.stream.kind).count() == 1)
    }

    /// Whether the loop does nothing but look for an exit.
    pub fn only_searches(&self) -> bool {
        self.stores.is_empty() && self.reductions.is_empty() && self.sequences.is_empty()
    }

    /// Whether a chunk may leave out some of its lanes.
    pub fn takes_any_lanes(&self) -> bool {
        self.sequences.is_empty() && !self.reductions.iter().any(Reduction::is_polynomial)
    }
}
