//! A loaded class.

use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_classfile::{ClassFile, descriptor};
use sunda_meta::{AccessFlags, ClassId, ClassInfo, Constant, Kind};

use super::arena::Arena;
use super::initialization::Initialization;
use super::layout::Supertypes;
use super::versions::History;
use crate::{LoaderId, Result, Throw};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub holder: ClassId,
    /// Its place in [`Class::fields`], where the library's hidden fields follow those of the class file.
    pub index: u16,
    pub kind: Kind,
    pub flags: AccessFlags,
    /// From the start of the object; for a static field, of its holder's mirror.
    pub offset: u32,
}

impl Field {
    pub fn is_static(&self) -> bool {
        self.flags.contains(AccessFlags::STATIC)
    }
}

/// A class, an interface, an array class or a primitive type.
pub struct Class {
    pub(super) info: ClassInfo,
    pub id: ClassId,
    /// Its own index in the class table. That differs from `id` only in a version from a redefinition.
    pub(crate) version: ClassId,
    /// The defining loader.
    pub loader: LoaderId,
    /// The direct superinterfaces.
    pub interfaces: Box<[ClassId]>,
    /// The fields that it declares.
    pub fields: Box<[Field]>,
    pub primitive: Option<Kind>,
    /// An array's element type, primitive or not.
    pub component: Option<ClassId>,
    /// No loader finds it by name.
    pub is_hidden: bool,
    pub is_trusted: bool,
    /// It can be unloaded.
    pub is_mortal: bool,
    pub(super) file: Option<ClassFile>,
    pub(super) hidden_fields: &'static [(&'static str, &'static str)],
    pub(super) supertypes: Supertypes,
    /// Where the fields of a subclass start.
    pub(super) fields_end: u32,
    /// The part of the vtable that its own methods add.
    pub(super) vtable: std::ops::Range<u32>,
    pub(super) lazy: Lazy,
}

/// What a class learns after it is defined.
#[derive(Default)]
pub(super) struct Lazy {
    /// The id of each declared method, or zero.
    pub methods: OnceLock<Box<[AtomicU32]>>,
    /// A digest of the name of each method, and of each field, so that a search compares few names.
    pub method_keys: OnceLock<Box<[u16]>>,
    pub field_keys: OnceLock<Box<[u16]>>,
    /// What each class, member and string entry of the constant pool resolved to, or zero.
    pub pool: OnceLock<Box<[AtomicU64]>>,
    /// The values of its method types, method handles and dynamic constants.
    pub constants: Mutex<FxHashMap<u16, Constant>>,
    pub pool_errors: Mutex<FxHashMap<u16, Throw>>,
    pub array: OnceLock<ClassId>,
    pub nest_host: OnceLock<ClassId>,
    pub linked: OnceLock<Result<()>>,
    pub initialization: Mutex<Initialization>,
    pub staging: OnceLock<bool>,
    pub arena: Mutex<Arena>,
    pub history: OnceLock<Box<Mutex<History>>>,
    /// Set only while the collection that found it dead frees it.
    pub is_unloaded: AtomicBool,
}

impl Deref for Class {
    type Target = ClassInfo;

    fn deref(&self) -> &ClassInfo {
        &self.info
    }
}

impl Class {
    /// `None` for arrays and primitive types.
    pub fn file(&self) -> Option<&ClassFile> {
        self.file.as_ref()
    }

    /// Makes the methods of a new class the [entries](sunda_meta::SpecializationProvider::staging) of a specialization.
    pub fn stage(&self, is_quick: bool) {
        self.lazy.staging.get_or_init(|| is_quick);
    }

    /// If it is a specialization, whether that is compiled with quick effort.
    pub fn staging(&self) -> Option<bool> {
        self.lazy.staging.get().copied()
    }

    pub fn is_array(&self) -> bool {
        self.element.is_some()
    }

    /// As `Class.getName` gives it.
    pub fn java_name(&self) -> String {
        let mut name = self.name.replace('/', ".");
        if let Some(suffix) = name.rfind('+').filter(|_| self.is_hidden) {
            name.replace_range(suffix..=suffix, "/");
        }
        name
    }

    /// As source code writes it: `int[]`.
    pub fn source_name(&self) -> String {
        if self.is_array() { descriptor::java_name(&self.name) } else { self.java_name() }
    }

    pub fn descriptor(&self) -> String {
        match self.primitive {
            Some(kind) => kind.descriptor_char().into(),
            None if self.is_array() => self.name.to_string(),
            None => format!("L{};", self.name),
        }
    }

    /// With slashes; empty for the unnamed package.
    pub fn package(&self) -> &str {
        self.name.rsplit_once('/').map_or("", |(package, _)| package)
    }

    pub fn is_boot_class(&self, name: &str) -> bool {
        self.loader == LoaderId::BOOT && &*self.name == name
    }

    /// The name and descriptor of one of its own fields.
    pub fn field_name_and_type(&self, index: u16) -> (&str, &str) {
        let file = self.file().expect("a class with fields has a file");
        match file.fields.get(usize::from(index)) {
            Some(field) => (field.name(&file.pool), field.descriptor(&file.pool)),
            None => self.hidden_fields[usize::from(index) - file.fields.len()],
        }
    }
}
