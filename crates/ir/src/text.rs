//! The text form: a scheduled graph, which reads like a program.
//!
//! `{}` writes the short form, for people. `{:#}` writes the exact form, which adds what the short one leaves out, so
//! that [`StructuredGraph::parse`] rebuilds the same nodes from it.

mod labels;
mod parser;

use std::fmt::{self, Display, Formatter, Write};

use sunda_meta::{Kind, Position, Resume};

use crate::{BlockId, Category, ControlFlow, NodeId, Op, Schedule, Stage, Stamp, StructuredGraph, Table};
pub use parser::{ParseError, Symbols};

/// The characters that end a word, besides white space. `[` does not if `]` follows it at once.
const DELIMITERS: &str = "()[]{},:;?!+@=";

#[derive(Clone, Copy)]
struct Printer<'a, 'h> {
    graph: &'a StructuredGraph<'h>,
    is_exact: bool,
}

/// Where a frame of the state of `op` stands, unless the text says otherwise.
fn default_resume(op: Op, is_innermost: bool) -> Resume {
    let is_in_progress = !is_innermost || matches!(op, Op::Call { .. } | Op::Lock | Op::Unlock { .. });
    if is_in_progress { Resume::During } else { Resume::Before }
}

impl StructuredGraph<'_> {
    /// The node's stamp, or nothing if it has no value.
    pub fn describe_stamp(&self, node: NodeId) -> String {
        Printer { graph: self, is_exact: false }.describe_stamp(self.stamp(node))
    }

    /// The node's operation, without its inputs. It holds no control character.
    pub fn label(&self, node: NodeId) -> String {
        Printer { graph: self, is_exact: false }.label(node)
    }

    /// The position of a node, unless the text says otherwise: that of its state's innermost frame, or else the start.
    fn default_position(&self, state: Option<NodeId>) -> Position {
        match state.map(|state| self.op(self.split_state(state).0)) {
            Some(Op::State { position, .. }) => position,
            _ => Position { method: self.method, bci: 0 },
        }
    }
}

impl Printer<'_, '_> {
    fn write_value(self, out: &mut Formatter<'_>, node: NodeId) -> fmt::Result {
        match node.some().map(|node| self.graph.op(node)) {
            Some(Op::Constant(_)) => out.write_str(&self.label(node)),
            Some(Op::Virtual { id, .. }) => write!(out, "#{id}"),
            _ => write!(out, "{node}"),
        }
    }

    fn write_values(self, out: &mut Formatter<'_>, [open, close]: [char; 2], values: &[NodeId]) -> fmt::Result {
        out.write_char(open)?;
        for (index, &value) in values.iter().enumerate() {
            out.write_str(if index == 0 { "" } else { ", " })?;
            self.write_value(out, value)?;
        }
        out.write_char(close)
    }

    /// Each frame of the state of `node` as `@bci[values]`, the innermost first, then the removed objects.
    fn write_state(self, out: &mut Formatter<'_>, node: NodeId) -> fmt::Result {
        let graph = self.graph;
        let (innermost, snapshots) = graph.split_state(graph.state(node));
        for frame in graph.frames(innermost) {
            let Op::State { position, resume } = graph.op(frame) else { continue };
            write!(out, " {}", self.describe_position(position))?;
            if self.is_exact && resume != default_resume(graph.op(node), frame == innermost) {
                out.write_str(if resume == Resume::During { " during" } else { " before" })?;
            }
            self.write_values(out, ['[', ']'], &graph.inputs(frame)[1..])?;
        }
        for &snapshot in snapshots {
            out.write_char(' ')?;
            self.write_value(out, graph.input(snapshot, 0))?;
            if let (true, Op::Virtual { class, cache, .. }, Op::Snapshot { locks }) =
                (self.is_exact, graph.op(graph.input(snapshot, 0)), graph.op(snapshot))
            {
                write!(out, " {}{}", self.describe_class(class), self.describe_cache(cache))?;
                if locks > 0 {
                    write!(out, " locked {locks}")?;
                }
            }
            self.write_values(out, ['{', '}'], &graph.inputs(snapshot)[1..])?;
        }
        Ok(())
    }

    fn write_node(self, out: &mut Formatter<'_>, node: NodeId) -> fmt::Result {
        let (graph, op) = (self.graph, self.graph.op(node));
        out.write_str("  ")?;
        if self.is_exact || graph.kind(node) != Kind::Void || graph.is_used(node) {
            write!(out, "{node} = ")?;
        }
        out.write_str(&self.label(node))?;
        let inputs = &graph.inputs(node)[..graph.inputs(node).len() - usize::from(op.has_state())];
        let shown: Vec<_> = inputs.iter().copied().filter(|input| self.is_exact || input.is_some()).collect();
        if !shown.is_empty() {
            self.write_values(out, ['(', ')'], &shown)?;
        }
        if graph.kind(node) != Kind::Void || (self.is_exact && graph.stamp(node) != Stamp::Void) {
            write!(out, " : {}", self.describe_stamp(graph.stamp(node)))?;
        }
        let position = graph.position_of(node);
        if self.is_exact && position != graph.default_position(op.has_state().then(|| graph.state(node))) {
            write!(out, " at {}", self.describe_position(position))?;
        }
        if op.has_state() {
            out.write_str("  ;")?;
            self.write_state(out, node)?;
        }
        Ok(())
    }

    fn write_successors(self, out: &mut Formatter<'_>, block: BlockId) -> fmt::Result {
        let (graph, successors) = (self.graph, &self.graph.block(block).successors);
        let Op::Switch(cases) = graph.op(graph.block(block).terminator) else {
            return successors.iter().try_for_each(|successor| write!(out, " {successor}"));
        };
        graph.cases(cases).iter().try_for_each(|&(key, to)| write!(out, " {key}:{}", successors[to as usize]))?;
        write!(out, " default:{}", successors[successors.len() - 1])?;
        if self.is_exact { write!(out, " order {successors:?}") } else { Ok(()) }
    }

    /// The nodes of a block for the exact form. The schedule delays loads, and this keeps the fixed nodes in order.
    fn list_in_graph_order(self, schedule: &Schedule, block: BlockId, seen: &mut Table<NodeId, bool>) -> Vec<NodeId> {
        let (graph, mut nodes) = (self.graph, Vec::new());
        let is_floating = |node| graph.op(node).category() == Category::Floating;
        let is_here = |node| schedule.block_of(node) == block || !is_floating(node);
        let mut add = |nodes: &mut Vec<_>, node| {
            if graph.op(node) != Op::Phi {
                nodes.extend(
                    graph.floating_inputs([node], seen, is_here).into_iter().filter(|&input| is_floating(input)),
                );
            }
            nodes.extend((!std::mem::replace(&mut seen[node], true)).then_some(node));
        };
        let terminator = graph.block(block).terminator;
        graph.fixed_nodes(block).filter(|&node| node != terminator).for_each(|node| add(&mut nodes, node));
        // What only other blocks use comes last, in an order that does not depend on the lists of uses.
        let mut rest: Vec<_> = schedule.nodes(block).iter().copied().filter(|&node| is_floating(node)).collect();
        rest.sort_unstable();
        rest.into_iter().chain([terminator]).for_each(|node| add(&mut nodes, node));
        nodes
    }
}

impl Display for StructuredGraph<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (printer, flow) = (Printer { graph: self, is_exact: out.alternate() }, ControlFlow::new(self));
        let (schedule, mut seen) = (Schedule::new(self, &flow), Table::filled(self.node_count(), false));
        if printer.is_exact && self.stage == Stage::Low {
            out.write_str("stage low\n")?;
        }
        for &id in &flow.order {
            let block = self.block(id);
            write!(out, "{id}:")?;
            if !block.predecessors.is_empty() {
                write!(out, " from {:?},", block.predecessors)?;
            }
            let role = if flow.is_header(id) { " loop header," } else { "" };
            write!(out, "{role} depth {}, frequency {:.3}", flow.loop_depth(id), flow.frequency(id))?;
            let nodes = if printer.is_exact {
                write!(out, ", probability {}", block.probability)?;
                printer.list_in_graph_order(&schedule, id, &mut seen)
            } else {
                schedule
                    .nodes(id)
                    .iter()
                    .copied()
                    .filter(|&node| self.op(node) != Op::Begin || self.is_used(node))
                    .collect()
            };
            out.write_char('\n')?;
            for node in nodes {
                printer.write_node(out, node)?;
                if node == block.terminator {
                    printer.write_successors(out, id)?;
                }
                out.write_char('\n')?;
            }
        }
        Ok(())
    }
}
