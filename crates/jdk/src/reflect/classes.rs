//! What a class's attributes say: nesting, nests, sealing, records and annotations.

use sunda_classfile::{AccessFlags, ClassFile, InnerClass};
use sunda_meta::ClassId;
use sunda_runtime::{Env, Object, Result, Throw, Value};

use super::annotations::{ANNOTATIONS, Declaration, TYPE_ANNOTATIONS};
use super::{generic_signature, members};
use crate::support::mirrors::modifiers;
use crate::support::objects::{NULL, OBJECT, Objects};

natives! {
    "java/lang/Class" {
        Free "getDeclaringClass0" => declaring_class;
        Free "getDeclaredClasses0" => declared_classes;
        Free "getSimpleBinaryName0" (env, this: ClassId) =>
            env.optional_string(own_entry(env, this)?.and_then(|it| it.simple_name))?;
        Free "getEnclosingMethod0" (env, this: ClassId) =>
            from_file(env, this, |file| enclosing_method(env, this, file))?;
        Free "getGenericSignature0" (env, this: ClassId) =>
            from_declaration(env, this, |it| generic_signature(env, it.file, &it.file.attributes))?;
        Free "getRawAnnotations" (env, this: ClassId) =>
            from_declaration(env, this, |it| it.read_annotations(env, &it.file.attributes, ANNOTATIONS))?;
        Free "getRawTypeAnnotations" (env, this: ClassId) =>
            from_declaration(env, this, |it| it.read_annotations(env, &it.file.attributes, TYPE_ANNOTATIONS))?;
        Free "getConstantPool" (env, this: ClassId) => from_file(env, this, |_| {
            Ok(env.build("jdk/internal/reflect/ConstantPool", &[("constantPoolOop", env.mirror(this).into())])?.into())
        })?;
        Free "getNestHost0" (env, this: ClassId) => env.mirror(env.nest_host(this)?);
        Free "getNestMembers0" => nest_members;
        Free "getPermittedSubclasses0" (env, this: ClassId) => from_file(env, this, |file| permitted(env, this, file))?;
        Free "isRecord0" (env, this: ClassId) =>
            is_record(env, this);
        Free "getRecordComponents0" (env, this: ClassId) =>
            from_declaration(env, this, |it| record_components(env, this, it))?;
        Free "getClassFileVersion0" (env, this: ClassId) => env.file(this).map_or(i32::from(env.release()) + 44, |file| {
            i32::from(file.version.minor) << 16 | i32::from(file.version.major)
        });
        Free "getClassAccessFlagsRaw0" (env, this: ClassId) => access_flags(env, this);
        Free "getSigners" (env, this: Object) =>
            env.get_named(this, "signers").reference().map(|it| env.clone_object(it)).transpose()?;
        Free "setSigners" (env, this: Object, signers: Value) => env.set_named(this, "signers", signers);
    }
    "jdk/internal/reflect/Reflection" {
        Free "getClassAccessFlags" (env, class: ClassId) => access_flags(env, class);
        Free "areNestMates" (env, one: ClassId, other: ClassId) => env.nest_host(one)? == env.nest_host(other)?;
    }
    "java/io/ObjectStreamClass" {
        // JNI's look-up of a method initializes its class.
        Free "hasStaticInitializer" (env, class: ClassId) =>
            env.initialize(class).map(|()| env.file(class).is_some_and(|it| it.method("<clinit>", "()V").is_some()))?;
    }
}

/// Null for arrays and primitives.
fn from_file(env: &Env, class: ClassId, read: impl FnOnce(&ClassFile) -> Result<Value>) -> Result<Value> {
    env.file(class).map_or(Ok(NULL), read)
}

/// Like [`from_file`], for what a redefinition may change.
fn from_declaration(env: &Env, class: ClassId, read: impl FnOnce(Declaration<'_>) -> Result<Value>) -> Result<Value> {
    Declaration::find(env, class).map_or(Ok(NULL), read)
}

/// The class that `user` means by a name.
fn named(env: &Env, user: ClassId, name: &str) -> Result<ClassId> {
    let is_own = env.file(user).is_some_and(|file| file.name() == name);
    if is_own { Ok(user) } else { env.load_class(env.runtime().class(user).loader, name) }
}

/// The classes among `names` that `user` can load. Only an error of the VM itself is passed on.
fn load_available(env: &Env, user: ClassId, names: Vec<&str>) -> Result<Vec<ClassId>> {
    let is_fatal =
        |thrown: &Throw| matches!(thrown, Throw::Terminated) || env.is_thrown(thrown, "java/lang/VirtualMachineError");
    let outcomes = names.into_iter().map(|name| named(env, user, name));
    outcomes.filter(|outcome| outcome.as_ref().map_or_else(is_fatal, |&class| env.file(class).is_some())).collect()
}

pub fn is_record(env: &Env, class: ClassId) -> bool {
    let runtime = env.runtime();
    runtime.class(class).superclass.is_some_and(|parent| runtime.class(parent).is_boot_class("java/lang/Record"))
        && env.file(class).is_some_and(|file| file.flags.is_final() && matches!(file.record_components(), Ok(Some(_))))
}

fn access_flags(env: &Env, class: ClassId) -> i32 {
    env.file(class).map_or_else(|| modifiers(env, class), |file| (file.flags - AccessFlags::MODULE).bits().into())
}

fn inner_classes(env: &Env, class: ClassId) -> Result<Vec<InnerClass<'_>>> {
    env.file(class).map_or(Ok(Vec::new()), ClassFile::inner_classes).map_err(Throw::from)
}

fn own_entry(env: &Env, class: ClassId) -> Result<Option<InnerClass<'_>>> {
    Ok(inner_classes(env, class)?.into_iter().find(|entry| env.file(class).is_some_and(|it| it.name() == entry.inner)))
}

/// Null unless `class` is a member class. The enclosing class must agree, also about a local or anonymous one.
fn declaring_class(env: &Env, class: ClassId) -> Result<Option<Object>> {
    let Some((own, file)) = own_entry(env, class)?.zip(env.file(class)) else { return Ok(None) };
    let Some(outer) = own.outer.or(file.enclosing_method()?.map(|enclosing| enclosing.class)) else { return Ok(None) };
    let outer = named(env, class, outer)?;
    let is_listed = inner_classes(env, outer)?.iter().any(|it| it.inner == own.inner && it.outer == own.outer);
    if env.runtime().class(class).is_hidden || !is_listed {
        let [outer, inner] = [outer, class].map(|class| env.runtime().class(class).java_name());
        let message = format!("{outer} and {inner} disagree on InnerClasses attribute");
        return Err(Throw::new("java/lang/IncompatibleClassChangeError", message));
    }
    Ok(own.outer.map(|_| env.mirror(outer)))
}

fn declared_classes(env: &Env, class: ClassId) -> Result<Object> {
    let own =
        inner_classes(env, class)?.into_iter().filter(|entry| entry.outer == env.file(class).map(ClassFile::name));
    env.mirrors(own.map(|entry| named(env, class, entry.inner)).collect::<Result<Vec<_>>>()?)
}

fn enclosing_method(env: &Env, class: ClassId, file: &ClassFile) -> Result<Value> {
    let Some(enclosing) = file.enclosing_method()? else { return Ok(NULL) };
    let (name, descriptor) = enclosing.method.unzip();
    let holder = Some(env.mirror(named(env, class, enclosing.class)?));
    Ok(env.array(OBJECT, [holder, env.optional_string(name)?, env.optional_string(descriptor)?], Ok)?.into())
}

fn nest_members(env: &Env, class: ClassId) -> Result<Object> {
    let host = env.nest_host(class)?;
    let names = env.file(host).map_or(Ok(Vec::new()), ClassFile::nest_members)?;
    let mut members = vec![host];
    for member in load_available(env, host, names)? {
        members.extend((env.nest_host(member)? == host).then_some(member));
    }
    env.mirrors(members)
}

fn permitted(env: &Env, class: ClassId, file: &ClassFile) -> Result<Value> {
    let Some(names) = file.permitted_subclasses()? else { return Ok(NULL) };
    Ok(env.mirrors(load_available(env, class, names)?)?.into())
}

fn record_components(env: &Env, class: ClassId, declaration: Declaration<'_>) -> Result<Value> {
    const COMPONENT: &str = "java/lang/reflect/RecordComponent";
    let file = declaration.file;
    let Some(components) = file.record_components()? else { return Ok(NULL) };
    let array = env.array(COMPONENT, components, |component| {
        let accessor = env.classes().find_method(class, component.name, &format!("(){}", component.descriptor));
        let kind = env.descriptor_class(env.runtime().class(class).loader, component.descriptor)?;
        let fields = [
            ("clazz", env.mirror(class).into()),
            ("name", env.interned(component.name)?.into()),
            ("type", env.mirror(kind).into()),
            ("accessor", accessor.map(|method| members::reflect_method(env, method)).transpose()?.into()),
            ("signature", generic_signature(env, file, &component.attributes)?),
            ("annotations", declaration.read_annotations(env, &component.attributes, ANNOTATIONS)?),
            ("typeAnnotations", declaration.read_annotations(env, &component.attributes, TYPE_ANNOTATIONS)?),
        ];
        env.build(COMPONENT, &fields)
    });
    Ok(array?.into())
}
