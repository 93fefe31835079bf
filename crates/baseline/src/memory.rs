//! Constants, fields and array elements. What the runtime can resolve now is addressed directly, the rest by a link.

use sunda_bytecode::Literal;
use sunda_classfile::{Constant as PoolEntry, descriptor};
use sunda_meta::layout::{self, REFERENCE_SHIFT, array, object, record};
use sunda_meta::{AccessFlags, Constant, Effort, Fault, Kind, KnownClass, ReferenceStore};
use sunda_x64::Condition::*;
use sunda_x64::Width::{W32, W64};
use sunda_x64::{Alu, BASE, Code, Gpr, Mem, Operand, R10, R11, RCX, RDX};

use crate::compiler::{Compiler, Result};
use crate::operands::{Accepts, Known, Place, Value};
use crate::slow_paths::{Action, link_word};

/// A field, as far as it is known at compile time.
#[derive(Clone, Copy)]
enum Field {
    /// The offset is from the base if the field is static.
    Resolved { offset: i32, is_volatile: bool },
    /// `rax` points at its link.
    Linked,
}

impl Compiler<'_> {
    pub fn load_constant(&mut self, index: u16) -> Result {
        let literal = match self.body.pool.get(index)? {
            PoolEntry::Integer(value) => Literal::Int(value),
            PoolEntry::Long(value) => Literal::Long(value),
            PoolEntry::Float(value) => Literal::Float(value),
            PoolEntry::Double(value) => Literal::Double(value),
            PoolEntry::String(_) => return self.load_resolved_constant(index).map(|()| self.stack.know(Known::String)),
            _ => return self.load_resolved_constant(index),
        };
        self.push_literal(literal);
        Ok(())
    }

    fn load_resolved_constant(&mut self, index: u16) -> Result {
        match self.host.resolve_constant(self.request.method, self.bci, Effort::Loaded) {
            Some(Constant::Object(object)) => {
                self.push_loaded(Kind::Reference, Mem::at(BASE, layout::constant_slot(object)))
            }
            Some(Constant::Mirror(class)) => {
                self.push_object(Place::Constant(self.host.class(class).mirror.into()), Known::NonNull)
            }
            _ => {
                self.link();
                self.asm.emit(Code::Movsxd_r64_rm32, (R10, link_word(0)));
                self.push_loaded(self.body.pool.loadable_kind(index)?.stack_kind(), Mem::indexed(BASE, R10, 1, 0));
            }
        }
        Ok(())
    }

    /// Pops a reference into a register, and throws if it is null.
    pub fn pop_object(&mut self) -> Gpr {
        let value = self.pop();
        let register = self.in_general(value);
        self.check_null(value, register);
        register
    }

    /// Throws if this value, which is also in the register, is null.
    pub fn check_null(&mut self, value: Value, register: Gpr) {
        if !value.is_non_null() {
            self.asm.compare(W32, register, 0);
            self.raise_if(Equal, Fault::NullPointer, [None; 2]);
            self.learn_non_null(value);
        }
    }

    fn field(&mut self, is_static: bool) -> Field {
        let field = self.host.resolve_field(self.request.method, self.bci, Effort::Loaded);
        let Some(field) = field.filter(|field| !is_static || self.may_use(field.holder)) else {
            self.link();
            return Field::Linked;
        };
        let start = if is_static { self.host.class(field.holder).mirror << REFERENCE_SHIFT } else { 0 };
        Field::Resolved {
            offset: (start + field.offset) as i32,
            is_volatile: field.flags.contains(AccessFlags::VOLATILE),
        }
    }

    /// Pops the object of an instance field. The address may use `r10`.
    fn field_address(&mut self, field: Field, is_static: bool) -> Mem {
        let object = (!is_static).then(|| self.pop_object());
        match (field, object) {
            (Field::Resolved { offset, .. }, None) => Mem::at(BASE, offset),
            (Field::Resolved { offset, .. }, Some(object)) => Mem::object(object, offset),
            (Field::Linked, _) => {
                self.asm.mov(W32, R10, link_word(0));
                if let Some(object) = object {
                    self.asm.lea(W64, R10, Mem::indexed(R10, object, 1 << REFERENCE_SHIFT, 0));
                }
                Mem::indexed(BASE, R10, 1, 0)
            }
        }
    }

    pub fn get_field(&mut self, index: u16, is_static: bool) -> Result {
        let kind = descriptor::kind(self.body.pool.descriptor(index)?);
        let field = self.field(is_static);
        let address = self.field_address(field, is_static);
        self.push_loaded(kind, address);
        Ok(())
    }

    pub fn put_field(&mut self, index: u16, is_static: bool) -> Result {
        let kind = descriptor::kind(self.body.pool.descriptor(index)?);
        let (field, value) = (self.field(is_static), self.pop());
        let value = if kind == Kind::Boolean { self.as_boolean(value) } else { value };
        let address = self.field_address(field, is_static);
        self.write_to_heap(kind, address, value);
        match field {
            Field::Resolved { is_volatile: false, .. } => {}
            Field::Resolved { is_volatile: true, .. } => self.asm.store_load_fence(),
            Field::Linked => {
                let plain = self.asm.label();
                self.asm.compare(W32, link_word(1), 0);
                self.asm.jump_if(Equal, plain);
                self.asm.store_load_fence();
                self.asm.bind(plain);
            }
        }
        Ok(())
    }

    fn write_to_heap(&mut self, kind: Kind, address: Mem, value: Value) {
        self.write(kind, address, value);
        if kind == Kind::Reference {
            let store = ReferenceStore { has_permanent_value: value.place == Place::Constant(0), ..Default::default() };
            self.asm.write_barrier(self.host.barrier_set().select_write_barrier(store), address, R11);
        }
    }

    pub fn array_length(&mut self) {
        let array = self.pop_object();
        self.asm.mov(W32, array, Mem::object(array, array::LENGTH));
        self.push(Kind::Int, Place::General(array));
    }

    /// Pops an index and an array, and throws unless the element exists.
    fn pop_element(&mut self) -> (Gpr, Operand, Accepts) {
        let index = self.pop();
        let index = match index.place {
            Place::Constant(small @ 0..0x100_0000) => Operand::Imm(small),
            _ => self.in_general(index).into(),
        };
        let (length, accepts) = match self.stack.top().known {
            Known::Array { length, accepts } => (length, accepts),
            _ => (0, Accepts::Unknown),
        };
        let array = self.pop_object();
        if !matches!(index, Operand::Imm(index) if index < length.into()) {
            let slow = self.slow_path(Action::OutOfBounds { array, index });
            self.asm.compare(W32, Mem::object(array, array::LENGTH), index);
            self.asm.jump_if(BelowOrEqual, slow);
        }
        (array, index, accepts)
    }

    /// The address may use `r10`.
    fn element_address(&mut self, kind: Kind, array: Gpr, index: Operand) -> Mem {
        match index {
            Operand::Gpr(index) => {
                self.asm.decode_reference(R10, array);
                Mem::indexed(R10, index, kind.bytes(), array::ELEMENTS)
            }
            Operand::Imm(index) => Mem::object(array, array::ELEMENTS + index as i32 * kind.bytes() as i32),
            _ => unreachable!("an index is a register or a constant"),
        }
    }

    pub fn load_element(&mut self, kind: Kind) {
        let (array, index, _) = self.pop_element();
        let address = self.element_address(kind, array, index);
        self.push_loaded(kind, address);
    }

    pub fn store_element(&mut self, kind: Kind) {
        let mut value = self.pop();
        let (array, index, accepts) = self.pop_element();
        match (kind, value.place) {
            _ if accepts == Accepts::Anything || (accepts, value.known) == (Accepts::Strings, Known::String) => {}
            (Kind::Byte, Place::Constant(0 | 1)) => {}
            (Kind::Reference, _) => self.check_store(array, value),
            (Kind::Byte, _) => {
                let booleans = self.host.class(self.host.known_class(KnownClass::PrimitiveArray(Kind::Boolean))).word;
                let bytes = self.asm.label();
                self.load_general(RDX, value);
                self.asm.compare(W32, Mem::object(array, object::CLASS), booleans);
                self.asm.jump_if(NotEqual, bytes);
                self.asm.alu(Alu::And, W32, RDX, 1);
                self.asm.bind(bytes);
                value.place = Place::General(RDX);
            }
            _ => {}
        }
        let address = self.element_address(kind, array, index);
        self.write_to_heap(kind, address, value);
    }

    fn check_store(&mut self, array: Gpr, value: Value) {
        let (done, profile) = (self.asm.label(), self.data());
        self.load_general(R10, value);
        self.profile_type(profile);
        self.asm.jump_if(Equal, done);
        self.asm.load_class_word(RCX, array);
        self.asm.mov(W32, RCX, Mem::record(RCX, record::ELEMENT_CLASS));
        self.call_subtype_check();
        self.raise_if(NotEqual, Fault::ArrayStore, [Some(value.operand()), None]);
        self.asm.bind(done);
    }
}
