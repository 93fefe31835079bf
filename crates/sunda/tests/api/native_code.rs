use super::*;

fn start_user(builder: EngineBuilder) -> (Engine, Class) {
    let (engine, _) = start(builder.tier(sunda::Tier::Baseline));
    let user = engine.class("NativeUser").unwrap();
    (engine, user)
}

#[track_caller]
fn assert_link_error<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    let exception = thrown(result);
    assert_eq!(exception.class, "java.lang.UnsatisfiedLinkError");
    assert!(format!("{exception:?}").contains(expected), "{exception:?}");
}

#[test]
fn native_code_is_denied_by_default() -> Result<()> {
    let (_engine, user) = start_user(Engine::builder().grant_files());
    assert_link_error(call::<(&str,), ()>(&user, "loadLibrary", ("jaas",)), "not granted native code");
    assert_link_error(call::<(), i64>(&user, "getUserId", ()), "not granted native code");
    assert_eq!(call::<(), i32>(&user, "mixColor", ())?, 0xff01_0203_u32 as i32);
    Ok(())
}

#[test]
fn a_library_serves_only_the_first_engine() -> Result<()> {
    // SAFETY: only the JDK's own libraries are loaded.
    let [first, second] = [(); 2].map(|()| start_user(unsafe { Engine::builder().grant_native_code() }));
    // SAFETY: the call takes no pointer.
    assert_eq!(call::<(), i64>(&first.1, "getUserId", ())?, i64::from(unsafe { libc::getuid() }));
    assert_link_error(call::<(), i64>(&second.1, "getUserId", ()), "another engine");
    Ok(())
}
