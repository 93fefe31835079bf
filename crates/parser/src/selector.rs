//! The header of what was an irreducible loop.
//!
//! Its entries expect frames of different shapes. So a frame passes through it as one variable for each pair of a slot
//! and a kind that some entry needs, and is put together again on the other side.

use sunda_bytecode::{BlockId, BlockKind, FrameShapes};
use sunda_ir::{NodeId, arithmetic};
use sunda_meta::{CompileError, Kind};

use crate::frame::{FrameStateBuilder, Path};
use crate::parser::{BytecodeParser, Parsed, Stop};

pub struct Selector {
    /// For each entry, the kind of each slot. A dead one is `Void`.
    shapes: Vec<Vec<Kind>>,
    /// Sorted.
    variables: Vec<(usize, Kind)>,
}

impl BytecodeParser<'_, '_> {
    fn shape_at(&self, mut id: BlockId, shapes: &FrameShapes<'_>) -> Option<Vec<Kind>> {
        let blocks = &self.method.blocks;
        while let BlockKind::SetSelector { value } = blocks[id].kind {
            id = blocks.successors(blocks.successors(id)[0])[value as usize];
        }
        let live = self.method.liveness.live_in(id);
        let BlockKind::Code { start, .. } = blocks[id].kind else {
            // A dispatch block needs what any of its handlers does.
            let mut kinds: Vec<Kind> = Vec::new();
            for dispatch in std::iter::successors(Some(id), |&dispatch| blocks.successors(dispatch).get(1).copied()) {
                let handler = self.shape_at(blocks.successors(dispatch)[0], shapes)?;
                kinds.resize(handler.len(), Kind::Void);
                kinds.iter_mut().zip(handler).for_each(|(kind, wanted)| *kind = wanted.min(*kind));
            }
            return Some(kinds);
        };
        let shape = shapes.before(start)?;
        let locals = (0..).zip(shape.locals).map(|(slot, kind)| match kind {
            _ if !live.contains(slot) => Some(Kind::Void),
            Kind::Void => None,
            kind => Some(kind),
        });
        locals.chain(shape.stack.into_iter().map(Some)).collect()
    }

    fn describe_selector(&self, id: BlockId) -> Result<Selector, CompileError> {
        let all = self.method.shapes(self.host)?;
        let shapes: Option<Vec<_>> =
            self.method.blocks.successors(id).iter().map(|&entry| self.shape_at(entry, &all)).collect();
        let name = self.host.method_name(self.method.id);
        let shapes = shapes
            .ok_or_else(|| CompileError::TooLarge(format!("{name} has an irreducible loop through a subroutine")))?;
        let slots = shapes.iter().flat_map(|shape| shape.iter().copied().enumerate());
        let mut variables: Vec<_> = slots.filter(|&(_, kind)| kind != Kind::Void).collect();
        variables.sort_unstable();
        variables.dedup();
        Ok(Selector { shapes, variables })
    }

    pub fn set_selector(&mut self, value: u32) -> Parsed {
        let id = self.method.blocks.successors(self.current)[0];
        if !self.selectors.contains_key(&id) {
            self.selectors.insert(id, self.describe_selector(id)?);
        }
        let (selector, graph, frame) = (&self.selectors[&id], &mut self.phase.graph, &mut self.path.frame);
        let mut slots = vec![graph.int(value as i32)];
        slots.extend(selector.variables.iter().map(|&(slot, kind)| {
            let held = frame.slots.get(slot).and_then(|held| held.some()).filter(|&held| graph.kind(held) == kind);
            held.unwrap_or_else(|| graph.constant(arithmetic::zero(kind)))
        }));
        *frame = FrameStateBuilder { slots, ..Default::default() };
        self.leave_to(0)
    }

    pub fn branch_on_selector(&mut self) -> Parsed {
        let entries = self.method.blocks.successors(self.current);
        let (from, key) = (self.path.block, self.path.frame.slots[0]);
        let op = self.graph().add_switch((0..entries.len() as u32 - 1).map(|entry| (entry as i32, entry)).collect());
        self.graph().terminate(from, op, &[key]);
        self.polled.extend(entries);
        for (index, &entry) in entries.iter().enumerate() {
            let block = self.graph().add_successor(from, 1.0 / entries.len() as f32);
            let Selector { shapes, variables } = &self.selectors[&self.current];
            let value =
                |variable| variables.binary_search(&variable).map_or(NodeId::NONE, |at| self.path.frame.slots[at + 1]);
            let slots = shapes[index].iter().copied().enumerate().map(value).collect();
            let frame =
                FrameStateBuilder { slots, locals: self.method.body.code.max_locals.into(), ..Default::default() };
            self.goto(entry, Path { block, frame, restart: NodeId::NONE });
        }
        Err(Stop::Ended)
    }
}
