//! Verification types (JVMS 4.10.1.2), which may stand for which, and what two of them merge into.

use std::ops::Range;

use rustc_hash::FxHashMap;
use sunda_classfile::{Kind, descriptor};

use super::{Hierarchy, LoadedClass};
use crate::Fault;

/// A position in the table of class names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Name(u32);

/// The names that every table starts with, followed by that of the verified class.
const KNOWN_NAMES: [&str; 2] = ["java/lang/Object", "java/lang/Throwable"];
const OBJECT: Name = Name(0);

/// What one slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Top,
    Int,
    Float,
    Long,
    Double,
    /// The second slot of a `long` or `double`.
    Upper,
    Null,
    UninitializedThis,
    /// What the `new` at this bytecode index made.
    Uninitialized(u16),
    ReturnAddress {
        subroutine: u16,
    },
    /// A class or interface, or an array of it with so many dimensions.
    Class(Name, u8),
    PrimitiveArray(Kind, u8),
}

impl Type {
    pub const OBJECT: Type = Type::Class(OBJECT, 0);
    pub const THROWABLE: Type = Type::Class(Name(1), 0);
    pub const THIS: Type = Type::Class(Name(KNOWN_NAMES.len() as u32), 0);

    #[inline]
    pub fn of_kind(kind: Kind) -> Type {
        match kind {
            Kind::Long => Type::Long,
            Kind::Float => Type::Float,
            Kind::Double => Type::Double,
            Kind::Reference => Type::OBJECT,
            Kind::Void => Type::Top,
            _ => Type::Int,
        }
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self, Type::Long | Type::Double)
    }

    #[inline]
    pub fn is_initialized_reference(self) -> bool {
        matches!(self, Type::Null | Type::Class(..) | Type::PrimitiveArray(..))
    }

    #[inline]
    pub fn is_uninitialized(self) -> bool {
        matches!(self, Type::UninitializedThis | Type::Uninitialized(_))
    }

    #[inline]
    pub fn dimensions(self) -> u8 {
        if let Type::Class(_, dimensions) | Type::PrimitiveArray(_, dimensions) = self { dimensions } else { 0 }
    }

    /// The type with so many dimensions, of the same innermost elements.
    pub fn with_dimensions(self, dimensions: u8) -> Type {
        match self {
            Type::Class(name, _) => Type::Class(name, dimensions),
            Type::PrimitiveArray(kind, _) => Type::PrimitiveArray(kind, dimensions),
            other => other,
        }
    }

    /// How often one can take an element and still have a reference.
    pub fn reference_depth(self) -> u8 {
        self.dimensions() - u8::from(matches!(self, Type::PrimitiveArray(..)))
    }

    #[inline]
    pub fn append_to(self, slots: &mut Vec<Type>) {
        slots.push(self);
        if self.is_wide() {
            slots.push(Type::Upper);
        }
    }
}

/// A method descriptor.
#[derive(Clone, Debug)]
pub(super) struct Signature {
    /// In the table of all parameters' slots.
    pub parameters: Range<usize>,
    pub result: Option<Type>,
}

/// What is known about types while one class is verified.
pub(super) struct Types<'h, 'a> {
    pub class: LoadedClass<'a>,
    pub hierarchy: &'h mut dyn Hierarchy<'a>,
    names: Vec<(&'a str, Option<LoadedClass<'a>>)>,
    by_text: FxHashMap<&'a str, Name>,
    /// The results of merges. The verified class may mean another class by the same text.
    by_id: FxHashMap<u32, Name>,
    /// By constant: the type of a class constant or a field descriptor, or `Top` until it is needed.
    constants: Vec<Type>,
    signatures: FxHashMap<u16, Signature>,
    pub parameter_slots: Vec<Type>,
}

impl<'h, 'a> Types<'h, 'a> {
    pub fn new(class: LoadedClass<'a>, hierarchy: &'h mut dyn Hierarchy<'a>) -> Self {
        let count = class.file.pool.count();
        let mut names = Vec::with_capacity(4 + count / 8);
        names.extend(KNOWN_NAMES.map(|name| (name, None)).into_iter().chain([(class.file.name(), Some(class))]));
        let mut by_text = FxHashMap::with_capacity_and_hasher(names.capacity(), Default::default());
        let findable = &names[..names.len() - usize::from(hierarchy.is_hidden())];
        by_text.extend(findable.iter().enumerate().rev().map(|(position, &(text, _))| (text, Name(position as u32))));
        Types {
            class,
            hierarchy,
            names,
            by_text,
            by_id: FxHashMap::default(),
            constants: vec![Type::Top; count],
            signatures: FxHashMap::with_capacity_and_hasher(count / 8, Default::default()),
            parameter_slots: Vec::with_capacity(count / 4),
        }
    }

    pub fn named(&mut self, text: &'a str, dimensions: u8) -> Type {
        let name = self.by_text.entry(text).or_insert_with(|| {
            self.names.push((text, None));
            Name(self.names.len() as u32 - 1)
        });
        Type::Class(*name, dimensions)
    }

    fn described(&mut self, descriptor: &'a str) -> Type {
        let element = descriptor.trim_start_matches('[');
        match (descriptor::kind(element), (descriptor.len() - element.len()) as u8) {
            (Kind::Reference, dimensions) => self.named(descriptor::class_name(element), dimensions),
            (kind, 0) => Type::of_kind(kind),
            (kind, dimensions) => Type::PrimitiveArray(kind, dimensions),
        }
    }

    pub fn of_class(&mut self, index: u16) -> Result<Type, Fault> {
        let name = self.class.file.pool.class_name(index)?;
        if self.constants[usize::from(index)] == Type::Top {
            let found = match name {
                _ if name.starts_with('[') => self.described(name),
                _ if name == self.class.file.name() && self.hierarchy.is_hidden() => Type::THIS,
                _ => self.named(name, 0),
            };
            self.constants[usize::from(index)] = found;
        }
        Ok(self.constants[usize::from(index)])
    }

    /// The type of a field or a dynamic constant.
    pub fn of_value(&mut self, index: u16) -> Result<Type, Fault> {
        let pool = &self.class.file.pool;
        let text = pool.descriptor_index(index)?;
        if self.constants[usize::from(text)] == Type::Top {
            self.constants[usize::from(text)] = self.described(pool.utf8(text)?);
        }
        Ok(self.constants[usize::from(text)])
    }

    pub fn signature(&mut self, text: u16) -> Result<Signature, Fault> {
        if let Some(signature) = self.signatures.get(&text) {
            return Ok(signature.clone());
        }
        let descriptor = self.class.file.pool.utf8(text)?;
        let (start, mut length) = (self.parameter_slots.len(), "()".len());
        for parameter in descriptor::parameters(descriptor) {
            self.described(parameter).append_to(&mut self.parameter_slots);
            length += parameter.len();
        }
        let result = descriptor.get(length..).filter(|&result| result != "V").map(|result| self.described(result));
        let signature = Signature { parameters: start..self.parameter_slots.len(), result };
        self.signatures.insert(text, signature.clone());
        Ok(signature)
    }

    pub fn parameters(&self, signature: &Signature) -> &[Type] {
        &self.parameter_slots[signature.parameters.clone()]
    }

    fn load(&mut self, name: Name) -> Result<LoadedClass<'a>, Fault> {
        let (text, class) = &mut self.names[name.0 as usize];
        *class = class.or_else(|| self.hierarchy.load(text));
        class.ok_or_else(|| Fault::Unavailable((*text).into()))
    }

    /// A class and its superclasses, from there upwards.
    pub fn ancestry(&self, class: LoadedClass<'a>) -> impl Iterator<Item = LoadedClass<'a>> {
        std::iter::successors(Some(class), |&class| self.hierarchy.superclass(class))
    }

    /// Whether a value of one type may be used as one of another. Any object may pass for any interface.
    #[inline]
    pub fn is_assignable(&mut self, from: Type, to: Type) -> Result<bool, Fault> {
        if from == to || to == Type::Top { Ok(true) } else { self.is_subtype(from, to) }
    }

    fn is_subtype(&mut self, from: Type, to: Type) -> Result<bool, Fault> {
        let Type::Class(target, depth) = to else { return Ok(from == Type::Null && to.dimensions() > 0) };
        if from == Type::Null || !from.is_initialized_reference() || from.reference_depth() < depth {
            return Ok(from == Type::Null);
        }
        if target == OBJECT {
            return Ok(true);
        }
        let target = self.load(target)?;
        match from {
            Type::Class(_, dimensions) if dimensions == depth && target.file.flags.is_interface() => Ok(true),
            Type::Class(source, dimensions) if dimensions == depth => {
                let source = self.load(source)?;
                Ok(self.ancestry(source).any(|class| class.id == target.id))
            }
            _ => Ok(matches!(target.file.name(), "java/lang/Cloneable" | "java/io/Serializable")),
        }
    }

    #[inline]
    pub fn require(&mut self, found: Type, expected: Type) -> Result<(), Fault> {
        if self.is_assignable(found, expected)? { Ok(()) } else { Err(self.mismatch(found, &self.describe(expected))) }
    }

    #[cold]
    pub fn mismatch(&self, found: Type, expected: &str) -> Fault {
        Fault::Type(format!("expected {expected}, but found {}", self.describe(found)).into())
    }

    /// The most exact type that covers two different ones. It is `old` itself if that will do.
    pub fn merge(&mut self, old: Type, new: Type) -> Result<Type, Fault> {
        Ok(match (old, new) {
            _ if !old.is_initialized_reference() || !new.is_initialized_reference() => Type::Top,
            (Type::Null, other) | (other, Type::Null) => other,
            (Type::Class(old, depth), Type::Class(new, other)) if depth == other => {
                Type::Class(self.common_superclass(old, new)?, depth)
            }
            _ => Type::Class(OBJECT, old.reference_depth().min(new.reference_depth())),
        })
    }

    fn common_superclass(&mut self, old: Name, new: Name) -> Result<Name, Fault> {
        if old == OBJECT || new == OBJECT {
            return Ok(OBJECT);
        }
        // An interface says no more than `Object` does, and `java` too goes no further when it meets one.
        let first = self.load(old)?;
        if first.file.flags.is_interface() {
            return Ok(old);
        }
        let second = self.load(new)?;
        if second.file.flags.is_interface() {
            return Ok(new);
        }
        let [left, right] = [first, second].map(|class| self.ancestry(class).collect::<Vec<_>>());
        let shared = left.iter().rev().zip(right.iter().rev()).take_while(|(left, right)| left.id == right.id).last();
        Ok(match shared.map(|(&class, _)| class).filter(|class| class.file.super_class.is_some()) {
            None => OBJECT,
            Some(class) if class.id == first.id => old,
            Some(class) if class.id == second.id => new,
            Some(class) => *self.by_id.entry(class.id).or_insert_with(|| {
                self.names.push((class.file.name(), Some(class)));
                Name(self.names.len() as u32 - 1)
            }),
        })
    }

    /// For people.
    pub fn describe(&self, of: Type) -> String {
        let name = match of {
            Type::Top => "no usable value".to_owned(),
            Type::Int => "int".to_owned(),
            Type::Float => "float".to_owned(),
            Type::Long => "long".to_owned(),
            Type::Double => "double".to_owned(),
            Type::Upper => "half of a long or double".to_owned(),
            Type::Null => "null".to_owned(),
            Type::UninitializedThis => "the uninitialized this".to_owned(),
            Type::Uninitialized(bci) => format!("the uninitialized object from bytecode index {bci}"),
            Type::ReturnAddress { .. } => "a return address".to_owned(),
            Type::Class(name, _) => self.names[name.0 as usize].0.replace('/', "."),
            Type::PrimitiveArray(kind, _) => kind.to_string(),
        };
        name + &"[]".repeat(of.dimensions().into())
    }
}
