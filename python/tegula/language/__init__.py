"""The kernel language, with the names and the meaning of `triton.language`."""

from tegula.language import math as math
from tegula.language import target_info as target_info
from tegula.language.core import *
from tegula.language.math import *
from tegula.language.random import *
from tegula.language.standard import *
