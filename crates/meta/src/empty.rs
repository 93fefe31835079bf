//! A host without classes, for graphs that are built by hand.

use crate::*;

/// Knows one static method without bytecode, and nothing else.
pub struct EmptyHost {
    method: MethodInfo,
}

impl EmptyHost {
    pub const METHOD: MethodId = MethodId(1);

    pub fn new(descriptor: &str) -> Result<Self, sunda_classfile::FormatError> {
        let (holder, signature, flags) = (ClassId(0), Signature::parse(descriptor)?, AccessFlags::STATIC);
        Ok(Self {
            method: MethodInfo {
                holder,
                name: "method".into(),
                descriptor: descriptor.into(),
                signature,
                flags,
                intrinsic: None,
            },
        })
    }
}

impl MetadataProvider for EmptyHost {
    fn class(&self, _: ClassId) -> &ClassInfo {
        unreachable!("there is no class")
    }

    fn method(&self, _: MethodId) -> &MethodInfo {
        &self.method
    }

    fn body(&self, _: MethodId) -> Option<MethodBody<'_>> {
        None
    }

    fn known_class(&self, _: KnownClass) -> ClassId {
        unreachable!("there is no class")
    }

    fn is_subtype(&self, _: ClassId, _: ClassId) -> bool {
        false
    }

    fn is_initialized(&self, _: ClassId) -> bool {
        false
    }

    fn declared_class(&self, _: ClassId, _: &str) -> Option<ClassId> {
        None
    }

    fn instance_fields(&self, _: ClassId) -> Vec<(u32, Kind)> {
        Vec::new()
    }

    fn cloned_fields(&self, _: ClassId) -> Option<Vec<FieldInfo<'_>>> {
        None
    }

    fn pairs_monitors(&self, _: MethodId) -> bool {
        true
    }

    fn inlining_hint(&self, _: MethodId) -> Option<bool> {
        None
    }

    fn method_name(&self, _: MethodId) -> String {
        self.method.name.to_string()
    }
}

impl ResolutionProvider for EmptyHost {}

impl ConstantProvider for EmptyHost {
    fn object(&self, _: ObjectId) -> ObjectInfo {
        unreachable!("there is no class")
    }

    fn are_same(&self, _: ObjectId, _: ObjectId) -> bool {
        false
    }
}

impl ProfileProvider for EmptyHost {}

impl SpecializationProvider for EmptyHost {
    fn likeness(&self, _: ClassId) -> Likeness {
        unreachable!("there is no class")
    }
}

impl Host for EmptyHost {
    fn barrier_set(&self) -> &dyn BarrierSet {
        unreachable!("there is no heap")
    }

    fn is_cancelled(&self) -> bool {
        false
    }
}
