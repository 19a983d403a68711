use proptest::prelude::*;

use super::*;
use crate::testing;

const EVERY_STEP: &str = "version 1

function @f
split S0.i 32 io
reorder S0 k i j
fuse S0.i j ij
merge S0.i S1.i
merge S0.i S1.i 2
distribute S0.i
skew S0.j i -2
partition S0.j
inline rows
compute-at rows out.yo
store-at rows out.yo
expand sum S0.i
pack b S0.k packed
pack b S0.k packed 1 0
split-reduction S0.k partial
vectorize S0.j 8
unroll S0.k 4
unroll-jam S0.i 4
parallelize S0.i
blocks S0.i y
threads S0.j
contract S0.i

function @odd\\u{20}name\\u{23} 2
";

const PREFIX_SUMS: &str = "func.func @f(%a: memref<24x24xf32>) {
  affine.for %i = 1 to 24 {
    affine.for %j = 0 to 24 {
      %above = affine.load %a[%i - 1, %j] : memref<24x24xf32>
      %own = affine.load %a[%i, %j] : memref<24x24xf32>
      %sum = arith.addf %above, %own : f32
      affine.store %sum, %a[%i, %j] : memref<24x24xf32>
    }
  }
  return
}";

fn parse(text: &str) -> Result<Schedule> {
    Schedule::parse(text, "s")
}

fn error(text: &str) -> String {
    let mut module = testing::parse(PREFIX_SUMS);
    let error = parse(text).and_then(|schedule| schedule.apply(&mut module)).unwrap_err();
    assert_eq!(module.to_string(), testing::parse(PREFIX_SUMS).to_string(), "a refused schedule changes nothing");
    format!("{error}{}", error.advice().map_or_else(String::new, |help| format!(" ({help})")))
}

#[test]
fn every_step_prints_as_it_was_written() {
    assert_eq!(parse(EVERY_STEP).unwrap().to_string(), EVERY_STEP);
    for form in FORMS {
        assert!(EVERY_STEP.lines().any(|line| line.split(' ').next() == form.split(' ').next()), "{form}");
    }
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let saved = EVERY_STEP.replace(' ', "\t\u{a0} ").replace('\n', " # café\r\n");
    assert_eq!(parse(&format!("\u{feff}{}", saved.trim_end())).unwrap().to_string(), EVERY_STEP);
    assert_eq!(parse(&EVERY_STEP.replace('\n', "\r")).unwrap().to_string(), EVERY_STEP);
}

#[test]
fn a_mistake_is_found_at_its_word() {
    assert_eq!(error("\n  vectorise S0.j 8"), "s:2:3: error: there is no step `vectorise` (did you mean `vectorize`?)");
    assert_eq!(
        error("split S0.i 0 io"),
        "s:1:12: error: expected a whole number from 1 to 2147483647, not `0` (write `split STATEMENT.LOOP FACTOR OUTER`)"
    );
    assert!(error("split i 4 io").starts_with("s:1:7: error: expected a loop, such as `S0.i`, not `i`"));
    assert!(
        error("unroll S0.i").starts_with("s:1:12: error: expected a whole number from 1 to 2147483647 before the end")
    );
    assert!(error("threads S0.i 32").starts_with("s:1:14: error: expected the end of the line, not `32`"));
    assert!(error("version 2").starts_with("s:1:9: error: this release reads schedules up to version 1, not 2"));
}

#[test]
fn a_name_that_the_program_lacks_is_refused() {
    assert_eq!(error("function @g"), "s:1:1: error: there is no function `@g` with affine loops (did you mean `f`?)");
    assert_eq!(error("function @f 2"), "s:1:1: error: `@f` has loops in 1 block, not in 2");
    assert_eq!(
        error("unroll S0.k 2"),
        "s:1:1: error: in `unroll S0.k 2`: there is no loop `k` around `S0` (its loops are: i, j)"
    );
}

#[test]
fn an_illegal_step_names_its_dependence() {
    let message = error("vectorize S0.j 8\nparallelize S0.i");
    assert!(message.starts_with("s:2:1: error: in `parallelize S0.i`"), "{message}");
    assert!(message.contains("flow dependence on `arg0` from `S0` to `S0`, carried by `i`"), "{message}");
}

proptest! {
    #[test]
    fn no_text_panics(words in prop::collection::vec(prop_oneof![
        prop::sample::select(EVERY_STEP.split_inclusive([' ', '\n']).collect::<Vec<_>>()).prop_map(str::to_owned),
        "[-0-9.@\\\\u{}é #\n]{0,12}",
    ], 0..12)) {
        if let Ok(schedule) = parse(&words.concat()) {
            prop_assert_eq!(parse(&schedule.to_string()).unwrap().to_string(), schedule.to_string());
            let mut module = testing::parse(PREFIX_SUMS);
            let _ = schedule.apply(&mut module);
            prop_assert!(module.verify().is_ok());
        }
    }
}
