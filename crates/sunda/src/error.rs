//! Everything that can go wrong, and how the runtime's abrupt completions become errors.

use std::fmt;

use sunda_runtime::{self as runtime, Termination, Throw};

use crate::Object;
use crate::convert::Context;

/// The result of most of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A chain of causes may be a cycle.
const MAX_CAUSES: u32 = 16;

/// Why something failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Java code threw, and nothing caught it.
    #[error(transparent)]
    Exception(Box<Exception>),
    /// The deadline passed.
    #[error("the time limit has passed")]
    Timeout,
    /// The call's [`Cancellation`](crate::Cancellation) was used.
    #[error("the call was cancelled")]
    Cancelled,
    /// An earlier call was stopped while it may have been changing the class library's own state.
    #[error("the engine is beyond use, since a call was stopped inside the class library")]
    Damaged,
    /// The engine ran so short of memory, for machine code or for objects, that it could not even throw an error.
    #[error("the engine has ended, since no room was left for what a running method needed")]
    Exhausted,
    /// Java code called `System.exit` with this status.
    #[error("the program exited with status {0}")]
    Exit(i32),
    /// The engine can run no more Java code.
    #[error("the engine has shut down")]
    ShutDown,
    /// The engine could not start.
    #[error("{0}")]
    Start(String),
    /// Neither the class path nor the JDK has the class.
    #[error("cannot find the class {name}")]
    ClassNotFound {
        /// As it was asked for.
        name: String,
    },
    /// A class could not be loaded, linked or verified.
    #[error("cannot load {class}: {error}: {message}")]
    Refused {
        /// The class that was asked for.
        class: String,
        /// The error that `java` throws, such as `java.lang.VerifyError`.
        error: String,
        /// The cause.
        message: String,
    },
    /// A method cannot be specialized on the values that were bound.
    #[error("cannot specialize {method}: {cause}")]
    Specialize {
        /// The general method.
        method: String,
        /// The reason, with the place in the code.
        cause: String,
    },
    /// No method matches.
    #[error("{class} has no method {wanted}{}", listed("; it has:", candidates))]
    NoSuchMethod {
        /// The class that was searched.
        class: String,
        /// As it was asked for.
        wanted: String,
        /// The methods with that name, or else all of them.
        candidates: Vec<String>,
    },
    /// Several methods match.
    #[error("{class}.{wanted} is ambiguous{}", listed("; name one of:", candidates))]
    AmbiguousMethod {
        /// The class that was searched.
        class: String,
        /// As it was asked for.
        wanted: String,
        /// The methods that match.
        candidates: Vec<String>,
    },
    /// No field matches.
    #[error("{class} has no {kind} field {name}", kind = if *is_static { "static" } else { "instance" })]
    NoSuchField {
        /// The class that was searched.
        class: String,
        /// As it was asked for.
        name: String,
        /// Whether a static field was wanted.
        is_static: bool,
    },
    /// The method or field is internal to the JDK, which trusts its own code as Rust trusts `unsafe`.
    #[error("{0} is not part of the JDK's public interface; only a host that grants raw memory may use it")]
    Inaccessible(String),
    /// A value or a Rust type does not fit a Java type.
    #[error("{0}")]
    Mismatch(String),
    /// A handle was used with an engine other than its own.
    #[error("the handle belongs to another engine")]
    WrongEngine,
    /// An object has outlived its engine.
    #[error("the object's engine has been dropped")]
    EngineDropped,
    /// A method could not be compiled, or shown, as was asked.
    #[error("cannot compile {method}: {cause}")]
    Compile {
        /// The method, with its class and parameters.
        method: String,
        /// What stood in the way.
        cause: String,
    },
}

fn listed(heading: &str, lines: &[String]) -> String {
    if lines.is_empty() { String::new() } else { format!("{heading}\n  {}", lines.join("\n  ")) }
}

impl Error {
    pub(crate) fn of_termination(cause: Termination) -> Self {
        match cause {
            Termination::Timeout => Self::Timeout,
            Termination::Cancelled => Self::Cancelled,
            Termination::Damaged => Self::Damaged,
            Termination::Exhausted => Self::Exhausted,
            Termination::Exit(status) => Self::Exit(status),
            Termination::Shutdown => Self::ShutDown,
        }
    }

    /// Says where a mismatch was found.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        match self {
            Self::Mismatch(cause) => Self::Mismatch(format!("{place}: {cause}")),
            other => other,
        }
    }
}

/// A Java exception that reached Rust.
///
/// ```
/// let engine = sunda::Engine::builder().build()?;
/// let add = engine.function::<(i32, i32), i32>("java.lang.Math", "addExact")?;
/// let Err(sunda::Error::Exception(thrown)) = add.call((i32::MAX, 1)) else { panic!("it overflows") };
/// assert_eq!(thrown.to_string(), "java.lang.ArithmeticException: integer overflow");
/// assert!(thrown.stack_trace.contains("java.lang.Math.addExact"));
/// # Ok::<(), sunda::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exception {
    /// The binary name of its class.
    pub class: String,
    /// What `getMessage` returned.
    pub message: Option<String>,
    /// What `printStackTrace` prints, causes included.
    pub stack_trace: String,
    /// What `getCause` returned.
    pub cause: Option<Box<Exception>>,
    /// The exception itself.
    pub object: Object,
}

impl fmt::Display for Exception {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.class)?;
        self.message.iter().try_for_each(|message| write!(formatter, ": {message}"))
    }
}

impl std::error::Error for Exception {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

impl Context<'_> {
    #[cold]
    pub(crate) fn error(self, throw: Throw) -> Error {
        match self.env.exception(throw) {
            Ok(object) => Error::Exception(self.describe(object, MAX_CAUSES)),
            Err(_) => self.env.termination().map_or(Error::ShutDown, Error::of_termination),
        }
    }

    /// The failure to load or link a class. It runs no Java code unless some already threw.
    pub(crate) fn refusal(self, class: &str, throw: Throw) -> Error {
        let (error, message) = match throw {
            Throw::New(new) => (new.class.replace('/', "."), new.message),
            throw => match self.error(throw) {
                Error::Exception(exception) => (exception.class, exception.message),
                terminated => return terminated,
            },
        };
        Error::Refused { class: class.replace('/', "."), error, message: message.unwrap_or_default() }
    }

    /// The methods asked may be overridden and fail in turn; what they would have told is then left out.
    fn describe(self, object: runtime::Object, causes: u32) -> Box<Exception> {
        let env = self.env;
        let ask = |name, descriptor| env.call_method(name, descriptor, &[object.into()]).ok()?.reference();
        let mut exception = Box::new(Exception {
            class: env.runtime().class(env.class_of(object)).java_name().to_string(),
            message: ask("getMessage", "()Ljava/lang/String;").map(|message| env.string(message)),
            stack_trace: String::new(),
            cause: None,
            object: self.keep(object),
        });
        exception.stack_trace = sunda_jdk::stack_trace(env, object).unwrap_or_else(|_| format!("{exception}\n"));
        if causes > 0 {
            exception.cause = ask("getCause", "()Ljava/lang/Throwable;").map(|cause| self.describe(cause, causes - 1));
        }
        exception
    }
}
