//! How calls reach a method's current code.
//!
//! Entry cells, vtable slots and selector slots start at a stub. The first call through one makes its target callable
//! and *binds* the slot, which from then on follows the target's entry from tier to tier.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use sunda_meta::{ClassId, Dispatch, MethodId, Position, layout};

use crate::arch::x64::native_stubs::{NativeStubOptions, assemble_downcall_stub, assemble_jni_stub};
use crate::arch::x64::stubs;
use crate::arch::x64::trampolines::{assemble_leaf, assemble_linker, assemble_thunk};
use crate::classes::{FreedMetadata, Origin};
use crate::code::MethodCode;
use crate::threads::{BLOCKED, IN_NATIVE_CODE, RUNNING};
use crate::values::OUT_OF_MEMORY;
use crate::{Binding, Env, Method, Result, Runtime, Throw};

impl Runtime {
    pub(super) fn set_entry(&self, code: &mut MethodCode, entry: u64) {
        code.entry = entry;
        self.point_slots(code, entry);
    }

    /// Comes before a method gets optimized code, since retiring that must not fail for want of room.
    pub(super) fn prepare_to_clear_entry(&self, method: MethodId) -> Result<()> {
        let code = &mut *self.method(method).code.lock();
        if code.recompile.is_none() {
            code.recompile = Some(self.write_stub(method, &assemble_thunk(method, stubs::direct_miss()))?);
        }
        Ok(())
    }

    /// Makes the next call compile the method.
    pub(super) fn clear_entry(&self, method: MethodId, code: &mut MethodCode) {
        code.entry = 0;
        self.point_slots(code, code.recompile.unwrap_or_else(|| panic!("{method:?} had no optimized code")));
    }

    pub(super) fn point_slots(&self, code: &MethodCode, address: u64) {
        code.slots.iter().for_each(|&slot| self.classes.metadata.cell(slot).store(address, Ordering::Release));
    }

    /// The method whose code runs for this one, as far as is known.
    pub(crate) fn forwarded(&self, mut method: MethodId) -> MethodId {
        while let Some(&Binding::Method(target)) = self.method(method).binding.get() {
            method = target;
        }
        self.classes.get_current_method(method)
    }

    /// Removes what is about to be freed from a live method's bound slots and profiles. The world is stopped.
    pub(crate) fn purge_method(&self, method: &Method, freed: &FreedMetadata) {
        let code = &mut *method.code.lock();
        code.slots.retain(|slot| !freed.contains(*slot));
        if !code.baseline.is_empty()
            && let Some(body) = self.classes.bytecode(method.id)
        {
            let data = self.classes.metadata.get_words(code.data..code.data + self.baseline.data_bytes(body));
            self.baseline.remove_classes(body, data, &|class_word| freed.contains(class_word));
        }
    }

    /// Makes a slot follow the entry of a method that is callable.
    pub(super) fn bind_slot(&self, slot: u32, method: MethodId) {
        let method = self.forwarded(method);
        let mut code = self.method(method).code.lock();
        // Its code may have been retired just now.
        let address = code.recompile.filter(|_| code.entry == 0).unwrap_or(code.entry);
        // A slot that is bound holds that address already.
        if self.classes.metadata.cell(slot).swap(address, Ordering::AcqRel) != address {
            code.slots.push(slot);
        }
    }
}

impl Env {
    /// Compiles or binds a method if it has no entry, and fills its cell.
    pub(crate) fn make_callable(&self, id: MethodId) -> Result<()> {
        let runtime = self.runtime();
        let method = runtime.method(runtime.classes.get_current_method(id));
        let give_entry =
            || if method.origin == Origin::Bytecode { self.compile_first(method.id) } else { self.bind(method) };
        if method.code.lock().entry == 0 {
            match give_entry() {
                // Code that is retired, or whose class can be unloaded, is freed only by a collection.
                Err(throw) if throw.is_new(OUT_OF_MEMORY) => {
                    self.collect_garbage();
                    give_entry()?;
                }
                outcome => outcome?,
            }
        }
        runtime.bind_slot(layout::entry_cell(id), id);
        Ok(())
    }

    /// A site of `holder` that fails to link throws the same error ever after (JVMS 5.4.3).
    fn link_call_site(&self, holder: ClassId, at: Position) -> Result<Binding> {
        let error = match self.runtime().library.link_call_site(self, at.method, at.bci) {
            Err(throw) if self.is_final_error(&throw) => self.exception(throw)?,
            Err(throw) => return Err(throw),
            Ok(target) => {
                let target_class = self.classes().get_holder(target);
                if target_class.is_mortal {
                    self.retain_with_class(holder, self.mirror(target_class.id))?;
                }
                return Ok(Binding::Method(target));
            }
        };
        // A strong handle would keep `holder` loaded, through the error's stack trace.
        self.retain_with_class(holder, error)?;
        let error = self.weak(error);
        Ok(Binding::Closure(Arc::new(move |env, _| Err(env.throw(env.local(&error).expect("the class retains it"))))))
    }

    fn bind(&self, method: &Method) -> Result<()> {
        let runtime = self.runtime();
        let missing = |error| {
            Throw::new(
                error,
                format!("'{}'", runtime.classes.describe_method(method.holder, &method.name, &method.descriptor)),
            )
        };
        if method.binding.get().is_none() {
            let binding = self.scope(|| match method.origin {
                Origin::CallSite(at) => self.link_call_site(method.holder, at),
                Origin::Library => {
                    runtime.library.bind(self, method.id)?.ok_or_else(|| missing("java/lang/UnsatisfiedLinkError"))
                }
                _ => Err(missing("java/lang/AbstractMethodError")),
            })?;
            if let Binding::Method(target) = binding {
                let target = runtime.method(target);
                let kinds = |method: &Method| method.argument_kinds().map(|kind| kind.stack_kind()).collect::<Vec<_>>();
                assert_eq!(kinds(method), kinds(target), "{} cannot stand for {}", target.name, method.name);
                self.initialize(target.holder)?;
            }
            method.binding.get_or_init(|| binding);
        }
        let stub = match method.binding.get().expect("it was just bound") {
            &Binding::Method(target) => return self.make_callable(target),
            &Binding::Leaf(leaf, _) => assemble_leaf(method.id, method, runtime.options.cpu, leaf),
            Binding::Linker(linker, _) => assemble_linker(method.id, method, runtime.options.cpu, linker),
            Binding::NativeCode(code) => {
                let (mirror, options) = (runtime.class(method.holder).mirror, self.get_native_stub_options());
                let stub = assemble_jni_stub(method.id, method, &code.function, mirror, &options);
                let stub = runtime.write_stub(method.id, &stub)?;
                code.stub.store(stub, Ordering::Release);
                if !method.is_synchronized() {
                    runtime.set_entry(&mut method.code.lock(), stub);
                    return Ok(());
                }
                assemble_thunk(method.id, stubs::native_call())
            }
            Binding::Downcall(downcall) => {
                assemble_downcall_stub(method.id, method, downcall, &self.get_native_stub_options())
            }
            Binding::Native(_) | Binding::Closure(_) => assemble_thunk(method.id, stubs::native_call()),
        };
        let entry = runtime.write_stub(method.id, &stub)?;
        runtime.set_entry(&mut method.code.lock(), entry);
        Ok(())
    }

    fn get_native_stub_options(&self) -> NativeStubOptions {
        let has_membarrier = self.runtime().threads.has_membarrier;
        let states = [if has_membarrier { IN_NATIVE_CODE } else { BLOCKED }, RUNNING];
        NativeStubOptions { cpu: self.runtime().options.cpu, states, needs_fence: !has_membarrier }
    }

    /// Lets later calls with this selector and receiver reach their target, which it returns.
    pub(crate) fn fill_selector_slot(&self, selector: u32, receiver: ClassId) -> Result<MethodId> {
        let runtime = self.runtime();
        let target = runtime.classes.select(runtime.classes.dispatcher.call_of(selector), receiver)?;
        self.make_callable(target)?;
        runtime.classes.add_selector_slot(selector, receiver, |slot| runtime.bind_slot(slot, target))?;
        Ok(target)
    }

    /// Binds the receiver's slot for a resolved method, and returns the method that it selects.
    pub(crate) fn fill_vtable_slot(&self, resolved: MethodId, receiver: ClassId) -> Result<MethodId> {
        let runtime = self.runtime();
        let call = runtime.classes.virtual_call(resolved);
        let Dispatch::Virtual { offset } = call.dispatch else { unreachable!("the call came through a vtable") };
        let target = runtime.classes.select(call, receiver)?;
        self.make_callable(target)?;
        runtime.bind_slot(runtime.class(receiver).word + offset, target);
        Ok(target)
    }
}
