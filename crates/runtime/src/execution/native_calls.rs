//! Calls between Java and native code, and the pending exception of JNI.

use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use smallvec::SmallVec;
use sunda_meta::convention::RAX;
use sunda_meta::layout::{array, object};
use sunda_meta::{Kind, MethodId};

use super::calls::{Entry, Registers};
use crate::arch::x64::ExitRef;
use crate::values::NULL_POINTER;
use crate::{Binding, Downcall, Env, Method, NativeCode, NativeReference, Object, Result, Runtime, Throw, Value};

/// A shorter array counts as movable, which saves the lock that finding out takes.
const MIN_LARGE_ARRAY_LENGTH: u32 = 512;

/// JNI's `JNIEnv*`. In an `Option`, `None` is the null pointer.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct NativeEnv(NonNull<*const ()>);

impl NativeEnv {
    /// What [`NativeBinder::get_native_interface`](crate::NativeBinder::get_native_interface) returned.
    ///
    /// # Safety
    /// Its thread is still attached.
    #[inline]
    pub unsafe fn get_interface(self) -> *const () {
        // SAFETY: the caller's promise.
        unsafe { self.0.read() }
    }

    /// Runs `work` inside the runtime, in a scope of its own.
    ///
    /// # Safety
    /// It is the calling thread's, and that thread is in native code.
    #[inline(always)]
    pub unsafe fn enter<R>(self, work: impl FnOnce(&Env) -> R) -> R {
        // SAFETY: the pointer is that of a field of the thread's `Env`.
        let env = unsafe { self.0.byte_sub(offset_of!(Env, native)).cast::<Env>().as_ref() };
        env.run_from_native(|| env.run_in_scope(|| work(env)))
    }
}

/// JNI's `jmethodID`: a method's id, and above it the link for a virtual call. It is valid while the class is loaded.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct NativeMethodId(u64);

impl NativeMethodId {
    pub fn get_method(self) -> MethodId {
        MethodId(self.0 as u32)
    }
}

impl Runtime {
    pub fn create_native_method_id(&self, method: MethodId) -> Result<NativeMethodId> {
        let link = self.link_to(self.classes.virtual_call(method))?;
        Ok(NativeMethodId(u64::from(link) << 32 | u64::from(method.0)))
    }

    /// Gives a native method that has never been called its body.
    ///
    /// # Safety
    /// `downcall` suits the method's parameters, and its callers pass only addresses that suit the function.
    pub unsafe fn implement_downcall(&self, method: MethodId, downcall: Downcall) {
        self.method(method).binding.get_or_init(|| Binding::Downcall(downcall.into()));
    }

    /// Makes a native method call `function`, or look its function up again if that is zero. A method that Rust
    /// implements stays as it is.
    ///
    /// # Safety
    /// `function` is zero, or a JNI function for the method's descriptor.
    pub unsafe fn register_native(&self, method: MethodId, function: u64) {
        let binding = &self.method(method).binding;
        if function != 0 {
            // SAFETY: the caller's promise.
            binding.get_or_init(|| unsafe { Binding::from_native_code(function) });
        }
        if let Some(Binding::NativeCode(code)) = binding.get() {
            code.function.store(function, Release);
        }
    }
}

impl Env {
    pub fn get_native_env(&self) -> NativeEnv {
        // SAFETY: the field is inside the `Env`.
        NativeEnv(unsafe { NonNull::from_ref(self).byte_add(offset_of!(Env, native)) }.cast())
    }

    /// Whether the thread has no Java frame.
    pub fn is_at_top_level(&self) -> bool {
        self.exit.get().is_null()
    }

    #[inline]
    pub fn take_pending_exception(&self) -> Option<Throw> {
        self.native.pending.take()
    }

    /// Sets what the current native call throws when it returns.
    #[cold]
    pub fn set_pending_exception(&self, throw: Throw) {
        self.require_local_frame();
        self.native.pending.set(Some(throw));
    }

    /// Under stress, collects or deoptimizes at random, as on entry to a native.
    #[inline]
    pub fn stress_native_call(&self) {
        if self.runtime().stress.is_some() && self.native.critical_count.get() == 0 && !self.is_at_top_level() {
            self.stress_point();
        }
    }

    /// Runs native code from Rust, as the stub of a native method does. An exception that it leaves pending is the error.
    ///
    /// # Safety
    /// `work` uses this thread's `Env` only through its [`NativeEnv`].
    pub unsafe fn call_native_code<R>(&self, work: impl FnOnce() -> R) -> Result<R> {
        // SAFETY: the caller's promise.
        let result = unsafe { self.blocking_unchecked(work) };
        self.end_native_call().map(|()| result)
    }

    #[inline]
    fn end_native_call(&self) -> Result<()> {
        self.release_local_frames();
        self.native.critical_count.set(0);
        self.take_pending_exception().map_or(Ok(()), Err)
    }

    /// The slow path of a native call's stub. Returns zero if the call throws the pending exception.
    ///
    /// # Safety
    /// The stub's exit is the newest, and has the result in the slot of `rax`.
    pub(crate) unsafe extern "C" fn complete_native_call(&self, returns_reference: bool) -> u32 {
        let exit = ExitRef(self.exit.get());
        self.native.critical_count.set(0);
        let polled = self.poll();
        // Beside an exception the result is undefined.
        let pending = self.take_pending_exception();
        if returns_reference && pending.is_none() {
            // SAFETY: the function returned a `jobject`.
            let result = unsafe { NativeReference::from_bits(exit.register(RAX) as usize) };
            exit.set_register(RAX, self.read_native_reference(result).into());
        }
        self.release_local_frames();
        let Some(throw) = polled.err().or(pending) else { return 1 };
        self.native.pending.set(Some(throw));
        0
    }

    /// Calls a method's stub from Rust: after taking its monitor, or after its function has been unregistered.
    pub(super) fn call_native_stub(&self, method: &Method, code: &NativeCode, arguments: &[Value]) -> Result<Value> {
        if code.function.load(Acquire) == 0
            && let Some(Binding::NativeCode(found)) = self.runtime().library.bind(self, method.id)?
        {
            code.function.store(found.function.load(Relaxed), Release);
        }
        // The stub's exit stands for the method in stack traces.
        ExitRef(self.exit.get()).set_native(None);
        self.invoke_entry(method, Entry { cell: &code.stub, ..self.runtime().entry(method.id) }, arguments)
    }

    /// Calls a method whose class is initialized, without checking the classes of its arguments. `next_argument` returns
    /// the bits of each parameter as C has them.
    ///
    /// # Safety
    /// `receiver` and each `jobject` among the arguments is valid, and of the declared type.
    #[inline]
    pub unsafe fn call_from_native(
        &self,
        id: NativeMethodId,
        is_virtual: bool,
        receiver: Option<Object>,
        mut next_argument: impl FnMut(Kind) -> u64,
    ) -> Result<Value> {
        let runtime = self.runtime();
        let method = runtime.method(id.get_method());
        self.check_stack()?;
        self.check_termination()?;
        let (mut registers, mut stack) = (Registers::default(), SmallVec::<u64, 4>::new());
        let mut entry = runtime.entry(method.id);
        if !method.is_static() {
            let receiver = receiver.ok_or_else(|| Throw::bare(NULL_POINTER))?;
            registers.put(Kind::Reference, self.reference(Some(receiver)).into());
            if is_virtual {
                let (metadata, link) = (&runtime.classes.metadata, (id.0 >> 32) as u32);
                let [callee, offset, mask] = [0, 4, 8].map(|field| metadata.word(link + field).load(Relaxed));
                let class_word = self.word_at(receiver, object::CLASS as u32).load(Relaxed);
                (entry.method, entry.cell) = (MethodId(callee), metadata.cell((class_word & mask) + offset));
            }
        }
        for &kind in method.signature.parameters.iter() {
            let bits = match (kind, next_argument(kind)) {
                (Kind::Reference, bits) => {
                    // SAFETY: the caller's promise.
                    self.read_native_reference(unsafe { NativeReference::from_bits(bits as usize) }).into()
                }
                (Kind::Boolean, bits) => (bits as u8 != 0).into(),
                (_, bits) => self.encode(kind, self.decode(kind, bits)),
            };
            if let Some(bits) = registers.put(kind, bits) {
                stack.push(bits);
            }
        }
        // SAFETY: the arguments are of the method's kinds, and no safepoint has passed since they were read.
        match unsafe { self.enter_java(entry, &mut registers, &stack, method.signature.result) } {
            Some(bits) => Ok(self.decode(method.signature.result, bits)),
            None => Err(self.take_thrown()),
        }
    }

    /// The length of an array, without the look-up of its class.
    ///
    /// # Safety
    /// The object is an array.
    #[inline]
    pub unsafe fn read_array_length(&self, array: Object) -> u32 {
        self.word_at(array, array::LENGTH as u32).load(Relaxed)
    }

    /// Whether native code may keep the address of an array while other threads collect.
    #[inline]
    unsafe fn is_immovable(&self, array: Object) -> bool {
        // SAFETY: the callers' promise.
        let length = unsafe { self.read_array_length(array) };
        length >= MIN_LARGE_ARRAY_LENGTH && self.runtime().heap.is_fixed(self.reference(Some(array)))
    }

    /// The address of an array's elements, which is valid until [`end_critical_access`](Self::end_critical_access). If
    /// the array can move, collections wait until then.
    ///
    /// # Safety
    /// The object is an array.
    #[inline]
    pub unsafe fn begin_critical_access(&self, array: Object) -> *mut u8 {
        // SAFETY: the caller's promise.
        if !unsafe { self.is_immovable(array) } {
            self.require_local_frame();
            self.native.critical_count.update(|count| count + 1);
        }
        self.address(array).wrapping_add(array::ELEMENTS as usize)
    }

    /// # Safety
    /// The object is an array, and the address of its elements is not used again.
    #[inline]
    pub unsafe fn end_critical_access(&self, array: Object) {
        // SAFETY: the caller's promise.
        if self.native.critical_count.get() > 0 && !unsafe { self.is_immovable(array) } {
            self.native.critical_count.update(|count| count - 1);
        }
    }

    /// Keeps the thread attached while the destructors of its native code run.
    pub fn attach_native_thread(&self) {
        self.native.is_attached.set(true);
    }

    /// Frees the local references and the monitors of a thread without Java frames. The error is its pending exception.
    pub fn detach_native_thread(&self) -> Result<()> {
        assert!(self.is_at_top_level(), "a thread with Java frames cannot detach");
        self.native.is_attached.set(false);
        self.release_monitors();
        self.end_native_call()
    }
}
