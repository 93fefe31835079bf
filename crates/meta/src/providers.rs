//! What a compiler may query of the runtime, as one trait for each role, like the providers of JVMCI.
//!
//! A query never runs Java code, initializes a class, throws or collects, and may come from any thread. Where the
//! answer would need one of those, it is `None`, and the instruction is left to execution. So a method that defaults to
//! `None` is correct without an implementation.

use crate::{
    BarrierSet, CallInfo, Captured, ClassId, ClassInfo, CompilationPolicy, Constant, Effort, FieldInfo, Kind,
    KnownClass, Likeness, MethodBody, MethodId, MethodInfo, MethodProfile, ObjectId, ObjectInfo, Reason,
};

/// Classes and methods that are loaded, by their ids.
pub trait MetadataProvider {
    fn class(&self, class: ClassId) -> &ClassInfo;
    fn method(&self, method: MethodId) -> &MethodInfo;
    /// `None` for abstract and native methods, and for those of a class that is not verified and cannot be now.
    fn body(&self, method: MethodId) -> Option<MethodBody<'_>>;
    fn known_class(&self, class: KnownClass) -> ClassId;
    fn is_subtype(&self, sub: ClassId, sup: ClassId) -> bool;
    fn is_initialized(&self, class: ClassId) -> bool;
    /// The class of a field descriptor as `context` sees it, if it is loaded.
    fn declared_class(&self, context: ClassId, descriptor: &str) -> Option<ClassId>;
    /// The offset and kind of each field of an instance, inherited and hidden ones included.
    fn instance_fields(&self, class: ClassId) -> Vec<(u32, Kind)>;
    /// The fields that `Object.clone` copies, if the class is `Cloneable`, concrete, initialized and without a finalizer.
    fn cloned_fields(&self, class: ClassId) -> Option<Vec<FieldInfo<'_>>>;
    /// Whether a method is known to release just the locks that it takes. If not, only baseline code may run it.
    fn pairs_monitors(&self, method: MethodId) -> bool;
    /// Whether the library says that a method must be inlined, or must not be.
    fn inlining_hint(&self, method: MethodId) -> Option<bool>;
    /// The name that a class gives for its source file, unchecked.
    fn source_file(&self, _class: ClassId) -> Option<&str> {
        None
    }
    /// `demo.Vectors.dot`, for people.
    fn method_name(&self, method: MethodId) -> String {
        let method = self.method(method);
        format!("{}.{}", self.class(method.holder).name.replace('/', "."), method.name)
    }
}

/// Resolves the symbolic references of instructions, which are named by their method and bytecode index, and selects the
/// targets of calls. An answer has passed every linking check.
pub trait ResolutionProvider {
    /// The class that `new`, `checkcast` or `instanceof` names, or that an array allocation makes.
    fn resolve_class(&self, _method: MethodId, _bci: u32, _effort: Effort) -> Option<ClassId> {
        None
    }

    /// The class that an entry of the method's exception table catches.
    fn resolve_catch(&self, _method: MethodId, _pool_index: u16, _effort: Effort) -> Option<ClassId> {
        None
    }

    fn resolve_field(&self, _method: MethodId, _bci: u32, _effort: Effort) -> Option<FieldInfo<'_>> {
        None
    }

    fn resolve_call(&self, _method: MethodId, _bci: u32, _effort: Effort) -> Option<CallInfo> {
        None
    }

    /// What an `ldc` pushes. With [`Effort::Load`] a string literal always has an answer.
    fn resolve_constant(&self, _method: MethodId, _bci: u32, _effort: Effort) -> Option<Constant> {
        None
    }

    /// The method that a call runs for a receiver of exactly this class, unless it would throw.
    fn select(&self, _call: CallInfo, _receiver: ClassId) -> Option<MethodId> {
        None
    }

    /// The one method that a call runs for all loaded subtypes of `receiver`.
    fn unique_target(&self, _call: CallInfo, _receiver: ClassId) -> Option<MethodId> {
        None
    }
}

/// Reads the objects and fields that are constant.
pub trait ConstantProvider {
    /// The value of a static field that can no longer change.
    fn static_value(&self, _field: &FieldInfo<'_>) -> Option<Constant> {
        None
    }

    /// Likewise of a field of a constant, and of an element of an array that such a field holds.
    fn field_value(&self, _object: Constant, _field: &FieldInfo<'_>) -> Option<Constant> {
        None
    }

    fn element_value(&self, _array: ObjectId, _index: i32) -> Option<Constant> {
        None
    }

    /// If the method is a linker of method handles and the deciding argument is constant: the call that it makes, with
    /// as many of its own first arguments as that takes.
    fn linked_call(&self, _linker: MethodId, _argument: &dyn Fn(usize) -> Option<Constant>) -> Option<CallInfo> {
        None
    }

    fn object(&self, object: ObjectId) -> ObjectInfo;

    fn are_same(&self, first: ObjectId, second: ObjectId) -> bool;
}

/// What execution has shown of a method.
pub trait ProfileProvider {
    /// What the method's baseline code has seen, if it has run.
    fn profile(&self, _method: MethodId) -> Option<MethodProfile> {
        None
    }

    /// The speculation log: the bytecode indices of this method at which a guess has proved wrong, in any code.
    fn failures(&self, _method: MethodId) -> Vec<(u32, Reason)> {
        Vec::new()
    }

    /// The size of the method's optimized code, if it has any.
    fn code_bytes(&self, _method: MethodId) -> Option<u32> {
        None
    }
}

/// What the partial evaluator may take as constant beyond what [`ConstantProvider`] gives.
pub trait SpecializationProvider {
    /// The policy of the method if it is the entry of a specialization: it passes the values in its class's fields on to
    /// general code, which is to be compiled for them.
    fn staging(&self, _method: MethodId) -> Option<CompilationPolicy> {
        None
    }

    /// For the class of a specialization with instances: the object that what their one field holds is like.
    fn template(&self, _class: ClassId) -> Option<Constant> {
        None
    }

    fn likeness(&self, class: ClassId) -> Likeness;

    /// For specialized code: the value of any final field of a constant, or of a static field that holds a frozen array.
    fn captured_field(&self, _object: Option<Constant>, _field: &FieldInfo<'_>) -> Option<Captured> {
        None
    }

    /// The element at this index of a frozen array.
    fn captured_element(&self, _array: ObjectId, _index: u32) -> Option<Constant> {
        None
    }
}

/// The runtime, as a compiler sees it: all the providers. Code that needs only one takes only that one.
pub trait Host:
    MetadataProvider + ResolutionProvider + ConstantProvider + ProfileProvider + SpecializationProvider + Sync
{
    fn barrier_set(&self) -> &dyn BarrierSet;

    /// Whether the compilation on this thread is no longer wanted.
    fn is_cancelled(&self) -> bool;
}
