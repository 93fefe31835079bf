//! Class hierarchy analysis, and the code that relies on it.
//!
//! A new class retires the code whose assumptions it breaks, under the lock that installation takes. Frames that still
//! run that code are [redirected](crate::Env::redirect_invalid_frames) before the class can have an instance.

use std::sync::{Arc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};
use sunda_meta::{AccessFlags, Assumption, CallInfo, ClassId, MethodId};

use super::constraints::Constraints;
use crate::code::Blob;
use crate::{Class, Runtime};

/// A type with more subtypes than this is not worth searching for a unique target.
const MAX_SUBTYPES: usize = 400;

#[derive(Default)]
pub(crate) struct Hierarchy {
    /// Direct subtypes, indexed by class.
    subtypes: Vec<Vec<ClassId>>,
    /// By the class whose new subtypes may break the assumption.
    dependents: FxHashMap<ClassId, Vec<(Assumption, Weak<Blob>)>>,
    /// By the class whose bytecode it was compiled from. Empty unless the runtime is instrumented.
    bytecode_dependents: FxHashMap<ClassId, Vec<Weak<Blob>>>,
    pub(super) constraints: Constraints,
}

fn is_concrete(class: &Class) -> bool {
    class.is_array() || !class.flags.intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE)
}

impl Hierarchy {
    pub(super) fn add(&mut self, runtime: &Runtime, class: &Class) {
        self.subtypes.resize_with(self.subtypes.len().max(class.id.0 as usize + 1), Vec::new);
        for parent in class.superclass.iter().filter(|_| !class.is_interface()).chain(&class.interfaces) {
            self.subtypes[parent.0 as usize].push(class.id);
        }
        for supertype in class.supertypes.iter() {
            let Some(dependents) = self.dependents.get_mut(&supertype) else { continue };
            dependents.retain(|(assumption, blob)| {
                let Some(blob) = blob.upgrade() else { return false };
                let is_broken = is_concrete(class)
                    && runtime.classes.select(assumption.call, class.id).ok() != Some(assumption.target);
                if is_broken {
                    runtime.invalidate(&blob, class);
                }
                !is_broken
            });
        }
    }

    /// The code that names an unloaded class has been freed.
    pub(super) fn remove(&mut self, runtime: &Runtime, unloaded: &[&Class]) {
        let parents: FxHashSet<_> = unloaded.iter().flat_map(|it| it.superclass.iter().chain(&it.interfaces)).collect();
        for parent in parents {
            self.subtypes[parent.0 as usize].retain(|&subtype| !runtime.class(subtype).is_unloaded());
        }
        unloaded.iter().for_each(|class| self.subtypes[class.id.0 as usize] = Vec::new());
        unloaded.iter().for_each(|class| _ = self.bytecode_dependents.remove(&class.id));
        self.dependents.retain(|_, dependents| {
            dependents.retain(|(_, blob)| blob.strong_count() > 0);
            !dependents.is_empty()
        });
    }

    pub fn unique_target(&self, runtime: &Runtime, call: CallInfo, receiver: ClassId) -> Option<MethodId> {
        let mut seen = FxHashSet::default();
        let mut pending = vec![receiver];
        let mut target = None;
        while let Some(class) = pending.pop() {
            if is_concrete(runtime.class(class)) {
                let selected = runtime.classes.select(call, class).ok()?;
                if *target.get_or_insert(selected) != selected {
                    return None;
                }
            }
            pending.extend(self.subtypes.get(class.0 as usize)?.iter().filter(|&&subtype| seen.insert(subtype)));
            if seen.len() > MAX_SUBTYPES {
                return None;
            }
        }
        target
    }

    pub fn holds(&self, runtime: &Runtime, assumption: Assumption) -> bool {
        self.unique_target(runtime, assumption.call, assumption.receiver) == Some(assumption.target)
    }

    pub fn depend_on_bytecode(&mut self, class: ClassId, blob: &Arc<Blob>) {
        let dependents = self.bytecode_dependents.entry(class).or_default();
        if dependents.len() == dependents.capacity() {
            dependents.retain(|blob| blob.strong_count() > 0);
        }
        dependents.push(Arc::downgrade(blob));
    }

    pub fn take_bytecode_dependents(&mut self, class: ClassId) -> impl Iterator<Item = Arc<Blob>> + use<> {
        self.bytecode_dependents.remove(&class).into_iter().flatten().filter_map(|blob| blob.upgrade())
    }

    pub fn depend(&mut self, assumption: Assumption, blob: &Arc<Blob>) {
        self.dependents.entry(assumption.receiver).or_default().push((assumption, Arc::downgrade(blob)));
    }
}
