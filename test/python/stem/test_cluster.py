"""A real Dask cluster of two processes on this machine."""

import os
import signal

import h5py
import numpy as np
import pytest
from distributed import Client, LocalCluster

import tegula
from tegula import stem


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path_factory.mktemp("dask")}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def data(rng):
    return rng.poisson(2 + 500 * stem.disk((32, 48), (15, 22), 4), (24, 9, 32, 48)).astype(">u2")


def analyse(data, **options):
    mask = stem.disk((32, 48), (15, 22), 4)
    each = stem.VirtualImages(mask), stem.CenterOfMass(), stem.MaxPattern(), stem.MeanPattern(), stem.VariancePattern()
    own = stem.PerFrame(lambda frame: tegula.max(frame, axis=0))
    *arrays, disks = stem.run(data, *each, stem.Binning(4, 2), own, stem.BraggDisks(mask), dark=1.5, **options)
    return [*arrays, disks.counts, disks.table["row"]]


def assert_same(got, want):
    for mine, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-12)


def test_arrays_and_files_give_the_result_of_one_process(client, data, tmp_path):
    np.save(tmp_path / "scan.npy", data)
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file.create_dataset("frames", data=data, chunks=(5, 4, 16, 48), compression="gzip")
    want = analyse(data)
    for source in (data, stem.open(tmp_path / "scan.npy"), stem.open(tmp_path / "scan.h5")):
        assert_same(analyse(source, client=client), want)


def test_a_worker_is_killed_midway(client, data, tmp_path):
    np.save(tmp_path / "scan.npy", data)
    client.wait_for_workers(2)
    workers, done = client.run(os.getpid), []

    def kill_a_busy_worker(frames):
        if not done:
            busy = [address for address, tasks in client.processing().items() if tasks]
            os.kill(workers[(busy or list(workers))[0]], signal.SIGKILL)
        done.append(frames)

    assert_same(analyse(stem.open(tmp_path / "scan.npy"), client=client, progress=kill_a_busy_worker), analyse(data))
    assert len(done) >= 8
    assert sum(done) == 24 * 9


def test_an_error_on_a_worker_is_raised_here(client, data):
    with pytest.raises(ValueError, match="no device `abacus`"):
        stem.mean_pattern(data, device="abacus", client=client)
