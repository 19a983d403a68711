#!/usr/bin/env bash
# Installs what building and testing Tegula need and this machine lacks, and says what.
# --wheel, --test and --bench add what those targets of the Makefile need: the Python packages listed at the end, and
# for the tests the programs of `install_test_programs`.
# --check installs nothing: it fails if the package cannot be built, and says what to do.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly MLIR_PACKAGES=(libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools libpolly-22-dev libclang-22-dev
    clang-22 libzstd-dev zlib1g-dev libxml2-dev g++)
readonly DEBIAN_PREFIX=/usr/lib/llvm-22
readonly prefix=${MLIR_SYS_220_PREFIX:-$DEBIAN_PREFIX}

say() { echo "setup: $*" >&2; }

fail() {
    say "$@"
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        fail "there is no sudo; run this as root, and try again: $*"
    fi
}

apt_install() { as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"; }

has_apt() { command -v apt-get >/dev/null; }

has_mlir() {
    [[ $("$prefix/bin/llvm-config" --version 2>/dev/null) == 22.* && -e $("$prefix/bin/llvm-config" --includedir)/mlir-c ]]
}

# Debian 12 has LLVM 22 in its security archive. A release that does not gets the LLVM project's own packages.
add_llvm_source() {
    local codename key=/etc/apt/keyrings/apt.llvm.org.asc list=/etc/apt/sources.list.d/llvm-22.list
    codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    say "no apt source offers MLIR 22; adding apt.llvm.org in $list"
    apt_install ca-certificates curl
    as_root curl -fsSL --create-dirs -o "$key" https://apt.llvm.org/llvm-snapshot.gpg.key
    echo "deb [signed-by=$key] https://apt.llvm.org/$codename/ llvm-toolchain-$codename-22 main" |
        as_root tee "$list" >/dev/null
    as_root apt-get update -qq
}

# Adds Debian's packages for MLIR that are not installed to the caller's `missing`.
find_missing_mlir() {
    local package
    if [[ $prefix == "$DEBIAN_PREFIX" ]] && has_apt; then
        for package in "${MLIR_PACKAGES[@]}"; do
            [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
        done
    elif ! has_mlir; then
        fail "there is no MLIR 22 in $prefix. Install LLVM and MLIR 22 with their headers and static libraries," \
            "libclang, zstd and a C++ compiler, and set MLIR_SYS_220_PREFIX to the folder that holds bin/llvm-config."
    fi
}

check_system_packages() {
    local missing=()
    [[ $(uname) == Linux ]] || fail "Tegula runs on Linux only"
    find_missing_mlir
    ((${#missing[@]} == 0)) || fail "building Tegula needs MLIR 22. Run \`sudo apt-get install ${missing[*]}\`" \
        "(from https://apt.llvm.org if your release lacks them), or set MLIR_SYS_220_PREFIX to an MLIR 22 of your own."
}

install_system_packages() {
    local missing=()
    find_missing_mlir
    if ! python3 -c 'import ensurepip, venv' 2>/dev/null; then
        has_apt || fail "install Python 3 with its venv module"
        missing+=(python3-venv)
    fi
    ((${#missing[@]})) || return 0

    say "installing with apt: ${missing[*]}"
    as_root apt-get update -qq || say "some apt sources could not be read; going on with the others"
    apt-cache show "${missing[@]:0:1}" >/dev/null 2>&1 || add_llvm_source
    apt_install "${missing[@]}"
}

# A browser for the page that `tegula explore` writes, shells for the completions, and a way to run code for AArch64.
install_test_programs() {
    local missing=()
    command -v "${CHROMIUM:-chromium}" >/dev/null || missing+=(chromium)
    command -v zsh >/dev/null || missing+=(zsh)
    command -v fish >/dev/null || missing+=(fish)
    command -v qemu-aarch64 >/dev/null || missing+=(qemu-user)
    command -v aarch64-linux-gnu-gcc >/dev/null || missing+=(gcc-aarch64-linux-gnu)
    [[ $(uname -m) == aarch64 || -e /usr/aarch64-linux-gnu/include/stdio.h ]] || missing+=(libc6-dev-arm64-cross)
    ((${#missing[@]})) || return 0

    has_apt || fail "install what Debian calls ${missing[*]}. CHROMIUM may name a browser that is not on PATH"
    say "installing with apt: ${missing[*]}"
    as_root apt-get update -qq || say "some apt sources could not be read; going on with the others"
    apt_install "${missing[@]}"
}

install_python_packages() {
    local wanted=(numpy ruff mypy "$@") missing=() package program
    [[ -n ${PTXAS:-} ]] || wanted+=(nvidia-cuda-nvcc-cu12)
    if [[ ! -x .venv/bin/pip ]]; then
        say "making a Python environment in .venv"
        python3 -m venv .venv
    fi
    for package in "${wanted[@]}"; do
        local name=${package%%==*}
        compgen -G ".venv/lib/python*/site-packages/${name//-/_}-*.dist-info" >/dev/null || missing+=("$package")
    done
    if ((${#missing[@]})); then
        say "installing into .venv with pip: ${missing[*]}"
        .venv/bin/pip install --quiet --disable-pip-version-check "${missing[@]}"
    fi
    [[ -n ${PTXAS:-} ]] || ln -sfr .venv/lib/python*/site-packages/nvidia/cuda_nvcc/bin/ptxas .venv/bin/ptxas
    for program in .venv/lib/python*/site-packages/nvidia/*/bin/nvdisasm; do
        [[ ! -e $program ]] || ln -sfr "$program" .venv/bin/nvdisasm
    done
}

readonly WHEEL=(maturin auditwheel patchelf)
readonly PEERS=(torch transformers "triton==3.9.*")
readonly STEM=(h5py hdf5plugin pillow tqdm)
readonly AMG=(scipy matplotlib pyamg fipy)
readonly TEST=(pytest mpmath ml_dtypes pandas ipykernel expecttest "liger-kernel==0.8.*"
    nvidia-cuda-nvdisasm zarr ncempy dask distributed)
case ${1:-} in
    "" | --check) extras=() ;;
    --wheel) extras=("${WHEEL[@]}") ;;
    --test) extras=("${WHEEL[@]}" "${PEERS[@]}" "${STEM[@]}" "${AMG[@]}" "${TEST[@]}") ;;
    --bench) extras=("${WHEEL[@]}" "${PEERS[@]}" "${STEM[@]}" "${AMG[@]}" "halide==21.*") ;;
    *) fail "usage: scripts/setup.sh [--check|--wheel|--test|--bench]" ;;
esac
command -v cargo >/dev/null || fail "building Tegula needs Rust. Install it first: https://rustup.rs"
if [[ ${1:-} == --check ]]; then
    check_system_packages
    exit
fi
install_system_packages
[[ ${1:-} != --test ]] || install_test_programs
install_python_packages "${extras[@]}"
