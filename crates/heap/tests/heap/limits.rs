//! Sizing: the limit holds, exhaustion can be survived, and the spaces follow what the program needs.

use sunda_heap::{AllocationBuffer, Goal, Heap, MAX_HEAP_BYTES, Options, Request, ReserveError};

use crate::mutator::*;

const MEGABYTE: u64 = 1 << 20;

/// Grows a list at the first root, and returns how many of `count` objects fit.
fn grow_list(mutator: &mut Mutator, class: u32, count: u64) -> u64 {
    let link = |_: &u64| {
        let Some(node) = mutator.allocate(Request::instance(class)) else { return false };
        mutator.write(node, 8, mutator.roots.strong[0]);
        mutator.roots.strong[0] = node;
        true
    };
    (0..count).take_while(link).count() as u64
}

#[test]
fn limits_out_of_range_are_refused() {
    let new = |bytes| Heap::new(Options { max_bytes: Some(bytes), check: false });
    assert!(matches!(new(1000), Err(ReserveError::TooSmall(1000))));
    assert!(matches!(new(MAX_HEAP_BYTES + 1), Err(ReserveError::TooLarge(_))));
    assert!(Heap::new(Options::default()).unwrap().max_bytes() >= MEGABYTE);
}

#[test]
fn the_largest_heap_works() {
    let mut mutator = Mutator::new(MAX_HEAP_BYTES, true);
    mutator.root(Request::instance(EMPTY));
    assert_eq!(grow_list(&mut mutator, WIDE, 5000), 5000);
    mutator.collect(Goal::Full).unwrap();
    assert_eq!(mutator.heap.statistics().used_bytes, 8 + 5000 * 1200);
}

#[test]
fn all_of_the_limit_can_be_used_and_then_used_again() {
    let mut mutator = Mutator::new(16 * MEGABYTE, false);
    for _ in 0..2 {
        mutator.roots.strong = vec![0];
        assert_eq!(grow_list(&mut mutator, WIDE, u64::MAX), 16 * MEGABYTE / 1200);
    }
    assert!(mutator.heap.statistics().full_collections < 30);
}

#[test]
fn a_request_that_can_never_fit_harms_no_other() {
    let mut mutator = Mutator::new(8 * MEGABYTE, true);
    assert_eq!(mutator.allocate(Request::array(OBJECTS, i32::MAX as u32)), None);
    assert!(mutator.allocate(Request::array(BYTES, 7 << 20)).is_some());
    assert!(mutator.allocate(Request::instance(NODE)).is_some());
}

#[test]
fn soft_references_go_only_when_memory_does() {
    let mut mutator = Mutator::new(8 * MEGABYTE, true);
    let (soft, cache) =
        (mutator.root(Request::instance(SOFT)), mutator.allocate(Request::array(BYTES, 5 << 20)).unwrap());
    mutator.store(mutator.roots.strong[soft], REFERENT, cache);
    mutator.collect(Goal::Full).unwrap();
    assert!(mutator.allocate(Request::array(BYTES, 2 << 20)).is_some());
    assert_eq!(mutator.read(mutator.roots.strong[soft], REFERENT), cache);
    let collection = mutator.collect(Goal::Room(Request::array(BYTES, 5 << 20))).unwrap();
    assert_eq!((collection.out_of_memory, collection.cleared), (false, vec![mutator.roots.strong[soft]]));
}

#[test]
fn short_lived_large_arrays_need_no_full_collection() {
    let mut mutator = Mutator::new(256 * MEGABYTE, false);
    for _ in 0..100 {
        let array = mutator.allocate(Request::array(BYTES, 1 << 20)).unwrap();
        assert!(mutator.heap.is_fixed(array) && (mutator.body(array).as_ptr() as usize).is_multiple_of(64));
    }
    assert_eq!(mutator.heap.statistics().full_collections, 0);
}

#[test]
fn the_elements_of_long_arrays_are_aligned_for_vectors() {
    let mut mutator = Mutator::new(48 * MEGABYTE, false);
    for length in (4096..4400).step_by(5) {
        mutator.allocate(Request::array(BYTES, length % 29)).unwrap();
        let array = mutator.allocate(Request::array(BYTES, length)).unwrap();
        assert!((mutator.body(array).as_ptr() as usize).is_multiple_of(32), "{length}");
    }
}

#[test]
fn the_nursery_grows_while_objects_survive_and_shrinks_when_they_stop() {
    let mut mutator = Mutator::new(48 * MEGABYTE, false);
    let nursery_bytes = |mutator: &Mutator| mutator.heap.statistics().nursery_bytes;
    let smallest = nursery_bytes(&mutator);
    mutator.roots.strong = vec![0];
    grow_list(&mut mutator, WIDE, 10_000);
    assert!(nursery_bytes(&mutator) > smallest);
    mutator.roots.strong.clear();
    (0..200_000).for_each(|_| assert!(mutator.allocate(Request::array(BYTES, 4000)).is_some()));
    assert_eq!(nursery_bytes(&mutator), smallest);
}

#[test]
fn threads_get_memory_of_their_own() {
    let heap = &Mutator::new(64 * MEGABYTE, false).heap;
    let fill = || {
        let mut buffer = AllocationBuffer::default();
        // SAFETY: the class has a record, and nothing collects.
        std::iter::from_fn(|| unsafe { heap.allocate(&mut buffer, &Default::default(), Request::instance(NODE)) })
            .collect::<Vec<_>>()
    };
    let mut objects =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(fill)).map(|thread| thread.join().unwrap()).concat());
    objects.sort_unstable();
    assert!(objects.len() > 1000 && objects.is_sorted_by(|lower, higher| lower + 3 <= *higher));
}
