//! Where a class's fields and supertypes go, and the record that tells machine code.
//!
//! Each overridable method has a vtable slot of its own, even if it overrides another, and slots are filled at their
//! first call. So defining a class compares no method with any other.

use std::sync::atomic::Ordering::Relaxed;

use sunda_classfile::ClassFile;
use sunda_heap::Strength;
use sunda_meta::layout::record;
use sunda_meta::{AccessFlags, ClassId, Kind};

use crate::arch::x64::stubs::{self, SECONDARY_LIST};
use crate::{Class, ClassTable, Field, Result};

/// In a mirror: the mirror of its array class, if they are mortal. The fields of `java.lang.Class` lie before it.
pub(super) const ARRAY_MIRROR: u32 = 148;
/// In a mirror: what its class [retains](super::unloading).
pub(super) const RETAINED: u32 = 152;
/// In a mirror: the id of the class that it stands for.
pub(crate) const MIRRORED_CLASS: u32 = 156;
/// In a mirror: the first static field.
pub(super) const STATICS: u32 = 160;
/// In a record: the class word of its array class, or zero while there is none.
pub(crate) const ARRAY_CLASS: i32 = record::PRIVATE + 4;
/// In a record: not zero if `Object.clone` only has to copy.
pub(crate) const IS_CLONEABLE: i32 = record::PRIVATE + 8;

#[derive(Default)]
pub(super) struct Supertypes {
    /// By depth from `Object`.
    pub primary: Vec<ClassId>,
    /// Interfaces, arrays of them, and classes too deep for the record. Sorted.
    pub secondary: Vec<ClassId>,
}

impl Supertypes {
    /// Those of a new class, which `can_be_primary` unless it is an interface or an array of them.
    pub fn new<'a>(id: ClassId, can_be_primary: bool, direct: impl Iterator<Item = &'a Class>) -> Self {
        let mut all = Self::default();
        for parent in direct {
            if parent.supertypes.primary.len() > all.primary.len() {
                all.primary.clone_from(&parent.supertypes.primary);
            }
            all.secondary.extend(&parent.supertypes.secondary);
        }
        if can_be_primary && all.primary.len() < record::PRIMARY_SLOTS as usize {
            all.primary.push(id);
        } else {
            all.secondary.push(id);
        }
        all.secondary.sort_unstable();
        all.secondary.dedup();
        all
    }

    pub fn check_offset(&self, id: ClassId) -> u32 {
        if self.primary.last() == Some(&id) {
            record::PRIMARY as u32 + 4 * (self.primary.len() as u32 - 1)
        } else {
            record::SECONDARY as u32 + 4 * (id.0 % record::SECONDARY_SLOTS)
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = ClassId> {
        self.primary.iter().chain(&self.secondary).copied()
    }
}

/// Gives offsets from `start` on, the widest fields first except where narrower ones fill a gap. Returns the end.
pub(super) fn place_fields<'a>(fields: impl Iterator<Item = &'a mut Field>, start: u32) -> u32 {
    let mut by_width: [Vec<&mut Field>; 4] = Default::default();
    fields.for_each(|field| by_width[field.kind.bytes().ilog2() as usize].push(field));
    let mut queues = by_width.map(Vec::into_iter);
    let mut offset = start;
    while queues.iter().any(|queue| queue.len() > 0) {
        let widest = offset.trailing_zeros().min(3) as usize;
        match queues[..=widest].iter_mut().rev().find_map(Iterator::next) {
            Some(field) => {
                field.offset = offset;
                offset += field.kind.bytes();
            }
            None => offset += 1 << widest,
        }
    }
    offset
}

/// The indices of the methods that have a vtable slot, in the order of their slots.
pub(super) fn overridable_methods(file: &ClassFile) -> impl Iterator<Item = usize> {
    let has_slots = !file.flags.intersects(AccessFlags::FINAL | AccessFlags::INTERFACE);
    let bound = AccessFlags::STATIC | AccessFlags::PRIVATE | AccessFlags::FINAL;
    let methods = if has_slots { &file.methods[..] } else { &[] };
    (0..methods.len()).filter(move |&index| !methods[index].flags.intersects(bound))
}

impl ClassTable {
    /// Fills the record of a class whose supertypes, itself included, are in the table.
    pub(super) fn write_record(&self, class: &Class) -> Result<()> {
        let field = |offset: i32| self.metadata.record(class.word, offset);
        field(record::INSTANCE_BYTES).store(class.instance_bytes, Relaxed);
        field(record::ID).store(class.id.0, Relaxed);
        field(record::MIRROR).store(class.mirror, Relaxed);
        field(record::INITIALIZED).store(class.file.is_none().into(), Relaxed);
        field(record::CHECK_OFFSET).store(class.check_offset, Relaxed);
        field(record::FILTER_BIT).store(class.filter_bit, Relaxed);
        if let Some((kind, element)) = class.element {
            let references = if element.is_some() { record::REFERENCE_ELEMENTS } else { 0 };
            field(record::ELEMENT_BYTES).store(kind.bytes() | references, Relaxed);
            field(record::ELEMENT_CLASS).store(element.map_or(0, |element| self.class(element).word), Relaxed);
        }
        field(record::REFERENCE_OFFSETS).store(self.allocate_list(class, &self.reference_offsets(class))?, Relaxed);

        let mut secondary = Vec::with_capacity(class.supertypes.secondary.len() + 1);
        for supertype in class.supertypes.iter().map(|id| self.class(id)) {
            let slot = field(supertype.check_offset as i32);
            // A class must find itself in its own slot.
            if slot.load(Relaxed) == 0 || supertype.id == class.id {
                slot.store(supertype.word, Relaxed);
            }
            if supertype.check_offset >= record::SECONDARY as u32 {
                field(record::FILTER).fetch_or(supertype.filter_bit, Relaxed);
                secondary.push(supertype.word);
                let is_cloneable = supertype.is_boot_class("java/lang/Cloneable") && !class.has_finalizer();
                field(IS_CLONEABLE).fetch_or(is_cloneable.into(), Relaxed);
            }
        }
        secondary.push(0);
        field(SECONDARY_LIST).store(self.allocate_list(class, &secondary)?, Relaxed);
        for slot in 0..class.vtable.end {
            self.metadata.cell(class.word + record::VTABLE as u32 + 8 * slot).store(stubs::virtual_miss(), Relaxed);
        }
        Ok(())
    }

    /// The list that the collector reads, with its terminator.
    fn reference_offsets(&self, class: &Class) -> Vec<u32> {
        let strength = self.superclasses(class.id).find_map(|class| match &*class.name {
            "java/lang/ref/SoftReference" => Some(Strength::Soft),
            "java/lang/ref/WeakReference" => Some(Strength::Weak),
            "java/lang/ref/FinalReference" => Some(Strength::Final),
            "java/lang/ref/PhantomReference" => Some(Strength::Phantom),
            _ => None,
        });
        let find_offset = |name| {
            let reference = self.superclasses(class.id).find(|class| class.is_boot_class("java/lang/ref/Reference"))?;
            Some(self.find_field(reference.id, name)?.offset)
        };
        let referent = strength.and_then(|_| find_offset("referent"));
        let fields = self.superclasses(class.id).flat_map(|class| &class.fields);
        let references = fields.filter(|field| field.kind == Kind::Reference && !field.is_static());
        let mut offsets: Vec<_> = references.map(|field| field.offset).filter(|&it| Some(it) != referent).collect();
        offsets.sort_unstable();
        offsets.push(strength.zip(referent).map_or(0, |(strength, offset)| strength.terminator(offset)));
        offsets.extend(strength.filter(|&strength| strength == Strength::Final).and_then(|_| find_offset("next")));
        offsets
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_fields_fill_the_gap_before_wide_ones() {
        let field = |kind| Field { holder: ClassId(0), index: 0, kind, flags: AccessFlags::empty(), offset: 0 };
        let mut fields = [Kind::Long, Kind::Byte, Kind::Int, Kind::Char, Kind::Double].map(field);
        assert_eq!(place_fields(fields.iter_mut(), 9), 32);
        assert_eq!(fields.map(|field| field.offset), [16, 9, 12, 10, 24]);
    }

    #[test]
    fn padding_aligns_what_no_gap_fits() {
        let mut field =
            Field { holder: ClassId(0), index: 0, kind: Kind::Long, flags: AccessFlags::empty(), offset: 0 };
        assert_eq!(place_fields([&mut field].into_iter(), 9), 24);
    }
}
