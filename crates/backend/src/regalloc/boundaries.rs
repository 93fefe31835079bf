//! Chooses what the registers hold at the start of a block.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sunda_ir::{BlockId, LoopId};

use super::{Allocator, State};
use crate::lir::registers::{GENERAL, Mask, VECTOR, members};
use crate::lir::{Hint, Need, Operand, Value};
use crate::regalloc::liveness::{CALL, DEAD, FAR, UNLIKELY};

type Values = SmallVec<Value, 32>;

/// However crowded a loop is, this many values of a class start it in registers.
const FEWEST_CARRIED: usize = 5;
const MAX_SURVEYED_BLOCKS: usize = 128;

impl Allocator<'_> {
    /// Expects `next` to hold the block's live values.
    pub(super) fn entry_state(&mut self, block: BlockId) -> State {
        match self.program.blocks[block].predecessors.as_slice() {
            [] => State::EMPTY,
            &[from] if self.program.blocks[block].phis.is_empty() => {
                let mut state = self.exits[from];
                for register in members(state.occupied) {
                    if self.next[state.values[register.index()]] == DEAD {
                        state.clear(register);
                    }
                }
                state
            }
            &[entry, _] if self.flow.is_header(block) => {
                let chosen = [GENERAL, VECTOR]
                    .into_iter()
                    .flat_map(|class| self.choose_for_loop(self.flow.loop_of(block), class));
                self.assign(block, entry, &chosen.collect::<Values>(), &[entry])
            }
            predecessors => {
                let likeliest = predecessors
                    .iter()
                    .copied()
                    .max_by(|&x, &y| self.flow.frequency(x).total_cmp(&self.flow.frequency(y)));
                let likeliest = likeliest.expect("there are several");
                self.assign(block, likeliest, &self.choose_for_merge(block, likeliest), predecessors)
            }
        }
    }

    /// The phis, and the values that most paths bring in registers; those needed first come first.
    fn choose_for_merge(&self, block: BlockId, likeliest: BlockId) -> Values {
        let (edges, exit) = (&self.program.blocks[block], &self.exits[likeliest]);
        let share = |value| {
            let holders = edges.predecessors.iter().filter(|&&from| self.exits[from].find(value).is_some());
            holders.map(|&from| self.flow.frequency(from)).sum::<f64>() / self.flow.frequency(block)
        };
        let arrived = members(exit.occupied)
            .map(|register| exit.values[register.index()])
            .filter(|&value| self.next[value] != DEAD);
        let mut chosen: Values =
            arrived.filter(|&value| share(value) >= if self.next[value] < UNLIKELY { 0.3 } else { 0.85 }).collect();
        let arguments = &self.program.blocks[likeliest].arguments;
        let phis = edges.phis.iter().zip(arguments).filter(|&(&phi, argument)| {
            let is_at_hand = argument.value().is_some_and(|argument| exit.find(argument).is_some());
            self.next[phi] < CALL || (is_at_hand && self.next[phi] != DEAD)
        });
        chosen.extend(phis.map(|(&phi, _)| phi));
        chosen.sort_by_key(|&value| self.next[value]);
        chosen
    }

    /// As many values of a class as leave room for the loop's own, the most used first.
    fn choose_for_loop(&self, id: LoopId, class: Mask) -> Values {
        let (program, flow, found) = (self.program, self.flow, &self.flow.loops[id]);
        let live =
            self.liveness.live_in[found.header].iter().filter(|entry| program.classes[entry.0].registers() == class);
        let frequent = || {
            flow.blocks_of(id)
                .iter()
                .copied()
                .filter(|&block| flow.frequency(block) >= 0.1 * flow.frequency(found.header))
        };
        let mut chosen: Values = live.clone().filter(|entry| entry.1 < CALL).map(|entry| entry.0).collect();
        chosen.sort_by_key(|&value| self.next[value]);
        // A deep nest is not walked again for each of its loops.
        let is_surveyed = found.is_innermost || flow.blocks_of(id).len() <= MAX_SURVEYED_BLOCKS;
        let pressure = |block| self.liveness.pressure[block][usize::from(class == VECTOR)];
        let pressure = if is_surveyed { frequent().map(pressure).max().unwrap_or(0) } else { u32::MAX };
        let transient = pressure.saturating_sub(live.clone().count() as u32);
        let spare = class.count_ones().saturating_sub(transient) as usize;
        let room = match found.is_innermost {
            true => spare.max(FEWEST_CARRIED),
            // Its inner loops take what they need.
            false => spare.max(chosen.len()).min(class.count_ones() as usize - 2),
        };
        if chosen.len() > room && found.is_innermost {
            let mut weights: FxHashMap<Value, f64> = FxHashMap::default();
            for block in frequent() {
                for operand in program.instructions(block).iter().flat_map(|instruction| program.operands(instruction))
                {
                    if let &Operand::Value { value, need: need @ (Need::Register | Need::Preferred), .. } = operand {
                        *weights.entry(value).or_default() +=
                            flow.frequency(block) * if need == Need::Register { 1.0 } else { 0.4 };
                    }
                }
            }
            // A phi in memory is stored as well, and delays the next iteration.
            let bonus = |value| {
                if program.blocks[found.header].phis.contains(&value) {
                    4.0 * flow.frequency(found.header)
                } else {
                    0.0
                }
            };
            let weight = |value| weights.get(&value).unwrap_or(&0.0) + bonus(value);
            chosen.sort_by(|&x, &y| weight(y).total_cmp(&weight(x)));
        } else if chosen.len() < room
            && !frequent().any(|block| program.instructions(block).iter().any(|instruction| instruction.is_call()))
        {
            let is_kept = |&&(value, distance): &&(Value, u32)| {
                let is_phi = || program.blocks[found.header].phis.contains(&value);
                distance >= CALL && ((distance < FAR && self.exits[found.entry].find(value).is_some()) || is_phi())
            };
            let first = chosen.len();
            chosen.extend(live.filter(is_kept).map(|entry| entry.0));
            chosen[first..]
                .sort_by_key(|&value| (!program.blocks[found.header].phis.contains(&value), self.next[value]));
        }
        chosen.truncate(room);
        chosen
    }

    /// Gives registers to as many of the chosen values as fit, with few moves on the edge from `from`.
    fn assign(&mut self, block: BlockId, from: BlockId, chosen: &[Value], forward: &[BlockId]) -> State {
        let (program, exit) = (self.program, &self.exits[from]);
        let mut room = [GENERAL.count_ones(), VECTOR.count_ones()];
        let fits = |&value: &Value| {
            let left = &mut room[usize::from(program.classes[value].is_vector())];
            std::mem::replace(left, left.saturating_sub(1)) > 0
        };
        let mut pending: Values = chosen.iter().copied().filter(fits).collect();
        let phis = &program.blocks[block].phis;
        let argument = |value| {
            phis.iter().position(|&phi| phi == value).map(|index| program.blocks[from].arguments[index].value())
        };
        let mut state = State::EMPTY;
        for round in 0..5 {
            pending.retain(|&value| {
                let free = program.classes[value].registers() & !state.occupied;
                let register = match (round, argument(value)) {
                    (0, None) => exit.find(value),
                    // A phi that flows into a loop's own goes straight to that one's register.
                    (1, Some(_)) => match program.hints[value] {
                        Hint::With(target) if self.flow.loop_of(block).is_some() && !self.flow.is_header(block) => {
                            self.homes[target]
                        }
                        _ => None,
                    },
                    (2, Some(Some(argument))) => exit.find(argument),
                    (3, _) => self.hinted(value),
                    (4, _) => Some(self.pick(free, exit.occupied)),
                    _ => None,
                };
                let Some(register) = register.filter(|register| free & register.mask() != 0) else { return true };
                let is_saved = argument(value).is_none()
                    && forward.iter().all(|&from| self.exits[from].is_saved(self.exits[from].find(value)));
                state.put(register, value, is_saved);
                false
            });
        }
        for &phi in phis {
            self.homes[phi] = state.find(phi);
        }
        state
    }
}
