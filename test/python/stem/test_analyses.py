"""Each analysis against NumPy in `float64`, for every type of pixel and on each device."""

import math

import numpy as np
import pytest

import tegula
from tegula import stem
from tegula.stem import _run

TYPES = ["?", "u1", "i1", "u2", ">u2", ">i2", "u4", ">i4", "i8", ">u8", "f2", ">f2", "f4", ">f4", "f8", ">f8"]

on_each_device = pytest.mark.parametrize("where", ["cpu", "sim"])


def sample(rng, shape, dtype="u2"):
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        return rng.integers(info.min // 4, info.max, shape, dtype.newbyteorder("="), endpoint=True).astype(dtype)
    return (rng.random(shape) < 0.5 if dtype.kind == "b" else rng.normal(50, 100, shape)).astype(dtype)


def corrected(data, dark=0.0, gain=1.0, bad_pixels=None):
    frames = (data.astype(float) - dark) * gain
    for row, column in np.argwhere(bad_pixels) if bad_pixels is not None else ():
        near = slice(max(row - 1, 0), row + 2), slice(max(column - 1, 0), column + 2)
        good = frames[(..., *near)][..., ~bad_pixels[near]]
        frames[..., row, column] = good.mean(-1) if good.shape[-1] else 0
    return frames


def assert_close(got, want, tolerance=2e-6):
    assert got.shape == want.shape
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.nanmax(np.abs(want), initial=0))


def center_of_mass(frames):
    return np.einsum("...yx,cyx->c...", frames, np.indices(frames.shape[-2:])) / frames.sum((-2, -1))


def profiles(frames, center, width):
    rows, columns = np.indices(frames.shape[-2:])
    rings = (np.hypot(rows - center[0], columns - center[1]) / width).astype(int)
    empty = np.full(frames.shape[:-2], np.nan)
    means = [frames[..., rings == ring].mean(-1) if (rings == ring).any() else empty for ring in range(rings.max() + 1)]
    return np.stack(means, -1)


def binned(array, factors):
    sizes = [size // factor for size, factor in zip(array.shape, factors, strict=True)]
    array = array[tuple(slice(size * factor) for size, factor in zip(sizes, factors, strict=True))]
    return array.reshape([each for pair in zip(sizes, factors, strict=True) for each in pair]).sum(
        tuple(range(1, 2 * array.ndim, 2))
    )


def check_all(rng, data, where="cpu", **corrections):
    masks, frames, scan = (
        rng.normal(size=(2, *data.shape[-2:])),
        corrected(data, **corrections),
        tuple(range(data.ndim - 2)),
    )
    pairs = [
        (stem.VirtualImages(masks), np.einsum("...yx,myx->m...", frames, masks)),
        (stem.MeanPattern(), frames.mean(scan)),
        (stem.CenterOfMass(), center_of_mass(frames)),
        (stem.VariancePattern(), frames.var(scan)),
        (stem.RadialProfiles((3.2, -2), 1.5), profiles(frames, (3.2, -2), 1.5)),
        (stem.MaxPattern(), frames.max(scan)),
        (stem.Binning((2, 3)), binned(frames, (*(1 for _ in scan), 2, 3))),
        (stem.CorrectedFrames(), frames),
    ]
    results = stem.run(data, *(analysis for analysis, _ in pairs), device=where, **corrections)
    for result, (_, want) in zip(results, pairs, strict=True):
        assert_close(result, want)
    return results


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_of_pixel(rng, dtype):
    data = sample(rng, (3, 2, 9, 16), dtype)
    greatest = check_all(rng, data)[5]
    assert greatest.dtype == data.dtype.newbyteorder("=")
    assert np.array_equal(greatest, data.max((0, 1)))


@on_each_device
@pytest.mark.parametrize(("dtype", "shape"), [(">u2", (2, 2, 3, 9, 16)), ("f4", (5, 19, 23))])
@pytest.mark.parametrize("kinds", [(), ("dark", "gain"), ("dark", "gain", "bad_pixels")])
def test_corrections(rng, where, dtype, shape, kinds):
    bad = rng.random(shape[-2:]) < 0.1
    bad[:3, :3] = True
    images = {"dark": 10 * rng.random(shape[-2:]), "gain": rng.normal(1, 0.5, shape[-2:]), "bad_pixels": bad}
    check_all(rng, sample(rng, shape, dtype), where, **{kind: images[kind] for kind in kinds})


@pytest.mark.parametrize("frame", [(2, 3), (300, 70), (3, 700)])
def test_detectors_of_any_shape_in_several_parts(rng, monkeypatch, frame):
    monkeypatch.setattr(_run, "PART_BYTES", 3 * 2 * math.prod(frame))
    check_all(rng, sample(rng, (2, 7, *frame)))


def test_many_blocks_in_a_part(rng):
    check_all(rng, sample(rng, (70_001, 2, 3)))


@on_each_device
def test_masks_that_cover_little_or_nothing(rng, where):
    data, shape = sample(rng, (3, 40, 150)), (40, 150)
    for mask in (stem.disk(shape, (20, 75), 9), stem.disk(shape, (39, 149), 3), np.zeros(shape, bool)):
        assert np.array_equal(stem.virtual_images(data, mask, device=where), (data * mask).sum((1, 2)))
    mask = stem.disk(shape, (30, 140), 12)
    assert_close(stem.center_of_mass(data, mask, device=where), center_of_mass(corrected(data) * mask))


def test_more_masks_than_one_kernel_takes(rng):
    data, masks = sample(rng, (2, 3, 20, 21)), rng.random((19, 20, 21))
    assert_close(stem.virtual_images(data, masks), np.einsum("ijyx,myx->mij", data, masks))


def test_sums_of_counts_are_exact():
    data = np.full((2, 1030, 1024), 65535, np.uint16)
    data[1, ::3] = 65534
    assert np.array_equal(stem.virtual_images(data, np.ones((1030, 1024))), data.sum((1, 2)))
    assert np.array_equal(stem.bin(data, (1030, 1024))[:, 0, 0], data.sum((1, 2)))
    assert np.array_equal(stem.mean_pattern(np.full((100_000, 2, 3), 65535, np.uint16)), np.full((2, 3), 65535))


def test_floats_do_not_drift(rng):
    tenth = np.float32(0.1)
    assert_close(stem.mean_pattern(np.full((2_000_000, 1, 2), tenth)), np.full((1, 2), float(tenth)), 1e-12)
    assert_close(
        stem.virtual_images(np.full((1, 2048, 2048), tenth), np.ones((2048, 2048))), np.array([0.1 * 2**22]), 4e-6
    )
    data = 1e9 + rng.normal(size=(100_000, 1, 2))
    assert_close(stem.variance_pattern(data), data.var(0), 1e-6)


def test_nan_counts_only_where_it_is_used(rng):
    data, mask = sample(rng, (3, 9, 16), "f4"), np.ones((9, 16), bool)
    data[1, 4, 5], mask[4, 5] = np.nan, False
    assert_close(stem.virtual_images(data, mask), np.nansum(data * mask, (1, 2), float))
    assert np.isnan(stem.virtual_images(data, np.ones((9, 16)))).tolist() == [False, True, False]
    for pattern in stem.run(data, stem.MeanPattern(), stem.MaxPattern(), stem.VariancePattern()):
        assert np.array_equal(np.isnan(pattern), ~mask)
    check_all(rng, data, gain=np.where(mask, 2, np.nan), bad_pixels=~mask)


def test_an_empty_frame_has_no_center():
    data = np.zeros((3, 9, 16), np.int8)
    data[1, 2, 5], data[2, 0, :2] = 7, (1, -1)
    np.testing.assert_array_equal(stem.center_of_mass(data), [[np.nan, 2, np.nan], [np.nan, 5, np.nan]])


def test_an_empty_scan():
    data = np.zeros((0, 4, 9, 16), np.uint16)
    images, centers, rings, boxes = stem.run(
        data,
        stem.VirtualImages(np.ones((2, 9, 16))),
        stem.CenterOfMass(),
        stem.RadialProfiles(bins=3),
        stem.Binning(1, (1, 2)),
    )
    assert [each.shape for each in (images, centers, rings, boxes)] == [(2, 0, 4), (2, 0, 4), (0, 4, 3), (0, 2, 9, 16)]
    with pytest.raises(ValueError, match="has no frames, so it has no mean pattern"):
        stem.mean_pattern(data)


@pytest.mark.parametrize("frames", [1, 5, 23, 1000])
def test_bins_of_the_scan_lie_across_parts(rng, monkeypatch, frames):
    monkeypatch.setattr(_run, "PART_BYTES", frames * 2 * 9 * 16)
    data = sample(rng, (2, 7, 11, 9, 16))
    assert np.array_equal(stem.bin(data, (2, 3), 3), binned(data, (1, 3, 3, 2, 3)))
    assert np.array_equal(stem.bin(data, (2, 3), (2, 1, 4)), binned(data, (2, 1, 4, 2, 3)))


@on_each_device
def test_a_function_of_a_frame(rng, where):
    data, weights = sample(rng, (2, 3, 9, 16)), rng.random((16, 2), np.float32)
    calls = []

    def features(frame):
        calls.append(frame.shape)
        return (tegula.log1p(frame) @ tegula.asarray(weights, device=where)).T

    got = stem.map_frames(data, features, gain=2, device=where)
    assert_close(got, (np.log1p(2.0 * data) @ weights).swapaxes(-1, -2), 1e-5)
    assert calls == [(9, 16)]
    brightest, same, total = stem.run(
        data, stem.PerFrame(tegula.argmax), stem.PerFrame(lambda frame: frame), stem.MeanPattern(), device=where
    )
    assert np.array_equal(brightest, data.reshape(2, 3, -1).argmax(-1))
    assert np.array_equal(same, data)
    assert_close(total, data.mean((0, 1)))


def test_several_analyses_read_each_frame_once(rng, monkeypatch):
    monkeypatch.setattr(_run, "PART_BYTES", 4 * 2 * 9 * 16)
    data, reads, done = sample(rng, (5, 3, 9, 16)), np.zeros((5, 3), int), []

    class Counted:
        shape, dtype = data.shape, data.dtype

        def __getitem__(self, index):
            reads[index[:2]] += 1
            return data[index]

    mean, centers = stem.run(Counted(), stem.MeanPattern(), stem.CenterOfMass(), progress=done.append)
    assert (reads == 1).all()
    assert len(done) > 1
    assert sum(done) == 15
    assert_close(mean, data.mean((0, 1)))
    assert_close(centers, center_of_mass(corrected(data)))


def test_frames_between_headers(rng, tmp_path):
    data = sample(rng, (2, 3, 128, 128), "<f4")
    np.concatenate([data, np.full((2, 3, 2, 128), np.nan, "<f4")], 2).tofile(tmp_path / "scan_x3_y2.raw")
    dataset = stem.open(tmp_path / "scan_x3_y2.raw")
    centers, greatest, rings = stem.run(dataset, stem.CenterOfMass(), stem.MaxPattern(), stem.RadialProfiles((1, 2), 9))
    assert_close(centers, center_of_mass(corrected(data)))
    assert np.array_equal(greatest, data.max((0, 1)))
    assert_close(rings, profiles(corrected(data), (1, 2), 9))


def test_no_schedule_gives_the_same(rng):
    with _run.scheduled("none"):
        check_all(rng, sample(rng, (3, 2, 9, 16)))


DATA = np.ones((2, 3, 4, 5), np.uint8)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: stem.virtual_images(DATA, np.ones((5, 4))), ValueError, r"shape \(5, 4\), but a frame has \(4, 5\)"),
        (lambda: stem.virtual_images(DATA, np.ones((0, 4, 5))), ValueError, "at least one mask"),
        (lambda: stem.virtual_images(DATA, np.full((4, 5), np.inf)), ValueError, "not finite"),
        (lambda: stem.virtual_images(DATA, np.ones((4, 5), complex)), TypeError, "real numbers"),
        (lambda: stem.mean_pattern(DATA, gain=np.full((4, 5), np.nan)), ValueError, r"not finite at \(0, 0\)"),
        (lambda: stem.mean_pattern(DATA, bad_pixels=[(1, 2)]), ValueError, "image of bad pixels has the shape"),
        (lambda: stem.mean_pattern(DATA, device="gpu"), ValueError, "no device `gpu`"),
        (lambda: stem.mean_pattern(DATA, client="cluster"), TypeError, "must be a `distributed.Client`"),
        (lambda: stem.run(DATA, stem.MeanPattern), TypeError, "is not an analysis"),
        (lambda: stem.bin(DATA, 5), ValueError, "4 by 5 cannot be binned by 5 by 5"),
        (lambda: stem.bin(DATA, 1.5), TypeError, "must be an integer"),
        (lambda: stem.bin(DATA, scan=3), ValueError, r"scan of \(2, 3\) cannot be binned by \(3, 3\)"),
        (lambda: stem.radial_profiles(DATA, width=0), ValueError, "must be above 0"),
        (lambda: stem.radial_profiles(DATA, width=1e-9), ValueError, r"from 1 to 2\^20 bins"),
        (lambda: stem.map_frames(DATA, lambda frame: 1), TypeError, "must return one tensor"),
        (lambda: stem.map_frames(DATA, lambda frame: 1 / 0), ZeroDivisionError, "division"),
    ],
)
def test_refusals(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
