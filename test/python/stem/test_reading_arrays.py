"""Arrays as sources: their parts, their blocks, what a worker is sent, and reading ahead."""

import collections
import itertools
import math
import os
import pickle
import signal
import threading
import time
import weakref

import dask.array
import distributed
import h5py
import numpy as np
import pytest
import zarr

from tegula.stem._reading import Block, Source, as_source, read_ahead
from tegula.stem._reading import source as source_module

TYPES = [
    "?",
    "i1",
    "u1",
    *(order + kind for order in "<>" for kind in ("i2", "u2", "i4", "u8", "i8", "f2", "f4", "f8")),
]


def numbered(*shape, dtype="u4"):
    return np.arange(math.prod(shape)).reshape(shape).astype(dtype)


def check_block(block, expected):
    records, skip = block
    pixels = math.prod(expected.shape[-2:])
    assert records.flags.c_contiguous and records.flags.aligned
    assert type(records) is np.ndarray and records.dtype == expected.dtype
    np.testing.assert_array_equal(records[:, skip : skip + pixels], expected.reshape(-1, pixels))


def check(data, expected):
    """Parts of any size cover the scan once and have the right frames, both here and on a worker."""
    source = as_source(data)
    assert (*source.scan_shape, *source.frame_shape) == expected.shape
    for frames in (0, 3, 13, 1000):
        parts = source.parts(frames * source.frame_bytes)
        covered = np.zeros(source.scan_shape, int)
        for part, block in zip(parts, read_ahead(source, parts), strict=True):
            covered[part] += 1
            check_block(block, expected[part])
            sent, there = pickle.loads(pickle.dumps(source.for_worker(part)))
            check_block(sent.read(there), expected[part])
        assert (covered == 1).all()


def sent_bytes(data):
    """The size of what a worker is sent to read the whole scan."""
    source = as_source(data)
    return len(pickle.dumps(source.for_worker(tuple(slice(0, size) for size in source.scan_shape))))


class Counted:
    """A sliceable array that counts how often each of its chunks is touched."""

    def __init__(self, array, chunks):
        self.array, self.shape, self.dtype, self.chunks = array, array.shape, array.dtype, chunks
        self.touches = collections.Counter()

    def __getitem__(self, key):
        spans = (range(span.start // n, -(-span.stop // n)) for span, n in zip(key, self.chunks, strict=True))
        self.touches.update(itertools.product(*spans))
        return self.array[key]


@pytest.mark.parametrize("dtype", TYPES)
def test_types_and_byte_orders_are_kept(dtype):
    data = numbered(2, 3, 4, 5, dtype=dtype)
    check(data, data)


@pytest.mark.parametrize("shape", [(7,), (1, 1), (5, 4), (2, 3, 4), (0,), (0, 3), (3, 0)])
def test_scans(shape):
    data = numbered(*shape, 2, 3)
    check(data, data)


VIEWS = {
    "whole": lambda x: x,
    "rows": lambda x: x[2:5],
    "stepped": lambda x: x[::2, 1::3],
    "reversed": lambda x: x[::-1, :, ::-1],
    "cropped": lambda x: x[..., 1:3, 2:],
    "transposed": lambda x: x.T,
    "bytes": lambda x: np.asarray(x)[1:].view("u1"),
    "repeated": lambda x: np.broadcast_to(x[1, 1], x.shape),
    "copied": lambda x: x[1:] + 1,
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views(view):
    data = numbered(6, 5, 4, 7)
    check(view(data), view(data))


def test_only_what_must_be_is_copied():
    data = numbered(6, 5, 4, 8)
    part = (slice(2, 4), slice(0, 5))
    assert as_source(data).is_resident
    assert np.shares_memory(as_source(data).read(part).records, data)
    assert not as_source(data[..., ::2]).is_resident
    assert as_source(data[..., ::2]).read(part).records.base.size == 2 * 5 * 4 * 4
    assert len(pickle.dumps(as_source(data).for_worker(part))) < data.nbytes / 2


def test_unaligned_array():
    data = np.frombuffer(b"x" + numbered(3, 2, 2, 2).tobytes(), "u4", offset=1).reshape(3, 2, 2, 2)
    check(data, numbered(3, 2, 2, 2))


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (np.zeros((2, 2, 2), "c8"), TypeError, "the type complex64, but must be bool, an integer"),
        (np.zeros((2, 2, 2), "O"), TypeError, "the type object"),
        (np.zeros((2, 2, 2), "g"), TypeError, "the type float128"),
        (np.zeros((2, 3)), ValueError, r"three or more, but has the shape \(2, 3\)"),
        (np.zeros((2, 0, 3)), ValueError, "frames have no pixels"),
        (np.ma.masked_equal(np.zeros((2, 2, 2)), 0), TypeError, "mask would be ignored"),
        ("scan.mib", TypeError, r"stem.open\('scan.mib'\)"),
        ([[[1]]], TypeError, "not a `list`"),
    ],
)
def test_refusals(data, error, message):
    with pytest.raises(error, match=message):
        as_source(data)


def test_parts_fill_the_budget():
    source = as_source(np.zeros((3, 5, 2, 2), "u1"))
    assert source.parts(4 * 11) == [(slice(0, 2), slice(0, 5)), (slice(2, 3), slice(0, 5))]
    assert source.parts(4 * 3)[:3] == [(slice(r, r + 1), slice(*c)) for r, c in [(0, (0, 3)), (0, (3, 5)), (1, (0, 3))]]


@pytest.mark.parametrize("chunks", [(1, 1, 4, 6), (2, 3, 2, 2), (4, 1, 1, 6), (7, 8, 1, 1), (3, 20, 4, 6)])
@pytest.mark.parametrize("frames", [1, 10, 30])
def test_each_chunk_is_read_once(chunks, frames):
    data = Counted(numbered(7, 8, 4, 6), chunks)
    source = as_source(data)
    for part in source.parts(frames * source.frame_bytes):
        check_block(source.read(part), data.array[part])
    assert list(data.touches.values()) == [1] * math.prod(-(-n // c) for n, c in zip(data.shape, chunks, strict=True))


def test_memory_wins_over_huge_chunks(monkeypatch):
    data = Counted(numbered(7, 8, 4, 6), (7, 8, 1, 1))
    source = as_source(data)
    monkeypatch.setattr(source_module, "LARGEST_PART", 20 * source.frame_bytes)
    assert [len(source.read(part).records) for part in source.parts(1)] == [16, 16, 16, 8]
    assert set(data.touches.values()) == {4}


@pytest.mark.parametrize("mode", ["r", "r+", "c"])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_memory_maps(tmp_path, mode, view):
    expected = numbered(6, 5, 4, 7, dtype=">u4")
    (tmp_path / "a b é").write_bytes(bytes(5000) + expected.tobytes())
    data = np.memmap(tmp_path / "a b é", ">u4", mode, 5000, expected.shape)
    if mode != "r":
        data[2:4] = expected[2:4] = 9
    check(view(data), view(expected))
    np.testing.assert_array_equal(data, expected)


def test_memory_map_is_named_only_while_its_file_is(tmp_path):
    expected = numbered(4, 4, 16, 16)
    np.save(tmp_path / "a.npy", expected)
    data = np.load(tmp_path / "a.npy", mmap_mode="r")
    assert max(sent_bytes(data), sent_bytes(data[::-1].T)) < 1000
    np.save(tmp_path / "b.npy", expected + 1)
    os.replace(tmp_path / "b.npy", tmp_path / "a.npy")
    check(data, expected)


@pytest.mark.parametrize("storage", [{}, {"chunks": (2, 2, 8, 16), "compression": "gzip"}], ids=["flat", "gzip"])
def test_h5py_datasets(tmp_path, monkeypatch, storage):
    expected = numbered(3, 4, 16, 16, dtype=">u2")
    monkeypatch.chdir(tmp_path)
    with h5py.File("a.h5", "w") as file:
        data = file.create_dataset("data", data=expected, **storage)
        monkeypatch.chdir("/")
        data[1] = expected[1] = 7
        check(data, expected)
        assert sent_bytes(data) < 1000
        (tmp_path / "a.h5").unlink()
        check(data, expected)
    with pytest.raises(ValueError, match="has been closed"):
        as_source(data)


def test_another_process_reads_a_dataset_that_is_open_for_writing(tmp_path, run_script):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        source = as_source(file.create_dataset("data", data=numbered(2, 2, 2, 2), compression="gzip"))
        (tmp_path / "sent").write_bytes(pickle.dumps(source.for_worker((slice(0, 2), slice(0, 2)))))
        script = "import pickle; source, part = pickle.load(open('sent', 'rb')); print(source.read(part).records.sum())"
        assert run_script(script).stdout == "120\n"


def test_zarr_arrays(tmp_path):
    expected = numbered(3, 4, 16, 16, dtype=">u2")
    on_disk = zarr.open_group(tmp_path / "a").create_array("in/side", data=expected, chunks=(2, 3, 8, 16))
    check(on_disk, expected)
    assert sent_bytes(on_disk) < 1000
    check(zarr.array(expected, chunks=(2, 3, 8, 16)), expected)


def test_dask_arrays():
    expected = numbered(7, 4, 2, 3)
    computed = []

    def record(chunk, block_id=None):
        computed.append(block_id)
        return chunk

    data = dask.array.from_array(expected, chunks=((1, 3, 2, 1), (3, 1), 1, 3))
    check(data, expected)
    source = as_source(data.map_blocks(record, meta=expected))
    list(read_ahead(source, source.parts(1)))
    assert sorted(computed) == list(np.ndindex(data.numblocks))
    assert sent_bytes(dask.array.ones((8, 8, 256, 256), chunks=(4, 4, 256, 256)) * 2) < 20_000
    with pytest.raises(ValueError, match="every size must be known"):
        as_source(data[data[:, 0, 0, 0] > 0])


def test_persisted_dask_array():
    expected = numbered(3, 2, 2, 3)
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None):
        data = (dask.array.from_array(expected, chunks=2) + 1).persist()
        check(data * 2, (expected + 1) * 2)


class Watched(Source):
    """Ten frames, each its own number, that call `action` as they are read."""

    def __init__(self, action):
        super().__init__((10, 1, 1), "i8")
        self.action = action
        self.blocks = []

    def read(self, part):
        records = np.array([[part[0].start]])
        self.action(part[0].start)
        self.blocks.append(weakref.ref(records))
        return Block(records, 0)


def readers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("tegula-read")]


def test_exactly_one_part_is_read_ahead():
    started = [threading.Event() for _ in range(10)]
    source = Watched(lambda index: started[index].set())
    blocks = read_ahead(source, source.parts(1))
    for index in range(4):
        assert next(blocks).records == index
        assert started[index + 1].wait(60)
        assert source.blocks[index]() is None
    blocks.close()
    assert not started[5].is_set() and not readers()


def test_an_error_comes_in_place_of_its_block():
    source = Watched(lambda index: 1 / (index - 2))
    blocks = read_ahead(source, source.parts(1))
    assert [next(blocks).records.item() for _ in range(2)] == [0, 1]
    with pytest.raises(ZeroDivisionError):
        next(blocks)
    assert not readers()


def test_an_interrupt_stops_the_reading():
    def interrupt(index):
        if index == 3:
            time.sleep(0.2)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.2)

    source = Watched(interrupt)
    with pytest.raises(KeyboardInterrupt):
        list(read_ahead(source, source.parts(1)))
    assert len(source.blocks) <= 5 and not readers()


@pytest.mark.parametrize(
    ("data", "is_fortran"),
    [
        ("open('a.npy')", False),
        ("open('a.npy')", True),
        ("np.load('a.npy', mmap_mode='r')", False),
        ("np.load('a.npy', mmap_mode='r')[:, ::4, ::-1]", False),
    ],
)
def test_a_file_passes_through_little_memory(tmp_path, run_script, data, is_fortran):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "u8", (32, 64, 128, 128), is_fortran)
    script = f"""
        import pathlib, re
        import numpy as np
        from tegula.stem._reading import as_source, open, read_ahead

        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) >> 10

        before = peak()
        source = as_source({data})
        assert not any(block.records.max() for block in read_ahead(source, source.parts(16 << 20)))
        print(peak() - before)
    """
    assert int(run_script(script).stdout) < 128, "MiB, for a file of 256"
