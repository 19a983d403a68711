"""The kernel language, with the names and the meaning of `triton.language`."""

from tegula.language.core import *
