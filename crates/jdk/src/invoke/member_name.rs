//! Resolving `MemberName`s, by which `java.lang.invoke` refers to fields and methods.

use sunda_classfile::AccessFlags;
use sunda_meta::{CallInfo, ClassId, Dispatch, MethodId};
use sunda_runtime::{ClassProvider, Env, Field, Object, Result, Throw, Value};

use super::linkers;
use crate::reflect::members::{FIELD, FIELD_MODIFIERS, METHOD_MODIFIERS, field_of, is_trusted_final, method_of};
use crate::support::annotations::{CALLER_SENSITIVE, has_annotation};
use crate::support::objects::{CLASS, OBJECT, Objects, STRING, illegal_argument, internal};

// The bits of `flags` above the modifiers.
const IS_METHOD: i32 = 1 << 16;
const IS_CONSTRUCTOR: i32 = 1 << 17;
const IS_FIELD: i32 = 1 << 18;
const IS_CALLER_SENSITIVE: i32 = 1 << 20;
const IS_TRUSTED_FINAL: i32 = 1 << 21;
const IS_HIDDEN: i32 = 1 << 22;
const KIND_SHIFT: i32 = 24;

// Reference kinds (JVMS 5.4.3.5).
const GET_FIELD: i32 = 1;
const PUT_FIELD: i32 = 3;
pub const INVOKE_VIRTUAL: i32 = 5;
const INVOKE_STATIC: i32 = 6;
const INVOKE_SPECIAL: i32 = 7;
const INVOKE_INTERFACE: i32 = 9;

/// The mode of `MethodHandles.publicLookup`, whose class loader is of no concern.
const UNCONDITIONAL: i32 = 0x20;

const INCOMPATIBLE: &str = "java/lang/IncompatibleClassChangeError";

natives! {
    "java/lang/invoke/MethodHandleNatives" {
        Free "init" => from_reflection;
        Free "resolve" (env, member: Object, caller: Option<ClassId>, lookup_modes: i32, speculative: bool) =>
            match resolve(env, member, caller, lookup_modes) {
            Err(Throw::New(_)) if speculative => None,
            outcome => outcome.map(|()| Some(member))?,
        };
        // Names and types are always filled in at once.
        Free "expand clearCallSiteContext" () => ();
        Free "objectFieldOffset staticFieldOffset" (env, member: Object) =>
            i64::from(env.get_named(member, "sunda$offset").int());
        Free "staticFieldBase" (env, member: Object) => env.get_named(member, "clazz");
        Free "setCallSiteTargetNormal setCallSiteTargetVolatile" (env, site: Object, target: Value) => {
            env.write(site, "java/lang/invoke/CallSite", "target", target)?;
            std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        };
        // These two serve only the library's own assertions.
        Free "getMemberVMInfo" => vm_info;
        Free "getNamedCon" () => 0;
    }
}

fn set_link(env: &Env, member: Object, call: CallInfo) -> Result<()> {
    env.set_named(member, "sunda$link", env.runtime().link_to(call)? as i32);
    Ok(())
}

/// The flags of a method, without a reference kind.
pub fn method_flags(env: &Env, id: MethodId) -> i32 {
    let method = env.runtime().method(id);
    let flag = |is_set: bool, bit| if is_set { bit } else { 0 };
    i32::from(method.flags.bits() & METHOD_MODIFIERS)
        | if &*method.name == "<init>" { IS_CONSTRUCTOR } else { IS_METHOD }
        | flag(has_annotation(env.runtime(), id, CALLER_SENSITIVE), IS_CALLER_SENSITIVE)
        | flag(env.release() > 21 && crate::support::annotations::is_hidden(env.runtime(), id), IS_HIDDEN)
}

/// Names a method that was found through `referenced`. With `dispatch` the receiver selects among its overrides.
pub fn set_method(env: &Env, member: Object, id: MethodId, referenced: ClassId, dispatch: bool) -> Result<()> {
    let runtime = env.runtime();
    let method = runtime.method(id);
    let call =
        if dispatch { runtime.classes().virtual_call(id) } else { CallInfo { method: id, dispatch: Dispatch::Direct } };
    let (kind, class) = match (runtime.class(method.holder).is_interface(), runtime.class(referenced).is_interface()) {
        _ if method.is_static() => (INVOKE_STATIC, method.holder),
        _ if call.dispatch == Dispatch::Direct => (INVOKE_SPECIAL, method.holder),
        (true, true) => (INVOKE_INTERFACE, method.holder),
        (true, false) => (INVOKE_VIRTUAL, referenced),
        (false, _) => (INVOKE_VIRTUAL, method.holder),
    };
    env.set_named(member, "clazz", env.mirror(class));
    env.set_named(member, "flags", method_flags(env, id) | kind << KIND_SHIFT);
    set_link(env, member, call)
}

fn set_field(env: &Env, member: Object, field: Field, writes: bool) {
    let kind = if writes { PUT_FIELD } else { GET_FIELD } + i32::from(field.is_static());
    let trust = if is_trusted_final(env, field) { IS_TRUSTED_FINAL } else { 0 };
    env.set_named(member, "clazz", env.mirror(field.holder));
    env.set_named(
        member,
        "flags",
        i32::from(field.flags.bits() & FIELD_MODIFIERS) | IS_FIELD | trust | kind << KIND_SHIFT,
    );
    env.set_named(member, "sunda$offset", field.offset as i32);
}

fn from_reflection(env: &Env, member: Object, reflected: Object) -> Result<()> {
    if env.boot_name(reflected) == FIELD {
        set_field(env, member, field_of(env, reflected)?, false);
        return Ok(());
    }
    let method = env.runtime().method(method_of(env, reflected));
    // The library deals with a signature-polymorphic method itself, if it is left unresolved.
    match env.classes().polymorphic_method(env.runtime().class(method.holder), &method.name) {
        Some(_) => Ok(()),
        None => set_method(env, member, method.id, method.holder, &*method.name != "<init>"),
    }
}

/// The descriptor of a member's `type`, which is a string, a class or a `MethodType`.
fn descriptor_of(env: &Env, kind: Object) -> Result<String> {
    let of_class = |mirror: Value| Ok(env.runtime().class(env.mirrored_class(mirror.object()?)).descriptor());
    match env.boot_name(kind) {
        STRING => Ok(env.string(kind)),
        CLASS => of_class(kind.into()),
        "java/lang/invoke/MethodType" => {
            let parameters = env.elements(env.get_named(kind, "ptypes").reference()).into_iter().map(of_class);
            Ok(format!("({}){}", parameters.collect::<Result<String>>()?, of_class(env.get_named(kind, "rtype"))?))
        }
        _ => Err(internal("unrecognized type")),
    }
}

fn resolve(env: &Env, member: Object, caller: Option<ClassId>, lookup_modes: i32) -> Result<()> {
    let runtime = env.runtime();
    if env.get_named(member, "sunda$link").int() != 0 {
        return Ok(());
    }
    let part = |name| env.get_named(member, name).reference().ok_or_else(|| illegal_argument("nothing to resolve"));
    let (class, name) = (runtime.class(env.mirrored_class(part("clazz")?)), env.string(part("name")?));
    let (descriptor, flags) = (descriptor_of(env, part("type")?)?, env.get_named(member, "flags").int());
    let kind = flags >> KIND_SHIFT & 0xf;
    env.link(class.id)?;
    let constrain_loaders = |holder| match caller.filter(|_| lookup_modes & UNCONDITIONAL == 0) {
        Some(caller) => env.constrain_loaders(runtime.class(caller), runtime.class(holder), &descriptor),
        None => Ok(()),
    };
    if flags & IS_FIELD != 0 {
        // The VM's own fields follow those of the class file.
        let is_declared = |field: &Field| env.file(field.holder).is_some_and(|it| it.fields.len() > field.index.into());
        let field = runtime.classes().find_typed_field(class.id, &name, &descriptor).filter(is_declared);
        let describe = || env.library().describe_missing_field(class, &name, &descriptor);
        let field = field.ok_or_else(|| Throw::new("java/lang/NoSuchFieldError", describe()))?;
        constrain_loaders(field.holder)?;
        set_field(env, member, field, kind >= PUT_FIELD);
        return Ok(());
    }
    let described = || format!("'{}'", runtime.classes().describe_method(class.id, &name, &descriptor));
    let missing = || Throw::new("java/lang/NoSuchMethodError", described());
    if let Some(declared) = runtime.classes().polymorphic_method(class, &name) {
        let mut signature = sunda_classfile::Signature::parse(&descriptor)?;
        if !runtime.method(declared).is_static() {
            signature.parameters.insert(0, sunda_classfile::Kind::Reference);
        }
        let linker =
            linkers::is_linker(&name).then(|| linkers::linker(env, &name, &signature)).ok_or_else(missing)??;
        set_method(env, member, declared, class.id, false)?;
        env.set_named(member, "flags", env.get_named(member, "flags").int() & !i32::from(AccessFlags::VARARGS.bits()));
        return set_link(env, member, CallInfo { method: linker, dispatch: Dispatch::Direct });
    }
    if matches!((kind, class.is_interface()), (INVOKE_VIRTUAL, true) | (INVOKE_INTERFACE, false)) {
        let (found, expected) = if class.is_interface() { ("interface", "class") } else { ("class", "interface") };
        return Err(Throw::new(
            INCOMPATIBLE,
            format!("Found {found} {}, but {expected} was expected", class.java_name()),
        ));
    }
    let is_nameable = (name == "<init>") == (flags & IS_CONSTRUCTOR != 0) && name != "<clinit>";
    let method = runtime.method(
        runtime.classes().find_method(class.id, &name, &descriptor).filter(|_| is_nameable).ok_or_else(missing)?,
    );
    if let Some(caller) = caller.filter(|_| !class.is_array())
        && !env.may_access_member(caller, class.id, method.holder, method.flags)?
    {
        let message = format!("class {} tried to access method {}", runtime.class(caller).java_name(), described());
        return Err(Throw::new("java/lang/IllegalAccessError", message));
    }
    constrain_loaders(method.holder)?;
    if method.is_static() != (kind == INVOKE_STATIC) {
        let sort = if method.is_static() { "Expecting non-static" } else { "Expected static" };
        return Err(Throw::new(INCOMPATIBLE, format!("{sort} method {}", described())));
    }
    if kind == INVOKE_SPECIAL && method.flags.is_abstract() {
        return Err(Throw::new("java/lang/AbstractMethodError", described()));
    }
    set_method(env, member, method.id, class.id, matches!(kind, INVOKE_VIRTUAL | INVOKE_INTERFACE))
}

/// An index that is negative for a call without dispatch, and the member's class or the member.
fn vm_info(env: &Env, member: Object) -> Result<Object> {
    let flags = env.get_named(member, "flags").int();
    let (index, subject) = match flags >> KIND_SHIFT & 0xf {
        ..INVOKE_VIRTUAL => (env.get_named(member, "sunda$offset").int(), env.get_named(member, "clazz")),
        INVOKE_VIRTUAL | INVOKE_INTERFACE => (0, member.into()),
        _ => (-2, member.into()),
    };
    env.array(
        OBJECT,
        [crate::support::boxes::box_value(env, Value::Long(index.into()), sunda_classfile::Kind::Long)?, subject],
        Ok,
    )
}
