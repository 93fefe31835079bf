//! The constraints on the order of the phase table, and the tests that check them.

use sunda_ir::Stage;

use super::table::{PHASES, Phase};

/// Each pair is a phase and one that must follow it.
const CONSTRAINTS: &[(&str, &str)] = &[
    // The parser leaves its graph unsimplified.
    ("parse", "simplify"),
    // Escape analysis needs constant indices, and new objects that meet no null at a merge.
    ("unroll-wholly", "escape"),
    ("thread-objects", "escape"),
    // Escape analysis allocates at checkpoints and deletes them. An object escapes at a conditional store.
    ("escape", "loads"),
    ("escape", "carry"),
    ("escape", "flatten"),
    // The stamps of loop phis decide conditions.
    ("loop-stamps", "conditions"),
    // A condition is invariant once the loads that it depends on have left the loop.
    ("hoist", "unswitch"),
    // `peel` takes each invariant guard that is still in a loop for one that cannot be hoisted.
    ("hoist", "peel"),
    // `peel` needs the poll that `predicate` removes.
    ("peel", "predicate"),
    // Only loops that count an `int` are predicated, and only the checks that are not proved.
    ("narrow", "predicate"),
    ("bounds", "predicate"),
    // The predicates of an inner loop may be invariant in the outer one.
    ("predicate", "late-hoist"),
    // Stores are sunk only from loops without guards and polls.
    ("predicate", "carry"),
    // `select` would turn the leaves of a decision tree into selections.
    ("tabulate", "select"),
    // Remarks describe the checks that remain, in loops that still have the shape of their source.
    ("predicate", "remarks"),
    ("remarks", "select"),
    // The vectorizer takes a loop with one iteration in its body, and with plain stores of single elements.
    ("vectorize", "flatten"),
    ("vectorize", "unroll-partly"),
    ("vectorize", "words"),
    // `jam` takes the nests that the vectorizer has left, with the inner loop as it was written.
    ("vectorize", "jam"),
    ("jam", "unroll-partly"),
    // Unrolling leaves neighbouring bounds checks, which would separate the bytes of a word.
    ("unroll-partly", "merge-ranges"),
    ("merge-ranges", "words"),
    // The objects of a folded allocation need no card marks.
    ("allocations", "barriers"),
    // `sink` copies nodes, which value numbering would merge again.
    ("reassociate", "sink"),
    ("sink", "dead-code"),
];

fn find_index(phases: &[Phase], name: &str) -> usize {
    phases.iter().position(|phase| phase.name == name).unwrap_or_else(|| panic!("there is no phase {name}"))
}

#[test]
fn each_constraint_holds() {
    for (first, second) in CONSTRAINTS {
        assert!(find_index(PHASES, first) < find_index(PHASES, second), "{first} must precede {second}");
    }
}

#[test]
fn stages_change_only_at_lowering() {
    let lowering = find_index(PHASES, "lower");
    for (index, phase) in PHASES.iter().enumerate() {
        let expected = if index <= lowering { Stage::High } else { Stage::Low };
        assert_eq!(phase.stage, expected, "{}", phase.name);
        assert!(phase.follow_ups.iter().all(|follow_up| follow_up.stage == expected), "{}", phase.name);
    }
}

#[test]
fn the_required_phases_take_bytecode_to_a_lowered_graph_without_dead_code() {
    let required: Vec<_> = PHASES.iter().filter(|phase| phase.is_required).map(|phase| phase.name).collect();
    assert_eq!(required, ["parse", "simplify", "lower", "dead-code"]);
    assert_eq!([find_index(PHASES, "parse"), find_index(PHASES, "dead-code")], [0, PHASES.len() - 1]);
}

#[test]
fn names_are_unique_and_follow_ups_are_named_after_their_phase() {
    for (index, phase) in PHASES.iter().enumerate() {
        assert_eq!(find_index(PHASES, phase.name), index, "two phases are named {}", phase.name);
        for follow_up in phase.follow_ups {
            let (parent, own) = follow_up.name.split_once('/').expect("the name of a follow-up has a slash");
            assert!(parent == phase.name && find_index(PHASES, own) < index, "{}", follow_up.name);
            assert!(follow_up.follow_ups.is_empty() && follow_up.max_rounds == 1, "{}", follow_up.name);
        }
    }
}
