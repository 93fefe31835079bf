//! The number of processors that the process may use.

use std::fs;
use std::path::Path;

/// Returns the size of the affinity mask, or the CPU quota of a control group if that is less.
///
/// The quota is rounded up, as by HotSpot; `std::thread::available_parallelism` rounds it down.
pub fn count_processors() -> u32 {
    let allowed = rustix::thread::sched_getaffinity(None).map_or(1, |set| set.count());
    let directories = sunda_heap::list_control_group_directories("cpu");
    directories.iter().filter_map(|directory| read_quota(directory)).fold(allowed, u32::min)
}

/// Returns the quota in processors, from either version of the interface. `None` is no limit.
fn read_quota(directory: &Path) -> Option<u32> {
    let read = |name| fs::read_to_string(directory.join(name)).ok();
    let text = read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + " " + &read("cpu.cfs_period_us")?))?;
    let mut numbers = text.split_whitespace().map(|word| word.parse::<u64>().ok().filter(|&number| number > 0));
    numbers.next()??.div_ceil(numbers.next()??).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quota_is_rounded_up() {
        let read_files = |files: &[(&str, &str)]| {
            let directory = tempfile::tempdir().unwrap();
            files.iter().for_each(|(name, text)| fs::write(directory.path().join(name), text).unwrap());
            read_quota(directory.path())
        };
        for (text, expected) in
            [("150000", Some(2)), ("200000", Some(2)), ("1000", Some(1)), ("max", None), ("-1", None)]
        {
            assert_eq!(read_files(&[("cpu.max", &format!("{text} 100000\n"))]), expected);
            assert_eq!(read_files(&[("cpu.cfs_quota_us", text), ("cpu.cfs_period_us", "100000\n")]), expected);
        }
        assert_eq!(read_files(&[]), None);
    }
}
