//! The entries of methods without bytecode: thunks, and the leaves and linkers that run without a frame.
//!
//! A leaf or a linker has an ordinary native to fall back on, which is also what throws its exceptions.

use sunda_meta::convention::{self, INTEGER_ARGUMENTS, Location};
use sunda_meta::layout::METADATA;
use sunda_meta::{CpuLevel, Kind, MethodId, MethodInfo};
use sunda_x64::Condition::Equal;
use sunda_x64::Width::{W32, W64};
use sunda_x64::{Alu, Assembler, BASE, Code, Gpr, Label, Mem, R10, R11, RAX, THREAD};

use super::stubs;

const RECEIVER: Gpr = Gpr(INTEGER_ARGUMENTS[0]);

/// A C function that takes a [`Quick`](crate::Quick) and then the method's arguments, as machine code passes them.
#[derive(Clone, Copy, Debug)]
pub struct Leaf {
    function: *const (),
    may_decline: bool,
}

// SAFETY: it is the address of a function.
unsafe impl Send for Leaf {}
// SAFETY: likewise.
unsafe impl Sync for Leaf {}

impl Leaf {
    /// What a function that may decline returns to have the fallback run.
    pub const DECLINED: u64 = u64::MAX;

    /// # Safety
    /// The function keeps no reference after it returns. Its parameters are those of the methods that it is
    /// bound to, at most five of them not floating-point; none are if it may decline. An integer result fills 64 bits.
    pub const unsafe fn new(function: *const (), may_decline: bool) -> Self {
        Self { function, may_decline }
    }
}

/// A method that goes on to whichever method an argument leads to.
#[derive(Clone, Debug)]
pub struct Linker {
    /// The position of that argument, which is not null.
    pub argument: usize,
    /// The offsets of the reference fields to follow from it. The last is an `int` or `long` field with a [link](crate::Runtime::link_to).
    pub path: Vec<u32>,
    /// Whether the first argument is the target's receiver.
    pub has_receiver: bool,
}

/// Code that names a method in `eax`, as its own call sites would, and goes on to a stub.
pub(crate) fn assemble_thunk(method: MethodId, stub: u64) -> Vec<u8> {
    const MOV_EAX: &[u8] = &[0xb8];
    const MOV_R11: &[u8] = &[0x49, 0xbb];
    const JMP_R11: &[u8] = &[0x41, 0xff, 0xe3];
    [MOV_EAX, &method.0.to_le_bytes(), MOV_R11, &stub.to_le_bytes(), JMP_R11].concat()
}

fn assemble(method: MethodId, cpu: CpuLevel, fast_path: impl FnOnce(&mut Assembler, Label)) -> Vec<u8> {
    let mut asm = Assembler::new(cpu);
    let fallback = asm.label();
    fast_path(&mut asm, fallback);
    asm.bind(fallback);
    asm.mov(W32, RAX, method.0);
    asm.emit(Code::Mov_r64_imm64, (R11, stubs::native_call() as i64));
    asm.emit(Code::Jmp_rm64, R11);
    asm.finish().bytes
}

pub(crate) fn assemble_leaf(id: MethodId, method: &MethodInfo, cpu: CpuLevel, leaf: Leaf) -> Vec<u8> {
    let count = method.argument_kinds().filter(|kind| !kind.is_floating()).count().min(5);
    let registers = INTEGER_ARGUMENTS.map(Gpr);
    // An odd number, which aligns the stack for the call.
    let saved = &registers[..if leaf.may_decline { count | 1 } else { 0 }];
    assemble(id, cpu, |asm, fallback| {
        saved.iter().for_each(|&register| asm.emit(Code::Push_r64, register));
        (0..count).rev().for_each(|index| asm.mov(W64, registers[index + 1], registers[index]));
        asm.mov(W64, registers[0], THREAD);
        if asm.has_avx2() {
            asm.emit(Code::VEX_Vzeroupper, ());
        }
        asm.emit(Code::Mov_r64_imm64, (R11, leaf.function as i64));
        asm.emit(if leaf.may_decline { Code::Call_rm64 } else { Code::Jmp_rm64 }, R11);
        saved.iter().rev().for_each(|&register| asm.emit(Code::Pop_r64, register));
        asm.compare(W64, RAX, Leaf::DECLINED as i32);
        asm.jump_if(Equal, fallback);
        asm.emit(Code::Retnq, ());
    })
}

pub(crate) fn assemble_linker(id: MethodId, method: &MethodInfo, cpu: CpuLevel, linker: &Linker) -> Vec<u8> {
    let start = convention::arguments(method.argument_kinds()).nth(linker.argument);
    let word = |index: i32| Mem::indexed(BASE, R11, 1, METADATA + 4 * index);
    assemble(id, cpu, |asm, fallback| {
        match start {
            Some((Kind::Reference, Location::General(register))) => asm.mov(W32, R11, Gpr(register)),
            Some((Kind::Reference, Location::Stack(offset))) => asm.mov(W32, R11, Mem::stack(offset + 8)),
            _ => return,
        }
        linker.path.iter().for_each(|&offset| asm.mov(W32, R11, Mem::object(R11, offset as i32)));
        asm.zero(R10);
        if linker.has_receiver {
            asm.test(W32, RECEIVER, RECEIVER);
            asm.jump_if(Equal, fallback);
            asm.load_class_word(R10, RECEIVER);
            asm.alu(Alu::And, W32, R10, word(2));
        }
        asm.alu(Alu::Add, W32, R10, word(1));
        asm.mov(W32, RAX, word(0));
        asm.emit(Code::Jmp_rm64, Mem::record(R10, 0));
    })
}
