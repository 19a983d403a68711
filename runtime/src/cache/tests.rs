use std::fs::{File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::atomic::Ordering;

use tempfile::TempDir;

use super::*;

const BLOCK: u64 = 4096;

fn key(number: u64) -> Key {
    Key::builder().add(number.to_le_bytes()).finish()
}

/// An empty cache with room for so many small entries.
fn cache(entries: u64) -> (TempDir, Cache) {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path().join("a cache/é")).with_size_limit(entries * BLOCK);
    (folder, cache)
}

fn file(cache: &Cache, name: &str) -> PathBuf {
    cache.folder.join(ENTRIES).join(name)
}

fn entry_file(cache: &Cache, number: u64) -> PathBuf {
    entry::path(&cache.folder.join(ENTRIES), &key(number))
}

fn fill(cache: &Cache, numbers: impl IntoIterator<Item = u64>) {
    numbers.into_iter().for_each(|number| cache.put(&key(number), &number.to_le_bytes()).unwrap());
}

/// The numbers below 100 that have entries, none of which this counts as used.
fn present(cache: &Cache) -> Vec<u64> {
    (0..100).filter(|&number| entry_file(cache, number).exists()).collect()
}

#[test]
fn nothing_is_created_until_a_write_and_then_only_for_the_user() {
    let (folder, cache) = cache(4);
    assert_eq!(
        (cache.get(&key(1)), cache.usage(), cache.clear()),
        (Ok(None), Ok(Usage::default()), Ok(Usage::default()))
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    fill(&cache, [1]);
    for path in [cache.folder.clone(), file(&cache, ""), file(&cache, ledger::LEDGER), entry_file(&cache, 1)] {
        assert_eq!(fs::metadata(&path).unwrap().mode() & 0o077, 0, "{path:?}");
    }
    assert_eq!(cache.usage(), Ok(Usage { entries: 1, bytes: BLOCK }));
}

#[test]
fn every_truncation_and_every_changed_byte_is_a_miss() {
    let (_folder, cache) = cache(4);
    fill(&cache, [1, 2]);
    let sound = fs::read(entry_file(&cache, 1)).unwrap();
    let flip = |at: usize| [&sound[..at], &[sound[at] ^ 2], &sound[at + 1..]].concat();
    let others = [[&sound[..], b"\0"].concat(), fs::read(entry_file(&cache, 2)).unwrap()];
    for damaged in (0..sound.len()).flat_map(|at| [sound[..at].to_vec(), flip(at)]).chain(others) {
        fs::write(entry_file(&cache, 1), &damaged).unwrap();
        assert_eq!(cache.get(&key(1)), Ok(None), "{damaged:?}");
    }
    File::create(entry_file(&cache, 1)).unwrap().set_len(1 << 36).unwrap();
    assert_eq!(cache.get(&key(1)), Ok(None));
    fill(&cache, [1]);
    assert_eq!(cache.get(&key(1)), Ok(Some(1u64.to_le_bytes().into())));
}

#[test]
fn an_entry_of_version_1_is_read_and_a_later_one_is_refused_by_name() {
    let (_folder, cache) = cache(4);
    fill(&cache, [1]);
    fs::write(entry_file(&cache, 1), include_bytes!("version-1.sample")).unwrap();
    assert_eq!(cache.get(&key(1)), Ok(Some(b"an entry of version 1\n".into())));
    fs::write(entry_file(&cache, 1), entry::header(2, &key(1), b"")).unwrap();
    assert!(cache.get(&key(1)).unwrap_err().0.ends_with("reads entries up to version 1, not 2"));
}

#[test]
fn the_entries_that_were_used_longest_ago_go_first() {
    let (_folder, cache) = cache(8);
    fill(&cache, 0..8);
    assert!([0, 2].iter().all(|&number| cache.get(&key(number)).unwrap().is_some()));
    assert_eq!(present(&cache), Vec::from_iter(0..8));
    fill(&cache, [8]);
    assert_eq!(present(&cache), [0, 2, 4, 5, 6, 7, 8]);
    fill(&cache.clone().with_size_limit(3 * BLOCK), [9]);
    assert_eq!(present(&cache), [8, 9]);
    cache.put(&key(10), &[0; 8 * BLOCK as usize]).unwrap();
    assert_eq!(present(&cache), [8, 9], "what can never fit pushes nothing out");
}

#[test]
fn the_folder_is_listed_only_when_the_ledger_is_full_or_damaged() {
    for damage in [&b""[..], &[0; 24], b"not a ledger, but long enough"] {
        let (_folder, cache) = cache(8);
        fill(&cache, [0]);
        // Only a listing can find this.
        fs::write(entry_file(&cache, 50), [0; 8 * BLOCK as usize]).unwrap();
        fill(&cache, 1..4);
        assert_eq!(present(&cache), [0, 1, 2, 3, 50]);
        fs::write(file(&cache, ledger::LEDGER), damage).unwrap();
        fill(&cache, [4]);
        assert!(!present(&cache).contains(&50) && present(&cache).contains(&4));
    }
}

#[test]
fn the_draft_of_a_killed_writer_is_swept() {
    let (_folder, cache) = cache(8);
    fill(&cache, [0]);
    let sweeps: [&dyn Fn(); 2] = [&|| fill(&cache, [1]), &|| assert_eq!(cache.clear().unwrap().entries, 2)];
    for sweep in sweeps {
        fs::write(file(&cache, ledger::DRAFT), "TGLCA").unwrap();
        sweep();
        assert!(!file(&cache, ledger::DRAFT).exists());
    }
}

#[test]
fn other_files_survive_eviction_and_clearing() {
    let (_folder, cache) = cache(2);
    fill(&cache, [0]);
    fs::create_dir(entry_file(&cache, 50)).unwrap();
    let names = ["../thesis.tex", "notes.txt", "draft", "short.tegula-entry", &key(1).to_string()];
    let files: Vec<_> = names.iter().map(|name| file(&cache, name)).chain([entry_file(&cache, 50).join("a")]).collect();
    files.iter().for_each(|path| fs::write(path, "mine").unwrap());
    symlink(&files[0], entry_file(&cache, 51)).unwrap();
    fill(&cache, 1..10);
    assert_eq!((cache.get(&key(50)), cache.get(&key(51))), (Ok(None), Ok(None)));
    assert_ne!(cache.clear().unwrap().entries, 0);
    assert_eq!(present(&cache), [50, 51]);
    assert!(files.iter().all(|path| fs::read(path).unwrap() == b"mine"));
}

#[test]
fn what_others_could_have_written_is_not_trusted() {
    let (_folder, cache) = cache(8);
    fill(&cache, [0]);
    let set_mode = |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    for folder in [cache.folder.clone(), file(&cache, "")] {
        set_mode(&folder, 0o1777);
        let errors = [cache.get(&key(0)).err(), cache.put(&key(1), b"").err(), cache.clear().err()];
        assert!(errors.into_iter().all(|error| error.unwrap().0.ends_with("not trusted: anyone may write to it")));
        set_mode(&folder, 0o755);
    }
    assert!(cache.get(&key(0)).unwrap().is_some());
    set_mode(&entry_file(&cache, 0), 0o666);
    assert_eq!(cache.get(&key(0)), Ok(None));
    let metadata = fs::metadata(&cache.folder).unwrap();
    assert_eq!(suspicion(&metadata, system::user() + 1), Some("it belongs to another user"));
}

#[test]
fn a_writer_that_keeps_the_lock_stops_no_reader_and_is_waited_for_once() {
    let (_folder, cache) = cache(8);
    fill(&cache, [0]);
    let (entries, is_stalled) = (file(&cache, ""), AtomicBool::default());
    let suspended = Ledger::lock(&entries, &is_stalled).unwrap();
    assert!(cache.get(&key(0)).unwrap().is_some());
    assert!(cache.put(&key(1), b"").unwrap_err().0.ends_with("another process keeps it locked"));
    assert!(cache.is_stalled.load(Ordering::Relaxed));
    drop(suspended);
    fill(&cache, [1]);
    assert!(!cache.is_stalled.load(Ordering::Relaxed));
}

#[test]
fn sizes_have_units() {
    let sizes = ["0", "12 B", "3kB", "1.5M", " 2 GiB\r", "1tb"].map(|text| settings::parse_size(text).unwrap());
    assert_eq!(sizes, [0, 12, 3000, 3 << 19, 2 << 30, 1_000_000_000_000]);
    assert_eq!(["", "G", "-1", "1e9", "1..2", "1 Gi", "1é", "inf"].map(settings::parse_size), [None; 8]);
}

#[test]
fn the_bounds_of_a_key_s_parts_count() {
    assert_ne!(Key::builder().add("ab").add("c").finish(), Key::builder().add("a").add("bc").finish());
}

#[test]
fn a_program_is_known_by_its_build_id_or_else_by_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let identify = |path: &Path| Key::builder().add_program(path).unwrap().finish();
    let (program, copy) = (std::env::current_exe().unwrap(), folder.path().join("copy"));
    let mut bytes = fs::read(&program).unwrap();
    fs::write(&copy, &bytes).unwrap();
    assert_eq!(identify(&copy), identify(&program));
    let note = bytes.windows(8).position(|window| window == b"\x03\0\0\0GNU\0").unwrap();
    bytes[note + 8] ^= 1;
    fs::write(&copy, &bytes).unwrap();
    assert_ne!(identify(&copy), identify(&program));

    fs::write(&copy, "#!/bin/sh\n").unwrap();
    let script = identify(&copy);
    assert_eq!(identify(&copy), script);
    File::open(&copy).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_ne!(identify(&copy), script);
    assert!(Key::builder().add_program(folder.path()).is_err());
}

#[test]
fn statics_are_known_by_their_holder_and_their_place() {
    static PAIR: [u8; 2] = [1, 2];
    let identify = |address: *const u8| Key::builder().add_statics([address.addr()]).map(|key| key.finish()).ok();
    let [first, second, in_libc] = [&PAIR[0], &PAIR[1], libc::geteuid as *const u8].map(|at| identify(at).unwrap());
    assert!(first != second && first != in_libc);
    let own = system::loaded().swap_remove(0);
    let offset = PAIR.as_ptr().addr() - own.base;
    assert_eq!(first, Key::builder().add_program(&own.path).unwrap().add(offset.to_le_bytes()).finish());
    assert_eq!(identify(&*Box::new(0)), None);
}
