//! Typed calls. All that can be checked without the arguments is checked when a function is made.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use sunda_runtime::{QuickCall, Registers, StaticCallee};

use crate::method::Invocation;
use crate::slot::Slot;
use crate::{Arguments, Error, Method, Result, Return};

/// A method whose signature fits the tuple of [arguments](crate::Argument) `A` and the [result](Return) `R`.
///
/// A borrowed type in `A` stands for any lifetime, so a `Function<(&'static str,), i32>` takes every `&str`.
///
/// ```
/// use sunda::{Engine, Object};
///
/// let engine = Engine::builder().build()?;
/// let new = engine.function::<(&str,), Object>("java.lang.StringBuilder", "<init>(String)")?;
/// let reverse = engine.function::<(&Object,), Object>("java.lang.StringBuilder", "reverse")?;
/// let text = engine.function::<(&Object,), String>("java.lang.Object", "toString")?;
/// assert_eq!(text.call((&reverse.call((&new.call(("adnus",))?,))?,))?, "sunda");
/// # Ok::<(), sunda::Error>(())
/// ```
pub struct Function<A, R> {
    method: Method,
    invocation: Invocation,
    callee: Option<StaticCallee>,
    arguments: Arc<[Slot]>,
    types: PhantomData<fn(A) -> R>,
}

impl Method {
    /// Checks the method against Rust types, once.
    pub fn function<A: Arguments, R: Return>(&self) -> Result<Function<A, R>> {
        let arguments = self.check_types::<A, R>()?.into();
        let callee = self.engine.runtime().static_callee(self.id);
        Ok(Function { method: self.clone(), callee, invocation: self.prepare()?, arguments, types: PhantomData })
    }

    pub(crate) fn check_types<A: Arguments, R: Return>(&self) -> Result<Vec<Slot>> {
        let (slots, result) = (self.argument_slots(), self.result_slot());
        if slots.len() != A::COUNT {
            return Err(self.wrong_count(slots.len(), A::COUNT));
        }
        if let Some((index, name)) = A::first_misfit(&slots) {
            let (position, slot) = (index + 1, &slots[index]);
            return Err(Error::Mismatch(format!("argument {position} of {self}: {name} does not fit {slot}")));
        }
        if !R::fits(&result) {
            return Err(Error::Mismatch(format!("the result of {self}: {result} does not fit {}", type_name::<R>())));
        }
        Ok(slots)
    }
}

impl<A: Arguments, R: Return> Function<A, R> {
    /// Calls the method on this thread.
    #[inline(always)]
    pub fn call(&self, arguments: A::Borrowed<'_>) -> Result<R> {
        let mut registers = Registers::default();
        if let (Some(callee), Some(from_bits)) = (&self.callee, R::FROM_BITS)
            && A::put(&arguments, &mut registers)
        {
            // SAFETY: the method holds the engine, the types have been checked, and only primitives come this way.
            match unsafe { callee.call(&mut registers, R::KIND) } {
                QuickCall::Returned(bits) => return Ok(from_bits(bits)),
                QuickCall::Threw => return Err(self.thrown()),
                QuickCall::Declined => {}
            }
        }
        self.call_with_handles(arguments)
    }

    #[cold]
    fn thrown(&self) -> Error {
        self.method.engine.enter(|context| context.error(context.env.take_thrown()))
    }

    #[inline(never)]
    fn call_with_handles(&self, arguments: A::Borrowed<'_>) -> Result<R> {
        let outcome = self.method.engine.enter(|context| {
            let arguments = A::lower(arguments, context, &self.arguments)?;
            R::lift(context.catch(self.method.invoke(context.env, self.invocation, arguments.as_ref()))?, context)
        });
        outcome.map_err(|error| error.at(&self.method))
    }

    /// The method behind it.
    pub fn method(&self) -> &Method {
        &self.method
    }
}

impl<A, R> Clone for Function<A, R> {
    fn clone(&self) -> Self {
        Self { method: self.method.clone(), arguments: self.arguments.clone(), ..*self }
    }
}

impl<A, R> fmt::Debug for Function<A, R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Function({})", self.method)
    }
}
