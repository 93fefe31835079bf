//! Lambdas and method references: the class that `LambdaMetafactory` would make.
//!
//! It is verified unless its caller is trusted, since its types come from the caller's constant pool.

use std::sync::atomic::Ordering;

use sunda_bytecode::Opcode;
use sunda_bytecode::writer::{ClassWriter, parameters};
use sunda_classfile::descriptor::{self, class_name, kind};
use sunda_classfile::{AccessFlags, Constant, Kind, MethodHandleRef, ReferenceKind};
use sunda_meta::MethodId;
use sunda_runtime::{Env, Result};

use super::Site;
use super::hidden::{ENTRY, Owner, define_hidden};
use crate::support::annotations::{CALLER_SENSITIVE, has_annotation};
use crate::support::boxes::{box_class, boxed_kind, value_of, widens};
use crate::support::objects::{OBJECT, Objects};

const ANY: &str = "Ljava/lang/Object;";
/// Reflection omits these two members, which the library's own lambda classes lack.
const INSTANCE: &str = "sunda$instance";
const FACTORY: &str = "sunda$create";
const SERIALIZABLE: &str = "java/io/Serializable";
const SERIALIZED: &str = "java/lang/invoke/SerializedLambda";
const MAX_EXTRAS: i32 = 64;

/// What `altMetafactory` adds. The lambdas of `Comparator` are serializable, and so are all of Scala's.
#[derive(Default)]
pub(super) struct Extras<'a> {
    is_serializable: bool,
    /// More interfaces.
    markers: Vec<&'a str>,
    /// More descriptors of the interface's method.
    bridges: Vec<&'a str>,
}

impl<'a> Extras<'a> {
    /// After the usual three arguments come flags, and then each list that they announce, behind its length.
    pub fn of(site: Site<'a>) -> Option<Self> {
        let mut rest = (3..site.arguments.len()).map(|position| site.argument(position));
        let Constant::Integer(flags @ 0..8) = rest.next()?? else { return None };
        let mut list = |flag: i32, text: fn(Constant<'a>) -> Option<&'a str>| {
            if flags & flag == 0 {
                return Some(Vec::new());
            }
            let Constant::Integer(length @ 0..=MAX_EXTRAS) = rest.next()?? else { return None };
            (0..length).map(|_| text(rest.next()??)).collect()
        };
        let markers = list(2, |it| if let Constant::Class(name) = it { Some(name) } else { None })?;
        let bridges = list(4, |it| if let Constant::MethodType(descriptor) = it { Some(descriptor) } else { None })?;
        rest.next().is_none().then_some(Self { is_serializable: flags & 1 != 0, markers, bridges })
    }
}

pub(super) fn link(env: &Env, site: Site<'_>, extras: Extras<'_>) -> Option<Result<MethodId>> {
    let [Constant::MethodType(erased), Constant::MethodHandle(body), Constant::MethodType(exact)] =
        [site.argument(0)?, site.argument(1)?, site.argument(2)?]
    else {
        return None;
    };
    let (runtime, interface) = (env.runtime(), descriptor::result(site.descriptor));
    let caller = runtime.class(site.caller);
    let method = runtime.method(env.resolve_method(site.version, body.member_index).ok()?);
    let needs_handle = method.flags.is_protected()
        || has_annotation(runtime, method.id, CALLER_SENSITIVE)
        || *method.descriptor != *body.member.descriptor
        || method.is_static() != (body.kind == ReferenceKind::InvokeStatic)
        || body.kind == ReferenceKind::InvokeSpecial && !method.flags.is_private();
    let names = [class_name(interface)].into_iter().chain(extras.markers.iter().copied());
    let interfaces: Vec<_> =
        names.clone().map(|name| env.load_class(caller.loader, name).ok()).collect::<Option<_>>()?;
    let inherits_serializable = interfaces.iter().any(|&interface| env.extends(interface, SERIALIZABLE));
    // A serialized form names the class that declares the method, and a lambda that has none must refuse.
    let is_plain = match extras.is_serializable {
        true => *runtime.class(method.holder).name == *body.member.class,
        false => !inherits_serializable,
    };
    if needs_handle || caller.is_hidden || !is_plain || !interfaces.iter().all(|&it| runtime.class(it).is_interface()) {
        return None;
    }
    let suffix = match env.release() {
        ..21 => format!("${}", env.library().get_state::<LambdaCount>().0.fetch_add(1, Ordering::Relaxed) + 1),
        _ => String::new(),
    };
    let mut class = ClassWriter::new(format!("{}$$Lambda{suffix}", caller.name));
    names.for_each(|name| class.implement(name));
    let captured: Vec<_> = descriptor::parameters(site.descriptor).collect();
    write_factory(&mut class, site.descriptor, &captured);
    let descriptors = [&[erased], &extras.bridges[..]].concat();
    for (position, &own) in descriptors.iter().enumerate() {
        (!descriptors[..position].contains(&own)).then_some(())?;
        write_forwarder(&mut class, &captured, [own, exact], body)?;
        let is_marked_bridge = position > 0 && env.release() > 21;
        let flags = if is_marked_bridge { AccessFlags::PUBLIC | AccessFlags::BRIDGE } else { AccessFlags::PUBLIC };
        class.method(flags, site.name, own, descriptor::parameter_slots(body.member.descriptor) + 4);
    }
    if extras.is_serializable {
        if !inherits_serializable {
            class.implement(SERIALIZABLE);
        }
        write_replacement(&mut class, site, &captured, [erased, exact], body)?;
    }
    Some(define_hidden(env, class, Owner::Nestmate(site.caller), caller.is_trusted).and_then(|factory| {
        let class = runtime.class(runtime.method(factory).holder);
        if captured.is_empty() {
            env.set_static(class.fields[0], env.new_instance(class.id)?);
        }
        Ok(factory)
    }))
}

fn capture(position: usize) -> String {
    format!("arg${}", position + 1)
}

/// The site's method, the fields and the constructor. A lambda that captures nothing has one instance.
fn write_factory(class: &mut ClassWriter, site: &str, captured: &[&str]) {
    let (name, constructor) = (class.name.clone(), format!("({})V", captured.concat()));
    if captured.is_empty() {
        class.field(ENTRY | AccessFlags::FINAL, INSTANCE, descriptor::result(site));
        class.member(Opcode::Getstatic, &name, INSTANCE, descriptor::result(site));
    } else {
        class.with_class(Opcode::New, &name);
        class.plain(Opcode::Dup);
        class.load_parameters(site);
        class.member(Opcode::Invokespecial, &name, "<init>", &constructor);
    }
    class.leave(Kind::Reference);
    class.method(ENTRY, FACTORY, site, descriptor::parameter_slots(site) + 2);

    class.load(Kind::Reference, 0);
    class.member(Opcode::Invokespecial, OBJECT, "<init>", "()V");
    for (position, (value, slot)) in parameters(site, 1).enumerate() {
        class.field(AccessFlags::PRIVATE | AccessFlags::FINAL, &capture(position), value);
        class.load(Kind::Reference, 0);
        class.load(kind(value), slot);
        class.member(Opcode::Putfield, &name, &capture(position), value);
    }
    class.leave(Kind::Void);
    class.method(AccessFlags::PRIVATE, "<init>", &constructor, 3);
}

/// The interface's method, which has the `erased` type and promises the `exact` one.
fn write_forwarder(
    class: &mut ClassWriter,
    captured: &[&str],
    [erased, exact]: [&str; 2],
    body: MethodHandleRef<'_>,
) -> Option<()> {
    let (name, target) = (class.name.clone(), body.member);
    let holder = if target.class.starts_with('[') { target.class.into() } else { format!("L{};", target.class) };
    let (opcode, receiver, result) = match body.kind {
        ReferenceKind::NewInvokeSpecial => {
            class.with_class(Opcode::New, target.class);
            class.plain(Opcode::Dup);
            (Opcode::Invokespecial, None, &*holder)
        }
        ReferenceKind::InvokeStatic => (Opcode::Invokestatic, None, descriptor::result(target.descriptor)),
        _ if target.is_interface => (Opcode::Invokeinterface, Some(&*holder), descriptor::result(target.descriptor)),
        _ => (Opcode::Invokevirtual, Some(&*holder), descriptor::result(target.descriptor)),
    };
    let mut wanted = receiver.into_iter().chain(descriptor::parameters(target.descriptor));
    for (position, &value) in captured.iter().enumerate() {
        wanted.next().filter(|&wanted| wanted == value || position == 0 && receiver.is_some())?;
        class.load(Kind::Reference, 0);
        class.member(Opcode::Getfield, &name, &capture(position), value);
    }
    let mut promised = descriptor::parameters(exact);
    for (given, slot) in parameters(erased, 1) {
        let promised = promised.next().filter(|promised| kind(promised) == kind(given))?;
        class.load(kind(given), slot);
        convert(class, given, promised)?;
        // A value of the promised type suits the target without a further check, or the verifier will say so.
        match wanted.next()? {
            wanted if kind(wanted) == Kind::Reference && kind(given) == Kind::Reference => {}
            wanted => convert(class, promised, wanted)?,
        }
    }
    class.member_of(opcode, (target.class, target.is_interface), target.name, target.descriptor);
    match descriptor::result(erased) {
        "V" => {}
        returned => convert(class, result, returned)?,
    }
    class.leave(kind(descriptor::result(erased)));
    (wanted.next().is_none() && promised.next().is_none()).then_some(())
}

/// `writeReplace`, which describes the lambda to the `$deserializeLambda$` of its caller.
fn write_replacement(
    class: &mut ClassWriter,
    site: Site<'_>,
    captured: &[&str],
    [erased, exact]: [&str; 2],
    body: MethodHandleRef<'_>,
) -> Option<()> {
    const STACK: usize = 16;
    let name = class.name.clone();
    let texts = |class: &mut ClassWriter, texts: &[&str]| {
        texts.iter().for_each(|text| class.string(&text.encode_utf16().collect::<Vec<_>>()))
    };
    class.with_class(Opcode::New, SERIALIZED);
    class.plain(Opcode::Dup);
    class.with_class(Opcode::LdcW, site.file.name());
    texts(class, &[class_name(descriptor::result(site.descriptor)), site.name, erased]);
    class.with_operand(Opcode::Sipush, body.kind as u16);
    texts(class, &[body.member.class, body.member.name, body.member.descriptor, exact]);
    class.with_operand(Opcode::Sipush, captured.len() as u16);
    class.with_class(Opcode::Anewarray, OBJECT);
    for (position, &value) in captured.iter().enumerate() {
        class.plain(Opcode::Dup);
        class.with_operand(Opcode::Sipush, position as u16);
        class.load(Kind::Reference, 0);
        class.member(Opcode::Getfield, &name, &capture(position), value);
        convert(class, value, ANY)?;
        class.plain(Opcode::Aastore);
    }
    let strings = |count| "Ljava/lang/String;".repeat(count);
    let constructor = format!("(Ljava/lang/Class;{}I{}[{ANY})V", strings(3), strings(4));
    class.member(Opcode::Invokespecial, SERIALIZED, "<init>", &constructor);
    class.leave(Kind::Reference);
    class.method(AccessFlags::PRIVATE | AccessFlags::FINAL, "writeReplace", &format!("(){ANY}"), STACK);
    Some(())
}

/// Casts, boxes, unboxes or widens the value on the stack. `None` if Java has no such conversion.
fn convert(class: &mut ClassWriter, from: &str, to: &str) -> Option<()> {
    match (kind(from), kind(to)) {
        _ if from == to => {}
        (Kind::Reference, Kind::Reference) if to == ANY => {}
        (Kind::Reference, Kind::Reference) => class.with_class(Opcode::Checkcast, class_name(to)),
        (Kind::Reference, primitive) => {
            let (wrapper, unboxed) = match boxed_kind(class_name(from)) {
                Some(unboxed) => (class_name(from), unboxed),
                None if matches!(primitive, Kind::Boolean | Kind::Char) => (box_class(primitive)?, primitive),
                None => ("java/lang/Number", primitive),
            };
            convert(class, from, &format!("L{wrapper};"))?;
            class.member(
                Opcode::Invokevirtual,
                wrapper,
                &format!("{unboxed}Value"),
                &format!("(){}", unboxed.descriptor_char()),
            );
            widen(class, unboxed, primitive)?;
        }
        (primitive, Kind::Reference) => {
            let boxed = boxed_kind(class_name(to)).unwrap_or(primitive);
            widen(class, primitive, boxed)?;
            class.member(Opcode::Invokestatic, box_class(boxed)?, "valueOf", &value_of(boxed, box_class(boxed)?));
        }
        (from, to) => widen(class, from, to)?,
    }
    Some(())
}

fn widen(class: &mut ClassWriter, from: Kind, to: Kind) -> Option<()> {
    match (from.stack_kind(), to) {
        (Kind::Int, Kind::Long) => class.plain(Opcode::I2l),
        (Kind::Int, Kind::Float) => class.plain(Opcode::I2f),
        (Kind::Int, Kind::Double) => class.plain(Opcode::I2d),
        (Kind::Long, Kind::Float) => class.plain(Opcode::L2f),
        (Kind::Long, Kind::Double) => class.plain(Opcode::L2d),
        (Kind::Float, Kind::Double) => class.plain(Opcode::F2d),
        _ => {}
    }
    widens(from, to).then_some(())
}

/// JDK 17 numbers the classes of lambdas.
#[derive(Default)]
struct LambdaCount(std::sync::atomic::AtomicU32);
