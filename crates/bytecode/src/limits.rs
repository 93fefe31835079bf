//! The most that the analyses of one method may take. Each is far above what a compiler's output needs.

use crate::Fault;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    limit: usize,
    what: &'static str,
}

pub(crate) const HANDLER_COVERAGE: Limit =
    Limit { limit: 1 << 22, what: "pairs of an exception handler and a run of code that it covers" };
pub(crate) const FRAME_SLOTS: Limit = Limit { limit: 1 << 25, what: "frame slots, summed over its jump targets" };
pub(crate) const STEPS: Limit = Limit { limit: 1 << 28, what: "steps of data flow analysis" };
pub(crate) const SUBROUTINE_DEPTH: Limit = Limit { limit: 64, what: "nested subroutines" };
pub(crate) const INLINED_BYTES: Limit = Limit { limit: 1 << 20, what: "bytes once its subroutines are inlined" };
pub(crate) const BLOCKS: Limit = Limit { limit: 1 << 18, what: "basic blocks" };
pub(crate) const IRREDUCIBLE_STEPS: Limit = Limit { limit: 1 << 22, what: "steps to make its loops reducible" };
pub(crate) const LIVENESS_WORDS: Limit = Limit { limit: 1 << 23, what: "words of liveness sets" };

impl Limit {
    #[inline]
    pub fn check(self, amount: usize) -> Result<(), Fault> {
        if amount <= self.limit { Ok(()) } else { Err(Fault::Limit { limit: self.limit, what: self.what }) }
    }
}
