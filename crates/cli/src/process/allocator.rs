//! Tunes the C library's allocator for a process whose start is mostly small allocations.
//!
//! A page fault costs more than the allocations that fill the page. So the heap's addresses are claimed at once, and
//! all but its head get huge pages: a small program stays small, and one that boots the JDK saves over a
//! thousand faults.

#[cfg(target_env = "gnu")]
pub fn tune() {
    const STEP_BYTES: usize = 32 << 20;
    const HEAD_BYTES: usize = 512 << 10;
    /// What every command fills.
    const CERTAIN_BYTES: usize = 256 << 10;
    const PAGE_BYTES: usize = 4096;
    // SAFETY: no other thread exists yet. The settings and the advice change no memory's contents, and may be refused.
    unsafe {
        let start = libc::sbrk(0) as usize;
        libc::mallopt(libc::M_TOP_PAD, STEP_BYTES as i32);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * STEP_BYTES as i32);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 8 * HEAD_BYTES as i32);
        // Each further arena takes 64 MiB of addresses, and the default is eight for each processor.
        if let Some(bytes) = crate::process::limits::get_address_space_limit() {
            libc::mallopt(libc::M_ARENA_MAX, (bytes >> 31).clamp(1, 64) as i32);
        }
        // This does not fit, so the heap takes its first step.
        let first = std::hint::black_box(libc::malloc(HEAD_BYTES));
        libc::madvise(first.map_addr(|at| at / PAGE_BYTES * PAGE_BYTES), CERTAIN_BYTES, libc::MADV_POPULATE_WRITE);
        libc::free(first);
        let huge = (start + HEAD_BYTES).next_multiple_of(PAGE_BYTES);
        libc::madvise(huge as *mut _, (libc::sbrk(0) as usize).saturating_sub(huge), libc::MADV_HUGEPAGE);
    }
}

#[cfg(not(target_env = "gnu"))]
pub fn tune() {}
