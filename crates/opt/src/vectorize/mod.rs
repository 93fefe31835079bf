//! The loop vectorizer. It puts vector code before an innermost loop, and leaves the loop itself as it is.
//!
//! The vector code runs a *chunk* of iterations at a time, and only chunks in which nothing unusual happens: every
//! index is in bounds, no guard fails, and no exit is taken. It tests for all that before it writes, and otherwise
//! hands over to the scalar loop. So exceptions, deoptimization and the values that leave the loop need no care.

mod body;
mod builder;
mod chunk;
mod idioms;
mod interleaving;
pub mod jamming;
mod lanes;
mod limits;
mod masks;
mod outer;
mod paths;
mod rare;
mod reductions;
mod sequences;
mod skeleton;

use rustc_hash::FxHashMap;
use sunda_ir::{BlockId, ControlFlow, NodeId, Rule, StructuredGraph};
use sunda_meta::{CpuLevel, OptimizeRequest};

use crate::analysis::PhaseContext;
use crate::control::simplify::simplify;
use body::Body;

/// How long a loop without a profile is taken to run.
const ASSUMED_ITERATIONS: f64 = 200.0;

/// Why a loop stays scalar.
#[derive(Clone, Debug, thiserror::Error)]
enum Refusal {
    #[error("its body has the node {0}")]
    Effect(String),
    #[error("it is too large")]
    TooLarge,
    #[error("it runs too few iterations")]
    Short,
    #[error("nothing bounds its number of iterations")]
    Unbounded,
    #[error("it accesses references, or an array that changes from one iteration to the next")]
    Array,
    #[error("the elements that it accesses are not adjacent")]
    Stride,
    #[error("an iteration needs an element that one shortly before it writes")]
    Dependence,
    #[error("an iteration needs a value from the one before it")]
    Recurrence,
    #[error("floating-point sums and products must keep their order")]
    Order,
    #[error("the processor cannot store only some lanes of this type")]
    ConditionalStore,
    #[error("{0} has no vector form")]
    Operation(String),
    #[error("the vector code would be no faster")]
    Unprofitable,
}

type Outcome<T = NodeId> = Result<T, Refusal>;

/// The sizes that a loop's vector code works with.
#[derive(Clone, Copy)]
struct Shape {
    /// Of every vector.
    bytes: u32,
    /// Of the narrowest lane. A wider value takes several vectors for each chunk, its *parts*.
    unit: u32,
    has_avx2: bool,
}

impl Shape {
    const fn chunk(self) -> u32 {
        self.bytes / self.unit
    }

    const fn lanes(self, width: u32) -> u32 {
        self.bytes / width
    }

    /// The parts of a value that belong to these chunks.
    const fn parts(self, width: u32, chunks: &std::ops::Range<u32>) -> std::ops::Range<u32> {
        chunks.start * width / self.unit..chunks.end * width / self.unit
    }
}

pub fn run(context: &mut PhaseContext<'_>) {
    let (flow, nodes) = (context.flow(), context.graph.node_count());
    let graph = &mut context.graph;
    for id in flow.loops.ids().filter(|&id| flow.loops[id].is_innermost) {
        let position = graph.position_of(graph.block(flow.loops[id].header).terminator);
        graph.position = position;
        let outcome = vectorize(graph, &flow, flow.blocks_of(id).to_vec(), &context.request).or_else(|refusal| {
            let common = rare::common_blocks(graph, &flow, id).filter(|_| context.request.speculate);
            common.and_then(|blocks| vectorize(graph, &flow, blocks, &context.request).ok()).ok_or(refusal)
        });
        graph.remark(position, || match outcome {
            Ok(shape) => format!("vectorized: {} iterations at a time, in {} bits", shape.chunk(), 8 * shape.bytes),
            Err(refusal) => format!("not vectorized: {refusal}"),
        });
    }
    if graph.node_count() != nodes {
        graph.remove_unreachable_blocks();
        simplify(graph);
    }
}

fn vectorize(
    graph: &mut StructuredGraph<'_>,
    flow: &ControlFlow,
    blocks: Vec<BlockId>,
    request: &OptimizeRequest,
) -> Outcome<Shape> {
    let id = flow.loop_of(blocks[0]);
    // Several ordered sums side by side are faster than one.
    let body = Body::of(graph, flow, blocks, !(request.speculate && jamming::is_simple_nest(graph, flow, id)))?;
    let iterations = if request.speculate { flow.loops[id].iterations } else { ASSUMED_ITERATIONS };
    let (unit, has_avx2) = (body.narrowest().min(4), request.cpu >= CpuLevel::Avx2);
    let bytes = if has_avx2 && iterations >= f64::from(48 / unit) { 32 } else { 16 };
    let shape = Shape { bytes, unit, has_avx2 };
    if iterations < f64::from(shape.chunk().max(8)) {
        return Err(Refusal::Short);
    }
    skeleton::build(graph, &body, shape, iterations)?;
    graph.report(Rule::Vectorize);
    Ok(shape)
}

/// An expression with some of its nodes replaced. The map also remembers what has been rewritten.
fn substitute(
    graph: &mut StructuredGraph<'_>,
    node: NodeId,
    map: &mut FxHashMap<NodeId, NodeId>,
    body: &Body,
) -> NodeId {
    if let Some(&known) = map.get(&node) {
        return known;
    }
    if !body.varies(graph, node) || graph.block_of(node).is_some() {
        return node;
    }
    let inputs: Vec<_> =
        graph.inputs(node).to_vec().into_iter().map(|input| substitute(graph, input, map, body)).collect();
    let copy = graph.add(graph.op(node), &inputs);
    map.insert(node, copy);
    copy
}
