//! The state of one compilation, and the walk over its blocks.

use std::error::Error;

use sunda_bytecode::{BytecodeStream, FrameShapes, Instruction, Literal};
use sunda_meta::{
    BaselineCode, BaselineFrame, BaselineRequest, BaselineSite, BaselineSiteKind, ClassId, Host, Kind, MethodBody,
    MethodInfo, Note, Position, Routine,
};
use sunda_x64::{Alu, Assembler, Code, Label, Mem, Width};

use crate::blocks::Blocks;
use crate::operands::{Known, Operands, Place, Value};
use crate::slow_paths::{SlowPath, Subroutines};

/// Only code that was never checked can fail.
pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// About how many bytes of machine code one byte of bytecode becomes.
const EXPANSION: usize = 16;

pub struct Compiler<'a> {
    pub host: &'a dyn Host,
    pub request: &'a BaselineRequest,
    pub method: &'a MethodInfo,
    pub body: MethodBody<'a>,
    pub frame: BaselineFrame,
    pub pairs_monitors: bool,
    pub asm: Assembler,
    pub stream: BytecodeStream<'a>,
    pub blocks: Blocks,
    pub stack: Operands,
    /// The instruction that code is being emitted for.
    pub bci: u32,
    pub slow_paths: Vec<SlowPath>,
    pub subroutines: Subroutines,
    /// Of the first 64 reference locals, those known in this block not to be null.
    non_null_locals: u64,
    shapes: Option<FrameShapes<'a>>,
    /// Each offset is filled in from its label at the end.
    sites: Vec<(Label, BaselineSite)>,
    notes: Vec<(Label, Note)>,
}

impl<'a> Compiler<'a> {
    pub fn new(host: &'a dyn Host, request: &'a BaselineRequest, body: MethodBody<'a>) -> Self {
        let code = body.code;
        let blocks = Blocks::scan(code, request);
        let has_subroutines = !blocks.return_points.is_empty();
        Self {
            host,
            request,
            method: host.method(request.method),
            body,
            frame: BaselineFrame { max_stack: code.max_stack, max_locals: code.max_locals, has_subroutines },
            pairs_monitors: host.pairs_monitors(request.method),
            asm: Assembler::with_capacity(request.cpu, 128 + EXPANSION * code.bytes.len()),
            stream: BytecodeStream::new(&code.bytes),
            blocks,
            stack: Operands::default(),
            bci: 0,
            slow_paths: Vec::with_capacity(2 + code.bytes.len() / 4),
            subroutines: Subroutines::default(),
            non_null_locals: 0,
            shapes: None,
            sites: Vec::with_capacity(code.bytes.len() / 3),
            notes: Vec::new(),
        }
    }

    pub fn compile(mut self) -> Result<BaselineCode> {
        self.comment("entry");
        self.prologue();
        self.blocks.reach(&mut self.asm, 0, []);
        self.compile_pending()?;
        let mut entries = Vec::new();
        for entry in if self.request.omit_rare { &[][..] } else { &self.body.code.handlers } {
            if self.blocks.mark(entry.start).is_compiled || self.shapes()?.before(entry.handler).is_some() {
                entries.push((entry.handler, self.blocks.reach(&mut self.asm, entry.handler, [Kind::Reference])));
                self.compile_pending()?;
            }
        }
        entries.extend(self.request.resume_at.and_then(|bci| Some((bci, self.blocks.label(bci)?))));
        entries.sort_unstable();
        entries.dedup();
        self.emit_slow_paths();

        let code = self.asm.finish();
        let place = |&(label, site)| BaselineSite { offset: code.offset(label), ..site };
        let sites = self.sites.iter().map(place).collect();
        let entries = entries.into_iter().map(|(bci, label)| (bci, code.offset(label))).collect();
        Ok(BaselineCode {
            machine: code.into_machine_code(self.notes),
            frame: self.frame,
            sites,
            entries,
            lists_locks: !self.pairs_monitors,
        })
    }

    /// The kinds in every frame, for the rare methods whose edges do not tell enough.
    pub fn shapes(&mut self) -> Result<&FrameShapes<'a>> {
        let shapes = match self.shapes.take() {
            Some(shapes) => shapes,
            None => FrameShapes::compute(self.body.code, self.body.pool, self.method.argument_kinds())?,
        };
        Ok(self.shapes.insert(shapes))
    }

    fn compile_pending(&mut self) -> Result {
        while let Some(start) = self.blocks.peek() {
            self.compile_block(start)?;
        }
        Ok(())
    }

    fn compile_block(&mut self, start: u32) -> Result {
        let (label, kinds) = self.blocks.entry(start);
        self.stack.reset(kinds, |slot| self.frame.operand(slot));
        self.asm.bind(label);
        self.non_null_locals = u64::from(!self.method.is_static() && !self.blocks.writes_first_local);
        self.stream.seek(start);
        while let Some(instruction) = self.stream.next() {
            self.stack.release_registers();
            self.enter_instruction();
            let mark = *self.blocks.mark(self.bci);
            if mark.is_omitted {
                self.call_routine(Routine::Complete, [None; 2], BaselineSiteKind::Routine, self.stack.depth());
                return Ok(());
            }
            if mark.is_loop_header {
                self.loop_header();
            }
            self.compile_instruction(instruction)?;
            if !instruction.falls_through() {
                return Ok(());
            }
            let next = self.stream.next_bci();
            if self.blocks.mark(next).starts_block {
                self.goto(next);
                return Ok(());
            }
        }
        // Verified code cannot run off its end.
        self.asm.emit(Code::Ud2, ());
        Ok(())
    }

    /// Moves on to the instruction that the stream last gave.
    #[inline]
    pub fn enter_instruction(&mut self) {
        self.bci = self.stream.bci();
        self.blocks.mark(self.bci).is_compiled = true;
        if self.request.notes {
            let position = Position { method: self.request.method, bci: self.bci };
            self.notes.push((self.asm.here(), Note::Position(position)));
        }
    }

    #[inline(always)]
    fn compile_instruction(&mut self, instruction: Instruction<'a>) -> Result {
        use Instruction::*;
        match instruction {
            Nop => {}
            Constant(literal) => self.push_literal(literal),
            LoadConstant(index) => self.load_constant(index)?,
            Load(kind, slot) => self.load_local(kind, slot),
            Store(_, slot) => self.store_local(slot),
            Increment(slot, by) => {
                let local = self.frame.local(slot.into(), Kind::Int);
                self.store_copies_of(local);
                self.asm.alu(Alu::Add, Width::W32, Mem::stack(local), by);
            }
            ArrayLoad(kind) => self.load_element(kind),
            ArrayStore(kind) => self.store_element(kind),
            ArrayLength => self.array_length(),
            Stack(operation) => self.shuffle(operation),
            Arithmetic(operation, kind) => self.arithmetic(operation, kind),
            Negate(kind) => self.negate(kind),
            Convert(from, to) => self.convert(from, to),
            Compare(kind, unordered) => self.ordering(kind, unordered),
            If(condition, target) => self.conditional_jump(condition, target),
            Goto(target) => self.goto(target),
            Switch(switch) => self.switch(switch),
            Jsr(target) => {
                self.push_literal(Literal::Int(self.stream.next_bci() as i32));
                self.goto(target);
            }
            Ret(slot) => self.return_from_subroutine(slot)?,
            Return(kind) => self.return_from_method(kind),
            Throw => self.throw(),
            GetStatic(index) => self.get_field(index, true)?,
            PutStatic(index) => self.put_field(index, true)?,
            GetField(index) => self.get_field(index, false)?,
            PutField(index) => self.put_field(index, false)?,
            Invoke(kind, index) => self.invoke(kind, index)?,
            New(_) => self.new_instance(),
            NewArray(element) => self.new_primitive_array(element),
            NewReferenceArray(index) => self.new_reference_array(index)?,
            NewMultiArray(_, dimensions) => self.new_multi_array(dimensions),
            CheckCast(_) => self.check_cast(),
            InstanceOf(_) => self.instance_of(),
            MonitorEnter => self.monitor(true),
            MonitorExit => self.monitor(false),
        }
        Ok(())
    }

    pub fn push_literal(&mut self, literal: Literal) {
        let bits = match literal {
            Literal::Null => 0,
            Literal::Int(value) => value.into(),
            Literal::Long(value) => value,
            Literal::Float(value) => value.to_bits().into(),
            Literal::Double(value) => value.to_bits() as i64,
        };
        self.push(literal.kind(), Place::Constant(bits));
    }

    fn load_local(&mut self, kind: Kind, slot: u16) {
        let local = self.frame.local(slot.into(), kind);
        let known = if self.non_null_locals & self.non_null_bit(local) != 0 { Known::NonNull } else { Known::Nothing };
        self.push_value(Value { kind, place: Place::Frame(local), known });
    }

    /// The value's own kind picks the slot, since `astore` also takes return addresses.
    fn store_local(&mut self, slot: u16) {
        let value = self.pop();
        let local = self.frame.local(slot.into(), value.kind);
        self.store_copies_of(local);
        self.write(value.kind, Mem::stack(local), value);
        let bit = self.non_null_bit(local);
        self.non_null_locals = self.non_null_locals & !bit | if value.is_non_null() { bit } else { 0 };
    }

    /// The bit of `non_null_locals` for a frame offset, or zero.
    fn non_null_bit(&self, offset: u32) -> u64 {
        1u64.checked_shl(offset.wrapping_sub(self.frame.local(0, Kind::Reference)) / 8).unwrap_or(0)
    }

    /// Remembers that a value has passed a null check, if it is a local's.
    pub fn learn_non_null(&mut self, value: Value) {
        if let Place::Frame(offset) = value.place {
            self.non_null_locals |= self.non_null_bit(offset);
        }
    }

    /// Whether an instruction that needs this class initialized may go without a check. A thread that runs a static
    /// method has already passed the check for that method's class.
    pub fn may_use(&self, class: ClassId) -> bool {
        (class == self.method.holder && self.method.is_static()) || self.host.is_initialized(class)
    }

    /// The metadata offset of the current instruction's cell, or of its profile if it has no cell.
    pub fn data(&mut self) -> u32 {
        self.request.data + self.blocks.mark(self.bci).data
    }

    /// Records a return address of the current instruction.
    pub fn site(&mut self, return_address: Label, kind: BaselineSiteKind, operands: u32) {
        self.sites.push((return_address, BaselineSite { offset: 0, bci: self.bci, operands: operands as u16, kind }));
    }

    #[inline]
    pub fn comment(&mut self, text: &str) {
        if self.request.notes {
            self.notes.push((self.asm.here(), Note::Comment(text.into())));
        }
    }
}
