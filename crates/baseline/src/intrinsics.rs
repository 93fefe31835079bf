//! Library methods that are a few instructions. They are known by name, so their classes need not even be loaded: no
//! loader but the boot loader may define a class of `java.lang`.

use sunda_bytecode::InvokeKind;
use sunda_meta::layout::record;
use sunda_meta::{Intrinsic, Kind, Signature};
use sunda_x64::Width::{W32, W64};
use sunda_x64::{Assembler, Code, Extremum, Gpr, Mem, RAX, RDX, Rounding, Shift, Width, Xmm};

use crate::compiler::{Compiler, Result};
use crate::operands::{Known, Place};

impl Compiler<'_> {
    /// Compiles the call in place if it can, and says whether it did.
    pub fn intrinsic(&mut self, invoke: InvokeKind, index: u16, signature: &Signature) -> Result<bool> {
        use Intrinsic::*;
        let member = self.body.pool.method(index)?;
        let Some(intrinsic) = Intrinsic::find(member.class, member.name, member.descriptor) else { return Ok(false) };
        let expected = match intrinsic {
            ObjectInit => InvokeKind::Special,
            GetClass => InvokeKind::Virtual,
            _ => InvokeKind::Static,
        };
        // Deoptimization may need to return to this call.
        if invoke != expected || member.is_interface || self.request.resume_at == Some(self.bci) {
            return Ok(false);
        }
        let (result, kind) = (signature.result, signature.parameters.first().copied().unwrap_or(Kind::Reference));
        let width = Width::of(kind);
        match intrinsic {
            Abs if kind.is_floating() => self.on_vector(kind, |asm, value| asm.absolute_float(width, value, value)),
            Abs => self.on_general(kind, |asm, value| {
                asm.mov(width, RAX, value);
                asm.absolute(width, value, RAX);
            }),
            Min => self.extremum(Extremum::Min, kind),
            Max => self.extremum(Extremum::Max, kind),
            Sqrt => self.on_vector(kind, |asm, value| asm.vector(Code::Sqrtsd_xmm_xmmm64, (value, value))),
            Floor => self.on_vector(kind, |asm, value| asm.round_double(Rounding::Down, value, value)),
            Ceil => self.on_vector(kind, |asm, value| asm.round_double(Rounding::Up, value, value)),
            Rint => self.on_vector(kind, |asm, value| asm.round_double(Rounding::Nearest, value, value)),
            FusedMultiplyAdd if self.asm.has_avx2() => {
                let code = width.pick(Code::VEX_Vfmadd213ss_xmm_xmm_xmmm32, Code::VEX_Vfmadd213sd_xmm_xmm_xmmm64);
                let (addend, factor) = (self.pop_vector(), self.pop_vector());
                self.on_vector(kind, |asm, value| asm.emit(code, (value, factor, addend)));
            }
            MultiplyHigh => {
                let factor = self.pop_general();
                self.on_general(kind, |asm, value| {
                    asm.mov(W64, RAX, value);
                    asm.emit(Code::Imul_rm64, factor);
                    asm.mov(W64, value, RDX);
                });
            }
            IntBitCount | LongBitCount => self.on_general(result, |asm, value| asm.bit_count(width, value, value)),
            IntLeadingZeros | LongLeadingZeros => {
                self.on_general(result, |asm, value| asm.leading_zeros(width, value, value))
            }
            IntTrailingZeros | LongTrailingZeros => {
                self.on_general(result, |asm, value| asm.trailing_zeros(width, value, value))
            }
            IntReverseBytes | LongReverseBytes => self.on_general(kind, |asm, value| asm.reverse_bytes(width, value)),
            IntRotateLeft | LongRotateLeft => self.shift(Shift::RotateLeft, kind),
            IntRotateRight | LongRotateRight => self.shift(Shift::RotateRight, kind),
            FloatToRawBits | DoubleToRawBits => self.bits_of(result, Assembler::float_to_raw_bits),
            FloatToBits | DoubleToBits => self.bits_of(result, Assembler::float_to_bits),
            BitsToFloat | BitsToDouble => {
                let (bits, value) = (self.pop_general(), self.fresh_vector());
                self.asm.bits_to_float(width, value, bits);
                self.push(result, Place::Vector(value));
            }
            ObjectInit => self.register_finalizer(),
            GetClass => {
                let object = self.pop_object();
                self.asm.load_class_word(object, object);
                self.asm.mov(W32, object, Mem::record(object, record::MIRROR));
                self.push_object(Place::General(object), Known::NonNull);
            }
            // The rest are calls: some are too long to copy, and some exist only in later JDKs.
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Replaces the top operand with a result that is computed in its register.
    fn on_general(&mut self, result: Kind, emit: impl FnOnce(&mut Assembler, Gpr)) {
        let value = self.pop_general();
        emit(&mut self.asm, value);
        self.push(result, Place::General(value));
    }

    fn on_vector(&mut self, result: Kind, emit: impl FnOnce(&mut Assembler, Xmm)) {
        let value = self.pop_vector();
        emit(&mut self.asm, value);
        self.push(result, Place::Vector(value));
    }

    fn bits_of(&mut self, result: Kind, emit: fn(&mut Assembler, Width, Gpr, Xmm)) {
        let (value, bits) = (self.pop_vector(), self.fresh_general());
        emit(&mut self.asm, Width::of(result), bits, value);
        self.push(result, Place::General(bits));
    }

    fn extremum(&mut self, extremum: Extremum, kind: Kind) {
        if kind.is_floating() {
            let other = self.pop_vector();
            self.on_vector(kind, |asm, value| asm.float_extremum(extremum, Width::of(kind), value, other));
        } else {
            let other = self.pop_general();
            self.on_general(kind, |asm, value| asm.extremum(extremum, Width::of(kind), value, other));
        }
    }
}
