//! A view of the cases of a `tableswitch` or `lookupswitch`, read in place.

/// Either kind of switch. Its keys ascend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch<'a> {
    /// The aligned operands: the default offset, then `low, high, offset...` or `count, (key, offset)...`.
    words: &'a [[u8; 4]],
    bci: u32,
    is_table: bool,
}

/// Where the operands of the switch at `bci` start.
pub(crate) const fn operands_start(bci: u32) -> usize {
    (bci as usize + 4) & !3
}

impl<'a> Switch<'a> {
    /// Reads the switch at `bci`; `None` if its count of cases is impossible or runs past the end of the code.
    pub(crate) fn read(code: &'a [u8], bci: u32, is_table: bool) -> Option<Self> {
        let words = code.get(operands_start(bci)..)?.as_chunks().0;
        let word = |index: usize| words.get(index).map(|&word| i64::from(i32::from_be_bytes(word)));
        let count = if is_table {
            4 + usize::try_from(word(2)? - word(1)?).ok()?
        } else {
            2 + 2 * usize::try_from(word(1)?).ok()?
        };
        Some(Switch { words: words.get(..count)?, bci, is_table })
    }

    /// The bytecode index that follows the instruction.
    pub(crate) fn end(&self) -> u32 {
        (operands_start(self.bci) + 4 * self.words.len()) as u32
    }

    fn word(&self, index: usize) -> i32 {
        i32::from_be_bytes(self.words[index])
    }

    /// Whether this is a `tableswitch`, whose keys are consecutive.
    pub fn is_table(&self) -> bool {
        self.is_table
    }

    /// The number of cases, not counting the default.
    pub fn case_count(&self) -> usize {
        if self.is_table { self.words.len() - 3 } else { self.words.len() / 2 - 1 }
    }

    pub fn key(&self, case: usize) -> i32 {
        if self.is_table { self.word(1) + case as i32 } else { self.word(2 + 2 * case) }
    }

    pub fn target(&self, case: usize) -> u32 {
        self.bci.wrapping_add_signed(self.word(if self.is_table { 3 + case } else { 3 + 2 * case }))
    }

    pub fn default_target(&self) -> u32 {
        self.bci.wrapping_add_signed(self.word(0))
    }

    /// The key and target of each case.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, u32)> + DoubleEndedIterator + Clone + 'a {
        (0..self.case_count()).map(move |case| (self.key(case), self.target(case)))
    }

    /// The target of each case, and then the default.
    pub fn targets(self) -> impl Iterator<Item = u32> + 'a {
        self.cases().map(|(_, target)| target).chain([self.default_target()])
    }
}
