//! The life of a graph as a list of changes, each credited to a phase and, where there was one, to a rule.
//!
//! A change is found by comparing the graph with what was seen last, so a phase need only name its rules. That takes
//! time in proportion to the graph; past a budget, the rest of each phase is one step.

use std::cell::RefCell;

use sunda_ir::{BlockId, Id, NodeId, Op, Rule, Stamp, StructuredGraph, Watcher};

use crate::snapshot::{self, Block, Node};

/// How many nodes the comparisons between rewrites may visit in one compilation.
const VISIT_BUDGET: usize = 40_000_000;

#[derive(Default)]
pub struct Step {
    pub rule: Option<Rule>,
    /// New and changed nodes.
    pub written: Vec<(NodeId, Node)>,
    pub removed: Vec<NodeId>,
}

pub struct Phase {
    pub name: &'static str,
    pub steps: Vec<Step>,
    pub blocks: Vec<Block>,
}

struct Seen {
    op: Op,
    inputs: Vec<NodeId>,
    block: BlockId,
    stamp: Stamp,
}

#[derive(Default)]
struct Log {
    seen: Vec<Option<Seen>>,
    visits: usize,
    rule: Option<Rule>,
    steps: Vec<Step>,
    phases: Vec<Phase>,
}

/// Follows one compilation.
#[derive(Default)]
pub struct History(RefCell<Log>);

impl History {
    pub fn end_phase(&self, graph: &StructuredGraph<'_>) {
        let log = &mut *self.0.borrow_mut();
        log.end_step(graph);
        let (steps, blocks) = (std::mem::take(&mut log.steps), snapshot::scheduled_blocks(graph));
        log.phases.push(Phase { name: graph.phase, steps, blocks });
    }

    pub(crate) fn take(&self) -> Vec<Phase> {
        self.0.take().phases
    }
}

impl Watcher for History {
    fn begin(&self, graph: &StructuredGraph<'_>, rule: Option<Rule>) {
        let log = &mut *self.0.borrow_mut();
        log.visits += graph.node_count();
        if log.visits < VISIT_BUDGET {
            log.end_step(graph);
            log.rule = rule;
        } else if log.rule.is_some() {
            log.end_step(graph);
        }
    }
}

impl Log {
    fn end_step(&mut self, graph: &StructuredGraph<'_>) {
        let mut step = Step { rule: self.rule.take(), ..Step::default() };
        self.seen.resize_with(self.seen.len().max(graph.node_count()), || None);
        let (mut in_use, mut only_stamps) = (snapshot::nodes_in_use(graph).into_iter().peekable(), true);
        for (index, seen) in self.seen.iter_mut().enumerate() {
            let node = NodeId::new(index);
            if in_use.next_if_eq(&node).is_none() {
                step.removed.extend(seen.take().map(|_| node));
                continue;
            }
            let (op, inputs, block, stamp) =
                (graph.op(node), graph.inputs(node), graph.block_of(node), graph.stamp(node));
            let alike = seen.as_ref().filter(|seen| seen.op == op && seen.inputs == inputs && seen.block == block);
            if alike.is_none_or(|seen| seen.stamp != stamp) {
                only_stamps &= alike.is_some();
                *seen = Some(Seen { op, inputs: inputs.to_vec(), block, stamp });
                step.written.push((node, Node::of(graph, node)));
            }
        }
        match self.steps.last_mut() {
            _ if step.written.is_empty() && step.removed.is_empty() => {}
            // Sharper stamps follow from the rewrite before them.
            Some(last) if step.rule.is_none() && only_stamps && step.removed.is_empty() => {
                last.written.append(&mut step.written);
            }
            _ => self.steps.push(step),
        }
    }
}
