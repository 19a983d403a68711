"""Fills `corpus/` with small inputs for each target, cut from the project's tests, examples and docs."""

import hashlib
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

FUZZ = Path(__file__).resolve().parent
ROOT = FUZZ.parent
# A mutation of a long input is slow to try, and seldom leaves it valid.
LONGEST = 2048

PTX_KERNEL = """.version 8.5 .target sm_90a .address_size 64
.shared .align 128 .b32 tile[1024];
.entry test(.param .u64 out) {
.reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %t, %b, %slot, %r<16>; .reg .b64 %out, %own, %d<8>;
BODY
}"""
SOLVER = """{"method": {"kind": "krylov", "variant": "gmres", "restart": 5, "preconditioner": {"method": {
"kind": "multigrid", "coarsening": {"kind": "classical", "selector": "pmis"}, "sweeps": [1, 1], "cycle": "v",
"smoother": {"method": {"kind": "chebyshev", "bounds": [0.1, 2]}}, "coarse_solver": {"method": {"kind": "dense_lu"}}}}},
"iterations": 9, "stop": {"norm": "l2", "absolute": 1e-9}}"""


def files(*patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def texts(*patterns: str) -> list[str]:
    return [path.read_text(errors="replace") for path in files(*patterns)]


def strings(*patterns: str) -> Iterator[str]:
    """The string literals in files of Rust."""
    for text in texts(*patterns):
        for raw, plain in re.findall(r'r#"(.*?)"#|"((?:[^"\\]|\\.)*)"', text, re.DOTALL):
            yield raw or re.sub(r"\\\n\s*", "", plain).replace("\\n", "\n").replace('\\"', '"')


def pieces(texts: Iterable[str]) -> Iterator[str]:
    """Each file, each part of one between markers, and each top-level op, without comments."""
    for text in texts:
        for part in [text, *text.split("// -----"), *re.split(r"(?<=\n})\n", text)]:
            yield re.sub(r"(?m)^\s*(//.*)?\n", "", part).strip()


def examples(*patterns: str) -> list[str]:
    return [block for text in texts(*patterns) for block in re.findall(r"```mlir\n(.*?)```", text, re.DOTALL)]


def ir() -> Iterator[str]:
    yield from pieces(texts("test/lit/**/*.mlir", "examples/**/*.mlir") + examples("docs/**/*.md"))
    for literal in strings("ir/tests/*.rs"):
        yield from (literal, f'"test.op"() {{a = {literal}}} : () -> ()')


def ttir() -> Iterator[str]:
    return (piece for piece in pieces(texts("test/lit/**/*.ttir", "test/lit/**/*.mlir")) if "tt.func" in piece)


def rules() -> Iterator[str]:
    for text in texts("passes/src/egraph/rules/*.rules", "test/lit/**/*.rules"):
        yield from (line for line in text.splitlines() if not line.startswith(("#", "//")))
    yield from strings("passes/src/egraph/rule/tests/*.rs")


def schedule() -> Iterator[str]:
    yield from texts("examples/**/*.schedule", "benches/**/*.schedule")
    yield from strings("passes/loops/src/schedule/tests.rs")
    for text in texts("test/lit/**/*.mlir"):
        yield from re.findall(r"(?:-p|--pass-pipeline)[ =]'(.*?)'", text)
        yield from (f"{name}{{{options}}}" for name, options in re.findall(r"--([\w-]+)='(.*?)'", text))


def ptx() -> Iterator[str]:
    yield from texts("tools/tests/**/*.ptx")
    for literal in strings("runtime/sim/tests/*/*.rs"):
        bodies = re.findall(r"(.*) => ", literal) or [literal.removesuffix(";")] * (";" in literal)
        yield from (body if ".version" in body else PTX_KERNEL.replace("BODY", f"{body};") for body in bodies)
    for path in files("tools/tests/**/*.bundle"):
        records = re.findall(rb"// tegula[ -~]*\n", path.read_bytes())
        yield from (record.decode() + PTX_KERNEL.replace("BODY", "ret;") for record in records)


def bundle() -> Iterator[bytes]:
    """Manifests, with code that is cut to a byte and the weights that they list."""
    for path in files("tools/tests/**/*.bundle"):
        data = path.read_bytes()
        (length,) = struct.unpack_from("<Q", data, 24)
        manifest, count = re.subn(rb'"bytes":\d+,"code"', b'"bytes":1,"code"', data[32 : 32 + length])
        end = 32 + len(manifest) + count
        for weight in re.findall(rb"\d+", b"".join(re.findall(rb'"weights":\[.*?\]', manifest))):
            end += -end % 64 + int(weight)
        yield from (data[:64], manifest + b"\0" + b"x" * (end - 32 - len(manifest)))


def service() -> Iterator[bytes]:
    def counted(content: bytes) -> bytes:
        return struct.pack("<Q", len(content)) + content

    yield b"\x7fTEGULA\n" + counted(counted(b"0.1.0 (protocol 2)"))
    for target in (b"\0" + counted(b"x86-64") * 3 + b"\0", b"\1" + struct.pack("<I", 90)):
        yield b"\0" + counted(b"module {}") + target + b"\2\1" + counted(b"main")
    entry = b"\1\1" + counted(b"a.mlir") + struct.pack("<II", 3, 7) + counted(b"odd")
    yield b"\1\1" + counted(b"code") + struct.pack("<Q", 2) + entry * 2


def solver() -> Iterator[str]:
    yield SOLVER
    for literal in strings("libraries/amg/src/amgx/tests.rs"):
        if "=" in literal or literal.startswith("{"):
            yield from (literal, f"config_version=2, solver(s)=AMG, {literal}")


def arrays() -> Iterator[str | bytes]:
    for code, order in (("<f4", False), (">i2", True), ("|b1", True)):
        header = f"{{'descr': '{code}', 'fortran_order': {order}, 'shape': (2, 3), }}\n".encode()
        yield b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(24)
    for literal in strings("libraries/amg/src/market/tests.rs"):
        for banner in ("coordinate real general", "coordinate pattern symmetric", "array real skew-symmetric"):
            yield f"%%MatrixMarket matrix {banner}\n{literal.replace('{GENERAL}', '')}"


def main() -> None:
    targets: list[Callable[[], Iterable[str | bytes]]] = [
        ir,
        ttir,
        rules,
        schedule,
        ptx,
        bundle,
        service,
        solver,
        arrays,
    ]
    for target in targets:
        folder = FUZZ / "corpus" / target.__name__
        folder.mkdir(parents=True, exist_ok=True)
        seeds = {seed.encode() if isinstance(seed, str) else seed for seed in target()}
        seeds = {seed for seed in seeds if target is bundle or len(seed) <= LONGEST}
        for seed in seeds:
            (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
        print(f"{target.__name__}: {len(seeds)} seeds")


if __name__ == "__main__":
    main()
