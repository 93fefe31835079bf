//! A Java function over columns of data, from several threads and with no copy: `cargo run -p sunda --example columns`.

use std::thread;

use sunda::{Engine, Object, Result};

const CLASSES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/examples");
const ROWS: usize = 120_000;
const THREADS: usize = 4;

fn revenue() -> Result<f64> {
    let engine = Engine::builder().class_path(CLASSES).build()?;
    let price_rows = engine.function::<(&Object, &Object, &Object, i32, i32), ()>("Pricing", "priceRows")?;

    let (quantities, unit_prices) = (engine.shared_array::<i32>(ROWS)?, engine.shared_array::<f64>(ROWS)?);
    let prices = engine.shared_array::<f64>(ROWS)?;
    quantities.write(0, &[1, 20, 100].repeat(ROWS / 3));
    unit_prices.write(0, &vec![5.0; ROWS]);

    let price_share = |share: usize| {
        let [start, end] = [share, share + 1].map(|share| (share * ROWS / THREADS) as i32);
        price_rows.call((quantities.object(), unit_prices.object(), prices.object(), start, end))
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..THREADS).map(|share| scope.spawn(move || price_share(share))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker does not panic"))
    })?;
    Ok(prices.to_vec().iter().sum())
}

fn main() -> Result<()> {
    println!("{ROWS} orders bring {}", revenue()?);
    Ok(())
}

#[test]
fn every_row_is_priced() {
    assert_eq!(revenue().unwrap(), (5.0 + 90.0 + 400.0) * (ROWS / 3) as f64);
}
