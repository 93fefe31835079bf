//! Parallel moves: every source is read before any destination is written.

use iced_x86::Code;
use smallvec::SmallVec;
use sunda_meta::convention::Location;

use crate::{Assembler, Gpr, Mem, Operand, Width, Xmm};

/// One move of a parallel move. `tag` is the caller's, such as a width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move<P, T> {
    pub to: P,
    pub from: P,
    pub tag: T,
}

/// Orders moves with distinct destinations, in place. To break a cycle, a value waits in the place that `spare`
/// gives for its move; one value waits at a time.
pub fn sequence_moves<P: Copy + Eq, T: Copy>(
    moves: &mut [Move<P, T>],
    spare: impl Fn(&Move<P, T>) -> P,
    mut emit: impl FnMut(Move<P, T>),
) {
    // A move waits on the stack for those that read its destination. A move that is done has become `x = x`.
    let mut waiting = SmallVec::<usize, 16>::new();
    for first in 0..moves.len() {
        if moves[first].to != moves[first].from {
            waiting.push(first);
        }
        while let Some(&top) = waiting.last() {
            let to = moves[top].to;
            match moves.iter().position(|other| other.from == to && other.to != to) {
                // Destinations are distinct, so a chain of readers can only close at its start.
                Some(reader) if reader == first => {
                    let aside = spare(&moves[first]);
                    emit(Move { to: aside, ..moves[first] });
                    moves[first].from = aside;
                }
                Some(reader) => waiting.push(reader),
                None => {
                    emit(moves[top]);
                    moves[top].from = to;
                    waiting.pop();
                }
            }
        }
    }
}

impl Assembler {
    /// Copies 32 or 64 bits between any two places without touching the flags. `scratch` is used only from memory to
    /// memory.
    pub fn copy(&mut self, width: Width, to: Location, from: Location, scratch: Gpr) {
        let (load, store) = match width {
            Width::W32 => (Code::Movss_xmm_xmmm32, Code::Movss_xmmm32_xmm),
            Width::W64 => (Code::Movsd_xmm_xmmm64, Code::Movsd_xmmm64_xmm),
        };
        match (Operand::from(to), Operand::from(from)) {
            (Operand::Xmm(to), Operand::Xmm(from)) => self.move_vector(to, from),
            (Operand::Xmm(to), Operand::Gpr(from)) => self.bits_to_float(width, to, from),
            (Operand::Gpr(to), Operand::Xmm(from)) => self.float_to_raw_bits(width, to, from),
            (Operand::Xmm(to), from) => self.vector(load, (to, from)),
            (to, Operand::Xmm(from)) => self.vector(store, (to, from)),
            (Operand::Mem(to), Operand::Mem(from)) => self.copy_memory(width, to, from, scratch),
            (to, from) => self.mov(width, to, from),
        }
    }

    pub fn copy_memory(&mut self, width: Width, to: Mem, from: Mem, scratch: Gpr) {
        self.mov(width, scratch, from);
        self.mov(width, to, scratch);
    }

    /// Makes scalar moves all at once. No move may name `scratch` or `spare`.
    pub fn parallel_move(&mut self, moves: &mut [Move<Location, Width>], scratch: Gpr, spare: Xmm) {
        sequence_moves(moves, |_| Location::Vector(spare.0), |step| self.copy(step.tag, step.to, step.from, scratch));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PLACES: usize = 10;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn a_sequence_does_what_the_parallel_move_says(
            sources in prop::collection::vec(prop::option::weighted(0.8, 0..PLACES), PLACES),
            order in Just((0..PLACES).collect::<Vec<_>>()).prop_shuffle(),
        ) {
            let mut moves: Vec<_> = order.iter().filter_map(|&to| Some(Move { to, from: sources[to]?, tag: () })).collect();
            let needed = moves.iter().filter(|step| step.to != step.from).count();
            let (mut values, mut steps): (Vec<_>, _) = ((0..=PLACES).collect(), 0);
            sequence_moves(&mut moves, |_| PLACES, |step| {
                values[step.to] = values[step.from];
                steps += 1;
            });
            for (place, source) in sources.iter().enumerate() {
                prop_assert_eq!(values[place], source.unwrap_or(place));
            }
            prop_assert!(steps <= needed + needed / 2);
        }
    }
}
