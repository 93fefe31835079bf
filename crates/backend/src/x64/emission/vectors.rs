//! The code of vector operations, and moves of values of any class.

use sunda_ir::{LaneOp, LaneShift, UnaryOp, Vector, VectorOp};
use sunda_meta::Kind::{self, Boolean, Byte, Char, Double, Float, Int, Long, Short};
use sunda_meta::convention::Location;
use sunda_x64::Code::{self, *};
use sunda_x64::{Move, Operand, Width, Xmm};

use super::Emitter;
use crate::lir::Class;
use crate::lir::registers::{SCRATCH, VECTOR_SCRATCH};

/// Selectors of four elements, the lowest in the lowest bits.
const MIDDLE_SWAPPED: i32 = 0b11_01_10_00;
const HALVES_SWAPPED: i32 = 0b01_00_11_10;
const EVEN_ELEMENTS: i32 = 0b10_00_10_00;

impl Emitter<'_, '_> {
    pub(super) fn transfer(&mut self, step: Move<Location, Class>) {
        match (step.tag, step.to.into(), step.from.into()) {
            (Class::Packed(bytes), Operand::Mem(to), Operand::Mem(from)) => (0..bytes.into())
                .step_by(8)
                .for_each(|at| self.asm.copy_memory(Width::W64, to.plus(at), from.plus(at), SCRATCH)),
            (Class::Packed(bytes), to, from) => self.asm.move_packed(bytes, to, from),
            (class, ..) => self.asm.copy(class.width(), step.to, step.from, SCRATCH),
        }
    }

    /// The size of the vectors that the instruction works on.
    fn vector_bytes(&self) -> u8 {
        let values = self.operands().0.iter().filter_map(|operand| operand.value());
        let mut classes =
            self.instruction().result.some().into_iter().chain(values).map(|each| self.program.classes[each]);
        classes
            .find_map(|class| if let Class::Packed(bytes) = class { Some(bytes) } else { None })
            .expect("it takes or gives a vector")
    }

    pub(super) fn vector(&mut self, Vector { op, lane }: Vector) {
        let bytes = self.vector_bytes();
        match op {
            VectorOp::Store { .. } => {
                let (memory, value) = (self.memory(), self.xmm(1));
                if self.graph.inputs(self.instruction().node).len() == 3 {
                    return self.asm.move_packed(bytes, memory, value);
                }
                let code = if lane.bytes() == 4 { VEX_Vpmaskmovd_m128_xmm_xmm } else { VEX_Vpmaskmovq_m128_xmm_xmm };
                self.asm.sized(code, bytes, (memory, self.xmm(2), value));
            }
            VectorOp::Signs => self.asm.packed(Pmovmskb_r32_xmm, bytes, (self.result_gpr(), self.xmm(0))),
            VectorOp::First if lane.is_floating() => self.asm.move_vector(self.result_xmm(), self.xmm(0)),
            VectorOp::First => self.asm.float_to_raw_bits(self.width(), self.result_gpr(), self.xmm(0)),
            _ => self.compute_vector(op, lane, bytes, self.result_xmm()),
        }
    }

    fn compute_vector(&mut self, op: VectorOp, lane: Kind, bytes: u8, to: Xmm) {
        match op {
            VectorOp::Load { element, .. } if element.bytes() == lane.bytes() => {
                self.asm.move_packed(bytes, to, self.memory());
            }
            VectorOp::Load { element, .. } => {
                let code = extension(element, lane, matches!(element, Boolean | Char));
                self.asm.packed(code, bytes, (to, self.memory()));
            }
            VectorOp::Constant => self.vector_constant(bytes, to),
            VectorOp::Splat => self.splat(lane, bytes, to),
            VectorOp::Count => self.asm.bits_to_float(Width::W32, to, self.gpr(0)),
            VectorOp::Binary(op) => {
                let (left, right) = (self.xmm(0), self.operand(1));
                match predicate(op).filter(|_| lane.is_floating()) {
                    Some(predicate) => {
                        let code = if lane == Float { Cmpps_xmm_xmmm128_imm8 } else { Cmppd_xmm_xmmm128_imm8 };
                        self.asm.packed_binary(code, bytes, to, left, (right, predicate));
                    }
                    None => self.asm.packed_binary(binary(op, lane), bytes, to, left, right),
                }
            }
            VectorOp::Shift(shift) => {
                let (count, [by_constant, by_register]) = (self.operand(1), shifts(shift, lane));
                let code = if matches!(count, Operand::Imm(_)) { by_constant } else { by_register };
                self.asm.packed_binary(code, bytes, to, self.xmm(0), count);
            }
            VectorOp::ShiftEach(shift) => {
                let code = match (shift, lane) {
                    (LaneShift::Left, Int) => VEX_Vpsllvd_xmm_xmm_xmmm128,
                    (LaneShift::Left, _) => VEX_Vpsllvq_xmm_xmm_xmmm128,
                    (LaneShift::Right, _) => VEX_Vpsravd_xmm_xmm_xmmm128,
                    (LaneShift::UnsignedRight, Int) => VEX_Vpsrlvd_xmm_xmm_xmmm128,
                    (LaneShift::UnsignedRight, _) => VEX_Vpsrlvq_xmm_xmm_xmmm128,
                };
                self.asm.sized(code, bytes, (to, self.xmm(0), self.xmm(1)));
            }
            VectorOp::Unary(op) => self.unary_vector(op, lane, bytes, to),
            VectorOp::MultiplyAdd => {
                let code =
                    if lane == Float { VEX_Vfmadd231ps_xmm_xmm_xmmm128 } else { VEX_Vfmadd231pd_xmm_xmm_xmmm128 };
                let right = self.operand(1);
                self.asm.move_packed(bytes, to, self.xmm(2));
                self.asm.sized(code, bytes, (to, self.xmm(0), right));
            }
            VectorOp::Blend => {
                self.asm.sized(VEX_Vpblendvb_xmm_xmm_xmmm128_xmm, bytes, (to, self.xmm(2), self.xmm(1), self.xmm(0)));
            }
            VectorOp::Convert(from) => {
                let code = match (from, lane) {
                    (Int, Float) => Cvtdq2ps_xmm_xmmm128,
                    (Int, Double) => Cvtdq2pd_xmm_xmmm64,
                    (Float, Int) => Cvttps2dq_xmm_xmmm128,
                    (Float, Double) => Cvtps2pd_xmm_xmmm64,
                    _ => extension(from, lane, false),
                };
                self.asm.packed(code, bytes, (to, self.xmm(0)));
            }
            VectorOp::ZeroExtend(from) => self.asm.packed(extension(from, lane, true), bytes, (to, self.xmm(0))),
            VectorOp::Pack(from, is_unsigned) => self.pack(from, lane, is_unsigned, bytes, to),
            VectorOp::Down(16) => self.asm.emit(VEX_Vextracti128_xmmm128_ymm_imm8, (to, self.xmm(0), 1)),
            VectorOp::Down(by) => self.asm.vector_binary(Psrldq_xmm_imm8, to, self.xmm(0), i32::from(by)),
            VectorOp::Halves(low, high) => {
                let operands = (to, self.xmm(0), self.xmm(1), i32::from(low | high << 4));
                self.asm.emit(VEX_Vperm2i128_ymm_ymm_ymmm256_imm8, operands);
            }
            VectorOp::Window(start) => {
                let lower = (self.xmm(1), i32::from(start));
                self.asm.packed_binary(Palignr_xmm_xmmm128_imm8, bytes, to, self.xmm(0), lower);
            }
            VectorOp::Reverse => {
                let size = lane.bytes() as u8;
                let order: Vec<_> = (0..bytes).map(|at| (at % 16) ^ (16 - size)).collect();
                let order = self.asm.constant(&order);
                self.asm.packed_binary(Pshufb_xmm_xmmm128, bytes, to, self.xmm(0), order);
                self.permute(bytes, to, HALVES_SWAPPED);
            }
            _ => unreachable!("{op:?} gives no vector"),
        }
    }

    /// Reorders the quarters of a 32-byte vector, after an instruction that has worked on each half by itself.
    fn permute(&mut self, bytes: u8, vector: Xmm, order: i32) {
        if bytes == 32 {
            self.asm.emit(VEX_Vpermq_ymm_ymmm256_imm8, (vector, vector, order));
        }
    }

    fn vector_constant(&mut self, bytes: u8, to: Xmm) {
        let words = self.graph.inputs(self.instruction().node).iter().filter_map(|&word| self.graph.as_integer(word));
        let contents: Vec<_> = words.flat_map(i64::to_le_bytes).collect();
        if contents.iter().all(|&byte| byte == 0) {
            self.asm.vector(Xorps_xmm_xmmm128, (to, to));
        } else {
            let constant = self.asm.constant(&contents);
            self.asm.move_packed(bytes, to, constant);
        }
    }

    fn splat(&mut self, lane: Kind, bytes: u8, to: Xmm) {
        match self.operand(0) {
            Operand::Gpr(from) => self.asm.bits_to_float(Width::of(lane), to, from),
            _ => self.asm.move_vector(to, self.xmm(0)),
        }
        if self.asm.has_avx2() {
            let codes = [
                VEX_Vpbroadcastb_xmm_xmmm8,
                VEX_Vpbroadcastw_xmm_xmmm16,
                VEX_Vpbroadcastd_xmm_xmmm32,
                VEX_Vpbroadcastq_xmm_xmmm64,
            ];
            self.asm.sized(codes[lane.bytes().ilog2() as usize], bytes, (to, to));
        } else {
            let order: Vec<_> = (0..bytes).map(|at| at % lane.bytes() as u8).collect();
            let order = self.asm.constant(&order);
            self.asm.vector(Pshufb_xmm_xmmm128, (to, order));
        }
    }

    fn unary_vector(&mut self, op: UnaryOp, lane: Kind, bytes: u8, to: Xmm) {
        let code = match (op, lane) {
            (UnaryOp::Abs, Byte) => Pabsb_xmm_xmmm128,
            (UnaryOp::Abs, Short) => Pabsw_xmm_xmmm128,
            (UnaryOp::Abs, _) => Pabsd_xmm_xmmm128,
            (UnaryOp::Sqrt, Float) => Sqrtps_xmm_xmmm128,
            (UnaryOp::Sqrt, _) => Sqrtpd_xmm_xmmm128,
            _ => {
                let mode = [UnaryOp::Rint, UnaryOp::Floor, UnaryOp::Ceil].iter().position(|&each| each == op);
                let mode = mode.expect("the other operations round") as i32;
                return self.asm.packed(Roundpd_xmm_xmmm128_imm8, bytes, (to, self.xmm(0), mode));
            }
        };
        self.asm.packed(code, bytes, (to, self.xmm(0)));
    }

    fn pack(&mut self, from: Kind, lane: Kind, is_unsigned: bool, bytes: u8, to: Xmm) {
        let (low, high) = (self.xmm(0), self.xmm(1));
        match (from, is_unsigned) {
            (Double, _) => {
                let code = if lane == Float { Cvtpd2ps_xmm_xmmm128 } else { Cvttpd2dq_xmm_xmmm128 };
                self.asm.packed(code, bytes, (VECTOR_SCRATCH, high));
                self.asm.packed(code, bytes, (to, low));
                return match bytes {
                    32 => self.asm.emit(VEX_Vinserti128_ymm_ymm_xmmm128_imm8, (to, to, VECTOR_SCRATCH, 1)),
                    _ => self.asm.vector(Punpcklqdq_xmm_xmmm128, (to, VECTOR_SCRATCH)),
                };
            }
            (Long, _) => self.asm.packed_binary(Shufps_xmm_xmmm128_imm8, bytes, to, low, (high, EVEN_ELEMENTS)),
            (Int, true) => self.asm.packed_binary(Packusdw_xmm_xmmm128, bytes, to, low, high),
            (Int, false) => self.asm.packed_binary(Packssdw_xmm_xmmm128, bytes, to, low, high),
            (_, true) => self.asm.packed_binary(Packuswb_xmm_xmmm128, bytes, to, low, high),
            (_, false) => self.asm.packed_binary(Packsswb_xmm_xmmm128, bytes, to, low, high),
        }
        self.permute(bytes, to, MIDDLE_SWAPPED);
    }
}

/// The immediate of a floating-point comparison.
fn predicate(op: LaneOp) -> Option<i32> {
    let all = [LaneOp::Equal, LaneOp::Less, LaneOp::LessOrEqual, LaneOp::Unordered];
    all.iter().position(|&each| each == op).map(|index| index as i32)
}

fn extension(from: Kind, to: Kind, is_unsigned: bool) -> Code {
    let codes = match (from.bytes(), to.bytes()) {
        (1, 2) => [Pmovsxbw_xmm_xmmm64, Pmovzxbw_xmm_xmmm64],
        (1, 4) => [Pmovsxbd_xmm_xmmm32, Pmovzxbd_xmm_xmmm32],
        (1, _) => [Pmovsxbq_xmm_xmmm16, Pmovzxbq_xmm_xmmm16],
        (2, 4) => [Pmovsxwd_xmm_xmmm64, Pmovzxwd_xmm_xmmm64],
        (2, _) => [Pmovsxwq_xmm_xmmm32, Pmovzxwq_xmm_xmmm32],
        _ => [Pmovsxdq_xmm_xmmm64, Pmovzxdq_xmm_xmmm64],
    };
    codes[usize::from(is_unsigned)]
}

/// By a constant, and by a register.
fn shifts(shift: LaneShift, lane: Kind) -> [Code; 2] {
    match (shift, lane) {
        (LaneShift::Left, Short) => [Psllw_xmm_imm8, Psllw_xmm_xmmm128],
        (LaneShift::Left, Int) => [Pslld_xmm_imm8, Pslld_xmm_xmmm128],
        (LaneShift::Left, Long) => [Psllq_xmm_imm8, Psllq_xmm_xmmm128],
        (LaneShift::Right, Short) => [Psraw_xmm_imm8, Psraw_xmm_xmmm128],
        (LaneShift::Right, Int) => [Psrad_xmm_imm8, Psrad_xmm_xmmm128],
        (LaneShift::UnsignedRight, Short) => [Psrlw_xmm_imm8, Psrlw_xmm_xmmm128],
        (LaneShift::UnsignedRight, Int) => [Psrld_xmm_imm8, Psrld_xmm_xmmm128],
        (LaneShift::UnsignedRight, Long) => [Psrlq_xmm_imm8, Psrlq_xmm_xmmm128],
        _ => unreachable!("no instruction shifts {lane} lanes {shift:?}"),
    }
}

fn binary(op: LaneOp, lane: Kind) -> Code {
    use LaneOp::*;
    match (op, lane) {
        (Add, Byte) => Paddb_xmm_xmmm128,
        (Add, Short) => Paddw_xmm_xmmm128,
        (Add, Int) => Paddd_xmm_xmmm128,
        (Add, Long) => Paddq_xmm_xmmm128,
        (Add, Float) => Addps_xmm_xmmm128,
        (Add, Double) => Addpd_xmm_xmmm128,
        (Sub, Byte) => Psubb_xmm_xmmm128,
        (Sub, Short) => Psubw_xmm_xmmm128,
        (Sub, Int) => Psubd_xmm_xmmm128,
        (Sub, Long) => Psubq_xmm_xmmm128,
        (Sub, Float) => Subps_xmm_xmmm128,
        (Sub, Double) => Subpd_xmm_xmmm128,
        (Mul, Short) => Pmullw_xmm_xmmm128,
        (Mul, Int) => Pmulld_xmm_xmmm128,
        (Mul, Float) => Mulps_xmm_xmmm128,
        (Mul, Double) => Mulpd_xmm_xmmm128,
        (Div, Float) => Divps_xmm_xmmm128,
        (Div, Double) => Divpd_xmm_xmmm128,
        (And, _) => Pand_xmm_xmmm128,
        (AndNot, _) => Pandn_xmm_xmmm128,
        (Or, _) => Por_xmm_xmmm128,
        (Xor, _) => Pxor_xmm_xmmm128,
        (Min, Byte) => Pminsb_xmm_xmmm128,
        (Min, Short) => Pminsw_xmm_xmmm128,
        (Min, Int) => Pminsd_xmm_xmmm128,
        (Min, Float) => Minps_xmm_xmmm128,
        (Min, Double) => Minpd_xmm_xmmm128,
        (UnsignedMin, Byte) => Pminub_xmm_xmmm128,
        (UnsignedMin, Short) => Pminuw_xmm_xmmm128,
        (UnsignedMin, Int) => Pminud_xmm_xmmm128,
        (Max, Byte) => Pmaxsb_xmm_xmmm128,
        (Max, Short) => Pmaxsw_xmm_xmmm128,
        (Max, Int) => Pmaxsd_xmm_xmmm128,
        (Max, Float) => Maxps_xmm_xmmm128,
        (Max, Double) => Maxpd_xmm_xmmm128,
        (UnsignedMax, Byte) => Pmaxub_xmm_xmmm128,
        (UnsignedMax, Short) => Pmaxuw_xmm_xmmm128,
        (UnsignedMax, Int) => Pmaxud_xmm_xmmm128,
        (SaturatingAdd, Byte) => Paddsb_xmm_xmmm128,
        (SaturatingAdd, Short) => Paddsw_xmm_xmmm128,
        (UnsignedSaturatingAdd, Byte) => Paddusb_xmm_xmmm128,
        (UnsignedSaturatingAdd, Short) => Paddusw_xmm_xmmm128,
        (SaturatingSub, Byte) => Psubsb_xmm_xmmm128,
        (SaturatingSub, Short) => Psubsw_xmm_xmmm128,
        (UnsignedSaturatingSub, Byte) => Psubusb_xmm_xmmm128,
        (UnsignedSaturatingSub, Short) => Psubusw_xmm_xmmm128,
        (Average, Byte) => Pavgb_xmm_xmmm128,
        (Average, Short) => Pavgw_xmm_xmmm128,
        (Equal, Byte) => Pcmpeqb_xmm_xmmm128,
        (Equal, Short) => Pcmpeqw_xmm_xmmm128,
        (Equal, Int) => Pcmpeqd_xmm_xmmm128,
        (Equal, Long) => Pcmpeqq_xmm_xmmm128,
        (Greater, Byte) => Pcmpgtb_xmm_xmmm128,
        (Greater, Short) => Pcmpgtw_xmm_xmmm128,
        (Greater, Int) => Pcmpgtd_xmm_xmmm128,
        (Greater, Long) => Pcmpgtq_xmm_xmmm128,
        (WideMul, Long) => Pmuldq_xmm_xmmm128,
        (UnsignedWideMul, Long) => Pmuludq_xmm_xmmm128,
        (PairProducts, Int) => Pmaddwd_xmm_xmmm128,
        (Distances, Long) => Psadbw_xmm_xmmm128,
        (Lookup, Byte) => Pshufb_xmm_xmmm128,
        _ => unreachable!("no instruction does {op:?} on {lane} lanes"),
    }
}
