"""AMD's own functions."""

from tegula.language.extra._calls import refused
from tegula.language.extra.hip import libdevice as libdevice

memrealtime = refused("hip.memrealtime")
smid = refused("hip.smid")
num_warps = refused("hip.num_warps")
num_threads = refused("hip.num_threads")
