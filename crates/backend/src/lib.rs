//! From a graph to machine code: scheduling, instruction selection, register allocation and emission.

#![forbid(unsafe_code)]

mod lir;
mod regalloc;
mod x64;

use sunda_ir::{ControlFlow, Schedule, StructuredGraph};
use sunda_meta::{CompileError, OptimizeRequest, OptimizedCode};

pub use regalloc::intervals::{Interval, Intervals, Span};
use regalloc::{checker, liveness};
use x64::{emission, selection};

/// Compiles a graph at its last stage.
pub fn compile(
    graph: &StructuredGraph<'_>,
    flow: &ControlFlow,
    request: &OptimizeRequest,
) -> Result<OptimizedCode, CompileError> {
    compile_observed(graph, flow, request, None)
}

/// Likewise, and leaves in `intervals` where each value lived.
pub fn compile_observed(
    graph: &StructuredGraph<'_>,
    flow: &ControlFlow,
    request: &OptimizeRequest,
    intervals: Option<&mut Intervals>,
) -> Result<OptimizedCode, CompileError> {
    let schedule = Schedule::new(graph, flow);
    let program = selection::select(graph, flow, &schedule, request)?;
    let liveness = liveness::Liveness::new(&program, flow)?;
    let allocation = regalloc::allocate(&program, flow, &liveness);
    if request.check {
        checker::check(&program, flow, &allocation).map_err(CompileError::Check)?;
    }
    if let Some(intervals) = intervals {
        *intervals = Intervals::new(&program, flow, &liveness, &allocation);
    }
    Ok(emission::emit(graph, flow, &program, &allocation, request))
}
