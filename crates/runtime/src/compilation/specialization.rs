//! The runtime's part in specialization: which classes are staged, and what their code may take as constant.

use sunda_meta::{Captured, CompilationPolicy, Constant, FieldInfo, MethodId, ObjectId, OptimizationLevel};

use crate::{Class, Env, Field, Result, Runtime};

/// Its target is declared final, and changes all the same.
const CALL_SITE: &str = "java/lang/invoke/CallSite";

impl Class {
    /// How many dimensions an array class has; zero for any other.
    pub fn dimensions(&self) -> u8 {
        if self.is_array() { self.name.bytes().take_while(|&letter| letter == b'[').count() as u8 } else { 0 }
    }
}

impl Runtime {
    /// The policy of `method` if it is the entry of a specialization.
    pub fn staged(&self, method: MethodId) -> Option<CompilationPolicy> {
        let is_quick = self.class(self.method(method).holder).staging()?;
        let level = if is_quick { OptimizationLevel::Quick } else { OptimizationLevel::Full };
        Some(CompilationPolicy::for_specialization(level))
    }

    pub fn compilation_policy(&self, method: MethodId) -> CompilationPolicy {
        self.staged(method).unwrap_or_default()
    }
}

impl Env {
    /// Compiles a method now, which its first call would otherwise do.
    pub fn compile_ahead(&self, method: MethodId) -> Result<()> {
        self.make_callable(method)
    }

    /// `holder` is `None` for a static field.
    pub(crate) fn capture_field(&self, holder: Option<Constant>, info: &FieldInfo<'_>) -> Result<Option<Captured>> {
        let runtime = self.runtime();
        let is_it = |field: &&Field| field.is_static() == holder.is_none() && field.offset == info.offset;
        let field = runtime.class(info.holder).fields.iter().find(is_it).filter(|field| field.flags.is_final());
        let Some(&field) = field else { return Ok(None) };
        let frozen = runtime.library.frozen_array(self, field);
        let (owner, value) = match holder {
            None if frozen.is_some() && runtime.classes.is_initialized(field.holder) => {
                (field.holder, self.get_static(field))
            }
            Some(constant @ Constant::Object(id)) if !runtime.class(field.holder).is_boot_class(CALL_SITE) => {
                let object = self.constant_value(constant).object()?;
                if !self.is_instance(object, field.holder) {
                    return Ok(None);
                }
                (self.owner_of(id), self.get(object, field))
            }
            _ => return Ok(None),
        };
        let frozen_dimensions = match frozen.and_then(|is_deep| Some((is_deep, value.reference()?))) {
            Some((true, array)) => runtime.class(self.class_of(array)).dimensions(),
            Some((false, _)) => 1,
            None => 0,
        };
        Ok(Some(Captured { value: self.constant(owner, value)?, frozen_dimensions }))
    }

    pub(crate) fn capture_element(&self, id: ObjectId, index: usize) -> Result<Option<Constant>> {
        let array = self.constant_value(Constant::Object(id)).object()?;
        (index < self.array_length(array))
            .then(|| self.constant(self.owner_of(id), self.element(array, index)))
            .transpose()
    }
}
