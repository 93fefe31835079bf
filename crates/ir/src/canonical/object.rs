//! Rules for the pure operations on objects.

use sunda_meta::Constant;

use super::Rewrite;
use crate::Rule::{Identity, KnownLength, SimplifyTypeCheck};
use crate::{NodeId, Nullness, ObjectStamp, Op, StructuredGraph, TypeTest};

impl StructuredGraph<'_> {
    pub(super) fn simplify_object(&mut self, op: Op, x: NodeId, y: NodeId) -> Rewrite {
        let host = self.host;
        match op {
            Op::Pi(stamp) => self.object_stamp(x).implies(stamp, host).then_some((Identity, x)),
            Op::ArrayLength => {
                let array = self.original(x);
                match self.op(array) {
                    Op::NewArray(_) | Op::NewMultiArray(_) => Some((KnownLength, self.input(array, 0))),
                    Op::Constant(Constant::Object(array)) | Op::Captured { template: array, .. } => {
                        Some((KnownLength, self.int(host.object(array).array_length?)))
                    }
                    _ => None,
                }
            }
            Op::MirrorOf => {
                let class = self.object_stamp(x).exact_class()?;
                Some((SimplifyTypeCheck, self.constant(Constant::Mirror(class))))
            }
            Op::InstanceOf(test) => self.simplify_type_test(test, x).map(|node| (SimplifyTypeCheck, node)),
            Op::Storable => self.simplify_store_check(x, y).map(|node| (SimplifyTypeCheck, node)),
            _ => None,
        }
    }

    /// What the outcome of a condition says of an object, which is given without its `Pi`s.
    pub fn learned(&self, condition: NodeId, holds: bool) -> Option<(NodeId, ObjectStamp)> {
        let [object, other] = self.operands(condition);
        let stamp = match (self.op(condition), holds) {
            (Op::InstanceOf(test), true) => ObjectStamp::passing(self.host, test),
            (Op::InstanceOf(test), false) if test.null_passes => ObjectStamp::NON_NULL,
            (Op::Compare(_), false) if self.as_constant(other) == Some(Constant::Null) => ObjectStamp::NON_NULL,
            _ => return None,
        };
        Some((self.original(object), stamp))
    }

    fn simplify_type_test(&mut self, test: TypeTest, object: NodeId) -> Option<NodeId> {
        let stamp = self.object_stamp(object);
        if let Some(passes) = stamp.decide_class(self.host, test) {
            // Had null the same outcome, the stamp would have decided.
            let is_null = self.is_null(object);
            return Some(if passes { self.not(is_null) } else { is_null });
        }
        let exact = test.exact || self.host.class(test.class).is_leaf;
        let simpler = TypeTest { exact, null_passes: test.null_passes && !stamp.is_non_null(), ..test };
        (simpler != test).then(|| self.add(Op::InstanceOf(simpler), &[object]))
    }

    fn simplify_store_check(&mut self, array: NodeId, value: NodeId) -> Option<NodeId> {
        let source = self.original(value);
        let is_own_element = matches!(self.op(source), Op::Load(access) if matches!(access.place, crate::Place::Element(_)))
            && self.original(self.input(source, 0)) == self.original(array);
        if is_own_element || self.object_stamp(value).nullness == Nullness::Always {
            return Some(self.int(1));
        }
        let class = self.host.class(self.object_stamp(array).exact_class()?).element?.1?;
        Some(self.add(Op::InstanceOf(TypeTest { class, exact: false, null_passes: true }), &[value]))
    }
}
