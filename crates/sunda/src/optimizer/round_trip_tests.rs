//! The exact text form of the graphs of real methods parses back to the same nodes.

use std::collections::{BTreeSet, HashSet};

use sunda_ir::{Category, NodeId, Op, StructuredGraph};
use sunda_opt::PhaseSuite;

use crate::{CompileOptions, Engine};

/// Between them they have locks, handlers, switches, `Unsafe`, removed objects and vector loops.
const CLASSES: [&str; 9] = [
    "java.lang.Double",
    "java.lang.StrictMath",
    "java.lang.StringLatin1",
    "java.lang.StringCoding",
    "java.util.BitSet",
    "java.util.Hashtable",
    "java.util.Arrays",
    "java.util.concurrent.atomic.AtomicLong",
    "java.text.FieldPosition",
];

/// Compares the nodes themselves, since equal texts would not show what the printer leaves out.
fn assert_same_nodes(original: &StructuredGraph<'_>, parsed: &StructuredGraph<'_>, labels: &mut BTreeSet<String>) {
    assert_eq!(original.stage, parsed.stage);
    assert!(original.block_ids().eq(parsed.block_ids()));
    let mut pending = Vec::new();
    for id in original.block_ids() {
        let [left, right] = [original.block(id), parsed.block(id)]
            .map(|block| (block.predecessors.clone(), block.successors.clone(), block.probability));
        assert_eq!(left, right, "{id}");
        assert!(original.fixed_nodes(id).eq(parsed.fixed_nodes(id)), "{id}");
        pending.extend(original.fixed_nodes(id).map(|node| (node, node)));
    }
    let mut seen: HashSet<(NodeId, NodeId)> = pending.iter().copied().collect();
    while let Some((left, right)) = pending.pop() {
        match (original.op(left), parsed.op(right)) {
            (Op::Switch(x), Op::Switch(y)) => assert_eq!(original.cases(x), parsed.cases(y)),
            (Op::Lookup(x), Op::Lookup(y)) => assert_eq!(original.lookup(x), parsed.lookup(y)),
            (x, y) => assert_eq!(x, y, "{left}"),
        }
        // Constants and the parts of frame states have no line of their own.
        if original.as_constant(left).is_none() && original.op(left).category() != Category::State {
            assert_eq!((left, original.position_of(left)), (right, parsed.position_of(right)));
            assert_eq!(original.stamp(left), parsed.stamp(right), "{left}");
        }
        labels.extend(original.label(left).split(' ').next().map(String::from));
        assert_eq!(original.inputs(left).len(), parsed.inputs(right).len(), "{left}");
        for (&x, &y) in original.inputs(left).iter().zip(parsed.inputs(right)) {
            assert_eq!(x.is_some(), y.is_some(), "{left}");
            pending.extend((x.is_some() && seen.insert((x, y))).then_some((x, y)));
        }
    }
}

#[test]
fn the_graphs_of_library_methods_survive_printing_and_parsing() {
    let engine = Engine::builder().jdk(xtask::jdk::Jdk::find().unwrap().home).build().unwrap();
    let methods = CLASSES.iter().flat_map(|name| engine.class(name).unwrap().methods());
    let mut labels = BTreeSet::new();
    for method in methods.filter(|method| method.has_code()) {
        let mut observer = |graph: &StructuredGraph<'_>| {
            if matches!(graph.phase, "parse" | "dead-code") {
                let text = format!("{graph:#}");
                let parsed = StructuredGraph::parse(graph.host, graph.method, &text, &());
                let parsed = parsed.unwrap_or_else(|error| panic!("{method} after {}: {error}\n{text}", graph.phase));
                assert_eq!(format!("{parsed:#}"), text, "{method} after {}", graph.phase);
                assert_same_nodes(graph, &parsed, &mut labels);
            }
        };
        let request = method.request(CompileOptions::default(), false).unwrap();
        PhaseSuite { observer: Some(&mut observer), watcher: None }.run(engine.runtime(), &request).unwrap();
    }
    let expected = "Address ArrayCopy Call Catch Checkpoint CreateFault Div Guard Initialize InstanceOf Lock LoopEntry \
                    NewArray Pi Raw Reserve Select Snapshot Store Switch Throw Unlock VectorLoad VectorStore Virtual";
    let missing: Vec<_> = expected.split_whitespace().filter(|label| !labels.contains(*label)).collect();
    assert!(missing.is_empty(), "no graph has {missing:?}");
}
