//! The engine: the owner of a runtime, and the door through which every use of it passes.

use std::ffi::OsString;
use std::fmt;
use std::sync::{Arc, Weak};

use sunda_inspect::Sources;
use sunda_jdk::{ClassLibrary, MainArguments};
use sunda_runtime::{Definition, Env, LoaderId, Runtime, Throw};

use crate::convert::Context;
use crate::{Arguments, Class, EngineBuilder, Error, Function, Method, Result, Return, Statistics};

/// A JVM in this process: its classes, heap, threads and compiled code.
///
/// Clones share one engine, and so do its classes, methods and functions. When the last of them is dropped, the
/// engine's threads end and its memory is returned.
#[derive(Clone)]
pub struct Engine {
    pub(crate) owner: Arc<Owner>,
}

/// The runtime's own threads hold it too, so its reference count cannot say when to stop them.
pub(crate) struct Owner(Arc<Runtime>, Arc<Sources>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.shut_down();
    }
}

impl Engine {
    /// Begins the settings of a new engine.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }

    pub(crate) fn new(runtime: Arc<Runtime>, sources: Arc<Sources>) -> Self {
        Self { owner: Arc::new(Owner(runtime, sources)) }
    }

    pub(crate) fn sources(&self) -> &Sources {
        &self.owner.1
    }

    pub(crate) fn upgrade(owner: &Weak<Owner>) -> Result<Self> {
        owner.upgrade().map(|owner| Self { owner }).ok_or(Error::EngineDropped)
    }

    #[inline]
    pub(crate) fn runtime(&self) -> &Runtime {
        &self.owner.0
    }

    #[inline]
    pub(crate) fn enter<T>(&self, work: impl FnOnce(Context<'_>) -> T) -> T {
        self.runtime().enter(|env: &Env| work(Context { engine: self, env }))
    }

    /// Loads a class of the class path or the JDK by its binary name, such as `demo.Outer$Inner`.
    ///
    /// None of the class path's code runs, unless the property `java.system.class.loader` names a loader, which is then
    /// used. The class library boots for a class of a signed jar, or of a JDK module outside Java SE.
    ///
    /// ```
    /// let engine = sunda::Engine::builder().build()?;
    /// assert_eq!(engine.class("java.lang.Math")?.name(), "java.lang.Math");
    /// assert!(matches!(engine.class("demo.Absent"), Err(sunda::Error::ClassNotFound { .. })));
    /// # Ok::<(), sunda::Error>(())
    /// ```
    pub fn class(&self, name: &str) -> Result<Class> {
        self.enter(|context| {
            let found = sunda_jdk::find_system_class(context.env, name);
            let class = found.map_err(|throw| context.refusal(name, throw))?;
            class.map(|class| Class::new(self, class)).ok_or_else(|| Error::ClassNotFound { name: name.to_owned() })
        })
    }

    /// Defines a class from the bytes of its class file, as if it were on the class path.
    pub fn define_class(&self, bytes: &[u8]) -> Result<Class> {
        self.enter(|context| {
            let class = context.env.define_class(LoaderId::APPLICATION, bytes, Definition::default());
            class.map(|class| Class::new(self, class)).map_err(|throw| context.refusal("the class", throw))
        })
    }

    /// Short for [`class`](Self::class), then [`Class::method`].
    pub fn method(&self, class: &str, method: &str) -> Result<Method> {
        self.class(class)?.method(method)
    }

    /// Short for [`class`](Self::class), then [`Class::function`].
    pub fn function<A: Arguments, R: Return>(&self, class: &str, method: &str) -> Result<Function<A, R>> {
        self.class(class)?.function(method)
    }

    /// Boots the class library now, which otherwise happens inside the first call that needs it. A host that sets
    /// [timeouts](Self::with_timeout) does so first, as an engine cannot recover from a boot that was stopped.
    pub fn boot(&self) -> Result<()> {
        self.enter(|context| context.catch(sunda_jdk::boot(context.env)))
    }

    /// Runs a program as `java` does: its `main`, then its other threads to their end, then its shutdown hooks.
    ///
    /// Returns the exit status. An uncaught exception is printed on the engine's standard error, and gives 1.
    pub fn run_main(&self, class: &Class, arguments: &[String]) -> Result<i32> {
        self.run_program(class, MainArguments::Unicode(arguments))
    }

    /// Like [`run_main`](Self::run_main), for arguments in the locale's encoding, such as those of a command line.
    pub fn run_main_os(&self, class: &Class, arguments: &[OsString]) -> Result<i32> {
        self.run_program(class, MainArguments::Encoded(arguments))
    }

    fn run_program(&self, class: &Class, arguments: MainArguments<'_>) -> Result<i32> {
        self.enter(|context| {
            context.check_owner(&class.engine)?;
            match context.catch(sunda_jdk::run_main(context.env, class.id, arguments)) {
                Err(Error::Exit(status)) => Ok(status),
                result => result,
            }
        })
    }

    /// Runs the shutdown hooks that Java code has added, as the end of a program does.
    pub fn run_shutdown_hooks(&self) -> Result<()> {
        self.enter(|context| context.catch(sunda_jdk::shut_down(context.env)))
    }

    /// Delivers a signal to the program. `HUP`, `INT` and `TERM` run its shutdown hooks and end it, unless it has
    /// handlers of its own. `QUIT` prints a thread dump on its standard output.
    pub fn raise_signal(&self, number: i32) -> Result<()> {
        self.enter(|context| context.catch(sunda_jdk::deliver_signal(context.env, number)))
    }

    /// Has the process's signals act on this engine as they do on `java`, until the engine ends.
    ///
    /// `HUP`, `INT`, `TERM` and `QUIT` are then [delivered](Self::raise_signal) to it, `PIPE` and `XFSZ` are ignored,
    /// and its code can change the process's dispositions with `sun.misc.Signal`. The earlier ones are restored at the
    /// end. It implies [`handle_mapping_faults`](Self::handle_mapping_faults).
    ///
    /// Only one engine at a time can do this; for another it is [`Error::Start`].
    pub fn handle_signals(&self) -> Result<()> {
        let outcome = self.enter(|context| sunda_jdk::handle_signals(context.env));
        outcome.map_err(|cause| Error::Start(format!("cannot handle signals: {cause}")))
    }

    /// Installs a handler for `SIGBUS` that serves all engines, for the life of the process.
    ///
    /// Java code that touches a mapped page which its file no longer covers then gets `InternalError`. Any other
    /// `SIGBUS` goes to the previous handler. Without this such an access ends the process, so Java code is not allowed
    /// to truncate a file below one of its own mappings.
    pub fn handle_mapping_faults() {
        sunda_jdk::handle_mapping_faults();
    }

    /// Calls `observer` with the message of each `OutOfMemoryError` for the heap or for class metadata, before it is
    /// thrown, and possibly more than once for one error. It runs on the failing thread and must not run Java code.
    /// The first observer stays.
    pub fn on_out_of_memory(&self, observer: impl Fn(&str) + Send + Sync + 'static) {
        self.runtime().library::<ClassLibrary>().out_of_memory_observer.set(observer);
    }

    /// Collects all garbage now, as `System.gc` does.
    pub fn collect_garbage(&self) {
        self.enter(|context| context.env.collect_garbage());
    }

    /// What the compilers and the collector have done so far.
    pub fn statistics(&self) -> Statistics {
        Statistics::of(self.runtime())
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Engine").finish_non_exhaustive()
    }
}

impl Context<'_> {
    pub(crate) fn check_owner(self, engine: &Engine) -> Result<()> {
        if Arc::ptr_eq(&self.engine.owner, &engine.owner) { Ok(()) } else { Err(Error::WrongEngine) }
    }

    #[inline]
    pub(crate) fn catch<T>(self, result: Result<T, Throw>) -> Result<T> {
        result.map_err(|throw| self.error(throw))
    }
}
