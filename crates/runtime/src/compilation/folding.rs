//! Which fields and array elements a compiler may read now and treat as constants.

use sunda_meta::{CallInfo, ClassId, Constant, FieldInfo, MethodId, ObjectId};

use crate::{Binding, Env, Field, Object, Result, Value};

/// How far the value of a field can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constancy {
    Mutable,
    Final,
    /// It changes only from zero or null, and so do the elements of an array in it.
    Stable,
}

impl Env {
    /// `holder` is `None` for a static field.
    pub(crate) fn fold_field(&self, holder: Option<Constant>, info: &FieldInfo<'_>) -> Result<Option<Constant>> {
        let runtime = self.runtime();
        let is_same = |field: &&Field| field.is_static() == holder.is_none() && field.offset == info.offset;
        let Some(&field) = runtime.class(info.holder).fields.iter().find(is_same) else { return Ok(None) };
        let object = holder.and_then(|holder| self.constant_value(holder).reference());
        let value = match object {
            Some(object) if self.is_instance(object, field.holder) => self.get(object, field),
            None if field.is_static() && runtime.classes.is_initialized(field.holder) => self.get_static(field),
            _ => return Ok(None),
        };
        let owner = match holder {
            Some(Constant::Object(holder)) => self.owner_of(holder),
            Some(Constant::Mirror(class)) => class,
            _ => field.holder,
        };
        match runtime.library.constancy(self, field, object) {
            Constancy::Mutable => Ok(None),
            Constancy::Final => self.constant(owner, value).map(Some),
            Constancy::Stable => self.fold_stable(owner, value, info.descriptor.starts_with('[')),
        }
    }

    /// What is read from a constant lives as long as that does.
    pub(crate) fn owner_of(&self, constant: ObjectId) -> ClassId {
        let runtime = self.runtime();
        runtime.roots.constants.lock().mortal_owners.get(&constant).copied().unwrap_or(runtime.core().object)
    }

    fn fold_stable(&self, owner: ClassId, value: Value, has_stable_elements: bool) -> Result<Option<Constant>> {
        use Constant::*;
        let constant = self.constant(owner, value)?;
        if let (Object(array), true) = (constant, has_stable_elements) {
            self.runtime().roots.constants.lock().stable_arrays.insert(array);
        }
        Ok(Some(constant).filter(|constant| !matches!(constant, Null | Int(0) | Long(0) | Float(0) | Double(0))))
    }

    pub(crate) fn fold_element(&self, array: ObjectId, index: i32) -> Result<Option<Constant>> {
        let runtime = self.runtime();
        if !runtime.roots.constants.lock().stable_arrays.contains(&array) {
            return Ok(None);
        }
        let (owner, array) = (self.owner_of(array), self.constant_value(Constant::Object(array)).object()?);
        let Some(index) = usize::try_from(index).ok().filter(|&index| index < self.array_length(array)) else {
            return Ok(None);
        };
        let is_array = |class: ClassId| runtime.class(class).is_array();
        self.fold_stable(
            owner,
            self.element(array, index),
            runtime.class(self.class_of(array)).component.is_some_and(is_array),
        )
    }

    /// The call that a linker makes, if the argument that decides it is a constant.
    pub(crate) fn fold_linker(
        &self,
        linker: MethodId,
        argument: &dyn Fn(usize) -> Option<Constant>,
    ) -> Option<CallInfo> {
        let runtime = self.runtime();
        let Binding::Linker(linker, _) = runtime.method(linker).binding.get()? else { return None };
        let read = |object: Object, offset: u32| {
            let field =
                runtime.classes.instance_fields(self.class_of(object)).into_iter().find(|field| field.offset == offset);
            field.map(|field| self.get(object, field))
        };
        let start = self.constant_value(argument(linker.argument)?);
        let link = linker.path.iter().try_fold(start, |value, &offset| read(value.reference()?, offset))?;
        runtime.linked_call(if let Value::Long(link) = link { link as u32 } else { link.int() as u32 })
    }
}
