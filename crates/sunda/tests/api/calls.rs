use std::thread;

use sunda::{Function, Method, Object, SharedArray, Value};

use super::*;

#[track_caller]
fn mismatch<T: std::fmt::Debug>(result: Result<T>) -> String {
    match result {
        Err(Error::Mismatch(cause)) => cause,
        other => panic!("expected a mismatch, not {other:?}"),
    }
}

#[test]
fn values_cross_in_both_directions() -> Result<()> {
    let (_, guest) = start(Engine::builder());
    type All = (bool, i8, u16, i16, i32, i64, f32, f64, i32, i32, i32, i64);
    assert_eq!(
        call::<All, f64>(&guest, "all", (true, -1, 65535, -2, 3, 4, 0.5, 0.25, 10, 20, 30, 1 << 40))?,
        65599.75 + (1u64 << 40) as f64
    );
    assert_eq!(call::<(i64,), i64>(&guest, "same", (i64::MIN,))?, i64::MIN);
    assert_eq!(call::<(&str,), String>(&guest, "same", ("aé€😀\0",))?, "aé€😀\0");
    assert_eq!(call::<(Option<&str>,), Option<String>>(&guest, "same", (None,))?, None);
    assert_eq!(call::<(&[u8],), Vec<i8>>(&guest, "same", (&[1, 255],))?, [1, -1]);
    assert_eq!(call::<(&[&str],), Vec<String>>(&guest, "same", (&["a", ""],))?, ["a", ""]);
    Ok(())
}

#[test]
fn later_calls_over_primitives_do_as_the_first() -> Result<()> {
    let functions =
        [(); 2].map(|()| start(Engine::builder()).1.function::<(bool, i8, u16, i16, f32, f64), f32>("narrow").unwrap());
    for index in [0, 0, 0, 1, 1, 0, 1] {
        assert_eq!(functions[index].call((true, -100, 65535, -35, 0.5, 0.25))?, -65400.75);
        assert_eq!(thrown(functions[index].call((true, 0, 0, 0, 0.0, 0.0))).class, "java.lang.ArithmeticException");
    }
    let wide =
        functions[0].method().class().function::<(i32, i32, i32, i32, i32, i32, i32, i64, f64, f32), f64>("wide")?;
    (0..3).try_for_each(|_| wide.call((1, 2, 3, 4, 5, 6, 7, 8, 1.0, 4.0)).map(|sum| assert_eq!(sum, 12_345_678.25)))?;
    Ok(())
}

#[test]
fn what_does_not_fit_is_an_error() -> Result<()> {
    let (_, guest) = start(Engine::builder());
    assert!(mismatch(guest.function::<(f32, f64), ()>("scale")).contains("f32 does not fit double[]"));
    assert!(mismatch(guest.function::<(), i32>("fail")).contains("void does not fit i32"));
    assert!(mismatch(guest.function::<(i32,), ()>("fail")).contains("takes 0 arguments"));
    assert!(matches!(guest.function::<(f32,), f32>("same"), Err(Error::NoSuchMethod { .. })));
    assert!(mismatch(call::<(Option<&str>,), String>(&guest, "same", (None,))).contains("null"));
    let object = call::<(&str,), Object>(&guest, "<init>", ("x",))?;
    assert!(mismatch(call::<(&Object,), String>(&guest, "same(String)", (&object,))).contains("Guest does not fit"));
    let count = guest.method("count")?;
    assert_eq!(count.call(&[vec![vec![Value::Int(1), Value::Double(2.0)]].into()])?, Value::Int(1));
    assert!(mismatch(count.call(&[vec![vec!["text"]].into()])).contains("String does not fit java.lang.Number"));
    assert!(mismatch(guest.method("same(int)")?.call(&[Value::Long(1)])).contains("long does not fit int"));
    mismatch(guest.method("<clinit>")?.call(&[]));
    Ok(())
}

#[test]
fn objects_have_fields_and_virtual_methods() -> Result<()> {
    let (engine, guest) = start(Engine::builder().check(true));
    let plain = call::<(&str,), Object>(&guest, "<init>", ("Ada",))?;
    let polite = call::<(), Object>(&engine.class("Guest$Polite")?, "<init>", ())?;
    plain.set("weight", 7)?;
    guest.set("counter", 5)?;
    engine.collect_garbage();
    assert_eq!(
        [plain.get("weight")?, polite.get("label")?, guest.get("counter")?],
        [7i64.into(), "polite".into(), 5.into()]
    );
    let greet = guest.function::<(Option<&Object>, &str), String>("greet")?;
    assert_eq!([greet.call((Some(&plain), "Bo"))?, greet.call((Some(&polite), "Bo"))?], ["Ada greets Bo", "good day"]);
    assert_eq!(thrown(greet.call((None, "Bo"))).class, "java.lang.NullPointerException");
    assert!(call::<(&Object,), Object>(&guest, "object", (&plain,))? == plain && plain != polite);
    mismatch(plain.set("label", 1));
    mismatch(guest.set("CONSTANT", Value::Null));
    assert!(matches!(guest.get("label"), Err(Error::NoSuchField { .. })));
    let Value::Object(constant) = guest.get("CONSTANT")? else { panic!("an array is an object") };
    assert_eq!(constant.unpack()?, vec![1].into());
    Ok(())
}

#[test]
fn a_handle_serves_only_its_own_engine() -> Result<()> {
    let (first, second) = (start(Engine::builder()), start(Engine::builder()));
    let object = call::<(&str,), Object>(&first.1, "<init>", ("x",))?;
    let pass = || call::<(&Object,), Object>(&second.1, "object", (&object,));
    assert!(matches!(pass(), Err(Error::WrongEngine)));
    assert!(matches!(second.0.run_main(&first.1, &[]), Err(Error::WrongEngine)));
    drop(first);
    assert!(matches!((pass(), object.get("label")), (Err(Error::EngineDropped), Err(Error::EngineDropped))));
    Ok(())
}

#[test]
fn an_exception_keeps_its_story() {
    let exception = thrown(call::<(), ()>(&start(Engine::builder()).1, "fail", ()));
    assert_eq!(exception.to_string(), "java.lang.IllegalStateException: outer");
    assert!(exception.stack_trace.contains("at Guest.fail(Guest.java:"));
    assert_eq!(exception.cause.unwrap().to_string(), "java.lang.ArithmeticException: inner");
}

#[test]
fn a_class_can_come_from_memory() -> Result<()> {
    let (engine, bytes) = (Engine::builder().build()?, std::fs::read(CLASSES.join("Guest$Shape.class")).unwrap());
    assert!(
        matches!(engine.define_class(&bytes[..20]), Err(Error::Refused { error, .. }) if error == "java.lang.ClassFormatError")
    );
    assert_eq!(engine.define_class(&bytes)?.name(), engine.class("Guest$Shape")?.name());
    assert!(
        matches!(engine.define_class(&bytes), Err(Error::Refused { error, .. }) if error == "java.lang.LinkageError")
    );
    Ok(())
}

#[test]
fn a_class_stays_loaded_for_its_handle_and_its_functions() -> Result<()> {
    let (engine, guest) = start(Engine::builder().check(true));
    let unloaded = || {
        engine.collect_garbage();
        engine.statistics().unloaded_classes
    };
    let class = call::<(), Object>(&guest, "stranger", ())?.class()?;
    assert_eq!((unloaded(), class.get("name")?), (0, "kept".into()));
    let name = class.function::<(), String>("name")?;
    drop(class);
    assert_eq!((unloaded(), name.call(())?), (0, "kept".into()));
    drop(name);
    assert_ne!(unloaded(), 0);
    Ok(())
}

#[test]
fn a_host_thread_ends_for_java_too() -> Result<()> {
    let class = Engine::builder().build()?.class("java.lang.Thread")?;
    let current = class.function::<(), Object>("currentThread")?;
    current.call(())?;
    let (sender, receiver) = std::sync::mpsc::channel();
    let host = thread::spawn(move || {
        sender.send(current.call(())).unwrap();
        thread::sleep(std::time::Duration::from_millis(200));
    });
    let other = receiver.recv().unwrap()?;
    call::<(&Object, i64), ()>(&class, "join", (&other, 60_000))?;
    host.join().unwrap();
    assert!(!call::<(&Object,), bool>(&class, "isAlive", (&other,))?);
    Ok(())
}

#[test]
fn a_shared_array_stays_in_place() -> Result<()> {
    let (engine, guest) = start(Engine::builder().check(true));
    let values = engine.shared_array::<f64>(3)?;
    values.write(1, &[1.5, -2.0]);
    engine.collect_garbage();
    call::<(&Object, f64), ()>(&guest, "scale", (values.object(), 2.0))?;
    drop((engine, guest));
    assert_eq!(values.to_vec(), [0.0, 3.0, -4.0]);
    Ok(())
}

#[test]
fn a_closure_implements_a_native_and_calls_back() -> Result<()> {
    let (_, guest) = start(Engine::builder());
    let ask = guest.method("ask")?;
    assert_eq!(thrown(call::<(), i32>(&guest, "askSafely", ())).class, "java.lang.UnsatisfiedLinkError");
    mismatch(ask.implement(|_, (_,): (String,)| Ok(1)));
    mismatch(guest.method("locked")?.implement(|_, ()| Ok(1)));
    ask.implement(|engine, (question, hints): (String, Vec<i32>)| match &*question {
        "sum" => {
            engine.collect_garbage();
            Ok(engine.function::<(i32,), i32>("Guest", "same")?.call((hints.iter().sum(),))?)
        }
        "rethrow" => Ok(engine.function::<(), ()>("Guest", "fail")?.call(()).map(|()| 0)?),
        "panic" => panic!("on purpose"),
        _ => Err("four".into()),
    })?;
    mismatch(ask.implement(|_, _: (String, Vec<i32>)| Ok(1)));
    let ask = ask.function::<(&str, &[i32]), i32>()?;
    assert_eq!(ask.call(("sum", &[1, 2, 3]))?, 6);
    assert_eq!(thrown(ask.call(("rethrow", &[]))).class, "java.lang.IllegalStateException");
    assert_eq!(thrown(ask.call(("panic", &[]))).to_string(), "java.lang.InternalError: the host panicked: on purpose");
    assert_eq!(call::<(), i32>(&guest, "askSafely", ())?, -4);
    Ok(())
}

#[test]
fn many_threads_share_an_engine() -> Result<()> {
    fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Engine, Class, Method, Object, Value, Error, SharedArray<i32>, Function<(&str,), String>)>();

    // The second engine never stops deoptimizing.
    let engines =
        [Engine::builder(), Engine::builder().stress(1)].map(|builder| start(builder.max_heap_bytes(32 << 20)));
    let churns = engines.each_ref().map(|(_, guest)| guest.function::<(i32, bool), i64>("churn").unwrap());
    let rounds = std::env::var("SUNDA_SOAK_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap());
    let work = |seed: i64| {
        for round in 0..rounds {
            let (count, lines) = (100 + (round * 7 + seed) % 200, round > rounds / 2 && round % 3 == 0);
            let expected = (0..count).map(|index| if lines { index } else { index * index }).sum::<i64>();
            assert_eq!(churns[usize::from(round % 16 == 0)].call((count as i32, lines)).unwrap(), expected);
        }
    };
    thread::scope(|scope| (0..8).for_each(|seed| drop(scope.spawn(move || work(seed)))));
    let [plain, stressed] = engines.map(|(engine, _)| engine.statistics());
    let collections = plain.gc.young_collections + stressed.gc.young_collections;
    println!("{} calls, {collections} collections, {} deoptimizations", 8 * rounds, plain.deopts + stressed.deopts);
    assert!(plain.gc.young_collections > 0 && stressed.deopts > 0);
    Ok(())
}
