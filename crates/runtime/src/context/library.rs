//! What the runtime asks of the class library, as one trait for each role.

use std::any::Any;

use sunda_meta::{ClassId, MethodId};

use crate::{Binding, Class, ClassSource, Definition, Env, LoaderId, Object, Result, Runtime, Transformed, Value};

/// A class library in all its roles.
///
/// # Safety
/// The runtime checks nothing that it says. Its trusted classes are type-safe, its bindings suit their methods, and its
/// Java code lets nobody break what the compilers assume.
pub unsafe trait Library:
    ClassProvider
    + BootPolicy
    + NativeBinder
    + DynamicLinker
    + CompilerHints
    + SpecializationPolicy
    + ThreadListener
    + HeapListener
    + Any
    + Send
    + Sync
{
}

/// Finds classes, and knows their loaders and modules.
pub trait ClassProvider {
    /// The bytes of a class that a built-in loader sees. Runs no Java code.
    fn find_class(&self, env: &Env, loader: LoaderId, name: &str) -> Result<Option<ClassSource<'_>>>;

    /// Asks a loader's Java code for a class: a built-in one only after [`find_class`](Self::find_class) found none.
    fn load_class(&self, env: &Env, loader: LoaderId, name: &str) -> Result<Option<ClassId>>;

    /// Passes the class file of a class that is not hidden to the agents. Called only in an instrumented runtime.
    fn transform_class(
        &self,
        env: &Env,
        loader: LoaderId,
        bytes: &[u8],
        definition: Definition<'_>,
    ) -> Result<Transformed>;

    /// The names and descriptors of instance fields to add to a class of the boot loader.
    fn hidden_fields(&self, class: &str) -> &'static [(&'static str, &'static str)];

    /// Fills in the mirror of a class that no other thread can see yet. Must not allocate, load or run Java code.
    fn class_created(&self, env: &Env, class: ClassId);

    /// The message of a `NoSuchFieldError` for a field of `class`.
    fn describe_missing_field(&self, class: &Class, name: &str, descriptor: &str) -> String;

    /// What an error adds when this class lacks a member.
    fn explain_absence(&self, class: &Class) -> &'static str;

    /// Returns the reason why modules keep `user` from the public `class`, if they do. `user` may not be defined yet.
    fn explain_module_denial(&self, env: &Env, user: &Class, class: &Class) -> Result<Option<String>>;

    /// What a `ClassCastException` adds about two classes: ` (A and B are in unnamed module of loader 'app')`.
    fn describe_places(&self, env: &Env, first: ClassId, second: ClassId) -> String;
}

/// Decides what must be set up before a class or a member is used.
pub trait BootPolicy {
    /// Boots all of the library, unless it is booted or this thread is booting it.
    fn boot(&self, env: &Env) -> Result<()>;

    /// Whether `user` may use a member of `class` without [`prepare`](Self::prepare). For `new` the name is empty.
    fn is_ready(&self, runtime: &Runtime, user: ClassId, class: ClassId, member: &str) -> bool;

    /// Boots as much of the library as the member needs. A field that is still not ready may be used this once.
    fn prepare(&self, env: &Env, user: ClassId, class: ClassId, member: &str) -> Result<()>;

    /// Called before each attempt to initialize `class`. An error is thrown as it is, and leaves it uninitialized.
    fn check_initialization(&self, class: &Class) -> Result<()>;

    /// Called just before a class's `<clinit>` would run, which it does not if the answer is `true`.
    fn initialize(&self, env: &Env, class: ClassId) -> Result<bool>;
}

/// Gives the methods without bytecode their bodies.
pub trait NativeBinder {
    /// Asked at the first call of a method that is native or [replaced](Self::replaces).
    fn bind(&self, env: &Env, method: MethodId) -> Result<Option<Binding>>;

    /// The table of JNI functions, which is static.
    fn get_native_interface(&self) -> *const ();

    /// Whether to ignore the bytecode of this method of a trusted class.
    fn replaces(&self, class: &str, name: &str, descriptor: &str) -> bool;
}

/// Links what only `java.lang.invoke` can.
pub trait DynamicLinker {
    /// The method that an `invokedynamic` or a signature-polymorphic call runs. Its arguments are of the site's kinds.
    fn link_call_site(&self, env: &Env, caller: MethodId, bci: u32) -> Result<MethodId>;

    /// The value of a method type, method handle or dynamic constant. `class` may be a [version](crate::Method::version).
    fn link_constant(&self, env: &Env, class: ClassId, pool_index: u16) -> Result<Value>;
}

/// Tells the optimizer what it may assume of the library.
pub trait CompilerHints {
    /// Of a field of this object, or of a static one. Must not run Java code.
    fn constancy(&self, env: &Env, field: crate::Field, object: Option<Object>) -> crate::Constancy;

    /// Whether a method must be inlined, or must not be.
    fn inlining_hint(&self, runtime: &Runtime, method: MethodId) -> Option<bool>;
}

/// Tells the partial evaluator what it may fold.
pub trait SpecializationPolicy {
    /// See [`SpecializationProvider::likeness`](sunda_meta::SpecializationProvider::likeness).
    fn likeness(&self, env: &Env, class: ClassId) -> sunda_meta::Likeness;

    /// Whether nothing writes the elements of the array in this final field, and if so whether that is also true of the
    /// arrays in it.
    fn frozen_array(&self, env: &Env, field: crate::Field) -> Option<bool>;
}

/// Follows what happens to threads.
pub trait ThreadListener {
    /// Whether the runtime can go on after a [`Stop`](crate::Stop) has dropped a frame of this method.
    fn may_abandon(&self, runtime: &Runtime, method: MethodId) -> bool;

    /// `thread` starts or stops waiting to enter a monitor. Must not run Java code, allocate or use a monitor.
    fn thread_blocked(&self, env: &Env, thread: Object, blocked: bool);

    /// The thread is about to leave the runtime for good. Must not run Java code.
    fn thread_detached(&self, env: &Env);

    /// The runtime is about to throw `StackOverflowError` or `OutOfMemoryError`. Must not run Java code or allocate.
    fn report_exhaustion(&self, env: &Env, message: Option<&str>);

    /// The error for a [reported](Env::report_access_fault) fault is about to be thrown. Must not run Java code.
    fn end_access_fault(&self);
}

/// Follows the life of objects and classes.
pub trait HeapListener {
    /// `Object.<init>` has run on an object whose class has a finalizer.
    fn register_finalizer(&self, env: &Env, object: Object) -> Result<()>;

    /// A collection has left something for [`Env::take_cleared_references`]. Must not run Java code.
    fn references_cleared(&self, runtime: &Runtime);

    /// A young or a full collection has ended. The world is stopped.
    fn report_collection(&self, record: &sunda_heap::CollectionRecord);

    /// The ids of each class that [is unloaded](Class::is_unloaded), and of its methods, are about to be reused. The
    /// world is stopped.
    fn forget_classes(&self, runtime: &Runtime);

    /// The id of a dead loader is about to be reused. The world is stopped.
    fn forget_loader(&self, loader: LoaderId);
}
