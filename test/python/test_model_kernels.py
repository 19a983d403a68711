"""Kernels in the styles of real models, which use many parts of the language at once."""

import numpy as np
import pytest
from scipy import special

import tegula
import tegula.language as tl
from tegula.language.extra import libdevice


def halves(rng, *shape):
    return rng.standard_normal(shape).astype(np.float16)


def assert_close(got, want, tolerance):
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


# Attention


@tegula.jit
def rows_of(base, rows, n, D: tl.constexpr):
    return base + (tl.program_id(1).to(tl.int64) * n + rows[:, None]) * D + tl.arange(0, D), rows[:, None] < n


@tegula.jit
def dropout_scale(rows, columns, n, p, seed):
    cells = (tl.program_id(1) * n + rows[:, None]).to(tl.int64) * n + columns[None, :]
    return tl.where(tl.rand(seed, cells) >= p, 1 / (1 - p), 0.0)


@tegula.jit
def attend(q, k, v, out, totals, n, scale, p, seed, D: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    query = tl.load(*rows_of(q, rows, n, D))
    top, total = tl.full([BLOCK], -float("inf"), tl.float32), tl.zeros([BLOCK], tl.float32)
    mixed = tl.zeros([BLOCK, D], tl.float32)
    for start in range(0, min(n, (tl.program_id(0) + 1) * BLOCK), BLOCK):
        columns = start + tl.arange(0, BLOCK)
        scores = tl.dot(query, tl.load(*rows_of(k, columns, n, D)).T) * (scale * 1.44269504)
        scores = tl.where(rows[:, None] >= columns, scores, -float("inf"))
        new_top = tl.maximum(top, scores.max(1))
        weights, decay = tl.math.exp2(scores - new_top[:, None]), tl.math.exp2(top - new_top)
        top, total = new_top, total * decay + weights.sum(1)
        weights *= dropout_scale(rows, columns, n, p, seed)
        mixed = tl.dot(weights.to(query.dtype), tl.load(*rows_of(v, columns, n, D)), mixed * decay[:, None])
    pointers, mask = rows_of(out, rows, n, D)
    tl.store(pointers, mixed / total[:, None], mask)
    tl.store(totals + tl.program_id(1) * n + rows, top + tl.log2(total), rows < n)


@tegula.jit
def attend_backward(inputs, gradients, totals, n, scale, p, seed, D: tl.constexpr, BLOCK: tl.constexpr):
    (q, k, v, out, d_out), (d_q, d_k, d_v) = inputs, gradients
    columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    key, value = tl.load(*rows_of(k, columns, n, D)), tl.load(*rows_of(v, columns, n, D))
    d_key = d_value = tl.zeros([BLOCK, D], tl.float32)
    for block in tl.range(tl.program_id(0), tl.cdiv(n, BLOCK), num_stages=2):
        rows = block * BLOCK + tl.arange(0, BLOCK)
        query, d_mixed = tl.load(*rows_of(q, rows, n, D)), tl.load(*rows_of(d_out, rows, n, D))
        total = tl.load(totals + tl.program_id(1) * n + rows, rows < n, float("inf"))
        weights = tl.exp2(tl.dot(query, key.T) * (scale * 1.44269504) - total[:, None])
        weights, kept = tl.where(rows[:, None] >= columns, weights, 0), dropout_scale(rows, columns, n, p, seed)
        d_value += tl.dot(tl.trans((weights * kept).to(tl.float16)), d_mixed)
        mean = tl.sum(tl.load(*rows_of(out, rows, n, D)).to(tl.float32) * d_mixed, 1, keep_dims=True)
        d_scores = (weights * (tl.dot(d_mixed, value.T) * kept - mean) * scale).to(tl.float16)
        d_key = tl.dot(d_scores.T, query, d_key)
        pointers, mask = rows_of(d_q, rows, n, D)
        tl.atomic_add(pointers, tl.dot(d_scores, key), mask, sem="relaxed")
    for base, tile in ((d_k, d_key), (d_v, d_value)):
        pointers, mask = rows_of(base, columns, n, D)
        tl.store(pointers, tile, mask)


@tegula.jit
def uniform(out, n, seed):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + at, tl.rand(seed, at), at < n)


@pytest.mark.parametrize("width, block", [(32, 32), (24, 20)])
def test_causal_attention_with_dropout(device, rng, width, block):
    heads, n, scale, p, seed = 2, 45, width**-0.5, 0.25, 2**40 + 7
    q, k, v, d_out = halves(rng, 4, heads, n, width)
    out, totals, gradients = np.zeros_like(q), np.zeros((heads, n), np.float32), np.zeros((3, *q.shape), np.float32)
    grid, draws = (tegula.cdiv(n, block), heads), np.zeros((heads, n, n), np.float32)
    attend[grid](q, k, v, out, totals, n, scale, p, seed, width, block)
    attend_backward[grid]((q, k, v, out, d_out), tuple(gradients), totals, n, scale, p, seed, width, block)
    uniform[(tegula.cdiv(draws.size, 256),)](draws, draws.size, seed)

    q, k, v, d_out = np.float64([q, k, v, d_out])
    weights, kept = special.softmax(np.where(np.tri(n), q @ k.mT * scale, -np.inf), -1), (draws >= p) / (1 - p)
    d_weights = d_out @ v.mT * kept
    d_scores = weights * (d_weights - (weights * d_weights).sum(-1, keepdims=True)) * scale
    assert_close(out, weights * kept @ v, 4e-3)
    assert_close(gradients, [d_scores @ k, d_scores.mT @ q, (weights * kept).mT @ d_out], 1e-2)


# Matrix products


@tegula.jit
def grouped_products(pool, offsets, sizes, groups, BLOCK: tl.constexpr):
    """Each program takes tiles in turn from a list of products, whose matrices are anywhere in `pool`."""
    tile, first = tl.program_id(0), 0
    for group in range(groups):
        m, n, k = [tl.load(sizes + 3 * group + each) for each in range(3)]
        a, b, c = [pool + tl.load(offsets + 3 * group + each) for each in range(3)]
        down, across = tl.cdiv(m, BLOCK), tl.cdiv(n, BLOCK)
        while tile >= first and tile < first + down * across:
            i, j = tl.swizzle2d((tile - first) // across, (tile - first) % across, down, across, 2)
            rows, columns = i * BLOCK + tl.arange(0, BLOCK)[:, None], j * BLOCK + tl.arange(0, BLOCK)[None, :]
            total = tl.zeros((BLOCK, BLOCK), tl.float32)
            for start in range(0, k, BLOCK):
                inner = start + tl.arange(0, BLOCK)
                left = tl.load(a + rows * k + inner, (rows < m) & (inner < k))
                total += tl.dot(left, tl.load(b + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n)))
            tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))
            tile += tl.num_programs(0)
        first += down * across


def test_persistent_grouped_products(device, rng):
    sizes = np.int32([[40, 33, 20], [5, 70, 16], [16, 16, 1]])
    ends = np.cumsum([[m * k, k * n, m * n] for m, n, k in sizes])
    pool = halves(rng, ends[-1])
    grouped_products[(3,)](pool, np.append(0, ends), sizes, len(sizes), 16)
    matrices = iter(np.split(np.float32(pool), ends))
    for (m, n, k), a, b, c in zip(sizes, matrices, matrices, matrices, strict=False):
        assert_close(c.reshape(m, n), a.reshape(m, k) @ b.reshape(k, n), 2e-3)


@tegula.jit
def quantised_product(x, packed, scales, out, k, M: tl.constexpr, N: tl.constexpr, GROUP: tl.constexpr):
    """The weights have four bits each, and a scale for each group of inputs."""
    rows, columns = tl.arange(0, M)[:, None], tl.arange(0, N)[:, None]
    total = tl.zeros((M, N), tl.float32)
    for group in range(k // GROUP):
        pairs = tl.load(packed + columns * (k // 2) + group * (GROUP // 2) + tl.arange(0, GROUP // 2))
        levels = tl.interleave(pairs & 0xF, pairs >> 4).to(tl.int8) - 8
        weights = levels.to(tl.float16) * tl.load(scales + columns * (k // GROUP) + group)
        total = tl.dot(tl.load(x + rows * k + group * GROUP + tl.arange(0, GROUP)), weights.T, total)
    tl.store(out + rows * N + columns.T, 0.5 * total * (1 + libdevice.erf(total * 0.5**0.5)))


def test_quantised_product(device, rng):
    x, scales, levels = halves(rng, 16, 96), halves(rng, 24, 3) / 8, rng.integers(0, 16, (24, 96), np.uint8)
    out = np.zeros((16, 24), np.float32)
    quantised_product[(1,)](x, levels[:, ::2] | levels[:, 1::2] << 4, scales, out, 96, 16, 24, 32)
    product = np.float64(x) @ ((np.float16(levels) - 8) * scales.repeat(32, 1)).T
    assert_close(out, product * special.ndtr(product), 1e-4)


# Routing and statistics


@tegula.jit
def route(logits, gates, experts, slots, counts, n, E: tl.constexpr, K: tl.constexpr, BLOCK: tl.constexpr):
    """Picks each token's best experts by sorting scores that carry their indices, and gives it a slot in each."""
    tokens = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    chances = tl.softmax(tl.load(logits + tokens * E + tl.arange(0, E), tokens < n), 1)
    best = tl.topk(chances.to(tl.uint32, bitcast=True).to(tl.uint64) << 32 | tl.arange(0, E), K)
    chosen, weights = best.to(tl.int32), (best >> 32).to(tl.uint32).to(tl.float32, bitcast=True)
    at = tokens * K + tl.arange(0, K)
    tl.store(gates + at, weights / weights.sum(1, keep_dims=True), tokens < n)
    tl.store(experts + at, chosen, tokens < n)
    hits = ((chosen[:, :, None] == tl.arange(0, E)) & (tokens[:, :, None] < n)).to(tl.int32).sum(1)
    starts = tl.atomic_add(counts + tl.arange(0, E), hits.sum(0))
    tl.store(slots + at, tl.gather(starts + hits.cumsum(0) - hits, chosen, 1), tokens < n)


@pytest.mark.parametrize("choices, k", [(64, 4), (12, 3)])
def test_routing_to_experts(device, rng, choices, k):
    logits, counts = rng.standard_normal((37, choices), np.float32), np.zeros(choices, np.int32)
    gates, (experts, slots) = np.zeros((37, k), np.float32), np.zeros((2, 37, k), np.int32)
    route[(3,)](logits, gates, experts, slots, counts, 37, choices, k, 16)
    np.testing.assert_array_equal(experts, np.argsort(-logits)[:, :k])
    assert_close(gates, special.softmax(np.take_along_axis(logits, experts, 1), 1), 1e-5)
    for expert, count in enumerate(counts):
        assert sorted(slots[experts == expert]) == list(range(count))


@tegula.jit
def merge_moments(count, mean, spread, other_count, other_mean, other_spread):
    total, gap = count + other_count, other_mean - mean
    share = tl.where(total == 0, 0, other_count / total)
    return total, mean + gap * share, spread + other_spread + gap * gap * count * share


@tegula.jit
def moments(x, out, n, BLOCK: tl.constexpr):
    state = (tl.zeros([BLOCK], tl.float32),) * 3
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        state = merge_moments(*state, (at < n).to(tl.float32), tl.load(x + tl.program_id(0) * n + at, at < n), 0)
    count, mean, spread = tl.reduce(state, 0, merge_moments)
    tl.store(out + 2 * tl.program_id(0) + tl.arange(0, 2), tl.join(mean, tl.rsqrt(spread / count)))


def test_welford_moments(device, rng):
    x, out = rng.standard_normal((3, 1000), np.float32) + 1000, np.zeros((3, 2), np.float32)
    moments[(3,)](x, out, 1000, 96)
    assert_close(out.T, [x.mean(1, np.float64), 1 / x.std(1, np.float64)], 1e-4)
