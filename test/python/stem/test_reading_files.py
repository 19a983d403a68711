"""`stem.open`: each format, what it says of bad files, and indexing."""

import collections
import math
import mmap
import os
import pickle
import struct
import sys

import h5py
import hdf5plugin
import numpy as np
import pytest
import zarr

from tegula import stem
from tegula.stem._reading import as_source, read_ahead


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "Échantillon [2] µ"
    folder.mkdir()
    return folder


def numbered(*shape, dtype="u2"):
    return np.arange(math.prod(shape)).reshape(shape).astype(dtype)


def check(path, expected, **options):
    """The file has these values, whole and in parts, here and on a worker."""
    data = pickle.loads(pickle.dumps(stem.open(path, **options)))
    assert (data.shape, data.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(data, expected)
    source = as_source(data)
    for frames in (2, 7):
        parts = source.parts(frames * source.frame_bytes)
        for part, (records, skip) in zip(parts, read_ahead(source, parts), strict=True):
            assert records.flags.c_contiguous and records.flags.aligned and records.dtype == expected.dtype
            np.testing.assert_array_equal(records[:, skip : skip + source.pixels].ravel(), expected[part].ravel())
            sent, there = pickle.loads(pickle.dumps(source.for_worker(part)))
            np.testing.assert_array_equal(sent.frames(there), expected[part])


def refused(path, message, error=ValueError, **options):
    with pytest.raises(error, match=message):
        stem.open(path, **options)


def shorten(path, count):
    os.truncate(path, path.stat().st_size - count)


def is_mapped(path, **options):
    source = as_source(stem.open(path, **options))
    owner = source.read(source.parts(1 << 30)[0]).records
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(getattr(owner, "obj", owner), mmap.mmap)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["?", "<u2", ">f4"])
@pytest.mark.parametrize("scan", [(5,), (3, 4), (2, 3, 2), (0, 3)])
def test_npy(folder, order, dtype, scan):
    expected = numbered(*scan, 4, 5, dtype=dtype)
    np.save(folder / "a.npy", np.asarray(expected, order=order))
    check(folder / "a.npy", expected)


def test_bad_npy(folder):
    path = folder / "a.npy"
    np.save(path, numbered(3, 4, 4, 5))
    refused(path, r"a scan of its own, \(3, 4\), but scan_shape gives \(4, 3\)", scan_shape=(4, 3))
    data = stem.open(path)
    shorten(path, 10)
    message = r"is truncated: it has 598 bytes, but \(3, 4, 4, 5\) of uint16 needs 608"
    refused(path, message)
    with pytest.raises(ValueError, match=message):
        data[0]
    shorten(path, 560)
    refused(path, "no whole .npy header")
    np.save(path, np.zeros((2, 2, 2), object))
    refused(path, "the type object", TypeError)


@pytest.mark.parametrize("offset", [0, 3, 5000])
def test_raw(folder, offset):
    expected = numbered(3, 4, 128, 100, dtype=">i4")
    (folder / "a.bin").write_bytes(bytes(offset) + expected.tobytes())
    options = {"frame_shape": (128, 100), "dtype": ">i4", "offset": offset}
    check(folder / "a.bin", expected, scan_shape=(3, 4), **options)
    check(folder / "a.bin", expected.reshape(12, 128, 100), **options)
    assert is_mapped(folder / "a.bin", **options) == (offset % 4 == 0)


RAW = {"frame_shape": (2, 3), "dtype": "u2"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "cannot tell the format of .*, which has 144 bytes: for raw data pass frame_shape= and dtype="),
        ({"dtype": "u2"}, "needs both frame_shape= and dtype="),
        (RAW | {"scan_shape": (4, 4)}, r"has 12 frames, but scan_shape gives \(4, 4\), which is 16: the data is trunc"),
        (RAW | {"scan_shape": (2, 5)}, "which is 10: the scan does not fit"),
        (RAW | {"scan_shape": (-3, -4)}, "none below 0"),
        (RAW | {"offset": 2}, "142 bytes after the offset of 2 are 11 frames of 12 bytes, and 10 bytes more"),
        (RAW | {"offset": 200}, "144 bytes, fewer than the offset of 200"),
        (RAW | {"offset": -1}, "offset must be 0 or more"),
        (RAW | {"frame_shape": (6,)}, r"must be \(rows, columns\)"),
        (RAW | {"dataset": "x"}, "no datasets to choose from"),
        (RAW | {"format": "npy"}, "only for 'raw'"),
        ({"format": "tiff"}, "one of 'dm', 'empad', 'hdf5', 'mib', 'npy', 'raw', 'zarr', not 'tiff'"),
        ({"format": "hdf5"}, "cannot be read as HDF5"),
        ({"format": "mib"}, "no Merlin frame header"),
        ({"format": "zarr"}, "not a zarr folder"),
        ({"format": "dm"}, "not a DM3 or DM4 file"),
    ],
)
def test_bad_options(folder, options, message):
    (folder / "a.raw").write_bytes(bytes(144))
    refused(folder / "a.raw", message, **options)


def test_missing_file(folder):
    refused(folder / "a.mib", "a.mib", FileNotFoundError)


def write_empad(path, *scan):
    records = numbered(*scan, 130, 128, dtype="<f4")
    records.tofile(path)
    return records[..., :128, :]


def scan_parameters(mode, rows, columns):
    sizes = f"<scan_resolution_x>{columns}</scan_resolution_x><scan_resolution_y>{rows}</scan_resolution_y>"
    return f'<scan_parameters mode="{mode}">{sizes}</scan_parameters>'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
@pytest.mark.parametrize(
    ("body", "scan"),
    [
        ("<pix_x> 3 </pix_x><pix_y>2</pix_y>", (2, 3)),
        (scan_parameters("search", 3, 2) + scan_parameters("acquire", 2, 3), (2, 3)),
        (scan_parameters("search", 3, 2) + scan_parameters("acquire", 8, 8), (3, 2)),
        ("<type>series</type><count>6</count>" + scan_parameters("acquire", 2, 3), (6,)),
    ],
)
def test_empad(folder, body, scan, encoding):
    expected = write_empad(folder / "é.raw", *scan)
    text = f'<?xml version="1.0" encoding="{encoding}"?>\n<root><raw_file filename="D:\\data\\é.raw"/>{body}</root>'
    (folder / "about.xml").write_text(text, encoding, newline="\r\n")
    check(folder / "about.xml", expected)
    check(folder / "é.raw", expected)


def test_empad_without_its_description(folder):
    path = folder / "scan_x3_y2.raw"
    expected = write_empad(path, 2, 3)
    check(path, expected)
    assert is_mapped(path)
    check(path, expected.reshape(6, 1, 128, 128), scan_shape=(6, 1))
    shorten(path, 130 * 128 * 4)
    refused(path, r"has 5 frames, but its name gives \(2, 3\), which is 6: the data is truncated")
    check(path.rename(folder / "a.raw"), expected.reshape(6, 128, 128)[:5], format="empad")
    (folder / "a.xml").write_text('<root><raw_file filename="b.raw"/></root>')
    refused(folder / "a.xml", "describes b.raw, which is not beside it", FileNotFoundError)


def write_mib(path, frames, first=1, kind=None, header=384):
    rows, columns = frames.shape[-2:]
    kind = kind or f"U{8 * frames.itemsize:02}"
    with path.open("wb") as file:
        for number, frame in enumerate(frames.reshape(-1, rows, columns), first):
            text = f"MQ1,{number:06},{header:05},01,{columns:04},{rows:04},{kind},   1x1,01"
            file.write(text.encode().ljust(header, b"\0") + frame.tobytes())


def write_hdr(path, count, per_trigger=1, more="", encoding="latin-1"):
    counts = f"Frames in Acquisition (Number):\t{count}\nFrames per Trigger (Number):\t{per_trigger}"
    path.write_text(f"HDR,\t\nTemperature (C):\t20 °C\n{counts}\n{more}End\t  ", encoding, newline="\r\n")


@pytest.mark.parametrize(("dtype", "header"), [("u1", 384), (">u2", 384), (">u4", 768)])
def test_mib(folder, dtype, header):
    expected = numbered(2, 4, 128, 256, dtype=dtype)
    write_mib(folder / "a.mib", expected, header=header)
    check(folder / "a.mib", expected.reshape(8, 128, 256))
    check(folder / "a.mib", expected, scan_shape=(2, 4))
    assert is_mapped(folder / "a.mib", scan_shape=(2, 4))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig"])
@pytest.mark.parametrize(
    ("per_trigger", "more", "scan"),
    [(1, "", (6,)), (6, "", (6,)), (3, "", (2, 3)), (1, "ScanX:\t2\nScanY:\t3\n", (3, 2))],
)
def test_scan_from_hdr(folder, per_trigger, more, scan, encoding):
    expected = numbered(*scan, 3, 4, dtype=">u2")
    write_mib(folder / "a.mib", expected)
    write_hdr(folder / "a.hdr", 6, per_trigger, more, encoding)
    check(folder / "a.mib", expected)
    check(folder / "a.hdr", expected)


def test_numbered_mib_files(folder):
    expected = numbered(11, 3, 2, 4, dtype=">u2")
    for index, frames in enumerate(expected):
        write_mib(folder / f"at300{index + 1}.mib", frames, first=3 * index + 1)
    write_hdr(folder / "at300.hdr", 33, 11)
    for name in ("at300.hdr", "at3001.mib", "at30010.mib"):
        check(folder / name, expected.reshape(3, 11, 2, 4))
    (folder / "at3004.mib").unlink()
    refused(folder / "at300.hdr", "at3005.mib starts at frame 13, not 10: a file before it is missing")


def test_numbered_acquisitions_are_not_joined(folder):
    frames = numbered(3, 2, 2, 4, dtype="u1")
    for name, own in zip(["a", "a1", "a2"], frames, strict=True):
        write_mib(folder / f"{name}.mib", own)
    write_hdr(folder / "a.hdr", 2, more="ScanX:\t2\nScanY:\t1\n")
    check(folder / "a.hdr", frames[:1])
    check(folder / "a1.mib", frames[1])
    check(folder / "a2.mib", frames[2])


def test_bad_mib(folder):
    path, frames = folder / "a.mib", numbered(6, 2, 4, dtype="u1")
    write_mib(path, frames, kind="R64")
    refused(path, "R64, the detector's packed raw mode, but only U08, U16, U32 can be read")
    write_mib(path, frames)
    write_hdr(folder / "a.hdr", 8, 4)
    refused(path, r"has 6 frames, but a.hdr gives \(2, 4\), which is 8: .*scan_shape= overrides it")
    check(path, frames, scan_shape=(6,))
    shorten(path, 1)
    refused(path, "2,351 bytes are 5 frames of 392 bytes, and 391 bytes more")
    path.unlink()
    refused(folder / "a.hdr", "no a.mib or a1.mib beside it", FileNotFoundError)


STORAGES = {
    "flat": {},
    "chunked": {"chunks": (2, 3, 2, 5)},
    "gzip": {"compression": "gzip", "shuffle": True},
    "bitshuffle": hdf5plugin.Bitshuffle(),
}


@pytest.mark.parametrize("user_block", [0, 512])
@pytest.mark.parametrize("storage", STORAGES.values(), ids=STORAGES)
def test_hdf5_is_searched(folder, storage, user_block):
    expected = numbered(3, 4, 4, 5, dtype=">u2")
    with h5py.File(folder / "a.emd", "w", userblock_size=user_block) as file:
        file["any/où/data"] = file.create_dataset(None, data=expected, **storage)
        file["any/stack"], file["title"], file["nothing"] = np.zeros((2, 2, 2)), "text", h5py.Empty("f4")
        file["view"], file["any/loop"], file["lost"] = h5py.SoftLink("/any/où/data"), file["any"], h5py.SoftLink("/x")
    check(folder / "a.emd", expected)
    check(folder / "a.emd", expected, dataset="any/où/data")


def test_only_plain_bytes_of_hdf5_are_mapped(folder):
    expected = numbered(2, 2, 256, 256) % 4096
    with h5py.File(folder / "a.h5", "w", userblock_size=512) as file:
        file["plain"] = expected
        file.create_dataset("unwritten", expected.shape, "u2", fillvalue=7)
        shifted = h5py.h5t.STD_U16LE.copy()
        shifted.set_precision(12)
        shifted.set_offset(4)
        h5py.h5d.create(file.id, b"shifted", shifted, h5py.h5s.create_simple(expected.shape))
        file["shifted"][...] = expected
    assert is_mapped(folder / "a.h5", dataset="plain")
    check(folder / "a.h5", np.full_like(expected, 7), dataset="unwritten")
    check(folder / "a.h5", expected, dataset="shifted")


def test_bad_hdf5(folder):
    path = folder / "a.h5"
    with h5py.File(path, "w") as file:
        file["image"] = np.zeros((2, 3))
    refused(path, r"no dataset of real numbers with three axes or more; it has:\n  /image  \(2, 3\) of float64")
    with h5py.File(path, "a") as file:
        file["a"], file["b/c"] = numbered(1, 2, 3, 4), numbered(2, 2, 2, 2, 2, dtype="f4")
    choices = r":\n  /a  \(1, 2, 3, 4\) of uint16\n  /b/c  \(2, 2, 2, 2, 2\) of float32$"
    refused(path, "has 2 datasets; choose one with dataset=" + choices)
    refused(path, "no dataset 'b'; it has" + choices, dataset="b")
    size = path.stat().st_size
    shorten(path, 9)
    refused(path, f"is truncated: it has {size - 9:,} bytes, but its header says {size:,}")


def test_filters_are_loaded_or_named(folder, run_script):
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("known", data=numbered(2, 4, 4), **hdf5plugin.Bitshuffle())
        file.create_dataset("unknown", (2, 4, 4), "u2", compression=40000, allow_unknown_filter=True)
    refused(folder / "a.h5", "needs the HDF5 filter 40000, which neither h5py nor hdf5plugin has", dataset="unknown")
    (folder / "sent").write_bytes(pickle.dumps(stem.open(folder / "a.h5", dataset="known")))
    script = """
        import pickle, sys
        data = pickle.load(open(sys.argv[1], "rb"))
        sys.modules["hdf5plugin"] = None
        try:
            data[0]
        except ImportError as error:
            print(error)
        del sys.modules["hdf5plugin"]
        print(data[:].sum())
    """
    output = run_script(script, folder / "sent").stdout
    assert output.endswith("/known needs the HDF5 filter 32008 (bitshuffle): `pip install hdf5plugin`\n496\n")


def write_arina(folder, frames, per_file, per_chunk=1):
    with h5py.File(folder / "a_master.h5", "w") as master:
        for number, start in enumerate(range(0, len(frames), per_file), 1):
            with h5py.File(folder / f"a_data_{number:06}.h5", "w") as file:
                storage = {"chunks": (per_chunk, *frames.shape[1:]), **hdf5plugin.Bitshuffle()}
                file.create_dataset("entry/data/data", data=frames[start : start + per_file], **storage)
            master[f"entry/data/data_{number:06}"] = h5py.ExternalLink(f"a_data_{number:06}.h5", "entry/data/data")
    return folder / "a_master.h5"


def test_arina(folder):
    frames = numbered(20, 4, 4, dtype="u4")
    master = write_arina(folder, frames, 8)
    check(master, frames)
    check(master, frames.reshape(4, 5, 4, 4), scan_shape=(4, 5), dataset="entry/data")
    check(master, frames[8:16], dataset="entry/data/data_000002")
    check(folder / "a_data_000003.h5", frames[16:])
    (folder / "a_data_000002.h5").unlink()
    refused(master, "3 data files, of which 1 cannot be opened, the first being a_data_000002.h5", FileNotFoundError)


@pytest.mark.parametrize("per_part", [1, 3, 5, 10])
def test_chunks_that_straddle_scan_rows_are_read_once(folder, monkeypatch, per_part):
    frames = numbered(35, 4, 4)
    source = as_source(stem.open(write_arina(folder, frames, 14, per_chunk=4), scan_shape=(7, 5)))
    touches, read = collections.Counter(), h5py.Dataset.__getitem__

    def counting(dataset, key):
        touches.update((dataset.file.filename, chunk) for chunk in range(key[0].start // 4, -(-key[0].stop // 4)))
        return read(dataset, key)

    monkeypatch.setattr(h5py.Dataset, "__getitem__", counting)
    blocks = read_ahead(source, source.parts(per_part * source.frame_bytes))
    np.testing.assert_array_equal(np.concatenate([block.records for block in blocks]), frames.reshape(35, 16))
    assert list(touches.values()) == [1] * (4 + 4 + 2)


def test_virtual_dataset(folder):
    frames = numbered(6, 4, 4)
    write_arina(folder, frames, 6)
    layout = h5py.VirtualLayout(frames.shape, frames.dtype)
    layout[:] = h5py.VirtualSource("a_data_000001.h5", "entry/data/data", frames.shape)
    with h5py.File(folder / "virtual.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    check(folder / "virtual.h5", frames)
    (folder / "a_data_000001.h5").unlink()
    refused(folder / "virtual.h5", "takes frames from a_data_000001.h5, which is missing", FileNotFoundError)


@pytest.mark.parametrize("version", [2, 3])
def test_zarr(folder, version):
    expected = numbered(3, 4, 4, 5)
    group = zarr.open_group(folder / "a.zspy", zarr_format=version)
    group.create_array("Experiments/a/data", data=expected, chunks=(2, 3, 2, 5))
    group.create_array("frames", data=expected.reshape(12, 4, 5), chunks=(5, 4, 5))
    check(folder / "a.zspy", expected)
    check(folder / "a.zspy/Experiments/a/data", expected)
    check(folder / "a.zspy", expected, dataset="frames", scan_shape=(3, 4))
    assert as_source(stem.open(folder / "a.zspy")).parts(1)[0] == (slice(0, 2), slice(0, 3))
    group.create_array("other", data=expected)
    refused(folder / "a.zspy", r"choose one with dataset=:\n  /Experiments/a/data .*\n  /other ")


def write_dm(path, array, tags):
    """Writes a thumbnail and an image of 16-bit integers. Dictionaries and lists are groups of tags."""
    version = int(path.suffix[-1])

    def sizes(*values):
        return struct.pack(f">{len(values)}{'Q' if version == 4 else 'I'}", *values)

    def encode(value):
        if isinstance(value, int):
            return b"%%%%" + sizes(1, 5) + struct.pack("<I", value)
        if isinstance(value, str | np.ndarray):
            data = value.encode("utf-16-le") if isinstance(value, str) else value.tobytes()
            return b"%%%%" + sizes(3, 20, 4, len(data) // 2) + data
        group = b"\0\1" + sizes(len(value))
        for name, item in value.items() if isinstance(value, dict) else (("", item) for item in value):
            body = encode(item)
            group += struct.pack(">BH", 20 if isinstance(item, dict | list) else 21, len(name)) + name.encode()
            group += (sizes(len(body)) if version == 4 else b"") + body
        return group

    thumbnail = {"ImageData": {"Data": numbered(8), "DataType": 23, "Dimensions": [2, 2]}}
    image = {"ImageData": {"Data": array, "DataType": 10, "Dimensions": list(array.shape[::-1])}}
    root = encode({"ImageList": [thumbnail, image | {"ImageTags": {"Meta Data": tags, "Long": [0] * 300}}]})
    path.write_bytes(struct.pack(">I", version) + sizes(len(root)) + struct.pack(">I", 1) + root + bytes(8))


@pytest.mark.parametrize("name", ["a.dm3", "a.dm4"])
def test_digital_micrograph(folder, name):
    path, expected = folder / name, numbered(2, 3, 4, 5)
    write_dm(path, expected, {"Format": "Diffraction image", "Data Order Swapped": 1})
    check(path, expected)
    write_dm(path, expected.transpose(2, 3, 0, 1), {"Format": "Diffraction image"})
    check(path, expected)
    write_dm(path, expected.reshape(6, 4, 5), {})
    check(path, expected, scan_shape=(2, 3), dataset="ImageList.2")
    os.truncate(path, 1000)
    refused(path, "is truncated: it has 1,000 bytes, but its header says")


def test_missing_library(folder, monkeypatch):
    (folder / "a.h5").touch()
    monkeypatch.setitem(sys.modules, "h5py", None)
    refused(folder / "a.h5", "reading HDF5 needs h5py: `pip install h5py`", ImportError)


def test_dataset(folder, monkeypatch):
    expected = numbered(3, 4, 32, 32)
    monkeypatch.chdir(folder)
    np.save("a.npy", expected)
    with stem.open("a.npy") as data:
        monkeypatch.chdir("/")
        assert isinstance(data, stem.Dataset)
        assert (len(data), data.ndim, data.size, data.nbytes) == (3, 4, expected.size, expected.nbytes)
        assert repr(data) == f"<stem.Dataset (3, 4, 32, 32) of uint16, npy '{folder}/a.npy'>"
        assert len(pickle.dumps(data)) < 1000
        assert [row.sum() for row in data] == [row.sum() for row in expected]
        assert np.asarray(data, "f8").dtype == "f8"
        data[0][:] = 0
        np.testing.assert_array_equal(data, expected)
        with pytest.raises(TypeError, match="assignment"):
            data[0] = 0


def test_indexing_is_numpys(folder, rng):
    expected = numbered(5, 6, 4, 3)
    np.save(folder / "a.npy", expected)
    data = stem.open(folder / "a.npy")
    items = [0, -1, 2, 5, np.int8(1), None, ..., [], [2, 0, 2], [[1], [-2]], 1.5, expected[:, :, 0, 0] % 5 == 0]
    items += [np.arange(6) % 2 == 0, *np.s_[:, 1:3, ::2, ::-1, 4:0:-3, 3:1, -100:100]]
    for _ in range(3000):
        key = tuple(items[index] for index in rng.integers(len(items), size=rng.integers(6)))
        try:
            wanted = expected[key]
        except IndexError:
            with pytest.raises(IndexError):
                data[key]
        else:
            # NumPy lets an index that is out of bounds pass if nothing is selected.
            if wanted.size or not any(item is items[3] for item in key):
                assert type(data[key]) is type(wanted), key
                np.testing.assert_array_equal(data[key], wanted, str(key), strict=True)


def test_indexing_reads_only_the_chunks_it_needs(folder, monkeypatch):
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("data", data=numbered(8, 8, 2, 2), chunks=(2, 2, 2, 2))
    keys, read = [], h5py.Dataset.__getitem__
    monkeypatch.setattr(h5py.Dataset, "__getitem__", lambda dataset, key: keys.append(key) or read(dataset, key))
    assert stem.open(folder / "a.h5")[[0, 1, 7], 3, 0, 0].tolist() == [12, 44, 236]
    assert keys == [np.s_[0:2, 3:4], np.s_[7:8, 3:4]]
