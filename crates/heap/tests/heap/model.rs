//! Random programs run against both the heap and a model of it, and after each collection the two must agree.

use std::collections::{HashMap, HashSet};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use sunda_heap::{Goal, Request};
use sunda_meta::layout::object::{HASH_SHIFT, MARK};

use crate::mutator::*;

const ROOTS: usize = 48;
const MIRROR_SLOTS: [u32; 3] = [12, 16, 1000];

/// Its index is its identity, which the heap's object holds as its hash. Index zero is null, and one is the mirror.
#[derive(Default)]
struct Modelled {
    class: u32,
    length: u32,
    /// Offset and identity.
    slots: Vec<(u32, usize)>,
    pinned_at: Option<u32>,
}

struct Run {
    random: TestRng,
    mutator: Mutator,
    mirror: u32,
    objects: Vec<Modelled>,
    strong: Vec<usize>,
    weak: Vec<usize>,
    cleared: usize,
}

impl Run {
    fn new(seed: u8, max_bytes: u64) -> Self {
        let mut mutator = Mutator::new(max_bytes, seed.is_multiple_of(2));
        let mirror = mutator.heap.allocate_mirror(1024).unwrap();
        // SAFETY: the slots lie in the mirror, and are zero.
        unsafe { mutator.heap.add_mirror_references(mirror, MIRROR_SLOTS) };
        mutator.write(mirror, MARK as u32, 1 << HASH_SHIFT);
        (mutator.roots.strong, mutator.roots.weak) = (vec![0; ROOTS], vec![0; ROOTS]);
        let statics = Modelled { slots: MIRROR_SLOTS.map(|offset| (offset, 0)).into(), ..Modelled::default() };
        let (random, objects) =
            (TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]), vec![Modelled::default(), statics]);
        Self { random, mutator, mirror, objects, strong: vec![0; ROOTS], weak: vec![0; ROOTS], cleared: 0 }
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random.next_u32() as usize % bound
    }

    /// An object at the end of a short random walk, and its place.
    fn pick(&mut self) -> (usize, u32) {
        let root = self.below(ROOTS + 2);
        let mut found = self.strong.get(root).map_or((1, self.mirror), |&it| (it, self.mutator.roots.strong[root]));
        for _ in 0..self.below(6) {
            let choice = self.below(1 << 20);
            let slots = &self.objects[found.0].slots;
            if let Some(&(offset, next @ 1..)) = slots.get(choice % slots.len().max(1)) {
                found = (next, self.mutator.read(found.1, offset));
            }
        }
        found
    }

    fn link(&mut self, holder: (usize, u32), target: (usize, u32)) {
        let choice = self.below(1 << 20);
        let slots = &mut self.objects[holder.0].slots;
        let count = slots.len().max(1);
        if let Some(slot) = slots.get_mut(choice % count) {
            slot.1 = target.0;
            self.mutator.store(holder.1, slot.0, target.1);
        }
    }

    fn step(&mut self) {
        let root = self.below(ROOTS);
        match self.below(1000) {
            0..2 => {
                let goal = if self.below(6) == 0 { Goal::Full } else { Goal::Young };
                self.collect(goal);
            }

            2..40 => (self.strong[root], self.mutator.roots.strong[root]) = self.pick(),
            40..60 => (self.weak[root], self.mutator.roots.weak[root]) = self.pick(),
            60..300 => {
                let (holder, target) = (self.pick(), self.pick());
                self.link(holder, target);
            }
            action => {
                let Some(new) = self.allocate() else { return };
                let (holder, target) = (self.pick(), self.pick());
                self.link(new, target);
                if action < 380 {
                    (self.strong[root], self.mutator.roots.strong[root]) = new;
                } else {
                    self.link(holder, new);
                }
            }
        }
    }

    fn allocate(&mut self) -> Option<(usize, u32)> {
        let class = [NODE, NODE, NODE, EMPTY, WIDE, WEAK, SOFT, OBJECTS, OBJECTS, BYTES][self.below(10)];
        let longest = match (class, self.below(50)) {
            (BYTES, ..5) => 400_000,
            (OBJECTS | BYTES, 5) => 3000,
            (OBJECTS | BYTES, _) => 20,
            _ => 1,
        };
        let (length, is_pinned) = (self.below(longest) as u32, self.below(20) == 0);
        let request = if is_pinned { Request::array(class, length).pinned() } else { Request::array(class, length) };
        let object = self.mutator.try_allocate(request).or_else(|| {
            self.collect(Goal::Room(request)).then(|| self.mutator.try_allocate(request).expect("there is room"))
        })?;
        let (identity, body) = (self.objects.len(), self.mutator.body(object));
        assert!(body == vec![0; body.len()], "a new object is zeroed");
        self.mutator.write(
            object,
            MARK as u32,
            self.mutator.read(object, MARK as u32) | (identity as u32) << HASH_SHIFT,
        );
        data_offsets(class, length).for_each(|offset| self.mutator.write(object, offset, !(identity as u32)));
        let slots = slots(class, length).into_iter().map(|offset| (offset, 0)).collect();
        self.objects.push(Modelled { class, length, slots, pinned_at: is_pinned.then_some(object) });
        Some((identity, object))
    }

    /// What the model reaches without passing through the referents of these classes.
    fn reachable(&self, weak_classes: &[u32]) -> HashSet<usize> {
        let (mut reached, mut pending) = (HashSet::from([0]), [&self.strong[..], &[1]].concat());
        while let Some(identity) = pending.pop() {
            if reached.insert(identity) {
                let Modelled { class, slots, .. } = &self.objects[identity];
                pending.extend(
                    slots.iter().filter(|slot| slot.0 != REFERENT || !weak_classes.contains(class)).map(|slot| slot.1),
                );
            }
        }
        reached
    }

    /// Collects and compares. Returns whether there is room.
    fn collect(&mut self, goal: Goal) -> bool {
        let (softly, strongly) = (self.reachable(&[WEAK]), self.reachable(&[WEAK, SOFT]));
        let collection = self.mutator.collect(goal).unwrap();
        // Only an allocation that would fail may clear soft references.
        let must_live = if matches!(goal, Goal::Room(_)) { &strongly } else { &softly };
        let mut pending: Vec<_> = self.strong.iter().copied().zip(self.mutator.roots.strong.clone()).collect();
        pending.push((1, self.mirror));
        let weakly = |identity: &mut usize, place: u32| {
            assert!(
                place != 0 || *identity == 0 || !must_live.contains(identity),
                "{identity} was cleared though reachable"
            );
            assert!(
                place == 0 || goal != Goal::Full || softly.contains(identity),
                "{identity} outlived a full collection"
            );
            place == 0 && std::mem::take(identity) != 0
        };
        for (identity, &place) in self.weak.iter_mut().zip(&self.mutator.roots.weak) {
            weakly(identity, place);
            pending.push((*identity, place));
        }
        let mut places = HashMap::from([(0, 0)]);
        while let Some((identity, place)) = pending.pop() {
            if let Some(known) = places.insert(identity, place) {
                assert_eq!(known, place, "object {identity} has one place");
                continue;
            }
            let (object, mutator) = (&mut self.objects[identity], &self.mutator);
            assert_eq!(
                (mutator.read(place, 0), mutator.read(place, MARK as u32) >> HASH_SHIFT),
                (object.class, identity as u32)
            );
            assert!(object.pinned_at.is_none_or(|pinned| pinned == place));
            assert!(
                data_offsets(object.class, object.length)
                    .all(|offset| mutator.read(place, offset) == !(identity as u32))
            );
            for (offset, target) in &mut object.slots {
                let reference = mutator.read(place, *offset);
                if matches!(object.class, WEAK | SOFT) && *offset == REFERENT && weakly(target, reference) {
                    assert_eq!(collection.cleared.iter().filter(|&&holder| holder == place).count(), 1);
                    self.cleared += 1;
                }
                pending.push((*target, reference));
            }
        }
        !collection.out_of_memory
    }
}

/// Words that hold no reference, at both ends of an object.
fn data_offsets(class: u32, length: u32) -> impl Iterator<Item = u32> {
    let offsets = match class {
        NODE => Some([16, 20]),
        WIDE => Some([12, 1192]),
        BYTES if length >= 4 => Some([16, 12 + length / 4 * 4]),
        _ => None,
    };
    offsets.into_iter().flatten()
}

#[test]
fn the_heap_agrees_with_a_model() {
    let seeds = std::env::var("SUNDA_HEAP_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    for (seed, max_bytes) in (0..seeds).zip([1 << 20, 4 << 20, 64 << 20].into_iter().cycle()) {
        let mut run = Run::new(seed, max_bytes);
        (0..20_000).for_each(|_| run.step());
        let statistics = run.mutator.heap.statistics();
        assert!(statistics.full_collections > 0 && statistics.promoted_bytes > 0 && run.cleared > 0, "{statistics:?}");
        assert!(statistics.used_bytes <= max_bytes + 4096, "{statistics:?}");
    }
}
