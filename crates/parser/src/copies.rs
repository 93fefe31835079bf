//! Clones, copies and small nested arrays, as plain allocations and the stores that fill them.
//!
//! Every guard and allocation comes before the first store, so any of them can still start the instruction again. A
//! specialization follows the contents of what it allocates, and so keeps the calls.

use smallvec::SmallVec;
use sunda_ir::{Access, BinaryOp, NodeId, Op, Place, Relation, Stamp};
use sunda_meta::{ClassId, Kind, Reason};

use crate::parser::{BytecodeParser, Parsed};

/// An object with more fields is copied as a block, by the runtime.
const MAX_FIELDS: usize = 16;
/// More arrays than this are made by one call of the runtime.
const MAX_ROWS: i64 = 8;

impl BytecodeParser<'_, '_> {
    /// The class that an object has, or may be guessed to have since it is declared so.
    fn likely_class(&self, object: NodeId) -> Option<ClassId> {
        let stamp = self.phase.graph.object_stamp(object);
        let is_allowed = !self.is_staged && !self.method.has_failed(self.bci, Reason::Intrinsic);
        stamp.class.filter(|_| is_allowed && (stamp.exact || self.may_speculate(Reason::Type)))
    }

    /// `Object.clone`.
    pub fn clone_object(&mut self, original: NodeId) -> Parsed<Option<NodeId>> {
        let Some(class) = self.likely_class(original) else { return Ok(None) };
        if self.host.class(class).element.is_some() {
            let start = self.graph().int(0);
            return self.copy_range(original, start, None);
        }
        let Some(fields) = self.host.cloned_fields(class).filter(|fields| fields.len() <= MAX_FIELDS) else {
            return Ok(None);
        };
        let original = self.guard_class(original, class, false)?;
        let copy = self.allocate(Op::New(class), class, &[])?;
        for field in fields {
            let place = Place::Field { holder: field.holder, offset: field.offset };
            let access = Access { place, kind: field.kind, volatile: false };
            let stamp = self.declared_stamp(field.holder, field.descriptor);
            let value = self.append(Op::Load(access), &[original, NodeId::NONE, NodeId::NONE], stamp);
            self.store(access, [copy, NodeId::NONE, value])?;
        }
        Ok(Some(copy))
    }

    /// `Arrays.copyOfRange`, by default to the end. Anything that would throw is left to the real method.
    pub fn copy_range(&mut self, array: NodeId, start: NodeId, end: Option<NodeId>) -> Parsed<Option<NodeId>> {
        let Some((class, (kind, _))) = self.likely_class(array).zip(self.element_type(array)) else { return Ok(None) };
        let is_null = self.graph().is_null(array);
        self.guard(is_null, false, Reason::Intrinsic)?;
        let array = self.guard_class(array, class, false)?;
        let graph = self.graph();
        let size = graph.add(Op::ArrayLength, &[array]);
        let end = end.unwrap_or(size);
        for is_wrong in [graph.compare(Relation::Below, size, start), graph.compare(Relation::Less, end, start)] {
            self.guard(is_wrong, false, Reason::Intrinsic)?;
        }
        let graph = self.graph();
        let [length, rest] = [end, size].map(|limit| graph.binary(BinaryOp::Sub, limit, start));
        let (count, zero) = (graph.binary(BinaryOp::Min, length, rest), graph.int(0));
        let copy = self.allocate(Op::NewArray(class), class, &[length])?;
        let kind = if kind == Kind::Boolean { Kind::Byte } else { kind };
        self.effect(Op::ArrayCopy(kind), &[array, start, copy, zero, count], Stamp::Void);
        Ok(Some(copy))
    }

    /// `multianewarray`, if all lengths but the last are small constants above zero.
    pub fn few_rows(&mut self, class: ClassId, lengths: &[NodeId]) -> Parsed<Option<NodeId>> {
        let rows = lengths[..lengths.len() - 1].iter().try_fold(1, |rows, &length| {
            Some(rows * self.phase.graph.as_integer(length)?).filter(|rows| (1..=MAX_ROWS).contains(rows))
        });
        if rows.is_none() || self.is_staged {
            return Ok(None);
        }
        let mut stores = SmallVec::new();
        let array = self.allocate_nested(class, lengths, &mut stores)?;
        stores.into_iter().try_for_each(|inputs| self.store(Access::element(Kind::Reference), inputs).map(drop))?;
        Ok(Some(array))
    }

    fn allocate_nested(
        &mut self,
        class: ClassId,
        lengths: &[NodeId],
        stores: &mut SmallVec<[NodeId; 3], 8>,
    ) -> Parsed<NodeId> {
        let array = self.allocate(Op::NewArray(class), class, &lengths[..1])?;
        if let (Some((_, Some(row_class))), [length, inner @ ..]) = (self.host.class(class).element, lengths)
            && !inner.is_empty()
        {
            for index in 0..self.graph().as_integer(*length).expect("the outer lengths are constants") {
                let row = self.allocate_nested(row_class, inner, stores)?;
                stores.push([array, self.graph().int(index as i32), row]);
            }
        }
        Ok(array)
    }
}
