//! The routines behind the [twins](crate::binding::substitutes) of SHA-1, SHA-2 and AES, on whole blocks.
//!
//! Each declines a range that is not all there. Other threads may write the arrays, so each works on copies.

use std::mem::MaybeUninit;

use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt};
use aes::cipher::{InnerIvInit, KeyInit, StreamCipherCore};
use aes::{Aes128, Aes192, Aes256, Block};
use sunda_heap::copy_elements;
use sunda_meta::Kind;
use sunda_meta::layout::array;
use sunda_runtime::{Env, Object, Quick, RawReference, Result};

use crate::support::leaves::{read_elements, write_elements};
use crate::support::objects::internal;

/// An expanded key. It lies in a pinned `long[]`, which is aligned for it and is freed with its cipher.
enum Schedule {
    Short(Aes128),
    Middle(Aes192),
    Long(Aes256),
}

const SCHEDULE_WORDS: i32 = size_of::<Schedule>().div_ceil(8) as i32;
const _: () = assert!(align_of::<Schedule>() <= 64);

/// How many bytes are copied at a time: a multiple of every block size that stays in the first-level cache.
const BUFFER_BYTES: usize = 2048;

/// Evaluates `$work` for a schedule and each run of the blocks, which it may change.
macro_rules! with_blocks {
    ($env:ident, $schedule:ident, $range:expr, |$aes:ident, $blocks:ident| $work:expr) => {{
        let range: Blocks = $range;
        // SAFETY: the twins pass only what `expand` made, which nothing writes, and nothing moves during a leaf.
        let schedule = unsafe { &*$env.locate_elements::<u64>($schedule, 0, SCHEDULE_WORDS)?.cast::<Schedule>() };
        range.visit_copies($env, |start, bytes| {
            let $blocks = Block::slice_as_chunks_mut(bytes).0;
            match schedule {
                Schedule::Short($aes) => $work,
                Schedule::Middle($aes) => $work,
                Schedule::Long($aes) => $work,
            }
            write_elements($env, range.0, start, bytes)
        })
    }};
}

natives! {
    "sun/security/provider/SundaTwins" {
        Free "sha1" [env, state: RawReference, bytes: RawReference, start: i32, length: i32] -> Option<()> =>
            compress(env, state, Blocks(bytes, start, length), sha1::block_api::compress);
        Free "sha256" [env, state: RawReference, bytes: RawReference, start: i32, length: i32] -> Option<()> =>
            compress(env, state, Blocks(bytes, start, length), sha2::block_api::compress256);
        Free "sha512" [env, state: RawReference, bytes: RawReference, start: i32, length: i32] -> Option<()> =>
            compress(env, state, Blocks(bytes, start, length), sha2::block_api::compress512);
    }
    "com/sun/crypto/provider/SundaTwins" {
        Free "expand" => expand;
        Free "encrypt" [env, key: RawReference, bytes: RawReference, start: i32, length: i32] -> Option<()> =>
            encrypt(env, key, Blocks(bytes, start, length));
        Free "decrypt" [env, key: RawReference, bytes: RawReference, start: i32, length: i32] -> Option<()> =>
            decrypt(env, key, Blocks(bytes, start, length));
        Free "chain" [env, key: RawReference, previous: RawReference, bytes: RawReference, start: i32, length: i32] -> Option<()> =>
            with_state(env, previous, |previous| chain(env, key, previous, Blocks(bytes, start, length)));
        Free "unchain" [env, key: RawReference, previous: RawReference, bytes: RawReference, start: i32, length: i32] -> Option<()> =>
            with_state(env, previous, |previous| unchain(env, key, previous, Blocks(bytes, start, length)));
        Free "count" [env, key: RawReference, counter: RawReference, bytes: RawReference, start: i32, length: i32] -> Option<()> =>
            with_state(env, counter, |counter| count(env, key, counter, Blocks(bytes, start, length)));
    }
}

/// Replaces the first elements of an array by what `step` makes of them.
fn with_state<T: Copy + Default, const N: usize>(
    env: Quick<'_>,
    state: RawReference,
    step: impl FnOnce(&mut [T; N]) -> Option<()>,
) -> Option<()> {
    let mut copy = [T::default(); N];
    read_elements(env, state, 0, &mut copy)?;
    step(&mut copy)?;
    write_elements(env, state, 0, &copy)
}

fn compress<T: Copy + Default, const WORDS: usize, const BYTES: usize>(
    env: Quick<'_>,
    state: RawReference,
    range: Blocks,
    function: fn(&mut [T; WORDS], &[[u8; BYTES]]),
) -> Option<()> {
    with_state(env, state, |state| {
        range.visit_copies(env, |_, bytes| {
            function(state, bytes.as_chunks().0);
            Some(())
        })
    })
}

/// An array of bytes, a start and a length.
#[derive(Clone, Copy)]
struct Blocks(RawReference, i32, i32);

impl Blocks {
    /// Gives `visit` the index and a copy of each part of the range in turn.
    fn visit_copies(self, env: Quick<'_>, mut visit: impl FnMut(i32, &mut [u8]) -> Option<()>) -> Option<()> {
        let Self(array, start, length) = self;
        let first = env.locate_elements::<u8>(array, start, length)?;
        let mut buffer = [MaybeUninit::<u8>::uninit(); BUFFER_BYTES];
        (0..length as usize).step_by(BUFFER_BYTES).try_for_each(|offset| {
            let part = &mut buffer[..BUFFER_BYTES.min(length as usize - offset)];
            // SAFETY: the range is checked, the array does not move during a leaf, and the copy initializes `part`.
            let part = unsafe {
                copy_elements(part.as_mut_ptr().cast(), first.add(offset), part.len());
                part.assume_init_mut()
            };
            visit(start + offset as i32, part)
        })
    }
}

fn expand(env: &Env, key: Object) -> Result<Object> {
    let key = env.array_to_vec::<u8>(key);
    let schedule = (Aes128::new_from_slice(&key).map(Schedule::Short))
        .or_else(|_| Aes192::new_from_slice(&key).map(Schedule::Middle))
        .or_else(|_| Aes256::new_from_slice(&key).map(Schedule::Long))
        .map_err(|_| internal("the cipher has accepted a key of a wrong size"))?;
    let words = env.new_pinned_array(env.array_class(env.primitive_class(Kind::Long))?, SCHEDULE_WORDS)?;
    // SAFETY: the array is new and large enough, and its elements begin on a cache line.
    unsafe { env.address(words).add(array::ELEMENTS as usize).cast::<Schedule>().write(schedule) };
    Ok(words)
}

fn encrypt(env: Quick<'_>, key: RawReference, range: Blocks) -> Option<()> {
    with_blocks!(env, key, range, |aes, blocks| aes.encrypt_blocks(blocks))
}

fn decrypt(env: Quick<'_>, key: RawReference, range: Blocks) -> Option<()> {
    with_blocks!(env, key, range, |aes, blocks| aes.decrypt_blocks(blocks))
}

/// This and the next leave the last block of ciphertext in `previous`.
fn chain(env: Quick<'_>, key: RawReference, previous: &mut [u8; 16], range: Blocks) -> Option<()> {
    with_blocks!(env, key, range, |aes, blocks| {
        cbc::Encryptor::inner_iv_init(aes, &(*previous).into()).encrypt_blocks(blocks);
        *previous = blocks.last().map_or(*previous, |last| last.0);
    })
}

fn unchain(env: Quick<'_>, key: RawReference, previous: &mut [u8; 16], range: Blocks) -> Option<()> {
    with_blocks!(env, key, range, |aes, blocks| {
        let last = blocks.last().map_or(*previous, |last| last.0);
        cbc::Decryptor::inner_iv_init(aes, &std::mem::replace(previous, last).into()).decrypt_blocks(blocks);
    })
}

/// Advances `counter` past the blocks.
fn count(env: Quick<'_>, key: RawReference, counter: &mut [u8; 16], range: Blocks) -> Option<()> {
    with_blocks!(env, key, range, |aes, blocks| {
        let mut stream = ctr::CtrCore::<_, ctr::flavors::Ctr128BE>::inner_iv_init(aes, &(*counter).into());
        stream.apply_keystream_blocks(blocks);
        *counter = u128::from_be_bytes(*counter).wrapping_add(blocks.len() as u128).to_be_bytes();
    })
}
