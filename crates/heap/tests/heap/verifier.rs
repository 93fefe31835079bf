//! Each kind of damage, seeded into a sound heap, is named by the verifier.

use sunda_heap::{Corruption, Goal, Request};

use crate::mutator::*;

/// A heap with an old node, an old array of bytes and a young node.
fn sound() -> (Mutator, [u32; 3]) {
    let mut mutator = Mutator::new(8 << 20, true);
    mutator.root(Request::instance(NODE));
    mutator.root(Request::array(BYTES, 2000));
    mutator.collect(Goal::Full).unwrap();
    mutator.root(Request::instance(NODE));
    let objects = mutator.roots.strong[..].try_into().unwrap();
    (mutator, objects)
}

fn verdict(mut mutator: Mutator) -> Corruption {
    mutator.collect(Goal::Young).unwrap_err()
}

#[test]
fn a_store_without_its_barrier() {
    let (mut mutator, [old, _, young]) = sound();
    mutator.store(old, 12, young);
    assert!(mutator.collect(Goal::Young).is_ok());

    let (mutator, [old, _, young]) = sound();
    mutator.write(old, 12, young);
    assert_eq!(verdict(mutator), Corruption::CleanCard { holder: old, word: NODE, offset: 12 });
}

#[test]
fn a_static_store_without_its_barrier() {
    let (mutator, [.., young]) = sound();
    let mirror = [64, 64].map(|bytes| mutator.heap.allocate_mirror(bytes).unwrap())[1];
    // SAFETY: the slot lies in the mirror, and is zero.
    unsafe { mutator.heap.add_mirror_references(mirror, [20]) };
    mutator.write(mirror, 20, young);
    assert_eq!(verdict(mutator), Corruption::CleanCard { holder: mirror, word: 0, offset: 20 });
}

#[test]
fn a_slot_that_points_into_an_object_or_nowhere() {
    for stray in [|old: u32| old + 1, |_| 1, |_| u32::MAX] {
        let (mutator, [old, _, young]) = sound();
        mutator.store(young, 8, stray(old));
        assert_eq!(verdict(mutator), Corruption::Slot { holder: young, word: NODE, offset: 8, reference: stray(old) });
    }
}

#[test]
fn a_root_that_a_collection_was_not_shown() {
    let (mut mutator, [.., young]) = sound();
    mutator.collect(Goal::Young).unwrap();
    assert_ne!(mutator.read(young, 0), NODE, "what was vacated is overwritten");
    mutator.roots.strong.push(young);
    assert_eq!(verdict(mutator), Corruption::Root { reference: young });
}

#[test]
fn a_damaged_class_word() {
    for word in [0, NODE + 4, NODE + 64, u32::MAX - 7] {
        let (mutator, [old, ..]) = sound();
        mutator.write(old, 0, word);
        assert_eq!(verdict(mutator), Corruption::Class { object: old, word });
    }
}

#[test]
fn a_damaged_length() {
    let (mutator, [_, bytes, _]) = sound();
    mutator.write(bytes, 8, u32::MAX);
    assert_eq!(verdict(mutator), Corruption::Size { object: bytes });
}

#[test]
fn an_old_object_that_was_split() {
    let (mutator, [_, bytes, _]) = sound();
    mutator.write(bytes, 8, 0);
    mutator.write(bytes + 2, 0, BYTES);
    mutator.write(bytes + 2, 8, 2000 - 16);
    assert_eq!(verdict(mutator), Corruption::FirstObject { object: bytes + 2 });
}
