//! What the processor that runs this process can execute.

use sunda_meta::CpuLevel;

/// The highest level that the host supports, or `None` if it is below the floor.
pub fn host_cpu() -> Option<CpuLevel> {
    macro_rules! has {
        ($($feature:tt),+) => { $(std::arch::is_x86_feature_detected!($feature))&&+ };
    }
    if !has!("sse4.2", "popcnt") {
        None
    } else if !has!("avx2", "bmi1", "bmi2", "fma", "lzcnt", "movbe") {
        Some(CpuLevel::Sse42)
    } else if !has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl") {
        Some(CpuLevel::Avx2)
    } else {
        Some(CpuLevel::Avx512)
    }
}
