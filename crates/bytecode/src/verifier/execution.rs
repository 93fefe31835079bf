//! What each instruction demands of the types in a frame, and what it leaves there (JVMS 4.10.1.9).

use sunda_classfile::{Constant, Kind};

use super::types::Type;
use super::{Checker, THIS_IS_INITIALIZED};
use crate::flow::Domain;
use crate::{Fault, Frame, Instruction, Literal, StackOp};

impl Domain for Checker<'_, '_, '_> {
    type Slot = Type;

    #[inline]
    fn execute(&mut self, frame: &mut Frame<Type>, bci: u32, instruction: Instruction<'_>) -> Result<(), Fault> {
        if let Some(result) = self.consume(frame, bci, instruction)? {
            result.append_to(&mut frame.stack);
        }
        if frame.stack.len() > self.code.max_stack.into() {
            Err(Fault::StackOverflow(self.code.max_stack))
        } else {
            Ok(())
        }
    }

    fn merge_local(&mut self, old: Type, new: Type) -> Result<Type, Fault> {
        self.types.merge(old, new)
    }

    fn merge_operand(&mut self, old: Type, new: Type) -> Result<Type, Fault> {
        match self.types.merge(old, new)? {
            Type::Top => {
                let [old, new] = [old, new].map(|each| self.types.describe(each));
                Err(Fault::Type(format!("paths meet with {old} and {new} on the operand stack").into()))
            }
            merged => Ok(merged),
        }
    }

    fn caught(&mut self, handler: u16) -> Result<Type, Fault> {
        if self.code.max_stack == 0 {
            return Err(Fault::StackOverflow(0));
        }
        self.code.handlers[usize::from(handler)]
            .catch_type
            .map_or(Ok(Type::THROWABLE), |index| self.types.of_class(index))
    }

    fn subroutine(slot: Type) -> Option<u32> {
        if let Type::ReturnAddress { subroutine } = slot { Some(subroutine.into()) } else { None }
    }

    /// The subroutine may have initialized the object through another copy.
    fn preserved(slot: Type) -> Type {
        if slot.is_uninitialized() { Type::Top } else { slot }
    }
}

impl Checker<'_, '_, '_> {
    /// Takes an instruction's operands and updates the locals. Returns what is still to be pushed.
    #[inline]
    fn consume(
        &mut self,
        frame: &mut Frame<Type>,
        bci: u32,
        instruction: Instruction<'_>,
    ) -> Result<Option<Type>, Fault> {
        use Instruction::*;
        let stack = &mut frame.stack;
        let nothing = |checked: Result<Type, Fault>| checked.map(|_| None);
        Ok(Some(match instruction {
            Nop | Goto(_) | Ret(_) => return Ok(None),
            Constant(Literal::Null) => Type::Null,
            Constant(literal) => Type::of_kind(literal.kind()),
            LoadConstant(index) => self.type_of_constant(index)?,
            Load(kind, slot) => self.load(&frame.locals, kind, slot)?,
            Increment(slot, _) => return nothing(self.load(&frame.locals, Kind::Int, slot)),
            Store(kind, slot) => return self.store(frame, kind, slot.into()).map(|()| None),
            ArrayLoad(kind) => self.pop_element(stack, kind)?,
            ArrayStore(kind) => {
                self.pop_kind(stack, kind)?;
                return nothing(self.pop_element(stack, kind));
            }
            ArrayLength => {
                self.pop_if(stack, "an array", |found| found == Type::Null || found.dimensions() > 0)?;
                Type::Int
            }
            Stack(operation) => return self.shuffle(stack, operation).map(|()| None),
            Arithmetic(operation, kind) => {
                self.pop_kind(stack, if operation.is_shift() { Kind::Int } else { kind })?;
                self.pop_kind(stack, kind)?
            }
            Negate(kind) => self.pop_kind(stack, kind)?,
            Convert(from, to) => self.pop_kind(stack, from).map(|_| Type::of_kind(to))?,
            Compare(kind, _) => {
                self.pop_kind(stack, kind).and_then(|_| self.pop_kind(stack, kind)).map(|_| Type::Int)?
            }
            If(condition, _) => {
                for _ in 0..condition.operand_count() {
                    if condition.kind == Kind::Int {
                        self.pop(stack, Type::Int)
                    } else {
                        self.pop_any_reference(stack)
                    }?;
                }
                return Ok(None);
            }
            Switch(_) => return nothing(self.pop(stack, Type::Int)),
            Jsr(entry) => Type::ReturnAddress { subroutine: entry as u16 },
            Return(kind) => return self.leave(frame, kind).map(|()| None),
            Throw => return nothing(self.pop(stack, Type::THROWABLE)),
            GetStatic(index) => self.types.of_value(index)?,
            PutStatic(index) => return nothing(self.types.of_value(index).and_then(|value| self.pop(stack, value))),
            GetField(index) => self.get_field(stack, index)?,
            PutField(index) => return self.put_field(stack, index).map(|()| None),
            Invoke(kind, index) => return self.invoke(frame, kind, index),
            New(_) => Type::Uninitialized(bci as u16),
            NewArray(kind) => self.pop(stack, Type::Int).map(|_| Type::PrimitiveArray(kind, 1))?,
            NewReferenceArray(index) => {
                let element = self.pop(stack, Type::Int).and(self.types.of_class(index))?;
                element.with_dimensions(element.dimensions() + 1)
            }
            NewMultiArray(index, lengths) => {
                (0..lengths).try_for_each(|_| self.pop(stack, Type::Int).map(drop))?;
                self.types.of_class(index)?
            }
            CheckCast(index) => self.pop(stack, Type::OBJECT).and(self.types.of_class(index))?,
            InstanceOf(_) => self.pop(stack, Type::OBJECT).map(|_| Type::Int)?,
            MonitorEnter | MonitorExit => return nothing(self.pop_any_reference(stack)),
        }))
    }

    /// Pops a value that may be used as `expected`, and returns its own type.
    #[inline]
    pub(super) fn pop(&mut self, stack: &mut Vec<Type>, expected: Type) -> Result<Type, Fault> {
        let mut found = stack.pop().ok_or(Fault::StackUnderflow)?;
        if found == Type::Upper {
            found = stack.pop().ok_or(Fault::StackUnderflow)?;
        }
        self.types.require(found, expected).map(|()| found)
    }

    #[inline]
    fn pop_kind(&mut self, stack: &mut Vec<Type>, kind: Kind) -> Result<Type, Fault> {
        self.pop(stack, Type::of_kind(kind))
    }

    #[inline]
    pub(super) fn pop_if(
        &mut self,
        stack: &mut Vec<Type>,
        expected: &str,
        fits: impl Fn(Type) -> bool,
    ) -> Result<Type, Fault> {
        let found = self.pop(stack, Type::Top)?;
        if fits(found) { Ok(found) } else { Err(self.types.mismatch(found, expected)) }
    }

    fn pop_any_reference(&mut self, stack: &mut Vec<Type>) -> Result<Type, Fault> {
        self.pop_if(stack, "a reference", is_reference)
    }

    /// Pops an index and an array of this kind, and returns the type of its elements.
    fn pop_element(&mut self, stack: &mut Vec<Type>, kind: Kind) -> Result<Type, Fault> {
        self.pop(stack, Type::Int)?;
        if kind == Kind::Reference {
            let array = self.pop(stack, Type::OBJECT.with_dimensions(1))?;
            return Ok(array.with_dimensions(array.dimensions().saturating_sub(1)));
        }
        let is_boolean = kind == Kind::Byte && stack.last() == Some(&Type::PrimitiveArray(Kind::Boolean, 1));
        self.pop(stack, Type::PrimitiveArray(if is_boolean { Kind::Boolean } else { kind }, 1))?;
        Ok(Type::of_kind(kind))
    }

    #[inline]
    fn load(&self, locals: &[Type], kind: Kind, slot: u16) -> Result<Type, Fault> {
        let found = locals[usize::from(slot)];
        let is_whole = !found.is_wide() || locals[usize::from(slot) + 1] == Type::Upper;
        let found = if is_whole { found } else { Type::Top };
        match kind {
            Kind::Reference if is_reference(found) => Ok(found),
            Kind::Reference => Err(self.types.mismatch(found, &format!("a reference in local {slot}"))),
            _ if found == Type::of_kind(kind) => Ok(found),
            _ => Err(self.types.mismatch(found, &format!("{kind} in local {slot}"))),
        }
    }

    #[inline]
    fn store(&mut self, frame: &mut Frame<Type>, kind: Kind, slot: usize) -> Result<(), Fault> {
        let is_storable = |found| is_reference(found) || matches!(found, Type::ReturnAddress { .. });
        let value = match kind {
            Kind::Reference => self.pop_if(&mut frame.stack, "a reference", is_storable)?,
            _ => self.pop_kind(&mut frame.stack, kind)?,
        };
        let locals = &mut frame.locals;
        if slot > 0 && locals[slot - 1].is_wide() {
            locals[slot - 1] = Type::Top;
        }
        locals[slot] = value;
        if value.is_wide() {
            locals[slot + 1] = Type::Upper;
        }
        if locals[slot + kind.slots()] == Type::Upper {
            locals[slot + kind.slots()] = Type::Top;
        }
        Ok(())
    }

    /// A shuffle moves one or two groups of slots, neither of which may start in the middle of a value.
    fn shuffle(&self, stack: &mut Vec<Type>, operation: StackOp) -> Result<(), Fault> {
        let (popped, pushed) = operation.shuffle();
        let slots = &stack[stack.len().checked_sub(popped).ok_or(Fault::StackUnderflow)?..];
        if [0, pushed.first().copied().unwrap_or(0)].iter().any(|&start| slots[start] == Type::Upper) {
            return Err(Fault::Operand("the instruction would split a long or double"));
        }
        if slots.contains(&Type::Top) {
            return Err(self.types.mismatch(Type::Top, "a value"));
        }
        operation.apply(stack);
        Ok(())
    }

    fn leave(&mut self, frame: &mut Frame<Type>, kind: Kind) -> Result<(), Fault> {
        let declared = self.result.map(|result| if is_reference(result) { Type::OBJECT } else { result });
        if declared.unwrap_or(Type::Top) != Type::of_kind(kind) {
            return Err(Fault::Operand("the return instruction does not suit the method's result"));
        }
        if frame.locals.last() != Some(&THIS_IS_INITIALIZED) {
            return Err(Fault::Operand("the constructor returns before it has called another"));
        }
        self.result.map_or(Ok(()), |result| self.pop(&mut frame.stack, result).map(drop))
    }

    fn type_of_constant(&mut self, index: u16) -> Result<Type, Fault> {
        let pool = &self.class.pool;
        let class = match pool.get(index)? {
            Constant::String(_) => "java/lang/String",
            Constant::Class(_) => "java/lang/Class",
            Constant::MethodHandle(_) => "java/lang/invoke/MethodHandle",
            Constant::MethodType(_) => "java/lang/invoke/MethodType",
            Constant::Dynamic(_) => return self.types.of_value(index),
            _ => return Ok(Type::of_kind(pool.loadable_kind(index)?)),
        };
        Ok(self.types.named(class, 0))
    }
}

#[inline]
fn is_reference(found: Type) -> bool {
    found.is_initialized_reference() || found.is_uninitialized()
}
