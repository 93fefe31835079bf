//! Java's `native` methods, implemented by Rust closures. Neither an error nor a panic unwinds through Java's frames.

use std::any::{Any, type_name};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use sunda_meta::AccessFlags;
use sunda_runtime::{Env, Throw, Value as Raw};

use crate::convert::Context;
use crate::slot::Slot;
use crate::{Argument, Engine, Error, Method, Result, Return};

/// What a closure behind a native method may fail with.
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

/// A tuple of up to twelve [`Return`] types, which a closure takes from Java.
pub trait Parameters: Sized {
    #[doc(hidden)]
    fn fit(slots: &[Slot]) -> bool;
    #[doc(hidden)]
    fn lift(values: &[Raw], context: Context<'_>) -> Result<Self>;
}

macro_rules! tuples {
    () => {
        impl Parameters for () {
            fn fit(slots: &[Slot]) -> bool {
                slots.is_empty()
            }

            fn lift(_: &[Raw], _: Context<'_>) -> Result<Self> {
                Ok(())
            }
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Return, $($rest: Return),*> Parameters for ($first, $($rest,)*) {
            fn fit(slots: &[Slot]) -> bool {
                slots.split_first().is_some_and(|(first, rest)| $first::fits(first) && <($($rest,)*)>::fit(rest))
            }

            fn lift(values: &[Raw], context: Context<'_>) -> Result<Self> {
                let mut values = values.iter();
                let mut next = || *values.next().expect("the parameters were counted");
                Ok(($first::lift(next(), context)?, $($rest::lift(next(), context)?,)*))
            }
        }

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);

impl Method {
    /// Gives a `native` method of the program its body. The types are checked now.
    ///
    /// The closure may call back into the engine that it is lent, and collections go on while it runs. It should own
    /// no [`Engine`] or [`Function`](crate::Function) of that engine, which would then never be dropped. It can count
    /// on 200 kB of stack.
    ///
    /// An [`Error::Exception`] that it returns is thrown on in Java. Any other error becomes a `RuntimeException` with
    /// its text, and a panic an `InternalError`.
    ///
    /// ```no_run
    /// let engine = sunda::Engine::builder().class_path("plugin.jar").build()?;
    /// // static native String setting(String name);
    /// engine.method("demo.Plugin", "setting")?.implement(|_, (name,): (String,)| Ok(std::env::var(name)?))?;
    /// # Ok::<(), sunda::Error>(())
    /// ```
    pub fn implement<P, R>(
        &self,
        body: impl Fn(&Engine, P) -> Result<R, HostError> + Send + Sync + 'static,
    ) -> Result<()>
    where
        P: Parameters,
        R: for<'a> Argument<Borrowed<'a> = R>,
    {
        let (runtime, result) = (self.engine.runtime(), self.result_slot());
        let refused = |reason: &str| Err(Error::Mismatch(format!("cannot implement {self}: {reason}")));
        if !self.info().flags.contains(AccessFlags::NATIVE) || runtime.class(self.info().holder).is_trusted {
            return refused("it is not a native method of the program");
        }
        if !P::fit(&self.argument_slots()) || !R::fits(&result) {
            return refused(&format!("it does not fit a closure from {} to {}", type_name::<P>(), type_name::<R>()));
        }
        let owner = Arc::downgrade(&self.engine.owner);
        let native = move |env: &Env, arguments: &[Raw]| {
            let engine = Engine::upgrade(&owner).map_err(|_| Throw::Terminated)?;
            let context = Context { engine: &engine, env };
            let parameters = P::lift(arguments, context).map_err(|error| context.throw(error.into()))?;
            let call = || panic::catch_unwind(AssertUnwindSafe(|| body(&engine, parameters)));
            // SAFETY: `body` is the host's, which is never given an `Env`.
            let outcome = match unsafe { env.blocking_unchecked(call) } {
                Ok(value) => {
                    value.and_then(|value| Ok(R::lower(value, context, &result)?)).map_err(|error| context.throw(error))
                }
                Err(panic) => {
                    Err(Throw::new("java/lang/InternalError", format!("the host panicked: {}", message(&*panic))))
                }
            };
            // If this is the last owner, it waits for the engine's other threads, which may be waiting to collect.
            env.blocking(|| drop(engine));
            outcome
        };
        if runtime.implement(self.id, Arc::new(native)) { Ok(()) } else { refused("it has a body already") }
    }
}

fn message(panic: &dyn Any) -> &str {
    panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message")
}

impl Context<'_> {
    fn throw(self, error: HostError) -> Throw {
        match error.downcast_ref() {
            _ if self.env.termination().is_some() => Throw::Terminated,
            Some(Error::Exception(thrown))
                if let Ok(object) = self.local(&thrown.object)
                    && self.env.is_instance(object, self.throwable()) =>
            {
                self.env.throw(object)
            }
            _ => Throw::new("java/lang/RuntimeException", error.to_string()),
        }
    }

    fn throwable(self) -> sunda_meta::ClassId {
        sunda_meta::MetadataProvider::known_class(self.env.runtime(), sunda_meta::KnownClass::Throwable)
    }
}
