//! Jars, indexed by name.
//!
//! The index of a multi-release jar is that of one Java version: each name leads to the newest variant that the
//! version may see.

mod end_record;

use std::hash::BuildHasher;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hashbrown::HashTable;
use rawzip::{CompressionMethod, MAX_CENTRAL_DIRECTORY_RECORD_SIZE, ZipArchive, ZipArchiveEntryWayfinder};
use rustc_hash::FxBuildHasher;

use crate::contents::{Contents, checked_size, inflate};
use crate::{Error, Manifest, Result, manifest};

const META_INF: &[u8] = b"META-INF/";
const MANIFEST: &str = "META-INF/MANIFEST.MF";
const VERSIONS: &[u8] = b"META-INF/versions/";
/// The lowest version that `java` looks for in a multi-release jar.
const FIRST_VERSION: u16 = 8;

#[derive(Debug)]
pub struct Jar {
    path: PathBuf,
    archive: ZipArchive<Contents>,
    /// The names of all members, concatenated.
    names: Vec<u8>,
    members: Vec<Member>,
    /// Positions in `members`, by name.
    index: HashTable<u32>,
    manifest: Manifest,
    is_signed: bool,
    has_sealed_attribute: OnceLock<bool>,
}

#[derive(Clone, Debug)]
struct Member {
    /// The range of the name in `Jar::names`.
    name: Range<usize>,
    method: CompressionMethod,
    place: ZipArchiveEntryWayfinder,
}

impl Jar {
    /// Opens a jar as the Java version `release` sees it.
    pub fn open(path: &Path, release: u16) -> Result<Jar> {
        Jar::new(path, Contents::open(path)?, release)
    }

    /// A jar that is in memory already. `path` names it in errors.
    pub fn from_bytes(path: &Path, bytes: Vec<u8>, release: u16) -> Result<Jar> {
        Jar::new(path, Contents::Owned(bytes), release)
    }

    fn new(path: &Path, contents: Contents, release: u16) -> Result<Jar> {
        let damaged = |cause| Error::damaged(path, format_args!("it is not a valid jar ({cause})"));
        let archive = end_record::locate(contents).map_err(damaged)?;
        let directory_size = (archive.eocd_offset() - archive.directory_offset()) as usize;
        // The count is only a claim, but each record takes 46 bytes at least.
        let member_count = (archive.entries_hint() as usize).min(directory_size / 46);
        let mut members = Vec::with_capacity(member_count);
        let (mut names, mut is_signed) = (Vec::with_capacity(directory_size - 46 * member_count), false);
        let mut buffer = vec![0; directory_size.min(MAX_CENTRAL_DIRECTORY_RECORD_SIZE)];
        let mut records = archive.entries(&mut buffer);
        while let Some(record) = records.next_entry().map_err(damaged)? {
            if !record.is_dir() {
                let (start, name) = (names.len(), record.file_path().as_bytes());
                names.extend_from_slice(name);
                is_signed |= is_signature_file(name);
                let (method, place) = (record.compression_method(), record.wayfinder());
                members.push(Member { name: start..names.len(), method, place });
            }
        }
        let mut jar = Jar {
            path: path.to_owned(),
            archive,
            names,
            index: HashTable::with_capacity(members.len()),
            members,
            manifest: Manifest::default(),
            is_signed,
            has_sealed_attribute: OnceLock::new(),
        };
        (0..jar.members.len()).for_each(|position| jar.add_to_index(position));
        jar.manifest = jar.manifest_text()?.map(|text| Manifest::parse(&text)).unwrap_or_default();
        if release > FIRST_VERSION && jar.manifest.is_multi_release() {
            jar.overlay_versions(release);
        }
        Ok(jar)
    }

    /// Makes a member the one that its name leads to.
    fn add_to_index(&mut self, position: usize) {
        let name_at = |position: u32| &self.names[self.members[position as usize].name.clone()];
        let name = name_at(position as u32);
        let hash = |name: &[u8]| FxBuildHasher.hash_one(name);
        let entry = self.index.entry(hash(name), |&each| name_at(each) == name, |&each| hash(name_at(each)));
        entry.insert(position as u32);
    }

    fn overlay_versions(&mut self, release: u16) {
        let variant = |member: &Member| {
            let rest = self.name(member).strip_prefix(VERSIONS)?;
            let (digits, name) = rest.split_at(rest.iter().position(|&byte| byte == b'/')?);
            let version: u16 = str::from_utf8(digits).ok()?.parse().ok()?;
            let is_visible = (FIRST_VERSION..=release).contains(&version) && matches!(digits, [b'1'..=b'9', ..]);
            let unversioned = member.name.end + 1 - name.len()..member.name.end;
            (is_visible && !name.starts_with(b"/META-INF/"))
                .then_some((version, Member { name: unversioned, ..*member }))
        };
        let mut variants: Vec<_> = self.members.iter().filter_map(variant).collect();
        variants.sort_by_key(|&(version, _)| version);
        for (_, member) in variants {
            self.members.push(member);
            self.add_to_index(self.members.len() - 1);
        }
    }

    fn name(&self, member: &Member) -> &[u8] {
        &self.names[member.name.clone()]
    }

    /// Like `java`, this does not compare checksums.
    fn contents(&self, member: &Member, name: &str) -> Result<Vec<u8>> {
        let damaged = |cause: &dyn std::fmt::Display| Error::damaged(&self.path, format_args!("{name}: {cause}"));
        let size = checked_size(member.place.uncompressed_size_hint(), &self.path, name)?;
        let (start, end) =
            self.archive.get_entry(member.place).map_err(|cause| damaged(&cause))?.compressed_data_range();
        let compressed_size = checked_size(end - start, &self.path, name)?;
        let data = self.archive.get_ref().read_range(start, compressed_size as u64).map_err(|cause| damaged(&cause))?;
        match member.method {
            CompressionMethod::STORE if data.len() == size => Ok(data),
            CompressionMethod::STORE => Err(damaged(&"its two sizes differ")),
            CompressionMethod::DEFLATE => inflate(&data, size, false).ok_or_else(|| damaged(&"it cannot be inflated")),
            other => Err(damaged(&format_args!("a jar cannot use the compression method {other}"))),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Whether the jar has signature files. This crate does not verify them.
    pub fn is_signed(&self) -> bool {
        self.is_signed
    }

    /// Whether any section of the manifest has a `Sealed` attribute, whatever its value.
    pub fn has_sealed_attribute(&self) -> bool {
        let search =
            || self.manifest_text().ok().flatten().is_some_and(|text| manifest::has_attribute(&text, "Sealed"));
        *self.has_sealed_attribute.get_or_init(search)
    }

    /// The whole manifest, whose name may be in any case.
    pub fn manifest_text(&self) -> Result<Option<Vec<u8>>> {
        let member = self.members.iter().rfind(|each| self.name(each).eq_ignore_ascii_case(MANIFEST.as_bytes()));
        member.map(|member| self.contents(member, MANIFEST)).transpose()
    }

    /// The resource with a name such as `demo/Main.class`.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let member_at = |position: &u32| &self.members[*position as usize];
        let hash = FxBuildHasher.hash_one(name.as_bytes());
        let found = self.index.find(hash, |each| self.name(member_at(each)) == name.as_bytes());
        found.map(|position| self.contents(member_at(position), name)).transpose()
    }

    /// Each name that [`read`](Self::read) finds, in no particular order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.index.iter().filter_map(|&position| str::from_utf8(self.name(&self.members[position as usize])).ok())
    }

    /// The folder of each resource. Neighbours tend to share theirs, which is then given once.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &[u8]> {
        let mut last = None;
        let folders = self.members.iter().map(|member| folder_of(self.name(member)));
        folders.filter(move |&folder| last.replace(folder) != Some(folder))
    }
}

/// Whether `name` is that of a signature file or a signature block. Case is ignored, as by `java`.
fn is_signature_file(name: &[u8]) -> bool {
    let Some((directory, file_name)) = name.split_at_checked(META_INF.len()) else { return false };
    let has_extension = |extension: &str| {
        file_name[file_name.len().saturating_sub(extension.len())..].eq_ignore_ascii_case(extension.as_bytes())
    };
    directory.eq_ignore_ascii_case(META_INF) && [".SF", ".RSA", ".DSA", ".EC"].into_iter().any(has_extension)
}

/// All of a resource's name before its last slash.
pub(crate) fn folder_of(name: &[u8]) -> &[u8] {
    &name[..name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}
