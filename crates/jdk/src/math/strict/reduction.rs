//! An angle as a multiple of π/2 and a remainder in two parts, rounded at each step as fdlibm rounds it.

use super::{bits, high_word};

/// The fraction 2/π in digits of 24 bits.
const TWO_OVER_PI: [i32; 66] = [
    0xa2f983, 0x6e4e44, 0x1529fc, 0x2757d1, 0xf534dd, 0xc0db62, 0x95993c, 0x439041, 0xfe5163, 0xabdebb, 0xc561b7,
    0x246e3a, 0x424dd2, 0xe00649, 0x2eea09, 0xd1921c, 0xfe1deb, 0x1cb129, 0xa73ee8, 0x8235f5, 0x2ebb44, 0x84e99c,
    0x7026b4, 0x5f7e41, 0x3991d6, 0x398353, 0x39f49c, 0x845f8b, 0xbdf928, 0x3b1ff8, 0x97ffde, 0x05980f, 0xef2f11,
    0x8b5a0a, 0x6d1f6d, 0x367ecf, 0x27cb09, 0xb74f46, 0x3f669e, 0x5fea2d, 0x7527ba, 0xc7ebe5, 0xf17b3d, 0x0739f7,
    0x8a5292, 0xea6bfb, 0x5fb11f, 0x8d5d08, 0x560330, 0x46fc7b, 0x6babf0, 0xcfbc20, 0x9af436, 0x1da9e3, 0x91615e,
    0xe61b08, 0x659985, 0x5f14a0, 0x68408d, 0xffd880, 0x4d7327, 0x310606, 0x1556ca, 0x73a8c9, 0x60e27b, 0xc08c6b,
];

/// π/2 in pieces of 24 bits.
const HALF_PI_DIGITS: [f64; 5] =
    bits([0x3ff921fb40000000, 0x3e74442d00000000, 0x3cf8469880000000, 0x3b78cc5160000000, 0x39f01b8380000000]);

/// π/2 in pieces of 33 bits, each with the rest that follows it.
const HALF_PI_PIECES: [[f64; 2]; 3] = [
    bits([0x3ff921fb54400000, 0x3dd0b4611a626331]),
    bits([0x3dd0b4611a600000, 0x3ba3198a2e037073]),
    bits([0x3ba3198a2e000000, 0x397b839a252049c1]),
];

const RADIX: f64 = (1 << 24) as f64;

/// The quadrant, the remainder and its tail, for a finite angle above π/4.
pub fn reduce(x: f64) -> (i32, f64, f64) {
    let [[first, first_rest], [second, second_rest], _] = HALF_PI_PIECES;
    match high_word(x) {
        high @ ..0x4002d97c => {
            let (z, rest) =
                if high == 0x3ff921fb { (x - first - second, second_rest) } else { (x - first, first_rest) };
            (1, z - rest, (z - (z - rest)) - rest)
        }
        ..=0x413921fb => cody_waite(x),
        _ => payne_hanek(x),
    }
}

fn cody_waite(x: f64) -> (i32, f64, f64) {
    let n = (x * std::f64::consts::FRAC_2_PI + 0.5) as i32;
    let multiple = f64::from(n);
    let mut r = x - multiple * HALF_PI_PIECES[0][0];
    let mut w = multiple * HALF_PI_PIECES[0][1];
    if n >= 32 || high_word(x) == high_word(multiple * std::f64::consts::FRAC_PI_2) {
        // The more bits cancel, the more of π it takes.
        for ([piece, rest], cancelled) in [(HALF_PI_PIECES[1], 16), (HALF_PI_PIECES[2], 49)] {
            if (high_word(x) >> 20) - (high_word(r - w) >> 20) <= cancelled {
                break;
            }
            let before = r;
            r = before - multiple * piece;
            w = multiple * rest - ((before - r) - multiple * piece);
        }
    }
    (n, r - w, (r - (r - w)) - w)
}

fn payne_hanek(x: f64) -> (i32, f64, f64) {
    let exponent = (high_word(x) >> 20) - 1046;
    let mut rest = libm::scalbn(x, -exponent);
    let digits: [f64; 3] = std::array::from_fn(|_| {
        let digit = rest.trunc();
        rest = (rest - digit) * RADIX;
        digit
    });
    // Earlier digits of 2/π add only whole turns.
    let skipped = ((exponent - 3) / 24).max(0);
    let mut scale = exponent - 24 * (skipped + 1);
    let product = |column: usize| -> f64 {
        let factor = |row: usize| (skipped as usize + column).checked_sub(row).map_or(0, |index| TWO_OVER_PI[index]);
        (0..3).map(|row| digits[row] * f64::from(factor(row))).sum()
    };

    let mut last = 4;
    let (quadrant, negative, mut fraction, top) = loop {
        // The product's digits, least significant first.
        let mut fraction = Vec::new();
        let mut top = product(last);
        for column in (0..last).rev() {
            let carry = (top / RADIX).trunc();
            fraction.push((top - RADIX * carry) as i32);
            top = product(column) + carry;
        }
        top = libm::scalbn(top, scale) % 8.0;
        let mut quadrant = top as i32;
        top = top.fract();
        let whole_bits = scale.max(0);
        let mask = 0xffffff >> whole_bits;
        quadrant += fraction[last - 1] >> (24 - whole_bits);
        fraction[last - 1] &= mask;
        let negative = if scale >= 0 { fraction[last - 1] >> (23 - scale) != 0 } else { top >= 0.5 };
        if negative {
            quadrant += 1;
            let mut borrow = 0;
            for digit in &mut fraction {
                (*digit, borrow) = ((-*digit - borrow) & 0xffffff, borrow | i32::from(*digit != 0));
            }
            fraction[last - 1] &= mask;
            if scale < 0 {
                top = 1.0 - top - f64::from(borrow) * libm::scalbn(1.0, scale);
            }
        }
        if top != 0.0 || fraction[4..].iter().any(|&digit| digit != 0) {
            break (quadrant, negative, fraction, top);
        }
        last += 1 + fraction[..4].iter().rev().take_while(|&&digit| digit == 0).count();
    };

    let mut top = libm::scalbn(top, -scale) as i64;
    scale -= 24;
    while top != 0 {
        fraction.push(top as i32 & 0xffffff);
        (top, scale) = (top >> 24, scale + 24);
    }
    while fraction.pop_if(|digit| *digit == 0).is_some() {
        scale -= 24;
    }
    let turns: Vec<_> =
        fraction.iter().rev().zip(0..).map(|(&digit, place)| libm::scalbn(digit.into(), scale - 24 * place)).collect();
    let radians: Vec<f64> = (0..turns.len())
        .map(|place| HALF_PI_DIGITS.iter().zip(turns[..=place].iter().rev()).map(|(a, b)| a * b).sum())
        .collect();
    let head: f64 = radians.iter().rev().sum();
    let tail = radians[1..].iter().fold(radians[0] - head, |sum, term| sum + term);
    if negative { (quadrant, -head, -tail) } else { (quadrant, head, tail) }
}
