//! Specializes a dot product on many rows, and prints the median time that it takes with each effort.

use std::time::Instant;

use sunda::{Effort, Engine};

fn main() -> sunda::Result<()> {
    let classes = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/examples");
    let dot = Engine::builder().class_path(classes).build()?.method("Vectors", "dot")?;
    for effort in [Effort::Quick, Effort::Full] {
        let mut times = Vec::new();
        for first in 1..=1001 {
            let start = Instant::now();
            let bound = dot.specialize().bind("row", &[first, 0, -3, 0, 4, 0]).effort(effort);
            let sparse = bound.function::<(&[i32],), i32>()?;
            times.push(start.elapsed());
            assert_eq!(sparse.call((&[1; 6],))?, first + 1);
        }
        times.sort();
        println!("{effort:?} effort specializes `Vectors.dot` in {:.1?}.", times[times.len() / 2]);
    }
    Ok(())
}
