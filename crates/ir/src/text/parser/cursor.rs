//! Reads one line of the text form, word by word.

use std::str::FromStr;

use crate::text::DELIMITERS;

/// The error is a message without the line's number.
pub type Parsed<T> = Result<T, String>;

/// The rest of a line.
#[derive(Clone, Copy)]
pub struct Cursor<'t>(&'t str);

impl<'t> Cursor<'t> {
    pub fn new(line: &'t str) -> Self {
        Self(line.trim())
    }

    pub fn is_at_end(self) -> bool {
        self.0.is_empty()
    }

    pub fn is_at(self, delimiter: char) -> bool {
        self.0.starts_with(delimiter)
    }

    /// The next word, which is empty if a delimiter comes first.
    pub fn peek_word(self) -> &'t str {
        let mut end = 0;
        loop {
            let rest = &self.0[end..];
            end += rest.find(|next: char| next.is_whitespace() || DELIMITERS.contains(next)).unwrap_or(rest.len());
            // An array's name goes on, but the values of a frame follow a number or a keyword.
            let word = &self.0[..end];
            let is_frame =
                word.starts_with(|first: char| first.is_ascii_digit()) || matches!(word, "" | "during" | "before");
            if is_frame || !self.0[end..].starts_with("[]") {
                return word;
            }
            end += 2;
        }
    }

    fn advance(&mut self, bytes: usize) {
        self.0 = self.0[bytes..].trim_start();
    }

    pub fn accept(&mut self, delimiter: char) -> bool {
        self.is_at(delimiter).then(|| self.advance(1)).is_some()
    }

    pub fn accept_word(&mut self, word: &str) -> bool {
        (self.peek_word() == word).then(|| self.advance(word.len())).is_some()
    }

    pub fn expect(&mut self, delimiter: char) -> Parsed<()> {
        if self.accept(delimiter) { Ok(()) } else { Err(self.describe_mismatch(&format!("`{delimiter}`"))) }
    }

    pub fn expect_word(&mut self, word: &str) -> Parsed<()> {
        if self.accept_word(word) { Ok(()) } else { Err(self.describe_mismatch(&format!("`{word}`"))) }
    }

    pub fn describe_mismatch(self, expected: &str) -> String {
        format!(
            "expected {expected}, found {}",
            if self.is_at_end() { "the end".into() } else { format!("`{}`", self.0) }
        )
    }

    /// Takes the next word if `convert` accepts it.
    pub fn accept_with<T>(&mut self, convert: impl FnOnce(&'t str) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        convert(word).inspect(|_| self.advance(word.len()))
    }

    /// Takes the next word, which `convert` must accept. `expected` describes such words.
    pub fn read_with<T>(&mut self, expected: &str, convert: impl FnOnce(&'t str) -> Option<T>) -> Parsed<T> {
        self.accept_with(convert).ok_or_else(|| self.describe_mismatch(expected))
    }

    pub fn read_number<T: FromStr>(&mut self) -> Parsed<T> {
        self.read_with("a number", |word| word.parse().ok())
    }

    /// Reads items with commas between them, and the delimiters around them.
    pub fn read_list<T>(
        &mut self,
        [open, close]: [char; 2],
        mut read: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.accept(close) {
            if !items.is_empty() {
                self.expect(',')?;
            }
            items.push(read(self)?);
        }
        Ok(items)
    }
}
