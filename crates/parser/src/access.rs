//! Fields, arrays, allocation, type checks and monitors. An instruction without a result gives no node.

use smallvec::SmallVec;
use sunda_ir::{Access, NodeId, ObjectStamp, Op, Place, Relation, Rule, Stamp, TypeTest};
use sunda_meta::{AccessFlags, ClassId, Constant, Fault, FieldInfo, Kind, KnownClass, Reason};

use crate::parser::{BytecodeParser, Parsed};

const NONE: NodeId = NodeId::NONE;

impl<'h> BytecodeParser<'_, 'h> {
    fn resolve_field(&mut self) -> Parsed<(FieldInfo<'h>, Access)> {
        let field = self.resolve(|host, method, bci, effort| host.resolve_field(method, bci, effort))?;
        let FieldInfo { holder, offset, kind, flags, .. } = field;
        let place = if flags.contains(AccessFlags::STATIC) {
            self.initialize(holder)?;
            Place::Static { holder, offset }
        } else {
            Place::Field { holder, offset }
        };
        Ok((field, Access { place, kind, volatile: flags.contains(AccessFlags::VOLATILE) }))
    }

    fn resolve_class(&mut self) -> Parsed<ClassId> {
        self.resolve(|host, method, bci, effort| host.resolve_class(method, bci, effort))
    }

    fn pop_holder(&mut self, access: Access) -> Parsed<NodeId> {
        if matches!(access.place, Place::Static { .. }) {
            return Ok(NONE);
        }
        let object = self.pop(Kind::Reference);
        self.non_null(object)
    }

    pub fn load_field(&mut self) -> Parsed<NodeId> {
        let (field, access) = self.resolve_field()?;
        let object = self.pop_holder(access)?;
        if let Some(known) = self.known_field(object, &field) {
            return Ok(known);
        }
        if let Some(constant) = object.is_none().then(|| self.host.static_value(&field)).flatten() {
            return Ok(self.graph().constant(constant));
        }
        if let Some(constant) = self.constant_of(object).and_then(|object| self.host.field_value(object, &field)) {
            return Ok(self.graph().constant(constant));
        }
        if let Some(value) = self.unboxed(object, &field) {
            self.graph().report(Rule::Unbox);
            return Ok(value);
        }
        let stamp = self.declared_stamp(field.holder, field.descriptor);
        let add = if access.volatile { Self::effect } else { Self::append };
        Ok(add(self, Op::Load(access), &[object, NONE, NONE], stamp))
    }

    pub fn store_field(&mut self) -> Parsed<NodeId> {
        let (field, access) = self.resolve_field()?;
        let mut value = self.pop(access.kind);
        let object = self.pop_holder(access)?;
        if access.kind == Kind::Boolean {
            value = self.graph().convert(value, Kind::Boolean);
        }
        if self.is_staged {
            let is_final = field.flags.contains(AccessFlags::FINAL) && &*self.method.info.name == "<init>";
            self.remember(object, Some(field.offset), (value, field.kind), is_final);
        }
        self.store(access, [object, NONE, value])
    }

    pub fn store(&mut self, access: Access, inputs: [NodeId; 3]) -> Parsed<NodeId> {
        let restart = if self.is_repeatable_store(inputs[0]) { self.path.restart } else { NONE };
        self.effect(Op::Store { access, has_barrier: access.kind == Kind::Reference }, &inputs, Stamp::Void);
        if restart.is_some() {
            self.path.restart = restart;
            self.append(Op::Checkpoint, &[restart], Stamp::Void);
        }
        Ok(NONE)
    }

    pub fn array_length(&mut self) -> Parsed<NodeId> {
        let array = self.pop(Kind::Reference);
        let array = self.non_null(array)?;
        Ok(self.graph().add(Op::ArrayLength, &[array]))
    }

    /// The array, the index, and the anchor of the bounds check.
    fn pop_element(&mut self) -> Parsed<[NodeId; 3]> {
        let index = self.pop(Kind::Int);
        let array = self.pop(Kind::Reference);
        let array = self.non_null(array)?;
        let length = self.graph().add(Op::ArrayLength, &[array]);
        let is_inside = self.graph().compare(Relation::Below, index, length);
        Ok([array, index, self.check(is_inside, true, Fault::IndexOutOfBounds, [index, length])?])
    }

    pub fn element_type(&self, array: NodeId) -> Option<(Kind, Option<ClassId>)> {
        self.host.class(self.phase.graph.object_stamp(array).class?).element
    }

    pub fn load_element(&mut self, kind: Kind) -> Parsed<NodeId> {
        let inputs = self.pop_element()?;
        if let Some(known) = self.known_element(inputs[0], inputs[1]) {
            return Ok(known);
        }
        if let [Some(Constant::Object(array)), Some(Constant::Int(index))] =
            [0, 1].map(|it| self.constant_of(inputs[it]))
            && let Some(constant) = self.host.element_value(array, index)
        {
            return Ok(self.graph().constant(constant));
        }
        let stamp = match self.element_type(inputs[0]) {
            Some((_, Some(class))) if kind == Kind::Reference => Stamp::Object(ObjectStamp::checked(self.host, class)),
            Some((Kind::Boolean, _)) if kind == Kind::Byte => Stamp::of(Kind::Boolean),
            _ => Stamp::of(kind),
        };
        Ok(self.append(Op::Load(Access::element(kind)), &inputs, stamp))
    }

    /// One instruction stores into both kinds of array, and a `boolean` keeps only the lowest bit. Where that matters and
    /// the array's class is not known, as in a loop that was entered from baseline code, it is guessed to hold bytes.
    fn byte_or_boolean(&mut self, array: NodeId, value: NodeId) -> Parsed<(NodeId, NodeId)> {
        let [bytes, class] =
            [Kind::Byte, Kind::Boolean].map(|kind| self.host.known_class(KnownClass::PrimitiveArray(kind)));
        let graph = self.graph();
        let is_boolean = graph.add(Op::InstanceOf(TypeTest { class, exact: true, null_passes: false }), &[array]);
        let bit = graph.convert(value, Kind::Boolean);
        if bit != value && graph.as_integer(is_boolean).is_none() && self.may_speculate(Reason::Type) {
            return Ok((self.guard_class(array, bytes, false)?, value));
        }
        Ok((array, self.graph().select(is_boolean, bit, value)))
    }

    pub fn store_element(&mut self, kind: Kind) -> Parsed<NodeId> {
        let mut value = self.pop(kind);
        let [mut array, index, _] = self.pop_element()?;
        if kind == Kind::Byte {
            (array, value) = self.byte_or_boolean(array, value)?;
        } else if kind == Kind::Reference {
            // Most arrays are of their declared class. That test can leave a loop, and often decides the other.
            let (stamp, fits) = (self.graph().object_stamp(array), self.graph().add(Op::Storable, &[array, value]));
            if let (Some(class), false, None) = (stamp.class, stamp.exact, self.graph().as_integer(fits))
                && self.may_speculate(Reason::Type)
            {
                array = self.guard_class(array, class, false)?;
            }
            let fits = self.graph().add(Op::Storable, &[array, value]);
            self.check(fits, true, Fault::ArrayStore, [value, NONE])?;
        }
        if self.is_staged {
            let place = self.graph().as_integer(index).map(|index| index as u32);
            self.remember(array, place, (value, kind), false);
        }
        self.store(Access::element(kind), [array, index, value])
    }

    pub fn allocate(&mut self, op: Op, class: ClassId, lengths: &[NodeId]) -> Parsed<NodeId> {
        for &length in lengths {
            let is_negative = self.graph().compare_with(Relation::Less, length, 0);
            self.check(is_negative, false, Fault::NegativeArraySize, [length, NONE])?;
        }
        self.phase.needs_checkpoints |= lengths.iter().all(|&length| self.phase.graph.as_constant(length).is_some());
        let inputs: SmallVec<_, 4> = lengths.iter().copied().chain([self.restart_state()]).collect();
        let object = self.append(op, &inputs, Stamp::Object(ObjectStamp::instance(class)));
        if self.is_staged {
            self.follow(object);
        }
        Ok(object)
    }

    pub fn new_instance(&mut self) -> Parsed<NodeId> {
        let class = self.resolve_class()?;
        self.initialize(class)?;
        self.allocate(Op::New(class), class, &[])
    }

    pub fn new_array(&mut self) -> Parsed<NodeId> {
        let class = self.resolve_class()?;
        let length = self.pop(Kind::Int);
        self.allocate(Op::NewArray(class), class, &[length])
    }

    pub fn new_multi_array(&mut self, dimensions: u8) -> Parsed<NodeId> {
        let class = self.resolve_class()?;
        let mut lengths: SmallVec<_, 4> = (0..dimensions).map(|_| self.pop(Kind::Int)).collect();
        lengths.reverse();
        let op = if dimensions == 1 { Op::NewArray(class) } else { Op::NewMultiArray(class) };
        self.few_rows(class, &lengths)?.map_or_else(|| self.allocate(op, class, &lengths), Ok)
    }

    /// Where a type check is still open and has seen one class only, guesses that class.
    fn speculate_operand(&mut self, object: NodeId, test: TypeTest) -> Parsed<NodeId> {
        let is_open = self.graph().object_stamp(object).decide_class(self.host, test).is_none();
        match self.method.types(self.bci).filter(|types| is_open && types.rows.len() == 1 && types.others == 0) {
            Some(types) if self.may_speculate(Reason::Type) => {
                self.graph().report(Rule::SpeculateType);
                self.guard_class(object, types.rows[0].0, types.null_seen)
            }
            _ => Ok(object),
        }
    }

    pub fn check_cast(&mut self) -> Parsed<NodeId> {
        let test = TypeTest { class: self.resolve_class()?, exact: false, null_passes: true };
        let object = self.pop(Kind::Reference);
        let object = self.speculate_operand(object, test)?;
        let passes = self.graph().add(Op::InstanceOf(test), &[object]);
        let word = self.phase.graph.int(self.host.class(test.class).word as i32);
        let anchor = self.check(passes, true, Fault::ClassCast, [object, word])?;
        Ok(self.refine(object, ObjectStamp::passing(self.host, test), anchor))
    }

    pub fn instance_of(&mut self) -> Parsed<NodeId> {
        let test = TypeTest { class: self.resolve_class()?, exact: false, null_passes: false };
        let object = self.pop(Kind::Reference);
        let object = self.speculate_operand(object, test)?;
        Ok(self.graph().add(Op::InstanceOf(test), &[object]))
    }

    pub fn monitor(&mut self, op: Op) -> Parsed<NodeId> {
        let object = self.pop(Kind::Reference);
        let inputs = [self.non_null(object)?, self.state_during()];
        self.effect(op, &inputs, Stamp::Void);
        Ok(NONE)
    }
}
