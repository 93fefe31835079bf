//! Division by a constant, or by a value that a loop does not change (Granlund and Montgomery, "Division by Invariant Integers using Multiplication").

use sunda_ir::BinaryOp::{Add, And, Mul, MulHigh, Shl, Shr, Sub, UnsignedMulHigh, Ushr, Xor};
use sunda_ir::{ControlFlow, IntegerStamp, NodeId, Op, Rule, Schedule, StructuredGraph, UnaryOp};
use sunda_meta::Kind;

/// How many divisions repay the one that makes their multiplier.
const FEWEST_DIVISIONS: f64 = 8.0;

/// The least `shift` from `least` on, and its `multiplier`, for which `x * multiplier >> shift` is `x / divisor` rounded
/// down for all `x` in `0..=2^bits`, and one less than the truncated quotient for their negations.
fn magic(divisor: u64, bits: u32, least: u32) -> (u64, u32) {
    let divisor = u128::from(divisor);
    let fits = |shift: u32| {
        let multiplier = (1u128 << shift) / divisor + 1;
        (multiplier * divisor - (1 << shift) <= 1 << (shift - bits)).then_some((multiplier as u64, shift))
    };
    (least.max(bits)..127).find_map(fits).expect("the divisor's width plus `bits` is such a shift")
}

/// The quotient or the remainder, unless the divisor is one that is better left alone.
pub fn expand(graph: &mut StructuredGraph<'_>, x: NodeId, divisor: i64, remainder: bool) -> Option<NodeId> {
    let range = graph.range(x);
    if divisor.unsigned_abs() < 2 || divisor == IntegerStamp::of(range.kind).min {
        return None;
    }
    let (magnitude, last) = (divisor.abs(), i64::from(range.bits() - 1));
    let sign = graph.binary_with(Shr, x, last);
    let quotient = if magnitude.count_ones() == 1 {
        let count = i64::from(magnitude.trailing_zeros());
        let bias = graph.binary_with(Ushr, if count == 1 { x } else { sign }, last + 1 - count);
        let biased = graph.binary(Add, x, bias);
        if remainder {
            let multiple = graph.binary_with(And, biased, -magnitude);
            return Some(graph.binary(Sub, x, multiple));
        }
        graph.binary_with(Shr, biased, count)
    } else {
        let bits = 64 - range.max.max(!range.min).max(1).leading_zeros();
        let floor = if bits <= 31 {
            let (multiplier, shift) = magic(magnitude as u64, bits, 0);
            let wide = graph.convert(x, Kind::Long);
            let product = graph.binary_with(Mul, wide, multiplier as i64);
            let shifted = graph.binary_with(Shr, product, shift.min(63).into());
            graph.convert(shifted, range.kind)
        } else {
            let (multiplier, shift) = magic(magnitude as u64, bits, 64);
            let mut high =
                graph.binary_with(if range.min >= 0 { UnsignedMulHigh } else { MulHigh }, x, multiplier as i64);
            if range.min < 0 && (multiplier as i64) < 0 {
                high = graph.binary(Add, high, x);
            }
            graph.binary_with(Shr, high, (shift - 64).into())
        };
        graph.binary(Sub, floor, sign)
    };
    if remainder {
        let multiple = graph.binary_with(Mul, quotient, magnitude);
        return Some(graph.binary(Sub, x, multiple));
    }
    Some(if divisor < 0 { graph.unary(UnaryOp::Negate, quotient) } else { quotient })
}

/// The quotient of two `int`s, from a multiplier and a shift that depend on the divisor alone.
fn by_multiplier(graph: &mut StructuredGraph<'_>, [x, divisor, anchor]: [NodeId; 3], remainder: bool) -> NodeId {
    let [wide, wide_divisor] = [x, divisor].map(|value| graph.convert(value, Kind::Long));
    let magnitude = graph.unary(UnaryOp::Abs, wide_divisor);
    let below = graph.binary_with(Add, magnitude, -1);
    // With a shift of 31 plus the divisor's width, the multiplier is below 2^32, and the product fits.
    let (zeros, most, one) =
        (graph.unary(UnaryOp::LeadingZeros, below), graph.int(64 + 31), graph.integer(Kind::Long, 1));
    let shift = graph.binary(Sub, most, zeros);
    let power = graph.binary(Shl, one, shift);
    let floor = graph.add(Op::Divide { remainder: false }, &[power, magnitude, anchor]);
    let multiplier = graph.binary(Add, floor, one);
    let product = graph.binary(Mul, wide, multiplier);
    let shifted = graph.binary(Shr, product, shift);
    let (rounded_down, sign) = (graph.convert(shifted, Kind::Int), graph.binary_with(Shr, x, 31));
    let quotient = graph.binary(Sub, rounded_down, sign);
    if remainder {
        let magnitude = graph.convert(magnitude, Kind::Int);
        let multiple = graph.binary(Mul, quotient, magnitude);
        return graph.binary(Sub, x, multiple);
    }
    let sign = graph.binary_with(Shr, divisor, 31);
    let complemented = graph.binary(Xor, quotient, sign);
    graph.binary(Sub, complemented, sign)
}

fn replace(graph: &mut StructuredGraph<'_>, division: NodeId, value: NodeId) {
    let stamp = graph.stamp(value).intersection(graph.stamp(division), graph.host);
    graph.replace(division, value);
    graph.set_stamp(value, stamp);
}

/// Replaces the divisions that something cheaper can stand for.
pub fn lower(graph: &mut StructuredGraph<'_>, flow: &ControlFlow) {
    let is_division = |&node: &NodeId| matches!(graph.op(node), Op::Divide { .. }) && graph.is_used(node);
    let divisions: Vec<_> = graph.node_ids().filter(is_division).collect();
    let is_variable = |&node: &NodeId| graph.as_constant(graph.input(node, 1)).is_none();
    let mut repeated = Vec::new();
    if !flow.loops.is_empty() && divisions.iter().any(is_variable) {
        let (_, blocks) = Schedule::place(graph, flow);
        repeated.extend(divisions.iter().copied().filter(is_variable).filter(|&node| {
            let Some(block) = blocks[node].some().filter(|_| graph.kind(node) == Kind::Int) else { return false };
            let varies = |id| graph.inputs(node)[1..].iter().any(|&it| it.is_some() && flow.contains(id, blocks[it]));
            let outermost = flow.loops_around(block).take_while(|&id| !varies(id)).last();
            outermost.is_some_and(|id| flow.frequency(block) >= FEWEST_DIVISIONS * flow.frequency(flow.loops[id].entry))
        }));
    }
    for node in divisions {
        let (inputs @ [x, y, _], remainder) = (graph.operands(node), graph.op(node) == Op::Divide { remainder: true });
        graph.position = graph.position_of(node);
        let is_quotient = |&other: &NodeId| {
            graph.op(other) == Op::Divide { remainder: false }
                && graph.operands(other) == inputs
                && graph.is_used(other)
        };
        if let Some(divisor) = graph.as_integer(y) {
            let Some(value) = expand(graph, x, divisor, remainder) else { continue };
            graph.report(Rule::DivideByConstant);
            replace(graph, node, value);
        } else if repeated.binary_search(&node).is_ok() {
            graph.report(Rule::DivideByInvariant);
            let value = by_multiplier(graph, inputs, remainder);
            replace(graph, node, value);
        } else if let Some(quotient) = remainder.then(|| graph.users(y).take(64).find(is_quotient)).flatten() {
            graph.report(Rule::ShareDivision);
            let multiple = graph.binary(Mul, quotient, y);
            let value = graph.binary(Sub, x, multiple);
            replace(graph, node, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use sunda_ir::{Stamp, Table, arithmetic};
    use sunda_meta::EmptyHost;

    use super::*;

    fn edgy() -> impl Strategy<Value = i64> {
        prop_oneof![
            -20i64..20,
            (any::<i64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift),
            (0..64u32, -2i64..3).prop_map(|(shift, near)| (1i64 << shift).wrapping_add(near))
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 6000, failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_multiplier_divides(remainder: bool, divisor in edgy(), end in edgy()) {
            let host = EmptyHost::new("()V").unwrap();
            let (mut graph, divisor) = (StructuredGraph::new(&host, EmptyHost::METHOD), divisor as i32);
            for end in [end as i32, i32::MIN, i32::MAX].into_iter().filter(|_| divisor != 0) {
                for x in [-1, 0, 1].map(|step| (end - end.wrapping_rem(divisor)).wrapping_add(step)).into_iter().chain([end]) {
                    let inputs = [graph.int(x), graph.int(divisor), NodeId::NONE];
                    let found = by_multiplier(&mut graph, inputs, remainder);
                    let expected = arithmetic::divide(Kind::Int, x.into(), divisor.into(), remainder);
                    prop_assert_eq!(graph.as_constant(found), Some(expected), "{} by {}", x, divisor);
                }
            }
        }

        #[test]
        fn an_expansion_divides(is_long: bool, remainder: bool, divisor in edgy(), ends in [edgy(), edgy()], is_bounded: bool) {
            let (host, kind) = (EmptyHost::new("()V").unwrap(), if is_long { Kind::Long } else { Kind::Int });
            let (all, mut graph) = (IntegerStamp::of(kind), StructuredGraph::new(&host, EmptyHost::METHOD));
            let (divisor, ends) = (all.wrap(divisor), ends.map(|end| all.wrap(end)));
            let range = if is_bounded { IntegerStamp::range(kind, ends[0].min(ends[1]), ends[0].max(ends[1])) } else { all };
            let x = graph.append(graph.entry(), Op::Parameter(0), &[], Stamp::Integer(range));
            let Some(result) = expand(&mut graph, x, divisor, remainder) else { return Ok(()) };
            let root = graph.terminate(graph.entry(), Op::Return, &[result]);
            // A quotient goes wrong first just before a multiple, far from zero.
            let near = |end: i64| [-1, 0, 1].map(|step| (end - end % divisor).wrapping_add(step));
            for value in [range.min, range.max].into_iter().flat_map(near).chain(ends).chain([range.min, range.max]).filter(|&value| range.contains(value)) {
                let mut values = rustc_hash::FxHashMap::from_iter([(x, graph.integer(kind, value))]);
                for node in graph.floating_inputs([root], &mut Table::default(), |_| true) {
                    let folded = graph.copy_with(node, |input| *values.get(&input).unwrap_or(&input));
                    values.insert(node, folded);
                }
                let found = graph.as_constant(*values.get(&result).unwrap_or(&result));
                prop_assert_eq!(found, Some(arithmetic::divide(kind, value, divisor, remainder)), "{} by {}", value, divisor);
            }
        }
    }
}
