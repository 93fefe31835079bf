//! Runs the arithmetic sequences and relaxed jumps, at each level that the host has, against Rust's own results.

use memmap2::MmapMut;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sunda_meta::CpuLevel;
use sunda_x64::Width::{W32, W64};
use sunda_x64::*;

const INTEGERS: [i64; 11] = [0, 1, -1, 2, -7, 9, 1 << 40, i32::MIN as i64, i32::MAX as i64, i64::MIN, i64::MAX];
const FLOATS: [f64; 12] =
    [0.0, -0.0, 1.5, -2.5, 3e9, -3e9, 1e19, -1e19, -2147483648.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
const A: Xmm = Xmm(0);
const B: Xmm = Xmm(9);

/// Checks code that takes `rdi` and `rsi`, also copied to `A` and `B`, and gives `rax`.
fn check(inputs: &[u64], emit: impl Fn(&mut Assembler), expected: impl Fn(u64, u64) -> Option<u64>) {
    for cpu in [CpuLevel::Sse42, CpuLevel::Avx2].into_iter().filter(|&cpu| Some(cpu) <= host_cpu()) {
        let mut asm = Assembler::new(cpu);
        asm.bits_to_float(W64, A, RDI);
        asm.bits_to_float(W64, B, RSI);
        emit(&mut asm);
        asm.pop_frame_and_return(0);
        let bytes = asm.finish().bytes;
        let mut memory = MmapMut::map_anon(bytes.len()).unwrap();
        memory.copy_from_slice(&bytes);
        let memory = memory.make_exec().unwrap();
        // SAFETY: the code follows C's convention, and touches only registers that a callee may change.
        let function: extern "C" fn(u64, u64) -> u64 = unsafe { std::mem::transmute(memory.as_ptr()) };
        for (&a, &b) in inputs.iter().flat_map(|a| inputs.iter().map(move |b| (a, b))) {
            if let Some(expected) = expected(a, b) {
                assert_eq!(function(a, b), expected, "{cpu:?} on {a:#x} and {b:#x}");
            }
        }
    }
}

macro_rules! sequences {
    ($module:ident, $width:expr, $int:ty, $bits:ty, $float:ty) => {
        mod $module {
            use super::*;

            fn integers(emit: impl Fn(&mut Assembler), expected: impl Fn($int, $int) -> Option<$int>) {
                let inputs = INTEGERS.map(|value| value as $bits as u64);
                check(&inputs, emit, |a, b| Some(expected(a as $int, b as $int)? as $bits as u64));
            }

            fn floats(emit: impl Fn(&mut Assembler), expected: impl Fn($float, $float) -> u64) {
                let inputs = FLOATS.map(|value| (value as $float).to_bits() as u64);
                check(&inputs, emit, |a, b| Some(expected(<$float>::from_bits(a as _), <$float>::from_bits(b as _))));
            }

            fn to_float(emit: impl Fn(&mut Assembler), expected: impl Fn($float, $float) -> $float) {
                let canonical = |value: $float| if value.is_nan() { <$float>::NAN } else { value }.to_bits() as u64;
                let emit = |asm: &mut Assembler| {
                    emit(asm);
                    asm.float_to_bits($width, RAX, A);
                };
                floats(emit, |a, b| canonical(expected(a, b)));
            }

            #[test]
            fn division_wraps() {
                let divide = |result| {
                    move |asm: &mut Assembler| {
                        asm.mov($width, RAX, RDI);
                        asm.divide($width, RSI, true);
                        asm.mov($width, RAX, result);
                    }
                };
                integers(divide(RAX), |a, b| (b != 0).then(|| a.wrapping_div(b)));
                integers(divide(RDX), |a, b| (b != 0).then(|| a.wrapping_rem(b)));
            }

            #[test]
            fn bits_are_counted() {
                integers(|asm| asm.leading_zeros($width, RAX, RDI), |a, _| Some(a.leading_zeros() as _));
                integers(|asm| asm.trailing_zeros($width, RAX, RDI), |a, _| Some(a.trailing_zeros() as _));
                integers(|asm| asm.bit_count($width, RAX, RDI), |a, _| Some(a.count_ones() as _));
                integers(|asm| asm.absolute($width, RAX, RDI), |a, _| Some(a.wrapping_abs()));
            }

            #[test]
            fn conversions_saturate() {
                floats(|asm| asm.float_to_integer(W32, RAX, $width, A), |a, _| a as i32 as u32 as u64);
                floats(|asm| asm.float_to_integer(W64, RAX, $width, B), |_, b| b as i64 as u64);
            }

            #[test]
            fn orderings_place_nan() {
                for (greater, nan) in [(false, -1), (true, 1)] {
                    let expected = |a: $float, b| a.partial_cmp(&b).map_or(nan, |order| order as i32) as u32 as u64;
                    floats(|asm| asm.float_ordering($width, RAX, A, B, greater), expected);
                }
                let compare = |asm: &mut Assembler| {
                    asm.compare($width, RDI, RSI);
                    asm.signed_ordering(RAX);
                };
                integers(compare, |a, b| Some(a.cmp(&b) as i32 as u32 as _));
            }

            #[test]
            fn signs_and_extrema_know_nan_and_negative_zero() {
                let unless_nan = |a: $float, b: $float, value| if a.is_nan() || b.is_nan() { a + b } else { value };
                let min = |a, b| unless_nan(a, b, std::cmp::min_by(a, b, <$float>::total_cmp));
                let max = |a, b| unless_nan(a, b, std::cmp::max_by(a, b, <$float>::total_cmp));
                to_float(|asm| asm.float_extremum(Extremum::Min, $width, A, B), min);
                to_float(|asm| asm.float_extremum(Extremum::Max, $width, A, B), max);
                to_float(|asm| asm.negate_float($width, A, B), |_, b| -b);
                to_float(|asm| asm.absolute_float($width, A, B), |_, b| b.abs());
            }
        }
    };
}

sequences!(narrow, W32, i32, u32, f32);
sequences!(wide, W64, i64, u64, f64);

#[test]
fn iced_encodes_what_the_table_lacks() {
    let mut asm = Assembler::new(CpuLevel::Sse42);
    asm.emit_instruction(&iced_x86::Instruction::with_rep_stosb(64).unwrap()).unwrap();
    assert_eq!(asm.finish().bytes, [0xf3, 0xaa]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..Default::default() })]

    /// Blocks of many sizes, laid out in one order and chained in another, each mix their number into the result.
    #[test]
    fn jumps_reach_their_labels(
        sizes in prop::collection::vec((0..50usize, 0..4u8), 40),
        order in Just((0..40usize).collect::<Vec<_>>()).prop_shuffle(),
    ) {
        let emit = |asm: &mut Assembler| {
            let labels: Vec<_> = (0..=order.len()).map(|_| asm.label()).collect();
            asm.zero(RAX);
            asm.jump(labels[0]);
            for (&block, &(padding, style)) in order.iter().zip(&sizes) {
                asm.align(1 << (2 * style), 40);
                asm.bind(labels[block]);
                asm.multiply(W64, RAX, 31);
                let number = asm.constant(&(block as u64).to_le_bytes());
                asm.alu(Alu::Add, W64, RAX, number);
                asm.zero(RCX);
                match style {
                    0 => asm.jump_indexed(vec![labels[block + 1]], RCX, RDX, RCX),
                    1 => asm.jump_if(Condition::Equal, labels[block + 1]),
                    _ => asm.jump(labels[block + 1]),
                }
                (0..padding).for_each(|_| asm.emit(Code::Int3, ()));
            }
            asm.bind(labels[order.len()]);
        };
        check(&[0], emit, |_, _| Some((0..40).fold(0u64, |sum, block| sum.wrapping_mul(31).wrapping_add(block))));
    }
}
