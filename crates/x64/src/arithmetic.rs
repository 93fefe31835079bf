//! The operations whose Java results differ from those of one x86 instruction. All may change the flags.

use std::convert::Into;

use iced_x86::Code::*;

use crate::Condition::*;
use crate::Width::{W32, W64};
use crate::{Alu, Assembler, Gpr, Operand, RAX, RDX, Width, Xmm};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extremum {
    Min,
    Max,
}

/// The operands of `roundsd`, with its precision exception off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Nearest = 8,
    Down = 9,
    Up = 10,
}

impl Assembler {
    /// Divides `rax` by a divisor that is not zero and lies in neither `rax` nor `rdx`. The quotient is in `rax` and
    /// the remainder in `rdx`. The processor would trap on `MIN / -1`, so a divisor that may be -1 is tested.
    pub fn divide(&mut self, width: Width, divisor: Gpr, may_be_minus_one: bool) {
        debug_assert!(divisor != RAX && divisor != RDX);
        let done = self.label();
        if may_be_minus_one {
            let ordinary = self.label();
            self.compare(width, divisor, -1);
            self.jump_if(NotEqual, ordinary);
            self.negate(width, RAX);
            self.zero(RDX);
            self.jump(done);
            self.bind(ordinary);
        }
        self.emit(width.pick(Cdq, Cqo), ());
        self.emit(width.pick(Idiv_rm32, Idiv_rm64), divisor);
        self.bind(done);
    }

    /// `f2i`, `f2l`, `d2i` and `d2l`, which saturate and turn NaN into zero.
    pub fn float_to_integer(&mut self, to_width: Width, to: Gpr, from_width: Width, from: Xmm) {
        let done = self.label();
        self.truncate_float(to_width, to, from_width, from);
        self.jump_if(NoOverflow, done);
        self.saturate_truncation(to_width, to, from_width, from);
        self.bind(done);
    }

    /// The fast part of [`float_to_integer`](Self::float_to_integer). On `Overflow` the result is not yet right.
    pub fn truncate_float(&mut self, to_width: Width, to: Gpr, from_width: Width, from: Xmm) {
        let code = match from_width {
            W32 => to_width.pick(Cvttss2si_r32_xmmm32, Cvttss2si_r64_xmmm32),
            W64 => to_width.pick(Cvttsd2si_r32_xmmm64, Cvttsd2si_r64_xmmm64),
        };
        self.vector(code, (to, from));
        // Whatever does not fit becomes the minimum, the one number from which 1 cannot be taken.
        self.compare(to_width, to, 1);
    }

    /// The slow part of [`float_to_integer`](Self::float_to_integer), with the minimum in `to`.
    pub fn saturate_truncation(&mut self, to_width: Width, to: Gpr, from_width: Width, from: Xmm) {
        let (done, ordered, zero) = (self.label(), self.label(), self.constant(&[0; 8]));
        self.compare_floats(from_width, from, zero);
        self.jump_if(NoParity, ordered);
        self.zero(to);
        self.jump(done);
        self.bind(ordered);
        self.jump_if(Below, done);
        self.emit(to_width.pick(Not_rm32, Not_rm64), to);
        self.bind(done);
    }

    /// `i2f`, `l2f`, `i2d` and `l2d`. Clears `to` first, so that the result waits for no earlier value of it.
    pub fn integer_to_float(&mut self, to_width: Width, to: Xmm, from_width: Width, from: impl Into<Operand>) {
        let code = match to_width {
            W32 => from_width.pick(Cvtsi2ss_xmm_rm32, Cvtsi2ss_xmm_rm64),
            W64 => from_width.pick(Cvtsi2sd_xmm_rm32, Cvtsi2sd_xmm_rm64),
        };
        self.vector(Xorps_xmm_xmmm128, (to, to));
        self.vector(code, (to, from));
    }

    /// Sets the flags as an unsigned comparison does; if either is NaN, sets `Below`, `Equal` and `Parity` together.
    pub fn compare_floats(&mut self, width: Width, left: Xmm, right: impl Into<Operand>) {
        self.vector(width.pick(Ucomiss_xmm_xmmm32, Ucomisd_xmm_xmmm64), (left, right));
    }

    /// After a signed comparison: -1, 0 or 1.
    pub fn signed_ordering(&mut self, to: Gpr) {
        let done = self.label();
        self.mov(W32, to, -1);
        self.jump_if(Less, done);
        self.set_if(NotEqual, to);
        self.emit(Movzx_r32_rm8, (to, to));
        self.bind(done);
    }

    /// `fcmpl` and `dcmpl`, or with `unordered_is_greater` the `g` forms.
    pub fn float_ordering(&mut self, width: Width, to: Gpr, left: Xmm, right: Xmm, unordered_is_greater: bool) {
        let (left, right) = if unordered_is_greater { (right, left) } else { (left, right) };
        self.zero(to);
        self.compare_floats(width, left, right);
        self.set_if(Above, to);
        self.emit(Sbb_rm32_imm8, (to, 0));
        if unordered_is_greater {
            self.negate(W32, to);
        }
    }

    /// `Math.min` or `Math.max` into `to`: NaN wins, and -0.0 is less than 0.0.
    pub fn float_extremum(&mut self, extremum: Extremum, width: Width, to: Xmm, other: Xmm) {
        let (differ, unordered, done) = (self.label(), self.label(), self.label());
        let (merge_zeros, pick) = match extremum {
            Extremum::Min => (Orps_xmm_xmmm128, width.pick(Minss_xmm_xmmm32, Minsd_xmm_xmmm64)),
            Extremum::Max => (Andps_xmm_xmmm128, width.pick(Maxss_xmm_xmmm32, Maxsd_xmm_xmmm64)),
        };
        self.compare_floats(width, to, other);
        self.jump_if(NotEqual, differ);
        self.jump_if(Parity, unordered);
        self.vector(merge_zeros, (to, other));
        self.jump(done);
        self.bind(unordered);
        // If `to` is a number, the instruction below gives its second operand, the NaN.
        self.compare_floats(width, to, to);
        self.jump_if(Parity, done);
        self.bind(differ);
        self.vector(pick, (to, other));
        self.bind(done);
    }

    pub fn negate_float(&mut self, width: Width, to: Xmm, from: Xmm) {
        let sign = self.constant(&(1u128 << (width.bits() - 1)).to_le_bytes());
        self.vector_binary(Xorps_xmm_xmmm128, to, from, sign);
    }

    pub fn absolute_float(&mut self, width: Width, to: Xmm, from: Xmm) {
        let magnitude = self.constant(&((1u128 << (width.bits() - 1)) - 1).to_le_bytes());
        self.vector_binary(Andps_xmm_xmmm128, to, from, magnitude);
    }

    /// `Math.rint`, `floor` or `ceil`.
    pub fn round_double(&mut self, rounding: Rounding, to: Xmm, from: Xmm) {
        self.vector_binary(Roundsd_xmm_xmmm64_imm8, to, from, (from, rounding as i32));
    }

    /// `floatToIntBits` or `doubleToLongBits`, which know one NaN only.
    pub fn float_to_bits(&mut self, width: Width, to: Gpr, from: Xmm) {
        let nan = if width == W32 { u64::from(0x7fc0_0000_u32) } else { 0x7ff8 << 48 };
        let nan = self.constant(&nan.to_le_bytes());
        self.float_to_raw_bits(width, to, from);
        self.compare_floats(width, from, from);
        self.move_if(Parity, width, to, nan);
    }

    /// `Math.abs`, with `to` not `from`.
    pub fn absolute(&mut self, width: Width, to: Gpr, from: Gpr) {
        self.mov(width, to, from);
        self.negate(width, to);
        self.move_if(Sign, width, to, from);
    }

    /// `Math.min` or `Math.max` into `to`.
    pub fn extremum(&mut self, extremum: Extremum, width: Width, to: Gpr, other: impl Into<Operand> + Copy) {
        self.compare(width, to, other);
        self.move_if(if extremum == Extremum::Min { Greater } else { Less }, width, to, other);
    }

    pub fn bit_count(&mut self, width: Width, to: Gpr, from: Gpr) {
        self.emit(width.pick(Popcnt_r32_rm32, Popcnt_r64_rm64), (to, from));
    }

    pub fn leading_zeros(&mut self, width: Width, to: Gpr, from: Gpr) {
        if self.has_avx2() {
            return self.emit(width.pick(Lzcnt_r32_rm32, Lzcnt_r64_rm64), (to, from));
        }
        let for_zero = self.constant(&(2 * width.bits() - 1).to_le_bytes());
        self.emit(width.pick(Bsr_r32_rm32, Bsr_r64_rm64), (to, from));
        self.move_if(Equal, W32, to, for_zero);
        self.alu(Alu::Xor, W32, to, width.bits() - 1);
    }

    pub fn trailing_zeros(&mut self, width: Width, to: Gpr, from: Gpr) {
        if self.has_avx2() {
            return self.emit(width.pick(Tzcnt_r32_rm32, Tzcnt_r64_rm64), (to, from));
        }
        let for_zero = self.constant(&width.bits().to_le_bytes());
        self.emit(width.pick(Bsf_r32_rm32, Bsf_r64_rm64), (to, from));
        self.move_if(Equal, W32, to, for_zero);
    }

    pub fn reverse_bytes(&mut self, width: Width, value: Gpr) {
        self.emit(width.pick(Bswap_r32, Bswap_r64), value);
    }
}
