//! Canonical forms and stamps against execution, on random expressions over parameters with random ranges.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rustc_hash::FxHashMap;
use sunda_ir::BinaryOp::*;
use sunda_ir::{IntegerStamp, NodeId, Op, Relation, Stamp, StructuredGraph, Table, UnaryOp, arithmetic};
use sunda_meta::{Constant, EmptyHost, Kind};

const BINARY: [sunda_ir::BinaryOp; 14] = [Add, Add, Sub, Sub, Mul, And, Or, Xor, Shl, Shr, Ushr, RotateLeft, Min, Max];
const UNARY: [UnaryOp; 4] = [UnaryOp::Negate, UnaryOp::Abs, UnaryOp::BitCount, UnaryOp::LeadingZeros];
const RELATIONS: [Relation; 3] = [Relation::Equal, Relation::Less, Relation::Below];
const KINDS: [Kind; 8] =
    [Kind::Int, Kind::Long, Kind::Int, Kind::Long, Kind::Byte, Kind::Char, Kind::Short, Kind::Double];

fn edgy() -> impl Strategy<Value = i64> {
    let powers = (prop_oneof![0..64u32, Just(31), Just(63)], -2i64..3)
        .prop_map(|(shift, near)| (1i64 << shift).wrapping_add(near));
    prop_oneof![-3i64..4, 0i64..65, powers, any::<i64>()]
}

/// A node, and its value by plain evaluation.
type Known = (NodeId, Constant);

fn converted(graph: &mut StructuredGraph<'_>, (node, value): Known, to: Kind) -> Known {
    (graph.convert(node, to), arithmetic::convert(value, to))
}

fn compared(graph: &mut StructuredGraph<'_>, relation: Relation, x: Known, y: Known) -> Known {
    (graph.compare(relation, x.0, y.0), Constant::Int(relation.holds(x.1, y.1).into()))
}

fn step(
    graph: &mut StructuredGraph<'_>,
    known: &[Known],
    [family, choice, left, right]: [usize; 4],
    literal: i64,
) -> Known {
    let recent = |distance: usize| known[known.len() - 1 - distance % known.len()];
    let (x, kind) = (recent(left % 3), graph.kind(recent(left % 3).0));
    let y =
        if right % 2 == 0 { recent(right / 2) } else { (graph.integer(Kind::Long, literal), Constant::Long(literal)) };
    let (count, y) = (converted(graph, y, Kind::Int), converted(graph, y, kind));
    match family % 10 {
        _ if kind.is_floating() => converted(graph, x, KINDS[choice % 2]),
        0 => (graph.unary(UNARY[choice % 4], x.0), UNARY[choice % 4].apply(x.1)),
        1 => converted(graph, x, KINDS[choice % KINDS.len()]),
        2 => compared(graph, RELATIONS[choice % 3], x, y),
        3 => {
            let (condition, holds) = compared(graph, RELATIONS[choice % 3], x, y);
            let other = converted(graph, recent(left), kind);
            let (a, b) = [(x, y), (y, x), (other, x), (y, other)][choice / 3 % 4];
            (graph.select(condition, a.0, b.0), if holds == Constant::Int(1) { a.1 } else { b.1 })
        }
        4 if y.1 != arithmetic::zero(kind) => {
            let ([a, b], remainder) = ([x.1, y.1].map(|value| arithmetic::as_integer(value).unwrap()), choice % 2 == 0);
            (graph.add(Op::Divide { remainder }, &[x.0, y.0, NodeId::NONE]), arithmetic::divide(kind, a, b, remainder))
        }
        _ => {
            let op = BINARY[choice % BINARY.len()];
            let y = if op.is_shift() { count } else { y };
            (graph.binary(op, x.0, y.0), op.apply(x.1, y.1))
        }
    }
}

/// A range of a kind, and a value in it.
fn parameter(kind: Kind, mut points: [i64; 3]) -> (IntegerStamp, i64) {
    points = points.map(|point| IntegerStamp::of(kind).wrap(point));
    let value = points[0];
    points.sort_unstable();
    (IntegerStamp::range(kind, points[0], points[2]), value)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 5000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn simplified_nodes_compute_what_was_asked_within_their_stamps(
        parameters in prop::collection::vec((0..2usize, [edgy(), edgy(), edgy()]), 1..4),
        steps in prop::collection::vec(([0..120usize, 0..120, 0..120, 0..120], edgy()), 1..14),
    ) {
        let host = EmptyHost::new("()V").unwrap();
        let (mut graph, mut known) = (StructuredGraph::new(&host, EmptyHost::METHOD), Vec::new());
        for (index, (kind, points)) in (0..).zip(parameters) {
            let (range, value) = parameter(KINDS[kind], points);
            known.push((graph.append(graph.entry(), Op::Parameter(index), &[], Stamp::Integer(range)), arithmetic::integer(range.kind, value)));
        }
        let mut values: FxHashMap<_, _> = known.iter().map(|&(node, value)| (node, graph.constant(value))).collect();
        for (choices, literal) in steps {
            let (node, expected) = step(&mut graph, &known, choices, literal);
            let root = graph.create(Op::Return, &[node], Stamp::Void);
            for part in graph.floating_inputs([root], &mut Table::default(), |_| true) {
                let folded = graph.copy_with(part, |input| *values.get(&input).unwrap_or(&input));
                values.insert(part, folded);
                prop_assert!(graph.as_integer(folded).is_none_or(|value| graph.range(part).contains(value)), "{}", graph.label(part));
            }
            prop_assert_eq!(graph.as_constant(*values.get(&node).unwrap_or(&node)), Some(expected));
            known.push((node, expected));
        }
    }

    #[test]
    fn what_a_comparison_teaches_is_true(kind in 0..2usize, x in [edgy(), edgy(), edgy()], y in [edgy(), edgy(), edgy()], relation in 0..3usize) {
        let ((left, x), (right, y), relation) = (parameter(KINDS[kind], x), parameter(KINDS[kind], y), RELATIONS[relation]);
        let holds = relation.holds(Constant::Long(x), Constant::Long(y));
        prop_assert!(left.decide(relation, right).is_none_or(|decided| decided == holds));
        let (left, right) = left.assume(relation, right, holds);
        prop_assert!(left.contains(x) && right.contains(y));
    }
}
