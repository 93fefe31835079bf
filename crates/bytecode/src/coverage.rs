//! Which exception handlers cover each instruction.
//!
//! The bounds of all handler ranges cut the code into segments, within each of which the answer is the same.

use sunda_classfile::Code;

use crate::Fault;
use crate::limits::HANDLER_COVERAGE;

#[derive(Clone, Debug, Default)]
pub(crate) struct Coverage {
    /// Ascending. Segment `n` ends at bound `n`, and the last one at the end of the code.
    bounds: Vec<u32>,
    /// Where the handlers of each segment start in `handlers`.
    starts: Vec<u32>,
    handlers: Vec<u16>,
}

/// A run of instructions that the same handlers cover.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment<'a> {
    pub index: usize,
    pub end: u32,
    /// Positions in the exception table, ascending.
    pub handlers: &'a [u16],
}

impl Coverage {
    pub fn new(code: &Code) -> Result<Coverage, Fault> {
        if code.handlers.is_empty() {
            return Ok(Coverage::default());
        }
        let mut bounds: Vec<u32> = code.handlers.iter().flat_map(|handler| [handler.start, handler.end]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        let segment = |bci| bounds.partition_point(|&bound| bound <= bci);
        let spans: Vec<_> = code.handlers.iter().map(|handler| segment(handler.start)..segment(handler.end)).collect();
        let total = spans.iter().map(|span| span.len()).sum();
        HANDLER_COVERAGE.check(total)?;

        let mut starts = vec![0; bounds.len() + 2];
        spans.iter().cloned().flatten().for_each(|segment| starts[segment] += 1);
        (1..starts.len()).for_each(|segment| starts[segment] += starts[segment - 1]);
        // Each entry is now the end of its segment's list. Filling the lists backwards makes it the start.
        let mut handlers = vec![0; total];
        for (handler, span) in spans.into_iter().enumerate().rev() {
            for segment in span {
                starts[segment] -= 1;
                handlers[starts[segment] as usize] = handler as u16;
            }
        }
        Ok(Coverage { bounds, starts, handlers })
    }

    pub fn bounds(&self) -> &[u32] {
        &self.bounds
    }

    #[inline]
    pub fn at(&self, bci: u32) -> Segment<'_> {
        let index = self.bounds.partition_point(|&bound| bound <= bci);
        match self.bounds.get(index) {
            Some(&end) => {
                let handlers = &self.handlers[self.starts[index] as usize..self.starts[index + 1] as usize];
                Segment { index, end, handlers }
            }
            None => Segment { index, end: u32::MAX, handlers: &[] },
        }
    }
}
