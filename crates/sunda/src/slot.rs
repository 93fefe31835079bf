//! Declared types, against which every value is checked on its way into Java.

use std::fmt;
use std::sync::OnceLock;

use sunda_classfile::descriptor;
use sunda_meta::{ClassId, Kind};
use sunda_runtime::{self as runtime, LoaderId, Value as Raw};

use crate::convert::Context;
use crate::{Error, Result};

/// The declared type of a parameter, result, field or element. Its class is loaded when an object first needs it.
pub struct Slot {
    pub(crate) descriptor: String,
    pub(crate) kind: Kind,
    loader: LoaderId,
    class: OnceLock<ClassId>,
}

impl Slot {
    pub(crate) fn new(text: &str, loader: LoaderId) -> Self {
        Self { descriptor: text.to_owned(), kind: descriptor::kind(text), loader, class: OnceLock::new() }
    }

    pub(crate) fn resolved_to(self, class: ClassId) -> Self {
        Self { class: class.into(), ..self }
    }

    pub(crate) fn element(&self) -> Option<Self> {
        self.descriptor.strip_prefix('[').map(|element| Self::new(element, self.loader))
    }

    pub(crate) fn class(&self, context: Context<'_>) -> Result<ClassId> {
        if let Some(&class) = self.class.get() {
            return Ok(class);
        }
        let class = context.env.descriptor_class(self.loader, &self.descriptor);
        let class = class.map_err(|throw| context.refusal(&self.to_string(), throw))?;
        Ok(*self.class.get_or_init(|| class))
    }

    /// Lets an object pass if it is of this type.
    pub(crate) fn admit(&self, context: Context<'_>, object: runtime::Object) -> Result<Raw> {
        let (runtime, class) = (context.env.runtime(), context.env.class_of(object));
        if self.kind == Kind::Reference && runtime.classes().is_subtype(class, self.class(context)?) {
            return Ok(object.into());
        }
        Err(Error::Mismatch(format!("{} does not fit {self}", runtime.class(class).source_name())))
    }

    pub(crate) fn is_array_of(&self, kind: Kind) -> bool {
        self.descriptor.strip_prefix('[').is_some_and(|element| descriptor::kind(element) == kind)
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&descriptor::java_name(&self.descriptor))
    }
}
