"""Spreading the parts of a scan over the workers of a Dask cluster.

Nothing is scattered. Each task says where its frames are, so Dask can run it again if its worker dies.
"""

from __future__ import annotations

import collections
import math
import pickle
import uuid
from collections.abc import Generator, Sequence
from typing import Any, TypeAlias

from ._job import Job
from ._reading import Part, Source
from ._reading.source import Array

# A `distributed.Client`.
Client: TypeAlias = Any

# How many parts each of the workers' threads has at least, and how many are sent ahead of the one that is awaited.
_PARTS_PER_THREAD = 4


def _threads(client: Client) -> int:
    if not callable(getattr(client, "nthreads", None)):
        raise TypeError(f"`client` must be a `distributed.Client`, not a `{type(client).__name__}`")
    return max(1, sum(client.nthreads().values()))


def budget(client: Client, source: Source, most: int) -> int:
    """The bytes in a part, which are fewer than `most` if that would leave workers idle."""
    total = math.prod(source.scan_shape) * source.frame_bytes
    return max(1, min(most, total // (_PARTS_PER_THREAD * _threads(client))))


def _analyse(job: Job, share: bytes) -> list[Array]:
    source, part = pickle.loads(share)
    return job.analyse(source.read(part))


def results(client: Client, job: Job, source: Source, parts: Sequence[Part]) -> Generator[list[Array], None, None]:
    """The results of each part, in order."""
    import cloudpickle
    from distributed import wait

    name, window = f"tegula-stem-{uuid.uuid4().hex}", _PARTS_PER_THREAD * _threads(client)
    # Arguments travel as bytes, since one that a worker fails to unpickle would end that worker, and not just the task.
    # As the result of a task, the job goes to each worker once, and keeps its kernels there.
    shared = client.submit(pickle.loads, cloudpickle.dumps(job), key=name)
    pending: collections.deque[Any] = collections.deque()
    try:
        wait(shared)
        for number, part in enumerate(parts):
            share = cloudpickle.dumps(source.for_worker(part))
            pending.append(client.submit(_analyse, shared, share, key=(name, number)))
            if len(pending) > window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        client.cancel([*pending, shared])
