//! One engine's state. Starting it maps memory and touches a few pages; all else happens at first need.

use std::any::Any;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_heap::Heap;
use sunda_meta::{BaselineCompiler, ClassId, MethodId, OptimizingCompiler};

use crate::classes::{CoreClasses, Metadata};
use crate::code::CodeCache;
use crate::compilation::{Broker, Links, PerfFiles};
use crate::execution::Stress;
use crate::objects::RootTables;
use crate::threads::{MonitorTable, Terminator, Thread, ThreadList};
use crate::{Class, ClassTable, Library, Method, Options, Statistics, Throw};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Heap(#[from] sunda_heap::ReserveError),
    #[error("cannot map memory for machine code: {0}")]
    CodeCache(#[from] std::io::Error),
    #[error("cannot write for perf: {0}")]
    Perf(std::io::Error),
    #[error("cannot load the core classes: {0}")]
    CoreClasses(String),
}

pub struct Runtime {
    pub(crate) this: Weak<Runtime>,
    pub(crate) options: Options,
    pub(super) start_time: Instant,
    pub(crate) library: Arc<dyn Library>,
    pub(crate) baseline: Box<dyn BaselineCompiler>,
    pub(crate) optimizer: Box<dyn OptimizingCompiler>,
    pub(crate) classes: ClassTable,
    pub(crate) core: OnceLock<CoreClasses>,
    pub(crate) roots: RootTables,
    /// References to immortal exceptions, by class and message.
    pub(crate) spare_exceptions: Mutex<FxHashMap<(ClassId, Option<String>), u32>>,
    pub(crate) threads: ThreadList<Thread>,
    pub(crate) terminator: Terminator,
    pub(crate) monitors: MonitorTable,
    pub(crate) code: CodeCache,
    pub(crate) links: Mutex<Links>,
    pub(crate) broker: Broker,
    pub(crate) stress: Option<Stress>,
    pub(crate) statistics: Mutex<Statistics>,
    pub(crate) heap: Heap,
}

impl Runtime {
    /// Starts a runtime. Its owner calls [`shut_down`](Self::shut_down) when done with it.
    pub fn new(
        options: Options,
        library: Arc<dyn Library>,
        baseline: Box<dyn BaselineCompiler>,
        optimizer: Box<dyn OptimizingCompiler>,
    ) -> Result<Arc<Self>, StartError> {
        let heap = Heap::new(sunda_heap::Options { max_bytes: options.max_heap_bytes, check: options.check })?;
        let code = CodeCache::new(options.max_code_bytes, heap.get_mappable_bytes(), options.perf)?;
        if options.perf {
            PerfFiles::open().map_err(StartError::Perf)?;
        }
        // SAFETY: the runtime owns both, so the heap's reservation outlives every use of the metadata.
        let metadata = unsafe { Metadata::new(&heap) };
        let binder = library.clone();
        let classes = ClassTable::new(
            metadata,
            Box::new(move |class, name, descriptor| binder.replaces(class, name, descriptor)),
        );
        let runtime = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            options,
            start_time: Instant::now(),
            library,
            baseline,
            optimizer,
            classes,
            core: OnceLock::new(),
            roots: RootTables::default(),
            spare_exceptions: Mutex::default(),
            threads: ThreadList::new(),
            terminator: Terminator::default(),
            monitors: MonitorTable::default(),
            code,
            links: Default::default(),
            broker: Broker::default(),
            stress: options.stress.map(Stress::new),
            statistics: Mutex::default(),
            heap,
        });
        runtime.enter(|env| env.load_core_classes()).map_err(|throw| match throw {
            Throw::New(exception) => StartError::CoreClasses(exception.to_string()),
            _ => StartError::CoreClasses("the class library threw an exception".into()),
        })?;
        Ok(runtime)
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    #[inline]
    pub fn classes(&self) -> &ClassTable {
        &self.classes
    }

    #[inline]
    pub fn class(&self, class: ClassId) -> &Class {
        self.classes.class(class)
    }

    #[inline]
    pub fn method(&self, method: MethodId) -> &Method {
        self.classes.method(method)
    }

    pub fn heap(&self) -> &Heap {
        &self.heap
    }

    /// The library that the runtime was started with, which must be a `T`.
    pub fn library<T: Library>(&self) -> &T {
        (&*self.library as &dyn Any).downcast_ref().expect("the library is of the type that its natives expect")
    }

    /// Gives a native method its body, unless it has one already.
    pub fn implement(&self, method: MethodId, body: crate::Closure) -> bool {
        self.method(method).binding.set(crate::Binding::Closure(body)).is_ok()
    }

    pub fn downgrade(&self) -> std::sync::Weak<Self> {
        self.this.clone()
    }

    pub fn statistics(&self) -> Statistics {
        let freed_code_bytes = self.code.get_freed_bytes();
        Statistics { gc: self.heap.statistics(), freed_code_bytes, ..*self.statistics.lock() }
    }

    pub(crate) fn core(&self) -> &CoreClasses {
        self.core.get().expect("the core classes are loaded at the start")
    }
}
