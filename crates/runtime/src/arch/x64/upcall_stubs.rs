//! The machine code through which C calls Rust with arguments of any signature.

use std::arch::naked_asm;
use std::mem::offset_of;

use sunda_meta::CpuLevel;
use sunda_meta::convention::Location;
use sunda_x64::{Assembler, Code, R10, R11};

/// The registers and the stack of a call by the System V ABI.
#[repr(C)]
pub struct UpcallFrame {
    general: [u64; 16],
    vectors: [u64; 8],
    stack: *mut u8,
}

impl UpcallFrame {
    /// The address of an argument, or of a register of the result.
    pub fn locate(&mut self, location: Location) -> *mut u64 {
        match location {
            Location::General(register) => &raw mut self.general[usize::from(register)],
            Location::Vector(register) => &raw mut self.vectors[usize::from(register)],
            Location::Stack(offset) => self.stack.wrapping_add(offset as usize).cast(),
        }
    }
}

/// A C function that calls `handler` with `context` and its own frame.
pub(crate) fn assemble_upcall_thunk<T>(
    cpu: CpuLevel,
    handler: extern "C" fn(&T, &mut UpcallFrame),
    context: &T,
) -> Vec<u8> {
    let mut asm = Assembler::new(cpu);
    asm.emit(Code::Mov_r64_imm64, (R10, std::ptr::from_ref(context) as i64));
    asm.emit(Code::Mov_r64_imm64, (R11, handler as usize as i64));
    asm.emit(Code::Mov_r64_imm64, (sunda_x64::RAX, call_handler as *const () as i64));
    asm.emit(Code::Jmp_rm64, sunda_x64::RAX);
    asm.finish().bytes
}

/// Calls `r11` with `r10` and the frame.
#[unsafe(naked)]
unsafe extern "C" fn call_handler() {
    naked_asm!(
        "sub rsp, {size}",
        "mov [rsp + 8], rcx",
        "mov [rsp + 16], rdx",
        "mov [rsp + 48], rsi",
        "mov [rsp + 56], rdi",
        "mov [rsp + 64], r8",
        "mov [rsp + 72], r9",
        r".irp n, 0,1,2,3,4,5,6,7
          movsd [rsp + {vectors} + 8 * \n], xmm\n
          .endr",
        "lea rax, [rsp + {size} + 8]",
        "mov [rsp + {stack}], rax",
        "mov rdi, r10",
        "mov rsi, rsp",
        "call r11",
        "mov rax, [rsp]",
        "mov rdx, [rsp + 16]",
        "movsd xmm0, [rsp + {vectors}]",
        "movsd xmm1, [rsp + {vectors} + 8]",
        "add rsp, {size}",
        "ret",
        size = const size_of::<UpcallFrame>(),
        vectors = const offset_of!(UpcallFrame, vectors),
        stack = const offset_of!(UpcallFrame, stack),
    )
}

const _: () = assert!(offset_of!(UpcallFrame, general) == 0 && size_of::<UpcallFrame>() % 16 == 8);
