//! Tells apart the objects that a loop accesses, by guards before it. Two arrays of one type share an alias class, but
//! are rarely one array.

use smallvec::SmallVec;
use sunda_ir::{Kill, NodeId, Op, Place, Relation, Rule};
use sunda_meta::Reason;

use super::LoopEditor;

/// A loop that runs less often than this for each entry does not repay the guards.
const FEWEST_ITERATIONS: f64 = 4.0;
const MAX_GUARDS: usize = 4;

pub type Accesses = SmallVec<NodeId, 8>;

impl LoopEditor<'_, '_> {
    /// The loop's loads and stores of an alias class, if nothing else in it may touch that.
    pub fn accesses_of(&self, place: Place) -> Option<Accesses> {
        let (graph, mut accesses) = (&*self.graph, Accesses::new());
        for node in self.flow.blocks_of(self.id).iter().flat_map(|&block| graph.body(block)) {
            match graph.op(node) {
                op if op.kill() == Kill::Everything => return None,
                Op::Load(access) | Op::Store { access, .. } => accesses.extend((access.place == place).then_some(node)),
                Op::Raw { .. } | Op::Vector(_) => return None,
                op if op.kill() == Kill::Place(place) => return None,
                _ => {}
            }
        }
        Some(accesses)
    }

    /// Guards that none of these accesses is to the object, if that may be guessed.
    pub fn separate(&mut self, object: NodeId, others: &[NodeId]) -> Option<()> {
        let mut conditions = Accesses::new();
        for &other in others {
            let [object, other] = [object, self.graph.input(other, 0)].map(|node| self.graph.original(node));
            (object != other && self.is_invariant(other)).then_some(())?;
            let is_same = self.graph.compare(Relation::Equal, object, other);
            match self.graph.as_integer(is_same) {
                Some(0) => {}
                Some(_) => return None,
                None => conditions.extend(Some(is_same).filter(|is_same| !conditions.contains(is_same))),
            }
        }
        let may_guess = self.may_speculate(Reason::Alias) && self.flow.loops[self.id].iterations >= FEWEST_ITERATIONS;
        (conditions.len() <= if may_guess { MAX_GUARDS } else { 0 }).then_some(())?;
        for is_same in conditions {
            self.graph.report(Rule::SeparateAliases);
            self.guard(is_same, false, Reason::Alias);
        }
        Some(())
    }
}
