//! Generated text that knows how it may shrink.
//!
//! A generator wraps each part in marks that give its sort and a simpler stand-in. Shrinking replaces a part by its
//! stand-in, or by a part of the same sort inside it. Loop counters are never parts, so programs still end.

use std::ops::Range;

const OPEN: char = '\u{1}';
const BODY: char = '\u{2}';
const CLOSE: char = '\u{3}';

/// Marks `body`. The stand-in has no marks.
pub fn part(sort: char, stand_in: &str, body: &str) -> String {
    format!("{OPEN}{sort}{stand_in}{BODY}{body}{CLOSE}")
}

/// Marks lines that may go.
pub fn optional(body: &str) -> String {
    part(';', "", body)
}

#[derive(Clone, Debug)]
pub struct Draft(pub String);

struct Part {
    whole: Range<usize>,
    sort: char,
    stand_in: Range<usize>,
}

impl Draft {
    /// In the order of their starts.
    fn parts(&self) -> Vec<Part> {
        let (mut parts, mut open) = (Vec::<Part>::new(), Vec::new());
        for (at, mark) in self.0.char_indices() {
            match mark {
                OPEN => {
                    open.push(parts.len());
                    parts.push(Part { whole: at..at, sort: self.0.as_bytes()[at + 1].into(), stand_in: at + 2..at });
                }
                BODY => parts[open[open.len() - 1]].stand_in.end = at,
                CLOSE => parts[open.pop().expect("marks nest")].whole.end = at + 1,
                _ => {}
            }
        }
        parts
    }

    /// The program, indented by its braces.
    pub fn text(&self) -> String {
        let body = |piece: &'_ str| piece.rsplit(BODY).next().unwrap_or_default().replace(CLOSE, "");
        let plain: String = self.0.split(OPEN).map(body).collect();
        let mut depth = 0;
        let indent = |line: &str| {
            depth -= usize::from(line.starts_with('}'));
            let indented = format!("{}{line}\n", "    ".repeat(depth));
            depth += usize::from(line.ends_with('{'));
            indented
        };
        plain.lines().map(indent).collect()
    }

    /// The smallest draft found for which `fails` holds.
    pub fn shrink(mut self, mut fails: impl FnMut(&Draft) -> bool) -> Draft {
        // Whole statements go first and from the back, since uses come after their declarations.
        for expressions in [false, true] {
            loop {
                let size = self.0.len();
                self = self.remove_statements(&mut fails);
                if expressions {
                    self = self.simplify(&mut fails);
                }
                if self.0.len() == size {
                    break;
                }
            }
        }
        self
    }

    fn remove_statements(mut self, fails: &mut impl FnMut(&Draft) -> bool) -> Draft {
        let mut limit = self.0.len();
        // Of the parts that end before the limit, the one that ends last is outermost.
        while let Some(part) =
            self.parts().into_iter().filter(|p| p.sort == ';' && p.whole.end <= limit).max_by_key(|p| p.whole.end)
        {
            let smaller = self.replace(&part.whole, &part.stand_in);
            limit = part.whole.end - 1;
            if fails(&smaller) {
                (self, limit) = (smaller, part.whole.start);
            }
        }
        self
    }

    fn simplify(mut self, fails: &mut impl FnMut(&Draft) -> bool) -> Draft {
        let mut next = 0;
        loop {
            let parts = self.parts();
            let Some(part) = parts.get(next) else { return self };
            let inside = parts[next + 1..].iter().take_while(|inner| inner.whole.end < part.whole.end);
            let alike = inside.filter(|inner| inner.sort == part.sort).take(3).map(|inner| &inner.whole);
            let choices = (part.sort != ';').then_some(&part.stand_in).into_iter().chain(alike);
            match choices.map(|choice| self.replace(&part.whole, choice)).find(|smaller| fails(smaller)) {
                Some(smaller) => self = smaller,
                None => next += 1,
            }
        }
    }

    fn replace(&self, old: &Range<usize>, new: &Range<usize>) -> Draft {
        Draft([&self.0[..old.start], &self.0[new.clone()], &self.0[old.end..]].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shrinking_keeps_only_the_cause() {
        let sum = part('I', "0", &format!("{} + {}", part('I', "1", "a"), part('I', "1", "bug")));
        let inner = optional("first;\n") + &optional(&format!("x = {sum};\n"));
        let draft = Draft(optional(&format!("if (c) {{\n{inner}}}\n")) + &optional("last;\n"));
        assert_eq!(draft.text(), "if (c) {\n    first;\n    x = a + bug;\n}\nlast;\n");
        assert_eq!(draft.shrink(|draft| draft.text().contains("bug")).text(), "x = bug;\n");
    }
}
