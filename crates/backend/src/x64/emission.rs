//! Writes the machine code of an allocated program. Slow paths follow all the blocks.

mod arithmetic;
mod conditions;
mod control;
mod objects;
mod raw;
mod runtime;
mod sites;
mod vectors;

use sunda_ir::{BlockId, ControlFlow, StructuredGraph, Table};
use sunda_meta::convention::Location;
use sunda_meta::{Constant, Kind, MachineCode, Note, OptimizeRequest, OptimizedCode, ReferenceStore, Routine, layout};
use sunda_x64::{Assembler, BASE, Gpr, Label, Mem, Operand, Width, Xmm};

use crate::lir::registers::SCRATCH;
use crate::lir::{self, Class, Instruction, Opcode, Program, indices};
use crate::regalloc::Allocation;
use crate::x64::framing::{Framing, StackCheck};
use sites::Sites;

type SlowPath<'a, 'h> = Box<dyn FnOnce(&mut Emitter<'a, 'h>) + 'a>;

struct Emitter<'a, 'h> {
    asm: Assembler,
    graph: &'a StructuredGraph<'h>,
    flow: &'a ControlFlow,
    program: &'a Program,
    allocation: &'a Allocation,
    framing: &'a Framing,
    frame_bytes: u32,
    /// Whether the code being written runs without the frame.
    is_bare: bool,
    /// Whether it takes a lock, which suggests that other threads store where it does.
    has_locks: bool,
    /// For a block without code, the one that it leads to; else itself.
    targets: Table<BlockId, BlockId>,
    labels: Table<BlockId, Label>,
    block: BlockId,
    /// The label of the block that comes next in the code.
    following: Option<Label>,
    /// The instruction being written.
    index: usize,
    slow_paths: Vec<(Label, usize, bool, SlowPath<'a, 'h>)>,
    sites: Sites,
    notes: Option<Vec<(Label, Note)>>,
}

pub fn emit(
    graph: &StructuredGraph<'_>,
    flow: &ControlFlow,
    program: &Program,
    allocation: &Allocation,
    request: &OptimizeRequest,
) -> OptimizedCode {
    let mut asm = Assembler::with_capacity(request.cpu, 8 * program.instructions.len());
    let labels = program.blocks.ids().map(|_| asm.label()).collect();
    let framing = Framing::new(graph, flow, program, allocation, request);
    let mut emitter = Emitter {
        asm,
        graph,
        program,
        allocation,
        framing: &framing,
        frame_bytes: framing.bytes,
        is_bare: false,
        has_locks: (program.instructions.iter())
            .any(|instruction| instruction.opcode == Opcode::Node && graph.op(instruction.node) == sunda_ir::Op::Lock),
        flow,
        targets: program.blocks.ids().collect(),
        labels,
        block: graph.entry(),
        following: None,
        index: 0,
        slow_paths: Vec::new(),
        sites: Sites::new(program),
        notes: request.notes.then(Vec::new),
    };
    emitter.blocks();
    while !emitter.slow_paths.is_empty() {
        for (label, index, is_bare, write) in std::mem::take(&mut emitter.slow_paths) {
            emitter.asm.bind(label);
            (emitter.index, emitter.is_bare) = (index, is_bare);
            emitter.note(|emitter| Note::Comment(format!("slow path of {}", graph.label(emitter.instruction().node))));
            emitter.note(Emitter::instruction_note);
            write(&mut emitter);
        }
    }

    let assembled = emitter.asm.finish();
    let safepoints = emitter.sites.finish(&assembled);
    let notes = emitter.notes.into_iter().flatten().map(|(label, note)| (assembled.offset(label), note)).collect();
    OptimizedCode {
        machine: MachineCode { instruction_bytes: assembled.instruction_bytes, bytes: assembled.bytes, notes },
        frame_bytes: emitter.frame_bytes,
        stack_bytes: framing.stack_bytes,
        safepoints,
        assumptions: graph.assumptions.clone(),
        bytecode_bytes: graph.bytecode_bytes,
    }
}

impl<'a, 'h> Emitter<'a, 'h> {
    fn check_stack(&mut self) {
        let (method, stack_bytes) = (self.graph.method, self.framing.stack_bytes);
        let slow = self.slow_path(move |emitter| emitter.asm.enter_runtime(Routine::Enter, method, stack_bytes));
        self.asm.check_stack(stack_bytes, slow);
    }

    fn prologue(&mut self, block: BlockId) {
        let starts_frame = self.framing.starts_in(self.program, block);
        match self.framing.check {
            StackCheck::AtEntry if block == self.graph.entry() => self.check_stack(),
            StackCheck::WithFrame if starts_frame => self.check_stack(),
            _ => {}
        }
        self.asm.push_frame(if starts_frame { self.frame_bytes } else { 0 });
    }

    /// How much of the frame the code being written lacks.
    fn missing_bytes(&self) -> u32 {
        if self.is_bare { self.frame_bytes } else { 0 }
    }

    fn blocks(&mut self) {
        let (flow, program, allocation, framing) = (self.flow, self.program, self.allocation, self.framing);
        let is_empty = |block: BlockId| {
            let (edges, edge) = (&program.blocks[block], &allocation.edges[block]);
            matches!(program.instructions(block), [only] if only.opcode == Opcode::Jump)
                && allocation.instructions[edges.instructions.start as usize].moves.is_empty()
                && edge.moves.is_empty()
                && edge.constants.is_empty()
                && !framing.is_bare[block]
                && !framing.starts_in(program, block)
                && !flow.is_header(block)
        };
        for &block in flow.order.iter().rev().filter(|&&block| is_empty(block)) {
            self.targets[block] = self.targets[program.blocks[block].successors[0]];
            self.labels[block] = self.labels[self.targets[block]];
        }
        let mut order = crate::x64::layout::lay_out(self.graph, flow);
        order.retain(|&block| !is_empty(block));
        let mut is_aligned = Table::filled(flow.loops.len(), false);
        for (place, &block) in order.iter().enumerate() {
            self.following = order.get(place + 1).map(|&next| self.labels[next]);
            if let Some(id) = flow
                .loop_of(block)
                .some()
                .filter(|&id| flow.loops[id].is_innermost && flow.frequency(flow.loops[id].header) >= 2.0)
                && !std::mem::replace(&mut is_aligned[id], true)
            {
                self.asm.align(32, 31);
            }
            self.asm.bind(self.labels[block]);
            self.note(|_| {
                Note::Comment(format!("{block}{}", if flow.is_header(block) { ", loop header" } else { "" }))
            });
            (self.index, self.is_bare) = (program.blocks[block].instructions.start as usize, framing.is_bare[block]);
            self.prologue(block);
            self.write_block(block);
        }
    }

    fn write_block(&mut self, block: BlockId) {
        let (program, allocation, mut position) = (self.program, self.allocation, None);
        self.block = block;
        for index in indices(&program.blocks[block].instructions) {
            self.index = index;
            let here = self.graph.position_of(self.instruction().node);
            if position.replace(here) != Some(here) {
                self.note(|_| Note::Position(here));
            }
            self.note(Self::instruction_note);
            for step in &allocation.moves[indices(&allocation.instructions[index].moves)] {
                self.transfer(*step);
            }
            self.write_instruction();
        }
    }

    fn write_instruction(&mut self) {
        match self.instruction().opcode {
            Opcode::Parameter => {}
            Opcode::StackParameter(offset) => {
                self.asm.copy(self.width(), self.result(), Location::Stack(self.frame_bytes + 8 + offset), SCRATCH);
            }
            Opcode::Vector(vector) => self.vector(vector),
            Opcode::Store => self.store(),
            Opcode::SpareAddress => self.asm.lea(Width::W64, self.result_gpr(), Mem::routine_argument(3)),
            Opcode::Update(alu, width) => {
                let (memory, value) = (self.operand(0), self.operand(1));
                self.asm.alu(alu, width, memory, value);
            }
            Opcode::Set(test, expected) => self.set(test, expected),
            Opcode::Select(test) => self.select(test),
            Opcode::Guard(test, expected) => self.guard(test, expected),
            Opcode::Branch(test) => self.branch(test),
            Opcode::Jump => self.jump(),
            Opcode::Node => self.node(),
            opcode if self.class().is_vector() => self.floating(opcode),
            opcode => self.integer(opcode),
        }
    }

    fn instruction_note(&self) -> Note {
        Note::Instruction { index: self.index as u32, node: sunda_ir::Id::index(self.instruction().node) as u32 }
    }

    fn note(&mut self, make: impl FnOnce(&Self) -> Note) {
        if self.notes.is_some() {
            let note = (self.asm.here(), make(self));
            self.notes.get_or_insert_default().push(note);
        }
    }

    /// Code of the current instruction that is written later, and its label.
    fn slow_path(&mut self, write: impl FnOnce(&mut Self) + 'a) -> Label {
        let label = self.asm.label();
        self.slow_paths.push((label, self.index, self.is_bare, Box::new(write)));
        label
    }

    /// Writes a fast path that may jump to a slow one. Both go on from the end of the fast path.
    fn with_detour(&mut self, fast: impl FnOnce(&mut Self, Label), slow: impl FnOnce(&mut Self) + 'a) {
        let resume = self.asm.label();
        let detour = self.slow_path(move |emitter| {
            slow(emitter);
            emitter.asm.jump(resume);
        });
        fast(self, detour);
        self.asm.bind(resume);
    }

    fn instruction(&self) -> &'a Instruction {
        &self.program.instructions[self.index]
    }

    /// The instruction's own operands, and where each is.
    fn operands(&self) -> (&'a [lir::Operand], &'a [Location]) {
        let own = self.instruction().operands.start as usize..self.instruction().state as usize;
        (&self.program.operands[own.clone()], &self.allocation.operands[own])
    }

    fn class(&self) -> Class {
        self.program.classes[self.instruction().result]
    }

    fn width(&self) -> Width {
        self.class().width()
    }

    fn result(&self) -> Location {
        self.allocation.instructions[self.index].result.expect("the instruction has a result").location()
    }

    fn result_gpr(&self) -> Gpr {
        let Location::General(number) = self.result() else { unreachable!("the result is an integer") };
        Gpr(number)
    }

    fn result_xmm(&self) -> Xmm {
        let Location::Vector(number) = self.result() else { unreachable!("the result is floating-point") };
        Xmm(number)
    }

    fn gpr(&self, index: usize) -> Gpr {
        let Location::General(number) = self.operands().1[index] else { unreachable!("the operand needs a register") };
        Gpr(number)
    }

    fn xmm(&self, index: usize) -> Xmm {
        let Location::Vector(number) = self.operands().1[index] else { unreachable!("the operand needs a register") };
        Xmm(number)
    }

    fn operand(&mut self, index: usize) -> Operand {
        match self.operands().0[index] {
            lir::Operand::Constant(constant) => self.constant(constant),
            lir::Operand::Memory => self.memory().into(),
            _ => self.operands().1[index].into(),
        }
    }

    /// Whether reading an operand reads this register.
    fn reads(&self, index: usize, register: Gpr) -> bool {
        let (operands, locations) = self.operands();
        let places =
            if operands[index] == lir::Operand::Memory { operands.len() - 2..operands.len() } else { index..index + 1 };
        locations[places].contains(&Location::General(register.0))
    }

    fn memory(&self) -> Mem {
        let addressing = self.instruction().addressing.expect("the instruction has a memory operand");
        let (operands, displacement) = (self.operands().0, addressing.displacement);
        let [base, index] =
            [2, 1].map(|back| operands[operands.len() - back].value().map(|_| self.gpr(operands.len() - back)));
        match (base.or(addressing.in_heap.then_some(BASE)), index, addressing.scale.into()) {
            (Some(base), Some(index), scale) => Mem::indexed(base, index, scale, displacement),
            (Some(base), None, _) => Mem::at(base, displacement),
            (None, Some(index), 2) => Mem::indexed(index, index, 1, displacement),
            (None, Some(index), scale) => Mem::scaled(index, scale, displacement),
            (None, None, _) => unreachable!("an address has a register"),
        }
    }

    /// An immediate of at most 32 bits, or memory that holds the constant.
    fn constant(&mut self, constant: Constant) -> Operand {
        match constant {
            Constant::Int(value) => value.into(),
            Constant::Long(value) if i32::try_from(value).is_ok() => value.into(),
            Constant::Long(value) => self.asm.constant(&value.to_le_bytes()).into(),
            Constant::Float(bits) => self.asm.constant(&bits.to_le_bytes()).into(),
            Constant::Double(bits) => self.asm.constant(&bits.to_le_bytes()).into(),
            Constant::Null => 0.into(),
            Constant::Mirror(class) => self.graph.host.class(class).mirror.into(),
            Constant::Object(object) => Mem::at(BASE, layout::constant_slot(object)).into(),
        }
    }

    /// Leaves the flags alone, unless `may_clear` allows the short way to zero.
    fn load_constant(&mut self, to: Operand, constant: Constant, may_clear: bool) {
        let width = Width::of(sunda_ir::arithmetic::kind_of(constant));
        let from = match constant {
            Constant::Long(value) => value.into(),
            Constant::Float(bits) => bits.into(),
            Constant::Double(bits) => (bits as i64).into(),
            _ => self.constant(constant),
        };
        match (to, from) {
            (Operand::Xmm(to), Operand::Imm(bits)) => self.asm.float_constant(width, to, bits as u64),
            (Operand::Gpr(to), Operand::Imm(0)) if may_clear => self.asm.zero(to),
            (Operand::Mem(to), Operand::Mem(from)) => self.asm.copy_memory(width, to, from, SCRATCH),
            (Operand::Mem(_), Operand::Imm(bits)) if width == Width::W64 && i32::try_from(bits).is_err() => {
                self.asm.mov(width, SCRATCH, from);
                self.asm.mov(width, to, SCRATCH);
            }
            _ => self.asm.mov(width, to, from),
        }
    }

    /// Copies an operand of this width to a register or to memory, and leaves the flags alone.
    fn copy_operand(&mut self, width: Width, to: impl Into<Operand>, index: usize) {
        let to = to.into();
        if let lir::Operand::Constant(constant) = self.operands().0[index] {
            return self.load_constant(to, constant, false);
        }
        match (to, self.operand(index)) {
            (to, from) if to == from => {}
            (Operand::Mem(to), Operand::Mem(from)) => self.asm.copy_memory(width, to, from, SCRATCH),
            (Operand::Xmm(_), from) => {
                self.asm.load(if width == Width::W32 { Kind::Float } else { Kind::Double }, to, from)
            }
            (to, from) => self.asm.mov(width, to, from),
        }
    }

    fn write_barrier(&mut self, slot: Mem, is_contended: bool) {
        let store = ReferenceStore { is_contended, ..Default::default() };
        self.asm.write_barrier(self.graph.host.barrier_set().select_write_barrier(store), slot, SCRATCH);
    }

    fn store(&mut self) {
        let (access, has_barrier) = match self.graph.op(self.instruction().node) {
            sunda_ir::Op::Store { access, has_barrier } => (access, has_barrier),
            sunda_ir::Op::StoreIf { access, .. } => (access, false),
            op => unreachable!("{op:?} is no store"),
        };
        let (memory, value) = (self.memory(), self.operand(1));
        self.asm.store(access.kind, memory, value);
        if has_barrier {
            self.write_barrier(memory, access.volatile || self.has_locks);
        }
        if access.volatile {
            self.asm.store_load_fence();
        }
    }
}
