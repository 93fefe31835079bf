//! The ids and descriptions in which the [providers](crate::Host) answer.

use std::sync::Arc;

use sunda_classfile::{Code, ConstantPool};

use crate::{AccessFlags, Intrinsic, Kind, Signature};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ClassId(pub u32);

/// Never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MethodId(pub u32);

/// A slot in the engine's table of object constants. One object may have several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(pub u32);

/// What never changes about a loaded class, interface or array class.
#[derive(Clone, Debug)]
pub struct ClassInfo {
    /// As in class files: `java/lang/String`, `[I`.
    pub name: Arc<str>,
    pub flags: AccessFlags,
    /// `Object` for interfaces and arrays.
    pub superclass: Option<ClassId>,
    /// The kind of an array's elements, and their class if they are references.
    pub element: Option<(Kind, Option<ClassId>)>,
    /// Nothing else is a subtype: a final class, or an array of primitives or of such a class.
    pub is_leaf: bool,
    /// The class word of its instances.
    pub word: u32,
    /// The size of an instance, aligned. Zero for arrays.
    pub instance_bytes: u32,
    /// As in its record: see [`layout::record`](crate::layout::record).
    pub check_offset: u32,
    pub filter_bit: u32,
    /// A reference to its `Class` object, which never moves.
    pub mirror: u32,
}

impl ClassInfo {
    pub fn has_finalizer(&self) -> bool {
        self.word & crate::layout::object::HAS_FINALIZER != 0
    }

    pub fn is_interface(&self) -> bool {
        self.flags.contains(AccessFlags::INTERFACE)
    }
}

#[derive(Clone, Debug)]
pub struct MethodInfo {
    pub holder: ClassId,
    pub name: Arc<str>,
    pub descriptor: Arc<str>,
    pub signature: Signature,
    pub flags: AccessFlags,
    pub intrinsic: Option<Intrinsic>,
}

impl MethodInfo {
    pub fn is_static(&self) -> bool {
        self.flags.contains(AccessFlags::STATIC)
    }

    pub fn is_synchronized(&self) -> bool {
        self.flags.contains(AccessFlags::SYNCHRONIZED)
    }

    /// The kinds of the receiver, if any, and of the parameters.
    pub fn argument_kinds(&self) -> impl Iterator<Item = Kind> + '_ {
        (!self.is_static()).then_some(Kind::Reference).into_iter().chain(self.signature.parameters.iter().copied())
    }
}

/// A method's bytecode. It is verified, or the JDK's own.
#[derive(Clone, Copy)]
pub struct MethodBody<'a> {
    pub code: &'a Code,
    pub pool: &'a ConstantPool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldInfo<'a> {
    /// The class that declares it. Holder, offset and the `STATIC` flag identify a field.
    pub holder: ClassId,
    pub name: &'a str,
    pub descriptor: &'a str,
    pub kind: Kind,
    pub flags: AccessFlags,
    /// From the start of the object; for a static field, of its holder's mirror.
    pub offset: u32,
}

/// How an `invoke` instruction finds its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dispatch {
    /// The resolved method is the target: static, special, private and final methods.
    Direct,
    /// By the code address at this offset of the receiver's class record.
    Virtual { offset: u32 },
    /// By a selector, which is never zero. The receiver must implement `interface`.
    Interface { selector: u32, interface: ClassId },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallInfo {
    /// For `invokedynamic` and signature-polymorphic calls, a method without bytecode that the runtime made with the
    /// site's descriptor, and that links the site when it is first called.
    pub method: MethodId,
    pub dispatch: Dispatch,
}

/// A value known at compile time. Floating-point values are their bits; types narrower than `int` are widened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Int(i32),
    Long(i64),
    Float(u32),
    Double(u64),
    Null,
    Object(ObjectId),
    /// The `Class` object of a class.
    Mirror(ClassId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ObjectInfo {
    pub class: ClassId,
    pub array_length: Option<i32>,
}

/// One specialization serves all functions that are like its template. This is what an object has in common with its
/// counterpart in the template. Two objects are the same just if their counterparts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    Identity,
    Class,
    /// The class, an array's length, and the final fields and frozen elements, which are alike in turn.
    Fields,
}

/// The value of a field, as specialized code takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Captured {
    pub value: Constant,
    /// For an array, how many dimensions deep its elements never change.
    pub frozen_dimensions: u8,
}

/// Classes that compilers know by their role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnownClass {
    Object,
    Class,
    Throwable,
    PrimitiveArray(Kind),
    Fault(crate::Fault),
}

/// How much work a question about the constant pool is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Answer from the classes that are loaded.
    Loaded,
    /// Load what is missing through the built-in loaders.
    Load,
}
