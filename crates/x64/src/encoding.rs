//! Turns one instruction into bytes, by the table that the build script took from iced-x86.
//!
//! The table covers the legacy and VEX forms over general and vector registers. A test holds each of its rows to the
//! bytes that iced's own encoder gives.

use iced_x86::Code;

use crate::{Gpr, Mem, Operand, Xmm};
use Role::*;

/// Where an operand goes in the encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Absent,
    Reg,
    RegByte,
    Rm,
    RmByte,
    Vvvv,
    InOpcode,
    InImmediate,
    Implied,
    Immediate8,
    Immediate16,
    Immediate32,
    Immediate64,
}

impl Role {
    /// Where the operand's register goes in [`Fields::registers`].
    const fn shift(self) -> u8 {
        match self {
            Rm | RmByte | InOpcode => 0,
            Reg | RegByte => 4,
            Vvvv => 8,
            InImmediate => 12,
            _ => 16,
        }
    }

    fn accepts(self, operand: Operand) -> bool {
        let is_immediate = matches!(self, Immediate8 | Immediate16 | Immediate32 | Immediate64);
        match operand {
            Operand::Gpr(_) | Operand::Xmm(_) => !is_immediate && self != Absent,
            Operand::Mem(_) => matches!(self, Rm | RmByte),
            Operand::Imm(_) => is_immediate || self == Implied,
        }
    }
}

const KNOWN: u8 = 1;
const VEX: u8 = 2;
const L: u8 = 4;
const W: u8 = 8;
const WORD: u8 = 16;
const HAS_MODRM: u8 = 32;
const IN_OPCODE: u8 = 64;

#[derive(Clone, Copy)]
pub(crate) struct Form {
    /// The mandatory prefix and the opcode map, numbered as in a VEX prefix.
    prefix: u8,
    map: u8,
    pub opcode: u8,
    /// The bits of the ModRM byte that belong to the opcode.
    modrm: u8,
    flags: u8,
    immediate_bytes: u8,
    /// The bits of [`Fields::registers`] that are set if a byte operand is register 4 or above. Without a REX prefix,
    /// 4 to 7 would mean `ah` to `bh`.
    high_bytes: u8,
    shifts: [u8; 4],
    pub roles: [Role; 4],
    /// The VEX form of an SSE instruction, or `INVALID`.
    pub twin: Code,
}

static FORMS: &[Form] = &include!(concat!(env!("OUT_DIR"), "/forms.rs"));

/// Room for the longest instruction, and for copying a whole immediate past its end.
pub(crate) const BUFFER_BYTES: usize = 32;

/// An instruction's operands, sorted by where they go. Small enough to be passed in registers.
#[derive(Clone, Copy)]
pub(crate) struct Fields {
    /// Four bits for each register.
    pub registers: u32,
    /// Or [`Mem::ABSENT`].
    pub memory: Mem,
    pub immediate: i64,
}

/// Writes ahead and then decides how much to keep, which spares the branches that no processor could predict.
struct Writer<'a> {
    buffer: &'a mut [u8; BUFFER_BYTES],
    length: usize,
}

impl Writer<'_> {
    #[inline(always)]
    fn byte_if(&mut self, keep: bool, byte: u8) {
        self.buffer[self.length & 15] = byte;
        self.length += usize::from(keep);
    }

    #[inline(always)]
    fn byte(&mut self, byte: u8) {
        self.byte_if(true, byte);
    }

    #[inline(always)]
    fn number(&mut self, value: i64, bytes: u8) {
        *self.buffer[self.length & 15..].first_chunk_mut().expect("the buffer has room") = value.to_le_bytes();
        self.length += usize::from(bytes);
    }

    #[inline(always)]
    fn address(&mut self, modrm: u8, address: Mem) {
        let Mem { base, index, shift, displacement } = address;
        let has_sib = (index != Mem::NONE) | (base & 7 == 4);
        let (base, mode, bytes) = if base >= Mem::NONE {
            (5, 0, 4)
        } else {
            let is_needed = u8::from((displacement != 0) | (base & 7 == 5));
            let is_long = u8::from(displacement as i8 as i32 != displacement);
            (base & 7, (is_needed + is_long) << 6, is_needed + 3 * is_long)
        };
        self.byte(mode | modrm | if has_sib { 4 } else { base });
        self.byte_if(has_sib, shift << 6 | if index == Mem::NONE { 4 } else { index & 7 } << 3 | base);
        self.number(displacement.into(), bytes);
    }
}

impl Form {
    const NONE: Self = Self::new(0, 0, 0, 0, 0, [Absent; 4], Code::INVALID);

    const fn new(prefix: u8, map: u8, opcode: u8, modrm: u8, flags: u8, roles: [Role; 4], twin: Code) -> Self {
        let flags = if modrm >= 0xc0 { flags | HAS_MODRM } else { flags };
        let mut form =
            Self { prefix, map, opcode, modrm, flags, immediate_bytes: 0, high_bytes: 0, shifts: [0; 4], roles, twin };
        let mut index = 0;
        while index < roles.len() {
            let role = roles[index];
            form.shifts[index] = role.shift();
            if matches!(role, RegByte | RmByte) {
                form.high_bytes |= 0b1100 << role.shift();
            }
            match role {
                Rm | RmByte => form.flags |= HAS_MODRM,
                InOpcode => form.flags |= IN_OPCODE,
                Immediate8 | InImmediate => form.immediate_bytes = 1,
                Immediate16 => form.immediate_bytes = 2,
                Immediate32 => form.immediate_bytes = 4,
                Immediate64 => form.immediate_bytes = 8,
                _ => {}
            }
            index += 1;
        }
        form
    }

    #[inline]
    pub fn find(code: Code) -> Option<&'static Self> {
        FORMS.get(code as usize).filter(|form| form.flags & KNOWN != 0)
    }

    #[inline(always)]
    pub fn of(code: Code) -> &'static Self {
        &FORMS[code as usize]
    }

    /// The 256-bit form of a 128-bit VEX instruction, if that is wanted.
    pub fn widened_if(&self, is_wide: bool) -> Self {
        debug_assert!(!is_wide || self.flags & VEX != 0);
        Self { flags: if is_wide { self.flags | L } else { self.flags }, ..*self }
    }

    /// Inlined, so that it costs next to nothing where the operands' types are known.
    #[inline(always)]
    pub fn fields(&self, operands: &[Operand]) -> Fields {
        debug_assert!(self.accepts(operands), "wrong operands {operands:?} for opcode {:#x}", self.opcode);
        let mut fields = Fields { registers: 0, memory: Mem::ABSENT, immediate: 0 };
        for (index, &operand) in operands.iter().enumerate() {
            match operand {
                Operand::Gpr(Gpr(register)) | Operand::Xmm(Xmm(register)) => {
                    fields.registers |= u32::from(register) << self.shifts[index];
                }
                Operand::Mem(address) => fields.memory = address,
                Operand::Imm(value) => fields.immediate = value,
            }
        }
        fields
    }

    fn accepts(&self, operands: &[Operand]) -> bool {
        self.roles.get(operands.len()).is_none_or(|&next| next == Absent)
            && self.roles.iter().zip(operands).all(|(role, &operand)| role.accepts(operand))
    }

    /// How far the displacement of a memory operand lies before the end of the instruction, if it has four bytes.
    pub fn bytes_from_displacement(&self) -> u8 {
        4 + self.immediate_bytes
    }

    /// Gives the length.
    #[inline(always)]
    pub fn encode(&self, Fields { registers, memory, immediate }: Fields, buffer: &mut [u8; BUFFER_BYTES]) -> usize {
        assert!(self.flags & KNOWN != 0, "this instruction needs `emit_instruction`");
        let [low, high, ..] = registers.to_le_bytes();
        let rex = self.flags & W | (low & 0x80) >> 5 | (memory.index & 8) >> 2 | ((memory.base | low) & 8) >> 3;
        let mut out = Writer { buffer, length: 0 };
        if self.flags & VEX != 0 {
            self.vex_prefix(&mut out, rex, high & 15);
        } else {
            if self.flags & WORD | self.prefix != 0 {
                out.byte_if(self.flags & WORD != 0 && self.prefix != 1, 0x66);
                out.byte_if(self.prefix != 0, [0, 0x66, 0xf3, 0xf2][self.prefix as usize & 3]);
            }
            out.byte_if(rex | low & self.high_bytes != 0, 0x40 | rex);
            if self.map != 0 {
                out.byte(0x0f);
                out.byte_if(self.map > 1, if self.map == 2 { 0x38 } else { 0x3a });
            }
        }
        out.byte(self.opcode | if self.flags & IN_OPCODE != 0 { low & 7 } else { 0 });
        let modrm = self.modrm | (low & 0x70) >> 1;
        if memory.base == Mem::ABSENT.base {
            out.byte_if(self.flags & HAS_MODRM != 0, 0xc0 | modrm | low & 7);
        } else {
            out.address(modrm, memory);
        }
        out.number(immediate | i64::from(high & 0xf0), self.immediate_bytes);
        out.length
    }

    #[inline(always)]
    fn vex_prefix(&self, out: &mut Writer<'_>, rex: u8, vvvv: u8) {
        let last = (!vvvv & 15) << 3 | self.flags & L | self.prefix;
        if rex & (W | 3) == 0 && self.map == 1 {
            out.byte(0xc5);
            out.byte((!rex & 4) << 5 | last);
        } else {
            out.byte(0xc4);
            out.byte((!rex & 7) << 5 | self.map);
            out.byte((rex & W) << 4 | last);
        }
    }
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions, Encoder, Register};

    use super::*;
    use crate::{R12, R13, RAX, RBP, RSP};

    fn number(register: Register) -> u8 {
        let files = [Register::AX, Register::EAX, Register::RAX, Register::XMM0, Register::YMM0];
        match files.into_iter().rfind(|&first| first <= register) {
            Some(first) => register as u8 - first as u8,
            None if register == Register::None => Mem::NONE,
            None if register >= Register::SPL => register as u8 - Register::SPL as u8 + 4,
            None if register >= Register::AH => u8::MAX,
            None => register as u8 - Register::AL as u8,
        }
    }

    /// Checks one encoding, if iced reads it as this instruction at all: some forms take only memory, or none.
    fn agrees(code: Code, form: &Form, registers: [u8; 4], memory: Option<Mem>) -> bool {
        let operand = |(role, register)| match role {
            Absent => None,
            Immediate8 | Immediate16 | Immediate32 | Immediate64 => Some(Operand::Imm(0x12)),
            Rm | RmByte => Some(memory.map_or(Gpr(register).into(), Operand::Mem)),
            _ => Some(Gpr(register).into()),
        };
        let operands: Vec<_> = form.roles.into_iter().zip(registers).filter_map(operand).collect();
        let mut buffer = [0; BUFFER_BYTES];
        let length = form.encode(form.fields(&operands), &mut buffer);
        let decoded = Decoder::new(64, &buffer[..length], DecoderOptions::NONE).decode();
        if decoded.code() != code {
            return false;
        }
        for (index, (role, &operand)) in (0..).zip(form.roles.into_iter().zip(&operands)) {
            match operand {
                _ if role == Implied => {}
                Operand::Mem(address) => {
                    let (base, index) = (number(decoded.memory_base()), number(decoded.memory_index()));
                    let shift = decoded.memory_index_scale().trailing_zeros() as u8;
                    let found = Mem { base, index, shift, displacement: decoded.memory_displacement32() as i32 };
                    // A gather has no way to leave its index out.
                    assert!(found == address || index == 4, "{code:?}");
                }
                Operand::Imm(value) => assert_eq!(decoded.immediate(index), value as u64, "{code:?}"),
                register => assert_eq!(Operand::Gpr(Gpr(number(decoded.op_register(index)))), register, "{code:?}"),
            }
        }
        let mut encoder = Encoder::new(64);
        encoder.encode(&decoded, 0).unwrap();
        assert_eq!(encoder.take_buffer(), buffer[..length], "{code:?}");
        true
    }

    #[test]
    fn every_form_encodes_as_iced_does() {
        let addresses = [
            None,
            Some(Mem::at(RAX, 0)),
            Some(Mem::at(RBP, 0)),
            Some(Mem::at(RSP, -128)),
            Some(Mem::at(R12, 128)),
            Some(Mem::indexed(R13, R12, 8, 0)),
            Some(Mem::scaled(RBP, 4, 7)),
        ];
        let mut never_agreed = Vec::new();
        for (code, form) in Code::values().filter_map(|code| Some((code, Form::find(code)?))) {
            let mut agreed = false;
            for registers in [[1, 2, 3, 0], [6, 7, 5, 4], [9, 2, 15, 8], [3, 14, 1, 11]] {
                for memory in addresses {
                    agreed |= agrees(code, form, registers, memory);
                }
            }
            if !agreed {
                never_agreed.push(format!("{code:?}"));
            }
        }
        assert_eq!(never_agreed, [""; 0]);
    }
}
