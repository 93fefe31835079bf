//! The machine code between Java and Rust. It finds everything through the two pinned registers, so one copy,
//! assembled with the library, serves every runtime, and starting one generates nothing.

use std::arch::{asm, naked_asm};
use std::mem::offset_of;

use sunda_meta::layout::{self, METADATA, record, thread};
use sunda_meta::{CpuLevel, Routine, convention};

use super::{Exit, Service, Transfer};
use crate::Env;

const TRANSFER: usize = offset_of!(Env, transfer);

/// The metadata offset of a cell that calls by the selector in `eax`, whatever the receiver. It follows the routines.
pub(crate) const SELECTOR_CALL_CELL: u32 = layout::ENTRY_CELLS - 8;
/// The metadata offset of a word that holds that of the selector buckets.
pub(crate) const SELECTOR_BUCKETS: u32 = layout::ENTRY_CELLS - 16;

// The hash table of selectors, which [`interface_miss`] searches.
pub(crate) const BUCKET_BITS: u32 = 12;
pub(crate) const SELECTOR_FACTOR: u32 = 0x0001_0dcd;
pub(crate) const HASH_FACTOR: u32 = 0x61c8_8647;

// A link of a bucket's chain starts, like the bucket itself, with the metadata offset of the next link.
pub(crate) const LINK_CLASS: u32 = 4;
pub(crate) const LINK_SELECTOR: u32 = 8;
pub(crate) const LINK_ENTRY: u32 = 16;
pub(crate) const LINK_BYTES: u32 = 24;

/// In a record: the metadata offset of the class words of all its secondary supertypes, ended by zero.
pub(crate) const SECONDARY_LIST: i32 = record::PRIVATE;

/// Defines a stub that saves registers in an [`Exit`], calls [`Env::serve`], restores them and continues as it says.
macro_rules! exit_stub {
    ($(#[$doc:meta])* $name:ident, save: [$($save:literal,)*], restore: [$($restore:literal,)*] $(, $($operand:tt)*)?) => {
        $(#[$doc])*
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                "sub rsp, {size}",
                "mov [rsp + {general} + 0], rax",
                "mov [rsp + {general} + 8], rcx",
                "mov [rsp + {general} + 16], rdx",
                "mov [rsp + {general} + 24], rbx",
                "mov [rsp + {general} + 40], rbp",
                "mov [rsp + {general} + 48], rsi",
                "mov [rsp + {general} + 56], rdi",
                r".irp n, 8, 9, 10, 11, 12, 13",
                r"mov [rsp + {general} + 8 * \n], r\n",
                ".endr",
                $($save,)*
                "mov rdi, r15",
                "mov rsi, rsp",
                "mov rbx, rsp",
                "and rsp, -16",
                "call {serve}",
                "mov rsp, rbx",
                $($restore,)*
                "test al, al",
                "mov rax, [rsp + {general} + 0]",
                "mov rcx, [rsp + {general} + 8]",
                "mov rdx, [rsp + {general} + 16]",
                "mov rbx, [rsp + {general} + 24]",
                "mov rbp, [rsp + {general} + 40]",
                "mov rsi, [rsp + {general} + 48]",
                "mov rdi, [rsp + {general} + 56]",
                r".irp n, 8, 9, 10, 11, 12, 13",
                r"mov r\n, [rsp + {general} + 8 * \n]",
                ".endr",
                "jnz 9f",
                "add rsp, {size}",
                "ret",
                "9:",
                "mov rsp, [r15 + {stack_pointer}]",
                "jmp [r15 + {target}]",
                size = const size_of::<Exit>(),
                general = const offset_of!(Exit, general),
                serve = sym Env::serve,
                cpu = const offset_of!(Env, cpu),
                avx2 = const CpuLevel::Avx2 as u8,
                stack_pointer = const TRANSFER + offset_of!(Transfer, stack_pointer),
                target = const TRANSFER + offset_of!(Transfer, target),
                $($($operand)*)?
            )
        }
    };
}

const _: () = assert!(offset_of!(Exit, vectors) == 0);

exit_stub! {
    /// For routines, which preserve every register at its full width.
    exit_preserving_all,
    save: [
        "cmp byte ptr [r15 + {cpu}], {avx2}",
        "jb 3f",
        "je 2f",
        r".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
          vmovups [rsp + 64 * \n], zmm\n
          .endr
          .irp n, 0,1,2,3,4,5,6,7
          kmovq [rsp + {masks} + 8 * \n], k\n
          .endr",
        "vzeroupper",
        "jmp 4f",
        r"2: .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
          vmovups [rsp + 64 * \n], ymm\n
          .endr",
        "vzeroupper",
        "jmp 4f",
        r"3: .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
          movups [rsp + 64 * \n], xmm\n
          .endr",
        "4:",
    ],
    restore: [
        "cmp byte ptr [r15 + {cpu}], {avx2}",
        "jb 6f",
        "je 5f",
        r".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
          vmovups zmm\n, [rsp + 64 * \n]
          .endr
          .irp n, 0,1,2,3,4,5,6,7
          kmovq k\n, [rsp + {masks} + 8 * \n]
          .endr",
        "jmp 7f",
        r"5: .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
          vmovups ymm\n, [rsp + 64 * \n]
          .endr",
        "jmp 7f",
        r"6: .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
          movups xmm\n, [rsp + 64 * \n]
          .endr",
        "7:",
    ],
    masks = const offset_of!(Exit, masks),
}

exit_stub! {
    /// For calls, at which only the arguments are live.
    exit_preserving_arguments,
    save: [
        "cmp byte ptr [r15 + {cpu}], {avx2}",
        "jb 2f",
        "vzeroupper",
        r"2: .irp n, 0,1,2,3,4,5,6,7
          movsd [rsp + 64 * \n], xmm\n
          .endr",
    ],
    restore: [
        r".irp n, 0,1,2,3,4,5,6,7
          movsd xmm\n, [rsp + 64 * \n]
          .endr",
    ]
}

const SERVICE: usize = TRANSFER + offset_of!(Transfer, service);

#[unsafe(naked)]
unsafe extern "C" fn routine_entry<const NUMBER: u8>() {
    naked_asm!("mov byte ptr [r15 + {}], {}", "jmp {}", const SERVICE, const NUMBER, sym exit_preserving_all)
}

#[unsafe(naked)]
unsafe extern "C" fn call_entry<const NUMBER: u8>() {
    naked_asm!("mov byte ptr [r15 + {}], {}", "jmp {}", const SERVICE, const NUMBER, sym exit_preserving_arguments)
}

/// Returned to in place of invalid code. It makes the stack look as if that code had called it.
#[unsafe(naked)]
unsafe extern "C" fn redirected_return() {
    naked_asm!("call {}", sym routine_entry::<{ Service::REDIRECTED }>)
}

/// `rsi`, `rdi` and `rcx` are set for the copy.
#[unsafe(naked)]
unsafe extern "C" fn copy_frames_and_jump() {
    naked_asm!("rep movsq", "jmp [r15 + {}]", const TRANSFER + offset_of!(Transfer, target_after_copy))
}

/// Returns the exception to a call that listens. A redirected return address does not lead to a listener.
#[unsafe(naked)]
unsafe extern "C" fn throw() {
    naked_asm!(
        "mov r10, [rsp]",
        "movabs r11, {listener}",
        "cmp [r10], r11",
        "jne {unwind}",
        "mov eax, [r15 + {arguments}]",
        "mov [r15 + {result}], rax",
        "mov byte ptr [r15 + {thrown}], 1",
        "ret",
        listener = const u64::from_le_bytes(convention::LISTENER),
        arguments = const thread::ARGUMENTS,
        result = const thread::RESULT,
        thrown = const thread::THROWN,
        unwind = sym call_entry::<{ Routine::Throw.index() as u8 }>,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn is_subtype() {
    naked_asm!(
        "push rax",
        "push rcx",
        "mov eax, [r15 + {arguments}]",
        "mov eax, [r14 + rax + {list}]",
        "2:",
        "mov ecx, [r14 + rax + {metadata}]",
        "add eax, 4",
        "jrcxz 3f",
        "cmp ecx, [r15 + {arguments} + 8]",
        "jne 2b",
        "mov ecx, 1",
        "3:",
        "mov [r15 + {result}], rcx",
        "pop rcx",
        "pop rax",
        "ret",
        arguments = const thread::ARGUMENTS,
        result = const thread::RESULT,
        list = const METADATA + SECONDARY_LIST,
        metadata = const METADATA,
    )
}

/// Calls by the selector in `eax` on the class in `r10d`, through the chained hash table of selectors.
#[unsafe(naked)]
unsafe extern "C" fn interface_miss() {
    naked_asm!(
        "imul r11d, eax, {selector_factor}",
        "add r11d, r10d",
        "imul r11d, r11d, {hash_factor}",
        "shr r11d, {shift}",
        "shl r11d, 2",
        "add r11d, [r14 + {buckets}]",
        "2:",
        "mov r11d, [r14 + r11 + {metadata}]",
        "test r11d, r11d",
        "jz {slow}",
        "cmp r10d, [r14 + r11 + {metadata} + {class}]",
        "jne 2b",
        "cmp eax, [r14 + r11 + {metadata} + {selector}]",
        "jne 2b",
        "jmp [r14 + r11 + {metadata} + {entry}]",
        selector_factor = const SELECTOR_FACTOR,
        hash_factor = const HASH_FACTOR,
        shift = const 32 - BUCKET_BITS,
        buckets = const layout::metadata(SELECTOR_BUCKETS),
        metadata = const METADATA,
        class = const LINK_CLASS,
        selector = const LINK_SELECTOR,
        entry = const LINK_ENTRY,
        slow = sym call_entry::<{ Routine::InterfaceMiss.index() as u8 }>,
    )
}

/// Calls by the selector in `eax` on the receiver, which is not null.
#[unsafe(naked)]
unsafe extern "C" fn selector_call() {
    naked_asm!(
        "mov r10d, [r14 + 8 * rdi]",
        "mov r11d, eax",
        "and r11d, {mask}",
        "lea r12d, [r10 + 4 * r11]",
        "cmp eax, [r14 + r12 + {selectors}]",
        "jne {miss}",
        "lea r12d, [r10 + 8 * r11]",
        "jmp [r14 + r12 + {entries}]",
        mask = const record::SELECTOR_SLOTS - 1,
        selectors = const METADATA + record::SELECTORS,
        entries = const METADATA + record::SELECTOR_ENTRIES,
        miss = sym interface_miss,
    )
}

/// A call from Rust. The result replaces the first register of each kind.
#[derive(Default)]
#[repr(C)]
pub(crate) struct JavaCall {
    pub integers: [u64; 8],
    pub floats: [u64; 8],
    pub stack: *const u64,
    pub stack_slots: usize,
    pub callee: u64,
    pub target: u64,
}

/// # Safety
/// The thread is running, and the arguments suit the target.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call_java(env: *const Env, base: *mut u8, call: *mut JavaCall) {
    naked_asm!(
        r".irp saved, rbx, rbp, r12, r13, r14, r15
          push \saved
          .endr",
        "mov r15, rdi",
        "mov r14, rsi",
        "mov r11, rdx",
        "push qword ptr [r15 + {entry}]",
        "push r11",
        "mov [r15 + {entry}], rsp",
        "mov rcx, [r11 + {stack_slots}]",
        "lea rax, [8 * rcx]",
        "sub rsp, rax",
        "and rsp, -16",
        "mov rsi, [r11 + {stack}]",
        "jrcxz 3f",
        "2:",
        "mov rax, [rsi + 8 * rcx - 8]",
        "mov [rsp + 8 * rcx - 8], rax",
        "dec rcx",
        "jnz 2b",
        "3:",
        "mov rdi, [r11]",
        "mov rsi, [r11 + 8]",
        "mov rdx, [r11 + 16]",
        "mov rcx, [r11 + 24]",
        "mov r8, [r11 + 32]",
        "mov r9, [r11 + 40]",
        "mov rbx, [r11 + 48]",
        "mov rbp, [r11 + 56]",
        r".irp n, 0,1,2,3,4,5,6,7
          movsd xmm\n, [r11 + {floats} + 8 * \n]
          .endr",
        "mov rax, [r11 + {callee}]",
        "call [r11 + {target}]",
        "mov rsp, [r15 + {entry}]",
        "cmp byte ptr [r15 + {cpu}], {avx2}",
        "jb 4f",
        "vzeroupper",
        "4:",
        "pop r11",
        "mov [r11], rax",
        "movsd [r11 + {floats}], xmm0",
        "pop qword ptr [r15 + {entry}]",
        r".irp saved, r15, r14, r13, r12, rbp, rbx
          pop \saved
          .endr",
        "ret",
        entry = const TRANSFER + offset_of!(Transfer, entry),
        floats = const offset_of!(JavaCall, floats),
        stack = const offset_of!(JavaCall, stack),
        stack_slots = const offset_of!(JavaCall, stack_slots),
        callee = const offset_of!(JavaCall, callee),
        target = const offset_of!(JavaCall, target),
        cpu = const offset_of!(Env, cpu),
        avx2 = const CpuLevel::Avx2 as u8,
    )
}

/// Like [`call_java`], for a call with nothing on the stack. Once it is inlined, no argument passes through memory.
///
/// # Safety
/// The same.
#[inline(always)]
pub(crate) unsafe fn call_java_in_registers(env: *const Env, base: *mut u8, call: &mut JavaCall) {
    let JavaCall { integers, floats, .. } = call;
    // SAFETY: the caller's promise. Java keeps only the two pinned registers; the rest are saved here or clobbered.
    unsafe {
        asm!(
            "push rbx",
            "push rbp",
            "mov rbx, r12",
            "mov rbp, r13",
            "call r11",
            "pop rbp",
            "pop rbx",
            "cmp byte ptr [r15 + {cpu}], {avx2}",
            "jb 2f",
            "vzeroupper",
            "2:",
            cpu = const offset_of!(Env, cpu),
            avx2 = const CpuLevel::Avx2 as u8,
            in("r15") env, in("r14") base, in("r11") call.target,
            in("rdi") integers[0], in("rsi") integers[1], in("rdx") integers[2], in("rcx") integers[3],
            in("r8") integers[4], in("r9") integers[5], inout("r12") integers[6] => _, inout("r13") integers[7] => _,
            in("xmm1") floats[1], in("xmm2") floats[2], in("xmm3") floats[3], in("xmm4") floats[4],
            in("xmm5") floats[5], in("xmm6") floats[6], in("xmm7") floats[7],
            inout("rax") call.callee => integers[0], inout("xmm0") floats[0],
            clobber_abi("C"),
        );
    }
}

type Stub = unsafe extern "C" fn();

fn address(stub: Stub) -> u64 {
    stub as usize as u64
}

/// What an entry cell holds until its method has code.
pub(crate) fn direct_miss() -> u64 {
    address(call_entry::<{ Service::DIRECT_MISS }>)
}

/// What a vtable slot holds until it is first called.
pub(crate) fn virtual_miss() -> u64 {
    address(call_entry::<{ Service::VIRTUAL_MISS }>)
}

/// Calls the native method in `eax`.
pub(crate) fn native_call() -> u64 {
    address(call_entry::<{ Service::NATIVE }>)
}

/// Throws the thread's pending exception, in place of returning from a native method.
pub(crate) fn get_native_throw() -> u64 {
    address(call_entry::<{ Service::NATIVE_THROW }>)
}

pub(crate) fn redirected() -> u64 {
    address(redirected_return)
}

pub(crate) fn copy_frames() -> u64 {
    address(copy_frames_and_jump)
}

extern "C" fn float_remainder(dividend: f32, divisor: f32) -> f32 {
    dividend % divisor
}

extern "C" fn double_remainder(dividend: f64, divisor: f64) -> f64 {
    // Scripting languages divide whole numbers so, and the general routine takes a step for each bit.
    let (whole, by) = (dividend as i64, divisor as i64);
    if whole as f64 == dividend
        && by as f64 == divisor
        && by != 0
        && whole.unsigned_abs().max(by.unsigned_abs()) < 1 << 53
    {
        return ((whole % by) as f64).copysign(dividend);
    }
    dividend % divisor
}

/// The metadata offset and the code address of each cell of the table of routines.
pub(crate) fn list_routine_cells() -> impl Iterator<Item = (u32, u64)> {
    macro_rules! entries {
        ($($number:literal)*) => { [$(routine_entry::<$number> as Stub),*] };
    }
    let entries = entries!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39);
    let cells = Routine::all().map(move |routine| {
        let target = match routine {
            Routine::Enter => address(call_entry::<{ Routine::Enter.index() as u8 }>),
            Routine::EnterHot => address(call_entry::<{ Routine::EnterHot.index() as u8 }>),
            Routine::Throw => address(throw),
            Routine::InterfaceMiss => address(interface_miss),
            Routine::IsSubtype => address(is_subtype),
            Routine::FloatRemainder => float_remainder as *const () as u64,
            Routine::DoubleRemainder => double_remainder as *const () as u64,
            Routine::CopyBytes => sunda_heap::copy_elements as *const () as u64,
            Routine::CopyReferences => sunda_heap::copy_references as *const () as u64,
            _ => address(entries[routine.index() as usize]),
        };
        (layout::ROUTINES + 8 * routine.index(), target)
    });
    cells.chain([(SELECTOR_CALL_CELL, address(selector_call))])
}
