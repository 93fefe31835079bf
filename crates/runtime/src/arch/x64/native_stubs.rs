//! The stub through which both tiers call a C function, by JNI or as a foreign downcall, compiled for its signature.
//!
//! It builds an [`Exit`] itself, and changes the thread's state with plain stores. Rust runs only if the call has created
//! local references or an exception, returns an object, or ends during a safepoint.

use std::mem::offset_of;
use std::sync::atomic::AtomicU64;

use sunda_meta::convention::{self, FLOAT_ARGUMENTS, INTEGER_ARGUMENTS, Location};
use sunda_meta::layout::thread;
use sunda_meta::{CpuLevel, Kind, MethodId, MethodInfo};
use sunda_x64::Condition::{Equal, NotEqual};
use sunda_x64::Width::{W32, W64};
use sunda_x64::{Alu, Assembler, Code, Gpr, Mem, Move, R10, R11, R12, RAX, RDI, RSI, RSP, THREAD, Width, Xmm};

use super::{Exit, stubs};
use crate::Env;
use crate::values::NativeState;

/// The number of general registers that the System V ABI uses for arguments.
const C_INTEGER_ARGUMENTS: usize = 6;

/// Holds the function's address. It is no argument in either convention.
const TARGET: Gpr = R12;

/// How a method passes its parameters to a foreign function. Each index is that of a parameter. One that is an object
/// and the `long` after it stand for one address.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Downcall {
    /// The address of the function.
    pub target: usize,
    pub arguments: Vec<(usize, Location)>,
    /// The address at which `errno` is stored.
    pub errno_buffer: Option<usize>,
    /// The address of the buffer for `results`.
    pub result_buffer: Option<usize>,
    /// The offset in that buffer and the register of each part of the result.
    pub results: Vec<(u32, Location)>,
    /// The thread keeps running, so that collections wait for the function.
    pub is_critical: bool,
}

/// What the stub depends on besides the method.
pub(crate) struct NativeStubOptions {
    pub cpu: CpuLevel,
    /// The thread's state inside the function, and after it.
    pub states: [u8; 2],
    /// The return to Java needs a fence, because a safepoint requester has no `membarrier`.
    pub needs_fence: bool,
}

/// Where the value of one C argument comes from.
#[derive(Clone, Copy)]
enum Source {
    /// The `JNIEnv*`.
    Interface,
    /// A `jobject`: null, or the address of this slot, which the collector updates.
    Reference(Mem),
    Primitive(Kind, Mem),
    /// A primitive that is still in the register in which Java has passed it.
    Register(Kind, Location),
    /// An object or null, and an offset from it.
    Interior(Mem, Mem),
}

/// The System V locations of arguments of these kinds.
fn assign_c_locations(kinds: impl Iterator<Item = Kind>) -> Vec<Location> {
    let mut integers = INTEGER_ARGUMENTS[..C_INTEGER_ARGUMENTS].iter().map(|&register| Location::General(register));
    let mut floats = (0..FLOAT_ARGUMENTS).map(Location::Vector);
    let mut slots = (0..).map(|index| Location::Stack(8 * index));
    let assign = |kind: Kind| if kind.is_floating() { floats.next() } else { integers.next() }.or_else(|| slots.next());
    kinds.filter_map(assign).collect()
}

/// The stub's frame: outgoing arguments, then the exit, then the return address.
struct StubFrame {
    exit_offset: u32,
}

impl StubFrame {
    fn new(destinations: impl Iterator<Item = Location>) -> Self {
        let ends = destinations.map(|it| if let Location::Stack(offset) = it { offset as usize + 8 } else { 0 });
        let bytes = (ends.max().unwrap_or(0) + size_of::<Exit>() + 8).next_multiple_of(16) - 8;
        Self { exit_offset: (bytes - size_of::<Exit>()) as u32 }
    }

    fn get_bytes(&self) -> u32 {
        self.exit_offset + size_of::<Exit>() as u32
    }

    fn locate_field(&self, offset: usize) -> Mem {
        Mem::stack(self.exit_offset + offset as u32)
    }

    /// The slot for a location of the Java caller, where [`ExitRef::place`](super::ExitRef::place) has it.
    fn locate(&self, location: Location) -> Mem {
        match location {
            Location::General(register) => self.locate_field(offset_of!(Exit, general) + 8 * usize::from(register)),
            Location::Vector(register) => self.locate_field(offset_of!(Exit, vectors) + 64 * usize::from(register)),
            Location::Stack(offset) => Mem::stack(self.get_bytes() + 8 + offset),
        }
    }

    /// Stores an argument in its slot, unless it is on the stack already. Returns the slot.
    fn spill(&self, asm: &mut Assembler, (kind, location): (Kind, Location)) -> Mem {
        let slot = self.locate(location);
        match location {
            Location::General(register) => asm.mov(W64, slot, Gpr(register)),
            Location::Vector(register) => asm.store(kind, slot, Xmm(register)),
            Location::Stack(_) => {}
        }
        slot
    }

    fn locate_primitive(&self, (kind, location): (Kind, Location)) -> Source {
        match location {
            Location::Stack(_) => Source::Primitive(kind, self.locate(location)),
            _ => Source::Register(kind, location),
        }
    }

    /// Makes the exit the thread's newest. The arguments of `method` are roots from then on.
    fn link(&self, asm: &mut Assembler, method: MethodId) {
        // SAFETY: both types have eight bytes, and `Some` has no padding.
        let some_method = unsafe { std::mem::transmute::<Option<MethodId>, i64>(Some(method)) };
        asm.emit(Code::Mov_r64_imm64, (R10, some_method));
        asm.mov(W64, self.locate_field(offset_of!(Exit, callee)), R10);
        asm.mov(W64, self.locate_field(offset_of!(Exit, native)), R10);
        asm.mov(W64, R10, locate_in_thread(offset_of!(Env, exit)));
        asm.mov(W64, self.locate_field(offset_of!(Exit, previous)), R10);
        asm.lea(W64, R10, self.locate_field(0));
        asm.mov(W64, locate_in_thread(offset_of!(Env, exit)), R10);
    }

    fn unlink_and_pop(&self, asm: &mut Assembler) {
        asm.mov(W64, R10, self.locate_field(offset_of!(Exit, previous)));
        asm.mov(W64, locate_in_thread(offset_of!(Env, exit)), R10);
        asm.alu(Alu::Add, W64, RSP, self.get_bytes() as i32);
    }
}

fn locate_in_thread(offset: usize) -> Mem {
    Mem::thread(offset as i32)
}

fn emit_far_jump(asm: &mut Assembler, target: u64) {
    asm.emit(Code::Mov_r64_imm64, (R11, target as i64));
    asm.emit(Code::Jmp_rm64, R11);
}

/// Moves the registers first, since no other source depends on one.
fn emit_arguments(asm: &mut Assembler, arguments: &[(Source, Location)]) {
    let to_move = |&(source, to)| match source {
        Source::Register(kind, from) => Some(Move { to, from, tag: Width::of(kind) }),
        _ => None,
    };
    asm.parallel_move(&mut arguments.iter().filter_map(to_move).collect::<Vec<_>>(), R11, Xmm(15));
    arguments.iter().for_each(|&(source, destination)| emit_load(asm, source, destination));
}

/// Loads a source that is not a register. Uses `r10` and `r11`.
fn emit_load(asm: &mut Assembler, source: Source, destination: Location) {
    let register = match (destination, source) {
        (Location::Vector(register), Source::Primitive(kind, slot)) => return asm.load(kind, Xmm(register), slot),
        (Location::General(register), _) => Gpr(register),
        _ => R11,
    };
    match source {
        Source::Register(..) => return,
        Source::Interface => asm.lea(W64, register, locate_in_thread(offset_of!(Env, native))),
        Source::Primitive(kind, slot) => asm.mov(if kind.bytes() == 8 { W64 } else { W32 }, register, slot),
        Source::Interior(object, offset) => {
            asm.mov(W32, R10, object);
            asm.decode_reference(register, R10);
            asm.test(W32, R10, R10);
            asm.move_if(Equal, W64, register, R10);
            asm.alu(Alu::Add, W64, register, offset);
        }
        Source::Reference(slot) => {
            asm.mov(W32, R10, slot);
            asm.lea(W64, register, slot);
            asm.test(W32, R10, R10);
            asm.move_if(Equal, W64, register, R10);
        }
    }
    if let Location::Stack(offset) = destination {
        asm.mov(W64, Mem::stack(offset), register);
    }
}

/// C leaves the upper bits of a result undefined, and any byte but zero is `true`.
fn emit_widening(asm: &mut Assembler, result: Kind) {
    match result {
        Kind::Boolean => {
            asm.load(result, RAX, RAX);
            asm.test(W32, RAX, RAX);
            asm.set_if(NotEqual, RAX);
        }
        Kind::Byte | Kind::Char | Kind::Short => asm.load(result, RAX, RAX),
        Kind::Int => asm.mov(W32, RAX, RAX),
        _ => {}
    }
}

/// `function` holds the function's address, or zero while it must be looked up, and lives as long as the method.
/// `mirror` is the reference of the holder's mirror, which never moves.
pub(crate) fn assemble_jni_stub(
    id: MethodId,
    method: &MethodInfo,
    function: &AtomicU64,
    mirror: u32,
    options: &NativeStubOptions,
) -> Vec<u8> {
    let implicit_kinds = std::iter::repeat_n(Kind::Reference, 1 + usize::from(method.is_static()));
    let destinations = assign_c_locations(implicit_kinds.chain(method.argument_kinds()));
    let frame = StubFrame::new(destinations.iter().copied());
    let mut asm = Assembler::new(options.cpu);
    let unresolved = asm.label();
    asm.emit(Code::Mov_r64_imm64, (TARGET, function.as_ptr() as i64));
    asm.mov(W64, TARGET, Mem::at(TARGET, 0));
    asm.test(W64, TARGET, TARGET);
    asm.jump_if(Equal, unresolved);
    asm.push_frame(frame.get_bytes());
    let mut sources = vec![Source::Interface];
    if method.is_static() {
        let slot = frame.locate(Location::General(R10.0));
        asm.mov(W32, slot, mirror);
        sources.push(Source::Reference(slot));
    }
    sources.extend(convention::arguments(method.argument_kinds()).map(|argument| match argument.0 {
        Kind::Reference => Source::Reference(frame.spill(&mut asm, argument)),
        _ => frame.locate_primitive(argument),
    }));
    emit_arguments(&mut asm, &sources.into_iter().zip(destinations).collect::<Vec<_>>());
    emit_call(&mut asm, &frame, id, method.signature.result, options, |_| {});
    asm.bind(unresolved);
    asm.mov(W32, RAX, id.0);
    emit_far_jump(&mut asm, stubs::native_call());
    asm.finish().bytes
}

pub(crate) fn assemble_downcall_stub(
    id: MethodId,
    method: &MethodInfo,
    downcall: &Downcall,
    options: &NativeStubOptions,
) -> Vec<u8> {
    let frame = StubFrame::new(downcall.arguments.iter().map(|&(_, location)| location));
    let mut asm = Assembler::new(options.cpu);
    asm.push_frame(frame.get_bytes());
    let parameters: Vec<_> = convention::arguments(method.argument_kinds()).collect();
    let mut prepare = |index: usize, is_needed_after_call: bool| match parameters[index] {
        object @ (Kind::Reference, _) => {
            Source::Interior(frame.spill(&mut asm, object), frame.spill(&mut asm, parameters[index + 1]))
        }
        parameter if is_needed_after_call => Source::Primitive(parameter.0, frame.spill(&mut asm, parameter)),
        parameter => frame.locate_primitive(parameter),
    };
    let [errno_buffer, result_buffer] =
        [downcall.errno_buffer, downcall.result_buffer].map(|index| index.map(|index| prepare(index, true)));
    let arguments = downcall.arguments.iter().copied().chain([(downcall.target, Location::General(TARGET.0))]);
    let arguments: Vec<_> = arguments.map(|(index, destination)| (prepare(index, false), destination)).collect();
    emit_arguments(&mut asm, &arguments);
    let save_outputs = |asm: &mut Assembler| {
        if let Some(buffer) = errno_buffer {
            emit_load(asm, buffer, Location::General(R11.0));
            asm.mov(W64, R10, locate_in_thread(offset_of!(Env, native) + offset_of!(NativeState, errno)));
            asm.mov(W32, R10, Mem::at(R10, 0));
            asm.mov(W32, Mem::at(R11, 0), R10);
        }
        if let Some(buffer) = result_buffer {
            emit_load(asm, buffer, Location::General(R11.0));
            for &(offset, location) in &downcall.results {
                match location {
                    Location::Vector(register) => asm.store(Kind::Double, Mem::at(R11, offset as i32), Xmm(register)),
                    Location::General(register) => asm.mov(W64, Mem::at(R11, offset as i32), Gpr(register)),
                    Location::Stack(_) => unreachable!("a result is in a register"),
                }
            }
        }
    };
    if downcall.is_critical {
        emit_c_call(&mut asm);
        save_outputs(&mut asm);
        emit_widening(&mut asm, method.signature.result);
        asm.pop_frame_and_return(frame.get_bytes());
    } else {
        emit_call(&mut asm, &frame, id, method.signature.result, options, save_outputs);
    }
    asm.finish().bytes
}

fn emit_c_call(asm: &mut Assembler) {
    if asm.has_avx2() {
        asm.emit(Code::VEX_Vzeroupper, ());
    }
    asm.emit(Code::Call_rm64, TARGET);
}

/// Calls [`TARGET`] outside the runtime, and returns to Java. `save_outputs` follows the call at once.
fn emit_call(
    asm: &mut Assembler,
    frame: &StubFrame,
    id: MethodId,
    result: Kind,
    options: &NativeStubOptions,
    save_outputs: impl FnOnce(&mut Assembler),
) {
    let state = locate_in_thread(offset_of!(Env, state));
    let [slow_path, thrown, done] = [(); 3].map(|()| asm.label());
    frame.link(asm, id);
    asm.store(Kind::Byte, state, i32::from(options.states[0]));
    emit_c_call(asm);
    save_outputs(asm);
    asm.store(Kind::Byte, state, i32::from(options.states[1]));
    if options.needs_fence {
        asm.store_load_fence();
    }
    emit_widening(asm, result);
    if result == Kind::Reference {
        asm.jump(slow_path);
    } else {
        asm.compare(W64, Mem::thread(thread::STACK_LIMIT), -1);
        asm.jump_if(Equal, slow_path);
        asm.lea(W64, R10, frame.locate_field(0));
        asm.compare(W64, R10, locate_in_thread(offset_of!(Env, native) + offset_of!(NativeState, owner)));
        asm.jump_if(Equal, slow_path);
    }
    asm.bind(done);
    frame.unlink_and_pop(asm);
    asm.emit(Code::Retnq, ());

    asm.bind(slow_path);
    // No argument is in this slot, so a collection that is still running does not touch it.
    let result_slot = frame.locate(Location::General(RAX.0));
    if result.is_floating() {
        asm.store(result, result_slot, Xmm(0));
    } else {
        asm.mov(W64, result_slot, RAX);
    }
    asm.mov(W64, RDI, THREAD);
    asm.mov(W32, RSI, u32::from(result == Kind::Reference));
    asm.emit(Code::Mov_r64_imm64, (R11, Env::complete_native_call as *const () as i64));
    asm.emit(Code::Call_rm64, R11);
    asm.test(W32, RAX, RAX);
    asm.jump_if(Equal, thrown);
    if result.is_floating() {
        asm.load(result, Xmm(0), result_slot);
    } else {
        asm.mov(W64, RAX, result_slot);
    }
    asm.jump(done);

    asm.bind(thrown);
    frame.unlink_and_pop(asm);
    emit_far_jump(asm, stubs::get_native_throw());
}
