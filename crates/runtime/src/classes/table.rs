//! The table of all classes, methods and loaders. Its queries load nothing, and need no thread in the runtime.
//!
//! Entries never move. An id or a reference to an entry is valid for as long as the class's mirror is reachable, so a
//! thread that keeps one across a safepoint also keeps the mirror, or an instance, a frame or a class that leads to it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_classfile::descriptor;
use sunda_meta::layout::record;
use sunda_meta::{ClassId, MethodId, Position};

use super::arena::Budget;
use super::hierarchy::Hierarchy;
use super::loading::Loader;
use super::selectors::Dispatcher;
use super::{Metadata, SlotTable};
use crate::{Class, Field, LoaderId, Method};

#[cfg(test)]
mod tests;

/// Whether to ignore the bytecode of the method with this class name, name and descriptor, if its class is trusted.
type ReplacementTest = Box<dyn Fn(&str, &str, &str) -> bool + Send + Sync>;

pub struct ClassTable {
    pub(crate) metadata: Metadata,
    pub(crate) dispatcher: Dispatcher,
    pub(super) is_replaced: ReplacementTest,
    pub(super) all: SlotTable<Class>,
    /// Indexed by id less one.
    pub(super) methods: SlotTable<Method>,
    pub(super) loaders: SlotTable<Loader>,
    pub(super) primitives: [OnceLock<ClassId>; 10],
    pub(super) call_sites: Mutex<FxHashMap<Position, MethodId>>,
    pub(crate) budget: Budget,
    /// Tells the names of hidden classes apart.
    pub(super) hidden_count: AtomicU64,
    /// How many more loaders may be created before a young collection looks for dead ones.
    pub(super) loaders_until_sweep: AtomicIsize,
    pub(crate) is_instrumented: AtomicBool,
    /// Incremented, with `hierarchy` held, when running compilations may have read outdated bytecode.
    pub(crate) redefinition_count: AtomicU64,
    /// Held to add a class, and to install code that relies on which classes there are.
    pub(crate) hierarchy: Mutex<Hierarchy>,
}

impl ClassTable {
    pub(crate) fn new(metadata: Metadata, is_replaced: ReplacementTest) -> Self {
        let loaders = SlotTable::default();
        (0..LoaderId::BUILT_IN).for_each(|_| _ = loaders.insert_with(|_| Loader::default()));
        Self {
            metadata,
            dispatcher: Dispatcher::default(),
            is_replaced,
            all: SlotTable::default(),
            methods: SlotTable::default(),
            loaders,
            primitives: Default::default(),
            call_sites: Mutex::default(),
            budget: Budget::default(),
            hidden_count: AtomicU64::new(0),
            loaders_until_sweep: AtomicIsize::new(0),
            is_instrumented: AtomicBool::new(false),
            redefinition_count: AtomicU64::new(0),
            hierarchy: Mutex::default(),
        }
    }

    #[inline]
    pub fn class(&self, class: ClassId) -> &Class {
        self.all.get(class.0)
    }

    /// Every class that cannot be unloaded.
    pub fn list_permanent(&self) -> impl Iterator<Item = &Class> {
        self.list_originals().filter(|class| !class.is_mortal)
    }

    #[inline]
    pub(crate) fn class_of_word(&self, word: u32) -> ClassId {
        ClassId(self.metadata.record(word, record::ID).load(Ordering::Relaxed))
    }

    /// The class itself, then its superclasses.
    pub fn superclasses(&self, class: ClassId) -> impl Iterator<Item = &Class> {
        std::iter::successors(Some(self.class(class)), |class| class.superclass.map(|id| self.class(id)))
    }

    /// Every interface that a class implements or that an interface extends, itself included.
    pub fn all_interfaces(&self, class: ClassId) -> impl Iterator<Item = &Class> {
        self.class(class).supertypes.secondary.iter().map(|&id| self.class(id)).filter(|class| class.is_interface())
    }

    #[inline]
    pub fn is_subtype(&self, sub: ClassId, sup: ClassId) -> bool {
        sub == sup || self.metadata.is_subtype(self.class(sub).word, self.class(sup).word)
    }

    #[inline]
    pub fn is_initialized(&self, class: ClassId) -> bool {
        self.metadata.record(self.class(class).word, record::INITIALIZED).load(Ordering::Acquire) != 0
    }

    /// The fields of an instance, inherited ones first.
    pub fn instance_fields(&self, class: ClassId) -> Vec<Field> {
        let classes: Vec<_> = self.superclasses(class).collect();
        classes.iter().rev().flat_map(|class| &class.fields).filter(|field| !field.is_static()).copied().collect()
    }

    /// Whether a field or parameter with this `descriptor`, in a class of `loader`, may hold an instance of `class`.
    pub(crate) fn is_assignable(&self, class: ClassId, descriptor: &str, loader: LoaderId) -> bool {
        let class = self.class(class);
        if let Some(element) = descriptor.strip_prefix('[') {
            return class.component.is_some_and(|component| self.is_assignable(component, element, loader));
        }
        let Some(name) = descriptor.strip_prefix('L').and_then(|rest| rest.strip_suffix(';')) else {
            return class.primitive == Some(descriptor::kind(descriptor));
        };
        // Only the JDK's own loaders define a class of `java`, so there its name identifies it.
        let is_declared = |supertype: &Class| {
            &*supertype.name == name
                && (supertype.loader == loader
                    || name.starts_with("java/")
                    || self.loaded_class(loader, name).map_or(supertype.loader.is_built_in(), |it| it == supertype.id))
        };
        self.superclasses(class.id).chain(self.all_interfaces(class.id)).any(is_declared)
    }
}
