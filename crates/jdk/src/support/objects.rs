//! Making and reading the library's objects from Rust.

use sunda_classfile::{ClassFile, Kind, descriptor};
use sunda_meta::{ClassId, MethodId};
use sunda_runtime::{BootPolicy, Env, Field, LoaderId, Object, Result, Throw, Value};

use crate::ClassLibrary;

pub const OBJECT: &str = "java/lang/Object";
pub const STRING: &str = "java/lang/String";
pub const CLASS: &str = "java/lang/Class";
pub const NULL: Value = Value::Reference(None);

/// An error for a library that is not as Sunda knows it.
pub fn internal(message: impl Into<String>) -> Throw {
    Throw::new("java/lang/InternalError", message.into())
}

pub fn illegal_argument(message: impl Into<String>) -> Throw {
    Throw::new("java/lang/IllegalArgumentException", message.into())
}

pub fn unsupported(feature: &str) -> Throw {
    Throw::new("java/lang/UnsupportedOperationException", format!("Sunda does not support {feature}"))
}

impl Objects for Env {
    fn env(&self) -> &Env {
        self
    }
}

pub trait Objects {
    fn env(&self) -> &Env;

    fn library(&self) -> &ClassLibrary {
        self.env().runtime().library()
    }

    /// Boots all of the library, unless it is booted or this thread is booting it.
    fn boot_library(&self) -> Result<()> {
        self.library().boot(self.env())
    }

    /// The feature release of the JDK.
    fn release(&self) -> u16 {
        self.library().release
    }

    fn file(&self, class: ClassId) -> Option<&ClassFile> {
        self.env().runtime().class(class).file()
    }

    /// The name of an object's class if that is a boot class, and else empty: other loaders may borrow its name.
    fn boot_name(&self, object: Object) -> &str {
        let class = self.env().runtime().class(self.env().class_of(object));
        if class.loader == LoaderId::BOOT { &class.name } else { "" }
    }

    /// Whether a class is a subtype of a boot class, which it cannot be before that is loaded.
    fn extends(&self, class: ClassId, name: &str) -> bool {
        let runtime = self.env().runtime();
        runtime
            .classes()
            .loaded_class(LoaderId::BOOT, name)
            .is_some_and(|parent| runtime.classes().is_subtype(class, parent))
    }

    fn initialized(&self, name: &str) -> Result<ClassId> {
        let class = self.env().boot_class(name)?;
        self.env().initialize(class)?;
        Ok(class)
    }

    /// A field as a boot class declares it, whatever a subclass may hide it with.
    fn field(&self, class: &str, name: &str) -> Result<Field> {
        let found = self.env().classes().find_field(self.env().boot_class(class)?, name);
        found.ok_or_else(|| internal(format!("this JDK has no field {class}.{name}")))
    }

    fn method(&self, class: &str, name: &str, descriptor: &str) -> Result<MethodId> {
        let found = self.env().classes().find_method(self.env().boot_class(class)?, name, descriptor);
        found.ok_or_else(|| internal(format!("this JDK has no method {class}.{name}{descriptor}")))
    }

    fn read(&self, object: Object, class: &str, name: &str) -> Result<Value> {
        Ok(self.env().get(object, self.field(class, name)?))
    }

    fn write(&self, object: Object, class: &str, name: &str, value: impl Into<Value>) -> Result<()> {
        self.env().set(object, self.field(class, name)?, value.into());
        Ok(())
    }

    fn read_static(&self, class: &str, name: &str) -> Result<Value> {
        self.initialized(class)?;
        Ok(self.env().get_static(self.field(class, name)?))
    }

    /// An instance with these fields, made without a constructor.
    fn build(&self, class: &str, fields: &[(&str, Value)]) -> Result<Object> {
        let object = self.env().new_instance(self.initialized(class)?)?;
        for &(name, value) in fields {
            self.env().set_named(object, name, value);
        }
        Ok(object)
    }

    fn new_object(&self, class: &str, descriptor: &str, arguments: &[Value]) -> Result<Object> {
        self.env().construct(self.initialized(class)?, descriptor, arguments)
    }

    /// An array of a boot class, with one element for each item.
    fn array<T, V: Into<Value>>(
        &self,
        element: &str,
        items: impl IntoIterator<Item = T>,
        mut make: impl FnMut(T) -> Result<V>,
    ) -> Result<Object> {
        let env = self.env();
        let items: Vec<T> = items.into_iter().collect();
        let array = env.new_array(env.array_class(env.boot_class(element)?)?, items.len() as i32)?;
        for (index, item) in items.into_iter().enumerate() {
            env.scope(|| make(item).map(|value| env.set_element(array, index, value.into())))?;
        }
        Ok(array)
    }

    fn mirrors(&self, classes: impl IntoIterator<Item = ClassId>) -> Result<Object> {
        self.array(CLASS, classes, |class| Ok(self.env().mirror(class)))
    }

    /// The elements of an array. Null has none.
    fn elements(&self, array: Option<Object>) -> Vec<Value> {
        let env = self.env();
        array.map_or(Vec::new(), |array| (0..env.array_length(array)).map(|index| env.element(array, index)).collect())
    }

    fn new_bytes(&self, bytes: &[u8]) -> Result<Object> {
        self.env().new_array_of::<i8>(bytemuck::cast_slice(bytes))
    }

    /// A range of a `byte[]`, or the exception for one that it does not hold.
    fn bytes(&self, array: Object, start: i32, length: i32) -> Result<Vec<u8>> {
        let range = self.range(array, start, length, "java/lang/ArrayIndexOutOfBoundsException")?;
        let mut bytes = vec![0; range.len()];
        self.env().read_array::<i8>(array, range.start, bytemuck::cast_slice_mut(&mut bytes));
        Ok(bytes)
    }

    fn range(&self, array: Object, start: i32, length: i32, exception: &'static str) -> Result<std::ops::Range<usize>> {
        if start < 0 || length < 0 || start as usize + length as usize > self.env().array_length(array) {
            return Err(Throw::bare(exception));
        }
        Ok(start as usize..start as usize + length as usize)
    }

    fn optional_string(&self, text: Option<impl AsRef<str>>) -> Result<Option<Object>> {
        text.map(|text| self.env().new_string(text.as_ref())).transpose()
    }

    fn to_java_string(&self, object: Object) -> Result<String> {
        let text = self.env().call_method("toString", "()Ljava/lang/String;", &[object.into()])?;
        Ok(text.reference().map_or("null".into(), |text| self.env().string(text)))
    }

    /// The parameter classes and the result class of a method descriptor.
    fn signature(&self, loader: LoaderId, method: &str) -> Result<(Vec<ClassId>, ClassId)> {
        let class = |name| self.env().descriptor_class(loader, name);
        Ok((descriptor::parameters(method).map(class).collect::<Result<_>>()?, class(descriptor::result(method))?))
    }

    fn kind(&self, class: ClassId) -> Kind {
        self.env().runtime().class(class).primitive.unwrap_or(Kind::Reference)
    }
}
