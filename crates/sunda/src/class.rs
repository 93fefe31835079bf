//! A loaded class, and the search for its methods.

use std::fmt;

use sunda_meta::{AccessFlags, ClassId, MethodId};
use sunda_runtime::Global;

use crate::selector::Selector;
use crate::{Arguments, Engine, Error, Function, Method, Result, Return, Value};

/// A class or interface, which stays loaded while this or one of its methods or functions lives.
#[derive(Clone)]
pub struct Class {
    pub(crate) engine: Engine,
    pub(crate) id: ClassId,
    /// Keeps a class loaded that the collector could otherwise unload.
    anchor: Option<Global>,
}

impl Class {
    /// Something else must keep the class loaded during this call.
    pub(crate) fn new(engine: &Engine, id: ClassId) -> Self {
        let hold = || engine.enter(|context| context.env.global(context.env.mirror(id)));
        Self { engine: engine.clone(), id, anchor: engine.runtime().class(id).is_mortal.then(hold) }
    }

    /// For a method that the class declares or inherits.
    pub(crate) fn wrap(&self, id: MethodId) -> Method {
        Method { engine: self.engine.clone(), id, _anchor: self.anchor.clone() }
    }

    /// Its binary name, such as `demo.Outer$Inner`.
    pub fn name(&self) -> String {
        self.engine.runtime().class(self.id).java_name()
    }

    /// Verifies and links the class and its supertypes, as its first use would. No Java code runs.
    pub fn verify(&self) -> Result<()> {
        self.engine.enter(|context| context.env.link(self.id).map_err(|throw| context.refusal(&self.name(), throw)))
    }

    /// Whether [`Engine::run_main`] finds a `main` method in the class or its supertypes.
    pub fn has_main_method(&self) -> bool {
        self.engine.enter(|context| sunda_jdk::main_method(context.env, self.id).is_some())
    }

    /// All that [`verify`](Self::verify) could refuse the class for, with an entry for each faulty method. This also
    /// checks the JDK's own classes, which are otherwise trusted.
    ///
    /// ```
    /// assert!(sunda::Engine::builder().build()?.class("java.lang.Math")?.faults().is_empty());
    /// # Ok::<(), sunda::Error>(())
    /// ```
    pub fn faults(&self) -> Vec<Error> {
        self.engine.enter(|context| {
            context.env.faults(self.id).into_iter().map(|throw| context.refusal(&self.name(), throw)).collect()
        })
    }

    /// The methods that the class itself declares, constructors and its initializer included.
    pub fn methods(&self) -> Vec<Method> {
        self.engine.runtime().classes().declared_methods(self.id).into_iter().map(|id| self.wrap(id)).collect()
    }

    /// Finds a declared or inherited method. A constructor is called `<init>`.
    ///
    /// An overloaded name needs a Java parameter list or a descriptor.
    ///
    /// ```
    /// let math = sunda::Engine::builder().build()?.class("java.lang.Math")?;
    /// assert_eq!(math.method("abs(long)")?.descriptor(), "(J)J");
    /// assert_eq!(math.method("abs(I)I")?.to_string(), "java.lang.Math.abs(int)");
    /// assert!(matches!(math.method("abs"), Err(sunda::Error::AmbiguousMethod { .. })));
    /// # Ok::<(), sunda::Error>(())
    /// ```
    pub fn method(&self, name: &str) -> Result<Method> {
        self.only(name, self.overloads(name)?)
    }

    /// Finds the method of this name that fits the Rust types, and checks it once and for all: see [`Function`].
    pub fn function<A: Arguments, R: Return>(&self, name: &str) -> Result<Function<A, R>> {
        let overloads = self.overloads(name)?;
        let fitting: Vec<_> = overloads.iter().filter(|method| method.check_types::<A, R>().is_ok()).cloned().collect();
        match (&overloads[..], &fitting[..]) {
            ([only], _) => only.function(),
            (_, []) => Err(Error::NoSuchMethod {
                class: self.name(),
                wanted: format!("{name} from {} to {}", std::any::type_name::<A>(), std::any::type_name::<R>()),
                candidates: overloads.iter().map(Method::signature).collect(),
            }),
            _ => self.only(name, fitting)?.function(),
        }
    }

    /// Reads a static field, after initializing the class that declares it.
    ///
    /// ```
    /// let integer = sunda::Engine::builder().build()?.class("java.lang.Integer")?;
    /// assert_eq!(integer.get("MAX_VALUE")?, sunda::Value::Int(i32::MAX));
    /// # Ok::<(), sunda::Error>(())
    /// ```
    pub fn get(&self, field: &str) -> Result<Value> {
        self.engine.enter(|context| context.read_field(self.id, None, field))
    }

    /// Writes a static field that is not final.
    pub fn set(&self, field: &str, value: impl Into<Value>) -> Result<()> {
        self.engine.enter(|context| context.write_field(self.id, None, field, &value.into()))
    }

    /// The methods that match, less those that are overridden, and less bridges if there are others. Never empty.
    fn overloads(&self, name: &str) -> Result<Vec<Method>> {
        let (runtime, selector) = (self.engine.runtime(), Selector::parse(name));
        let mut named: Vec<Method> = Vec::new();
        let superinterfaces = runtime.classes().all_interfaces(self.id).filter(|interface| interface.id != self.id);
        for class in runtime.classes().superclasses(self.id).chain(superinterfaces) {
            let Some(file) = class.file() else { continue };
            for (index, _) in file.methods.iter().enumerate().filter(|(_, it)| it.name(&file.pool) == selector.name) {
                let method = self.wrap(runtime.classes().declared_method(class.id, index));
                // This also excludes private and static methods of interfaces, and `Object.clone` from an interface.
                let is_inherited = || {
                    !method.info().flags.contains(AccessFlags::PRIVATE)
                        && runtime.classes().find_method(self.id, method.name(), method.descriptor()) == Some(method.id)
                };
                if class.id == self.id || is_inherited() {
                    named.push(method);
                }
            }
        }
        let mut matching: Vec<_> = named.iter().filter(|it| selector.accepts(it.descriptor())).cloned().collect();
        let is_written = |method: &Method| !method.info().flags.contains(AccessFlags::SYNTHETIC);
        if matching.iter().any(is_written) {
            matching.retain(is_written);
        }
        let rivals = matching.clone();
        matching.retain(|method| !rivals.iter().any(|rival| rival.narrows_result_of(method)));
        if matching.is_empty() {
            let candidates = if named.is_empty() { self.methods() } else { named };
            let candidates = candidates.iter().filter(|method| is_written(method)).map(Method::signature).collect();
            return Err(Error::NoSuchMethod { class: self.name(), wanted: name.to_owned(), candidates });
        }
        Ok(matching)
    }

    fn only(&self, name: &str, mut methods: Vec<Method>) -> Result<Method> {
        if methods.len() == 1 {
            return Ok(methods.remove(0));
        }
        let candidate =
            |method: &Method| format!("{}  or  {}{}", method.signature(), method.name(), method.descriptor());
        let candidates = methods.iter().map(candidate).collect();
        Err(Error::AmbiguousMethod { class: self.name(), wanted: name.to_owned(), candidates })
    }
}

impl fmt::Debug for Class {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Class").field(&self.name()).finish()
    }
}
