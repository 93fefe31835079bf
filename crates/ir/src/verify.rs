//! Checks a graph's form: its edges, its kinds, SSA dominance, and the rules of its stage.

use sunda_meta::Kind;

use crate::{BlockId, Category, ControlFlow, NodeId, Op, Place, Stage, StructuredGraph, Table};

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

/// The block in which a value becomes available, and where in it.
type Point = (BlockId, u32);

impl StructuredGraph<'_> {
    /// Describes the first fault, if there is one.
    pub fn verify(&self) -> Result<(), String> {
        self.block_ids().try_for_each(|block| self.verify_edges(block))?;
        let flow = ControlFlow::new(self);
        let mut points = Table::filled(self.node_count(), (self.entry(), 0));
        for block in self.block_ids() {
            ensure!(flow.is_reachable(block), "{block} is unreachable");
            for &from in self.block(block).predecessors.iter().filter(|&&from| flow.index(from) >= flow.index(block)) {
                let is_latch = flow.is_header(block) && flow.loops[flow.loop_of(block)].latch == from;
                ensure!(is_latch && flow.dominates(block, from), "{from} jumps back to {block}, but is not its latch");
            }
            for (index, node) in (1..).zip(self.fixed_nodes(block)) {
                ensure!(self.block_of(node) == block && points[node].1 == 0, "{node} is misplaced in {block}");
                let available = self.first_available(node);
                points[node] = if available == block { (block, index) } else { (available, 1) };
            }
        }
        let fixed = || self.block_ids().flat_map(|block| self.fixed_nodes(block));
        let floating = self.floating_inputs(fixed(), &mut Table::default(), |_| true);
        let mut is_known = Table::filled(self.node_count(), false);
        fixed().for_each(|node| is_known[node] = true);
        let precedes = |x: Point, y: Point| if x.0 == y.0 { x.1 <= y.1 } else { flow.dominates(x.0, y.0) };
        for node in floating.iter().copied().chain(fixed()) {
            for &input in self.inputs(node).iter().filter(|input| input.is_some()) {
                ensure!(!self.is_dead(input), "{node} uses {input}, which is deleted");
                ensure!(
                    is_known[input] || self.as_constant(input).is_some(),
                    "{node} uses {input}, which has no place"
                );
                if self.block_of(node).is_none() && !precedes(points[input], points[node]) {
                    ensure!(precedes(points[node], points[input]), "the inputs of {node} are never available together");
                    points[node] = points[input];
                }
            }
            is_known[node] = true;
            self.verify_kinds(node).map_err(|fault| format!("{node} = {}: {fault}", self.label(node)))?;
        }
        for block in self.block_ids() {
            for (index, node) in (0..).zip(self.fixed_nodes(block)) {
                for (slot, &input) in self.inputs(node).iter().enumerate().filter(|(_, input)| input.is_some()) {
                    let is_phi = self.op(node) == Op::Phi;
                    let at = if is_phi { (self.block(block).predecessors[slot], u32::MAX) } else { (block, index) };
                    ensure!(precedes(points[input], at), "{input} does not dominate its use by {node} in {block}");
                }
            }
        }
        Ok(())
    }

    fn verify_edges(&self, id: BlockId) -> Result<(), String> {
        let block = self.block(id);
        ensure!(block.terminator.is_some(), "{id} has no terminator");
        let count = block.successors.len();
        let fits = match self.op(block.terminator) {
            Op::Jump => count == 1,
            Op::Branch => count == 2,
            Op::Catch => {
                count == 2 && self.body(id).last().is_some_and(|last| matches!(self.op(last), Op::Call { .. }))
            }
            Op::Switch(cases) => count > 1 && self.cases(cases).iter().all(|case| (case.1 as usize) < count),
            op => op.category() == Category::Terminator && count == 0,
        };
        ensure!(fits, "the end of {id} does not fit its {count} successors");
        for &successor in &block.successors {
            let predecessors = &self.block(successor).predecessors;
            ensure!(self.is_block_alive(successor) && predecessors.contains(&id), "{successor} does not know of {id}");
            ensure!(count == 1 || predecessors.len() == 1, "the edge from {id} to {successor} is critical");
        }
        for &predecessor in &block.predecessors {
            ensure!(self.block(predecessor).successors.contains(&id), "{predecessor} does not lead to {id}");
        }
        for phi in self.phis(id) {
            ensure!(self.inputs(phi).len() == block.predecessors.len(), "{phi} lacks one input for each way into {id}");
        }
        for node in self.body(id) {
            ensure!(
                self.op(node).category() == Category::Fixed && self.op(node) != Op::Phi,
                "{node} cannot be in a body"
            );
        }
        Ok(())
    }

    fn verify_kinds(&self, node: NodeId) -> Result<(), String> {
        let (op, own) = (self.op(node), self.kind(node));
        let kind =
            |index: usize| self.inputs(node).get(index).and_then(|input| input.some()).map(|input| self.kind(input));
        let is = |index, expected: Kind| kind(index) == Some(expected.stack_kind());
        let is_condition = || is(0, Kind::Int) && self.range(self.input(node, 0)).is_condition();
        let is_non_null = || is(0, Kind::Reference) && self.object_stamp(self.input(node, 0)).is_non_null();
        let is_addressed = |place| match place {
            Place::Static { .. } => kind(0).is_none(),
            Place::Element(_) if self.stage == Stage::Low => {
                is(0, Kind::Long) && (is(1, Kind::Int) || is(1, Kind::Long))
            }
            Place::Element(_) => is_non_null() && is(1, Kind::Int),
            Place::Field { .. } => is_non_null(),
        };
        let fits = match op {
            Op::Binary(op) => is(0, own) && is(1, if op.is_shift() { Kind::Int } else { own }),
            Op::Unary(op) => kind(0).is_some_and(|operand| op.result(operand) == own),
            Op::Divide { .. } => is(0, own) && is(1, own),
            Op::Compare(_) => kind(0).is_some() && kind(0) == kind(1),
            Op::Select => is_condition() && is(1, own) && is(2, own),
            Op::Phi => (0..self.inputs(node).len()).all(|index| is(index, own)),
            Op::Guard { .. } | Op::Branch => is_condition(),
            Op::ArrayLength | Op::MirrorOf | Op::Storable | Op::Lock | Op::Unlock { .. } | Op::Throw => is_non_null(),
            Op::Load(access) => is_addressed(access.place) && own == access.kind.stack_kind(),
            Op::Store { access, .. } | Op::StoreIf { access, .. } => is_addressed(access.place) && is(2, access.kind),
            Op::Switch(_) | Op::Lookup(_) | Op::NewArray(_) => is(0, Kind::Int),
            Op::Pi(_) | Op::InstanceOf(_) => is(0, Kind::Reference),
            Op::LoopEntry | Op::Checkpoint => self.stage == Stage::High,
            Op::Address | Op::Reserve(_) | Op::Carve { .. } => self.stage == Stage::Low,
            _ => true,
        };
        ensure!(fits, "its inputs do not fit it at this stage");
        let has_state =
            || self.state(node).is_some() && matches!(self.op(self.state(node)), Op::State { .. } | Op::Removed);
        ensure!(!op.has_state() || has_state(), "it has no frame state");
        Ok(())
    }
}
