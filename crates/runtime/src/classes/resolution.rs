//! Resolving what an instruction names (JVMS 5.4.3), with the checks that the instruction adds.
//!
//! Execution and the compilers share this code. For a compiler the thread's [`Reach`] is short, an error only means
//! "not now", and none is remembered.

use std::sync::atomic::{AtomicU64, Ordering};

use sunda_bytecode::{BytecodeStream, Instruction, InvokeKind};
use sunda_classfile::{ClassFile, Constant as Entry, MemberRef};
use sunda_meta::{
    AccessFlags, CallInfo, ClassId, Constant, Dispatch, MethodId, MethodInfo, ObjectId, Position, Signature,
};

use super::{Origin, Reach};
use crate::values::{ILLEGAL_ACCESS, INCOMPATIBLE, INTERNAL};
use crate::{Class, ClassTable, Env, Field, Result, Throw, Value};

impl Class {
    fn source(&self) -> &ClassFile {
        self.file().expect("a class with a constant pool has a file")
    }

    fn resolved(&self, index: u16) -> Result<&AtomicU64> {
        let pool = &self.source().pool;
        let entries = self.lazy.pool.get_or_init(|| (0..pool.count()).map(|_| AtomicU64::new(0)).collect());
        entries.get(usize::from(index)).ok_or_else(|| Throw::new("java/lang/ClassFormatError", "no such constant"))
    }
}

fn not_now() -> Throw {
    Throw::bare(INTERNAL)
}

fn wrong_instruction() -> Throw {
    Throw::new(INTERNAL, "the instruction does not name this kind of constant")
}

fn visibility(flags: AccessFlags) -> &'static str {
    match flags {
        _ if flags.contains(AccessFlags::PRIVATE) => "private ",
        _ if flags.contains(AccessFlags::PROTECTED) => "protected ",
        _ => "",
    }
}

impl ClassTable {
    pub(crate) fn instruction(&self, at: Position) -> Instruction<'_> {
        let body = self.bytecode(at.method).expect("a position lies in bytecode");
        BytecodeStream::at(&body.code.bytes, at.bci).peek().expect("a position is that of an instruction")
    }

    /// The version of the class whose constant pool the instruction refers to.
    fn holder(&self, at: Position) -> &Class {
        self.class(self.method(at.method).version)
    }
}

impl Env {
    pub fn may_run_java(&self) -> bool {
        self.reach.get() == Reach::Java
    }

    pub(crate) fn with_reach<R>(&self, reach: Reach, work: impl FnOnce() -> R) -> R {
        let outer = self.reach.replace(reach);
        let result = work();
        self.reach.set(outer);
        result
    }

    /// Whether a failed resolution must fail in the same way ever after.
    pub(crate) fn is_final_error(&self, throw: &Throw) -> bool {
        self.may_run_java() && self.is_thrown(throw, "java/lang/LinkageError")
    }

    fn remembering_errors<T>(&self, user: &Class, index: u16, resolve: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(earlier) = user.lazy.pool_errors.lock().get(&index) {
            return Err(match earlier {
                Throw::Object(weak) => self.throw(self.local(weak).expect("the class retains its errors")),
                other => other.clone(),
            });
        }
        resolve().inspect_err(|throw| {
            if self.is_final_error(throw)
                && let Ok(remembered) = self.retain_error(user.id, throw)
            {
                user.lazy.pool_errors.lock().insert(index, remembered);
            }
        })
    }

    /// A copy of `throw` that lives as long as `owner`. A strong handle would keep the owner alive by its stack trace.
    fn retain_error(&self, owner: ClassId, throw: &Throw) -> Result<Throw> {
        let Throw::Object(_) = throw else { return Ok(throw.clone()) };
        let exception = self.exception(throw.clone())?;
        self.retain_with_class(owner, exception).map(|()| Throw::Object(self.weak(exception)))
    }

    /// Has the library boot whatever the member needs.
    pub(crate) fn make_ready(&self, user: ClassId, class: ClassId, member: &str) -> Result<()> {
        let runtime = self.runtime();
        match runtime.library.is_ready(runtime, user, class, member) {
            true => Ok(()),
            false if self.may_run_java() => self.scope(|| runtime.library.prepare(self, user, class, member)),
            false => Err(not_now()),
        }
    }

    /// The class at an index of a class's constant pool.
    pub fn resolve_class(&self, user: ClassId, index: u16) -> Result<ClassId> {
        let runtime = self.runtime();
        let user = runtime.class(user);
        let file = user.source();
        let name = file.pool.class_name(index)?;
        let slot = user.resolved(index)?;
        if let known @ 1.. = slot.load(Ordering::Acquire) {
            return Ok(ClassId(known as u32 - 1));
        }
        let class = self.remembering_errors(user, index, || {
            let class = if name == file.name() { user.id } else { self.load_class(user.loader, name)? };
            self.check_class_access(user, class).map(|()| class)
        })?;
        slot.store(u64::from(class.0) + 1, Ordering::Release);
        Ok(class)
    }

    /// The class that `new`, `checkcast` or `instanceof` names, or that an array allocation makes.
    pub(crate) fn resolve_class_site(&self, at: Position) -> Result<ClassId> {
        let runtime = self.runtime();
        let user = runtime.classes.holder(at).version;
        match runtime.classes.instruction(at) {
            Instruction::New(index) => {
                let class = runtime.class(self.resolve_class(user, index)?);
                if class.flags.intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE) {
                    return Err(Throw::new("java/lang/InstantiationError", class.java_name()));
                }
                self.make_ready(runtime.class(user).id, class.id, "").map(|()| class.id)
            }
            Instruction::NewArray(kind) => self.array_class(self.primitive_class(kind)),
            Instruction::NewReferenceArray(index) => self.array_class(self.resolve_class(user, index)?),
            Instruction::NewMultiArray(index, _) | Instruction::CheckCast(index) | Instruction::InstanceOf(index) => {
                self.resolve_class(user, index)
            }
            _ => Err(wrong_instruction()),
        }
    }

    /// The field at an index of a class's constant pool.
    pub fn resolve_field(&self, user: ClassId, index: u16) -> Result<Field> {
        let runtime = self.runtime();
        let user = runtime.class(user);
        let reference = user.source().pool.field(index)?;
        let slot = user.resolved(index)?;
        if let known @ 1.. = slot.load(Ordering::Acquire) {
            return Ok(runtime.class(ClassId((known >> 32) as u32 - 1)).fields[known as u16 as usize]);
        }
        let class = self.resolve_class(user.version, reference.class_index)?;
        let field = runtime.classes.find_typed_field(class, reference.name, reference.descriptor);
        let absence =
            || runtime.library.describe_missing_field(runtime.class(class), reference.name, reference.descriptor);
        let field = field.ok_or_else(|| Throw::new("java/lang/NoSuchFieldError", absence()))?;
        if !self.may_access_member(user.id, class, field.holder, field.flags)? {
            let (user, holder) = (user.java_name(), runtime.class(field.holder).java_name());
            let message =
                format!("class {user} tried to access {}field {holder}.{}", visibility(field.flags), reference.name);
            return Err(Throw::new(ILLEGAL_ACCESS, message));
        }
        self.constrain_loaders(user, runtime.class(field.holder), reference.descriptor)?;
        self.make_ready(user.id, field.holder, reference.name)?;
        if self.stays_linked(user.id, field) {
            slot.store(u64::from(field.holder.0 + 1) << 32 | u64::from(field.index), Ordering::Release);
        }
        Ok(field)
    }

    /// Whether the library has no need to see later uses of a field that was just resolved.
    pub(crate) fn stays_linked(&self, user: ClassId, field: Field) -> bool {
        let runtime = self.runtime();
        let name = runtime.class(field.holder).field_name_and_type(field.index).0;
        runtime.library.is_ready(runtime, user, field.holder, name)
    }

    pub(crate) fn resolve_field_site(&self, at: Position) -> Result<Field> {
        let runtime = self.runtime();
        let (index, is_static, writes) = match runtime.classes.instruction(at) {
            Instruction::GetField(index) => (index, false, false),
            Instruction::PutField(index) => (index, false, true),
            Instruction::GetStatic(index) => (index, true, false),
            Instruction::PutStatic(index) => (index, true, true),
            _ => return Err(wrong_instruction()),
        };
        let user = runtime.classes.holder(at);
        let field = self.resolve_field(user.version, index)?;
        let holder = runtime.class(field.holder);
        let describe = || {
            let sort = if is_static { "static" } else { "non-static" };
            (sort, format!("field {}.{}", holder.java_name(), holder.field_name_and_type(field.index).0))
        };
        if field.is_static() != is_static {
            let (sort, field) = describe();
            return Err(Throw::new(INCOMPATIBLE, format!("Expected {sort} {field}")));
        }
        if writes && field.flags.contains(AccessFlags::FINAL) {
            let initializer = if is_static { "<clinit>" } else { "<init>" };
            let is_late = user.source().version.major >= 53 && &*runtime.method(at.method).name != initializer;
            if holder.id != user.id || is_late {
                let (sort, field) = describe();
                let message = format!("Update to {sort} final {field} attempted outside its own {initializer}");
                return Err(Throw::new(ILLEGAL_ACCESS, message));
            }
        }
        Ok(field)
    }

    /// The method at an index of a class's constant pool. A signature-polymorphic one is the declared method.
    pub fn resolve_method(&self, user: ClassId, index: u16) -> Result<MethodId> {
        let runtime = self.runtime();
        let user = runtime.class(user);
        let reference = user.source().pool.method(index)?;
        let slot = user.resolved(index)?;
        if let known @ 1.. = slot.load(Ordering::Acquire) {
            return Ok(MethodId(known as u32));
        }
        let class = runtime.class(self.resolve_class(user.version, reference.class_index)?);
        if class.is_interface() != reference.is_interface {
            let (found, expected) =
                if reference.is_interface { ("class", "interface") } else { ("interface", "class") };
            return Err(Throw::new(
                INCOMPATIBLE,
                format!("Found {found} {}, but {expected} was expected", class.java_name()),
            ));
        }
        let describe = |class| runtime.classes.describe_method(class, reference.name, reference.descriptor);
        let method = runtime.classes.polymorphic_method(class, reference.name);
        let method = method.or_else(|| runtime.classes.find_method(class.id, reference.name, reference.descriptor));
        let absence = || format!("'{}'{}", describe(class.id), runtime.library.explain_absence(class));
        let method = method.ok_or_else(|| Throw::new("java/lang/NoSuchMethodError", absence()))?;
        let method = runtime.method(method);
        let is_array_clone = class.is_array() && reference.name == "clone";
        if !is_array_clone && !self.may_access_member(user.id, class.id, method.holder, method.flags)? {
            let (user, described) = (user.java_name(), describe(method.holder));
            let message = format!("class {user} tried to access {}method '{described}'", visibility(method.flags));
            return Err(Throw::new(ILLEGAL_ACCESS, message));
        }
        self.constrain_loaders(user, runtime.class(method.holder), &method.descriptor)?;
        self.make_ready(user.id, method.holder, reference.name)?;
        slot.store(method.id.0.into(), Ordering::Release);
        Ok(method.id)
    }

    pub(crate) fn resolve_call_site(&self, at: Position) -> Result<CallInfo> {
        let runtime = self.runtime();
        let Instruction::Invoke(kind, index) = runtime.classes.instruction(at) else { return Err(wrong_instruction()) };
        let user = runtime.classes.holder(at);
        let pool = &user.source().pool;
        if kind == InvokeKind::Dynamic {
            let site = pool.dynamic(index)?;
            return runtime.classes.call_site(at, site.name, site.descriptor, AccessFlags::STATIC);
        }
        let method = runtime.method(self.resolve_method(user.version, index)?);
        let MemberRef { class_index, name, descriptor, .. } = pool.method(index)?;
        let referenced = runtime.class(self.resolve_class(user.version, class_index)?);
        if method.is_static() != (kind == InvokeKind::Static) {
            let sort = if method.is_static() { "Expecting non-static" } else { "Expected static" };
            let described = runtime.classes.describe_method(method.holder, name, descriptor);
            return Err(Throw::new(INCOMPATIBLE, format!("{sort} method '{described}'")));
        }
        if method.origin == Origin::Library && runtime.classes.polymorphic_method(referenced, name).is_some() {
            return runtime.classes.call_site(at, name, descriptor, method.flags & AccessFlags::STATIC);
        }
        Ok(match kind {
            InvokeKind::Special => CallInfo {
                method: runtime.classes.select_special(user, referenced, method)?,
                dispatch: Dispatch::Direct,
            },
            InvokeKind::Interface => runtime.classes.interface_call(referenced.id, method.id),
            _ => runtime.classes.virtual_call(method.id),
        })
    }

    /// What `ldc` pushes for an entry of a class's constant pool.
    pub(crate) fn resolve_loadable(&self, user: ClassId, index: u16) -> Result<Constant> {
        let runtime = self.runtime();
        let user = runtime.class(user);
        let pool = &user.source().pool;
        match pool.get(index)? {
            Entry::Integer(value) => Ok(Constant::Int(value)),
            Entry::Long(value) => Ok(Constant::Long(value)),
            Entry::Float(value) => Ok(Constant::Float(value.to_bits())),
            Entry::Double(value) => Ok(Constant::Double(value.to_bits())),
            Entry::Class(_) => self.resolve_class(user.version, index).map(Constant::Mirror),
            Entry::String(text) => self.resolve_string(user, index, text).map(Constant::Object),
            _ => self.resolve_computed(user, index),
        }
    }

    fn resolve_string(&self, user: &Class, index: u16, text: &str) -> Result<ObjectId> {
        let slot = user.resolved(index)?;
        if let known @ 1.. = slot.load(Ordering::Acquire) {
            return Ok(ObjectId(known as u32));
        }
        if self.reach.get() == Reach::Loaded {
            return Err(not_now());
        }
        let exact = || Ok(self.intern(self.new_string_utf16(&user.source().pool.string(index)?)?));
        let string =
            self.scope(|| self.object_constant(user.id, if text.is_ascii() { self.interned(text) } else { exact() }?))?;
        slot.store(string.0.into(), Ordering::Release);
        Ok(string)
    }

    /// A method type, a method handle or a dynamic constant. Threads may compute different values, and the first stays.
    fn resolve_computed(&self, user: &Class, index: u16) -> Result<Constant> {
        if let Some(&known) = user.lazy.constants.lock().get(&index) {
            return Ok(known);
        }
        if !self.may_run_java() {
            return Err(not_now());
        }
        let constant = self.remembering_errors(user, index, || {
            self.check_stack()?;
            self.scope(|| self.constant(user.id, self.runtime().library.link_constant(self, user.version, index)?))
        })?;
        Ok(*user.lazy.constants.lock().entry(index).or_insert(constant))
    }

    /// The value of a loadable entry of a class's constant pool.
    pub fn resolve_constant(&self, user: ClassId, index: u16) -> Result<Value> {
        self.resolve_loadable(user, index).map(|constant| self.constant_value(constant))
    }
}

impl ClassTable {
    /// The signature-polymorphic method of this name (JVMS 2.9.3).
    pub fn polymorphic_method(&self, class: &Class, name: &str) -> Option<MethodId> {
        if !class.is_boot_class("java/lang/invoke/MethodHandle") && !class.is_boot_class("java/lang/invoke/VarHandle") {
            return None;
        }
        let file = class.file()?;
        let flags = AccessFlags::NATIVE | AccessFlags::VARARGS;
        let index = file.methods.iter().position(|it| it.flags.contains(flags) && it.name(&file.pool) == name)?;
        Some(self.declared_method(class.id, index))
    }

    fn call_site(&self, at: Position, name: &str, descriptor: &str, flags: AccessFlags) -> Result<CallInfo> {
        let signature = Signature::parse(descriptor)?;
        let method = *self.call_sites.lock().entry(at).or_insert_with(|| {
            let (holder, flags) = (self.holder(at).id, flags | AccessFlags::NATIVE | AccessFlags::SYNTHETIC);
            let info = MethodInfo {
                holder,
                name: name.into(),
                descriptor: descriptor.into(),
                signature,
                flags,
                intrinsic: None,
            };
            self.add_method(info, holder, None, Origin::CallSite(at))
        });
        Ok(CallInfo { method, dispatch: Dispatch::Direct })
    }
}
