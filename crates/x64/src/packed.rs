//! Packed instructions of either width, each named by its 128-bit SSE form.

use iced_x86::Code;

use crate::encoding::Form;
use crate::{Assembler, Operand, Operands, Xmm};

impl Assembler {
    /// An SSE instruction that does not read its destination, on vectors of 16 or 32 bytes.
    pub fn packed(&mut self, code: Code, bytes: u8, operands: impl Operands) {
        let form = if self.has_avx2() { Form::of(code).twin } else { code };
        self.sized(form, bytes, operands);
    }

    /// A 128-bit VEX instruction, or for 32 bytes its 256-bit form.
    pub fn sized(&mut self, code: Code, bytes: u8, operands: impl Operands) {
        self.encode(&Form::of(code).widened_if(bytes == 32), operands.list().as_ref());
    }

    /// [`vector_binary`](Self::vector_binary) on vectors of 16 or 32 bytes.
    pub fn packed_binary(&mut self, code: Code, bytes: u8, to: Xmm, left: Xmm, right: impl Operands) {
        if bytes == 16 {
            return self.vector_binary(code, to, left, right);
        }
        let right = right.list();
        let right = right.as_ref();
        let operands = [to.into(), left.into(), right[0], right[right.len() - 1]];
        self.packed(code, bytes, &operands[..2 + right.len()]);
    }

    /// Copies a vector, to or from a register. Memory need not be aligned.
    pub fn move_packed(&mut self, bytes: u8, to: impl Into<Operand>, from: impl Into<Operand>) {
        match (to.into(), from.into()) {
            (to, from) if to == from => {}
            (to @ Operand::Mem(_), from) => self.packed(Code::Movups_xmmm128_xmm, bytes, (to, from)),
            (to, from) => self.packed(Code::Movups_xmm_xmmm128, bytes, (to, from)),
        }
    }
}
