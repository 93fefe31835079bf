//! Arithmetic, conversions and comparisons. A result overwrites the register of the left operand.

use sunda_bytecode::{ArithmeticOp, Instruction};
use sunda_meta::{Fault, Kind, Routine};
use sunda_x64::Condition::Equal;
use sunda_x64::Width::W32;
use sunda_x64::{Alu, Code, Operand, RAX, RCX, RDX, Shift, Width, Xmm};

use crate::compiler::Compiler;
use crate::operands::{Place, SPARE_VECTOR, Value};

impl Compiler<'_> {
    pub fn arithmetic(&mut self, operation: ArithmeticOp, kind: Kind) {
        if kind.is_floating() {
            return self.float_arithmetic(operation, kind);
        }
        let alu = match operation {
            ArithmeticOp::Div | ArithmeticOp::Rem => return self.divide(kind, operation == ArithmeticOp::Rem),
            ArithmeticOp::Shl => return self.shift(Shift::Left, kind),
            ArithmeticOp::Shr => return self.shift(Shift::Right, kind),
            ArithmeticOp::Ushr => return self.shift(Shift::UnsignedRight, kind),
            ArithmeticOp::Mul => None,
            ArithmeticOp::Add => Some(Alu::Add),
            ArithmeticOp::Sub => Some(Alu::Sub),
            ArithmeticOp::And => Some(Alu::And),
            ArithmeticOp::Or => Some(Alu::Or),
            ArithmeticOp::Xor => Some(Alu::Xor),
        };
        let (mut right, mut left) = (self.pop(), self.pop());
        if operation != ArithmeticOp::Sub
            && matches!(right.place, Place::General(_))
            && !matches!(left.place, Place::General(_))
        {
            (left, right) = (right, left);
        }
        let (result, source) = (self.in_general(left), self.as_source(right));
        match alu {
            Some(alu) => self.asm.alu(alu, Width::of(kind), result, source),
            None => self.asm.multiply(Width::of(kind), result, source),
        }
        self.push(kind, Place::General(result));
    }

    pub fn shift(&mut self, shift: Shift, kind: Kind) {
        let (count, value) = (self.pop(), self.pop_general());
        let count = match count.place {
            Place::Constant(count) => Operand::Imm(count),
            _ => {
                self.load_general(RCX, count);
                RCX.into()
            }
        };
        self.asm.shift(shift, Width::of(kind), value, count);
        self.push(kind, Place::General(value));
    }

    fn divide(&mut self, kind: Kind, wants_remainder: bool) {
        let (divisor, dividend, width) = (self.pop(), self.pop(), Width::of(kind));
        let is_safe = matches!(divisor.place, Place::Constant(divisor) if divisor != 0 && divisor != -1);
        let divisor = self.in_general(divisor);
        if !is_safe {
            self.asm.compare(width, divisor, 0);
            self.raise_if(Equal, Fault::DivisionByZero, [None; 2]);
        }
        self.load_general(RAX, dividend);
        self.asm.divide(width, divisor, !is_safe);
        self.push_loaded(kind, if wants_remainder { RDX } else { RAX });
    }

    fn float_arithmetic(&mut self, operation: ArithmeticOp, kind: Kind) {
        let (right, left, width) = (self.pop(), self.pop(), Width::of(kind));
        let code = match operation {
            ArithmeticOp::Add => width.pick(Code::Addss_xmm_xmmm32, Code::Addsd_xmm_xmmm64),
            ArithmeticOp::Sub => width.pick(Code::Subss_xmm_xmmm32, Code::Subsd_xmm_xmmm64),
            ArithmeticOp::Mul => width.pick(Code::Mulss_xmm_xmmm32, Code::Mulsd_xmm_xmmm64),
            ArithmeticOp::Div => width.pick(Code::Divss_xmm_xmmm32, Code::Divsd_xmm_xmmm64),
            _ => return self.float_remainder(left, right),
        };
        let (result, source) = (self.in_vector(left), self.as_source(right));
        self.asm.vector(code, (result, source));
        self.push(kind, Place::Vector(result));
    }

    fn float_remainder(&mut self, left: Value, right: Value) {
        self.store_operands();
        self.load_vector(SPARE_VECTOR, right);
        self.load_vector(Xmm(0), left);
        self.asm.move_vector(Xmm(1), SPARE_VECTOR);
        self.asm.call_routine(
            if left.kind == Kind::Float { Routine::FloatRemainder } else { Routine::DoubleRemainder },
            &[],
        );
        self.push(left.kind, Place::Vector(Xmm(0)));
    }

    pub fn negate(&mut self, kind: Kind) {
        if kind.is_floating() {
            let value = self.pop_vector();
            self.asm.negate_float(Width::of(kind), value, value);
            self.push(kind, Place::Vector(value));
        } else {
            let value = self.pop_general();
            self.asm.negate(Width::of(kind), value);
            self.push(kind, Place::General(value));
        }
    }

    pub fn convert(&mut self, from: Kind, to: Kind) {
        let (from_width, to_width) = (Width::of(from), Width::of(to));
        let result = match (from.is_floating(), to.is_floating()) {
            (false, false) => {
                let value = self.pop_general();
                match to {
                    Kind::Long => self.asm.emit(Code::Movsxd_r64_rm32, (value, value)),
                    _ => self.asm.load(to, value, value),
                }
                Place::General(value)
            }
            (false, true) => {
                let (value, result) = (self.pop_general(), self.fresh_vector());
                self.asm.integer_to_float(to_width, result, from_width, value);
                Place::Vector(result)
            }
            (true, false) => {
                let (value, result) = (self.pop_vector(), self.fresh_general());
                self.asm.float_to_integer(to_width, result, from_width, value);
                Place::General(result)
            }
            (true, true) => {
                let value = self.pop_vector();
                self.asm.vector(from_width.pick(Code::Cvtss2sd_xmm_xmmm32, Code::Cvtsd2ss_xmm_xmmm64), (value, value));
                Place::Vector(value)
            }
        };
        self.push(to, result);
    }

    /// `lcmp` and its floating-point kin.
    pub fn ordering(&mut self, kind: Kind, unordered: i32) {
        if kind.is_floating() {
            let (right, left, result) = (self.pop_vector(), self.pop_vector(), self.fresh_general());
            self.asm.float_ordering(Width::of(kind), result, left, right, unordered > 0);
            return self.push(Kind::Int, Place::General(result));
        }
        let (right, left) = (self.pop(), self.pop());
        if let Some(Instruction::If(condition, target)) = self.stream.peek()
            && condition.with_zero
            && !self.blocks.mark(self.stream.next_bci()).starts_block
        {
            self.stream.next();
            self.enter_instruction();
            return self.compare_and_jump(left, condition.comparison, right, target);
        }
        let (result, source) = (self.in_general(left), self.as_source(right));
        self.asm.compare(Width::of(kind), result, source);
        self.asm.signed_ordering(result);
        self.push(Kind::Int, Place::General(result));
    }

    /// The low bit of an `int`, which is all that a `boolean` field, element or result keeps.
    pub fn as_boolean(&mut self, value: Value) -> Value {
        if let Place::Constant(bits) = value.place {
            return Value { place: Place::Constant(bits & 1), ..value };
        }
        let register = self.in_general(value);
        self.asm.alu(Alu::And, W32, register, 1);
        Value { place: Place::General(register), ..value }
    }
}
