//! Seeds one fault at a time in a right allocation, and expects the checker to find each.

use sunda_ir::{BinaryOp, ControlFlow, NodeId, Op, Relation, Schedule, Stamp, StructuredGraph};
use sunda_meta::convention::Location;
use sunda_meta::{CallInfo, CpuLevel, Dispatch, EmptyHost, Kind, OptimizeRequest, Resume};

use crate::lir::{Class, Program, indices};
use crate::regalloc::checker::check;
use crate::regalloc::liveness::Liveness;
use crate::regalloc::{Allocation, allocate};

/// A loop that swaps two `long`s, polls and calls, with an object in its frame states.
fn allocated() -> (Program, ControlFlow, Allocation) {
    let host = EmptyHost::new("(JJLjava/lang/Object;)J").unwrap();
    let mut graph = StructuredGraph::new(&host, EmptyHost::METHOD);
    let (entry, header) = (graph.entry(), graph.add_block());
    let kinds = [(0, Kind::Long), (1, Kind::Long), (2, Kind::Reference)];
    let [x, y, object] = kinds.map(|(index, kind)| graph.append(entry, Op::Parameter(index), &[], Stamp::of(kind)));
    graph.jump(entry, header);
    let [x, y] = [x, y].map(|first| graph.add_phi(header, &[first], Stamp::of(Kind::Long)));
    let state = graph.create(
        Op::State { position: graph.position, resume: Resume::Before },
        &[NodeId::NONE, x, y, object],
        Stamp::Void,
    );
    graph.append(header, Op::Poll, &[state], Stamp::Void);
    let condition = graph.compare(Relation::Less, x, y);
    let [body, exit] = graph.branch(header, condition, 0.9);
    let call = Op::Call { call: CallInfo { method: EmptyHost::METHOD, dispatch: Dispatch::Direct }, unwinds: true };
    let result = graph.append(body, call, &[y, x, object, state], Stamp::of(Kind::Long));
    let sum = graph.binary(BinaryOp::Add, result, x);
    graph.jump(body, header);
    graph.push_input(x, y);
    graph.push_input(y, sum);
    graph.terminate(exit, Op::Return, &[x]);

    let request = OptimizeRequest {
        method: graph.method,
        cpu: CpuLevel::Avx2,
        osr: None,
        speculate: false,
        policy: Default::default(),
        check: true,
        notes: false,
    };
    let flow = ControlFlow::new(&graph);
    let program = crate::x64::selection::select(&graph, &flow, &Schedule::new(&graph, &flow), &request).unwrap();
    let allocation = allocate(&program, &flow, &Liveness::new(&program, &flow).unwrap());
    assert_eq!(check(&program, &flow, &allocation), Ok(()));
    (program, flow, allocation)
}

/// Seeds the fault at each of its places, of which there must be some.
fn assert_found(places: impl Fn(&Program, &Allocation) -> Vec<usize>, seed: impl Fn(&mut Allocation, usize)) {
    let (program, flow, allocation) = allocated();
    let places = places(&program, &allocation);
    assert!(!places.is_empty());
    for place in places {
        let mut faulty = allocation.clone();
        seed(&mut faulty, place);
        assert!(check(&program, &flow, &faulty).is_err(), "the fault at {place} passed");
    }
}

const NOWHERE: Location = Location::Stack(800);

#[test]
fn an_operand_or_a_state_value_in_the_wrong_place() {
    let values = |program: &Program, _: &Allocation| {
        (0..program.operands.len()).filter(|&slot| program.operands[slot].value().is_some()).collect()
    };
    assert_found(values, |allocation, slot| allocation.operands[slot] = NOWHERE);
}

#[test]
fn a_state_value_left_in_a_register_across_a_call() {
    let states = |program: &Program, _: &Allocation| {
        let calls = program.instructions.iter().filter(|instruction| instruction.is_call());
        calls.flat_map(|call| indices(&(call.state..call.operands.end))).collect()
    };
    for register in [2, 6, 7] {
        assert_found(states, |allocation, slot| allocation.operands[slot] = Location::General(register));
    }
}

#[test]
fn a_lost_or_narrowed_move() {
    assert_found(
        |_, allocation| (0..allocation.moves.len()).collect(),
        |allocation, index| allocation.moves[index].to = NOWHERE,
    );
    let wide = |_: &Program, allocation: &Allocation| {
        (0..allocation.moves.len()).filter(|&index| allocation.moves[index].tag == Class::Long).collect()
    };
    assert_found(wide, |allocation, index| allocation.moves[index].tag = Class::Int);
}

#[test]
fn an_edge_without_its_moves() {
    let edges = |_: &Program, allocation: &Allocation| {
        (0..allocation.edges.len()).filter(|&index| !allocation.edges.values()[index].moves.is_empty()).collect()
    };
    assert_found(edges, |allocation, index| allocation.edges.values_mut()[index].moves.clear());
}

#[test]
fn a_missing_false_or_mistaken_root() {
    let sites = |_: &Program, allocation: &Allocation| {
        (0..allocation.instructions.len()).filter(|&index| !allocation.instructions[index].roots.is_empty()).collect()
    };
    assert_found(sites, |allocation, index| allocation.instructions[index].roots = 0..0);
    let roots = |_: &Program, allocation: &Allocation| (0..allocation.roots.len()).collect();
    assert_found(roots, |allocation, index| allocation.roots[index].location = NOWHERE);
    assert_found(roots, |allocation, index| allocation.roots[index].is_address = true);
}
