//! What runs in place of a method without bytecode.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use sunda_meta::MethodId;

use crate::{Env, Result, Value};

/// The body of a native method. The receiver, if any, is the first argument.
pub type Native = fn(&Env, &[Value]) -> Result<Value>;

/// Like [`Native`], with state.
pub type Closure = Arc<dyn Fn(&Env, &[Value]) -> Result<Value> + Send + Sync>;

#[derive(Clone)]
pub enum Binding {
    Native(Native),
    /// A fast path, and the native that runs where it declines.
    Leaf(crate::Leaf, Native),
    Linker(crate::Linker, Native),
    Closure(Closure),
    NativeCode(Arc<NativeCode>),
    Downcall(Arc<crate::Downcall>),
    /// Another method, whose arguments are of the same kinds.
    Method(MethodId),
}

/// A C function that implements one native method by JNI.
pub struct NativeCode {
    /// Zero while it is unregistered.
    pub(crate) function: AtomicU64,
    /// The address of the stub that calls it.
    pub(crate) stub: AtomicU64,
}

impl Binding {
    /// # Safety
    /// `function` is a JNI function for the descriptor of the one method that gets this binding.
    pub unsafe fn from_native_code(function: u64) -> Self {
        Self::NativeCode(Arc::new(NativeCode { function: function.into(), stub: 0.into() }))
    }
}
