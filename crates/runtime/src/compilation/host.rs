//! The runtime as compilers see it. A question enters the runtime with a short [`Reach`], so it runs no Java code.

use sunda_bytecode::Instruction;
use sunda_meta::{
    AccessFlags, CallInfo, Captured, ClassId, ClassInfo, CompilationPolicy, Constant, ConstantProvider, Dispatch,
    Effort, Fault, FieldInfo, Host, Kind, KnownClass, MetadataProvider, MethodBody, MethodId, MethodInfo,
    MethodProfile, ObjectId, ObjectInfo, Position, ProfileProvider, Reason, ResolutionProvider, SpecializationProvider,
};

use crate::classes::Reach;
use crate::{Env, Field, Result, Runtime};

impl Runtime {
    fn ask<T>(&self, effort: Effort, question: impl FnOnce(&Env) -> Result<T>) -> Option<T> {
        let reach = if effort == Effort::Load { Reach::BuiltIn } else { Reach::Loaded };
        self.enter(|env| env.with_reach(reach, || question(env).ok()))
    }

    fn field_info(&self, field: Field) -> FieldInfo<'_> {
        let (name, descriptor) = self.class(field.holder).field_name_and_type(field.index);
        FieldInfo { holder: field.holder, name, descriptor, kind: field.kind, flags: field.flags, offset: field.offset }
    }

    /// A direct call names what its method is bound to, so that it can be inlined.
    fn see_through(&self, call: CallInfo) -> CallInfo {
        let target = self.forwarded(call.method);
        let is_initialized = |method| self.classes.is_initialized(self.method(method).holder);
        match call.dispatch == Dispatch::Direct && is_initialized(call.method) && is_initialized(target) {
            true => CallInfo { method: target, ..call },
            false if call.dispatch == Dispatch::Direct => {
                CallInfo { method: self.classes.get_current_method(call.method), ..call }
            }
            false => call,
        }
    }
}

fn exception_class(fault: Fault) -> &'static str {
    match fault {
        Fault::NullPointer => "java/lang/NullPointerException",
        Fault::IndexOutOfBounds => "java/lang/ArrayIndexOutOfBoundsException",
        Fault::DivisionByZero => "java/lang/ArithmeticException",
        Fault::ClassCast => "java/lang/ClassCastException",
        Fault::ArrayStore => "java/lang/ArrayStoreException",
        Fault::NegativeArraySize => "java/lang/NegativeArraySizeException",
    }
}

impl MetadataProvider for Runtime {
    fn class(&self, class: ClassId) -> &ClassInfo {
        Runtime::class(self, class)
    }

    fn method(&self, method: MethodId) -> &MethodInfo {
        Runtime::method(self, method)
    }

    fn body(&self, method: MethodId) -> Option<MethodBody<'_>> {
        let holder = Runtime::class(self, Runtime::method(self, method).holder);
        if !holder.is_trusted && !holder.is_verified() {
            self.ask(Effort::Load, |env| env.link(holder.id))?;
        }
        self.record_bytecode_read(holder.id);
        self.classes.bytecode(method)
    }

    fn known_class(&self, class: KnownClass) -> ClassId {
        let loaded = match class {
            KnownClass::Object => Some(self.core().object),
            KnownClass::Class => Some(self.core().class),
            KnownClass::Throwable => Some(self.core().throwable),
            KnownClass::PrimitiveArray(kind) => {
                self.ask(Effort::Load, |env| env.array_class(env.primitive_class(kind)))
            }
            KnownClass::Fault(fault) => self.ask(Effort::Load, |env| env.boot_class(exception_class(fault))),
        };
        loaded.unwrap_or_else(|| panic!("the class library lacks {class:?}"))
    }

    fn is_subtype(&self, sub: ClassId, sup: ClassId) -> bool {
        self.classes.is_subtype(sub, sup)
    }

    fn is_initialized(&self, class: ClassId) -> bool {
        self.classes.is_initialized(class)
    }

    fn declared_class(&self, context: ClassId, descriptor: &str) -> Option<ClassId> {
        let loader = Runtime::class(self, context).loader;
        let name = descriptor.starts_with(['L', '[']).then(|| sunda_classfile::descriptor::class_name(descriptor))?;
        self.ask(Effort::Loaded, |env| env.find_class(loader, name))?
    }

    fn instance_fields(&self, class: ClassId) -> Vec<(u32, Kind)> {
        self.classes.instance_fields(class).iter().map(|field| (field.offset, field.kind)).collect()
    }

    fn cloned_fields(&self, class: ClassId) -> Option<Vec<FieldInfo<'_>>> {
        let info = Runtime::class(self, class);
        let is_cloneable = self.classes.all_interfaces(class).any(|it| it.is_boot_class("java/lang/Cloneable"));
        let is_concrete = !info.flags.intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE);
        (is_cloneable && is_concrete && !info.has_finalizer() && self.classes.is_initialized(class))
            .then(|| self.classes.instance_fields(class).into_iter().map(|field| self.field_info(field)).collect())
    }

    fn pairs_monitors(&self, method: MethodId) -> bool {
        Runtime::class(self, Runtime::method(self, method).holder).is_trusted
            || self.body(method).is_none_or(|body| sunda_bytecode::pairs_monitors(body.code, body.pool))
    }

    fn inlining_hint(&self, method: MethodId) -> Option<bool> {
        self.library.inlining_hint(self, method)
    }

    fn source_file(&self, class: ClassId) -> Option<&str> {
        Runtime::class(self, class).file()?.source_file().ok()?
    }
}

impl ResolutionProvider for Runtime {
    fn resolve_class(&self, method: MethodId, bci: u32, effort: Effort) -> Option<ClassId> {
        self.ask(effort, |env| env.resolve_class_site(Position { method, bci }))
    }

    fn resolve_catch(&self, method: MethodId, pool_index: u16, effort: Effort) -> Option<ClassId> {
        self.ask(effort, |env| env.resolve_class(Runtime::method(self, method).version, pool_index))
    }

    fn resolve_field(&self, method: MethodId, bci: u32, effort: Effort) -> Option<FieldInfo<'_>> {
        let field = self.ask(effort, |env| env.resolve_field_site(Position { method, bci }))?;
        let info = self.field_info(field);
        // Any safepoint may clear a referent, so each read of one must stay where it is.
        let is_weak_read = info.name == "referent"
            && Runtime::class(self, field.holder).is_boot_class("java/lang/ref/Reference")
            && matches!(self.classes.instruction(Position { method, bci }), Instruction::GetField(_));
        Some(if is_weak_read { FieldInfo { flags: info.flags | AccessFlags::VOLATILE, ..info } } else { info })
    }

    fn resolve_call(&self, method: MethodId, bci: u32, effort: Effort) -> Option<CallInfo> {
        self.ask(effort, |env| env.resolve_call_site(Position { method, bci })).map(|call| self.see_through(call))
    }

    fn resolve_constant(&self, method: MethodId, bci: u32, effort: Effort) -> Option<Constant> {
        let Instruction::LoadConstant(index) = self.classes.instruction(Position { method, bci }) else {
            return None;
        };
        self.ask(effort, |env| env.resolve_loadable(Runtime::method(self, method).version, index))
    }

    fn select(&self, call: CallInfo, receiver: ClassId) -> Option<MethodId> {
        let fits = self.classes.is_subtype(receiver, Runtime::method(self, call.method).holder);
        (fits || call.dispatch == Dispatch::Direct).then(|| self.classes.select(call, receiver).ok())?
    }

    fn unique_target(&self, call: CallInfo, receiver: ClassId) -> Option<MethodId> {
        self.enter(|env| {
            let target = self.classes.hierarchy.lock().unique_target(self, call, receiver);
            target.inspect(|&target| env.pin_class(self.classes.get_holder(target).id))
        })
    }
}

impl ConstantProvider for Runtime {
    fn static_value(&self, field: &FieldInfo<'_>) -> Option<Constant> {
        self.ask(Effort::Loaded, |env| env.fold_field(None, field))?
    }

    fn field_value(&self, object: Constant, field: &FieldInfo<'_>) -> Option<Constant> {
        self.ask(Effort::Loaded, |env| env.fold_field(Some(object), field))?
    }

    fn element_value(&self, array: ObjectId, index: i32) -> Option<Constant> {
        self.ask(Effort::Loaded, |env| env.fold_element(array, index))?
    }

    fn linked_call(&self, linker: MethodId, argument: &dyn Fn(usize) -> Option<Constant>) -> Option<CallInfo> {
        matches!(Runtime::method(self, linker).binding.get()?, crate::Binding::Linker(..)).then_some(())?;
        self.ask(Effort::Loaded, |env| Ok(env.fold_linker(linker, argument)))?.map(|call| self.see_through(call))
    }

    fn object(&self, object: ObjectId) -> ObjectInfo {
        self.enter(|env| {
            let object = env.constant_value(Constant::Object(object)).reference().expect("its owner is pinned");
            let class = env.class_of(object);
            let array_length = Runtime::class(self, class).is_array().then(|| env.array_length(object) as i32);
            ObjectInfo { class, array_length }
        })
    }

    fn are_same(&self, first: ObjectId, second: ObjectId) -> bool {
        self.enter(|env| {
            let [first, second] = [first, second].map(|id| env.constant_value(Constant::Object(id)).reference());
            env.same(first, second)
        })
    }
}

impl ProfileProvider for Runtime {
    fn profile(&self, method: MethodId) -> Option<MethodProfile> {
        self.enter(|env| env.read_profile(method))
    }

    fn failures(&self, method: MethodId) -> Vec<(u32, Reason)> {
        Runtime::method(self, method).code.lock().failures.clone()
    }

    fn code_bytes(&self, method: MethodId) -> Option<u32> {
        self.optimized_bytes(method)
    }
}

impl SpecializationProvider for Runtime {
    fn staging(&self, method: MethodId) -> Option<CompilationPolicy> {
        self.staged(method)
    }

    fn template(&self, class: ClassId) -> Option<Constant> {
        let field = *Runtime::class(self, class).fields.first()?;
        self.ask(Effort::Loaded, |env| env.constant(class, env.get_static(field)))
    }

    fn likeness(&self, class: ClassId) -> sunda_meta::Likeness {
        self.enter(|env| self.library.likeness(env, class))
    }

    fn captured_field(&self, object: Option<Constant>, field: &FieldInfo<'_>) -> Option<Captured> {
        self.ask(Effort::Loaded, |env| env.capture_field(object, field))?
    }

    fn captured_element(&self, array: ObjectId, index: u32) -> Option<Constant> {
        self.ask(Effort::Loaded, |env| env.capture_element(array, index as usize))?
    }
}

impl Host for Runtime {
    fn barrier_set(&self) -> &dyn sunda_meta::BarrierSet {
        &sunda_heap::CardTableBarrierSet
    }

    fn is_cancelled(&self) -> bool {
        self.termination().is_some()
    }
}
