//! A stand-in for HotSpot's `libjvm.so`, against which the JDK's own libraries are linked.
//!
//! It is generated in memory, and has no code: each symbol is the absolute address of a function of this crate.

mod elf;
mod exports;

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::os::fd::IntoRawFd;
use std::path::Path;

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadCache};
use parking_lot::Mutex;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::{LoadError, SharedLibrary};

static IS_LOADED: Mutex<bool> = Mutex::new(false);

/// Loads the stand-in once, so that the dynamic linker finds it by its name.
pub fn load(jdk_home: &Path) -> Result<(), LoadError> {
    let mut is_loaded = IS_LOADED.lock();
    if !*is_loaded {
        let file = write_library(jdk_home).map_err(|error| LoadError::System(format!("libjvm.so: {error}")))?;
        // The dynamic linker knows a library by its path too, so the descriptor is never reused.
        let path = format!("/proc/self/fd/{}", file.into_raw_fd());
        // SAFETY: the library has no code.
        unsafe { SharedLibrary::open_with_flags(path.as_ref(), libc::RTLD_NOW | libc::RTLD_GLOBAL) }?;
        *is_loaded = true;
    }
    Ok(())
}

fn write_library(jdk_home: &Path) -> Result<File, Box<dyn Error>> {
    let unimplemented = exports::abort_unimplemented as *const () as u64;
    // Libraries that bind eagerly need every symbol to exist, though they call few.
    let names = list_hotspot_exports(jdk_home).unwrap_or_default();
    let mut symbols: BTreeMap<_, _> = names.iter().map(|name| (name.as_str(), unimplemented)).collect();
    for (name, address) in exports::list_exports() {
        symbols.insert(name, address);
    }
    let mut file = File::from(memfd_create("libjvm.so", MemfdFlags::CLOEXEC)?);
    file.write_all(&elf::write_shared_object("libjvm.so", "SUNWprivate_1.1", &symbols)?)?;
    Ok(file)
}

/// Reads only the symbol table of the JDK's own `libjvm.so`.
fn list_hotspot_exports(jdk_home: &Path) -> Result<Vec<String>, Box<dyn Error>> {
    let cache = ReadCache::new(File::open(jdk_home.join("lib/server/libjvm.so"))?);
    let file = ElfFile64::<Endianness, _>::parse(&cache)?;
    let names = file.dynamic_symbols().filter(|symbol| symbol.is_definition()).filter_map(|symbol| symbol.name().ok());
    Ok(names.filter(|name| name.starts_with("JVM_") || name.starts_with("JNI_")).map(String::from).collect())
}
