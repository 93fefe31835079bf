//! The versions of a class that an agent redefines.
//!
//! A *version* is a [`Class`] with an index of its own in the class table, and with the [`id`](Class::id), mirror and
//! record of the original. It owns a class file, the resolved entries of its constant pool, and methods. Those have the
//! original as their holder, and the same index as the method that they replace. No look-up by name finds a version or
//! its methods: calls resolve to the original's methods, which [lead to](ClassTable::get_current_method) the newest.
//! A version is freed with its original.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use parking_lot::Mutex;
use sunda_classfile::ClassFile;
use sunda_meta::{ClassId, MethodId};

use super::definition::draft;
use super::schema::{SchemaChange, match_schema};
use crate::{Class, ClassTable, Definition, Env, LoaderId, Result, Throw};

/// What the agents have made of a class file.
pub struct Transformed {
    /// `None` if no transformer has changed the class file.
    pub bytes: Option<Vec<u8>>,
    /// The class file from which a retransformation starts.
    pub base_bytes: Arc<[u8]>,
}

/// A class file that may replace that of `class`.
pub struct Redefinition {
    pub(crate) class: ClassId,
    version: Class,
    file_bytes: usize,
    pub(super) base_bytes: Arc<[u8]>,
}

/// Why a class file cannot replace that of a class.
pub enum RedefinitionError {
    /// It has the name of another class.
    WrongName,
    Schema(SchemaChange),
    /// It is malformed or unverifiable.
    Thrown(Throw),
}

impl From<Throw> for RedefinitionError {
    fn from(throw: Throw) -> Self {
        Self::Thrown(throw)
    }
}

impl Class {
    /// Whether an agent may redefine it.
    pub fn is_modifiable(&self) -> bool {
        self.file.is_some() && !self.is_hidden && !self.is_boot_class("jdk/internal/vm/Continuation")
    }

    /// The class file from which a retransformation starts. `None` if the class is older than the first agent.
    pub fn get_base_bytes(&self) -> Option<Arc<[u8]>> {
        self.lazy.history.get()?.lock().base_bytes.clone()
    }

    /// The version that the last redefinition has made, or else the class itself.
    pub fn get_current_version(&self) -> ClassId {
        self.lazy.history.get().and_then(|history| history.lock().current_version).unwrap_or(self.id)
    }

    pub(super) fn set_base_bytes(&self, bytes: Arc<[u8]>) {
        self.lazy.history.get_or_init(Box::default).lock().base_bytes = Some(bytes);
    }

    pub(super) fn list_versions(&self) -> Vec<ClassId> {
        self.lazy.history.get().map_or_else(Vec::new, |history| history.lock().versions.clone())
    }
}

/// What is kept of a class only in a runtime with an agent.
#[derive(Default)]
pub(super) struct History {
    base_bytes: Option<Arc<[u8]>>,
    versions: Vec<ClassId>,
    current_version: Option<ClassId>,
    /// The entries that follow the original's in the merged constant pool, each as a version and an index there.
    merged_constants: Vec<(ClassId, u16)>,
}

impl ClassTable {
    /// Whether an agent has started. Class files then pass through the library's transformers, which are Java code, so
    /// the compilers load no class.
    pub fn is_instrumented(&self) -> bool {
        self.is_instrumented.load(Relaxed)
    }

    /// The method whose bytecode new calls of `method` run.
    #[inline]
    pub(crate) fn get_current_method(&self, mut method: MethodId) -> MethodId {
        while let next @ 1.. = self.method(method).replacement.load(Acquire) {
            method = MethodId(next);
        }
        method
    }

    /// Every class but the versions.
    pub fn list_originals(&self) -> impl Iterator<Item = &Class> {
        self.all.iter().filter(|(index, class)| class.id.0 == *index).map(|(_, class)| class)
    }

    /// The classes that `loader` has defined, or has returned for another loader.
    pub fn list_initiated(&self, loader: LoaderId) -> Vec<ClassId> {
        self.loader(loader).classes.read().values().copied().collect()
    }

    /// Adds the version of `redefinition` to the table, and returns its index. No call reaches it yet.
    pub(crate) fn add_version(&self, redefinition: Redefinition) -> (ClassId, Arc<[u8]>) {
        let Redefinition { class, version, file_bytes, base_bytes } = redefinition;
        let version = ClassId(self.all.insert_with(|index| Class { version: ClassId(index), ..version }));
        let class = self.class(class);
        self.charge(class, file_bytes + size_of::<Class>(), |_| {});
        class.lazy.history.get_or_init(Box::default).lock().versions.push(version);
        (version, base_bytes)
    }

    pub(crate) fn set_current_version(&self, version: ClassId, base_bytes: Arc<[u8]>) {
        let history = &mut *self.get_history(version).lock();
        (history.current_version, history.base_bytes) = (Some(version), Some(base_bytes));
    }

    fn get_history(&self, version: ClassId) -> &Mutex<History> {
        self.class(self.class(version).id).lazy.history.get_or_init(Box::default)
    }

    /// Returns the index, in the merged constant pool of a class, of the entry at `index` in that of its `version`.
    /// `None` if the merged pool is full.
    pub fn merge_constant(&self, version: ClassId, index: u16) -> Option<u16> {
        let original = self.class(version).id;
        let get_constant = |class: ClassId, index| self.class(class).file()?.pool.get(index).ok();
        let constant = get_constant(version, index);
        if constant == get_constant(original, index) && constant.is_some() {
            return Some(index);
        }
        let merged = &mut self.get_history(version).lock().merged_constants;
        let is_equal =
            |&entry: &(ClassId, u16)| entry == (version, index) || get_constant(entry.0, entry.1) == constant;
        let position = merged.iter().position(is_equal).unwrap_or_else(|| {
            merged.push((version, index));
            merged.len() - 1
        });
        u16::try_from(self.class(original).file()?.pool.count() + position).ok()
    }

    /// Returns the class file that has the entry at `index` in the merged constant pool of `class`, and its index there.
    pub fn find_merged_constant(&self, class: ClassId, index: u16) -> Option<(&ClassFile, u16)> {
        let class = self.class(class);
        let Some(position) = usize::from(index).checked_sub(class.file()?.pool.count()) else {
            return Some((class.file()?, index));
        };
        let (version, index) = *class.lazy.history.get()?.lock().merged_constants.get(position)?;
        Some((self.class(version).file()?, index))
    }
}

impl Env {
    /// Parses and verifies the new class file of `class`, which must be [modifiable](Class::is_modifiable).
    pub fn check_redefinition(
        &self,
        class: ClassId,
        bytes: &[u8],
        base_bytes: Arc<[u8]>,
    ) -> Result<Redefinition, RedefinitionError> {
        let original = self.runtime().class(class);
        assert!(original.is_modifiable(), "{} cannot be redefined", original.name);
        let mut file =
            super::verification::parse(bytes, Definition::default(), self.runtime().options().preview_release)?;
        if file.name() != &*original.name {
            return Err(RedefinitionError::WrongName);
        }
        self.link(class)?;
        match_schema(original.file().expect("it is modifiable"), &mut file).map_err(RedefinitionError::Schema)?;
        let version = create_version(original, file);
        // The parsed file takes about as much again as its bytes.
        let file_bytes = 2 * bytes.len();
        self.admit_class(original, file_bytes)?;
        if !self.is_exempt(original) {
            self.verify(&version)?;
        }
        Ok(Redefinition { class, version, file_bytes, base_bytes })
    }
}

fn create_version(original: &Class, file: ClassFile) -> Class {
    Class {
        info: original.info.clone(),
        id: original.id,
        is_trusted: original.is_trusted,
        is_mortal: original.is_mortal,
        file: Some(file),
        ..draft(original.name.clone(), original.flags, original.loader)
    }
}
