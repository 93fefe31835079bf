//! Linking `invokedynamic`, signature-polymorphic calls and dynamic constants.
//!
//! Every site links to a static method of a hidden class, which the optimizer inlines like any other. Lambdas, string
//! concatenation and the methods of records get theirs from a short cut that needs no method handles and no boot.
//! Whatever a short cut does not recognize goes to the library's own `MethodHandleNatives`.

mod concatenation;
pub mod hidden;
mod lambda;
pub mod linkers;
pub mod member_name;
mod record;

use sunda_bytecode::{BytecodeStream, Instruction, InvokeKind};
use sunda_classfile::{ClassFile, Constant, DynamicRef, Kind, Signature, descriptor};
use sunda_meta::{ClassId, MethodId};
use sunda_runtime::{Env, Object, Result, Throw, Value};

use crate::reflect::members::file_of;
use crate::support::boxes::{box_value, unbox};
use crate::support::objects::{OBJECT, Objects, internal};

const NATIVES: &str = "java/lang/invoke/MethodHandleNatives";

/// An `invokedynamic` instruction or a dynamic constant.
#[derive(Clone, Copy)]
struct Site<'a> {
    caller: ClassId,
    /// The version of `caller` whose constant pool has the site.
    version: ClassId,
    file: &'a ClassFile,
    index: u16,
    name: &'a str,
    descriptor: &'a str,
    /// Constant pool indices.
    bootstrap: u16,
    arguments: &'a [u16],
}

impl<'a> Site<'a> {
    fn new(env: &'a Env, version: ClassId, index: u16) -> Result<Self> {
        let (caller, file) = (env.runtime().class(version).id, file_of(env, version)?);
        let DynamicRef { bootstrap_method, name, descriptor } = file.pool.dynamic(index)?;
        let missing = || Throw::new("java/lang/ClassFormatError", "no such bootstrap method");
        let entry = file.bootstrap_methods()?.get(usize::from(bootstrap_method)).ok_or_else(missing)?;
        Ok(Self {
            caller,
            version,
            file,
            index,
            name,
            descriptor,
            bootstrap: entry.method_handle,
            arguments: &entry.arguments,
        })
    }

    fn argument(&self, position: usize) -> Option<Constant<'a>> {
        self.file.pool.get(*self.arguments.get(position)?).ok()
    }

    fn short_cut(self, env: &Env) -> Option<Result<MethodId>> {
        let bootstrap = self.file.pool.method_handle(self.bootstrap).ok()?.member;
        match (bootstrap.class, bootstrap.name) {
            ("java/lang/invoke/LambdaMetafactory", "metafactory") => lambda::link(env, self, lambda::Extras::default()),
            ("java/lang/invoke/LambdaMetafactory", "altMetafactory") => {
                lambda::link(env, self, lambda::Extras::of(self)?)
            }
            ("java/lang/invoke/StringConcatFactory", "makeConcatWithConstants") => concatenation::link(env, self),
            ("java/lang/runtime/ObjectMethods", "bootstrap") => record::link(env, self),
            _ => None,
        }
    }

    /// What both upcalls take first: the caller, the bootstrap method, the name, the type and the static arguments.
    fn describe(self, env: &Env, kind: impl FnOnce() -> Result<Value>) -> Result<Vec<Value>> {
        let mut values = vec![env.mirror(self.caller).into()];
        values.extend((env.release() < 21).then_some(Value::Int(self.index.into())));
        values.extend([
            env.resolve_constant(self.version, self.bootstrap)?,
            env.new_string(self.name)?.into(),
            kind()?,
        ]);
        let boxed =
            |&index| box_value(env, env.resolve_constant(self.version, index)?, self.file.pool.loadable_kind(index)?);
        values.push(env.array(OBJECT, self.arguments, boxed)?.into());
        Ok(values)
    }
}

/// Calls the method of `MethodHandleNatives` with this name, whose descriptor depends on the release.
fn upcall(env: &Env, name: &str, arguments: &[Value]) -> Result<Value> {
    let class = env.initialized(NATIVES)?;
    let file = file_of(env, class)?;
    let index = file.methods.iter().position(|method| method.name(&file.pool) == name);
    let index = index.ok_or_else(|| internal(format!("this JDK has no method {NATIVES}.{name}")))?;
    env.call(env.classes().declared_method(class, index), arguments)
}

fn method_type(env: &Env, user: ClassId, descriptor: &str) -> Result<Value> {
    let (parameters, result) = env.signature(env.runtime().class(user).loader, descriptor)?;
    parameters
        .iter()
        .chain([&result])
        .try_for_each(|&class| env.check_class_access(env.runtime().class(user), class))?;
    upcall(env, "findMethodHandleType", &[env.mirror(result).into(), env.mirrors(parameters)?.into()])
}

pub fn link_call_site(env: &Env, caller: MethodId, bci: u32) -> Result<MethodId> {
    let body = env.classes().bytecode(caller).ok_or_else(|| internal("a call site is not in bytecode"))?;
    let (version, caller) = (env.runtime().method(caller).version, env.runtime().method(caller).holder);
    let Some(Instruction::Invoke(kind, index)) = BytecodeStream::at(&body.code.bytes, bci).next() else {
        return Err(internal("a call site is not a call"));
    };
    let mut signature = Signature::parse(body.pool.descriptor(index)?)?;
    if kind.has_receiver() {
        signature.parameters.insert(0, Kind::Reference);
    }
    let (name, mut arguments) = if kind == InvokeKind::Dynamic {
        let site = Site::new(env, version, index)?;
        if let Some(linked) = site.short_cut(env) {
            return linked;
        }
        ("linkCallSite", site.describe(env, || method_type(env, caller, site.descriptor))?)
    } else {
        let method = body.pool.method(index)?;
        if linkers::is_linker(method.name) {
            return linkers::linker(env, method.name, &signature);
        }
        let holder = env.mirror(env.boot_class(method.class)?).into();
        let (name, kind) = (env.interned(method.name)?.into(), method_type(env, caller, method.descriptor)?);
        ("linkMethod", vec![env.mirror(caller).into(), member_name::INVOKE_VIRTUAL.into(), holder, name, kind])
    };
    let (invoker, appendix) = with_appendix(env, name, &mut arguments)?;
    linkers::adapter(env, caller, &signature, invoker, appendix)
}

/// Gives the `MemberName` that the library wants called, and the argument that it wants added.
fn with_appendix(env: &Env, upcall_name: &str, arguments: &mut Vec<Value>) -> Result<(Object, Option<Object>)> {
    let holder = env.array(OBJECT, [None::<Object>], Ok)?;
    arguments.push(holder.into());
    let invoker = upcall(env, upcall_name, arguments)?.object()?;
    Ok((invoker, env.element(holder, 0).reference()))
}

pub fn link_constant(env: &Env, class: ClassId, index: u16) -> Result<Value> {
    let type_of = |name| Ok(env.mirror(env.descriptor_class(env.runtime().class(class).loader, name)?).into());
    match file_of(env, class)?.pool.get(index)? {
        Constant::MethodType(descriptor) => method_type(env, class, descriptor),
        Constant::MethodHandle(handle) => {
            let member = handle.member;
            let holder = env.mirror(env.resolve_class(class, member.class_index)?).into();
            let is_method = member.descriptor.starts_with('(');
            let kind = if is_method { method_type(env, class, member.descriptor) } else { type_of(member.descriptor) }?;
            let name = env.interned(member.name)?.into();
            upcall(
                env,
                "linkMethodHandleConstant",
                &[env.mirror(class).into(), (handle.kind as i32).into(), holder, name, kind],
            )
        }
        _ => {
            let site = Site::new(env, class, index)?;
            let value = upcall(env, "linkDynamicConstant", &site.describe(env, || type_of(site.descriptor))?)?;
            match descriptor::kind(site.descriptor) {
                Kind::Reference => Ok(value),
                _ => Ok(unbox(env, value.object()?).ok_or_else(|| internal("a primitive constant is not boxed"))?.0),
            }
        }
    }
}
