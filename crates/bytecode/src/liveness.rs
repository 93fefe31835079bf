//! Which locals may still be read, and which a loop writes.
//!
//! A `long` or `double` is live in its first slot only. What a handler reads is live before each instruction that
//! [can throw](BytecodeStream::can_throw) to it.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use sunda_classfile::Code;

use crate::limits::LIVENESS_WORDS;
use crate::{BciBlockMapping, BlockId, BlockKind, BytecodeError, BytecodeStream, Instruction};

/// A set of local slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalSet<'a>(&'a [u64]);

impl<'a> LocalSet<'a> {
    #[inline]
    pub fn contains(self, slot: u16) -> bool {
        self.0.get(usize::from(slot / 64)).is_some_and(|word| word >> (slot % 64) & 1 != 0)
    }

    /// In ascending order.
    pub fn iter(self) -> impl Iterator<Item = u16> + 'a {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| (64 * index as u32 + rest.trailing_zeros()) as u16)
        })
    }
}

/// What an instruction does to the set of live locals.
#[derive(Clone, Copy, Debug)]
enum Effect {
    Read(u16),
    Increment(u16),
    Write(u16),
    Throw,
}

/// The liveness of locals in the blocks of one [`BciBlockMapping`].
#[derive(Clone, Debug)]
pub struct LocalLiveness {
    /// The instructions that have an effect, block by block.
    effects: Vec<(u32, Effect)>,
    /// Each block's part of `effects`.
    ranges: Vec<Range<usize>>,
    /// Block by block, what is live before each effect, and then at the end.
    live: Rows,
    /// For each loop header, what its loop writes.
    changed: Rows,
}

/// Equally long sets of slots, in one allocation.
#[derive(Clone, Debug)]
struct Rows {
    words: Vec<u64>,
    width: usize,
}

impl Rows {
    fn new(count: usize, width: usize) -> Rows {
        Rows { words: vec![0; count * width], width }
    }

    #[inline]
    fn get(&self, row: usize) -> &[u64] {
        &self.words[row * self.width..][..self.width]
    }

    #[inline]
    fn get_mut(&mut self, row: usize) -> &mut [u64] {
        &mut self.words[row * self.width..][..self.width]
    }
}

#[inline]
fn unite(set: &mut [u64], other: &[u64]) {
    set.iter_mut().zip(other).for_each(|(word, other)| *word |= other);
}

#[inline]
fn assign(set: &mut [u64], slot: u16, is_member: bool) {
    let word = &mut set[usize::from(slot / 64)];
    *word = *word & !(1 << (slot % 64)) | u64::from(is_member) << (slot % 64);
}

impl LocalLiveness {
    pub fn compute(code: &Code, mapping: &BciBlockMapping) -> Result<LocalLiveness, BytecodeError> {
        let mut effects = Vec::with_capacity(code.bytes.len() / 2);
        let ranges: Vec<_> = mapping.ids().map(|block| collect_effects(code, mapping, block, &mut effects)).collect();
        let (rows, width) = (effects.len() + ranges.len(), usize::from(code.max_locals).div_ceil(64));
        LIVENESS_WORDS.check(rows * width).map_err(|fault| fault.at(0))?;
        let has_loops = mapping.has_loops();
        let changed = Rows::new(if has_loops { ranges.len() } else { 0 }, width);
        let mut liveness = LocalLiveness { effects, ranges, live: Rows::new(rows, width), changed };
        liveness.solve(mapping);
        if has_loops {
            liveness.find_changes(mapping);
        }
        Ok(liveness)
    }

    /// One backward sweep settles all but what flows along back edges. A work list does the rest.
    fn solve(&mut self, mapping: &BciBlockMapping) {
        let mut set: smallvec::SmallVec<u64, 2> = std::iter::repeat_n(0, self.live.width).collect();
        let (mut pending, mut is_pending) = (Vec::new(), FixedBitSet::new());
        let mut sweep = mapping.ids().rev();
        let mut swept = BlockId::ENTRY;
        while let Some(block) = sweep.next().inspect(|&block| swept = block).or_else(|| pending.pop()) {
            if block.index() < is_pending.len() {
                is_pending.remove(block.index());
            }
            // Those who set a selector look past it, so they may change when it does not.
            if self.update(mapping, block, &mut set) || mapping[block].kind == BlockKind::Selector {
                for &predecessor in mapping.predecessors(block).iter().filter(|&&each| each >= swept) {
                    is_pending.grow(self.ranges.len());
                    if !is_pending.put(predecessor.index()) {
                        pending.push(predecessor);
                    }
                }
            }
        }
    }

    /// Recomputes a block's rows from its successors', and tells whether its first one changed.
    fn update(&mut self, mapping: &BciBlockMapping, block: BlockId, set: &mut [u64]) -> bool {
        set.fill(0);
        mapping.chosen_successors(block).iter().for_each(|&successor| unite(set, self.live_in(successor).0));
        let range = self.ranges[block.index()].clone();
        for position in range.clone().rev() {
            self.live.get_mut(position + block.index() + 1).copy_from_slice(set);
            match self.effects[position].1 {
                Effect::Read(slot) | Effect::Increment(slot) => assign(set, slot, true),
                Effect::Write(slot) => assign(set, slot, false),
                Effect::Throw => {
                    let dispatch = mapping[block].exception_successor.expect("only a covered block throws");
                    unite(set, self.live_in(dispatch).0);
                }
            }
        }
        let first = self.live.get_mut(range.start + block.index());
        let changed = first != set;
        first.copy_from_slice(set);
        changed
    }

    fn find_changes(&mut self, mapping: &BciBlockMapping) {
        for block in mapping.ids().rev() {
            let Some(header) = mapping.innermost_loop(block) else { continue };
            for &(_, effect) in &self.effects[self.ranges[block.index()].clone()] {
                if let Effect::Write(slot) | Effect::Increment(slot) = effect {
                    assign(self.changed.get_mut(header.index()), slot, true);
                }
            }
            if let Some(outer) = mapping[block].enclosing_loop.filter(|_| header == block) {
                let (earlier, own) = self.changed.words.split_at_mut(block.index() * self.changed.width);
                unite(&mut earlier[outer.index() * self.changed.width..][..self.changed.width], own);
            }
        }
    }

    #[inline]
    pub fn live_in(&self, block: BlockId) -> LocalSet<'_> {
        LocalSet(self.live.get(self.ranges[block.index()].start + block.index()))
    }

    /// What is live before the instruction at `bci` of a code block; at the block's end, what is live after it.
    #[inline]
    pub fn live_before(&self, block: BlockId, bci: u32) -> LocalSet<'_> {
        let range = &self.ranges[block.index()];
        let passed = self.effects[range.clone()].partition_point(|&(at, _)| at < bci);
        LocalSet(self.live.get(range.start + passed + block.index()))
    }

    /// The slots that some block of this header's loop writes, both halves of a `long` or `double` included.
    pub fn changed_in_loop(&self, header: BlockId) -> LocalSet<'_> {
        LocalSet(self.changed.get(header.index()))
    }
}

fn collect_effects(
    code: &Code,
    mapping: &BciBlockMapping,
    block: BlockId,
    effects: &mut Vec<(u32, Effect)>,
) -> Range<usize> {
    let first = effects.len();
    let BlockKind::Code { start, end } = mapping[block].kind else { return first..first };
    let is_covered = mapping[block].exception_successor.is_some();
    let mut stream = BytecodeStream::range(&code.bytes, start, end);
    while let Some(instruction) = stream.next() {
        let bci = stream.bci();
        match instruction {
            Instruction::Load(_, slot) | Instruction::Ret(slot) => effects.push((bci, Effect::Read(slot))),
            Instruction::Increment(slot, _) => effects.push((bci, Effect::Increment(slot))),
            Instruction::Store(kind, slot) => {
                effects.extend((0..kind.slots() as u16).map(|half| (bci, Effect::Write(slot + half))));
            }
            _ if is_covered && stream.can_throw() => effects.push((bci, Effect::Throw)),
            _ => {}
        }
    }
    first..effects.len()
}
