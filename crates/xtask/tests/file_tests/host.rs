//! A host without a runtime. It knows the classes of `classes.jasm` and of one case, and the profile that the case states.

use anyhow::{Context, Result};
use sunda_bytecode::{BytecodeStream, Instruction, InvokeKind};
use sunda_classfile::{ClassFile, ConstantPool, descriptor};
use sunda_heap::CardTableBarrierSet;
use sunda_ir::Symbols;
use sunda_meta::layout::{OBJECT_ALIGNMENT, object};
use sunda_meta::*;
use xtask::assembler;

use crate::case::Case;

/// The class that holds the methods of a case. The first of them is under test.
const EXAMPLE: &str = "Example";

struct Class {
    info: ClassInfo,
    /// `None` for an array class.
    file: Option<ClassFile>,
    /// For each field of the file.
    field_offsets: Vec<u32>,
}

pub struct TestHost {
    classes: Vec<Class>,
    /// By id less 1.
    methods: Vec<MethodInfo>,
    subject: MethodId,
    profile: MethodProfile,
    failures: Vec<(u32, Reason)>,
}

impl TestHost {
    /// `methods` is the text of the members of `Example`.
    pub fn new(methods: &str, case: &Case) -> Result<Self> {
        let (profile, failures) = (MethodProfile::default(), case.failures.clone());
        let mut host = Self { classes: Vec::new(), methods: Vec::new(), subject: MethodId(0), profile, failures };
        // The directive takes the place of the input's first line, which is blank.
        let example = format!(".class {EXAMPLE} public super\n{}", methods.strip_prefix('\n').unwrap_or(methods));
        for text in [include_str!("classes.jasm"), &example] {
            host.subject = MethodId(host.methods.len() as u32 + 1);
            for (_, bytes) in assembler::assemble(text)? {
                host.define_class(ClassFile::parse(&bytes)?)?;
            }
        }
        for class in (0..host.classes.len() as u32).map(ClassId) {
            host.define_array(format!("[L{};", host.class(class).name), (Kind::Reference, Some(class)));
        }
        for kind in "ZBCSIJFD".bytes().filter_map(Kind::from_descriptor_byte) {
            host.define_array(format!("[{}", kind.descriptor_char()), (kind, None));
        }
        for &(bci, [taken, not_taken]) in &case.branches {
            host.profile.sites.push((bci, SiteProfile::Branch { taken, not_taken }));
        }
        for (bci, names) in &case.receivers {
            let rows = names.iter().map(|name| Some((host.find_class(name)?, 100))).collect::<Option<_>>();
            let types = TypeProfile { rows: rows.context("a receiver is no known class")?, ..TypeProfile::default() };
            host.profile.sites.push((*bci, SiteProfile::Types(types)));
        }
        host.profile.sites.sort_by_key(|site| site.0);
        Ok(host)
    }

    pub fn create_request(&self, case: &Case) -> OptimizeRequest {
        let osr = case.osr.zip(self.body(self.subject)).map(|(bci, MethodBody { code, .. })| {
            let frame =
                BaselineFrame { max_stack: code.max_stack, max_locals: code.max_locals, has_subroutines: false };
            OsrEntry { bci, frame }
        });
        let (cpu, policy) = (case.cpu.unwrap_or(CpuLevel::Avx2), CompilationPolicy::default());
        OptimizeRequest { method: self.subject, cpu, osr, speculate: case.speculate, policy, check: true, notes: false }
    }

    fn describe_class(&self, name: &str, flags: AccessFlags, superclass: Option<ClassId>) -> ClassInfo {
        let (word, is_leaf) = (256 * (self.classes.len() as u32 + 1), flags.is_final());
        let (instance_bytes, check_offset, filter_bit, mirror) = Default::default();
        let name = name.into();
        ClassInfo {
            name,
            flags,
            superclass,
            element: None,
            is_leaf,
            word,
            instance_bytes,
            check_offset,
            filter_bit,
            mirror,
        }
    }

    /// Its superclass must be defined. Fields follow one another in the order of the file.
    fn define_class(&mut self, file: ClassFile) -> Result<()> {
        let holder = ClassId(self.classes.len() as u32);
        let superclass = file.super_name().filter(|&name| name != file.name());
        let superclass = superclass.map(|name| self.find_loaded(name).context("no such superclass")).transpose()?;
        let mut end = superclass.map_or(object::HEADER_BYTES, |class| self.class(class).instance_bytes);
        let place_field = |field: &sunda_classfile::Field| {
            let bytes = descriptor::kind(field.descriptor(&file.pool)).bytes();
            end = end.next_multiple_of(bytes) + bytes;
            end - bytes
        };
        let field_offsets = file.fields.iter().map(place_field).collect();
        for method in &file.methods {
            let (name, descriptor) = (method.name(&file.pool), method.descriptor(&file.pool));
            let (signature, intrinsic) =
                (Signature::parse(descriptor)?, Intrinsic::find(file.name(), name, descriptor));
            let (name, descriptor) = (name.into(), descriptor.into());
            self.methods.push(MethodInfo { holder, name, descriptor, signature, flags: method.flags, intrinsic });
        }
        let instance_bytes = end.next_multiple_of(OBJECT_ALIGNMENT);
        let info = ClassInfo { instance_bytes, ..self.describe_class(file.name(), file.flags, superclass) };
        self.classes.push(Class { info, file: Some(file), field_offsets });
        Ok(())
    }

    fn define_array(&mut self, name: String, element: (Kind, Option<ClassId>)) {
        let is_leaf = element.1.is_none_or(|class| self.class(class).is_leaf);
        let info = self.describe_class(&name, AccessFlags::FINAL, Some(self.known_class(KnownClass::Object)));
        let info = ClassInfo { element: Some(element), is_leaf, ..info };
        self.classes.push(Class { info, file: None, field_offsets: Vec::new() });
    }

    /// `name` is as in class files.
    fn find_loaded(&self, name: &str) -> Option<ClassId> {
        self.classes.iter().position(|class| &*class.info.name == name).map(|index| ClassId(index as u32))
    }

    fn method_ids(&self) -> impl Iterator<Item = MethodId> + use<> {
        (1..=self.methods.len() as u32).map(MethodId)
    }

    /// `class` and its superclasses.
    fn list_ancestors(&self, class: ClassId) -> impl Iterator<Item = ClassId> {
        std::iter::successors(Some(class), |&class| self.class(class).superclass)
    }

    /// The fields of `class` and of its superclasses.
    fn list_fields(&self, class: ClassId) -> impl Iterator<Item = FieldInfo<'_>> {
        self.list_ancestors(class).flat_map(|holder| {
            let Class { file, field_offsets, .. } = &self.classes[holder.0 as usize];
            let fields = file.iter().flat_map(|file| file.fields.iter().map(|field| (field, &file.pool)));
            fields.zip(field_offsets).map(move |((field, pool), &offset)| {
                let (name, descriptor) = (field.name(pool), field.descriptor(pool));
                FieldInfo { holder, name, descriptor, kind: descriptor::kind(descriptor), flags: field.flags, offset }
            })
        })
    }

    fn look_up_method(&self, class: ClassId, name: &str, descriptor: &str) -> Option<MethodId> {
        self.list_ancestors(class).find_map(|holder| {
            self.method_ids().find(|&id| {
                let method = self.method(id);
                (method.holder, &*method.name, &*method.descriptor) == (holder, name, descriptor)
            })
        })
    }

    fn decode_instruction(&self, method: MethodId, bci: u32) -> Option<(Instruction<'_>, &ConstantPool)> {
        let body = self.body(method)?;
        Some((BytecodeStream::at(&body.code.bytes, bci).next()?, body.pool))
    }
}

impl MetadataProvider for TestHost {
    fn class(&self, class: ClassId) -> &ClassInfo {
        &self.classes[class.0 as usize].info
    }

    fn method(&self, method: MethodId) -> &MethodInfo {
        &self.methods[method.0 as usize - 1]
    }

    fn body(&self, method: MethodId) -> Option<MethodBody<'_>> {
        let info = self.method(method);
        let file = self.classes[info.holder.0 as usize].file.as_ref()?;
        Some(MethodBody { code: file.method(&info.name, &info.descriptor)?.code(&file.pool).ok()??, pool: &file.pool })
    }

    fn known_class(&self, class: KnownClass) -> ClassId {
        let name = match class {
            KnownClass::Object => "java/lang/Object".into(),
            KnownClass::Class => "java/lang/Class".into(),
            KnownClass::Throwable => "java/lang/Throwable".into(),
            KnownClass::Fault(_) => "java/lang/RuntimeException".into(),
            KnownClass::PrimitiveArray(kind) => format!("[{}", kind.descriptor_char()),
        };
        self.find_loaded(&name).expect("classes.jasm defines it")
    }

    fn is_subtype(&self, sub: ClassId, sup: ClassId) -> bool {
        match (self.class(sub).element, self.class(sup).element) {
            (Some((_, Some(sub))), Some((_, Some(sup)))) => self.is_subtype(sub, sup),
            _ => self.list_ancestors(sub).any(|class| class == sup),
        }
    }

    /// No class initializer has run.
    fn is_initialized(&self, class: ClassId) -> bool {
        self.look_up_method(class, "<clinit>", "()V").is_none()
    }

    fn declared_class(&self, _: ClassId, descriptor: &str) -> Option<ClassId> {
        self.find_loaded(descriptor::class_name(descriptor))
    }

    fn instance_fields(&self, class: ClassId) -> Vec<(u32, Kind)> {
        self.list_fields(class)
            .filter(|field| !field.flags.is_static())
            .map(|field| (field.offset, field.kind))
            .collect()
    }

    /// No class is `Cloneable`.
    fn cloned_fields(&self, _: ClassId) -> Option<Vec<FieldInfo<'_>>> {
        None
    }

    fn pairs_monitors(&self, method: MethodId) -> bool {
        self.body(method).is_none_or(|body| sunda_bytecode::pairs_monitors(body.code, body.pool))
    }

    fn inlining_hint(&self, _: MethodId) -> Option<bool> {
        None
    }
}

impl ResolutionProvider for TestHost {
    fn resolve_class(&self, method: MethodId, bci: u32, _: Effort) -> Option<ClassId> {
        use Instruction::*;
        match self.decode_instruction(method, bci)? {
            (NewArray(kind), _) => Some(self.known_class(KnownClass::PrimitiveArray(kind))),
            (NewReferenceArray(index), pool) => self.find_loaded(&format!("[L{};", pool.class_name(index).ok()?)),
            (New(index) | CheckCast(index) | InstanceOf(index), pool) => self.find_loaded(pool.class_name(index).ok()?),
            _ => None,
        }
    }

    fn resolve_catch(&self, method: MethodId, pool_index: u16, _: Effort) -> Option<ClassId> {
        self.find_loaded(self.body(method)?.pool.class_name(pool_index).ok()?)
    }

    fn resolve_field(&self, method: MethodId, bci: u32, _: Effort) -> Option<FieldInfo<'_>> {
        use Instruction::*;
        let (GetField(index) | PutField(index) | GetStatic(index) | PutStatic(index), pool) =
            self.decode_instruction(method, bci)?
        else {
            return None;
        };
        let member = pool.field(index).ok()?;
        self.list_fields(self.find_loaded(member.class)?).find(|field| field.name == member.name)
    }

    fn resolve_call(&self, method: MethodId, bci: u32, _: Effort) -> Option<CallInfo> {
        let (Instruction::Invoke(kind, index), pool) = self.decode_instruction(method, bci)? else { return None };
        let member = pool.method(index).ok()?;
        let method = self.look_up_method(self.find_loaded(member.class)?, member.name, member.descriptor)?;
        let dispatch =
            if kind == InvokeKind::Virtual { Dispatch::Virtual { offset: 8 * method.0 } } else { Dispatch::Direct };
        Some(CallInfo { method, dispatch })
    }

    fn select(&self, call: CallInfo, receiver: ClassId) -> Option<MethodId> {
        let declared = self.method(call.method);
        let target = self.look_up_method(receiver, &declared.name, &declared.descriptor);
        target.filter(|&target| !self.method(target).flags.is_abstract())
    }

    fn unique_target(&self, call: CallInfo, receiver: ClassId) -> Option<MethodId> {
        let subtypes = (0..self.classes.len() as u32).map(ClassId).filter(|&class| self.is_subtype(class, receiver));
        let mut targets = subtypes.filter_map(|class| self.select(call, class));
        targets.next().filter(|&first| targets.all(|target| target == first))
    }
}

impl ConstantProvider for TestHost {
    fn object(&self, object: ObjectId) -> ObjectInfo {
        panic!("a file test has no heap, and so no {object:?}")
    }

    fn are_same(&self, first: ObjectId, second: ObjectId) -> bool {
        first == second
    }
}

impl ProfileProvider for TestHost {
    fn profile(&self, method: MethodId) -> Option<MethodProfile> {
        (method == self.subject && !self.profile.sites.is_empty()).then(|| self.profile.clone())
    }

    fn failures(&self, method: MethodId) -> Vec<(u32, Reason)> {
        if method == self.subject { self.failures.clone() } else { Vec::new() }
    }
}

impl SpecializationProvider for TestHost {
    fn likeness(&self, _: ClassId) -> Likeness {
        Likeness::Identity
    }
}

impl Host for TestHost {
    fn barrier_set(&self) -> &dyn BarrierSet {
        &CardTableBarrierSet
    }

    fn is_cancelled(&self) -> bool {
        false
    }
}

impl Symbols for TestHost {
    fn find_class(&self, name: &str) -> Option<ClassId> {
        let java_name = |class: &Class| match class.file {
            Some(_) => class.info.name.replace('/', "."),
            None => descriptor::java_name(&class.info.name),
        };
        self.classes.iter().position(|class| java_name(class) == name).map(|index| ClassId(index as u32))
    }

    fn find_method(&self, name: &str) -> Option<MethodId> {
        self.method_ids().find(|&method| self.method_name(method) == name)
    }
}
