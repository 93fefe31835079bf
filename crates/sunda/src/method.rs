//! A method or constructor, as callers see it: the receiver is the first argument, and a constructor returns its object.

use std::fmt;

use smallvec::SmallVec;
use sunda_classfile::descriptor;
use sunda_meta::{AccessFlags, Kind, MethodId};
use sunda_runtime::{self as runtime, Env, Throw};

use crate::convert::Context;
use crate::slot::Slot;
use crate::{Class, Engine, Error, Result, Type, Value};

/// A method or constructor. It prints as `demo.Vectors.dot(int[], int[])`.
///
/// An instance method takes its receiver as the first argument and is dispatched on it. A constructor returns the new
/// object. Access modifiers do not apply to the host, except [in the JDK](Error::Inaccessible).
#[derive(Clone)]
pub struct Method {
    pub(crate) engine: Engine,
    pub(crate) id: MethodId,
    /// Keeps its class loaded.
    pub(crate) _anchor: Option<runtime::Global>,
}

/// How a call reaches a method.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Invocation {
    Static,
    Virtual,
    Constructor,
}

impl Method {
    pub(crate) fn info(&self) -> &runtime::Method {
        self.engine.runtime().method(self.id)
    }

    /// The class that declares it.
    pub fn class(&self) -> Class {
        Class::new(&self.engine, self.info().holder)
    }

    /// Its bare name; `<init>` for a constructor.
    pub fn name(&self) -> &str {
        &self.info().name
    }

    /// As in the class file: `([I[I)I`.
    pub fn descriptor(&self) -> &str {
        &self.info().descriptor
    }

    /// Whether it has no receiver.
    pub fn is_static(&self) -> bool {
        self.info().is_static()
    }

    /// Whether it has bytecode that Sunda runs: it is not abstract, native, or one of the few that Sunda replaces.
    pub fn has_code(&self) -> bool {
        self.engine.runtime().classes().bytecode(self.id).is_some()
    }

    /// The declared parameters, without a receiver.
    pub fn parameters(&self) -> Vec<Type> {
        descriptor::parameters(self.descriptor()).map(Type::of).collect()
    }

    /// The declared result.
    pub fn result(&self) -> Type {
        Type::of(descriptor::result(self.descriptor()))
    }

    /// Calls the method on values whose types are checked now. Primitives are widened and boxed as Java would.
    ///
    /// ```
    /// use sunda::Value;
    ///
    /// let max = sunda::Engine::builder().build()?.method("java.lang.Math", "max(long, long)")?;
    /// assert_eq!(max.call(&[Value::Int(3), Value::Long(-4)])?, Value::Long(3));
    /// # Ok::<(), sunda::Error>(())
    /// ```
    pub fn call(&self, arguments: &[Value]) -> Result<Value> {
        let (slots, invocation) = (self.argument_slots(), self.prepare()?);
        if arguments.len() != slots.len() {
            return Err(self.wrong_count(slots.len(), arguments.len()));
        }
        self.engine.enter(|context| {
            let values = slots.iter().zip(arguments).enumerate().map(|(index, (slot, argument))| {
                context
                    .lower(argument, slot)
                    .map_err(|error| error.at(format_args!("argument {} of {self}", index + 1)))
            });
            let result = self.invoke(context.env, invocation, &values.collect::<Result<Vec<_>>>()?);
            Ok(context.lift(context.catch(result)?, self.result_slot().kind))
        })
    }

    /// `dot(int[], int[])`.
    pub(crate) fn signature(&self) -> String {
        let parameters: Vec<_> = descriptor::parameters(self.descriptor()).map(descriptor::java_name).collect();
        format!("{}({})", self.name(), parameters.join(", "))
    }

    /// Whether this overrides or hides `other` with another result type. No bridge need connect the two.
    pub(crate) fn narrows_result_of(&self, other: &Self) -> bool {
        let (holder, other_holder) = (self.info().holder, other.info().holder);
        holder != other_holder
            && self.engine.runtime().classes().is_subtype(holder, other_holder)
            && descriptor::parameters(self.descriptor()).eq(descriptor::parameters(other.descriptor()))
    }

    pub(crate) fn wrong_count(&self, wanted: usize, given: usize) -> Error {
        let plural = if wanted == 1 { "" } else { "s" };
        let receiver = if self.invocation() == Invocation::Virtual { " with its receiver" } else { "" };
        Error::Mismatch(format!("{self} takes {wanted} argument{plural}{receiver}, not {given}"))
    }

    pub(crate) fn invocation(&self) -> Invocation {
        match self.name() {
            "<init>" => Invocation::Constructor,
            _ if self.is_static() => Invocation::Static,
            _ => Invocation::Virtual,
        }
    }

    /// Checks that the method may be called at all, so that a class that is refused is no Java exception.
    pub(crate) fn prepare(&self) -> Result<Invocation> {
        let holder = self.engine.runtime().class(self.info().holder);
        let invocation = self.invocation();
        if self.name() == "<clinit>" {
            return Err(Error::Mismatch(format!("{self} runs only when its class is first used")));
        }
        if invocation == Invocation::Constructor && holder.flags.intersects(AccessFlags::ABSTRACT | AccessFlags::ENUM) {
            return Err(Error::Mismatch(format!(
                "{} is abstract or an enum, so it cannot be constructed",
                holder.java_name()
            )));
        }
        let is_allowed = |context: Context<'_>| context.catch(sunda_jdk::may_host_call(context.env, self.id));
        if !self.is_specialized() && !self.engine.enter(is_allowed)? {
            return Err(Error::Inaccessible(self.to_string()));
        }
        self.class().verify().map(|()| invocation)
    }

    fn is_specialized(&self) -> bool {
        self.engine.runtime().staged(self.id).is_some()
    }

    fn holder_slot(&self) -> Slot {
        let holder = self.engine.runtime().class(self.info().holder);
        Slot::new(&holder.descriptor(), holder.loader).resolved_to(holder.id)
    }

    fn slot(&self, descriptor: &str) -> Slot {
        Slot::new(descriptor, self.engine.runtime().class(self.info().holder).loader)
    }

    pub(crate) fn argument_slots(&self) -> Vec<Slot> {
        let receiver = (self.invocation() == Invocation::Virtual).then(|| self.holder_slot());
        receiver.into_iter().chain(descriptor::parameters(self.descriptor()).map(|it| self.slot(it))).collect()
    }

    pub(crate) fn result_slot(&self) -> Slot {
        match self.invocation() {
            Invocation::Constructor => self.holder_slot(),
            _ => self.slot(descriptor::result(self.descriptor())),
        }
    }

    /// The arguments must fit [`argument_slots`](Self::argument_slots).
    pub(crate) fn invoke(
        &self,
        env: &Env,
        how: Invocation,
        arguments: &[runtime::Value],
    ) -> Result<runtime::Value, Throw> {
        match how {
            Invocation::Static => env.call(self.id, arguments),
            Invocation::Virtual => arguments[0].object().and_then(|_| env.call_virtual(self.id, arguments)),
            Invocation::Constructor => self.construct(env, arguments),
        }
    }

    fn construct(&self, env: &Env, arguments: &[runtime::Value]) -> Result<runtime::Value, Throw> {
        debug_assert_eq!(self.info().signature.result, Kind::Void);
        env.initialize(self.info().holder)?;
        let object = runtime::Value::from(env.new_instance(self.info().holder)?);
        let arguments: SmallVec<_, 8> = [object].into_iter().chain(arguments.iter().copied()).collect();
        env.call(self.id, &arguments).map(|_| object)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = self.class().name();
        match class.rsplit_once("$$").filter(|_| self.is_specialized()) {
            Some((general, _)) => write!(formatter, "the specialized {general}.{}", self.signature()),
            None => write!(formatter, "{class}.{}", self.signature()),
        }
    }
}

impl fmt::Debug for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Method({self})")
    }
}
