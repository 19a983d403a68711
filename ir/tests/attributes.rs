//! The text of types, attributes and locations.

use tegula_ir::{
    Attr, Dialect, FloatKind, Parametric, ParseOptions, PrintOptions, Registry, Result, Type, ensure, limits,
};

static POINTER: Parametric = Parametric::new("demo.ptr", |parameters| {
    ensure!(matches!(parameters, [Attr::Type(_), ..]), "a pointer needs a type to point to");
    Ok(())
})
.scalar(64);

static TILE: Parametric = Parametric::new("demo.tile", |_| Ok(())).syntax(
    |parser| {
        parser.expect("<")?;
        let (shape, element) = (parser.shape()?, parser.ty()?);
        parser.expect(">")?;
        Ok(vec![Attr::Type(Type::tensor(&shape, element))])
    },
    |parameters, f| f.write_str(parameters[0].to_string().trim_start_matches("tensor")),
);

static HINT: Parametric = Parametric::new("demo.hint", |_| Ok(()));

static DEMO: Dialect = Dialect::new("demo", &[]).types(&[&POINTER, &TILE]).attributes(&[&HINT]);

/// The attribute `value` of the module that `text` holds.
fn parse_file(text: &str) -> Result<Attr> {
    let mut registry = Registry::new();
    registry.dialect(&DEMO);
    let ir = registry.parse_with(text, "in.mlir", &ParseOptions { allow_unregistered: true, ..Default::default() })?;
    Ok(ir.attr(ir.root(), "test.value").expect("the text sets the attribute").clone())
}

/// A file in which `text` starts the second line.
fn file_with(text: &str) -> String {
    format!("module attributes {{test.value =\n{text}}} {{}}\n")
}

fn parse(text: &str) -> Result<Attr> {
    parse_file(&file_with(text))
}

#[track_caller]
fn check(text: &str, expected: &str) {
    let attr = parse(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    assert_eq!(attr.to_string(), expected);
    assert_eq!(parse(expected), Ok(attr), "{expected} must read back");
}

/// Each prints as it is written, here and upstream.
const CANONICAL: &[&str] = &[
    "i1",
    "si8",
    "ui128",
    "bf16",
    "index",
    "none",
    "complex<f32>",
    "tuple<>",
    "tuple<i32, tuple<f16>>",
    "() -> ()",
    "(i32, f32) -> (f32, f64)",
    "(i32) -> (() -> i1)",
    "vector<f32>",
    "vector<4x8xindex>",
    "tensor<0x4xf32>",
    "tensor<?x4xvector<2xf16>, 1 : i64>",
    "tensor<*xf32>",
    "memref<*xf32, 3>",
    "memref<4x?xf32, strided<[?, -1], offset: ?>, #gpu.address_space<workgroup>>",
    "memref<2x2xi8, affine_map<(d0, d1) -> (d1, d0)>, 3 : i32>",
    "!other.thing<(i32) -> i1, \">\">",
    "unit",
    "true",
    "-128 : i8",
    "255 : ui8",
    "-9223372036854775808 : index",
    "18446744073709551615 : ui64",
    "0 : i0",
    "-0.000000e+00 : f32",
    "1.000000e-01 : f32",
    "1.000000e+300 : f64",
    "0.1234567891234 : f64",
    "0x7FC00001 : f32",
    "0xFF80 : bf16",
    r#""caf\C3\A9 \22\\\0A""#,
    "[1, 2.500000e+00, 3 : i32, 0x7FF0000000000000 : f64, [], unit]",
    r#"{a, "b c" = {}, d.e = 1 : i64}"#,
    r#"@a::@"b c"::@d"#,
    "array<i32>",
    "array<i64: -1, 2>",
    "array<i1: true, false>",
    "array<f32: 1.500000e+00, 0x7F800000>",
    "dense<> : tensor<2x0xi32>",
    "dense<true> : vector<4xi1>",
    "dense<[[1, 2, 3], [4, 5, -6]]> : tensor<2x3xi8>",
    "dense<[1.000000e+00, 0xFC00]> : tensor<2xf16>",
    "strided<[]>",
    "affine_map<() -> ()>",
    "affine_map<(d0, d1)[s0] -> (d0 - d1 * 2, -d0, d0 - (d1 + s0), (d0 floordiv 2) * 3, d0 * s0 - 1)>",
    "affine_map<(d0, d1) -> (d0 - d1 ceildiv 2, -(d0 mod 2), (d0 + d1) mod 3, d0 * -2)>",
    "affine_set<(d0)[s0] : (d0 - 3 == 0, -d0 + s0 >= 0)>",
    "loc(unknown)",
    r#"loc("x")"#,
    r#"loc(callsite("x"("a.py":1:2) at "b.py":3:4))"#,
    r#"loc(fused<"why">["a", "b"])"#,
    r#"loc(fused["a":1:2 to 3:4, "b":1:2 to :9])"#,
    "tuple<f80, f128, tf32, f8E4M3FN, f6E3M2FN, f4E2M1FN>",
    "vector<2x[4]x[8]xf32>",
    "-170141183460469231731687303715884105728 : i128",
    "36893488147419103231 : ui65",
    "[4.480000e+02 : f8E4M3FN, 0x80 : f8E5M2FNUZ, -6.000000e+00 : f4E2M1FN, 2.500000e-01 : f8E8M0FNU]",
    "[1.500000e+00 : f80, 0x7FFF8000000000000000 : f80, -2.000000e+00 : f128]",
    "array<i128: -1, 2>",
    "dense<1> : vector<[4]xi8>",
    "dense<[1, -2]> : tensor<2xi100>",
    "dense<(1.000000e+00, 2.000000e+00)> : tensor<2xcomplex<f32>>",
    r#"dense<[["a"], ["\FF"]]> : tensor<2x1x!other.string>"#,
    "sparse<[[0, 0], [1, 2]], [1, 5]> : tensor<3x4xi32>",
    "sparse<> : tensor<3xf32>",
    "dense_resource<weights> : tensor<2xi32>",
    "[distinct[0]<1 : i32>, distinct[1]<>]",
    r#"["\FF\00", "text" : i32]"#,
    "#other.spaced<a,  b >",
    "#other.flag",
    "#other<dim x> : i32",
    "#other.nested<a = <b = [1, {c}]>>",
];

/// Each prints in another form, the same here and upstream.
const NORMALISED: &[(&str, &str)] = &[
    ("tensor< 4 x ? x f32 >", "tensor<4x?xf32>"),
    ("(i32) -> (i32)", "(i32) -> i32"),
    ("memref<4xf32, affine_map<(i) -> (i)>, 0>", "memref<4xf32>"),
    ("strided<[1], offset: 0>", "strided<[1]>"),
    ("0xFF", "255 : i64"),
    ("0xFFFFFFFFFFFFFFFFFF : i72", "-1 : i72"),
    ("[1.0e3 : f8E4M3FN, -0.0 : f8E4M3FNUZ]", "[0x7F : f8E4M3FN, 0.000000e+00 : f8E4M3FNUZ]"),
    ("[9.0 : f4E2M1FN, 2.5 : f4E2M1FN]", "[6.000000e+00 : f4E2M1FN, 2.000000e+00 : f4E2M1FN]"),
    (r#"dense<["a", "a"]> : tensor<2x!other.string>"#, r#"dense<"a"> : tensor<2x!other.string>"#),
    (r#"dense<"0x0000000000000000FF"> : tensor<2xi72>"#, "dense<-18446744073709551616> : tensor<2xi72>"),
    ("255 : i8", "-1 : i8"),
    ("-1 : i1", "true"),
    ("2.", "2.000000e+00 : f64"),
    ("0x3F800000 : f32", "1.000000e+00 : f32"),
    ("0.1 : bf16", "1.000980e-01 : bf16"),
    ("1.0e40 : f32", "0x7F800000 : f32"),
    ("\"é\\n\\t\\\"\"", r#""\C3\A9\0A\09\22""#),
    (r#"{b = unit, "a" = @"f"}"#, "{a = @f, b}"),
    ("dense<[7, 7]> : tensor<2xi32>", "dense<7> : tensor<2xi32>"),
    ("dense<[[], []]> : tensor<2x0xi32>", "dense<> : tensor<2x0xi32>"),
    (r#"dense<"0x01000000FEFFFFFF"> : tensor<2xi32>"#, "dense<[1, -2]> : tensor<2xi32>"),
    (r#"dense<"0x0000803F"> : tensor<8xf32>"#, "dense<1.000000e+00> : tensor<8xf32>"),
    (r#"dense<"0x05"> : tensor<3xi1>"#, "dense<[true, false, true]> : tensor<3xi1>"),
    (
        "affine_map<(i)[n] -> (2 * i + 3 * 4, n * i, 5 - i, i-1)>",
        "affine_map<(d0)[s0] -> (d0 * 2 + 12, d0 * s0, -d0 + 5, d0 - 1)>",
    ),
    ("affine_set<(i) : (i <= 4)>", "affine_set<(d0) : (-d0 + 4 >= 0)>"),
    ("affine_set<(i) : ()>", "affine_set<(d0) : (0 == 0)>"),
    (r#"loc("a":1)"#, r#"loc("a":1:0)"#),
];

#[test]
fn text_is_upstreams() {
    CANONICAL.iter().for_each(|text| check(text, text));
    NORMALISED.iter().for_each(|(text, expected)| check(text, expected));
}

#[test]
fn long_floats_print_shortest() {
    check("0.123456789 : f32", "0.12345679 : f32");
    check("123456789.0 : f32", "123456790.0 : f32");
    check("3.40282347E+38 : f32", "3.4028235e38 : f32");
}

#[test]
fn unusual_numbers_are_built_right_but_never_read_as_plain_bits() {
    let (wide, Ok(Attr::Type(narrow))) = (Type::int(72), parse("f8E4M3FNUZ")) else { panic!("f8E4M3FNUZ is a type") };
    for (attr, text) in [
        (Attr::int(wide, -2), "-2 : i72"),
        (Attr::bits(wide, u64::MAX), "18446744073709551615 : i72"),
        (Attr::signed_limit(wide, false), "-2361183241434822606848 : i72"),
        (Attr::signed_limit(wide, true), "2361183241434822606847 : i72"),
        (Attr::dense(Type::vector(&[2], wide), &[1, 2]), "dense<[1, 2]> : vector<2xi72>"),
        (Attr::float(narrow, 0.5), "0.5 : f8E4M3FNUZ"),
    ] {
        assert_eq!(attr.as_bits(), None);
        assert_eq!(parse(text), Ok(attr));
    }
}

#[test]
fn resources_and_argument_locations_are_kept() {
    let text = r#"module {
  "other.op"() ({
  ^bb0(%arg0: i32 loc("x")):
  }) : () -> () loc(unknown)
} loc(unknown)

{-#
  dialect_resources: {
    builtin: {
      weights: "0x0400000001000000"
    }
  },
  external_resources: {
    reproducer: {
      pipeline: "cse",
      verify: true
    }
  }
#-}
"#;
    let ir =
        Registry::new().parse_with(text, "in.mlir", &ParseOptions { allow_unregistered: true, ..Default::default() });
    assert_eq!(ir.unwrap().print(&PrintOptions { locations: true, ..Default::default() }), text);
}

#[test]
fn declared_types_and_attributes() {
    for text in ["tensor<4x!demo.ptr<f32, 1>>", "!demo.tile<4x?xf16>", "#demo.hint", "#demo.hint<1, 2 : i32, \"a\">"] {
        check(text, text);
    }
    assert_eq!(parse("!demo.ptr<f32>"), Ok(Attr::Type(POINTER.ty(vec![Attr::Type(Type::F32)]))));
}

#[test]
fn floats_keep_their_bits() {
    for ty in [Type::F16, Type::BF16, Type::F32, Type::F64] {
        let width = ty.float_kind().map(FloatKind::width).unwrap();
        let scattered =
            |index: u64| if width == 16 { index } else { index.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - width) };
        let attr = Attr::DenseArray(ty, (0..1 << 16).map(scattered).collect());
        assert!(parse(&attr.to_string()) == Ok(attr), "some {ty} changed");
    }
}

#[test]
fn unusual_floats_keep_their_bits() {
    for name in ["f8E5M2", "f8E4M3", "f8E3M4", "f8E4M3FN", "f8E8M0FNU", "f8E5M2FNUZ", "f8E4M3B11FNUZ", "f80", "f128"] {
        let ty = parse(name).unwrap().as_type().unwrap();
        for byte in 0..=255u128 {
            let bits = byte << (ty.width().unwrap() - 8) | if ty.width() > Some(8) { 0x3F << 60 } else { 0 };
            let attr = parse(&format!("0x{bits:X} : {ty}")).unwrap();
            assert_eq!(parse(&attr.to_string()), Ok(attr));
        }
    }
}

#[test]
fn errors_say_what_and_where() {
    for (text, column, message) in [
        ("tensor<4xf33>", 10, "expected a type, found `f33`"),
        ("tensor<4f32>", 9, "expected `x` after a size, found `f32`"),
        ("tensor<99999999999999999999xf32>", 8, "the size is too large"),
        ("tensor<2xtensor<f32>>", 10, "tensor<f32> cannot be the element of a tensor"),
        ("i99999999999", 1, "an integer type has at most 16777215 bits"),
        ("vector<[0]xf32>", 8, "the sizes of a vector must be positive constants"),
        ("vector<?xf32>", 8, "the sizes of a vector must be positive constants"),
        ("memref<4xf32, strided<[1, 1]>>", 15, "the layout has rank 2, but the memref has rank 1"),
        ("memref<4xf32, 1.0>", 15, "expected a layout or a memory space"),
        ("!demo.prt<f32>", 1, "unknown type `!demo.prt`"),
        ("!demo.ptr<1>", 1, "a pointer needs a type to point to"),
        ("256 : i8", 1, "the integer 256 is out of range for i8"),
        ("128 : si8", 1, "the integer 128 is out of range for si8"),
        ("-1 : ui8", 1, "the integer -1 is out of range for ui8"),
        ("0x20000000000000000 : i65", 1, "the integer is out of range for i65"),
        ("1 : f32", 1, "expected a float, found `1`"),
        ("1.5 : i32", 1, "expected an integer, found `1.5`"),
        ("0x10000 : f16", 1, "0x10000 has too many bits for f16"),
        ("\"open", 1, "the string has no closing quote"),
        (r#""\q""#, 1, "unknown escape in a string"),
        (r#"@"\FF""#, 2, "this string must be UTF-8"),
        ("“a”", 1, "expected an attribute, found the character U+201C"),
        ("[1 2]", 4, "expected `,` or `]`, found `2`"),
        ("{a, b, a}", 8, "the attribute `a` is given twice"),
        ("array<index: 1>", 7, "index cannot be the element of an array"),
        ("dense<[1, 300]> : tensor<2xi8>", 11, "the integer 300 is out of range for i8"),
        ("dense<[[1], [2, 3]]> : tensor<2x1xi8>", 13, "the list has length 2, but the type needs 1"),
        ("dense<1> : tensor<?xi8>", 1, "a dense constant needs a type of static shape, not tensor<?xi8>"),
        (r#"dense<"0x0102"> : tensor<3xi8>"#, 7, "2 bytes are not the size of tensor<3xi8> or of its element"),
        ("sparse<[[3]], [1]> : tensor<3xi8>", 8, "the index 3 is outside tensor<3xi8>"),
        ("[distinct[0]<1>, distinct[0]<2>]", 26, "`distinct[0]` holds another attribute elsewhere"),
        ("affine_map<(i, i) -> ()>", 16, "`i` is declared twice"),
        ("affine_map<(i) -> (j)>", 20, "`j` is not a declared dimension or symbol"),
        ("affine_map<(i) -> (i * i)>", 22, "not affine: one side of `*` must have no dimensions"),
        ("affine_set<(i) : (i > 0)>", 21, "expected one of `>=`, `<=`, `==`, found `>`"),
        ("#other.thing<(]>", 15, "expected `)`, found `]`"),
        ("loc(#nowhere)", 5, "the alias `#nowhere` is not defined"),
    ] {
        assert_eq!(parse(text).expect_err(text).to_string(), format!("in.mlir:2:{column}: error: {message}"));
    }
}

#[test]
fn misspellings_get_a_suggestion() {
    for (text, meant) in [("!demo.prt<f32>", "demo.ptr"), ("tuple<tensro<f32>>", "tensor"), ("desne<1>", "dense")] {
        let rendered = parse(text).expect_err(text).render(false, |_| None);
        assert!(rendered.contains(&format!("did you mean `{meant}`?")), "{rendered}");
    }
}

#[test]
fn text_that_stops_early_is_an_error() {
    for text in CANONICAL.iter().chain(NORMALISED.iter().map(|case| &case.0)) {
        for (end, _) in text.char_indices() {
            assert!(parse_file(&format!("module attributes {{test.value = {}", &text[..end])).is_err());
        }
    }
}

#[test]
fn aliases_are_replaced() {
    let before = "!t = tensor<2xi8>\n#c = dense<1> : !t\n#x = #other.x<1>\n#first = loc(\"a.py\":1:2)\n";
    let after = "// #late = loc(unknown)\n#late = loc(callsite(#last at #first))\n#last = loc(\"#late = \"(#first))\n";
    let attr = parse_file(&format!("{before}{}{after}", file_with("[#c, #other.y<x = #x, !t>, loc(#late)]"))).unwrap();
    let location = r##"loc(callsite("#late = "("a.py":1:2) at "a.py":1:2))"##;
    assert_eq!(
        attr.to_string(),
        format!("[dense<1> : tensor<2xi8>, #other.y<x = #other.x<1>, tensor<2xi8>>, {location}]")
    );
}

#[test]
fn bad_aliases_are_refused() {
    for (value, after, expected) in [
        ("#a", "#a = 1", "2:1: error: the alias `#a` is not defined"),
        ("loc(#a)", "#a = 1", "2:5: error: the alias is not a location"),
        ("loc(#a)", "#a = loc(#b)\n#b = loc(#a)", "4:10: error: the alias `#a` is not defined"),
        ("loc(#a)", "#a = loc(unknown)\n#a = loc(unknown)", "4:1: error: the alias `#a` is defined twice"),
    ] {
        assert_eq!(parse_file(&(file_with(value) + after)).unwrap_err().to_string(), format!("in.mlir:{expected}"));
    }
}

#[test]
fn encoding_details_change_nothing() {
    let plain = file_with("[1,\n#other.x<a>\n]");
    let fancy = format!("\u{feff}{}", plain.replace('\n', "\t// naïve > \"\r\n\t"));
    assert_eq!(parse_file(&fancy).unwrap(), parse_file(&plain).unwrap());
}

#[test]
fn a_carriage_return_ends_a_comment() {
    let plain = file_with("[1, // one\n2]");
    assert_eq!(parse_file(&plain.replace('\n', "\r")).unwrap(), parse_file(&plain).unwrap());
}

#[test]
fn nesting_is_bounded() {
    let shapes: [fn(usize) -> String; 6] = [
        |depth| file_with(&format!("{}{}", "[".repeat(depth), "]".repeat(depth))),
        |depth| file_with(&format!("{}i1{}", "tuple<".repeat(depth), ">".repeat(depth))),
        |depth| file_with(&format!("loc({}unknown{})", "\"a\"(".repeat(depth), ")".repeat(depth))),
        |depth| file_with(&format!("affine_map<(i) -> ({}i{})>", "(".repeat(depth), ")".repeat(depth))),
        |depth| file_with(&format!("affine_map<(i) -> (i{})>", " + i".repeat(depth))),
        |depth| {
            let aliases: String = (0..depth).map(|level| format!("#a{} = [#a{level}]\n", level + 1)).collect();
            format!("#a0 = 1\n{aliases}{}", file_with(&format!("#a{depth}")))
        },
    ];
    for shape in shapes {
        let deep = parse_file(&shape(limits::NESTING - 10)).unwrap();
        assert!(parse(&deep.to_string()) == Ok(deep));
        let error = parse_file(&shape(limits::NESTING * 20)).unwrap_err();
        assert_eq!(error.message(), "the nesting limit of 1000 levels is exceeded");
    }
}

#[test]
fn aliases_cannot_double_for_ever() {
    let aliases: String = (0..80).map(|level| format!("#a{} = [#a{level}, #a{level}]\n", level + 1)).collect();
    let error = parse_file(&format!("#a0 = 1\n{aliases}{}", file_with("#a80"))).unwrap_err();
    assert_eq!(error.message(), format!("aliases expand past the limit of {} bytes", limits::ALIAS_BYTES));
}
