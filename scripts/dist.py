"""Lays out a release in a new folder, which needs only glibc wherever it is moved to. `make dist` packs it.

Usage: scripts/dist.py FOLDER, after `make build`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BINARIES = Path(os.environ.get("TEGULA_BIN", ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"))
PATCHELF = Path(sys.executable).with_name("patchelf")

# These belong to the machine's loader, and work only with it.
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so")
EXAMPLES = ["*.mlir", "graph/*", "tunable/*", "c/*"]
# Where each shell looks, under `share`.
COMPLETIONS = {
    "bash": "bash-completion/completions/{}",
    "zsh": "zsh/site-functions/_{}",
    "fish": "fish/vendor_completions.d/{}.fish",
}


def output(*command: str | Path) -> str:
    """Gives what a command prints. If it fails, it has said why, and so this program just ends."""
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout


def new_file(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def add_programs(folder: Path) -> set[Path]:
    """Copies the programs and their shared libraries, and gives the libraries' originals."""
    libraries: set[Path] = set()
    for name in ("tegula", "tegula-opt", "tegula-backend"):
        program = new_file(folder / "bin" / name)
        output("strip", "-o", program, BINARIES / name)
        found = map(Path, re.findall(r"=> (/.*) \(0x", output("ldd", BINARIES / name)))
        libraries.update(library for library in found if not GLIBC.match(library.name))
        # Unlike a RUNPATH, an RPATH also serves what those libraries need in turn.
        output(PATCHELF, "--force-rpath", "--set-rpath", "$ORIGIN/../lib/tegula", program)
    for library in libraries:
        shutil.copyfile(library, new_file(folder / "lib/tegula" / library.name))
    return libraries


def add_completions(folder: Path) -> None:
    for program, request in (("tegula", "completions"), ("tegula-opt", "--completions")):
        for shell, place in COMPLETIONS.items():
            script = output(folder / "bin" / program, request, shell)
            new_file(folder / "share" / place.format(program)).write_text(script)


def add_documents(folder: Path) -> None:
    for file in (*ROOT.glob("LICENSE-*"), ROOT / "README.md"):
        shutil.copyfile(file, new_file(folder / file.name))
    shutil.copytree(ROOT / "docs", folder / "docs")
    for file in (file for pattern in EXAMPLES for file in ROOT.glob(f"examples/{pattern}")):
        shutil.copyfile(file, new_file(folder / file.relative_to(ROOT)))


def add_licences_of_crates(folder: Path) -> None:
    """A crate that ships no text of its licence is still in the list, with the licence's name and its authors."""
    manifest = ("--locked", "--manifest-path", str(ROOT / "Cargo.toml"))
    tree = output("cargo", "tree", *manifest, "--package=tegula", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = set(re.findall(r"(?m)^(\S+) v(\S+)", tree))
    metadata = json.loads(output("cargo", "metadata", *manifest, "--format-version=1", "--filter-platform=host-tuple"))
    lines = []
    for crate in metadata["packages"]:
        if crate["source"] and (crate["name"], crate["version"]) in linked:
            name = f"{crate['name']}-{crate['version']}"
            lines.append("\t".join([name, crate["license"] or "", ", ".join(crate["authors"])]) + "\n")
            for file in Path(crate["manifest_path"]).parent.iterdir():
                if file.is_file() and re.match("(UN)?LICEN[CS]E|COPY|NOTICE", file.name, re.IGNORECASE):
                    shutil.copyfile(file, new_file(folder / name / file.name))
    new_file(folder / "crates.tsv").write_text("".join(lines))


def add_licences_of_libraries(folder: Path, libraries: set[Path]) -> None:
    """Copies Debian's statement for each library, with the standard texts that it points to."""
    for library in sorted(libraries):
        statement = Path("/usr/share/doc", debian_package(library), "copyright")
        if not statement.is_file():
            print(f"warning: add the licence of {library} before you publish this release", file=sys.stderr)
            continue
        shutil.copyfile(statement, new_file(folder / statement.parent.name / "copyright"))
        for text in map(Path, re.findall(r"/usr/share/common-licenses/[\w.-]*\w", statement.read_text())):
            if text.is_file():
                shutil.copyfile(text, new_file(folder / "common-licenses" / text.name))


def debian_package(file: Path) -> str:
    """The package that a file came in, or nothing. dpkg knows a file by only one of its paths."""
    if not shutil.which("dpkg-query"):
        return ""
    command = ["dpkg-query", "--search", str(file), str(file.resolve())]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.partition(":")[0]


def main() -> None:
    if len(sys.argv) != 2 or os.path.lexists(sys.argv[1]):
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    documents = folder / "share/doc/tegula"
    shared = add_programs(folder)
    static = Path(os.environ.get("MLIR_SYS_220_PREFIX", "/usr/lib/llvm-22"), "lib")
    add_completions(folder)
    add_documents(documents)
    add_licences_of_crates(documents / "licences")
    add_licences_of_libraries(documents / "licences", shared | {static / "libLLVMCore.a", static / "libMLIRIR.a"})


if __name__ == "__main__":
    main()
