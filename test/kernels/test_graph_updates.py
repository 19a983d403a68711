"""Scans, scatters, gathers and sparse products, autoscheduled for a CPU and a GPU, agree with the interpreter."""

import re
import subprocess

import numpy as np
import pytest
from driver import BINARIES, launch

DTYPES = {"i1": np.bool_, "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64}
DTYPES |= {"f16": np.float16, "f32": np.float32, "f64": np.float64}
DEVICES = ["cpu", "sim"]


def numbers(element, *shape, low=-3, high=4):
    """Small whole numbers, whose sums are exact however they are grouped."""
    return np.random.default_rng([high - low, *shape]).integers(low, high, shape).astype(DTYPES[element])


def function(parameters, body, result):
    """A function that loads each of `parameters`, names its sizes `%x0`, `%x1` and so on, and stores `%result`."""
    lines = []
    for name, shape in parameters.items():
        lines.append(f"%{name} = graph.load %{name}_memory : memref<{shape}>")
        lines += [f"%{name}{axis} = graph.dim %{name}, {axis} : tensor<{shape}>" for axis in range(shape.count("?"))]
    lines += [body, f"graph.store %result, %output : tensor<{result}> to memref<{result}>", "return"]
    signature = "".join(f"%{name}_memory: memref<{shape}>, " for name, shape in parameters.items())
    return f"func.func @main({signature}%output: memref<{result}>) {{\n" + "\n".join(lines) + "\n}\n"


@pytest.fixture(params=DEVICES)
def check(request, tmp_path):
    """Runs a function on each list of arguments, of which the last is the output."""

    def run(text, *cases):
        source, schedule = tmp_path / "graph.mlir", tmp_path / "graph.schedule"
        source.write_text(text)
        if request.param == "sim":
            assert_host_only_launches(source)
        # The schedule is for large sizes, so that the small ones here go through its tiles, lanes and tails.
        target = {"cpu": "cpu", "sim": "sm_80"}[request.param]
        command = [BINARIES / "tegula", "compile", source, "--target", target, "--autoschedule", "--emit", "schedule"]
        schedule.write_text(subprocess.check_output(command, text=True))
        for arguments in cases:
            wanted = launch(source, [1], arguments, "--device", "interp").buffers
            got = launch(source, [1], arguments, "--device", request.param, "--schedule", schedule).buffers
            np.testing.assert_equal(got, wanted)

    return run


def assert_host_only_launches(source):
    passes = ["--expose-loops=target=gpu", "--autoschedule=gpu", "--expand-schedule", "--affine-to-gpu"]
    text = subprocess.check_output([BINARIES / "tegula-opt", source, *passes], text=True)
    assert "gpu.launch_func" in text
    assert not re.search(r"(memref|affine)\.(load|store)", text), text


@pytest.mark.parametrize(
    ("kind", "element", "rank", "along"),
    [
        ("addf", "f32", 1, "0"),
        ("addf", "f16", 2, "1 reverse"),
        ("maximumf", "f64", 3, "1"),
        ("minnumf", "f32", 2, "1"),
        ("addi", "i64", 2, "0 reverse"),
        ("muli", "i16", 2, "1"),
        ("maxu", "i8", 1, "0 reverse"),
        ("xori", "i1", 2, "0"),
    ],
)
def test_scan(check, kind, element, rank, along):
    shape = "?x" * rank + element
    text = function({"x": shape}, f"%result = graph.scan {kind} %x along {along} : tensor<{shape}>", shape)
    sizes = [(3, 11, 39)[-rank:], (2, 0, 2)[-rank:], (2, 2, 0)[-rank:]]
    check(text, *([numbers(element, *size), np.ones(size, DTYPES[element])] for size in sizes))


@pytest.mark.parametrize(("kind", "element"), [("addf", "f32"), ("assign", "f16"), ("mins", "i8"), ("ori", "i1")])
def test_scatter_of_rows(check, kind, element):
    matrix = f"?x?x{element}"
    body = f"""%result = graph.scatter {kind} %into (%i < %rows0, %j < %values1) : tensor<{matrix}> {{
      %row = graph.read %rows[%i] : tensor<?xi64>
      %place = arith.index_cast %row : i64 to index
      %value = graph.read %values[%i, %j] : tensor<{matrix}>
      graph.yield %value, %place, %j : {element}, index, index
    }}"""

    def case(count, width, *shape):
        into, rows = numbers(element, *shape), numbers("i64", count, low=-2, high=8)
        return [into, rows, numbers(element, count, width), np.ones_like(into)]

    text = function({"into": matrix, "rows": "?xi64", "values": matrix}, body, matrix)
    check(text, case(23, 70, 6, 67), case(5, 3, 0, 3), case(0, 3, 4, 5))


def test_scatter_within_rows(check):
    body = """%result = graph.scatter assign %into (%i < %columns0, %j < %columns1) : tensor<?x?xi32> {
      %column = graph.read %columns[%i, %j] : tensor<?x?xi32>
      %place = arith.index_cast %column : i32 to index
      %value = arith.index_cast %j : index to i32
      graph.yield %value, %i, %place : i32, index, index
    }"""
    text = function({"into": "?x?xi32", "columns": "?x?xi32"}, body, "?x?xi32")
    check(text, [numbers("i32", 37, 3), numbers("i32", 40, 9), np.ones((37, 3), np.int32)])


def test_histogram_and_its_running_total(check):
    body = """%one = arith.constant 1 : i32
    %zeros = arith.constant dense<0> : tensor<5xi32>
    %counts = graph.scatter addi %zeros (%i < %x0) : tensor<5xi32> {
      %value = graph.read %x[%i] : tensor<?xi8>
      %bin = arith.index_cast %value : i8 to index
      graph.yield %one, %bin : i32, index
    }
    %result = graph.scan addi %counts along 0 : tensor<5xi32>"""
    check(function({"x": "?xi8"}, body, "5xi32"), [numbers("i8", 300, high=7), np.ones(5, np.int32)])


def test_scatter_of_overlapping_windows(check):
    body = """%result = graph.scatter addf %into (%i < %x0, %r < %x1) : tensor<?xf64> {
      %value = graph.read %x[%i, %r] : tensor<?x?xf64>
      %place = affine.apply affine_map<(i, r) -> (2 * i + r - 1)>(%i, %r)
      graph.yield %value, %place : f64, index
    }"""
    text = function({"into": "?xf64", "x": "?x?xf64"}, body, "?xf64")
    check(text, [numbers("f64", 70), numbers("f64", 37, 5), np.ones(70)])


@pytest.mark.parametrize("kind", ["addi", "assign"])
def test_scatter_into_a_number(check, kind):
    body = f"""%result = graph.scatter {kind} %into (%i < %x0) : tensor<i32> {{
      %value = graph.read %x[%i] : tensor<?xi32>
      graph.yield %value : i32
    }}"""
    text = function({"into": "i32", "x": "?xi32"}, body, "i32")
    check(text, *([np.array(7, np.int32), numbers("i32", size), np.array(1, np.int32)] for size in [0, 300]))


def test_gather_and_argmax(check):
    body = """%lowest = arith.constant 0xFF800000 : f32
    %picked = graph.define (%i < %rows0, %j < %x1) : tensor<?x?xf32> {
      %row = graph.read %rows[%i] : tensor<?xi64>
      %place = arith.index_cast %row : i64 to index
      %value = graph.read %x[%place, %j] : tensor<?x?xf32>
      graph.yield %value : f32
    }
    %result = graph.define (%i < %rows0) : tensor<?xi64> {
      %best:2 = graph.reduce (%k < %x1) init(%lowest, %x1) : f32, index {
        %value = graph.read %picked[%i, %k] : tensor<?x?xf32>
        graph.yield %value, %k : f32, index
      } combine (%a, %at, %b, %bt) {
        %is_more = arith.cmpf ogt, %b, %a : f32
        %is_same = arith.cmpf oeq, %b, %a : f32
        %winner = arith.select %is_more, %bt, %at : index
        %first = arith.minsi %at, %bt : index
        %place = arith.select %is_same, %first, %winner : index
        %value = arith.maximumf %a, %b : f32
        graph.yield %value, %place : f32, index
      }
      %place = arith.index_cast %best#1 : index to i64
      graph.yield %place : i64
    }"""
    text = function({"x": "?x?xf32", "rows": "?xi64"}, body, "?xi64")
    check(text, [numbers("f32", 9, 21), numbers("i64", 37, low=0, high=9), np.ones(37, np.int64)])


SPARSE = {"offsets": "?xi32", "columns": "?xi32", "values": "?xf32"}


def row_sum(factor):
    """The sum `%sum` of the entries in the row `%i`, each times the `%factor` that is worked out from its `%column`."""
    return f"""%first = graph.read %offsets[%i] : tensor<?xi32>
      %next = graph.read %offsets[%i + 1] : tensor<?xi32>
      %start = arith.index_cast %first : i32 to index
      %end = arith.index_cast %next : i32 to index
      %count = arith.subi %end, %start : index
      %sum = graph.reduce addf (%k < %count) : f32 {{
        %value = graph.read %values[%start + %k] : tensor<?xf32>
        %found = graph.read %columns[%start + %k] : tensor<?xi32>
        %column = arith.index_cast %found : i32 to index
        {factor}
        %product = arith.mulf %value, %factor : f32
        graph.yield %product : f32
      }}"""


def sparse(rows, columns, longest):
    offsets = np.cumsum([0, *numbers("i32", rows, low=0, high=longest + 1)], dtype=np.int32)
    return [offsets, numbers("i32", offsets[-1], low=0, high=columns), numbers("f32", offsets[-1])]


ROWS = "%c1 = arith.constant 1 : index\n%rows = arith.subi %offsets0, %c1 : index\n"

FACTORS = {
    "plain": "%factor = graph.read %x[%column] : tensor<?xf32>",
    "in a branch": """%is_below = arith.cmpi slt, %column, %i : index
      %factor = scf.if %is_below -> f32 {
        %element = graph.read %x[%column] : tensor<?xf32>
        scf.yield %element : f32
      } else {
        scf.yield %value : f32
      }""",
    "a dense sum": """%factor = graph.reduce addf (%l < %x0) : f32 {
        %element = graph.read %x[%l + %column] clamp : tensor<?xf32>
        graph.yield %element : f32
      }""",
    "a ragged sum": """%factor = graph.reduce addf (%l < %column) : f32 {
        %element = graph.read %x[%l] : tensor<?xf32>
        graph.yield %element : f32
      }""",
}


@pytest.mark.parametrize("factor", FACTORS)
def test_sparse_matrix_times_vector(check, factor):
    body = (
        f"%result = graph.define (%i < %rows) : tensor<?xf32> {{ {row_sum(FACTORS[factor])} graph.yield %sum : f32 }}"
    )
    cases = ([*sparse(rows, 9, most), numbers("f32", 9), np.ones(rows, np.float32)] for rows, most in [(70, 6), (3, 0)])
    check(function(SPARSE | {"x": "?xf32"}, ROWS + body, "?xf32"), *cases)


def test_sparse_matrix_times_matrix(check):
    body = f"""%result = graph.define (%i < %rows, %j < %x1) : tensor<?x?xf32> {{
      {row_sum("%factor = graph.read %x[%column, %j] : tensor<?x?xf32>")}
      graph.yield %sum : f32
    }}"""
    text = function(SPARSE | {"x": "?x?xf32"}, ROWS + body, "?x?xf32")
    check(text, [*sparse(11, 9, 5), numbers("f32", 9, 75), np.ones((11, 75), np.float32)])


def test_scatter_of_sparse_sums(check):
    body = f"""%result = graph.scatter addf %x (%i < %rows) : tensor<?xf32> {{
      {row_sum(FACTORS["plain"])}
      graph.yield %sum, %count : f32, index
    }}"""
    text = function(SPARSE | {"x": "?xf32"}, ROWS + body, "?xf32")
    check(text, [*sparse(40, 5, 6), numbers("f32", 5), np.ones(5, np.float32)])


def test_brain_floats(check):
    body = """%narrow = arith.truncf %x : tensor<?x?xf32> to tensor<?x?xbf16>
    %down = graph.scan addf %narrow along 0 : tensor<?x?xbf16>
    %folded = graph.scatter maximumf %down (%i < %x0, %j < %x1) : tensor<?x?xbf16> {
      %value = graph.read %narrow[%i, %j] : tensor<?x?xbf16>
      %whole = arith.fptosi %value : bf16 to i32
      %row = arith.index_cast %whole : i32 to index
      graph.yield %value, %row, %j : bf16, index, index
    }
    %across = graph.scan addf %folded along 1 reverse : tensor<?x?xbf16>
    %result = arith.extf %across : tensor<?x?xbf16> to tensor<?x?xf32>"""
    check(function({"x": "?x?xf32"}, body, "?x?xf32"), [numbers("f32", 3, 19), np.ones((3, 19), np.float32)])


def test_subscripts_that_are_read_outside_all_loops(check):
    body = f"""%result = graph.define () : tensor<f32> {{
      %found_row = graph.read %row[] : tensor<i64>
      %i = arith.index_cast %found_row : i64 to index
      {row_sum(FACTORS["plain"])}
      graph.yield %sum : f32
    }}"""
    text = function(SPARSE | {"x": "?xf32", "row": "i64"}, body, "f32")
    check(text, [*sparse(9, 5, 20), numbers("f32", 5), np.array(4), np.array(1, np.float32)])


@pytest.mark.parametrize("device", DEVICES)
def test_wrong_sparse_matrix_reads_no_stray_memory(device, tmp_path):
    body = (
        f"%result = graph.define (%i < %rows) : tensor<?xf32> {{ {row_sum(FACTORS['plain'])} graph.yield %sum : f32 }}"
    )
    source = tmp_path / "graph.mlir"
    source.write_text(function(SPARSE | {"x": "?xf32"}, ROWS + body, "?xf32"))
    offsets, columns = np.array([-(2**31), 1, 2**31 - 1, 0], np.int32), np.array([-(2**31), 2**31 - 1, 1], np.int32)
    arguments = [offsets, columns, *(np.ones(3, np.float32) for _ in range(3))]
    run = launch(source, [1], arguments, "--device", device, "--autoschedule")
    np.testing.assert_equal(run.buffers[4], [1, 2, 0])


def tables(element):
    """Runs of 16 subscripts: consecutive, right only at the ends of each vector, and beyond either edge of 100."""
    run, limits = np.arange(16), np.iinfo(DTYPES[element])
    runs = [run + 3, run[[0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15]], run[::-1], run * 0, run + 84]
    runs += [run + 90, run - 3, run + limits.min, limits.max - run[::-1]]
    table = np.concatenate([*runs, run[:5]]).astype(DTYPES[element])
    return np.concatenate([np.arange(-8, 8).astype(table.dtype) + limits.max, table])


@pytest.mark.parametrize("lanes", [4, 8, 16])
@pytest.mark.parametrize(("table", "element"), [("i8", "f32"), ("i32", "f64"), ("i32", "i16"), ("i64", "f32")])
@pytest.mark.parametrize("row", ["", "x1", "x3"])
def test_subscripts_from_a_table_whether_consecutive_or_not(table, element, row, lanes, tmp_path):
    body = f"""%result = graph.define "found" (%i < %places0) : tensor<?x{element}> {{
      %place = graph.read %places[%i] : tensor<?x{table}>
      %index = arith.index_cast %place : {table} to index
      %element = graph.read %x[%index{", 0" if row else ""}] : tensor<?{row}x{element}>
      graph.yield %element : {element}
    }}"""
    source, schedule = tmp_path / "graph.mlir", tmp_path / "graph.schedule"
    source.write_text(function({"places": f"?x{table}", "x": f"?{row}x{element}"}, body, f"?x{element}"))
    schedule.write_text(f"vectorize found.i {lanes}")
    places, x = tables(table), np.arange(300).astype(DTYPES[element]).reshape(100, 3)
    given = np.ascontiguousarray(x[:, : int(row[1:])] if row else x[:, 0])
    run = launch(source, [1], [places, given, np.zeros(len(places), x.dtype)], "--schedule", schedule)
    np.testing.assert_equal(run.buffers[2], x[np.where((places < 0) | (places > 99), 99, places), 0])
