//! Branches, switches and returns.

use rustc_hash::FxHashMap;
use sunda_bytecode::{self as bytecode, BytecodeStream, Comparison, Condition, Switch};
use sunda_ir::{NodeId, Op, Relation, Rule, arithmetic};
use sunda_meta::{Kind, Reason};

use crate::frame::{FrameStateBuilder, Path};
use crate::method::{GUESSED_ITERATIONS, RARE};
use crate::parser::{BytecodeParser, Parsed, Stop};

/// A split must have run this often before a side that it never took is left out.
const EVIDENCE: u64 = 24;
/// A specialization never gets a profile, and a loop that its constants did not unroll is likely to run over data.
const STAGED_ITERATIONS: f32 = 100.0;

impl BytecodeParser<'_, '_> {
    /// The paths on which a condition holds and fails, where it can. Each knows what that says of an object.
    pub fn split(&mut self, condition: NodeId, probability: f32) -> [Option<Path>; 2] {
        if let Some(outcome) = self.graph().as_integer(condition) {
            return [outcome != 0, outcome == 0].map(|is_taken| is_taken.then(|| self.path.clone()));
        }
        let [if_true, if_false] = self.phase.graph.branch(self.path.block, condition, probability);
        [(if_true, true), (if_false, false)].map(|(block, holds)| {
            let mut path = Path { block, ..self.path.clone() };
            self.learn(&mut path.frame, condition, holds, self.phase.graph.block(block).begin);
            Some(path)
        })
    }

    fn learn(&mut self, frame: &mut FrameStateBuilder, condition: NodeId, holds: bool, anchor: NodeId) {
        let graph = &mut self.phase.graph;
        let (condition, holds) = graph.negated(condition).map_or((condition, holds), |plain| (plain, !holds));
        let Some((object, stamp)) = graph.learned(condition, holds) else { return };
        for slot in &mut frame.slots {
            if graph.original(*slot) == object {
                *slot = graph.add(Op::Pi(stamp), &[*slot, anchor]);
            }
        }
    }

    fn pop_condition(&mut self, Condition { kind, comparison, with_zero }: Condition) -> NodeId {
        let y = if with_zero { self.graph().constant(arithmetic::zero(kind)) } else { self.pop(kind) };
        let x = self.pop(kind);
        let (relation, x, y, is_negated) = match comparison {
            Comparison::Equal => (Relation::Equal, x, y, false),
            Comparison::NotEqual => (Relation::Equal, x, y, true),
            Comparison::Less => (Relation::Less, x, y, false),
            Comparison::GreaterOrEqual => (Relation::Less, x, y, true),
            Comparison::Greater => (Relation::Less, y, x, false),
            Comparison::LessOrEqual => (Relation::Less, y, x, true),
        };
        let condition = self.graph().compare(relation, x, y);
        if is_negated { self.graph().not(condition) } else { condition }
    }

    fn leaves_loop(&self, target: bytecode::BlockId) -> bool {
        let blocks = &self.method.blocks;
        blocks.innermost_loop(self.current).is_some_and(|header| !blocks.loop_contains(header, target))
    }

    /// A weight for each successor. Zero stands for one that is left out.
    fn weights(&self) -> smallvec::SmallVec<f32, 2> {
        match self.method.counts(self.current).filter(|counts| counts.iter().any(|&count| count > 0)) {
            Some(counts) => {
                let prunes = counts.iter().sum::<u64>() >= EVIDENCE && self.may_speculate(Reason::Unreached);
                counts.iter().map(|&count| if count == 0 && !prunes { 0.5 } else { count as f32 }).collect()
            }
            None => {
                let iterations = if self.is_staged { STAGED_ITERATIONS } else { GUESSED_ITERATIONS };
                let guess = |&target: &bytecode::BlockId| match self.method.only_throws[target.index()] {
                    true => RARE,
                    false if self.leaves_loop(target) => 1.0 / (iterations - 1.0),
                    false => 1.0,
                };
                self.method.blocks.successors(self.current).iter().map(guess).collect()
            }
        }
    }

    pub fn branch(&mut self, condition: Condition) -> Parsed {
        let condition = self.pop_condition(condition);
        self.note_test(self.phase.graph.as_integer(condition).is_some());
        if let Some(outcome) = self.graph().as_integer(condition) {
            return self.leave_to(usize::from(outcome == 0));
        }
        let (targets, weights) = (self.method.blocks.successors(self.current), self.weights());
        let unreached = weights.iter().position(|&weight| weight == 0.0);
        if let Some(side) = unreached {
            self.graph().report(Rule::PruneBranch);
            // A loop keeps its exit as a branch, by which it is recognized as counted.
            if !self.leaves_loop(targets[side]) {
                let anchor = self.guard(condition, side == 1, Reason::Unreached)?;
                let mut frame = std::mem::take(&mut self.path.frame);
                self.learn(&mut frame, condition, side == 1, anchor);
                self.path.frame = frame;
                return self.leave_to(1 - side);
            }
        }
        let total = weights[0] + weights[1];
        let least = (0.5 / total).clamp(1e-6, RARE);
        for (side, path) in
            self.split(condition, (weights[0] / total).clamp(least, 1.0 - least)).into_iter().flatten().enumerate()
        {
            if unreached == Some(side) {
                self.deoptimize_in(path.block, Reason::Unreached)
            } else {
                self.goto(targets[side], path)
            }
        }
        Err(Stop::Ended)
    }

    pub fn switch(&mut self, switch: Switch<'_>) -> Parsed {
        let key = self.pop(Kind::Int);
        let range = self.graph().range(key);
        self.note_test(range.as_constant().is_some());
        let possible: Vec<_> =
            (0..switch.case_count()).filter(|&case| range.contains(switch.key(case).into())).collect();
        if let (Some(_), &[case]) = (range.as_constant(), possible.as_slice()) {
            return self.leave_to(case);
        }
        let (targets, weights) = (self.method.blocks.successors(self.current), self.weights());
        let default = switch.case_count();
        let mut totals: FxHashMap<_, f32> = FxHashMap::default();
        possible.iter().chain([&default]).for_each(|&case| *totals.entry(targets[case]).or_default() += weights[case]);
        // All the targets that were never reached share one successor.
        let target = |case: usize| Some(targets[case]).filter(|target| totals[target] > 0.0);
        let (mut successors, mut numbers, mut cases) = (Vec::new(), FxHashMap::default(), Vec::new());
        for case in possible.into_iter().filter(|&case| target(case) != target(default)) {
            let number = *numbers.entry(target(case)).or_insert_with(|| {
                successors.push(target(case));
                successors.len() as u32 - 1
            });
            cases.push((switch.key(case), number));
        }
        if cases.is_empty() {
            return if target(default).is_some() {
                self.leave_to(default)
            } else {
                Err(self.deoptimize(Reason::Unreached))
            };
        }
        successors.push(target(default));
        let (from, op) = (self.path.block, self.graph().add_switch(cases));
        self.graph().terminate(from, op, &[key]);
        let total: f32 = successors.iter().flatten().map(|target| totals[target]).sum();
        for successor in successors {
            let block = self.graph().add_successor(from, successor.map_or(1e-6, |target| totals[&target] / total));
            match successor {
                Some(target) => self.goto(target, Path { block, ..self.path.clone() }),
                None => self.deoptimize_in(block, Reason::Unreached),
            }
        }
        Err(Stop::Ended)
    }

    pub fn call_subroutine(&mut self) -> Parsed {
        let mut stream = BytecodeStream::at(&self.method.body.code.bytes, self.bci);
        stream.next();
        let address = self.graph().int(stream.next_bci() as i32);
        self.push(address);
        self.leave_to(0)
    }

    pub fn return_value(&mut self, kind: Kind) -> Parsed {
        let mut value = if kind == Kind::Void { NodeId::NONE } else { self.pop(kind) };
        if kind == Kind::Int {
            value = self.phase.graph.convert(value, self.method.info.signature.result);
        }
        let mut path = self.path.take();
        path.frame.slots.clear();
        path.frame.slots.push(value);
        path.frame.locals = 0;
        self.returns.push(path);
        Err(Stop::Ended)
    }
}
