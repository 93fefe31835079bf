//! The analyses of control flow against petgraph's on random structured graphs, and the verifier against seeded faults.

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sunda_ir::{BinaryOp, BlockId, ControlFlow, Id, NodeId, Op, Stamp, StructuredGraph};
use sunda_meta::{EmptyHost, Kind};

/// Builds from a list of choices: open a branch or a loop, close the innermost, or leave one of those around.
fn build<'h>(host: &'h EmptyHost, choices: &[usize]) -> StructuredGraph<'h> {
    let mut graph = StructuredGraph::new(host, EmptyHost::METHOD);
    let condition = graph.append(graph.entry(), Op::Parameter(0), &[], Stamp::of(Kind::Boolean));
    // For each open construct: its loop header, if any, and the merge after it.
    let (mut block, mut open) = (graph.entry(), Vec::<(Option<BlockId>, BlockId)>::new());
    for &choice in choices.iter().chain(&vec![2; choices.len()]) {
        if choice % 4 == 2 {
            if let Some((header, after)) = open.pop() {
                graph.jump(block, header.unwrap_or(after));
                block = after;
            }
            continue;
        }
        if choice % 4 < 2 || open.is_empty() {
            let header = (choice % 4 == 1).then(|| graph.add_block());
            header.into_iter().for_each(|header| graph.jump(std::mem::replace(&mut block, header), header));
            open.push((header, graph.add_block()));
        }
        let [stay, leave] = graph.branch(block, condition, 0.7);
        graph.jump(leave, open[if choice % 4 == 3 { choice / 4 % open.len() } else { open.len() - 1 }].1);
        block = stay;
    }
    graph.terminate(block, Op::Return, &[NodeId::NONE]);
    graph
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 300, failure_persistence: None, ..Default::default() })]

    #[test]
    fn dominators_frontiers_and_loops_fit_their_definitions(choices in prop::collection::vec(0..32usize, 1..24)) {
        let host = EmptyHost::new("(Z)V").unwrap();
        let graph = build(&host, &choices);
        prop_assert_eq!(graph.verify(), Ok(()));
        let flow = ControlFlow::new(&graph);
        let edges = graph.block_ids().flat_map(|from| graph.block(from).successors.iter().map(move |to| (from.index() as u32, to.index() as u32)));
        let mut plain = DiGraph::<(), ()>::from_edges(edges);
        plain.add_node(());
        let (oracle, frontiers) = (simple_fast(&plain, NodeIndex::new(0)), flow.frontiers(&graph));
        let dominates = |above: BlockId, below: BlockId| oracle.dominators(NodeIndex::new(below.index())).unwrap().any(|each| each.index() == above.index());
        for x in graph.block_ids() {
            prop_assert_eq!(flow.dominator(x).some().map(Id::index), oracle.immediate_dominator(NodeIndex::new(x.index())).map(NodeIndex::index));
            for y in graph.block_ids() {
                prop_assert_eq!(flow.dominates(x, y), dominates(x, y));
                let is_frontier = graph.block(y).predecessors.iter().any(|&from| dominates(x, from)) && (x == y || !dominates(x, y));
                prop_assert_eq!(frontiers[x].contains(&y), is_frontier);
            }
            for id in flow.loops.ids() {
                prop_assert_eq!(flow.contains(id, x), flow.loops_around(x).any(|around| around == id));
            }
        }
        let returns = flow.order.iter().filter(|&&block| graph.block(block).successors.is_empty());
        prop_assert!((returns.map(|&block| flow.frequency(block)).sum::<f64>() - 1.0).abs() < 1e-3);
    }
}

#[test]
fn the_verifier_finds_seeded_faults() {
    type Fault = fn(&mut StructuredGraph<'_>, [NodeId; 3], BlockId);
    let faults: [(Fault, &str); 5] = [
        (|graph, [phi, inner, _], _| graph.set_input(phi, 1, inner), "does not dominate"),
        (|graph, [_, inner, _], _| graph.delete(inner), "deleted"),
        (|graph, [phi, ..], _| graph.push_input(phi, phi), "one input for each"),
        (|graph, [_, _, sum], _| graph.set_op(sum, Op::ArrayLength), "do not fit"),
        (|graph, _, merge| graph.unterminate(merge), "no terminator"),
    ];
    let host = EmptyHost::new("(ZI)I").unwrap();
    for (seed, message) in faults {
        let mut graph = StructuredGraph::new(&host, EmptyHost::METHOD);
        let condition = graph.append(graph.entry(), Op::Parameter(0), &[], Stamp::of(Kind::Boolean));
        let (sides, merge) = (graph.branch(graph.entry(), condition, 0.5), graph.add_block());
        let inner = graph.append(sides[0], Op::Parameter(1), &[], Stamp::of(Kind::Int));
        sides.into_iter().for_each(|side| graph.jump(side, merge));
        let phi = graph.add_phi(merge, &[inner, condition], Stamp::of(Kind::Int));
        let sum = graph.binary(BinaryOp::Add, phi, condition);
        graph.terminate(merge, Op::Return, &[sum]);
        assert_eq!(graph.verify(), Ok(()));
        seed(&mut graph, [phi, inner, sum], merge);
        assert!(graph.verify().is_err_and(|fault| fault.contains(message)), "{message}: {:?}", graph.verify());
    }
}
