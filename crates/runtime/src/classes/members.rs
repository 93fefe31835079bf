//! Methods, and the look-up of members by name (JVMS 5.4.3.2 to 5.4.3.4). A method gets its id when first named.

use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use sunda_meta::layout::{self, MAX_METHODS};
use sunda_meta::{AccessFlags, ClassId, Intrinsic, MethodBody, MethodId, MethodInfo, Position, Signature};

use crate::arch::x64::stubs;
use crate::code::MethodCode;
use crate::{Binding, ClassTable, Field, LoaderId};

pub struct Method {
    info: MethodInfo,
    pub id: MethodId,
    /// Its place among the methods of its holder's file, unless the runtime made it.
    pub index: Option<u16>,
    /// The version of its holder that has its bytecode and constant pool. Without a redefinition it is the holder.
    pub version: ClassId,
    /// The id of the method that a redefinition has replaced it by, or zero.
    pub(crate) replacement: AtomicU32,
    pub(crate) origin: Origin,
    /// Where a class record has its code address, if it can be overridden there.
    pub(super) vtable_offset: OnceLock<Option<u32>>,
    /// Whether stack traces leave it out, once the library has worked that out.
    pub is_hidden: OnceLock<bool>,
    pub(crate) binding: OnceLock<Binding>,
    pub(crate) code: Mutex<MethodCode>,
}

/// Where a method's behaviour comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Bytecode,
    Abstract,
    /// It is native, or the library replaces it.
    Library,
    /// It stands for what this dynamic or signature-polymorphic call links to.
    CallSite(Position),
}

impl Deref for Method {
    type Target = MethodInfo;

    fn deref(&self) -> &MethodInfo {
        &self.info
    }
}

fn name_key(name: &str) -> u16 {
    let bytes = name.as_bytes();
    let sample = [0, bytes.len() / 2, bytes.len().wrapping_sub(1)].map(|index| bytes.get(index).copied().unwrap_or(0));
    sample.into_iter().fold(bytes.len() as u16, |key, byte| key.wrapping_mul(31).wrapping_add(byte.into()))
}

/// The indices of the members that may have this name.
fn candidates<'a>(keys: &'a [u16], name: &str) -> impl Iterator<Item = usize> + use<'a> {
    let key = name_key(name);
    keys.iter().enumerate().filter(move |&(_, &other)| other == key).map(|(index, _)| index)
}

impl ClassTable {
    #[inline]
    pub fn method(&self, method: MethodId) -> &Method {
        self.methods.get(method.0 - 1)
    }

    pub(super) fn add_method(
        &self,
        info: MethodInfo,
        version: ClassId,
        index: Option<u16>,
        origin: Origin,
    ) -> MethodId {
        let id = |position: u32| MethodId(position + 1);
        let make = |position| Method {
            info,
            id: id(position),
            index,
            version,
            replacement: AtomicU32::new(0),
            origin,
            vtable_offset: OnceLock::new(),
            is_hidden: OnceLock::new(),
            binding: Default::default(),
            code: Mutex::default(),
        };
        let id = id(self.methods.insert_with(make));
        assert!(id.0 < MAX_METHODS, "the metadata fills up before the method ids run out");
        self.charge(self.get_holder(id), size_of::<Method>(), |arena| arena.methods.push(id));
        self.metadata.cell(layout::entry_cell(id)).store(stubs::direct_miss(), Ordering::Release);
        id
    }

    /// The method at this index of the class's file.
    pub fn declared_method(&self, class: ClassId, index: usize) -> MethodId {
        let class = self.class(class);
        let file = class.file().expect("a class with methods has a file");
        let slot = &class.lazy.methods.get_or_init(|| file.methods.iter().map(|_| AtomicU32::new(0)).collect())[index];
        if let known @ 1.. = slot.load(Ordering::Acquire) {
            return MethodId(known);
        }
        let declared = &file.methods[index];
        let (name, descriptor) = (declared.name(&file.pool), declared.descriptor(&file.pool));
        let origin = match declared.flags {
            flags if flags.contains(AccessFlags::NATIVE) => Origin::Library,
            flags if flags.contains(AccessFlags::ABSTRACT) => Origin::Abstract,
            _ if class.is_trusted && (self.is_replaced)(&class.name, name, descriptor) => Origin::Library,
            _ => Origin::Bytecode,
        };
        let info = MethodInfo {
            holder: class.id,
            name: name.into(),
            descriptor: descriptor.into(),
            signature: Signature::parse(descriptor).expect("a member's descriptor is checked with its class"),
            flags: if name == "<clinit>" { AccessFlags::STATIC } else { declared.flags },
            intrinsic: Intrinsic::find(&class.name, name, descriptor).filter(|_| class.loader == LoaderId::BOOT),
        };
        let new = self.add_method(info, class.version, Some(index as u16), origin);
        slot.compare_exchange(0, new.0, Ordering::AcqRel, Ordering::Acquire).map_or_else(MethodId, |_| new)
    }

    pub fn declared_methods(&self, class: ClassId) -> Vec<MethodId> {
        let count = self.class(class).file().map_or(0, |file| file.methods.len());
        (0..count).map(|index| self.declared_method(class, index)).collect()
    }

    /// A method's bytecode, whether or not it is verified.
    pub fn bytecode(&self, method: MethodId) -> Option<MethodBody<'_>> {
        let method = self.method(method);
        let file = self.class(method.version).file()?;
        let index = method.index.filter(|_| method.origin == Origin::Bytecode)?;
        Some(MethodBody { code: file.methods[usize::from(index)].code(&file.pool).ok()??, pool: &file.pool })
    }

    /// A method that the class itself declares.
    pub fn own_method(&self, class: ClassId, name: &str, descriptor: &str) -> Option<MethodId> {
        let file = self.class(class).file()?;
        let keys = || file.methods.iter().map(|method| name_key(method.name(&file.pool))).collect();
        let matches = |&index: &usize| file.methods[index].is(&file.pool, name, descriptor);
        let index = candidates(self.class(class).lazy.method_keys.get_or_init(keys), name).find(matches)?;
        Some(self.declared_method(class, index))
    }

    /// The method that a reference through this class or interface resolves to, without access checks.
    pub fn find_method(&self, class: ClassId, name: &str, descriptor: &str) -> Option<MethodId> {
        if name.starts_with('<') {
            return self.own_method(class, name, descriptor);
        }
        let is_interface = self.class(class).is_interface();
        let is_inherited = |&method: &MethodId| {
            let method = self.method(method);
            !is_interface
                || method.holder == class
                || (method.flags.contains(AccessFlags::PUBLIC) && !method.is_static())
        };
        let mut declared = self.superclasses(class).filter_map(|class| self.own_method(class.id, name, descriptor));
        declared.find(is_inherited).or_else(|| {
            let candidates = self.maximally_specific(class, name, descriptor);
            let concrete = candidates.iter().find(|&&it| self.method(it).origin != Origin::Abstract);
            concrete.or(candidates.first()).copied()
        })
    }

    /// The matching methods of the class's interfaces that no subinterface among them declares again.
    pub(super) fn maximally_specific(&self, class: ClassId, name: &str, descriptor: &str) -> Vec<MethodId> {
        let declared =
            self.all_interfaces(class).filter_map(|interface| self.own_method(interface.id, name, descriptor));
        let bound = AccessFlags::PRIVATE | AccessFlags::STATIC;
        let all: Vec<_> = declared.map(|id| self.method(id)).filter(|it| !it.flags.intersects(bound)).collect();
        let is_hidden =
            |method: &Method| all.iter().any(|it| it.id != method.id && self.is_subtype(it.holder, method.holder));
        all.iter().filter(|method| !is_hidden(method)).map(|method| method.id).collect()
    }

    /// A field that the class declares or inherits, hidden ones included.
    pub fn find_field(&self, class: ClassId, name: &str) -> Option<Field> {
        self.find_field_where(class, name, None)
    }

    /// The field that a reference through this class resolves to, without access checks.
    pub fn find_typed_field(&self, class: ClassId, name: &str, descriptor: &str) -> Option<Field> {
        self.find_field_where(class, name, Some(descriptor))
    }

    fn find_field_where(&self, class: ClassId, name: &str, descriptor: Option<&str>) -> Option<Field> {
        let mut pending = smallvec::SmallVec::<ClassId, 16>::from([class]);
        let mut seen = smallvec::SmallVec::<ClassId, 16>::new();
        while let Some(class) = pending.pop().map(|id| self.class(id)) {
            let keys = || class.fields.iter().map(|field| name_key(class.field_name_and_type(field.index).0)).collect();
            let matches = |&index: &usize| {
                let own = class.field_name_and_type(index as u16);
                own.0 == name && descriptor.is_none_or(|descriptor| own.1 == descriptor)
            };
            if let Some(index) = candidates(class.lazy.field_keys.get_or_init(keys), name).find(matches) {
                return Some(class.fields[index]);
            }
            seen.push(class.id);
            pending.extend(class.superclass);
            pending.extend(class.interfaces.iter().rev().copied().filter(|id| !seen.contains(id)));
        }
        None
    }

    /// `int demo.Vectors.dot(int[], int[])`, as error messages name a method.
    pub fn describe_method(&self, class: ClassId, name: &str, descriptor: &str) -> String {
        use sunda_classfile::descriptor::{java_name, parameters, result};
        let parameters: Vec<_> = parameters(descriptor).map(java_name).collect();
        format!("{} {}.{name}({})", java_name(result(descriptor)), self.class(class).java_name(), parameters.join(", "))
    }
}
