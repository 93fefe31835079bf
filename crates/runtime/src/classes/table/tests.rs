use sunda_bytecode::Opcode;
use sunda_bytecode::writer::ClassWriter;
use sunda_classfile::ClassFile;
use sunda_heap::Heap;
use sunda_meta::{AccessFlags, Dispatch};

use super::*;
use crate::classes::definition::draft;

const LOADER: LoaderId = LoaderId::APPLICATION;

fn with_table(test: impl FnOnce(&ClassTable)) {
    let heap = Heap::new(sunda_heap::Options { max_bytes: Some(1 << 20), check: false }).unwrap();
    // SAFETY: the heap is new, and outlives the table.
    test(&ClassTable::new(unsafe { Metadata::new(&heap) }, Box::new(|_, _, _| false)));
}

/// Adds a class or an interface with a `long` field of its own name, and with a public method `run` if `has_method`.
fn add_class(table: &ClassTable, name: &str, flags: AccessFlags, supertypes: &[ClassId], has_method: bool) -> ClassId {
    let mut writer = ClassWriter::new(name);
    writer.field(AccessFlags::PUBLIC, name, "J");
    if has_method {
        writer.plain(Opcode::Return);
        writer.method(AccessFlags::PUBLIC, "run", "()V", 0);
    }
    let mut file = ClassFile::parse(&writer.finish()).unwrap();
    file.flags = flags;
    let mut class = draft(name.into(), flags, LOADER);
    class.info.superclass = supertypes.first().copied();
    class.interfaces = supertypes.iter().skip(1).copied().collect();
    table.lay_out(&mut class, file);
    table.insert(class, supertypes, 0).unwrap().id
}

#[test]
fn subtypes_are_found_past_the_slots_of_a_record() {
    with_table(|table| {
        let mut chain = vec![add_class(table, "Root", AccessFlags::PUBLIC, &[], false)];
        let interfaces: Vec<_> = (0..40)
            .map(|index| add_class(table, &format!("I{index}"), AccessFlags::INTERFACE, &chain[..1], false))
            .collect();
        for (depth, &interface) in interfaces.iter().enumerate() {
            chain.push(add_class(table, &format!("C{depth}"), AccessFlags::PUBLIC, &[chain[depth], interface], false));
        }
        for (depth, &class) in chain.iter().enumerate() {
            for (index, &interface) in interfaces.iter().enumerate() {
                assert_eq!(table.is_subtype(class, chain[index]), index <= depth);
                assert_eq!(table.is_subtype(class, interface), index < depth);
                assert_eq!(table.is_assignable(class, &format!("LI{index};"), LOADER), index < depth);
            }
        }
        assert!(!table.is_assignable(chain[0], "[LRoot;", LOADER));
    });
}

#[test]
fn members_are_inherited_and_an_override_is_selected() {
    with_table(|table| {
        let base = add_class(table, "Base", AccessFlags::PUBLIC, &[], true);
        let heir = add_class(table, "Heir", AccessFlags::PUBLIC, &[base], false);
        let overrider = add_class(table, "Overrider", AccessFlags::PUBLIC, &[heir], true);
        let offsets = ["Base", "Heir", "Overrider"].map(|name| table.find_field(overrider, name).unwrap().offset);
        assert_eq!(offsets, [8, 16, 24]);
        assert_eq!(table.find_field(base, "Heir"), None);
        let call = table.virtual_call(table.find_method(heir, "run", "()V").unwrap());
        assert!(matches!(call.dispatch, Dispatch::Virtual { .. }));
        let holders = [heir, overrider].map(|class| table.method(table.select(call, class).unwrap()).holder);
        assert_eq!(holders, [base, overrider]);
    });
}
