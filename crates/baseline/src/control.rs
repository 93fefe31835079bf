//! Jumps, switches, loop headers, subroutines and `athrow`. Every edge leaves all operands in their slots.

use sunda_bytecode::{Comparison, Switch};
use sunda_meta::layout::{self, method_data};
use sunda_meta::{BaselineSiteKind, Kind, Routine};
use sunda_x64::Condition::{self, *};
use sunda_x64::Width::W32;
use sunda_x64::{Alu, BASE, Code, Label, Mem, R10, R11};

use crate::compiler::{Compiler, Result};
use crate::data::{COUNTER_BYTES, branch};
use crate::operands::{Known, Place, Value};

/// A search compares this many keys one by one.
const LINEAR_KEYS: usize = 4;

impl Compiler<'_> {
    fn edge_to(&mut self, target: u32) -> Label {
        self.blocks.reach(&mut self.asm, target, self.stack.kinds())
    }

    pub fn goto(&mut self, target: u32) {
        self.store_operands();
        let label = self.edge_to(target);
        if self.blocks.peek() != Some(target) {
            self.asm.jump(label);
        }
    }

    pub fn loop_header(&mut self) {
        // The optimizer cannot enter a subroutine, so a method that has one is optimized for its calls only.
        if self.request.profile && !self.frame.has_subroutines {
            let counter = Mem::metadata(self.request.data + method_data::ITERATIONS_LEFT);
            self.with_routine(Routine::LoopHot, [None; 2], None, BaselineSiteKind::Routine, |this, slow| {
                this.asm.emit(Code::Dec_rm32, counter);
                this.asm.jump_if(Sign, slow);
            });
        }
        self.with_routine(Routine::Poll, [None; 2], None, BaselineSiteKind::Routine, |this, slow| this.asm.poll(slow));
    }

    pub fn conditional_jump(&mut self, condition: sunda_bytecode::Condition, target: u32) {
        let zero = Value { kind: condition.kind, place: Place::Constant(0), known: Known::Nothing };
        let right = if condition.with_zero { zero } else { self.pop() };
        let left = self.pop();
        self.compare_and_jump(left, condition.comparison, right, target);
    }

    /// The conditional jump of the current instruction, on two popped values.
    pub fn compare_and_jump(&mut self, left: Value, comparison: Comparison, right: Value, target: u32) {
        self.store_operands();
        let right_source = self.as_source(right);
        let left_source = match (left.place, right.place) {
            (Place::Constant(_), _) | (Place::Frame(_), Place::Frame(_)) => self.in_general(left).into(),
            _ => left.operand(),
        };
        self.asm.compare(left.width(), left_source, right_source);
        let (condition, taken) = (flags_for(comparison), self.edge_to(target));
        if !self.request.profile {
            return self.asm.jump_if(condition, taken);
        }
        let not_taken = self.asm.label();
        self.asm.jump_if(condition.negated(), not_taken);
        self.count(branch::TAKEN);
        self.asm.jump(taken);
        self.asm.bind(not_taken);
        self.count(branch::NOT_TAKEN);
    }

    fn count(&mut self, counter: u32) {
        if self.request.profile {
            let counter = Mem::metadata(self.data() + counter * COUNTER_BYTES);
            self.asm.emit(Code::Inc_rm32, counter);
        }
    }

    pub fn switch(&mut self, switch: Switch<'_>) {
        let key = self.pop();
        self.store_operands();
        self.load_general(R10, key);
        let mut cases: Vec<_> = switch.cases().map(|(key, target)| (key, self.edge_to(target))).collect();
        let (default, counted_default) = (self.edge_to(switch.default_target()), self.asm.label());
        if switch.is_table() {
            self.asm.alu(Alu::Sub, W32, R10, switch.key(0));
            self.asm.compare(W32, R10, cases.len() as u32);
            self.asm.jump_if(AboveOrEqual, counted_default);
            if self.request.profile {
                let counter = Mem::indexed(BASE, R10, COUNTER_BYTES, layout::metadata(self.data()));
                self.asm.emit(Code::Inc_rm32, counter);
            }
            self.asm.jump_indexed(cases.iter().map(|case| case.1).collect(), R10, R11, R10);
        } else {
            let targets: Vec<_> =
                cases.iter_mut().map(|case| std::mem::replace(&mut case.1, self.asm.label())).collect();
            self.search(&cases, counted_default);
            for (counter, (&(_, counted), target)) in (0..).zip(cases.iter().zip(targets)) {
                self.asm.bind(counted);
                self.count(counter);
                self.asm.jump(target);
            }
        }
        self.asm.bind(counted_default);
        self.count(cases.len() as u32);
        self.asm.jump(default);
    }

    /// Jumps to the label of the key in `r10`, by binary search of the ascending keys.
    fn search(&mut self, cases: &[(i32, Label)], otherwise: Label) {
        if cases.len() <= LINEAR_KEYS {
            for &(key, target) in cases {
                self.asm.compare(W32, R10, key);
                self.asm.jump_if(Equal, target);
            }
            return self.asm.jump(otherwise);
        }
        let ((lower, upper), to_upper) = (cases.split_at(cases.len() / 2), self.asm.label());
        self.asm.compare(W32, R10, upper[0].0);
        self.asm.jump_if(GreaterOrEqual, to_upper);
        self.search(lower, otherwise);
        self.asm.bind(to_upper);
        self.search(upper, otherwise);
    }

    /// A return address is a bytecode index. All of a method's `ret` instructions share one search for it.
    pub fn return_from_subroutine(&mut self, slot: u16) -> Result {
        self.store_operands();
        self.asm.mov(W32, R10, Mem::stack(self.frame.local(slot.into(), Kind::Int)));
        if let Some(dispatch) = self.subroutines.return_dispatch {
            self.asm.jump(dispatch);
            return Ok(());
        }
        self.subroutines.return_dispatch = Some(self.asm.here());
        let mut cases = Vec::new();
        for point in std::mem::take(&mut self.blocks.return_points) {
            if let Some(shape) = self.shapes()?.before(point) {
                cases.push((point as i32, self.blocks.reach(&mut self.asm, point, shape.stack)));
            }
        }
        let impossible = self.asm.label();
        self.search(&cases, impossible);
        self.asm.bind(impossible);
        self.asm.emit(Code::Ud2, ());
        Ok(())
    }

    pub fn throw(&mut self) {
        let exception = self.pop_object();
        self.call_for_good(Routine::Throw, [Some(exception.into()), None]);
    }
}

fn flags_for(comparison: Comparison) -> Condition {
    match comparison {
        Comparison::Equal => Equal,
        Comparison::NotEqual => NotEqual,
        Comparison::Less => Less,
        Comparison::GreaterOrEqual => GreaterOrEqual,
        Comparison::Greater => Greater,
        Comparison::LessOrEqual => LessOrEqual,
    }
}
