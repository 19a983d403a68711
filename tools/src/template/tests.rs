use tegula_ir::ParseOptions;
use tegula_runtime::{Buffer, DType, Parameter, Scalar};

use super::*;

fn source(text: &str) -> Source {
    Source { name: "k".into(), text: text.into() }
}

fn show(error: Diagnostic) -> String {
    error.advice().map_or(error.to_string(), |help| format!("{error}; {help}"))
}

fn expand(text: &str) -> String {
    Definitions::default().expand(&source(text)).map_or_else(show, |expansion| expansion.text().into())
}

#[test]
fn a_file_without_directives_is_untouched() {
    for text in ["${A}", "// tegula.jit made this\n${A}", "x // tegula.constant A = 1\n${A}"] {
        assert_eq!(expand(text), text);
    }
}

#[test]
fn holes_are_filled_but_not_in_strings_or_comments() {
    let text = "\u{feff}${A}x${ A }\r\n\t//tegula.constant\tA = 7, 8 // é\r\n\"é\\\"${A}//\" ${A} // ${B}";
    for text in [text, &text.replace('\n', "")] {
        assert_eq!(expand(text), text.replace("${A}x${ A }", "7x7").replace("\" ${A}", "\" 7"));
    }
}

#[test]
fn arithmetic_is_exact_or_refused() {
    for (expression, expected) in [
        ("1 + A * 2 - 3 - 4", "8"),
        ("(1 + A) * -2", "-16"),
        ("-A / 2", "-3"),
        ("A %4", "3"),
        ("cdiv(A, 2) + cdiv(-A, 2) * 10 + cdiv(8, 2) * 100", "374"),
        ("min(A, 3) + max(A, 30)", "33"),
        ("A > 7 || A >= 7 && A != 1", "1"),
        ("A == 7 || 1 / 0", "1"),
        ("A < 7 && 1 / 0", "0"),
        ("1 / (A - 7)", "k:2:5: error: division by zero"),
        ("9223372036854775807 + 1", "k:2:23: error: the result, 9223372036854775808, does not fit in 64 bits"),
        ("9223372036854775808", "k:2:3: error: expected a whole number of 64 bits, in decimal"),
        ("1 < A < 9", "k:2:9: error: comparisons cannot be chained; join them with `&&`"),
        ("B", "k:2:3: error: there is no constant `B`; did you mean `A`?"),
        ("ceil(A, 2)", "k:2:3: error: there is no function `ceil`; there are `cdiv`, `min`, `max` and `size`"),
        ("A A", "k:2:5: error: expected `}`"),
        ("${A}", "k:2:3: error: expected a number, a constant or a parameter"),
        (&"(".repeat(100_000), "k:2:203: error: an expression has at most 200 terms"),
        (&"1+".repeat(100_000), "k:2:403: error: an expression has at most 200 terms"),
    ] {
        let expanded = expand(&format!("// tegula.constant A = 7\n${{{expression}}}"));
        assert_eq!(expanded.lines().last(), Some(expected));
    }
    assert!(expand("// tegula.grid 1\n${%n}").contains("`%n` is not known until the kernel runs"));
}

#[test]
fn wrong_directives_are_explained() {
    let many = |count, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    for (text, expected) in [
        ("// tegula.gird 4", "k:1:4: error: this version has no directive `tegula.gird`; did you mean `grid`?"),
        ("// tegula.grid 4\n// tegula.cluster 2", "k:2:4: error: this version has no directive `tegula.cluster`"),
        ("// tegula.grid 4\n// tegula.grid 4", "k:2:4: error: a file has one grid"),
        ("// tegula.grid 1, 2, 3, 4", "k:1:25: error: a grid has at most three axes"),
        ("// tegula.grid cdiv(rows, 2)", "or write `%rows` for a parameter"),
        ("// tegula.constant 4", "k:1:20: error: expected a name"),
        ("// tegula.constant A = 1 2", "k:1:26: error: expected the end of the directive"),
        ("// tegula.constant A = 1,", "k:1:26: error: expected a whole number"),
        ("// tegula.constant A = 1\n// tegula.constant A = 2", "k:2:20: error: `A` is declared twice"),
        ("// tegula.require A > 1\n// tegula.constant A = 1, 2", "k:1:21: error: this requirement is not met"),
        (&many(65, &|at| format!("// tegula.constant A{at} = 1\n")), "at most 64 constants"),
        (&many(65, &|_| "// tegula.require 1\n".into()), "at most 64 requirements"),
        (&format!("// tegula.constant A = 0{}", many(256, &|at| format!(",{at}"))), "at most 256 values"),
    ] {
        assert!(expand(text).contains(expected), "{}", expand(text));
    }
}

#[test]
fn a_grid_takes_the_entrys_arguments_by_name() {
    let functions = "// @f(%n: i32)\nfunc.func @ff(%n: i32) { call @f(%n, %n) : () -> () }\n\
        tt.func public @f(%x: !tt.ptr<f32> {a = 1 : i32, b = \"),%y:\"} loc(\"x\"(#loc)),\n %n : i32, %scale: f32) {}";
    let number = |dtype, text| Argument::Scalar(Scalar::parse(dtype, text).unwrap());
    let buffer = Argument::Buffer(Buffer::zeros(DType::F32, &[3, 5]).unwrap());
    let values = [buffer, number(DType::I32, "100"), number(DType::F32, "2")];
    let types = vec![Parameter::Pointer(DType::F32), Parameter::Scalar(DType::I32), Parameter::Scalar(DType::F32)];
    let entry = Signature::new("f", types, Vec::new());
    for (grid, expected) in [
        ("cdiv(%n, A)", "Some([15, 1, 1])"),
        ("size(%x), size(%x, 1), %n%A", "Some([15, 5, 2])"),
        ("%m", "`@f` has no parameter `%m`; did you mean `%n`?"),
        ("1 || %m", "`@f` has no parameter `%m`"),
        ("%x", "`size(%x)` is its number of elements"),
        ("%scale", "`%scale` is not an integer"),
        ("size(%n)", "`%n` is not a buffer"),
        ("size(%x, 2)", "the shape [3, 5], with no such axis"),
        ("1, -%n", "k:2:19: error: `0 - %n` is -100, but a grid's axis has 0 to 2147483647 programs"),
    ] {
        for functions in [functions, &functions.replace("public @f", "public @\"f\"")] {
            let source = source(&format!("// tegula.constant A = 7\n// tegula.grid {grid}\n{functions}"));
            let template = Template::read(&source).unwrap();
            let grid = template.grid(&[7], &template.arguments(&entry, &values));
            let said = grid.map_or_else(show, |grid| format!("{grid:?}"));
            assert!(said.contains(expected), "{said}");
        }
    }
}

#[test]
fn locations_are_places_in_the_file() {
    let parse = |line: &str| {
        let source = source(&format!("// tegula.constant A = 123456\n// tegula.constant LONG = 2\n{line}"));
        Definitions::default().expand(&source).unwrap().parse(&crate::standard(), &ParseOptions::default())
    };
    for (line, culprit) in [
        ("func.func private @f(tensor<${LONG}x${A}xf33>)", "f33"),
        ("func.func private @f(tensor<${A}x${A}xf32>, ${LONG})", "${LONG}"),
    ] {
        let error = parse(line).unwrap_err();
        let position = error.location().position().unwrap();
        assert_eq!((position.line, position.column as usize), (3, line.find(culprit).unwrap() + 1), "{error}");
        assert_eq!(error.notes().last().unwrap().1, "with A = 123456, LONG = 2");
    }
    let line = "func.func @f(%x: tensor<${LONG}xf32>) { return }";
    let printed = parse(line).unwrap().print(&tegula_ir::PrintOptions { generic: false, locations: true });
    assert!(printed.contains(&format!("return loc(\"k\":3:{})", line.find("return").unwrap() + 1)), "{printed}");
}
