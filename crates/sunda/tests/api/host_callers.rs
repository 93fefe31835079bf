//! What the class library sees of a caller that is Rust, and of the host's threads.

use std::thread;

use sunda::{Object, Value};

use super::*;

#[test]
fn methods_of_interfaces_are_found() -> Result<()> {
    let (engine, _) = start(Engine::builder());
    let list = engine.class("java.util.List")?;
    let names = call::<(&str, &str), Object>(&list, "of", ("a", "b"))?;
    assert_eq!(call::<(&Object,), i32>(&list, "size", (&names,))?, 2);
    for (class, name, holder) in [
        ("java.util.List", "of()", "java.util.List"),
        ("java.util.List", "stream", "java.util.Collection"),
        ("java.util.List", "getClass", "java.lang.Object"),
        ("java.util.Deque", "iterator", "java.util.Deque"),
        ("java.util.concurrent.TransferQueue", "offer(Object)", "java.util.concurrent.BlockingQueue"),
        ("java.util.stream.IntStream", "iterator", "java.util.stream.IntStream"),
        ("Guest$Narrow", "get", "Guest$Narrow"),
    ] {
        assert_eq!(engine.method(class, name)?.class().name(), holder, "{class}.{name}");
    }
    for (class, name) in [("java.util.ArrayList", "of()"), ("java.util.List", "clone"), ("java.util.List", "<init>")] {
        assert!(matches!(engine.method(class, name), Err(Error::NoSuchMethod { .. })), "{class}.{name}");
    }
    Ok(())
}

#[test]
fn the_host_is_a_caller_on_the_class_path() -> Result<()> {
    let (engine, _) = start(Engine::builder());
    let found = engine.function::<(&str,), Object>("java.lang.Class", "forName")?.call(("Guest$Polite",))?;
    assert_eq!(engine.function::<(&Object,), String>("java.lang.Class", "getName")?.call((&found,))?, "Guest$Polite");
    engine.function::<(&str,), Object>("java.util.logging.Logger", "getLogger")?.call(("host",))?;

    let stream = engine.function::<(), Object>("Guest", "serializeToken")?.call(())?;
    let token = engine.function::<(&Object,), Object>("java.io.ObjectInputStream", "readObject")?.call((&stream,))?;
    assert_eq!(token.class()?.name(), "Guest$Token");

    let field = engine.function::<(), Object>("Guest", "getStringValueField")?.call(())?;
    let opened = engine.method("java.lang.reflect.Field", "trySetAccessible")?.call(&[field.into()])?;
    assert_eq!(opened, Value::Boolean(false));

    let has_system_loader = || engine.function::<(), bool>("Guest", "hasSystemContextLoader")?.call(());
    assert!(has_system_loader()? && thread::scope(|scope| scope.spawn(has_system_loader).join().unwrap())?);
    Ok(())
}
