//! The code cache: two views of one memory file, so that no address is both writable and executable.
//!
//! Installed instructions never change. A table with an entry for each granule finds the code at an address without
//! a lock. A freed block is written again only after every processor has dropped what it had fetched from there.
//!
//! The end of the cache is [reserved](Claim). So a full cache is an error that a program can catch and report, with its
//! `finally` blocks run and its monitors released.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use memmap2::{Mmap, MmapOptions, MmapRaw};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};
use sunda_heap::FreeList;
use sunda_meta::{BaselineCode, CODE_ALIGNMENT, ClassId, MethodId, OptimizedCode};

use crate::os::linux::{prefault, serialize_processors};
use crate::values::OUT_OF_MEMORY;
use crate::{Result, Throw};

const DEFAULT_BYTES: u64 = 512 << 20;
const SIZES: std::ops::RangeInclusive<u64> = 1 << 20..=2 << 30;
/// The writable view gives up its pages in steps of this size, or resident memory would count all code twice.
const WINDOW_BYTES: usize = 512 << 10;
/// Retired code is looked for on the stacks once there is this much of it.
const SWEEP_BYTES: usize = 256 << 10;
/// Processors are serialized, and freed blocks reused, once there is this much of them.
const QUARANTINE_BYTES: usize = 128 << 10;

/// How many sixteenths of the cache a kind of code may fill.
#[derive(Clone, Copy)]
pub(crate) enum Claim {
    Ordinary = 14,
    /// The first code of the library's methods, and the stubs before its natives.
    Library = 15,
    /// The code in which running frames go on: handlers, and what deoptimization enters.
    Continuation = 16,
}

/// A compiler's output, less the bytes that are now in the cache.
pub(crate) enum Compiled {
    Baseline { code: BaselineCode },
    Optimized { code: OptimizedCode },
}

/// One installed compilation.
pub(crate) struct Blob {
    pub method: MethodId,
    pub start: u64,
    bytes: usize,
    pub compiled: Compiled,
    /// The unloadable classes that profiles and the hierarchy gave its compilation. Its frames keep them alive, and it
    /// is freed with the first of them.
    pub weak_classes: Box<[ClassId]>,
    /// For baseline code: by site, the frame offsets of references, derived when a collection first needs them.
    pub reference_maps: Mutex<FxHashMap<u32, Vec<u32>>>,
    /// An assumption is broken, so not even its running frames may go on.
    pub(crate) invalid: AtomicBool,
}

impl Blob {
    pub fn is_invalid(&self) -> bool {
        self.invalid.load(Ordering::Acquire)
    }

    pub fn stack_bytes(&self) -> u32 {
        match &self.compiled {
            Compiled::Baseline { code } => code.frame.bytes(),
            Compiled::Optimized { code } => code.stack_bytes,
        }
    }

    /// The address at which baseline code may be entered before the instruction at this index.
    pub fn entry_at(&self, bci: u32) -> Option<u64> {
        let Compiled::Baseline { code } = &self.compiled else { return None };
        let index = code.entries.binary_search_by_key(&bci, |entry| entry.0).ok()?;
        Some(self.start + u64::from(code.entries[index].1))
    }
}

#[derive(Default)]
struct Contents {
    space: FreeList,
    /// The offsets of blocks that have been freed since the processors were last serialized.
    quarantined: Vec<Range<usize>>,
    quarantined_bytes: usize,
    /// Every blob that the table points to.
    installed: FxHashMap<u64, Arc<Blob>>,
    /// No call reaches these any more.
    retired: FxHashSet<u64>,
    freed_bytes: u64,
    newly_retired_bytes: usize,
}

impl Contents {
    fn quarantine(&mut self, offset: usize, bytes: usize) {
        self.quarantined.push(offset..offset + bytes);
        self.quarantined_bytes += bytes;
    }
}

pub(crate) struct CodeCache {
    writable: MmapRaw,
    executable: Mmap,
    table: MmapRaw,
    bytes: usize,
    contents: Mutex<Contents>,
    /// Some code has become invalid since the stacks were last searched for it.
    pub has_invalid_frames: AtomicBool,
}

impl CodeCache {
    /// `mappable_bytes` bounds the default of `limit`. With `is_profiled` the memory is anonymous.
    pub fn new(limit: Option<u64>, mappable_bytes: Option<u64>, is_profiled: bool) -> io::Result<Self> {
        if limit.is_some_and(|bytes| !SIZES.contains(&bytes)) {
            return Err(io::Error::other("its limit must be from 1 MiB to 2 GiB"));
        }
        let default_bytes = mappable_bytes.map_or(DEFAULT_BYTES, |bytes| (bytes / 32).clamp(1 << 20, DEFAULT_BYTES));
        let bytes = limit.unwrap_or(default_bytes).next_multiple_of(4096) as usize;
        let file = std::fs::File::from(memfd_create("sunda-code", MemfdFlags::CLOEXEC)?);
        // `ulimit -f` applies to a memory file too, and exceeding it raises `SIGXFSZ`.
        let is_anonymous = is_profiled || getrlimit(Resource::Fsize).current.is_some_and(|most| most < bytes as u64);
        if !is_anonymous {
            file.set_len(bytes as u64)?;
        }
        let table_bytes = bytes / CODE_ALIGNMENT * size_of::<usize>();
        let cache = Self {
            writable: MmapOptions::new().len(bytes).map_raw(&file)?,
            // SAFETY: nobody else has the file, and this view is only ever executed.
            executable: unsafe { MmapOptions::new().len(bytes).map_exec(&file) }?,
            table: MmapOptions::new().len(table_bytes).no_reserve_swap().map_anon()?.into(),
            bytes,
            contents: Mutex::default(),
            has_invalid_frames: AtomicBool::new(false),
        };
        if is_anonymous {
            cache.make_anonymous()?;
        }
        Ok(cache)
    }

    /// Backs the empty cache by anonymous memory, the only kind for which `perf` looks in its map.
    fn make_anonymous(&self) -> io::Result<()> {
        let (writable, executable) = (self.writable.as_mut_ptr().cast(), self.executable.as_ptr().cast_mut().cast());
        // SAFETY: both ranges are this cache's own and hold nothing yet. Remapping no bytes makes a second view.
        unsafe {
            let flags = MapFlags::SHARED | MapFlags::FIXED | MapFlags::NORESERVE;
            mm::mmap_anonymous(writable, self.bytes, ProtFlags::READ | ProtFlags::WRITE, flags)?;
            mm::mremap_fixed(writable, 0, self.bytes, MremapFlags::MAYMOVE, executable)?;
            Ok(mm::mprotect(executable, self.bytes, MprotectFlags::READ | MprotectFlags::EXEC)?)
        }
    }

    fn offset_of(&self, address: u64) -> usize {
        (address as usize).wrapping_sub(self.executable.as_ptr() as usize)
    }

    fn granules(&self) -> &[AtomicPtr<Blob>] {
        // SAFETY: the mapping has this size, starts as null pointers, and is reached through this slice only.
        unsafe { std::slice::from_raw_parts(self.table.as_ptr().cast(), self.bytes / CODE_ALIGNMENT) }
    }

    fn point_granules(&self, blob: &Blob, target: *const Blob) {
        let granules = &self.granules()[self.offset_of(blob.start) / CODE_ALIGNMENT..][..blob.bytes / CODE_ALIGNMENT];
        granules.iter().for_each(|granule| granule.store(target.cast_mut(), Ordering::Release));
    }

    /// Frees a stub that nothing leads to.
    pub fn free_stub(&self, stub: Range<u64>) {
        self.contents.lock().quarantine(self.offset_of(stub.start), (stub.end - stub.start) as usize);
    }

    /// Makes the quarantined blocks free.
    fn release_quarantined(&self, contents: &mut Contents) {
        if serialize_processors().is_err() {
            let (start, bytes) = (self.executable.as_ptr().cast_mut().cast(), contents.space.get_top());
            // SAFETY: the pages are shared, so they keep their contents. Where the kernel has no such barrier, this
            // invalidates their translations on every processor, as replacing a shared library does.
            _ = unsafe { mm::madvise(start, bytes, Advice::LinuxDontNeed) };
        }
        contents.quarantined.drain(..).for_each(|block| contents.space.release(block.start, block.len()));
        contents.quarantined_bytes = 0;
    }

    fn allocate(&self, contents: &mut Contents, bytes: usize, limit: usize) -> Option<usize> {
        if contents.quarantined_bytes < QUARANTINE_BYTES
            && let Some(offset) = contents.space.allocate(bytes, limit)
        {
            return Some(offset);
        }
        if !contents.quarantined.is_empty() {
            self.release_quarantined(contents);
        }
        contents.space.allocate(bytes, limit)
    }

    /// Gives the address and the size of the block.
    fn write(&self, code: &[u8], claim: Claim) -> Result<(u64, usize)> {
        // A call at the very end still returns to an address within the block.
        let bytes = (code.len() + 1).next_multiple_of(CODE_ALIGNMENT);
        let mut contents = self.contents.lock();
        let Some(offset) = self.allocate(&mut contents, bytes, self.bytes / 16 * claim as usize) else {
            // However little is retired, the next collection looks for it.
            contents.newly_retired_bytes = SWEEP_BYTES;
            return Err(Throw::new(OUT_OF_MEMORY, "the code cache is full"));
        };
        drop(contents);
        let view = self.writable.as_mut_ptr();
        prefault::grown(view, offset..offset + bytes);
        // SAFETY: the block is within the mapping, and no thread executes or writes it.
        unsafe { view.add(offset).copy_from_nonoverlapping(code.as_ptr(), code.len()) };
        let passed = offset / WINDOW_BYTES * WINDOW_BYTES..(offset + bytes) / WINDOW_BYTES * WINDOW_BYTES;
        if !passed.is_empty() {
            // SAFETY: the pages are shared, so they keep their contents.
            _ = unsafe { mm::madvise(view.add(passed.start).cast(), passed.len(), Advice::LinuxDontNeed) };
        }
        Ok((self.executable.as_ptr() as u64 + offset as u64, bytes))
    }

    /// The code that holds an address.
    ///
    /// # Safety
    /// If the address is in the cache, it is that of a frame, which outlives the result.
    #[inline]
    pub unsafe fn find(&self, address: u64) -> Option<&Blob> {
        let granule = self.granules().get(self.offset_of(address) / CODE_ALIGNMENT)?;
        // SAFETY: code with a frame stays installed.
        unsafe { granule.load(Ordering::Acquire).as_ref() }
    }

    /// Has code that no call reaches any more freed, once no frame runs it.
    pub fn retire(&self, blob: &Blob) {
        let mut contents = self.contents.lock();
        contents.retired.insert(blob.start);
        contents.newly_retired_bytes += blob.bytes;
    }

    /// Copies `machine_code` in, and lets [`find`](Self::find) find it.
    pub fn install(
        &self,
        machine_code: &[u8],
        claim: Claim,
        method: MethodId,
        compiled: Compiled,
        weak_classes: Box<[ClassId]>,
    ) -> Result<Arc<Blob>> {
        let (start, bytes) = self.write(machine_code, claim)?;
        let (reference_maps, invalid) = Default::default();
        let blob = Arc::new(Blob { method, start, bytes, compiled, weak_classes, reference_maps, invalid });
        self.point_granules(&blob, Arc::as_ptr(&blob));
        self.contents.lock().installed.insert(start, blob.clone());
        Ok(blob)
    }

    /// Copies a stub in, and returns its addresses.
    pub fn write_stub(&self, code: &[u8]) -> Result<Range<u64>> {
        self.write(code, Claim::Library).map(|(start, bytes)| start..start + bytes as u64)
    }

    /// The installed code that `is_selected`.
    pub fn list_blobs(&self, is_selected: impl Fn(&Blob) -> bool) -> Vec<Arc<Blob>> {
        self.contents.lock().installed.values().filter(|blob| is_selected(blob)).cloned().collect()
    }

    /// Frees code that no call reaches and no frame runs, whether or not it is retired.
    pub fn free(&self, blobs: &[Arc<Blob>]) {
        let contents = &mut *self.contents.lock();
        for blob in blobs {
            contents.retired.remove(&blob.start);
            self.free_blob(contents, blob.start);
        }
    }

    fn free_blob(&self, contents: &mut Contents, start: u64) {
        let blob = contents.installed.remove(&start).expect("code is freed once");
        self.point_granules(&blob, std::ptr::null());
        contents.quarantine(self.offset_of(start), blob.bytes);
        contents.freed_bytes += blob.bytes as u64;
    }

    /// Frees the retired code whose start `find_running` lacks, if enough has been retired or `is_eager`.
    pub fn sweep(&self, is_eager: bool, find_running: impl FnOnce() -> FxHashSet<u64>) {
        let contents = &mut *self.contents.lock();
        if contents.newly_retired_bytes < if is_eager { 1 } else { SWEEP_BYTES } {
            return;
        }
        contents.newly_retired_bytes = 0;
        let running = find_running();
        let dead: Vec<_> = contents.retired.extract_if(|start| !running.contains(start)).collect();
        dead.into_iter().for_each(|start| self.free_blob(contents, start));
    }

    pub fn with_free_list<R>(&self, work: impl FnOnce(&mut FreeList) -> R) -> R {
        work(&mut self.contents.lock().space)
    }

    pub fn get_max_bytes(&self) -> u64 {
        self.bytes as u64
    }

    pub fn get_freed_bytes(&self) -> u64 {
        self.contents.lock().freed_bytes
    }
}

#[cfg(test)]
mod tests {
    use sunda_meta::{BaselineFrame, MachineCode};

    use super::*;

    const CACHE_BYTES: usize = 1 << 20;

    fn install(cache: &CodeCache, machine_code: &[u8], claim: Claim) -> Result<Arc<Blob>> {
        let frame = BaselineFrame { max_stack: 0, max_locals: 0, has_subroutines: false };
        let machine = MachineCode::default();
        let code = BaselineCode { machine, frame, sites: Vec::new(), entries: Vec::new(), lists_locks: false };
        cache.install(machine_code, claim, MethodId(1), Compiled::Baseline { code }, Box::default())
    }

    fn create_cache() -> CodeCache {
        CodeCache::new(Some(CACHE_BYTES as u64), None, false).unwrap()
    }

    #[test]
    fn retired_code_is_found_until_no_frame_runs_it() {
        let cache = create_cache();
        let blob = install(&cache, &[0x90; 100], Claim::Ordinary).unwrap();
        // SAFETY: the test holds the blob.
        let is_found = |offset| unsafe { cache.find(blob.start + offset) }.is_some();
        cache.retire(&blob);
        cache.sweep(true, || FxHashSet::from_iter([blob.start]));
        assert_eq!([0, 100, 128].map(is_found), [true, true, false]);
        cache.retire(&blob);
        cache.sweep(true, FxHashSet::default);
        assert!(!is_found(0));
        assert_eq!(cache.get_freed_bytes(), 128);
    }

    #[test]
    fn freed_addresses_wait_for_a_barrier_and_then_run_their_new_code() {
        let cache = create_cache();
        let install_constant = |value: u8, bytes: usize| {
            // `mov eax, value; ret`
            let mut code = vec![0xb8, value, 0, 0, 0, 0xc3];
            code.resize(bytes, 0xcc);
            let blob = install(&cache, &code, Claim::Ordinary).unwrap();
            // SAFETY: the code is a C function of this type.
            let function: extern "C" fn() -> u32 = unsafe { std::mem::transmute(blob.start as *const ()) };
            assert_eq!(function(), value.into());
            blob
        };
        let first = install_constant(1, 8);
        cache.free(std::slice::from_ref(&first));
        let second = install_constant(2, QUARANTINE_BYTES);
        assert_ne!(second.start, first.start);
        cache.free(&[second]);
        assert_eq!(install_constant(3, 8).start, first.start);
    }

    #[test]
    fn the_end_of_the_cache_is_reserved_for_running_frames() {
        let (cache, code) = (create_cache(), vec![0x90; CACHE_BYTES / 16 - 1]);
        let counts = [Claim::Ordinary, Claim::Library, Claim::Continuation]
            .map(|claim| (0..).take_while(|_| install(&cache, &code, claim).is_ok()).count());
        assert_eq!(counts, [14, 1, 1]);
    }
}
