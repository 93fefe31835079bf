//! Partial escape analysis (Stadler, Würthinger and Mössenböck): an object is only a list of values until a path needs
//! the real thing, and is allocated on that path alone.
//!
//! A removed allocation stays in the graph for a while as a *token*, which the canonicalizer still knows to be a new
//! object of its class. The walk edits a copy of the graph as it goes, and hopes for the best at loop headers. If a back
//! edge disappoints it, or an object is needed where none can be made, it notes a ban and starts again.

mod merges;
mod operations;
mod rewriting;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use sunda_ir::{BlockId, ControlFlow, NodeId, Op, StructuredGraph, Table};
use sunda_meta::{BoxCache, ClassId, Kind};

use crate::analysis::PhaseContext;
use crate::control::simplify::tidy_blocks;

/// After the hopeful rounds nothing stays virtual across a loop header; after all of them the graph stays as it was.
const HOPEFUL_ROUNDS: usize = 4;
const ROUNDS: usize = 7;
const MAX_ARRAY_LENGTH: i64 = 32;
/// How many objects are followed at once.
const MAX_OBJECTS: usize = 256;

/// What never changes about a token.
#[derive(Clone)]
struct Object {
    class: ClassId,
    /// The offset and kind of each field, or the index and kind of each element.
    layout: Rc<[(u32, Kind)]>,
    /// The node of the original graph that bans name.
    origin: NodeId,
    /// Its stand-in in frame states.
    stand_in: NodeId,
    /// No block later in the order than this uses it.
    last_use: u32,
}

#[derive(Clone, PartialEq)]
enum Contents {
    Virtual { fields: Vec<NodeId>, locks: u32 },
    Real(NodeId),
}

/// What is known at one place.
#[derive(Clone)]
struct State {
    objects: FxHashMap<NodeId, Rc<Contents>>,
    /// A frame state under which an object can be allocated here, or none.
    restart: NodeId,
}

#[derive(Default)]
struct Bans {
    anywhere: FxHashSet<NodeId>,
    in_loop: FxHashSet<(BlockId, NodeId)>,
    in_all_loops: bool,
}

struct Analysis<'a, 'h> {
    graph: StructuredGraph<'h>,
    flow: &'a ControlFlow,
    last_uses: &'a Table<NodeId, u32>,
    bans: &'a mut Bans,
    is_refuted: bool,
    tokens: FxHashMap<NodeId, Object>,
    exits: Table<BlockId, Option<State>>,
    open_loops: FxHashMap<BlockId, merges::OpenLoop>,
    /// The floating nodes and states that have been looked at, and those of them that lead to a token.
    seen: Table<NodeId, bool>,
    tainted: FxHashSet<NodeId>,
    /// The last frame state that was rewritten and its result, until anything changes.
    rewritten: Option<(NodeId, NodeId)>,
}

pub fn run(context: &mut PhaseContext<'_>) {
    let graph = &context.graph;
    if graph.node_ids().any(|node| is_candidate(graph, node)) {
        let flow = context.flow();
        let (last_uses, mut bans) = (last_uses(&context.graph, &flow), Bans::default());
        let result = (0..ROUNDS).find_map(|round| {
            bans.in_all_loops = round >= HOPEFUL_ROUNDS;
            Analysis::new(context.graph.clone(), &flow, &last_uses, &mut bans).walk()
        });
        result.into_iter().for_each(|graph| context.graph = graph);
    }
    let graph = &mut context.graph;
    let checkpoints: Vec<_> = graph.node_ids().filter(|&node| graph.op(node) == Op::Checkpoint).collect();
    checkpoints.into_iter().for_each(|node| graph.delete(node));
    tidy_blocks(graph);
}

fn is_candidate(graph: &StructuredGraph<'_>, node: NodeId) -> bool {
    match graph.op(node) {
        Op::New(_) | Op::Box(..) => true,
        Op::NewArray(_) => {
            graph.as_integer(graph.input(node, 0)).is_some_and(|length| (0..=MAX_ARRAY_LENGTH).contains(&length))
        }
        _ => false,
    }
}

/// For each node, the last place in the order of a block that may still need it.
fn last_uses(graph: &StructuredGraph<'_>, flow: &ControlFlow) -> Table<NodeId, u32> {
    let mut last = Table::filled(graph.node_count(), 0);
    let fixed = || flow.order.iter().flat_map(|&block| graph.fixed_nodes(block));
    let mut extend = |node: NodeId, at: Option<u32>| {
        let at = at.unwrap_or(last[node]);
        for (index, &input) in graph.inputs(node).iter().enumerate().filter(|(_, input)| input.is_some()) {
            let at = if graph.op(node) == Op::Phi {
                flow.index(graph.block(graph.block_of(node)).predecessors[index])
            } else {
                at
            };
            last[input] = last[input].max(at);
        }
    };
    fixed().for_each(|node| extend(node, Some(flow.index(graph.block_of(node)))));
    graph
        .floating_inputs(fixed(), &mut Table::default(), |_| true)
        .into_iter()
        .rev()
        .for_each(|node| extend(node, None));
    for node in fixed().filter(|&node| graph.kind(node) == Kind::Reference) {
        let around = flow
            .loops_around(flow.order[last[node] as usize])
            .take_while(|&id| !flow.contains(id, graph.block_of(node)));
        if let Some(&end) = around.last().and_then(|id| flow.blocks_of(id).last()) {
            last[node] = flow.index(end);
        }
    }
    last
}

impl<'a, 'h> Analysis<'a, 'h> {
    fn new(
        graph: StructuredGraph<'h>,
        flow: &'a ControlFlow,
        last_uses: &'a Table<NodeId, u32>,
        bans: &'a mut Bans,
    ) -> Self {
        let exits = Table::filled(graph.block_count(), None);
        let (tokens, open_loops, seen, tainted) = Default::default();
        Self {
            graph,
            flow,
            last_uses,
            bans,
            is_refuted: false,
            tokens,
            exits,
            open_loops,
            seen,
            tainted,
            rewritten: None,
        }
    }

    /// The edited graph, unless a hope was disappointed.
    fn walk(mut self) -> Option<StructuredGraph<'h>> {
        for &block in &self.flow.order {
            let mut state = self.enter(block);
            for node in self.graph.take_body(block) {
                self.visit(&mut state, block, node);
            }
            let terminator = self.graph.block(block).terminator;
            self.rewrite_inputs(&mut state, block, terminator);
            self.exits[block] = Some(state);
            if let &[header] = self.graph.block(block).successors.as_slice()
                && let Some(open) = self.open_loops.remove(&header)
            {
                self.close_loop(header, block, open);
            }
        }
        (!self.is_refuted).then(|| {
            // Only what is now unused can still lead to a token.
            self.graph
                .node_ids()
                .filter(|&node| self.graph.op(node) == Op::Checkpoint)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|node| self.graph.delete(node));
            crate::control::simplify::remove_dead_code(&mut self.graph);
            self.graph
        })
    }

    fn add_token(&mut self, token: NodeId, class: ClassId, layout: Rc<[(u32, Kind)]>, origin: NodeId) {
        let op = Op::Virtual { id: self.tokens.len() as u32, class, cache: self.cache_of(token) };
        let stand_in = self.graph.create(op, &[], sunda_ir::Stamp::Void);
        self.tokens.insert(token, Object { class, layout, origin, stand_in, last_use: self.last_uses[origin] });
    }

    /// Of a token for a box, which unlike the others may be an object that exists already.
    fn cache_of(&self, token: NodeId) -> Option<BoxCache> {
        if let Op::Box(_, cache) = self.graph.op(token) { Some(cache) } else { None }
    }

    /// Replaces a node by a value, which may be a token.
    fn substitute(&mut self, node: NodeId, value: NodeId) {
        if let Some(object) = self.tokens.get_mut(&value) {
            object.last_use = object.last_use.max(self.last_uses[node]);
        }
        self.graph.replace(node, value);
        self.graph.canonicalize_values();
    }

    fn update(&mut self, state: &mut State, token: NodeId, contents: Contents) {
        state.objects.insert(token, Rc::new(contents));
        self.rewritten = None;
    }
}

impl State {
    /// The fields and the lock count of a token that is virtual here.
    fn virtual_contents(&self, token: NodeId) -> Option<(&[NodeId], u32)> {
        match self.objects.get(&token).map(|contents| &**contents) {
            Some(Contents::Virtual { fields, locks }) => Some((fields, *locks)),
            _ => None,
        }
    }

    fn is_virtual(&self, token: NodeId) -> bool {
        self.virtual_contents(token).is_some()
    }

    /// The object of a token that has been allocated, and any other value as it is.
    fn resolved(&self, value: NodeId) -> NodeId {
        if let Some(&Contents::Real(object)) = self.objects.get(&value).map(|contents| &**contents) {
            object
        } else {
            value
        }
    }

    /// The virtual objects among these values, and those that they lead to.
    fn closure(&self, values: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let (mut found, mut pending): (_, Vec<_>) = (Vec::new(), values.into_iter().collect());
        while let Some(value) = pending.pop() {
            if let Some((fields, _)) = self.virtual_contents(value).filter(|_| !found.contains(&value)) {
                found.push(value);
                pending.extend(fields);
            }
        }
        found
    }
}
