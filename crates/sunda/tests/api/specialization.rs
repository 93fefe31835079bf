//! Binding parameters from Rust.

use sunda::{Effort, Engine, Error, Object};

fn examples() -> Engine {
    Engine::builder().class_path(concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/examples")).build().unwrap()
}

#[test]
fn an_array_is_captured_when_it_is_bound() {
    let engine = examples();
    let copy = engine.function::<(&[i32], i32), Object>("java.util.Arrays", "copyOf(int[], int)").unwrap();
    let fill = engine.function::<(&Object, i32), ()>("java.util.Arrays", "fill(int[], int)").unwrap();
    for effort in [Effort::Quick, Effort::Full] {
        let row = copy.call((&[2, 0, -3], 3)).unwrap();
        let bound = engine.method("Vectors", "dot").unwrap().specialize().bind("row", row.clone()).effort(effort);
        fill.call((&row, 9)).unwrap();
        let dot = bound.function::<(&[i32],), i32>().unwrap();
        engine.collect_garbage();
        assert_eq!(dot.call((&[10, 20, 1],)).unwrap(), 17);
        assert!(matches!(dot.call((&[10],)), Err(Error::Exception(_))));
    }
}

#[test]
fn a_receiver_can_be_bound() {
    let method = examples().method("java.lang.String", "charAt").unwrap();
    let letter = method.specialize().bind("this", "sunda").function::<(i32,), u16>().unwrap();
    assert_eq!(letter.call((3,)).unwrap(), u16::from(b'd'));
}

#[test]
fn bad_bindings_are_refused() {
    let fill = examples().method("java.util.Arrays", "fill(int[], int)").unwrap();
    let refusal = |bound: sunda::Specialization| bound.method().unwrap_err().to_string();
    assert!(refusal(fill.specialize().bind(0, &[1])).contains("it could be written at java.util.Arrays.fill@"));
    assert!(refusal(fill.specialize().bind(1, 1).bind(1, 2)).contains("bound twice"));
    assert!(refusal(fill.specialize().bind(1, "one")).contains("does not fit"));
    assert!(refusal(fill.specialize().bind(2, 1)).contains("has no parameter 2"));
}

#[test]
fn a_dropped_specialization_is_unloaded() {
    let engine = examples();
    let dot = engine.method("Vectors", "dot").unwrap();
    for scale in 0..10 {
        let scaled = dot.specialize().bind("row", &[scale]).function::<(&[i32],), i32>().unwrap();
        assert_eq!(scaled.call((&[2],)).unwrap(), 2 * scale);
    }
    engine.collect_garbage();
    assert_eq!(engine.statistics().unloaded_classes, 10);
}
