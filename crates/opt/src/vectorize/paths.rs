//! The conditions under which a part of a loop's body runs, and the selections that replace its merges.

use smallvec::SmallVec;
use sunda_ir::{BinaryOp, NodeId, StructuredGraph};

/// The branches taken since the header, each as a condition and its outcome.
#[derive(Clone, Default, PartialEq)]
pub struct Path(SmallVec<(NodeId, bool), 4>);

impl Path {
    pub fn then(&self, condition: NodeId, outcome: bool) -> Self {
        Self(self.0.iter().copied().chain([(condition, outcome)]).collect())
    }

    pub fn excludes(&self, other: &Self) -> bool {
        self.0.iter().any(|&(condition, outcome)| other.0.contains(&(condition, !outcome)))
    }

    pub fn condition(&self, graph: &mut StructuredGraph<'_>) -> NodeId {
        self.condition_after(graph, 0)
    }

    fn condition_after(&self, graph: &mut StructuredGraph<'_>, shared: usize) -> NodeId {
        self.0[shared..].iter().fold(graph.int(1), |all, &(condition, outcome)| {
            let literal = if outcome { condition } else { graph.not(condition) };
            graph.binary(BinaryOp::And, all, literal)
        })
    }

    fn shared_with(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).take_while(|(x, y)| x == y).count()
    }

    /// The path on which either is taken.
    fn or(&self, graph: &mut StructuredGraph<'_>, other: &Self) -> Self {
        let shared = self.shared_with(other);
        let prefix = Self(self.0[..shared].into());
        if self.is_opposite(other) || shared == self.0.len().min(other.0.len()) {
            return prefix;
        }
        let [x, y] = [self, other].map(|path| path.condition_after(graph, shared));
        prefix.then(graph.binary(BinaryOp::Or, x, y), true)
    }

    /// Whether they are the two sides of one branch.
    fn is_opposite(&self, other: &Self) -> bool {
        let shared = self.shared_with(other);
        self.0.len() == shared + 1 && other.0.len() == shared + 1 && self.0[shared].0 == other.0[shared].0
    }
}

/// Where any of the paths is taken, and the value of the last one that is.
pub fn join(graph: &mut StructuredGraph<'_>, ways: impl IntoIterator<Item = (Path, NodeId)>) -> (Path, NodeId) {
    let mut combine = |(early, old): (Path, NodeId), (late, new): (Path, NodeId)| {
        let condition = late.condition_after(graph, late.shared_with(&early));
        (early.or(graph, &late), graph.select(condition, new, old))
    };
    // The sides of one branch are joined first, which leaves the fewest conditions.
    let mut open: Vec<(Path, NodeId)> = Vec::new();
    for mut way in ways {
        while let Some(last) = open.pop_if(|last| last.0.is_opposite(&way.0)) {
            way = combine(last, way);
        }
        open.push(way);
    }
    open.into_iter().reduce(combine).expect("there is a way")
}
