//! The instructions that use fields and methods, with the rules for constructors and for protected members.

use sunda_classfile::MemberRef;

use super::types::Type;
use super::{Checker, LoadedClass, THIS_IS_INITIALIZED};
use crate::{BytecodeStream, Fault, Frame, Instruction, InvokeKind};

impl<'a> Checker<'_, '_, 'a> {
    pub(super) fn get_field(&mut self, stack: &mut Vec<Type>, index: u16) -> Result<Type, Fault> {
        self.pop_holder(stack, self.class.pool.member(index)?)?;
        self.types.of_value(index)
    }

    pub(super) fn put_field(&mut self, stack: &mut Vec<Type>, index: u16) -> Result<(), Fault> {
        let (field, value) = (self.class.pool.member(index)?, self.types.of_value(index)?);
        self.pop(stack, value)?;
        // A constructor may set its class's own fields before it calls another.
        let is_own = || field.class == self.class.name() && self.class.field(field.name, field.descriptor).is_some();
        if stack.pop_if(|holder| *holder == Type::UninitializedThis && is_own()).is_some() {
            return Ok(());
        }
        self.pop_holder(stack, field)
    }

    fn pop_holder(&mut self, stack: &mut Vec<Type>, member: MemberRef<'a>) -> Result<(), Fault> {
        let holder = self.types.of_class(member.class_index)?;
        let object = self.pop(stack, holder)?;
        self.check_protected(member, object)
    }

    pub(super) fn invoke(
        &mut self,
        frame: &mut Frame<Type>,
        kind: InvokeKind,
        index: u16,
    ) -> Result<Option<Type>, Fault> {
        let pool = &self.class.pool;
        let signature = self.types.signature(pool.descriptor_index(index)?)?;
        for position in signature.parameters.rev() {
            let expected = self.types.parameter_slots[position];
            if expected != Type::Upper {
                self.pop(&mut frame.stack, expected)?;
            }
        }
        if kind.has_receiver() {
            let method = pool.member(index)?;
            let holder = self.types.of_class(method.class_index)?;
            match kind {
                InvokeKind::Special if method.name == "<init>" => self.construct(frame, method, holder)?,
                InvokeKind::Special => {
                    self.check_special_holder(method, holder)?;
                    self.pop(&mut frame.stack, Type::THIS)?;
                }
                InvokeKind::Interface => _ = self.pop(&mut frame.stack, holder)?,
                _ => self.pop_holder(&mut frame.stack, method)?,
            }
        }
        Ok(signature.result)
    }

    fn check_special_holder(&mut self, method: MemberRef<'a>, holder: Type) -> Result<(), Fault> {
        let mut direct = self.class.super_name().into_iter().chain(self.class.interface_names());
        let is_direct = holder == Type::THIS || direct.any(|name| name == method.class);
        if is_direct || (self.types.is_assignable(Type::THIS, holder)? && !method.is_interface) {
            return Ok(());
        }
        Err(Fault::Operand("invokespecial names neither this class, a superclass nor a direct superinterface"))
    }

    fn construct(&mut self, frame: &mut Frame<Type>, constructor: MemberRef<'a>, holder: Type) -> Result<(), Fault> {
        let receiver = self.pop_if(&mut frame.stack, "an uninitialized object", Type::is_uninitialized)?;
        let initialized = if let Type::Uninitialized(bci) = receiver {
            let Instruction::New(index) = BytecodeStream::at(&self.code.bytes, bci.into()).current() else {
                unreachable!("only new makes an uninitialized object");
            };
            // A stack map may name a `new` whose own operand is yet to be checked.
            if self.class.pool.class_name(index) != Ok(constructor.class) {
                return Err(Fault::Operand("the constructor is not one of the class that new made"));
            }
            self.check_protected(constructor, holder)?;
            holder
        } else {
            if holder != Type::THIS && self.class.super_name() != Some(constructor.class) {
                return Err(Fault::Operand("a constructor may only pass this to its own class or to its superclass"));
            }
            frame.locals[usize::from(self.code.max_locals)] = THIS_IS_INITIALIZED;
            Type::THIS
        };
        let slots = frame.locals.iter_mut().chain(&mut frame.stack);
        slots.filter(|slot| **slot == receiver).for_each(|slot| *slot = initialized);
        Ok(())
    }

    /// A protected member of a superclass in another package may only be used on an instance of this class.
    fn check_protected(&mut self, member: MemberRef<'a>, object: Type) -> Result<(), Fault> {
        if object == Type::THIS || object == Type::Null {
            return Ok(());
        }
        let types = &self.types;
        let Some(named) = types.ancestry(types.class).skip(1).find(|class| class.file.name() == member.class) else {
            return Ok(());
        };
        let declaration = |class: LoadedClass<'a>| match member.descriptor.starts_with('(') {
            true => class.file.method(member.name, member.descriptor).map(|method| (class, method.flags)),
            false => class.file.field(member.name, member.descriptor).map(|field| (class, field.flags)),
        };
        let Some((holder, flags)) = types.ancestry(named).find_map(declaration) else { return Ok(()) };
        if !flags.is_protected() || types.hierarchy.shares_package(holder) {
            return Ok(());
        }
        // Arrays make `clone` public. In an interface, any object but `Object` itself passes for an instance.
        let clones_array = object.dimensions() > 0 && member.name == "clone";
        if clones_array || (object != Type::OBJECT && self.types.is_assignable(object, Type::THIS)?) {
            return Ok(());
        }
        let expected = format!("{}, since {} is protected", self.types.describe(Type::THIS), member.name);
        Err(self.types.mismatch(object, &expected))
    }
}
