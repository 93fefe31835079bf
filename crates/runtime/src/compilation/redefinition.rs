//! Making calls run the new version of a redefined class.
//!
//! The slots that were bound to a replaced method move to its replacement. Its frames go on in their own bytecode and
//! constant pool. Optimized code that was compiled from any method of the class is invalidated, and a compilation that
//! overlaps a redefinition is discarded.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering;

use sunda_meta::{ClassId, Fault, KnownClass, MetadataProvider, MethodId};

use crate::classes::Origin;
use crate::code::{Blob, Compiled};
use crate::values::{OUT_OF_MEMORY, STACK_OVERFLOW};
use crate::{Env, Redefinition, Result, Runtime};

thread_local! {
    /// While this thread optimizes in an instrumented runtime: the classes whose bytecode the optimizer has read.
    /// It is empty between compilations, and has no destructor, since Java may run in a thread's other destructors.
    static READ_CLASSES: ManuallyDrop<RefCell<Option<Vec<ClassId>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// The bytecode on which one optimized compilation depends.
pub(super) struct BytecodeDependencies {
    /// The value of `redefinition_count` when the compilation began.
    pub redefinition_count: u64,
    /// Empty unless the runtime is instrumented.
    pub classes: Vec<ClassId>,
}

impl Runtime {
    pub(super) fn record_dependencies<R>(&self, compile: impl FnOnce() -> R) -> (R, BytecodeDependencies) {
        let redefinition_count = self.classes.redefinition_count.load(Ordering::Acquire);
        READ_CLASSES.with(|classes| classes.replace(self.classes.is_instrumented().then(Vec::new)));
        let result = compile();
        let mut classes = READ_CLASSES.with(|classes| classes.take()).unwrap_or_default();
        classes.sort_unstable();
        classes.dedup();
        (result, BytecodeDependencies { redefinition_count, classes })
    }

    pub(super) fn record_bytecode_read(&self, class: ClassId) {
        if self.classes.is_instrumented() {
            READ_CLASSES.with(|classes| classes.borrow_mut().iter_mut().for_each(|classes| classes.push(class)));
        }
    }

    /// Like [`invalidate`](Self::invalidate), but no speculation has failed, so it does not count as a retirement.
    fn invalidate_outdated(&self, blob: &Blob) {
        if !blob.invalid.swap(true, Ordering::AcqRel) {
            let code = &mut *self.method(blob.method).code.lock();
            if self.unlink(code, blob) {
                self.code.retire(blob);
                self.restart_counters(code);
            }
            self.code.has_invalid_frames.store(true, Ordering::Release);
            self.statistics.lock().invalidations += 1;
        }
    }

    /// Sends all calls of `original` to `replacement`, which has no code yet. The world is stopped.
    fn replace_method(&self, original: MethodId, replacement: MethodId) {
        let current = self.method(self.classes.get_current_method(original));
        let slots = std::mem::take(&mut current.code.lock().slots);
        let code = &mut *self.method(replacement).code.lock();
        code.slots = slots;
        self.clear_entry(replacement, code);
        for method in [current, self.method(original)] {
            method.replacement.store(replacement.0, Ordering::Release);
        }
    }
}

impl Env {
    /// Has the library transform all later classes, and allows [`redefine_classes`](Self::redefine_classes).
    pub fn enable_instrumentation(&self) -> Result<()> {
        let runtime = self.runtime();
        if runtime.classes.is_instrumented() {
            return Ok(());
        }
        // These are needed where no transformer can run: by the compilers, or without stack or heap.
        use Fault::{ArrayStore, ClassCast, DivisionByZero, IndexOutOfBounds, NegativeArraySize, NullPointer};
        for fault in [ArrayStore, ClassCast, DivisionByZero, IndexOutOfBounds, NegativeArraySize, NullPointer] {
            runtime.known_class(KnownClass::Fault(fault));
        }
        for name in [STACK_OVERFLOW, OUT_OF_MEMORY, "[Ljava/lang/Object;"] {
            self.boot_class(name)?;
        }
        self.stop_world(|world| {
            let _hierarchy = runtime.classes.hierarchy.lock();
            runtime.classes.is_instrumented.store(true, Ordering::Relaxed);
            runtime.classes.redefinition_count.fetch_add(1, Ordering::Release);
            // The dependencies of earlier code were not recorded.
            let optimized = runtime.code.list_blobs(|blob| matches!(blob.compiled, Compiled::Optimized { .. }));
            optimized.iter().for_each(|blob| runtime.invalidate_outdated(blob));
            self.redirect_invalid_frames_of(world);
        });
        Ok(())
    }

    /// Applies all of `redefinitions` at one safepoint, or none if it throws. The caller holds the classes' mirrors.
    ///
    /// # Safety
    /// The new methods of a trusted class keep what the runtime and the library assume of that class.
    pub unsafe fn redefine_classes(&self, redefinitions: Vec<Redefinition>) -> Result<()> {
        let runtime = self.runtime();
        assert!(runtime.classes.is_instrumented(), "optimized code has no record of its dependencies");
        let (mut classes, mut methods) = (Vec::new(), Vec::new());
        for redefinition in redefinitions {
            let class = redefinition.class;
            let (version, base_bytes) = runtime.classes.add_version(redefinition);
            classes.push((class, version, base_bytes));
            for (index, original) in runtime.classes.declared_methods(class).into_iter().enumerate() {
                if runtime.method(original).origin == Origin::Bytecode {
                    let replacement = runtime.classes.declared_method(version, index);
                    runtime.prepare_to_clear_entry(replacement)?;
                    methods.push((original, replacement));
                }
            }
        }
        self.stop_world(|world| {
            let mut hierarchy = runtime.classes.hierarchy.lock();
            for (class, version, base_bytes) in classes {
                tracing::debug!(target: "sunda::class", name = &*runtime.class(class).name, "redefined");
                runtime.classes.set_current_version(version, base_bytes);
                hierarchy.take_bytecode_dependents(class).for_each(|blob| runtime.invalidate_outdated(&blob));
            }
            methods.into_iter().for_each(|(original, replacement)| runtime.replace_method(original, replacement));
            // A compilation that reads the new count sees every replacement.
            runtime.classes.redefinition_count.fetch_add(1, Ordering::Release);
            self.redirect_invalid_frames_of(world);
        });
        Ok(())
    }
}
