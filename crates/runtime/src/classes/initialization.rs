//! Class initialization, step for step as JVMS 5.5 orders it for many threads.

use std::sync::atomic::Ordering;

use sunda_meta::layout::record;
use sunda_meta::{AccessFlags, ClassId};

use crate::values::NO_CLASS;
use crate::{Class, Env, Global, LoaderId, Object, Result, Throw, Waker};

const IN_INITIALIZER: &str = "java/lang/ExceptionInInitializerError";

#[derive(Default)]
pub(super) enum Initialization {
    #[default]
    Pending,
    Running {
        thread: u64,
        waiting: Vec<Waker>,
    },
    Done,
    /// With a weak handle to the cause of all later errors, if one could be created. The class retains it.
    Failed(Option<Global>),
}

impl Env {
    /// Returns once the class is initialized, or at once if this thread is initializing it.
    #[inline]
    pub fn initialize(&self, class: ClassId) -> Result<()> {
        if self.classes().is_initialized(class) {
            return Ok(());
        }
        self.scope(|| self.initialize_slowly(self.runtime().class(class)))
    }

    fn initialize_slowly(&self, class: &Class) -> Result<()> {
        self.check_stack()?;
        self.runtime().library.check_initialization(class)?;
        self.make_ready(class.id, class.id, "")?;
        self.link(class.id)?;
        self.redirect_invalid_frames();
        loop {
            let mut state = class.lazy.initialization.lock();
            match &mut *state {
                Initialization::Pending => {
                    *state = Initialization::Running { thread: self.id(), waiting: Vec::new() };
                    break;
                }
                Initialization::Running { thread, waiting } if *thread != self.id() => waiting.push(self.waker()),
                Initialization::Running { .. } | Initialization::Done => return Ok(()),
                Initialization::Failed(cause) => {
                    let cause = cause.as_ref().and_then(|cause| self.local(cause));
                    drop(state);
                    let message = format!("Could not initialize class {}", class.java_name());
                    return Err(match cause {
                        Some(cause) => self.throw_with_cause(NO_CLASS, Some(&message), cause),
                        None => Throw::new(NO_CLASS, message),
                    });
                }
            }
            drop(state);
            self.park_until(None, || !matches!(*class.lazy.initialization.lock(), Initialization::Running { .. }))?;
        }

        let run = || self.run_initializers(class);
        let outcome = if class.is_trusted { self.with_reserves(run) } else { run() };
        // The inner error is termination.
        let failure = outcome.err().map(|throw| self.exception(throw));
        let end = match &failure {
            None => {
                self.runtime().classes.metadata.record(class.word, record::INITIALIZED).store(1, Ordering::Release);
                Initialization::Done
            }
            Some(Ok(thrown)) => Initialization::Failed(self.record_failure(class, *thrown).ok()),
            Some(Err(_)) => Initialization::Failed(None),
        };
        if let Initialization::Running { waiting, .. } = std::mem::replace(&mut *class.lazy.initialization.lock(), end)
        {
            waiting.iter().for_each(Waker::wake);
        }
        let Some(thrown) = failure.transpose()? else { return Ok(()) };
        let throw = self.throw(thrown);
        if self.is_thrown(&throw, "java/lang/Error") {
            return Err(throw);
        }
        let wrap = || self.construct(self.boot_class(IN_INITIALIZER)?, "(Ljava/lang/Throwable;)V", &[thrown.into()]);
        Err(self.throw(self.with_spare_stack(wrap)?))
    }

    /// Creates an error with the description and the stack trace of `thrown`, and has `class` retain it.
    ///
    /// It calls no method of `thrown`, since other threads wait for the class.
    fn record_failure(&self, class: &Class, thrown: Object) -> Result<Global> {
        let runtime = self.runtime();
        let read_text = |object, class, name| {
            self.get(object, runtime.classes.find_field(class, name)?).reference().map(|text| self.string(text))
        };
        let throwable = runtime.core().throwable;
        let thread = self.thread_object().zip(runtime.classes.loaded_class(LoaderId::BOOT, "java/lang/Thread"));
        let message = format!(
            "Exception {}{} [in thread \"{}\"]",
            runtime.class(self.class_of(thrown)).java_name(),
            read_text(thrown, throwable, "detailMessage").map(|text| format!(": {text}")).unwrap_or_default(),
            thread.and_then(|(thread, class)| read_text(thread, class, "name")).as_deref().unwrap_or("main"),
        );
        let create = || self.new_exception(self.boot_class(IN_INITIALIZER)?, Some(&message));
        let error = self.with_spare_stack(create)?;
        for field in
            ["backtrace", "depth", "stackTrace"].iter().filter_map(|it| runtime.classes.find_field(throwable, it))
        {
            self.set(error, field, self.get(thrown, field));
        }
        self.retain_with_class(class.id, error).map(|()| self.weak(error))
    }

    fn run_initializers(&self, class: &Class) -> Result<()> {
        let runtime = self.runtime();
        let file = class.file().expect("arrays and primitive types start initialized");
        for (declared, field) in file.fields.iter().zip(&class.fields).filter(|(_, field)| field.is_static()) {
            if let Some(index) = declared.constant_value(&file.pool)? {
                self.set_static(*field, self.resolve_constant(class.id, index)?);
            }
        }
        if !class.is_interface() {
            class.superclass.iter().try_for_each(|&parent| self.initialize(parent))?;
            self.initialize_interfaces(class, &mut Vec::new())?;
        }
        tracing::trace!(target: "sunda::class", name = &*class.name, "initializing");
        if runtime.library.initialize(self, class.id)? {
            return Ok(());
        }
        let Some(initializer) = runtime.classes.own_method(class.id, "<clinit>", "()V") else { return Ok(()) };
        let outcome = self.invoke(initializer, &[]);
        runtime.discard_initializer(initializer);
        outcome.map(drop)
    }

    /// Initializes the superinterfaces that have default methods, each after its own.
    fn initialize_interfaces(&self, class: &Class, seen: &mut Vec<ClassId>) -> Result<()> {
        self.check_stack()?;
        for interface in class.interfaces.iter().map(|&id| self.runtime().class(id)) {
            if seen.contains(&interface.id) {
                continue;
            }
            seen.push(interface.id);
            self.initialize_interfaces(interface, seen)?;
            let Some(file) = interface.file() else { continue };
            if file.methods.iter().any(|method| !method.flags.intersects(AccessFlags::ABSTRACT | AccessFlags::STATIC)) {
                self.initialize(interface.id)?;
            }
        }
        Ok(())
    }
}
