//! Floating-point natives.
//!
//! `Math` may be a unit in the last place off, and like HotSpot's is faster and nearer to the exact result than
//! `StrictMath`: it uses the platform's library.

use super::strict;

natives! {
    "java/lang/Math" {
        Free "!sin" [_, x: f64] -> f64 => x.sin();
        Free "!cos" [_, x: f64] -> f64 => x.cos();
        // The platform's is several units off near the poles of huge angles.
        Free "!tan" [_, x: f64] -> f64 => if x.abs() < 1e6 { x.tan() } else { strict::tan(x) };
        Free "!exp" [_, x: f64] -> f64 => x.exp();
        Free "!log" [_, x: f64] -> f64 => x.ln();
        Free "!log10" [_, x: f64] -> f64 => x.log10();
        Free "!pow" [_, base: f64, exponent: f64] -> f64 => match exponent {
            // The optimizer computes these two exponents in the same way.
            2.0 => base * base,
            0.5 if base != f64::NEG_INFINITY => (base + 0.0).sqrt(),
            // The platform's result for a signaling NaN is NaN.
            0.0 => 1.0,
            _ if base.abs() == 1.0 && !exponent.is_finite() => f64::NAN,
            _ => base.powf(exponent),
        };
        Free "fma(F" [_, a: f32, b: f32, c: f32] -> f32 => a.mul_add(b, c);
        Free "fma(D" [_, a: f64, b: f64, c: f64] -> f64 => a.mul_add(b, c);
        Free "multiplyHigh" [_, a: i64, b: i64] -> i64 => ((i128::from(a) * i128::from(b)) >> 64) as i64;
        Free "floor" [_, x: f64] -> f64 => x.floor();
        Free "ceil" [_, x: f64] -> f64 => x.ceil();
        Free "rint" [_, x: f64] -> f64 => x.round_ties_even();
    }
    "java/lang/Math" | "java/lang/StrictMath" {
        Free "sqrt" [_, x: f64] -> f64 => x.sqrt();
    }
    "java/lang/StrictMath" {
        Free "sin" [_, x: f64] -> f64 => strict::sin(x);
        Free "cos" [_, x: f64] -> f64 => strict::cos(x);
        Free "tan" [_, x: f64] -> f64 => strict::tan(x);
        Free "asin" [_, x: f64] -> f64 => libm::asin(x);
        Free "acos" [_, x: f64] -> f64 => libm::acos(x);
        Free "atan" [_, x: f64] -> f64 => libm::atan(x);
        Free "atan2" [_, y: f64, x: f64] -> f64 => strict::atan2(y, x);
        Free "log" [_, x: f64] -> f64 => strict::log(x);
        Free "log10" [_, x: f64] -> f64 => strict::log10(x);
        Free "log1p" [_, x: f64] -> f64 => strict::log1p(x);
        Free "expm1" [_, x: f64] -> f64 => libm::expm1(x);
        Free "sinh" [_, x: f64] -> f64 => strict::sinh(x);
        Free "cosh" [_, x: f64] -> f64 => strict::cosh(x);
        Free "tanh" [_, x: f64] -> f64 => strict::tanh(x);
        Free "IEEEremainder" [_, a: f64, b: f64] -> f64 => libm::remainder(a, b);
    }
    "java/lang/Float" {
        Free "floatToRawIntBits" [_, x: f32] -> i32 => x.to_bits() as i32;
        Free "intBitsToFloat" [_, bits: i32] -> f32 => f32::from_bits(bits as u32);
    }
    "java/lang/Double" {
        Free "doubleToRawLongBits" [_, x: f64] -> i64 => x.to_bits() as i64;
        Free "longBitsToDouble" [_, bits: i64] -> f64 => f64::from_bits(bits as u64);
    }
}
