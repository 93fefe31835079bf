//! The functions that `StrictMath` leaves to the VM on JDK 17.
//!
//! Java specifies them as the results of fdlibm 5.3, bit for bit. The `libm` crate descends from that library and is
//! used where it still agrees; here are the functions in which it has since regrouped its arithmetic.

mod reduction;

use libm::exp;

const fn bits<const N: usize>(patterns: [u64; N]) -> [f64; N] {
    let mut values = [0.0; N];
    let mut index = 0;
    while index < N {
        values[index] = f64::from_bits(patterns[index]);
        index += 1;
    }
    values
}

/// The exponent and the top 20 bits of the significand.
fn high_word(x: f64) -> i32 {
    (x.abs().to_bits() >> 32) as i32
}

fn from_high_word(high: i32) -> f64 {
    f64::from_bits((high as u64) << 32)
}

/// Horner's rule, with the constant term first.
fn polynomial(x: f64, coefficients: &[f64]) -> f64 {
    coefficients.iter().copied().rev().reduce(|sum, coefficient| coefficient + x * sum).unwrap_or(0.0)
}

fn sine_near_zero(x: f64, tail: Option<f64>) -> f64 {
    const S: [f64; 6] = bits([
        0xbfc5555555555549,
        0x3f8111111110f8a6,
        0xbf2a01a019c161d5,
        0x3ec71de357b1fe7d,
        0xbe5ae5e68a2b9ceb,
        0x3de5d93a5acfd57c,
    ]);
    let z = x * x;
    let (v, r) = (z * x, polynomial(z, &S[1..]));
    match tail {
        _ if high_word(x) < 0x3e400000 => x,
        None => x + v * (S[0] + z * r),
        Some(y) => x - ((z * (0.5 * y - v * r) - y) - v * S[0]),
    }
}

fn cosine_near_zero(x: f64, tail: f64) -> f64 {
    const C: [f64; 6] = bits([
        0x3fa555555555554c,
        0xbf56c16c16c15177,
        0x3efa01a019cb1590,
        0xbe927e4f809c52ad,
        0x3e21ee9ebdb4b1c4,
        0xbda8fae9be8838d4,
    ]);
    let shift = match high_word(x) {
        ..0x3e400000 => return 1.0,
        0x3e400000..0x3fd33333 => 0.0,
        high @ 0x3fd33333..=0x3fe90000 => from_high_word(high - 0x00200000),
        _ => 0.28125,
    };
    let z = x * x;
    (1.0 - shift) - ((0.5 * z - shift) - (z * (z * polynomial(z, &C)) - x * tail))
}

/// The sine of a non-negative angle and some quarter turns.
fn turned_sine(x: f64, turns: i32) -> f64 {
    let (quadrant, x, tail) = match high_word(x) {
        ..=0x3fe921fb => (0, x, None),
        0x7ff00000.. => return f64::NAN,
        _ => {
            let (quadrant, x, tail) = reduction::reduce(x);
            (quadrant, x, Some(tail))
        }
    };
    let quadrant = quadrant + turns;
    let value = if quadrant & 1 == 0 { sine_near_zero(x, tail) } else { cosine_near_zero(x, tail.unwrap_or(0.0)) };
    if quadrant & 2 == 0 { value } else { -value }
}

pub fn sin(x: f64) -> f64 {
    turned_sine(x.abs(), 0) * x.signum()
}

pub fn cos(x: f64) -> f64 {
    turned_sine(x.abs(), 1)
}

const LN_2: [f64; 2] = bits([0x3fe62e42fee00000, 0x3dea39ef35793c76]);
const LOGARITHM: [f64; 7] = bits([
    0x3fe5555555555593,
    0x3fd999999997fa04,
    0x3fd2492494229359,
    0x3fcc71c51d8e78af,
    0x3fc7466496cb03de,
    0x3fc39a09d078c69f,
    0x3fc2f112df3e5244,
]);

/// A positive finite number as a significand in [1, 2) and an exponent.
fn split(x: f64) -> (f64, i32) {
    let (fraction, exponent) = libm::frexp(x);
    (2.0 * fraction, exponent - 1)
}

pub fn log(x: f64) -> f64 {
    if !(x > 0.0 && x.is_finite()) {
        return libm::log(x);
    }
    let (significand, exponent) = split(x);
    let top = high_word(significand) & 0xfffff;
    let (f, k) = if top >= 0x6a09c { (0.5 * significand - 1.0, exponent + 1) } else { (significand - 1.0, exponent) };
    let [high, low] = LN_2.map(|part| f64::from(k) * part);
    if (top + 2) & 0xfffff < 3 {
        return high - ((f * f * (0.5 - 1.0 / 3.0 * f) - low) - f);
    }
    let s = f / (2.0 + f);
    let z = s * s;
    let [l1, l2, l3, l4, l5, l6, l7] = LOGARITHM;
    let r = z * polynomial(z * z, &[l1, l3, l5, l7]) + z * z * polynomial(z * z, &[l2, l4, l6]);
    if (0x6147a..=0x6b851).contains(&top) {
        let half_square = 0.5 * f * f;
        high - ((half_square - (s * (half_square + r) + low)) - f)
    } else {
        high - ((s * (f - r) - low) - f)
    }
}

pub fn log10(x: f64) -> f64 {
    const LOG10_2: [f64; 2] = bits([0x3fd34413509f6000, 0x3d59fef311f12b36]);
    if !(x > 0.0 && x.is_finite()) {
        return libm::log10(x);
    }
    let (significand, exponent) = split(x);
    let (x, k) = if exponent < 0 { (0.5 * significand, exponent + 1) } else { (significand, exponent) };
    (f64::from(k) * LOG10_2[1] + std::f64::consts::LOG10_E * log(x)) + f64::from(k) * LOG10_2[0]
}

pub fn log1p(x: f64) -> f64 {
    let high = high_word(x);
    if !(x > -1.0 && x.is_finite()) || high < 0x3c900000 {
        return libm::log1p(x);
    } else if high < 0x3e200000 {
        return x - x * x * 0.5;
    }
    let (mut f, mut k, mut correction, mut tiny) = (x, 0, 0.0, false);
    if high >= if x > 0.0 { 0x3fda827a } else { 0x3fd2bec4 } {
        let sum = if high < 0x43400000 { 1.0 + x } else { x };
        let (significand, exponent) = split(sum);
        if high < 0x43400000 {
            correction = if exponent > 0 { 1.0 - (sum - x) } else { x - (sum - 1.0) } / sum;
        }
        (f, k, tiny) = match high_word(significand) & 0xfffff {
            top @ ..0x6a09e => (significand - 1.0, exponent, top == 0),
            top => (0.5 * significand - 1.0, exponent + 1, top > 0xffffc),
        };
    }
    let [high, low] = LN_2.map(|part| f64::from(k) * part);
    let half_square = 0.5 * f * f;
    if tiny {
        return high - ((half_square * (1.0 - 2.0 / 3.0 * f) - (low + correction)) - f);
    }
    let s = f / (2.0 + f);
    let r = s * s * polynomial(s * s, &LOGARITHM);
    high - ((half_square - (s * (half_square + r) + (low + correction))) - f)
}

/// Half of e to a large power, without overflowing on the way.
fn half_exp(x: f64) -> f64 {
    if high_word(x) < 0x40862e42 { 0.5 * exp(x) } else { 0.5 * exp(0.5 * x) * exp(0.5 * x) }
}

pub fn sinh(x: f64) -> f64 {
    let t = libm::expm1(x.abs());
    x.signum()
        * match high_word(x) {
            ..0x3e300000 => x.abs(),
            0x3e300000..0x3ff00000 => 0.5 * (2.0 * t - t * t / (t + 1.0)),
            0x3ff00000..0x40360000 => 0.5 * (t + t / (t + 1.0)),
            _ => half_exp(x.abs()),
        }
}

pub fn cosh(x: f64) -> f64 {
    match high_word(x) {
        ..0x3fd62e43 => {
            let t = libm::expm1(x.abs());
            1.0 + t * t / (2.0 * (1.0 + t))
        }
        0x3fd62e43..0x40360000 => 0.5 * exp(x.abs()) + 0.5 / exp(x.abs()),
        _ => half_exp(x.abs()),
    }
}

pub fn tanh(x: f64) -> f64 {
    x.signum()
        * match high_word(x) {
            ..0x3c800000 => x.abs(),
            0x3c800000..0x3ff00000 => {
                let t = libm::expm1(-2.0 * x.abs());
                -t / (t + 2.0)
            }
            0x3ff00000..0x40360000 => 1.0 - 2.0 / (libm::expm1(2.0 * x.abs()) + 2.0),
            _ => 1.0,
        }
}

/// The tangent of a reduced angle, or minus its reciprocal.
fn tangent_near_zero(mut x: f64, mut tail: f64, reciprocal: bool) -> f64 {
    const FIRST: f64 = f64::from_bits(0x3fd5555555555563);
    const ODD: [f64; 6] = bits([
        0x3fc111111110fe7a,
        0x3f9664f48406d637,
        0x3f6d6d22c9560328,
        0x3f4344d8f2f26501,
        0x3f147e88a03792a6,
        0xbef375cbdb605373,
    ]);
    const EVEN: [f64; 6] = bits([
        0x3faba1ba1bb341fe,
        0x3f8226e3e96e8493,
        0x3f57dbc8fee08315,
        0x3f3026f71a8d1068,
        0x3f12b80f32f0a7e9,
        0x3efb2a7074bf7ad4,
    ]);
    let minus_reciprocal = |x: f64, rest: f64| {
        let upper = |value: f64| f64::from_bits(value.to_bits() >> 32 << 32);
        let (z, a) = (upper(x + rest), -1.0 / (x + rest));
        upper(a) + a * ((1.0 + upper(a) * z) + upper(a) * (rest - (z - x)))
    };
    if high_word(x) < 0x3e300000 {
        return if reciprocal { minus_reciprocal(x, tail) } else { x };
    }
    let (sign, mirrored) = (x.signum(), high_word(x) >= 0x3fe59428);
    if mirrored {
        (x, tail) =
            ((std::f64::consts::FRAC_PI_4 - sign * x) + (f64::from_bits(0x3c81a62633145c07) - sign * tail), 0.0);
    }
    let z = x * x;
    let r = tail + z * (z * x * (polynomial(z * z, &ODD) + z * polynomial(z * z, &EVEN)) + tail) + FIRST * (z * x);
    let w = x + r;
    if mirrored {
        let v = if reciprocal { -1.0 } else { 1.0 };
        sign * (v - 2.0 * (x - (w * w / (w + v) - r)))
    } else if reciprocal {
        minus_reciprocal(x, r)
    } else {
        w
    }
}

pub fn tan(x: f64) -> f64 {
    let (quadrant, angle, tail) = match high_word(x) {
        ..=0x3fe921fb => (0, x.abs(), 0.0),
        0x7ff00000.. => return f64::NAN,
        _ => reduction::reduce(x.abs()),
    };
    tangent_near_zero(angle, tail, quadrant & 1 == 1) * x.signum()
}

pub fn atan2(y: f64, x: f64) -> f64 {
    let steep = x < 0.0 && x.is_finite() && y.is_finite() && (high_word(y) - high_word(x)) >> 20 > 60;
    if steep { std::f64::consts::FRAC_PI_2.next_up().copysign(y) } else { libm::atan2(y, x) }
}
