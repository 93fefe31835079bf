//! Handles to Java objects, and access to fields.

use std::fmt;
use std::sync::{Arc, Weak};

use sunda_meta::{AccessFlags, ClassId};
use sunda_runtime::{self as runtime, Field, Global};

use crate::convert::Context;
use crate::engine::Owner;
use crate::slot::Slot;
use crate::{Class, Engine, Error, Result, Value};

/// A Java object, which lives as long as this handle and its engine both do. Handles are equal if they name one object.
///
/// A handle does not keep its engine alive. Using it with another engine, or after its own is gone, is an error.
#[derive(Clone)]
pub struct Object {
    owner: Weak<Owner>,
    global: Global,
}

impl Object {
    pub(crate) fn with<T>(&self, work: impl FnOnce(Context<'_>, runtime::Object) -> Result<T>) -> Result<T> {
        Engine::upgrade(&self.owner)?.enter(|context| work(context, context.local(self)?))
    }

    /// Its class.
    pub fn class(&self) -> Result<Class> {
        self.with(|context, object| Ok(Class::new(context.engine, context.env.class_of(object))))
    }

    /// Reads an instance field.
    pub fn get(&self, field: &str) -> Result<Value> {
        self.with(|context, object| context.read_field(context.env.class_of(object), Some(object), field))
    }

    /// Writes an instance field that is not final.
    pub fn set(&self, field: &str, value: impl Into<Value>) -> Result<()> {
        self.with(|context, object| {
            context.write_field(context.env.class_of(object), Some(object), field, &value.into())
        })
    }

    /// The primitive in a box such as `Integer`, or the elements of an array. Any other object stands for itself.
    pub fn unpack(&self) -> Result<Value> {
        self.with(|context, object| {
            let env = context.env;
            if let Some((kind, _)) = env.runtime().class(env.class_of(object)).element {
                let element = |index| env.scope(|| context.lift(env.element(object, index), kind));
                return Ok(Value::Array((0..env.array_length(object)).map(element).collect()));
            }
            Ok(sunda_jdk::unbox(env, object).map_or_else(|| self.clone().into(), |(raw, kind)| context.lift(raw, kind)))
        })
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.with(|context, object| Ok(context.env.same(object, context.local(other)?))).unwrap_or(false)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.class() {
            Ok(class) => write!(formatter, "Object({})", class.name()),
            Err(error) => write!(formatter, "Object({error})"),
        }
    }
}

impl Context<'_> {
    pub(crate) fn keep(self, object: runtime::Object) -> Object {
        Object { owner: Arc::downgrade(&self.engine.owner), global: self.env.global(object) }
    }

    pub(crate) fn local(self, object: &Object) -> Result<runtime::Object> {
        if object.owner.as_ptr() == Arc::as_ptr(&self.engine.owner) {
            return Ok(self.env.local(&object.global).expect("a handle is a strong root"));
        }
        Err(if object.owner.strong_count() == 0 { Error::EngineDropped } else { Error::WrongEngine })
    }

    /// Finds a field, and initializes the class of a static one.
    fn field(self, class: ClassId, name: &str, is_static: bool) -> Result<Field> {
        let runtime = self.env.runtime();
        let field = runtime.classes().find_field(class, name).filter(|field| field.is_static() == is_static);
        let missing =
            || Error::NoSuchField { class: runtime.class(class).java_name(), name: name.to_owned(), is_static };
        let field = field.ok_or_else(missing)?;
        if !self.catch(sunda_jdk::may_host_use(self.env, field.holder, field.flags))? {
            return Err(Error::Inaccessible(format!("the field {}.{name}", runtime.class(field.holder).java_name())));
        }
        if is_static {
            self.catch(self.env.initialize(field.holder))?;
        }
        Ok(field)
    }

    pub(crate) fn read_field(self, class: ClassId, object: Option<runtime::Object>, name: &str) -> Result<Value> {
        let field = self.field(class, name, object.is_none())?;
        Ok(self
            .lift(object.map_or_else(|| self.env.get_static(field), |object| self.env.get(object, field)), field.kind))
    }

    pub(crate) fn write_field(
        self,
        class: ClassId,
        object: Option<runtime::Object>,
        name: &str,
        value: &Value,
    ) -> Result<()> {
        let field = self.field(class, name, object.is_none())?;
        let holder = self.env.runtime().class(field.holder);
        let place = format_args!("the field {}.{name}", holder.java_name());
        if field.flags.contains(AccessFlags::FINAL) {
            return Err(Error::Mismatch(format!("{place} is final")));
        }
        let slot = Slot::new(holder.field_name_and_type(field.index).1, holder.loader);
        let value = self.lower(value, &slot).map_err(|error| error.at(place))?;
        match object {
            Some(object) => self.env.set(object, field, value),
            None => self.env.set_static(field, value),
        }
        Ok(())
    }
}
