//! `Method.invoke` and `Constructor.newInstance`, after the library has checked access.

use sunda_classfile::Kind;
use sunda_runtime::{Env, Object, Result, Throw, Value};

use super::allocate;
use super::members::method_of;
use crate::support::boxes::{box_value, unbox, widen};
use crate::support::objects::{Objects, illegal_argument};

natives! {
    "jdk/internal/reflect/NativeMethodAccessorImpl" | "jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor" {
        Free "invoke0" => invoke;
    }
    "jdk/internal/reflect/NativeConstructorAccessorImpl"
    | "jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor" {
        Free "newInstance0" => new_instance;
    }
    // Bytecode never calls the declared form of a signature-polymorphic method.
    "java/lang/invoke/MethodHandle" {
        Free "invoke" () => reject_reflective_call("MethodHandle.invoke")?;
        Free "invokeExact" () => reject_reflective_call("MethodHandle.invokeExact")?;
    }
    "java/lang/invoke/VarHandle" {
        Free "get getAcquire getOpaque getVolatile set setOpaque setRelease setVolatile compareAndSet \
            compareAndExchange compareAndExchangeAcquire compareAndExchangeRelease weakCompareAndSet \
            weakCompareAndSetAcquire weakCompareAndSetPlain weakCompareAndSetRelease getAndSet getAndSetAcquire \
            getAndSetRelease getAndAdd getAndAddAcquire getAndAddRelease getAndBitwiseAnd getAndBitwiseAndAcquire \
            getAndBitwiseAndRelease getAndBitwiseOr getAndBitwiseOrAcquire getAndBitwiseOrRelease getAndBitwiseXor \
            getAndBitwiseXorAcquire getAndBitwiseXorRelease" (env) => match env.release() {
            ..=21 => Err(Throw::new("java/lang/UnsatisfiedLinkError", "a VarHandle has no native implementation"))?,
            _ => reject_reflective_call("VarHandle access mode methods")?,
        };
    }
}

fn reject_reflective_call(subject: &str) -> Result<Value> {
    Err(Throw::new("java/lang/UnsupportedOperationException", format!("{subject} cannot be invoked reflectively")))
}

fn invoke(env: &Env, reflected: Object, receiver: Value, arguments: Option<Object>) -> Result<Value> {
    let method = env.runtime().method(method_of(env, reflected));
    env.initialize(method.holder)?;
    let receiver = (!method.is_static()).then(|| receiver.object()).transpose()?;
    if receiver.is_some_and(|receiver| !env.is_instance(receiver, method.holder)) {
        return Err(illegal_argument("object is not an instance of declaring class"));
    }
    let values = convert(env, reflected, receiver, arguments)?;
    let is_direct = method.is_static() || method.flags.is_private();
    let result = if is_direct { env.call(method.id, &values) } else { env.call_virtual(method.id, &values) };
    box_value(env, result.map_err(|thrown| wrap(env, thrown))?, method.signature.result)
}

fn new_instance(env: &Env, reflected: Object, arguments: Option<Object>) -> Result<Object> {
    let constructor = env.runtime().method(method_of(env, reflected));
    let object = allocate(env, constructor.holder)?;
    env.call(constructor.id, &convert(env, reflected, Some(object), arguments)?).map_err(|thrown| wrap(env, thrown))?;
    Ok(object)
}

fn convert(env: &Env, reflected: Object, receiver: Option<Object>, arguments: Option<Object>) -> Result<Vec<Value>> {
    let (types, arguments) =
        (env.elements(env.get_named(reflected, "parameterTypes").reference()), env.elements(arguments));
    if types.len() != arguments.len() {
        let counts = format!(": {} expected: {}", arguments.len(), types.len());
        return Err(illegal_argument(format!(
            "wrong number of arguments{}",
            if env.release() < 21 { "" } else { &counts }
        )));
    }
    let each = types.into_iter().zip(arguments).map(|(mirror, argument)| {
        let class = env.mirrored_class(mirror.object()?);
        let converted = match (env.kind(class), argument.reference()) {
            (Kind::Reference, object) => object.is_none_or(|object| env.is_instance(object, class)).then_some(argument),
            (_, None) => return Err(Throw::bare("java/lang/IllegalArgumentException")),
            (kind, Some(object)) => unbox(env, object).and_then(|(value, from)| widen(value, from, kind)),
        };
        converted.ok_or_else(|| illegal_argument("argument type mismatch"))
    });
    receiver.map(|receiver| Ok(receiver.into())).into_iter().chain(each).collect()
}

fn wrap(env: &Env, thrown: Throw) -> Throw {
    let wrapper = env.exception(thrown).and_then(|target| {
        env.new_object("java/lang/reflect/InvocationTargetException", "(Ljava/lang/Throwable;)V", &[target.into()])
    });
    wrapper.map_or_else(|failure| failure, |wrapper| env.throw(wrapper))
}
