//! The products behind the [twins](crate::binding::substitutes) of `BigInteger`, on limbs of 64 bits.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use smallvec::SmallVec;
use sunda_runtime::{Quick, RawReference};

use crate::support::leaves::get_ints;

natives! {
    "sunda/internal/BigIntegers" {
        Free "multiply" [env, x: RawReference, x_length: i32, y: RawReference, y_length: i32, product: RawReference] -> Option<()> =>
            with_limbs([get_ints(env, x, x_length), get_ints(env, y, y_length)], |[x, y], result| {
                multiply(x, y, result);
                store(env, product, x_length + y_length, result)
            });
        Free "montgomery" [env, a: RawReference, b: RawReference, modulus: RawReference, length: i32, product: RawReference] -> Option<()> =>
            with_limbs([a, b, modulus].map(|number| get_ints(env, number, length)), |[a, b, modulus], result| {
                multiply(a, b, result);
                store(env, product, length, reduce(result, modulus))
            });
    }
}

/// Gives `compute` the numbers with their least significant limbs first, and zeros for a product of the first two.
fn with_limbs<const N: usize>(
    magnitudes: [Option<&[AtomicU32]>; N],
    compute: impl FnOnce([&[u64]; N], &mut [u64]) -> Option<()>,
) -> Option<()> {
    magnitudes.iter().all(Option::is_some).then_some(())?;
    let magnitudes = magnitudes.map(Option::unwrap_or_default);
    let counts = magnitudes.map(|words| words.len().div_ceil(2));
    let mut scratch = SmallVec::<u64, 160>::new();
    scratch.resize(counts.iter().sum::<usize>() + counts[0] + counts[1], 0);
    let mut free = &mut scratch[..];
    let numbers = magnitudes.map(|words| {
        let limbs = free.split_off_mut(..words.len().div_ceil(2)).expect("they were counted");
        let (odd, pairs) = words.as_rchunks();
        let all =
            pairs.iter().rev().map(|[high, low]| u64::from(high.load(Relaxed)) << 32 | u64::from(low.load(Relaxed)));
        limbs.iter_mut().zip(all).for_each(|(limb, value)| *limb = value);
        odd.iter().for_each(|highest| limbs[pairs.len()] = highest.load(Relaxed).into());
        &*limbs
    });
    compute(numbers, free)
}

fn store(env: Quick<'_>, magnitude: RawReference, length: i32, limbs: &[u64]) -> Option<()> {
    for (index, word) in get_ints(env, magnitude, length)?.iter().rev().enumerate() {
        word.store((limbs[index / 2] >> (index % 2 * 32)) as u32, Relaxed);
    }
    Some(())
}

/// Adds `x * factor` to the first limbs of `sum`, and gives the carry.
#[inline]
fn multiply_add(sum: &mut [u64], x: &[u64], factor: u64) -> u64 {
    sum.iter_mut().zip(x).fold(0, |carry, (limb, &x)| {
        let (low, high) = x.carrying_mul_add(factor, *limb, carry);
        *limb = low;
        high
    })
}

fn multiply(x: &[u64], y: &[u64], product: &mut [u64]) {
    let (short, long) = if x.len() < y.len() { (x, y) } else { (y, x) };
    for (index, &factor) in short.iter().enumerate() {
        product[index + long.len()] = multiply_add(&mut product[index..], long, factor);
    }
}

/// `product / 2^(64 n)` modulo an odd modulus of `n` limbs, fully reduced (Montgomery, 1985).
fn reduce<'a>(product: &'a mut [u64], modulus: &[u64]) -> &'a [u64] {
    let (length, lowest) = (modulus.len(), modulus.first().copied().unwrap_or(1));
    // Each of Newton's steps doubles the number of correct bits.
    let inverse = (0..5).fold(lowest, |x, _| x.wrapping_mul(2u64.wrapping_sub(lowest.wrapping_mul(x))));
    let mut overflow = false;
    for index in 0..length {
        let factor = product[index].wrapping_mul(inverse).wrapping_neg();
        let carry = multiply_add(&mut product[index..], modulus, factor);
        (product[index + length], overflow) = product[index + length].carrying_add(carry, overflow);
    }
    let result = &mut product[length..];
    while lowest & 1 == 1 && (overflow || result.iter().rev().ge(modulus.iter().rev())) && length > 0 {
        let mut borrow = false;
        result.iter_mut().zip(modulus).for_each(|(limb, &part)| (*limb, borrow) = limb.borrowing_sub(part, borrow));
        overflow &= !borrow;
    }
    result
}
