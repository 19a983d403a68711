"""Reading that overlaps with computing."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor

from .source import Block, Part, Source


def read_ahead(source: Source, parts: Iterable[Part]) -> Generator[Block, None, None]:
    """The block of each part in turn. A thread reads the next one, and no more, while the caller has this one.

    An error is raised where its block would have come. Closing the generator waits for the read that is under way.
    """
    parts = list(parts)
    if source.is_resident or len(parts) < 2:
        yield from map(source.read, parts)
        return
    reader = ThreadPoolExecutor(1, thread_name_prefix="tegula-read")
    try:
        # No variable here names a block, so that its memory goes as soon as the caller drops it.
        reads = deque([reader.submit(source.read, parts[0])])
        for part in parts[1:]:
            reads.append(reader.submit(source.read, part))
            yield reads.popleft().result()
        yield reads.popleft().result()
    finally:
        reader.shutdown(cancel_futures=True)
