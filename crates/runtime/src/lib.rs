//! Everything that compiled Java code needs around it: classes, objects, threads, code and the way between tiers.
//!
//! A [`Runtime`] holds one engine's state, and is the compilers' [`Host`](sunda_meta::Host). A thread works in it
//! through its [`Env`]. The class library and both compilers are handed in, behind traits.
//!
//! Two rules hold throughout. Rust code keeps an object across a safepoint only in an [`Object`] or a [`Global`]. And
//! no mutex is held across a safepoint, so a running thread may take any of them without stalling a collection.

mod arch;
mod classes;
mod code;
mod compilation;
mod context;
mod execution;
mod objects;
mod os;
mod threads;
mod values;

pub use arch::x64::{Downcall, Leaf, Linker, UpcallFrame};
pub use classes::{Class, ClassOrigin, ClassSource, ClassTable, Definition, Field, LoaderId, Method, Trust};
pub use classes::{Redefinition, RedefinitionError, SchemaChange, Transformed};
pub use code::{Binding, Closure, Native, NativeCode};
pub use compilation::{Constancy, Statistics, Tier, TierStatistics};
pub use context::{
    BootPolicy, ClassProvider, CompilerHints, DynamicLinker, Env, HeapListener, Library, NativeBinder, Options, Region,
    Runtime, SpecializationPolicy, StartError, ThreadListener,
};
pub use execution::{
    HeldMonitor, NativeEnv, NativeMethodId, QuickCall, Registers, StackFrame, StaticCallee, StoppedWorld,
    ThreadSnapshot, UpcallStub,
};
pub use objects::{Primitive, Quick, RawReference};
pub use os::linux::{Waker, set_native_thread_name};
pub use threads::{Stop, Termination, any_attached_env};
pub use values::{Global, NativeReference, NewException, Object, ReferenceType, Result, Throw, Value};
