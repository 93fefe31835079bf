//! `sunda.Jit.specialize`: a specialization that implements an interface by calling one object.
//!
//! A program may ask for millions. So a function [like](super::likeness) a recent one shares its class and code, and past
//! a steady rate any other gets a forwarder that specializes only once enough calls have been made to repay that.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use sunda_bytecode::Opcode;
use sunda_bytecode::writer::{ClassWriter, parameters};
use sunda_classfile::{AccessFlags, Kind, descriptor};
use sunda_meta::ClassId;
use sunda_runtime::{Class, Env, Global, Object, Result, Throw, Tier};

use super::likeness::are_alike;
use super::{CAPTURED, define_beside};
use crate::support::objects::{Objects, illegal_argument};

/// This many specializations are made at once, and one more after each interval, which is far longer than one takes.
const BURST: u32 = 64;
const INTERVAL: Duration = Duration::from_millis(500);
/// The calls that a deferred specialization waits for.
const REPAYING_CALLS: i32 = 20_000;
const REMEMBERED: usize = 64;

const NULL_POINTER: &str = "java/lang/NullPointerException";
const DEFERRED: &str = "sunda/internal/Deferred";
const EQUALS: (&str, &str) = ("equals", "(Ljava/lang/Object;)Z");

/// What one engine remembers of its specializations.
#[derive(Default)]
pub struct Specializations {
    history: Mutex<History>,
    /// The methods, arguments and dimensions of bound arrays that have been proved not to change or get out.
    pub(super) only_read: Mutex<FxHashSet<(sunda_meta::MethodId, usize, u8)>>,
}

#[derive(Default)]
struct History {
    /// The latest first, each with its interface. The handles, to their mirrors, are weak.
    recent: VecDeque<(ClassId, Global)>,
    /// When all that were made at once will have been paid for.
    settled: Option<Instant>,
    /// The class of the forwarders for an interface, with and without `equals`.
    forwarders: FxHashMap<(ClassId, bool), ClassId>,
}

impl Specializations {
    pub fn remove_unloaded(&self, runtime: &sunda_runtime::Runtime) {
        self.only_read.lock().retain(|&(method, ..)| !runtime.class(runtime.method(method).holder).is_unloaded());
        let history = &mut *self.history.lock();
        history.recent.retain(|&(interface, _)| !runtime.class(interface).is_unloaded());
        history.forwarders.retain(|_, &mut class| !runtime.class(class).is_unloaded());
    }
}

impl History {
    fn may_make_one(&mut self) -> bool {
        let now = Instant::now();
        let settled = self.settled.map_or(now, |settled| settled.max(now)) + INTERVAL;
        let may = settled - now <= BURST * INTERVAL;
        self.settled = may.then_some(settled).or(self.settled);
        may
    }
}

pub fn specialize(env: &Env, interface: Option<Object>, function: Option<Object>) -> Result<Object> {
    let runtime = env.runtime();
    let interface = runtime.class(env.mirrored_class(interface.ok_or_else(|| Throw::new(NULL_POINTER, "type"))?));
    let function = function.ok_or_else(|| Throw::new(NULL_POINTER, "function"))?;
    if !interface.is_interface() {
        return Err(illegal_argument(format!("not an interface: {}", interface.java_name())));
    }
    let class = runtime.class(env.class_of(function));
    if !runtime.classes().is_subtype(class.id, interface.id) {
        let message = format!("Cannot cast {} to {}", class.java_name(), interface.java_name());
        return Err(Throw::new("java/lang/ClassCastException", message));
    }
    let is_sealed = interface.file().is_some_and(|file| !matches!(file.permitted_subclasses(), Ok(None)));
    if is_sealed || interface.is_hidden || class.staging().is_some() || runtime.options().tier == Tier::Baseline {
        return Ok(function);
    }
    if let Some(known) = find_alike(env, interface, function) {
        return instantiate(env, known, function);
    }
    let is_immediate = env.library().get_state::<Specializations>().history.lock().may_make_one();
    if is_immediate { specialize_now(env, interface.id, function) } else { defer(env, interface, function) }
}

/// A recent specialization whose template the function is like. Its mirror is then held in the current scope.
fn find_alike<'a>(env: &'a Env, interface: &Class, function: Object) -> Option<&'a Class> {
    let recent = &mut env.library().get_state::<Specializations>().history.lock().recent;
    let (position, class) = recent.iter().enumerate().filter(|(_, it)| it.0 == interface.id).find_map(|(at, it)| {
        let class = env.runtime().class(env.mirrored_class(env.local(&it.1)?));
        are_alike(env, env.get_static(class.fields[0]).reference()?, function).then_some((at, class))
    })?;
    recent.make_contiguous()[..=position].rotate_right(1);
    Some(class)
}

fn instantiate(env: &Env, class: &Class, function: Object) -> Result<Object> {
    env.new_instance(class.id).inspect(|&specialized| env.set(specialized, class.fields[1], function))
}

/// `function` must implement the interface, which is neither sealed nor hidden.
pub fn specialize_now(env: &Env, interface: ClassId, function: Object) -> Result<Object> {
    let runtime = env.runtime();
    let interface = runtime.class(interface);
    if runtime.class(env.class_of(function)).staging().is_some() {
        return Ok(function);
    }
    if let Some(known) = find_alike(env, interface, function) {
        return instantiate(env, known, function);
    }
    let (mut class, descriptor) =
        (ClassWriter::new(format!("{}$$Specialized", interface.name)), interface.descriptor());
    class.field(CAPTURED, "template", &descriptor);
    class.field(AccessFlags::PRIVATE | AccessFlags::FINAL, "function", &descriptor);
    write_forwarders(env, &mut class, interface, overrides_equals(env, function), |class| {
        class.load(Kind::Reference, 0);
        class.member(Opcode::Getfield, &class.name.clone(), "function", &descriptor);
    });
    let class = runtime.class(define_beside(env, interface, class, true)?);
    class.stage(env.library().config.specializes_quickly);
    env.set_static(class.fields[0], function);
    let specialized = instantiate(env, class, function)?;
    let handle = env.weak(env.mirror(class.id));
    let recent = &mut env.library().get_state::<Specializations>().history.lock().recent;
    recent.truncate(REMEMBERED - 1);
    recent.push_front((interface.id, handle));
    Ok(specialized)
}

fn defer(env: &Env, interface: &Class, function: Object) -> Result<Object> {
    let (key, history) =
        ((interface.id, overrides_equals(env, function)), &env.library().get_state::<Specializations>().history);
    let known = history.lock().forwarders.get(&key).copied();
    let class = known.map(Ok).unwrap_or_else(|| {
        let (mut class, descriptor) =
            (ClassWriter::new(format!("{}$$Deferred", interface.name)), format!("L{DEFERRED};"));
        class.field(AccessFlags::PRIVATE | AccessFlags::FINAL, "deferred", &descriptor);
        write_forwarders(env, &mut class, interface, key.1, |class| {
            class.load(Kind::Reference, 0);
            class.member(Opcode::Getfield, &class.name.clone(), "deferred", &descriptor);
            class.member(Opcode::Invokevirtual, DEFERRED, "next", "()Ljava/lang/Object;");
        });
        define_beside(env, interface, class, false).inspect(|&class| _ = history.lock().forwarders.insert(key, class))
    })?;
    let state = env.boot_class(DEFERRED)?;
    env.initialize(state)?;
    let (deferred, forwarder) = (env.new_instance(state)?, env.new_instance(class)?);
    env.set_named(deferred, "type", env.mirror(interface.id));
    env.set_named(deferred, "target", function);
    env.set_named(deferred, "callsLeft", REPAYING_CALLS);
    env.set(forwarder, env.runtime().class(class).fields[0], deferred);
    Ok(forwarder)
}

/// If not, a specialization keeps the `equals` of `Object`, so that it equals itself.
fn overrides_equals(env: &Env, function: Object) -> bool {
    let runtime = env.runtime();
    let equals = runtime.classes().find_method(env.class_of(function), EQUALS.0, EQUALS.1);
    equals.is_some_and(|equals| runtime.class(runtime.method(equals).holder).superclass.is_some())
}

/// Implements each method of the interface as a call of the object that `push_target` leaves on the stack.
fn write_forwarders(
    env: &Env,
    class: &mut ClassWriter,
    interface: &Class,
    forwards_equals: bool,
    push_target: impl Fn(&mut ClassWriter),
) {
    class.implement(&interface.name);
    let files = [interface].into_iter().chain(env.classes().all_interfaces(interface.id)).filter_map(Class::file);
    let declared = files.flat_map(|file| {
        let inherited =
            file.methods.iter().filter(|it| !it.flags.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE));
        inherited.map(|method| (method.name(&file.pool), method.descriptor(&file.pool)))
    });
    let mut written = FxHashSet::from_iter((!forwards_equals).then_some(EQUALS));
    for (name, method) in declared.filter(|&method| !method.0.starts_with('<') && written.insert(method)) {
        push_target(class);
        parameters(method, 1).for_each(|(parameter, slot)| class.load(descriptor::kind(parameter), slot));
        class.member_of(Opcode::Invokeinterface, (&interface.name, true), name, method);
        class.leave(descriptor::kind(descriptor::result(method)));
        class.method(AccessFlags::PUBLIC, name, method, descriptor::parameter_slots(method) + 2);
    }
}
