//! Times the same crossings from Rust into Java through Sunda and through the `jni` crate, and prints a table.
//!
//! JNI gets its best case: a thread that stays attached, method ids found once, and unchecked calls.

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jni::objects::{JIntArray, JString, JValue};
use jni::signature::{Primitive, ReturnType};
use jni::{InitArgsBuilder, JavaVM, jni_sig, jni_str};
use sunda::Engine;
use xtask::jdk::Jdk;

const CROSSINGS: [&str; 4] = [
    "Start to first result, once in a process",
    "A call of `int add(int, int)`",
    "A million `int`s in, by copy",
    "A string of 100 characters in and out",
];

struct Inputs {
    numbers: Vec<i32>,
    text: String,
}

/// Seconds for one run of `work`, in the median batch. The first batches warm it up.
fn time(mut work: impl FnMut() -> Result<bool>) -> Result<f64> {
    let mut batch = |count: u32| {
        let start = Instant::now();
        for _ in 0..count {
            ensure!(work()?, "a crossing gave a wrong result");
        }
        Ok(start.elapsed())
    };
    let mut count = 1;
    while batch(count)? < Duration::from_millis(20) || count < 16 {
        count *= 2;
    }
    let mut times = (0..31).map(|_| batch(count)).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() / f64::from(count))
}

fn through_sunda(jdk: &Jdk, classes: &Path, Inputs { numbers, text }: &Inputs) -> Result<[f64; 4]> {
    let start = Instant::now();
    let crossing = Engine::builder().jdk(&jdk.home).class_path(classes).build()?.class("Crossing")?;
    let add = crossing.function::<(i32, i32), i32>("add")?;
    ensure!(add.call((1, 2))? == 3);
    let start = start.elapsed().as_secs_f64();
    let (last, same) = (crossing.function::<(&[i32],), i32>("last")?, crossing.function::<(&str,), String>("same")?);
    Ok([
        start,
        time(|| Ok(add.call((black_box(1), 2))? == 3))?,
        time(|| Ok(Some(&last.call((numbers,))?) == numbers.last()))?,
        time(|| Ok(same.call((text,))? == *text))?,
    ])
}

fn through_jni(jdk: &Jdk, classes: &Path, Inputs { numbers, text }: &Inputs) -> Result<[f64; 4]> {
    const INT: ReturnType = ReturnType::Primitive(Primitive::Int);
    let start = Instant::now();
    let options = InitArgsBuilder::new().option(format!("-Djava.class.path={}", classes.display())).build()?;
    let machine = JavaVM::with_libjvm(options, || Ok(jdk.home.join("lib/server/libjvm.so")))?;
    machine.attach_current_thread(|env| {
        let class = env.find_class(jni_str!("Crossing"))?;
        let add = env.get_static_method_id(&class, jni_str!("add"), jni_sig!("(II)I"))?;
        let add = |env: &mut jni::Env<'_>| {
            let arguments = [black_box(1), 2].map(|value| JValue::Int(value).as_jni());
            // SAFETY: the types are the method's.
            Ok(unsafe { env.call_static_method_unchecked(&class, add, INT, &arguments) }?.i()? == 3)
        };
        ensure!(add(env)?);
        let start = start.elapsed().as_secs_f64();
        let last = env.get_static_method_id(&class, jni_str!("last"), jni_sig!("([I)I"))?;
        let same =
            env.get_static_method_id(&class, jni_str!("same"), jni_sig!("(Ljava/lang/String;)Ljava/lang/String;"))?;
        let last = |env: &mut jni::Env<'_>| {
            let array = JIntArray::new(env, numbers.len())?;
            array.set_region(env, 0, numbers)?;
            // SAFETY: the types are the method's.
            let result =
                unsafe { env.call_static_method_unchecked(&class, last, INT, &[JValue::from(&array).as_jni()]) };
            Ok(Some(&result?.i()?) == numbers.last())
        };
        let same = |env: &mut jni::Env<'_>| {
            let string = JString::new(env, text)?;
            // SAFETY: the types are the method's.
            let result = unsafe {
                let result = env.call_static_method_unchecked(
                    &class,
                    same,
                    ReturnType::Object,
                    &[JValue::from(&string).as_jni()],
                );
                JString::from_raw(env, result?.l()?.into_raw())
            };
            Ok(result.try_to_string(env)? == *text)
        };
        Ok([
            start,
            time(|| add(env))?,
            time(|| env.with_local_frame(2, last))?,
            time(|| env.with_local_frame(2, same))?,
        ])
    })
}

fn main() -> Result<()> {
    let (jdk, classes) = (Jdk::find()?, tempfile::tempdir()?);
    jdk.compile(&[concat!(env!("CARGO_MANIFEST_DIR"), "/src/Crossing.java").into()], classes.path())?;
    let inputs = Inputs { numbers: (0..1_000_000).collect(), text: "0123456789".repeat(10) };
    let (ours, theirs) = (through_sunda(&jdk, classes.path(), &inputs)?, through_jni(&jdk, classes.path(), &inputs)?);
    let shown = |seconds: f64| match seconds {
        ..1e-6 => format!("{:.1} ns", seconds * 1e9),
        1e-6..1e-3 => format!("{:.0} µs", seconds * 1e6),
        _ => format!("{:.1} ms", seconds * 1e3),
    };
    println!("| Crossing | Sunda | `jni` | Ratio |\n|---|--:|--:|--:|");
    for ((name, ours), theirs) in CROSSINGS.into_iter().zip(ours).zip(theirs) {
        println!("| {name} | {} | {} | {:.1} |", shown(ours), shown(theirs), theirs / ours);
    }
    Ok(())
}
