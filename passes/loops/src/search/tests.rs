use tegula_ir::Name;

use super::*;
use crate::testing;
use crate::tree::{LoopName, Mode, Node};

const CPU: Cpu = Cpu { vector_bits: 256, vector_registers: 16, cores: 4, caches: [32 << 10, 512 << 10, 16 << 20] };

/// A function over `%a`, `%b` and `%c`, whose sizes are dynamic, and `%n`, with `nests` as its body.
fn function(nests: &str) -> String {
    let text = format!(
        "func.func @f(%a: MATRIX, %b: MATRIX, %c: MATRIX, %n: index) {{
           {nests}
           return
         }}"
    );
    text.replace("MATRIX", "memref<?x?xf32>")
}

fn product(flags: &str) -> String {
    function(&format!(
        "affine.for %i = 0 to %n {{ affine.for %j = 0 to %n {{
           %none = arith.constant 0.0 : f32
           affine.store %none, %c[%i, %j] : MATRIX
           affine.for %k = 0 to %n {{
             %x = affine.load %a[%i, %k] : MATRIX
             %y = affine.load %b[%k, %j] : MATRIX
             %old = affine.load %c[%i, %j] : MATRIX
             %xy = arith.mulf %x, %y {flags} : f32
             %new = arith.addf %old, %xy {flags} : f32
             affine.store %new, %c[%i, %j] : MATRIX
         }} }} }}"
    ))
}

/// `c[0, 0]` is the sum of `a`, which is read a column at a time.
fn total(flags: &str) -> String {
    function(&format!(
        "affine.for %i = 0 to %n {{ affine.for %j = 0 to %n {{
           %x = affine.load %a[%j, %i] : MATRIX
           %old = affine.load %c[0, 0] : MATRIX
           %new = arith.addf %old, %x {flags} : f32
           affine.store %new, %c[0, 0] : MATRIX
         }} }}"
    ))
}

fn transpose() -> String {
    function(
        "affine.for %i = 0 to %n { affine.for %j = 0 to %n {
           %x = affine.load %a[%j, %i] : MATRIX
           affine.store %x, %b[%i, %j] : MATRIX
         } }",
    )
}

/// Two stages, of which the first is dear and the second reads three of its rows.
fn pipeline() -> String {
    function(
        "%t = memref.alloc(%n, %n) {schedule.name = \"t\"} : MATRIX
         affine.for %i = 0 to %n { affine.for %j = 0 to %n {
           %x = affine.load %a[%i, %j] : MATRIX
           %y = math.exp %x : f32
           affine.store %y, %t[%i, %j] : MATRIX
         } }
         affine.for %i = 2 to %n { affine.for %j = 0 to %n {
           %x = affine.load %t[%i - 2, %j] : MATRIX
           %y = affine.load %t[%i - 1, %j] : MATRIX
           %z = affine.load %t[%i, %j] : MATRIX
           %xy = arith.addf %x, %y : f32
           %xyz = arith.addf %xy, %z : f32
           affine.store %xyz, %b[%i, %j] : MATRIX
         } }
         memref.dealloc %t : MATRIX",
    )
}

const FAST: &str = "fastmath<reassoc,contract>";

fn programs() -> [String; 6] {
    [product(""), product(FAST), total(""), total(FAST), transpose(), pipeline()]
}

fn with(search: &dyn Search) -> Autoscheduler<'_> {
    Autoscheduler { space: &CPU, model: &CPU, search }
}

/// The best candidate, once the interpreter has agreed with it.
fn best(text: &str, autoscheduler: Autoscheduler) -> Candidate {
    let mut found = None;
    testing::check(text, |program| {
        found = autoscheduler.candidates(program, &Estimates::default(), 0).pop();
    });
    found.unwrap()
}

fn kinds(text: &str) -> Vec<String> {
    let steps = best(text, with(&Beam::default())).steps;
    steps.iter().map(|step| step.to_string().split(' ').next().unwrap().to_owned()).collect()
}

fn has(kinds: &[String], wanted: &[&str]) -> bool {
    wanted.iter().all(|kind| kinds.iter().any(|other| other == kind))
}

fn seconds(text: &str, steps: &str) -> f64 {
    let mut program = testing::program(text);
    let schedule = Schedule::parse(&steps.replace(';', "\n"), "steps").unwrap();
    schedule.steps().for_each(|step| program.apply(step).unwrap());
    CPU.seconds(&program, &Estimates::default())
}

#[test]
fn floats_are_reassociated_only_with_leave() {
    assert_eq!(kinds(&product(FAST)), ["contract"]);
    let strict = kinds(&product(""));
    assert!(has(&strict, &["parallelize", "vectorize"]) && !has(&strict, &["contract"]), "{strict:?}");
    assert!(has(&kinds(&total(FAST)), &["split-reduction", "parallelize", "vectorize"]));
    assert_eq!(kinds(&total("")), [""; 0]);
}

#[test]
fn a_dear_stage_is_computed_in_its_consumer() {
    let found = kinds(&pipeline());
    assert!(has(&found, &["compute-at", "parallelize"]) && !has(&found, &["inline"]), "{found:?}");
}

#[test]
fn a_substitution_is_turned_to_run_along_rows() {
    let found = kinds(&function(
        "affine.for %i = 0 to %n {
           %b_i = affine.load %b[0, %i] : MATRIX
           %rest = affine.for %j = 0 to affine_map<(d) -> (d)>(%i) iter_args(%old = %b_i) -> f32 {
             %x = affine.load %a[%j, %i] : MATRIX
             %y = affine.load %c[0, %j] : MATRIX
             %xy = arith.mulf %x, %y : f32
             %new = arith.subf %old, %xy : f32
             affine.yield %new : f32
           }
           %pivot = affine.load %a[%i, %i] : MATRIX
           %c_i = arith.divf %rest, %pivot : f32
           affine.store %c_i, %c[0, %i] : MATRIX
         }",
    ));
    assert!(has(&found, &["expand", "reorder", "vectorize"]), "{found:?}");
}

#[test]
fn a_recurrence_is_unrolled_to_stay_in_a_register() {
    let running_sum = function(
        "affine.for %i = 1 to %n {
           %x = affine.load %a[0, %i - 1] : MATRIX
           %y = affine.load %b[0, %i] : MATRIX
           %xy = arith.addf %x, %y : f32
           affine.store %xy, %a[0, %i] : MATRIX
         }",
    );
    assert_eq!(kinds(&running_sum), ["unroll"]);
    assert!(seconds(&running_sum, "") > 3.0 * seconds(&running_sum.replace("load %a", "load %c"), ""));

    let marks = "{schedule.mode = \"jammed\", schedule.factor = 1073741824}";
    let rows = running_sum.replace("[0,", "[%row,").replace("affine.for", "affine.for %row = 0 to 4 { affine.for");
    assert_eq!(kinds(&rows.replace("return", &format!("}} {marks} return"))), [""; 0]);
}

#[test]
fn a_small_nest_stays_on_one_core() {
    let small = transpose().replace("to %n", "to 12");
    assert!(!has(&kinds(&small), &["parallelize"]));
}

#[test]
fn the_model_knows_the_usual_lessons() {
    let is_faster = |text: &str, slow: &str, fast: &str, times: f64| {
        let (slow, fast) = (seconds(text, slow), seconds(text, fast));
        assert!(slow > times * fast, "{slow} is not {times} times {fast}");
    };
    is_faster(&total(FAST), "", "reorder S0 j i", 2.0);
    is_faster(&total(FAST), "reorder S0 j i", "reorder S0 j i; vectorize S0.i 8", 2.0);
    is_faster(&transpose(), "", "split S0.i 8 io; split S0.j 8 jo; reorder S0 jo i", 1.5);
    is_faster(&product(""), "", "parallelize S0.i", 3.0);
    is_faster(&pipeline(), "inline t", "", 1.5);
}

#[test]
fn a_guard_costs_as_often_as_it_holds() {
    let guarded = |set: &str| {
        let text = transpose().replace("%x = ", &format!("affine.if affine_set<(i, j) : ({set})>(%i, %j) {{ %x = "));
        seconds(&text.replace("} }", "} } }").replace("%a[%j, %i]", "%a[%i, %j]"), "")
    };
    let [first, second, half] = ["j mod 2 == 0", "j mod 2 - 1 == 0", "i - j >= 0"].map(guarded);
    assert!([second, half].iter().all(|other| (0.7..1.4).contains(&(first / other))), "{first}, {second}, {half}");
}

#[test]
fn splitting_a_loop_alone_gains_nothing() {
    let triangle = product("").replace("%j = 0 to %n", "%j = 0 to affine_map<(d) -> (d)>(%i)");
    let ratio = seconds(&triangle, "split S0.i 384 io") / seconds(&triangle, "");
    assert!((0.98..1.05).contains(&ratio), "{ratio}");
}

#[test]
fn the_beam_is_near_the_exhaustive_search_and_beats_chance() {
    for text in programs() {
        let [beam, all, chance] =
            [&Beam::default() as &dyn Search, &Exhaustive { limit: 400 }, &Random { samples: 8, seed: 1 }]
                .map(|search| best(&text, with(search)).seconds);
        assert!(beam <= 1.1 * all && beam <= 1.02 * chance, "{beam}, {all} and {chance} for\n{text}");
    }
}

#[test]
fn every_random_schedule_is_right() {
    for text in programs() {
        for seed in 0..4 {
            best(&text, with(&Random { samples: 1, seed }));
        }
    }
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let found = pool.install(|| with(&Beam::default()).schedule(&mut testing::parse(&pipeline()), 5).unwrap());
        found.iter().map(Schedule::to_string).collect::<Vec<_>>()
    };
    assert_eq!(on(1).len(), 6);
    assert_eq!(on(1), on(3));
}

#[test]
fn a_printed_schedule_replays() {
    for text in programs() {
        let (mut searched, mut replayed) = (testing::parse(&text), testing::parse(&text));
        let printed = with(&Beam::default()).schedule(&mut searched, 0).unwrap()[0].to_string();
        let again = Schedule::parse(&printed, "s").unwrap().apply(&mut replayed).unwrap();
        assert_eq!((again.to_string(), replayed.to_string()), (printed, searched.to_string()));
    }
}

#[test]
fn with_no_work_allowed_the_best_guesses_stand() {
    let guessed = best(&pipeline(), with(&Beam { work: 0, ..Beam::default() }));
    assert!(guessed.seconds < seconds(&pipeline(), "") / 4.0);
}

#[test]
fn extreme_bounds_overflow_nothing() {
    for bounds in ["0 to 9223372036854775807", "-9223372036854775807 to 9223372036854775807", "5 to -5"] {
        for text in programs().map(|text| text.replace("0 to %n", bounds)) {
            let mut module = testing::parse(&text);
            with(&Beam { work: 20_000, ..Beam::default() }).schedule(&mut module, 0).unwrap();
            module.verify().unwrap();
        }
    }
}

#[test]
fn a_long_pipeline_is_cut_into_parts() {
    let stage = |number: usize| {
        let from = if number == 0 { "%a".to_owned() } else { format!("%t{}", number - 1) };
        format!(
            "%t{number} = memref.alloc(%n, %n) : MATRIX
             affine.for %i = 0 to %n {{ affine.for %j = 0 to %n {{
               %x = affine.load {from}[%j, %i] : MATRIX
               affine.store %x, {}[%i, %j] : MATRIX
             }} }}\n",
            if number == 20 { "%b".to_owned() } else { format!("%t{number}") }
        )
    };
    let text = function(&(0..=20).map(stage).collect::<String>());
    assert_eq!(parts::cut(&testing::program(&text), &Estimates::default()).len(), 2);
    let steps = best(&text, with(&Beam { work: 0, ..Beam::default() })).steps;
    assert_eq!(steps.iter().filter(|step| matches!(step, Step::Inline { .. })).count(), 19);
}

struct Unrolling;

impl Space for Unrolling {
    fn decisions(&self, _: &Draft) -> Vec<Decision> {
        let unroll =
            |name, factor| Step::Unroll { at: LoopName { statement: Name::new("S0"), name: Name::new(name) }, factor };
        vec![Decision::new(move |_| {
            [("j", 2), ("missing", 9), ("j", 5)].map(|(at, by)| Choice::steps([unroll(at, by)])).into()
        })]
    }
}

#[test]
fn a_space_and_a_model_can_be_replaced() {
    let model = |program: &Program, _: &Estimates| {
        let factor = |node: &Node| if let Mode::Unrolled(factor) = node.as_loop()?.mode { Some(factor) } else { None };
        1.0 / f64::from(program.walk().iter().find_map(|(_, node)| factor(node)).unwrap_or(1))
    };
    let found = best(&transpose(), Autoscheduler { space: &Unrolling, model: &model, search: &Beam::default() });
    assert_eq!((found.steps[0].to_string(), found.seconds), ("unroll S0.j 5".to_owned(), 0.2));
}
