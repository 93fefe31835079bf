//! Asks iced-x86 how each instruction is encoded, and writes the answers as a constant table.
//!
//! iced builds its own encoder tables at first use, which takes longer than compiling a small program does.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use iced_x86::{Code, EncodingKind, MandatoryPrefix, OpCodeInfo, OpCodeOperandKind, OpCodeTableKind};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut vex_forms: HashMap<String, Vec<Code>> = HashMap::new();
    for code in Code::values().filter(|code| code.op_code().encoding() == EncodingKind::VEX) {
        vex_forms.entry(format!("{:?}", code.op_code().mnemonic()).to_lowercase()).or_default().push(code);
    }
    let mut table = String::from("[\n");
    for code in Code::values() {
        writeln!(table, "{},", form(code.op_code(), &vex_forms).as_deref().unwrap_or("Form::NONE"))?;
    }
    table.push(']');
    let out = std::env::var("OUT_DIR")?;
    std::fs::write(Path::new(&out).join("forms.rs"), table)?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

fn form(info: &OpCodeInfo, vex_forms: &HashMap<String, Vec<Code>>) -> Option<String> {
    let is_vex = info.encoding() == EncodingKind::VEX;
    let is_plain = info.is_instruction() && info.mode64() && !info.fwait() && info.address_size() == 0;
    let is_standard = info.decoder_option() == 0 && info.intel_decoder64();
    if !is_plain || !is_standard || !(is_vex || info.encoding() == EncodingKind::Legacy) || info.op_count() > 4 {
        return None;
    }
    let map = match info.table() {
        OpCodeTableKind::Normal => 0,
        OpCodeTableKind::T0F => 1,
        OpCodeTableKind::T0F38 => 2,
        OpCodeTableKind::T0F3A => 3,
        _ => return None,
    };
    let prefix = match info.mandatory_prefix() {
        MandatoryPrefix::None | MandatoryPrefix::PNP => 0,
        MandatoryPrefix::P66 => 1,
        MandatoryPrefix::PF3 => 2,
        MandatoryPrefix::PF2 => 3,
    };
    let mut roles = info.op_kinds().iter().map(|&kind| role(kind)).collect::<Option<Vec<_>>>()?;
    if roles.iter().filter(|role| role.starts_with("Immediate")).count() > 1 {
        return None;
    }
    // An opcode may end in a fixed ModRM byte, as the fences do.
    let (opcode, modrm) = match info.op_code_len() {
        1 if info.rm_group_index() < 0 => (info.op_code(), (info.group_index().max(0) as u32) << 3),
        2 if roles.is_empty() => (info.op_code() >> 8, info.op_code() & 0xff),
        _ => return None,
    };
    roles.resize(4, "Absent");
    let is_wide = if is_vex { info.w() == 1 } else { info.operand_size() == 64 && !info.default_op_size64() };
    let flags = [(is_vex, "VEX"), (is_wide, "W"), (is_vex && info.l() == 1, "L"), (info.operand_size() == 16, "WORD")];
    let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| format!(" | {}", flag.1)).collect();
    let twin = vex_twin(info, vex_forms).unwrap_or(Code::INVALID);
    let roles = roles.join(", ");
    Some(format!("Form::new({prefix}, {map}, {opcode}, {modrm}, KNOWN{flags}, [{roles}], Code::{twin:?})"))
}

/// The 128-bit VEX form of an SSE instruction. Of two, the one that takes memory.
fn vex_twin(legacy: &OpCodeInfo, vex_forms: &HashMap<String, Vec<Code>>) -> Option<Code> {
    let candidates = vex_forms.get(&format!("v{:?}", legacy.mnemonic()).to_lowercase())?;
    let is_twin = |vex: &OpCodeInfo| {
        (vex.table(), vex.op_code(), vex.group_index()) == (legacy.table(), legacy.op_code(), legacy.group_index())
            && vex.l() == 0
            && (vex.w() == 1) == (legacy.operand_size() == 64)
    };
    let twins = candidates.iter().copied().filter(|code| is_twin(code.op_code()));
    twins.max_by_key(|code| code.op_code().op_kinds().contains(&OpCodeOperandKind::mem))
}

fn role(kind: OpCodeOperandKind) -> Option<&'static str> {
    use OpCodeOperandKind::*;
    Some(match kind {
        r8_reg => "RegByte",
        r16_reg | r32_reg | r64_reg | xmm_reg | ymm_reg => "Reg",
        r8_or_mem => "RmByte",
        mem | mem_vsib32x | mem_vsib64x | mem_vsib32y | mem_vsib64y => "Rm",
        r16_or_mem | r32_or_mem | r64_or_mem | xmm_or_mem | ymm_or_mem => "Rm",
        r16_rm | r32_rm | r64_rm | xmm_rm | ymm_rm => "Rm",
        r32_vvvv | r64_vvvv | xmm_vvvv | ymm_vvvv => "Vvvv",
        r16_opcode | r32_opcode | r64_opcode => "InOpcode",
        xmm_is4 | ymm_is4 => "InImmediate",
        al | cl | ax | eax | rax | imm8_const_1 => "Implied",
        imm8 | imm8sex16 | imm8sex32 | imm8sex64 => "Immediate8",
        imm16 => "Immediate16",
        imm32 | imm32sex64 => "Immediate32",
        imm64 => "Immediate64",
        _ => return Option::None,
    })
}
