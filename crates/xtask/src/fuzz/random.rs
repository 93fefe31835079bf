//! Seeded choices, and the numbers at which arithmetic goes wrong.

use fastrand::Rng;

pub struct Random(Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.usize(..limit)
    }

    /// Both ends included.
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        self.0.i64(low..=high)
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// One of the words in a text.
    pub fn word<'a>(&mut self, words: &'a str) -> &'a str {
        self.pick(&words.split(' ').collect::<Vec<_>>())
    }

    /// A signed number of this width.
    pub fn integer(&mut self, bits: u32) -> i64 {
        let value = match self.below(10) {
            0..=3 => self.between(-2, 9),
            4 => self.between(-130, 260),
            5 => (1i64 << (bits - 1)).wrapping_add(self.between(-2, 1)),
            6 => (1i64 << self.pick(&[5, 6, 7, 8, 15, 16, 31, 32])) + self.between(-1, 0),
            7 => (1i64 << self.0.u32(..bits)).wrapping_add(self.between(-1, 1)),
            8 => (-1i64 << self.0.u32(..bits)).wrapping_add(self.between(-1, 1)),
            _ => self.0.i64(..),
        };
        value << (64 - bits) >> (64 - bits)
    }

    pub fn real(&mut self) -> f64 {
        const EDGES: [f64; 6] = [f64::NAN, f64::INFINITY, f64::MAX, 5e-324, f32::MAX as f64, 1.4e-45];
        let magnitude = match self.below(12) {
            0 => self.pick(&EDGES),
            1 => 0.0,
            2..=4 => self.pick(&[1.0, 2.0, 0.5, 1.5, 2.5, 3.0, 0.1]),
            5 => 2f64.powi(self.pick(&[24, 31, 32, 53, 63])) + self.between(-1, 1) as f64,
            6 => self.integer(64) as f64,
            _ => self.between(0, 4000) as f64 / 16.0,
        };
        if self.percent(35) { -magnitude } else { magnitude }
    }

    /// Distinct rising keys for a switch.
    pub fn switch_keys(&mut self, dense: bool) -> Vec<i32> {
        let count = self.between(1, 7) as i32;
        if dense {
            let first = self.pick(&[0, 0, 0, 1, -2, i32::MIN, i32::MAX - 6]);
            return (0..count).map(|index| first + index).collect();
        }
        let keys: std::collections::BTreeSet<_> = (0..count).map(|_| self.integer(32) as i32).collect();
        keys.into_iter().collect()
    }
}
