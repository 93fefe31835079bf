//! A JDK's `lib/modules`, in the jimage format, whose index is read block by block as searches reach it.
//!
//! The file is a header, a perfect hash table of two arrays, the locations that the table leads to, their strings, and
//! then the resources. Opening reads only the header, so every later access checks its own bounds. A damaged index
//! makes a resource absent; damaged contents are an error.

mod compression;
mod index;

use std::ops::Range;
use std::path::{Path, PathBuf};

use self::index::Index;
use crate::contents::{Contents, checked_size};
use crate::entry::class_names;
use crate::{Error, Result};

const MAGIC: u32 = 0xcafe_dada;
const HEADER_BYTES: usize = 28;
const HASH_MULTIPLIER: u32 = 0x0100_0193;
/// Two pseudo-modules list the real ones' folders, and the modules that have each package.
const MODULES: &str = "modules";
const PACKAGES: &str = "packages";

/// The classes and resources of all of a JDK's modules.
#[derive(Debug)]
pub struct ModuleImage {
    path: PathBuf,
    contents: Contents,
    index: Index,
    table_length: u32,
    locations: Range<usize>,
    strings: Range<usize>,
}

/// A resource, whose name is `/module/parent/base.extension`. The parts are offsets of strings.
#[derive(Clone, Copy)]
struct Location {
    module: u64,
    parent: u64,
    base: u64,
    extension: u64,
    offset: u64,
    /// Zero if it is not compressed.
    compressed_size: u64,
    size: u64,
}

/// The word at a byte offset. An image has the byte order of the machine that it is for.
fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    bytes.get(offset..)?.first_chunk().copied().map(u32::from_le_bytes)
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The name of a class's module, and its bytes.
pub type ModuleClass<'a> = (&'a str, Vec<u8>);

impl ModuleImage {
    pub fn open(path: &Path) -> Result<ModuleImage> {
        ModuleImage::new(path, Contents::open(path)?)
    }

    /// An image that is in memory already. `path` names it in errors.
    pub fn from_bytes(path: &Path, bytes: Vec<u8>) -> Result<ModuleImage> {
        ModuleImage::new(path, Contents::Owned(bytes))
    }

    fn new(path: &Path, contents: Contents) -> Result<ModuleImage> {
        let header = contents.read_range(0, contents.len().min(HEADER_BYTES as u64));
        let header = header.map_err(|cause| Error::io(path, cause))?;
        let [magic, version, _flags, _count, table_length, locations_size, strings_size] =
            std::array::from_fn(|index| word(&header, 4 * index).unwrap_or(0));
        if magic != MAGIC {
            return Err(Error::damaged(path, "it is not a module image"));
        }
        if version >> 16 != 1 {
            return Err(Error::damaged(path, format_args!("it is a module image of version {}, not 1", version >> 16)));
        }
        let start = HEADER_BYTES + 8 * table_length as usize;
        let locations = start..start + locations_size as usize;
        let strings = locations.end..locations.end + strings_size as usize;
        if strings.end as u64 > contents.len() {
            return Err(Error::damaged(path, "the module image's index is truncated"));
        }
        Ok(ModuleImage {
            path: path.to_owned(),
            contents,
            index: Index::new(strings.end),
            table_length,
            locations,
            strings,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The module and bytes of a class.
    pub fn find_class(&self, name: &str) -> Result<Option<ModuleClass<'_>>> {
        self.locate_class(name).map(|(module, location)| Ok((module, self.contents(location, name)?))).transpose()
    }

    pub fn has_class(&self, name: &str) -> bool {
        self.locate_class(name).is_some()
    }

    fn locate_class(&self, name: &str) -> Option<(&str, Location)> {
        let (package, _) = name.rsplit_once('/')?;
        let in_module = |module| Some((module, self.find(module, name, ".class")?));
        // Most classes that are asked for are in the base module, which saves touching the table of packages.
        let likely = ["java/", "jdk/", "sun/"].iter().any(|prefix| name.starts_with(prefix)).then_some("java.base");
        likely.and_then(in_module).or_else(|| in_module(self.module_of(package)?))
    }

    /// A module's resource, with a name such as `java/lang/Object.class` or `module-info.class`.
    pub fn read(&self, module: &str, name: &str) -> Result<Option<Vec<u8>>> {
        self.find(module, name, "").map(|location| self.contents(location, name)).transpose()
    }

    /// The module that has classes or resources in a package such as `java/lang`.
    pub fn module_of(&self, package: &str) -> Option<&str> {
        let table = self.stored(self.find(PACKAGES, &package.replace('/', "."), "")?).ok()?;
        // A module that only has subpackages is marked as empty.
        let row = table.as_chunks::<8>().0.iter().find(|&row| word(row, 0) == Some(0))?;
        self.text(word(row, 4)?.into())
    }

    /// The names of all modules, sorted.
    pub fn modules(&self) -> Vec<&str> {
        let table =
            self.locate(&[b"/", MODULES.as_bytes()]).and_then(|root| self.stored(root).ok()).unwrap_or_default();
        let name = |row: &[u8; 4]| self.text(self.location(word(row, 0)?)?.base);
        let mut modules: Vec<_> = table.as_chunks::<4>().0.iter().filter_map(name).collect();
        modules.sort_unstable();
        modules
    }

    /// The names of a module's resources, its class files included, in no particular order.
    pub fn resource_names(&self, module: &str) -> Vec<String> {
        let locations = (0..self.table_length).filter_map(|slot| self.location_in_slot(slot));
        let within = locations.filter(|location| self.string(location.module) == Some(module.as_bytes()));
        within.filter_map(|location| String::from_utf8(self.name(location)?[3..].concat()).ok()).collect()
    }

    /// The names of a module's classes, sorted. There are none if there is no such module.
    pub fn class_names(&self, module: &str) -> Vec<String> {
        class_names(self.resource_names(module))
    }

    fn find(&self, module: &str, name: &str, suffix: &str) -> Option<Location> {
        self.locate(&["/", module, "/", name, suffix].map(str::as_bytes))
    }

    /// Looks up the name that these pieces make.
    fn locate(&self, pieces: &[&[u8]]) -> Option<Location> {
        let bytes = || pieces.iter().flat_map(|piece| piece.iter());
        let slot = |seed: u32| {
            let hash = bytes().fold(seed, |hash, &byte| hash.wrapping_mul(HASH_MULTIPLIER) ^ u32::from(byte));
            (hash & 0x7fff_ffff).checked_rem(self.table_length)
        };
        // The first array gives the slot itself, complemented, or the seed of a second hash that has no collisions.
        let slot = match self.read_index_word(HEADER_BYTES + 4 * slot(HASH_MULTIPLIER)? as usize)? as i32 {
            0 => return None,
            direct @ ..0 => !direct as u32,
            seed => slot(seed as u32)?,
        };
        let location = self.location_in_slot(slot)?;
        self.name(location)?.into_iter().flatten().eq(bytes()).then_some(location)
    }

    fn location_in_slot(&self, slot: u32) -> Option<Location> {
        let offset = HEADER_BYTES + 4 * (self.table_length as usize + slot as usize);
        self.location(self.read_index_word(offset).filter(|_| slot < self.table_length)?)
    }

    fn read_index_word(&self, offset: usize) -> Option<u32> {
        word(self.index.read_short(&self.contents, offset..self.locations.start)?, 0)
    }

    /// Each attribute is a byte with its number and length, and then its value. Number 0 ends the list.
    fn location(&self, offset: u32) -> Option<Location> {
        let mut rest =
            self.index.read_short(&self.contents, self.locations.start + offset as usize..self.locations.end)?;
        let mut values = [0; 32];
        for _ in 0..values.len() {
            let Some(&head @ 8..) = rest.split_off_first() else { break };
            values[usize::from(head >> 3)] = big_endian(rest.split_off(..usize::from(head & 7) + 1)?);
        }
        let [_, module, parent, base, extension, offset, compressed_size, size, ..] = values;
        Some(Location { module, parent, base, extension, offset, compressed_size, size })
    }

    /// The pieces of a location's name. The first three give the module.
    fn name(&self, location: Location) -> Option<[&[u8]; 8]> {
        let (module, parent) = (self.string(location.module)?, self.string(location.parent)?);
        let (base, extension) = (self.string(location.base)?, self.string(location.extension)?);
        let beside = |part: &[u8], mark: &'static [u8]| if part.is_empty() { &[][..] } else { mark };
        let slash = beside(module, b"/");
        Some([slash, module, slash, parent, beside(parent, b"/"), base, beside(extension, b"."), extension])
    }

    fn string(&self, offset: u64) -> Option<&[u8]> {
        self.index.read_string(&self.contents, self.strings.start.checked_add(offset as usize)?..self.strings.end)
    }

    fn text(&self, offset: u64) -> Option<&str> {
        str::from_utf8(self.string(offset)?).ok()
    }

    /// A resource's bytes as they are in the file.
    fn stored(&self, location: Location) -> std::io::Result<Vec<u8>> {
        let size = if location.compressed_size == 0 { location.size } else { location.compressed_size };
        self.contents.read_range(location.offset.saturating_add(self.strings.end as u64), size)
    }

    fn contents(&self, location: Location, name: &str) -> Result<Vec<u8>> {
        let damaged = |cause| Error::damaged(&self.path, format_args!("{name} {cause}"));
        let stored = self.stored(location).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::UnexpectedEof => damaged("lies past the end of the file"),
            _ => Error::io(&self.path, cause),
        })?;
        if location.compressed_size == 0 {
            return Ok(stored);
        }
        let size = checked_size(location.size, &self.path, name)?;
        let bytes = compression::expand(self, &stored).filter(|bytes| bytes.len() == size);
        bytes.ok_or_else(|| damaged("cannot be decompressed"))
    }
}
