"""Triton-language helpers that move whole row-major arrays, so that a test kernel shows only its subject."""

import triton
import triton.language as tl


@triton.jit
def offsets2(ROWS: tl.constexpr, COLS: tl.constexpr):
    return tl.arange(0, ROWS)[:, None] * COLS + tl.arange(0, COLS)[None, :]


@triton.jit
def offsets3(A: tl.constexpr, B: tl.constexpr, C: tl.constexpr):
    return offsets2(A, B)[:, :, None] * C + tl.arange(0, C)[None, None, :]


@triton.jit
def store_flat(to, tile):
    tl.store(to + tl.arange(0, tile.numel), tl.reshape(tile, tile.numel))


@triton.jit
def store_rows(to, tiles):
    """Stores a tuple of equally large tiles, one after the other."""
    for row in tl.static_range(len(tiles)):
        store_flat(to + row * tiles[row].numel, tiles[row])
