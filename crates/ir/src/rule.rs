//! The one table of rewrite rules, and the one call that reports them.

use sunda_meta::Position;

use crate::StructuredGraph;

macro_rules! rules {
    ($($(#[doc = $doc:literal])+ $name:ident,)*) => {
        /// A way in which the optimizer rewrites a graph.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Rule {
            $($(#[doc = $doc])+ $name,)*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            pub const fn description(self) -> &'static str {
                match self {
                    $(Self::$name => concat!($($doc),+).trim_ascii(),)*
                }
            }
        }
    };
}

rules! {
    /// An operation on constants is evaluated.
    FoldConstants,
    /// The stamps leave one possible value.
    FoldByStamp,
    /// A box that was just asked for is read.
    Unbox,
    /// An equal node exists.
    ValueNumber,
    /// An operation gives one of its operands, or undoes the one before it.
    Identity,
    /// Constants in a chain of operations are combined.
    Reassociate,
    /// An operation becomes a cheaper one.
    ReduceStrength,
    /// Two shifts make a rotation.
    Rotation,
    /// A comparison looks through the operations that made its operands.
    SimplifyComparison,
    /// A selection becomes arithmetic.
    SimplifySelect,
    /// A division by a constant becomes a multiplication.
    DivideByConstant,
    /// A division by a value that its loop does not change becomes a multiplication.
    DivideByInvariant,
    /// A remainder is worked out from its quotient.
    ShareDivision,
    /// An array's length is the one that it was made with.
    KnownLength,
    /// A type check is decided or made cheaper.
    SimplifyTypeCheck,
    /// A phi has one value.
    RedundantPhi,
    /// A branch or switch has one outcome.
    FoldBranch,
    /// A branch or guard on a negated condition tests the plain one, the other way round.
    InvertTest,
    /// A guard cannot fail.
    FoldGuard,
    /// A call's body is parsed in its place.
    Inline,
    /// A library method becomes nodes.
    Intrinsic,
    /// A virtual call has one target, by its receiver's stamp or by the class hierarchy.
    Devirtualize,
    /// A call or type check tests for the classes that the profile has.
    SpeculateType,
    /// A path that was never taken becomes a guard.
    PruneBranch,
    /// Specialized code reads a final field or a frozen array at compile time.
    FoldCaptured,
    /// A loop that constants control becomes a line or a tree of copies of its body.
    UnrollConstantLoop,
    /// A loop over a constant program becomes that program's control flow.
    CompileInterpreter,
    /// A merge is copied for the paths that decide the branch at its end.
    ThreadJump,
    /// A dominating condition decides another.
    DominatedCondition,
    /// A load's value was loaded before.
    RedundantLoad,
    /// A load's value was stored before.
    ForwardStore,
    /// A load's value is known on each edge into a merge.
    MergeLoads,
    /// A branch chooses between the values that an earlier one on its condition chose between.
    RedundantChoice,
    /// The bytes of a word are loaded at once.
    JoinLoads,
    /// The bytes of a word are stored at once.
    JoinStores,
    /// A store changes nothing.
    RedundantStore,
    /// A load is moved out of a loop.
    HoistLoad,
    /// A guard is moved out of a loop.
    HoistGuard,
    /// A branch or switch on an invariant value moves before its loop, which is copied for each side.
    Unswitch,
    /// A loop's first iteration is copied before it.
    Peel,
    /// A `long` counter that fits an `int` becomes one.
    NarrowCounter,
    /// A bounds check in a counted loop becomes checks before it.
    PredicateRange,
    /// Bounds checks whose indices differ by constants become one.
    MergeRanges,
    /// A tree of comparisons that chooses a constant becomes a look-up in a table.
    Tabulate,
    /// A counted loop needs no poll.
    RemovePoll,
    /// A loop of a few known iterations becomes that many copies of its body.
    UnrollWholly,
    /// A loop runs several iterations for each test.
    UnrollPartly,
    /// A load takes the value that the last iteration stored.
    CarryLoad,
    /// A loop stores to a field or a fixed element only when it ends.
    SinkStore,
    /// A guard before a loop tells apart two objects that it accesses.
    SeparateAliases,
    /// A chain of operations is regrouped by when its operands are ready.
    Regroup,
    /// The inner loops of several outer iterations become one.
    JamLoops,
    /// A branch between two values becomes a selection.
    ConvertBranch,
    /// A branch whose sides check, load and store becomes straight code.
    Flatten,
    /// The two branches of a short circuit become one.
    JoinTests,
    /// A three-way comparison tests for equality first.
    TestEqualityFirst,
    /// A loop gets vector code.
    Vectorize,
    /// An allocation is removed, or moved to the paths on which its object escapes.
    RemoveAllocation,
    /// A lock on an object that has not escaped is removed.
    RemoveLock,
    /// Several allocations share one bump of the thread's buffer.
    FoldAllocations,
    /// A store needs no card mark.
    RemoveBarrier,
    /// A null check is left to the next check, which fails for null too.
    CoverNullCheck,
    /// A cheap value is computed on each of the paths that need it.
    Sink,
}

/// Sees a graph between its rewrites.
pub trait Watcher {
    /// What changes from now to the next call is this rule's doing, or else the phase's own.
    fn begin(&self, graph: &StructuredGraph<'_>, rule: Option<Rule>);
}

impl StructuredGraph<'_> {
    /// Tells whoever listens that a rule is about to change the graph.
    #[inline]
    pub fn report(&self, rule: Rule) {
        self.report_fold(rule);
        self.watch(Some(rule));
    }

    /// Tells of a rule that found a simpler node. That changes the graph only if the node was in it already.
    #[inline]
    pub(crate) fn report_fold(&self, rule: Rule) {
        tracing::trace!(target: "sunda::rewrite", phase = self.phase, rule = rule.name());
        self.last_rule.set(Some(rule));
    }

    #[inline]
    pub(crate) fn watch(&self, rule: Option<Rule>) {
        if let Some(watcher) = self.watcher {
            watcher.begin(self, rule);
        }
    }

    /// Whether anyone listens to remarks.
    pub fn wants_remarks(&self) -> bool {
        tracing::enabled!(target: "sunda::remark", tracing::Level::DEBUG)
    }

    /// Tells the user what became of an instruction. The text is a verdict, a colon, and the reason.
    pub fn remark(&self, position: Position, text: impl FnOnce() -> String) {
        tracing::debug!(
            target: "sunda::remark",
            method = self.host.method_name(position.method),
            method_id = position.method.0,
            bci = position.bci,
            text = text(),
        );
    }
}
