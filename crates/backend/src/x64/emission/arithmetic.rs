//! Code for integer and floating-point operations.

use sunda_ir::{BinaryOp, Relation, UnaryOp};
use sunda_meta::layout::record;
use sunda_meta::{Kind, Routine};
use sunda_x64::Code::*;
use sunda_x64::{Alu, Assembler, BASE, Condition, Extremum, Gpr, Mem, Operand, RAX, RCX, Rounding, Shift, Width};

use super::Emitter;
use crate::lir::registers::{SCRATCH, VECTOR_SCRATCH};
use crate::lir::{self, Class, Opcode};

fn extremum(op: BinaryOp) -> Extremum {
    if op == BinaryOp::Min { Extremum::Min } else { Extremum::Max }
}

impl Emitter<'_, '_> {
    fn class_of(&self, index: usize) -> Option<Class> {
        self.operands().0[index].value().map(|value| self.program.classes[value])
    }

    fn copy(&mut self, kind: Kind) {
        let to = self.result().into();
        if let lir::Operand::Constant(constant) = self.operands().0[0] {
            return self.load_constant(to, constant, true);
        }
        let from = self.operand(0);
        // An `int` in a register is zero-extended already, and so is a small `long`.
        let is_small = || {
            let node = self.instruction().node;
            let is_narrowing =
                self.graph.op(node) == sunda_ir::Op::Convert(Kind::Int) && self.class_of(0) == Some(Class::Long);
            is_narrowing && self.graph.range(self.graph.input(node, 0)).may >> 32 == 0
        };
        if !(from == to && kind == Kind::Int && (self.class_of(0) == Some(Class::Int) || is_small())) {
            self.asm.load(kind, to, from);
        }
    }

    /// `result = left op right`, by an instruction that overwrites its left operand.
    fn in_place(&mut self, commutes: bool, write: impl FnOnce(&mut Assembler, Gpr, Operand)) {
        let (to, width) = (self.result_gpr(), self.width());
        let (left, right) = if commutes && self.reads(1, to) && !self.reads(0, to) { (1, 0) } else { (0, 1) };
        let work = if self.reads(right, to) && self.operand(left) != to.into() { SCRATCH } else { to };
        self.copy_operand(width, work, left);
        let right = self.operand(right);
        write(&mut self.asm, work, right);
        if work != to {
            self.asm.mov(width, to, work);
        }
    }

    pub(super) fn integer(&mut self, opcode: Opcode) {
        let (to, width) = (self.result_gpr(), self.width());
        if let Opcode::Copy(kind) = opcode {
            return self.copy(kind);
        }
        let left = self.operand(0);
        let right = (self.operands().0.len() > 1).then(|| self.operand(1));
        match (opcode, left, right) {
            (Opcode::SignExtend, ..) => self.asm.emit(Movsxd_r64_rm32, (to, left)),
            (Opcode::Lea, Operand::Mem(address), _) => self.asm.lea(width, to, address),
            (Opcode::Alu(Alu::Add), Operand::Gpr(x), Some(Operand::Imm(y))) if x != to => {
                self.asm.lea(width, to, Mem::at(x, y as i32))
            }
            (Opcode::Alu(Alu::Add), Operand::Gpr(x), Some(Operand::Gpr(y))) if x != to && y != to => {
                self.asm.lea(width, to, Mem::indexed(x, y, 1, 0));
            }
            (Opcode::Alu(alu), ..) => {
                self.in_place(alu != Alu::Sub, |asm, work, right| asm.alu(alu, width, work, right))
            }
            (Opcode::AndNot, _, Some(right)) => {
                self.asm.emit(width.pick(VEX_Andn_r32_r32_rm32, VEX_Andn_r64_r64_rm64), (to, left, right))
            }
            (Opcode::Multiply, Operand::Gpr(_) | Operand::Mem(_), Some(Operand::Imm(factor))) => {
                self.asm.emit(width.pick(Imul_r32_rm32_imm32, Imul_r64_rm64_imm32), (to, left, factor));
            }
            (Opcode::Multiply, ..) => self.in_place(true, |asm, work, right| asm.multiply(width, work, right)),
            (Opcode::MultiplyHigh { signed }, _, Some(right)) => {
                self.copy_operand(width, RAX, 0);
                self.asm.emit(if signed { Imul_rm64 } else { Mul_rm64 }, right);
            }
            (Opcode::Divide { may_be_minus_one }, ..) => {
                self.copy_operand(width, RAX, 0);
                let divisor = self.gpr(1);
                if !may_be_minus_one {
                    return self.asm.divide(width, divisor, false);
                }
                let usual = |emitter: &mut Self, slow| {
                    emitter.asm.compare(width, divisor, -1);
                    emitter.asm.jump_if(Condition::Equal, slow);
                    emitter.asm.divide(width, divisor, false);
                };
                self.with_detour(usual, move |emitter| emitter.asm.divide(width, divisor, true));
            }
            (Opcode::Shift(shift), _, Some(count)) => self.shift(shift, left, count),
            (Opcode::Binary(op), ..) => self.in_place(true, |asm, work, right| {
                let right = if let Operand::Imm(_) = right {
                    asm.mov(width, SCRATCH, right);
                    SCRATCH.into()
                } else {
                    right
                };
                asm.extremum(extremum(op), width, work, right);
            }),
            (Opcode::Unary(op), ..) => self.integer_unary(op),
            (Opcode::Convert(from), Operand::Xmm(value), _) => self.with_detour(
                |emitter, slow| {
                    emitter.asm.truncate_float(width, to, Width::of(from), value);
                    emitter.asm.jump_if(Condition::Overflow, slow);
                },
                move |emitter| emitter.asm.saturate_truncation(width, to, Width::of(from), value),
            ),
            (Opcode::Lookup(table), Operand::Gpr(index), _) => {
                let entries = self.graph.lookup(table);
                let kind =
                    if entries.iter().all(|&entry| i8::try_from(entry).is_ok()) { Kind::Byte } else { Kind::Int };
                let size = kind.bytes();
                let bytes: Vec<_> =
                    entries.iter().flat_map(|it| it.to_le_bytes().into_iter().take(size as usize)).collect();
                let table = self.asm.constant(&bytes);
                self.asm.lea(Width::W64, SCRATCH, table);
                self.asm.load(kind, to, Mem::indexed(SCRATCH, index, size, 0));
            }
            (Opcode::MirrorOf, Operand::Gpr(object), _) => {
                self.asm.load_class_word(to, object);
                self.asm.mov(Width::W32, to, Mem::record(to, record::MIRROR));
            }
            _ => unreachable!("{opcode:?} of {left:?} gives no integer"),
        }
    }

    fn shift(&mut self, shift: Shift, value: Operand, count: Operand) {
        let (to, width) = (self.result_gpr(), self.width());
        match (count, Assembler::shift_by_register(shift, width).filter(|_| self.asm.has_avx2())) {
            (Operand::Imm(count), _) if shift == Shift::RotateLeft && self.asm.has_avx2() => {
                let right = -count & i64::from(width.bits() - 1);
                self.asm.emit(width.pick(VEX_Rorx_r32_rm32_imm8, VEX_Rorx_r64_rm64_imm8), (to, value, right));
            }
            (Operand::Imm(_), _) => self.in_place(false, |asm, work, count| asm.shift(shift, width, work, count)),
            (_, Some(code)) => self.asm.emit(code, (to, value, count)),
            (_, None) => {
                self.asm.mov(width, SCRATCH, value);
                self.copy_operand(Width::W32, RCX, 1);
                self.asm.shift(shift, width, SCRATCH, RCX);
                self.asm.mov(width, to, SCRATCH);
            }
        }
    }

    fn integer_unary(&mut self, op: UnaryOp) {
        let (to, width) = (self.result_gpr(), self.class_of(0).expect("the operand is in a register").width());
        match op {
            UnaryOp::Reinterpret => self.asm.float_to_raw_bits(width, to, self.xmm(0)),
            UnaryOp::Abs => self.asm.absolute(width, to, self.gpr(0)),
            UnaryOp::BitCount => self.asm.bit_count(width, to, self.gpr(0)),
            UnaryOp::LeadingZeros => self.asm.leading_zeros(width, to, self.gpr(0)),
            UnaryOp::TrailingZeros => self.asm.trailing_zeros(width, to, self.gpr(0)),
            _ => {
                self.copy_operand(width, to, 0);
                if op == UnaryOp::Negate { self.asm.negate(width, to) } else { self.asm.reverse_bytes(width, to) }
            }
        }
    }

    pub(super) fn floating(&mut self, opcode: Opcode) {
        let (to, width) = (self.result_xmm(), self.width());
        match opcode {
            Opcode::Copy(kind) => self.copy(kind),
            Opcode::Binary(BinaryOp::Rem) => {
                self.pass_arguments();
                let routine = if width == Width::W32 { Routine::FloatRemainder } else { Routine::DoubleRemainder };
                self.asm.call(Mem::at(BASE, routine.slot()));
            }
            Opcode::Binary(op @ (BinaryOp::Min | BinaryOp::Max)) => {
                self.asm.move_vector(to, self.xmm(0));
                self.asm.float_extremum(extremum(op), width, to, self.xmm(1));
            }
            Opcode::Binary(op) => self.floating_binary(op),
            Opcode::Blend(relation) => {
                let predicate = match relation {
                    Relation::Less => 0x1e,
                    Relation::LessOrEqual => 0x1d,
                    _ => 0,
                };
                let (compare, blend) = match width {
                    Width::W32 => (VEX_Vcmpss_xmm_xmm_xmmm32_imm8, VEX_Vblendvps_xmm_xmm_xmmm128_xmm),
                    Width::W64 => (VEX_Vcmpsd_xmm_xmm_xmmm64_imm8, VEX_Vblendvpd_xmm_xmm_xmmm128_xmm),
                };
                let right = self.operand(1);
                self.asm.emit(compare, (VECTOR_SCRATCH, self.xmm(0), right, predicate));
                self.asm.emit(blend, (to, self.xmm(3), self.xmm(2), VECTOR_SCRATCH));
            }
            Opcode::MultiplyAdd => {
                let (factor, addend) = (self.operand(1), self.xmm(2));
                let work = if to != addend && (to == self.xmm(0) || factor == to.into()) { VECTOR_SCRATCH } else { to };
                self.asm.move_vector(work, addend);
                self.asm.emit(
                    width.pick(VEX_Vfmadd231ss_xmm_xmm_xmmm32, VEX_Vfmadd231sd_xmm_xmm_xmmm64),
                    (work, self.xmm(0), factor),
                );
                self.asm.move_vector(to, work);
            }
            Opcode::Convert(from) if from.is_floating() => {
                self.scalar(width.pick(Cvtsd2ss_xmm_xmmm64, Cvtss2sd_xmm_xmmm32))
            }
            Opcode::Convert(from) => {
                let value = self.operand(0);
                self.asm.integer_to_float(width, to, Width::of(from), value);
            }
            Opcode::Unary(UnaryOp::Reinterpret) => self.asm.bits_to_float(width, to, self.gpr(0)),
            Opcode::Unary(UnaryOp::Negate) => self.asm.negate_float(width, to, self.xmm(0)),
            Opcode::Unary(UnaryOp::Abs) => self.asm.absolute_float(width, to, self.xmm(0)),
            Opcode::Unary(UnaryOp::Sqrt) => self.scalar(width.pick(Sqrtss_xmm_xmmm32, Sqrtsd_xmm_xmmm64)),
            Opcode::Unary(UnaryOp::Floor) => self.asm.round_double(Rounding::Down, to, self.xmm(0)),
            Opcode::Unary(UnaryOp::Ceil) => self.asm.round_double(Rounding::Up, to, self.xmm(0)),
            Opcode::Unary(UnaryOp::Rint) => self.asm.round_double(Rounding::Nearest, to, self.xmm(0)),
            _ => unreachable!("{opcode:?} gives no floating-point value"),
        }
    }

    /// An operation on one value that merges into its destination, and so must not wait for what that held.
    fn scalar(&mut self, code: sunda_x64::Code) {
        let (to, from) = (self.result_xmm(), self.operand(0));
        if let Operand::Xmm(from) = from {
            return self.asm.vector_binary(code, to, from, from);
        }
        self.asm.float_constant(Width::W32, to, 0);
        self.asm.vector_binary(code, to, to, from);
    }

    fn floating_binary(&mut self, op: BinaryOp) {
        let (to, width, left, right) = (self.result_xmm(), self.width(), self.xmm(0), self.operand(1));
        let code = match op {
            BinaryOp::Add => width.pick(Addss_xmm_xmmm32, Addsd_xmm_xmmm64),
            BinaryOp::Sub => width.pick(Subss_xmm_xmmm32, Subsd_xmm_xmmm64),
            BinaryOp::Mul => width.pick(Mulss_xmm_xmmm32, Mulsd_xmm_xmmm64),
            _ => width.pick(Divss_xmm_xmmm32, Divsd_xmm_xmmm64),
        };
        if self.asm.has_avx2() || to == left || right != to.into() {
            self.asm.vector_binary(code, to, left, right);
        } else if op.is_commutative() {
            self.asm.vector_binary(code, to, to, left);
        } else {
            self.asm.vector_binary(code, VECTOR_SCRATCH, left, right);
            self.asm.move_vector(to, VECTOR_SCRATCH);
        }
    }
}
