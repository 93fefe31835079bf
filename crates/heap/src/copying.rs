//! The one copy of memory that Java threads may share.
//!
//! `memmove` may copy byte by byte, and a racing thread would then see half of an element. Here every move is one
//! instruction whose bounds are multiples of the alignment that both addresses and the length share, up to 8 bytes.

use std::arch::asm;
use std::arch::x86_64::{__m128i, __m256i};

use crate::CardTableBarrierSet;

/// A value that one instruction loads or stores, at any alignment. The compiler neither splits nor repeats the access.
pub trait Word: Copy {
    /// # Safety
    /// `address` can be read for the size of `Self`.
    unsafe fn load(address: *const u8) -> Self;

    /// # Safety
    /// `address` can be written for the size of `Self`.
    unsafe fn store(self, address: *mut u8);
}

macro_rules! impl_word {
    ($($(#[$attribute:meta])* $type:ty: $class:ident, $load:literal, $store:literal;)*) => {
        $(impl Word for $type {
            $(#[$attribute])*
            #[inline]
            unsafe fn load(address: *const u8) -> Self {
                let value;
                // SAFETY: the caller vouches for the address.
                unsafe { asm!($load, out($class) value, in(reg) address, options(nostack, preserves_flags)) };
                value
            }

            $(#[$attribute])*
            #[inline]
            unsafe fn store(self, address: *mut u8) {
                // SAFETY: the caller vouches for the address.
                unsafe { asm!($store, in($class) self, in(reg) address, options(nostack, preserves_flags)) };
            }
        })*
    };
}

impl_word! {
    u8: reg_byte, "mov {0}, [{1}]", "mov [{1}], {0}";
    u16: reg, "movzx {0:e}, word ptr [{1}]", "mov [{1}], {0:x}";
    u32: reg, "mov {0:e}, [{1}]", "mov [{1}], {0:e}";
    u64: reg, "mov {0}, [{1}]", "mov [{1}], {0}";
    __m128i: xmm_reg, "movups {0}, [{1}]", "movups [{1}], {0}";
    #[target_feature(enable = "avx")]
    __m256i: ymm_reg, "vmovups {0}, [{1}]", "vmovups [{1}], {0}";
}

/// `COUNT` adjacent words, held in registers.
struct Group<W, const COUNT: usize>([W; COUNT]);

impl<W: Word, const COUNT: usize> Group<W, COUNT> {
    const BYTES: usize = COUNT * size_of::<W>();

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the caller vouches for `BYTES` bytes.
        unsafe {
            let mut words = [W::load(from); COUNT];
            for (index, word) in words.iter_mut().enumerate().skip(1) {
                *word = W::load(from.add(index * size_of::<W>()));
            }
            Self(words)
        }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        for (index, word) in self.0.into_iter().enumerate() {
            // SAFETY: the caller vouches for `BYTES` bytes.
            unsafe { word.store(to.add(index * size_of::<W>())) };
        }
    }

    /// Copies from `BYTES` to twice `BYTES` bytes, as a first and a last group.
    #[inline(always)]
    unsafe fn copy_ends(to: *mut u8, from: *const u8, bytes: usize) {
        // SAFETY: the caller vouches for both ranges, and both groups are loaded before either is stored.
        unsafe {
            let (first, last) = (Self::load(from), Self::load(from.add(bytes - Self::BYTES)));
            first.store(to);
            last.store(to.add(bytes - Self::BYTES));
        }
    }
}

/// Copies `bytes` bytes between ranges that may overlap, and splits no element.
///
/// # Safety
/// `from` can be read, and `to` written, for `bytes` bytes.
#[inline]
pub unsafe extern "C" fn copy_elements(to: *mut u8, from: *const u8, bytes: usize) {
    // SAFETY: the caller's promise, and each arm suits the lengths that it gets.
    unsafe {
        if bytes > 32 {
            match is_x86_feature_detected!("avx") {
                true => copy_with_avx(to, from, bytes),
                false => copy_with_sse(to, from, bytes),
            }
        } else if bytes >= 16 {
            Group::<__m128i, 1>::copy_ends(to, from, bytes);
        } else if bytes >= 8 {
            Group::<u64, 1>::copy_ends(to, from, bytes);
        } else if bytes >= 4 {
            Group::<u32, 1>::copy_ends(to, from, bytes);
        } else if bytes >= 2 {
            Group::<u16, 1>::copy_ends(to, from, bytes);
        } else if bytes == 1 {
            u8::load(from).store(to);
        }
    }
}

/// Like [`copy_elements`], with the write barrier.
///
/// # Safety
/// Both ranges are references in objects of the heap with this `base`, and the target may hold each of them.
pub unsafe extern "C" fn copy_references(to: *mut u8, from: *const u8, bytes: usize, base: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        copy_elements(to, from, bytes);
        CardTableBarrierSet::record_writes(base, to.cast(), bytes / size_of::<u32>());
    }
}

#[target_feature(enable = "avx")]
unsafe fn copy_with_avx(to: *mut u8, from: *const u8, bytes: usize) {
    // SAFETY: as for `copy_vectors`.
    unsafe { copy_vectors::<__m256i>(to, from, bytes) };
    std::arch::x86_64::_mm256_zeroupper();
}

#[inline(never)]
unsafe fn copy_with_sse(to: *mut u8, from: *const u8, bytes: usize) {
    // SAFETY: as for `copy_vectors`.
    unsafe { copy_vectors::<__m128i>(to, from, bytes) }
}

/// # Safety
/// As for [`copy_elements`], and `bytes` is at least the size of `V`.
#[inline(always)]
unsafe fn copy_vectors<V: Word>(to: *mut u8, from: *const u8, bytes: usize) {
    let (width, step) = (size_of::<V>(), Group::<V, 4>::BYTES);
    // SAFETY: every access lies within the two ranges. The loops store aligned vectors in the direction that overwrites
    // only what has been read, and the two ends are loaded before them and stored after them.
    unsafe {
        if bytes <= 2 * width {
            Group::<V, 1>::copy_ends(to, from, bytes);
        } else if bytes <= 4 * width {
            Group::<V, 2>::copy_ends(to, from, bytes);
        } else if bytes <= 8 * width {
            Group::<V, 4>::copy_ends(to, from, bytes);
        } else if to.addr().wrapping_sub(from.addr()) >= bytes {
            let (first, last) = (V::load(from), Group::<V, 4>::load(from.add(bytes - step)));
            let mut offset = width - to.addr() % width;
            while offset < bytes - step {
                Group::<V, 4>::load(from.add(offset)).store(to.add(offset));
                offset += step;
            }
            last.store(to.add(bytes - step));
            first.store(to);
        } else {
            let (first, last) = (Group::<V, 4>::load(from), V::load(from.add(bytes - width)));
            let mut end = bytes - (to.addr() + bytes) % width;
            while end > step {
                end -= step;
                Group::<V, 4>::load(from.add(end)).store(to.add(end));
            }
            first.store(to);
            last.store(to.add(bytes - width));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_and_overlap_gives_what_copy_within_gives() {
        let original: Vec<u8> = (0..1500u32).map(|index| (index * 7 + index / 256) as u8).collect();
        for bytes in 0..600 {
            for target in (0..70).chain(380..420).chain([270, 530, 890]) {
                let mut expected = original.clone();
                expected.copy_within(400..400 + bytes, target);
                for uses_sse in [false, bytes > 32] {
                    let mut actual = original.clone();
                    let start = actual.as_mut_ptr();
                    // SAFETY: both ranges lie in the vector.
                    unsafe {
                        let (to, from) = (start.add(target), start.add(400));
                        if uses_sse { copy_with_sse(to, from, bytes) } else { copy_elements(to, from, bytes) }
                    }
                    assert!(actual == expected, "{bytes} bytes to offset {target}");
                }
            }
        }
    }
}
