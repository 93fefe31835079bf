use std::fs;
use std::io::Read;

use sunda::Object;

use super::*;

/// A folder with the files `open/a` and `closed`, and its path as Java is given it.
fn files() -> (tempfile::TempDir, impl Fn(&str) -> String) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_owned();
    fs::create_dir(root.join("open")).unwrap();
    ["open/a", "closed"].into_iter().for_each(|name| fs::write(root.join(name), name).unwrap());
    (folder, move |name| format!("{}/{name}", root.display()))
}

#[test]
fn only_what_is_granted_can_be_read_and_nothing_changed() -> Result<()> {
    let (_folder, path) = files();
    let (_, guest) = start(Engine::builder().grant_reading(path("open")));
    let on_file = |method, name| call::<(&str,), String>(&guest, method, (&path(name),));
    for method in ["read", "readPath"] {
        assert_eq!(on_file(method, "open/a")?, "open/a");
        for name in ["closed", "open/../closed"] {
            assert_eq!(
                thrown(on_file(method, name)).to_string(),
                format!("java.lang.SecurityException: the host has not granted reading {}", path(name))
            );
        }
    }
    for method in ["write", "writePath", "update", "delete", "deletePath"] {
        assert_eq!(thrown(on_file(method, "open/a")).class, "java.lang.SecurityException", "{method}");
    }
    assert_eq!(fs::read_to_string(path("open/a")).unwrap(), "open/a");
    assert_eq!(
        ["open/a", "closed"].map(|name| call::<(&str,), bool>(&guest, "exists", (&path(name),)).unwrap()),
        [true, false]
    );
    assert!(call::<(), bool>(&guest, "findsItself", ())?);
    assert_eq!(call::<(), i32>(&guest, "variables", ())?, 0);
    assert!(
        thrown(call::<(), i32>(&guest, "pageSize", ())).stack_trace.contains("the host has not granted raw memory")
    );
    Ok(())
}

#[test]
fn grants_lift_the_confinement() -> Result<()> {
    let (_folder, path) = files();
    // SAFETY: the guest only asks for the size of a page.
    let (_, guest) = start(unsafe { Engine::builder().grant_raw_memory() }.grant_files().grant_environment());
    assert_eq!(call::<(&str,), String>(&guest, "delete", (&path("closed"),))?, "true");
    assert_eq!(call::<(), i32>(&guest, "variables", ())? as usize, std::env::vars_os().count());
    assert_eq!(call::<(), i32>(&guest, "pageSize", ())?, 4096);
    Ok(())
}

#[test]
fn streams_go_where_the_host_says() -> Result<()> {
    let [(output, to_output), (errors, to_errors)] = [(); 2].map(|()| std::io::pipe().unwrap());
    let (_, guest) = start(Engine::builder().stdin("héllo".as_bytes()).stdout(to_output).stderr(to_errors));
    let own_output = fs::read_link("/proc/self/fd/1").unwrap();
    call::<(), ()>(&guest, "echo", ())?;
    drop(guest);
    let texts = [output, errors].map(|mut pipe| {
        let mut text = String::new();
        pipe.read_to_string(&mut text).map(|_| text).unwrap()
    });
    assert_eq!(texts, ["héllo!", "done"]);
    assert_eq!(fs::read_link("/proc/self/fd/1").unwrap(), own_output);
    Ok(())
}

#[test]
fn the_library_can_read_what_it_needs_itself() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (jar, mut tool) = (folder.path().join("guest.jar"), xtask::jdk::Jdk::find().unwrap().tool("jar"));
    assert!(tool.arg("cf").arg(&jar).arg("-C").arg(&*CLASSES).arg(".").status().unwrap().success());
    let guest = Engine::builder().class_path(jar).build()?.class("Guest")?;
    assert_eq!(call::<(), String>(&guest, "everyday", ())?, "7 0,5 32");
    assert!(call::<(), bool>(&guest, "findsItself", ())?);
    Ok(())
}

#[test]
fn the_host_reaches_the_internals_of_the_jdk_only_with_raw_memory() -> Result<()> {
    let engine = Engine::builder().build()?;
    let buffer = engine.function::<(i32,), Object>("java.nio.ByteBuffer", "allocateDirect")?.call((8,))?;
    let refusals = [
        engine.function::<(), Object>("jdk.internal.misc.Unsafe", "getUnsafe").map(drop),
        engine.method("java.lang.StringUTF16", "putChar")?.specialize().bind(1, 1).method().map(drop),
        buffer.class()?.function::<(&Object,), Object>("cleaner").map(drop),
        buffer.set("address", 1i64),
        engine.class("java.lang.invoke.MethodHandles$Lookup")?.get("IMPL_LOOKUP").map(drop),
    ];
    refusals.iter().for_each(|refusal| assert!(matches!(refusal, Err(Error::Inaccessible(_))), "{refusal:?}"));
    // A private class's public methods, and exported packages of any name, are the JDK's interface.
    assert_eq!(call::<(&Object, i32), i8>(&buffer.class()?, "get", (&buffer, 7))?, 0);
    assert_eq!(engine.class("javax.crypto.Cipher")?.get("DECRYPT_MODE")?, 2.into());

    let class = engine.function::<(&Object,), Object>("java.lang.Object", "getClass")?.call((&buffer,))?;
    let field =
        engine.function::<(&Object, &str), Object>("java.lang.Class", "getDeclaredField")?.call((&class, "att"))?;
    thrown(call::<(&Object, bool), ()>(&field.class()?, "setAccessible(boolean)", (&field, true)));

    // SAFETY: nothing is done with the object.
    let engine = unsafe { Engine::builder().grant_raw_memory() }.build()?;
    engine.function::<(), Object>("jdk.internal.misc.Unsafe", "getUnsafe")?.call(()).map(drop)
}

/// The class `Hoarder` in an engine that may read the returned file.
fn start_hoarder(builder: EngineBuilder) -> (tempfile::TempDir, Class, String) {
    let (directory, path) = files();
    let (engine, _) = start(builder.tier(sunda::Tier::Baseline).grant_reading(path("open")));
    (directory, engine.class("Hoarder").unwrap(), path("open/a"))
}

/// Returns how many resources of `kind` the engine could hold, and the exception that denied one more.
fn hoard(hoarder: &Class, kind: &str, file: &str) -> Result<(i32, String)> {
    let count = call::<(&str, &str, i32), i32>(hoarder, "hoard", (kind, file, 5000))?;
    call::<(), ()>(hoarder, "release", ())?;
    Ok((count, call::<(), String>(hoarder, "getFailure", ())?))
}

#[test]
fn resources_are_limited_by_default() -> Result<()> {
    let (_directory, hoarder, file) = start_hoarder(Engine::builder().max_heap_bytes(32 << 20));
    for (kind, expected_counts, expected_failure) in [
        ("stream", 200..=1024, "(Too many open files)"),
        ("mapping", 4095..=4096, "java.io.IOException: Map failed"),
        ("deflater", 80..=85, "would exceed max_native_bytes"),
        ("inflater", 600..=682, "would exceed max_native_bytes"),
        ("buffer", 30..=32, "java.lang.OutOfMemoryError"),
        ("class", 20..=105, "java.lang.OutOfMemoryError: Metaspace"),
        ("thread", 1000..=1024, "the host allows 1024"),
    ] {
        let (count, failure) = hoard(&hoarder, kind, &file)?;
        assert!(expected_counts.contains(&count) && failure.contains(expected_failure), "{kind}: {count}, {failure}");
    }
    Ok(())
}

#[test]
fn the_host_sets_the_limits_and_garbage_does_not_count() -> Result<()> {
    let limited = Engine::builder().max_open_files(12).max_mappings(5).max_native_bytes(4 << 20);
    let (_directory, hoarder, file) = start_hoarder(limited);
    // A pipe, a selector and a directory stream each take two descriptors.
    let expected_counts =
        [("directory", 6), ("pipe", 6), ("selector", 6), ("channel", 12), ("mapping", 5), ("buffer", 3)];
    for (kind, expected_count) in expected_counts {
        // The library may hold a descriptor and a mapping of its module image.
        let count = hoard(&hoarder, kind, &file)?.0;
        assert!((expected_count - 1..=expected_count).contains(&count), "{kind}: {count}");
    }
    for kind in ["stream", "mapping", "deflater", "buffer"] {
        call::<(&str, &str, i32), ()>(&hoarder, "leak", (kind, &file, 30))?;
    }
    Ok(())
}

#[test]
fn a_readable_file_has_read_only_attributes() {
    let (_directory, hoarder, file) = start_hoarder(Engine::builder());
    assert_eq!(thrown(call::<(&str,), ()>(&hoarder, "writeAttribute", (&file,))).class, "java.lang.SecurityException");
}

#[test]
fn denied_raw_memory_is_an_exception_each_time() -> Result<()> {
    let jdk = xtask::jdk::Jdk::find_release(25).unwrap();
    let (_directory, hoarder, _) = start_hoarder(Engine::builder().jdk(jdk.home));
    for name in ["sun.misc.Unsafe", "sun.reflect.ReflectionFactory", "java.lang.foreign.MemorySegment"].repeat(2) {
        assert_eq!(call::<(&str,), String>(&hoarder, "probe", (name,))?, "java.lang.SecurityException", "{name}");
    }
    Ok(())
}

/// Makes each `close` of the calling thread fail with `EINTR`.
fn interrupt_each_close() {
    use libc::*;
    let instruction = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        instruction(BPF_LD | BPF_W | BPF_ABS, std::mem::offset_of!(seccomp_data, nr) as u32, 0),
        instruction(BPF_JMP | BPF_JEQ | BPF_K, SYS_close as u32, 1),
        instruction(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINTR as u32, 0),
        instruction(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0),
    ];
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: `program` outlives the calls, which affect only this thread.
    let statuses = unsafe {
        [prctl(PR_SET_NO_NEW_PRIVS, 1u64, 0u64, 0u64, 0u64), prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)]
    };
    assert_eq!(statuses, [0, 0]);
}

#[test]
fn an_interrupted_close_is_not_repeated() {
    let (_directory, hoarder, file) = start_hoarder(Engine::builder());
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let close_all = || {
            let close = |kind| call::<(&str, &str), ()>(&hoarder, "openAndClose", (kind, &file));
            ["stream", "channel", "directory"].into_iter().try_for_each(close)
        };
        close_all().unwrap();
        interrupt_each_close();
        sender.send(close_all()).unwrap();
    });
    // A repeated `close` would never return.
    receiver.recv_timeout(std::time::Duration::from_secs(120)).unwrap().unwrap();
}

#[test]
fn mxbeans_tell_of_the_host_only_with_the_environment_grant() -> Result<()> {
    let (_, confined) = start(Engine::builder());
    let (_, granted) = start(Engine::builder().grant_environment());
    let read = |guest, bean, attribute| call::<(&str, &str), String>(guest, "readMBean", (bean, attribute));
    assert_eq!(read(&confined, "Threading", "ThreadCpuTimeEnabled")?, "true");
    assert!(read(&confined, "Memory", "HeapMemoryUsage")?.contains("committed="));
    for (bean, attribute) in [
        ("OperatingSystem", "SystemLoadAverage"),
        ("Runtime", "InputArguments"),
        ("OperatingSystem", "TotalMemorySize"),
    ] {
        assert_eq!(thrown(read(&confined, bean, attribute)).class, "java.lang.SecurityException", "{attribute}");
        read(&granted, bean, attribute)?;
    }
    Ok(())
}

#[test]
fn an_agent_needs_the_grant_of_raw_memory() {
    let (engine, _) = start(Engine::builder());
    for result in [engine.start_agents(&[]), engine.start_launcher_agent(Path::new("agent.jar"))] {
        assert_eq!(thrown(result).class, "java.lang.SecurityException");
    }
}
