//! A whole class file (JVMS 4.1).
//!
//! It owns all that it needs, so the bytes that it was parsed from may be dropped. Attributes are decoded on demand;
//! those that a class file of its version cannot have are ignored, as the specification demands.

use std::fmt;
use std::sync::OnceLock;

use classfile_parser::attribute_info::attribute_parser;

use crate::{
    AccessFlags, Attributes, BootstrapMethod, ConstantPool, Cursor, EnclosingMethod, Field, FormatError, InnerClass,
    Method, RecordComponent, Result,
};

/// A class file's version. From Java 5 on, `major` is the Java version plus 44.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
}

impl Version {
    fn is_supported(self) -> bool {
        (45..=55).contains(&self.major) || ((56..=69).contains(&self.major) && matches!(self.minor, 0 | u16::MAX))
    }

    /// Fails if the class uses the preview features of a release other than `enabled_release`.
    pub fn check_preview(self, enabled_release: Option<u16>) -> Result<()> {
        // From Java 12 on, the only minor version other than zero marks the preview features of that one release.
        let release = self.major.saturating_sub(44);
        match release < 12 || self.minor == 0 || enabled_release == Some(release) {
            true => Ok(()),
            false => Err(FormatError::Preview { version: self, release }),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}

/// A parsed class, interface or module description.
#[derive(Clone, Debug)]
pub struct ClassFile {
    pub version: Version,
    pub pool: ConstantPool,
    pub flags: AccessFlags,
    /// The index of this class's own class constant.
    pub this_class: u16,
    pub super_class: Option<u16>,
    pub interfaces: Vec<u16>,
    pub fields: Vec<Field>,
    pub methods: Vec<Method>,
    pub attributes: Attributes,
    bootstrap_methods: OnceLock<Result<Vec<BootstrapMethod>>>,
}

impl ClassFile {
    /// Parses the structure, which is all the checking that the JDK's own classes need.
    pub fn parse(bytes: &[u8]) -> Result<ClassFile> {
        let mut input = Cursor::new(bytes, "class file");
        let magic = input.u32()?;
        if magic != 0xcafe_babe {
            return Err(FormatError::Magic(magic));
        }
        let version = Version { minor: input.u16()?, major: input.u16()? };
        if !version.is_supported() {
            return Err(FormatError::Version(version));
        }
        let pool = ConstantPool::read(&mut input)?;
        let class_index = |index| pool.class_name(index).map(|_| index);
        let mut class = ClassFile {
            version,
            flags: AccessFlags::from_bits_retain(input.u16()?),
            this_class: class_index(input.u16()?)?,
            super_class: optional(input.u16()?, class_index)?,
            interfaces: input.list(|input| class_index(input.u16()?))?,
            fields: input.list(|input| Field::read(input, &pool))?,
            methods: {
                let tail = input.clone().take(input.remaining())?.into();
                input.list(|input| Method::read(input, &tail, &pool, version))?
            },
            attributes: Attributes::new(input.list(|input| input.parse(attribute_parser))?),
            bootstrap_methods: OnceLock::new(),
            pool,
        };
        input.finish()?;
        // Before Java 6, an interface did not have to say that it is abstract.
        if version.major < 50 && class.flags.is_interface() {
            class.flags |= AccessFlags::ABSTRACT;
        }
        Ok(class)
    }

    /// The internal name, such as `java/lang/String`.
    pub fn name(&self) -> &str {
        self.pool.class_name(self.this_class).unwrap_or_default()
    }

    /// `None` for `java/lang/Object` and for a module description.
    pub fn super_name(&self) -> Option<&str> {
        self.pool.class_name(self.super_class?).ok()
    }

    pub fn interface_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.interfaces.iter().map(|&index| self.pool.class_name(index).unwrap_or_default())
    }

    /// The declared field with this name and descriptor.
    pub fn field(&self, name: &str, descriptor: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.is(&self.pool, name, descriptor))
    }

    /// The declared method with this name and descriptor.
    pub fn method(&self, name: &str, descriptor: &str) -> Option<&Method> {
        self.methods.iter().find(|each| each.is(&self.pool, name, descriptor))
    }

    fn attribute<T>(
        &self,
        name: &'static str,
        since: u16,
        read: impl FnOnce(&mut Cursor<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.version.major < since { Ok(None) } else { self.attributes.decode(&self.pool, name, read) }
    }

    fn class_list(&self, name: &'static str, since: u16) -> Result<Option<Vec<&str>>> {
        self.attribute(name, since, |input| input.list(|input| self.pool.class_name(input.u16()?)))
    }

    pub fn source_file(&self) -> Result<Option<&str>> {
        self.attribute("SourceFile", 45, |input| self.pool.utf8(input.u16()?))
    }

    /// The bootstrap methods, which are decoded at first use and kept.
    pub fn bootstrap_methods(&self) -> Result<&[BootstrapMethod]> {
        let entry = |input: &mut Cursor<'_>| {
            Ok(BootstrapMethod { method_handle: input.u16()?, arguments: input.list(Cursor::u16)? })
        };
        let decode = || Ok(self.attribute("BootstrapMethods", 51, |input| input.list(entry))?.unwrap_or_default());
        self.bootstrap_methods.get_or_init(decode).as_deref().map_err(Clone::clone)
    }

    pub fn nest_host(&self) -> Result<Option<&str>> {
        self.attribute("NestHost", 55, |input| self.pool.class_name(input.u16()?))
    }

    pub fn nest_members(&self) -> Result<Vec<&str>> {
        Ok(self.class_list("NestMembers", 55)?.unwrap_or_default())
    }

    /// `None` unless the class is sealed.
    pub fn permitted_subclasses(&self) -> Result<Option<Vec<&str>>> {
        self.class_list("PermittedSubclasses", 61)
    }

    pub fn inner_classes(&self) -> Result<Vec<InnerClass<'_>>> {
        let entry = |input: &mut Cursor<'_>| {
            Ok(InnerClass {
                inner: self.pool.class_name(input.u16()?)?,
                outer: optional(input.u16()?, |index| self.pool.class_name(index))?,
                simple_name: optional(input.u16()?, |index| self.pool.utf8(index))?,
                flags: AccessFlags::from_bits_retain(input.u16()?),
            })
        };
        let read = |input: &mut Cursor<'_>| {
            let entries = input.list(entry)?;
            // Compilers before Java 5 got this attribute's length wrong, and JVMs still forgive them.
            if self.version.major < 49 {
                input.take(input.remaining())?;
            }
            Ok(entries)
        };
        Ok(self.attribute("InnerClasses", 45, read)?.unwrap_or_default())
    }

    pub fn enclosing_method(&self) -> Result<Option<EnclosingMethod<'_>>> {
        self.attribute("EnclosingMethod", 49, |input| {
            let class = self.pool.class_name(input.u16()?)?;
            Ok(EnclosingMethod { class, method: optional(input.u16()?, |index| self.pool.name_and_type(index))? })
        })
    }

    /// `None` unless the class is a record.
    pub fn record_components(&self) -> Result<Option<Vec<RecordComponent<'_>>>> {
        self.attribute("Record", 60, |input| {
            input.list(|input| {
                Ok(RecordComponent {
                    name: self.pool.utf8(input.u16()?)?,
                    descriptor: self.pool.utf8(input.u16()?)?,
                    attributes: Attributes::new(input.list(|input| input.parse(attribute_parser))?),
                })
            })
        })
    }
}

/// Looks up a constant pool index where zero means none.
fn optional<T>(index: u16, look_up: impl FnOnce(u16) -> Result<T>) -> Result<Option<T>> {
    (index != 0).then(|| look_up(index)).transpose()
}
