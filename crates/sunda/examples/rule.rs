//! A rule specialized on its configuration, which leaves no loop and no table: `cargo run -p sunda --example rule`.

use sunda::{CompileOptions, Engine, Function, Result};

const CLASSES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/examples");
/// One point for an age from 18 to 65, and two for a debt of at most 1,000.
const CRITERIA: [[i32; 4]; 2] = [[0, 18, 65, 1], [1, 0, 1000, 2]];
const RECORDS: [[i32; 2]; 4] = [[17, 5000], [18, 1001], [66, 0], [65, 1000]];

fn rule() -> Result<Function<(&'static [i32],), i32>> {
    let engine = Engine::builder().class_path(CLASSES).build()?;
    engine.method("Screening", "score")?.specialize().bind("criteria", CRITERIA.concat()).function()
}

fn main() -> Result<()> {
    let rule = rule()?;
    println!("{}", rule.method().listing(CompileOptions::default())?);
    for record in RECORDS {
        println!("{record:?} scores {}", rule.call((&record,))?);
    }
    Ok(())
}

#[test]
fn records_are_scored_by_the_bound_criteria() {
    let rule = rule().unwrap();
    assert_eq!(RECORDS.map(|record| rule.call((&record,)).unwrap()), [0, 1, 2, 3]);
}
