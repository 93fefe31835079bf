//! Tests, each of which ends as one condition of the flags, and the instructions that make a value from one.

use sunda_ir::{Relation, TypeTest};
use sunda_meta::layout::{object, record};
use sunda_x64::Width::{W32, W64};
use sunda_x64::{Code, Condition, Gpr, Label, Mem, Operand, RSP, Supertype};

use super::Emitter;
use crate::lir::Test;
use crate::lir::registers::SCRATCH;

impl Emitter<'_, '_> {
    /// Sets the flags, and says how they show that the test holds.
    pub(super) fn test(&mut self, test: Test) -> Condition {
        let (left, right) = (self.operand(0), self.operand(1));
        match test {
            Test::Compare(condition, bytes) => {
                match bytes {
                    1 => self.asm.emit(Code::Cmp_rm8_imm8, (left, right)),
                    _ => self.asm.compare(if bytes == 8 { W64 } else { W32 }, left, right),
                }
                return condition;
            }
            Test::Disjoint(width) => self.asm.test(width, left, right),
            Test::Float(relation, width) => {
                self.asm.compare_floats(width, self.xmm(0), right);
                match relation {
                    Relation::Less => return Condition::Above,
                    Relation::LessOrEqual => return Condition::AboveOrEqual,
                    _ => self.with_detour(|emitter, slow| emitter.asm.jump_if(Condition::Parity, slow), Self::say_no),
                }
            }
            Test::Type(test, may_be_null) => self.test_type(test, may_be_null),
            Test::Storable => self.test_storable(),
        }
        Condition::Equal
    }

    fn say_no(&mut self) {
        self.asm.test(W64, RSP, RSP);
    }

    fn test_type(&mut self, test: TypeTest, may_be_null: bool) {
        let (object, class, done) = (self.gpr(0), self.graph.host.class(test.class), self.asm.label());
        // Null's class word is no class's, so it fails an exact test by itself.
        if may_be_null && (test.null_passes || !test.exact) {
            let fails = |emitter: &mut Self| {
                emitter.slow_path(move |emitter| {
                    emitter.say_no();
                    emitter.asm.jump(done);
                })
            };
            let if_null = if test.null_passes { done } else { fails(self) };
            self.asm.test(W32, object, object);
            self.asm.jump_if(Condition::Equal, if_null);
        }
        if test.exact {
            self.asm.compare(W32, Mem::object(object, object::CLASS), class.word);
        } else {
            self.asm.load_class_word(SCRATCH, object);
            self.test_subtype(Supertype::of(class), SCRATCH, done);
        }
        self.asm.bind(done);
    }

    /// Of the class word in the scratch register.
    fn test_subtype(&mut self, supertype: Supertype, temporary: Gpr, done: Label) {
        self.asm.check_subtype(SCRATCH, supertype, temporary);
        if supertype.needs_slow_path() {
            let slow = self.slow_path(move |emitter| {
                emitter.asm.check_subtype_slowly(SCRATCH, supertype, temporary);
                emitter.asm.jump(done);
            });
            self.asm.jump_if(Condition::NotEqual, slow);
        }
    }

    fn test_storable(&mut self) {
        let (count, done) = (self.operands().0.len(), self.asm.label());
        let [array, value, element, temporary] = [0, 1, count - 2, count - 1].map(|index| self.gpr(index));
        self.asm.test(W32, value, value);
        self.asm.jump_if(Condition::Equal, done);
        self.asm.load_class_word(element, array);
        self.asm.mov(W32, element, Mem::record(element, record::ELEMENT_CLASS));
        self.asm.load_class_word(SCRATCH, value);
        self.test_subtype(Supertype::Dynamic(element), temporary, done);
        self.asm.bind(done);
    }

    pub(super) fn set(&mut self, test: Test, expected: bool) {
        let to = self.result_gpr();
        // Clearing first keeps the byte write from waiting for the register's old value.
        let clears = !self.reads(0, to) && !self.reads(1, to);
        if clears {
            self.asm.zero(to);
        }
        let condition = self.test(test);
        self.asm.set_if(if expected { condition } else { condition.negated() }, to);
        if !clears {
            self.asm.emit(Code::Movzx_r32_rm8, (to, to));
        }
    }

    pub(super) fn select(&mut self, test: Test) {
        let (to, width, condition) = (Operand::from(self.result()), self.width(), self.test(test));
        let is_swapped = self.operand(2) == to || (matches!(self.operand(2), Operand::Imm(_)) && self.operand(3) != to);
        let (first, second, condition) = if is_swapped { (2, 3, condition.negated()) } else { (3, 2, condition) };
        self.copy_operand(width, to, first);
        if let Operand::Gpr(to) = to {
            let mut source = self.operand(second);
            if let Operand::Imm(_) = source {
                self.asm.mov(width, SCRATCH, source);
                source = SCRATCH.into();
            }
            return self.asm.move_if(condition, width, to, source);
        }
        let done = self.asm.label();
        self.asm.jump_if(condition.negated(), done);
        self.copy_operand(width, to, second);
        self.asm.bind(done);
    }
}
