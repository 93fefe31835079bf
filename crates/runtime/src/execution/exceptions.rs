//! Creating the objects of the exceptions that the runtime throws.

use sunda_meta::ClassId;

use crate::values::{OUT_OF_MEMORY, STACK_OVERFLOW};
use crate::{Env, NewException, Object, Result, Throw, Value};

/// How often making one exception may fail with another before the runtime uses one that needs no constructor.
const MAX_NESTED_FAILURES: u32 = 3;

impl Env {
    pub fn throw(&self, exception: Object) -> Throw {
        Throw::Object(self.global(exception))
    }

    /// The object of an exception, or of the one that making it threw. The only error is termination.
    pub fn exception(&self, mut throw: Throw) -> Result<Object> {
        loop {
            let new = match throw {
                Throw::Object(global) => return Ok(self.local(&global).expect("a thrown object is held strongly")),
                Throw::Terminated => return Err(throw),
                Throw::New(new) => new,
            };
            let is_exhaustion = [OUT_OF_MEMORY, STACK_OVERFLOW].contains(&new.class);
            if is_exhaustion {
                self.runtime().library.report_exhaustion(self, new.message.as_deref());
            }
            let nesting = self.making_exceptions.get();
            if nesting >= MAX_NESTED_FAILURES {
                return self.spare_exception(&new);
            }
            self.making_exceptions.set(nesting + 1);
            let made = self.with_spare_stack(|| {
                let class = self.boot_class(new.class)?;
                self.new_exception(class, new.message.as_deref())
            });
            self.making_exceptions.set(nesting);
            match made {
                Ok(object) => return Ok(object),
                Err(_) if is_exhaustion => return self.spare_exception(&new),
                Err(Throw::New(failure)) => return self.spare_exception(&failure),
                Err(failure) => throw = failure,
            }
        }
    }

    pub(crate) fn new_exception(&self, class: ClassId, message: Option<&str>) -> Result<Object> {
        match message {
            Some(message) => self.construct(class, "(Ljava/lang/String;)V", &[self.new_string(message)?.into()]),
            None => self.construct(class, "()V", &[]),
        }
    }

    /// A shared exception without a stack trace, which takes neither stack nor room in the heap.
    fn spare_exception(&self, new: &NewException) -> Result<Object> {
        let runtime = self.runtime();
        let class = self.with_spare_stack(|| self.boot_class(new.class)).unwrap_or(runtime.core().throwable);
        if let Some(&known) = runtime.spare_exceptions.lock().get(&(class, new.message.clone())) {
            return Ok(self.hold(known));
        }
        let Some(exception) = self.new_immortal(class, 0) else {
            runtime.terminate(crate::Termination::Exhausted);
            return Err(Throw::Terminated);
        };
        runtime.spare_exceptions.lock().insert((class, new.message.clone()), self.reference(Some(exception)));
        if let (Some(message), Some(field)) = (&new.message, runtime.classes.find_field(class, "detailMessage")) {
            self.set(exception, field, self.new_immortal_string(message));
        }
        Ok(exception)
    }

    /// A new exception of a boot class, caused by another.
    pub fn throw_with_cause(&self, class: &'static str, message: Option<&str>, cause: Object) -> Throw {
        let new = NewException { class, message: message.map(str::to_owned) };
        match self.exception(Throw::New(Box::new(new))) {
            Ok(exception) => {
                if let Some(field) = self.classes().find_field(self.runtime().core().throwable, "cause") {
                    self.set(exception, field, Value::from(cause));
                }
                self.throw(exception)
            }
            Err(terminated) => terminated,
        }
    }

    /// Whether an exception is an instance of the boot class with this name.
    pub fn is_thrown(&self, throw: &Throw, class: &str) -> bool {
        let thrown = match throw {
            Throw::New(new) => self.boot_class(new.class).ok(),
            Throw::Object(global) => self.local(global).map(|object| self.class_of(object)),
            Throw::Terminated => None,
        };
        thrown.is_some_and(|thrown| self.classes().superclasses(thrown).any(|it| it.is_boot_class(class)))
    }
}
