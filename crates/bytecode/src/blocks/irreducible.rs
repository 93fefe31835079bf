//! Giving every loop one entry.
//!
//! Loops are taken from the outside in, as the strongly connected components that remain once the headers of the loops
//! around them are removed (Steensgaard). Where one has several entries, what the others reach before the chosen header
//! is peeled. Since that can grow exponentially, past a budget all entries go through a new header with a selector.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::BlockKind;
use super::graph::Graph;
use crate::Fault;
use crate::limits::{BLOCKS, IRREDUCIBLE_STEPS};

/// Peeling may double a method, or add this many bytes to a small one.
const LEAST_BUDGET: usize = 1024;
/// How many of a loop's entries are tried as its header.
const CANDIDATES: usize = 4;

type NodeSet = FxHashSet<u32>;

struct Reducer<'a> {
    graph: &'a mut Graph,
    /// For each node, the sources of the edges that lead to it, and of those that once did.
    sources: Vec<Vec<u32>>,
    /// Sets of nodes whose cycles are still to be looked at.
    regions: Vec<Vec<u32>>,
    budget: usize,
    steps: usize,
}

pub(super) fn make_reducible(graph: &mut Graph, code_bytes: usize) -> Result<(), Fault> {
    let all: Vec<u32> = (0..graph.nodes.len() as u32).collect();
    let budget = code_bytes.max(LEAST_BUDGET);
    let mut reducer = Reducer { graph, sources: Vec::new(), regions: Vec::new(), budget, steps: 0 };
    reducer.record_edges(&all);
    reducer.regions.push(all);
    while let Some(region) = reducer.regions.pop() {
        for body in reducer.loops_in(&region) {
            reducer.reduce(body);
            IRREDUCIBLE_STEPS.check(reducer.steps).and(BLOCKS.check(reducer.graph.nodes.len()))?;
        }
    }
    Ok(())
}

impl Reducer<'_> {
    fn record_edges(&mut self, nodes: &[u32]) {
        self.sources.resize(self.graph.nodes.len(), Vec::new());
        for &node in nodes {
            self.graph[node].edges().for_each(|target| self.sources[target as usize].push(node));
        }
    }

    /// The components that hold a cycle, each in ascending order.
    fn loops_in(&mut self, region: &[u32]) -> Vec<Vec<u32>> {
        let mut part = DiGraph::<u32, ()>::new();
        let indices: FxHashMap<u32, NodeIndex> = region.iter().map(|&node| (node, part.add_node(node))).collect();
        for node in region {
            let targets = self.graph[*node].edges().filter_map(|target| indices.get(&target));
            part.extend_with_edges(targets.map(|&target| (indices[node], target)));
            self.steps += 1 + self.graph[*node].successors.len();
        }
        let is_cyclic = |nodes: &Vec<NodeIndex>| nodes.len() > 1 || part.contains_edge(nodes[0], nodes[0]);
        let components = kosaraju_scc(&part).into_iter().filter(is_cyclic);
        let mut loops: Vec<Vec<u32>> = components.map(|nodes| nodes.iter().map(|&each| part[each]).collect()).collect();
        loops.iter_mut().for_each(|body| body.sort_unstable());
        loops
    }

    /// The nodes outside a loop that lead into it, and the nodes that they lead to. Both ascend.
    fn entries(&mut self, members: &NodeSet) -> (Vec<u32>, Vec<u32>) {
        let sources = members.iter().flat_map(|&node| &self.sources[node as usize]).inspect(|_| self.steps += 1);
        let outside = ascending(sources.copied().filter(|source| !members.contains(source)));
        let targets = outside.iter().flat_map(|&source| self.graph[source].edges()).inspect(|_| self.steps += 1);
        let entries = ascending(targets.chain([self.graph.entry]).filter(|target| members.contains(target)));
        (outside, entries)
    }

    fn reduce(&mut self, mut body: Vec<u32>) {
        let members: NodeSet = body.iter().copied().collect();
        // A header needs a bytecode index, so the way in through dispatch blocks is always peeled.
        let (outside, entries) = self.entries(&members);
        let dispatches = self.reached(&entries, |node| members.contains(&node) && self.graph[node].is_dispatch());
        self.peel(&outside, dispatches);

        let (outside, entries) = self.entries(&members);
        let plan = |&header: &u32| {
            let peeled = self.reached(&entries, |node| node != header && members.contains(&node));
            (peeled.iter().map(|&node| self.graph[node].weight()).sum::<usize>(), header, peeled)
        };
        let (cost, header, peeled) = entries.iter().take(CANDIDATES).map(plan).min().expect("the loop is reached");
        if cost <= self.budget {
            self.budget -= cost;
            self.peel(&outside, peeled);
            body.retain(|&node| node != header);
        } else {
            let selector = self.graph.add(BlockKind::Selector, entries.iter().copied());
            self.record_edges(&[selector]);
            for sources in [&outside, &body] {
                let set = |(value, &entry)| (entry, self.graph.add(BlockKind::SetSelector { value }, [selector]));
                let setters = (0..).zip(&entries).map(set).collect();
                self.redirect(sources, &setters);
            }
        }
        self.regions.push(body);
    }

    /// What is reached from `roots` through nodes that are `allowed`.
    fn reached(&self, roots: &[u32], allowed: impl Fn(u32) -> bool) -> Vec<u32> {
        let (mut seen, mut pending) = (NodeSet::default(), roots.to_vec());
        while let Some(node) = pending.pop() {
            if allowed(node) && seen.insert(node) {
                pending.extend(self.graph[node].edges());
            }
        }
        ascending(seen.into_iter())
    }

    /// Copies some nodes of a loop, for the use of those outside it.
    fn peel(&mut self, outside: &[u32], nodes: Vec<u32>) {
        if nodes.is_empty() {
            return;
        }
        let copies: Vec<u32> = (self.graph.nodes.len() as u32..).take(nodes.len()).collect();
        nodes.iter().for_each(|&node| self.graph.nodes.push(self.graph[node].clone()));
        self.redirect(&[outside, &copies].concat(), &nodes.into_iter().zip(copies.iter().copied()).collect());
        self.record_edges(&copies);
        self.regions.push(copies);
    }

    fn redirect(&mut self, sources: &[u32], replacements: &FxHashMap<u32, u32>) {
        self.sources.resize(self.graph.nodes.len(), Vec::new());
        for &source in sources {
            for target in self.graph[source].edges_mut() {
                if let Some(&replacement) = replacements.get(target) {
                    *target = replacement;
                    self.sources[replacement as usize].push(source);
                }
            }
        }
    }
}

fn ascending(nodes: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut nodes: Vec<u32> = nodes.collect();
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}
