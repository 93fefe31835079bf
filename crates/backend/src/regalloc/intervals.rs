//! A finished allocation as live intervals, for people to look at. The allocator itself has none, so this replays its
//! scan.

use std::collections::BTreeMap;
use std::ops::Range;

use sunda_ir::{BlockId, ControlFlow, NodeId, Table};
use sunda_meta::convention::Location;

use super::{Allocation, Placed, State, Transfer};
use crate::lir::registers::{Register, members};
use crate::lir::{Program, Value, indices};
use crate::regalloc::liveness::Liveness;

/// What the scan decided, before its places became locations.
#[derive(Clone, Debug, Default)]
pub(super) struct History {
    pub entries: Table<BlockId, State>,
    pub scanned: Vec<Placed>,
    pub transfers: Vec<Transfer>,
    pub slots: Table<Value, u32>,
}

/// Positions count instructions in the order of the scan. Instruction `n` reads at `2n` and writes at `2n + 1`.
#[derive(Clone, Debug, Default)]
pub struct Intervals {
    pub blocks: Vec<(BlockId, Range<u32>)>,
    /// In the order of the scan, each instruction's index in the program and its node.
    pub instructions: Vec<(u32, NodeId)>,
    pub values: Vec<Interval>,
}

#[derive(Clone, Debug)]
pub struct Interval {
    pub node: NodeId,
    pub spans: Vec<Span>,
    pub uses: Vec<u32>,
}

/// A value that is both in a register and in its slot counts as in the register.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub positions: Range<u32>,
    pub location: Location,
}

impl Interval {
    fn cover(&mut self, positions: Range<u32>, location: Location) {
        match self.spans.last_mut() {
            Some(last) if last.location == location && last.positions.end == positions.start => {
                last.positions.end = positions.end;
            }
            _ => self.spans.push(Span { positions, location }),
        }
    }
}

impl Intervals {
    pub(crate) fn new(program: &Program, flow: &ControlFlow, liveness: &Liveness, allocation: &Allocation) -> Self {
        let history = &allocation.history;
        let empty = Interval { node: NodeId::NONE, spans: Vec::new(), uses: Vec::new() };
        let mut values: Table<Value, _> = Table::filled(program.classes.len(), empty);
        for node in program.values.ids().rev().filter(|&node| program.values[node].is_some()) {
            values[program.values[node]].node = node;
        }
        let locate = |state: &State, value| match state.find(value) {
            Some(register) => Some(register.location()),
            None => Some(history.slots[value])
                .filter(|&slot| slot != u32::MAX)
                .map(|slot| Location::Stack(8 * (program.outgoing_slots + slot))),
        };
        let (mut intervals, mut now) = (Self::default(), 0);
        for &block in &flow.order {
            let (start, mut state) = (now, history.entries[block]);
            let mut last_uses = BTreeMap::new();
            for (at, instruction) in (start..).step_by(2).zip(program.instructions(block)) {
                for value in program.operands(instruction).iter().filter_map(|operand| operand.value()) {
                    values[value].uses.push(at);
                    last_uses.insert(value, at);
                }
            }
            last_uses.extend(liveness.live_out[block].iter().map(|entry| (entry.0, u32::MAX)));
            let mut live: Vec<_> = liveness.live_in[block].iter().map(|entry| entry.0).collect();
            for index in indices(&program.blocks[block].instructions) {
                let (instruction, placed) = (&program.instructions[index], &history.scanned[index]);
                for &Transfer { value, to, from } in &history.transfers[indices(&placed.moves)] {
                    if let Some(register) = to {
                        from.into_iter().for_each(|from| state.clear(from));
                        state.put(register, value, false);
                    }
                }
                let mut cover = |state: &State, live: &[Value], at: u32| {
                    for &value in live {
                        locate(state, value).into_iter().for_each(|place| values[value].cover(at..at + 1, place));
                    }
                };
                cover(&state, &live, now);
                live.retain(|value| last_uses.get(value).is_some_and(|&last| last > now));
                members(instruction.clobbers).for_each(|register: Register| state.clear(register));
                if let (Some(result), Some(register)) = (instruction.result.some(), placed.result) {
                    state.put(register, result, false);
                    live.push(result);
                }
                cover(&state, &live, now + 1);
                if let Some(result) = instruction.result.some().filter(|&result| values[result].node.is_none()) {
                    values[result].node = instruction.node;
                }
                intervals.instructions.push((index as u32, instruction.node));
                now += 2;
            }
            intervals.blocks.push((block, start..now));
        }
        intervals.values = values.values().iter().filter(|value| !value.spans.is_empty()).cloned().collect();
        intervals.values.sort_by_key(|value| value.spans[0].positions.start);
        intervals
    }
}
