"""`tegula.ir`: parsing, printing, passes, stages and the explorer page."""

import html
import os
import re

import pytest

from tegula import ir
from tegula.errors import CompilationError

SQUARE = """\
func.func private @square(%x: i32) -> i32 {
  %product = arith.muli %x, %x : i32
  return %product : i32
}
func.func @main(%x: i32) -> i32 {
  %result = call @square(%x) : (i32) -> i32
  return %result : i32
}
"""

TTIR = """\
// tegula.constant BLOCK = 64, 128
tt.func public @double(%x: !tt.ptr<f32>) {
  %lanes = tt.make_range {end = ${BLOCK} : i32, start = 0 : i32} : tensor<${BLOCK}xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<${BLOCK}x!tt.ptr<f32>>
  %places = tt.addptr %base, %lanes : tensor<${BLOCK}x!tt.ptr<f32>>, tensor<${BLOCK}xi32>
  %values = tt.load %places : tensor<${BLOCK}x!tt.ptr<f32>>
  %doubled = arith.addf %values, %values : tensor<${BLOCK}xf32>
  tt.store %places, %doubled : tensor<${BLOCK}x!tt.ptr<f32>>
  tt.return
}
"""

WIDE = "func.func @wide(%x: f80) -> f80 {\n  %sum = arith.addf %x, %x : f80\n  return %sum : f80\n}\n"


def test_each_form_of_text_reads_back():
    module = ir.parse(SQUARE, "square.mlir")
    assert "arith.muli %arg0, %arg0 : i32" in str(module)
    assert '"arith.muli"(%arg0, %arg0)' in module.text(generic=True)
    assert 'loc("square.mlir":2:' in module.text(locations=True)
    assert str(ir.parse(module.text(generic=True, locations=True))) == str(module)


def test_a_pipeline_gives_a_new_module():
    module = ir.parse(SQUARE)
    assert "call" not in str(module.run("inline,canonicalize"))
    assert "call @square" in str(module)
    with pytest.raises(CompilationError, match="did you mean `cse`"):
        module.run("csee")


def test_ttir_goes_to_each_stage_of_each_target():
    module = ir.parse(TTIR)
    assert "tt.load" in str(module) and "tensor<64xf32>" in str(module)
    assert "tt.load" not in module.emit("tile") and "tt.load" not in str(module.run("import-triton"))
    assert "affine.store" in module.emit("affine")
    assert "define " in module.emit("llvm")
    assert "fadd" in module.emit("asm", "aarch64")
    assert ".target sm_80" in module.emit("ptx")
    assert re.search(r"\.target sm_90.*ntid 64\b", module.emit("ptx", "sm_90", num_warps=2), re.DOTALL)


def test_a_wrong_stage_or_target_is_named():
    module = ir.parse(SQUARE)
    with pytest.raises(ValueError, match="the way to cpu has no stage `ptx`; it has tile, affine, mlir, llvm, asm"):
        module.emit("ptx", "cpu")
    with pytest.raises(ValueError, match="no target `sm_70`; there are cpu, .*sm_90"):
        module.emit("ptx", "sm_70")
    with pytest.raises(TypeError, match="not both"):
        module.explore(target="cpu", pipeline="cse")


def test_errors_show_the_line_of_text_that_is_in_no_file():
    with pytest.raises(
        CompilationError, match=r"<text>:2:\d+\n.*\n2 \|   %product = arith.muli %x, %y : i32\n +\| +\^"
    ):
        ir.parse(SQUARE.replace("%x, %x", "%x, %y"))
    # Later steps still have the text, whatever else has been parsed under that name since.
    module = ir.parse(WIDE).run("cse")
    ir.parse(SQUARE)
    with pytest.raises(CompilationError, match=r"(?s)f80 cannot be compiled.*%sum = arith.addf %x, %x : f80\n +\| +\^"):
        module.emit("asm")


def test_a_file_may_have_a_mark_carriage_returns_and_any_name(tmp_path):
    path = tmp_path / "carré d'un nombre.mlir"
    path.write_bytes(b"\xef\xbb\xbf" + SQUARE.replace("  ", "\t").replace("\n", "\r\n").encode())
    assert str(ir.load(path)) == str(ir.load(str(path))) == str(ir.parse(SQUARE))


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(b"// caf\xe9\n", "not UTF-8"), (b"ML\xefR\0", "MLIR bytecode"), (b".version 8.0\n.target sm_80\n", "is PTX")],
)
def test_a_file_of_another_kind_is_named(tmp_path, contents, cause):
    (tmp_path / "input").write_bytes(contents)
    with pytest.raises(CompilationError, match=cause):
        ir.load(tmp_path / "input")


def test_a_path_is_not_text_and_a_missing_file_is_pythons_error(tmp_path):
    with pytest.raises(TypeError, match="load"):
        ir.parse(tmp_path)
    with pytest.raises(FileNotFoundError):
        ir.load(tmp_path / "missing.mlir")


def test_deep_nesting_is_read_or_refused():
    def nest(depth):
        return "func.func @f(%c: i1) {\n" + "scf.if %c {\n" * depth + "}\n" * depth + "return\n}"

    assert str(ir.parse(nest(900))).count("scf.if") == 900
    with pytest.raises(CompilationError, match="1,?000"):
        ir.parse(nest(100_000))


def test_a_page_follows_a_pipeline_and_is_written(tmp_path):
    page = ir.parse(SQUARE).explore(tmp_path / "page.html", pipeline="inline,cse")
    assert page.error is None and (tmp_path / "page.html").read_text(encoding="utf-8") == page.html
    assert re.findall(r"<button[^>]*><b>(.*?)</b>", page.html) == ["input", "inline", "cse"]
    assert '<div data-line="0:2">  %product = arith.muli %x, %x : i32</div>' in page.html
    assert html.unescape(re.search(r'srcdoc="([^"]*)"', page._repr_html_())[1]) == page.html
    with pytest.raises(OSError, match="cannot write"):
        ir.parse(SQUARE).explore(tmp_path / "missing" / "page.html", pipeline="cse")


def test_a_page_keeps_the_steps_before_a_failure():
    page = ir.parse(WIDE).explore()
    assert "f80" in page.error and "The next step failed" in page.html and "<b>input</b>" in page.html


def test_only_source_files_that_locations_name_are_read(tmp_path):
    (tmp_path / "notes.txt").write_text("private\n")
    (tmp_path / "kernel.py").write_text("total = x + x\n")
    os.mkfifo(tmp_path / "pipe.py")

    def located(name):
        return ir.parse(WIDE.replace("%x : f80\n", f'%x : f80 loc("{tmp_path / name}":1:1)\n'))

    assert "total = x + x" in located("kernel.py").explore(pipeline="cse").html
    assert "private" not in located("notes.txt").explore(pipeline="cse").html
    with pytest.raises(CompilationError, match="pipe.py:1:1"):
        located("pipe.py").emit("asm")
