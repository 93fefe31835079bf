//! The assembler's buffer, labels and constant pool.
//!
//! Jumps and padding take no bytes until [`Assembler::finish`] sizes them, so a place in the code is named by a
//! [`Label`] and gets its offset only then.

use iced_x86::{Code, Encoder, Instruction};
use sunda_meta::CpuLevel;

use crate::encoding::{BUFFER_BYTES, Fields, Form};
use crate::{Condition, Mem, Operand, Operands};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(pub(crate) u32);

/// A point in the code: how many fixed bytes and how many gaps come before it.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub position: u32,
    pub gaps: u32,
}

impl Place {
    pub const UNBOUND: Self = Self { position: 0, gaps: u32::MAX };
}

/// Bytes whose number depends on the layout.
#[derive(Clone, Copy)]
pub(crate) enum Gap {
    Jump(Option<Condition>, Label),
    Align { alignment: u8, at_most: u8 },
}

/// A 32-bit displacement to a label, counted from the end of its instruction.
pub(crate) struct Reference {
    pub end: Place,
    pub bytes_to_end: u8,
    pub target: Label,
}

pub struct Assembler {
    cpu: CpuLevel,
    /// Grown ahead of `length`, so that an instruction is encoded in place.
    pub(crate) bytes: Vec<u8>,
    pub(crate) length: usize,
    pub(crate) gaps: Vec<(u32, Gap)>,
    pub(crate) labels: Vec<Place>,
    pub(crate) references: Vec<Reference>,
    pub(crate) constants: std::collections::BTreeMap<Box<[u8]>, Label>,
    pub(crate) tables: Vec<(Label, Vec<Label>)>,
}

impl Assembler {
    pub fn new(cpu: CpuLevel) -> Self {
        Self::with_capacity(cpu, 256)
    }

    /// An assembler with room for about this much code.
    pub fn with_capacity(cpu: CpuLevel, bytes: usize) -> Self {
        Self {
            cpu,
            bytes: vec![0; bytes + BUFFER_BYTES],
            length: 0,
            gaps: Vec::with_capacity(bytes / 24),
            labels: Vec::with_capacity(bytes / 12),
            references: Vec::new(),
            constants: Default::default(),
            tables: Vec::new(),
        }
    }

    pub fn cpu(&self) -> CpuLevel {
        self.cpu
    }

    /// Whether VEX forms, BMI and `lzcnt` may be used.
    #[inline]
    pub fn has_avx2(&self) -> bool {
        self.cpu >= CpuLevel::Avx2
    }

    /// Emits any legacy or VEX instruction but a jump, with all the operands that its name lists.
    #[inline(always)]
    pub fn emit(&mut self, code: Code, operands: impl Operands) {
        self.encode(Form::of(code), operands.list().as_ref());
    }

    #[inline(always)]
    pub(crate) fn encode(&mut self, form: &Form, operands: &[Operand]) {
        let Fields { registers, memory, immediate } = form.fields(operands);
        self.encode_fields(form, registers, memory, immediate);
    }

    #[inline(never)]
    fn encode_fields(&mut self, form: &Form, registers: u32, memory: Mem, immediate: i64) {
        self.length += form.encode(Fields { registers, memory, immediate }, self.buffer());
        if memory.base == Mem::LABEL {
            self.refer_to(Label(memory.displacement as u32), form.bytes_from_displacement());
        }
    }

    /// Has a displacement of the last instruction lead to a label.
    #[inline(never)]
    fn refer_to(&mut self, target: Label, bytes_to_end: u8) {
        self.references.push(Reference { end: self.place(), bytes_to_end, target });
    }

    /// Emits what [`emit`](Self::emit) cannot, such as EVEX forms, through iced's own encoder. It names no label.
    pub fn emit_instruction(&mut self, instruction: &Instruction) -> Result<(), iced_x86::IcedError> {
        let mut encoder = Encoder::new(64);
        encoder.encode(instruction, 0)?;
        self.raw(&encoder.take_buffer());
        Ok(())
    }

    /// Makes the next instruction atomic.
    pub fn lock_prefix(&mut self) {
        self.raw(&[0xf0]);
    }

    /// Appends the bytes of one instruction.
    #[inline]
    pub(crate) fn raw(&mut self, bytes: &[u8]) {
        self.buffer()[..bytes.len()].copy_from_slice(bytes);
        self.length += bytes.len();
    }

    #[inline(always)]
    pub(crate) fn buffer(&mut self) -> &mut [u8; BUFFER_BYTES] {
        if self.bytes.len() < self.length + BUFFER_BYTES {
            self.grow();
        }
        self.bytes[self.length..].first_chunk_mut().expect("the buffer has just grown")
    }

    #[cold]
    fn grow(&mut self) {
        self.bytes.resize(2 * self.bytes.len(), 0);
    }

    #[inline]
    fn place(&self) -> Place {
        Place { position: self.length as u32, gaps: self.gaps.len() as u32 }
    }

    /// A label to [`bind`](Self::bind) later.
    #[inline]
    pub fn label(&mut self) -> Label {
        self.labels.push(Place::UNBOUND);
        Label(self.labels.len() as u32 - 1)
    }

    #[inline]
    pub fn bind(&mut self, label: Label) {
        debug_assert_eq!(self.labels[label.0 as usize].gaps, Place::UNBOUND.gaps, "a label is bound once");
        self.labels[label.0 as usize] = self.place();
    }

    /// A label for the current place: after a call, its return address.
    #[inline]
    pub fn here(&mut self) -> Label {
        self.labels.push(self.place());
        Label(self.labels.len() as u32 - 1)
    }

    #[inline]
    pub fn jump(&mut self, target: Label) {
        self.gaps.push((self.length as u32, Gap::Jump(None, target)));
    }

    #[inline]
    pub fn jump_if(&mut self, condition: Condition, target: Label) {
        self.gaps.push((self.length as u32, Gap::Jump(Some(condition), target)));
    }

    /// Calls a label of this code, and gives the return address.
    pub fn call_label(&mut self, target: Label) -> Label {
        self.raw(&[0xe8, 0, 0, 0, 0]);
        self.refer_to(target, 4);
        self.here()
    }

    /// Pads with no-ops to a multiple of `alignment`, a power of two, unless that takes more than `at_most` bytes.
    pub fn align(&mut self, alignment: u8, at_most: u8) {
        debug_assert!(alignment.is_power_of_two() && alignment as usize <= sunda_meta::CODE_ALIGNMENT);
        self.gaps.push((self.length as u32, Gap::Align { alignment, at_most }));
    }

    /// The address of a copy of these bytes after the code, aligned to their size. Equal constants share a copy.
    pub fn constant(&mut self, bytes: &[u8]) -> Mem {
        if let Some(&label) = self.constants.get(bytes) {
            return Mem::label(label);
        }
        let label = self.label();
        self.constants.insert(bytes.into(), label);
        Mem::label(label)
    }

    /// A table after the code that holds, in 32 bits each, the distance from its own start to each target.
    pub fn jump_table(&mut self, targets: Vec<Label>) -> Label {
        let label = self.label();
        self.tables.push((label, targets));
        label
    }
}
