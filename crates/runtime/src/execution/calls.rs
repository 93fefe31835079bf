//! Calls from Rust into Java, and from Java into natives.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use smallvec::SmallVec;
use sunda_classfile::descriptor;
use sunda_meta::convention::{INTEGER_ARGUMENTS, Location, Places};
use sunda_meta::layout::{self, record};
use sunda_meta::{ClassId, Kind, MethodId};

use crate::arch::x64::ExitRef;
use crate::arch::x64::stubs::{JavaCall, call_java, call_java_in_registers};
use crate::{Binding, Env, Method, Object, Result, Runtime, Throw, Value};

/// For each general register, its place among the arguments.
const ARGUMENT_OF_REGISTER: [usize; 16] = {
    let (mut places, mut index) = ([0; 16], 0);
    while index < INTEGER_ARGUMENTS.len() {
        places[INTEGER_ARGUMENTS[index] as usize] = index;
        index += 1;
    }
    places
};

/// The arguments of a call from Rust that travel in registers.
#[derive(Default)]
pub struct Registers {
    call: JavaCall,
    places: Places,
}

impl Registers {
    /// Places the next argument, or gives it back if it belongs on the stack.
    #[inline(always)]
    pub fn put(&mut self, kind: Kind, bits: u64) -> Option<u64> {
        match self.places.take(kind) {
            Location::General(register) => self.call.integers[ARGUMENT_OF_REGISTER[usize::from(register)]] = bits,
            Location::Vector(register) => self.call.floats[usize::from(register)] = bits,
            Location::Stack(_) => return Some(bits),
        }
        None
    }
}

/// All that a quick call of a static method reads, each part one load away. It is valid while its runtime is.
#[derive(Clone, Copy, Debug)]
pub struct StaticCallee {
    runtime: *const Runtime,
    entry: Entry,
    is_initialized: *const AtomicU32,
}

// SAFETY: it points to a runtime, which threads share, and to atomics.
unsafe impl Send for StaticCallee {}
// SAFETY: likewise.
unsafe impl Sync for StaticCallee {}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub method: MethodId,
    pub cell: *const AtomicU64,
    pub base: *mut u8,
}

pub enum QuickCall {
    Returned(u64),
    /// The thread must [take](Env::take_thrown) the exception before it does anything else in the runtime.
    Threw,
    /// Nothing ran: the call needs [`Env::call`].
    Declined,
}

impl Runtime {
    #[inline]
    pub(super) fn entry(&self, method: MethodId) -> Entry {
        Entry { method, cell: self.classes.metadata.cell(layout::entry_cell(method)), base: self.heap.base() }
    }

    /// `None` unless the method is static.
    pub fn static_callee(&self, method: MethodId) -> Option<StaticCallee> {
        let info = self.method(method);
        let is_initialized = self.classes.metadata.record(self.class(info.holder).word, record::INITIALIZED);
        info.is_static().then(|| StaticCallee { runtime: self, entry: self.entry(method), is_initialized })
    }
}

impl StaticCallee {
    /// Enters the runtime and calls a method over primitives, with no look-up, handle or fence.
    ///
    /// # Safety
    /// The runtime is alive, the registers hold all the arguments, and neither they nor the result are objects.
    #[inline(always)]
    pub unsafe fn call(&self, registers: &mut Registers, result: Kind) -> QuickCall {
        // SAFETY: the caller's promise.
        unsafe {
            let env = (*self.runtime).attached_env().filter(|_| (*self.is_initialized).load(Ordering::Acquire) != 0);
            let Some(env) = env else { return QuickCall::Declined };
            let Some(earlier) = env.run_if_clear() else { return QuickCall::Declined };
            let outcome = env.enter_java(self.entry, registers, &[], result);
            env.restore_state(earlier);
            outcome.map_or(QuickCall::Threw, QuickCall::Returned)
        }
    }
}

impl Env {
    /// Calls exactly this method, after initializing its class if it is static. The receiver comes first.
    ///
    /// Panics unless the parameters may hold the arguments.
    #[inline]
    pub fn call(&self, method: MethodId, arguments: &[Value]) -> Result<Value> {
        let info = self.runtime().method(method);
        if info.is_static() {
            self.initialize(info.holder)?;
        } else {
            assert!(self.is_instance(arguments[0].object()?, info.holder), "the receiver lacks {}", info.name);
        }
        self.invoke(method, arguments)
    }

    #[inline]
    pub(crate) fn invoke(&self, method: MethodId, arguments: &[Value]) -> Result<Value> {
        self.invoke_entry(self.runtime().method(method), self.runtime().entry(method), arguments)
    }

    #[inline]
    pub(super) fn invoke_entry(&self, info: &Method, entry: Entry, arguments: &[Value]) -> Result<Value> {
        let runtime = self.runtime();
        assert!(self.may_run_java(), "a compiler's question must not run {}", info.name);
        assert_eq!(arguments.len(), usize::from(!info.is_static()) + info.signature.parameters.len(), "{}", info.name);
        let parameters = &arguments[usize::from(!info.is_static())..];
        if parameters.iter().any(|argument| matches!(argument, Value::Reference(Some(_)))) {
            for (declared, argument) in descriptor::parameters(&info.descriptor).zip(parameters) {
                if let &Value::Reference(Some(object)) = argument {
                    self.assert_assignable(object, declared, runtime.class(info.holder).loader);
                }
            }
        }
        self.check_stack()?;
        self.check_termination()?;
        if self.has_access_fault() {
            return self.postpone_access_fault(&|| self.invoke_entry(info, entry, arguments));
        }
        let (mut registers, mut stack) = (Registers::default(), SmallVec::<u64, 4>::new());
        for (kind, &argument) in info.argument_kinds().zip(arguments) {
            stack.extend(registers.put(kind, self.encode(kind, argument)));
        }
        // SAFETY: the arguments are of the method's kinds, and no safepoint has passed since they were encoded.
        match unsafe { self.enter_java(entry, &mut registers, &stack, info.signature.result) } {
            Some(bits) => Ok(self.decode(info.signature.result, bits)),
            None => Err(self.take_thrown()),
        }
    }

    /// Returns the bits of the result, or `None` if the method threw.
    ///
    /// # Safety
    /// The thread is running, and the arguments and the kind of the result are the method's.
    #[inline(always)]
    pub(super) unsafe fn enter_java(
        &self,
        entry: Entry,
        registers: &mut Registers,
        stack: &[u64],
        result: Kind,
    ) -> Option<u64> {
        let call = &mut registers.call;
        (call.stack, call.stack_slots, call.callee) = (stack.as_ptr(), stack.len(), entry.method.0.into());
        // SAFETY: the caller's promise. Only this thread uses the cell, and nothing else is borrowing it.
        unsafe {
            call.target = (*entry.cell).load(Ordering::Acquire);
            if stack.is_empty() {
                call_java_in_registers(self, entry.base, call)
            } else {
                call_java(self, entry.base, call)
            }
            if (*self.transfer.thrown.as_ptr()).is_some() || self.has_access_fault() {
                return None;
            }
        }
        Some(if result.is_floating() { call.floats[0] } else { call.integers[0] })
    }

    /// What the call that gave [`QuickCall::Threw`] threw.
    #[cold]
    pub fn take_thrown(&self) -> Throw {
        let throw = match (self.transfer.thrown.take(), self.check_access_fault()) {
            (None | Some(Throw::New(_) | Throw::Object(_)), Err(fault)) => fault,
            (thrown, _) => thrown.expect("a call has just thrown"),
        };
        if matches!(throw, Throw::Terminated) && self.exit.get().is_null() {
            self.release_monitors();
        }
        throw
    }

    /// Calls the method that the receiver's class selects for this one.
    pub fn call_virtual(&self, method: MethodId, arguments: &[Value]) -> Result<Value> {
        let runtime = self.runtime();
        let receiver = self.class_of(arguments[0].object()?);
        self.call(runtime.classes.select(runtime.classes.virtual_call(method), receiver)?, arguments)
    }

    fn require_method(&self, class: ClassId, name: &str, descriptor: &str) -> Result<MethodId> {
        let runtime = self.runtime();
        runtime.classes.find_method(class, name, descriptor).ok_or_else(|| {
            Throw::new(
                "java/lang/NoSuchMethodError",
                format!("'{}'", runtime.classes.describe_method(class, name, descriptor)),
            )
        })
    }

    /// Calls a static method of a class of the boot loader.
    pub fn call_static(&self, class: &str, name: &str, descriptor: &str, arguments: &[Value]) -> Result<Value> {
        self.call(self.require_method(self.boot_class(class)?, name, descriptor)?, arguments)
    }

    /// Calls a method of the first argument, as its topmost class declares it. A subclass may override that method, but
    /// a static or private one of the same name is not called in its place.
    pub fn call_method(&self, name: &str, descriptor: &str, arguments: &[Value]) -> Result<Value> {
        let (runtime, class) = (self.runtime(), self.class_of(arguments[0].object()?));
        let topmost = runtime
            .classes
            .superclasses(class)
            .filter_map(|it| runtime.classes.own_method(it.id, name, descriptor))
            .last();
        self.call_virtual(topmost.map_or_else(|| self.require_method(class, name, descriptor), Ok)?, arguments)
    }

    pub fn construct(&self, class: ClassId, descriptor: &str, arguments: &[Value]) -> Result<Object> {
        let constructor = self.require_method(class, "<init>", descriptor)?;
        let object = self.new_instance(class)?;
        let all: SmallVec<Value, 8> = std::iter::once(object.into()).chain(arguments.iter().copied()).collect();
        self.invoke(constructor, &all).map(|_| object)
    }

    /// Runs a native on the arguments of an exit, and leaves its result there.
    pub(super) fn call_native(&self, exit: ExitRef, method: MethodId) -> Result<()> {
        let method = self.runtime().method(method);
        let native = |env: &Env, arguments: &[Value]| match method.binding.get() {
            Some(Binding::Native(native) | Binding::Leaf(_, native) | Binding::Linker(_, native)) => {
                native(env, arguments)
            }
            // Unlike the library's natives, a closure may come from safe code.
            Some(Binding::Closure(closure)) => closure(env, arguments).inspect(|result| {
                if let &Value::Reference(Some(object)) = result {
                    let loader = self.runtime().class(method.holder).loader;
                    self.assert_assignable(object, descriptor::result(&method.descriptor), loader);
                }
            }),
            Some(Binding::NativeCode(code)) => self.call_native_stub(method, code, arguments),
            _ => unreachable!("only natives have this entry"),
        };
        // SAFETY: the caller has just put the arguments there.
        let read = |(kind, place): (_, *mut u64)| self.decode(kind, unsafe { place.read() });
        let arguments: SmallVec<Value, 8> = exit.arguments(method).map(read).collect();
        exit.set_native(Some(method.id));
        self.stress_point();
        let outcome = if method.is_synchronized() {
            let monitor = if method.is_static() { self.mirror(method.holder) } else { arguments[0].object()? };
            self.lock(monitor)?;
            let outcome = native(self, &arguments);
            self.unlock(monitor).and(outcome)
        } else {
            native(self, &arguments)
        };
        let kind = method.signature.result;
        let bits = self.encode(kind, outcome?);
        self.check_access_fault()?;
        // SAFETY: the exit is live.
        unsafe { exit.result(kind).write(bits) };
        Ok(())
    }
}
