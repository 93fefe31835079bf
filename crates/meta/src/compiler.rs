//! What the runtime asks of the two compilers.

use std::sync::atomic::AtomicU32;

use crate::{
    BaselineCode, BaselineSite, ClassId, Host, MetadataProvider, MethodBody, MethodId, MethodProfile, OptimizedCode,
};

/// The instructions that code may use. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CpuLevel {
    /// x86-64-v2: with `popcnt`.
    Sse42,
    /// x86-64-v3: with BMI1, BMI2, FMA, `lzcnt` and `movbe`.
    Avx2,
    /// x86-64-v4.
    Avx512,
}

/// Why a method was not compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CompileError {
    #[error("{0}")]
    BadBytecode(String),
    #[error("{0}")]
    TooLarge(String),
    /// A checker found a bug in Sunda.
    #[error("internal check failed: {0}")]
    Check(String),
    #[error("the compilation was cancelled")]
    Cancelled,
}

#[derive(Clone, Copy, Debug)]
pub struct BaselineRequest {
    pub method: MethodId,
    pub cpu: CpuLevel,
    /// The metadata offset, a multiple of 16, of the method's [data](crate::layout::method_data).
    pub data: u32,
    /// Count and profile. Without it, loops still poll.
    pub profile: bool,
    /// Add an entry before the instruction at this index, for deoptimization.
    pub resume_at: Option<u32>,
    /// Leave out the handlers, and put [`Routine::Complete`](crate::Routine::Complete) in place of blocks that throw.
    pub omit_rare: bool,
    pub notes: bool,
}

pub trait BaselineCompiler: Send + Sync {
    /// The size of the method's data block, header included.
    fn data_bytes(&self, body: MethodBody<'_>) -> u32;

    fn compile(&self, host: &dyn Host, request: &BaselineRequest) -> Result<BaselineCode, CompileError>;

    /// The frame offsets that hold live references at a site. Slow enough to be worth caching.
    fn references(
        &self,
        host: &dyn MetadataProvider,
        method: MethodId,
        code: &BaselineCode,
        site: BaselineSite,
    ) -> Vec<u32>;

    /// Decodes a copy of the method's data block. `class_of` maps a class word to its class.
    fn profile(&self, body: MethodBody<'_>, data: &[u8], class_of: &dyn Fn(u32) -> ClassId) -> MethodProfile;

    /// Removes from the profiles in the method's data block each class whose word `is_unloaded`. No thread runs.
    fn remove_classes(&self, body: MethodBody<'_>, data: &[AtomicU32], is_unloaded: &dyn Fn(u32) -> bool);
}

/// Which phases of the optimizer run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OptimizationLevel {
    /// Only the required ones.
    Quick,
    #[default]
    Full,
}

/// When a method is optimized, and how much. The default is that of an ordinary method: fully, once it is hot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CompilationPolicy {
    pub level: OptimizationLevel,
    /// The method is optimized at its first call, and again after its code has initialized a class, so that the
    /// constants of that class fold.
    pub is_eager: bool,
}

impl CompilationPolicy {
    /// A specialization is requested because it will be hot, and one call of it may be the whole program.
    pub const fn for_specialization(level: OptimizationLevel) -> Self {
        Self { level, is_eager: true }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OptimizeRequest {
    pub method: MethodId,
    pub cpu: CpuLevel,
    /// Start at the loop header with this bytecode index.
    ///
    /// The runtime copies the baseline frame aside, pops it, checks that the stack has room, and jumps to the code
    /// with the copy's address as the one argument. The code reads all that it needs before its first safepoint.
    pub osr: Option<OsrEntry>,
    /// Use profiles and the class hierarchy. Otherwise every path is compiled.
    pub speculate: bool,
    pub policy: CompilationPolicy,
    /// Verify the graph after each phase, and the register allocation.
    pub check: bool,
    pub notes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OsrEntry {
    pub bci: u32,
    pub frame: crate::BaselineFrame,
}

pub trait OptimizingCompiler: Send + Sync {
    fn compile(&self, host: &dyn Host, request: &OptimizeRequest) -> Result<OptimizedCode, CompileError>;
}
