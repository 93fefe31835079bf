//! Regroups chains of integer operations in loops, so that what is ready early is combined first. That shortens the
//! path from one iteration to the next, and brings invariant operands together, where they can leave the loop.

use smallvec::SmallVec;
use sunda_ir::BinaryOp::{self, Add, Mul, Shl, Sub};
use sunda_ir::{ControlFlow, NodeId, Op, Rule, StructuredGraph, Table, UnaryOp};
use sunda_meta::Kind;

use crate::analysis::PhaseContext;

/// When a value is ready, in cycles: one from outside the loop, a counter, and one that the last iteration computed.
const INVARIANT: u32 = 0;
const COUNTER: u32 = 100;
const CARRIED: u32 = 200;
const MAX_TERMS: usize = 16;

/// An operand of a chain, and whether it is subtracted.
type Term = (NodeId, bool);

struct Timing<'a, 'h> {
    graph: &'a mut StructuredGraph<'h>,
    flow: &'a ControlFlow,
    /// The times in the current loop; zero for all else.
    times: Table<NodeId, u32>,
}

pub fn run(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    let (graph, mut seen) = (&mut context.graph, Table::default());
    for id in flow.loops.ids().filter(|&id| flow.loops[id].is_innermost) {
        let (found, times) = (&flow.loops[id], Table::filled(graph.node_count(), INVARIANT));
        let mut timing = Timing { graph, flow: &flow, times };
        for &block in flow.blocks_of(id) {
            let mut roots: Vec<_> = timing.graph.fixed_nodes(block).collect();
            let merge = timing
                .graph
                .block(block)
                .successors
                .first()
                .copied()
                .filter(|&next| timing.graph.block(next).predecessors.len() > 1);
            let edge = merge.map(|merge| (merge, timing.graph.predecessor_index(merge, block)));
            roots.extend(
                edge.into_iter()
                    .flat_map(|(merge, edge)| timing.graph.phis(merge).map(move |phi| (phi, edge)))
                    .map(|(phi, edge)| timing.graph.input(phi, edge)),
            );
            for root in roots {
                let is_phi = timing.graph.op(root) == Op::Phi;
                let inputs =
                    if is_phi { Vec::new() } else { timing.graph.floating_inputs([root], &mut seen, |_| true) };
                if timing.graph.block_of(root).some().is_none_or(|home| home == block) {
                    inputs
                        .into_iter()
                        .chain([root])
                        .for_each(|node| timing.visit(node, is_phi && block == found.header));
                }
            }
        }
    }
}

/// The operation of the chains that a node can be part of.
fn family(graph: &StructuredGraph<'_>, node: NodeId) -> Option<BinaryOp> {
    match graph.op(node) {
        _ if !matches!(graph.kind(node), Kind::Int | Kind::Long) => None,
        Op::Binary(Sub) => Some(Add),
        Op::Binary(op) if op.is_associative() => Some(op),
        _ => None,
    }
}

impl Timing<'_, '_> {
    fn time(&self, node: NodeId) -> u32 {
        self.times.get(node).copied().unwrap_or(INVARIANT)
    }

    /// Records when a node is ready, given its inputs.
    fn clock(&mut self, node: NodeId) -> NodeId {
        let latest = self.graph.inputs(node).iter().map(|&input| self.time(input)).max().unwrap_or(INVARIANT);
        let time = match self.graph.op(node) {
            Op::Load(_) => latest.max(COUNTER) + 4,
            _ if self.graph.block_of(node).is_some() && self.graph.kind(node) != Kind::Void => latest.max(COUNTER),
            _ if latest == INVARIANT => INVARIANT,
            Op::Binary(Mul) => latest + 3,
            Op::Divide { .. } => latest + 12,
            _ => latest + 1,
        };
        self.times.grow(self.graph.node_count(), INVARIANT);
        self.times[node] = time;
        node
    }

    fn visit(&mut self, mut node: NodeId, is_loop_phi: bool) {
        if is_loop_phi {
            let back = self.graph.input(node, 1);
            self.times[node] = match self.graph.op(back) {
                _ if self.graph.split_offset(back).0 == node => COUNTER,
                // A value from two iterations ago.
                Op::Phi if self.flow.is_header(self.graph.block_of(back)) => CARRIED - 8,
                _ => CARRIED,
            };
            return;
        }
        self.clock(node);
        // On the path between iterations, two quick instructions beat a multiplication.
        if let Some((x, factor)) = self
            .graph
            .with_constant(node, Mul)
            .filter(|&(x, factor)| self.time(x) >= CARRIED && factor > 5 && factor != 9)
            && let Some((op, power)) = [(Sub, factor.wrapping_add(1)), (Add, factor - 1)]
                .into_iter()
                .find(|(_, power)| power.count_ones() == 1)
        {
            self.graph.report(Rule::ReduceStrength);
            let shifted = self.graph.binary_with(Shl, x, power.trailing_zeros().into());
            let product = self.graph.binary(op, shifted, x);
            self.clock(shifted);
            self.graph.replace(node, product);
            node = self.clock(product);
        }
        let Some(op) = family(self.graph, node) else { return };
        let is_inner =
            self.graph.has_one_use(node) && self.graph.users(node).all(|user| family(self.graph, user) == Some(op));
        if !is_inner && self.time(node) > INVARIANT {
            self.regroup(node, op);
        }
    }

    fn regroup(&mut self, root: NodeId, op: BinaryOp) {
        let (mut terms, mut pending): (SmallVec<Term, 8>, SmallVec<Term, 8>) =
            (SmallVec::new(), SmallVec::from([(root, false)]));
        while let Some((node, is_negated)) = pending.pop() {
            let is_part = node == root
                || (family(self.graph, node) == Some(op)
                    && self.graph.has_one_use(node)
                    && self.time(node) > INVARIANT);
            if is_part && terms.len() + pending.len() < MAX_TERMS {
                let [x, y] = self.graph.operands(node);
                pending.extend([(x, is_negated), (y, is_negated != (self.graph.op(node) == Op::Binary(Sub)))]);
            } else {
                terms.push((node, is_negated));
            }
        }
        // The canonical form puts a sum's constant last, where an address or a `lea` takes it in.
        let constant = terms
            .iter()
            .position(|term| op == Add && self.graph.as_constant(term.0).is_some())
            .map(|index| terms.remove(index));
        let mut times: SmallVec<u32, 8> = terms.iter().map(|term| self.time(term.0)).collect();
        let invariants = times.iter().filter(|&&time| time == INVARIANT).count();
        while times.len() > 1 {
            times.sort_unstable_by(|x, y| y.cmp(x));
            let later = times[times.len() - 2];
            times.truncate(times.len() - 2);
            times.push(later + u32::from(later > INVARIANT));
        }
        if terms.len() < 3 || (times[0] + u32::from(constant.is_some()) >= self.time(root) && invariants < 2) {
            return;
        }
        self.graph.report(Rule::Regroup);
        self.graph.position = self.graph.position_of(root);
        while terms.len() > 1 {
            terms.sort_by_key(|term| std::cmp::Reverse(self.time(term.0)));
            let (x, y) = (terms.remove(terms.len() - 1), terms.remove(terms.len() - 1));
            terms.push(self.combine(op, x, y));
        }
        let (mut value, is_negated) = constant.map_or(terms[0], |constant| self.combine(op, terms[0], constant));
        if is_negated {
            value = self.graph.unary(UnaryOp::Negate, value);
        }
        if value != root {
            self.graph.replace_uses(root, value);
        }
    }

    fn combine(&mut self, op: BinaryOp, (x, is_x_negated): Term, (y, is_y_negated): Term) -> Term {
        let node = match (is_x_negated, is_y_negated) {
            (false, true) => self.graph.binary(Sub, x, y),
            (true, false) => self.graph.binary(Sub, y, x),
            _ => self.graph.binary(op, x, y),
        };
        if self.graph.block_of(node).is_none() {
            self.clock(node);
        }
        (node, is_x_negated && is_y_negated)
    }
}
