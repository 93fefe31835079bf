//! What lets method handles and var handles inline to nothing: calls through constant linkers, type tests against
//! constant mirrors, and the accesses of `Unsafe` in which they end.

use smallvec::SmallVec;
use sunda_ir::{NodeId, ObjectStamp, Op, Place, Relation, Stamp, TypeTest};
use sunda_meta::{AccessFlags, CallInfo, ClassId, Constant, Kind, MethodId, RawAccess, RawAction, Reason};

use crate::parser::{BytecodeParser, Parsed};

impl BytecodeParser<'_, '_> {
    pub fn constant_of(&self, node: NodeId) -> Option<Constant> {
        self.phase.graph.as_constant(self.phase.graph.original(node.some()?))
    }

    /// Where a linker goes with these arguments, and how many of them it passes on.
    pub fn linked_call(&self, linker: MethodId, arguments: &[NodeId]) -> Option<(CallInfo, usize)> {
        let call = self.host.linked_call(linker, &|position| self.constant_of(arguments[position]))?;
        Some((call, self.host.method(call.method).argument_kinds().count()))
    }

    /// The class of a constant mirror, unless it is that of a primitive type.
    fn mirrored(&self, mirror: NodeId) -> Option<ClassId> {
        let Constant::Mirror(class) = self.constant_of(mirror)? else { return None };
        let info = self.host.class(class);
        (info.superclass.is_some() || &*info.name == "java/lang/Object").then_some(class)
    }

    pub fn is_instance(&mut self, mirror: NodeId, object: NodeId) -> Option<NodeId> {
        let test = TypeTest { class: self.mirrored(mirror)?, exact: false, null_passes: false };
        Some(self.graph().add(Op::InstanceOf(test), &[object]))
    }

    /// A cast that fails is left to the real method.
    pub fn cast(&mut self, mirror: NodeId, object: NodeId) -> Parsed<Option<NodeId>> {
        let Some(class) = self.mirrored(mirror).filter(|_| !self.method.has_failed(self.bci, Reason::Intrinsic)) else {
            return Ok(None);
        };
        let test = TypeTest { class, exact: false, null_passes: true };
        let passes = self.graph().add(Op::InstanceOf(test), &[object]);
        let anchor = self.guard(passes, true, Reason::Intrinsic)?;
        Ok(Some(self.refine(object, ObjectStamp::passing(self.host, test), anchor)))
    }

    pub fn allocate_instance(&mut self, mirror: NodeId) -> Parsed<Option<NodeId>> {
        let is_plain = |&class: &ClassId| {
            let info = self.host.class(class);
            let is_concrete = !info.flags.intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE);
            is_concrete && info.element.is_none() && &*info.name != "java/lang/Class" && self.host.is_initialized(class)
        };
        self.mirrored(mirror).filter(is_plain).map(|class| self.allocate(Op::New(class), class, &[])).transpose()
    }

    /// The first argument is the `Unsafe` itself.
    pub fn raw_access(&mut self, access: RawAccess, arguments: &[NodeId]) -> NodeId {
        let inputs: SmallVec<NodeId, 4> = arguments[1..].into();
        let element = inputs.first().and_then(|&object| self.element_type(object));
        let within = element.map(|(kind, _)| Place::Element(if kind == Kind::Boolean { Kind::Byte } else { kind }));
        let op = Op::Raw { access, within };
        match access.action {
            RawAction::Load if !access.ordered => self.append(op, &inputs, Stamp::of(access.kind)),
            RawAction::Store { .. } | RawAction::Fence { .. } => {
                self.effect(op, &inputs, Stamp::Void);
                NodeId::NONE
            }
            action => {
                let found = self.effect(op, &inputs, Stamp::of(access.kind));
                if action == RawAction::CompareAndSet {
                    self.graph().compare(Relation::Equal, found, inputs[2])
                } else {
                    found
                }
            }
        }
    }
}
