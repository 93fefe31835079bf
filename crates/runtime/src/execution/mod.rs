//! The two ways across the border of Java code, and what the runtime does to Java's frames, collections included.

mod calls;
mod collection;
mod deoptimization;
mod exceptions;
mod frames;
mod grace_period;
mod held_monitors;
mod linking;
mod native_calls;
mod routines;
mod snapshot;
mod stress;
mod unpaired;
mod unwinding;
mod upcalls;

pub use calls::{QuickCall, Registers, StaticCallee};
pub(crate) use deoptimization::Redirect;
pub use frames::StackFrame;
pub use held_monitors::HeldMonitor;
pub use native_calls::{NativeEnv, NativeMethodId};
pub use snapshot::{StoppedWorld, ThreadSnapshot};
pub(crate) use stress::Stress;
pub(crate) use unpaired::FrameLock;
pub use upcalls::UpcallStub;
