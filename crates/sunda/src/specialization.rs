//! Binding some of a method's parameters to values, for code that is compiled for just those.

use std::fmt;

use sunda_jdk::Refusal;
use sunda_meta::Kind;

use crate::method::Invocation;
use crate::{Arguments, Class, Error, Function, Method, Result, Return, Value};

/// How hard the optimizer works on a specialization.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effort {
    /// The partial evaluator, and then at once the back end.
    Quick,
    /// All phases.
    #[default]
    Full,
}

/// An argument of a method. A receiver is the first, and is named `this`.
#[derive(Clone, Copy, Debug)]
pub enum Parameter<'a> {
    /// Its name, which a class file has if `javac` was given `-g` or `-parameters`.
    Name(&'a str),
    /// Its position, from zero.
    Position(usize),
}

impl<'a> From<&'a str> for Parameter<'a> {
    fn from(name: &'a str) -> Self {
        Self::Name(name)
    }
}

impl From<usize> for Parameter<'_> {
    fn from(position: usize) -> Self {
        Self::Position(position)
    }
}

impl fmt::Display for Parameter<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(formatter, "parameter {name}"),
            Self::Position(position) => write!(formatter, "parameter {position}"),
        }
    }
}

/// A method with values for some of its parameters. The first error is kept, and reported at the end.
///
/// ```
/// # let classes = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/examples");
/// let engine = sunda::Engine::builder().class_path(classes).build()?;
/// let dot = engine.method("Vectors", "dot")?;
/// let sparse = dot.specialize().bind("row", &[2, 0, -3]).function::<(&[i32],), i32>()?;
/// assert_eq!(sparse.call((&[10, 20, 1],))?, 17);
/// # Ok::<(), sunda::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Specialization {
    general: Method,
    bound: Result<Vec<Option<Value>>>,
    effort: Option<Effort>,
}

impl Method {
    /// Starts a specialization, with nothing bound yet.
    pub fn specialize(&self) -> Specialization {
        Specialization { general: self.clone(), bound: Ok(vec![None; self.argument_count()]), effort: None }
    }

    fn argument_count(&self) -> usize {
        self.info().signature.parameters.len() + usize::from(self.invocation() == Invocation::Virtual)
    }

    /// The name of each argument, where the class file has it.
    fn argument_names(&self) -> Vec<Option<&str>> {
        let (runtime, info) = (self.engine.runtime(), self.info());
        let file = runtime.class(info.holder).file();
        let listed =
            file.zip(info.index).and_then(|(file, at)| file.methods[usize::from(at)].parameters(&file.pool).ok()?);
        let (body, mut slot) = (runtime.classes().bytecode(self.id), u16::from(!info.is_static()));
        let names = info.signature.parameters.iter().enumerate().map(|(position, kind)| {
            let local = body.and_then(|body| body.code.local_name(body.pool, slot, 0));
            slot += kind.slots() as u16;
            local.or_else(|| listed.as_ref()?.get(position)?.name)
        });
        (self.invocation() == Invocation::Virtual).then_some(Some("this")).into_iter().chain(names).collect()
    }

    /// The position of an argument.
    pub fn position_of<'a>(&self, parameter: impl Into<Parameter<'a>>) -> Result<usize> {
        let (parameter, names) = (parameter.into(), self.argument_names());
        let found = match parameter {
            Parameter::Name(name) => names.iter().position(|&own| own == Some(name)),
            Parameter::Position(position) => (position < names.len()).then_some(position),
        };
        found.ok_or_else(|| {
            let label =
                |(at, name): (usize, &Option<&str>)| name.map_or(at.to_string(), |name| format!("{name} ({at})"));
            let known: Vec<_> = names.iter().enumerate().map(label).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            let hint = if names.contains(&None) { "; for their names, compile it with javac -parameters" } else { "" };
            Error::Mismatch(format!("{self} has no {parameter}; it has {known}{hint}"))
        })
    }
}

impl Specialization {
    /// Captures a value for a parameter. An array is copied now, with the arrays in it, and is constant from then on.
    /// Of an object, what it reaches through final fields is constant, and the rest is read at each call.
    pub fn bind<'a>(mut self, parameter: impl Into<Parameter<'a>>, value: impl Into<Value>) -> Self {
        let (method, parameter) = (&self.general, parameter.into());
        self.bound = self.bound.and_then(|mut bound| {
            let position = method.position_of(parameter)?;
            if bound[position].is_some() {
                return Err(Error::Mismatch(format!("{parameter} of {method} is bound twice")));
            }
            let slot = &method.argument_slots()[position];
            let captured = method.engine.enter(|context| {
                let value = context.lower(&value.into(), slot)?;
                Ok(match (slot.kind == Kind::Reference).then(|| value.reference()).flatten() {
                    Some(object) => context.keep(context.catch(sunda_jdk::capture(context.env, object))?).into(),
                    None => context.lift(value, slot.kind),
                })
            });
            bound[position] = Some(captured.map_err(|error: Error| error.at(format_args!("{parameter} of {method}")))?);
            Ok(bound)
        });
        self
    }

    /// Overrides the [engine's effort](crate::EngineBuilder::effort).
    pub fn effort(self, effort: Effort) -> Self {
        Self { effort: Some(effort), ..self }
    }

    /// A static method of the parameters that are left, to call or to inspect. It is compiled at its first call, and its
    /// code is freed once it and its functions have been dropped. This initializes the general method's class.
    ///
    /// A method that could write to a bound array, or let it get out, is refused.
    pub fn method(self) -> Result<Method> {
        let (general, bound) = (&self.general, self.bound?);
        general.prepare()?;
        let refuse = |cause| Error::Specialize { method: general.to_string(), cause };
        general.engine.enter(|context| {
            let slots = general.argument_slots();
            let values = bound.iter().zip(&slots).map(|(value, slot)| value.as_ref().map(|it| context.lower(it, slot)));
            let values = values.map(Option::transpose).collect::<Result<Vec<_>>>()?;
            let is_quick = self.effort.map(|effort| effort == Effort::Quick);
            let id = match sunda_jdk::bind_parameters(context.env, general.id, &values, is_quick) {
                Ok(id) => id,
                Err(Refusal::Thrown(thrown)) => context.catch(Err(thrown))?,
                Err(Refusal::Unsuitable(cause)) => return Err(refuse(cause.into())),
                Err(Refusal::Leak(position, cause)) => {
                    let parameter = general.argument_names()[position].map_or(position.into(), Parameter::Name);
                    return Err(refuse(format!("the array in {parameter} must stay constant, but {cause}")));
                }
            };
            Ok(Class::new(&general.engine, context.env.runtime().method(id).holder).wrap(id))
        })
    }

    /// Compiles the [method](Self::method) now, and checks it against Rust types.
    pub fn function<A: Arguments, R: Return>(self) -> Result<Function<A, R>> {
        let method = self.method()?;
        let function = method.function()?;
        method.engine.enter(|context| context.catch(context.env.compile_ahead(method.id)))?;
        Ok(function)
    }
}

/// The classes of the Java API, `sunda.Jit` and the `Const` arrays: each one's path in a jar, and its bytes.
pub fn api_classes() -> impl Iterator<Item = (String, &'static [u8])> {
    sunda_jdk::api_classes().map(|(name, bytes)| (format!("{name}.class"), bytes))
}
