//! Merges and loop headers.
//!
//! An object stays virtual if it is on every incoming path. A phi of different virtual objects becomes one, if they
//! have the same shape and nothing else can still name them.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use sunda_ir::{BlockId, NodeId, ObjectStamp, Op, Stamp};
use sunda_meta::Kind;

use super::{Analysis, Contents, State};

/// How many nodes, and how many blocks, a search for an object's later uses visits.
const MAX_VISITS: usize = 256;

/// What a loop's header assumes of the back edge.
pub struct OpenLoop {
    /// Each virtual object, with its contents at the header and, if it stands for a phi, that phi's back-edge input.
    objects: Vec<(NodeId, Rc<Contents>, Option<NodeId>)>,
    real_phis: Vec<NodeId>,
}

/// The forward edges into a block.
struct Incoming {
    block: BlockId,
    is_header: bool,
    paths: Vec<(BlockId, State)>,
    /// Each phi with its value on each path.
    phis: Vec<(NodeId, Vec<NodeId>)>,
}

fn all_equal(values: &[NodeId]) -> bool {
    values.iter().all(|&value| value == values[0])
}

impl Incoming {
    /// The values of one field of the objects that the paths bring.
    fn field(&self, sources: &[NodeId], slot: usize) -> Vec<NodeId> {
        self.paths
            .iter()
            .zip(sources)
            .map(|((_, state), &source)| state.virtual_contents(source).expect("it is virtual").0[slot])
            .collect()
    }

    fn resolved(&self, values: &[NodeId]) -> Vec<NodeId> {
        self.paths.iter().zip(values).map(|((_, state), &value)| state.resolved(value)).collect()
    }
}

impl Analysis<'_, '_> {
    pub(super) fn enter(&mut self, block: BlockId) -> State {
        self.rewritten = None;
        let is_header = self.flow.is_header(block);
        let predecessors = self.graph.block(block).predecessors.clone();
        let forward = &predecessors[..predecessors.len() - usize::from(is_header)];
        match forward {
            [] => return State { objects: FxHashMap::default(), restart: NodeId::NONE },
            &[from] if !is_header && self.graph.phis(block).next().is_none() => {
                return self.exits[from].clone().expect("it comes earlier");
            }
            _ => {}
        }
        let paths = forward.iter().map(|&from| (from, self.exits[from].take().expect("it comes earlier"))).collect();
        let mut incoming = Incoming { block, is_header, paths, phis: Vec::new() };
        for phi in self.graph.phis(block).collect::<Vec<_>>() {
            let values = incoming.paths.iter_mut().enumerate().map(|(edge, (from, state))| {
                self.rewritten = None;
                self.value_at(state, *from, self.graph.input(phi, edge))
            });
            incoming.phis.push((phi, values.collect()));
        }
        let (live, joined) = loop {
            if let Some(settled) = self.settle(&mut incoming) {
                break settled;
            }
        };
        let entry = self.graph.body(forward[0]).rfind(|&node| is_header && self.graph.op(node) == Op::LoopEntry);
        if let Some(entry) = entry {
            // It has to stay last. Its state still describes what was just allocated, which nothing has seen yet.
            let body = self.graph.take_body(forward[0]);
            let is_own = body
                .iter()
                .skip_while(|&&node| node != entry)
                .all(|&node| node == entry || self.last_uses.get(node).is_none());
            body.into_iter()
                .filter(|&node| !is_own || node != entry)
                .chain(is_own.then_some(entry))
                .for_each(|node| self.graph.push_fixed(forward[0], node));
        }
        self.rewritten = None;
        self.build(&incoming, &live, &joined)
    }

    fn materialize_all(&mut self, incoming: &mut Incoming, values: &[NodeId]) -> bool {
        let paths = incoming.paths.iter_mut().zip(values);
        paths.fold(false, |any, ((from, state), &value)| {
            self.rewritten = None;
            self.materialize(state, *from, [value]) | any
        })
    }

    fn is_banned(&self, incoming: &Incoming, origin: NodeId) -> bool {
        self.bans.anywhere.contains(&origin)
            || (incoming.is_header && (self.bans.in_all_loops || self.bans.in_loop.contains(&(incoming.block, origin))))
    }

    /// Whether a path from a merge leads to a use of a token, other than by making it anew. The order of the blocks
    /// cannot tell that of a loop's variable, which is used after the loop but only by way of its header.
    fn may_be_used_after(&self, token: NodeId, incoming: &Incoming) -> bool {
        let (graph, home) = (&self.graph, self.graph.block_of(token));
        // In any other loop, the uses that the walk has removed would come again.
        if self.flow.loop_of(home)
            != self.flow.loop_of(if incoming.is_header { incoming.paths[0].0 } else { incoming.block })
        {
            return true;
        }
        let (mut using, mut seen, mut pending) = (FxHashSet::default(), FxHashSet::default(), vec![token]);
        while let Some(node) = pending.pop() {
            for (user, index) in graph.uses(node) {
                match (graph.op(user), graph.block_of(user).some()) {
                    (op, _) if op == Op::Removed || seen.len() + using.len() > MAX_VISITS => return true,
                    (_, None) => pending.extend(seen.insert(user).then_some(user)),
                    (Op::Phi, Some(block)) => _ = using.insert(graph.block(block).predecessors[index]),
                    (_, Some(block)) => _ = using.insert(block),
                }
            }
        }
        let (mut reached, mut pending) = (FxHashSet::from_iter([home]), vec![incoming.block]);
        while let Some(block) = pending.pop() {
            if reached.insert(block) {
                if using.contains(&block) || reached.len() > MAX_VISITS {
                    return true;
                }
                pending.extend(&graph.block(block).successors);
            }
        }
        false
    }

    /// The objects that live on, and the phis that become objects; or nothing, if some had to be allocated first.
    fn settle(&mut self, incoming: &mut Incoming) -> Option<(Vec<NodeId>, Vec<NodeId>)> {
        let (count, index) = (incoming.paths.len(), self.flow.index(incoming.block));
        let is_everywhere = |token: &NodeId| incoming.paths.iter().all(|(_, state)| state.objects.contains_key(token));
        let mut live: Vec<_> = incoming.paths[0]
            .1
            .objects
            .keys()
            .copied()
            .filter(|token| self.tokens[token].last_use >= index && is_everywhere(token))
            .filter(|&token| {
                !incoming.phis.iter().any(|phi| phi.1.contains(&token)) || self.may_be_used_after(token, incoming)
            })
            .collect();
        let (mut joined, mut sources, mut doomed) = (Vec::new(), Vec::new(), Vec::new());
        for (phi, values) in incoming.phis.iter().filter(|(phi, _)| self.graph.kind(*phi) == Kind::Reference) {
            let is_shared =
                |edge: usize| incoming.phis.iter().any(|(other, theirs)| other != phi && theirs[edge] == values[edge]);
            let shape = |edge: usize| {
                let (fields, locks) = incoming.paths[edge].1.virtual_contents(values[edge])?;
                (locks == 0 && !is_shared(edge)).then(|| (self.graph.op(values[edge]), fields.len()))
            };
            if !incoming.is_header && all_equal(values) && self.tokens.contains_key(&values[0]) {
                live.extend(Some(values[0]).filter(|token| !live.contains(token)));
            } else if !self.is_banned(incoming, *phi)
                && shape(0).is_some()
                && (1..count).all(|edge| shape(edge) == shape(0))
            {
                joined.push(*phi);
                sources.push(values.clone());
            } else {
                doomed.push(values.clone());
            }
        }
        let mut pending: Vec<_> = live.iter().map(|&token| vec![token; count]).chain(sources.iter().cloned()).collect();
        while let Some(objects) = pending.pop() {
            let shapes =
                incoming.paths.iter().zip(&objects).map(|((_, state), &token)| {
                    state.virtual_contents(token).map(|(fields, locks)| (fields.len(), locks))
                });
            let shape = shapes.reduce(|x, y| x.filter(|_| x == y)).flatten();
            let Some((length, _)) = shape.filter(|_| !self.is_banned(incoming, self.tokens[&objects[0]].origin)) else {
                doomed.push(objects);
                continue;
            };
            for values in (0..length).map(|slot| incoming.field(&objects, slot)) {
                if !all_equal(&values) {
                    doomed.push(values);
                } else if self.tokens.contains_key(&values[0]) && !live.contains(&values[0]) {
                    live.push(values[0]);
                    pending.push(values);
                }
            }
        }
        doomed.extend(sources.into_iter().filter(|values| values.iter().any(|value| live.contains(value))));
        let has_allocated = doomed.iter().fold(false, |any, values| self.materialize_all(incoming, values) | any);
        (!has_allocated).then_some((live, joined))
    }

    fn merge_values(&mut self, incoming: &Incoming, values: &[NodeId], kind: Kind) -> NodeId {
        if all_equal(values) && (!incoming.is_header || incoming.paths[0].1.is_virtual(values[0])) {
            return values[0];
        }
        let mut inputs = incoming.resolved(values);
        let mut stamp = inputs
            .iter()
            .fold(self.graph.stamp(inputs[0]), |stamp, &input| stamp.union(self.graph.stamp(input), self.graph.host));
        if incoming.is_header {
            inputs.push(NodeId::NONE);
            stamp = Stamp::of(kind);
        }
        self.graph.add_phi(incoming.block, &inputs, stamp)
    }

    fn merge_objects(&mut self, incoming: &Incoming, sources: &[NodeId]) -> Contents {
        let Some((_, locks)) = incoming.paths[0].1.virtual_contents(sources[0]) else {
            let objects = incoming.resolved(sources);
            return Contents::Real(if all_equal(&objects) {
                objects[0]
            } else {
                self.merge_values(incoming, &objects, Kind::Reference)
            });
        };
        let layout = self.tokens[&sources[0]].layout.clone();
        let fields = layout
            .iter()
            .enumerate()
            .map(|(slot, &(_, kind))| self.merge_values(incoming, &incoming.field(sources, slot), kind));
        Contents::Virtual { fields: fields.collect(), locks }
    }

    fn build(&mut self, incoming: &Incoming, live: &[NodeId], joined: &[NodeId]) -> State {
        let mut state = State { objects: FxHashMap::default(), restart: NodeId::NONE };
        let mut open = OpenLoop { objects: Vec::new(), real_phis: Vec::new() };
        for &token in live {
            let contents = Rc::new(self.merge_objects(incoming, &vec![token; incoming.paths.len()]));
            open.objects.extend(matches!(*contents, Contents::Virtual { .. }).then(|| (token, contents.clone(), None)));
            state.objects.insert(token, contents);
        }
        let mut substitutions = Vec::new();
        for (phi, values) in &incoming.phis {
            if joined.contains(phi) {
                let (class, layout) = (self.tokens[&values[0]].class, self.tokens[&values[0]].layout.clone());
                let token = self.copy_token(values[0], incoming.block, Stamp::Object(ObjectStamp::instance(class)));
                self.add_token(token, class, layout, *phi);
                let contents = Rc::new(self.merge_objects(incoming, values));
                // A node that nothing runs keeps the back edge's value up to date.
                let back = incoming
                    .is_header
                    .then(|| self.graph.create(Op::Removed, &[self.graph.input(*phi, 1)], Stamp::Void));
                open.objects.push((token, contents.clone(), back));
                state.objects.insert(token, contents);
                substitutions.push((*phi, token));
            } else if !incoming.is_header && all_equal(values) && self.tokens.contains_key(&values[0]) {
                substitutions.push((*phi, values[0]));
            } else {
                incoming
                    .resolved(values)
                    .into_iter()
                    .enumerate()
                    .for_each(|(edge, value)| self.graph.set_input(*phi, edge, value));
                open.real_phis.push(*phi);
            }
        }
        substitutions.into_iter().for_each(|(phi, token)| self.substitute(phi, token));
        if incoming.is_header {
            self.open_loops.insert(incoming.block, open);
        }
        state
    }

    /// A new token of the same class and length. Like the others it names a block that does not list it.
    fn copy_token(&mut self, token: NodeId, block: BlockId, stamp: Stamp) -> NodeId {
        let inputs = self.graph.inputs(token).to_vec();
        let copy = self.graph.append(block, self.graph.op(token), &inputs, stamp);
        self.graph
            .take_body(block)
            .into_iter()
            .filter(|&node| node != copy)
            .for_each(|node| self.graph.push_fixed(block, node));
        copy
    }

    pub(super) fn close_loop(&mut self, header: BlockId, latch: BlockId, open: OpenLoop) {
        let mut state = self.exits[latch].take().expect("the latch has just been walked");
        for phi in open.real_phis {
            let value = self.real_value_at(&mut state, latch, self.graph.input(phi, 1));
            self.graph.set_input(phi, 1, value);
        }
        let sources: Vec<_> = open
            .objects
            .iter()
            .map(|&(token, _, back)| {
                back.map_or(token, |back| self.value_at(&mut state, latch, self.graph.input(back, 0)))
            })
            .collect();
        let mut refuted = Vec::new();
        for ((token, assumed, _), &source) in open.objects.iter().zip(&sources) {
            let Contents::Virtual { fields: expected, locks } = &**assumed else {
                unreachable!("only virtual objects are listed")
            };
            let is_unique = sources.iter().filter(|&&other| other == source).count() == 1;
            let found = state
                .virtual_contents(source)
                .filter(|found| found.1 == *locks && found.0.len() == expected.len())
                .map(|found| found.0.to_vec());
            let Some(found) = found.filter(|_| is_unique && self.graph.op(source) == self.graph.op(*token)) else {
                refuted.push(*token);
                continue;
            };
            for (&expected, value) in expected.iter().zip(found) {
                if !self.tokens.contains_key(&expected) {
                    let value = self.real_value_at(&mut state, latch, value);
                    self.graph.set_input(expected, 1, value);
                } else if value != expected {
                    refuted.push(*token);
                }
            }
        }
        refuted.extend(
            open.objects
                .iter()
                .zip(&sources)
                .filter(|&(_, &source)| !state.is_virtual(source))
                .map(|(object, _)| object.0),
        );
        self.is_refuted |= !refuted.is_empty();
        self.bans.in_loop.extend(refuted.into_iter().map(|token| (header, self.tokens[&token].origin)));
    }
}
