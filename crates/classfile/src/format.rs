//! The format checks (JVMS 4.8) that [`ClassFile::parse`] leaves out, for classes that are not trusted.
//!
//! Where `java` forgives what old compilers wrote, so does this.

mod attributes;
mod flags;
mod names;

use rustc_hash::FxHashSet;

use crate::error::{malformed, require};
use crate::{AccessFlags, ClassFile, Constant, Field, FormatError, Kind, Method, ReferenceKind, Result, descriptor};

const OBJECT: &str = "java/lang/Object";
const MAX_ARGUMENT_SLOTS: usize = 255;

impl ClassFile {
    /// Checks names, descriptors, flags and attributes, and parses every method's body.
    pub fn check_format(&self) -> Result<()> {
        if self.version.major >= 53 && self.flags.contains(AccessFlags::MODULE) {
            return Err(FormatError::Module);
        }
        if let Some(index) = self.pool.overlong_text.filter(|_| self.version.major > 47) {
            return Err(FormatError::Constant { index, expected: "valid modified UTF-8" });
        }
        for (index, constant) in self.pool.iter() {
            self.check_constant(constant).map_err(|cause| malformed!("constant #{index}: {cause}"))?;
        }
        flags::check_class(self.flags, self.version)?;
        self.check_supertypes()?;

        let mut seen = FxHashSet::with_capacity_and_hasher(self.fields.len() + self.methods.len(), Default::default());
        for field in &self.fields {
            let (name, descriptor) = (field.name(&self.pool), field.descriptor(&self.pool));
            self.check_field(field).map_err(|cause| malformed!("field {name}: {cause}"))?;
            require!(seen.insert((name, descriptor)), "field {name} is declared twice");
        }
        for method in &self.methods {
            let (name, descriptor) = (method.name(&self.pool), method.descriptor(&self.pool));
            method.code(&self.pool)?;
            self.check_method(method).map_err(|cause| malformed!("method {name}{descriptor}: {cause}"))?;
            require!(seen.insert((name, descriptor)), "method {name}{descriptor} is declared twice");
        }
        attributes::check_class(self)
    }

    /// What a constant refers to is checked as a constant of its own.
    fn check_constant(&self, constant: Constant<'_>) -> Result<()> {
        let since = match constant {
            Constant::MethodHandle(_) | Constant::MethodType(_) | Constant::InvokeDynamic(_) => 51,
            Constant::Dynamic(_) => 55,
            _ => 45,
        };
        require!(self.version.major >= since, "a class file of version {} cannot have its kind", self.version);
        let expect = |descriptor: &str, of_method: bool| match descriptor.starts_with('(') == of_method {
            true => Ok(()),
            false => Err(FormatError::Descriptor(descriptor.into())),
        };
        match constant {
            Constant::Class(name) => names::check_class(name, self.version)?,
            Constant::NameAndType { name, descriptor } if descriptor.starts_with('(') => {
                names::check_method(name, descriptor, self.version)?;
            }
            Constant::NameAndType { name, descriptor } => names::check_field(name, descriptor, self.version)?,
            Constant::Field(member) => expect(member.descriptor, false)?,
            Constant::Method(member) | Constant::InterfaceMethod(member) => {
                expect(member.descriptor, true)?;
                require!(member.is_interface || member.name != "<clinit>", "it refers to a static initializer");
            }
            Constant::MethodType(descriptor) => _ = names::parameter_slots(descriptor, self.version)?,
            Constant::MethodHandle(handle) if handle.member.descriptor.starts_with('(') => {
                let is_call = handle.kind != ReferenceKind::InvokeInterface;
                let allows_interface = !is_call || self.version.major >= 52;
                require!(allows_interface || !handle.member.is_interface, "it refers to an interface's method");
                let constructs = handle.kind == ReferenceKind::NewInvokeSpecial;
                require!(
                    constructs == (handle.member.name == "<init>"),
                    "its kind does not suit {}",
                    handle.member.name
                );
            }
            Constant::Dynamic(site) | Constant::InvokeDynamic(site) => {
                expect(site.descriptor, matches!(constant, Constant::InvokeDynamic(_)))?;
                let count = self.bootstrap_methods()?.len();
                require!(usize::from(site.bootstrap_method) < count, "its bootstrap method does not exist");
            }
            Constant::Module(_) | Constant::Package(_) => return Err(malformed!("only a module can have its kind")),
            _ => {}
        }
        Ok(())
    }

    fn check_supertypes(&self) -> Result<()> {
        let mut named = [self.name()].into_iter().chain(self.super_name()).chain(self.interface_names());
        if let Some(array) = named.find(|name| name.starts_with('[')) {
            return Err(malformed!("the array type {array} cannot be declared, extended or implemented"));
        }
        require!(self.super_class.is_some() || self.name() == OBJECT, "the class has no superclass");
        require!(!self.flags.is_interface() || self.super_name() == Some(OBJECT), "an interface must extend Object");
        let mut seen = FxHashSet::default();
        for name in self.interface_names() {
            require!(seen.insert(name), "the interface {name} is listed twice");
        }
        Ok(())
    }

    fn check_field(&self, field: &Field) -> Result<()> {
        let descriptor = field.descriptor(&self.pool);
        flags::check_field(field.flags, self)?;
        names::check_field(field.name(&self.pool), descriptor, self.version)?;
        if let Some(index) = field.constant_value(&self.pool)? {
            let fits = match (self.pool.get(index)?, descriptor::kind(descriptor).stack_kind()) {
                (Constant::Integer(_), Kind::Int) | (Constant::Long(_), Kind::Long) => true,
                (Constant::Float(_), Kind::Float) | (Constant::Double(_), Kind::Double) => true,
                (Constant::String(_), _) => descriptor == "Ljava/lang/String;",
                _ => false,
            };
            require!(fits, "its constant value is not of its type");
        }
        attributes::check_field(field, self)
    }

    fn check_method(&self, method: &Method) -> Result<()> {
        let (name, descriptor) = (method.name(&self.pool), method.descriptor(&self.pool));
        let slots = names::check_method(name, descriptor, self.version)? + usize::from(!method.flags.is_static());
        flags::check_method(method.flags, name, self)?;
        require!(slots <= MAX_ARGUMENT_SLOTS, "its arguments take more than {MAX_ARGUMENT_SLOTS} slots");
        let needs_code = !method.flags.intersects(AccessFlags::ABSTRACT | AccessFlags::NATIVE);
        match method.code(&self.pool)? {
            None => require!(!needs_code, "it has no code, yet is neither abstract nor native"),
            Some(code) => {
                require!(needs_code, "it has code, yet is abstract or native");
                require!(slots <= code.max_locals.into(), "its arguments do not fit in its locals");
                attributes::check_code(code, self)?;
            }
        }
        attributes::check_method(method, self)
    }
}
