//! The methods from which the library builds every method handle, one for each shape of call.
//!
//! `invokeBasic` runs the entry of its receiver's lambda form. `linkToStatic` and its kin call the method that their
//! last argument, a `MemberName`, names.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_bytecode::Opcode;
use sunda_bytecode::writer::ClassWriter;
use sunda_classfile::{AccessFlags, Kind, Signature};
use sunda_meta::{ClassId, MethodId};
use sunda_runtime::{Binding, Env, Linker, Method, Object, Result, Throw};

use super::hidden::{ENTRY, Owner, define_hidden, erased};
use crate::support::objects::Objects;

const METHOD_HANDLE: &str = "java/lang/invoke/MethodHandle";

pub const ADAPTER: &str = "java/lang/invoke/LambdaForm$Site";

#[derive(Default)]
pub struct Linkers(Mutex<FxHashMap<(String, Signature), MethodId>>);

pub fn is_linker(name: &str) -> bool {
    name == "invokeBasic" || name.starts_with("linkTo")
}

/// The signature includes the receiver.
pub fn linker(env: &Env, name: &str, signature: &Signature) -> Result<MethodId> {
    let (known, key) = (&env.library().get_state::<Linkers>().0, (name.to_owned(), signature.clone()));
    if let Some(&method) = known.lock().get(&key) {
        return Ok(method);
    }
    let mut class = ClassWriter::new("java/lang/invoke/LambdaForm$Linker");
    class.method(ENTRY | AccessFlags::NATIVE, name, &erased(signature.parameters.clone(), signature.result), 0);
    let method = define_hidden(env, class, Owner::Library, true)?;
    Ok(*known.lock().entry(key).or_insert(method))
}

pub fn binding(env: &Env, linker: &Method) -> Result<Binding> {
    let offset = |class, name| env.field(class, name).map(|field| field.offset);
    let link = offset("java/lang/invoke/MemberName", "sunda$link")?;
    let (argument, path) = match &*linker.name {
        "linkToNative" if env.release() < 21 => {
            return Err(crate::support::objects::unsupported("jdk.incubator.foreign"));
        }
        "linkToNative" => (
            linker.signature.parameters.len() - 1,
            vec![offset("jdk/internal/foreign/abi/NativeEntryPoint", "downcallStubAddress")?],
        ),
        "invokeBasic" => {
            (0, vec![offset(METHOD_HANDLE, "form")?, offset("java/lang/invoke/LambdaForm", "vmentry")?, link])
        }
        _ => (linker.signature.parameters.len().saturating_sub(1), vec![link]),
    };
    let has_receiver = !matches!(&*linker.name, "invokeBasic" | "linkToStatic" | "linkToNative");
    Ok(Binding::Linker(Linker { argument, path, has_receiver }, |_, _| {
        Err(Throw::bare("java/lang/NullPointerException"))
    }))
}

/// A method that passes its arguments and the appendix to the invoker.
pub fn adapter(
    env: &Env,
    caller: ClassId,
    signature: &Signature,
    invoker: Object,
    appendix: Option<Object>,
) -> Result<MethodId> {
    const OBJECT: &str = "Ljava/lang/Object;";
    let constants: Vec<_> = appendix.map(|it| ("appendix", it)).into_iter().chain([("invoker", invoker)]).collect();
    let descriptor = erased(signature.parameters.clone(), signature.result);
    let mut class = ClassWriter::new(ADAPTER);
    class.load_parameters(&descriptor);
    for (name, _) in &constants {
        class.field(AccessFlags::STATIC | AccessFlags::FINAL, name, OBJECT);
        class.member(Opcode::Getstatic, ADAPTER, name, OBJECT);
    }
    let kinds =
        signature.parameters.iter().map(|kind| kind.stack_kind()).chain(constants.iter().map(|_| Kind::Reference));
    class.member(Opcode::Invokestatic, METHOD_HANDLE, "linkToStatic", &erased(kinds, signature.result.stack_kind()));
    class.leave(signature.result);
    class.method(ENTRY, "call", &descriptor, signature.parameter_slots() + 2);
    let method = define_hidden(env, class, Owner::Site(caller), true)?;
    for (&field, (_, value)) in env.runtime().class(env.runtime().method(method).holder).fields.iter().zip(constants) {
        env.set_static(field, value);
    }
    Ok(method)
}
