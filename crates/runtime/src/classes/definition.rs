//! Making classes: from class files (JVMS 5.3.5), for arrays (5.3.3) and for the primitive types.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use sunda_bytecode::Opcode;
use sunda_classfile::{ClassFile, descriptor};
use sunda_meta::layout::{OBJECT_ALIGNMENT, object, record};
use sunda_meta::{AccessFlags, ClassId, ClassInfo, Kind};

use super::MIRRORED_CLASS;
use super::layout::{ARRAY_CLASS, ARRAY_MIRROR, RETAINED, STATICS, Supertypes, overridable_methods, place_fields};
use crate::values::{ILLEGAL_ACCESS, INCOMPATIBLE, NO_CLASS, OUT_OF_MEMORY};
use crate::{Class, ClassOrigin, ClassTable, Env, Field, LoaderId, Object, Result, Throw};

pub(super) const MAX_DIMENSIONS: usize = 255;
/// The longest chain of superclasses.
const MAX_DEPTH: usize = 1000;

/// Whether a class skips verification and access checks. By default it does not.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trust(pub(super) bool);

impl Trust {
    /// # Safety
    /// If `is_trusted`, the class that is defined with the result is type-safe, as if it had been verified.
    pub const unsafe fn new(is_trusted: bool) -> Self {
        Self(is_trusted)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Definition<'a> {
    /// The name that the bytes must have; for a hidden class, the name to give it.
    pub name: Option<&'a str>,
    pub trust: Trust,
    pub hidden: bool,
    /// Its loader does not keep this hidden class alive.
    pub weak: bool,
    /// The nest that a hidden class joins.
    pub nest_host: Option<ClassId>,
    /// What agents are told, if Java code has passed one.
    pub protection_domain: Option<Object>,
    pub origin: ClassOrigin<'a>,
}

/// A class without identity, layout or supertypes.
pub(super) fn draft(name: Arc<str>, flags: AccessFlags, loader: LoaderId) -> Class {
    Class {
        info: ClassInfo {
            name,
            flags,
            superclass: None,
            element: None,
            is_leaf: flags.contains(AccessFlags::FINAL),
            word: 0,
            instance_bytes: 0,
            check_offset: 0,
            filter_bit: 0,
            mirror: 0,
        },
        id: ClassId(0),
        version: ClassId(0),
        loader,
        interfaces: Box::default(),
        fields: Box::default(),
        primitive: None,
        component: None,
        is_hidden: false,
        is_trusted: true,
        is_mortal: !loader.is_built_in(),
        file: None,
        hidden_fields: &[],
        supertypes: Supertypes::default(),
        fields_end: object::HEADER_BYTES,
        vtable: 0..0,
        lazy: Default::default(),
    }
}

impl ClassTable {
    /// Gives a draft, whose superclass is set, the fields and the vtable slots of `file`.
    pub(super) fn lay_out(&self, class: &mut Class, file: ClassFile) {
        let declared = file.fields.iter().map(|field| (field.flags, field.descriptor(&file.pool)));
        let hidden = class.hidden_fields.iter().map(|field| (AccessFlags::PRIVATE | AccessFlags::SYNTHETIC, field.1));
        let field = |((flags, descriptor), index)| Field {
            holder: ClassId(0),
            index,
            kind: descriptor::kind(descriptor),
            flags,
            offset: 0,
        };
        class.fields = declared.chain(hidden).zip(0..=u16::MAX).map(field).collect();
        if let Some(parent) = class.superclass.map(|id| self.class(id)) {
            (class.fields_end, class.vtable) = (parent.fields_end, parent.vtable.clone());
        }
        class.fields_end = place_fields(class.fields.iter_mut().filter(|it| !it.is_static()), class.fields_end);
        class.info.instance_bytes = class.fields_end.next_multiple_of(OBJECT_ALIGNMENT);
        class.vtable = class.vtable.end..class.vtable.end + overridable_methods(&file).count() as u32;
        class.file = Some(file);
    }

    /// Gives a draft its id and its record. `direct` lists its direct supertypes.
    pub(super) fn insert(&self, mut class: Class, direct: &[ClassId], file_bytes: usize) -> Result<&Class> {
        // Blocks of metadata start at multiples of 16, which leaves this bit of the class word free.
        let flag = if self.has_finalizer(&class) { object::HAS_FINALIZER } else { 0 };
        class.info.word = self.allocate_metadata(&class, flag + record::VTABLE as u32 + 8 * class.vtable.end)? + flag;
        self.charge(&class, file_bytes + size_of::<Class>(), |_| {});
        let id = ClassId(self.all.insert_with(|index| {
            let id = ClassId(index);
            (class.id, class.version) = (id, id);
            class.fields.iter_mut().for_each(|field| field.holder = id);
            let is_secondary = |class: &Class| class.check_offset >= record::SECONDARY as u32;
            let can_be_primary =
                !class.is_interface() && !class.component.is_some_and(|it| is_secondary(self.class(it)));
            class.supertypes = Supertypes::new(id, can_be_primary, direct.iter().map(|&id| self.class(id)));
            class.info.check_offset = class.supertypes.check_offset(id);
            class.info.filter_bit = 1 << (id.0.wrapping_mul(0x9e37_79b9) >> 27);
            class
        }));

        let class = self.class(id);
        self.write_record(class).map(|()| class)
    }

    /// Whether the `finalize` that a new class declares or inherits does more than return.
    fn has_finalizer(&self, class: &Class) -> bool {
        let Some(file) = class.file().filter(|_| !class.is_interface()) else { return false };
        match file
            .method("finalize", "()V")
            .filter(|it| !it.flags.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE))
        {
            Some(method) => !matches!(method.code(&file.pool), Ok(Some(code)) if *code.bytes == [Opcode::Return as u8]),
            None => class.superclass.is_some_and(|parent| self.class(parent).has_finalizer()),
        }
    }
}

impl Env {
    pub fn define_class(&self, loader: LoaderId, bytes: &[u8], definition: Definition<'_>) -> Result<ClassId> {
        let runtime = self.runtime();
        let transform = || self.scope(|| runtime.library.transform_class(self, loader, bytes, definition));
        let transformed = (runtime.classes.is_instrumented() && !definition.hidden).then(transform).transpose()?;
        let bytes = transformed.as_ref().and_then(|it| it.bytes.as_deref()).unwrap_or(bytes);
        let file = super::verification::parse(bytes, definition, runtime.options().preview_release)?;
        let name: Arc<str> = match definition.name {
            name if definition.hidden => {
                let number = runtime.classes.hidden_count.fetch_add(1, Ordering::Relaxed) + 1;
                format!("{}+{number:#018x}", name.unwrap_or(file.name())).into()
            }
            Some(name) if name != file.name() => {
                return Err(Throw::new(NO_CLASS, format!("{name} (wrong name: {})", file.name())));
            }
            _ => file.name().into(),
        };
        // Loader constraints, and all who know a class by such a name, count on there being only one.
        if name.starts_with("java/") && !definition.trust.0 && !matches!(loader, LoaderId::BOOT | LoaderId::PLATFORM) {
            let package = name.rsplit_once('/').unwrap_or_default().0.replace('/', ".");
            return Err(Throw::new("java/lang/SecurityException", format!("Prohibited package name: {package}")));
        }
        let mut class = draft(name, file.flags, loader);
        class.is_hidden = definition.hidden;
        class.is_trusted = definition.trust.0;
        class.is_mortal |= definition.weak;
        class.lazy.nest_host = definition.nest_host.map_or_else(Default::default, Into::into);
        if let Some(transformed) = &transformed {
            class.set_base_bytes(transformed.base_bytes.clone());
        }
        self.load_supertypes(&mut class, &file)?;

        if loader == LoaderId::BOOT {
            class.hidden_fields = runtime.library.hidden_fields(&class.name);
        }
        runtime.classes.lay_out(&mut class, file);
        // The parsed file takes about as much again as its bytes.
        let file_bytes = 2 * bytes.len();
        let direct: Vec<_> = class.superclass.iter().chain(&class.interfaces).copied().collect();
        let class = runtime.class(self.add_class(class, &direct, file_bytes)?);
        if class.is_mortal && !definition.weak {
            self.retain_with_loader(loader, self.mirror(class.id))?;
        }
        if let Some(host) = definition.nest_host.filter(|&host| runtime.class(host).is_mortal) {
            self.retain_with_class(class.id, self.mirror(host))?;
        }
        tracing::trace!(target: "sunda::class::load", "{} source: {}", class.java_name(), definition.origin);
        Ok(class.id)
    }

    fn load_supertypes(&self, class: &mut Class, file: &ClassFile) -> Result<()> {
        let runtime = self.runtime();
        let key = (class.loader, class.name.clone());
        if self.defining.borrow().contains(&key) {
            return Err(Throw::new("java/lang/ClassCircularityError", &*class.name));
        }
        self.check_stack()?;
        self.defining.borrow_mut().push(key);
        let names = file.interface_names().chain(file.super_name());
        let loaded: Result<Vec<_>> = names.map(|name| self.load_class(class.loader, name)).collect();
        self.defining.borrow_mut().pop();
        let mut loaded = loaded?;
        for (index, &parent) in loaded.iter().enumerate() {
            self.check_supertype(class, file, runtime.class(parent), index < file.interfaces.len())?;
        }
        class.info.superclass = file.super_name().and_then(|_| loaded.pop());
        class.interfaces = loaded.into();
        match class.superclass {
            Some(parent) if runtime.classes.superclasses(parent).count() >= MAX_DEPTH => {
                let message = format!("class {} exceeds the limit of {MAX_DEPTH} superclasses", class.java_name());
                Err(Throw::new("java/lang/LinkageError", message))
            }
            Some(parent) if !class.is_trusted => self.check_final_overrides(class, file, parent),
            None if !class.is_boot_class("java/lang/Object") => {
                Err(Throw::new("java/lang/ClassFormatError", format!("class {} has no superclass", class.java_name())))
            }
            _ => Ok(()),
        }
    }

    fn check_supertype(&self, class: &Class, file: &ClassFile, parent: &Class, as_interface: bool) -> Result<()> {
        let refuse = |error, relation: &str| {
            Err(Throw::new(error, format!("class {} {relation} {}", class.java_name(), parent.java_name())))
        };
        let is_visible = parent.flags.contains(AccessFlags::PUBLIC) || class.shares_package(parent);
        match (as_interface, parent.is_interface()) {
            (true, false) => return refuse(INCOMPATIBLE, "cannot implement the class"),
            (false, true) => return refuse(INCOMPATIBLE, "cannot have as its superclass the interface"),
            _ if parent.flags.contains(AccessFlags::FINAL) => {
                return refuse(INCOMPATIBLE, "cannot inherit from final class");
            }
            _ if class.is_trusted => return Ok(()),
            (true, _) if !is_visible => return refuse(ILLEGAL_ACCESS, "cannot access its superinterface"),
            (false, _) if !is_visible => return refuse(ILLEGAL_ACCESS, "cannot access its superclass"),
            _ => self.check_supertype_module(class, parent)?,
        }
        let Some(permitted) = parent.file().map(ClassFile::permitted_subclasses).transpose()?.flatten() else {
            return Ok(());
        };
        let is_near = class.flags.contains(AccessFlags::PUBLIC) || class.shares_package(parent);
        if is_near && class.loader == parent.loader && permitted.contains(&file.name()) {
            return Ok(());
        }
        refuse(
            INCOMPATIBLE,
            if as_interface { "cannot implement sealed interface" } else { "cannot inherit from sealed class" },
        )
    }

    fn check_final_overrides(&self, class: &Class, file: &ClassFile, parent: ClassId) -> Result<()> {
        let bound = AccessFlags::STATIC | AccessFlags::PRIVATE;
        for ancestor in self.classes().superclasses(parent) {
            let Some(theirs) = ancestor.file() else { continue };
            let finals =
                theirs.methods.iter().filter(|it| it.flags & (bound | AccessFlags::FINAL) == AccessFlags::FINAL);
            for method in finals.filter(|method| class.may_override(ancestor, method.flags)) {
                let (name, descriptor) = (method.name(&theirs.pool), method.descriptor(&theirs.pool));
                if file.method(name, descriptor).is_some_and(|own| !own.flags.intersects(bound)) {
                    let (class, ancestor) = (class.java_name(), ancestor.java_name());
                    let message = format!("class {class} overrides final method {ancestor}.{name}{descriptor}");
                    return Err(Throw::new(INCOMPATIBLE, message));
                }
            }
        }
        Ok(())
    }

    /// The class of arrays of `element`, which may be a primitive type other than `void`.
    pub fn array_class(&self, element: ClassId) -> Result<ClassId> {
        let runtime = self.runtime();
        let component = runtime.class(element);
        if let Some(&known) = component.lazy.array.get() {
            return Ok(known);
        }
        if component.primitive == Some(Kind::Void) || component.name.starts_with(&"[".repeat(MAX_DIMENSIONS)) {
            return Err(Throw::bare("java/lang/IllegalArgumentException"));
        }
        self.check_stack()?;
        let flags = (component.flags & AccessFlags::PUBLIC) | AccessFlags::FINAL | AccessFlags::ABSTRACT;
        let mut class = draft(format!("[{}", component.descriptor()).into(), flags, component.loader);
        let object = runtime.class(runtime.core().object);
        class.info.superclass = Some(object.id);
        class.info.is_leaf = component.is_leaf;
        class.info.element = Some(component.primitive.map_or((Kind::Reference, Some(element)), |kind| (kind, None)));
        class.component = Some(element);
        (class.is_hidden, class.is_mortal) = (component.is_hidden, component.is_mortal);
        class.vtable = object.vtable.end..object.vtable.end;
        let built_in = |name| self.with_reach(super::Reach::BuiltIn, || self.boot_class(name));
        class.interfaces = [built_in("java/lang/Cloneable")?, built_in("java/io/Serializable")?].into();
        let mut direct = vec![object.id, class.interfaces[0], class.interfaces[1]];
        for supertype in component.supertypes.iter().filter(|&supertype| supertype != element) {
            direct.push(self.array_class(supertype)?);
        }
        // An array of a new class breaks the same assumptions as an instance of it.
        self.redirect_invalid_frames();
        self.add_class(class, &direct, 0)
    }

    /// Any kind but `Reference`.
    pub fn primitive_class(&self, kind: Kind) -> ClassId {
        assert_ne!(kind, Kind::Reference);
        if let Some(&known) = self.runtime().classes.primitives[kind as usize].get() {
            return known;
        }
        let flags = AccessFlags::PUBLIC | AccessFlags::FINAL | AccessFlags::ABSTRACT;
        let class = Class { primitive: Some(kind), ..draft(kind.java_name().into(), flags, LoaderId::BOOT) };
        self.add_class(class, &[], 0).expect("the primitive types are made long before the metadata fills up")
    }

    /// Gives a draft its identity, mirror and record, and makes it known.
    fn add_class(&self, mut class: Class, direct: &[ClassId], file_bytes: usize) -> Result<ClassId> {
        let runtime = self.runtime();
        self.admit_class(&class, file_bytes + size_of::<Class>())?;
        let mut hierarchy = runtime.classes.hierarchy.lock();
        let unique = match (class.primitive, class.component) {
            (Some(kind), _) => Some(&runtime.classes.primitives[kind as usize]),
            (_, Some(component)) => Some(&runtime.class(component).lazy.array),
            _ => None,
        };
        if let Some(&known) = unique.and_then(|unique| unique.get()) {
            return Ok(known);
        }
        if unique.is_none() && runtime.classes.loaded_class(class.loader, &class.name).is_some() {
            let message = format!("attempted duplicate class definition for {}", class.java_name());
            return Err(Throw::new("java/lang/LinkageError", message));
        }
        hierarchy.constraints.admit(&runtime.classes, class.loader, &class.name, None)?;

        let mirror_bytes = place_fields(class.fields.iter_mut().filter(|field| field.is_static()), STATICS);
        class.info.mirror =
            runtime.heap.allocate_mirror(mirror_bytes).ok_or_else(|| Throw::new(OUT_OF_MEMORY, "Metaspace"))?;
        let class = runtime.classes.insert(class, direct, file_bytes)?;
        let id = class.id;
        if runtime.core.get().is_some() {
            self.complete_mirror(class);
        }
        if class.is_mortal {
            self.start_mortal_life(class);
        }
        hierarchy.add(runtime, class);
        if let Some(unique) = unique {
            unique.get_or_init(|| id);
            if let Some(component) = class.component {
                runtime
                    .classes
                    .metadata
                    .record(runtime.class(component).word, ARRAY_CLASS)
                    .store(class.word, Ordering::Release);
            }
        } else if !class.is_hidden {
            runtime.classes.loader(class.loader).classes.write().insert(class.name.clone(), id);
        }
        drop(hierarchy);
        tracing::trace!(target: "sunda::class", name = &*class.name, loader = class.loader.0, "defined");
        Ok(id)
    }

    /// Makes a mirror an instance of `java.lang.Class`, once that is loaded.
    pub(super) fn complete_mirror(&self, class: &Class) {
        let runtime = self.runtime();
        let meta = runtime.class(runtime.core().class);
        let own = meta.fields.iter().filter(|field| !field.is_static());
        let fields = own.chain(class.fields.iter().filter(|field| field.is_static()));
        let references = fields.filter(|field| field.kind == Kind::Reference).map(|field| field.offset);
        let address = runtime.heap.address(class.mirror);
        // SAFETY: the mirror is still zero, and has room for the fields of `Class`, the id and the statics.
        unsafe {
            address.cast::<u32>().write(meta.word);
            address.add(MIRRORED_CLASS as usize).cast::<u32>().write(class.id.0);
            runtime.heap.add_mirror_references(class.mirror, references.chain([ARRAY_MIRROR, RETAINED]));
        }
        self.scope(|| runtime.library.class_created(self, class.id));
    }
}
