//! Unroll-and-jam: runs the inner loops of several iterations of an outer one as one loop. Their sums then proceed side
//! by side, each in Java's order, and what they all read is read once.
//!
//! The inner loop and the code before it write nothing, so any of their guards can fall back to the start of the group.
//! Guards also see to it that they read no object which the code after the inner loop writes.

use sunda_ir::BinaryOp::{Add, Mul};
use sunda_ir::{BlockId, ControlFlow, LoopId, NodeId, Op, Place, Relation, Rule, Stamp, StructuredGraph};
use sunda_meta::{CpuLevel, Reason, Speculation};

use super::outer::{self, Jammed};
use crate::analysis::PhaseContext;
use crate::control::duplication::{Duplicate, Region, leading_poll};
use crate::control::simplify::simplify;
use crate::loops::LoopEditor;
use crate::loops::counted::CountedLoop;
use crate::loops::unrolling::Ahead;

const COPIES: usize = outer::LANES;
const MAX_INNER_SIZE: usize = 28;
const MAX_SIZE: usize = 90;
/// Both loops must run this often for each entry.
const FEWEST_ITERATIONS: f64 = 8.0;

/// An outer loop of five blocks.
struct Nest {
    id: LoopId,
    counted: CountedLoop,
    limit: NodeId,
    header: BlockId,
    before: BlockId,
    inner_header: BlockId,
    inner_body: BlockId,
    after: BlockId,
    /// The outer phis that count, with their strides.
    counters: Vec<(NodeId, NodeId)>,
    /// The inner phis that are the same in every outer iteration.
    shared: Vec<NodeId>,
    /// What the code after the inner loop writes.
    written: Vec<(Place, NodeId)>,
}

pub fn run(context: &mut PhaseContext<'_>) {
    let (flow, shape) = (context.flow(), context.graph.shape());
    let speculate = context.request.speculate;
    for found in flow.loops.values().iter().filter(|found| speculate && found.is_innermost) {
        // One nest may use values of another, whose new blocks the analysis has to know.
        let flow = context.flow();
        let inner = flow.loop_of(found.header);
        if let Some(nest) = find_nest(&mut context.graph, &flow, inner) {
            context.graph.report(Rule::JamLoops);
            jam(&mut context.graph, &flow, &nest, inner, context.request.cpu >= CpuLevel::Avx2);
        }
    }
    if context.graph.shape() != shape {
        simplify(&mut context.graph);
    }
}

/// Whether an inner loop and the one around it have the size and the kinds of node that jamming takes.
pub fn is_simple_nest(graph: &StructuredGraph<'_>, flow: &ControlFlow, inner: LoopId) -> bool {
    let Some(id) = flow.loops[inner].parent.some() else { return false };
    let &[header, before, inner_header, inner_body, after] = flow.blocks_of(id) else { return false };
    let is_simple = flow.blocks_of(inner) == [inner_header, inner_body]
        && [before, inner_body, after].iter().all(|&block| graph.block(block).successors.len() == 1)
        && [id, inner].iter().all(|&each| flow.loops[each].iterations >= FEWEST_ITERATIONS)
        && Region::size(graph, flow.blocks_of(inner), MAX_INNER_SIZE) <= MAX_INNER_SIZE
        && Region::size(graph, flow.blocks_of(id), MAX_SIZE) <= MAX_SIZE
        && leading_poll(graph, header).is_some();
    let is_harmless = |node| match graph.op(node) {
        Op::Load(access) => !access.volatile,
        Op::Store { access, .. } => graph.block_of(node) == after && !access.volatile && graph.input(node, 0).is_some(),
        op => matches!(op, Op::Guard { .. } | Op::Begin | Op::Poll | Op::LoopEntry),
    };
    is_simple && flow.blocks_of(id).iter().all(|&block| graph.body(block).all(is_harmless))
}

fn find_nest(graph: &mut StructuredGraph<'_>, flow: &ControlFlow, inner: LoopId) -> Option<Nest> {
    let id = is_simple_nest(graph, flow, inner).then_some(flow.loops[inner].parent)?;
    let &[header, before, inner_header, inner_body, after] = flow.blocks_of(id) else { return None };
    let mut editor = LoopEditor::new(graph, flow, inner)?;
    let inner_counted = editor.counted()?;
    let inner_phis: Vec<_> = editor.graph.phis(inner_header).collect();
    let strides: Vec<_> = inner_phis.iter().filter_map(|&phi| Some((phi, editor.stride_of(phi)?))).collect();
    drop(editor);

    let mut editor = LoopEditor::new(graph, flow, id).filter(|editor| editor.may_speculate(Reason::Jam))?;
    let counted = editor.counted().filter(|counted| counted.body == before)?;
    let is_shared = |&(phi, stride): &(NodeId, NodeId)| {
        editor.is_invariant(stride) && editor.is_invariant(editor.graph.input(phi, 0))
    };
    let shared: Vec<_> = strides.into_iter().filter(is_shared).map(|(phi, _)| phi).collect();
    let stores = editor.graph.body(after).filter_map(|node| match editor.graph.op(node) {
        Op::Store { access, .. } => Some((access.place, editor.graph.original(editor.graph.input(node, 0)))),
        _ => None,
    });
    let written: Vec<_> = stores.collect();
    let phis: Vec<_> = editor.graph.phis(header).collect();
    let counters: Vec<_> = phis.iter().filter_map(|&phi| Some((phi, editor.stride_of(phi)?))).collect();
    // What an outer iteration takes from the last one, other than its counters, is known only after the inner loop.
    let mut late: Vec<_> = phis.into_iter().filter(|&phi| counters.iter().all(|counter| counter.0 != phi)).collect();
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some(node) = late.pop() {
        for user in
            editor.graph.users(node).filter(|&user| editor.graph.op(user).category() != sunda_ir::Category::State)
        {
            match editor.graph.block_of(user).some() {
                None => late.extend(seen.insert(user).then_some(user)),
                Some(block)
                    if block == after
                        || !flow.contains(id, block)
                        || (block == header && editor.graph.op(user) == Op::Phi) => {}
                Some(_) => return None,
            }
        }
    }
    let is_fit = shared.contains(&inner_counted.counter)
        && shared.len() < inner_phis.len()
        && editor.is_invariant(inner_counted.limit)
        && written.iter().all(|&(_, object)| editor.is_invariant(object));
    let limit = is_fit.then(|| editor.group_limit(&counted, COPIES))??;
    Some(Nest { id, counted, limit, header, before, inner_header, inner_body, after, counters, shared, written })
}

struct Jam<'a, 'h> {
    graph: &'a mut StructuredGraph<'h>,
    nest: &'a Nest,
    region: Region,
    /// The state at the start of the group, and the guess that its guards make.
    restart: NodeId,
    speculation: Speculation,
}

fn jam(graph: &mut StructuredGraph<'_>, flow: &ControlFlow, nest: &Nest, inner: LoopId, has_lanes: bool) {
    let region = Region::of(graph, flow.blocks_of(nest.id));
    let ahead = Ahead::open(graph, flow, nest.id, &region, &nest.counted, COPIES, nest.limit);
    let (poll, group) = (ahead.header.poll.expect("the outer loop has one"), ahead.group);
    let (restart, speculation) =
        (graph.state(poll), Speculation { position: graph.position_of(poll), reason: Reason::Jam });
    let mut jam = Jam { graph, nest, region, restart, speculation };

    let mut copies: Vec<_> = (0..COPIES).map(|_| Duplicate::default()).collect();
    for (number, copy) in (0..).zip(&mut copies) {
        for &(counter, stride) in &nest.counters {
            let distance = jam.graph.binary_with(Mul, stride, number);
            copy.values.insert(counter, jam.graph.binary(Add, ahead.value_of(counter), distance));
        }
        [nest.header, nest.before].into_iter().for_each(|block| jam.copy_body(copy, block, group));
    }

    jam.graph.position = speculation.position;
    jam.graph.append(group, Op::LoopEntry, &[restart], Stamp::Void);
    let header = jam.graph.add_block();
    jam.graph.jump(group, header);
    let mut phis = Vec::new();
    for phi in jam.graph.phis(nest.inner_header).collect::<Vec<_>>() {
        for (number, copy) in copies.iter_mut().enumerate() {
            if number == 0 || !nest.shared.contains(&phi) {
                let first = jam.region.value_in(jam.graph, copy, jam.graph.input(phi, 0));
                phis.push((phi, number, jam.graph.add_phi(header, &[first], jam.graph.stamp(phi))));
            }
            copy.values.insert(phi, phis[phis.len() - 1].2);
        }
    }
    if jam.graph.body(nest.inner_header).any(|node| jam.graph.op(node) == Op::Poll) {
        jam.graph.append(header, Op::Poll, &[restart], Stamp::Void);
    }
    copies.iter_mut().for_each(|copy| jam.copy_body(copy, nest.inner_header, header));
    let test = jam.graph.block(nest.inner_header).clone();
    let condition = jam.region.value_in(jam.graph, &mut copies[0], jam.graph.input(test.terminator, 0));
    let sides = jam.graph.branch(header, condition, jam.graph.block(test.successors[0]).probability);
    let [body, after] = if flow.contains(inner, test.successors[0]) { sides } else { [sides[1], sides[0]] };
    copies.iter_mut().for_each(|copy| jam.copy_body(copy, nest.inner_body, body));
    jam.graph.jump(body, header);
    for (phi, number, new) in phis {
        let next = jam.region.value_in(jam.graph, &mut copies[number], jam.graph.input(phi, 1));
        jam.graph.push_input(new, next);
    }

    if has_lanes {
        jam.pack(&mut copies, [group, header, body, after]);
    }

    let mut values = ahead.header.phis.clone();
    for copy in &mut copies {
        ahead.originals.iter().zip(&values).for_each(|(&phi, &value)| _ = copy.values.entry(phi).or_insert(value));
        jam.copy_body(copy, nest.after, after);
        values =
            ahead.originals.iter().map(|&phi| jam.region.value_in(jam.graph, copy, jam.graph.input(phi, 1))).collect();
    }
    ahead.close(jam.graph, after, &values, &nest.counted, COPIES);
}

impl Jam<'_, '_> {
    /// Takes the inner loops' results from the lanes of vectors, if they can be computed so.
    fn pack(&mut self, copies: &mut [Duplicate], [entry, header, body, exit]: [BlockId; 4]) {
        let (nest, region) = (self.nest, &self.region);
        let own: Vec<_> = self.graph.phis(nest.inner_header).filter(|phi| !nest.shared.contains(phi)).collect();
        let mut values = |graph: &mut StructuredGraph<'_>, node| {
            std::array::from_fn(|at| region.value_in(graph, &mut copies[at], node))
        };
        let jammed =
            Jammed { template: [nest.inner_header, nest.inner_body], entry, header, body, exit, copies: &mut values };
        let Some(results) = outer::pack(self.graph, jammed, &own) else { return };
        self.graph.report(Rule::Vectorize);
        for (phi, lanes) in own.into_iter().zip(results) {
            copies.iter_mut().zip(lanes).for_each(|(copy, lane)| _ = copy.values.insert(phi, lane));
        }
    }

    fn copy_body(&mut self, copy: &mut Duplicate, from: BlockId, to: BlockId) {
        let is_early = from != self.nest.after;
        copy.values.insert(self.graph.block(from).begin, self.graph.block(to).begin);
        for node in self.graph.body(from).collect::<Vec<_>>() {
            let new = match self.graph.op(node) {
                Op::Poll | Op::LoopEntry => continue,
                Op::Guard { expected, .. } if is_early => {
                    let condition = self.region.value_in(self.graph, copy, self.graph.input(node, 0));
                    self.guard(to, condition, expected)
                }
                op => {
                    let inputs = self.region.inputs_in(self.graph, copy, node);
                    let rivals = self
                        .nest
                        .written
                        .iter()
                        .filter(|&&(place, _)| is_early && matches!(op, Op::Load(access) if access.place == place));
                    for &(_, written) in rivals {
                        let is_same = self.graph.compare(Relation::Equal, inputs[0], written);
                        self.guard(to, is_same, false);
                    }
                    self.graph.append(to, op, &inputs, self.graph.stamp(node))
                }
            };
            copy.values.insert(node, new);
        }
    }

    fn guard(&mut self, block: BlockId, condition: NodeId, expected: bool) -> NodeId {
        let guard = self.graph.append(
            block,
            Op::Guard { expected, speculation: self.speculation },
            &[condition, self.restart],
            Stamp::Void,
        );
        self.graph.mark_changed(guard);
        guard
    }
}
