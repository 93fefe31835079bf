//! Finds the values whose bytes are adjacent elements.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sunda_ir::BinaryOp::{Add, And, Or, Shl, Shr, Ushr, Xor};
use sunda_ir::{Access, BlockId, Kill, NodeId, Op, Rule, Stamp, StructuredGraph, UnaryOp};
use sunda_meta::Kind;

use super::{BYTES, direction, word};

/// How far a word may be from a load.
const MAX_DEPTH: usize = 24;

/// Where one byte of a value comes from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Zero,
    Element(NodeId),
    /// Each bit is the sign of this element.
    Sign(NodeId),
}

/// The sources of a value's bytes, the lowest first, with an `int` extended to a `long`.
fn sources(graph: &StructuredGraph<'_>, node: NodeId, depth: usize) -> Option<[Source; 8]> {
    let ([x, y], depth) = (graph.operands(node), depth.checked_sub(1)?);
    // Another use would read an element a second time, and might see another thread's store.
    let part = |node| graph.has_one_use(node).then(|| sources(graph, node, depth))?;
    let mut bytes = [Source::Zero; 8];
    let kind = match graph.op(node) {
        Op::Load(access) if access == Access::element(Kind::Byte) => {
            bytes[0] = Source::Element(node);
            Kind::Byte
        }
        Op::Convert(kind @ (Kind::Short | Kind::Int | Kind::Long)) => {
            bytes = part(x)?;
            kind
        }
        Op::Convert(Kind::Char) => {
            bytes[..2].copy_from_slice(&part(x)?[..2]);
            Kind::Int
        }
        Op::Binary(And) => {
            for ((byte, source), mask) in bytes.iter_mut().zip(part(x)?).zip(graph.as_integer(y)?.to_le_bytes()) {
                *byte = if mask == 0 { Source::Zero } else { (mask == 0xff).then_some(source)? };
            }
            graph.kind(node)
        }
        Op::Binary(Shl) => {
            let count =
                graph.as_integer(y).filter(|count| count % 8 == 0)? as usize / 8 % graph.kind(node).bytes() as usize;
            bytes[count..].copy_from_slice(&part(x)?[..8 - count]);
            graph.kind(node)
        }
        Op::Binary(Or | Xor | Add) => {
            for (byte, pair) in bytes.iter_mut().zip(part(x)?.into_iter().zip(part(y)?)) {
                *byte = match pair {
                    (Source::Zero, source) | (source, Source::Zero) => source,
                    _ => return None,
                };
            }
            graph.kind(node)
        }
        _ => return None,
    };
    let width = kind.bytes() as usize;
    let sign = sign_of(bytes[width - 1]);
    bytes[width..].fill(sign);
    Some(bytes)
}

const fn sign_of(byte: Source) -> Source {
    if let Source::Element(load) = byte { Source::Sign(load) } else { byte }
}

/// A value that is the word of these loads, the lowest byte's first.
struct Word {
    value: NodeId,
    loads: SmallVec<NodeId, 8>,
    is_signed: bool,
}

fn as_word(graph: &StructuredGraph<'_>, value: NodeId) -> Option<Word> {
    let bytes = matches!(graph.op(value), Op::Binary(Or | Xor | Add)).then(|| sources(graph, value, MAX_DEPTH))??;
    let loads: SmallVec<_, _> =
        bytes.iter().map_while(|&byte| if let Source::Element(load) = byte { Some(load) } else { None }).collect();
    let (own, rest) = bytes.split_at(loads.len());
    let is_signed =
        matches!(own.len(), 2 | 4 | 8).then(|| rest.iter().all(|&byte| byte == sign_of(own[own.len() - 1])))?;
    (is_signed || rest.iter().all(|&byte| byte == Source::Zero)).then_some(Word { value, loads, is_signed })
}

/// Says whether it found any.
pub fn join(graph: &mut StructuredGraph<'_>, block: BlockId) -> bool {
    // For each load: how many writes to such arrays come before it, and its place in the block.
    let (mut places, mut writes) = (FxHashMap::default(), 0);
    for (place, node) in graph.body(block).enumerate() {
        writes += usize::from([Kill::Place(BYTES), Kill::Everything].contains(&graph.op(node).kill()));
        places.extend((graph.op(node) == Op::Load(Access::element(Kind::Byte))).then_some((node, (writes, place))));
    }
    let mut wide_loads = FxHashMap::default();
    for load in graph.body(block).collect::<Vec<_>>() {
        let Some(&(writes, _)) = places.get(&load) else { continue };
        let only_user = |&node: &NodeId| {
            graph.users(node).next().filter(|&user| graph.has_one_use(node) && graph.block_of(user).is_none())
        };
        let words =
            std::iter::successors(Some(load), only_user).take(MAX_DEPTH).filter_map(|value| as_word(graph, value));
        let together =
            words.filter(|word| word.loads.iter().all(|load| places.get(load).is_some_and(|it| it.0 == writes)));
        let Some((step, found)) = together.filter_map(|word| Some((direction(graph, &word.loads)?, word))).last()
        else {
            continue;
        };
        // All the bounds checks come before the last load.
        let last = found.loads.iter().copied().max_by_key(|load| places[load]).expect("there are several");
        found.loads.iter().for_each(|load| _ = places.remove(load));
        wide_loads.insert(last, replace(graph, &found, last, step < 0));
    }
    if !wide_loads.is_empty() {
        for node in graph.take_body(block) {
            [node].into_iter().chain(wide_loads.get(&node).copied()).for_each(|node| graph.push_fixed(block, node));
        }
    }
    !wide_loads.is_empty()
}

/// Gives the new load, which has no place yet.
fn replace(graph: &mut StructuredGraph<'_>, found: &Word, last: NodeId, is_reversed: bool) -> NodeId {
    let (access, lowest) =
        (word(found.loads.len(), found.is_signed), found.loads[if is_reversed { found.loads.len() - 1 } else { 0 }]);
    graph.position = graph.position_of(last);
    graph.report(Rule::JoinLoads);
    let inputs = [graph.input(last, 0), graph.input(lowest, 1), graph.input(last, 2)];
    let load = graph.create(Op::Load(access), &inputs, Stamp::of(access.kind));
    let mut value = load;
    if is_reversed {
        value = graph.unary(UnaryOp::ReverseBytes, value);
        if found.loads.len() == 2 {
            value = graph.binary_with(if found.is_signed { Shr } else { Ushr }, value, 16);
        }
    }
    value = graph.convert(value, graph.kind(found.value));
    if !found.is_signed && access.kind == Kind::Int {
        value = graph.binary_with(And, value, u32::MAX.into());
    }
    graph.replace(found.value, value);
    load
}
