//! Classes that changed after their users were compiled.

#[test]
fn each_change_has_the_outcome_that_it_has_on_java() -> anyhow::Result<()> {
    xtask::linking::test_all(env!("CARGO_BIN_EXE_sunda").as_ref())
}
