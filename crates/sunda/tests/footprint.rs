//! Engines leave nothing behind in their process. This is a process of its own, since the counts are of all of it.

use std::fs;

use sunda::{Engine, Object, Result};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/examples");

#[derive(Debug, PartialEq)]
struct Footprint {
    descriptors: usize,
    threads: usize,
    /// The signals that are caught or ignored, less the two that the C library keeps for its threads.
    signals: Vec<u64>,
}

fn status(key: &str) -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()).unwrap().to_owned()
}

fn footprint() -> Footprint {
    Footprint {
        descriptors: fs::read_dir("/proc/self/fd").unwrap().count(),
        threads: status("Threads:").parse().unwrap(),
        signals: ["SigCgt:", "SigIgn:"]
            .map(|key| u64::from_str_radix(&status(key), 16).unwrap() & !(0b11 << 31))
            .into(),
    }
}

/// Mappings, and resident kilobytes. The allocator and the C library keep some of each for reuse.
fn memory() -> [usize; 2] {
    [fs::read_to_string("/proc/self/maps").unwrap().lines().count(), status("VmRSS:").parse().unwrap()]
}

fn use_engine(boots: bool) -> Result<()> {
    let engine = Engine::builder().class_path(EXAMPLES).grant_network().build()?;
    assert_eq!(engine.function::<(&[i32], &[i32]), i32>("Vectors", "dot")?.call((&[1, 2], &[3, 4]))?, 11);
    if boots {
        let file = format!("{EXAMPLES}/Vectors.java");
        engine.function::<(&str,), Object>("java.io.FileInputStream", "<init>")?.call((&file,))?;
        engine.function::<(i32,), Object>("java.nio.ByteBuffer", "allocateDirect")?.call((32 << 20,))?;
        // The wait gives this thread an event counter, and the socket stays open.
        let listener = engine.function::<(), Object>("java.net.ServerSocket", "<init>")?.call(())?;
        let address = engine.function::<(&str, i32), Object>("java.net.InetSocketAddress", "<init>")?;
        let bind = engine.function::<(&Object, &Object), ()>("java.net.ServerSocket", "bind")?;
        bind.call((&listener, &address.call(("127.0.0.1", 0))?))?;
        engine.function::<(&Object, i32), ()>("java.net.ServerSocket", "setSoTimeout")?.call((&listener, 20))?;
        assert!(engine.function::<(&Object,), Object>("java.net.ServerSocket", "accept")?.call((&listener,)).is_err());
    }
    Ok(())
}

/// The standard library has a handler for `SIGBUS`, so the one that stays does not show in the footprint.
fn handle_signals_in_turn() -> Result<()> {
    let (before, first, second) = (footprint().signals, Engine::builder().build()?, Engine::builder().build()?);
    first.handle_signals()?;
    assert_ne!(footprint().signals, before);
    assert!(second.handle_signals().is_err());
    drop(first);
    second.handle_signals()
}

#[test]
fn engines_come_and_go_without_a_trace() -> Result<()> {
    let (before, count) = (footprint(), std::env::var("SUNDA_ENGINES").map_or(200, |count| count.parse().unwrap()));
    use_engine(true)?;
    handle_signals_in_turn()?;
    let [mappings, kilobytes] = memory();
    (0..count).try_for_each(|index| use_engine(index % 100 == 0))?;
    use_engine(true)?;
    // A joined thread is listed until the kernel has finished with it.
    for _ in (0..100).take_while(|_| footprint().threads > before.threads) {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    // The pipe through which signals arrive stays open.
    assert_eq!(footprint(), Footprint { descriptors: before.descriptors + 2, ..before });
    let after = memory();
    assert!(after[0] < mappings + 40 && after[1] < kilobytes + 30_000, "{after:?} after {:?}", [mappings, kilobytes]);
    Ok(())
}
