use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use tegula_ir::{Diagnostic, Result, ensure};
use tegula_runtime::{Argument, Buffer, Cache, DType, Scalar};

use super::*;

const MILLISECOND: f64 = 1e-3;

/// A bench whose kernels take the time that a script says, by a clock that only they move.
struct Scripted {
    /// The milliseconds of a candidate, given how often it has been run.
    script: fn(&[i64], usize) -> Result<f64, Flaw>,
    allows: fn(&[i64]) -> bool,
    code: fn(Vec<i64>) -> Result<Vec<i64>>,
    clock: Duration,
    batches: Vec<usize>,
    runs: Vec<Vec<i64>>,
    fates: Vec<(Vec<i64>, Fate)>,
}

fn numbers(point: &Point) -> Vec<i64> {
    point.iter().map(|value| value.unwrap_or(0)).collect()
}

impl Scripted {
    fn new(script: fn(&[i64], usize) -> Result<f64, Flaw>) -> Self {
        let (clock, batches, runs, fates) = Default::default();
        Self { script, allows: |_| true, code: Ok, clock, batches, runs, fates }
    }

    fn runs_of(&self, code: &[i64]) -> usize {
        self.runs.iter().filter(|run| *run == code).count()
    }

    fn search(&mut self, space: &Space, limits: Limits) -> Vec<i64> {
        numbers(&search(space, self, &limits).unwrap().point)
    }
}

impl Bench for Scripted {
    type Code = Vec<i64>;

    fn allows(&self, point: &Point) -> bool {
        (self.allows)(&numbers(point))
    }

    fn compile(&mut self, points: &[Point]) -> Vec<Result<Vec<i64>, Failure>> {
        self.batches.push(points.len());
        self.clock += Duration::from_secs(1);
        points.iter().map(|point| Ok((self.code)(numbers(point))?)).collect()
    }

    fn check(&mut self, code: &Vec<i64>) -> Result<f64, Failure> {
        self.time(code, Duration::ZERO)
    }

    fn time(&mut self, code: &Vec<i64>, duration: Duration) -> Result<f64, Failure> {
        let outcome = (self.script)(code, self.runs_of(code));
        self.runs.push(code.clone());
        self.clock += duration;
        outcome.map(|time| time * MILLISECOND).map_err(|flaw| Failure { flaw, cause: Diagnostic::new("scripted") })
    }

    fn elapsed(&self) -> Duration {
        self.clock
    }

    fn observe(&mut self, trial: &Trial) {
        self.fates.push((numbers(&trial.point), trial.fate.clone()));
    }
}

const UNLIMITED: Limits = Limits { budget: Duration::MAX, candidates: usize::MAX, batch: 4, needs_default: true };

/// So many axes from 0 to `side - 1`, with 0 as each default.
fn cube(axes: usize, side: i64) -> Space {
    Space::new((0..axes).map(|axis| Axis::new(&format!("X{axis}"), Some(0), 0..side)))
}

#[test]
fn a_small_space_is_searched_whole_in_full_batches() {
    let mut bench = Scripted::new(|code, _| Ok(if code == [3, 2] { 1.0 } else { 5.0 + code[0] as f64 }));
    // The best is on an island.
    bench.allows = |code| code[0] != 2 && code != [0, 1];
    assert_eq!(bench.search(&cube(2, 4), UNLIMITED), [3, 2]);
    assert_eq!((&bench.batches[..], &bench.runs[0][..]), (&[4, 4, 3][..], &[0, 0][..]));
    assert!(bench.runs.iter().all(|code| (bench.allows)(code)));
}

#[test]
fn a_large_space_is_searched_downhill() {
    let distance =
        |code: &[i64], _| Ok(1.3f64.powi(code.iter().zip([5, 0, 7, 2, 3]).map(|(a, b)| (a - b).abs() as i32).sum()));
    let mut bench = Scripted::new(distance);
    assert_eq!(bench.search(&cube(5, 8), Limits { candidates: 128, ..UNLIMITED }), [5, 0, 7, 2, 3]);
    assert_eq!(bench.batches.iter().sum::<usize>(), 128);
}

#[test]
fn a_list_is_tried_in_its_order_and_the_compilers_choice_is_next_to_all() {
    let mut bench = Scripted::new(|code, _| Ok([3.0, 1.0, 9.0, 2.0, 8.0, 4.0][code[0] as usize]));
    bench.search(&cube(1, 6), Limits { batch: 1, ..UNLIMITED });
    assert!(bench.fates.iter().take(6).map(|(code, _)| code[0]).eq(0..6));

    let space = Space::new([Axis::new("warps", None, [4, 2, 8]), Axis::new("X", Some(1), [2, 3])]);
    let order: Vec<_> = space.by_promise(Vec::new()).map(|point| numbers(&point)).collect();
    assert_eq!((&order[..5], order.len()), (&[[0, 1], [2, 1], [4, 1], [8, 1], [0, 2]].map(Vec::from)[..], 12));
}

#[test]
fn the_budget_stops_new_candidates() {
    for (seconds, batches) in [(0.0, &[1][..]), (1.07, &[4]), (2.3, &[4, 4])] {
        let mut bench = Scripted::new(|_, _| Ok(1.0));
        bench.search(&cube(3, 8), Limits { budget: Duration::from_secs_f64(seconds), ..UNLIMITED });
        assert_eq!(bench.batches, batches);
        let timed = bench.fates.iter().filter(|(_, fate)| matches!(fate, Fate::Timed(_))).count();
        assert_eq!(timed, (batches.len() * 4 - 2).min(batches.iter().sum()));
    }
}

#[test]
fn a_vast_space_with_no_candidates_ends() {
    let mut bench = Scripted::new(|_, _| Ok(1.0));
    bench.allows = |_| false;
    let error = search(&cube(8, 256), &mut bench, &UNLIMITED).unwrap_err();
    assert_eq!(error.message(), "no candidate meets the requirements");
}

#[test]
fn the_slow_are_dropped_early_and_twins_are_not_run() {
    let mut bench = Scripted::new(|code, _| Ok([1.0, 2.0, 500.0, 1.1][code[0] as usize]));
    bench.code = |code| Ok(vec![code[0] % 4]);
    assert_eq!(bench.search(&cube(1, 8), UNLIMITED), [0]);
    assert_eq!([0, 1, 2, 3].map(|code| bench.runs_of(&[code])), [10, 2, 1, 9]);
    assert!(matches!(&bench.fates[5], (_, Fate::Same(twin)) if *twin == [Some(1)]));
}

#[test]
fn nothing_is_dropped_for_the_machine_being_busy() {
    let mut bench = Scripted::new(|code, run| {
        let is_busy = matches!((code[0], run), (1, 0..3) | (0, 3..5));
        Ok([2.0, 1.0][code[0] as usize] * if is_busy { 5.0 } else { 1.0 })
    });
    assert_eq!(bench.search(&cube(1, 2), UNLIMITED), [1]);
}

#[test]
fn the_final_sees_through_luck() {
    // The default meets a bad moment while it is screened and one in the final, and the other has two good ones.
    let mut bench = Scripted::new(|code, run| {
        Ok(match (code[0], run) {
            (0, 0..3 | 5) => 9.0,
            (1, 2 | 6) => 0.9,
            (0, _) => 1.0,
            _ => 1.2,
        })
    });
    assert_eq!(bench.search(&cube(1, 2), UNLIMITED), [0]);
    assert!(bench.runs[8..].iter().map(|code| code[0]).eq([0, 1, 1, 0, 0, 1, 1, 0, 0, 1]));

    let mut bench = Scripted::new(|code, _| Ok(1.0 - 0.005 * code[0] as f64));
    assert_eq!(bench.search(&cube(1, 2), UNLIMITED), [0], "a tie goes to the default");
}

#[test]
fn what_fails_at_any_time_cannot_win() {
    let mut bench = Scripted::new(|code, run| match (code[0], run) {
        (2, 0) | (3, 3) => Err(Flaw::Wrong),
        (4, 1) => Err(Flaw::Hangs),
        (5, 7) => Err(Flaw::Crashes),
        (0, _) => Ok(3.0),
        (6, _) => Ok(2.0),
        _ => Ok(1.0),
    });
    bench.code = |code| {
        ensure!(code != [1], "too large");
        Ok(code)
    };
    assert_eq!(bench.search(&cube(1, 7), UNLIMITED), [6]);
    let flaw = |(code, fate): &(Vec<i64>, Fate)| {
        if let Fate::Discarded(failure) = fate { Some((code[0], failure.flaw)) } else { None }
    };
    let flaws: Vec<_> = bench.fates.iter().filter_map(flaw).collect();
    assert_eq!(flaws, [(1, Flaw::Unfit), (2, Flaw::Wrong), (4, Flaw::Hangs), (3, Flaw::Wrong), (5, Flaw::Crashes)]);
}

#[test]
fn there_is_no_winner_if_a_candidate_cannot_be_tried() {
    let mut early = Scripted::new(|code, _| if code == [1] { Err(Flaw::Untried) } else { Ok(1.0) });
    let mut late = Scripted::new(|code, run| if code == [1] && run == 5 { Err(Flaw::Untried) } else { Ok(1.0) });
    assert!([&mut early, &mut late].into_iter().all(|bench| search(&cube(1, 3), bench, &UNLIMITED).is_err()));
    assert_eq!(early.runs_of(&[2]), 0);
}

#[test]
fn a_default_that_fails_ends_the_search_only_if_it_is_the_reference() {
    let bench = || Scripted::new(|code, _| if code[0] < 2 { Err(Flaw::Crashes) } else { Ok(1.0) });
    let error = search(&cube(1, 3), &mut bench(), &UNLIMITED).unwrap_err();
    assert!(error.message() == "scripted" && error.notes()[0].1.contains("held against"));
    let limits = Limits { needs_default: false, budget: Duration::ZERO, ..UNLIMITED };
    let winner = search(&cube(1, 3), &mut bench(), &limits).unwrap();
    assert_eq!((winner.point, winner.default_seconds), (vec![Some(2)], None));
}

fn wrong_elements(input: &[f32], expected: &[f32], actual: &[f32]) -> usize {
    let [input, expected, actual] =
        [input, expected, actual].map(|floats| floats.iter().flat_map(|float| float.to_le_bytes()).collect::<Vec<_>>());
    let (dtype, tolerance) = (DType::F32, default_tolerance([DType::I8, DType::F32, DType::F64]));
    Comparison { dtype, input: &input, expected: &expected, tolerance }
        .difference(&actual)
        .map_or(0, |wrong| wrong.count)
}

#[test]
fn floats_may_differ_as_sums_in_another_order_do() {
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    assert_eq!(wrong_elements(&[], &[100.0, 90.0, 0.001, 0.0], &[100.005, 90.0, 0.002, -0.001]), 0);
    assert_eq!(wrong_elements(&[], &[100.0, 90.0, 0.001, 0.0], &[100.05, 90.0, 0.02, 0.0]), 2);
    assert_eq!(wrong_elements(&[], &[nan, infinity, 1.0], &[-nan, infinity, 1.0]), 0);
    assert_eq!(wrong_elements(&[], &[nan, 1.0, infinity, infinity, 1.0], &[1.0, nan, -infinity, 3e38, infinity]), 5);
    // Neither one huge result nor what the kernel leaves alone excuses the rest.
    assert_eq!(wrong_elements(&[], &[1e30, 1.0, 1.0], &[1e30, 1.0, 2.0]), 1);
    let sparse = |small| [&[0.0, 100.0, 100.0, 100.0, small][..], &[0.0; 99_999]].concat();
    assert_eq!(wrong_elements(&[], &sparse(0.001), &sparse(0.002)), 0);
    assert_eq!(wrong_elements(&[1e30; 4], &[1e30, 1e30, 1e30, 1.0], &[1e30, 1e30, 1e30, 2.0]), 1);
}

#[test]
fn integers_may_not_differ_and_narrow_floats_may_by_their_last_bits() {
    let differs = |dtype, [expected, actual]: [u16; 2]| {
        let tolerance = default_tolerance([dtype, DType::F16]);
        let comparison = Comparison { dtype, input: &[], expected: &expected.to_le_bytes(), tolerance };
        comparison.difference(&actual.to_le_bytes()).is_some()
    };
    assert!(differs(DType::I16, [0x3c00, 0x3c01]));
    assert!(!differs(DType::F16, [0x3c00, 0x3c02]) && differs(DType::F16, [0x3c00, 0x3c20]));
    assert!(!differs(DType::BF16, [0x3f80, 0x3f82]) && differs(DType::BF16, [0x3f80, 0x3f90]));
}

const SAMPLE: &str = include_str!("record-1.json");

fn key(machine: &str, text: &str, rows: usize, [count, scale]: [&str; 2]) -> Key {
    let number = |dtype, text| Argument::Scalar(Scalar::parse(dtype, text).unwrap());
    let buffer = Argument::Buffer(Buffer::zeros(DType::F16, &[rows, 8]).unwrap());
    let arguments = [buffer, number(DType::I32, count), number(DType::F32, scale)];
    Key::new(machine.into(), text, "scale", vec!["--target sm_90".into()], &arguments)
}

/// A folder with the sample in it, and the key and the space that the sample is for.
fn sample() -> (tempfile::TempDir, PathBuf, Records, Key, Space) {
    let folder = tempfile::tempdir().unwrap();
    let records = Records(Cache::new(folder.path().join("cache")));
    let path = records.0.create_subfolder("tuning").unwrap().join("8b051453ad190058a72eb1d548189f2a.json");
    fs::write(&path, SAMPLE).unwrap();
    let axes =
        [Axis::new("BLOCK", Some(64), [128]), Axis::new("num-warps", None, [8]), Axis::new("num-stages", None, [2])];
    (folder, path, records, key("A GPU", "a\n  b\n", 4, ["32", "0.5"]), Space::new(axes))
}

#[test]
fn a_record_of_version_1_is_found_and_is_what_is_written() {
    let (_folder, path, records, key, space) = sample();
    let winner = Winner { point: vec![Some(128), Some(8), None], seconds: 0.001, default_seconds: Some(0.002) };
    assert_eq!(records.find(|| key.clone(), &space).unwrap().unwrap().point, winner.point);
    fs::remove_file(&path).unwrap();
    records.keep(&key, &space, &winner).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), SAMPLE);
}

#[test]
fn a_record_holds_for_one_machine_kernel_and_shape() {
    let (_folder, _, records, _, space) = sample();
    let is_found = |key: Key| records.find(|| key.clone(), &space).unwrap().is_some();
    assert!(is_found(key("A GPU", "\u{feff}a\r\n\tb", 4, ["32", "7.5"])));
    assert!(!is_found(key("Another GPU", "a\nb", 4, ["32", "0.5"])));
    assert!(!is_found(key("A GPU", "a\nc", 4, ["32", "0.5"])));
    assert!(!is_found(key("A GPU", "a\nb", 5, ["32", "0.5"])));
    assert!(!is_found(key("A GPU", "a\nb", 4, ["31", "0.5"])));
    assert_ne!(Key::processor(1.try_into().ok()), Key::processor(2.try_into().ok()));
}

#[test]
fn a_damaged_or_later_record_is_a_warning() {
    let (_folder, path, records, key, space) = sample();
    let changes = [("128", "129"), ("\"BLOCK\": 128,", ""), ("num-warps", "num-ctas"), ("A GPU", "B GPU")];
    let changed = changes.into_iter().map(|(old, new)| SAMPLE.replace(old, new));
    let damaged =
        changed.chain((0..SAMPLE.len() - 1).map(|length| SAMPLE[..length].into())).map(|text| (text, "damaged"));
    for (text, expected) in damaged.chain([(r#"{"version": 2, "winner": []}"#.into(), "is of version 2")]) {
        fs::write(&path, &text).unwrap();
        let warning = records.find(|| key.clone(), &space).unwrap_err().to_string();
        assert!(warning.starts_with("warning") && warning.contains(expected), "{text}\n{warning}");
    }
}
