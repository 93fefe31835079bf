//! Runs the files under `fixtures/`, as `docs/checking.md` describes.

fn main() -> anyhow::Result<()> {
    xtask::fixture::test_all(env!("CARGO_BIN_EXE_sunda").as_ref(), std::env::args())
}
