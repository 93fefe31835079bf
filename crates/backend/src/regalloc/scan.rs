//! The scan through one block.

use smallvec::SmallVec;
use sunda_ir::BlockId;

use super::{Allocator, Place, Placed, Transfer};
use crate::lir::registers::{GENERAL, Mask, Register, members};
use crate::lir::{Hint, Instruction, Need, Opcode, Operand, Value, indices};
use crate::regalloc::liveness::{CALL, DEAD, FAR, UNLIKELY, length};

/// Rarely an argument's or a clobbered one: `r13`, `r12`, `r10`, `r9`, `r8`, `rbp`, `rbx`.
const QUIET: Mask = 0b0011_0111_0010_1000;

impl Allocator<'_> {
    pub(super) fn scan_block(&mut self, block: BlockId) {
        let (program, live_in) = (self.program, &self.liveness.live_in[block]);
        self.frequency = self.flow.frequency(block);
        self.find_next_uses(block);
        live_in.iter().for_each(|&(value, distance)| self.next[value] = distance);
        self.references.clear();
        self.references.extend(live_in.iter().map(|entry| entry.0).filter(|&value| program.classes[value].is_root()));
        self.state = self.entry_state(block);
        self.entries[block] = self.state;
        members(self.state.occupied).for_each(|register| {
            self.occupy(register, self.state.values[register.index()], self.state.is_saved(Some(register)))
        });
        let header = self.flow.loop_of(block).some().map(|id| self.flow.loops[id].header);
        let phis =
            header.into_iter().flat_map(|header| program.blocks[header].phis.iter().map(move |&phi| (header, phi)));
        self.reserved = phis
            .filter_map(|(header, phi)| self.entries[header].find(phi))
            .fold(0, |mask, register| mask | register.mask());

        let mut now = 0;
        for index in indices(&program.blocks[block].instructions) {
            self.scan_instruction(index, now);
            now += length(&program.instructions[index]);
        }

        self.exits[block] = self.state;
        members(self.state.occupied).for_each(|register| self.places[self.state.values[register.index()]] = None);
        self.liveness.live_out[block].iter().for_each(|&(value, _)| self.next[value] = DEAD);
    }

    fn find_next_uses(&mut self, block: BlockId) {
        let program = self.program;
        let mut at: u32 = program.instructions(block).iter().map(length).sum();
        self.liveness.live_out[block]
            .iter()
            .for_each(|&(value, distance)| self.uses.add(program, value, distance + at));
        for index in indices(&program.blocks[block].instructions).rev() {
            let instruction = &program.instructions[index];
            at -= length(instruction);
            self.after_result[index] = instruction.result.some().map_or(DEAD, |result| self.uses.at[result]);
            self.uses.remove(program, instruction.result);
            for slot in indices(&instruction.operands) {
                self.after_operand[slot] = program.operands[slot].value().map_or(DEAD, |value| self.uses.at[value]);
            }
            program.operands(instruction).iter().for_each(|&operand| self.uses.add_use(program, operand, at));
        }
        self.uses.clear();
    }

    fn scan_instruction(&mut self, index: usize, now: u32) {
        let (program, first_move) = (self.program, self.transfers.len() as u32);
        let instruction = &program.instructions[index];
        let (own, all) =
            (instruction.operands.start as usize..instruction.state as usize, indices(&instruction.operands));
        let (mut listed, mut own_count) = (SmallVec::<_, 24>::new(), 0);
        for slot in all {
            if let Operand::Value { value, need, late } = program.operands[slot] {
                listed.push((slot, value, need, late));
                own_count += usize::from(slot < own.end);
            }
        }
        let (all_values, own_values) = (listed.iter().copied(), listed[..own_count].iter().copied());

        // `pinned` holds what the instruction reads, and `held` the part of it that outlasts the result.
        let (mut pinned, mut held) = (0, 0);
        for (_, value, ..) in own_values.clone().filter(|operand| operand.2 != Need::Anywhere) {
            pinned |= self.places[value].map_or(0, Register::mask);
        }
        for (slot, value, need, late) in own_values.clone() {
            let allowed = program.classes[value].registers() & !if late { instruction.clobbers } else { 0 };
            let is_placed = self.places[value].is_some_and(|register| allowed & register.mask() != 0);
            let free = allowed & !self.state.occupied & !instruction.clobbers;
            let is_worthwhile = self.after_operand[slot] < now + UNLIKELY && free.count_ones() > 1;
            if !is_placed && (need == Need::Register || (need == Need::Preferred && is_worthwhile)) {
                let register = self.take(value, allowed & !pinned, self.hinted(value), instruction.clobbers);
                self.transfer(value, register);
                pinned |= register.mask();
            }
        }
        for (slot, value, _, late) in own_values.clone() {
            self.operands[slot] = self.places[value];
            pinned |= self.places[value].map_or(0, Register::mask);
            held |= self.places[value].filter(|_| late).map_or(0, Register::mask);
        }
        for slot in own.clone().filter(|&slot| program.operands[slot] == Operand::Temporary) {
            let register = self.take(Value::NONE, GENERAL & !pinned & !instruction.clobbers, None, 0);
            (self.operands[slot], pinned, held) = (Some(register), pinned | register.mask(), held | register.mask());
        }

        // A late operand's last use counts as a use to come, until the result has its register.
        all_values.clone().for_each(|(slot, value, ..)| self.next[value] = self.after_operand[slot]);
        all_values
            .clone()
            .filter(|operand| operand.3)
            .for_each(|(_, value, ..)| self.next[value] = self.next[value].min(FAR));
        own_values.clone().for_each(|(_, value, ..)| self.release_if_dead(value));
        for register in members(self.state.occupied & instruction.clobbers) {
            let value = self.state.values[register.index()];
            let refuges = program.classes[value].registers() & !(self.state.occupied | pinned | instruction.clobbers);
            if refuges != 0 && self.next[value] < now + CALL {
                self.transfer(value, self.pick(refuges, 0));
                pinned |= self.places[value].map_or(0, Register::mask);
            } else {
                self.evict(register);
            }
        }
        held |= own_values
            .clone()
            .filter(|operand| operand.3)
            .filter_map(|operand| self.places[operand.1])
            .fold(0, |mask, register| mask | register.mask());
        let result = instruction
            .result
            .some()
            .map(|_| instruction.fixed.unwrap_or_else(|| self.take_for_result(instruction, held)));
        for (slot, value, ..) in all_values.clone().filter(|operand| operand.3) {
            self.operands[slot] = self.places[value];
        }

        let first_root = self.roots.len() as u32;
        if instruction.is_safepoint {
            self.references.retain(|&value| self.next[value] != DEAD);
            self.roots.extend(
                self.references
                    .iter()
                    .map(|&value| (value, self.places[value], self.state.is_saved(self.places[value]))),
            );
        }
        for (slot, value, ..) in all_values {
            self.next[value] = self.after_operand[slot];
            self.release_if_dead(value);
        }
        if let Some(register) = result.filter(|_| self.after_result[index] != DEAD) {
            self.next[instruction.result] = self.after_result[index];
            self.occupy(register, instruction.result, false);
            self.references.extend(Some(instruction.result).filter(|&value| program.classes[value].is_root()));
            if let Hint::With(phi) = program.hints[instruction.result] {
                self.homes[phi].get_or_insert(register);
            }
        }
        let (moves, roots) = (first_move..self.transfers.len() as u32, first_root..self.roots.len() as u32);
        self.instructions[index] = Placed { moves, roots, result };
    }

    fn take_for_result(&mut self, instruction: &Instruction, held: Mask) -> Register {
        let (result, start) = (instruction.result, instruction.operands.start as usize);
        let allowed = self.program.classes[result].registers() & !held & !instruction.clobbers;
        let free = allowed & !self.state.occupied;
        let is_free = |register: &Register| free & register.mask() != 0;
        let reusable = instruction.reusable();
        let places = &self.operands[start..instruction.state as usize];
        // Overwriting any other operand takes a detour.
        let awkward = match instruction.opcode {
            Opcode::Alu(_) | Opcode::Shift(_) | Opcode::Binary(_) | Opcode::Multiply | Opcode::MultiplyAdd => {
                let others = places.iter().enumerate().filter(|(index, _)| !reusable.contains(index));
                others.filter_map(|(_, place)| *place).fold(0, |mask, register| mask | register.mask())
            }
            _ => 0,
        };
        let reused = places[reusable]
            .iter()
            .flatten()
            .copied()
            .filter(is_free)
            .min_by_key(|register| self.reserved & register.mask() != 0);
        let hinted = self.hinted(result).filter(is_free);
        let prefers_hint = matches!(self.program.hints[result], Hint::With(_)) || reused.is_none();
        self.take(result, allowed, hinted.filter(|_| prefers_hint).or(reused), awkward)
    }

    /// The register that a value's hint leads to.
    pub(super) fn hinted(&self, mut value: Value) -> Place {
        for _ in 0..4 {
            match (self.homes[value], self.program.hints[value]) {
                (Some(home), _) => return Some(home),
                (None, Hint::Register(register)) => return Some(register),
                (None, Hint::With(other)) => value = other,
                (None, Hint::None) => break,
            }
        }
        None
    }

    /// One of several registers, if possible not one to avoid.
    pub(super) fn pick(&self, mut candidates: Mask, avoided: Mask) -> Register {
        for preferred in [!avoided, !self.reserved, QUIET] {
            if candidates & preferred != 0 {
                candidates &= preferred;
            }
        }
        Register(candidates.trailing_zeros() as u8)
    }

    /// An empty register. If there is none, the value that is needed last gives up its own.
    fn take(&mut self, value: Value, allowed: Mask, hint: Place, avoided: Mask) -> Register {
        let free = allowed & !self.state.occupied;
        if free != 0 {
            return hint.filter(|hint| free & hint.mask() != 0).unwrap_or_else(|| self.pick(free, avoided));
        }
        let key = |&register: &Register| {
            // A value that need not be stored goes a little sooner.
            let next = self.next[self.state.values[register.index()]];
            u64::from(next) + if self.state.is_saved(Some(register)) { 8 } else { 0 }
        };
        let victim =
            members(allowed).max_by_key(key).unwrap_or_else(|| unreachable!("no register is allowed for {value}"));
        self.evict(victim);
        victim
    }

    fn occupy(&mut self, register: Register, value: Value, is_saved: bool) {
        self.state.put(register, value, is_saved);
        (self.places[value], self.homes[value]) = (Some(register), self.homes[value].or(Some(register)));
    }

    /// Brings a value into an empty register.
    fn transfer(&mut self, value: Value, to: Register) {
        let from = self.places[value];
        let is_saved = self.state.is_saved(from);
        from.into_iter().for_each(|from| self.state.clear(from));
        self.transfers.push(Transfer { value, to: Some(to), from });
        self.occupy(to, value, is_saved);
    }

    fn evict(&mut self, register: Register) {
        let value = self.state.values[register.index()];
        if !self.state.is_saved(Some(register)) {
            self.transfers.push(Transfer { value, to: None, from: Some(register) });
            self.store_costs[value] += self.frequency;
        }
        self.state.clear(register);
        self.places[value] = None;
    }

    fn release_if_dead(&mut self, value: Value) {
        if let Some(register) = self.places[value].take_if(|_| self.next[value] == DEAD) {
            self.state.clear(register);
        }
    }
}
