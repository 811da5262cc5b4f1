//! Selection of the SIMD instruction set by name.

use fearless_simd::Level;

/// Returns the highest level that the CPU supports and that does not exceed `max_level_name`, or
/// `None` if that name is unknown.
pub fn get_capped_simd_level(max_level_name: &str) -> Option<Level> {
    let detected = Level::new();
    match max_level_name {
        "baseline" => Some(Level::baseline()),
        #[cfg(target_arch = "x86_64")]
        "avx2" => Some(detected.as_avx2().map_or(detected, Level::Avx2)),
        _ => ["avx2", "avx512"].contains(&max_level_name).then_some(detected),
    }
}

pub fn get_simd_level_name(level: Level) -> &'static str {
    match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "avx512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "avx2",
        _ => "baseline",
    }
}
