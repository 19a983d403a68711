"""NVIDIA's own functions."""

from tegula.language.extra._calls import refused
from tegula.language.extra.cuda import libdevice as libdevice


def gdc_wait() -> None:
    """Does nothing, since a launch never starts before the one that it follows has ended."""


def gdc_launch_dependents() -> None:
    """Does nothing, as for `gdc_wait`."""


globaltimer = refused("cuda.globaltimer")
smid = refused("cuda.smid")
num_warps = refused("cuda.num_warps")
num_threads = refused("cuda.num_threads")
convert_custom_float8_sm70 = refused("cuda.convert_custom_float8_sm70")
convert_custom_float8_sm80 = refused("cuda.convert_custom_float8_sm80")
