//! The stack traces of exceptions.
//!
//! Throwing records only an `int[]`: whether the top frame was left out, then a method and a bytecode index for each
//! frame. Names, lines and the message of a `NullPointerException` are derived when they are asked for.
//! If a frame's class could be unloaded, an `Object[]` holds that array and then such classes.

use std::fmt::Write;

use smallvec::SmallVec;
use sunda_meta::{MetadataProvider, MethodId};
use sunda_runtime::{Env, Field, Object, Result, StackFrame};

use crate::lang::null_message::{self, Thrower};
use crate::support::annotations::is_hidden;
use crate::support::objects::Objects;

const THROWABLE: &str = "java/lang/Throwable";
const MAX_DEPTH: usize = 1024;
pub const ELEMENT: &str = "java/lang/StackTraceElement";

natives! {
    "java/lang/Throwable" {
        Free "fillInStackTrace" => fill;
    }
    "java/lang/NullPointerException" {
        Free "getExtendedNPEMessage" (env, this: Object) => env.optional_string(null_message(env, this)?)?;
    }
    "java/lang/StackTraceElement" {
        Free "initStackTraceElements" => describe_all;
        Free "initStackTraceElement" (env, element: Object, frame: Object) =>
            describe(env, element, crate::lang::stack_walker::frame_of(env, frame)?)?;
    }
}

/// The most frames that a stack trace has.
pub fn get_max_depth(env: &Env) -> usize {
    env.library().config.flags.max_stack_trace_depth.unwrap_or(MAX_DEPTH)
}

fn fill(env: &Env, exception: Object) -> Result<Object> {
    let (runtime, class) = (env.runtime(), env.class_of(exception));
    let mut words = SmallVec::<i32, 64>::from([0]);
    // The frames of `fillInStackTrace` are left out, and then those of the exception's constructors.
    let mut skipping: &[&str] = &["fillInStackTrace", "<init>"];
    let max_depth = get_max_depth(env);
    env.walk_stack(|frame| {
        let method = runtime.method(frame.method);
        while let [name, rest @ ..] = skipping {
            if *method.name == **name && runtime.classes().is_subtype(class, method.holder) {
                return true;
            }
            skipping = rest;
        }
        if !is_hidden(runtime, frame.method) {
            words.extend([frame.method.0 as i32, frame.bci.map_or(-1, |bci| bci as i32)]);
        } else if words.len() == 1 {
            words[0] = 1;
        }
        words.len() / 2 < max_depth
    });
    // The walk records one frame even if `max_depth` is zero.
    words.truncate(if max_depth == 0 { 1 } else { usize::MAX });
    let [frames, depth] = fields(env)?;
    env.set(exception, frames, backtrace(env, &words)?);
    env.set(exception, depth, words.len() as i32 / 2);
    Ok(exception)
}

/// `Throwable.backtrace` and `depth`.
#[derive(Default)]
struct BacktraceFields(std::sync::OnceLock<[Field; 2]>);

fn fields(env: &Env) -> Result<[Field; 2]> {
    let known = &env.library().get_state::<BacktraceFields>().0;
    let found = || Ok([env.field(THROWABLE, "backtrace")?, env.field(THROWABLE, "depth")?]);
    known.get().copied().map_or_else(|| found().map(|found| *known.get_or_init(|| found)), Ok)
}

fn backtrace(env: &Env, words: &[i32]) -> Result<Object> {
    let (runtime, array) = (env.runtime(), env.new_array_of(words)?);
    let holders = words[1..].iter().step_by(2).map(|&method| runtime.method(MethodId(method as u32)).holder);
    let mut mortal: Vec<_> = holders.filter(|&class| runtime.class(class).is_mortal).collect();
    if mortal.is_empty() {
        return Ok(array);
    }
    mortal.dedup();
    let all = env.new_array(env.boot_class("[Ljava/lang/Object;")?, mortal.len() as i32 + 1)?;
    let parts = [array].into_iter().chain(mortal.into_iter().map(|class| env.mirror(class)));
    parts.enumerate().for_each(|(index, part)| env.set_element(all, index, part));
    Ok(all)
}

fn words_of(env: &Env, backtrace: Object) -> Result<Vec<i32>> {
    let array = if env.boot_name(backtrace) == "[I" { backtrace } else { env.element(backtrace, 0).object()? };
    Ok(env.array_to_vec(array))
}

fn decode(words: &[i32]) -> Vec<StackFrame> {
    let frame = |pair: &[i32; 2]| StackFrame { method: MethodId(pair[0] as u32), bci: pair[1].try_into().ok() };
    words.get(1..).unwrap_or_default().as_chunks().0.iter().map(frame).collect()
}

fn recorded(env: &Env, exception: Object) -> Result<Vec<i32>> {
    env.read(exception, THROWABLE, "backtrace")?
        .reference()
        .map_or(Ok(Vec::new()), |backtrace| words_of(env, backtrace))
}

fn null_message(env: &Env, exception: Object) -> Result<Option<String>> {
    let words = recorded(env, exception)?;
    let message = || {
        let top = *decode(&words).first().filter(|_| words[0] == 0)?;
        let (method, body) = (env.runtime().method(top.method), env.runtime().body(top.method)?);
        let (descriptor, is_static) = (&*method.descriptor, method.is_static());
        null_message::message(Thrower { code: body.code, pool: body.pool, descriptor, is_static }, top.bci?)
    };
    Ok(if env.library().config.flags.omits_null_messages { None } else { message() })
}

/// JDK 17 passes the exception, and later ones its backtrace.
fn describe_all(env: &Env, elements: Object, source: Object) -> Result<()> {
    let words = if env.boot_name(source).starts_with('[') { words_of(env, source)? } else { recorded(env, source)? };
    for (element, frame) in env.elements(Some(elements)).into_iter().zip(decode(&words)) {
        env.scope(|| describe(env, element.object()?, frame))?;
    }
    Ok(())
}

/// The source file and line; -1 is unknown and -2 a native method.
pub fn position(env: &Env, frame: StackFrame) -> (Option<&str>, i32) {
    let runtime = env.runtime();
    let method = runtime.method(frame.method);
    let file = env.file(method.version).and_then(|file| file.source_file().ok()?);
    let line = || Some(runtime.body(frame.method)?.code.line_at(frame.bci?)? as i32);
    (file, if method.flags.is_native() { -2 } else { line().unwrap_or(-1) })
}

pub fn describe(env: &Env, element: Object, frame: StackFrame) -> Result<()> {
    env.boot_library()?;
    let method = env.runtime().method(frame.method);
    let mirror = env.mirror(method.holder);
    let (file, line) = position(env, frame);
    env.set_named(element, "declaringClassObject", mirror);
    env.set_named(element, "declaringClass", env.interned(&env.runtime().class(method.holder).java_name())?);
    env.set_named(element, "methodName", env.interned(&method.name)?);
    env.set_named(element, "fileName", file.map(|file| env.interned(file)).transpose()?);
    env.set_named(element, "lineNumber", line);
    if let Some(loader) = env.get_named(mirror, "classLoader").reference() {
        env.set_named(element, "classLoaderName", env.read(loader, "java/lang/ClassLoader", "name")?);
    }
    if let Some(module) = env.get_named(mirror, "module").reference() {
        env.set_named(element, "moduleName", env.get_named(module, "name"));
        env.set_named(element, "moduleVersion", env.get_named(module, "sunda$version"));
    }
    Ok(())
}

/// The module of a frame, as `java.base/` or empty, and its position, as `Object.java:7`. It needs no boot.
pub fn describe_source(env: &Env, frame: StackFrame) -> (String, String) {
    let module = env.library().module_name(env.runtime().class(env.runtime().method(frame.method).holder));
    let source = match position(env, frame) {
        (_, -2) => "Native Method".into(),
        (None, _) => "Unknown Source".into(),
        (Some(file), -1) => file.into(),
        (Some(file), line) => format!("{file}:{line}"),
    };
    (module.map(|name| format!("{name}/")).unwrap_or_default(), source)
}

/// The frames of an exception as `StackTraceElement.toString` gives them.
fn frame_lines(env: &Env, exception: Object) -> Result<Vec<String>> {
    // `setStackTrace` replaces the shared empty array that stands for the recorded frames.
    let read = |name| env.field(THROWABLE, name).ok();
    let is_replaced = read("stackTrace").zip(read("UNASSIGNED_STACK")).is_some_and(|(own, unassigned)| {
        env.get(exception, own).reference().is_some_and(|it| !env.same(it, env.get_static(unassigned).reference()))
    });
    if env.library().boot.modules.is_done() || is_replaced {
        let elements =
            env.call(env.method(THROWABLE, "getOurStackTrace", &format!("()[L{ELEMENT};"))?, &[exception.into()])?;
        return env.elements(elements.reference()).into_iter().map(|it| env.to_java_string(it.object()?)).collect();
    }
    let line = |frame: StackFrame| {
        let (module, source) = describe_source(env, frame);
        format!("{module}{}({source})", env.runtime().method_name(frame.method))
    };
    Ok(decode(&recorded(env, exception)?).into_iter().map(line).collect())
}

/// Whether `exception` has a `printStackTrace` of its own, for which [`stack_trace`] is no substitute.
pub fn overrides_printing(env: &Env, exception: Object) -> bool {
    let runtime = env.runtime();
    let method = runtime.classes().find_method(env.class_of(exception), "printStackTrace", "(Ljava/io/PrintStream;)V");
    method.is_some_and(|method| !runtime.class(runtime.method(method).holder).is_boot_class(THROWABLE))
}

/// What `printStackTrace` prints, but without booting the library for it.
pub fn stack_trace(env: &Env, exception: Object) -> Result<String> {
    let mut text = String::new();
    let mut seen: Vec<Object> = Vec::new();
    let mut pending = vec![(exception, String::new(), "", Vec::new())];
    while let Some((exception, indent, caption, enclosing)) = pending.pop() {
        let title = env.to_java_string(exception)?;
        if seen.iter().any(|&other| env.same(other, exception)) {
            _ = writeln!(text, "{indent}{caption}[CIRCULAR REFERENCE: {title}]");
            continue;
        }
        seen.push(exception);
        let lines = frame_lines(env, exception)?;
        let shared = lines.iter().rev().zip(enclosing.iter().rev()).take_while(|(own, outer)| own == outer).count();
        _ = writeln!(text, "{indent}{caption}{title}");
        for line in &lines[..lines.len() - shared] {
            _ = writeln!(text, "{indent}\tat {line}");
        }
        if shared > 0 {
            _ = writeln!(text, "{indent}\t... {shared} more");
        }
        if let Some(cause) = env.call_method("getCause", "()Ljava/lang/Throwable;", &[exception.into()])?.reference() {
            pending.push((cause, indent.clone(), "Caused by: ", lines.clone()));
        }
        let suppressed = env.call_method("getSuppressed", "()[Ljava/lang/Throwable;", &[exception.into()])?;
        for other in env.elements(suppressed.reference()).into_iter().rev() {
            pending.push((other.object()?, format!("{indent}\t"), "Suppressed: ", lines.clone()));
        }
    }
    Ok(text)
}
