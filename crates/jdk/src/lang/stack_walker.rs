//! Looking at the callers: `StackWalker`, and the caller that a caller-sensitive method sees.

use std::sync::OnceLock;
use std::vec;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_bytecode::writer::ClassWriter;
use sunda_meta::{ClassId, MethodId};
use sunda_runtime::{Definition, Env, LoaderId, Object, Result, StackFrame, Value};

use crate::invoke::member_name;
use crate::support::annotations::is_hidden;
use crate::support::annotations::{LAMBDA_FORM, has_annotation};
use crate::support::objects::Objects;

const WALKER: &str = "java/lang/StackStreamFactory$AbstractStackWalker";
const CLASSES_ONLY: i64 = 0x02;
/// `StackWalker.getCallerClass`, up to JDK 21.
const FINDS_CALLER: i64 = 0x04;
const SHOW_HIDDEN: i64 = 0x20;

#[derive(Default)]
pub struct Walks {
    /// The frames that each walk in progress has yet to fetch, by the address of a local of the native that began it.
    pending: Mutex<FxHashMap<i64, vec::IntoIter<StackFrame>>>,
    host_class: OnceLock<ClassId>,
}

natives! {
    "java/lang/StackStreamFactory" {
        Free "checkStackWalkModes" () => true;
    }
    "java/lang/StackStreamFactory$AbstractStackWalker" {
        Free "callStackWalk(JII" (env, this: Object, mode: i64, skip: i32, count: i32, start: i32, buffer: Object) =>
            walk(env, this, skip, Batch { mode, start, end: start + count, buffer })?;
        Free "callStackWalk(JIL" (env, this: Object, mode: i64, skip: i32, _: (), _: (), count: i32, start: i32,
            buffer: Object) =>
            walk(env, this, skip, Batch { mode, start, end: start + count, buffer })?;
        Free "callStackWalk(I" (env, this: Object, mode: i32, skip: i32, _: (), _: (), end: i32, start: i32,
            buffer: Object) =>
            walk(env, this, skip, Batch { mode: mode.into(), start, end, buffer })?;
        Free "fetchStackFrames(J" (env, _: (), mode: i64, anchor: i64, count: i32, start: i32, buffer: Object) =>
            start + fetch(env, anchor, Batch { mode, start, end: start + count, buffer })?;
        Free "fetchStackFrames(I" (env, _: (), mode: i32, anchor: i64, _: (), end: i32, start: i32, buffer: Object) =>
            fetch(env, anchor, Batch { mode: mode.into(), start, end, buffer })?;
        Free "setContinuation" () => ();
    }
    "jdk/internal/reflect/Reflection" {
        // The first two are this native and the caller-sensitive method.
        Free "getCallerClass" (env) => env.mirror(caller(env, 2, |_| true).map_or_else(|| get_host_class(env), Ok)?);
    }
    "java/lang/SecurityManager" {
        Free "getClassContext" (env) => {
            let visible = frames(env, true).into_iter().filter(|it| it.bci.is_some() && !is_plumbing(env, it.method));
            env.mirrors(visible.map(|frame| env.runtime().method(frame.method).holder))?
        };
    }
    "jdk/internal/misc/VM" {
        Free "latestUserDefinedLoader0" (env) => {
            env.boot_library()?;
            let is_users = |class| !matches!(env.runtime().class(class).loader, LoaderId::BOOT | LoaderId::PLATFORM);
            let of_host = crate::lang::threads::is_host_thread(env)?.then_some(LoaderId::APPLICATION);
            let loader = caller(env, 0, is_users).map(|class| env.runtime().class(class).loader).or(of_host);
            loader.and_then(|loader| crate::support::mirrors::loader_object(env, loader))
        };
    }
}

/// The caller of a method that Rust calls: an empty class of the application loader, with the class path's rights.
fn get_host_class(env: &Env) -> Result<ClassId> {
    let known = &env.library().get_state::<Walks>().host_class;
    if let Some(&class) = known.get() {
        return Ok(class);
    }
    let bytes = ClassWriter::new("SundaHost").finish();
    let class =
        env.define_class(LoaderId::APPLICATION, &bytes, Definition { hidden: true, ..Definition::default() })?;
    Ok(*known.get_or_init(|| class))
}

/// The class of the first wanted frame after `skip`, other than those of reflection and method handles.
fn caller(env: &Env, skip: usize, wanted: impl Fn(ClassId) -> bool) -> Option<ClassId> {
    let (mut depth, mut found) = (0, None);
    env.walk_stack(|frame| {
        let holder = env.runtime().method(frame.method).holder;
        depth += 1;
        found = (depth > skip && !is_plumbing(env, frame.method) && wanted(holder)).then_some(holder);
        found.is_none()
    });
    found
}

fn is_plumbing(env: &Env, id: MethodId) -> bool {
    let method = env.runtime().method(id);
    let class = env.runtime().class(method.holder);
    class.is_trusted
        && (&*class.name == "java/lang/reflect/Method" && &*method.name == "invoke"
            || class.name.starts_with("java/lang/invoke/LambdaForm$")
            || class.name.starts_with("jdk/internal/reflect/DirectMethodHandleAccessor")
            || env.extends(class.id, "jdk/internal/reflect/MethodAccessorImpl")
            || has_annotation(env.runtime(), id, LAMBDA_FORM))
}

fn frames(env: &Env, with_hidden: bool) -> Vec<StackFrame> {
    let mut frames = Vec::new();
    env.walk_stack(|frame| {
        frames.extend((with_hidden || !is_hidden(env.runtime(), frame.method)).then_some(frame));
        true
    });
    frames
}

#[derive(Clone, Copy)]
struct Batch {
    mode: i64,
    start: i32,
    end: i32,
    buffer: Object,
}

fn walk(env: &Env, walker: Object, skip: i32, batch: Batch) -> Result<Value> {
    let is_own = |frame: &StackFrame| {
        let holder = env.runtime().method(frame.method).holder;
        env.extends(holder, WALKER) || env.extends(holder, "java/lang/StackWalker")
    };
    let all = frames(env, batch.mode & (SHOW_HIDDEN | FINDS_CALLER) == SHOW_HIDDEN).into_iter();
    let wanted: Vec<_> = all.skip_while(is_own).skip(skip as usize).collect();
    let (walks, anchor) = (&env.library().get_state::<Walks>().pending, &raw const batch as i64);
    walks.lock().insert(anchor, wanted.into_iter());
    let outcome = fetch(env, anchor, batch).and_then(|count| {
        let consume = env.method(WALKER, "doStackWalk", "(JIIII)Ljava/lang/Object;")?;
        let size = if env.release() > 21 { count } else { batch.end - batch.start };
        let (start, end) = (batch.start.into(), (batch.start + count).into());
        env.call(consume, &[walker.into(), anchor.into(), skip.into(), size.into(), start, end])
    });
    walks.lock().remove(&anchor);
    outcome
}

/// Fills the buffer with the next frames, and gives their number.
fn fetch(env: &Env, anchor: i64, batch: Batch) -> Result<i32> {
    let slots = batch.start as usize..env.array_length(batch.buffer).min(batch.end as usize);
    let next: Vec<_> =
        slots.zip(env.library().get_state::<Walks>().pending.lock().get_mut(&anchor).into_iter().flatten()).collect();
    for &(slot, frame) in &next {
        let method = env.runtime().method(frame.method);
        let mirror = env.mirror(method.holder);
        if batch.mode & CLASSES_ONLY != 0 && env.release() <= 21 {
            env.set_element(batch.buffer, slot, mirror);
            continue;
        }
        let info = env.element(batch.buffer, slot).object()?;
        let described = if env.release() <= 21 {
            let member = env.get_named(info, "memberName").object()?;
            member_name::set_method(env, member, frame.method, method.holder, false)?;
            Some(member)
        } else {
            env.set_named(
                info,
                "flags",
                env.get_named(info, "flags").int() & !0xff_ffff | member_name::method_flags(env, frame.method),
            );
            let is_full = batch.mode & CLASSES_ONLY == 0;
            let holder = if is_full {
                env.build("java/lang/invoke/ResolvedMethodName", &[("vmholder", mirror.into())])?
            } else {
                mirror
            };
            env.set_named(info, "classOrMemberName", holder);
            is_full.then_some(info)
        };
        if let Some(described) = described {
            env.set_named(described, "name", env.interned(&method.name)?);
            env.set_named(described, "type", env.new_string(&method.descriptor)?);
            env.set_named(info, "bci", frame.bci.map_or(-1, |bci| bci as i32));
            env.set_named(info, "sunda$method", frame.method.0 as i32);
        }
    }
    Ok(next.len() as i32)
}

/// The frame that a `StackFrameInfo` stands for.
pub fn frame_of(env: &Env, info: Object) -> Result<StackFrame> {
    let method = MethodId(env.get_named(info, "sunda$method").int() as u32);
    Ok(StackFrame { method, bci: env.get_named(info, "bci").int().try_into().ok() })
}
