//! Gives a stack slot to each value that needs one. A phi shares with those of its inputs whose lifetimes it does not
//! meet, which saves the moves between them; other values share if the hulls of their lifetimes are apart.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use sunda_ir::Table;

use super::Allocator;
use crate::lir::Value;

/// The first and last place in each block where a value is live, in order.
type Lifetime = Vec<(u32, u32)>;

/// Lifetimes with more parts than this are not joined, which keeps the time linear.
const MAX_PARTS: usize = 512;

impl Allocator<'_> {
    fn lifetimes(&self, needs_slot: &Table<Value, bool>) -> Table<Value, Lifetime> {
        let (program, mut now) = (self.program, 0);
        let mut lifetimes = Table::filled(program.classes.len(), Lifetime::new());
        for &block in &self.flow.order {
            let start = now;
            let mut cover = |value: Value, at: u32| match lifetimes[value].last_mut() {
                _ if !needs_slot[value] => {}
                Some(part) if part.1 >= start || part.1 + 1 == at => part.1 = at,
                _ => lifetimes[value].push((at, at)),
            };
            self.liveness.live_in[block].iter().for_each(|entry| cover(entry.0, now));
            for instruction in program.instructions(block) {
                program
                    .operands(instruction)
                    .iter()
                    .filter_map(|operand| operand.value())
                    .for_each(|value| cover(value, now));
                instruction.result.some().into_iter().for_each(|value| cover(value, now + 1));
                now += 2;
            }
            self.liveness.live_out[block].iter().for_each(|entry| cover(entry.0, now - 1));
        }
        lifetimes
    }

    /// The slot of each value, and how many there are. Vectors come last, and each takes as many as the largest needs.
    pub(super) fn assign_slots(&self, needs_slot: &Table<Value, bool>) -> (Table<Value, u32>, u32) {
        let words = |value| if needs_slot[value] { self.program.classes[value].bytes().div_ceil(8) } else { 0 };
        let widest = needs_slot.ids().map(words).max().unwrap_or(0);
        if widest <= 1 {
            return self.share_slots(needs_slot);
        }
        let (mut slots, count) = self.share_slots(&needs_slot.ids().map(|value| words(value) == 1).collect());
        let (wide, wide_count) = self.share_slots(&needs_slot.ids().map(|value| words(value) > 1).collect());
        wide.ids().filter(|&value| words(value) > 1).for_each(|value| slots[value] = count + widest * wide[value]);
        (slots, count + widest * wide_count)
    }

    fn share_slots(&self, needs_slot: &Table<Value, bool>) -> (Table<Value, u32>, u32) {
        let program = self.program;
        let mut slots = Table::filled(program.classes.len(), u32::MAX);
        if !needs_slot.values().contains(&true) {
            return (slots, 0);
        }
        let mut lifetimes = self.lifetimes(needs_slot);
        let mut leaders: Table<Value, Value> = needs_slot.ids().collect();
        let leader = |leaders: &Table<Value, Value>, value| {
            std::iter::successors(Some(value), |&each| Some(leaders[each]).filter(|&next| next != each)).last()
        };
        let mut jumps: Vec<_> =
            self.flow.order.iter().copied().filter(|&block| !program.blocks[block].arguments.is_empty()).collect();
        jumps.sort_by(|&x, &y| self.flow.frequency(y).total_cmp(&self.flow.frequency(x)));
        for block in jumps {
            let phis = &program.blocks[program.blocks[block].successors[0]].phis;
            for (&phi, argument) in phis.iter().zip(&program.blocks[block].arguments) {
                let pair = leader(&leaders, phi).zip(argument.value().and_then(|value| leader(&leaders, value)));
                let is_fit = |&(x, y): &(Value, Value)| {
                    x != y && needs_slot[x] && needs_slot[y] && lifetimes[x].len() + lifetimes[y].len() <= MAX_PARTS
                };
                let Some((x, y)) = pair.filter(is_fit) else { continue };
                let mut joined = [lifetimes[x].as_slice(), &lifetimes[y]].concat();
                joined.sort();
                if joined.windows(2).all(|pair| pair[0].1 < pair[1].0) {
                    (leaders[y], lifetimes[x], lifetimes[y]) = (x, joined, Lifetime::new());
                }
            }
        }
        let mut hulls: Vec<_> = lifetimes
            .ids()
            .filter_map(|value| Some((lifetimes[value].first()?.0, lifetimes[value].last()?.1, value)))
            .collect();
        hulls.sort_unstable();
        let mut taken = BinaryHeap::new();
        for (start, end, value) in hulls {
            let is_reusable = taken.peek().is_some_and(|&Reverse((until, _))| until < start);
            slots[value] =
                is_reusable.then(|| taken.pop()).flatten().map_or(taken.len() as u32, |Reverse((_, slot))| slot);
            taken.push(Reverse((end, slots[value])));
        }
        needs_slot.ids().for_each(|value| slots[value] = slots[leader(&leaders, value).unwrap_or(value)]);
        (slots, taken.len() as u32)
    }
}
