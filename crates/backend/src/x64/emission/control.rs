//! Jumps, branches and switches.

use sunda_ir::{BlockId, Op};
use sunda_meta::convention::Location;
use sunda_x64::Width::W32;
use sunda_x64::{Condition, Gpr, Label, Mem};

use super::Emitter;
use crate::lir::Test;
use crate::lir::registers::{SCRATCH, VECTOR_SCRATCH};

/// A run of cases becomes a table if it has this many, and fills one entry in `SPARSEST`.
const FEWEST_IN_TABLE: usize = 5;
const SPARSEST: u64 = 6;

impl Emitter<'_, '_> {
    fn successor(&self, index: usize) -> Label {
        self.labels[self.program.blocks[self.block].successors[index]]
    }

    fn jump_unless_next(&mut self, target: Label) {
        if self.following != Some(target) {
            self.asm.jump(target);
        }
    }

    pub(super) fn jump(&mut self) {
        let edge = &self.allocation.edges[self.block];
        if !edge.moves.is_empty() {
            let spare = Location::Vector(VECTOR_SCRATCH.0);
            sunda_x64::sequence_moves(&mut edge.moves.clone(), |_| spare, |step| self.transfer(step));
        }
        edge.constants.iter().for_each(|&(to, constant)| self.load_constant(to.into(), constant, true));
        let target = self.targets[self.program.blocks[self.block].successors[0]];
        if self.is_bare || (self.following != Some(self.labels[target]) && self.is_worth_repeating(target)) {
            return self.write_block(target);
        }
        self.jump_unless_next(self.successor(0));
    }

    /// A short block that returns or dispatches is written again in place of a jump to it. Each case of an interpreter
    /// then has its own indirect jump, which predicts better.
    fn is_worth_repeating(&self, target: BlockId) -> bool {
        let (length, share) =
            (self.program.instructions(target).len(), self.flow.frequency(self.block) / self.flow.frequency(target));
        match self.graph.op(self.graph.block(target).terminator) {
            Op::Return => length <= 3 && share > 0.1,
            Op::Switch(cases) => {
                length <= 10 && share > 0.02 && self.graph.cases(cases).len() <= 256 && self.flow.is_header(target)
            }
            _ => false,
        }
    }

    pub(super) fn branch(&mut self, test: Test) {
        let (condition, [if_true, if_false]) = (self.test(test), [0, 1].map(|index| self.successor(index)));
        let is_likely = self.graph.block(self.program.blocks[self.block].successors[0]).probability > 0.5;
        // If neither side comes next, the likelier one is spared the second jump.
        let jumps_if_true = self.following == Some(if_false) || (self.following != Some(if_true) && is_likely);
        let (condition, taken, other) =
            if jumps_if_true { (condition, if_true, if_false) } else { (condition.negated(), if_false, if_true) };
        self.asm.jump_if(condition, taken);
        self.jump_unless_next(other);
    }

    pub(super) fn switch(&mut self, cases: &[(i32, u32)]) {
        let (key, successors) = (self.gpr(0), &self.program.blocks[self.block].successors);
        let chance = |&(_, to): &(i32, u32)| self.graph.block(successors[to as usize]).probability;
        let mut labelled: Vec<_> = cases.iter().map(|&(key, to)| (key, self.successor(to as usize))).collect();
        // A single key that takes most executions is tested first.
        if let Some(hot) = cases.iter().position(|case| chance(case) > 0.5)
            && cases.iter().filter(|case| case.1 == cases[hot].1).count() == 1
        {
            let (value, target) = labelled.remove(hot);
            self.asm.compare(W32, key, value);
            self.asm.jump_if(Condition::Equal, target);
        }
        self.search(key, &labelled, self.successor(successors.len() - 1), true);
    }

    /// Halves the cases until they are few or dense.
    fn search(&mut self, key: Gpr, cases: &[(i32, Label)], default: Label, is_last: bool) {
        if cases.len() < FEWEST_IN_TABLE {
            for &(value, target) in cases {
                self.asm.compare(W32, key, value);
                self.asm.jump_if(Condition::Equal, target);
            }
            return if is_last { self.jump_unless_next(default) } else { self.asm.jump(default) };
        }
        let (low, high) = (cases[0].0, cases[cases.len() - 1].0);
        if u64::from(high.abs_diff(low)) >= SPARSEST * cases.len() as u64 {
            let (below, above) = cases.split_at(cases.len() / 2);
            let upper = self.asm.label();
            self.asm.compare(W32, key, above[0].0);
            self.asm.jump_if(Condition::GreaterOrEqual, upper);
            self.search(key, below, default, false);
            self.asm.bind(upper);
            return self.search(key, above, default, is_last);
        }
        let low = if (0..4).contains(&low) { 0 } else { low };
        let mut targets = vec![default; high.abs_diff(low) as usize + 1];
        cases.iter().for_each(|&(value, target)| targets[value.abs_diff(low) as usize] = target);
        let (temporary, range) = (self.gpr(1), self.graph.range(self.graph.input(self.instruction().node, 0)));
        let index = if low == 0 { key } else { temporary };
        if low != 0 {
            self.asm.lea(W32, index, Mem::at(key, low.wrapping_neg()));
        }
        if range.min < low.into() || range.max > high.into() {
            self.asm.compare(W32, index, targets.len() as u32);
            self.asm.jump_if(Condition::AboveOrEqual, default);
        }
        self.asm.jump_indexed(targets, index, SCRATCH, temporary);
    }
}
