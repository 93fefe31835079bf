//! Commands under `ulimit`.

use super::*;

/// Standard output of `sunda call demo.Pressure` with these `words`, under `ulimit` with these `options`.
#[track_caller]
fn call_with_limit(options: &str, words: &str) -> String {
    let script = format!("ulimit {options} && exec \"$0\" call -cp . demo.Pressure {words}");
    outcome(Command::new("sh").current_dir(&*PRESSURE_CLASSES).args(["-c", &script, env!("CARGO_BIN_EXE_sunda")]), 0).0
}

#[test]
fn a_small_native_stack_does_not_limit_java() {
    assert_eq!(call_with_limit("-s 256", "recurse 20000"), "20000\n");
}

#[test]
fn an_engine_fits_a_limited_address_space() {
    for (options, words) in
        [("-v 8000000", "recurse 5 -Xmx4g"), ("-v 1500000", "recurse 5"), ("-d 2000000", "recurse 5")]
    {
        assert_eq!(call_with_limit(options, words), "5\n");
    }
}

#[test]
fn the_library_boots_beside_a_heap_of_half_the_address_space() {
    assert_eq!(call_with_limit("-v 4000000", "hasRaisedFileLimit -Xmx2g"), "true\n");
}

#[test]
fn running_out_of_threads_is_an_error_that_can_be_caught() {
    assert_eq!(call_with_limit("-v 3000000", "exhaustThreads"), "exhausted: true\n");
}

#[test]
fn a_write_past_the_file_size_limit_throws() {
    assert_eq!(call_with_limit("-f 100000", "writePastLimit"), "File too large\n");
}

#[test]
fn the_soft_limit_of_open_files_is_raised() {
    assert_eq!(call_with_limit("-S -n 64", "hasRaisedFileLimit"), "true\n");
}
