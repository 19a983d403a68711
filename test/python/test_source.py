"""Where a kernel's source may be, and how it may be written."""

import importlib
import linecache
import subprocess
import sys

import numpy as np
import pytest

import tegula
from tegula.errors import CompilationError

KERNEL = '''\
import tegula
import tegula.language as tl

@tegula.jit(
    debug=False,
)
def kernel(out, N: tl.constexpr):
    """A docstring,
with a line at the margin."""
# A comment at the margin.
    größe = tl.sum(tl.arange(
0, N))

    tl.store(out, größe + \\
1)
after = "this is not part of it"
'''


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes a module into a folder with an awkward name, and imports it or reloads it."""
    folder = tmp_path / "a földer"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("TEGULA_DEVICE", "interp")

    def load(text, encoding="utf-8"):
        (folder / "written.py").write_bytes(text.encode(encoding))
        importlib.invalidate_caches()
        sys.modules.pop("written", None)
        return importlib.import_module("written")

    yield load
    sys.modules.pop("written", None)


def edit(module, text):
    with open(module.__file__, "w", encoding="utf-8") as file:
        file.write(text)
    linecache.checkcache()


def result(kernel):
    out = np.zeros(1, np.int32)
    kernel[(1,)](out, 4)
    return out[0]


def nested(text):
    indented = "".join(line if line[:1] in "w#01" else "        " + line for line in text.splitlines(keepends=True))
    return f"def make():\n    if True:\n{indented}    return kernel\nkernel = make()\n"


VARIANTS = {
    "plain": (KERNEL, "utf-8"),
    "crlf": (KERNEL.replace("\n", "\r\n"), "utf-8"),
    "bom": (KERNEL, "utf-8-sig"),
    "tabs": (KERNEL.replace("    ", "\t"), "utf-8"),
    "latin-1": ("# coding: latin-1\n" + KERNEL, "latin-1"),
    "form feed": (KERNEL.replace("\n@", "\n\f\n\f@"), "utf-8"),
    "no last newline": (KERNEL[: KERNEL.index("\nafter")], "utf-8"),
    "future annotations": ("from __future__ import annotations\n" + KERNEL, "utf-8"),
    "nested": (nested(KERNEL), "utf-8"),
    "nested with tabs": (nested(KERNEL).replace("    ", "\t"), "utf-8"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_way_that_a_file_is_written_changes_nothing(load, variant):
    text, encoding = VARIANTS[variant]
    assert result(load(text, encoding).kernel) == 7
    with pytest.raises(CompilationError, match="did you mean `größe`") as caught:
        result(load(text.replace("größe + ", "größe + größer + "), encoding).kernel)
    *_, line, caret = (line for line in str(caught.value).splitlines() if "größer +" in line or "^" in line)
    assert line[caret.index("^") :].startswith("größer + ")


def test_a_file_that_is_edited_after_its_import(load):
    module = load(KERNEL)
    edit(module, KERNEL.replace("\n1)", "\n1000)"))
    assert result(module.kernel) == 7
    assert result(importlib.reload(module).kernel) == 1006

    module = load(KERNEL.replace("tl.sum", "tl.summ"))
    edit(module, "# Nothing is left.\n" * 30)
    with pytest.raises(CompilationError, match=r"größe = tl\.summ"):
        result(module.kernel)


def test_a_file_that_is_edited_before_its_kernel_is_decorated(load):
    module = load(nested(KERNEL))
    edit(module, nested(KERNEL.replace("größe + ", "größe  - ")))
    with pytest.raises(CompilationError, match="has changed since Python read `kernel`"):
        module.make()


def test_the_cell_of_a_notebook(monkeypatch):
    monkeypatch.setenv("TEGULA_DEVICE", "interp")
    name, namespace = "<ipython-input-3-0123abcd>", {"__name__": "__main__"}
    monkeypatch.setitem(linecache.cache, name, (len(KERNEL), None, KERNEL.splitlines(keepends=True), name))
    exec(compile(KERNEL, name, "exec"), namespace)  # noqa: S102
    assert result(namespace["kernel"]) == 7


def test_a_command_line(monkeypatch):
    monkeypatch.setenv("TEGULA_DEVICE", "interp")
    launch = "import numpy; out = numpy.zeros(1, int); kernel[(1,)](out, 4); print(out)"
    assert subprocess.check_output([sys.executable, "-c", KERNEL + launch], text=True) == "[7]\n"


def test_no_source():
    with pytest.raises(CompilationError, match="the source of `kernel` is not to be found"):
        exec(KERNEL, {})  # noqa: S102
    for wrong in (lambda x: x, print, 3):
        with pytest.raises(TypeError, match="defined with `def`"):
            tegula.jit(wrong)
