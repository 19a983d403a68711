"""Files and arrays of diffraction patterns, read a part of the scan at a time.

    source = as_source(open("scan.mib"))
    parts = source.parts(64 << 20)
    for part, block in zip(parts, read_ahead(source, parts)):
        ...

`source.py` has the interface, and `adapting.py` and `opening.py` choose who gives it for an array and for a file.
"""

from .adapting import as_source
from .ahead import read_ahead
from .dataset import Dataset
from .opening import open
from .source import Block, Part, Source

__all__ = ["Block", "Dataset", "Part", "Source", "as_source", "open", "read_ahead"]
