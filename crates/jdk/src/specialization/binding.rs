//! Binding parameters: a specialization with one static method, which takes the parameters that are left.

use sunda_bytecode::Opcode;
use sunda_bytecode::writer::ClassWriter;
use sunda_classfile::{AccessFlags, descriptor};
use sunda_meta::MethodId;
use sunda_runtime::{Env, Object, Result, Throw, Value};

use super::leaks::Leaks;
use super::{BOUND, CAPTURED, Specializations, define_beside};
use crate::support::objects::Objects;

/// Why a method is not specialized.
pub enum Refusal {
    /// The array that is bound to the argument at this position could change or get out, as the text tells.
    Leak(usize, String),
    Unsuitable(&'static str),
    Thrown(Throw),
}

impl From<Throw> for Refusal {
    fn from(thrown: Throw) -> Self {
        Self::Thrown(thrown)
    }
}

/// An object as it is bound: an array is copied, with the arrays in it as far as its class has dimensions.
pub fn capture(env: &Env, object: Object) -> Result<Object> {
    let dimensions = env.runtime().class(env.class_of(object)).dimensions();
    let copy = if dimensions == 0 { object } else { env.clone_object(object)? };
    for index in 0..if dimensions > 1 { env.array_length(copy) } else { 0 } {
        env.scope(|| {
            let row = env.element(copy, index).reference().map(|row| capture(env, row)).transpose();
            row.map(|row| env.set_element(copy, index, row))
        })?;
    }
    Ok(copy)
}

/// Gives a static method that calls `method` with the `bound` values for some of its arguments, the receiver being the
/// first. The values must be [captured](capture), and of the right types.
///
/// The new method lasts as long as its class's mirror is held.
pub fn bind_parameters(
    env: &Env,
    method: MethodId,
    bound: &[Option<Value>],
    is_quick: Option<bool>,
) -> Result<MethodId, Refusal> {
    let runtime = env.runtime();
    let info = runtime.method(method);
    let (holder, constructs) = (runtime.class(info.holder), &*info.name == "<init>");
    let (holder_type, has_receiver) = (holder.descriptor(), !info.is_static() && !constructs);
    if holder.is_hidden {
        return Err(Refusal::Unsuitable("its class is hidden, so no other can name it"));
    }
    let dimensions = |value: &Option<Value>| match value {
        Some(Value::Reference(Some(object))) => runtime.class(env.class_of(*object)).dimensions(),
        _ => 0,
    };
    let target = match bound.first() {
        _ if !has_receiver || holder.is_leaf || info.flags.intersects(AccessFlags::PRIVATE | AccessFlags::FINAL) => {
            Some(method)
        }
        Some(&Some(Value::Reference(Some(receiver)))) => {
            runtime.classes().find_method(env.class_of(receiver), &info.name, &info.descriptor)
        }
        _ => None,
    };
    for (position, depth) in bound.iter().map(dimensions).enumerate().filter(|&(_, depth)| depth > 0) {
        let target = target.ok_or_else(|| Refusal::Leak(position, "a subclass could override the method".into()))?;
        let argument = position + usize::from(constructs);
        let proved = &env.library().get_state::<Specializations>().only_read;
        if !proved.lock().contains(&(target, argument, depth)) {
            Leaks::check(runtime, target, argument, depth).map_err(|leak| Refusal::Leak(position, leak))?;
            proved.lock().insert((target, argument, depth));
        }
    }

    let types: Vec<_> =
        has_receiver.then_some(&*holder_type).into_iter().chain(descriptor::parameters(&info.descriptor)).collect();
    let name = format!("{}$$Specialized", holder.name);
    let (mut class, mut left, mut slot) = (ClassWriter::new(&name), String::new(), 0);
    if constructs {
        class.with_class(Opcode::New, &holder.name);
        class.plain(Opcode::Dup);
    }
    for (position, (&parameter, value)) in types.iter().zip(bound).enumerate() {
        if value.is_some() {
            let field = format!("{BOUND}{position}");
            class.field(CAPTURED, &field, parameter);
            class.member(Opcode::Getstatic, &name, &field, parameter);
        } else {
            class.load(descriptor::kind(parameter), slot);
            slot += descriptor::kind(parameter).slots();
            left += parameter;
        }
    }
    let (opcode, result) = match descriptor::result(&info.descriptor) {
        _ if constructs => (Opcode::Invokespecial, &*holder_type),
        result if !has_receiver => (Opcode::Invokestatic, result),
        result if holder.is_interface() => (Opcode::Invokeinterface, result),
        result => (Opcode::Invokevirtual, result),
    };
    class.member_of(opcode, (&holder.name, holder.is_interface()), &info.name, &info.descriptor);
    class.leave(descriptor::kind(result));
    let (flags, entry) = (AccessFlags::PUBLIC | AccessFlags::STATIC, if constructs { "new" } else { &*info.name });
    class.method(flags, entry, &format!("({left}){result}"), descriptor::parameter_slots(&info.descriptor) + 3);

    env.initialize(holder.id)?;
    let class = runtime.class(define_beside(env, holder, class, true)?);
    class.stage(is_quick.unwrap_or(env.library().config.specializes_quickly));
    class.fields.iter().zip(bound.iter().flatten()).for_each(|(&field, &value)| env.set_static(field, value));
    Ok(runtime.classes().declared_method(class.id, 0))
}
