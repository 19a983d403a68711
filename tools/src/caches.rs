//! The sizes of this machine's data caches.

use std::fs;
use std::path::Path;

/// The bytes of each level of the first core's data caches, where Linux tells them.
pub(crate) fn sizes() -> [Option<u64>; 3] {
    sizes_in(Path::new("/sys/devices/system/cpu/cpu0/cache"))
}

fn sizes_in(folder: &Path) -> [Option<u64>; 3] {
    let describe = |cache: &Path| {
        let read = |name| fs::read_to_string(cache.join(name)).ok();
        let kibibytes: u64 = read("size")?.trim().strip_suffix('K')?.parse().ok().filter(|&size| size > 0)?;
        let level: usize = read("level")?.trim().parse().ok()?;
        (read("type")?.trim() != "Instruction").then_some((level, kibibytes << 10))
    };
    let caches: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().filter_map(|cache| describe(&cache.ok()?.path())).collect();
    [1, 2, 3].map(|wanted| caches.iter().filter(|(level, _)| *level == wanted).map(|(_, bytes)| *bytes).max())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_caches_are_found_by_level() {
        let folder = tempfile::tempdir().unwrap();
        for (index, fields) in
            [["1", "Instruction", "64K"], ["1", "Data", "48K"], ["2", "Unified", "2048K"]].iter().enumerate()
        {
            let cache = folder.path().join(format!("index{index}"));
            fs::create_dir(&cache).unwrap();
            for (name, value) in ["level", "type", "size"].iter().zip(fields) {
                fs::write(cache.join(name), format!("{value}\n")).unwrap();
            }
        }
        assert_eq!(sizes_in(folder.path()), [Some(48 << 10), Some(2 << 20), None]);
        assert_eq!(sizes_in(&folder.path().join("missing")), [None; 3]);
    }
}
