//! A plug-in with a callback and a deadline: `cargo run -p sunda --example plugin`.

use std::sync::mpsc;
use std::time::Duration;

use sunda::{Engine, Error, Result};

const CLASSES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/examples");

/// Runs a search for each limit, and returns the last record that it reported and whether it finished.
fn search(limits: &[i64], patience: Duration) -> Result<Vec<(Option<i64>, bool)>> {
    let engine = Engine::builder().class_path(CLASSES).max_heap_bytes(16 << 20).max_threads(0).build()?;
    let (sender, records) = mpsc::channel();
    engine.method("Collatz", "report")?.implement(move |_, (start, _steps): (i64, i32)| Ok(sender.send(start)?))?;
    let search = engine.function::<(i64,), ()>("Collatz", "search")?;

    let run = |&limit: &i64| match engine.with_timeout(patience, || search.call((limit,))) {
        Err(Error::Timeout) => Ok((records.try_iter().last(), false)),
        outcome => outcome.map(|()| (records.try_iter().last(), true)),
    };
    limits.iter().map(run).collect()
}

fn main() -> Result<()> {
    for (record, has_finished) in search(&[i64::MAX, 100], Duration::from_millis(200))? {
        println!("{} with the record at {record:?}", if has_finished { "finished" } else { "stopped" });
    }
    Ok(())
}

#[test]
fn the_engine_goes_on_after_a_deadline() {
    let outcomes = search(&[i64::MAX, 100], Duration::from_secs(1)).unwrap();
    assert_eq!((outcomes[0].1, outcomes[1]), (false, (Some(97), true)));
}
