//! After the scan: the moves on edges, and where each value is stored.

use sunda_ir::{BlockId, Table};
use sunda_meta::convention::Location;
use sunda_meta::{Constant, Root};
use sunda_x64::Move;

use super::intervals::History;
use super::{Allocation, Allocator, Edge, Place, Placed};
use crate::lir::registers::{Register, members};
use crate::lir::{Class, Operand, Value, indices};
use crate::regalloc::liveness::DEAD;

/// A move on an edge. The two values differ for a phi.
struct Crossing {
    block: BlockId,
    to: (Value, Place),
    from: Result<(Value, Place), Constant>,
}

impl Allocator<'_> {
    fn resolve_edges(&mut self) -> Vec<Crossing> {
        let (program, mut crossings) = (self.program, Vec::new());
        for &target in &self.flow.order {
            let (edges, entry) = (&program.blocks[target], &self.entries[target]);
            if edges.predecessors.len() < 2 && edges.phis.is_empty() {
                continue;
            }
            self.liveness.live_in[target].iter().for_each(|&(value, _)| self.next[value] = 0);
            let live_phis: Vec<_> =
                edges.phis.iter().map(|&phi| std::mem::replace(&mut self.next[phi], DEAD) != DEAD).collect();
            for &block in &edges.predecessors {
                let exit = &self.exits[block];
                for (register, value) in
                    members(entry.occupied).map(|register| (Some(register), entry.values[register.index()]))
                {
                    if self.next[value] != DEAD && exit.find(value) != register {
                        crossings.push(Crossing { block, to: (value, register), from: Ok((value, exit.find(value))) });
                    }
                }
                for (register, value) in
                    members(exit.occupied & !exit.saved).map(|register| (Some(register), exit.values[register.index()]))
                {
                    if self.next[value] != DEAD && entry.is_saved(entry.find(value)) {
                        self.store_costs[value] += self.flow.frequency(block);
                        crossings.push(Crossing { block, to: (value, None), from: Ok((value, register)) });
                    }
                }
                for ((&phi, &argument), _) in
                    edges.phis.iter().zip(&program.blocks[block].arguments).zip(&live_phis).filter(|each| *each.1)
                {
                    let from = match argument {
                        Operand::Constant(constant) => Err(constant),
                        Operand::Value { value, .. } => Ok((value, exit.find(value))),
                        _ => unreachable!("a phi takes values and constants"),
                    };
                    crossings.push(Crossing { block, to: (phi, entry.find(phi)), from });
                }
            }
            self.liveness.live_in[target].iter().for_each(|&(value, _)| self.next[value] = DEAD);
        }
        crossings
    }

    pub(super) fn finish(mut self) -> Allocation {
        let (program, flow, crossings) = (self.program, self.flow, self.resolve_edges());
        let mut needs_slot: Table<Value, bool> = self.store_costs.values().iter().map(|&cost| cost > 0.0).collect();
        crossings
            .iter()
            .filter(|crossing| crossing.to.1.is_none())
            .for_each(|crossing| needs_slot[crossing.to.0] = true);
        let (slots, slot_count) = self.assign_slots(&needs_slot);
        let mut is_stored_early = Table::filled(program.classes.len(), false);
        for &block in &flow.order {
            let results = program.instructions(block).iter().filter_map(|instruction| instruction.result.some());
            for value in results.chain(program.blocks[block].phis.iter().copied()) {
                is_stored_early[value] = self.store_costs[value] > 1.01 * flow.frequency(block);
            }
        }

        let locate = |value: Value, place: Place| {
            place.map_or_else(|| Location::Stack(8 * (program.outgoing_slots + slots[value])), Register::location)
        };
        let step = |to: (Value, Place), from: (Value, Place)| Move {
            to: locate(to.0, to.1),
            from: locate(from.0, from.1),
            tag: program.classes[to.0],
        };
        let operands = program.operands.iter().zip(&self.operands).map(|(operand, &place)| match operand.value() {
            Some(value) => locate(value, place),
            None => place.map_or(Location::Stack(0), Register::location),
        });
        let mut allocation = Allocation {
            operands: operands.collect(),
            instructions: self.instructions.clone(),
            edges: Table::filled(program.blocks.len(), Edge::default()),
            frame_slots: program.outgoing_slots + slot_count,
            ..Allocation::default()
        };
        for &block in &flow.order {
            let mut defined: smallvec::SmallVec<_, 8> =
                program.blocks[block].phis.iter().map(|&phi| (phi, self.entries[block].find(phi))).collect();
            for index in indices(&program.blocks[block].instructions) {
                let (scanned, first_move, first_root) =
                    (&self.instructions[index], allocation.moves.len() as u32, allocation.roots.len() as u32);
                let early = defined.drain(..).filter(|&(value, place)| place.is_some() && is_stored_early[value]);
                allocation.moves.extend(early.map(|(value, place)| step((value, None), (value, place))));
                let transfers = self.transfers[indices(&scanned.moves)]
                    .iter()
                    .filter(|each| each.to.is_some() || !is_stored_early[each.value]);
                allocation.moves.extend(transfers.map(|each| step((each.value, each.to), (each.value, each.from))));
                for &(value, place, is_saved) in &self.roots[indices(&scanned.roots)] {
                    let places =
                        place.map(Some).into_iter().chain((is_saved || is_stored_early[value]).then_some(None));
                    let is_address = program.classes[value] == Class::Address;
                    allocation.roots.extend(places.map(|place| Root { location: locate(value, place), is_address }));
                }
                let (moves, roots) =
                    (first_move..allocation.moves.len() as u32, first_root..allocation.roots.len() as u32);
                allocation.instructions[index] = Placed { moves, roots, result: scanned.result };
                defined.push((program.instructions[index].result, scanned.result));
            }
        }
        for Crossing { block, to, from } in crossings {
            let edge = &mut allocation.edges[block];
            match from {
                Err(constant) => edge.constants.push((locate(to.0, to.1), constant)),
                Ok((value, _))
                    if value == to.0
                        && to.1.is_none()
                        && is_stored_early[value]
                        && !self.is_phi_after(block, value) => {}
                Ok(from) => edge.moves.extend(Some(step(to, from)).filter(|step| step.to != step.from)),
            }
        }
        allocation.history =
            History { entries: self.entries, scanned: self.instructions, transfers: self.transfers, slots };
        allocation
    }

    fn is_phi_after(&self, block: BlockId, value: Value) -> bool {
        self.program.blocks[self.program.blocks[block].successors[0]].phis.contains(&value)
    }
}
