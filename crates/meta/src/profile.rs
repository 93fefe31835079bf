//! What baseline code has seen, and the guesses that optimized code makes from it.

use smallvec::SmallVec;

use crate::{CallInfo, ClassId, Fault, MethodId};

/// A snapshot of one method's counters. Threads update them without locks, so they are approximate.
#[derive(Clone, Debug, Default)]
pub struct MethodProfile {
    /// Sorted by bytecode index.
    pub sites: Vec<(u32, SiteProfile)>,
}

impl MethodProfile {
    pub fn at(&self, bci: u32) -> Option<&SiteProfile> {
        self.sites.binary_search_by_key(&bci, |site| site.0).ok().map(|index| &self.sites[index].1)
    }
}

#[derive(Clone, Debug)]
pub enum SiteProfile {
    Branch {
        taken: u64,
        not_taken: u64,
    },
    /// A count for each case in order, then the default's.
    Switch(Vec<u64>),
    /// The receivers of a virtual or interface call, or the operands of `checkcast`, `instanceof` or `aastore`.
    Types(TypeProfile),
}

#[derive(Clone, Debug, Default)]
pub struct TypeProfile {
    /// Class and count, the most frequent first.
    pub rows: SmallVec<(ClassId, u64), 4>,
    /// How often a class found no free row.
    pub others: u64,
    pub null_seen: bool,
}

/// A bytecode instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub method: MethodId,
    pub bci: u32,
}

/// A kind of guess. The runtime logs it when a guard fails, and the compiler does not make it again at that position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::EnumString)]
pub enum Reason {
    /// The instruction does not throw this. Baseline code that throws it logs it too.
    #[strum(disabled)]
    Fault(Fault),
    /// No exception comes out of this instruction. Logged for each frame that one reaches.
    Exception,
    /// A branch or a case is never taken.
    Unreached,
    /// A receiver or operand is of a class that the profile has.
    Type,
    /// An intrinsic's arguments are ones that its fast form handles.
    Intrinsic,
    /// The checks in the loop at this header hold for all its iterations.
    LoopPredicate,
    /// So do the checks that only some of its iterations make.
    PathPredicate,
    /// An object or array that the loop at this header writes is not one that it also knows by another name.
    Alias,
    /// Several iterations of the loop at this header can run their inner loops as one.
    Jam,
    /// The counter of the loop at this header does not overflow.
    LoopLimit,
    /// The `long` counter of the loop at this header stays within the range of `int`.
    WideCounter,
    /// The loop at this header ends soon enough to need no poll.
    ShortLoop,
    /// The bounds checks that follow this one in its block hold too.
    MergedRange,
    /// The checks on both sides of this branch hold, whichever is taken.
    BothSides,
    /// The instruction could not be resolved at compile time.
    Unresolved,
}

/// A guess, and where it was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Speculation {
    pub position: Position,
    pub reason: Reason,
}

/// That a call has this [unique target](crate::ResolutionProvider::unique_target). The runtime checks it again at installation, and
/// deoptimizes the code, running frames included, before a class that breaks it can have an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Assumption {
    pub call: CallInfo,
    pub receiver: ClassId,
    pub target: MethodId,
}
