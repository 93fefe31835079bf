//! Telling Linux `perf` about compiled code.
//!
//! `perf report` reads the map on its own. The jitdump file, which `perf inject --jit` merges into a recording made
//! with `-k mono`, adds the instructions and their source lines for `perf annotate`.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use memmap2::{Mmap, MmapOptions};
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use sunda_meta::{MachineCode, MetadataProvider, MethodId, Note};

use crate::Runtime;

const MAGIC: u32 = 0x4a69_5444;
const HEADER_BYTES: u32 = 40;
const ELF_X86_64: u32 = 62;
const CODE_LOAD: u32 = 0;
const DEBUG_INFO: u32 = 2;

pub(crate) struct PerfFiles {
    map: File,
    dump: File,
    /// `perf` finds the dump by seeing it mapped as code.
    _marker: Mmap,
    loads: u64,
}

/// The files belong to the process, so all its runtimes share them.
static FILES: Mutex<Option<PerfFiles>> = Mutex::new(None);

fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The names are fixed by `perf` and the folder is shared, so what is already there is never written through.
fn create(path: String) -> io::Result<File> {
    let _ = std::fs::remove_file(&path);
    let file = OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(&path);
    file.map_err(|error| io::Error::new(error.kind(), format!("{path}: {error}")))
}

impl PerfFiles {
    pub fn open() -> io::Result<()> {
        let mut files = FILES.lock();
        if files.is_none() {
            let process = std::process::id();
            let (map, mut dump) =
                (create(format!("/tmp/perf-{process}.map"))?, create(format!("/tmp/jit-{process}.dump"))?);
            let words = [MAGIC, 1, HEADER_BYTES, ELF_X86_64, 0, process].map(u32::to_ne_bytes);
            dump.write_all(&[words.as_flattened(), &now().to_ne_bytes(), &[0; 8]].concat())?;
            // SAFETY: the mapping is never read.
            let _marker = unsafe { MmapOptions::new().len(HEADER_BYTES as usize).map_exec(&dump) }?;
            *files = Some(Self { map, dump, _marker, loads: 0 });
        }
        Ok(())
    }

    fn record(&mut self, kind: u32, parts: &[&[u8]]) -> io::Result<()> {
        let body = parts.concat();
        let bytes = 16 + body.len() as u32;
        self.dump.write_all(&[&kind.to_ne_bytes()[..], &bytes.to_ne_bytes(), &now().to_ne_bytes(), &body].concat())
    }

    /// Each line is an encoded entry of the debug record.
    fn add(&mut self, name: &str, start: u64, code: &[u8], lines: &[Vec<u8>]) -> io::Result<()> {
        self.map.write_all(format!("{start:x} {:x} {name}\n", code.len()).as_bytes())?;
        if !lines.is_empty() {
            self.record(DEBUG_INFO, &[&start.to_ne_bytes(), &(lines.len() as u64).to_ne_bytes(), &lines.concat()])?;
        }
        self.loads += 1;
        let ids = [std::process::id(), rustix::thread::gettid().as_raw_pid() as u32].map(u32::to_ne_bytes);
        let numbers = [start, start, code.len() as u64, self.loads].map(u64::to_ne_bytes);
        self.record(CODE_LOAD, &[ids.as_flattened(), numbers.as_flattened(), name.as_bytes(), &[0], code])
    }
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}

impl Runtime {
    pub(super) fn tell_perf(&self, method: MethodId, tier: &str, start: u64, machine: &MachineCode) {
        let line = |(offset, note): &(u32, Note)| {
            let Note::Position(at) = note else { return None };
            let line = self.classes.bytecode(at.method)?.code.line_at(at.bci)?;
            let file = printable(self.class(self.method(at.method).holder).file()?.source_file().ok()??);
            let address = start + u64::from(*offset);
            Some([&address.to_ne_bytes()[..], &line.to_ne_bytes(), &[0; 4], file.as_bytes(), &[0]].concat())
        };
        let lines: Vec<_> = machine.notes.iter().filter_map(line).collect();
        let name = format!("{} [{tier}]", printable(&self.method_name(method)));
        let code = &machine.bytes[..machine.instruction_bytes as usize];
        if let Some(Err(error)) = FILES.lock().as_mut().map(|files| files.add(&name, start, code, &lines)) {
            tracing::warn!(%error, "cannot write for perf");
        }
    }
}
