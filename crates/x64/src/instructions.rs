//! The common instructions, each choosing its shortest form, and its VEX form where the processor has one.

use std::convert::Into;

use iced_x86::Code::{self, *};
use sunda_meta::Kind;

use crate::encoding::{Form, Role};
use crate::{Assembler, Condition, Gpr, Label, Mem, Operand, Operands, RCX, Xmm};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    W32,
    W64,
}

impl Width {
    /// The width of a register that holds this kind.
    pub const fn of(kind: Kind) -> Self {
        if matches!(kind, Kind::Long | Kind::Double) { Self::W64 } else { Self::W32 }
    }

    #[inline]
    pub const fn pick(self, narrow: Code, wide: Code) -> Code {
        if matches!(self, Self::W32) { narrow } else { wide }
    }

    pub const fn bits(self) -> u32 {
        32 << self as u32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alu {
    Add,
    Or,
    And,
    Sub,
    Xor,
    Cmp,
}

/// By operation and width: into a register, into memory, with a small immediate, with a large one.
const ALU: [[[Code; 4]; 2]; 6] = [
    [
        [Add_r32_rm32, Add_rm32_r32, Add_rm32_imm8, Add_rm32_imm32],
        [Add_r64_rm64, Add_rm64_r64, Add_rm64_imm8, Add_rm64_imm32],
    ],
    [[Or_r32_rm32, Or_rm32_r32, Or_rm32_imm8, Or_rm32_imm32], [Or_r64_rm64, Or_rm64_r64, Or_rm64_imm8, Or_rm64_imm32]],
    [
        [And_r32_rm32, And_rm32_r32, And_rm32_imm8, And_rm32_imm32],
        [And_r64_rm64, And_rm64_r64, And_rm64_imm8, And_rm64_imm32],
    ],
    [
        [Sub_r32_rm32, Sub_rm32_r32, Sub_rm32_imm8, Sub_rm32_imm32],
        [Sub_r64_rm64, Sub_rm64_r64, Sub_rm64_imm8, Sub_rm64_imm32],
    ],
    [
        [Xor_r32_rm32, Xor_rm32_r32, Xor_rm32_imm8, Xor_rm32_imm32],
        [Xor_r64_rm64, Xor_rm64_r64, Xor_rm64_imm8, Xor_rm64_imm32],
    ],
    [
        [Cmp_r32_rm32, Cmp_rm32_r32, Cmp_rm32_imm8, Cmp_rm32_imm32],
        [Cmp_r64_rm64, Cmp_rm64_r64, Cmp_rm64_imm8, Cmp_rm64_imm32],
    ],
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shift {
    Left,
    /// Java's `>>`.
    Right,
    UnsignedRight,
    RotateLeft,
    RotateRight,
}

/// By operation and width: by an immediate, by `cl`.
const SHIFTS: [[[Code; 2]; 2]; 5] = [
    [[Shl_rm32_imm8, Shl_rm32_CL], [Shl_rm64_imm8, Shl_rm64_CL]],
    [[Sar_rm32_imm8, Sar_rm32_CL], [Sar_rm64_imm8, Sar_rm64_CL]],
    [[Shr_rm32_imm8, Shr_rm32_CL], [Shr_rm64_imm8, Shr_rm64_CL]],
    [[Rol_rm32_imm8, Rol_rm32_CL], [Rol_rm64_imm8, Rol_rm64_CL]],
    [[Ror_rm32_imm8, Ror_rm32_CL], [Ror_rm64_imm8, Ror_rm64_CL]],
];

impl Assembler {
    /// Copies between general registers, memory and immediates, and leaves the flags alone. A 64-bit store of an
    /// immediate that no single instruction holds is made in two halves.
    #[inline]
    pub fn mov(&mut self, width: Width, to: impl Into<Operand>, from: impl Into<Operand>) {
        let (to, from) = (to.into(), from.into());
        let code = match (to, from) {
            (Operand::Gpr(_), Operand::Imm(value)) if width == Width::W32 || u32::try_from(value).is_ok() => {
                Mov_r32_imm32
            }
            (_, Operand::Imm(value)) if width == Width::W32 || i32::try_from(value).is_ok() => {
                width.pick(Mov_rm32_imm32, Mov_rm64_imm32)
            }
            (Operand::Mem(address), Operand::Imm(value)) => {
                self.emit(Mov_rm32_imm32, (address, value as i32));
                return self.emit(Mov_rm32_imm32, (address.plus(4), (value >> 32) as i32));
            }
            (_, Operand::Imm(_)) => Mov_r64_imm64,
            (Operand::Mem(_), _) => width.pick(Mov_rm32_r32, Mov_rm64_r64),
            _ => width.pick(Mov_r32_rm32, Mov_r64_rm64),
        };
        self.emit(code, (to, from));
    }

    /// Clears a register, and the flags with it.
    pub fn zero(&mut self, register: Gpr) {
        self.emit(Xor_r32_rm32, (register, register));
    }

    #[inline]
    pub fn lea(&mut self, width: Width, to: Gpr, address: Mem) {
        self.emit(width.pick(Lea_r32_m, Lea_r64_m), (to, address));
    }

    /// An immediate must fit 32 bits, which a 64-bit operation extends by their sign.
    #[inline]
    pub fn alu(&mut self, operation: Alu, width: Width, left: impl Into<Operand>, right: impl Into<Operand>) {
        let (left, right) = (left.into(), right.into());
        let form = match right {
            Operand::Imm(value) => {
                debug_assert!(width == Width::W32 || i32::try_from(value).is_ok());
                if i8::try_from(value as i32).is_ok() { 2 } else { 3 }
            }
            _ => usize::from(matches!(left, Operand::Mem(_))),
        };
        self.emit(ALU[operation as usize][width as usize][form], (left, right));
    }

    /// Sets the flags for `left - right`, whatever the condition that follows.
    #[inline]
    pub fn compare(&mut self, width: Width, left: impl Into<Operand>, right: impl Into<Operand>) {
        match (left.into(), right.into()) {
            (Operand::Gpr(left), Operand::Imm(0)) => self.test(width, left, left),
            (left, right) => self.alu(Alu::Cmp, width, left, right),
        }
    }

    /// `right` is a register or an immediate.
    #[inline]
    pub fn test(&mut self, width: Width, left: impl Into<Operand>, right: impl Into<Operand>) {
        let right = right.into();
        let code = match right {
            Operand::Imm(0..=127) => Test_rm8_imm8,
            Operand::Imm(_) => width.pick(Test_rm32_imm32, Test_rm64_imm32),
            _ => width.pick(Test_rm32_r32, Test_rm64_r64),
        };
        self.emit(code, (left, right));
    }

    /// `to *= by`, which may be an immediate.
    pub fn multiply(&mut self, width: Width, to: Gpr, by: impl Into<Operand>) {
        match by.into() {
            Operand::Imm(by @ -128..=127) => {
                self.emit(width.pick(Imul_r32_rm32_imm8, Imul_r64_rm64_imm8), (to, to, by))
            }
            Operand::Imm(by) => self.emit(width.pick(Imul_r32_rm32_imm32, Imul_r64_rm64_imm32), (to, to, by)),
            by => self.emit(width.pick(Imul_r32_rm32, Imul_r64_rm64), (to, by)),
        }
    }

    pub fn negate(&mut self, width: Width, value: Gpr) {
        self.emit(width.pick(Neg_rm32, Neg_rm64), value);
    }

    /// Shifts by an immediate or by `rcx`; with AVX2, all but the rotations take their count in any register.
    pub fn shift(&mut self, shift: Shift, width: Width, value: Gpr, count: impl Into<Operand>) {
        let [by_immediate, by_cl] = SHIFTS[shift as usize][width as usize];
        match count.into() {
            Operand::Imm(count) => self.emit(by_immediate, (value, count & i64::from(width.bits() - 1))),
            count => match Self::shift_by_register(shift, width).filter(|_| self.has_avx2()) {
                Some(code) => self.emit(code, (value, value, count)),
                None => {
                    debug_assert_eq!(count, Operand::Gpr(RCX));
                    self.emit(by_cl, (value, count));
                }
            },
        }
    }

    /// BMI2's `to, value, count` form of a shift.
    pub fn shift_by_register(shift: Shift, width: Width) -> Option<Code> {
        match shift {
            Shift::Left => Some(width.pick(VEX_Shlx_r32_rm32_r32, VEX_Shlx_r64_rm64_r64)),
            Shift::Right => Some(width.pick(VEX_Sarx_r32_rm32_r32, VEX_Sarx_r64_rm64_r64)),
            Shift::UnsignedRight => Some(width.pick(VEX_Shrx_r32_rm32_r32, VEX_Shrx_r64_rm64_r64)),
            Shift::RotateLeft | Shift::RotateRight => None,
        }
    }

    /// Writes 0 or 1 to the register's low byte only.
    pub fn set_if(&mut self, condition: Condition, to: Gpr) {
        self.conditional(Seto_rm8, condition, &[to.into()]);
    }

    pub fn move_if(&mut self, condition: Condition, width: Width, to: Gpr, from: impl Into<Operand>) {
        self.conditional(width.pick(Cmovo_r32_rm32, Cmovo_r64_rm64), condition, &[to.into(), from.into()]);
    }

    fn conditional(&mut self, on_overflow: Code, condition: Condition, operands: &[Operand]) {
        let mut form = *Form::of(on_overflow);
        form.opcode |= condition as u8;
        self.encode(&form, operands);
    }

    /// Loads a value of this kind, widening it as the JVM does. `from` may be a register, to narrow it.
    #[inline]
    pub fn load(&mut self, kind: Kind, to: impl Into<Operand>, from: impl Into<Operand>) {
        let (to, from) = (to.into(), from.into());
        match (to, from) {
            (Operand::Xmm(to), Operand::Xmm(from)) => self.move_vector(to, from),
            (Operand::Xmm(_), _) => self.vector(Width::of(kind).pick(Movss_xmm_xmmm32, Movsd_xmm_xmmm64), (to, from)),
            _ => {
                let code = match kind {
                    Kind::Boolean => Movzx_r32_rm8,
                    Kind::Byte => Movsx_r32_rm8,
                    Kind::Char => Movzx_r32_rm16,
                    Kind::Short => Movsx_r32_rm16,
                    _ => Width::of(kind).pick(Mov_r32_rm32, Mov_r64_rm64),
                };
                self.emit(code, (to, from));
            }
        }
    }

    /// Stores the bytes of this kind from a register of either class or from an immediate.
    #[inline]
    pub fn store(&mut self, kind: Kind, to: Mem, from: impl Into<Operand>) {
        let from = from.into();
        match (kind.bytes(), from) {
            (_, Operand::Xmm(_)) => self.vector(Width::of(kind).pick(Movss_xmmm32_xmm, Movsd_xmmm64_xmm), (to, from)),
            (1, Operand::Imm(_)) => self.emit(Mov_rm8_imm8, (to, from)),
            (1, _) => self.emit(Mov_rm8_r8, (to, from)),
            (2, Operand::Imm(_)) => self.emit(Mov_rm16_imm16, (to, from)),
            (2, _) => self.emit(Mov_rm16_r16, (to, from)),
            _ => self.mov(Width::of(kind), to, from),
        }
    }

    /// Emits an SSE instruction with its own operands, as its VEX form if the processor has that. For a copy between
    /// registers use [`move_vector`](Self::move_vector), not `movss` or `movsd`.
    #[inline]
    pub fn vector(&mut self, code: Code, operands: impl Operands) {
        self.vector_operands(code, operands.list().as_ref());
    }

    fn vector_operands(&mut self, code: Code, operands: &[Operand]) {
        let legacy = Form::of(code);
        match Form::find(legacy.twin).filter(|_| self.has_avx2()) {
            Some(vex) if vex.roles.contains(&Role::Vvvv) => {
                let mut longer = [operands[0]; 4];
                longer[1..=operands.len()].copy_from_slice(operands);
                self.encode(vex, &longer[..=operands.len()]);
            }
            vex => self.encode(vex.unwrap_or(legacy), operands),
        }
    }

    /// `to = left op right` for a two-operand SSE instruction; `right` may end in an immediate. Without AVX2 `left`
    /// is first copied to `to`, which must then not be `right`.
    pub fn vector_binary(&mut self, code: Code, to: Xmm, left: Xmm, right: impl Operands) {
        let right = right.list();
        let right = right.as_ref();
        let mut operands = [to.into(), left.into(), right[0], right[right.len() - 1]];
        if self.has_avx2() {
            return self.emit(Form::of(code).twin, &operands[..2 + right.len()]);
        }
        debug_assert!(to == left || right[0] != to.into());
        self.move_vector(to, left);
        operands[1] = to.into();
        self.emit(code, &operands[1..2 + right.len()]);
    }

    /// Copies the low 128 bits, if the registers differ.
    pub fn move_vector(&mut self, to: Xmm, from: Xmm) {
        if to != from {
            self.vector(Movaps_xmm_xmmm128, (to, from));
        }
    }

    /// Loads the bits of a `float` or `double`, and leaves the flags alone.
    pub fn float_constant(&mut self, width: Width, to: Xmm, bits: u64) {
        if bits == 0 {
            return self.vector(Xorps_xmm_xmmm128, (to, to));
        }
        let constant = self.constant(&bits.to_le_bytes()[..width.bits() as usize / 8]);
        self.vector(width.pick(Movss_xmm_xmmm32, Movsd_xmm_xmmm64), (to, constant));
    }

    pub fn bits_to_float(&mut self, width: Width, to: Xmm, from: Gpr) {
        self.vector(width.pick(Movd_xmm_rm32, Movq_xmm_rm64), (to, from));
    }

    pub fn float_to_raw_bits(&mut self, width: Width, to: Gpr, from: Xmm) {
        self.vector(width.pick(Movd_rm32_xmm, Movq_rm64_xmm), (to, from));
    }

    /// Jumps to the target at `index`, which is in range and zero-extended. `offset` may be `index`.
    pub fn jump_indexed(&mut self, targets: Vec<Label>, index: Gpr, table: Gpr, offset: Gpr) {
        let start = self.jump_table(targets);
        self.lea(Width::W64, table, Mem::label(start));
        self.emit(Movsxd_r64_rm32, (offset, Mem::indexed(table, index, 4, 0)));
        self.alu(Alu::Add, Width::W64, table, offset);
        self.emit(Jmp_rm64, table);
    }

    /// Orders earlier stores before later loads, more cheaply than `mfence` does. Changes the flags.
    pub fn store_load_fence(&mut self) {
        self.lock_prefix();
        self.alu(Alu::Add, Width::W32, Mem::at(crate::RSP, -64), 0);
    }
}
