//! Ops as text: the generic form, each directive of `#[syntax]`, names, and errors.

use tegula_ir::constraint::{I1, INDEX, bool_like, element_of};
use tegula_ir::{
    AffineMap, Attr, Block, Dialect, Ir, Name, Op, ParseOptions, Parser, PrintOptions, Printer, Region, RegionStyle,
    Registry, Result, Syntax, Type, Value, enum_attr, flags_attr, limits, op, ops,
};

static DIALECT: Dialect = Dialect::new(
    "t",
    ops![
        Constant, Add, Compare, Load, Pick, Launch, Call, Branch, Return, Graph, Either, Func, Repeat, Yield, At, Bare
    ],
);

flags_attr! {
    struct Overflow: "#t.overflow<" { NONE "none" = 0, NSW "nsw" = 1, NUW "nuw" = 2, }
}

enum_attr! {
    enum Predicate: "i64" { Equal "eq" = 0, Less "lt" = 1, }
}

#[op("t.constant", Constant, result = value)]
#[syntax("attr-dict $value")]
struct Constant {
    value: Attr,
}

#[op("t.add", result = lhs)]
#[syntax("$lhs `,` $rhs (`overflow` `` $flags^)? attr-dict `:` type($result)")]
struct Add {
    lhs: Value,
    #[ty(same_as(lhs))]
    rhs: Value,
    #[attr("overflowFlags", default)]
    flags: Overflow,
}

#[op("t.compare", result = bool_like(lhs))]
#[syntax("$predicate `,` $lhs `,` $rhs attr-dict `:` type($lhs)")]
struct Compare {
    predicate: Predicate,
    lhs: Value,
    #[ty(same_as(lhs))]
    rhs: Value,
}

#[op("t.load", result = element_of(memref))]
#[syntax("(`volatile` $volatile^)? $memref `[` $indices `]` (`if` $mask^)? attr-dict `:` type($memref)")]
struct Load {
    memref: Value,
    #[ty(INDEX)]
    indices: Vec<Value>,
    #[ty(I1)]
    mask: Option<Value>,
    #[attr(unit)]
    volatile: bool,
}

#[op("t.pick", EqualGroups)]
#[syntax("`(` $left `)` ` ` `(` $right `)` attr-dict `:` type(operands) `->` type(results)")]
struct Pick {
    left: Vec<Value>,
    right: Vec<Value>,
    #[result]
    first: Type,
    #[result]
    rest: Vec<Type>,
}

#[op("t.launch")]
#[syntax("($label^)? attr-dict-with-keyword (`->` type($token)^)?")]
struct Launch {
    label: Option<Name>,
    #[result]
    token: Option<Type>,
}

#[op("t.call")]
#[syntax("`(` $arguments `)` attr-dict `:` functional-type($arguments, results)")]
struct Call {
    arguments: Vec<Value>,
    #[result]
    outputs: Vec<Type>,
}

#[op("t.branch", Terminator)]
#[syntax("$targets attr-dict")]
struct Branch {
    targets: Vec<Block>,
}

#[op("t.return", Terminator)]
#[syntax("attr-dict ($values^ `:` type($values))?")]
struct Return {
    values: Vec<Value>,
}

#[op("t.graph", GraphRegions, NoTerminator, SingleBlock)]
#[syntax("attr-dict-with-keyword $body")]
struct Graph {
    body: Region,
}

#[op("t.either")]
#[syntax("$condition $then (`else` $otherwise^)? attr-dict")]
struct Either {
    #[ty(I1)]
    condition: Value,
    then: Region,
    otherwise: Region,
}

#[op("t.func", Function, DefaultDialect)]
struct Func {
    sym_name: Name,
    function_type: Type,
    arg_attrs: Option<Vec<Attr>>,
    res_attrs: Option<Vec<Attr>>,
    body: Region,
}

impl Syntax for Func {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (sym_name, signature) = (parser.symbol_name()?, parser.function_signature()?);
        parser.attr_dict_with_keyword()?;
        let body = if parser.peek("{") { parser.region(&signature.arguments)? } else { parser.empty_region() };
        let (arg_attrs, res_attrs) = (signature.arg_attrs, signature.res_attrs);
        Ok(Self { sym_name, function_type: signature.ty, arg_attrs, res_attrs, body })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").symbol_name(&self.sym_name);
        printer.function_signature(self.function_type, self.body, self.arg_attrs.as_deref(), self.res_attrs.as_deref());
        printer.attr_dict_with_keyword(op, &["sym_name", "function_type", "arg_attrs", "res_attrs"]);
        if !printer.ir().blocks(self.body).is_empty() {
            printer.text(" ").region(self.body, RegionStyle { entry_arguments: false, empty_terminator: true });
        }
    }
}

#[op("t.repeat", SingleBlock)]
struct Repeat {
    count: Value,
    body: Region,
}

impl Syntax for Repeat {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let variable = parser.argument()?;
        parser.expect("to")?;
        let count = parser.operand()?;
        let count = parser.resolve(count, Type::INDEX)?;
        let body = parser.region(&[(variable, Type::INDEX)])?;
        parser.ensure_terminator(body, Yield {});
        Ok(Self { count, body })
    }

    fn print(&self, printer: &mut Printer, _: Op) {
        let variable = printer.ir().arguments(printer.ir().entry(self.body))[0];
        printer.text(" ").value(variable).text(" to ").value(self.count).text(" ");
        printer.region(self.body, RegionStyle { entry_arguments: false, empty_terminator: false });
    }
}

#[op("t.yield", Terminator)]
#[syntax("attr-dict")]
struct Yield {}

#[op("t.at", result = element_of(memref))]
struct At {
    memref: Value,
    indices: Vec<Value>,
    map: AffineMap,
}

impl Syntax for At {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let memref = parser.operand()?;
        let (map, indices) = parser.affine_map_of_operands("[", "]")?;
        let ty = parser.colon_type()?;
        Ok(Self { memref: parser.resolve(memref, ty)?, indices, map })
    }

    fn print(&self, printer: &mut Printer, _: Op) {
        printer.text(" ").value(self.memref).text("[").affine_map_of_operands(&self.map, &self.indices);
        printer.text("] : ").type_of(self.memref);
    }
}

#[op("t.bare")]
struct Bare {}

const GENERIC: PrintOptions = PrintOptions { generic: true, locations: false };

fn parse(text: &str) -> Result<Ir> {
    let options = ParseOptions { allow_unregistered: true, ..ParseOptions::default() };
    Registry::new().dialect(&DIALECT).parse_with(text, "in", &options)
}

#[track_caller]
fn print(text: &str, options: &PrintOptions) -> String {
    parse(text).unwrap_or_else(|error| panic!("{error}\n{text}")).print(options)
}

/// Checks that `input` prints as a module of the `expected` lines, directly and by way of either form.
#[track_caller]
fn prints_as(input: &str, expected: &str) {
    let lines = expected.trim_start_matches('\n').trim_end().lines();
    let indent = lines.clone().next().map_or(0, |first| first.len() - first.trim_start().len());
    let expected = lines.fold("module {\n".to_owned(), |text, line| text + "  " + &line[indent..] + "\n") + "}\n";
    for text in [input, &expected, &print(input, &GENERIC)] {
        assert_eq!(print(text, &PrintOptions::default()), expected);
    }
}

#[track_caller]
fn round_trips(text: &str) {
    prints_as(text, text);
}

#[track_caller]
fn fails(text: &str, expected: &str) {
    let error = parse(text).expect_err(text).to_string().replacen("error: ", "", 1);
    assert!(error.starts_with(&format!("in:{expected}")), "{text}\ngave: {error}");
}

#[test]
fn every_directive_round_trips() {
    round_trips(
        r#"
        t.func @f(%arg0: i32, %arg1: vector<4xf32>, %arg2: memref<4x4xf32>, %arg3: index) {
          %0 = add %arg0, %arg0 : i32
          %1 = add %0, %arg0 overflow<nsw,nuw> {note = "x"} : i32
          %2 = compare lt, %0, %1 : i32
          %3 = compare eq, %arg1, %arg1 : vector<4xf32>
          %4 = load %arg2[%arg3, %arg3] : memref<4x4xf32>
          %5 = load volatile %arg2[] if %2 : memref<4x4xf32>
          %6:3 = pick(%0, %3) (%4, %5) : i32, vector<4xi1>, f32, f32 -> i8, i16, i64
          %7 = call(%6#0, %6#2) : (i8, i64) -> (() -> ())
          call() : () -> ()
          %8 = launch @name attributes {note} -> i1
          either %2 {
            t.yield
          } else {
          ^bb0(%arg4: i32):
            t.return %arg4, %0 : i32, i32
          }
          either %8 {
            t.yield
          } {note}
          launch
          "t.bare"() : () -> ()
          return
        }"#,
    );
}

#[test]
fn hand_written_syntax_round_trips() {
    round_trips(
        r#"
        t.func @"a name"(i32 {t.note}, f32) -> (i32, f32 {t.note = 1 : i32}) attributes {sym_visibility = "private"}
        t.func @f(%arg0: memref<?xf32> {t.note}, %arg1: index) -> f32 {
          repeat %arg2 to %arg1 {
            %1 = t.at %arg0[%arg2 * 2 + symbol(%arg1)] : memref<?xf32>
          }
          repeat %arg2 to %arg1 {
          }
          %0 = at %arg0[0] : memref<?xf32>
          return %0 : f32
        }"#,
    );
}

#[test]
fn constants_are_named_after_their_values() {
    round_trips(
        "
        t.func @f() {
          %c0 = constant 0 : index
          %c-1_i32 = constant -1 : i32
          %true = constant true
          %cst = constant dense<1> : vector<2xi8>
          %cst_0 = constant dense<2> : vector<2xi8>
          repeat %arg0 to %c0 {
            %c0_1 = t.constant 0 : index
            %c1 = t.constant 1 : index
          }
          repeat %arg0 to %c0 {
            %c1 = t.constant 1 : index
          }
          return
        }",
    );
}

#[test]
fn values_and_blocks_may_be_used_before_they_are_defined() {
    prints_as(
        "t.func @f() { branch ^late  ^early: return %b#1, %a : i64, i8
         ^late: %a, %b:2 = call() : () -> (i8, i16, i64)  branch ^early, ^late }
         t.graph { %x = t.add %x, %x : i32 }",
        "
        t.func @f() {
          branch ^bb2
        ^bb1:
          return %0#2, %0#0 : i64, i8
        ^bb2:
          %0:3 = call() : () -> (i8, i16, i64)
          branch ^bb1, ^bb2
        }
        t.graph {
          %0 = t.add %0, %0 : i32
        }",
    );
}

#[test]
fn generic_form_sets_inherent_attributes_apart() {
    let text = "%m = t.launch -> memref<f32>\n%x = t.load volatile %m[] {note} : memref<f32>\nt.graph {}";
    let expected = r#""builtin.module"() ({
  %0 = "t.launch"() : () -> memref<f32>
  %1 = "t.load"(%0) <{operandSegmentSizes = array<i32: 1, 0, 0>, volatile}> {note} : (memref<f32>) -> f32
  "t.graph"() ({
  ^bb0:
  }) : () -> ()
}) : () -> ()
"#;
    assert_eq!(print(text, &GENERIC), expected);
}

#[test]
fn inherent_attributes_are_normalised_and_defaults_dropped() {
    prints_as(
        r#"%0 = "t.add"(%0, %0) <{overflowFlags = #t.overflow<none>}> : (i8, i8) -> i8
           %1 = "t.add"(%0, %0) {overflowFlags = #t.overflow<nuw, nsw>} : (i8, i8) -> i8
           %2 = t.add %0, %0 overflow<none> : i8"#,
        "%0 = t.add %0, %0 : i8\n%1 = t.add %0, %0 overflow<nsw,nuw> : i8\n%2 = t.add %0, %0 : i8",
    );
}

#[test]
fn unregistered_ops_need_permission() {
    let text = "%0 = \"other.op\"() <{a = 1 : i32}> ({\n  \"other.end\"() <[]> : () -> ()\n}, {\n}) {b} : () -> i32";
    round_trips(text);
    assert_eq!(Registry::new().parse(text, "in").unwrap_err().message(), "unknown op `other.op`");
}

#[test]
fn only_a_lone_module_is_not_wrapped() {
    assert_eq!(parse("").unwrap().to_string(), "module {\n}\n");
    assert_eq!(parse("module @m {}").unwrap().to_string(), "module @m {\n}\n");
    round_trips("module {\n}\nmodule {\n}");
}

#[test]
fn locations_are_kept() {
    let options = PrintOptions { generic: false, locations: true };
    let text = print("t.launch\n  t.launch loc(#here)\n#here = loc(\"a.py\":3:4)", &options);
    assert_eq!(text, "module {\n  t.launch loc(\"in\":1:1)\n  t.launch loc(\"a.py\":3:4)\n} loc(\"in\":1:1)\n");
    assert_eq!(print(&text, &options), text);
}

#[test]
fn errors_in_names_are_located() {
    fails("t.call(%x) : (i32) -> ()", "1:8: use of undefined value `%x`");
    fails("%x = t.launch -> i1\n%x = t.launch -> i1", "2:1: redefinition of value `%x`");
    fails("%x = t.launch -> i1\nt.add %x, %x : i8", "2:7: `%x` has type i1, but is used here as i8");
    fails("t.add %x, %x : i8\n%x = t.launch -> i1", "1:7: `%x` has type i1, but is used here as i8");
    fails("%x = t.launch -> i1\nt.add %x#1, %x : i1", "2:7: `%x#1` is out of range");
    fails("%x:2 = t.launch -> i1", "1:1: `t.launch` has 1 result, but the text names 2");
    fails("%x:0 = t.launch", "1:1: a name must stand for at least one result");
    fails("t.graph { %x = t.launch -> i1 }\nt.add %x, %x : i1", "2:7: use of undefined value `%x`");
    fails("%x = t.launch -> i1\nt.func @f() { return %x : i1 }", "2:22: use of undefined value `%x`");
    fails("t.func @f() { branch ^a }", "1:22: use of undefined block `^a`");
    fails("t.func @f() { ^a: return ^a: return }", "1:26: redefinition of block `^a`");
    fails("t.func @f(%x: i1) { ^a: return }", "1:21: the entry block's arguments are already named");
}

#[test]
fn errors_in_ops_are_located() {
    fails("t.ad", "1:1: unknown op `t.ad`");
    fails(r#""t.ad"() : () -> ()"#, "1:1: unknown op `t.ad`");
    fails("t.bare", "1:1: `t.bare` has no custom form");
    fails("t.graph {", "1:10: expected `}`");
    fails("t.call(%x) : () -> ()", "1:8: found 1 operand but 0 types");
    fails("t.call() : i32", "1:12: expected a function type");
    fails("t.load %x[] : i32", "1:1: `memref` may not have type i32");
    fails("t.at %x[] : i32", "1:1: `memref` may not have type i32");
    fails("t.constant unit", "1:1: the type of `result` comes from `value`, which has none");
    fails("t.pick(%x) () : i1 -> i1", "1:1: the lists of operands must all have the same length");
    fails("t.launch @a attributes {label = \"b\"}", "1:1: attribute `label` is given twice");
    fails("t.func @f(%x: i1, i1)", "1:19: either all arguments have names or none has");
    fails(r#""t.launch"() <{labl = "a"}> : () -> ()"#, "1:15: `t.launch` has no property `labl`");
    fails(r#""builtin.module"() ({}) : () -> i1"#, "1:1: `builtin.module` is isolated");
    let malformed = parse(r#""t.launch"() <{label = 1}> : () -> ()"#).unwrap_err();
    assert!(malformed.message().contains("must be a string"), "{malformed}");
}

#[test]
fn a_misspelt_op_gets_a_suggestion() {
    for (text, suggestion) in [("t.compar", "did you mean `t.compare`?"), ("return", "did you mean `t.return`?")] {
        assert!(parse(text).unwrap_err().render(false, |_| None).contains(suggestion));
    }
}

#[test]
fn text_that_is_cut_short_is_an_error() {
    let custom = "t.func @f(%a: memref<f32> {t.x}) { %b = load %a[] : memref<f32> branch ^c ^c: return %b : f32 }";
    for text in [custom, print(custom, &GENERIC).trim_end()] {
        let start = text.find(" { %b").map_or(1, |body| body + 2);
        (start..text.len()).for_each(|end| assert!(parse(&text[..end]).is_err(), "{}", &text[..end]));
    }
}

#[test]
fn regions_nest_up_to_the_limit() {
    for opening in ["t.graph {", "module {"] {
        let nest = |depth: usize| opening.repeat(depth) + &"}".repeat(depth);
        let deepest = parse(&nest(limits::NESTING)).unwrap().to_string();
        assert_eq!(deepest.matches(opening).count(), limits::NESTING);
        assert!(parse(&nest(limits::NESTING + 1)).unwrap_err().message().contains("nesting limit"));
    }
}

/// Enough functions to be read and written in parallel, with `middle` among them.
fn many_graphs(middle: &str) -> String {
    let padding = "x".repeat(400);
    let graph =
        |number| format!("  module @m{number} attributes {{t.text = \"{padding}\"}} {{\n  module {{\n    }}\n  }}\n");
    let half = |numbers: std::ops::Range<u32>| numbers.map(graph).collect::<String>();
    format!("{}{middle}\n{}", half(0..400), half(400..800))
}

#[test]
fn threads_change_neither_the_text_nor_the_errors() {
    let on = |threads, text: &str| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| parse(text).map(|ir| ir.print(&PrintOptions { generic: false, locations: true })))
    };
    for (middle, is_valid) in [
        ("", true),
        ("%0 = t.constant 1 : i32", true),
        ("#late = 1\n  module attributes {t.value = #other.holder<#late>} {}", true),
        ("  module @m7 {}", false),
        ("  module { t.mistake }", false),
        ("  module attributes {t.a = distinct[0]<1>} {}\n  module attributes {t.a = distinct[0]<2>} {}", false),
    ] {
        let text = many_graphs(middle);
        let alone = on(1, &text);
        assert_eq!(alone.is_ok(), is_valid, "{middle}");
        assert!(on(3, &text) == alone, "{middle}");
    }
}

#[test]
#[should_panic(expected = "the syntax of `broken.op` gives no way to tell the type of `$input`")]
fn a_malformed_format_names_its_op() {
    #[op("broken.op")]
    #[syntax("$input attr-dict")]
    struct Broken {
        input: Value,
    }
    static BROKEN: Dialect = Dialect::new("broken", ops![Broken]);
    Registry::new().dialect(&BROKEN).check_formats();
}
