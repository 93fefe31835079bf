//! Machine code as text: Intel syntax, under the source lines and bytecode that it came from.
//!
//! Offsets count from the start of the code. An operand that names a part of the engine is explained beside it.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use iced_x86::{
    Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, OpKind, Register, SymbolResolver, SymbolResult,
};
use sunda_bytecode::BytecodeStream;
use sunda_meta::layout::{self, record, thread};
use sunda_meta::{MachineCode, MetadataProvider, MethodId, Note, Position, Routine};

const DATA_BYTES_PER_LINE: usize = 16;

/// The listing of one compilation of a method. Bytecode and comments show only if the compiler was asked for notes.
pub fn listing(host: &dyn MetadataProvider, method: MethodId, code: &MachineCode) -> String {
    Listing { host, method, code }.to_string()
}

struct Listing<'a> {
    host: &'a dyn MetadataProvider,
    method: MethodId,
    code: &'a MachineCode,
}

pub fn instruction_count(code: &MachineCode) -> usize {
    Decoder::new(64, &code.bytes[..code.instruction_bytes as usize], DecoderOptions::NONE).into_iter().count()
}

/// The offsets that instructions refer to, which are labelled in ascending order.
#[derive(Clone)]
struct Labels(Vec<u64>);

impl Labels {
    fn of(instructions: &[Instruction]) -> Self {
        Self(instructions.iter().filter_map(target).collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn at(&self, offset: u64) -> Option<String> {
        Some(format!("L{}", self.0.binary_search(&offset).ok()? + 1))
    }
}

impl SymbolResolver for Labels {
    fn symbol(
        &mut self,
        instruction: &Instruction,
        _: u32,
        operand: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        let is_address = matches!(instruction.op_kind(operand?), OpKind::NearBranch64 | OpKind::Memory);
        let label = self.at(target(instruction).filter(|&target| is_address && target == address)?)?;
        Some(SymbolResult::with_string(address, label))
    }
}

fn target(instruction: &Instruction) -> Option<u64> {
    if instruction.is_ip_rel_memory_operand() {
        return Some(instruction.ip_rel_memory_address());
    }
    (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch_target())
}

/// A line of a listing, without its indentation.
pub enum Row {
    Label(String),
    Note(Note),
    Code { offset: u64, assembly: String, remark: Option<String> },
}

pub fn rows(host: &dyn MetadataProvider, method: MethodId, code: &MachineCode) -> Vec<Row> {
    Listing { host, method, code }.rows().0
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ((rows, count), mut shown_line) = (self.rows(), None);
        let name = self.host.method_name(self.method) + &self.host.method(self.method).descriptor;
        writeln!(out, "; {}: {count} instructions, {} bytes", Plain(&name), self.code.bytes.len())?;
        rows.into_iter().try_for_each(|row| match row {
            Row::Label(label) => writeln!(out, "{label}:"),
            Row::Note(Note::Position(position)) => self.write_position(out, position, &mut shown_line),
            Row::Note(Note::Instruction { .. }) => Ok(()),
            Row::Note(Note::Comment(comment)) => writeln!(out, "        ; {}", Plain(&comment)),
            Row::Code { offset, assembly, remark: Some(remark) } => {
                writeln!(out, "  {offset:04x}  {assembly:52} ; {}", Plain(&remark))
            }
            Row::Code { offset, assembly, remark: None } => writeln!(out, "  {offset:04x}  {assembly}"),
        })
    }
}

impl Listing<'_> {
    /// With the number of instructions.
    fn rows(&self) -> (Vec<Row>, usize) {
        let (text, data) = self.code.bytes.split_at(self.code.instruction_bytes as usize);
        let instructions: Vec<_> = Decoder::new(64, text, DecoderOptions::NONE).into_iter().collect();
        let labels = Labels::of(&instructions);
        let mut formatter = intel_formatter(labels.clone());
        let (mut notes, mut rows) = (self.code.notes.iter().peekable(), Vec::new());
        for instruction in &instructions {
            rows.extend(labels.at(instruction.ip()).map(Row::Label));
            while let Some((_, note)) = notes.next_if(|note| u64::from(note.0) <= instruction.ip()) {
                rows.push(Row::Note(note.clone()));
            }
            let mut assembly = String::new();
            formatter.format(instruction, &mut assembly);
            rows.push(Row::Code { offset: instruction.ip(), assembly, remark: self.explain(instruction) });
        }
        add_data(&mut rows, text.len(), data, &labels);
        (rows, instructions.len())
    }

    fn write_position(
        &self,
        out: &mut impl Write,
        position: Position,
        shown_line: &mut Option<(MethodId, Option<u32>)>,
    ) -> fmt::Result {
        let Some(body) = self.host.body(position.method) else { return Ok(()) };
        let line = body.code.line_at(position.bci);
        if shown_line.replace((position.method, line)) != Some((position.method, line)) {
            let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
            writeln!(out, "; {}{line}", Plain(&self.host.method_name(position.method)))?;
        }
        let mut stream = BytecodeStream::at(&body.code.bytes, position.bci);
        match stream.next() {
            Some(_) => writeln!(out, "        ; {}: {}", position.bci, Plain(&stream.describe(body.pool))),
            None => Ok(()),
        }
    }

    /// What a memory operand relative to one of the pinned registers is.
    fn explain(&self, instruction: &Instruction) -> Option<String> {
        let displacement = instruction.memory_displacement32() as i32;
        match (instruction.memory_base(), instruction.memory_index()) {
            (Register::R15, Register::None) => thread_field(displacement).map(String::from),
            (Register::R14, _) if (layout::CARD_TABLE..layout::CONSTANTS).contains(&displacement) => {
                Some("card".into())
            }
            (Register::R14, _) if (layout::CONSTANTS..layout::METADATA).contains(&displacement) => {
                Some("object constant".into())
            }
            (Register::R14, Register::None) if displacement >= 0 => Some("static field".into()),
            (Register::R14, Register::None) => Some(self.metadata(displacement)),
            (Register::R14, _) if displacement < 0 => record_field(displacement - layout::METADATA).map(String::from),
            _ => None,
        }
    }

    fn metadata(&self, displacement: i32) -> String {
        let offset = (displacement - layout::METADATA) as u32;
        if let Some(routine) = Routine::all().find(|routine| routine.slot() == displacement) {
            format!("{routine:?}")
        } else if (layout::ENTRY_CELLS..layout::RECORDS.start).contains(&offset) {
            self.host.method_name(MethodId((offset - layout::ENTRY_CELLS) / 8))
        } else {
            "metadata".into()
        }
    }
}

fn intel_formatter(labels: Labels) -> IntelFormatter {
    let mut formatter = IntelFormatter::with_options(Some(Box::new(labels)), None);
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_signed_immediate_operands(true);
    options.set_space_after_operand_separator(true);
    options.set_first_operand_char_index(8);
    options.set_show_branch_size(false);
    formatter
}

fn thread_field(offset: i32) -> Option<&'static str> {
    Some(match offset {
        thread::ALLOCATION_TOP => "allocation top",
        thread::ALLOCATION_END => "allocation end",
        thread::STACK_LIMIT => "stack limit",
        thread::RESULT => "routine result",
        thread::ARGUMENTS..thread::LOCK_TOP => "routine argument",
        thread::LOCK_TOP => "lock stack top",
        _ => return None,
    })
}

fn record_field(offset: i32) -> Option<&'static str> {
    Some(match offset {
        record::ELEMENT_CLASS => "element class",
        record::MIRROR => "mirror",
        record::INITIALIZED => "initialized",
        record::PRIMARY..record::SELECTORS => "supertype",
        record::SELECTORS..record::VTABLE => "interface selector",
        record::VTABLE.. if offset < layout::RECORDS.start as i32 => "vtable",
        _ => return None,
    })
}

/// Constants and jump tables, each from its label to the next.
fn add_data(rows: &mut Vec<Row>, start: usize, data: &[u8], labels: &Labels) {
    let starts: Vec<_> = labels.0.iter().filter_map(|&offset| (offset as usize).checked_sub(start)).collect();
    for (&from, &to) in starts.iter().zip(starts.iter().skip(1).chain([&data.len()])) {
        rows.extend(labels.at((start + from) as u64).map(Row::Label));
        for (offset, line) in
            (start + from..).step_by(DATA_BYTES_PER_LINE).zip(data[from..to].chunks(DATA_BYTES_PER_LINE))
        {
            let bytes: Vec<_> = line.iter().map(|byte| format!("{byte:02x}")).collect();
            rows.push(Row::Code {
                offset: offset as u64,
                assembly: format!("db      {}", bytes.join(" ")),
                remark: None,
            });
        }
    }
}

/// Text from a class file, which must neither break the line nor command the terminal.
pub struct Plain<'a>(pub &'a str);

impl fmt::Display for Plain<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .chars()
            .try_for_each(|c| if c.is_control() { write!(out, "{}", c.escape_default()) } else { out.write_char(c) })
    }
}
