//! Joins the copies of a loop's body into a control flow graph of their own, which for an interpreter is that of the
//! interpreted program. Cycles among the copies become natural loops, each with an entry and a poll.

use sunda_ir::{BlockId, NodeId, Op, Stamp, StructuredGraph};

use crate::frame::{Path, Paths};

/// The paths that lead to a version, each with the version that it leaves. The first version is entered from outside.
pub type Arrivals = smallvec::SmallVec<(Option<usize>, Path), 1>;

/// One copy of a loop's body, parsed before all the paths to it are known.
pub struct Version {
    /// An empty block that jumps to the body.
    pub head: BlockId,
    /// Each with its slot. They have no inputs yet.
    pub phis: Vec<(usize, NodeId)>,
    pub state: NodeId,
    pub arrivals: Arrivals,
}

/// For each version, whether each arrival is a back edge. `None` if some cycle has several entries.
fn find_back_edges(versions: &[Version]) -> Option<Vec<Vec<bool>>> {
    let sources = |version: usize| versions[version].arrivals.iter().filter_map(|arrival| arrival.0);
    let mut successors = vec![Vec::new(); versions.len()];
    (0..versions.len()).for_each(|to| sources(to).for_each(|from| successors[from].push(to)));
    // An edge retreats if it leads to a version that a depth-first search finishes no earlier.
    let (mut finished, mut seen, mut stack, mut clock) =
        (vec![0; versions.len()], vec![false; versions.len()], vec![0], 0);
    seen[0] = true;
    while let Some(&version) = stack.last() {
        match successors[version].pop() {
            Some(next) => stack.extend((!std::mem::replace(&mut seen[next], true)).then_some(next)),
            None => {
                clock += 1;
                finished[version] = clock;
                stack.pop();
            }
        }
    }
    let mut member_of = vec![usize::MAX; versions.len()];
    let back_edges = (0..versions.len()).map(|header| {
        let retreats = |from: usize| finished[from] <= finished[header];
        let mut pending: Vec<_> = sources(header).filter(|&from| retreats(from)).collect();
        member_of[header] = header;
        while let Some(member) = pending.pop() {
            if std::mem::replace(&mut member_of[member], header) != header {
                (member != 0).then(|| pending.extend(sources(member)))?;
            }
        }
        Some(versions[header].arrivals.iter().map(|arrival| arrival.0.is_some_and(retreats)).collect())
    });
    back_edges.collect()
}

/// Adds all the edges, unless they would make an irreducible loop.
pub fn connect(graph: &mut StructuredGraph<'_>, versions: Vec<Version>) -> Option<()> {
    let back_edges = find_back_edges(&versions)?;
    for (Version { head, phis, state, arrivals }, is_back) in versions.into_iter().zip(back_edges) {
        let mut sides = [Paths::new(), Paths::new()];
        for ((_, mut path), is_back) in arrivals.into_iter().zip(is_back) {
            path.frame.slots = phis.iter().map(|&(slot, _)| path.frame.slots[slot]).collect();
            sides[usize::from(is_back)].push(path);
        }
        graph.position = graph.position_of(state);
        let [entry, latch] = sides.map(|paths| Path::merge(graph, paths));
        let entry = entry.expect("a version is first reached by a forward edge");
        if latch.is_some() {
            let at_entry = |value| phis.iter().position(|phi| phi.1 == value).map_or(value, |at| entry.frame.slots[at]);
            let inputs: Vec<_> = graph.inputs(state).iter().map(|&value| graph.original(at_entry(value))).collect();
            let before = graph.create(graph.op(state), &inputs, Stamp::Void);
            graph.append(entry.block, Op::LoopEntry, &[before], Stamp::Void);
            graph.append(head, Op::Poll, &[state], Stamp::Void);
        }
        for path in [entry].into_iter().chain(latch) {
            graph.jump(path.block, head);
            phis.iter().zip(path.frame.slots).for_each(|(&(_, phi), value)| graph.push_input(phi, value));
        }
    }
    Some(())
}
