//! Rules for phis, guards and terminators.

use sunda_meta::Kind;

use crate::{BinaryOp, NodeId, Op, Rule, StructuredGraph};

impl StructuredGraph<'_> {
    pub(super) fn simplify_fixed(&mut self, node: NodeId) -> bool {
        match self.op(node) {
            Op::Phi => self.simplify_phi(node),
            Op::Guard { .. } => self.simplify_guard(node),
            Op::Branch | Op::Switch(_) => self.simplify_split(node),
            _ => false,
        }
    }

    fn simplify_phi(&mut self, phi: NodeId) -> bool {
        let others = || self.inputs(phi).iter().copied().filter(|&input| self.original(input) != phi);
        let Some(first) = others().next() else { return false };
        let stamp = others().map(|input| self.stamp(input)).fold(self.stamp(first), |x, y| x.union(y, self.host));
        let stamp = self.stamp(phi).intersection(stamp, self.host);
        let value = if others().all(|input| input == first) {
            // Its users may take it as a condition, which the value that a vector loop leaves is not known to be.
            let is_condition = |node| self.kind(node) == Kind::Int && self.range(node).is_condition();
            if is_condition(phi) && !is_condition(first) { self.binary_with(BinaryOp::And, first, 1) } else { first }
        } else if let Some(constant) = stamp.as_constant() {
            self.constant(constant)
        } else {
            // Around a loop a range could shrink by one at a time, for ever; loops have a phase of their own.
            if !matches!(stamp, crate::Stamp::Integer(_)) || self.is_markedly_narrower(phi, stamp) {
                self.set_stamp(phi, stamp);
            }
            return false;
        };
        self.report(Rule::RedundantPhi);
        self.replace(phi, value);
        true
    }

    /// Whether a range at least halves, or comes to have one sign.
    fn is_markedly_narrower(&self, phi: NodeId, stamp: crate::Stamp) -> bool {
        let (old, crate::Stamp::Integer(new)) = (self.range(phi), stamp) else { return false };
        new.max.abs_diff(new.min) <= old.max.abs_diff(old.min) / 2 || (new.min >= 0 && old.min < 0)
    }

    fn simplify_guard(&mut self, guard: NodeId) -> bool {
        let Op::Guard { expected, speculation } = self.op(guard) else { return false };
        let condition = self.input(guard, 0);
        if let Some(opposite) = self.negated(condition) {
            self.report(Rule::InvertTest);
            self.set_op(guard, Op::Guard { expected: !expected, speculation });
            self.set_input(guard, 0, opposite);
            return true;
        }
        let passes = self.as_integer(condition) == Some(expected.into());
        if passes {
            self.report(Rule::FoldGuard);
            // Stamps decided it, and they hold wherever the values are available: nothing needs the anchor.
            self.replace(guard, NodeId::NONE);
        }
        passes
    }

    fn simplify_split(&mut self, split: NodeId) -> bool {
        let (block, key) = (self.block_of(split), self.input(split, 0));
        let kept = match (self.op(split), self.as_integer(key)) {
            (Op::Branch, Some(holds)) => usize::from(holds == 0),
            (Op::Branch, None) => {
                let Some(opposite) = self.negated(key) else { return false };
                self.report(Rule::InvertTest);
                self.set_input(split, 0, opposite);
                self.swap_successors(block);
                return true;
            }
            (Op::Switch(cases), Some(key)) => {
                let cases = self.cases(cases);
                let found = cases.binary_search_by_key(&key, |case| case.0.into());
                found.map_or(self.block(block).successors.len() - 1, |index| cases[index].1 as usize)
            }
            _ => return false,
        };
        self.report(Rule::FoldBranch);
        self.keep_successor(block, kept);
        true
    }
}
