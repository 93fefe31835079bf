//! Values whose types are known only at run time.

use sunda_meta::Kind;
use sunda_runtime::Value as Raw;

use crate::convert::{Context, STRING};
use crate::slot::Slot;
use crate::{Engine, Error, Object, Result};

/// Any Java value.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the primitive types need no words")]
pub enum Value {
    /// The result of a `void` method.
    Void,
    Null,
    Boolean(bool),
    Byte(i8),
    Char(u16),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// A copy of a `String`. Coming from Java, a lone surrogate becomes U+FFFD.
    String(String),
    /// Becomes a new array of the type that is wanted. Arrays come from Java as [`Value::Object`].
    Array(Vec<Value>),
    Object(Object),
}

macro_rules! conversions {
    ($($rust:ty: $variant:ident),*) => {$(
        impl From<$rust> for Value {
            fn from(value: $rust) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions!(bool: Boolean, i8: Byte, u16: Char, i16: Short, i32: Int, i64: Long, f32: Float, f64: Double);
conversions!(String: String, &str: String, Object: Object);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(elements: Vec<T>) -> Self {
        Self::Array(elements.into_iter().map(T::into).collect())
    }
}

impl<T: Clone + Into<Value>> From<&[T]> for Value {
    fn from(elements: &[T]) -> Self {
        elements.to_vec().into()
    }
}

impl<T: Clone + Into<Value>, const N: usize> From<&[T; N]> for Value {
    fn from(elements: &[T; N]) -> Self {
        elements.to_vec().into()
    }
}

impl<T: Clone + Into<Value>> From<&Vec<T>> for Value {
    fn from(elements: &Vec<T>) -> Self {
        elements.clone().into()
    }
}

impl Value {
    fn primitive(&self) -> Option<(Raw, Kind)> {
        Some(match *self {
            Self::Boolean(value) => (value.into(), Kind::Boolean),
            Self::Byte(value) => (value.into(), Kind::Byte),
            Self::Char(value) => (value.into(), Kind::Char),
            Self::Short(value) => (value.into(), Kind::Short),
            Self::Int(value) => (value.into(), Kind::Int),
            Self::Long(value) => (value.into(), Kind::Long),
            Self::Float(value) => (value.into(), Kind::Float),
            Self::Double(value) => (value.into(), Kind::Double),
            _ => return None,
        })
    }
}

impl Engine {
    /// A value as Java prints it, and an array by its elements. For an object this calls `toString`.
    ///
    /// ```
    /// let engine = sunda::Engine::builder().build()?;
    /// assert_eq!(engine.display(&vec![1e7, 0.5].into())?, "[1.0E7, 0.5]");
    /// # Ok::<(), sunda::Error>(())
    /// ```
    pub fn display(&self, value: &Value) -> Result<String> {
        let show = |context: Context<'_>, (raw, kind)| context.catch(sunda_jdk::display(context.env, raw, kind));
        match value {
            Value::Void => Ok(String::new()),
            Value::String(text) => Ok(text.clone()),
            Value::Array(elements) => {
                let elements = elements.iter().map(|element| self.display(element)).collect::<Result<Vec<_>>>()?;
                Ok(format!("[{}]", elements.join(", ")))
            }
            Value::Object(object) => {
                self.enter(|context| show(context, (context.local(object)?.into(), Kind::Reference)))
            }
            _ => self
                .enter(|context| show(context, value.primitive().unwrap_or((Raw::Reference(None), Kind::Reference)))),
        }
    }
}

impl Context<'_> {
    pub(crate) fn lower(self, value: &Value, slot: &Slot) -> Result<Raw> {
        let misfit = |what: &str| Error::Mismatch(format!("{what} does not fit {slot}"));
        if let Some((raw, kind)) = value.primitive() {
            if slot.kind != Kind::Reference {
                return sunda_jdk::widen(raw, kind, slot.kind).ok_or_else(|| misfit(kind.java_name()));
            }
            let boxed = sunda_jdk::box_value(self.env, raw, kind).and_then(|boxed| boxed.object());
            return slot.admit(self, self.catch(boxed)?);
        }
        match value {
            Value::Null if slot.kind == Kind::Reference => Ok(Raw::Reference(None)),
            Value::Null => Err(misfit("null")),
            Value::String(text) => slot.admit(self, self.catch(self.env.new_string(text))?),
            Value::Object(object) => slot.admit(self, self.local(object)?),
            Value::Array(elements) => {
                let element = slot.element().ok_or_else(|| misfit("an array"))?;
                self.array(slot, elements, |value| self.lower(value, &element))
            }
            _ => Err(misfit("void")),
        }
    }

    /// A new array of the slot's type. `lower` must give values of its element type.
    pub(crate) fn array<T>(self, slot: &Slot, elements: &[T], lower: impl Fn(&T) -> Result<Raw>) -> Result<Raw> {
        let length = i32::try_from(elements.len()).map_err(|_| Error::Mismatch("the array is too long".into()))?;
        let array = self.catch(self.env.new_array(slot.class(self)?, length))?;
        for (index, element) in elements.iter().enumerate() {
            self.env.scope(|| lower(element).map(|value| self.env.set_element(array, index, value)))?;
        }
        Ok(array.into())
    }

    pub(crate) fn lift(self, raw: Raw, kind: Kind) -> Value {
        match kind {
            Kind::Void => Value::Void,
            Kind::Boolean => raw.boolean().into(),
            Kind::Byte => Value::Byte(raw.int() as i8),
            Kind::Char => Value::Char(raw.int() as u16),
            Kind::Short => Value::Short(raw.int() as i16),
            Kind::Int => raw.int().into(),
            Kind::Long => raw.long().into(),
            Kind::Float => raw.float().into(),
            Kind::Double => raw.double().into(),
            Kind::Reference => raw.reference().map_or(Value::Null, |object| {
                let class = self.env.runtime().class(self.env.class_of(object));
                match class.is_boot_class(sunda_classfile::descriptor::class_name(STRING)) {
                    true => self.env.string(object).into(),
                    false => self.keep(object).into(),
                }
            }),
        }
    }
}
