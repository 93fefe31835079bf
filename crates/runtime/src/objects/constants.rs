//! The table of objects that machine code and constant pools name.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sunda_meta::layout::MAX_CONSTANTS;
use sunda_meta::{ClassId, Constant, ObjectId};

use crate::classes::Metadata;
use crate::values::OUT_OF_MEMORY;
use crate::{Env, Object, Result, Throw, Value};

/// Slot zero stays null; the `strong` ones follow it, and the `weak` ones end the table.
#[derive(Default)]
pub(crate) struct ConstantTable {
    pub strong: u32,
    pub weak: u32,
    /// By mortal owner and identity hash.
    pub by_hash: FxHashMap<(Option<ClassId>, i32), SmallVec<ObjectId, 2>>,
    pub mortal_owners: FxHashMap<ObjectId, ClassId>,
    /// The constants whose elements are [stable](crate::Constancy::Stable).
    pub stable_arrays: rustc_hash::FxHashSet<ObjectId>,
    /// Weak slots whose owners have been unloaded.
    pub free_slots: Vec<ObjectId>,
}

impl ConstantTable {
    pub fn remove_owners(&mut self, metadata: &Metadata, is_unloaded: impl Fn(ClassId) -> bool) {
        self.by_hash.retain(|key, _| !key.0.is_some_and(&is_unloaded));
        for (slot, _) in self.mortal_owners.extract_if(|_, owner| is_unloaded(*owner)) {
            metadata.constant(slot).store(0, Relaxed);
            self.stable_arrays.remove(&slot);
            self.free_slots.push(slot);
        }
    }
}

impl Env {
    /// A value as compilers name it. An object gets a slot in the table of constants, and lives as long as `owner`.
    pub(crate) fn constant(&self, owner: ClassId, value: Value) -> Result<Constant> {
        let runtime = self.runtime();
        let is_mortal = |class| runtime.class(class).is_mortal;
        Ok(match value {
            Value::Int(value) => Constant::Int(value),
            Value::Long(value) => Constant::Long(value),
            Value::Float(value) => Constant::Float(value.to_bits()),
            Value::Double(value) => Constant::Double(value.to_bits()),
            Value::Void | Value::Reference(None) => Constant::Null,
            Value::Reference(Some(object))
                if self.class_of(object) == runtime.core().class && !is_mortal(self.mirrored_class(object)) =>
            {
                Constant::Mirror(self.mirrored_class(object))
            }
            Value::Reference(Some(object)) => Constant::Object(self.object_constant(owner, object)?),
        })
    }

    /// Slots are found again by identity hash. That of a mortal owner is weak, and the owner retains the object.
    pub(crate) fn object_constant(&self, owner: ClassId, object: Object) -> Result<ObjectId> {
        let runtime = self.runtime();
        let mortal_owner = Some(owner).filter(|&owner| runtime.class(owner).is_mortal);
        let key = (mortal_owner, self.identity_hash(object));
        let find = |table: &ConstantTable| {
            let holds_it =
                |&id: &ObjectId| runtime.classes.metadata.constant(id).load(Relaxed) == self.reference(Some(object));
            table.by_hash.get(&key)?.iter().copied().find(holds_it)
        };
        if let Some(known) = find(&runtime.roots.constants.lock()) {
            return Ok(known);
        }
        mortal_owner.map(|owner| self.retain_with_class(owner, object)).transpose()?;
        let table = &mut *runtime.roots.constants.lock();
        if let Some(known) = find(table) {
            return Ok(known);
        }
        let id = match mortal_owner.and_then(|_| table.free_slots.pop()) {
            Some(free) => free,
            None if table.strong + table.weak + 1 == MAX_CONSTANTS => {
                return Err(Throw::new(OUT_OF_MEMORY, "too many object constants"));
            }
            None => {
                *if mortal_owner.is_some() { &mut table.weak } else { &mut table.strong } += 1;
                ObjectId(if mortal_owner.is_some() { MAX_CONSTANTS - table.weak } else { table.strong })
            }
        };
        runtime.classes.metadata.constant(id).store(self.reference(Some(object)), Release);
        table.by_hash.entry(key).or_default().push(id);
        table.mortal_owners.extend(mortal_owner.map(|owner| (id, owner)));
        Ok(id)
    }

    pub fn constant_value(&self, constant: Constant) -> Value {
        match constant {
            Constant::Int(value) => value.into(),
            Constant::Long(value) => value.into(),
            Constant::Float(bits) => f32::from_bits(bits).into(),
            Constant::Double(bits) => f64::from_bits(bits).into(),
            Constant::Null => Value::NULL,
            Constant::Object(id) => {
                self.hold_nullable(self.runtime().classes.metadata.constant(id).load(Acquire)).into()
            }
            Constant::Mirror(class) => self.mirror(class).into(),
        }
    }
}
